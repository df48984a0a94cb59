"""What every result that is measured on labelled rows says of them."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from phicut._errors import counted
from phicut._files import plain
from phicut._frozen import Frozen
from phicut._labels import Label, segment_name
from phicut._messages import quoted
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Sections
from phicut._results import labelling
from phicut._results.base import Reportable
from phicut._results.provenance import Provenance

# The attributes that the outline of a call shows, where a result has them.
_ARGUMENTS = (
    *("costs", "metric", "average", "method", "constraints"),
    *("guarantee", "prevalence", "step", "confidence"),
)
_CHOSE_DIRECTION = "Whether higher or lower scores point to a positive was chosen on these rows."


class Analysis(Reportable):
    """Its summary, assumptions and methods are `Sections`, which subclasses fill in by name.

    What is said here of the rows and their design reaches every feature.
    """

    confidence: float
    _provenance: Provenance

    @property
    def labelling(self) -> Mapping[str, Any] | None:
        """With partial or censored labels, their kind, the horizon and the numbers of rows."""
        if (labels := self._provenance.labels) is None:
            return None
        own = {name: getattr(labels, name) for name in ("kind", "rows", "labelled", "positives")}
        if (horizon := labels.horizon) is not None:
            own["censored"] = labels.rows - labels.labelled
            own |= {"horizon": float(horizon), "horizon_unit": horizon.unit}
        if labels.rounds:
            own |= {name: getattr(labels, name) for name in ("rounds", "blank", "unasked")}
        return Frozen(own | {"counts_are_estimates": labels.estimated})

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        found = self._attributes()
        if self.labelling is not None:
            found["labelling"] = self.labelling
        if segments := found.get("segments"):  # JSON has only text for keys
            found["segments"] = {segment_name(value): each for value, each in segments.items()}
        return {name: plain(value) for name, value in found.items()}

    def _summary_sections(self) -> Sections:
        prevalence = self._provenance.prevalence, self._provenance.prevalence_interval
        labels = self._provenance.labels
        return Sections(
            rule=[],
            finding=[],
            labelling=[labelling.summary(labels, self._positive)] if labels else [],
            metrics=[],
            constraints=[],
            counts=[],
            segments=[],
            prevalence=phrases.prevalence_note(*prevalence),
        )

    def _assumption_sections(self) -> Sections:
        mix = ", with each class as common"
        if (prevalence := self._provenance.prevalence) is not None:
            mix = f", except that {phrases.percent(prevalence)} of them are positive"
        units = "rows" if self._provenance.groups is None else "groups"
        labels = self._provenance.labels
        return Sections(
            population=[f"New rows come from the same population as these{mix}."],
            labels=[f"The {units} are independent, and the labels are right."],
            labelling=labelling.assumptions(labels) if labels else [],
            scores=["The scores come from a model that was not trained on these rows."],
            rule=[],
        )

    def _method_sections(self) -> Sections:
        model, constraints = self._provenance.model, self._arguments()["constraints"]
        return Sections(
            rows=self._on_the_rows(),
            columns=self._on_the_columns(),
            model=model.methods() if model else [],
            rule=[],
            direction=[_CHOSE_DIRECTION] if self._provenance.chose_direction else [],
            constraints=self._requirement(constraints or ()),
            stated=phrases.rule_in_methods(self._exported()),
            prevalence=self._on_the_prevalence(),
            intervals=self._on_the_intervals(),
        )

    def _figures(self) -> dict[str, Draw]:
        if not self._provenance.survival:
            return super()._figures()
        from phicut._report.survival import kaplan_meier

        return {"Kaplan–Meier curves": kaplan_meier} | super()._figures()

    @property
    def _positive(self: Any) -> Label:
        """A curve has no rule, and names its class itself."""
        positive: Label = self.rule._classes[-1] if hasattr(self, "rule") else self.positive
        return positive

    @property
    def _counts_heading(self) -> str:
        """What its counts are, unless they are numbers of rows or sums of weights."""
        return "estimated counts" if self._provenance.estimated else ""

    def _arguments(self) -> dict[str, Any]:
        """Those of the call that made it, as far as it remembers them."""
        return {name: getattr(self, name, None) for name in _ARGUMENTS}

    def _summary(self) -> list[Block]:
        return list(self._summary_sections())

    def _assumptions(self) -> list[str]:
        return list(map(str, self._assumption_sections()))

    def _methods(self) -> list[str]:
        return list(map(str, self._method_sections()))

    def _call(self) -> str:
        given = {name: plain(value) for name, value in self._arguments().items() if value}
        if self._provenance.chose_direction:
            given["direction"] = "auto"
        given |= self._design_arguments()
        given["n_resamples"] = self._provenance.n_resamples
        if self._provenance.n_resamples and self._provenance.seed is not None:
            given["random_state"] = self._provenance.seed
        return self._call_with(given)

    def _call_with(self, given: Mapping[str, Any]) -> str:
        spelled = (f"{name}={'...' if v is ... else repr(v)}" for name, v in given.items())
        return f"phicut.{self._function}(..., {', '.join(spelled)})"

    def _design_arguments(self) -> dict[str, Any]:
        if (labels := self._provenance.labels) is None:
            return {}
        if (horizon := labels.horizon) is not None:
            return {"follow_up": ..., "horizon": str(horizon) if horizon.unit else float(horizon)}
        return {"partial_labels": True} if labels.kind == "partial" else {"label_chance": ...}

    def _on_the_rows(self) -> Iterator[str]:
        used = self._provenance
        told = f"The analysis used {counted(used.rows, 'row')}"
        if used.groups is not None:
            told += f" in {counted(used.groups, 'group')}"
        if used.positives is not None and used.labels is None:
            told += f", with {counted(used.positives, 'positive')} (class {self._positive})"
        yield f"{told}."
        if used.labels is not None:
            yield from labelling.methods(used.labels, self._positive)
        if used.dropped:
            yield f"It excluded {counted(used.dropped, 'further row')} with a missing value."
        else:
            yield "No row was excluded for a missing value."
        if used.weight_kind:
            yield f"Rows carried {used.weight_kind} weights."

    def _columns_read(self) -> dict[str, list[str]]:
        """The names that are known, by what the columns held."""
        used, rule = self._provenance, getattr(self, "rule", None)
        labels, scores = [used.label_column], [used.score_column]
        if rule is not None and self._function == "tune":  # so it names the columns that were read
            labels, scores = rule._needs.labels, rule._needs.scores or []
        elif rule is not None and len(rule._needs.subjects) > 1:
            scores = []
        if used.model is not None or self._function == "compare":  # which name their own
            scores = []
        scores = [name for name in scores if name and not name.startswith("\0")]  # a model's
        named = {"true classes": labels, "scores": scores, "segments": [used.segment_column]}
        return {held: [name for name in names if name] for held, names in named.items()}

    def _subject_of_page(self) -> str:
        labels, scores, _ = map(", ".join, self._columns_read().values())
        return " from ".join(filter(None, [labels, scores]))

    def _on_the_columns(self) -> Iterator[str]:
        for held, names in self._columns_read().items():
            if names:
                noun = "columns" if len(names) > 1 else "column"
                yield f"The {held} were read from the {noun} {', '.join(map(quoted, names))}."

    def _requirement(self, constraints: Iterable[str]) -> list[str]:
        if not (asked := " and ".join(constraints)):
            return []
        where = "on these rows"
        if self._arguments()["guarantee"]:
            sure = phrases.percent(self.confidence)
            where = f"on the population, with {sure} confidence by exact bounds"
        return [f"The requirement was {asked} {where}."]

    def _on_the_prevalence(self) -> list[str]:
        share, interval = self._provenance.prevalence, self._provenance.prevalence_interval
        if share is None:
            return []
        source = "" if interval is None else ", estimated from unlabelled scores"
        return [f"Metrics were computed at a prevalence of {phrases.percent(share)}{source}."]

    def _other_intervals(self) -> list[str]:
        """A sentence on each kind of interval that is not from the bootstrap."""
        return []

    def _on_the_intervals(self) -> list[str]:
        used, others = self._provenance, self._other_intervals()
        if not used.n_resamples:
            return [*others, "No resampling was done."]
        which = f"The {'other ' if others else ''}{phrases.interval_heading(self.confidence)}s"
        units = "rows" if used.groups is None else "whole groups"
        seed = "no recorded seed" if used.seed is None else f"seed {used.seed}"
        draws = f"{used.n_resamples:,} resamples, {seed}"
        told = f"{which} are from a Bayesian bootstrap of {units} ({draws})"
        if used.estimated:
            told += ", which allows for the labelled rows' weights being estimates"
        return [*others, f"{told}."]
