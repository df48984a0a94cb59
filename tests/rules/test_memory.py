import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from helpers import SAMPLES, binormal

import phicut
from phicut._rules.base import renamed, with_columns

Y, S = binormal(600, 0.3)
BY, KIND = np.arange(600) % 2, np.arange(600) % 3
MATRIX = np.random.default_rng(0).normal(size=(600, 3)) + 2 * np.eye(3)[KIND]
FEW = {"n_resamples": 20}
FLOOR = {"constraints": "recall>=0.8", **FEW}
SEARCHES = {
    "threshold": lambda: phicut.tune(Y, S, metric="fbeta:2", prevalence=0.1, step=0.1, **FLOOR),
    "pair": lambda: phicut.tune(Y, np.c_[-S, S], **FLOOR),
    "segments": lambda: phicut.tune(Y, S, by=BY, constraints="each:recall>=0.8", **FEW),
    "costs": lambda: phicut.tune(Y, S, costs={"fp": 1, "fn": 5}, **FLOOR),
    "classes": lambda: phicut.tune(KIND, MATRIX, metric=1 - np.eye(3), **FEW),
    "labels": lambda: phicut.tune(np.eye(3)[KIND], MATRIX, average="micro", **FEW),
    "triage": lambda: phicut.triage(Y, S, rule_out="recall>=0.95", rule_in="ppv>=0.9", **FEW),
    "compare": lambda: phicut.compare(Y, {"a": S, "b": S + BY}, **FLOOR),
}


@pytest.mark.parametrize("search", SEARCHES)
def test_every_kind_keeps_what_was_expected_and_is_the_same_rule_without_it(search, tmp_path):
    result = SEARCHES[search]()
    rule, aim = result.rule, result.rule.tuned_for
    assert aim.expected[result.metric] == (result.estimate, *result.interval)
    rule.save(tmp_path / "rule.json")
    for kept in (phicut.load_rule(tmp_path / "rule.json"), pickle.loads(pickle.dumps(rule))):
        assert (kept, kept.tuned_for, hash(kept.tuned_for)) == (rule, aim, hash(aim))
    assert renamed(rule).tuned_for == aim
    bare = replace(rule)
    assert (bare.tuned_for, bare, hash(bare), repr(bare)) == (None, rule, hash(rule), repr(rule))


def test_the_parts_of_a_rule_make_no_promise():
    rule = SEARCHES["segments"]().rule
    parts = rule.default, rule.rules[0], SEARCHES["labels"]().rule.rules[0]
    assert [part.tuned_for for part in parts] == [None] * 3


def test_other_costs_take_the_estimates_away_and_another_column_does_not():
    rule = phicut.tune(Y, S, costs={"fp": 1, "fn": 5.0 + BY}, **FEW).rule
    assert with_columns(rule, costs={"fn": "amount"}).tuned_for == rule.tuned_for
    assert not with_columns(rule, costs={"fn": "amount", "fp": 2}).tuned_for.expected


def test_optimize_gives_the_aim_alone():
    aim = phicut.optimize(Y, S, metric="f1", constraints="recall >= 0.9").rule.tuned_for
    assert aim == phicut.TunedFor("f1", ("recall>=0.9",))
    assert phicut.bayes_classifier([0.1, 0.7], metric="f1").rule.tuned_for == phicut.TunedFor("f1")


@pytest.mark.parametrize("name", ["rule-v3-remembering.json", "model-v3-remembering.skops"])
def test_the_samples_still_remember(name):
    rule = phicut.load_rule(SAMPLES / name)
    aim = rule.tuned_for
    assert (aim.metric, aim.constraints, aim.guarantee) == ("f1", ("recall>=0.7",), True)
    assert aim.expected["recall"].low < aim.expected["recall"].estimate > 0.7
    assert rule._reference[0] is not None


def test_a_segment_of_very_few_rows_is_not_given_away():
    by = np.where(np.arange(600) < 3, "rare", np.where(BY, "odd", "even"))
    rule = phicut.tune(Y, S, by=by, constraints="each:flag_rate<=0.7", **FEW).rule
    assert sum(name.startswith("flag_rate[") for name in rule.tuned_for.expected) == 1
    assert "flag_rate[rare]" not in rule.tuned_for.expected


def test_a_fixed_rule_that_wins_a_comparison_keeps_its_own_memory():
    rule = renamed(phicut.tune(Y, S, metric="f1", **FEW).rule, scores=["a"])
    found = phicut.compare(Y, {"a": S, "b": BY}, rules={"a": rule}, **FEW)
    assert found.rule.tuned_for == rule.tuned_for


@pytest.mark.parametrize(
    "damage",
    [
        {"metric": "mmc"},
        {"constraints": "recall>=0.9"},
        {"constraints": ["recall>=9"]},
        {"guarantee": "yes"},
        {"confidence": 95},
        {"expected": {"mcc": [0.5, 0.6, 0.4]}},
        {"expected": {"mcc": [0.5, None, 0.6]}},
        {"aim": 1},
    ],
    ids=str,
)
def test_a_damaged_memory_is_refused(damage, tmp_path):
    phicut.ThresholdRule(1).save(path := tmp_path / "rule.json")
    stored = json.loads(path.read_text()) | {"tuned_for": {"metric": "mcc"} | damage}
    path.write_text(json.dumps(stored))
    with pytest.raises(phicut.InputError, match="damaged"):
        phicut.load_rule(path)
