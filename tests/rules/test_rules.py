import json
import math

import pytest
from helpers import SAMPLES, problems
from hypothesis import given
from hypothesis import strategies as st

import phicut
from phicut._rules.threshold import ThresholdRule

pytestmark = pytest.mark.filterwarnings("ignore:The positives tend")


@given(
    problem=problems(),
    direction=st.sampled_from(["higher", "lower"]),
    metric=st.sampled_from(["mcc", "recall", "fpr"]),
)
def test_a_saved_rule_comes_back_the_same(tmp_path, problem, direction, metric):
    labels, scores, _ = problem
    rule = phicut.optimize(labels, scores, direction=direction, metric=metric).rule
    rule.save(tmp_path / "rule.json")
    assert phicut.load_rule(tmp_path / "rule.json") == rule


def test_the_first_format_still_opens():
    rule = phicut.load_rule(SAMPLES / "rule-v1-threshold.json")
    assert rule == ThresholdRule(0.205, "higher", "Poor", "Good", "s100b", compare_in="float64")
    assert rule.label_column == "outcome"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer.*Upgrade"),
        ({"threshold": "0.3"}, "not a finite number"),
        ({"threshold": math.nan}, "strict JSON"),
        ({"direction": "up"}, "direction"),
        ({"negative": "Poor"}, "not distinct"),
        ({"extra": 1}, "unknown entry"),
        ({"format": None}, "not a phicut rule"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, change, message):
    document = json.loads((SAMPLES / "rule-v1-threshold.json").read_text())
    (tmp_path / "rule.json").write_text(json.dumps(document | change))
    with pytest.raises(phicut.InputError, match=message):
        phicut.load_rule(tmp_path / "rule.json")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    ThresholdRule(0.2).save(tmp_path / "rule.json")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match=r"No space.*rule\.json"):
        ThresholdRule(0.5).save(tmp_path / "rule.json")
    assert [phicut.load_rule(path) for path in tmp_path.iterdir()] == [ThresholdRule(0.2)]
