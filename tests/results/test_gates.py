"""No constraint passes on rows that cannot measure it, and none that they can is held back."""

import math

import numpy as np
import pytest
from helpers import binormal

import phicut

Y, S = binormal(1500, 0.3)
RULE, ZONES = phicut.ThresholdRule(1), phicut.TriageRule(0.5, 1.5)
SITE = np.array(["a", "b", "c"], object)[np.arange(len(Y)) % 3]
ROWS = {"cases": Y, "controls": ~Y, "flagged": S >= 1, "passed": S < 1}
# Each is so lax that any value would meet it.
LAX = ["recall>=0", "specificity>=0", "fpr<=1", "precision>=0", "npv>=0", "mcc>=0", "f1>=0"]
LAX += ["accuracy>=0", "cost:fp=1,fn=1<=1", "flag_rate<=1"]
MEASURED = {
    "cases": {"recall>=0"},
    "controls": {"specificity>=0", "fpr<=1"},
    "flagged": {"precision>=0"},
    "passed": {"npv>=0", "recall>=0", "mcc>=0", "f1>=0"},
}


def evaluate(rule, rows, gate, by=None, **options):
    by = None if by is None else by[rows]
    return phicut.evaluate(
        rule, Y[rows], S[rows], by=by, constraints=gate, n_resamples=50, **options
    )


def assert_unchecked(seen, gate, reason):
    assert not seen.passed
    assert math.isnan(seen.chances[gate])
    assert any(gate in warning and reason in warning for warning in seen.warnings)
    assert "nan" not in str(seen)


@pytest.mark.parametrize("kind", ROWS)
def test_only_the_gates_that_the_rows_can_measure_pass(kind):
    passed = {gate for gate in LAX if evaluate(RULE, ROWS[kind], gate).passed}
    assert passed == MEASURED[kind] | {"flag_rate<=1"}


@pytest.mark.parametrize("guarantee", [False, True])
@pytest.mark.parametrize(
    ("rule", "rows", "name", "reason"),
    [
        (RULE, Y, "precision", "no row is negative"),
        (RULE, ~Y, "npv", "no row is positive"),
        (RULE, S >= 1, "recall", "flags every row"),
        (RULE, S < 1, "specificity", "flags no row"),
        (ZONES, Y, "precision", "no row is negative"),
        (ZONES, S >= 0.5, "recall", "flags every row"),
        (ZONES, S < 1.5, "specificity", "flags no row"),
        (phicut.SegmentRule({"a": RULE}, RULE), S >= 1, "recall", "flags every row"),
    ],
)
def test_an_unmeasurable_gate_has_no_figure_chance_or_bound(rule, rows, name, reason, guarantee):
    gate, by = f"{name}>=0.9", SITE if isinstance(rule, phicut.SegmentRule) else None
    seen = evaluate(rule, rows, gate, by, guarantee=guarantee, interval="exact")
    assert_unchecked(seen, gate, reason)
    assert np.isnan([seen.metrics[name], *seen.intervals[name]]).all()
    assert not guarantee or math.isnan(seen.bounds[gate])


def test_recall_is_measured_on_cases_alone_and_for_a_rule_that_flags_everything():
    assert evaluate(RULE, Y & (S >= 1), "recall>=0.9", guarantee=True).passed
    assert evaluate(phicut.ThresholdRule(-math.inf), S < 9, "recall>=1").passed


@pytest.mark.parametrize("gate", ["cost<=100", "f1>=0"])
@pytest.mark.parametrize("kind", ["cases", "controls", "flagged"])
def test_no_gate_passes_with_costs_either(kind, gate):
    assert evaluate(RULE, S < 9, gate, costs={"fp": 1, "fn": 5}).passed
    assert not evaluate(RULE, ROWS[kind], gate, costs={"fp": 1, "fn": 5}).passed


@pytest.mark.parametrize("gate", ["each:recall>=0.5", "gap:recall<=0.5"])
@pytest.mark.parametrize(("kept", "reason"), [(~Y, "no row is positive"), (S >= 1, "every row")])
def test_every_segment_must_measure_a_gate(gate, kept, reason):
    assert evaluate(RULE, S < 9, gate, SITE).passed
    assert_unchecked(evaluate(RULE, kept | (SITE != "b"), gate, SITE), gate, reason)


def test_a_small_segment_may_lie_on_one_side_by_chance():
    by = SITE.copy()
    by[[*np.flatnonzero(~Y & (S < 1))[:8], np.flatnonzero(Y & (S < 1))[0]]] = "small"
    assert evaluate(RULE, S < 9, "each:specificity>=0.7", by).passed


def test_a_gap_needs_two_segments():
    gate = "gap:recall<=0.05"
    assert_unchecked(evaluate(RULE, SITE == "a", gate, SITE), gate, "needs two segments")
    with pytest.raises(phicut.InputError, match="needs two segments"):
        phicut.tune(Y & (SITE == "a"), S, by=SITE, constraints=gate)


@pytest.mark.parametrize("gate", ["each:specificity>=0.7", "gap:specificity<=0.2"])
def test_rows_with_no_segment_are_judged_too(gate):
    by = np.where(SITE == "c", None, SITE)
    assert phicut.evaluate(RULE, Y, S, by=by, constraints=gate).passed
    seen = phicut.evaluate(RULE, Y, S + 2 * (SITE == "c"), by=by, constraints=gate)
    assert (seen.passed, seen.chances[gate]) == (False, 0)
    assert any(gate in warning and "(missing)" in warning for warning in seen.warnings)


def test_tuning_guarantees_nothing_that_it_cannot_see():
    asked = {"constraints": "each:recall>=0.7", "guarantee": True, "n_resamples": 0}
    with pytest.raises(phicut.InputError, match="500 rows with no segment"):
        phicut.tune(Y, S, by=np.where(SITE == "c", None, SITE), **asked)
    asked["constraints"] = "each:precision>=0.5"
    with pytest.raises(phicut.InfeasibleError, match="in 'c', whose rows are all of one class"):
        phicut.tune(Y | (SITE == "c"), S, by=SITE, **asked)


@pytest.mark.parametrize("rule", [RULE, ZONES])
def test_monitor_passes_no_gate_that_the_labels_cannot_measure(rule):
    def watch(labels):
        gate = "precision>=0.5"
        return phicut.monitor(rule, Y, S, S, new_labels=labels, constraints=gate, n_resamples=50)

    assert watch(Y).passed
    with pytest.warns(UserWarning, match="cannot be checked|contradict"):
        seen = watch(np.ones_like(Y))
    assert not seen.passed
    assert np.isnan([seen.chances["precision>=0.5"], seen.observed_metrics["precision"]]).all()


def test_a_champion_cannot_win_on_the_rows_that_it_picked():
    rows, rival = S >= 1, np.random.default_rng(1).normal(size=len(Y)) + Y
    scores = {"old": S[rows], "new": rival[rows]}
    found = phicut.compare(Y[rows], scores, rules={"old": RULE}, metric="f1", n_resamples=50)
    assert (found.best, found.settled) == ("new", False)
    assert "flags every row" in str(found)
