"""What `triage` returns, and what `evaluate` returns for its rule."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phicut._errors import InputError
from phicut._messages import Advice, Message
from phicut._report import phrases
from phicut._report.parts import Draw, Explorer
from phicut._report.profile import Profile
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.base import Record
from phicut._results.evaluation import BaseEvaluation
from phicut._results.metrics import ClassFigures
from phicut._results.provenance import Provenance
from phicut._results.tuning import CHOSE_THE_RULE, TunedAnalysis
from phicut._rules.threshold import spell
from phicut._rules.triage import TriageRule
from phicut._search.zones import CUT_OF
from phicut._stats.intervals import Interval
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_constraints

# A zone's figures are these metrics of the rule that flags it alone.
ZONE_METRICS = {"share": "flag_rate", "risk": "precision", "likelihood_ratio": "lr_positive"}

_REVIEW = "The figure after review takes every undecided row to be decided rightly."


def budget_text(budget: float) -> str:
    return f"undecided<={spell(budget)}"


@dataclass(frozen=True, eq=False)
class Zone(Record):
    """The rows that are ruled out, those left undecided, or those ruled in.

    Attributes
    ----------
    positives, negatives : int or float
        Its rows of each class, or their weights.
    share, risk, likelihood_ratio : float
        On these rows: its share of them, the share of its own that are positive, and how many
        times likelier a positive is to fall in it than a negative. With no rows, the last two are
        NaN.
    estimates : mapping or None
        From `triage`, what to expect of those three on new rows.
    intervals : mapping or None
        For those three on the population.
    """

    positives: float
    negatives: float
    share: float
    risk: float
    likelihood_ratio: float
    estimates: Mapping[str, float] | None
    intervals: Mapping[str, Interval] | None

    def _cell(self, name: str) -> str:
        value = (self.estimates or vars(self))[name]
        return phrases.with_span(value, (self.intervals or {}).get(name))


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class _Zoned(Analysis):
    """What both results hold and show."""

    rule: TriageRule
    undecided: float
    undecided_interval: Interval | None
    counts: tuple[tuple[float, float], ...]
    zones: Mapping[str, Zone]
    ruling_out: ClassFigures
    ruling_in: ClassFigures
    reviewed: ClassFigures
    interval: Interval | None
    chances: Mapping[str, float] | None
    rule_out: tuple[str, ...]
    rule_in: tuple[str, ...]
    guarantee: bool
    metric: str
    confidence: float
    prevalence: float | None
    prevalence_interval: Interval | None
    warnings: tuple[str, ...]
    _profile: Profile | None  # None with one class
    _provenance: Provenance

    @property
    def _has_zone(self) -> bool:
        return bool(self.rule._reachable()[0, 1])

    @property
    def _weighted(self) -> bool:
        if self._provenance.estimated:
            return self._provenance.weight_kind is not None
        return isinstance(self.counts[0][0], float)

    def _summary_sections(self) -> Sections:
        sections = (
            super()
            ._summary_sections()
            .replacing(
                rule=[Lead(self.rule)], finding=[self._on_the_zone()], metrics=self._tables()
            )
        )
        return sections.adding("segments", review=[_REVIEW] if self._has_zone else [])

    def _method_sections(self) -> Sections:
        sides = {"out": self.rule_out, "in": self.rule_in}
        texts = (f"{' and '.join(own)} for ruling {verb}" for verb, own in sides.items() if own)
        return super()._method_sections().replacing(constraints=self._requirement(texts))

    def _on_the_zone(self) -> Lead:
        if not self._has_zone:
            return Lead("There is no undecided zone.")
        share = _percent(self.undecided)
        told = f"It leaves {share} of these rows undecided"
        if self.prevalence is not None:
            at = phrases.percent(self.prevalence)
            told = f"At a prevalence of {at}, it leaves {share} of the rows undecided"
        elif self._weighted:
            told += ", by weight"
        if self.undecided_interval is None or math.isnan(self.undecided):
            return Lead(f"{told}.")
        ends = " to ".join(map(_percent, self.undecided_interval))
        return Lead(f"{told} ({phrases.interval_heading(self.confidence)} for new rows {ends}).")

    def _tables(self) -> list[Block]:
        negative, _, positive = labels = self.rule._outputs[0].outcomes
        corner = self._counts_heading or ("sums of weights" if self._weighted else "these rows")
        counts = [[corner, f"truly {positive}", f"truly {negative}"]]
        where = "on new rows" if self.reviewed.estimates else "on these rows"
        zones = [["", "share", "risk", "likelihood ratio"]]
        for label, (name, zone) in zip(labels, self.zones.items(), strict=True):
            if self._has_zone or name != "undecided":
                sizes = map(phrases.amount, (zone.positives, zone.negatives))
                counts.append([f"predicted {label}", *sizes])
                zones.append([name.replace("_", " "), *map(zone._cell, ZONE_METRICS)])
        heading = f"Each zone's share of the rows, and its risk of being {positive}, {where}"
        if self.reviewed.intervals:
            heading += f", with {phrases.interval_heading(self.confidence)}s"
        return [TextTable(counts), f"{heading}:", TextTable(zones), self._cut_table(where)]

    def _names_by_cut(self) -> dict[str, list[str]]:
        """Those to show for each cut."""
        usual = {"ruling_out": ("recall", "npv"), "ruling_in": ("specificity", "precision")}
        limits = map(parse_constraints, (self.rule_out, self.rule_in))
        return {
            side: list(dict.fromkeys([*names, *(c.metric.name for c in own)]))
            for (side, names), own in zip(usual.items(), limits, strict=True)
        }

    def _cut_table(self, where: str) -> TextTable:
        rows = [["", where, phrases.interval_heading(self.confidence)]]
        for side, names in (self._names_by_cut() | {"reviewed": [self.metric]}).items():
            own, title = getattr(self, side), side.replace("_", " ")
            if side == "reviewed":
                title = "after review" if self._has_zone else "in all"
            for name in names:
                value, interval = own._shown(name), (own.intervals or {}).get(name)
                span = "n/a" if interval is None or math.isnan(value) else phrases.span(interval)
                rows.append([f"{title}: {title_of(name)}", phrases.figure(value), span])
        return TextTable(rows if self.reviewed.intervals else [row[:2] for row in rows])

    def _two_cuts(self, caution: str, budget: float | None = None) -> Explorer | None:
        from phicut._triage.explorer import two_cuts

        return None if self._profile is None else two_cuts(self, caution, budget)

    def _figures(self) -> dict[str, Draw]:
        from phicut._threshold import figures

        own = {"The two classes' scores": figures.scores, "Calibration": figures.calibration}
        return super()._figures() | ({} if self._profile is None else own)

    def _figure_for(self, plot: str) -> Draw:
        if plot not in ("scores", "calibration"):
            raise InputError("This plot is of one cut. For two, use plot.scores, or to_html().")
        from phicut._threshold.figures import figure_for

        return figure_for(self, plot)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Triage(_Zoned, TunedAnalysis):
    """Two cuts to deploy, and what they will get on new rows.

    The estimates, intervals and chances allow for choosing the cuts on these rows. With
    ``n_resamples=0`` they are None.

    Attributes
    ----------
    rule : TriageRule
        Where one cut meets both constraints, its ``low`` and ``high`` are equal.
    undecided : float
        The share of these rows that it leaves undecided, by weight and at the given prevalence.
    undecided_interval : (float, float)
        For that share on the population.
    counts : tuple
        The three-way table: the positives and negatives ruled out, undecided and ruled in.
    zones : mapping of str to Zone
        Under ``"ruled_out"``, ``"undecided"`` and ``"ruled_in"``.
    ruling_out, ruling_in, reviewed : ClassFigures
        Every metric of the rule that flags all that is not ruled out; of the rule that flags what
        is ruled in; and of the decisions once each undecided row has been decided rightly.
    estimate, interval
        The metric to expect on new rows after such a review.
    chances : mapping of str to float
        The chance that each constraint holds on the population. A budget is listed as
        ``"undecided<=0.05"``.
    rule_out, rule_in, max_undecided, guarantee, metric, confidence, prevalence
        What was asked for.
    prevalence_interval : (float, float) or None
        Where the prevalence was estimated.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> phicut.triage([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6], max_undecided=0.4).counts
    ((0, 2), (1, 1), (2, 0))
    """

    estimate: float | None
    max_undecided: float | None
    _can_guarantee: bool

    _function = "triage"
    _guaranteed = "any of its constraints"

    def _summary_sections(self) -> Sections:
        return super()._summary_sections().replacing(constraints=self._on_constraints())

    def _on_the_zone(self) -> Lead:
        if self._has_zone:
            return super()._on_the_zone()
        why = "one cut meets the constraints for ruling out and for ruling in"
        if self.max_undecided is not None:
            why = "none within the budget does better than one cut"
        return Lead(f"There is no undecided zone: {why}.")

    def _on_constraints(self) -> list[Block]:
        if self.guarantee:
            return [
                f"Guaranteed on the population, together, with {phrases.percent(self.confidence)} "
                f"confidence: {' and '.join(self.rule_out)} for ruling out, and "
                f"{' and '.join(self.rule_in)} for ruling in."
            ]
        if self.chances is None:
            return ["These are the rows that chose the cuts, so the figures flatter them."]
        held = "{} holds on these rows; the chance that it holds on the population is {}."
        told = [Message(held, text, phrases.chance(p)) for text, p in self.chances.items()]
        if min(self.chances.values()) < phrases.SURE_ENOUGH:
            remedy: str = Advice(" To be surer, ask for a stricter limit.")
            if self._can_guarantee:
                remedy = Message(" To be surer, use {guarantee:True}.")
            told[-1] = Message("{}{}", told[-1], remedy)
        return [*told]

    def _explorer(self) -> Explorer | None:
        return self._two_cuts(CHOSE_THE_RULE, self.max_undecided)

    def _method_sections(self) -> Sections:
        aim = "to leave the fewest rows undecided"
        if self.max_undecided is not None:
            aim = (
                f"for the best {title_of(self.metric)} with at most "
                f"{phrases.percent(self.max_undecided)} of the rows undecided, taking those to be "
                "decided rightly"
            )
        chosen = f"Two cuts were chosen by an exact search {aim}."
        return super()._method_sections().replacing(rule=[chosen])

    def _arguments(self) -> dict[str, Any]:
        names = "rule_out", "rule_in", "guarantee", "max_undecided"
        own = {name: getattr(self, name) for name in names}
        return own | super()._arguments() | {"direction": self.rule.direction}


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TriageEvaluation(_Zoned, BaseEvaluation):
    """What a fixed triage rule gets on some rows.

    Attributes
    ----------
    rule, undecided, undecided_interval, counts, zones, ruling_out, ruling_in, reviewed
        As in `Triage`.
    value, interval
        The metric once each undecided row has been decided rightly.
    metrics, intervals : mapping
        The share ``"undecided"``; recall, NPV and LR- of the cut that rules out; and specificity,
        precision, the false positive rate and LR+ of the cut that rules in.
    constraints, rule_out, rule_in : tuple of str
        All the constraints, and those that bind each cut, as in ``metrics``.
    passed, on_tuning_rows, promises, chances, bounds, segments, gaps, warnings
        As in `Evaluation`.
    guarantee, metric, confidence, interval_kind, prevalence, prevalence_interval
        What was asked for.

    Examples
    --------
    >>> import phicut
    >>> phicut.evaluate(phicut.TriageRule(2, 4), [0, 1, 0, 1], [1, 2, 3, 4]).undecided
    0.5
    """

    bounds: Mapping[str, float] | None
    interval_kind: str

    def _shown(self, name: str) -> float:
        return getattr(self, CUT_OF[name])._shown(name) if name in CUT_OF else self.metrics[name]

    def _metric_names(self) -> list[str]:
        return ["undecided", "recall", "precision", "specificity", "npv"]

    def _summary_sections(self) -> Sections:
        return super()._summary_sections().adding("metrics", intervals=self._other_intervals())

    def _other_intervals(self) -> list[str]:
        if self.interval_kind == "bootstrap":
            return []
        whose = "Wilson's" if self.interval_kind == "wilson" else "Clopper and Pearson's"
        rates = "shares, risks and plain rates"
        if self.prevalence is not None:
            rates = "sensitivity and specificity"
        return [f"The intervals of the {rates} are {whose}."]

    def _explorer(self) -> Explorer | None:
        return self._two_cuts("Cuts that are picked here would need new rows to validate them.")

    def _assumption_sections(self) -> Sections:
        fixed = "The cuts were fixed before these rows were seen."
        return super()._assumption_sections().replacing(rule=[fixed])

    def _method_sections(self) -> Sections:
        as_given = "The two cuts were applied as given, with no tuning."
        return super()._method_sections().replacing(rule=[as_given])


def _percent(share: float) -> str:
    return "an unknown share" if math.isnan(share) else f"{100 * share:.3g}%"
