"""What `evaluate` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from phicut._labels import Label
from phicut._report import phrases
from phicut._report.summary import Block, Lead
from phicut._results.base import Frozen, Reportable
from phicut._results.metrics import Figures
from phicut._results.provenance import Provenance
from phicut._results.segments import Gap, gaps_among, segment_blocks, with_named_segments
from phicut._rules.base import Rule
from phicut._stats.intervals import Interval
from phicut._stats.options import Options

FIXED = "The rule was fixed beforehand. If these rows helped to choose it, the figures flatter it."
AS_GIVEN = "The rule was applied as given, with no tuning."


@dataclass(frozen=True, repr=False, eq=False)
class BaseEvaluation(Reportable):
    """What every evaluation holds, and how its summary begins."""

    rule: Rule
    value: float
    interval: Interval | None
    counts: Any
    metrics: Mapping[str, float]
    intervals: Mapping[str, Interval] | None
    metric: str
    confidence: float
    warnings: tuple[str, ...]
    constraints: tuple[str, ...]
    passed: bool
    segments: Mapping[Label, Self] | None
    gaps: Mapping[str, Gap] | None
    _provenance: Provenance

    @classmethod
    def _of(cls, rule: Rule, figures: Figures, options: Options, **own: Any) -> Self:
        return cls(
            rule=rule,
            value=figures.asked(figures.metrics),
            interval=figures.asked(figures.intervals),
            counts=figures.counts,
            metrics=figures.metrics,
            intervals=figures.intervals,
            metric=figures.metric,
            confidence=options.confidence,
            constraints=options.constraints,  # type: ignore[arg-type]
            segments=None,
            gaps=None,
            **own,
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        return with_named_segments(self)

    def _with(self, segments: Mapping[Label, Self], warnings: tuple[str, ...]) -> Self:
        gaps = gaps_among(segments, self.confidence)
        return replace(
            self, segments=Frozen(segments), gaps=gaps, warnings=self.warnings + warnings
        )

    @property
    def _reported(self) -> Mapping[str, float]:
        return self.metrics

    def _shown(self, name: str) -> float:
        """The metric, or NaN where it would be a share of no rows."""
        return self.metrics[name]

    def _on_segments(self, names: Iterable[str]) -> list[Block]:
        if self.segments is None or self.gaps is None:
            return []
        return segment_blocks(self.segments, self.gaps, names, self.confidence)

    def _opening(self, names: Iterable[str], heading: str = "on these rows") -> list[Block]:
        columns = {heading: self.metrics, phrases.interval_heading(self.confidence): self.intervals}
        return [Lead(self.rule), phrases.metric_table(names, columns, self.counts)]
