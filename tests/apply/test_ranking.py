"""`apply --top`, against sorting by hand."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from oracle import ranks_by_hand

import phicut
from phicut._data import table as tables
from phicut._rules.risks import RiskCurve

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "date": np.datetime64("2024-12-01") + RNG.integers(64, size=900),
        "risk": RNG.random(900).round(2),
        "amount": RNG.integers(1, 50, 900),
    }
)
MONTH = FRAME["date"].dt.month()
BY_MONTH = "--per", "date", "--every", "month"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 70)


@pytest.mark.parametrize("top", [1, 40, 1000])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(("rule", "sign"), [("risk>=2", 1), ("risk<=0", -1)])
def test_the_ranks_are_those_of_sorting(cli, rule, sign, suffix, top):
    getattr(FRAME, f"write_{suffix}")(f"live.{suffix}")
    cli("apply", rule, f"live.{suffix}", "--top", str(top), *BY_MONTH, "--out", "out.parquet")
    found = pl.read_parquet("out.parquet")
    assert found["rank"].to_list() == ranks_by_hand(sign * FRAME["risk"], top, MONTH)
    assert (found["prediction"] == 1).equals(found["rank"].is_not_null())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_dates_need_the_length_of_a_period_and_months_do_not(cli, suffix):
    rows = FRAME.with_columns(y=FRAME["amount"] % 2, month=FRAME["date"].dt.strftime("%Y-%m"))
    getattr(rows, f"write_{suffix}")(file := f"live.{suffix}")
    asked = "risk>=2", file, "--top", "40", "--per"
    assert "--every month" in cli.error("apply", *asked, "date", "--out", "out.csv")
    assert "--every month" in cli.error("evaluate", *asked, "date", "--label", "y")
    with pytest.raises(phicut.InputError, match="every='month'"):
        phicut.evaluate(phicut.ThresholdRule(2), "y", "risk", top=40, per="date", data=rows)
    cli("apply", *asked, "month", "--out", "out.parquet")
    assert pl.read_parquet("out.parquet")["rank"].to_list() == ranks_by_hand(
        rows["risk"], 40, MONTH
    )


def test_a_cost_rule_leaves_room_unused_rather_than_lose(cli):
    curve = RiskCurve((0, 1), (0, 1))
    phicut.CostRule(curve, fp=100, fn="amount", score_column="risk").save("rule.json")
    FRAME.write_parquet("live.parquet")
    cli("apply", "rule.json", "live.parquet", "--top", "40", *BY_MONTH, "--out", "out.parquet")
    gains = FRAME["risk"] * (FRAME["amount"] + 100) - 100
    expected = ranks_by_hand([gain if gain >= 0 else None for gain in gains], 40, MONTH)
    assert pl.read_parquet("out.parquet")["rank"].to_list() == expected
    assert 80 < sum(map(bool, expected)) < 120


def test_rows_with_no_score_or_period_are_blank_and_ties_are_said(cli):
    rows = b"week,risk\n1,5\n1,\n,9\n1,7\n2,1\n1,5\n"
    asked = "apply", "risk>=6", "-", "--top", "2", "--per", "week"
    counts = json.loads(cli(*asked, "--out", "out.csv", "--json", stdin=rows).stdout)
    expected = "week,risk,prediction,rank\n1,5,1,2\n1,,,\n,9,,\n1,7,1,1\n2,1,1,1\n1,5,0,\n"
    assert Path("out.csv").read_text() == expected
    assert (counts["n_blank"], counts["decisions"]) == (2, {"0": 1, "1": 3})
    assert "In 1 period, rows tie" in counts["warnings"][0]
    piped = cli(*asked, stdin=rows)
    assert piped.stdout == expected
    assert "for want of a period" in piped.stderr


def test_a_model_ranks_by_its_score_and_evaluate_agrees(cli):
    labelled = FRAME.with_columns(y=pl.col("risk") + RNG.random(900) > 1.3)
    labelled.write_csv("rows.csv")
    asked = "--label", "y", "--ignore", "date", "--model", "logistic"
    cli("fit", "rows.csv", *asked, "--out", "model.skops")
    cli("apply", "model.skops", "rows.csv", "--top", "30", *BY_MONTH, "--out", "out.csv")
    found = pl.read_csv("out.csv", infer_schema_length=None)
    assert found["rank"].to_list() == ranks_by_hand(found["score"], 30, MONTH)
    seen = cli("evaluate", "model.skops", "rows.csv", "--top", "30", *BY_MONTH, "--json").stdout
    assert json.loads(seen)["metrics"]["precision"] == found.drop_nulls("rank")["y"].mean()


def test_a_column_called_rank_is_not_replaced(cli):
    FRAME.rename({"amount": "rank"}).write_csv("live.csv")
    asked = "apply", "risk>=0.5", "live.csv", "--top", "3"
    assert "--rank-name" in cli(*asked, status=2).stderr
    assert cli(*asked, "--rank-name", "place").stdout.startswith("date,risk,rank,prediction,place")
