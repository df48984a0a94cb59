"""Comments, notes, merged cells and the like: the right value, or a message with the cause."""

import json
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from helpers import ROOT, SAMPLES
from table_files import BEST, HEAD, ROWS, TUNE, TYPED, lines, read, read_text, save

import phicut
from phicut import _cli
from phicut._data.formats import text
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions

FAULTS = SAMPLES / "faults"


@pytest.mark.parametrize(
    ("name", "label", "score", "more", "value"),
    [
        ("long_header.vcf", "FILTER", "QUAL", ["--positive", "PASS"], 1.0),
        ("comments.csv", "truth", "score", [], 0.745356),
        ("ragged_last_column.tsv", "Label", "fit", [], 0.555556),
        ("scores_footnote.csv", "sick", "risk", [], 0.740757),
        ("scores_merged_header.xlsx", "sick", "risk", [], 0.740757),
        ("scores_array.json", "sick", "risk", [], 0.740757),
        ("scores_offset_time.parquet", "sick", "risk", [], 0.740757),
    ],
)
def test_the_right_value(cli, name, label, score, more, value):
    named = ["--label", label, "--score", score, "--resamples", "0", "--method", "exact"]
    found = cli.json("tune", FAULTS / name, *named, *more)
    assert found["in_sample"]["value"] == pytest.approx(value, abs=1e-6)


def test_a_file_for_each_class():
    genuine, impostor = np.loadtxt(FAULTS / "genuine.txt"), np.loadtxt(FAULTS / "impostor.txt")
    is_genuine = np.repeat([True, False], [genuine.size, impostor.size])
    best = phicut.optimize(is_genuine, np.r_[genuine, impostor])
    assert best.value == pytest.approx(0.848528, abs=1e-6)


def among_rows(remark, separator=","):
    return lines(ROWS[:9], separator=separator) + remark + lines(ROWS[9:], [], separator)


REMARKS = {
    "many comments": "##contig=<ID=a,length=9>\n" * 5000 + "#" + lines(separator="\t"),
    "comments with no space": "#key=value\n" * 300 + lines(),
    "a comment among the rows": among_rows("# second fold\n"),
    "a comment as wide as a row": among_rows("# fold two, seed one, run b, final\n"),
    "a comment between spaces": among_rows("# fold 2 begins\n", " "),
    "a footnote": lines() + "\nSource: lab system\n",
    "footnotes with commas": lines() + "\nSource: lab, Leeds\n* fasting\n\n",
    "a footnote from a spreadsheet": lines() + ",,,\nExported by the lab,,,\n",
    "a count of rows": lines(separator="|") + "(40 rows)\n",
}


@pytest.mark.parametrize("kind", REMARKS)
@pytest.mark.parametrize("block", [text.BLOCK_BYTES, 37])
def test_remarks_are_passed_over_and_kept(cli, monkeypatch, kind, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    tuned = cli.json("tune", save(REMARKS[kind]), *TUNE, "--out", "rule")
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    assert re.search("1 comment|notes? below|the header on line", tuned["notes"][0])
    decided = cli("apply", "rule", "file").stdout
    kept = REMARKS[kind].replace("lab,,,", "lab,,,,")  # a note as wide as a row stays so
    assert re.subn(r"(?m).(prediction|yes|no)$", "", decided) == (kept, 41)


@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_prose_in_a_table_of_text_is_a_row(cli, end):
    rows = [["so cheap", "spam"], ["# A heading", "ham"], ["see you", ""], ["Re: hello", ""]]
    assert read_text(lines(rows, ["text", "kind"], end=end)).height == len(rows)


def test_a_name_that_begins_with_a_hash_is_a_row(cli):
    rows = [[f"#{' ' * (at % 2)}a{at}", *row[1:]] for at, row in enumerate(ROWS)]
    assert read_text(lines(rows)).height == len(ROWS)


@pytest.mark.parametrize(
    "content",
    [
        among_rows("\nSource: lab system\n"),
        lines() + "\nP079,Ann Lee\n",
        lines() + "#79,Ann,no\n",
        "id,sick,risk,note\n1,no,2,a\n2,yes,3,b\n3,no,0,9,c\n",
        "name,risk,sick,note\n" + "A,1,no,a\nB,3,yes,b\n" * 2 + "Dow,7,2,no,c\n",
        "name,sick,risk,note\nA,no,2,a\nB,yes,3,b\nDow,yes,no,1,c\n",
    ],
    ids=range(6),
)
def test_a_row_that_may_be_damaged_is_refused(cli, content):
    assert "is ragged" in cli.error("tune", save(content), *TUNE)


def test_a_last_column_may_run_on_in_most_rows(cli):
    rows = [[*row, "P1", *["P2"] * (at % 4 > 0)] for at, row in enumerate(ROWS)]
    tuned = cli.json("tune", save(lines(rows, [*HEAD, "proteins"], "\t")), *TUNE, "--out", "rule")
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    assert "more of 'proteins'" in tuned["notes"][0]
    assert "would not line up" in cli.error("apply", "rule", "file", "--out", "out")


def test_merged_cells_count_in_each_row():
    assert read(FAULTS / "features_merged.xlsx").equals(read(FAULTS / "features_merged_clean.csv"))
    assert read(FAULTS / "scores_merged_header.xlsx").columns == HEAD


def test_merged_titles_headings_and_cells_side_by_side(cli):
    with xlsxwriter.Workbook("file") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("B1:E1", "A study")
        sheet.merge_range("B2:B3", "sick")
        sheet.merge_range("C2:E2", "Markers")
        sheet.write_row("C3", ["risk", "left", "right"])
        sheet.write_row("B4", ["no", 1])
        sheet.write_row("B5", ["yes", 2])
        sheet.merge_range("D4:E5", 7)
        sheet.merge_range("B7:E7", "Source: lab system")
    assert read("file").to_dicts() == [
        {"sick": sick, "risk": risk, "left": "7", "right": "7"}
        for sick, risk in [("no", "1"), ("yes", "2")]
    ]


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_computed(cli, writer):
    frame = pd.DataFrame(TYPED, columns=HEAD).assign(double="=D2*2")
    frame.to_excel("in.xlsx", engine=writer, index=False)
    assert cli.json("tune", "in.xlsx", *TUNE)["in_sample"]["counts"] == BEST.counts.to_dict()
    told = cli.error("tune", "in.xlsx", "--label", "sick", "--score", "double")
    assert "40 formulas whose result was never computed, first at row 2" in told


def test_uncomputed_features_are_refused_and_a_computed_zero_is_not(cli):
    path = FAULTS / "features_formulas.xlsx"
    assert "never computed" in cli.error("fit", path, "--label", "sick", "--out", "model")
    with xlsxwriter.Workbook("file") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["risk"])
        sheet.write_formula("A2", "=1-1", None, 0)
        sheet.write_formula("A3", "=1+1", None, 2)
    assert read("file")["risk"].to_list() == ["0", "2"]


@pytest.mark.parametrize(
    ("marker", "call"),
    [
        ("_delta_log/0.json", "scan_delta"),
        ("metadata/v1.metadata.json", "scan_iceberg"),
        (".hoodie/hoodie.properties", "hudi"),
    ],
)
@pytest.mark.parametrize("path", ["lake", "lake/t", "lake/t/year=1", "lake/t/*/*.csv"])
def test_a_versioned_table_is_refused(cli, marker, call, path):
    for name in (marker, "year=1/part.csv"):
        Path("lake/t", name).parent.mkdir(parents=True)
        save(lines(), f"lake/t/{name}")
    assert call in cli.error("tune", path, *TUNE)


def test_guesses_are_reported(cli):
    Path("folder").mkdir()
    save(lines().encode("cp1252"), "folder/a.csv")
    assert "cp1252 text" in cli.json("tune", "folder", *TUNE)["notes"][0]
    assert "cp1252 text" in read_notes('{"sick": "sí", "risk": 1}\n'.encode("cp1252"))
    save(lines([row[1:] for row in ROWS], HEAD[1:]))
    assert "'risk' as the score" in cli.json("tune", "file", *TUNE[:2], *TUNE[4:])["notes"][0]
    save("y;a;b;c\n" + "a;0,8;0,1;0,1\nb;0,1;0,8;0,1\nc;0,1;0,1;0,8\n" * 3)
    assert "decimal commas" in phicut.tune("y", ["a", "b", "c"], data="file").warnings[0]


def read_notes(content):
    return open_table(save(content), ReadOptions()).notes()[0]


def test_a_glob_reaches_phicut_unexpanded_on_windows(monkeypatch):
    given = {}
    monkeypatch.setattr(_cli, "app", lambda **keywords: given.update(keywords))
    _cli.main()
    assert given["windows_expand_args"] is False


def test_no_pattern_needs_what_python_3_11_2_gets_wrong():
    possessive = re.compile(r"""\br[fb]?["'].*(?:(?<![\\\[])[*+?}]\+|\(\?>)""")
    assert possessive.search('r"a*' + '+"')
    sources = (ROOT / "src").rglob("*.py")
    assert [path.name for path in sources if possessive.search(path.read_text("utf-8"))] == []


@pytest.mark.slow
def test_a_new_name_on_each_row_takes_little_memory(cli):
    rows = [{"sick": at % 2, "risk": at % 2, f"k{at}": at} for at in range(3000)]
    save("\n".join(map(json.dumps, rows)))
    tracemalloc.start()
    table = open_table("file", ReadOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(rows) ** 2  # a quarter of a reference for each cell
    some = table.whole(["risk", *(f"k{at}" for at in range(1500))])
    assert some["k1499"].to_list() == [None] * 1499 + ["1499"] + [None] * 1500
    assert some["risk"].to_list() == ["0", "1"] * 1500


def test_an_indented_json_array(cli):
    rows = [{"a": 1, "b": "],"}, {"b": None, "c": [1]}]
    assert read_text(json.dumps(rows, indent=2)).rows() == [("1", "],", None), (None, None, "[1]")]


@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
def test_a_fixed_offset_keeps_its_instant(cli, monkeypatch, write):
    monkeypatch.delenv("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", raising=False)
    moment = pd.Timestamp("2024-01-01 10:00-03:30")
    getattr(pd.DataFrame(TYPED, columns=HEAD).assign(t=moment), write)("file")
    cli("tune", "file", *TUNE, "--out", "rule")
    cli("apply", "rule", "file", "--out", "out.csv")
    cli("apply", "rule", "file", "--out", "out.parquet")
    assert pd.Timestamp(pl.read_csv("out.csv")["t"][0]) == moment
    assert pd.read_parquet("out.parquet")["t"][0] == moment
