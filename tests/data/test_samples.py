"""What ``data=`` takes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from table_files import BEST, FRAME, RISK, SICK, VARIANTS, save

import phicut


@pytest.mark.parametrize("kind", ["path", "pandas", "polars", "lazy", "arrow", "dict"])
def test_data_takes_a_path_or_a_frame(cli, kind):
    columns = FRAME.to_dict(as_series=False)
    data = {
        "path": Path(save(VARIANTS["tabs"])),
        "pandas": pd.DataFrame(columns),
        "polars": FRAME,
        "lazy": FRAME.lazy(),
        "arrow": pa.table(columns),
        "dict": columns,
    }[kind]
    assert phicut.optimize("sick", "risk", pos_label="yes", data=data).counts == BEST.counts
    with pytest.raises(phicut.InputError, match="Did you mean 'risk'"):
        phicut.tune("sick", "risks", data=data)


@pytest.mark.parametrize("kind", ["pandas", "subclass", "polars", "lazy", "table", "batch"])
def test_a_name_that_looks_like_a_pattern_is_only_a_name(kind):
    class Subclass(pd.DataFrame):
        pass

    columns = {"y": SICK, "x": np.zeros(40), "^x$": RISK, "^.*$": 1 - np.array(RISK)}
    columns["column_names"] = columns["x"]
    makers = {"pandas": pd.DataFrame, "subclass": Subclass, "polars": pl.DataFrame}
    makers |= {"lazy": pl.LazyFrame, "table": pa.table, "batch": pa.record_batch}
    data = makers[kind](columns)
    assert phicut.optimize("y", "^x$", data=data).counts == BEST.counts
    pair = phicut.tune("y", ["^.*$", "^x$"], data=data, method="exact", n_resamples=0)
    assert pair.in_sample.counts == BEST.counts


def test_names_may_be_integers_and_unused_ones_may_repeat():
    numbered = pd.DataFrame({0: SICK, 1: RISK})
    assert phicut.optimize(0, 1, data=numbered).counts == BEST.counts
    names, columns = ["y", "s", "x", "x"], [SICK, RISK, RISK, RISK]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(names, axis=1)
    for data in (frame, pa.table(columns, names=names)):
        assert phicut.optimize("y", "s", data=data).counts == BEST.counts
        with pytest.raises(phicut.InputError, match="'x' is repeated"):
            phicut.optimize("y", "x", data=data)


@pytest.mark.parametrize("data", [np.zeros((2, 2)), pd.Series([1]), [1]], ids=type)
def test_what_is_no_frame_is_refused(data):
    with pytest.raises(phicut.InputError, match="data must be a path"):
        phicut.optimize("y", "s", data=data)


def test_arrays_dicts_and_plain_files_load_no_plumbing(cli):
    save("y,s\n0,1\n1,2\n")
    code = """import sys, phicut
phicut.optimize([0, 1], [1, 2])
for data in ({"y": [0, 1], "s": [1, 2]}, "file"):
    phicut.optimize("y", "s", data=data)
from phicut._cli import app
app(["tune", "file", "--label=y", "--score=s"], standalone_mode=False)
assert not {"narwhals", "bs4", "rich.live"} & set(sys.modules)"""
    path = str(Path(phicut.__file__).parents[1])
    subprocess.run([sys.executable, "-c", code], check=True, env=os.environ | {"PYTHONPATH": path})


@pytest.mark.parametrize("scores", ["s", ["s", "t"]])
def test_python_is_told_that_a_reading_option_is_the_commands(cli, scores):
    with pytest.raises(phicut.InputError, match=r"--drop-missing.*In Python, read the file"):
        phicut.tune("y", scores, data=save("y,s,t\n0,1,1\n1,,1\n1,2,1\n"))


def test_a_guess_names_the_commands_flag_and_users_text_names_none(cli):
    data = save("y;s\n0;1\n1;2\n", "{delimiter}")
    note = phicut.tune("y", "s", data=data).warnings[0]
    assert note.startswith("Read {delimiter} with semicolons between cells (--delimiter). (Flags")
    with pytest.raises(phicut.InputError, match=r"'a --b'.*with pos_label=\.$"):
        phicut.tune("y", "s", data=save("y,s\na --b,1\nc,2\n"))
