"""Which cells of a column of segments or groups are missing."""

import numpy as np
import polars as pl
import pytest
from helpers import binormal

import phicut
from phicut._data import sources
from phicut._data.formats import text

Y, S = binormal(600, 0.3)
EVALUATE = "evaluate", "s>=1", "d.csv", "--label", "y", "--resamples", "0"


def frame_with(cells):
    """Sorted, so that the first batches hold only the first of the cells."""
    return pl.DataFrame({"y": Y * 1, "s": S, "m": np.repeat(cells, len(Y) // len(cells))})


@pytest.mark.parametrize("in_batches", [False, True])
@pytest.mark.parametrize(
    ("cells", "flags", "found"),
    [
        (["NA", "None", "null", "EU", " "], (), ["EU", "NA", "None", "null", "(missing)"]),
        (["1", "NA", "EU"], (), ["1", "EU", "NA"]),
        (["NA", "1", "2"], (), ["1", "2", "(missing)"]),
        (["NA", "007", "008"], (), ["007", "008", "(missing)"]),
        (["NA", "TRUE", "FALSE"], (), ["False", "True", "(missing)"]),
        (["NA", "null", "EU"], ("--missing", "null"), ["EU", "NA", "(missing)"]),
    ],
)
def test_na_is_a_name_among_text_only(cli, monkeypatch, cells, flags, found, in_batches):
    if in_batches:
        monkeypatch.setattr(text, "BLOCK_BYTES", 1000)
        monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 1000)
    frame_with(cells).write_csv("d.csv")
    assert list(cli.json(*EVALUATE, "--by", "m", *flags)["segments"]) == found


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ndjson", "ipc"])
def test_a_segment_named_na_gets_its_own_cut_and_curve(cli, suffix):
    frame, path = frame_with(["NA", "EU"]), f"d.{suffix}"
    frame = frame.with_columns(s=pl.col("s") + 4 * (pl.col("m") == "NA"))
    getattr(frame, f"write_{suffix}")(path)
    rule = phicut.tune("y", "s", by="m", data=path, n_resamples=0).rule
    assert rule.rules["NA"].threshold > rule.rules["EU"].threshold + 3
    assert list(phicut.calibrate("y", "s", by="m", data=path).segments) == ["EU", "NA"]
    rule.save("rule.json")
    cli("apply", "rule.json", path, "--out", "out.csv")
    decided = pl.read_csv("out.csv")[:, -1].to_list()
    assert decided == rule.predict(frame["s"], by=frame["m"]).tolist()


def test_a_group_may_be_named_na_among_text_only(cli):
    frame_with(["NA", "NO", "NL"]).write_csv("d.csv")
    assert sum(cli.json(*EVALUATE, "--group", "m", "--drop-missing")["counts"].values()) == len(Y)
    frame_with(["NA", "1", "2"]).write_csv("d.csv")
    assert "missing in 200 rows" in cli.error(*EVALUATE, "--group", "m")
