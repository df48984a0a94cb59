"""What plots and the report draw: the true counts at a few hundred cuts."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._rules.base import FEWEST_SHOWN
from phicut._search.cells import Cells
from phicut._search.counting import ranks_among
from phicut._search.exact import Cut
from phicut._search.goal import Goal
from phicut._stats.study import Study
from phicut.metrics._counts import Counts


@dataclass(frozen=True)
class Profile:
    """Each array has an entry for each edge of the cells, in order of rising score."""

    cells: Cells
    thresholds: Array
    counts: Counts
    values: Array
    feasible: Array
    band: Array | None
    chosen: int
    dtype: str  # of the scores
    sizes: Array  # how many independent rows each class is worth
    reach: Array | None  # with groups, the next edge `FEWEST_SHOWN` groups further on

    @classmethod
    def of(cls, cut: Cut, study: Study, goal: Goal, band: Array | None = None) -> Self:
        scores, groups = study.source.batch.scores, study.design.groups
        reach = None if groups is None else _reach(cut.cells, scores, groups)
        return replace(
            cls.of_cut(cut, study.source.dtype, goal, study.sizes), band=band, reach=reach
        )

    @classmethod
    def of_cut(cls, cut: Cut, dtype: np.dtype[Any], goal: Goal, sizes: Array) -> Self:
        counts = cut.cells.counts(cut.direction)
        thresholds = cut.cells.thresholds(cut.direction, dtype).astype(np.float64)
        values, feasible = goal.value(counts), goal.feasible(counts)
        return cls(
            cut.cells, thresholds, counts, values, feasible, None, cut.edge, dtype.name, sizes, None
        )


def _reach(cells: Cells, scores: Array, groups: Array) -> Array:
    """It lies beyond the last edge where too few groups are left."""
    cell, codes = ranks_among(cells.low, scores) - 1, groups.astype(np.intp)
    some = np.full((FEWEST_SHOWN, len(cells)), -1)  # of each cell's groups, as many as can matter
    for greatest in some:
        np.maximum.at(greatest, cell, codes)
        codes[codes == greatest[cell]] = -1
    reach, nearest = np.full(len(cells) + 1, len(cells) + 1), list[tuple[int, int]]()
    for edge, held in reversed(list(enumerate(some.T.tolist()))):
        # Each of the nearest groups, with the edge beyond its first row from here.
        own = [(code, edge + 1) for code in held if code >= 0]
        nearest = [*own, *(each for each in nearest if each[0] not in held)][:FEWEST_SHOWN]
        if len(nearest) == FEWEST_SHOWN:
            reach[edge] = nearest[-1][1]
    return reach
