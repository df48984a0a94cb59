"""`evaluate` with a fixed capacity: its figures, and their intervals."""

import numpy as np
import polars as pl
import pytest
from helpers import covers
from oracle import ranks_by_hand
from scipy.special import expit

import phicut
from phicut import metrics
from phicut._rules.risks import RiskCurve

RULE = phicut.ThresholdRule(0.987)
BY_COSTS = phicut.CostRule(RiskCurve((0, 1), (0, 1)), fp=20, fn=None)
MONTH = np.arange(1200) % 3


def draw(rng):
    risks = expit(2.5 * rng.normal(size=1200) - 3 + MONTH / 2)
    return rng.random(1200) < risks, risks, np.exp(rng.normal(4, 0.5, 1200))


def counts(y, flagged):
    return [np.sum(own) for own in (y & flagged, ~y & flagged, y & ~flagged, ~y & ~flagged)]


Y, S, AMOUNT = draw(np.random.default_rng(0))
QUEUE = np.array([bool(rank) for rank in ranks_by_hand(S, 30, MONTH)])


@pytest.mark.slow
@pytest.mark.parametrize("rule", [RULE, BY_COSTS])
def test_the_intervals_cover_and_are_no_wider_than_they_need_be(rule):
    rng, totals, found = np.random.default_rng(1), [], []
    for run in range(1000):
        y, risks, amounts = draw(rng)
        asked = {"top": 30, "per": MONTH} | ({"costs": {"fn": amounts}} if rule != RULE else {})
        flagged = rule.predict(risks, **asked) == 1
        totals.append([*counts(y, flagged), np.where(flagged, 20 * ~y, amounts * y).mean()])
        if run < 120:
            found.append(phicut.evaluate(rule, y, risks, n_resamples=300, **asked))
    *usual, cost = np.mean(totals, axis=0)
    truths = {name: metrics.get(name)(*usual) for name in ("precision", "recall", "mcc", "lift")}
    for name, truth in (truths | ({"cost": cost} if rule != RULE else {})).items():
        values = [seen.metrics[name] for seen in found]
        assert covers([seen.intervals[name] for seen in found], truth, values, slack=1.05), name


def test_it_measures_the_queue_and_describes_it(tmp_path):
    days = np.datetime64("2025-01-01") + 31 * MONTH + np.arange(1200) % 20
    frame = pl.DataFrame({"y": Y, "s": S, "day": days})
    frame.write_csv(tmp_path / "rows.csv")
    for data in frame, frame.to_pandas(), frame.lazy(), tmp_path / "rows.csv":
        seen = phicut.evaluate(RULE, "y", "s", top=30, per="day", every="month", data=data)
        assert list(seen.counts) == counts(Y, QUEUE)
    assert seen.intervals["flag_rate"] == pytest.approx((0.075, 0.075))
    assert seen.to_dict()["capacity"] == {"top": 30, "per": "day", "every": "month"}
    page = seen.to_html()
    assert "at most 30 rows in each month of day" in str(seen)
    assert "0.987" not in str(seen) + page[: page.index("<figure") if "<figure" in page else None]
    assert "as SQL" not in page


@pytest.mark.parametrize("few", [1, 7])
def test_a_few_flags_among_many_rows_are_counted(few):
    rng = np.random.default_rng(0)
    y, scores = rng.random(20_000) < 0.5, rng.permutation(20_000)
    expected, cut = counts(y, scores < few), phicut.ThresholdRule(few - 1, "lower")
    assert list(phicut.evaluate(cut, y, scores, top=few).counts) == expected
    assert list(phicut.evaluate(cut, y, scores, costs={"fp": 1, "fn": 9}).counts) == expected


def test_what_a_rule_was_tuned_for_does_not_bind_the_queue():
    rule = phicut.tune(Y, S, metric="precision", constraints="recall>=0.95").rule
    seen = phicut.evaluate(rule, Y[1:], S[1:], top=30)
    assert (seen.constraints, seen.passed) == ((), True)


def test_a_segment_that_is_a_period_has_a_fixed_number_of_flags():
    by_month = phicut.evaluate(RULE, Y, S, top=30, per=MONTH, by=MONTH).segments
    assert list(by_month[1].counts) == counts(Y[MONTH == 1], QUEUE[MONTH == 1])
    assert by_month[1].intervals["flag_rate"] == pytest.approx((0.075, 0.075))
    half = phicut.evaluate(RULE, Y, S, top=30, per=MONTH, by=np.arange(1200) < 600).segments[True]
    # Each of the 90 flags falls in this half by the toss of a coin.
    assert np.ptp(half.intervals["flag_rate"]) == pytest.approx(3.92 * 22.5**0.5 / 600, rel=0.15)


def test_a_reviewed_queue_gives_its_precision_and_an_audit_the_rest():
    asked = {"top": 30, "per": MONTH, "partial_labels": True}
    seen = phicut.evaluate(RULE, np.where(QUEUE, Y, np.nan), S, **asked)
    assert seen.metrics["precision"] == pytest.approx(Y[QUEUE].mean())
    assert np.isnan([seen.metrics["recall"], seen.metrics["lift"]]).all()
    audited = phicut.evaluate(
        RULE, np.where(QUEUE | (np.arange(1200) < 300), Y, np.nan), S, **asked
    )
    low, high = audited.intervals["recall"]
    assert low < QUEUE[Y].mean() < high < low + 0.3


def test_copies_of_rows_in_one_group_narrow_nothing():
    once = phicut.evaluate(RULE, Y, S, top=90).intervals["precision"]
    groups = np.repeat(np.arange(1200), 4)
    copied = phicut.evaluate(RULE, Y[groups], S[groups], top=360, groups=groups)
    assert copied.intervals["precision"] == pytest.approx(once, abs=0.02)


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({"sample_weight": AMOUNT}, "with weights"),
        ({"label_chance": np.full(1200, 0.5)}, "label_chance"),
        ({"prevalence": 0.01}, "prevalence"),
        ({"interval": "wilson"}, "interval"),
        ({"guarantee": True, "constraints": "recall>=0.1"}, "guarantee"),
        ({"every": "month"}, "per"),
        ({"per": np.where(Y, np.nan, 1)}, "per"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(asked, named):
    with pytest.raises(phicut.InputError, match=named):
        phicut.evaluate(RULE, Y, S, top=30, **asked)


def test_the_command_gives_no_sql_for_a_queue(cli):
    pl.DataFrame({"y": Y, "s": S}).write_csv("rows.csv")
    asked = "evaluate", "s>=0.5", "rows.csv", "--label", "y", "--top", "9"
    assert "--sql cannot be used with --top" in cli(*asked, "--sql", "duckdb", status=2).stderr


def test_tuning_for_lift_needs_a_floor():
    assert "first few rows" in str(phicut.tune(Y, S, metric="enrichment"))
    tuned = phicut.tune(Y, S, metric="lift", constraints="flag_rate>=0.1")
    assert "first few rows" not in str(tuned)
    rule = phicut.optimize(Y, S, metric="recall", constraints="lift>=3").rule
    lifts = np.cumsum(Y[np.argsort(-S)]) / np.arange(1, 1201) / Y.mean()
    assert Y[rule.predict(S) == 1].sum() == np.cumsum(Y[np.argsort(-S)])[lifts >= 3].max()
