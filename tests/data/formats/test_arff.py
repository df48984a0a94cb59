"""ARFF and KEEL."""

from pathlib import Path

import pytest
from table_files import ARFF_HEAD, RISK, SICK, read_text, save

import phicut


def test_arff_quotes_gaps_and_sparse_rows(cli):
    dense = read_text(ARFF_HEAD + "@data\r\n1.5, 'x, y' ,p % why\r\n\r\n?,\"it\\'s\",n")
    assert dense.rows() == [("1.5", "x, y", "p"), (None, "it's", "n")]
    sparse = read_text(ARFF_HEAD + "@data\n{}\n{0 2, 1 z}\n{1 ?,2 'p'}\n3,z,p\n")
    assert sparse.rows() == [(0, "x, y", "n"), (2, "z", "n"), (0, None, "p"), (3, "z", "p")]


@pytest.mark.parametrize("rows", ["1,z,n\n5,'x, y',p % why\n", "{0 1}\n{0 5,2 p}\n"])
def test_arff_is_written_back_as_arff(cli, rows):
    Path("in.arff").write_text(ARFF_HEAD + "@data\n" + rows)
    cli("tune", "in.arff", "--label", "c", "--positive", "p", "--score", "a b", "--out", "rule")
    cli("apply", "rule", "in.arff", "--out", "out.arff")
    written = read_text(Path("out.arff").read_text())
    assert written.drop("prediction").equals(read_text(Path("in.arff").read_text()))
    assert written["prediction"].to_list() == ["n", "p"]


@pytest.mark.parametrize(
    ("row", "cells"),
    [
        ("1\t'x, y'\tp", ["1", "x, y", "p"]),
        ("1 'a%b' p % it's why", ["1", "a%b", "p"]),
        ("1,\t'x, y'\tp", ["1", "x, y", "p"]),
        ("1, two words, p", ["1", "two words", "p"]),
        ("{0 1, 1 'a}'} % why {2}", [1, "a}", "n"]),
        ("1,z,p,{5}", ["1", "z", "p", "5"]),
        ("1\tz\tp\t{ 0.5 } % why", ["1", "z", "p", "0.5"]),
        ("{0 1}, {5}", [1, "x, y", "n", 5]),
        ("1,z,'{5}'", ["1", "z", "{5}"]),
    ],
)
def test_rows_that_weka_loads_are_read_and_written_back(cli, row, cells):
    assert read_text(f"{ARFF_HEAD}@data\n{row}\n").rows() == [tuple(cells)]
    phicut.optimize([0, 1], [0, 1]).rule.save("rule")
    cli("apply", "rule", "file", "--score", "a b", "--out", "out.arff")
    written = Path("out.arff").read_text()
    assert read_text(written).rows() == [(*cells[:3], "1", *cells[3:])]
    assert ("why" in written) == ("why" in row)


def test_row_weights_are_honoured(cli):
    weights = [1 + at % 3 * 4 for at in range(len(RISK))]
    ends = ["" if weight == 1 else f", {{{weight}}}" for weight in weights]
    rows = (f"{r},{int(s)}{end}\n" for r, s, end in zip(RISK, SICK, ends, strict=True))
    save("@attribute risk real\n@attribute sick {0,1}\n@data\n" + "".join(rows))
    expected = phicut.optimize(SICK, RISK, sample_weight=weights).counts
    assert expected != phicut.optimize(SICK, RISK).counts
    assert phicut.optimize("sick", "risk", data="file").counts == expected
    fit = ["fit", "file", "--model", "logistic", "--resamples", "0", "--out", "model"]
    for command in (["tune", "file"], fit, ["evaluate", "model", "file"]):
        own, named = cli.json(*command), cli.json(*command, "--weight", "weight")
        assert "own weights" in own["notes"][0]
        assert own | {"notes": []} == named | {"notes": []}
    assert cli.json(*fit)["model"]["n_features"] == 1


def test_keels_lists_are_obeyed(cli):
    head = "".join(f"@attribute {name} real\n" for name in ("risk", "id"))
    head += "@attribute a {0,1}\n@attribute b {0,1}\n@inputs Risk\n@outputs a, b\n@data\n"
    save(head + "".join(f"{r},{at},{int(SICK[at])},{at % 2}\n" for at, r in enumerate(RISK)))
    fitted = cli.json("fit", "file", "--model", "logistic", "--resamples", "0", "--out", "model")
    assert fitted["model"]["n_features"] == 1
    assert [rule["label_column"] for rule in fitted["rule"]["rules"]] == ["a", "b"]
