"""All that monitoring keeps of the new rows: their mass in cells of score and decision."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._monitor.rounding import origins, step_of
from phicut._stats.design import StudyDesign
from phicut._stats.resampling import CountTable, PartialTable, ratio

UNLABELLED = -1


class DecidedRows(NamedTuple):
    """Rows as one output of a rule sees them."""

    scores: Array  # one number for each row, which rises toward the flagged side
    outcomes: Array  # the decision's position among the rule's
    classes: Array  # the true class's position, or `UNLABELLED`
    design: StudyDesign

    def take(self, index: Any) -> "DecidedRows":
        columns = self.scores[index], self.outcomes[index], self.classes[index]
        return DecidedRows(*columns, self.design.of_rows(index))

    @staticmethod
    def joined(batches: Sequence["DecidedRows"]) -> "DecidedRows":
        *columns, designs = zip(*batches, strict=True)
        scores, outcomes, classes = map(np.concatenate, columns)
        return DecidedRows(scores, outcomes, classes, designs[0].stacked(designs).renumbered())


@dataclass(frozen=True)
class Histogram:
    """Some new rows, such as a period's. Histograms of different rows add up."""

    fine: Array  # the mass in each bin and outcome
    scored: PartialTable  # the mass in each coarse cell, as one class
    labelled: PartialTable  # each class's mass in each outcome
    n_rows: int
    n_labelled: int
    n_missing: int  # left out
    n_outside: int  # of the reference's range
    step: float = 0.0  # to which the scores were rounded, if they were

    def __add__(self, other: "Histogram") -> "Histogram":
        sums = (getattr(self, f.name) + getattr(other, f.name) for f in fields(self))
        return replace(Histogram(*sums), step=min(self.step, other.step))

    @property
    def nbytes(self) -> int:
        return self.fine.nbytes + self.scored.nbytes + self.labelled.nbytes


@dataclass(frozen=True)
class Binning:
    """Fine bins of the score for the curve of the risk, and coarse ones for the tests.

    A cell is a bin and an outcome, so that no cell holds two decisions.
    """

    cuts: Array  # between the fine bins; a score at a cut lies above it
    starts: Array  # the first fine bin of each coarse one
    extremes: tuple[float, float]  # of the reference's scores
    n_outcomes: int
    n_classes: int

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 1

    @property
    def n_coarse_cells(self) -> int:
        return len(self.starts) * self.n_outcomes

    @property
    def edges(self) -> Array:
        return np.concatenate([self.extremes[:1], self.cuts, self.extremes[1:]])

    @cached_property
    def coarse_cells(self) -> Array:
        """The coarse cell that holds each fine one."""
        bins = np.searchsorted(self.starts, np.arange(self.n_bins), side="right") - 1
        return (bins[:, None] * self.n_outcomes + np.arange(self.n_outcomes)).ravel()

    def bins_of(self, scores: Array) -> Array:
        return np.searchsorted(self.cuts, scores, side="right")

    def fine_cells(self, rows: DecidedRows) -> Array:
        return np.asarray(self.bins_of(rows.scores) * self.n_outcomes + rows.outcomes)

    def coarse(self, fine: Array) -> Array:
        """From the last two axes, of fine bins and outcomes, to one of coarse cells."""
        return np.add.reduceat(fine, self.starts, axis=-2).reshape(*fine.shape[:-2], -1)

    def by_outcome(self, coarse: Array) -> Array:
        return np.asarray(coarse.reshape(*coarse.shape[:-1], -1, self.n_outcomes).sum(axis=-2))

    def count(self, rows: DecidedRows, n_missing: int) -> Histogram:
        cells, known = self.fine_cells(rows), rows.take(np.flatnonzero(rows.classes != UNLABELLED))
        fine = np.bincount(cells, rows.design.weights, self.n_bins * self.n_outcomes)
        step = step_of(rows.scores)
        slack = step / 2 + 1e-6 * np.abs(self.extremes)  # what rounding, or float32, may add
        least, most = self.extremes[0] - slack[0], self.extremes[1] + slack[1]
        return Histogram(
            fine=fine.reshape(self.n_bins, self.n_outcomes).astype(float),
            scored=rows.design.tabulate_batch(self.coarse_cells[cells], (1, self.n_coarse_cells)),
            labelled=known.design.tabulate_batch(
                known.classes * self.n_outcomes + known.outcomes, (self.n_classes, self.n_outcomes)
            ),
            n_rows=len(rows.scores),
            n_labelled=len(known.scores),
            n_missing=n_missing,
            n_outside=int(np.count_nonzero((rows.scores < least) | (rows.scores > most))),
            step=step,
        )

    def unrounded(self, new: Histogram, usual: Array) -> Histogram:
        """With rounded scores spread over the bins that they stand for, like the ``usual`` mass."""
        if not new.step:
            return new
        moved = origins(self.edges, usual, new.step) * new.fine.T[..., None]
        coarse = np.add.reduceat(np.add.reduceat(moved, self.starts, axis=1), self.starts, axis=2)
        shares = ratio(coarse, coarse.sum(axis=2, keepdims=True))
        moves = np.einsum("oab,op->aobp", shares, np.eye(self.n_outcomes))
        moves, table = moves.reshape(self.n_coarse_cells, -1), new.scored.ungrouped
        mass = table.mass @ moves
        row_mass = table.row_mass @ ratio(table.mass.T * moves, mass)
        by_bucket = None if new.scored.by_bucket is None else new.scored.by_bucket @ moves
        scored = PartialTable(CountTable(mass, row_mass), by_bucket)
        return replace(new, fine=moved.sum(axis=1).T, scored=scored, step=0.0)
