"""What the trees do differently on many rows."""

import numpy as np
import pytest
from scipy import sparse

from phicut._estimator.auto import tree_learners


def leaves_of(trees, X):
    at = np.tile(trees.roots, (len(X), 1))
    while (inner := trees.features[at] >= 0).any():
        low = np.take_along_axis(X, trees.features[at], axis=1) <= trees.cuts[at]
        at = np.where(inner, np.where(low, trees.left[at], trees.right[at]), at)
    return at


@pytest.mark.parametrize("kind", ["plain", "sparse", "importance", "frequency"])
def test_a_sampled_forests_leaves_hold_the_shares_of_all_the_rows(kind, monkeypatch):
    monkeypatch.setattr(tree_learners, "_ROWS_A_CLASS", 100)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 3)).astype(np.float32)
    y = np.array([*"cab"])[np.digitize(X[:, 0] + rng.normal(size=600), [1.5, 2.5])]
    weights = {"importance": rng.random(600) + 0.5, "frequency": rng.integers(1, 4, 600)}.get(kind)
    learner = tree_learners.make_forest(600, 3, 0).set_params(forest__n_estimators=12)
    forest = learner.fit(sparse.csr_array(X) if kind == "sparse" else X, y, weights).fitted_
    mass, expected = np.ones(600) if weights is None else weights, np.zeros((600, 3))
    for leaves in leaves_of(forest.trees, X).T:
        together = leaves[:, None] == leaves
        assert (together @ (mass if kind == "frequency" else np.ones(600))).min() >= 5
        expected += together * mass @ (y[:, None] == forest.classes_) / (together @ mass)[:, None]
    np.testing.assert_allclose(forest.predict_proba(X), expected / 12)
    assert (forest.trees.features < 0).sum() < 12 * 600 / 5 / 2


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("share", [0.004, 0.0055, 0.007, 0.013])
def test_few_bins_still_part_a_rare_class_in_a_tail(side, share):
    X = np.random.default_rng(0).lognormal(size=(6000, 2)) * side
    X[:, 1] = X[:, 1].round().clip(-3, 3)
    y = np.abs(X[:, 0]) > np.quantile(np.abs(X[:, 0]), 1 - share)
    learner = tree_learners.make_boosting(6000, 1000, 0)
    learner.set_params(boosting__max_iter=30, boosting__max_features=1.0).fit(X, y)
    assert ((learner.predict_proba(X)[:, 1] > 0.5) != y).sum() <= 0.15 * y.sum()
    trees = learner.fitted_.trees
    assert not np.isin(trees.cuts[trees.features >= 0], X).any()


def test_boosting_on_bins_scores_as_on_the_values_where_each_has_its_own():
    rng = np.random.default_rng(0)
    X = rng.choice([-70, 0.1, 0.25, 3, 1e6], (500, 3))
    y = (X[:, 0] > 0.2) ^ (X[:, 1] < 0) ^ (rng.random(500) < 0.1)
    learner = tree_learners.make_boosting(6000, 3, 0).set_params(boosting__max_iter=5).fit(X, y)
    expected = learner.boosting.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(learner.predict_proba(X), expected)
