import itertools

import comparison
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import binormal, covers, often_enough
from scipy import stats

import phicut
from phicut import ThresholdRule

Y, A = binormal(500, 0.3)
RNG = np.random.default_rng(1)
SCORES = {"a": A, "b": (A + RNG.normal(size=500)).round(), "c": RNG.normal(size=500) + Y}
FRAME = pl.DataFrame({"y": Y, **SCORES, "w": RNG.integers(0, 4, 500), "g": np.arange(500) // 4})


def test_procs_values(shared):
    path = shared / "formats" / "aSAH.converted.csv"
    found = phicut.compare("outcome", ["s100b", "ndka", "wfns"], pos_label="Poor", data=path)
    published = {
        "s100b": (0.73136856, 0.63011821, 0.83261892, "ndka", 0.16429518),
        "ndka": (0.61195799, 0.50124500, 0.72267099, "wfns", 0.00514558),
        "wfns": (0.82367886, 0.74853489, 0.89882284, "s100b", 0.02717578),
    }
    for name, (*figures, other, p_value) in published.items():
        result = found.results[name]
        assert [result.auc, *result.auc_interval] == pytest.approx(figures, abs=1e-7)
        assert found.difference(name, other).auc_p_value == pytest.approx(p_value, abs=1e-7)
    adjusted = [pair.auc_p_adjusted for pair in found.differences]
    assert adjusted == pytest.approx([0.16429518, 2 * 0.02717578, 3 * 0.00514558], abs=1e-7)
    assert found.results["s100b"].peaks == (0.51, 0.205)


def test_delongs_test_from_every_pair_of_rows():
    found = phicut.compare(Y, SCORES, n_resamples=0)
    wins = {n: (np.sign(s[Y, None] - s[~Y]) + 1) / 2 for n, s in SCORES.items()}
    for first, second in itertools.permutations(SCORES, 2):
        gaps = wins[first] - wins[second]
        error = np.hypot(stats.sem(gaps.mean(axis=0)), stats.sem(gaps.mean(axis=1)))
        pair = found.difference(first, second)
        assert pair.auc_p_value == pytest.approx(2 * stats.norm.sf(abs(gaps.mean()) / error))
        assert pair.auc_interval == pytest.approx(stats.norm.interval(0.95, gaps.mean(), error))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sample_weight": "w", "metric": "cost:fp=1,fn=3"},
        {"sample_weight": "w", "weight_kind": "frequency", "prevalence": 0.1},
        {"groups": "g", "direction": "auto", "step": 0.1},
        {"constraints": "recall>=0.7", "guarantee": True},
    ],
)
def test_each_result_is_that_of_tune_from_any_source(options, tmp_path):
    FRAME.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "rows")
    found = phicut.compare("y", list(SCORES), data=FRAME, n_resamples=200, **options)
    again = phicut.compare("y", list(SCORES), data=tmp_path / "rows", n_resamples=200, **options)
    assert (again.best, again.interval) == (found.best, pytest.approx(found.interval))
    assert again.differences[0].auc_p_value == pytest.approx(found.differences[0].auc_p_value)
    for name, result in found.results.items():
        assert result == phicut.tune("y", name, data=FRAME, n_resamples=200, **options)
    assert found.best == "a"
    alone = found.results["a"]
    assert np.ptp(found.interval) == pytest.approx(np.ptp(alone.interval), rel=0.35)


def test_a_champion_keeps_its_rule_and_must_meet_the_constraints():
    found = phicut.compare(Y, pd.DataFrame(SCORES), rules={"a": ThresholdRule(1.0)})
    assert found.results["a"].counts == phicut.evaluate(ThresholdRule(1.0), Y, A).counts
    assert (found.best, found.settled) == ("a", True)
    strict = phicut.compare(Y, SCORES, rules={"a": ThresholdRule(1.0)}, constraints="recall>=0.95")
    assert strict.best != "a"
    assert "'a' cannot win" in strict.warnings[-1]


def test_each_score_has_its_own_direction():
    found = phicut.compare(Y, {"up": A, "down": -A}, direction={"down": "lower"}, method="exact")
    pair = found.difference("up", "down")
    assert (pair.auc, pair.auc_p_value, found.settled) == (0, 1, False)
    assert np.ptp(pair.interval) < np.ptp(found.interval) / 2


def test_many_weak_scores_are_resampled_in_buckets():
    y = RNG.random(6000) < 0.5
    scores = {str(at): RNG.normal(size=6000) + 0.3 * y for at in range(13)}
    found = phicut.compare(y, scores, rules=dict.fromkeys(scores, ThresholdRule(0.15)))
    alone = found.results[found.best]
    for_the_pick = (alone.value - found.estimate) / 2
    assert np.ptp(found.interval) - for_the_pick == pytest.approx(np.ptp(alone.interval), rel=0.15)
    assert found.estimate < alone.value - 0.005


def test_a_score_that_cannot_meet_the_constraints_is_left_out():
    wanted = ["recall>=0.7", "precision>=0.7"]
    found = phicut.compare(Y, SCORES, constraints=wanted, n_resamples=50)
    assert "c" not in found.results
    assert "'c' is left out. No threshold meets" in " ".join(str(found).split())
    with pytest.raises(phicut.InfeasibleError, match="No score"):
        phicut.compare(Y, SCORES, constraints=["recall>=0.99", "precision>=0.99"])


@pytest.mark.slow
def test_a_short_simulation_is_honest():
    runs = pl.DataFrame(comparison.simulate("5 equal", 40, 40, 0))
    assert abs(runs["bias"].mean()) < runs["uncorrected"].mean() / 2
    assert covers(runs["interval"].to_list(), runs["truth"].to_numpy())
    assert covers(runs["pair interval"].to_list(), runs["pair truth"].to_numpy())
    assert often_enough((~runs["settled"]).to_list())


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": A}, {}, "from 2 to 100"),
        (np.c_[A, A], {}, "have names"),
        ({"a": A, "b": A[1:]}, {}, "lengths differ"),
        ({"a": A, "b": np.r_[np.nan, A[1:]]}, {}, "The score 'b' is NaN or missing in 1 row"),
        (SCORES, {"rules": {"z": ThresholdRule(1)}}, "Unknown score 'z'"),
        (SCORES, {"rules": {"a": 0.5}}, "must be one threshold"),
        (SCORES, {"rules": {"a": phicut.TriageRule(0, 1)}}, "not a TriageRule. Measure that with"),
        (SCORES, {"direction": {"z": "lower"}}, "Unknown score 'z'"),
        (SCORES, {"rules": {"a": ThresholdRule(1)}, "step": {"a": 1}}, "has a fixed rule"),
    ],
)
def test_bad_input(scores, options, message):
    with pytest.raises(phicut.InputError, match=message):
        phicut.compare(Y, scores, **options)


def test_the_command(cli):
    FRAME.with_columns(c=-pl.col("c"), b=pl.when(pl.col("g") > 0).then("b")).write_csv("rows")
    given = "rows", "--label=y", "--score=b", "--score=c", "--rule=a>1", "--direction=c=lower"
    assert "--drop-missing" in cli.error("compare", *given)
    found = cli.json("compare", *given, "--drop-missing", "--step=c=0.5", "--out=best.json")
    assert sum(found["results"]["a"]["counts"].values()) == 496
    assert found["results"]["c"]["rule"]["direction"] == "lower"
    assert found["results"]["c"]["rule"]["threshold"] % 0.5 == 0
    assert "is above 1;" in str(phicut.load_rule("best.json"))
    assert cli.json("compare", "rows", "--rule=best.json", "--score=w")["best"] == "a"


@pytest.mark.parametrize("metric", ["dor", "lr_positive"])
def test_a_perfect_score_wins_on_a_ratio(metric):
    found = phicut.compare(Y, {"a": A, "perfect": Y + A / 100}, metric=metric, n_resamples=100)
    assert (found.best, found.estimate) == ("perfect", np.inf)
