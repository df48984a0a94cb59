"""Labels that share a curve, against what each rule gets under a known law."""

import numpy as np
import pytest
from helpers import covers
from scipy.special import expit, ndtr

import phicut


def draw(shifts, prevalence, n, seed):
    rng = np.random.default_rng(seed)
    y = rng.random((n, len(shifts))) < prevalence
    return y, rng.normal(size=y.shape) + shifts * y


def population_mcc(rules, shifts, prevalence, scale=1.0):
    cuts = np.array([np.inf if rule.threshold is None else rule.threshold for rule in rules])
    tp, fp = prevalence * ndtr(shifts - cuts / scale), (1 - prevalence) * ndtr(-cuts / scale)
    return phicut.metrics.mcc(tp, fp, prevalence - tp, 1 - prevalence - fp)


@pytest.mark.slow
def test_rare_labels_gain_from_each_other_on_any_scales():
    shifts, scale, gains = np.full(30, 2.0), 10.0 ** np.linspace(-6, 6, 30), []
    for seed in range(3):
        y, scores = draw(shifts, 0.01, 500, seed)
        shared, alone = (
            phicut.tune(y, scores * scale, method=method, n_resamples=count).rule.rules
            for method, count in (("smooth", 0), ("bagged", 50))
        )
        gains.append(
            np.subtract(*(population_mcc(r, shifts, 0.01, scale) for r in (shared, alone)))
        )
    assert np.mean(gains) > 0.01


@pytest.mark.slow
def test_one_strong_label_is_not_harmed_by_noise_beside_it():
    shifts, shared, alone = np.append(3.5, np.zeros(19)), [], []
    for seed in range(12):
        y, scores = draw(shifts, 0.02, 500, seed)
        shared.append(phicut.tune(y, scores, n_resamples=0).rule.rules[0])
        alone.append(phicut.tune(y[:, 0], scores[:, 0], n_resamples=0).rule)
    assert (
        population_mcc(shared, 3.5, 0.02).mean() > population_mcc(alone, 3.5, 0.02).mean() - 0.015
    )


@pytest.mark.slow
def test_the_estimate_of_rare_labels_is_not_flattered():
    shifts, runs = np.linspace(0, 3, 50), []
    for seed in range(8):
        tuned = phicut.tune(*draw(shifts, 0.01, 500, seed), n_resamples=100)
        truth = population_mcc(tuned.rule.rules, shifts, 0.01).mean()
        runs.append((tuned.interval, truth, tuned.estimate))
    intervals, truths, estimates = zip(*runs, strict=True)
    assert abs(np.mean(estimates) - np.mean(truths)) < 0.02  # each label alone is off by 0.05
    assert covers(intervals, truths, estimates)
    assert np.mean(np.diff(intervals)) < 0.12


@pytest.mark.slow
def test_choosing_each_direction_does_not_flatter_noise():
    found = [
        phicut.tune(*draw(np.zeros(40), 0.01, 500, seed), direction="auto", n_resamples=20)
        for seed in range(2)
    ]
    assert np.mean([each.in_sample.value for each in found]) > 0.03
    assert np.mean([each.estimate for each in found]) < 0.015


@pytest.mark.slow
def test_a_fixed_rules_interval_allows_for_the_bias_of_few_positives():
    shifts, intervals, values = np.full(100, 3.0), [], []
    rule = phicut.MultilabelRule((phicut.ThresholdRule(2.9),) * 100)
    truth = population_mcc(rule.rules, shifts, 0.01).mean()
    for seed in range(25):
        seen = phicut.evaluate(rule, *draw(shifts, 0.01, 400, seed), n_resamples=100)
        intervals.append(seen.interval)
        values.append(seen.value)
    assert np.mean(values) < truth - 0.015
    assert covers(intervals, truth)
    assert np.mean(np.diff(intervals)) < 1.6 * 3.92 * np.std(values)


@pytest.mark.slow
def test_weights_groups_and_the_order_of_rows_mean_what_they_do_for_one_label():
    y, scores = draw(np.array([1.0, 2, 3]), 0.1, 300, 0)
    scores, copies = expit(scores), np.random.default_rng(0).integers(1, 4, 300)
    rows = np.repeat(np.arange(300), copies)[::-1]
    counted = phicut.tune(y, scores, sample_weight=copies, weight_kind="frequency", n_resamples=0)
    assert counted.rule == phicut.tune(y[rows], scores[rows], n_resamples=0).rule
    tiled, ratios = np.tile(np.arange(300), 4), []
    for seed in range(4):  # one sample's width varies with its folds
        y, scores = draw(np.array([1.0, 2, 3]), 0.1, 300, seed)
        once = phicut.tune(y, expit(scores), n_resamples=400)
        grouped = phicut.tune(y[tiled], expit(scores[tiled]), groups=tiled, n_resamples=400)
        ratios.append(np.ptp(grouped.interval) / np.ptp(once.interval))
    assert np.mean(ratios) == pytest.approx(1, rel=0.2)


def test_a_label_that_its_score_separates_keeps_that_cut():
    y, scores = draw(np.array([0.5, 0.5, 0.5, 30]), 0.05, 200, 0)
    assert phicut.tune(y, scores, n_resamples=0).per_class["3"].metrics["mcc"] == 1
