"""A threshold for each label, chosen by curves that the labels share as segments do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._classes.label_risks import LabelRisks
from phicut._search.cells import Cells, edge_counts, rank_lead, runs_backwards
from phicut._search.exact import Cut, best_cut
from phicut._search.goal import DIRECTIONS, fewest_first
from phicut._segments.optimism import credible, cross_validated, or_else
from phicut._segments.search import JointSearch
from phicut._segments.table import Slots, SlotTable
from phicut._stats.candidates import candidate_cuts
from phicut._stats.guarantee import Guarantee
from phicut._stats.objective import FAR, Objective, best_feasible
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.study import Study
from phicut._threshold.tuner import as_tested, guarantee_of, midway_in_odds, with_fewest_digits
from phicut.metrics._counts import Counts, pick

_RARE = 25  # a label is rare with fewer independent rows than this in either class
_AGREEMENT = 0.6  # the labels' mean sign where four in five have one direction


class LabelCandidates(NamedTuple):
    """The cuts that a label of two values would have alone, and what binds them."""

    objective: Objective
    guarantee: Guarantee | None
    best: int  # the best allowed cut of these rows
    slots: Slots
    study: Study

    @classmethod
    def of(cls, study: Study, options: Options) -> Self:
        """Raise an InfeasibleError if no cut is allowed."""
        source, goal = study.source, options.goal
        best, guarantee = best_cut(source, goal), guarantee_of(study, options)
        pinned = np.empty(0) if guarantee is None else guarantee.pinned()
        cells = candidate_cuts(source, best, study.row_sizes, pinned)
        objective = Objective(cells, goal)
        values = _values(objective, guarantee, cells.mass)
        # Weights that are summed in another order may put the best cut a hair past its limit.
        cut = int(best_feasible(values if guarantee else values + 1e-12))
        if guarantee is not None and (values[1:, cut] < 0).any():
            guarantee.refuse(objective)
        slots = Slots(cells.low, cells.high, cells, np.arange(len(cells)))
        return cls(objective, guarantee, cut, slots, study)

    def allowed(self, mass: Array, direction: str) -> Array:
        """Which of the objective's cuts these rows allow.

        Where some make no mistake, a curve has nothing to add.
        """
        objective = self.objective
        side = objective.sides == objective.goal.directions.index(direction)
        if not mass.any(axis=1).all():
            return np.asarray(side & (not objective.goal.constraints))
        values, counts = _values(objective, self.guarantee, mass), objective.counts(mass)
        allowed = (values[0] > -FAR) & (values[1:] >= 0).all(axis=0)
        allowed[self.best] |= np.array_equal(mass, self.slots.cells.mass)
        best = values[0] >= values[0, best_feasible(values)]
        perfect = allowed & side & best & (counts.fp == 0) & (counts.fn == 0)
        return np.asarray(perfect if perfect.any() else allowed & side)

    def leaning(self, mass: Array) -> tuple[str, bool]:
        """The direction that these rows point to, and whether they are enough to settle it."""
        objective = self.objective
        if not mass.any(axis=1).all():
            return objective.direction(self.best), bool(objective.goal.constraints)
        if objective.goal.constraints or self.study.sizes.min() >= _RARE:
            whole = np.array_equal(mass, self.slots.cells.mass)
            best = self.best if whole else best_feasible(_values(objective, self.guarantee, mass))
            return objective.direction(int(best)), True
        # A rare label's best cut rests on a row or two, and its ranks on all of them.
        cells = Cells(self.slots.low, self.slots.high, mass)
        direction, other = DIRECTIONS["auto"][:: 1 if rank_lead(cells) >= 0 else -1]
        return direction, runs_backwards(cells, other, sizes=self.study.sizes)

    def cut_at(self, cut: int) -> tuple[float | None, str]:
        """The threshold and the direction of one of the objective's cuts."""
        edge, direction = int(self.objective.edges[cut]), self.objective.direction(cut)
        chosen = Cut(self.slots.cells, edge, direction, Counts(0, 0, 0, 0))
        midway = chosen.threshold(self.study.source.dtype)
        if self.guarantee is not None and self.guarantee.tail is not None:
            return as_tested(chosen, self.guarantee.tail, midway), direction
        midway = midway_in_odds(chosen, self.study.source.dtype) or midway
        return with_fewest_digits(chosen, midway), direction


def _values(objective: Objective, guarantee: Guarantee | None, mass: Array) -> Array:
    """Each cut's merit, and then each constraint's margin or that of its bound."""
    values, cells = objective.values(objective.counts(mass)), objective.cells
    if guarantee is not None:
        of_mass = replace(objective, cells=Cells(cells.low, cells.high, mass))
        values[1:] = replace(guarantee, size=float(mass.sum())).margins(of_mass)
    return values


@dataclass(frozen=True)
class SharedCurve:
    """A cut is a position among the table's edges, in each direction from fewest rows flagged."""

    labels: Sequence[LabelCandidates]
    settled: Array  # the four counts of all the labels that have no cut to choose
    options: Options  # with no constraints, since each label has its own

    def thresholds(self) -> list[tuple[float | None, str]]:
        """Each label's, with its direction."""
        each = zip(self.labels, self._positions, self._cuts, strict=True)
        return [label.cut_at(int(np.searchsorted(own, cut))) for label, own, cut in each]

    def optimism(self) -> Optimism:
        """By how much each label's four counts flatter its cut.

        A rare label's counts are too coarse to correct, so its held-out ones take their place.
        Those already vary with the choice, so they get only half of its error.
        """

        def choose_again(mass: Array) -> list[Array]:
            risks = self._risks.refitted(mass, self._signs(mass))
            return [self._choose(risks, or_else(self._allowed(risks), self._cuts))]

        rng = self.options.generator()
        found = cross_validated(self._table, [self._cuts], choose_again, self._counts, rng)
        seen = np.array(self._counts(self._table.mass))[:, np.arange(len(self.labels)), self._cuts]
        rare = self._table.sizes.min(axis=0) < _RARE
        (counts, errors), sizes = found.optimism, self._table.sizes.sum(axis=0)
        counts = np.array(list(map(credible, counts[0], seen.T, sizes)))
        return Optimism(
            np.where(rare[:, None], seen.T - found.held_out[0], counts),
            errors[:, 0] * np.where(rare, 0.5, 1)[:, None],
        )

    @cached_property
    def _cuts(self) -> Array:
        return self._choose(self._risks, self._allowed(self._risks))

    def _choose(self, risks: LabelRisks, allowed: Array) -> Array:
        goal, expected, merits = self.options.goal, self._counts(risks.expected), None
        if self.options.average == "micro":
            each = self.settled * risks.mass.sum() / self._table.mass.sum() / len(self.labels)
            expected = Counts(*(np.array(expected) + each[:, None, None]))
        else:
            merits = goal.sign * goal.metric(*expected)
        return JointSearch(goal, expected, expected, merits, (), exact=False).best_of(allowed).cuts

    def _allowed(self, risks: LabelRisks) -> Array:
        width = len(self._directions) * (self._table.width + 1)
        allowed = np.zeros((len(self.labels), width), bool)
        for at, (label, mass) in enumerate(self._each(risks.mass)):
            direction = "higher" if risks.signs[at] > 0 else "lower"
            allowed[at, self._positions[at]] = label.allowed(mass, direction)
        return allowed

    def _signs(self, mass: Array) -> Array:
        """A label whose rows leave its direction open takes the one that most others have."""
        if len(self._directions) == 1:
            return np.full(len(self.labels), 1 if self._directions == ("higher",) else -1)
        directions, settled = zip(
            *(label.leaning(own) for label, own in self._each(mass)), strict=True
        )
        signs = np.where(np.array(directions) == "higher", 1, -1)
        usual = signs[list(settled)].mean() if any(settled) else 0
        return np.where(settled, signs, np.sign(usual)) if abs(usual) >= _AGREEMENT else signs

    def _each(self, mass: Array) -> Iterator[tuple[LabelCandidates, Array]]:
        for at, label in enumerate(self.labels):
            yield label, mass[:, at, : len(label.slots.low)]

    def _counts(self, mass: Array) -> Counts:
        rising = {d: edge_counts(mass[0], mass[1], d) for d in self._directions}
        sweeps = [pick(counts, (..., fewest_first(d))) for d, counts in rising.items()]
        return Counts(*np.concatenate(sweeps, axis=-1))

    @cached_property
    def _positions(self) -> list[Array]:
        """Where each label's own cuts lie among the table's, whose padding is above its scores."""
        width, higher = self._table.width, np.array(self._directions) == "higher"
        return [
            own.sides * (width + 1) + np.where(higher[own.sides], width - own.edges, own.edges)
            for own in (label.objective for label in self.labels)
        ]

    @property
    def _directions(self) -> tuple[str, ...]:
        return self.options.goal.directions

    @cached_property
    def _risks(self) -> LabelRisks:
        return LabelRisks.of(self._table, self._signs(self._table.mass))

    @cached_property
    def _table(self) -> SlotTable:
        return SlotTable([own.slots for own in self.labels], [own.study for own in self.labels])
