"""Counts in bins as a `Sample`, in which each bin stands for its least score."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from phicut._accumulator.groups import GroupCounts, coarse_bins
from phicut._arrays import Array
from phicut._data.sample import Sample
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch, Cells, run_starts
from phicut._search.counting import Scan, Summary
from phicut._search.fixed_grid import GridHistogram
from phicut._search.source import Source
from phicut._stats.design import StudyDesign
from phicut._stats.resampling import CountTable, ratio, sparse_table

_NARROW = {"float16": np.float16, "bfloat16": np.float32, "float32": np.float32}


class BinSource(Source):
    """Its cells are all atoms, so that no search asks for the rows again."""

    def __init__(self, bins: Cells, batch: Batch, dtype: np.dtype[Any]) -> None:
        super().__init__(batch)
        self.dtype, self.unit = dtype, 1.0 if bins.weighted else None
        self._atoms = replace(bins, high=bins.low)

    def _first_pass(self) -> Cells:
        return self._atoms

    def run(self, scan: Scan) -> Summary:
        raise NotImplementedError("The rows were not kept.")


@dataclass(frozen=True, eq=False, kw_only=True)
class BinnedSample(Sample):
    """The rows of its source and its design each stand for one group's class in a coarse bin."""

    bins: Cells
    groups: GroupCounts | None
    places: Array  # of each class of each bin, in the table of the groups

    @classmethod
    def of(
        cls,
        histogram: GridHistogram,
        groups: GroupCounts | None,
        score_types: Collection[str],
        template: ThresholdRule,
        design: StudyDesign,
    ) -> Self:
        bins, places = histogram.cells(), np.empty(0, np.intp)
        if groups is None:
            batch = Batch(bins.low[:0], np.empty(0, bool), np.empty(0) if bins.weighted else None)
            design = design.with_rows(batch.weights, None)
        else:
            width = groups.mass.shape[1] // 2
            places = coarse_bins(histogram.filled, histogram.bits) + np.c_[[0, width]]
            table = groups.mass.tocoo()
            scores = _medians(bins, places, 2 * width)[table.col]
            batch = Batch(scores, table.col >= width, table.data)
            kind = design.weight_kind if bins.weighted else "frequency"
            design = replace(design, weight_kind=kind).with_rows(table.data, table.row).renumbered()
        (score_type, *others) = score_types
        if others:  # no one type's rounding would suit them all
            score_type, template = "float64", replace(template, compare_in="float64")
        source = BinSource(bins, batch, np.dtype(_NARROW.get(score_type, np.float64)))
        own: Any = {"bins": bins, "groups": groups, "places": places}
        return cls(source, design, template, bfloat16=score_type == "bfloat16", **own)

    @cached_property
    def _bins(self) -> Cells:
        return self.bins

    @cached_property
    def probabilities(self) -> bool | None:
        ends = np.append(self.bins.low, self.bins.high)
        return look_like_probabilities(ends, self.bins.rows.sum())

    def tabulate(self, cells: Cells) -> CountTable:
        """The masses are exact. The groups share each as they share its coarse bin."""
        table = CountTable(cells.mass, ratio(cells.mass, self.effective_rows(cells)))
        if self.groups is None:
            return table
        homes = np.searchsorted(cells.low, self.bins.low, side="right") - 1
        targets, coarse = homes + np.c_[[0, len(cells)]], self.groups.mass
        shares = ratio(self.bins.mass, coarse.sum(axis=0)[self.places])
        shape = coarse.shape[1], cells.mass.size
        moves = sparse_table(self.places.ravel(), targets.ravel(), shares.ravel(), shape)
        return table.in_groups(coarse @ moves, bucketed=self.groups.pooled)


def _medians(bins: Cells, places: Array, size: int) -> Array:
    """The median score of each class in each coarse bin."""
    medians = np.zeros(size)
    for mass, own in zip(bins.mass, places, strict=True):
        scores, own, mass = (column[mass > 0] for column in (bins.low, own, mass))
        starts, below = run_starts(own), np.cumsum(mass)
        middles = below[starts] - mass[starts] + np.add.reduceat(mass, starts) / 2
        medians[own[starts]] = scores.take(np.searchsorted(below, middles), mode="clip")
    return medians
