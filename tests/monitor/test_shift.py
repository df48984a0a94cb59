"""What `monitor` infers from scores alone."""

import json

import numpy as np
import pytest
from scipy import special, stats

import phicut

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"n_resamples": 100}


def draw(rng, n=4000, prevalence=0.1, gap=2.0):
    y = rng.random(n) < prevalence
    return y, rng.normal(gap * y)


def risks(x):
    return special.expit(2 * x - 4.2)


@pytest.mark.parametrize(("prevalence", "status"), [(0.1, "stable"), (0.3, "prevalence")])
@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_the_stored_summary_serves_as_the_reference_does(prevalence, status, direction):
    rng, sign = np.random.default_rng(0), 1 if direction == "higher" else -1
    (y, x), (_, new) = draw(rng), draw(rng, prevalence=prevalence)
    rule = phicut.tune(y, sign * x, direction=direction, **QUICK).rule
    stored = phicut.monitor(rule, new_scores=sign * new)
    full = phicut.monitor(rule, y, sign * x, sign * new)
    assert stored.status == full.status == status
    for name in ("mcc", "precision", "prevalence"):
        assert stored.estimates[name] == pytest.approx(full.estimates[name], abs=0.01)
        assert stored.intervals[name] == pytest.approx(full.intervals[name], abs=0.025)


def test_a_summary_is_not_used_for_an_edited_threshold(tmp_path):
    y, x = draw(np.random.default_rng(0))
    phicut.tune(y, x, **QUICK).rule.save(path := tmp_path / "rule.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"threshold": 0.123456}))
    with pytest.raises(phicut.InputError, match="carries no summary"):
        phicut.monitor(phicut.load_rule(path), new_scores=x)


def test_infinite_scores_are_within_the_stored_range(tmp_path):
    y, x = draw(np.random.default_rng(0))
    scores = np.where(np.abs(x) > 1.5, x * np.inf, x.round(1))
    phicut.tune(y, scores, **QUICK).rule.save(path := tmp_path / "rule.json")
    watch = phicut.monitor(phicut.load_rule(path), new_scores=scores, **QUICK)
    assert (watch.status, watch.n_outside) == ("stable", 0)


def test_stored_groups_keep_the_alarms_rare():
    rng, groups = np.random.default_rng(1), np.repeat(np.arange(200), 20)

    def alarms():
        (y, x), (_, new) = (np.repeat(draw(rng, 200, 0.3), 20, axis=1) for _ in range(2))
        rules = (phicut.tune(y, x, groups=own, n_resamples=0).rule for own in (groups, None))
        return [phicut.monitor(r, new_scores=new, n_resamples=20).status != "stable" for r in rules]

    allowing, ignoring = np.sum([alarms() for _ in range(12)], axis=0)
    assert allowing <= 2 < 6 <= ignoring


def test_scores_alone_give_a_status_and_no_estimate():
    rng = np.random.default_rng(2)
    (y, x), (_, new) = draw(rng), draw(rng)
    aim = {"metric": "recall", "constraints": "flag_rate<=0.05"}
    rule = phicut.tune(np.where(x > 1, y, np.nan), x, partial_labels=True, **aim, **QUICK).rule
    same, moved = (phicut.monitor(rule, new_scores=new + step, **QUICK) for step in (0, 0.5))
    assert (same.status, moved.status) == ("stable", "drift")
    assert same.flag_rate == pytest.approx(rule.predict(new).mean())
    assert np.isnan([same.prevalence, same.estimates["recall"]]).all()


@pytest.mark.parametrize("gap", [0.6, 1.8])
def test_a_slide_is_not_taken_for_a_change_of_prevalence(gap):
    rng, missed = np.random.default_rng(3), []
    for slide in (-0.3, -0.2, -0.1, 0.1, 0.2, 0.3) * 2:
        (y, x), (_, new) = draw(rng, gap=gap), draw(rng, gap=gap)
        watch = phicut.monitor(phicut.ThresholdRule(1.2), y, x, new + slide, **QUICK)
        assert np.isnan(watch.prevalence) == (gap < 1)
        hits, false_alarms = stats.norm.sf(1.2 - slide - np.array([gap, 0])) * [0.1, 0.9]
        truths = {"prevalence": 0.1, "precision": hits / (hits + false_alarms)}
        ends = [(watch.intervals[name], truth) for name, truth in truths.items()]
        missed.append([truth < low or truth > high for (low, high), truth in ends])
    assert np.sum(missed, axis=0).max() <= 1


@pytest.mark.parametrize(("prevalence", "slide"), [(0.1, -0.25), (0.35, 0)])
def test_a_weak_score_leaves_both_explanations_open(prevalence, slide):
    rng = np.random.default_rng(8)
    (y, x), (hidden, new) = draw(rng, gap=0.7), draw(rng, prevalence=prevalence, gap=0.7)
    watch = phicut.monitor(phicut.ThresholdRule(1.2), y, x, new + slide, **QUICK)
    assert watch.status == "drift"
    low, high = watch.intervals["precision"]
    assert low < hidden[new + slide >= 1.2].mean() < high


def test_a_strong_score_still_tells_the_prevalence_closely():
    rng = np.random.default_rng(4)
    (y, x), (hidden, new) = draw(rng, gap=3), draw(rng, prevalence=0.25, gap=3)
    low, high = phicut.monitor(phicut.ThresholdRule(2), y, x, new).intervals["prevalence"]
    assert low < hidden.mean() < high < low + 0.07


def as_logged(decimals, dtype=np.float64):
    return lambda x: risks(x).round(decimals).astype(dtype)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (risks, as_logged(2)),
        (risks, as_logged(1)),
        (risks, as_logged(2, np.float32)),
        (as_logged(2), risks),
        (as_logged(1, np.float32), as_logged(3)),
    ],
)
def test_rounding_changes_no_finding(old, new):
    rng, rule = np.random.default_rng(5), phicut.ThresholdRule(0.35)
    y, x = draw(rng, 20_000)
    for prevalence, status in ((0.1, "stable"), (0.25, "prevalence")):
        watch = phicut.monitor(rule, y, old(x), new(draw(rng, 20_000, prevalence)[1]), **QUICK)
        assert (watch.status, watch.warnings) == (status, ())
        assert watch.prevalence == pytest.approx(prevalence, abs=0.02)


def test_rounding_that_changes_the_flag_rate_shows():
    rng = np.random.default_rng(6)
    (y, x), (_, new) = draw(rng, 20_000), draw(rng, 20_000)
    watch = phicut.monitor(phicut.ThresholdRule(0.11), y, risks(x), as_logged(1)(new), **QUICK)
    assert watch.status == "drift"
    assert watch.flag_rate == pytest.approx((risks(new) >= 0.15).mean())


def test_a_change_counts_only_if_it_bears_on_the_rule():
    rng, rule = np.random.default_rng(7), phicut.ThresholdRule(1.8)
    (y, x), (_, new) = draw(rng, 20_000), draw(rng, 20_000)
    far_below = np.where(new < -0.5, new - 1, new)
    nearly_flagged = np.where((new > 0.3) & (new < 1.3), new + 0.5, new)
    statuses = [phicut.monitor(rule, y, x, s, **QUICK).status for s in (far_below, nearly_flagged)]
    assert statuses == ["stable", "drift"]
