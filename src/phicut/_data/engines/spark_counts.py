"""Spark's own work on a pass, since handing a row to Python costs more than counting it.

Spark cannot see a score's bits, so its bins are not the grid's. They follow the grid in a few
pieces, each divided evenly, and any disjoint cells will do for the search.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.audit import Audit
from phicut._data.batches import checked_batches
from phicut._data.engines.cluster import Partition
from phicut._data.engines.passes import Extremes, Job, Outcome, note_extremes
from phicut._data.engines.thinning import Thinned
from phicut._search.cells import Cells, run_starts
from phicut._search.counting import Summary
from phicut._search.grid import WHOLE, Grid, to_keys, to_scores
from phicut._search.window import Window

# Python reads other types in its own way, as it does a decimal.
_PLAIN_TYPES = {"tinyint", "smallint", "int", "bigint", "float", "double"}
_EXACT_AS_A_FLOAT = 2**53
_PIECES = 32  # many more would make code too long for the JVM to compile
_BINS = 512  # the most in a piece; Spark's quickest table holds 2**16 groups


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def has_plain_numbers(frame: Any, job: Job) -> bool:
    types, names = dict(frame.dtypes), job.names
    return all(types[name] in _PLAIN_TYPES for name in (names.scores, names.weights) if name)


def rows_in(frame: Any, score: str, grid: Grid, dtype: np.dtype[Any]) -> Any:
    """The rows that lie in the grid, and those in its narrowest gaps."""
    low, high = grid.ranges.T[:2]
    gaps = np.sort(np.argsort(low[1:] - high[:-1])[-_PIECES:])
    low = _floats(low[np.append(0, gaps + 1)], dtype)
    high = _floats(high[np.append(gaps, -1)], dtype)
    value = f"CAST({quoted(score)} AS DOUBLE)"
    inside = _by_piece(value, low[1:], [f"{value} <= {_literal(end)}" for end in high])
    return frame.where(f"{value} BETWEEN {_literal(low[0])} AND {_literal(high[-1])} AND {inside}")


def count_by_bin(frame: Any, job: Job) -> Outcome | None:
    """The outcome of a pass that counts by bin, or None where the rows need a closer look.

    They do if they are not two classes of sound rows, so that a message can point at one.
    """
    grid, dtype, names = job.scan.grid, job.scan.dtype, job.names
    assert grid is not None
    if (cuts := _pieces(grid, dtype)) is None:
        return None
    table = _by_bin(frame, job, cuts)
    if table.null_count().sum_horizontal().item() or table["label"].n_unique() != 2:
        return None
    if table["unsound"].any() or (dtype.kind != "f" and _beyond_floats(table)):
        return None
    audit, parts, bins = Audit(), [], []
    extremes: Extremes = {}
    unweighted = names._replace(weights=None)
    for own in table.partition_by("label"):
        ends = {names.labels: pl.concat([own["label"]] * 2)}
        ends[names.scores] = pl.concat([own["low"], own["high"]])
        rows = Partition([pl.DataFrame(ends)], list(ends))
        ((sound, found, _),) = checked_batches(rows, unweighted, job.policy)
        batch = sound.batch()
        if found.faults:
            return None
        n_rows = int(own["rows"].sum())
        audit.absorb(Audit(labels={k: s._replace(rows=n_rows) for k, s in found.labels.items()}))
        note_extremes(extremes, batch.scores)
        low, high = (batch.scores.astype(dtype) + dtype.type(0)).reshape(2, -1)
        sums = own.select(["mass", "rows", "squares"] if names.weights else ["rows"]).to_numpy()
        tally = np.zeros((2 * sums.shape[1], len(own)))
        tally[int(batch.positive[0]) :: 2] = sums.T
        parts.append(Cells(low, high, tally))
        bins.append(own["bin"].to_numpy())
    cells = Cells.interleave(parts).join(run_starts(np.sort(np.concatenate(bins))))
    summary = Summary(
        cells.take(grid.locate(to_keys(cells.low))[0]), Window(job.scan.spans[:0], [])
    )
    return Outcome(summary, audit, None, extremes, Thinned())


def _pieces(grid: Grid, dtype: np.dtype[Any]) -> Array | None:
    """The scores at which pieces begin, or None if the grid needs too many."""
    low, high, shifts, _ = grid.ranges.T
    # A first pass need only keep its ranges of one bin apart, such as that of a threshold.
    apart = (shifts == WHOLE) | (low == high)
    apart |= not grid.covers_all
    if apart.sum() > _PIECES:
        return None
    edges = grid.edges()
    spaced = edges[np.linspace(0, len(edges) - 1, _PIECES).astype(int)]
    keys = np.concatenate([spaced, low[apart], high[apart] + np.uint64(1)])
    cuts = _floats(keys, dtype)
    return np.unique(np.append(cuts[~np.isnan(cuts)], 0.0) + 0.0)


def _by_bin(frame: Any, job: Job, cuts: Array) -> pl.DataFrame:
    """A row for each label in each bin."""
    from pyspark.sql import functions

    names, value = job.names, "CAST(score AS DOUBLE)"
    columns = [f"{quoted(names.labels)} AS label", f"{quoted(names.scores)} AS score"]
    sums = {"rows": "count(*)", "low": "min(score)", "high": "max(score)"}
    sums["unsound"] = "count(score) < count(*)"
    if names.weights:
        columns.append(f"CAST({quoted(names.weights)} AS DOUBLE) AS weight")
        scaled = f"(weight * {_literal(job.scan.unit or 1.0)})"
        sums |= {"mass": "sum(weight)", "squares": f"sum({scaled} * {scaled})"}
        sums["unsound"] += f" OR count_if(weight > 0 AND weight < {_literal(np.inf)}) < count(*)"
    rows = frame.selectExpr(*columns)
    rows = rows.where("weight IS NULL OR weight != 0") if names.weights else rows
    ends = zip([-math.inf, *cuts.tolist()], [*cuts.tolist(), math.inf], strict=True)
    bins = [_bin_in(value, *each, 2 * _BINS * at) for at, each in enumerate(ends)]
    grouped = rows.groupBy(functions.expr(_by_piece(value, cuts, bins)).alias("bin"), "label")
    table = grouped.agg(*(functions.expr(text).alias(name) for name, text in sums.items()))
    # Any more rows would hold a third label.
    return pl.DataFrame(table.limit(4 * _BINS * len(bins)).toArrow())


def _bin_in(value: str, low: float, high: float, first: int) -> str:
    """The bins are a power of two wide, so they begin at the round scores that candidates take."""
    if not math.isfinite(high - low):
        return f"{first}L"
    scale = math.ldexp(1.0, min(math.frexp(_BINS)[1] - 1 - math.frexp(high - low)[1], 1000))
    return f"FLOOR({value} * {_literal(scale)}) + {first - math.floor(low * scale)}L"


def _by_piece(value: str, cuts: Array, results: Sequence[str]) -> str:
    """The result of the piece that the value lies in, by halving."""
    if len(results) == 1:
        return results[0]
    half = len(results) // 2
    below = _by_piece(value, cuts[: half - 1], results[:half])
    above = _by_piece(value, cuts[half:], results[half:])
    return f"IF({value} < {_literal(cuts[half - 1])}, {below}, {above})"


def _literal(number: float) -> str:
    return f"CAST('{float(number)!r}' AS DOUBLE)"


def _floats(keys: Array, dtype: np.dtype[Any]) -> Array:
    return to_scores(keys, dtype).astype(np.float64)


def _beyond_floats(table: pl.DataFrame) -> bool:
    outside = ~pl.col("low", "high").is_between(-_EXACT_AS_A_FLOAT, _EXACT_AS_A_FLOAT, "none")
    return bool(table.select(pl.any_horizontal(outside).any()).item())
