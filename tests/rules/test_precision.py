"""A cut on float32 scores decides as NumPy does, and as it does on the decimals they stand for."""

import operator
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SAMPLES

import phicut
from phicut import MultilabelRule, SegmentRule, ThresholdRule, TriageRule
from phicut._rules.parsing import parse_rule

RNG = np.random.default_rng(0)
Y = RNG.random(400) < 0.4
WIDE = (5.5 + 0.5 * Y + 0.3 * RNG.normal(size=400)).round(1)
NARROW = WIDE.astype(np.float32)
SEX = np.where(np.arange(400) % 2, "f", "m")
OPERATORS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
# The float32 of the first lies below it, and that of the second above.
CUTS = [(symbol, cut) for symbol in OPERATORS for cut in (5.7, 5.8)]
QUICK = {"n_resamples": 0}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("symbol", "cut"), CUTS)
def test_a_written_cut_decides_as_numpy_does(symbol, cut, dtype, tmp_path):
    parse_rule(f"s{symbol}{cut}").save(tmp_path / "rule.json")
    rule, scores = phicut.load_rule(tmp_path / "rule.json"), WIDE.astype(dtype)
    expected = OPERATORS[symbol](scores, cut)
    by_sex, frame = SegmentRule({"f": rule}, rule, "sex"), pl.DataFrame({"s": scores, "sex": SEX})
    assert (rule.predict(scores) == expected).all()
    assert (by_sex.predict(scores, by=SEX) == expected).all()
    in_polars = OPERATORS[symbol](frame["s"].to_numpy(), cut)  # Polars 1.35 widens float16
    for each in (rule, by_sex):
        assert (frame.select(each.to_polars())["prediction"].to_numpy() == in_polars).all()
        seen = phicut.evaluate(each, Y, scores, by=SEX, **QUICK)
        assert (seen.counts.tp, seen.counts.fp) == (expected[Y].sum(), expected[~Y].sum())
        assert seen.segments["f"].counts.tp == expected[Y & (SEX == "f")].sum()
        assert seen.rule == each


def test_a_widened_float32_is_a_float64():
    assert ThresholdRule(5.7).predict([float(np.float32(5.7))]).tolist() == [0]


def test_a_cut_that_the_type_cannot_hold_is_not_rounded():
    scores = np.array([-np.inf, 0, 1], np.float16)
    assert ThresholdRule(1e-10).predict(scores).tolist() == [0, 0, 1]
    assert ThresholdRule(-1e10).predict(scores).tolist() == [0, 1, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_database_decides_as_numpy_does(database, dtype):
    if database.dialect == "sqlite" and dtype is np.float32:
        return  # it has no such type
    scores = np.array([5.6, 5.7, 5.8, 5.9, np.float32(5.7), np.float32(5.8)], dtype)
    for dialect in (database.dialect, "ansi"):
        sql = ", ".join(parse_rule(f"s{s}{cut}").to_sql(dialect=dialect) for s, cut in CUTS)
        found = np.transpose(database.select(sql, pl.DataFrame({"s": scores})))
        assert (found == [OPERATORS[symbol](scores, cut) for symbol, cut in CUTS]).all()


def test_other_results_are_those_of_the_decimals():
    def figures(scores):
        zones = phicut.evaluate(TriageRule(5.7, 6.1), Y, scores, n_resamples=20)
        rivals = {"old": scores, "new": -WIDE}
        rules = {"old": ThresholdRule(5.7), "new": ThresholdRule(-5.7, "lower")}
        priced = phicut.evaluate(ThresholdRule(5.7), Y, scores, costs={"fp": 1, "fn": 3}, **QUICK)
        watch = phicut.monitor(ThresholdRule(5.7), Y, scores, scores, n_resamples=20)
        compared = phicut.compare(Y, rivals, rules=rules, **QUICK).results["old"]
        shares = [round(share, 12) for share in watch.decisions.values()]  # summed from estimates
        return zones.counts, zones.interval, priced.value, shares, compared.counts

    assert figures(NARROW) == figures(WIDE) == figures(WIDE.astype(np.float16))


@pytest.mark.parametrize("source", ["pandas", "polars", "file"])
def test_each_label_is_compared_in_its_own_type(source, tmp_path):
    rule = MultilabelRule(
        tuple(ThresholdRule(5.7, score_column=s, label_column=y) for s, y in ("ay", "bz"))
    )
    columns = {"a": NARROW, "b": WIDE, "y": Y, "z": Y}
    data = (pd if source == "pandas" else pl).DataFrame(columns)
    assert ((WIDE >= 5.7) == rule.predict(data).T).all()
    if source == "file":
        data.write_parquet(data := tmp_path / "rows.parquet")
    seen = phicut.evaluate(rule, data=data, **QUICK)
    assert [each.counts.tp for each in seen.per_class.values()] == [(WIDE[Y] >= 5.7).sum()] * 2
    assert seen.rule == rule


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
def test_the_commands_decide_a_narrow_column_with_gaps(cli, suffix):
    frame = pd.DataFrame({"y": Y * 1, "s": np.append(NARROW[1:], np.float32("nan"))})
    frame["t"] = Y * 2.0
    frame.to_stata("rows.dta", write_index=False) if suffix == "dta" else frame.to_parquet(
        "rows.parquet"
    )
    for text, expected in (("s>=5.7", WIDE[1:] >= 5.7), ("s>5.8", WIDE[1:] > 5.8)):
        counts = cli.json("evaluate", text, f"rows.{suffix}", "--label=y", "--drop-missing")[
            "counts"
        ]
        decided = cli.json("apply", text, f"rows.{suffix}", "--out=decided.csv")["decisions"]
        assert counts["tp"] + counts["fp"] == decided["1"] == expected.sum()
    compared = cli.json(
        "compare", f"rows.{suffix}", "--label=y", "--rule=s>=5.7", "--score=t", "--drop-missing"
    )
    assert str(compared).count(f"'tp': {(WIDE[1:] >= 5.7)[Y[:-1]].sum()},")


@pytest.mark.parametrize("by", [None, SEX])
@pytest.mark.parametrize("way", [1, -1])
def test_a_step_on_float32_is_that_on_the_decimals(way, by):
    asked = {"step": 0.1, "by": by, "direction": "higher" if way > 0 else "lower", **QUICK}
    for shift in (0, 0.1, 0.2, 0.3):
        wide = way * (WIDE + shift).round(1)
        found, expected = (
            phicut.tune(Y, s, method="exact", **asked) for s in (wide.astype("f"), wide)
        )
        assert (found.rule, found.in_sample.counts) == (expected.rule, expected.in_sample.counts)


@pytest.mark.parametrize("widened", [False, True])
@pytest.mark.parametrize(
    "asked", [{}, {"method": "exact"}, {"constraints": "specificity>=0.8", "guarantee": True}]
)
def test_a_tuned_rule_gets_its_counts_on_neighbouring_floats(asked, widened):
    for start in range(4):
        steps = start + np.round(WIDE * 10).astype(np.uint32)
        scores = (np.float32(0.9).view(np.uint32) + steps).view(np.float32)
        tuned = phicut.tune(Y, scores.astype(float) if widened else scores, n_resamples=20, **asked)
        flagged, counts = tuned.rule.predict(scores), tuned.in_sample.counts
        assert (flagged[Y].sum(), flagged[~Y].sum()) == (counts.tp, counts.fp)


def test_an_earlier_file_keeps_its_comparison_when_saved_again(tmp_path):
    old = phicut.load_rule(SAMPLES / "rule-v1-threshold.json")
    old.save(tmp_path / "rule.json")
    again, score = phicut.load_rule(tmp_path / "rule.json"), np.float32([0.205])
    assert again == old != replace(old, compare_in="column")
    assert again.predict(score).tolist() == ["Good"]
    assert replace(old, compare_in="column").predict(score).tolist() == ["Poor"]
