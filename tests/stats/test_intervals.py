"""Intervals that have a known value, or that must agree with each other."""

import numpy as np
import pytest
from helpers import binormal
from scipy import stats

import phicut
from phicut._stats.auc import _beta_interval

RULE = phicut.ThresholdRule(0.5)


def test_groups_of_one_row_change_nothing_even_beyond_the_buckets():
    rng = np.random.default_rng(0)
    y = rng.random(100_000) < 0.004
    scores, rule = rng.normal(size=len(y)) + 5 * y, phicut.ThresholdRule(3.7)
    found = phicut.evaluate(rule, y, scores, groups=np.arange(len(y)))
    flagged = y[scores >= 3.7]
    jeffreys = stats.beta.interval(0.95, flagged.sum() + 0.5, (~flagged).sum() + 0.5)
    assert found.intervals["precision"] == pytest.approx(jeffreys, abs=0.005)


def test_a_missed_case_would_weigh_as_the_audited_rows_do():
    """No miss is seen among the passed rows, of which each stands for ten."""
    y, scores = np.repeat([1, 0, 0], [50, 50, 100]), np.repeat([0.9, 0.9, 0.1], [50, 50, 100])
    weights = np.where(scores > 0.5, 1, 10)
    found = phicut.evaluate(RULE, y, scores, sample_weight=weights, n_resamples=20_000)
    missed = 10 * stats.gamma.ppf(0.975, 0.5)
    assert found.intervals["recall"][0] == pytest.approx(50 / (50 + missed), abs=0.03)


def test_classes_that_do_not_overlap_have_an_auc_of_one_which_is_not_certain():
    def low_end(rows):
        found = phicut.evaluate(RULE, np.arange(rows) >= rows * 0.7, np.linspace(0, 1, rows))
        assert found.auc == found.auc_interval[1] == 1
        return found.auc_interval[0]

    assert 0.8 < low_end(30) < low_end(300) < 1


def test_a_zones_risk_and_its_predictive_value_are_one_interval():
    found = phicut.triage(
        *binormal(120, 0.35), rule_out="recall>=0.9", rule_in="specificity>=0.95"
    ).to_dict()
    out, into = (found["zones"][zone]["intervals"]["risk"] for zone in ("ruled_out", "ruled_in"))
    assert 1 - np.flip(out) == pytest.approx(found["ruling_out"]["intervals"]["npv"])
    assert into == pytest.approx(found["ruling_in"]["intervals"]["precision"])


@pytest.mark.parametrize("weighted", [False, True])
def test_a_cost_that_every_row_has_is_certain(weighted):
    y, scores = binormal(200)
    costs, weights = dict.fromkeys(("tp", "fp", "fn", "tn"), 0.1), np.exp(scores)
    found = phicut.evaluate(
        RULE, y, scores, costs=costs, sample_weight=weights if weighted else None
    )
    assert found.interval == (0.1, 0.1)


def test_cases_that_were_all_caught_may_still_cost_something():
    found = phicut.evaluate(RULE, [1] * 40, np.linspace(0.6, 0.9, 40), costs={"fn": 5, "fp": 1})
    most_missed = stats.beta.ppf(0.975, 0.5, 40.5)
    assert found.interval == pytest.approx((0, 5 * most_missed), rel=0.1)


def test_costs_whose_cubes_underflow():
    found = phicut.evaluate(RULE, *binormal(200), costs={"fn": 5e-120, "fp": 1e-120})
    assert found.interval[0] < found.value < found.interval[1]


def obuchowski(y, gaps, groups):
    """The variance in Biometrics 53 (1997), from the wins of each positive over each negative."""
    names, area = np.unique(groups), gaps.mean()
    variance, sums = 0, []
    for own, placements in ((groups[y], gaps.mean(axis=1)), (groups[~y], gaps.mean(axis=0))):
        sums.append(np.array([np.sum(placements[own == name] - area) / len(own) for name in names]))
        holding = len(set(own))
        variance += holding / (holding - 1) * sums[-1] @ sums[-1]
    return variance + 2 * len(names) / (len(names) - 1) * sums[0] @ sums[1]


@pytest.mark.parametrize("sick_patients", [5, 40])
def test_the_auc_of_groups_has_obuchowskis_variance(sick_patients):
    rng = np.random.default_rng(0)
    groups = rng.integers(0, 60, 400)
    y = (groups < sick_patients) & (rng.random(400) < 0.7)
    scores = {n: (rng.normal(size=400) + rng.normal(size=60)[groups] + y).round(1) for n in "ab"}
    first, second = ((np.sign(s[y, None] - s[~y]) + 1) / 2 for s in scores.values())
    z = (first - second).mean() / np.sqrt(obuchowski(y, first - second, groups))
    found = phicut.compare(y, scores, groups=groups, direction="higher", n_resamples=0)
    assert found.difference("a", "b").auc_p_value == pytest.approx(2 * stats.norm.sf(abs(z)))


@pytest.mark.parametrize(("a", "b"), [(0.1, 3), (30, 0.2), (2, 2), (400, 9), (1e6, 0.3)])
def test_the_beta_interval_is_scipys(a, b):
    law = stats.beta(a, b)
    assert _beta_interval(law.mean(), law.var(), 0.95) == pytest.approx(
        law.interval(0.95), abs=1e-5
    )
