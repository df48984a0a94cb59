"""`predict` with a fixed capacity, against sorting by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import AWKWARD, SAMPLES, binormal
from oracle import ranks_by_hand
from sklearn.linear_model import LogisticRegression

import phicut
from phicut._rules.risks import RiskCurve

Y, S = binormal(300)
MONTH = np.array(["Jan", "Feb", "Mar"])[
    np.random.default_rng(1).choice(3, 300, p=[0.6, 0.38, 0.02])
]


@pytest.mark.filterwarnings("ignore:.*tie for the last place")
@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("kind", [*AWKWARD, "unsigned"])
def test_the_first_rows_of_each_period_are_flagged_whatever_the_cut(kind, direction):
    scores = np.abs(S * 9).astype(np.uint8) if kind == "unsigned" else AWKWARD[kind](S)
    rule = phicut.ThresholdRule(None, direction, "yes", "no")
    keys = [score if direction == "higher" else -score for score in scores.tolist()]
    for per in None, MONTH:
        expected = ["yes" if rank else "no" for rank in ranks_by_hand(keys, 20, per)]
        assert rule.predict(scores, top=20, per=per).tolist() == expected


def test_a_tie_at_the_edge_is_said_and_no_other():
    rule = phicut.ThresholdRule(0)
    with pytest.warns(UserWarning, match="tie for the last place"):
        assert rule.predict([1, 2, 3, 2], top=2).tolist() == [0, 1, 1, 0]
    assert rule.predict([1, 2, 1, 2], top=2).tolist() == [0, 1, 0, 1]
    assert rule.predict([], top=2).tolist() == []


def test_a_cost_rule_ranks_by_gain_and_flags_no_loss():
    rule = phicut.CostRule(RiskCurve((0, 1), (0, 1)), fp=10, fn=None, min_gain=1e6)
    risks, costs = [0.9, 0.2, 0.5, 0.1], {"fn": [10, 1000, 5, 200]}  # gains: 8, 192, -2.5, 11
    assert rule.predict(risks, costs=costs, top=2).tolist() == [0, 1, 0, 1]
    assert rule.predict(risks, costs=costs, top=4).tolist() == [1, 1, 0, 1]


@pytest.mark.parametrize("positive", [False, True])
def test_a_model_flags_its_likeliest_rows(positive, tmp_path):
    X = S[:, None]
    model = phicut.PlugInClassifier(LogisticRegression(), pos_label=positive).fit(X, Y)
    expected = [bool(rank) for rank in ranks_by_hand(S if positive else -S, 9, MONTH)]
    model.save(tmp_path / "model.skops")
    for each in model, phicut.load_model(tmp_path / "model.skops"):
        assert (each.predict(X, top=9, per=MONTH) == positive).tolist() == expected


HOURS = pd.Series(pd.date_range("2025-01-01", periods=300, freq="h"))


def test_each_day_is_a_period():
    assert phicut.ThresholdRule(0).predict(range(300), top=1, per=HOURS.dt.floor("D")).sum() == 13


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({"top": 0}, "whole number"),
        ({"top": 0.1}, "whole number"),
        ({"per": MONTH}, "needs top"),
        ({"top": 5, "per": "month"}, "Pass the column"),
        ({"top": 5, "per": MONTH[1:]}, "299 rows"),
        ({"top": 5, "per": [None, *MONTH[1:]]}, "per is missing"),
        ({"top": 5, "per": pd.Series(MONTH)[::-1]}, "order"),
        ({"top": 5, "per": HOURS}, "times of day"),
        ({"top": 5, "per": HOURS.to_numpy("datetime64[ns]")}, "times of day"),
        ({"top": 5, "per": HOURS.dt.tz_localize("UTC")}, "times of day"),
    ],
)
def test_what_is_unclear_is_refused(asked, told):
    with pytest.raises(phicut.InputError, match=told):
        phicut.ThresholdRule(0).predict(pd.Series(S), **asked)


def test_rules_with_no_one_order_refuse_it():
    by_segment = phicut.SegmentRule({"Jan": phicut.ThresholdRule(1)}, phicut.ThresholdRule(0))
    three = phicut.load_rule(SAMPLES / "rule-v3-multiclass.json")
    for call in (
        lambda: phicut.TriageRule(0, 1).predict(S, top=5),
        lambda: by_segment.predict(S, by=MONTH, top=5),
        lambda: three.predict(np.eye(3), top=1),
        lambda: phicut.evaluate(three, [0, 1, 2], np.eye(3), top=1),
        lambda: phicut.evaluate(by_segment, Y, S, by=MONTH, top=5),
    ):
        with pytest.raises(phicut.InputError, match="top= cannot be used"):
            call()


def test_a_queue_is_not_compared_with_flagging_every_row():
    rng = np.random.default_rng(0)
    y = rng.random(500) < 0.2
    scores = rng.normal(2 * y)
    seen = phicut.evaluate(phicut.ThresholdRule(1), y, scores, top=50, metric="recall")
    assert not any("about as well" in warning for warning in seen.warnings)


@pytest.mark.parametrize("form", ["2025-01-0{} {}:00", "2025-01-0{}T{}:00Z", "{}/1/2025 {}"])
def test_times_of_day_are_no_periods_as_text_either(form):
    rule, scores = phicut.ThresholdRule(0.5), [0.6, 0.9, 0.8, 0.7]
    midnights = [form.format(day, "00:00") for day in (1, 1, 2, 2)]
    assert rule.predict(scores, top=1, per=midnights).tolist() == [0, 1, 1, 0]
    with pytest.raises(phicut.InputError, match="times of day"):
        rule.predict(scores, top=1, per=[form.format(1, f"09:0{at}") for at in range(4)])


@pytest.mark.parametrize("per_second", [1, 1000])
def test_unix_times_are_no_periods_until_they_are_cut(per_second):
    rule, (y, scores) = phicut.ThresholdRule(0.5), binormal(144, 0.3)
    times = (1_735_689_600 + 1200 * np.arange(144)) * per_second
    with pytest.raises(phicut.InputError, match="times of day"):
        rule.predict(scores, top=3, per=times)
    with pytest.raises(phicut.InputError, match="every="):
        phicut.evaluate(rule, y, scores, top=3, per=times)
    seen = phicut.evaluate(rule, y, scores, top=3, per=times, every="day", n_resamples=0)
    assert seen.metrics["flag_rate"] == pytest.approx(6 / 144)
    assert rule.predict(scores, top=3, per=times[0] + np.arange(144) % 4).sum() == 12
