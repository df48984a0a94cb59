"""Other names for the metrics, and what is said of a name that is none."""

import re
from functools import partial

import numpy as np
import pytest
from helpers import binormal

import phicut
from phicut import InputError, metrics

TP, FP, FN, TN = 6, 1, 2, 3
CHANCE = ((TP + FP) * (TP + FN) + (TN + FP) * (TN + FN)) / 12


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("fnr", 2 / 8),
        ("Miss rate", 2 / 8),
        ("dice", 12 / 15),
        ("IoU", 6 / 9),
        ("csi", 6 / 9),
        ("tss", (TP * TN - FP * FN) / ((TP + FN) * (FP + TN))),
        ("hss", (TP + TN - CHANCE) / (12 - CHANCE)),
        ("F2", 30 / 39),
        ("f1-score", 12 / 15),
        ("tnr", 3 / 4),
        ("LR-", 1 / 3),
    ],
)
def test_a_name_has_its_own_fields_value(name, value):
    assert metrics.get(name)(TP, FP, FN, TN) == pytest.approx(value)


@pytest.mark.parametrize("guarantee", [False, True])
def test_a_ceiling_on_fnr_is_a_floor_on_recall(guarantee):
    y, scores = binormal(600, 0.3)
    triage = partial(phicut.triage, rule_in="specificity>=0.9")
    for choose, name in ((phicut.tune, "constraints"), (triage, "rule_out")):
        one, other = (
            choose(y, scores, **{name: limit}, guarantee=guarantee, n_resamples=0)
            for limit in ("fnr<=0.125", "recall>=0.875")
        )
        assert one.rule == other.rule


@pytest.mark.parametrize(
    "name",
    ["fdr", "fpn", "ratio:flag_rate", "macro_recall", "average_precision", "qmean", "inaccuracy"],
)
def test_no_other_meaning_is_offered(name):
    with pytest.raises(InputError) as caught:
        metrics.get(name)
    assert "Did you mean" not in str(caught.value)


@pytest.mark.parametrize("name", ["eer", "auc", "far", "fdr", "ratio:flag_rate", "precison"])
def test_the_advice_for_an_unknown_name_works(name):
    y, scores = binormal(200, 0.3)
    with pytest.raises(InputError) as caught:
        phicut.tune(y, scores, constraints=f"{name}>=0.8")
    offered = re.findall("'([^']+)'", str(caught.value).partition("Choose from")[0])[1:]
    assert offered
    for text in offered:
        given = {"constraints" if "<" in text else "metric": text}
        by = np.arange(200) % 2 if text.startswith("gap") else None
        tuned = phicut.tune(y, scores, by=by, n_resamples=0, **given)
        assert text in (tuned.metric, *tuned.constraints)
