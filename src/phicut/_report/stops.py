"""The cuts that a page or a figure may show, which are too far apart to give away a row."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._report.profile import Profile
from phicut._rules.base import FEWEST_ALIKE, FEWEST_SHOWN
from phicut._search.cells import Cells
from phicut._search.exact import Cut
from phicut._search.goal import Goal
from phicut._search.lookup import edge_of
from phicut._search.midpoints import roundest_between
from phicut._search.steps import Step
from phicut._stats.candidates import within_unit
from phicut.metrics._catalog import youden
from phicut.metrics._counts import Counts, pick

_LARGEST = 1e300  # of an axis, whose length must be finite too


@dataclass(frozen=True)
class Stops(Profile):
    """A profile at round thresholds. The first and the last are only where its axis ends."""

    edges: Array  # of the profile that it was taken from
    cuts: list[float | None]  # the threshold of a rule that cuts at each

    @classmethod
    def of_result(cls, result: Any) -> Self:
        profile, rule = result._profile, result.rule
        dtype = np.dtype(profile.dtype)
        own = {edge_of(cut._exact_for(dtype), profile.cells): cut.threshold for cut in rule._cuts}
        return cls.among(profile, rule.direction, own, getattr(result, "step", None))

    @classmethod
    def of_cells(cls, cells: Cells, sizes: Array) -> Self:
        """Where there is no rule to show."""
        cut = Cut(cells, int(cells.balanced_starts(2)[-1]), "higher", Counts(0, 0, 0, 0))
        return cls.among(Profile.of_cut(cut, cells.low.dtype, Goal(youden), sizes), "higher", {})

    @classmethod
    def among(
        cls,
        profile: Profile,
        direction: str,
        own: Mapping[int, float | None],
        step: float | None = None,
    ) -> Self:
        """``own`` are the rule's thresholds, by their edges. Those are always stops."""
        cells, dtype, last = profile.cells, np.dtype(profile.dtype), len(profile.cells)
        offered = _round_thresholds(cells, direction, dtype, step)
        rows = np.column_stack([np.zeros(2), _rows(cells, profile.sizes).cumsum(axis=1)])
        fixed = sorted({0, *own, last})
        spans = [(b, a) if a == 0 else (a, b) for a, b in itertools.pairwise(fixed)]
        fewest = fewest_of_a_class(cells.mass, _rows(cells, profile.sizes))
        spaced = (e for span in spans for e in _spaced(rows, fewest, profile.reach, offered, *span))
        edges = np.unique([*fixed, *spaced])
        ends = {edge: cells.threshold(edge, direction, dtype) for edge in (0, last)}
        known = {edge: cut for edge, (_, cut) in offered.items()} | ends | dict(own)
        cuts = [known[edge] for edge in edges.tolist()]
        inner = np.array(cuts[1:-1], np.float64).clip(-_LARGEST, _LARGEST)
        low, high = round_ends(cells, rows.sum(axis=0), inner)
        return cls(
            cells.join(edges[:-1]),
            np.concatenate([[low], inner.clip(low, high), [high]]),
            pick(profile.counts, edges),
            profile.values[edges],
            profile.feasible[edges],
            None if profile.band is None else profile.band[:, edges],
            int(np.abs(edges - profile.chosen).argmin()),
            profile.dtype,
            profile.sizes,
            None,
            edges,
            cuts,
        )


def _rows(cells: Cells, sizes: Array) -> Array:
    """Each class's rows in each cell. A row with a frequency weight stands for that many."""
    return cells.mass if sizes.sum() > cells.rows.sum() + 0.5 else cells.rows


def fewest_of_a_class(mass: Array, rows: Array) -> int:
    """The fewest rows whose mass may be shown, from each class's mass and rows in some cells.

    If the rows of a class differ in weight, the mass of a few would tell which ones they are.
    """
    weights = (own[held > 0] / held[held > 0] for own, held in zip(mass, rows, strict=True))
    return 0 if all(np.allclose(own, own[:1], atol=0) for own in weights) else FEWEST_SHOWN


def _spaced(
    rows_below: Array,
    fewest: int,
    reach: Array | None,
    offered: Mapping[int, tuple[int, float]],
    start: int,
    end: int,
) -> Iterator[int]:
    """Edges from one stop towards another, each the roundest that is about far enough on."""

    negatives, positives = rows_below.tolist()

    def rows_apart(edge: int, stop: int) -> float:
        """The rows between the edge and the stop, or 0 if they are too few to hide each one."""
        held = abs(negatives[edge] - negatives[stop]), abs(positives[edge] - positives[stop])
        if any(0 < own < fewest for own in held):
            return 0
        mixed = all(held) and (reach is None or reach[min(edge, stop)] <= max(edge, stop))
        return float(sum(held)) if sum(held) >= (FEWEST_SHOWN if mixed else FEWEST_ALIKE) else 0

    way = 1 if end > start else -1
    ahead = [e for e in range(start + way, end, way) if e in offered and rows_apart(e, end)]
    while ahead:
        if not (least := rows_apart(ahead[0], start)):
            del ahead[0]
            continue
        near = 1
        while near < len(ahead) and 0 < rows_apart(ahead[near], start) < least + FEWEST_SHOWN:
            near += 1
        start = min(ahead[:near], key=lambda edge: offered[edge][0])
        yield start
        del ahead[: ahead.index(start) + 1]


def _round_thresholds(
    cells: Cells, direction: str, dtype: np.dtype[Any], step: float | None
) -> dict[int, tuple[int, float]]:
    """For each inner edge where a rule could cut, a threshold's number of digits, and itself."""
    below, above = cells.high[:-1], cells.low[1:]
    if step is not None:
        multiples = Step(step, dtype).between(below, above, direction).tolist()
        return {edge: (0, cut) for edge, cut in enumerate(multiples, 1) if not math.isnan(cut)}
    pairs = enumerate(zip(below.tolist(), above.tolist(), strict=True), 1)
    return {edge: found for edge, pair in pairs if (found := roundest_between(*pair, dtype))}


def round_ends(cells: Cells, rows_below: Array, inner: Array) -> tuple[float, float]:
    """Just beyond the stops, and all but the few most extreme scores, which it must not tell."""
    first = int(np.searchsorted(rows_below, FEWEST_SHOWN)) - 1
    last = int(np.searchsorted(rows_below, rows_below[-1] - FEWEST_SHOWN, side="right")) - 1
    held = np.array([cells.low.take(first, mode="clip"), cells.high.take(last, mode="clip")], float)
    held = np.append(held, inner)
    held = held[np.abs(held) < _LARGEST]
    low, high = (float(held.min()), float(held.max())) if len(held) else (0.0, 0.0)
    span = max(high - low, abs(high) * 1e-12, 1e-300) if high > low else abs(high) or 1.0
    unit = 10.0 ** math.floor(math.log10(span / 2))
    ends = (math.ceil(low / unit) - 1) * unit, (math.floor(high / unit) + 1) * unit
    low, high = (float(f"{end:.15g}") for end in ends)
    if cells.low[0] >= 0:
        low = max(low, 0.0)
    return low, min(high, 1.0) if within_unit(cells) and low < 1 else high
