"""Segments of rows that are too many for memory."""

import gc
import os
import tempfile
import tracemalloc

import numpy as np
import polars as pl
import pytest
from engine_checks import KINDS, SORTED, differences

import phicut
from phicut import InputError, ThresholdRule
from phicut._data import sources, table
from phicut._data.engines import spill
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._search.exact import best_cut
from phicut._search.focus import Focus
from phicut._stats.options import Options

pytestmark = pytest.mark.filterwarnings("ignore:The positives tend")

SITES = np.random.default_rng(0).choice(np.array(["a", "b", None]), len(SORTED), p=[0.8, 0.1, 0.1])
SITES[-1] = "late"
ROWS = SORTED.with_columns(site=pl.Series(SITES.tolist()))


@pytest.fixture(autouse=True)
def _small_pieces(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "BATCH_ROWS", 400)
    monkeypatch.setattr(spill, "CHUNK_ROWS", 1000)
    monkeypatch.setattr(spill, "_BLOCK_ROWS", 300)
    ROWS.write_parquet("rows")


@pytest.fixture
def opened(monkeypatch):
    """The temporary files."""
    files, make = [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **k: files.append(make(**k)) or files[-1])
    return files


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("score", KINDS)
def test_the_evaluation_is_the_one_in_memory(opened, score, weight):
    rule = ThresholdRule(ROWS[score][4000], "higher", True, False, score, "y")
    found, expected = (
        phicut.evaluate(rule, data=data, by="site", sample_weight=weight, n_resamples=50).to_dict()
        for data in ("rows", ROWS)
    )
    assert len(opened) == 1
    assert list(found["segments"]) == list(expected["segments"])
    assert not list(differences(found, expected, 1e-12))


def test_each_segment_has_its_own_best_cut():
    goal = Options().goal
    sample = make_sample(Columns("y", "plain").adding(by="site"), Options(), "rows", Focus(goal))
    assert sample.segment_column == "site"
    assert best_cut(sample.source, goal).counts == phicut.optimize("y", "plain", data=ROWS).counts
    for site in ("a", "b", None):
        own = ROWS.filter(pl.col("site").eq_missing(site))
        found = best_cut(sample.segments[site].source, goal)
        assert found.counts == phicut.optimize("y", "plain", data=own).counts


def test_spellings_types_and_dropped_rows_that_differ_among_files(cli, monkeypatch, tmp_path):
    (tmp_path / "parts").mkdir()
    first = {"y": [0, 1] * 600, "s": range(1200), "site": ["1", "2", "1.0"] * 400}
    second = {"y": [0, 1, 1], "s": [0.5, 700.5, None], "site": [" 1", "3", "4"]}
    for name, rows in (("a", first), ("b", second)):
        pl.DataFrame(rows).write_csv(f"parts/{name}.csv")
    given = "evaluate", "s>=700.25", "parts", "--label=y", "--by=site", "--resamples=0"
    assert "missing in 1 row, first at line 4 of parts/b.csv" in cli.error(*given)
    found = cli.json(*given, "--drop-missing")
    assert list(found["segments"]) == ["1", "2", "3"]
    assert found["segments"]["3"]["counts"]["tp"] == 1
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 10**6)
    assert found == cli.json(*given, "--drop-missing")


def test_the_file_goes_with_the_sample(opened):
    gc.disable()
    try:
        seen = phicut.evaluate(ThresholdRule(1), "y", "plain", data="rows", by="site")
    finally:
        gc.enable()
    assert len(seen.segments) == 4
    assert opened[0].closed


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no /dev/full")
def test_a_full_disk_is_named_and_the_file_is_let_go(monkeypatch):
    with open("/dev/full", "r+b") as full:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **_: full)
        with pytest.raises(InputError, match=r"rows of rows.*No space left.*TMPDIR"):
            phicut.evaluate(ThresholdRule(1), "y", "plain", data="rows", by="site")
        assert full.closed


def test_segments_share_one_allowance_of_memory(monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 2**16)
    for name, size in {"CHUNK_ROWS": 2**17, "_BLOCK_ROWS": 2**15}.items():
        monkeypatch.setattr(spill, name, size)
    for name in ("_BINS_IN_ALL", "_PILOT_IN_ALL"):
        monkeypatch.setattr(spill, name, 2**11)
    rng, size = np.random.default_rng(0), 2**21
    rows = {"y": rng.random(size) < 0.5, "s": rng.random(size), "site": np.arange(size) % 32}
    focus, columns = Focus(Options().goal), Columns("y", "s").adding(by="site")
    make_sample(
        Columns("y", "plain").adding(by="site"), Options(), ROWS.lazy()
    )  # loads the modules
    tracemalloc.start()
    try:
        sample = make_sample(columns, Options(), pl.LazyFrame(rows), focus)
        counted = sum(part.source.survey.rows.sum() for part in sample.segments.values())
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert counted == size
    assert held < 2**20  # the rows take 18 MB, and 32 first passes at their own size 2 MB
