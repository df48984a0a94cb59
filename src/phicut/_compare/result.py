"""What `compare` returns."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from phicut._errors import InputError, unknown
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.base import Record, check_has_profile
from phicut._results.provenance import Provenance
from phicut._rules.decisions import when_flagged
from phicut._rules.threshold import ThresholdRule
from phicut._stats.intervals import Interval
from phicut._threshold.result import Evaluation, Tuning, auc_method
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import COST_PER_ROW

_ALL_PAIRS = 10  # with more, a summary shows only the winner's


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """One score less another, on the same rows.

    Attributes
    ----------
    first, second : str
    estimate : float
        In the metric that their rules will get on new rows.
    interval : (float, float) or None
        For this pair alone, from resampling the rows, so that the two stay paired.
    auc : float
    auc_interval : (float, float) or None
    auc_p_value : float
        Of DeLong's test that the two AUCs are equal.
    auc_p_adjusted : float
        By Holm's method, for all the pairs.
    """

    first: str
    second: str
    estimate: float
    interval: Interval | None
    auc: float
    auc_interval: Interval | None
    auc_p_value: float
    auc_p_adjusted: float

    def _reversed(self) -> Self:
        spans = (span and (-span[1], -span[0]) for span in (self.interval, self.auc_interval))
        interval, auc_interval = spans
        turned = replace(self, first=self.second, second=self.first, estimate=-self.estimate + 0.0)
        return replace(turned, interval=interval, auc=-self.auc + 0.0, auc_interval=auc_interval)


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Analysis):
    """Rival scores on the same rows, and which is best.

    Attributes
    ----------
    best : str
        The score whose rule has the best estimate, among those that meet the constraints.
    rule : ThresholdRule or CostRule
        Its rule.
    estimate : float or None
        The metric to expect from that rule on new rows, allowing for its having been picked.
    interval : (float, float) or None
    settled : bool
        Whether these rows show it to be better than each of the others.
    results : mapping of str to Tuning or Evaluation
        Each score alone: an `Evaluation` where its rule was fixed. A score that no cut lets meet
        the constraints is left out, with a warning.
    differences : tuple of Difference
        One for each pair.
    metric, confidence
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
    results: Mapping[str, Tuning | Evaluation]
    differences: tuple[Difference, ...]
    metric: str
    confidence: float
    warnings: tuple[str, ...]
    _rivals: tuple[str, ...]  # those that the winner is not shown to beat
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

    def _summary_sections(self) -> Sections:
        title = "cost per row" if self._is_by_costs else title_of(self.metric)
        heading, value = phrases.interval_heading(self.confidence), phrases.figure(self.estimate)
        what = f"a cost of {value} per row" if self._is_by_costs else f"{title} {value}"
        expected = phrases.expectation(what, self.interval, self.confidence)
        where = "on these rows" if self.estimate is None else f"on new rows, with {heading}s"
        each = f"Each score as if it were the only one, {where}:"
        sections = (
            super()
            ._summary_sections()
            .replacing(
                rule=[Lead(self._verdict()), Lead(self.rule)],
                finding=[
                    Lead(f"{told} This allows for its having been picked here.")
                    for told in expected
                ],
                metrics=[each, self._each(title), self._rates()],
            )
        )
        return sections.adding("metrics", pairs=self._pairs(title) if self.differences else [])

    def _figure_for(self, plot: str) -> Draw:
        if self._is_by_costs:
            return self.results[self.best]._figure_for(plot)
        for result in self.results.values():
            check_has_profile(result)
        if plot != "roc":
            raise InputError(
                "Only plot.roc draws a whole comparison. Give one score's result, such as "
                f"results[{self.best!r}]."
            )
        from phicut._compare.figures import rival_rocs

        return rival_rocs

    def _figures(self) -> dict[str, Draw]:
        from phicut._compare.figures import rival_rocs

        on_curves = all(result._profile is not None for result in self.results.values())
        own = {"ROC curves, with each rule's point": rival_rocs} if on_curves else {}
        return own | super()._figures()

    def _assumption_sections(self) -> Sections:
        picked = "The winner's estimate allows for picking among these, and for no earlier choice."
        if self.estimate is None:
            picked = "The figures do not allow for choosing a cut or a winner, so they flatter it."
        told = [f"These are all the scores that were tried on these rows. {picked}"]
        if any(isinstance(result, Evaluation) for result in self.results.values()):
            told.append("Each fixed rule was chosen without these rows.")
        return super()._assumption_sections().replacing(rule=told)

    def _method_sections(self) -> Sections:
        sections = super()._method_sections().replacing(rule=self._on_the_rules())
        return sections.adding("intervals", differences=self._on_the_differences())

    def _on_the_rules(self) -> Iterator[str]:
        yield f"The scores compared on these rows were {', '.join(self.results)}."
        alike: dict[str, list[str]] = {}
        for name, result in self.results.items():
            if isinstance(result, Tuning):
                alike.setdefault(result._how_chosen(), []).append(name)
        if fixed := [name for name, own in self.results.items() if isinstance(own, Evaluation)]:
            alike["the rule was fixed beforehand"] = fixed
        yield from (f"For {', '.join(names)}, {how}." for how, names in alike.items())

    def _on_the_differences(self) -> Iterator[str]:
        if self.estimate is not None:
            paired = "by the normal approximation" if self._is_by_costs else "on the same resamples"
            yield (
                f"Differences are paired, {paired}. Each tuned rule's estimate was "
                "corrected for the optimism of choosing its threshold, and the winner's also for "
                "that of picking the best score."
            )
        if self.results[self.best].auc_interval is not None:
            yield auc_method(self._provenance)
        if self.differences:
            holm = ", with Holm's adjustment of the p-values" if len(self.differences) > 1 else ""
            test = "DeLong's paired test"
            if self._provenance.estimated:
                test = "a paired normal test on the rows of known class, weighted to stand for all"
            yield f"AUCs were compared by {test}{holm}."

    def _arguments(self) -> dict[str, Any]:
        its_own = dict.fromkeys(["method", "step", "interval"])
        return self.results[self.best]._arguments() | its_own

    def _verdict(self) -> str:
        best = f"{self.best} has the best {title_of(self.metric)}"
        best = f"{self.best} costs least" if self._is_by_costs else best
        if self.estimate is None:
            return f"{best} on these rows."
        if self.settled:
            return f"{best}, and these rows settle it."
        if not self._rivals:
            return f"{self.best} is the only score that meets the constraints."
        *others, last = self._rivals
        rivals = f"{', '.join(others)} or {last}" if others else last
        return f"{best}, but these rows do not settle it: {rivals} may be as good."

    def _each(self, title: str) -> TextTable:
        rows = [["", "flag when", title, "AUC"]]
        for name, result in self.results.items():
            cut = when_flagged(result.rule) + ("" if isinstance(result, Tuning) else " (fixed)")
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

    def _pairs(self, title: str) -> list[Block]:
        pairs, several = list(self.differences), len(self.differences) > 1
        if len(pairs) > _ALL_PAIRS:
            pairs = [self.difference(self.best, n) for n in self.results if n != self.best]
        rows = [["", title, "AUC", "p", "adjusted"]]
        for pair in pairs:
            spans = (pair.estimate, pair.interval), (pair.auc, pair.auc_interval)
            cells = [phrases.with_span(*each) for each in spans]
            cells += map(_p_value, (pair.auc_p_value, pair.auc_p_adjusted))
            rows.append([f"{pair.first} less {pair.second}", *cells])
        whose = "" if self._provenance.estimated else "DeLong's, "
        told = f"Paired differences. The p-value is {whose}for the AUCs"
        told += ", and is adjusted by Holm's method:" if several else ":"
        return [told, TextTable(rows if several else [row[:-1] for row in rows])]


def expected_value(result: Tuning | Evaluation) -> float:
    """The metric to expect on new rows or, with no resampling, that on these."""
    if isinstance(result, Evaluation):
        return result.value
    return result.in_sample.value if result.estimate is None else result.estimate


def _p_value(p: float) -> str:
    return "n/a" if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"
