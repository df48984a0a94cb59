"""A file of SPSS, Stata or SAS means what it means in that package."""

import struct
from datetime import date, datetime
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
from table_files import BEST, RISK, SICK, TUNE, read, save

FRAME = pd.DataFrame({"sick": SICK * 1.0, "risk": RISK})
LEAP_DAY = date(2024, 2, 29)
SPSS_DAYS, DAYS = ((LEAP_DAY - epoch).days for epoch in (date(1582, 10, 14), date(1960, 1, 1)))


@pytest.mark.parametrize(
    ("kind", "shown", "stored", "meant"),
    [
        ("sav", "DTIME11", 180755, 180755),
        ("sav", "TIME8", -90000.5, -90000.5),
        ("sav", "EDATE10", SPSS_DAYS * 86400, LEAP_DAY),
        ("sav", "MOYR8", SPSS_DAYS * 86400, LEAP_DAY),
        ("sav", "DATETIME20", SPSS_DAYS * 86400 + 61, datetime(2024, 2, 29, 0, 1, 1)),
        ("dta", "%tdDD/NN/CCYY", DAYS, LEAP_DAY),
        ("dta", "%tcCCYY-NN-DD_HH:MM", DAYS * 864e5 + 6e4, datetime(2024, 2, 29, 0, 1)),
        ("dta", "%tcHH:MM:SS", 180755e3, 180755),
        ("dta", "%tm", -1, date(1959, 12, 1)),
        ("dta", "%tq", 257, date(2024, 4, 1)),
        ("dta", "%tw", 53, date(1961, 1, 8)),
        ("dta", "%ty", 2024, 2024),
        ("xport", "TIME8.", 180755, 180755),
        ("xport", "DDMMYYP10.", DAYS, LEAP_DAY),
        ("xport", "DATETIME20.", DAYS * 86400, datetime(2024, 2, 29)),
    ],
)
def test_dates_and_durations(cli, kind, shown, stored, meant):
    frame = pd.DataFrame({"t": [float(stored), None], "n": [1.0, 2.0]})
    getattr(pyreadstat, f"write_{kind}")(frame, "f", variable_format={"t": shown})
    assert read("f")["t"].to_list() == [meant, None]


def weighted(counts):
    """Text takes several of the places among which the header gives the weight's."""
    cells = {"note": "x" * 20, "y": [1.0, 1, 0, 0], "s": [1.0, 0, 1, 0], "n": counts, "z": 1.0}
    pyreadstat.write_sav(pd.DataFrame(cells), "f", column_labels={"y": "The outcome"})
    content = bytearray(Path("f").read_bytes())
    struct.pack_into("=i", content, 76, 6)
    return save(bytes(content))


def test_weight_by_counts_rows(cli):
    judge = "evaluate", "s>=0.5", weighted([90.0, 10, 20, 880]), "--label", "y"
    own, named = cli.json(*judge), cli.json(*judge, "--weight", "n", "--weight-kind", "frequency")
    assert "(WEIGHT BY), as the column 'n'" in own.pop("notes")[0]
    named.pop("notes", None)
    assert own == named
    assert "0.842" in cli(*judge).stdout
    error = cli.error(*judge, "--top", "2")
    assert "WEIGHT OFF" in error
    assert "--weight" not in error


def test_weights_that_are_not_whole_are_importance_weights(cli):
    judge = "evaluate", "s>=0.5", weighted([0.9, 0.1, 0.2, 8.8]), "--label", "y"
    assert cli.json(*judge) | {"notes": 0} == cli.json(*judge, "--weight", "n") | {"notes": 0}


@pytest.mark.parametrize("positive", ["Yes", "yes", "2"])
def test_the_positive_class_is_a_code_or_its_label(cli, positive):
    meanings = {"sick": {1: "No", 2: "Yes"}}
    pyreadstat.write_sav(FRAME.assign(sick=SICK + 1.0), "f", variable_value_labels=meanings)
    tuned = cli.json("tune", "f", *TUNE, "--positive", positive, "--out", "rule")
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    assert cli.json("evaluate", "rule", "f")["counts"] == BEST.counts.to_dict()


def test_several_positive_grades_may_be_named_by_their_labels(cli):
    meanings = {"sick": {0: "none", 1: "mild", 2: "severe"}}
    frame = FRAME.assign(sick=SICK * ([1.0, 2.0] * 20))
    pyreadstat.write_sav(frame, "f", variable_value_labels=meanings)
    tuned = cli.json("tune", "f", *TUNE, "--positive", "mild", "--positive", "severe")
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()


@pytest.mark.parametrize("sites", [[1, 2], ["North", "South"]])
@pytest.mark.parametrize(
    "making", [("tune", *TUNE, "--by"), ("fit", *TUNE[:2], "--model", "logistic", "--category")]
)
def test_rules_and_models_know_a_column_by_codes_or_labels(cli, sites, making):
    frame = FRAME.assign(site=[1.0, 2.0] * 20, risk=FRAME.risk + [0, 1] * 20)
    pyreadstat.write_sav(frame, "f", variable_value_labels={"site": {1: "North", 2: "South"}})
    frame.assign(site=sites * 20).to_csv("plain", index=False)
    cli(making[0], "plain", *making[1:], "site", "--out", "made")
    for name in ("f", "plain"):
        cli("apply", "made", name, "--out", f"{name}.csv")
    assert read("f.csv")[:, 3:].equals(read("plain.csv")[:, 3:])


@pytest.mark.parametrize(
    ("kind", "how"),
    [
        ("xport", {"file_format_version": 5}),
        ("xport", {"file_format_version": 8}),
        ("por", {}),
        ("sav", {}),
        ("sav", {"row_compress": True}),
        ("sav", {"compress": True}),
        ("dta", {}),
    ],
)
def test_a_file_is_read_whole_or_not_at_all(cli, kind, how):
    getattr(pyreadstat, f"write_{kind}")(FRAME.assign(other=1.5), "f", **how)
    assert cli.json("tune", "f", *TUNE)["in_sample"]["counts"] == BEST.counts.to_dict()
    content = Path("f").read_bytes()
    for lost in (160, 163, 168, 320, 328):
        assert "cut short" in cli.error("tune", save(content[:-lost]), *TUNE)
