"""All that monitoring keeps of some rows: their mass in cells of score and decision."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._rules.scale import Extent

BUCKETS = 256  # of whole groups; their spread then measures a variance to about a tenth
UNLABELLED = -1


class DecidedRows(NamedTuple):
    """Rows as one rule sees them."""

    scores: Array  # one number a row, which rises toward the flagged side
    outcomes: Array  # the decision's position among the rule's
    classes: Array | None  # the true class's position, or `UNLABELLED`
    weights: Array | None
    buckets: Array | None  # each group lies whole in one

    def take(self, index: Array | slice) -> "DecidedRows":
        return DecidedRows(*(None if column is None else column[index] for column in self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class CellMasses:
    """Each class's mass in each cell, and what its sampling error depends on."""

    mass: Array
    squares: Array  # of importance weights; otherwise the mass again
    buckets: Array | None  # with groups, ``mass`` for each bucket

    @classmethod
    def of(
        cls, rows: DecidedRows, places: Array, shape: tuple[int, int], *, importance: bool
    ) -> Self:
        def summed(at: Array, weights: Array | None, *shape: int) -> Array:
            return 1.0 * np.bincount(at, weights, np.prod(shape)).reshape(shape)

        squares = mass = summed(places, rows.weights, *shape)
        if importance and rows.weights is not None:
            squares = summed(places, rows.weights**2, *shape)
        if rows.buckets is None:
            return cls(mass, squares, None)
        by_bucket = summed(rows.buckets * mass.size + places, rows.weights, BUCKETS, *shape)
        return cls(mass, squares, by_bucket)

    def __add__(self, other: Self) -> Self:
        grouped = self.buckets is not None and other.buckets is not None
        buckets = self.buckets + other.buckets if grouped else None  # type: ignore[operator]
        return type(self)(self.mass + other.mass, self.squares + other.squares, buckets)

    def pooled(self) -> Self:
        """With the classes taken as one."""
        parts = self.mass, self.squares, self.buckets
        return type(self)(*(None if p is None else p.sum(axis=-2, keepdims=True) for p in parts))  # type: ignore[arg-type]

    @property
    def one_row(self) -> Array:
        """The mass of one independent row in each cell. An empty cell has its class's usual."""
        usual = _ratio(self.squares.sum(), self.mass.sum(), 1.0)
        usual = _ratio(self.squares.sum(axis=1)[:, None], self.mass.sum(axis=1)[:, None], usual)
        return _ratio(self.squares, self.mass, usual)

    @property
    def size(self) -> float:
        """How many independent rows, or at most how many buckets of groups, it is worth."""
        if self.buckets is not None:
            return float(np.count_nonzero(self.buckets.sum(axis=(1, 2))))
        return float(self.mass.sum() / self.pooled().one_row.mean())

    def multipliers(
        self, expected: Array, count: int, rng: np.random.Generator, inflation: float = 1.0
    ) -> Array:
        """By how much each replicate of the Bayesian bootstrap multiplies each cell.

        Rows that have no groups are taken to vary ``inflation`` times as much as independent ones.
        """
        found = gamma_multipliers(expected / self.one_row / inflation, count, rng)
        if self.buckets is None:
            return found
        by_bucket = np.tensordot(rng.standard_exponential((count, BUCKETS)), self.buckets, 1)
        return _ratio(by_bucket, self.mass, found)


def gamma_multipliers(rows: Array, count: int, rng: np.random.Generator) -> Array:
    """Each has a mean of 1, and the relative variance of a count of so many rows."""
    # Rounded, or a change of scale could tip the sampler into its other algorithm.
    shape = rows.round(7).clip(min=1e-7)
    return np.asarray(rng.standard_gamma(shape, (count, *shape.shape)) / shape + 1e-12)


def _ratio(top: Array, bottom: Array, otherwise: Array | float) -> Array:
    return np.where(bottom > 0, top / np.where(bottom > 0, bottom, 1), otherwise)


class Histogram(NamedTuple):
    """Some rows, such as a period's. Histograms of parts of the rows merge."""

    fine: Array  # the mass in each bin and outcome
    scored: CellMasses  # in each coarse cell, as one class
    labelled: CellMasses  # each class's mass in each outcome
    n_rows: int
    n_labelled: int
    n_missing: int  # left out
    n_outside: int  # of the reference's range
    extent: Extent = Extent()  # which has meaning only when summed over all the periods

    def merged(self, other: "Histogram") -> "Histogram":
        return Histogram(*(a + b for a, b in zip(self, other, strict=True)))  # type: ignore[operator]

    @property
    def nbytes(self) -> int:
        tallies = (part for tally in (self.scored, self.labelled) for part in vars(tally).values())
        return sum(part.nbytes for part in (self.fine, *tallies) if part is not None)


@dataclass(frozen=True)
class Binning:
    """Fine bins of the score for the curve, and runs of them for the tests.

    A coarse cell is a run and an outcome, so that no cell holds two decisions.
    """

    cuts: Array  # between the bins; a score at a cut lies above it
    starts: Array  # the first bin of each run
    extremes: tuple[float, float]  # of the reference's scores
    n_outcomes: int
    n_classes: int
    importance: bool  # whether weights are not counts

    @property
    def n_cells(self) -> int:
        return len(self.starts) * self.n_outcomes

    def coarse(self, fine: Array) -> Array:
        """From the last two axes, of bins and outcomes, to one of coarse cells."""
        return np.add.reduceat(fine, self.starts, axis=-2).reshape(*fine.shape[:-2], -1)

    def by_outcome(self, coarse: Array) -> Array:
        return np.asarray(coarse.reshape(*coarse.shape[:-1], -1, self.n_outcomes).sum(axis=-2))

    def cells_of(self, rows: DecidedRows) -> tuple[Array, Array]:
        """Each row's fine cell, and its coarse one."""
        bins = np.searchsorted(self.cuts, rows.scores, side="right")
        runs = np.searchsorted(self.starts, np.arange(len(self.cuts) + 1), side="right") - 1
        return bins * self.n_outcomes + rows.outcomes, runs[bins] * self.n_outcomes + rows.outcomes

    def count(self, rows: DecidedRows, n_missing: int = 0) -> Histogram:
        fine, coarse = self.cells_of(rows)
        mass = 1.0 * np.bincount(fine, rows.weights, (len(self.cuts) + 1) * self.n_outcomes)
        classes = np.zeros(0, int) if rows.classes is None else rows.classes
        known = np.flatnonzero(classes != UNLABELLED)
        table = classes[known] * self.n_outcomes + rows.outcomes[known]
        shape, (least, most) = (self.n_classes, self.n_outcomes), self.extremes
        return Histogram(
            mass.reshape(-1, self.n_outcomes),
            CellMasses.of(rows, coarse, (1, self.n_cells), importance=self.importance),
            CellMasses.of(rows.take(known), table, shape, importance=self.importance),
            len(fine),
            len(known),
            n_missing,
            int(np.count_nonzero(rows.scores < least) + np.count_nonzero(rows.scores > most)),
        )
