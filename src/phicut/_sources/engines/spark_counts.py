"""Spark's own work on a pass, since handing a row to Python costs more than counting it."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._inputs.audit import Audit
from phicut._search.cells import Cells
from phicut._search.counting import Summary
from phicut._search.grid import Grid, to_keys, to_scores
from phicut._search.window import Window
from phicut._sources.engines.cluster import Partition
from phicut._sources.engines.passes import Extremes, Job, Outcome, note_extremes
from phicut._sources.engines.sampling import Thinned
from phicut._sources.rows import checked_batches

# Python reads other types in its own way, as it does a decimal.
_PLAIN_TYPES = {"tinyint", "smallint", "int", "bigint", "float", "double"}
_EXACT_AS_A_FLOAT = 2**53


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def has_plain_numbers(frame: Any, job: Job) -> bool:
    types = dict(frame.dtypes)
    return all(
        types[name] in _PLAIN_TYPES for name in (job.names.scores, job.names.weights) if name
    )


def rows_in(frame: Any, score: str, grid: Grid, dtype: np.dtype[Any]) -> Any:
    """The rows that lie in the grid, and perhaps a few beside them."""
    from pyspark.sql import functions

    low, high = (to_scores(keys, dtype).astype(np.float64) for keys in grid.ranges.T[:2])
    splits = _splits(np.append(low, np.nextafter(high, np.inf)))
    first, last = (np.searchsorted(splits[:-1], ends, side="right") - 1 for ends in (low, high))
    wanted = {bucket for ends in zip(first, last + 1, strict=True) for bucket in range(*ends)}
    value = frame[quoted(score)].cast("double")
    near = frame.where(value.between(float(low[0]), float(high[-1])))
    near = near.select(
        functions.struct(*map(quoted, frame.columns)).alias("row"), value.alias("score")
    )
    inside = _bucketed(near, splits).where(f"bucket IN ({','.join(map(str, wanted))})")
    return inside.select("row.*")


def counted(frame: Any, job: Job) -> Outcome | None:
    """The outcome of a pass that counts by bin, or None where the rows need a closer look.

    They do if they are not two classes of sound rows, so that a message can point at one.
    """
    grid, names = job.scan.grid, job.names
    assert grid is not None
    splits = _splits(to_scores(grid.edges(), job.scan.dtype).astype(np.float64))
    table = _by_bucket(frame, job, splits)
    if table.null_count().sum_horizontal().item() or table["label"].n_unique() != 2:
        return None
    if job.scan.dtype.kind != "f" and _beyond_floats(table):
        return None
    audit, parts = Audit(), []
    extremes: Extremes = {}
    for own in table.partition_by("label"):
        ends = {names.labels: pl.concat([own["label"]] * 2)}
        ends[names.scores] = pl.concat([own["low"], own["high"]])
        unweighted = names._replace(weights=None)
        policy = replace(job.policy, trust_scores=False)
        (checked,) = checked_batches(
            Partition([pl.DataFrame(ends)], list(ends)), unweighted, policy
        )
        if checked.audit.faults or own["unsound"].any():
            return None
        n_rows = int(own["rows"].sum())
        audit.absorb(
            Audit(labels={k: s._replace(rows=n_rows) for k, s in checked.audit.labels.items()})
        )
        note_extremes(extremes, checked.batch.scores)
        low, high = (checked.batch.scores.astype(job.scan.dtype) + job.scan.dtype.type(0)).reshape(
            2, -1
        )
        sums = own.select(["mass", "rows", "squares"] if names.weights else ["rows"]).to_numpy()
        tally = np.zeros((2 * sums.shape[1], len(own)))
        tally[int(checked.batch.positive[0]) :: 2] = sums.T
        cells = Cells(low, high, tally).take(grid.locate(to_keys(low))[0])
        parts.append(Summary(cells, Window(job.scan.spans[:0], [])))
    return Outcome(job.scan.merge(parts), audit, None, extremes, Thinned())


def _by_bucket(frame: Any, job: Job, splits: Array) -> pl.DataFrame:
    """A row for each label in each bucket."""
    from pyspark.sql import functions

    names = job.names
    columns = {"label": frame[quoted(names.labels)], "own": frame[quoted(names.scores)]}
    sums = {"rows": functions.count("*"), "low": functions.min("own"), "high": functions.max("own")}
    sums["unsound"] = functions.lit(False)
    if names.weights:
        columns["weight"] = frame[quoted(names.weights)].cast("double")
        weight = functions.col("weight")
        scaled = weight * job.scan.unit
        sums |= {"mass": functions.sum(weight), "squares": functions.sum(scaled * scaled)}
        sums["unsound"] = functions.max(~((weight > 0) & (weight < np.inf)) | weight.isNull())
    rows = frame.select(*(column.alias(name) for name, column in columns.items()))
    rows = rows.where("weight IS NULL OR weight != 0") if names.weights else rows
    bucketed = _bucketed(rows.withColumn("score", rows["own"].cast("double")), splits)
    table = bucketed.groupBy("bucket", "label").agg(*(c.alias(name) for name, c in sums.items()))
    # Any more rows would hold a third label, or a score that is missing.
    return pl.DataFrame(table.limit(2 * len(splits) + 1).toArrow())


def _beyond_floats(table: pl.DataFrame) -> bool:
    outside = ~pl.col("low", "high").is_between(-_EXACT_AS_A_FLOAT, _EXACT_AS_A_FLOAT, "none")
    return bool(table.select(pl.any_horizontal(outside).any()).item())


def _splits(scores: Array) -> Array:
    return np.union1d(scores[~np.isnan(scores)], [-np.inf, 0, np.inf]) + 0.0


def _bucketed(frame: Any, splits: Array) -> Any:
    """Add the ``bucket`` of each ``score``. NaN gets one of its own."""
    from pyspark.ml.feature import Bucketizer

    settings = {"inputCol": "score", "outputCol": "bucket", "handleInvalid": "keep"}
    unsigned_zero = frame.withColumn("score", frame["score"] + 0.0)
    return Bucketizer(splits=splits.tolist(), **settings).transform(unsigned_zero)
