import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score

import phicut
from phicut._estimator.auto.learners import LEARNERS, SETS, Learner, learners_for


@pytest.mark.parametrize(
    ("X", "classes", "expected"),
    [
        (np.zeros((6000, 2)), range(500), ["logistic", "forest", "boosting", "svm"]),
        (np.zeros((6001, 2)), range(2), ["logistic", "forest", "boosting"]),
        (np.zeros((50, 2)), None, ["logistic", "forest", "boosting"]),
        (sparse.csr_array((50, 2)), range(2), ["logistic", "forest"]),
        (np.zeros((3000, 2)), range(501), ["logistic", "forest"]),
    ],
)
def test_a_set_leaves_out_what_does_not_suit_the_data(X, classes, expected):
    assert learners_for("auto", X, classes) == expected


def test_a_learner_named_alone_is_refused_only_what_it_cannot_take():
    assert learners_for("svm", np.zeros((6001, 2)), range(2)) == ["svm"]
    with pytest.raises(phicut.InputError, match="'svm' cannot take several labels"):
        learners_for("svm", np.zeros((50, 2)), None)


def test_each_learner_that_gives_margins_gets_its_own_calibrator(monkeypatch):
    ridge = Learner(lambda *_: RidgeClassifier(), scaled=True, response="decision_function")
    monkeypatch.setitem(LEARNERS, "ridge", ridge)
    monkeypatch.setitem(SETS, "auto", ("ridge", "svm"))
    X, y = make_classification(600, class_sep=2, random_state=0)
    model = phicut.PlugInClassifier("auto", n_resamples=0).fit(X[:300], y[:300])
    assert list(model.estimator_.mix.calibrators) == ["ridge", "svm"]
    probabilities = model.predict_proba(X[300:])
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert roc_auc_score(y[300:], probabilities[:, 1]) > 0.9
