"""What every result holds and says whose rule was fixed beforehand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from phicut._errors import counted
from phicut._labels import Label
from phicut._report import phrases
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.gates import ON_TUNING_ROWS
from phicut._results.promises import Promise, promise_blocks
from phicut._results.provenance import Provenance
from phicut._results.segments import Gap, gap_methods, segment_blocks
from phicut._rules.base import Rule
from phicut._stats.intervals import Interval

_FIXED = "The rule was fixed beforehand. If these rows helped to choose it, the figures flatter it."


@dataclass(frozen=True, repr=False, eq=False)
class BaseEvaluation(Analysis):
    """What `evaluate` returns for any kind of rule."""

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
    _unmeasurable: Mapping[str, str]  # why, for each metric that these rows cannot measure
    promises: tuple[Promise, ...] = field(default=(), kw_only=True)
    on_tuning_rows: bool = field(default=False, kw_only=True)

    _function = "evaluate"

    @property
    def _reported(self) -> Mapping[str, float]:
        return self.metrics

    def _shown(self, name: str) -> float:
        """The metric, or NaN where it would be a share of no rows."""
        return self.metrics[name]

    def _metric_names(self) -> list[str]:
        """Those that the summary shows for each segment."""
        return phrases.headline_names(self.metric, self.constraints)

    def _metric_table(self, names: list[str], heading: str = "on these rows") -> TextTable:
        columns = {heading: self.metrics, phrases.interval_heading(self.confidence): self.intervals}
        return phrases.metric_table(names, columns)

    def _summary(self) -> list[Block]:
        if self.on_tuning_rows:
            return [Lead(ON_TUNING_ROWS), *super()._summary()]
        return super()._summary()

    def _summary_sections(self) -> Sections:
        by_segment: list[Block] = []
        if self.segments is not None and self.gaps is not None:
            names = self._metric_names()
            by_segment = segment_blocks(self.segments, self.gaps, names, self.confidence)
        verdict = [self._verdict(), *self._on_each_constraint()] if self.constraints else []
        sections = super()._summary_sections()
        promised = promise_blocks(
            self.promises, self.rule.tuned_for, self._arguments()["guarantee"]
        )
        sections = sections.adding("metrics", promises=promised)
        return sections.replacing(rule=[Lead(self.rule)], constraints=verdict, segments=by_segment)

    @property
    def _has_remembered_constraints(self) -> bool:
        return any(each.constraint for each in self.promises)

    def _requirement(self, constraints: Iterable[str]) -> list[str]:
        if not self._has_remembered_constraints:
            return super()._requirement(constraints)
        return [
            f"The rule had been tuned for {' and '.join(self.constraints)}. A constraint failed "
            "only if these rows broke it and were significantly worse than had been expected, "
            "allowing for the noise of both samples (one-sided, at 2.5% for all together)."
        ]

    def _verdict(self) -> str:
        if self.on_tuning_rows:
            return "Not passed: its constraints can be tested only on other rows."
        if self._has_remembered_constraints:
            if self.passed:
                return "Passed: each of its constraints holds, or is missed only within the noise."
            return "Failed: one of its constraints is clearly broken, or cannot be measured."
        opening = "Passed: every constraint" if self.passed else "Failed: not every constraint"
        if not self._arguments()["guarantee"]:
            return f"{opening} holds on these rows."
        sure = phrases.percent(self.confidence)
        return f"{opening} is shown to hold on the population, with {sure} confidence."

    def _on_each_constraint(self: Any) -> list[Block]:
        if self.bounds is not None:
            return [f"The bound for {t} is {phrases.figure(b)}." for t, b in self.bounds.items()]
        return [
            f"The chance that {text} holds on the population is {phrases.chance(chance)}."
            for text, chance in (self.chances or {}).items()
        ]

    def _assumption_sections(self) -> Sections:
        told = ON_TUNING_ROWS if self.on_tuning_rows else _FIXED
        return super()._assumption_sections().replacing(rule=[told])

    def _method_sections(self) -> Sections:
        by_segment = []
        if self.segments is not None:
            measured = f"The rule was also measured in {counted(len(self.segments), 'segment')}."
            by_segment = [measured, *gap_methods(self.segments, self.gaps or {})]
        as_given = ["The rule was applied as given, with no tuning."]
        sections = super()._method_sections().replacing(rule=as_given)
        return sections.adding("intervals", segments=by_segment)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"interval": getattr(self, "interval_kind", None)}
