"""Thresholds that are multiples of a step, as an assay reports them."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError
from phicut._messages import Message
from phicut._search.cells import Cells
from phicut._search.exact import Cut, fewest_flagged
from phicut._search.goal import Goal, fewest_first
from phicut._search.source import Source
from phicut.metrics._counts import pick
from phicut.metrics._metric import tolerance


@dataclass(frozen=True)
class Step:
    """Its multiples are the decimals that people write: three steps of 0.1 are 0.3."""

    size: float
    dtype: np.dtype[Any] = field(default=np.dtype(np.float64))  # of the scores

    def multiple(self, count: Array) -> Array:
        exact = Fraction(str(self.size))
        return np.asarray(count * float(exact.numerator) / float(exact.denominator))

    @np.errstate(all="ignore")
    def as_compared(self, multiples: Array) -> Array:
        """A rule rounds its threshold to the type of narrow scores, if that can hold it."""
        if self.dtype.kind != "f":
            return multiples
        rounded = multiples.astype(self.dtype).astype(np.float64)
        return np.where(np.isfinite(rounded) & (rounded != 0), rounded, multiples)

    @np.errstate(all="ignore")
    def nearest(self, scores: Array) -> Array:
        return self.multiple(np.round(scores / self.size)) + 0.0

    @np.errstate(all="ignore")
    def between(self, below: Array, above: Array, direction: str) -> Array:
        """The most central multiple that parts each two scores, or NaN where none does."""
        if direction == "lower":
            return -self.between(-above.astype(float), -below.astype(float), "higher") + 0.0
        middle = below / 2 + above / 2
        middle = np.where(np.isinf(below), above, np.where(np.isinf(above), below, middle))
        count = np.round(np.where(np.isfinite(middle), middle, 0) / self.size)
        found = np.full(len(count), np.nan)
        for shift in (-1, 1, 0):
            tried = self.multiple(count + shift) + 0.0
            compared = self.as_compared(tried)
            found = np.where((below < compared) & (compared <= above), tried, found)
        return found

    def allows(self, cells: Cells, direction: str) -> Array:
        """Whether each edge can be cut at. Flagging all rows or none needs no threshold."""
        inner = ~np.isnan(self.between(cells.high[:-1], cells.low[1:], direction))
        return np.concatenate([[True], inner, [True]])

    def threshold(self, cut: Cut) -> float:
        """For a cut that flags some rows and not all."""
        below, above = cut.cells.high[[cut.edge - 1]], cut.cells.low[[cut.edge]]
        return float(self.between(below, above, cut.direction)[0])


def best_multiple(source: Source, goal: Goal, step: Step) -> Cut:
    """`best_cut`, among the thresholds that the step allows."""
    cells = source.survey
    if source.dtype.kind != "f" and max(-int(cells.low[0]), int(cells.high[-1])) > 2**52:
        raise InputError(Message("{step} cannot be used with integers this long. Rescale them."))
    while True:
        sweeps = {d: pick(cells.counts(d), fewest_first(d)) for d in goal.directions}
        merits = {
            d: np.where(step.allows(cells, d)[fewest_first(d)], goal.merit(counts), -np.inf)
            for d, counts in sweeps.items()
        }
        best = max(merit.max() for merit in merits.values())
        good_enough = max(float(best) - float(tolerance(goal.metric, best)), np.finfo(float).min)
        promising = np.zeros(len(cells), bool)
        for direction, counts in sweeps.items():
            bound = goal.upper_bound(counts)[fewest_first(direction)]
            holds_one = ~np.isnan(step.between(cells.low, cells.high, direction))
            promising |= holds_one & (bound >= good_enough)
        if not promising.any():
            break
        cells = source.split(cells, promising)
    cuts = [
        Cut(cells, len(cells) - at if d == "higher" else at, d, pick(sweeps[d], at))
        for d, merit in merits.items()
        for at in np.flatnonzero(merit >= good_enough)[:1].tolist()
    ]
    if cut := fewest_flagged(cuts):
        return cut
    wanted = goal.constraints_text
    template = "No multiple of {:g} meets {}, though some threshold does. Give a finer {step!s}."
    raise InfeasibleError(Message(template, step.size, wanted))


def cells_between(source: Source, marks: Array, directions: tuple[str, ...]) -> Cells:
    """Cells whose edges are the cuts at these sorted thresholds, in each direction."""
    cells = source.survey
    while True:
        # The number of marks that a score has reached, or has passed.
        sides = ["right" if direction == "higher" else "left" for direction in directions]
        low, high = (
            sum(np.searchsorted(marks, ends, side) for side in sides)  # type: ignore[call-overload]
            for ends in (cells.low, cells.high)
        )
        if np.array_equal(low, high):
            return cells.join(np.flatnonzero(np.diff(low, prepend=-1)))
        cells = source.split(cells, np.not_equal(low, high))
