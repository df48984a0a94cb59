"""A file as people save it gives the clean file's result, or an error that says why not."""

import gzip
import re

import numpy as np
import polars as pl
import pytest
from table_files import (
    BEST,
    HEAD,
    RISK,
    SICK,
    TUNE,
    TYPED,
    VARIANTS,
    as_workbook,
    lines,
    read,
    save,
    written,
)

import phicut
from phicut._data.formats import opening, text
from phicut._data.formats.loaded import Loaded
from phicut._data.table import Format


@pytest.mark.parametrize("kind", VARIANTS)
@pytest.mark.parametrize("block", [text.BLOCK_BYTES, 64], ids=["whole", "in blocks"])
def test_each_way_of_saving_gives_the_same(cli, monkeypatch, kind, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    tuned = cli.json("tune", save(VARIANTS[kind]), *TUNE, "--out", "rule")
    assert tuned["rule"]["threshold"] == BEST.rule.threshold
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    cli("apply", "rule", "file", "--out", "out")
    before, after = read("file"), read("out")
    assert after.drop("prediction").equals(before.cast(pl.String))
    flagged = after["prediction"].str.to_lowercase().is_in(["yes", "1", "true"])
    assert flagged.to_list() == BEST.rule.predict(RISK).tolist()


@pytest.mark.parametrize("kind", VARIANTS)
def test_each_way_of_saving_gives_the_same_model(cli, kind):
    ignored = ["id", "name", *["column_1"] * (kind == "R's row names")]
    options = [*TUNE[:2], "--model", "logistic", "--resamples", "0", "--out", "model"]
    fitted = cli.json("fit", save(VARIANTS[kind]), *options, *(f"--ignore={n}" for n in ignored))
    expected = phicut.PlugInClassifier(n_resamples=0).fit(np.c_[RISK], SICK)
    assert fitted["rule"]["threshold"] == pytest.approx(expected.threshold_)


def test_guesses_are_told_in_one_line(cli):
    told = cli("tune", save("Title\n" + VARIANTS["semicolons and decimal commas"]), *TUNE).stderr
    assert all(
        flag in told.splitlines()[0] for flag in ("--delimiter", "--header-line", "--decimal")
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sick;risk\nno;1.234\nyes;2.345\n", "--decimal"),
        ("sick;risk;version\nno;1,100;2.1\nyes;2,500;2.1\n", "--decimal"),
        ("id,sick,risk\n1,no,0,9\n2,yes,0,8\n", "Line 2 of file is ragged"),
        ('t\tsick\trisk\n"a\tno\t1\nb"\tyes\t2\nc\tno\t1\n', "--no-quotes"),
        ("id,sick,risk\nA,x,pending\nB,no,1\nC,yes,2\n", "'pending' at line 2"),
        ("sick,risk\nno,5%\nyes,0.3\n", "mixes percentages"),
        ("sick,risk,risk\nno,1,2\nyes,2,1\n", "repeated"),
        (lines() + "1,2\n", "Line 42 of file is ragged"),
        (lines() + "1,a,no,0.5,9\n1,a,no\n", "Line 42 of file is ragged"),
        (lines() + '1,"a,no,0.5\n', "Line 42 of file opens a quote"),
        (lines() + "\n1,a,no,#N/A\n", "first at line 43"),
        (lines() + "1,a,no,<LOD\n", "'<LOD' at line 42"),
        (as_workbook([HEAD, *TYPED], [HEAD, *TYPED]), "--sheet"),
        (as_workbook([HEAD, *TYPED, [1, 2, "no", "#DIV/0!"]]), "'#DIV/0!' at row 42 of sheet"),
        (as_workbook([HEAD, *TYPED])[:-50], "damaged"),
        (gzip.compress(lines().encode())[:-20], "damaged gzip"),
        (written("write_parquet")[:-20], "a Parquet file that is cut short"),
        (written("write_json")[:-1], "not one array of JSON objects"),
        ('{"sick": 1, "risk": 1}\n{"risk": 1, "risk": 2}\n', "Line 2 of file"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "encrypted, damaged or no workbook"),
        ("a," * 100_001 + "a\n" + "1," * 100_001 + "1\n", "limit of 100,000 columns"),
        (gzip.compress(b"a" * 2**25, 1), "limit of 16 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 35 else "",
)
def test_what_cannot_be_read_one_way_is_refused(cli, content, message):
    assert message in cli.error("tune", save(content), *TUNE)


def test_the_help_lists_the_registrys_formats(cli):
    listed = re.search(r"--format NAME\s+([^.]+)\.", cli("tune", "--help").stdout)[1]
    assert sorted(re.split(r",\s+|\s+or\s+", listed)) == sorted(opening.FORMATS)


def test_a_new_format_is_one_spec_and_one_entry(cli, monkeypatch):
    def open_rows(text, options):
        head, *rows = (line.strip().split("~") for _, line in text.lines())
        return Loaded(text.name, head, options, zip(*rows, strict=True), list(range(len(rows))))

    def write(frames, out, suffix):
        out.writelines(frame.write_csv(separator="~").encode() for frame in frames)

    tilde = Format("tilde", lambda top: "~" in top[0], open_rows, ["encoding"], [".tilde"], write)
    monkeypatch.setitem(opening.FORMATS, "tilde", tilde)
    cli("tune", save(lines(separator="~")), *TUNE, "--out", "rule")
    cli("apply", "rule", "file", "--out", "out.tilde")
    assert read("out.tilde").columns == [*HEAD, "prediction"]
    assert "file is tilde, so --sheet has no use" in cli.error("tune", "file", "--sheet", "1")
