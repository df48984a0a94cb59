"""What `tune` returns."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Record, Reportable
from phicut._results.metrics import Figures
from phicut._results.provenance import Provenance
from phicut._rules.base import Rule
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut.metrics._catalog import title_of


@dataclass(frozen=True, eq=False)
class Observed(Record):
    value: float
    counts: Any
    metrics: Mapping[str, float]

    @classmethod
    def _of(cls, figures: Figures, **own: Any) -> Self:
        return cls(figures.asked(figures.metrics), figures.counts, figures.metrics, **own)


@dataclass(frozen=True, repr=False, eq=False)
class BaseTuning(Reportable):
    """What every tuned rule comes with, and how its summary begins."""

    rule: Rule
    estimate: float | None
    interval: Interval | None
    estimates: Mapping[str, float] | None
    intervals: Mapping[str, Interval] | None
    in_sample: Observed
    constraints: tuple[str, ...]
    metric: str
    method: str
    confidence: float
    warnings: tuple[str, ...]
    _provenance: Provenance

    @classmethod
    def _of(cls, rule: Rule, figures: Figures, options: Options, **own: Any) -> Self:
        method = options.method_used
        own = {"constraints": options.constraints, "method": method, "metric": figures.metric} | own
        return cls(
            rule=rule,
            estimate=figures.asked(figures.estimates),
            interval=figures.asked(figures.intervals),
            estimates=figures.estimates,
            intervals=figures.intervals,
            confidence=options.confidence,
            **own,
        )

    @property
    def _title(self) -> str:
        return title_of(self.metric)

    @abstractmethod
    def _metric_names(self) -> list[str]: ...

    @abstractmethod
    def _particulars(self) -> list[Block]:
        """The rest of the summary."""

    def _summary(self) -> list[Block]:
        heading = phrases.interval_heading(self.confidence)
        columns = {"on new rows": self.estimates, heading: self.intervals}
        columns["on these rows (optimistic)"] = self.in_sample.metrics
        return [
            Lead(self.rule),
            *phrases.expectation(self._title, self.estimate, self.interval, self.confidence),
            *phrases.rule_table(self.rule),
            phrases.metric_table(self._metric_names(), columns, self.in_sample.counts),
            *self._particulars(),
            *(self._provenance.model.blocks(self) if self._provenance.model else ()),
        ]

    def _on_the_choice(self) -> str:
        told = "The score was not picked as the best of several on these rows."
        if self.estimate is None:
            return f"{told} The figures do not allow for choosing the rule, so they flatter it."
        return f"{told} The estimate allows for choosing the rule, and for no earlier choice."
