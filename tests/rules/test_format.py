import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import SAMPLES

import phicut
from phicut import ThresholdRule

FILES = sorted(SAMPLES.glob("rule-v*.json"))
WITH_A_SCALE = [path for path in FILES if path.stem != "rule-v3-written"]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_sample_is_saved_again_whole(path, tmp_path):
    rule = phicut.load_rule(path)
    rule.save(tmp_path / "rule.json")
    stored, again = (json.loads(each.read_text()) for each in (path, tmp_path / "rule.json"))
    assert again == stored | {"version": 3}
    if path in WITH_A_SCALE:
        assert (rule.probabilities is None) == (stored["version"] < 3)


@pytest.mark.parametrize("path", WITH_A_SCALE, ids=lambda path: path.stem)
def test_what_a_rule_remembers_does_not_make_it_another(path):
    rule = phicut.load_rule(path)
    other = replace(rule, probabilities=not rule.probabilities)
    assert other == rule
    assert hash(other) == hash(rule)
    assert other.to_dict() != rule.to_dict()


def test_rules_are_equal_exactly_where_they_decide_alike():
    assert ThresholdRule(0.5, label_column="y") == ThresholdRule(0.5, compare_in="float64")
    assert ThresholdRule(0.7) != ThresholdRule(0.7, compare_in="float64")
    assert ThresholdRule(0.5, score_column="a") != ThresholdRule(0.5, score_column="b")
    assert ThresholdRule(0.5) != phicut.PairRule(0.5) != ThresholdRule(0.5)


def test_each_cut_of_a_sample_keeps_its_own_comparison():
    scores = np.float32([0.7, 0.35])  # each lies just below its decimal
    segments, labels = (
        phicut.load_rule(SAMPLES / f"rule-v3-{kind}.json") for kind in ("segments", "multilabel")
    )
    assert segments.predict(scores, by=["north", "NA"]).tolist() == ["fraud", "fine"]
    assert labels.predict(scores[None]).tolist() == [[1, 0]]


@pytest.mark.parametrize("kind", ["threshold", "multiclass", "multilabel", "costs", "triage"])
@pytest.mark.parametrize("damage", [{"probabilities": "yes"}, {"compare_in": "float8"}])
def test_damage_to_the_new_entries_is_named(kind, damage, tmp_path):
    stored = json.loads((SAMPLES / f"rule-v3-{kind}.json").read_text())
    (tmp_path / "rule.json").write_text(json.dumps(stored | damage))
    with pytest.raises(phicut.InputError, match="damaged"):
        phicut.load_rule(tmp_path / "rule.json")
