"""The Kaplan–Meier curves of a report."""

import numpy as np
import pytest

import phicut

RULE = phicut.ThresholdRule(0.5)


def cohort(n=600, seed=0, binary=False):
    rng = np.random.default_rng(seed)
    scores = 1.0 * (rng.random(n) < 0.4) if binary else rng.normal(size=n)
    onset, lost = np.ceil(rng.exponential(80 * np.exp(-scores))), rng.integers(1, 150, n)
    return 1 * (onset <= lost), scores, np.minimum(onset, lost)


def product_limit(event, times, until):
    deaths = np.unique(times[(event == 1) & (times <= until)])
    return np.prod([1 - np.sum(event[times == t]) / np.sum(times >= t) for t in deaths])


def curves(result):
    return list(result._provenance.survival.values())


@pytest.mark.parametrize("weighted", [False, True])
def test_the_curves_are_the_product_limit_of_each_side(weighted):
    event, scores, times = cohort(binary=True)
    copies = 1 + weighted * (np.arange(len(event)) % 3)
    weights = {"sample_weight": copies, "weight_kind": "frequency"} if weighted else {}
    seen = phicut.evaluate(RULE, event, scores, follow_up=times, horizon=60, **weights)
    event, scores, times = (np.repeat(column, copies) for column in (event, scores, times))
    for side, curve in zip((scores == 0, scores == 1), curves(seen), strict=True):
        expected = [product_limit(event[side], times[side], time) for time in curve.times]
        assert len(expected) > 10
        assert curve.event_free == pytest.approx(expected)
        assert curve.at_risk.tolist() == [np.sum(times[side] >= tick) for tick in curve.ticks]


@pytest.mark.parametrize("censored", [True, False])
def test_the_curves_end_at_the_predictive_values(censored):
    event, scores, times = cohort()
    design = {"follow_up": np.where(event | censored, times, 99), "horizon": 60, "n_resamples": 0}
    tuned, seen = (
        phicut.tune(event, scores, **design),
        phicut.evaluate(RULE, event, scores, **design),
    )
    for result, metrics in ((tuned, tuned.in_sample.metrics), (seen, seen.metrics)):
        ends = [curve.event_free[-1] for curve in curves(result)]
        assert ends == pytest.approx([metrics["npv"], 1 - metrics["precision"]])


def test_no_step_and_no_number_at_risk_gives_away_a_row():
    event, scores, times = cohort(90)
    seen = phicut.evaluate(RULE, event, scores, follow_up=times, horizon=60, n_resamples=0)
    for side, curve in zip((scores < 0.5, scores >= 0.5), curves(seen), strict=True):
        events = [np.sum(event[side] * (times[side] <= time)) for time in curve.times]
        at_risk = np.append(curve.at_risk[~np.isnan(curve.at_risk)], 0)
        assert not {1, 2, 3, 4} & {*np.diff(events), *-np.diff(at_risk)}
    few = phicut.ThresholdRule(np.sort(scores)[-4])
    assert len(curves(phicut.evaluate(few, event, scores, follow_up=times, horizon=60))) == 1


def test_gbsg_agrees_with_lifelines(shared):
    design = {"follow_up": "rfstime", "horizon": 1826, "data": shared / "follow_up" / "gbsg.csv"}
    seen = phicut.evaluate(phicut.ThresholdRule(4), "status", "nodes", **design)
    found = [seen.metrics[name] for name in ("precision", "npv", "recall", "specificity")]
    assert found == pytest.approx([0.6724, 0.6246, 0.5962, 0.6981], abs=0.01)
    ends = [curve.event_free[-1] for curve in curves(seen)]
    assert ends == pytest.approx([0.6246, 1 - 0.6724], abs=0.01)
