"""Each segment's η: the common curve, or the segment's departure from it, by their evidence."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._segments.hierarchy import Hierarchy, Iterate, aligned, design, fit_hierarchy
from phicut._segments.table import SegmentTable, SlotTable
from phicut._stats.candidates import logit
from phicut._stats.risk_curve.fitting import MOST_ROWS, CellRisks, bounded
from phicut._stats.risk_curve.scales import scales_of

_NEGLIGIBLE = 1e-3  # share of the best scale's evidence
_MISFIT = 2.2  # of Kuiper's statistic, which noise passes in under 1 segment of 500
_BORROWED_ROWS = 2.0  # spread as all the rows are
_ROWS_OF_THE_CURVE = 1.0  # what a refuted curve still counts for, in each slot
# With so many, no fold's rows sway how far they differ, so its fit may begin at that of all rows.
_MANY_SEGMENTS = 200


class RivalCurves(NamedTuple):
    """The rival fits in the shared cells: the hierarchy on each scale, then the common curve."""

    fits: list[Hierarchy]
    shares: Array  # of the evidence
    scales: tuple[int, ...]  # those that have any weight


@dataclass(frozen=True)
class Risks(ABC):
    """Fitted to ``mass``, which is the table's own or a part of it."""

    table: SlotTable
    mass: Array

    @cached_property
    @abstractmethod
    def log_odds(self) -> Array:
        """By segment and slot, as the curves have them."""

    @cached_property
    def refuted(self) -> Array:
        """The segments in which a stretch of scores has far more or fewer positives than fitted."""
        negatives, positives = self.mass / self._mass_of_a_row[..., None]
        risks, total = _expit(self.log_odds + self._offsets[:, None]), negatives + positives
        excess = np.cumsum(positives - total * risks, axis=1)
        reach = excess.max(axis=1, initial=0) - excess.min(axis=1, initial=0)
        return np.asarray(reach > _MISFIT * np.sqrt((total * risks * (1 - risks)).sum(axis=1) + 1))

    @cached_property
    def risks(self) -> Array:
        """By the curves, or by the counts where those refute them, as many rows will."""
        risks = _expit(self.log_odds)
        prior = _ROWS_OF_THE_CURVE * self._mass_of_any_row[:, None]
        counted = (self.mass[1] + prior * risks) / (self.mass.sum(axis=0) + prior)
        return np.where(self.refuted[:, None], counted, risks)

    @cached_property
    def weights(self) -> Array:
        """Each slot's mass, and a little more, so that none is empty."""
        borrowed = _BORROWED_ROWS * self._mass_of_any_row[:, None] * self.table.shares
        return np.asarray(self.mass.sum(axis=0) + borrowed)

    @property
    def expected(self) -> Array:
        """The mass of each class that the risks expect."""
        return np.asarray(self.weights * np.array([1 - self.risks, self.risks]))

    @cached_property
    def _mass_of_any_row(self) -> Array:
        return np.asarray(self.table.mass.sum(axis=(0, 2)) / self._sizes.sum(axis=0))

    @cached_property
    def _sizes(self) -> Array:
        return np.asarray(self.table.sizes.clip(max=MOST_ROWS))

    @cached_property
    def _mass_of_a_row(self) -> Array:
        """By class and segment. An absent class would weigh as it does in the other segments."""
        mass, sizes = self.table.mass.sum(axis=2), self._sizes
        usual = np.repeat((mass.sum(axis=1) / sizes.sum(axis=1))[:, None], mass.shape[1], axis=1)
        return np.asarray(np.divide(mass, sizes, out=usual, where=sizes > 0))

    @cached_property
    def _offsets(self) -> Array:
        """What counting rows, and not their mass, adds to each segment's log odds."""
        return np.asarray(np.log(self._mass_of_a_row[0] / self._mass_of_a_row[1]))


@dataclass(frozen=True)
class SegmentRisks(Risks):
    """The curves of segments whose scores are on one scale."""

    table: SegmentTable
    moderated: bool = True  # whether the common curve is the one that a smooth cut goes by
    scales: tuple[int, ...] = (0, 1, 2, 3)  # the score, its rank, its root, and the score aligned
    starts: Mapping[int, Iterate] = field(default_factory=dict)  # of the fit on each scale

    def refitted(self, mass: Array) -> "SegmentRisks":
        """To most of the same rows, which would hardly revive a scale that all of them reject."""
        starts = {at: fit.last for at, fit in zip(self.scales, self.curves.fits, strict=True)}
        many = len(self.table.slots) >= _MANY_SEGMENTS
        return replace(self, mass=mass, scales=self.curves.scales, starts=starts if many else {})

    @cached_property
    def common(self) -> CellRisks:
        """The curve of all the rows together, in the shared cells."""
        shared, pooled = self.table.shared, self._in_cells.sum(axis=1)
        shares = self.table.mass.sum(axis=2) / self.table.mass.sum(axis=(1, 2))[:, None]
        sizes = pooled.sum(axis=1) / (shares * self._mass_of_a_row).sum(axis=1)
        return CellRisks(Cells(shared.low, shared.high, pooled), sizes)

    @cached_property
    def curves(self) -> RivalCurves:
        common, rows = self.common, self._in_cells / self._mass_of_a_row[..., None]
        offsets = self._offsets
        information = rows.sum(axis=0) * common.risks * (1 - common.risks) + 1e-12
        places = scales_of(common.cells, common.rows.sum()).places
        designs = [design(each[None], information) for each in places]
        alike = [fit_hierarchy(columns, rows, offsets, separate=False) for columns in designs]
        if len(designs) in self.scales:
            designs.append(design(aligned(places[0], rows[0]), information))
        apart = [
            fit_hierarchy(designs[at], rows, offsets, separate=True, start=self.starts.get(at))
            for at in self.scales
        ]
        evidence = [*(fit.evidence for fit in apart), np.logaddexp.reduce([f[0] for f in alike])]
        shares = np.exp(evidence - np.logaddexp.reduce(evidence))
        least = max(evidence[:-1]) + np.log(_NEGLIGIBLE)
        kept = tuple(at for at, own in zip(self.scales, evidence, strict=False) if not own < least)
        return RivalCurves(apart, shares, kept)

    @cached_property
    def log_odds(self) -> Array:
        return self.table.in_slots(np.tensordot(self.curves.shares, self._rival_odds, 1))

    @cached_property
    def deviations(self) -> Array:
        """The standard deviations of the log odds."""
        (fits, shares, _), odds = self.curves, self._rival_odds
        low, high = self.common.splines.band(1.0)
        within = np.broadcast_arrays(*(fit.variances for fit in fits), (high - low) ** 2 / 4)
        between = (odds - np.tensordot(shares, odds, 1)) ** 2
        return self.table.in_slots(np.sqrt(np.tensordot(shares, within + between, 1)))

    @cached_property
    def _rival_odds(self) -> Array:
        # With no departures, the common curve is fitted more finely than the hierarchy would.
        common = self.common
        risks = common.splines.mean_risks(common.offset) if self.moderated else common.risks
        odds = *(fit.log_odds for fit in self.curves.fits), logit(bounded(risks))
        return np.array(np.broadcast_arrays(*odds))

    @cached_property
    def _in_cells(self) -> Array:
        return self.table.in_shared_cells(self.mass)


def _expit(odds: Array) -> Array:
    from scipy.special import expit  # slow to load, but quicker than ours on a table this large

    return np.asarray(expit(odds))
