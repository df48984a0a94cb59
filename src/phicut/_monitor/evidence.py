"""What either the labels or the scores say of a rule's figures on some rows."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from phicut._arrays import Array
from phicut._rules.memory import Expected
from phicut._stats.intervals import Interval, population_tables
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable
from phicut._stats.shortfall import chance_as_expected, chance_from_intervals

COUNTED = "flag_rate", "undecided"  # the figures that need no label
REVIEWED = "reviewed"  # the precision of those flagged rows that the labels can stand for
SAVING = "saving"  # of a cost rule, per row, against flagging nothing
NO_INTERVAL = math.nan, math.nan


@dataclass(frozen=True)
class Evidence:
    """A figure that it cannot give is NaN, or absent."""

    values: Mapping[str, float] = field(default_factory=dict)
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    draws: Mapping[str, Array] = field(default_factory=dict)  # an amount of money has none
    confidence: float = 0.95
    reasons: Mapping[str, str] = field(default_factory=dict)  # why a metric is NaN
    is_enough: bool = True  # whether there are rows enough to judge the rule by
    is_sampled: bool = False  # whether some labelled rows stand for the rest

    @classmethod
    def of(
        cls, values: Mapping[str, float], options: Options, *explanations: Mapping[str, Array]
    ) -> "Evidence":
        """Each interval holds its value, and the central share of each explanation's draws."""
        values = {name: float(f"{value:.14g}") for name, value in values.items()}
        drawn = {name: [each[name] for each in explanations] for name in values}
        intervals = {name: interval_of(values[name], options, *drawn[name]) for name in values}
        draws = {name: np.concatenate(own) for name, own in drawn.items()}
        return cls(values, intervals, draws, options.confidence)

    def adding(self, name: str, value: float, interval: Interval) -> "Evidence":
        values, intervals = {**self.values, name: value}, {**self.intervals, name: interval}
        draws = {other: own for other, own in self.draws.items() if other != name}
        return replace(self, values=values, intervals=intervals, draws=draws)

    def with_draws_of(self, names: Collection[str]) -> "Evidence":
        """Without the others, which would fill the memory over thousands of periods."""
        return replace(self, draws={name: own for name, own in self.draws.items() if name in names})

    def gives(self, name: str) -> bool:
        return not math.isnan(self.values.get(name, math.nan))

    def judges(self, name: str) -> bool:
        return self.is_enough and self.gives(name)

    def figure(self, name: str) -> Expected:
        return Expected(self.values[name], *self.intervals[name])

    def chance_of_reaching(self, name: str, bar: Expected, side: int, confidence: float) -> float:
        """That the figure is no worse than one whose interval has this ``confidence``."""
        if name in self.draws:
            return chance_as_expected(self.draws[name], bar, side, confidence)
        return chance_from_intervals(self.figure(name), self.confidence, bar, side, confidence)


def population_draws(
    table: CountTable, reachable: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draws of the population's masses, by replicate, class and cell."""
    _, draws = population_tables(table, table.replicates(count, rng), reachable, rng)
    return draws.swapaxes(0, 1)


def interval_of(value: float, options: Options, *draws: Array) -> Interval:
    if math.isnan(value):
        return NO_INTERVAL
    ends = [value, *(end for each in draws for end in options.span(each).round(10) + 0.0)]
    return float(np.nanmin(ends)), float(np.nanmax(ends))
