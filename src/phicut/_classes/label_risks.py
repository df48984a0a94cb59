"""Each label's η, from the hierarchy that segments have, with a label as a segment.

Labels need not be on one scale, so the hierarchy is fitted three times: to the scores, to their
ranks, and to their ranks for each positive. None is quite true, and on new rows their mean does
better than the likeliest alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._segments.hierarchy import Hierarchy, design, fit_hierarchy
from phicut._segments.risks import Risks
from phicut._segments.table import SlotTable
from phicut._stats.candidates import log_odds_of_rank, logit
from phicut._stats.risk_curve.scales import own_scale, placed


@dataclass(frozen=True)
class LabelRisks(Risks):
    """Arrays run over label and slot."""

    signs: Array  # -1 for a label whose lower scores are flagged
    ranks: Array  # as log odds
    scales: Sequence[Array]  # on which the labels' scores may be alike

    @classmethod
    def of(cls, table: SlotTable, signs: Array) -> Self:
        scores, ranks = np.zeros((2, *table.shares.shape))
        probabilities = []
        for at, (slots, shares) in enumerate(zip(table.slots, table.shares, strict=True)):
            scores[at, slots.held], is_probability = own_scale(slots.cells)
            ranks[at] = log_odds_of_rank(shares.cumsum() - shares / 2, 1, table.sizes[:, at].sum())
            probabilities.append(is_probability or len(slots.held) == 1)
        centred = scores - (table.shares * scores).sum(axis=1, keepdims=True)
        spreads = (table.shares * np.abs(centred)).sum(axis=1, keepdims=True)
        standard = centred / np.where(spreads > 0, spreads, 1)
        scales = [standard, scores] if all(probabilities) else [standard]
        return cls(table, table.mass, signs, ranks, scales)

    def refitted(self, mass: Array, signs: Array) -> Self:
        """To most of the same rows, on the scale that all of them chose."""
        return replace(self, mass=mass, signs=signs, scales=[self._by_score[0]])

    @cached_property
    def log_odds(self) -> Array:
        positives, rows = (part.sum(axis=-1) for part in (self.mass[1], self.mass.sum(axis=0)))
        prevalence = (positives + self._mass_of_a_row[1] / 2) / (rows + self._mass_of_a_row[1])
        ranks = self.signs[:, None] * self.ranks
        by_rank = map(self._fitted, (ranks, ranks + logit(prevalence)[:, None]))
        return np.asarray(np.mean([fit.log_odds for fit in (self._by_score[1], *by_rank)], axis=0))

    @cached_property
    def _by_score(self) -> tuple[Array, Hierarchy]:
        fits = ((scale, self._fitted(self.signs[:, None] * scale)) for scale in self.scales)
        return max(fits, key=lambda fit: fit[1].evidence)

    def _fitted(self, scale: Array) -> Hierarchy:
        rows, order = self.mass / self._mass_of_a_row[..., None], scale.argsort(axis=None)
        places = np.empty(scale.size)
        places[order] = placed(scale.ravel()[order], rows.reshape(2, -1)[:, order])[0]
        # A slot says about as much as it has rows of the rarer class.
        information = rows.sum(axis=0) * 1e-3 + rows[rows.sum(axis=(1, 2)).argmin()]
        columns = design(places.reshape(scale.shape), information)
        return fit_hierarchy(columns, rows, self._offsets, separate=True, outliers=True)
