"""Scores that run backwards or turn are stopped, and sound or noisy ones are not."""

import contextlib
import shlex

import numpy as np
import polars as pl
import pytest
from helpers import binormal
from scipy.special import expit

import phicut

Y, S = binormal(600, 0.3)
SITE, COSTS = np.arange(len(Y)) % 2, {"fp": 1, "fn": 4}
CALLS = {
    "tune": phicut.tune,
    "costs": lambda y, s, **kw: phicut.tune(y, s, costs=COSTS, **kw),
    "by": lambda y, s, **kw: phicut.tune(y, s, by=SITE, **kw),
    "pair": lambda y, s, **kw: phicut.tune(y, np.c_[expit(-s), expit(s)], **kw),
    "triage": lambda y, s, **kw: phicut.triage(y, s, max_undecided=0.1, **kw),
    "compare": lambda y, s, **kw: phicut.compare(y, {"a": s, "b": s + SITE}, **kw),
    "compare costs": lambda y, s, **kw: phicut.compare(y, {"a": s, "b": s * 2}, costs=COSTS, **kw),
}


def drawn(log_odds, n, seed=0):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=n)
    return rng.random(n) < expit(log_odds(scores)), scores


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_backward_score_stops_unless_a_direction_is_given(call):
    with pytest.raises(phicut.InputError, match=r"class, True, clearly have lower.*direction="):
        call(Y, -S, n_resamples=0)
    assert "tend to" not in str(call(Y, -S, direction="lower", n_resamples=0))
    with pytest.warns(UserWarning, match="tend to have lower"):
        call(Y, -S, direction="higher", n_resamples=0)


@pytest.mark.filterwarnings("ignore:The positives tend")
def test_segments_that_each_run_forwards_are_not_stopped():
    rich = np.random.default_rng(1).random(len(Y)) < np.where(Y, 0.9, 0.1)
    with pytest.raises(phicut.InputError, match="clearly have lower"):
        phicut.tune(Y, S - 10 * rich)
    assert phicut.tune(Y, S - 10 * rich, by=rich, n_resamples=0).in_sample.value > 0.7


def test_optimize_only_warns():
    with pytest.warns(UserWarning, match="tend to have lower"):
        assert phicut.optimize(Y, -S).rule.direction == "higher"


def test_the_remedy_for_one_backward_rival_can_be_pasted(cli):
    weak = np.random.default_rng(1).normal(size=len(Y)) + 0.7 * Y
    pl.DataFrame({"y": Y, "serum albumin": -S, "weak": weak}).write_csv("d.csv")
    command = "compare", "d.csv", "--label", "y", "--score", "serum albumin", "--score", "weak"
    remedy = cli.error(*command).partition(", give ")[2].partition(". ")[0]
    assert cli.json(*command, *shlex.split(remedy))["best"] == "serum albumin"


def test_the_remedy_for_two_swapped_columns_works():
    swapped = np.c_[expit(S), expit(-S)]
    with pytest.raises(phicut.InputError, match=r"classes=\[1, 0\]"):
        phicut.tune(Y * 1, swapped)
    assert phicut.tune(Y * 1, swapped, classes=[1, 0], n_resamples=0).in_sample.value > 0.5


@pytest.mark.filterwarnings("ignore:The positives tend")
@pytest.mark.parametrize("design", ["groups", "weights"])
def test_noise_is_not_taken_for_a_backward_score_where_rows_count_for_less(design):
    """As independent rows, about a third of these samples would be clearly backward."""
    rng, quick = np.random.default_rng(0), {"method": "exact", "n_resamples": 0}
    for _ in range(15):
        y, s, copies = np.arange(30) % 2, rng.normal(size=30), np.arange(3000) // 100
        if design == "groups":
            phicut.tune(y[copies], s[copies], groups=copies, **quick)
        else:
            weights = np.where(np.arange(3000) % 100, 1e-6, 1)
            phicut.tune(y[copies], s[copies], sample_weight=weights, **quick)


def test_labels_in_another_coding_stop_an_evaluation():
    rule = phicut.ThresholdRule(1)
    with pytest.raises(phicut.InputError, match="coded in another way"):
        phicut.evaluate(rule, Y + 1, S)
    with pytest.warns(UserWarning, match="taken for it"):
        assert phicut.evaluate(rule, 2 - Y, S).counts == phicut.evaluate(rule, Y, S).counts


@pytest.mark.parametrize(("sign", "level"), [(1, "high"), (-1, "low")])
def test_risk_that_turns_stops_the_curve_and_is_named_by_tune(sign, level):
    y, s = drawn(lambda s: sign * (2 * s**2 - 3), 1000)
    for needs_a_curve in (phicut.calibrate, CALLS["costs"]):
        with pytest.raises(phicut.InputError, match="No monotone curve fits") as error:
            needs_a_curve(y, s)
    centre = float(str(error.value).partition("distance from ")[2].split()[0])
    risks = phicut.calibrate(y, abs(s - centre)).predict([0, 2])
    assert risks == pytest.approx(expit(sign * np.array([-3, 5])), abs=0.06)
    assert f"Risk is {level} at both ends" in str(phicut.tune(y, s, n_resamples=0).warnings)


@pytest.mark.parametrize(
    ("log_odds", "n", "runs"),
    [
        (lambda s: 0 * s - 1, 300, 20),
        (lambda s: np.maximum(3 * s - 4, -2), 2000, 10),
        (lambda s: 2 * s - 2 + 0.5 * np.sin(6 * s), 300_000, 1),
        (lambda s: 0.05 * s**2 - 2, 300_000, 1),
    ],
    ids=["noise", "flat, then rising", "wiggles", "a slight dip"],
)
def test_noise_and_trifling_turns_are_calibrated(log_odds, n, runs):
    for seed in range(runs):
        assert 0 < phicut.calibrate(*drawn(log_odds, n, seed)).predict(0) < 0.5


@pytest.mark.parametrize(
    ("log_odds", "n_segments", "apart", "named"),
    [
        (lambda s, by: 2 * s - 1, 2, 6, None),
        (lambda s, by: np.where(by == 1, 2 * s**2 - 3, 4 * s), 4, 0, "in the segment '1'"),
        (lambda s, by: 2 * s**2 - 3, 150, 0, "these scores:"),
    ],
    ids=["only together", "in one", "in many small ones"],
)
def test_a_turn_is_sought_within_the_segments(log_odds, n_segments, apart, named):
    by = np.arange(3000) % n_segments
    y, s = drawn(lambda s: log_odds(s, by), len(by))
    with pytest.raises(phicut.InputError, match=named) if named else contextlib.nullcontext():
        phicut.calibrate(y, s + apart * by, by=by)


def test_no_prevalence_is_given_for_scores_that_clearly_fit_no_mixture():
    y, s = binormal(20_000, 0.3)
    with pytest.raises(phicut.InputError, match="fit no mixture"):
        phicut.estimate_prevalence(y, s, s / 2 + 0.5)
