"""One entry among the roles is enough for a column to be read and checked from any source."""

import numpy as np
import polars as pl
import pytest

import phicut
from phicut._data import table
from phicut._data.matrix import classed, labelled
from phicut._data.reader import make_sample, read_rows
from phicut._data.request import ROLES, Columns, Extreme, NamedScores, Role
from phicut._data.sample import samples_of
from phicut._stats.options import Options

_RNG = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        **{name: _RNG.integers(2, size=200) for name in ("y", "z")},
        **{name: _RNG.random(200) for name in ("a", "b", "chance")},
        "w": (np.arange(200) % 7 > 0) * 1.0,
        "site": _RNG.choice(["east", "west"], 200),
    }
)
DESIGN = Options().design


@pytest.fixture(autouse=True)
def _a_new_role(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "BATCH_ROWS", 64)
    greatest = Extreme(1, "above 1", "Give chances.")
    monkeypatch.setitem(ROLES, "chance", Role("new_chance", greatest=greatest))


def given(rows, source, labels, scores):
    """The columns and ``data``, as a public function would be given them."""
    names = {"y_true": labels, "y_score": scores, "sample_weight": "w", "new_chance": "chance"}
    names["by"] = "site"
    if source == "arrays":
        arrays = {k: rows[n].to_numpy() for k, n in names.items() if not isinstance(n, dict)}
        if isinstance(scores, dict):
            arrays["y_score"] = NamedScores({name: rows[name].to_numpy() for name in scores})
        return Columns.among(arrays), None
    if source in ("csv", "parquet"):
        getattr(rows, f"write_{source}")("rows")
        return Columns.among(names), "rows"
    return Columns.among(names), rows.lazy() if source == "lazy" else rows


def one_score(rows, source):
    columns, data = given(rows, source, "y", "a")
    return make_sample(columns, Options(), data)


def rivals(rows, source):
    return samples_of(read_rows(*given(rows, source, "y", NamedScores(a="a", b="b"))), DESIGN)[1]


def classes(rows, source):
    return classed(read_rows(*given(rows, source, "y", ["a", "b"])), DESIGN, [0, 1])


def labels(rows, source):
    return labelled(read_rows(*given(rows, source, ["y", "z"], ["a", "b"])), DESIGN)


@pytest.mark.parametrize("source", ["arrays", "frame", "lazy", "csv", "parquet"])
@pytest.mark.parametrize("read", [one_score, rivals, classes, labels])
def test_a_new_column_is_carried_and_checked(read, source):
    found, counted = read(ROWS, source), ROWS.filter(pl.col("w") > 0)
    assert np.array_equal(found.extra_columns["chance"], counted["chance"])
    for site, part in getattr(found, "segments", {}).items():
        assert np.array_equal(part.extra_columns["chance"], counted.filter(site=site)["chance"])
    for cell, told in ((None, "NaN or missing in 1 row"), (1.5, "above 1 in 1 row.*Give chances")):
        rows = ROWS.with_columns(ROWS["chance"].clone().scatter(150, cell))
        with pytest.raises(phicut.InputError, match=f"new_chance.* is {told}"):
            read(rows, source)


def test_labels_that_are_numbered_apart_in_each_batch_are_joined():
    kinds = ["mild"] * 70 + ["severe", "mild"] * 35 + ["none", "severe"] * 30
    rows = ROWS.with_columns(kind=pl.Series(kinds)).lazy()
    read = read_rows(Columns("kind", ["a", "b", "chance"]), rows)
    matrix = classed(read, DESIGN, ["none", "mild", "severe"])
    assert [matrix.classes[0][at] for at in matrix.truth] == kinds
