"""With several labels, a missing entry is not a missing row."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import SAMPLES
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import matthews_corrcoef

import phicut

RNG = np.random.default_rng(0)
TAGS = (RNG.random((300, 3)) < 0.3).astype(int)
SCORES = RNG.normal(size=TAGS.shape) + 2 * TAGS
KNOWN = RNG.random(TAGS.shape) < 0.6
WITH_NAN = np.where(KNOWN, TAGS, np.nan)
SPELLINGS = {
    "NaN": (WITH_NAN, None),
    "None": (np.where(KNOWN, TAGS.astype(object), None).tolist(), None),
    "mask": (np.ma.masked_array(TAGS, ~KNOWN), None),
    "masked rows": (list(np.ma.masked_array(TAGS, ~KNOWN)), None),
    "NaN weights": (WITH_NAN, np.where(KNOWN, 1, np.nan)),
    "pandas": (pd.DataFrame(WITH_NAN).astype("Int64"), None),
    "polars": (pl.DataFrame(WITH_NAN).fill_nan(None).cast(pl.Int8), None),
    "weights": (np.where(KNOWN, TAGS, 1 - TAGS), KNOWN * 1.0),
}
COLUMNS = ("--label", "t0", "--score", "p0", "--label", "t1", "--score", "p1")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_label_gets_the_rule_of_its_own_rows(spelling):
    y, weights = SPELLINGS[spelling]
    scores = np.where(KNOWN, SCORES, np.nan)
    tuned = phicut.tune(y, scores, sample_weight=weights, n_resamples=50, method="bagged")
    own = [(TAGS[rows, at], SCORES[rows, at]) for at, rows in enumerate(KNOWN.T)]
    alone = [phicut.tune(*pair, n_resamples=50, method="bagged") for pair in own]
    assert [rule.threshold for rule in tuned.rule.rules] == [a.rule.threshold for a in alone]
    assert [f.counts for f in tuned.per_class.values()] == [a.in_sample.counts for a in alone]
    assert tuned.estimate == pytest.approx(np.mean([a.estimate for a in alone]))
    assert f"has {KNOWN[:, 2].sum()}." in tuned.warnings[0]
    seen = phicut.evaluate(tuned.rule, y, scores, sample_weight=weights)
    assert seen.value == pytest.approx(np.mean([a.in_sample.value for a in alone]))
    shared = phicut.tune(y, scores, sample_weight=weights, n_resamples=0)
    assert shared.rule.rules == phicut.tune(WITH_NAN, SCORES, n_resamples=0).rule.rules
    assert [sum(f.counts) for f in shared.per_class.values()] == KNOWN.sum(axis=0).tolist()


@pytest.mark.parametrize("more", [{}, {"groups": np.arange(300) // 3}, {"method": "exact"}])
@pytest.mark.parametrize("kind", ["importance", "frequency"])
def test_the_micro_average_sums_the_labelled_entries(more, kind):
    weights = KNOWN * RNG.integers(1, 4, TAGS.shape)
    options = {"sample_weight": weights, "weight_kind": kind, "n_resamples": 50, **more}
    tuned = phicut.tune(TAGS, SCORES, average="micro", **options)
    decided = tuned.rule.predict(SCORES)
    expected = matthews_corrcoef(TAGS[KNOWN], decided[KNOWN], sample_weight=weights[KNOWN])
    assert tuned.in_sample.value == pytest.approx(expected)
    assert tuned.interval[0] < tuned.estimate < tuned.interval[1]


def test_a_label_that_no_row_is_labelled_for_is_named_and_left_out():
    y = np.column_stack([TAGS[:, :2], np.full(300, np.nan)])
    tuned, without = phicut.tune(y, SCORES), phicut.tune(TAGS[:, :2], SCORES[:, :2])
    assert tuned.estimate == pytest.approx(without.estimate, abs=0.002)
    assert "No row is labelled for '2'" in repr(tuned)


def test_a_labelled_entry_still_needs_its_score():
    with pytest.raises(phicut.InputError, match="NaN or missing"):
        phicut.tune(WITH_NAN, np.where(KNOWN, np.nan, SCORES))


def test_the_command(cli):
    file = SAMPLES / "faults" / "sparse_labels.csv"
    tuned = cli.json("tune", file, *COLUMNS, "--method", "exact", "--out", "rule")
    assert tuned["in_sample"]["value"] == pytest.approx(0.819801, abs=1e-6)
    assert cli.json("evaluate", "rule", file)["value"] == tuned["in_sample"]["value"]
    dropped = cli.json("tune", file, *COLUMNS, "--drop-missing")
    assert [sum(f["counts"].values()) for f in dropped["per_class"].values()] == [8, 8]
    assert dropped["notes"] == ["Dropped 10 rows with a missing value."]
    fitted = cli.json("fit", file, *COLUMNS[:2], *COLUMNS[4:6], "--out", "model")
    assert [sum(f["counts"].values()) for f in fitted["per_class"].values()] == [13, 13]
    assert cli.json("evaluate", "model", file)["per_class"].keys() == {"t0", "t1"}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_labels_model_learns_from_its_own_rows(spelling):
    y, weights = SPELLINGS[spelling]
    model = phicut.PlugInClassifier(LogisticRegression(), ensemble=False, n_resamples=0)
    probabilities = model.fit(SCORES, y, sample_weight=weights).predict_proba(SCORES)
    for at, rows in enumerate(KNOWN.T):
        alone = LogisticRegression().fit(SCORES[rows], TAGS[rows, at])
        np.testing.assert_allclose(probabilities[:, at], alone.predict_proba(SCORES)[:, 1])
    assert [sum(f.counts) for f in model.tuning_.per_class.values()] == [*KNOWN.sum(axis=0)]


@pytest.mark.slow
@pytest.mark.parametrize("learner", ["auto", ExtraTreesClassifier(10, random_state=0)])
def test_unlabelled_entries_are_not_learnt_as_negatives(learner):
    model = phicut.PlugInClassifier(learner, cv=2, n_resamples=0)
    model.fit(SCORES, TAGS, sample_weight=KNOWN * 1.0)
    assert model.predict_proba(SCORES).mean() == pytest.approx(TAGS.mean(), abs=0.04)


@pytest.mark.parametrize("learner", ["logistic", LogisticRegression()])
def test_the_spelling_of_unlabelled_entries_does_not_change_the_model(learner):
    assert not KNOWN.any(axis=1).all()
    model = phicut.PlugInClassifier(learner, cv=2, n_resamples=0)
    first, *others = (
        model.fit(SCORES, y, sample_weight=weights).decision_function(SCORES)
        for y, weights in map(SPELLINGS.get, ("NaN", "weights", "NaN weights"))
    )
    for other in others:
        np.testing.assert_allclose(other, first, atol=1e-6)


def test_a_classifier_is_scored_on_the_labelled_entries():
    X = np.random.default_rng(0).normal(size=(80, 2))
    model = phicut.PlugInClassifier(n_resamples=0).fit(X, (X > 0).astype(int))
    truth = model.predict(X[:4]).astype(float)
    truth[0, 0], truth[1, 1], truth[2] = 1 - truth[0, 0], np.nan, np.nan
    assert model.score(X[:4], truth) == pytest.approx(2 / 3)
