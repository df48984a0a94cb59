"""A threshold for each label, chosen by curves that the labels share as segments do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch, Cells, edge_counts, runs_backwards
from phicut._search.exact import Cut, best_cut
from phicut._search.goal import DIRECTIONS
from phicut._search.source import ArraySource
from phicut._tuning.binary.guarantee import Guarantee
from phicut._tuning.binary.objective import FAR, Objective, best_feasible
from phicut._tuning.binary.tuner import as_tested, check_guarantee, midway_in_odds, shortened
from phicut._tuning.candidates import candidate_cuts
from phicut._tuning.joint.label_risks import LabelRisks
from phicut._tuning.options import Options
from phicut._tuning.resampling import Grouped, class_sizes, effective_rows, independent_sizes
from phicut._tuning.segments.optimism import cross_validated, or_else
from phicut._tuning.segments.search import JointSearch
from phicut._tuning.segments.table import Slots, SlotTable
from phicut.metrics._counts import Counts

_RARE = 25  # a label is rare with fewer independent rows than this in either class
_MOST_LABELS = 0.8  # of those whose direction is clear, which the rest then follow


class LabelCandidates(NamedTuple):
    """The cuts that a label of two values would have alone, and what binds them."""

    objective: Objective
    guarantee: Guarantee | None
    best: int  # the best allowed cut of these rows
    direction: str
    slots: Slots
    sizes: Array  # how many independent rows each class is worth
    groups: Grouped | None
    dtype: np.dtype[np.floating]

    @classmethod
    def of(cls, batch: Batch, codes: Array | None, options: Options) -> Self:
        """Raise an InfeasibleError if no cut is allowed."""
        source, goal, guarantee = ArraySource(batch), options.goal, None
        groups = None if codes is None else Grouped(batch, codes)
        best, pinned = best_cut(source, goal), np.empty(0)
        if options.guarantee:
            check_guarantee(source, groups, options)
            guarantee = Guarantee(goal, options.confidence, float(source.survey.mass.sum()))
            pinned = guarantee.pinned()
        cells = candidate_cuts(source, best, class_sizes(source, options), pinned)
        objective = Objective(cells, goal)
        values = _values(objective, guarantee, cells.mass)
        # Weights that are summed in another order may put the best cut a hair past its limit.
        cut = int(best_feasible(values if guarantee else values + 1e-12))
        if guarantee is not None and (values[1:, cut] < 0).any():
            guarantee.refuse(objective)
        rows = effective_rows(cells, source, options)
        slots = Slots(cells.low, cells.high, cells, np.arange(len(cells)), rows)
        about = slots, independent_sizes(source, groups, options), groups, source.dtype
        return cls(objective, guarantee, cut, objective.direction(cut), *about)

    def allowed(self, mass: Array) -> Array:
        """Which cuts these rows allow, from fewest rows flagged to most.

        Where some make no mistake, a curve has nothing to add.
        """
        objective, whole = self.objective, np.array_equal(mass, self.slots.cells.mass)
        side = objective.sides == objective.goal.directions.index(self.direction)
        if not mass.any(axis=1).all():
            return np.full(side.sum(), not objective.goal.constraints)
        values, counts = _values(objective, self.guarantee, mass), objective.counts(mass)
        allowed = (values[0] > -FAR) & (values[1:] >= 0).all(axis=0)
        allowed[self.best] |= whole
        best = values[0] >= values[0, best_feasible(values)]
        perfect = allowed & side & best & (counts.fp == 0) & (counts.fn == 0)
        return np.asarray((perfect if perfect.any() else allowed)[side])

    def threshold(self, cut: int) -> float | None:
        cells = self.slots.cells
        edge = len(cells) - cut if self.direction == "higher" else cut
        chosen = Cut(cells, edge, self.direction, Counts(0, 0, 0, 0))
        midway = chosen.threshold(self.dtype)
        if self.guarantee is not None and self.guarantee.tail is not None:
            return as_tested(chosen, self.guarantee.tail, midway)
        return shortened(chosen, midway_in_odds(chosen, self.dtype) or midway)


def _values(objective: Objective, guarantee: Guarantee | None, mass: Array) -> Array:
    """Each cut's merit, and then each constraint's margin or that of its bound."""
    values, cells = objective.values(objective.counts(mass)), objective.cells
    if guarantee is not None:
        of_mass = replace(objective, cells=Cells(cells.low, cells.high, mass))
        values[1:] = replace(guarantee, size=float(mass.sum())).margins(of_mass)
    return values


def with_shared_direction(labels: Sequence[LabelCandidates]) -> list[LabelCandidates]:
    """A label whose few rows leave its direction open takes the one that most others have."""
    clear = [
        any(runs_backwards(label.slots.cells, side) for side in DIRECTIONS["auto"])
        for label in labels
    ]
    told = [label.direction for label, is_clear in zip(labels, clear, strict=True) if is_clear]
    usual = max(DIRECTIONS["auto"], key=told.count)
    if not told or told.count(usual) < _MOST_LABELS * len(told):
        return list(labels)
    return [
        label
        if is_clear or label.objective.goal.constraints or label.sizes.min() >= _RARE
        else label._replace(direction=usual, best=label.objective.cut_at(0, usual))
        for label, is_clear in zip(labels, clear, strict=True)
    ]


@dataclass(frozen=True)
class SharedCurve:
    """A cut is a position among the table's edges, from fewest rows flagged to most."""

    labels: Sequence[LabelCandidates]
    settled: Array  # the four counts of all the labels that have no cut to choose
    options: Options  # with no constraints, since each label has its own

    def thresholds(self) -> list[float | None]:
        cuts = (self._cuts - self._first_cuts).tolist()
        return [label.threshold(cut) for label, cut in zip(self.labels, cuts, strict=True)]

    def optimism(self) -> Array:
        """By how much each label's four counts flatter its cut.

        A rare label's counts are too coarse to correct, so its held-out ones take their place.
        """

        def choose_again(mass: Array) -> list[Array]:
            allowed = or_else(self._allowed(mass), self._cuts)
            return [self._choose(self._risks.refitted(mass), allowed)]

        rng = self.options.generator()
        found = cross_validated(self._table, [self._cuts], choose_again, self._counts, rng)
        seen = np.array(self._counts(self._table.mass))[:, np.arange(len(self.labels)), self._cuts]
        rare = self._table.sizes.min(axis=0) < _RARE
        return np.where(rare[:, None], seen.T - found.held_out[0], found.counts[0])

    @cached_property
    def _cuts(self) -> Array:
        return self._choose(self._risks, self._allowed(self._table.mass))

    def _choose(self, risks: LabelRisks, allowed: Array) -> Array:
        goal, expected, merits = self.options.goal, self._counts(risks.expected), None
        if self.options.average == "micro":
            each = self.settled * risks.mass.sum() / self._table.mass.sum() / len(self.labels)
            expected = Counts(*(np.array(expected) + each[:, None, None]))
        else:
            merits = goal.sign * goal.metric(*expected)
        return JointSearch(goal, expected, expected, merits, (), exact=False).best_of(allowed).cuts

    def _allowed(self, mass: Array) -> Array:
        allowed = np.zeros((len(self.labels), self._table.width + 1), bool)
        for at, (label, first) in enumerate(zip(self.labels, self._first_cuts, strict=True)):
            own = label.allowed(mass[:, at, : len(label.slots.low)])
            allowed[at, first : first + len(own)] = own
        return allowed

    def _counts(self, mass: Array) -> Counts:
        flagged_first = np.where(self._higher[:, None], mass[..., ::-1], mass)
        return edge_counts(flagged_first[0], flagged_first[1], "lower")

    @cached_property
    def _first_cuts(self) -> Array:
        """Where each label's own cuts begin, since the padding lies above its highest score."""
        padding = [self._table.width - len(label.slots.low) for label in self.labels]
        return np.where(self._higher, padding, 0)

    @cached_property
    def _higher(self) -> Array:
        return np.array([label.direction == "higher" for label in self.labels])

    @cached_property
    def _risks(self) -> LabelRisks:
        return LabelRisks.of(self._table, np.where(self._higher, 1, -1))

    @cached_property
    def _table(self) -> SlotTable:
        sizes = np.column_stack([label.sizes for label in self.labels])
        groups = [label.groups for label in self.labels if label.groups is not None]
        return SlotTable([label.slots for label in self.labels], sizes, groups)
