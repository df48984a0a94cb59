"""The models as arrays, against the scikit-learn objects that they were taken from."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from phicut._estimator.auto import fitted, learners, tree_learners, trees
from phicut._estimator.auto.learners import LEARNERS

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4)) * [1, 2, 30, 4]
LABELS = np.column_stack([X[:, :2] + RNG.normal(size=(240, 2)) > 0.5, np.zeros(240)]).astype(int)
TARGETS = {"classes": np.array([*"abcd"])[LABELS @ [1, 2, 0]], "labels": LABELS}


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize(
    ("name", "task"),
    [
        *itertools.product(["logistic", "forest", "boosting"], ["binary", "classes"]),
        *itertools.product(["logistic", "forest"], ["sparse"]),
        ("forest", "labels"),
    ],
)
def test_the_arrays_score_as_scikit_learn_does(name, task, compiled, monkeypatch):
    monkeypatch.setattr(fitted, "_CELLS_AT_ONCE", 300)
    monkeypatch.setattr(
        tree_learners, "_FOREST_CELLS", 20_000
    )  # so that it is grown in several parts
    if not compiled:
        monkeypatch.setattr(trees, "kernel", None)
    learner, y = LEARNERS[name], TARGETS.get(task, LABELS[:, 0])
    rows = sparse.csr_array(X * (X > 0)) if task == "sparse" else X
    pipeline = learner.pipeline(rows, seed=3)
    if name == "boosting":  # whose cuts move, but only between the rows that it learnt from
        rows = rows[:120]
    given = rows[:, [0, 1, 2, 3] * 2] if name == "forest" else rows
    plain = clone(getattr(pipeline[-1], name, pipeline)).fit(given[:120], y[:120])
    expected = getattr(plain, learner.response)(given)
    if task == "labels":
        expected = np.transpose([1 - label[:, 0] for label in expected])
    found = getattr(learner.keep(pipeline.fit(rows[:120], y[:120])), learner.response)(rows)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("y", [LABELS[:, 0], TARGETS["classes"]], ids=["binary", "classes"])
def test_the_svm_of_earlier_files_scores_as_scikit_learn_does(y):
    plain = make_pipeline(StandardScaler(), SVC(gamma=0.25)).fit(X[:120], y[:120])
    found = fitted.Svm.of(plain).decision_function(X)
    np.testing.assert_allclose(found, plain.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("y", [LABELS[:, 0], TARGETS["classes"]], ids=["binary", "classes"])
def test_the_reduced_svm_decides_new_rows_nearly_as_the_whole_one_does(y, monkeypatch):
    monkeypatch.setattr(learners, "_CELLS_AT_ONCE", 3000)
    new = np.random.default_rng(1).normal(size=(1000, 4)) * X.std(axis=0)
    plain = make_pipeline(StandardScaler(), SVC(C=3, gamma=0.25)).fit(X, y)
    reduced = LEARNERS["svm"].keep(LEARNERS["svm"].pipeline(X, seed=0).fit(X, y))
    margins = reduced.decision_function(new)
    decided = reduced.classes_[margins.argmax(axis=1) if margins.ndim == 2 else (margins > 0) * 1]
    assert (decided == plain.predict(new)).mean() > 0.85


def test_a_forest_takes_no_room_for_the_classes_that_a_leaf_lacks():
    y = np.arange(240) % 120
    forest = LEARNERS["forest"].keep(LEARNERS["forest"].pipeline(X, seed=0).fit(X, y))
    assert len(forest.trees.values) <= 100 * len(X)
    assert (forest.predict_proba(X)[np.arange(240), y] > 1 / 60).all()


@pytest.mark.parametrize("y", [LABELS[:, 0], TARGETS["classes"]], ids=["binary", "classes"])
def test_a_wide_tables_svm_is_the_same_from_a_precomputed_kernel(y, monkeypatch):
    def margins():
        svm = LEARNERS["svm"].pipeline(X, seed=0).fit(X, y, learn__sample_weight=1 + LABELS[:, 1])
        return svm.decision_function(X)

    expected = margins()
    monkeypatch.setattr(learners, "_MANY_FEATURES", 0)
    np.testing.assert_allclose(margins(), expected, atol=0.01)
