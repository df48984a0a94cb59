"""What `compare` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from phicut._compare import wording
from phicut._compare.difference import Difference
from phicut._errors import InputError, unknown
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.base import check_has_profile
from phicut._results.provenance import Provenance
from phicut._rules.decisions import is_constant, when_flagged
from phicut._rules.threshold import ThresholdRule
from phicut._rules.written import WrittenRule
from phicut._stats.intervals import Interval
from phicut._threshold.result import Evaluation, Tuning, auc_method
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import COST_PER_ROW
from phicut.metrics._counts import has_both_classes

_ALL_PAIRS = 10  # with more, a summary shows only the winner's


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Analysis):
    """Rival scores on the same rows, and which is best.

    Attributes
    ----------
    best : str
        The score whose rule has the best estimate, among those that meet the constraints.
    rule : a rule for two classes
        Its rule.
    estimate : float or None
        The metric to expect from that rule on new rows, allowing for its having been picked.
    interval : (float, float) or None
    settled : bool
        Whether these rows show it to be better than each of the others.
    tied : tuple of str
        The others whose estimate equals the best. A fixed rule wins a tie, and of those the first.
    results : mapping of str to Tuning or Evaluation
        Each score alone: an `Evaluation` where its rule was fixed. A score that no cut lets meet
        the constraints is left out, with a warning.
    differences : tuple of Difference
        One for each pair.
    non_inferior : mapping of str to bool, or None
        With a margin, whether each other rule is shown to be non-inferior to the first, in both
        sensitivity and specificity.
    non_inferior_in : mapping of str to tuple of str, or None
        The rates in which each is.
    margin, metric, confidence
        What was asked for.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> found = phicut.compare([0, 0, 1, 1], {"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]})
    >>> found.best, found.settled, found.difference("b", "a").auc
    ('a', False, -0.25)
    """

    best: str
    rule: ThresholdRule
    estimate: float | None
    interval: Interval | None
    settled: bool
    tied: tuple[str, ...]
    results: Mapping[str, Tuning | Evaluation]
    differences: tuple[Difference, ...]
    margin: float | None
    non_inferior: Mapping[str, bool] | None
    non_inferior_in: Mapping[str, tuple[str, ...]] | None
    metric: str
    confidence: float
    warnings: tuple[str, ...]
    _rivals: tuple[str, ...]  # those that the winner is not shown to beat
    _exact: bool  # whether the rows are independent, and all have a label
    _provenance: Provenance

    _function = "compare"

    def difference(self, first: str, second: str) -> Difference:
        """Return the figures of one score less those of another.

        Parameters
        ----------
        first, second : str
            Their names.

        Returns
        -------
        Difference
        """
        for name in (first, second):
            if name not in self.results:
                raise unknown("score", name, self.results)
        for pair in self.differences:
            if {pair.first, pair.second} == {first, second}:
                return pair if pair.first == first else pair._reversed()
        raise InputError(f"Both scores are {first!r}. Name two different ones.")

    @property
    def _is_by_costs(self) -> bool:
        return self.metric == COST_PER_ROW.name

    @property
    def _all_fixed(self) -> bool:
        return all(isinstance(result, Evaluation) for result in self.results.values())

    @property
    def _standard(self) -> str | None:
        """The rule that the others are to be non-inferior to."""
        others = self.non_inferior
        return None if others is None else next(n for n in self.results if n not in others)

    def _summary_sections(self) -> Sections:
        title = "cost per row" if self._is_by_costs else title_of(self.metric)
        heading, value = phrases.interval_heading(self.confidence), phrases.figure(self.estimate)
        what = f"a cost of {value} per row" if self._is_by_costs else f"{title} {value}"
        expected = phrases.expectation(what, self.interval, self.confidence)
        where = "on these rows" if self.estimate is None else f"on new rows, with {heading}s"
        each = f"Each {'rule' if self._all_fixed else 'score'} as if it were the only one, {where}:"
        verdict, rule = Lead(self._verdict()), Lead(self.rule)
        finding = [
            Lead(f"{told} This allows for its having been picked here.") for told in expected
        ]
        leads: list[Block] = [verdict, rule]
        if self.margin is not None:  # the question is then not which is best
            leads, finding = [*map(Lead, wording.non_inferiority(self)), str(verdict)], []
        sections = super()._summary_sections()
        sections = sections.replacing(
            rule=leads, finding=finding, metrics=[each, self._each(title), self._rates()]
        )
        return sections.adding("metrics", pairs=wording.pairs(self, self._shown_pairs(), title))

    def _figure_for(self, plot: str) -> Draw:
        if self._is_by_costs:
            return self.results[self.best]._figure_for(plot)
        from phicut._compare.figures import rival_decision_curves, rival_rocs

        if plot not in ("roc", "decision_curve"):
            raise InputError(
                "Only plot.roc and plot.decision_curve draw a whole comparison. Give one score's "
                f"result, such as results[{self.best!r}]."
            )
        for result in self._undrawable():
            check_has_profile(result)
        return rival_rocs if plot == "roc" else rival_decision_curves

    def _undrawable(self) -> list[Tuning | Evaluation]:
        """A rule with no one score has no curve, but its counts place it among the others."""
        return [
            own
            for own in self.results.values()
            if own._profile is None
            and not (isinstance(own, Evaluation) and has_both_classes(own.counts))
        ]

    def _figures(self) -> dict[str, Draw]:
        from phicut._compare.figures import rival_decision_curves, rival_rocs

        own: dict[str, Draw] = {
            "ROC curves, with each rule's point": rival_rocs,
            "Decision curves": rival_decision_curves,
        }
        return ({} if self._is_by_costs or self._undrawable() else own) | super()._figures()

    def _assumption_sections(self) -> Sections:
        picked = "The winner's estimate allows for picking among these, and for no earlier choice."
        if self.estimate is None:
            picked = "The figures do not allow for choosing a cut or a winner, so they flatter it."
        told = [f"These are all the scores that were tried on these rows. {picked}"]
        if any(isinstance(result, Evaluation) for result in self.results.values()):
            told.append("Each fixed rule was chosen without these rows.")
        if self.margin is not None:
            told.append("The margin was chosen before these rows were seen.")
        return super()._assumption_sections().replacing(rule=told)

    def _method_sections(self) -> Sections:
        stated = (
            f"The rule of {name} was: {own.rule}"
            for name, own in self.results.items()
            if name == self.best or isinstance(own, Evaluation)
        )
        sections = super()._method_sections().replacing(rule=self._on_the_rules(), stated=stated)
        return sections.adding("intervals", differences=self._on_the_differences())

    def _on_the_rules(self) -> Iterator[str]:
        kind = "rules" if self._all_fixed else "scores"
        yield f"The {kind} compared on these rows were {', '.join(self.results)}."
        alike: dict[str, list[str]] = {}
        for name, result in self.results.items():
            if isinstance(result, Tuning):
                alike.setdefault(result._how_chosen(), []).append(name)
        if fixed := [name for name, own in self.results.items() if isinstance(own, Evaluation)]:
            alike["the rule was fixed beforehand"] = fixed
        yield from (f"For {', '.join(names)}, {how}." for how, names in alike.items())

    def _other_intervals(self) -> list[str]:
        return self.results[self.best]._other_intervals()

    def _on_the_differences(self) -> Iterator[str]:
        if self.estimate is not None:
            if self._is_by_costs:
                yield "Differences in cost are paired, by the normal approximation."
            elif not self._all_fixed:
                yield "Differences are paired, on the same resamples."
            if not self._all_fixed:
                yield "Each tuned rule's estimate was corrected for the optimism of choosing it."
            if self.margin is None:
                yield "The winner's estimate was corrected for the optimism of picking the best."
        yield from wording.paired_methods(self)
        if any(result.auc_interval is not None for result in self.results.values()):
            yield auc_method(self._provenance)
        if wording.with_auc_test(self.differences):
            holm = ", with Holm's adjustment of the p-values" if len(self.differences) > 1 else ""
            test = "DeLong's paired test"
            if self._provenance.estimated:
                test = "a paired normal test on the rows of known class, weighted to stand for all"
            yield f"AUCs were compared by {test}{holm}."

    def _arguments(self) -> dict[str, Any]:
        its_own = dict.fromkeys(["method", "step", "interval"])
        return self.results[self.best]._arguments() | its_own | {"margin": self.margin}

    def _verdict(self) -> str:
        name = wording.called(self.best)
        best = f"{name} has the best {title_of(self.metric)}"
        best = f"{name} costs least" if self._is_by_costs else best
        if self.tied:
            measure = "cost" if self._is_by_costs else title_of(self.metric)
            *others, last = map(wording.called, (self.best, *self.tied))
            return f"{', '.join(others)} and {last} tie in {measure}."
        if self.settled:
            return f"{best}, and these rows settle it."
        if self.estimate is None:
            return f"{best} on these rows."
        if not self._rivals:
            return f"{name} is the only score that meets the constraints."
        *others, last = map(wording.called, self._rivals)
        rivals = f"{', '.join(others)} or {last}" if others else last
        return f"{best}, but these rows do not settle it: {rivals} may be as good."

    def _each(self, title: str) -> TextTable:
        rows = [["", "flag when", title, "AUC"]]
        for name, result in self.results.items():
            cut, scores = when_flagged(result.rule), result.rule._needs.scores or ()
            if result.rule._cuts and not is_constant(result.rule) and scores and scores != (name,):
                cut = f"{scores[0]} {cut}"
            elif isinstance(result.rule, WrittenRule):
                cut = "as written" if result.rule.condition == name else result.rule.condition
            cut += "" if isinstance(result, Tuning) else " (fixed)"
            own = phrases.with_span(expected_value(result), result.interval)
            rows.append([name, cut, own, phrases.with_span(result.auc, result.auc_interval)])
        return TextTable(rows)

    def _rates(self) -> TextTable:
        names = "recall", "specificity", "flag_rate"
        rows = [["", *map(title_of, names)]]
        for score, result in self.results.items():
            own, spans = result._reported, result.intervals or {}
            rates = (phrases.with_span(own[name], spans.get(name)) for name in names[:2])
            rows.append([score, *rates, phrases.figure(own["flag_rate"])])
        return TextTable(rows)

    def _shown_pairs(self) -> list[Difference]:
        if (standard := self._standard) is not None:
            return [self.difference(name, standard) for name in self.results if name != standard]
        if len(self.differences) > _ALL_PAIRS:
            return [self.difference(self.best, name) for name in self.results if name != self.best]
        return list(self.differences)


def expected_value(result: Tuning | Evaluation) -> float:
    """The metric to expect on new rows or, with no resampling, that on these."""
    if isinstance(result, Evaluation):
        return result.value
    return result.in_sample.value if result.estimate is None else result.estimate
