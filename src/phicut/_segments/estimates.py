"""What a threshold for each segment will get on new rows: in each segment, and in all together.

The segments are resampled at once, so that their counts can be summed and two rules compared.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from phicut._arrays import Array
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells, run_starts
from phicut._segments.optimism import credible
from phicut._stats.intervals import Interval, Posterior, posterior_of
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable
from phicut._stats.study import Study, segment_prevalence, tabulate_side_by_side
from phicut.metrics._counts import Counts, as_table, at_prevalence

TOGETHER: Final = None  # in the place of a segment's position
# Of the optimism's error. The replicates of two rules' difference already hold the rest of it.
_NOT_IN_THE_PAIR = 0.6
_MOVED = np.array([[0, 1, 0, -1], [1, 0, -1, 0]])  # the counts, when a row of a class is flagged


class SegmentEstimates:
    """Arrays run over rule (a segment's own, then any rival), segment, and tp, fp, fn and tn."""

    def __init__(
        self,
        whole: Study,
        segments: Sequence[Study],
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
        pairs = zip(self.zones, self._on_cells, strict=True)
        self._flagged = np.hstack(
            [[rule._flags(own.low) for rule in rivals] for own, rivals in pairs]
        )
        self.mass = self._counted(np.hstack([own.mass for own in self.zones]))
        self.table = tabulate_side_by_side(segments, self.zones)
        self.replicated = self._counted(self.table.replicates(options.n_resamples, self.rng))
        self.optimism = optimism
        self.prevalence = whole.design.prevalence_draws(options.n_resamples, self.rng)

    def counts(self, at: int | None) -> Counts:
        return Counts(*_summed(self.mass[0], at))

    def rows(self) -> Counts:
        """The numbers of rows behind the counts of all the segments together."""
        rows = self._counted(np.hstack([self.whole.counted_rows(own) for own in self.zones]))
        return Counts(*_summed(rows[0], TOGETHER))

    def posterior(self, at: int | None, *, constant: bool) -> Posterior | None:
        if not self.options.n_resamples:
            return None
        optimism = None
        if self.optimism is not None:
            counts, errors = self._optimism(0, at)
            optimism = Optimism(as_table(counts), as_table(errors).swapaxes(0, 1))
        drawn = self._decided(at), as_table(_summed(self.replicated[0], at))
        in_field = self._prevalence(at, self.prevalence, self.replicated[0])
        return posterior_of(*drawn, in_field, self.rng, optimism, constant=constant)

    def _optimism(self, rule: int, at: int | None) -> tuple[Array, Array]:
        """That of the four counts, and its errors, which run over the counts first."""
        assert self.optimism is not None
        size = (self.whole if at is TOGETHER else self.segments[at]).sizes.sum()
        counts = credible(
            _summed(self.optimism.counts[rule], at), _summed(self.mass[rule], at), size
        )
        return counts, _summed(np.moveaxis(self.optimism.errors[:, rule], 0, -1), at)

    def _decided(self, at: int | None) -> CountTable:
        """The table of the rows that the segments' own rules pass and flag."""
        if at is TOGETHER:
            return self.table.merged(self._flagged[0].astype(np.intp), 2)
        flagged = self._on_cells[at][0]._flags(self.zones[at].low)
        return self.segments[at].tabulate(self.zones[at]).merged(flagged.astype(np.intp), 2)

    def gain(self, averaged: Sequence[int | None]) -> tuple[float, Interval]:
        """The mean metric of the segments' own rules, less that of their rivals."""
        assert self.optimism is not None
        steps = self.rng.standard_normal((len(self.optimism.errors), self.options.n_resamples))
        steps *= _NOT_IN_THE_PAIR
        replicated = self._with_unseen(averaged)
        estimates, draws = np.zeros(2), np.zeros((2, self.options.n_resamples))
        for rule, at in itertools.product((0, 1), averaged):
            optimism, errors = self._optimism(rule, at)
            expected = _summed(self.mass[rule], at) - optimism
            drawn = _summed(replicated[rule], at) - optimism[:, None] + errors @ steps
            estimates[rule] += self._metric(at, expected, self.options.goal.prevalence, self.mass)
            draws[rule] += self._metric(at, drawn, self.prevalence, replicated)
        with np.errstate(invalid="ignore"):
            gain = float(estimates[0] - estimates[1]) / len(averaged)
            return gain, around(gain, (draws[0] - draws[1]) / len(averaged), self.options)

    def _metric(self, at: int | None, counts: Array, pooled: Any, by_segment: Array) -> Array:
        prevalence = self._prevalence(at, pooled, by_segment[0])
        return np.asarray(
            self.options.goal.metric(*at_prevalence(Counts(*counts.clip(0)), prevalence))
        )

    def _with_unseen(self, averaged: Sequence[int | None]) -> Array:
        """With Jeffreys' part of a row of each class, where both rules flag, neither, or only one.

        Where only the sum over the segments matters, those that are alike share one draw.
        """
        summed, rows = TOGETHER in averaged, 0.5 * len(averaged) / len(self.segments)
        found = self.replicated.sum(axis=1, keepdims=True) if summed else self.replicated.copy()
        alike = Counter(
            (0 if summed else at, own.threshold != rival.threshold, int(_flags_more(rival, own)))
            for at, (own, rival) in enumerate(self.rules)
        )
        of_a_row = (self.whole.masses / self.whole.sizes)[:, None]
        shape = 3, 2, self.options.n_resamples
        for (at, differ, wider), count in alike.items():
            both, neither, one = of_a_row * self.rng.standard_gamma(rows * count, shape)
            one *= differ
            found[:, at] += np.vstack([both[::-1], (neither + one)[::-1]])
            found[wider, at] += _MOVED.T @ one
        return found

    def _prevalence(self, at: int | None, pooled: Any, counts: Array) -> Any:
        """A segment's, by the shares of the two classes that it has in these counts."""
        if at is TOGETHER or pooled is None:
            return pooled
        if not self.segments[at].masses.all():
            return None
        own, totals = (as_table(_summed(counts, each)).sum(axis=-1) for each in (at, TOGETHER))
        return segment_prevalence(own, totals, pooled)

    def _counted(self, mass: Array) -> Array:
        """``mass`` runs over the class first, and over every segment's zones last."""
        found = np.zeros((len(self._flagged), len(self.zones), 4, *mass.shape[1:-1]))
        segments = np.repeat(np.arange(len(self.zones)), [len(own) for own in self.zones])
        for at, flags, own in zip(
            segments, self._flagged.T, np.moveaxis(mass[::-1], -1, 0), strict=True
        ):
            for counts, flagged in zip(found[:, at], flags, strict=True):
                counts[slice(2) if flagged else slice(2, 4)] += own
        return found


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
