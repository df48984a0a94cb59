import numpy as np
import pytest
from helpers import binormal

import phicut

RNG = np.random.default_rng(0)
TAGS = (RNG.random((200, 2)) < 0.3).astype(int)
SCORES = RNG.normal(size=TAGS.shape) + 2 * TAGS


@pytest.mark.parametrize("words", [("no", "yes"), ("negative", "positive"), ("well", "ill")])
def test_the_positive_class_of_several_labels_comes_from_the_rule(words):
    spelled = np.array(words)[TAGS]
    tuned = phicut.tune(spelled, SCORES, pos_label=words[1], n_resamples=0)
    assert phicut.evaluate(tuned.rule, spelled, SCORES).value == tuned.in_sample.value
    with pytest.raises(phicut.InputError, match=f"not the positive class '{words[1]}'"):
        phicut.evaluate(tuned.rule, np.array(["a", "b"])[TAGS], SCORES)
    if words[1] != "ill":
        assert phicut.evaluate(tuned.rule, TAGS, SCORES).value == tuned.in_sample.value


def test_very_many_groups_of_one_row_are_as_good_as_none():
    y, scores = binormal(40_000, 0.3)
    rule = phicut.ThresholdRule(1)
    plain = np.ptp(phicut.evaluate(rule, y, scores).interval)
    grouped = phicut.evaluate(rule, y, scores, groups=np.arange(len(y)))
    assert np.ptp(grouped.interval) == pytest.approx(plain, rel=0.15)


def test_a_cut_in_another_unit_is_pointed_out():
    seen = phicut.evaluate(phicut.ThresholdRule(205), [0, 1] * 30, np.linspace(0.1, 2, 60))
    assert any("run from 0.100 to 2.000" in warning for warning in seen.warnings)
