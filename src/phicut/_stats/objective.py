"""The metric and the constraints at each candidate cut, as one array that noise can be added to.

Its first axis holds the merit, then each constraint's margin. Its last runs over the cuts of
each direction in turn, from fewest rows flagged to most.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells, edge_counts
from phicut._search.goal import Goal, fewest_first
from phicut._search.steps import Step
from phicut.metrics._counts import Counts, at_prevalence, pick

_CACHED = 15_000  # counts, whose temporaries stay in cache and need no fresh pages
FAR = 1e300  # finite, so that differences stay numbers


@dataclass(frozen=True)
class Objective:
    """A `Goal`, evaluated at every edge of some cells in each of its directions.

    A cut is an index along the last axis of `counts` and `values`.
    """

    cells: Cells
    goal: Goal
    step: Step | None = None  # if there is one, it is a last constraint

    @cached_property
    def edges(self) -> Array:
        """Each cut's edge of the cells."""
        rising = np.arange(len(self.cells) + 1)
        return np.concatenate([rising[fewest_first(d)] for d in self.goal.directions])

    @cached_property
    def sides(self) -> Array:
        """Each cut's index among the directions."""
        return np.repeat(np.arange(len(self.goal.directions)), len(self.cells) + 1)

    def direction(self, cut: int) -> str:
        return self.goal.directions[int(self.sides[cut])]

    def is_constant(self, cut: int) -> bool:
        """Whether it gives every row the same answer."""
        return self.edges[cut] in (0, len(self.cells))

    def flags(self, cut: int) -> Array:
        """1 for each cell that the cut flags, and 0 for the rest."""
        above = np.arange(len(self.cells)) >= self.edges[cut]
        return np.asarray(above == (self.direction(cut) == "higher"), np.intp)

    def cut_at(self, edge: int, direction: str) -> int:
        side = self.goal.directions.index(direction)
        return int(np.flatnonzero((self.edges == edge) & (self.sides == side))[0])

    def counts(self, mass: Array) -> Counts:
        """Each cut's confusion matrix, for masses whose first axis is the class."""
        rising = edge_counts(mass[0], mass[1], "lower")
        falling = Counts(*(c[..., ::-1] for c in (rising.fn, rising.tn, rising.tp, rising.fp)))
        sweeps = [falling if d == "higher" else rising for d in self.goal.directions]
        if len(sweeps) == 1:
            return sweeps[0]
        return Counts(*(np.concatenate(parts, axis=-1) for parts in zip(*sweeps, strict=True)))

    def values(self, counts: Counts, prevalence: Any = None) -> Array:
        """The merit and then each constraint's margin, with ``-FAR`` where one is undefined."""
        if counts.tp.ndim != 2 or np.ndim(prevalence):
            return self._values(counts, prevalence)
        step = max(_CACHED // counts.tp.shape[1], 1)
        blocks = (pick(counts, slice(at, at + step)) for at in range(0, len(counts.tp), step))
        return np.concatenate([self._values(block, prevalence) for block in blocks], axis=1)

    def _values(self, counts: Counts, prevalence: Any) -> Array:
        in_field = at_prevalence(counts, self.goal.prevalence if prevalence is None else prevalence)
        layers = [self.goal.sign * self.goal.metric(*in_field)]
        layers += [c.margin(c.metric(*in_field)) for c in self.goal.constraints]
        if self.step is not None:
            layers.append(np.broadcast_to(self._step_margins(self.step), layers[0].shape))
        return np.fmin(np.fmax(layers, -FAR), FAR)

    def _step_margins(self, step: Step) -> Array:
        allowed = [step.allows(self.cells, d)[fewest_first(d)] for d in self.goal.directions]
        return np.where(np.concatenate(allowed), FAR, -FAR)


def best_feasible(values: Array) -> Array:
    """The best feasible cut along the last axis, or else the nearest to feasible."""
    if len(values) == 1:
        return np.asarray(values[0].argmax(axis=-1))
    margin = values[1:].min(axis=0)
    best = np.where(margin >= 0, values[0], -np.inf).argmax(axis=-1)
    return np.asarray(np.where(margin.max(axis=-1) >= 0, best, margin.argmax(axis=-1)))
