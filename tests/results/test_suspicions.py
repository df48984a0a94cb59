"""Input that may not mean what it seems to."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import binormal
from sklearn.metrics import f1_score

import phicut

FAULTS = Path(__file__).parents[1] / "samples" / "faults"


def said(y, scores, **options):
    return " ".join(phicut.evaluate(phicut.ThresholdRule(0.7), y, scores, **options).warnings)


def test_dropped_rows_are_counted_by_class(cli):
    columns = "--label", "correct", "--score", "confidence", "--resamples", 0
    tuning = "--metric", "f1", "--method", "exact", "--out", "rule.json"
    told = cli("tune", FAULTS / "detections.csv", *columns, *tuning, "--drop-missing").stderr
    assert "90 of the class 1 and 0 of the class 0" in told
    pl.read_csv(FAULTS / "detections.csv").fill_null(-0.01).write_csv("filled.csv")
    found = cli.json("evaluate", "rule.json", "filled.csv", *columns)
    y, scores = pl.read_csv("filled.csv").to_numpy().T
    flagged = scores >= phicut.load_rule("rule.json").threshold
    assert found["metrics"]["f1"] == pytest.approx(f1_score(y, flagged))
    assert found["counts"]["fn"] >= 90


def test_the_confidence_of_a_predicted_label():
    y, predicted, scores = pl.read_csv(FAULTS / "top_label.csv").to_numpy().T
    assert "No score is below 0.5" in said(y, scores)
    mended = np.where(predicted == 1, scores, 1 - scores)
    assert "below 0.5" not in said(y, mended)
    assert phicut.optimize(y, mended).value == pytest.approx(0.577, abs=5e-4)


def test_the_advice_for_a_code_leaves_out_its_rows(cli):
    columns = "--label", "sick", "--score", "level", "--resamples", 0
    told = cli("tune", FAULTS / "code_999.csv", *columns).stderr
    flags = " ".join(re.search(r"(--missing 999) and (--drop-missing)", told).groups()).split()
    rows = pl.read_csv(FAULTS / "code_999.csv")
    rows.filter(pl.col("level") != 999).write_csv("clean.csv")
    rule = cli.json("tune", "clean.csv", *columns)["rule"]
    assert cli.json("tune", FAULTS / "code_999.csv", *columns, *flags)["rule"] == rule
    Path("gaps.csv").write_text(rows.write_csv() + "1,NA\n")
    assert "any NA must then be named with --missing" in told
    assert cli.json("tune", "gaps.csv", *columns, *flags, "--missing", "NA")["rule"] == rule


@pytest.mark.parametrize("size", [300, 300_000])
@pytest.mark.parametrize("codes", [[-999], [-1], [998, 999], [5000]])
def test_codes_at_either_end(size, codes):
    y, scores = binormal(size)
    scores = 1 / (1 + np.exp(-scores))
    assert "code for missing" not in said(y, scores, n_resamples=0)
    scores[:8] = np.resize(codes, 8)
    assert f"is {codes[-1]} in {8 // len(codes)} rows" in said(y, scores, n_resamples=0)


def test_a_lump_at_zero_is_no_code():
    y, scores = binormal(300)
    assert "code for missing" not in said(y, np.where(scores < 0, 0, 100 + scores))


def test_a_cost_that_rewards_mistakes():
    y, scores = binormal(200)
    assert "a mistake costs less" in said(y, scores, metric="cost:fp=-1,fn=-5")
    assert "a mistake costs less" in said(y, scores, metric=[[0, -1], [5, 0]])
    assert "a mistake costs less" not in said(y, scores, metric="cost:fp=1,tp=-5")
