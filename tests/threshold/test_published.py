"""Values from pROC and cutpointr, and optima found by trying every distinct score."""

import polars as pl
import pytest

import phicut


def exact(cli, path, label, score, *more):
    return cli.json("tune", path, "--label", label, "--score", score, "--method", "exact", *more)


def test_the_youden_cut_of_proc(cli, shared):
    path = shared / "formats/aSAH.converted.csv"
    result = exact(cli, path, "outcome", "s100b", "--positive", "Poor", "--metric", "youden")
    assert result["rule"]["threshold"] == 0.205


def test_the_counts_of_cutpointr(cli, shared):
    path = shared / "formats/suicide.converted.csv"
    result = exact(cli, path, "suicide", "dsi", "--metric", "youden")
    assert result["in_sample"]["counts"] == {"tp": 32, "fn": 4, "fp": 68, "tn": 428}


@pytest.mark.parametrize(
    ("file", "label", "positive", "score", "mcc", "least_flagged"),
    [
        ("aSAH.converted", "outcome", "Poor", "s100b", 0.4568, 0.52),
        ("aSAH.converted", "outcome", "Poor", "ndka", 0.2194, 13.56),
        ("aSAH.converted", "outcome", "Poor", "wfns", 0.4758, 4),
        ("suicide.converted", "suicide", "yes", "dsi", 0.5454, 6),
        ("ROCR_hiv.converted", "label", 1, "svm", 0.7211, -0.478513),
        ("ROCR_hiv.converted", "label", 1, "nn", 0.5866, -0.20787174),
        ("SF.FC.M1", "rlz.M1", 1, "NOAA", 0.6017, 0.35),
        ("SF.FC.M1", "rlz.M1", 1, "DAFFS", 0.4474, 0.534642),
        ("SF.FC.M1", "rlz.M1", 1, "NICT", 0.7011, 1),
        ("recid", "two_year_recid", 1, "logitpredprobs", 0.3838, 0.486281031987862),
        ("recid", "two_year_recid", 1, "compas_decile_score", 0.3014, 5),
        ("march_madness_women", "rd7_win_outcome", 1, "rd7_win", 0.6880, 0.26587),
    ],
)
def test_mcc_optima(cli, shared, file, label, positive, score, mcc, least_flagged):
    path = shared / f"formats/{file}.csv"
    result = exact(cli, path, label, score, "--positive", positive, "--out", "rule.json")
    assert round(result["in_sample"]["value"], 4) == mcc
    scores = pl.read_csv(path, columns=[score], infer_schema_length=None)[score].to_numpy()
    flagged = phicut.load_rule("rule.json").predict(scores) == positive
    assert scores[flagged].min() == pytest.approx(least_flagged)
