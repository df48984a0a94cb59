"""What depends on rows that had no chance of a label is not given."""

import math

import numpy as np
import pytest
from helpers import binormal

import phicut

CUT = 1.8
RULE = phicut.ThresholdRule(CUT)
NEED_EVERY_ROW = "recall", "npv", "mcc", "specificity", "f1", "accuracy"


def reviewed(share=1.0, seed=0):
    """Only flagged rows have a label, and only this share of them."""
    y, scores = binormal(6000, seed=seed)
    chances = np.where(scores >= CUT, share, 0.0)
    seen = np.random.default_rng([seed, 1]).random(len(y)) < chances
    return y, scores, np.where(seen, y, np.nan), chances


@pytest.mark.parametrize("known_chances", [False, True])
def test_only_the_figures_of_the_flagged_rows_stand(known_chances):
    y, scores, labels, chances = reviewed()
    design = {"label_chance": chances} if known_chances else {"partial_labels": True}
    seen, flagged = phicut.evaluate(RULE, labels, scores, **design), scores >= CUT
    assert seen.metrics["precision"] == pytest.approx(y[flagged].mean())
    assert seen.metrics["flag_rate"] == pytest.approx(flagged.mean())
    assert np.isnan([(seen.metrics[name], *seen.intervals[name]) for name in NEED_EVERY_ROW]).all()
    assert np.isnan([seen.counts.fn, seen.counts.tn]).all()
    assert (seen.auc, seen.brier) == (None, None)
    assert "small random audit" in str(seen)
    assert "small random audit" in seen.to_html()
    with pytest.raises(phicut.InputError, match="random audit"):
        phicut.plot.roc(seen)


@pytest.mark.parametrize("seed", range(5))
def test_precision_stands_where_some_flagged_rows_are_reviewed(seed):
    _, scores, labels, _ = reviewed(0.2, seed)
    seen = phicut.evaluate(RULE, labels, scores, partial_labels=True)
    assert seen.metrics["precision"] == pytest.approx(np.nanmean(labels), abs=0.06)
    assert math.isnan(seen.metrics["recall"])


def test_a_cut_below_the_review_has_no_precision():
    _, scores, labels, _ = reviewed()
    seen = phicut.evaluate(phicut.ThresholdRule(1.0), labels, scores, partial_labels=True)
    assert math.isnan(seen.metrics["precision"])
    assert seen.metrics["flag_rate"] == pytest.approx(np.mean(scores >= 1))


def test_a_gap_in_the_middle_of_the_range_is_found():
    y, scores = binormal(6000)
    labels = np.where((scores > 0.5) & (scores < 1), np.nan, y)
    seen = phicut.evaluate(RULE, labels, scores, partial_labels=True)
    assert math.isnan(seen.metrics["recall"])
    assert "from 0.5" in seen.warnings[-1]


@pytest.mark.slow
def test_no_figure_is_withheld_for_gaps_that_luck_explains():
    y, scores = binormal(3000)
    for seed in range(30):
        seen = np.random.default_rng(seed).random(len(y)) < np.where(scores >= CUT, 1, 0.03)
        found = phicut.evaluate(
            RULE, np.where(seen, y, np.nan), scores, partial_labels=True, n_resamples=0
        )
        assert math.isfinite(found.metrics["recall"])


@pytest.mark.parametrize("limit", ["recall>=0.01", "npv>=0.01", "mcc>=-1", "each:recall>=0.01"])
def test_no_gate_passes_on_such_a_figure(limit):
    _, scores, labels, _ = reviewed()
    design = {"partial_labels": True, "by": np.arange(len(scores)) % 2}
    assert not phicut.evaluate(RULE, labels, scores, constraints=limit, **design).passed
    assert phicut.evaluate(RULE, labels, scores, constraints="precision>=0.1", **design).passed


def test_at_another_prevalence_precision_needs_every_row():
    _, scores, labels, _ = reviewed()
    seen = phicut.evaluate(RULE, labels, scores, partial_labels=True, prevalence=0.01)
    assert math.isnan(seen.metrics["precision"])


def test_triage_withholds_only_the_zone_that_has_no_label():
    y, scores, labels, _ = reviewed()
    seen = phicut.evaluate(phicut.TriageRule(CUT, 2.5), labels, scores, partial_labels=True)
    assert seen.zones["ruled_in"].risk == pytest.approx(y[scores >= 2.5].mean())
    assert np.isnan([seen.zones["ruled_out"].risk, seen.value, seen.metrics["recall"]]).all()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("budget", [0.02, 0.5])
def test_tune_keeps_to_the_range_that_has_labels(budget, sign):
    y, scores, labels, _ = reviewed()
    aim = {"metric": "recall", "constraints": f"flag_rate<={budget}"}
    direction = "higher" if sign > 0 else "lower"
    tuned = phicut.tune(labels, sign * scores, partial_labels=True, direction=direction, **aim)
    flagged = tuned.rule.predict(sign * scores) == 1
    assert scores[flagged].min() >= CUT
    assert flagged.mean() == pytest.approx(min(budget, np.mean(scores >= CUT)), abs=0.002)
    assert tuned.in_sample.metrics["precision"] == pytest.approx(y[flagged].mean())
    assert math.isnan(tuned.estimate)
    assert tuned.constraints == (aim["constraints"],)


@pytest.mark.parametrize(
    "task",
    [
        phicut.tune,
        phicut.calibrate,
        lambda y, s, **k: phicut.tune(y, s, metric="precision", constraints="recall>=0.5", **k),
        lambda y, s, **k: phicut.tune(y, s, by=np.arange(len(s)) % 2, **k),
        lambda y, s, **k: phicut.tune(y, s, costs={"fp": 1, "fn": 5}, **k),
        lambda y, s, **k: phicut.evaluate(RULE, y, s, costs={"fp": 1, "fn": 5}, **k),
        lambda y, s, **k: phicut.triage(y, s, max_undecided=0.05, **k),
        lambda y, s, **k: phicut.compare(y, {"a": s, "b": s}, rules={"a": RULE, "b": RULE}, **k),
    ],
)
def test_a_task_that_needs_every_score_stops_and_an_audit_mends_it(task):
    y, scores, labels, _ = reviewed()
    with pytest.raises(phicut.InputError, match="small random audit"):
        task(labels, scores, partial_labels=True)
    labels[::9] = y[::9]
    assert task(labels, scores, partial_labels=True).confidence == 0.95


def test_a_side_that_nobody_follows_to_the_horizon_has_no_risk():
    y, scores = binormal(2000)
    times = np.where(y, 0.5, np.where(scores >= CUT, 0.8, 2.0))
    seen = phicut.evaluate(RULE, y, scores, follow_up=times, horizon=1)
    assert math.isnan(seen.metrics["precision"])
    assert seen.metrics["npv"] == pytest.approx(1 - y[scores < CUT].mean())
    assert "earlier horizon" in str(seen)


def test_constraints_that_only_an_unknown_cut_could_meet_ask_for_an_audit():
    y, scores, labels, _ = reviewed()
    aim = {"metric": "precision", "constraints": "flag_rate>=0.3", "partial_labels": True}
    with pytest.raises(phicut.InputError, match=r"labels meets flag_rate>=0\.3\. .*random audit"):
        phicut.tune(labels, scores, **aim)
    labels[::9] = y[::9]
    assert phicut.tune(labels, scores, n_resamples=0, **aim).rule.predict(scores).mean() >= 0.3


def test_a_comparison_of_reviewed_rows_has_its_intervals():
    _, scores, labels, _ = reviewed()
    rival = scores + np.random.default_rng(1).normal(0, 0.05, len(scores))
    aim = {"metric": "precision", "constraints": "flag_rate>=0.04", "partial_labels": True}
    found = phicut.compare(labels, {"a": scores, "b": rival}, n_resamples=400, **aim)
    alone = found.results[found.best].interval
    assert np.ptp(found.interval) == pytest.approx(np.ptp(alone), rel=0.25)
    assert np.isfinite(found.differences[0].interval).all()


def test_the_report_of_reviewed_rows_does_not_take_them_for_one_class():
    _, scores, labels, _ = reviewed()
    page = phicut.evaluate(RULE, labels, scores, partial_labels=True, n_resamples=0).to_html()
    assert "New rows come from the same population" in page


def high_scores_leave_early(rng):
    """Statuses and scores, and their follow-up. No score above 0.7 is followed beyond 0.3."""
    scores = rng.random(3000)
    events = rng.exponential(1 / (0.05 + 3 * scores**6))
    last_seen = rng.uniform(0, np.where(scores > 0.7, 0.3, 3))
    return (events <= last_seen, scores), np.minimum(events, last_seen)


@pytest.mark.parametrize(
    ("task", "aim"),
    [
        (phicut.triage, {"rule_in": "flag_rate<=0.1", "rule_out": "recall>=0.9"}),
        (phicut.tune, {"by": np.arange(3000) % 2, "constraints": "flag_rate<=0.1"}),
        (phicut.tune, {"costs": {"fp": 1, "fn": 1}, "constraints": "flag_rate<=0.1"}),
    ],
)
def test_a_tuned_rule_has_no_outcome_that_nobody_follows_to_the_horizon(task, aim):
    rows, times = high_scores_leave_early(np.random.default_rng(0))
    with pytest.raises(phicut.InputError, match="earlier horizon"):
        task(*rows, follow_up=times, horizon=1, n_resamples=0, **aim)
    assert task(*rows, follow_up=times, horizon=0.2, n_resamples=0, **aim).labelling["censored"]


@pytest.mark.slow
def test_tune_gives_no_risk_for_a_side_that_evaluate_cannot_know():
    rng = np.random.default_rng(0)
    rows, times = high_scores_leave_early(rng)
    design = {"follow_up": times, "metric": "recall", "n_resamples": 50}
    tuned = phicut.tune(*rows, constraints="flag_rate<=0.2", horizon=1, **design)
    assert math.isnan(phicut.evaluate(tuned.rule, *rows, horizon=1, **design).metrics["precision"])
    assert math.isnan(tuned.estimates["precision"])
    assert "earlier horizon" in tuned.to_html()
    with pytest.raises(phicut.InputError, match=r"meets the constraints.*earlier horizon"):
        phicut.tune(*rows, constraints="precision>=0.7", horizon=1, **design)
    rivals = {"a": rows[1], "b": rng.random(3000)}
    with pytest.raises(phicut.InputError, match="the comparison depends"):
        phicut.compare(rows[0], rivals, constraints="flag_rate<=0.2", horizon=1, **design)
    assert phicut.tune(*rows, constraints="precision>=0.3", horizon=0.2, **design).estimate > 0
