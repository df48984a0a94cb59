"""The cut that is taken from a risk curve."""

import numpy as np
import polars as pl
import pytest
import simulation
from helpers import AWKWARD, binormal, covers
from oracle import EXACT

import phicut

Y, S = binormal(4000)


@pytest.mark.parametrize("metric", [name for name in EXACT if name != "markedness"])
@pytest.mark.filterwarnings("ignore:By this metric, a mistake costs less")
def test_every_metric_nears_its_best(metric):
    y, scores = binormal(30_000, 0.3)
    tuned = phicut.tune(y, scores, metric=metric, method="smooth", n_resamples=0)
    best = phicut.optimize(y, scores, metric=metric).value
    assert (tuned.method, tuned.in_sample.value) == ("smooth", pytest.approx(best, abs=0.005))


def test_it_converges_where_no_smooth_curve_fits():
    rng = np.random.default_rng(0)
    scores = rng.random(400_000)
    risks = np.where(scores > 0.6, 0.65, 0.35) + 0.3 * np.sign(np.sin(60 * np.pi * scores))
    y = rng.random(len(scores)) < risks
    tuned = phicut.tune(y, scores, method="smooth", n_resamples=0)
    assert tuned.in_sample.value == pytest.approx(phicut.optimize(y, scores).value, abs=0.002)


@pytest.mark.parametrize("guarantee", [False, True])
def test_constraints_rest_on_the_counts(guarantee):
    wanted = {"constraints": "recall>=0.9", "guarantee": guarantee}
    tuned = phicut.tune(Y, S, method="smooth", **wanted)
    assert phicut.evaluate(phicut.ThresholdRule(tuned.rule.threshold), Y, S, **wanted).passed
    assert tuned.rule == phicut.tune(Y, S, method="smooth", n_resamples=0, **wanted).rule


@pytest.mark.slow
def test_a_short_simulation_is_honest_and_beats_the_exact_cut():
    runs = pl.DataFrame(simulation.simulate("skewed", 50, 0.05, False, 25, 0, ["smooth"]))
    smooth = runs.filter(method="smooth")
    assert smooth["lost"].mean() < 0.7 * runs.filter(method="grid")["lost"].mean()
    assert covers(smooth["interval"].to_list(), smooth["truth"].to_numpy())


def test_it_is_the_default_of_the_estimator_compare_and_the_command(cli):
    rule = phicut.tune(Y, S, method="smooth").rule
    found = phicut.compare(Y, {"a": S, "b": S.round()}, n_resamples=50)
    assert found.results["a"].rule.threshold == rule.threshold
    assert phicut.PlugInClassifier().fit(S[:, None], Y).tuning_.method == "smooth"
    pl.DataFrame({"y": Y, "s": S}).write_csv("rows")
    assert cli.json("tune", "rows")["rule"]["threshold"] == rule.threshold


def test_long_close_integers_get_a_smooth_cut_though_no_curve():
    scores = AWKWARD["long integers"](S)
    tuned = phicut.tune(Y, scores, method="smooth", n_resamples=50)
    assert tuned.in_sample.counts == phicut.evaluate(tuned.rule, Y, scores, n_resamples=0).counts
    assert tuned.in_sample.value >= phicut.optimize(Y, scores).value - 0.03
    with pytest.raises(phicut.InputError, match="Subtract the least"):
        phicut.calibrate(Y, scores)
