"""What is said in one place of some rows reaches every kind of result."""

import math

import numpy as np
import pytest
from helpers import binormal

import phicut
from phicut._results import metrics
from phicut._results.analysis import Analysis

Y, S = binormal(400, 0.3)
SITE = np.where(Y & (np.arange(len(Y)) % 4 > 0) | (np.arange(len(Y)) % 5 == 0), "sick", "well")
LABELS, SCORES = np.column_stack([Y, Y[::-1]]), np.column_stack([S, S[::-1]])
RULE, ZONES, COSTS = phicut.ThresholdRule(1), phicut.TriageRule(0.5, 1.5), {"fp": 1, "fn": 4}
QUICK = {"n_resamples": 20}
# How to make each result, and where it keeps the intervals of a table of counts.
CALLS = {
    "tune": (lambda: phicut.tune(Y, S, **QUICK), lambda r: r),
    "evaluate": (lambda: phicut.evaluate(RULE, Y, S, by=SITE, **QUICK), lambda r: r),
    "segments": (lambda: phicut.tune(Y, S, by=SITE, **QUICK), lambda r: r.segments["sick"]),
    "tune costs": (lambda: phicut.tune(Y, S, costs=COSTS, **QUICK), lambda r: r),
    "evaluate costs": (lambda: phicut.evaluate(RULE, Y, S, costs=COSTS, **QUICK), lambda r: r),
    "triage": (lambda: phicut.triage(Y, S, max_undecided=0.1, **QUICK), lambda r: r.ruling_out),
    "evaluate zones": (lambda: phicut.evaluate(ZONES, Y, S, **QUICK), lambda r: r.ruling_out),
    "labels": (lambda: phicut.tune(LABELS, SCORES, **QUICK), lambda r: r.per_class["0"]),
    "compare": (lambda: phicut.compare(Y, {"a": S, "b": S**3}, **QUICK), lambda r: r.results["a"]),
}


@pytest.mark.parametrize("name", CALLS)
def test_one_reason_and_one_sentence_reach_every_feature(name, monkeypatch):
    def unknown_recall(table, wanted, *rest):
        return {"recall": "no row below the cut has a label"}

    def with_a_note(sections):
        return lambda self: sections(self).adding("prevalence", design=["Some labels are missing."])

    monkeypatch.setattr(metrics, "_unmeasurable", unknown_recall)
    for part in ("_summary_sections", "_method_sections"):
        monkeypatch.setattr(Analysis, part, with_a_note(getattr(Analysis, part)))
    make, figures = CALLS[name]
    result = make()
    assert np.isnan(figures(result).intervals["recall"]).all()
    assert np.isfinite(figures(result).intervals["specificity"]).all()
    assert "Some labels are missing." in str(result)
    assert "Some labels are missing." in result._methods()


def test_a_segment_is_priced_at_its_own_prevalence_in_the_field():
    seen = phicut.evaluate(RULE, Y, S, by=SITE, costs=COSTS, prevalence=0.05, **QUICK)
    weights = np.where(Y, 0.05 / Y.sum(), 0.95 / (~Y).sum())
    paid = np.where(Y, 4 * (S < 1), S >= 1)
    for site, own in seen.segments.items():
        rows = site == SITE
        assert own.prevalence == pytest.approx(np.average(Y[rows], weights=weights[rows]))
        assert own.value == pytest.approx(np.average(paid[rows], weights=weights[rows]))


def test_a_class_with_no_rows_has_no_recall():
    argmax = phicut.MulticlassRule((0, 1, 2), np.eye(3), np.zeros(3))
    absent = phicut.evaluate(argmax, [0, 1, 1, 0], np.eye(3)[[0, 1, 2, 0]], **QUICK).per_class[2]
    assert math.isnan(absent.metrics["recall"])
    assert absent.metrics["specificity"] == 0.75
