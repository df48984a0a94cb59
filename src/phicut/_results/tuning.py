"""What every result holds and says whose rule was chosen on its rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from phicut._report import phrases
from phicut._report.summary import Lead, Sections
from phicut._results.analysis import Analysis
from phicut._results.base import Record
from phicut._results.provenance import Provenance
from phicut._rules.base import Rule
from phicut._stats.intervals import Interval
from phicut.metrics._catalog import title_of

CHOSE_THE_RULE = "These counts are of the rows that chose the rule, so they flatter it."


@dataclass(frozen=True, eq=False)
class InSample(Record):
    """What the rule gets on the rows that chose it, which flatters it.

    Attributes
    ----------
    value : float
    counts : Counts
    metrics : mapping of str to float
        Every built-in metric.
    value_at_half : float or None
        The metric with a cut at 0.5, where the scores lie between 0 and 1.
    """

    value: float
    counts: Any
    metrics: Mapping[str, float]
    value_at_half: float | None


class TunedAnalysis(Analysis):
    """An analysis that chose its rule, and so must allow for that choice."""

    guarantee: bool
    _function = "tune"
    _corrected_by: ClassVar[str] = "the bootstrap"
    _guaranteed: ClassVar[str] = "it"  # what a rule may break, in spite of a guarantee

    def _assumption_sections(self) -> Sections:
        risk = (
            f"The guarantee means that at most {phrases.percent(1 - self.confidence)} of samples "
            f"like this one would give a rule that breaks {self._guaranteed}."
        )
        sections = super()._assumption_sections().replacing(rule=[self._on_the_choice()])
        return sections.adding("rule", guarantee=[risk] if self.guarantee else [])

    def _on_the_choice(self) -> str:
        return "The score was not picked as the best of several on these rows."

    def _method_sections(self) -> Sections:
        told = f"Estimates were corrected by {self._corrected_by} for the optimism of that choice."
        optimism = [told] if self._provenance.n_resamples else []
        return super()._method_sections().adding("rule", optimism=optimism)


@dataclass(frozen=True, repr=False, eq=False)
class BaseTuning(TunedAnalysis):
    """What `tune` returns for any kind of rule."""

    rule: Rule
    estimate: float | None
    interval: Interval | None
    estimates: Mapping[str, float] | None
    intervals: Mapping[str, Interval] | None
    in_sample: Any
    constraints: tuple[str, ...]
    metric: str
    method: str
    confidence: float
    warnings: tuple[str, ...]
    _provenance: Provenance

    @property
    def _title(self) -> str:
        return title_of(self.metric)

    @property
    def _reported(self) -> Mapping[str, float]:
        return self.estimates or self.in_sample.metrics

    def _in_words(self, value: float | None) -> str:
        """A value of its metric."""
        return f"{self._title} {phrases.figure(value)}"

    def _metric_names(self) -> list[str]:
        """Those that the summary shows."""
        return phrases.headline_names(self.metric, self.constraints)

    def _summary_sections(self) -> Sections:
        heading, model = phrases.interval_heading(self.confidence), self._provenance.model
        columns = {"on new rows": self.estimates, heading: self.intervals}
        columns["on these rows (optimistic)"] = self.in_sample.metrics
        expected = self._in_words(self.estimate)
        return (
            super()
            ._summary_sections()
            .replacing(
                rule=[Lead(self.rule)],
                finding=phrases.expectation(expected, self.interval, self.confidence),
                metrics=[
                    phrases.metric_table(self._metric_names(), columns, self.in_sample.counts)
                ],
            )
            .adding("finding", parameters=phrases.rule_table(self.rule))
            .adding("prevalence", model=model.blocks(self) if model else [])
        )

    def _on_the_choice(self) -> str:
        told = super()._on_the_choice()
        if self.estimate is None:
            return f"{told} The figures do not allow for choosing the rule, so they flatter it."
        return f"{told} The estimate allows for choosing the rule, and for no earlier choice."
