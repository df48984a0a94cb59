"""The learners that need no settings, and the named sets of them that a user may ask for."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import SVC

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.auto import disclosure
from phicut._estimator.auto.fitted import Logistic, RadialBasis, Svm, gaussian_kernel
from phicut._estimator.auto.tree_learners import make_boosting, make_forest
from phicut._rules.base import FEWEST_SHOWN

_MOST_CLASSES = 500  # for a learner with a tree for each class, or a model for each pair of them
_FEWEST_PROTOTYPES, _PROTOTYPES_A_CLASS = 10, 150
_SVM_ROWS = 6000  # its time and its kernel grow with their square
_MANY_FEATURES = 100  # with fewer, the whole kernel takes longer than the part that libsvm needs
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


class _ReducedSvm(ClassifierMixin, BaseEstimator):
    """An SVM's margins, fitted by kernels around means of rows in place of its support vectors.

    There is a weight for every five rows at most, which is too few to solve for the rows.
    """

    def __init__(self, gamma: float) -> None:
        self.gamma = gamma

    def fit(
        self, X: Array, y: Array, sample_weight: Array | None = None, groups: Array | None = None
    ) -> Self:
        svm = self._whole(X, y, sample_weight)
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

    def _whole(self, X: Array, y: Array, weights: Array | None) -> Svm:
        """libsvm takes one pair of rows at a time, which is slow if they are long."""
        svm, given = SVC(C=3, gamma=self.gamma), X
        if X.shape[1] > _MANY_FEATURES and len(X) <= _SVM_ROWS:
            svm, given = svm.set_params(kernel="precomputed"), gaussian_kernel(X, X, self.gamma)
        return replace(Svm.of([svm.fit(given, y, weights)]), vectors=X[svm.support_])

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


LEARNERS = {
    "logistic": Learner(lambda *_: LogisticRegression(max_iter=1000), _kept_logistic, scaled=True),
    "forest": Learner(make_forest, lambda fitted: fitted[-1].fitted_, threads="joblib"),
    "boosting": Learner(
        make_boosting, lambda fitted: fitted[-1].fitted_, refuses=(SPARSE, MANY_CLASSES)
    ),
    "svm": Learner(
        lambda rows, features, seed: _ReducedSvm(gamma=1 / features),
        RadialBasis.of,
        scaled=True,
        response="decision_function",
        refuses=(MULTILABEL, SPARSE, MANY_CLASSES),
        max_rows=_SVM_ROWS,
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
