import numpy as np
import polars as pl
import pytest
from helpers import AWKWARD, binormal, covers
from scipy import optimize, special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import phicut
from phicut._data import sources
from phicut._stats import distributions

Y, S = binormal(6000, 0.2)
P = special.expit(1.5 * S - 2)
W = np.random.default_rng(1).integers(0, 4, len(Y))


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("weights", [None, W], ids=["plain", "weighted"])
def test_auc_is_scikit_learns(kind, weights):
    scores = AWKWARD[kind](S)
    expected = metrics.roc_auc_score(Y, stats.rankdata(scores), sample_weight=weights)
    tuned = phicut.tune(Y, scores, sample_weight=weights, n_resamples=0)
    assert (tuned.auc, tuned.auc_error) == (pytest.approx(expected, abs=1e-12), 0)
    rule = phicut.ThresholdRule(1, "lower")
    seen = phicut.evaluate(rule, Y, scores, sample_weight=weights, n_resamples=0)
    assert seen.auc == pytest.approx(1 - expected, abs=1e-12)


def test_frequencies_are_repeated_rows_and_a_group_of_copies_is_one_row():
    def interval(*rows, **options):
        return phicut.tune(*rows, n_resamples=0, **options).auc_interval

    repeated = interval(Y.repeat(W), S.repeat(W))
    assert interval(Y, S, sample_weight=W, weight_kind="frequency") == pytest.approx(repeated)
    grouped = interval(Y.repeat(3), S.repeat(3), groups=np.arange(len(Y)).repeat(3))
    assert grouped == pytest.approx(interval(Y, S), abs=1e-5)


@pytest.mark.slow
def test_the_interval_allows_for_importance_weights():
    intervals = []
    for seed in range(200):
        y, scores = binormal(600, 0.4, seed)
        weights = np.random.default_rng(seed + 1000).exponential(size=600)
        tuned = phicut.tune(y, scores - y, sample_weight=weights, n_resamples=0)
        intervals.append(tuned.auc_interval)
    assert covers(intervals, special.ndtr(0.5**0.5))


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_beyond_a_million_rows_the_stated_error_holds(order, tmp_path, monkeypatch):
    y, scores = binormal(200_000, 0.1)
    frame = pl.DataFrame({"y": y, "s": special.expit(scores)})
    (frame.sort("s") if order == "sorted" else frame).write_parquet(tmp_path / "rows")
    exact = phicut.tune("y", "s", data=frame, n_resamples=0)
    monkeypatch.setattr(distributions, "MOST_EXACT", 1000)
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    for data in (frame, tmp_path / "rows"):
        tuned = phicut.tune("y", "s", data=data, n_resamples=0)
        for found in (tuned, phicut.evaluate(tuned.rule, data=data)):
            assert abs(found.auc - exact.auc) <= found.auc_error
            assert "to within" in str(found)
            if order == "sorted" and data is not frame and found is not tuned:
                continue  # its one pass was planned from the lowest scores, so its bins are coarse
            assert found.auc_error <= (0.01 if order == "sorted" else 0.001)
            assert found.auc_interval == pytest.approx(
                exact.auc_interval, abs=found.auc_error + 1e-4
            )
            assert found.brier == pytest.approx(exact.brier, rel=0.005)
            assert found.calibration_slope == pytest.approx(exact.calibration_slope, abs=0.01)


@pytest.mark.parametrize("size", [300, len(Y)])
def test_calibration_figures_are_those_of_logistic_regression(size):
    y, p, w = Y[:size], P[:size], W[:size]
    seen = phicut.evaluate(phicut.ThresholdRule(0.5), y, p, sample_weight=w)
    odds = special.logit(p)
    fitted = LogisticRegression(C=np.inf, tol=1e-10).fit(odds[:, None], y, w)
    shift = optimize.brentq(lambda a: w @ (y - special.expit(odds + a)), -9, 9)
    assert seen.brier == pytest.approx(metrics.brier_score_loss(y, p, sample_weight=w))
    assert seen.calibration_slope == pytest.approx(fitted.coef_[0, 0], abs=1e-5)
    assert seen.calibration_intercept == pytest.approx(shift, abs=1e-5)


def test_calibration_figures_are_left_out_where_they_mean_nothing():
    assert phicut.tune(Y, S, n_resamples=0).brier is None
    apart = phicut.tune([0, 0, 1, 1], [0, 0.2, 0.7, 1], n_resamples=0)
    assert (apart.brier, apart.calibration_slope) == (pytest.approx(0.13 / 4), None)


def test_net_benefit_is_that_of_dcurves():
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 3, 500)
    y = rng.random(500) < risk
    # dcurves.dca on these rows.
    theirs = {0.05: 0.25421052631578944, 0.1: 0.21888888888888886, 0.3: 0.10971428571428571}
    for cut, expected in theirs.items():
        seen = phicut.evaluate(phicut.ThresholdRule(cut), y, risk, metric=f"net_benefit:{cut}")
        assert seen.value == pytest.approx(expected, abs=1e-12)
