"""Totals, units and dashes are notes, and rows that resemble them are rows."""

import csv
from pathlib import Path

import pytest
from table_files import BEST, RISK, SICK, TUNE, as_workbook, lines, read, save

from phicut._data.formats import text

HEAD = ["id", "sick", "risk"]
ROWS = [[f"p{at}", str(int(SICK[at])), str(RISK[at])] for at in range(40)]
TOTAL = ["Total", str(SICK.sum()), f"{sum(RISK):.2f}"]
NOTES = {
    "total": ([], [TOTAL]),
    "total with a gap": ([], [["GRAND TOTAL:", "", "19.5"]]),
    "short total": ([], [["Total (n=40)", "16"]]),
    "summary": ([], [["Mean", "0.4", "0.45"], ["SD", "0.49", "0.2"], ["Max", "1", "0.9"]]),
    "total between dashes": ([], [["---"] * 3, TOTAL, ["==="] * 3]),
    "total and source": ([], [TOTAL, ["Source: the registry", "", ""]]),
    "units": ([["", "", "mg/dL"]], []),
    "units in every cell": ([["text", "0/1", "(ng per mL)"]], []),
    "dashes": ([["--", "----", "----"]], []),
    "all": ([["", "", "%"], ["-----"]], [TOTAL]),
}


@pytest.mark.parametrize("kind", NOTES)
@pytest.mark.parametrize("form", [",", "\t", "xlsx"])
def test_notes_are_left_out_and_told(cli, kind, form):
    above, below = NOTES[kind]
    rows = [*above, *ROWS, *below]
    path = save(as_workbook([HEAD, *rows]) if form == "xlsx" else lines(rows, HEAD, form))
    assert read(path).rows() == list(map(tuple, ROWS))
    tuned = cli.json("tune", path, *TUNE)
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    assert ("under the header left out" in tuned["notes"][0]) == bool(above)
    assert ("below the table left out" in tuned["notes"][0]) == bool(below)


@pytest.mark.parametrize("kind", NOTES)
@pytest.mark.parametrize("block", [7, 100, 2**20])
def test_apply_keeps_them_undecided_in_a_rectangle(cli, monkeypatch, kind, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    above, below = NOTES[kind]
    cli("apply", "risk>=0.5", save(lines([*above, *ROWS, *below], HEAD)), "--out", "out.csv")
    decided = [[*row, str(int(float(row[2]) >= 0.5))] for row in ROWS]
    above, below = ([[*note, "", "", ""][:4] for note in notes] for notes in (above, below))
    assert list(csv.reader(Path("out.csv").read_text().splitlines()))[1:] == above + decided + below


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, ["Total", "1", "0.5"]],  # a company
        [*ROWS, ["All", "1", "1.01"]],  # with the highest score
        [*ROWS, ["Total Recall", "1", "1.01"]],
        [*ROWS, ["all of you are idiots", "", "0.5"]],  # which awaits its label
        [*([str(at), *row[1:]] for at, row in enumerate(ROWS)), ["ALL-7", "1", "0.5"]],
        [*ROWS, ["Max", "1", "7"]],
        [["Total", "0", "0.1"], *ROWS, ["Total", "1", "7"]],  # a kind of surgery
        [["p99", "n.d.", "#DIV/0!"], *ROWS],
        [["Ann", "", "<5 mg/dL"], *ROWS],
        [["Ann", "n/a", "pending"], *ROWS],
    ],
)
def test_rows_that_resemble_them_are_rows(rows):
    assert read(save(lines(rows, HEAD))).height == len(rows)


def test_fit_learns_no_class_from_a_total(cli):
    fit = "--label", "sick", "--ignore", "id", "--model", "logistic", "--resamples", "0"
    clean = cli.json("fit", save(lines(ROWS, HEAD), "clean"), *fit, "--out", "a")
    noted = cli.json("fit", save(lines([["", "", "%"], *ROWS, TOTAL], HEAD)), *fit, "--out", "b")
    assert noted["in_sample"] == clean["in_sample"]
