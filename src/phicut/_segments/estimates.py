"""What a threshold for each segment will get on new rows: in each segment, and in all together.

The segments are resampled at once, so that their counts can be summed and two rules compared.
"""

from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from phicut._arrays import Array
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells, run_starts
from phicut._search.lookup import split_counts
from phicut._segments.optimism import Optimism
from phicut._segments.table import Segment, bucketed
from phicut._stats.intervals import Interval, Posterior, posterior_of
from phicut._stats.options import Options
from phicut._stats.prevalence import prevalence_draws
from phicut._stats.resampling import bucket_table, independent_sizes, resample
from phicut._stats.scopes import own_prevalence
from phicut.metrics._counts import Counts, at_prevalence

TOGETHER: Final = None  # in the place of a segment's position
_MOVED = np.array([[0, 1, 0, -1], [1, 0, -1, 0]])  # the counts, when a row of a class is flagged


class SegmentEstimates:
    """Arrays run over rule (a segment's own, then any rival), segment, and tp, fp, fn and tn."""

    def __init__(
        self,
        whole: Segment,
        segments: Sequence[Segment],
        cells: Sequence[Cells],
        rules: Sequence[Sequence[ThresholdRule]],
        options: Options,
        optimism: Optimism | None = None,
    ) -> None:
        """Each of a segment's ``rules`` flags each of its ``cells`` whole or not at all."""
        self.whole, self.segments, self.rules = whole, segments, rules
        self.options, self.rng = options.binding(), options.generator()
        self._on_cells = [[rule._exact_for(whole.source.dtype) for rule in own] for own in rules]
        self.zones = [
            own.join(run_starts(np.sum([rule._flags(own.low) for rule in rivals], axis=0)))
            for own, rivals in zip(cells, self._on_cells, strict=True)
        ]
        self.mass = self._counted([own.mass for own in self.zones])
        self.resampled = self._counted(self._replicates())
        self.optimism, self.replicated = np.zeros_like(self.mass), self.resampled
        if optimism is not None:
            self.optimism, errors, _ = optimism
            draws = errors @ self.rng.standard_normal((errors.shape[-1], options.n_resamples))
            self.replicated = (self.resampled + draws).clip(min=0)
        self.prevalence = prevalence_draws(self.options, self.rng)

    def counts(self, at: int | None) -> Counts:
        return Counts(*_summed(self.mass[0], at))

    def rows(self) -> Counts:
        """The numbers of rows behind the counts of all the segments together."""
        frequency = self.options.weight_kind == "frequency"
        rows = self.mass if frequency else self._counted([own.rows for own in self.zones])
        return Counts(*_summed(rows[0], TOGETHER))

    def sizes(self, at: int | None) -> Array:
        return independent_sizes(*self._of(at), self.options)

    def posterior(self, at: int | None, *, constant: bool) -> Posterior | None:
        if not self.options.n_resamples:
            return None
        # A rule that gives one answer has no optimism, and so no error in that.
        replicated = self.resampled if constant else self.replicated
        drawn = Counts(*_summed(replicated[0], at)), _summed(self.optimism[0], at)
        in_field = self._prevalence(at, self.prevalence)
        return posterior_of(
            self.counts(at), *drawn, self.sizes(at), in_field, self.rng, constant=constant
        )

    def gain(self, averaged: Sequence[int | None]) -> tuple[float, Interval]:
        """The mean metric of the segments' own rules, less that of their rivals."""
        metric, expected = self.options.goal.metric, self.mass - self.optimism
        draws = self.replicated - self.optimism[..., None]
        draws += self._unseen(0.5 * len(averaged) / len(self.segments))

        def difference(counts: Array, prevalence: Any) -> Array:
            differences = []
            for at in averaged:
                both = (Counts(*_summed(own, at).clip(min=0)) for own in counts)
                own, rival = (
                    metric(*at_prevalence(c, self._prevalence(at, prevalence))) for c in both
                )
                differences.append(own - rival)
            return np.asarray(np.mean(differences, axis=0))

        with np.errstate(invalid="ignore"):
            gain = float(difference(expected, self.options.goal.prevalence))
            return gain, around(gain, difference(draws, self.prevalence), self.options)

    def _unseen(self, rows: float) -> Array:
        """Jeffreys' part of a row of each class, where both rules flag, neither, or only one."""
        added, shape = np.zeros_like(self.replicated), (3, 2, self.options.n_resamples)
        of_a_row = (self.whole.masses / self.sizes(TOGETHER))[:, None]
        for at, (own, rival) in enumerate(self.rules):
            both, neither, one = of_a_row * self.rng.standard_gamma(rows, shape)
            one *= own.threshold != rival.threshold
            added[:, at] = np.vstack([both[::-1], (neither + one)[::-1]])
            added[int(_flags_more(rival, own)), at] += _MOVED.T @ one
        return added

    def _of(self, at: int | None) -> Segment:
        return self.whole if at is TOGETHER else self.segments[at]

    def _prevalence(self, at: int | None, pooled: Any) -> Any:
        if at is TOGETHER:
            return pooled
        return own_prevalence(self._of(at).masses, self.whole.masses, pooled)

    def _counted(self, masses: Sequence[Array]) -> Array:
        found = [
            [split_counts(mass, rule._flags(own.low)) for rule in rivals]
            for mass, own, rivals in zip(masses, self.zones, self._on_cells, strict=True)
        ]
        return np.swapaxes(found, 0, 1)

    def _replicates(self) -> list[Array]:
        zones, options = self.zones, self.options
        grouped = [each.groups for each in self.segments if each.groups is not None]
        if not grouped:
            pairs = zip(zones, self.segments, strict=True)
            return [resample(own, each.source, None, options, self.rng).mass for own, each in pairs]
        width = max(map(len, zones))
        buckets, places, weights = bucketed(grouped, [own.low for own in zones], width)
        table = bucket_table(buckets, places, 2 * len(zones) * width, weights)
        draws = self.rng.standard_exponential((options.n_resamples, len(table))) @ table
        by_segment = draws.reshape(-1, 2, len(zones), width).transpose(2, 1, 0, 3)
        return [mass[..., : len(own)] for mass, own in zip(by_segment, zones, strict=True)]


def around(estimate: float, draws: Array, options: Options) -> Interval:
    """A mean over many small segments gathers their biases, so only its spread is kept."""
    low, high = options.span(draws - np.median(draws))
    return estimate + float(low), estimate + float(high)


def _flags_more(one: ThresholdRule, other: ThresholdRule) -> bool:
    if one.threshold is None or other.threshold is None:
        return other.threshold is None
    return (one.threshold < other.threshold) == (one.direction == "higher")


def _summed(by_segment: Array, at: int | None) -> Array:
    return np.asarray(by_segment.sum(axis=0) if at is TOGETHER else by_segment[at])
