import numpy as np
import pytest
from helpers import binormal, often_enough

import phicut

FEW = {"n_resamples": 100}
Y, S = binormal(1500, 0.3)
NEW_Y, NEW_S = binormal(1500, 0.3, seed=1)
COLLAPSED = NEW_S - 1.5 * NEW_Y
BY = np.arange(1500) % 2


def statuses(seen):
    return {each.name: each.status for each in seen.promises if each.constraint}


@pytest.mark.slow
def test_a_rule_at_its_limit_passes_on_like_rows_where_a_given_constraint_often_fails():
    passed, strictly = [], []
    for seed in range(30):
        rule = phicut.tune(*binormal(400, 0.2, seed), constraints="recall>=0.9", **FEW).rule
        seen = phicut.evaluate(rule, *binormal(2000, 0.2, 100 + seed), **FEW)
        passed.append(seen.passed)
        strictly.append(seen.metrics["recall"] >= 0.9)
        assert seen.passed != any("break" in warning for warning in seen.warnings)
    assert often_enough(passed)
    assert not often_enough(strictly)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"constraints": "recall>=0.9"}, "recall"),
        ({"constraints": "recall>=0.9", "costs": {"fp": 1, "fn": 2}}, "recall"),
        ({"constraints": "each:recall>=0.9", "by": BY}, "recall[1]"),
        ({"constraints": "gap:recall<=0.05", "by": BY}, "gap:recall"),
    ],
)
def test_a_collapse_fails(options, name):
    rule, by = phicut.tune(Y, S, **options, **FEW).rule, options.get("by")
    assert phicut.evaluate(rule, Y[2:], S[2:], by=by if by is None else by[2:], **FEW).passed
    seen = phicut.evaluate(rule, NEW_Y, np.where(BY, COLLAPSED, NEW_S), by=by, **FEW)
    assert (seen.passed, statuses(seen)[name]) == (False, "clearly worse")
    assert "clearly worse than was expected" in seen.warnings[0]
    assert "clearly worse" in seen.to_html()


def test_the_label_that_collapsed_is_named():
    rule = phicut.tune(np.c_[Y, Y], np.c_[S, S], constraints="fbeta:2>=0.8", **FEW).rule
    seen = phicut.evaluate(rule, np.c_[Y, NEW_Y], np.c_[S, COLLAPSED], **FEW)
    assert statuses(seen) == {"fbeta:2[0]": "met", "fbeta:2[1]": "clearly worse"}


def test_triage_is_held_to_each_cut_s_own_constraints_or_to_its_budget():
    rule = phicut.triage(Y, S, rule_out="recall>=0.98", rule_in="flag_rate<=0.1", **FEW).rule
    seen = phicut.evaluate(rule, NEW_Y, COLLAPSED, **FEW)
    assert statuses(seen) == {"rule_out:recall": "clearly worse", "rule_in:flag_rate": "met"}
    rule = phicut.triage(Y, S, max_undecided=0.1, **FEW).rule
    assert phicut.evaluate(rule, Y[2:], S[2:], **FEW).passed
    crowded = phicut.evaluate(rule, Y, (S + rule.low * 3) / 4, **FEW)
    assert (crowded.passed, crowded.constraints) == (False, ("undecided<=0.1",))


def test_a_narrow_miss_passes_only_if_it_is_remembered_and_can_be_told_from_noise():
    tuned = phicut.tune(Y, S, constraints="recall>=0.95", **FEW)
    seen = phicut.evaluate(tuned.rule, Y, S - 0.05, **FEW)
    promise = seen.to_dict()["promises"][-1]
    assert (seen.passed, promise["status"]) == (True, "within noise")
    assert promise["expected"] == tuned.estimates["recall"]
    assert promise["value"] == tuned.rule.predict(S - 0.05)[Y].mean() < 0.95
    assert not phicut.evaluate(tuned.rule, Y, S - 0.05, constraints="recall>=0.95", **FEW).passed
    assert not phicut.evaluate(tuned.rule, Y, S - 0.05, n_resamples=0).passed


def test_what_the_rows_cannot_measure_does_not_pass():
    rule = phicut.tune(Y, S, constraints="recall>=0.9", **FEW).rule
    seen = phicut.evaluate(rule, Y[~Y], S[~Y], **FEW)
    assert (seen.passed, statuses(seen)) == (False, {"recall": "not measured"})
    assert any("cannot be checked" in warning for warning in seen.warnings)


def test_a_guarantee_is_shown_and_tested_only_on_request():
    rule = phicut.tune(Y, S, constraints="recall>=0.9", guarantee=True, **FEW).rule
    seen = phicut.evaluate(rule, Y[:60], S[:60], **FEW)  # too few to show it
    assert (seen.passed, seen.bounds) == (True, None)
    assert "guarantee of recall>=0.9" in str(seen)
    tested = phicut.evaluate(rule, Y[:60], S[:60], guarantee=True, **FEW)
    assert (tested.passed, list(tested.bounds)) == (False, ["recall>=0.9"])
