"""Which metrics the summary of an evaluation shows, and their counts."""

import re

import numpy as np
import pytest

import phicut

RULE = phicut.ThresholdRule(1)
Y, S = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [26, 15, 14, 58], axis=1)


def counts_in(result):
    return dict(re.findall(r"^  (\w+).* ([\d,]+/[\d,]+)$", str(result), re.MULTILINE))


@pytest.mark.slow
def test_the_usual_metrics_and_those_asked_for_are_shown_and_the_rest_kept():
    seen = phicut.evaluate(RULE, Y, S, metric="f1", constraints="lr_positive>=2")
    assert all(title in str(seen) for title in ("F1", "LR+", "MCC", "NPV"))
    assert "Jaccard" not in str(seen)
    assert seen.to_dict()["metrics"]["jaccard"] == pytest.approx(26 / 55)
    folded = re.findall("<details>.*?</details>", seen.to_html(), re.DOTALL)
    assert ["Jaccard" in folded[0], "LR+" in folded[0], "CASE" in folded[1]] == [True, False, True]


def test_a_rate_has_its_count_only_where_it_is_a_share_of_rows():
    def counts(y=Y, **options):
        return counts_in(phicut.evaluate(RULE, y, S, n_resamples=0, **options))

    within = {"Recall": "26/41", "Specificity": "58/72"}
    assert counts() == within | {"Precision": "26/40", "NPV": "58/73", "Flag": "40/113"}
    assert counts(prevalence=0.01) == within
    twice = np.full(len(Y), 2)
    assert counts(sample_weight=twice, weight_kind="frequency")["Recall"] == "52/82"
    assert counts(sample_weight=twice) == {}
    assert counts(np.where(np.arange(len(Y)) % 2, Y, np.nan), partial_labels=True) == {}
