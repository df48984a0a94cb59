"""Estimates and intervals from partial labels and censored follow-up."""

import numpy as np
import pytest
from helpers import binormal, covers
from scipy import special, stats

import phicut

CUT = 1.3
RULE = phicut.ThresholdRule(CUT)
RECALL, FPR = stats.norm.sf(CUT - 2), stats.norm.sf(CUT)
TRUTH = {
    "recall": RECALL,
    "precision": 0.1 * RECALL / (0.1 * RECALL + 0.9 * FPR),
    "auc": stats.norm.cdf(np.sqrt(2)),
}


def designed(design, seed, n=2500):
    """The labels as they came, the scores, and the keywords that say how."""
    (y, scores), rng = binormal(n, seed=seed), np.random.default_rng([seed, 1])
    if design == "censored":
        events = np.where(y, rng.random(n), 2.0)
        lost = rng.exponential(1 / (0.3 + special.expit(scores)))
        return (
            events <= np.minimum(lost, 1),
            scores,
            {"follow_up": np.minimum(events, lost), "horizon": 1},
        )
    chances = {
        "audit": np.where(scores >= CUT, 1, 0.1),
        "rising": 0.05 + 0.9 * special.expit(2 * scores - 3),
        "chance": np.where(y, 0.6, 0.2),
    }[design]
    stated = {"label_chance": chances} if design == "chance" else {"partial_labels": True}
    return np.where(rng.random(n) < chances, y, np.nan), scores, stated


DESIGNS = "audit", "rising", "chance", "censored"


def test_a_test_with_two_results_gives_begg_and_greenes_estimate():
    # Drum and Christacopoulos's liver scans, as Begg and Greenes (1983) give them.
    counts = [231, 32, 166, 27, 54, 140]
    labels = np.repeat([1, 0, np.nan] * 2, counts)
    scans = np.repeat([1, 1, 1, 0, 0, 0], counts)
    seen = phicut.evaluate(phicut.ThresholdRule(1), labels, scans, partial_labels=True)
    assert seen.metrics["recall"] == pytest.approx(0.836, abs=1e-3)
    assert seen.metrics["specificity"] == pytest.approx(0.738, abs=1e-3)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_budget_counts_every_row_and_tune_counts_as_evaluate_does(design):
    labels, scores, stated = designed(design, 0)
    tuned = phicut.tune(labels, scores, metric="recall", constraints="flag_rate<=0.05", **stated)
    share = tuned.rule.predict(scores).mean()
    assert 0.045 <= share <= 0.05
    assert tuned.in_sample.metrics["flag_rate"] == pytest.approx(share)
    seen = phicut.evaluate(tuned.rule, labels, scores, **stated)
    assert seen.counts == pytest.approx(tuned.in_sample.counts)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_order_of_the_rows_changes_nothing(design):
    labels, scores, stated = designed(design, 0)
    scores = scores.round(1)
    back = {key: own[::-1] if np.ndim(own) else own for key, own in stated.items()}
    one, other = (
        phicut.tune(labels, scores, **stated),
        phicut.tune(labels[::-1], scores[::-1], **back),
    )
    assert one.rule == other.rule
    assert one.interval == pytest.approx(other.interval)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_a_fixed_rule_s_intervals_cover(design):
    samples = (designed(design, seed) for seed in range(80))
    runs = [phicut.evaluate(RULE, y, s, n_resamples=300, **stated) for y, s, stated in samples]
    for name in ("recall", "precision"):
        estimates = [run.metrics[name] for run in runs]
        assert covers([run.intervals[name] for run in runs], TRUTH[name], estimates)
    assert covers([run.auc_interval for run in runs], TRUTH["auc"], [run.auc for run in runs])


def test_a_few_rows_that_outlast_a_high_risk_do_not_hide_it():
    times = np.append(np.linspace(0.01, 0.9, 50), np.full(200, 2.0))
    event = np.arange(250) < 49  # the last of the flagged rows is censored
    flagged = (np.arange(250) < 50).astype(float)
    seen = phicut.evaluate(phicut.ThresholdRule(1), event, flagged, follow_up=times, horizon=1)
    assert seen.metrics["precision"] == pytest.approx(49 / 50)


def test_a_tuned_rule_with_no_mistake_may_be_flawless():
    y, scores = binormal(400)
    tuned = phicut.tune(y, scores + 10 * y)
    assert tuned.estimate <= 1
    assert tuned.interval[0] < 0.99
    assert tuned.interval[1] == 1


def test_flagging_everyone_is_no_rival_where_it_breaks_each_segment_s_budget():
    y, scores = binormal()
    aim = {"metric": "recall", "constraints": "each:flag_rate<=0.1"}
    tuned = phicut.tune(y, scores, by=np.arange(len(y)) % 2, **aim)
    assert "Flagging every row" not in str(tuned)


def test_the_flag_rate_s_interval_is_that_of_all_the_rows():
    y, scores = binormal(50_000)
    labels = np.where(np.arange(len(y)) % 100, np.nan, y)
    tuned = phicut.tune(labels, scores, partial_labels=True)
    flagged = int(tuned.rule.predict(scores).sum())
    exact = stats.binomtest(flagged, len(y)).proportion_ci()
    assert tuned.estimates["flag_rate"] == pytest.approx(flagged / len(y))
    assert tuned.intervals["flag_rate"] == pytest.approx(exact, abs=4e-4)


def test_whole_groups_that_go_unlabelled_by_luck_hide_no_figure():
    (y, scores), groups = binormal(3000), np.repeat(np.arange(3000), 6)
    labels = np.where(np.random.default_rng(1).random(len(y)) < 0.1, y, np.nan)
    scores = scores[groups] + np.tile(np.arange(6), 3000) * 1e-9
    seen = phicut.evaluate(RULE, labels[groups], scores, groups=groups, partial_labels=True)
    assert seen.intervals["recall"][0] < RECALL < seen.intervals["recall"][1]
