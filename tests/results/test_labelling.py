"""What results say of partial and censored labels."""

import json
import pickle
import re

import numpy as np
import pytest
from helpers import binormal

import phicut

N, RULE = 900, phicut.ThresholdRule(1.0)
TRUTH, SCORES = binormal(N, 0.2)
RNG = np.random.default_rng(1)
CHANCE, TIMES, BY = np.where(SCORES >= 1, 0.9, 0.3), RNG.exponential(3, N), np.arange(N) % 2
LABELS = np.where(RNG.random(N) < CHANCE, TRUTH, np.nan)
EVENT = TRUTH & (TIMES <= 2)
# The labels, the options, which rows' class is known, which are positive, and what is assumed.
DESIGNS = {
    "partial": (LABELS, {"partial_labels": True}, LABELS >= 0, LABELS == 1, "alone decided"),
    "chance": (LABELS, {"label_chance": CHANCE}, LABELS >= 0, LABELS == 1, "chance that was given"),
    "censored": (
        TRUTH,
        {"follow_up": TIMES, "horizon": 2},
        EVENT | (TIMES >= 2),
        EVENT,
        "being censored says nothing",
    ),
}
FEW = {"n_resamples": 20}
FEATURES = {
    "tune": lambda y, **kw: phicut.tune(y, SCORES, **FEW, **kw),
    "evaluate": lambda y, **kw: phicut.evaluate(RULE, y, SCORES, by=BY, **FEW, **kw),
    "costs": lambda y, **kw: phicut.tune(y, SCORES, costs={"fp": 1, "fn": 4}, **FEW, **kw),
    "triage": lambda y, **kw: phicut.triage(y, SCORES, max_undecided=0.1, **FEW, **kw),
    "compare": lambda y, **kw: phicut.compare(y, {"a": SCORES, "b": SCORES + BY}, **FEW, **kw),
    "calibrate": lambda y, **kw: phicut.calibrate(y, SCORES, **kw),
}


@pytest.mark.parametrize("feature", FEATURES)
@pytest.mark.parametrize("kind", DESIGNS)
def test_a_result_counts_the_rows_as_they_came_and_names_only_its_own_method(kind, feature):
    labels, design, known, positive, assumed = DESIGNS[kind]
    result = pickle.loads(pickle.dumps(FEATURES[feature](labels, **design)))
    found = json.loads(json.dumps(result.to_dict()))["labelling"]
    sizes = [found[name] for name in ("kind", "rows", "labelled", "positives")]
    assert sizes == [kind, N, known.sum(), positive.sum()]
    summary, methods = " ".join(str(result).split()), " ".join(result._methods())
    assert f"Of {N} rows" in summary
    assert "are estimates" in summary
    assert all(assumed in told for told in (summary, methods, " ".join(result._assumptions())))
    wrong = "sums of weights|by weight|importance|DeLong|Wilson|Clopper|exact bound"
    assert not re.search(wrong, summary + methods)
    assert ("an event by the horizon of 2" in summary) == (kind == "censored")
    assert ("Kaplan–Meier curves" in result._figures()) == (
        kind == "censored" and feature != "calibrate"
    )


def test_each_segment_counts_its_own_rows():
    seen = FEATURES["evaluate"](LABELS, partial_labels=True)
    for value, own in seen.segments.items():
        labels = LABELS[value == BY]
        sizes = [own.labelling[name] for name in ("rows", "labelled", "positives")]
        assert sizes == [len(labels), np.sum(labels >= 0), np.sum(labels == 1)]


def test_few_labelled_positives_are_few_however_many_they_stand_for():
    truth, scores = binormal(8000)
    labels = np.where(np.arange(8000) < 150, truth, np.nan)
    seen = phicut.evaluate(RULE, labels, scores, partial_labels=True, n_resamples=0)
    assert f"has only {np.sum(labels == 1)} labelled rows" in " ".join(seen.warnings)


def test_the_report_of_follow_up_has_its_curves_and_its_method():
    page = phicut.evaluate(RULE, TRUTH, SCORES, follow_up=TIMES, horizon=2, **FEW).to_html()
    assert "Kaplan–Meier curves" in page
    assert "Kaplan and Meier (1958)" in page


def test_partial_labels_that_are_complete_may_be_the_checked_rows_alone():
    asked = {"partial_labels": True, "n_resamples": 0}
    with pytest.raises(phicut.InputError, match="partial_labels=True has nothing to allow for"):
        phicut.evaluate(RULE, TRUTH, SCORES, **asked)
    with pytest.raises(phicut.InputError, match="Every row has a label"):
        phicut.tune(np.c_[TRUTH, TRUTH], np.c_[SCORES, SCORES], **asked)
