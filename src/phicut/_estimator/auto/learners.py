"""The learners that need no settings, and the named sets of them that a user may ask for."""

import math
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils import get_tags

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.auto import disclosure
from phicut._estimator.auto.fitted import (
    Boosting,
    Forest,
    Logistic,
    RadialBasis,
    Svm,
    gaussian_kernel,
)
from phicut._estimator.auto.trees import Trees
from phicut._rules.base import FEWEST_SHOWN

_CHECKED_ROWS = 256  # spread over the table, each of which passes through every tree
_MANY_ROWS = 3000  # beyond it, there are rows enough to support larger trees
_MOST_CLASSES = 500  # for a learner with a tree for each class, or a model for each pair of them
_FOREST_CELLS = 2**24  # 128 MB of the shares that scikit-learn keeps, for each class at each node
_FEWEST_PROTOTYPES, _PROTOTYPES_A_CLASS = 10, 150
_RIDGE = 1e-3  # enough to make the least squares solvable
_CELLS_AT_ONCE = 2**21  # 16 MB of float64
# As a refusal words them.
SPARSE, MULTILABEL = "so many sparse features", "several labels"
MANY_CLASSES = f"over {_MOST_CLASSES} classes"


class Learner(NamedTuple):
    """All that the blend knows about one kind of model.

    Attributes
    ----------
    build : callable
        Makes the unfitted classifier from the numbers of rows and of features, and a seed.
    keep : callable
        Takes from the fitted pipeline what scoring needs.
    scaled : bool
        Whether the features are first brought to one scale.
    response : str
        The method that gives its scores. Those of ``decision_function`` are calibrated.
    refuses : tuple
        The kinds of data that it cannot take, among `SPARSE`, `MULTILABEL` and `MANY_CLASSES`.
    max_rows : float
        With more rows, a set leaves it out. It still runs if it is asked for alone.
    threads : {"native", "joblib", "folds"}
        How it comes to use every core: by its own compiled code, by joblib's threads within
        one fit, or only by fitting the folds at once.
    takes_groups : bool
        Whether its ``fit`` is told each row's group.
    """

    build: Callable[[int, int, int], Any]
    keep: Callable[[Pipeline], Any] = lambda fitted: fitted
    scaled: bool = False
    response: Literal["predict_proba", "decision_function"] = "predict_proba"
    refuses: tuple[str, ...] = ()
    max_rows: float = math.inf
    threads: Literal["native", "joblib", "folds"] = "native"
    takes_groups: bool = False

    @property
    def needs_calibration(self) -> bool:
        return self.response != "predict_proba"

    def pipeline(self, X: Any, seed: int) -> Pipeline:
        """The unfitted model for these encoded features."""
        steps = [("learn", self.build(X.shape[0], X.shape[1], seed))]
        if self.scaled:
            steps.insert(0, ("scale", MaxAbsScaler() if sparse.issparse(X) else StandardScaler()))
        return Pipeline(steps)


class _GrownInParts(ClassifierMixin, BaseEstimator):
    """The trees that ``forest`` grows, a few at a time, so that many classes fit in memory.

    If it tries more cuts at a node than there are features, it is given each feature again.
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
        for done in range(0, total, step):
            forest.set_params(n_estimators=min(step, total - done))
            parts.append(Forest.of([forest.fit(X, y, sample_weight)]))
        self.classes_, trees = parts[0].classes_, Trees.joined(part.trees for part in parts)
        trees.features[trees.features >= 0] %= width
        self.fitted_ = Forest(self.classes_, trees)
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.fitted_.predict_proba(X)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.forest)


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


class _RoundCuts(ClassifierMixin, BaseEstimator):
    """The trees that ``boosting`` grows, with no cut at a row's own value."""

    def __init__(self, boosting: HistGradientBoostingClassifier) -> None:
        self.boosting = boosting

    def fit(self, X: Array, y: Array, sample_weight: Array | None = None) -> Self:
        self.fitted_ = _as_arrays(clone(self.boosting).fit(X, y, sample_weight), X)
        self.classes_, trees = self.fitted_.classes_, self.fitted_.trees
        for feature in np.unique(trees.features[trees.features >= 0]):
            nodes = trees.features == feature
            trees.cuts[nodes] = disclosure.cuts_between(X[:, feature], trees.cuts[nodes])
        return self

    def predict_proba(self, X: Array) -> Array:
        return self.fitted_.predict_proba(X)


class _ReducedSvm(ClassifierMixin, BaseEstimator):
    """An SVM's margins, fitted by kernels around means of rows in place of its support vectors.

    There is a weight for every five rows at most, which is too few to solve for the rows.
    """

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma

    def fit(
        self, X: Array, y: Array, sample_weight: Array | None = None, groups: Array | None = None
    ) -> Self:
        svm = Svm.of([SVC(C=3, gamma=self.gamma).fit(X, y, sample_weight)])
        self.classes_, self.prototypes_ = svm.classes_, self._prototypes(X, y, groups)
        size = len(self.prototypes_) + 1
        step = max(_CELLS_AT_ONCE // max(size, len(svm.vectors), len(self.classes_) ** 2), 1)
        products, moments = _RIDGE * np.eye(size), np.zeros((size, 1))
        for part in (X[at : at + step] for at in range(0, len(X), step)):
            design = np.c_[gaussian_kernel(part, self.prototypes_, self.gamma), np.ones(len(part))]
            products += design.T @ design
            moments = moments + design.T @ _least_leads(svm.leads(part))
        solved = linalg.cho_solve(linalg.cho_factor(products), moments)
        self.weights_, self.intercepts_ = solved[:-1], solved[-1]
        return self

    def decision_function(self, X: Array) -> Array:
        return RadialBasis.of([self]).decision_function(X)

    @staticmethod
    def _prototypes(X: Array, y: Array, groups: Array | None) -> Array:
        """Where few rows differ, random points of the scaled features make up the number."""
        found = disclosure.centres(X, y, groups, _PROTOTYPES_A_CLASS)
        wanted = np.clip(len(X) // FEWEST_SHOWN, _FEWEST_PROTOTYPES, _PROTOTYPES_A_CLASS)
        shape = max(wanted - len(found), 0), X.shape[1]
        return np.vstack([found, np.random.default_rng(0).normal(size=shape)])


def _least_leads(leads: Array) -> Array:
    """Each class's lead over its closest rival, which is continuous, as a count of votes is not."""
    if leads.ndim == 1:
        return leads[:, None]
    itself = np.diag(np.full(leads.shape[1], np.inf))
    return np.asarray((leads - leads.swapaxes(1, 2) + itself).min(axis=2))


def _kept_logistic(fitted: Pipeline) -> Logistic:
    """A sparse column's scale is its greatest value, which is some row's, so it is not kept."""
    model = Logistic.of(fitted)
    if not isinstance(fitted[0], MaxAbsScaler):
        return model
    return replace(model, scales=np.array(1.0), weights=model.weights / model.scales)


def _forest(rows: int, features: int, seed: int) -> Any:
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


def _boosting(rows: int, features: int, seed: int) -> Any:
    """The rounds are fixed, since early stopping would hold out some of a rare class's rows."""
    many = rows > _MANY_ROWS
    boosting = HistGradientBoostingClassifier(
        max_iter=150 if many else 60,
        learning_rate=0.06 if many else 0.12,
        max_leaf_nodes=24 if many else 8,
        min_samples_leaf=20 if many else 8,
        max_bins=255 if many else 64,
        l2_regularization=1,
        max_features=0.5,
        early_stopping=False,
        random_state=seed,
    )
    return _RoundCuts(boosting)


LEARNERS = {
    "logistic": Learner(lambda *_: LogisticRegression(max_iter=1000), _kept_logistic, scaled=True),
    "forest": Learner(_forest, lambda fitted: fitted[-1].fitted_, threads="joblib"),
    "boosting": Learner(
        _boosting, lambda fitted: fitted[-1].fitted_, refuses=(SPARSE, MANY_CLASSES)
    ),
    "svm": Learner(
        lambda rows, features, seed: _ReducedSvm(gamma=1 / features),
        RadialBasis.of,
        scaled=True,
        response="decision_function",
        refuses=(MULTILABEL, SPARSE, MANY_CLASSES),
        max_rows=6000,  # its time grows with their square
        threads="folds",
        takes_groups=True,
    ),
}
SETS = {"auto": ("logistic", "forest", "boosting", "svm")}


def learners_for(name: str, X: Any, classes: Array | None) -> list[str]:
    """The learners of a set that suit these data, or the one learner of this name."""
    many = classes is not None and len(classes) > _MOST_CLASSES
    holds = {SPARSE: sparse.issparse(X), MULTILABEL: classes is None, MANY_CLASSES: many}
    if name in SETS:
        able = [n for n in SETS[name] if not any(holds[kind] for kind in LEARNERS[n].refuses)]
        return [n for n in able if X.shape[0] <= LEARNERS[n].max_rows]
    for kind in LEARNERS[name].refuses:
        if holds[kind]:
            raise InputError(f"The model {name!r} cannot take {kind}. Use 'auto'.")
    return [name]
