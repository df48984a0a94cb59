"""How the forest and the boosted trees are grown, in bounded time and memory."""

import math
from copy import copy
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.utils import get_tags

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.auto import disclosure
from phicut._estimator.auto.fitted import Boosting, Forest
from phicut._estimator.auto.trees import Trees
from phicut._rules.base import FEWEST_SHOWN

_CHECKED_ROWS = 256  # spread over the table, each of which passes through every tree
_MANY_ROWS = 3000  # beyond it, there are rows enough to support larger trees
_FOREST_CELLS = 2**24  # 128 MB of the shares that scikit-learn keeps, for each class at each node
_ROWS_A_CLASS, _LEAST_CHANCE = 8000, 0.2  # of the sample that a tree's cuts are chosen on
_TREES_A_SAMPLE = 10
_BINS_A_NODE, _FEWEST_BINS = 12_000, 48  # boosting tries every bin of every feature at each node


class _GrownInParts(ClassifierMixin, BaseEstimator):
    """The trees that ``forest`` grows, a few at a time, so that many classes fit in memory.

    If it tries more cuts at a node than there are features, it is given each feature again.
    A very large class is sampled for choosing the cuts, and then all its rows fill the leaves.
    """

    def __init__(self, forest: ExtraTreesClassifier) -> None:
        self.forest = forest

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        total, width, parts = self.forest.n_estimators, X.shape[1], []
        step = max(_FOREST_CELLS // (2 * y.size * len(np.unique(y))), 1)
        seeds = np.random.RandomState(self.forest.random_state)
        forest = clone(self.forest).set_params(random_state=seeds)
        if forest.max_features > width:
            X = X[:, np.tile(np.arange(width), math.ceil(forest.max_features / width))]
        # Importance weights have a mean of 1, so whole ones are counts of rows.
        if sample_weight is not None and not (sample_weight % 1).any():
            share = min((forest.min_samples_leaf - 0.5) / sample_weight.sum(), 0.5)
            forest.set_params(min_samples_leaf=1, min_weight_fraction_leaf=share)
        chances = _chances(y)
        if sampled := chances.min() < 1:
            step, X = min(step, _TREES_A_SAMPLE), X.astype(np.float32)
        for done in range(0, total, step):
            forest.set_params(n_estimators=min(step, total - done))
            if sampled:
                drawn = seeds.random_sample(len(y)) < chances
                parts.append(_grown_on(drawn, forest, X, y, sample_weight))
            else:
                parts.append(Forest.of([forest.fit(X, y, sample_weight)]))
        self.classes_, trees = parts[0].classes_, Trees.joined(part.trees for part in parts)
        trees.features[trees.features >= 0] %= width
        self.fitted_ = Forest(self.classes_, trees)
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.fitted_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.forest)


def _chances(y: Array) -> Array:
    """Each row's chance of being in a sample. Several labels have no classes to sample by."""
    if y.ndim > 1:
        return np.ones(len(y))
    _, classes, sizes = np.unique(y, return_inverse=True, return_counts=True)
    return np.asarray((_ROWS_A_CLASS / sizes).clip(_LEAST_CHANCE, 1)[classes])


def _grown_on(
    drawn: Array, forest: ExtraTreesClassifier, X: Any, y: Array, weights: Array | None
) -> Forest:
    """Trees with the cuts of the ``drawn`` rows, and the classes' shares among all the rows."""
    grown, own = copy(forest), None
    if weights is not None:  # a leaf's least weight is given as a share, and must not fall
        own = weights[drawn]
        share = forest.min_weight_fraction_leaf * weights.sum() / own.sum()
        grown.set_params(min_weight_fraction_leaf=min(share, 0.5))
    grown.fit(X[drawn], y[drawn], own)
    classes, size, trees = np.searchsorted(grown.classes_, y), len(grown.classes_), []
    for each, reached in zip(grown.estimators_, grown.apply(X).T, strict=True):
        tree = each.tree_
        leaf, links = tree.children_left == -1, (tree.children_left, tree.children_right)
        totals = np.bincount(reached * size + classes, weights, len(leaf) * size)
        totals = totals.reshape(-1, size)[leaf]
        shares = totals / totals.sum(axis=1, keepdims=True)
        trees.append(Trees.one(leaf, tree.feature, tree.threshold, links, shares))
    return Forest(np.array(grown.classes_.tolist()), Trees.joined(trees))


def _as_arrays(boosting: HistGradientBoostingClassifier, X: Array) -> Boosting:
    """They come from private attributes, whose meaning any release may change."""
    rows = X[:: len(X) // _CHECKED_ROWS + 1]
    expected = boosting.predict_proba(rows)
    try:
        arrays = Boosting.of([boosting])
        arrays.check(X.shape[1])
        if np.allclose(arrays.predict_proba(rows), expected, rtol=1e-6, atol=1e-12):
            return arrays
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    raise InputError(
        f"scikit-learn {version('scikit-learn')} holds its boosted trees in a way that this phicut "
        "cannot read. Upgrade phicut, install an earlier scikit-learn, or use the model 'logistic'."
    )


def _bin_tops(values: Array, bins: int, leaf_rows: int) -> Array:
    """Each bin's greatest value. The bins narrow toward both ends, where rare classes often lie.

    They are evenly spaced in the log odds of the rank. An end bin that could not fill a leaf would
    be wasted, and one of too small a share would leave the middle coarse.
    """
    ordered = np.sort(values)
    if len(distinct := np.unique(ordered)) <= bins:
        return distinct
    end = logit(max(leaf_rows / len(values), 1 / bins**2))
    shares = np.append(expit(np.linspace(end, -end, bins - 1)), 1)
    return np.unique(ordered[(shares * len(values)).round().astype(int) - 1])


class _RoundCuts(ClassifierMixin, BaseEstimator):
    """The trees that ``boosting`` grows, with no cut at a row's own value.

    With ``fine_tails``, it is given each value's place among `_bin_tops` in place of the value.
    """

    def __init__(self, boosting: HistGradientBoostingClassifier, fine_tails: bool = False) -> None:
        self.boosting = boosting
        self.fine_tails = fine_tails

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        given, tops = X, []
        if self.fine_tails:
            columns, given = np.ascontiguousarray(X.T), np.empty(X.shape, order="F")
            bins, leaf_rows = self.boosting.max_bins, self.boosting.min_samples_leaf
            tops = [_bin_tops(column, bins, leaf_rows) for column in columns]
            for at, column in enumerate(columns):
                given[:, at] = np.searchsorted(tops[at], column)
        self.fitted_ = _as_arrays(clone(self.boosting).fit(given, y, sample_weight), given)
        self.classes_, trees = self.fitted_.classes_, self.fitted_.trees
        for feature in np.unique(trees.features[trees.features >= 0]):
            nodes = trees.features == feature
            cuts = tops[feature][trees.cuts[nodes].astype(int)] if tops else trees.cuts[nodes]
            trees.cuts[nodes] = disclosure.cuts_between(X[:, feature], cuts)
        return self

    def predict_proba(self, X: Array) -> Array:
        return self.fitted_.predict_proba(X)


def make_forest(rows: int, features: int, seed: int) -> Any:
    """Leaves of one row would mark out where each row lies, and give its label.

    Many random cuts leave too few rows on one side, so two or three times the usual number are
    tried. On many rows the trees are fewer and coarser, which bounds the time and the file's size.
    """
    many = rows > _MANY_ROWS
    usual = min(max(features // 2, 1), round(1.5 * features**0.5) + (0 if many else 6))
    forest = ExtraTreesClassifier(
        60 if many else 100,
        criterion="entropy",
        max_features=usual * (2 if many else 3),
        min_samples_leaf=FEWEST_SHOWN,
        max_leaf_nodes=4096 if many else None,
        random_state=seed,
    )
    return _GrownInParts(forest)


def make_boosting(rows: int, features: int, seed: int) -> Any:
    """The rounds are fixed, since early stopping would hold out some of a rare class's rows."""
    many = rows > _MANY_ROWS
    boosting = HistGradientBoostingClassifier(
        max_iter=100 if many else 60,
        learning_rate=0.09 if many else 0.12,
        max_leaf_nodes=24 if many else 8,
        min_samples_leaf=20 if many else 8,
        max_bins=min(max(_BINS_A_NODE // features, _FEWEST_BINS), 255) if many else 64,
        l2_regularization=1,
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )
    return _RoundCuts(boosting, fine_tails=many)
