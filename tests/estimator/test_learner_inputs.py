import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import phicut

X, Y = make_classification(150, 5, random_state=0)
WEIGHTS = np.where(Y, 5.0, 1.0)
FOLDS = KFold(3)


def quick(learner=None, **options):
    usual = {"cv": FOLDS, "method": "exact", "n_resamples": 0}
    return phicut.PlugInClassifier(learner, **usual | options)


def test_masked_cells_are_missing():
    mask = np.random.default_rng(0).random(X.shape) < 0.2
    masked, blank = np.ma.array(np.where(mask, -999, X), mask=mask), np.where(mask, np.nan, X)
    found = quick().fit(masked, Y).predict_proba(masked)
    assert (found == quick().fit(blank, Y).predict_proba(blank)).all()


def test_nulls_among_arrow_categories_are_missing():
    cells = [None if at % 3 == 0 else "ab"[y] for at, y in enumerate(Y)]
    plain, coded = pa.table({"k": cells}), pa.table({"k": pa.array(cells).dictionary_encode()})
    found = quick().fit(coded, Y).predict_proba(coded)
    assert (found == quick().fit(plain, Y).predict_proba(plain)).all()


def test_indexes_in_another_order_are_refused():
    with pytest.raises(phicut.InputError, match="same keys in another order"):
        quick().fit(pd.DataFrame(X), pd.Series(Y, np.arange(len(Y))[::-1]))


class Validating(GaussianNB):
    def fit(self, X, y, offset, **held_out):
        assert len(offset) == len(y)
        assert [len(value) for value in held_out.values()] == [len(Y)] * 4
        return super().fit(X, y)


def test_a_validation_set_is_passed_whole():
    held_out = {"X_val": X, "y_val": Y, "eval_X": X, "eval_sample_weight": WEIGHTS}
    model = quick(Validating()).fit(X, Y, offset=WEIGHTS, **held_out)
    assert model.threshold_ == quick(GaussianNB()).fit(X, Y).threshold_


@pytest.mark.parametrize("kind", [VotingClassifier, StackingClassifier])
def test_weights_reach_an_ensemble(kind):
    learner = kind([("a", LogisticRegression()), ("b", GaussianNB())])
    stacked = {"cv": 2, "final_estimator": LogisticRegression()}
    learner.set_params(**({"voting": "soft"} if kind is VotingClassifier else stacked))
    params = {"sample_weight": WEIGHTS}
    scores = cross_val_predict(learner, X, Y, cv=FOLDS, method="predict_proba", params=params)
    expected = phicut.optimize(Y, scores[:, 1], **params).rule.threshold
    assert quick(learner).fit(X, Y, **params).threshold_ == pytest.approx(expected)


def test_a_calibrator_sees_that_weights_are_taken():
    outer = CalibratedClassifierCV(quick(), cv=2).fit(X, Y, sample_weight=WEIGHTS)
    assert sum(outer.calibrated_classifiers_[0].estimator.tuning_.in_sample.counts) > len(Y)


@pytest.mark.parametrize("labels", [Y, np.column_stack([Y, X[:, 0] > 0])], ids=["one", "two"])
def test_precomputed_kernels_and_distances(labels):
    new = X[:7] + 0.3
    cases = [
        (SVC(kernel="precomputed"), SVC(kernel="linear"), lambda rows: rows @ X.T),
        (
            KNeighborsClassifier(metric="precomputed"),
            KNeighborsClassifier(),
            lambda rows: pairwise_distances(rows, X),
        ),
    ]
    for precomputed, plain, against in cases:
        found = quick(precomputed).fit(against(X), labels)
        expected = quick(plain).fit(X, labels).decision_function(new)
        assert found.decision_function(against(new)) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(phicut.InputError, match="must be square"):
        quick(SVC(kernel="precomputed")).fit(X, Y)


def test_token_lists_of_one_length_in_training():
    documents = [["spam" if y else "ham", "the"] for y in Y]
    model = quick(make_pipeline(CountVectorizer(analyzer=list), LogisticRegression()))
    assert model.fit(documents, Y).predict([["spam"], ["ham", "a", "b"]]).tolist() == [1, 0]


def test_a_frozen_booster_is_told_what_to_do():
    booster = lightgbm.train({"verbose": -1, "num_threads": 1}, lightgbm.Dataset(X, Y), 2)
    with pytest.raises(phicut.InputError, match=r"phicut.tune\(y, booster.predict\(X\)\)"):
        phicut.PlugInClassifier(FrozenEstimator(booster)).fit(X, Y)
