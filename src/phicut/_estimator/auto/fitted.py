"""Fitted learners as plain arrays, which score one row quickly and outlive any scikit-learn."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

from phicut._arrays import Array
from phicut._estimator.auto.trees import Trees

_CELLS_AT_ONCE = 2**20  # 8 MB of float64, which bounds the temporary arrays


@dataclass(frozen=True, eq=False, repr=False)
class ArrayModel(ABC):
    """Each field is an array or `Trees`, and a model file holds it under the field's name."""

    kind: ClassVar[str]  # in a model file
    classes_: Array

    @classmethod
    @abstractmethod
    def of(cls, steps: Any) -> Self:
        """From a fitted pipeline: the learner, after a scaler if it has one."""

    @abstractmethod
    def _scores(self, X: Any) -> Array: ...

    def _cells_a_row(self, X: Any) -> int:
        return int(X.shape[1])

    def check(self, width: int) -> None:  # noqa: B027
        """Refuse arrays that compiled code could not safely follow."""

    def predict_proba(self, X: Any) -> Array:
        step = max(_CELLS_AT_ONCE // self._cells_a_row(X), 1)
        if X.shape[0] <= step:
            return self._scores(X)
        return np.concatenate(
            [self._scores(X[at : at + step]) for at in range(0, X.shape[0], step)]
        )

    decision_function = predict_proba  # each learner is asked only for the scores that it has


@dataclass(frozen=True, eq=False, repr=False)
class Logistic(ArrayModel):
    kind = "logistic"
    centres: Array
    scales: Array
    weights: Array
    intercepts: Array

    @classmethod
    def of(cls, steps: Any) -> Self:
        model = steps[-1]
        return cls(_classes(model), *_scaling(steps), model.coef_, model.intercept_)

    def _cells_a_row(self, X: Any) -> int:
        return len(self.weights) + (0 if sparse.issparse(X) else int(X.shape[1]))

    def _scores(self, X: Any) -> Array:
        if sparse.issparse(X):  # which is never centred
            return _probabilities(X @ (self.weights / self.scales).T + self.intercepts)
        return _probabilities((X - self.centres) / self.scales @ self.weights.T + self.intercepts)


@dataclass(frozen=True, eq=False, repr=False)
class RadialBasis(ArrayModel):
    """Margins, as weighted sums of Gaussian kernels around ``prototypes``, which are no rows."""

    kind = "radial_basis"
    centres: Array
    scales: Array
    gamma: Array
    prototypes: Array
    weights: Array  # a column for each class, or one for two classes
    intercepts: Array

    @classmethod
    def of(cls, steps: Any) -> Self:
        model = steps[-1]
        kernel = np.array(model.gamma), model.prototypes_, model.weights_, model.intercepts_
        return cls(_classes(model), *_scaling(steps), *kernel)

    def _cells_a_row(self, X: Any) -> int:
        return int(max(*self.prototypes.shape, len(self.classes_)))

    def _scores(self, X: Any) -> Array:
        kernel = gaussian_kernel((X - self.centres) / self.scales, self.prototypes, self.gamma)
        margins = kernel @ self.weights + self.intercepts
        return np.asarray(margins[:, 0] if len(self.classes_) == 2 else margins)


@dataclass(frozen=True, eq=False, repr=False)
class Svm(ArrayModel):
    """With an RBF kernel. The support vectors come by class.

    They are scaled training rows, so only files of formats 1 and 2 were fitted with this kind.
    """

    kind = "svm"
    centres: Array
    scales: Array
    gamma: Array
    vectors: Array
    counts: Array  # of each class's vectors
    duals: Array
    intercepts: Array

    @classmethod
    def of(cls, steps: Any) -> Self:
        svm = steps[-1]
        kernel = np.array(svm.gamma), svm.support_vectors_, svm.n_support_
        return cls(_classes(svm), *_scaling(steps), *kernel, svm.dual_coef_, svm.intercept_)

    def _cells_a_row(self, X: Any) -> int:
        return max(*self.vectors.shape, len(self.classes_) ** 2)

    def _scores(self, X: Any) -> Array:
        leads = self.leads(X)
        if len(self.classes_) == 2:
            return leads
        votes = np.triu(leads >= 0, 1).sum(axis=2) + (leads < 0).sum(axis=1)
        lead = leads.sum(axis=2) - leads.sum(axis=1)
        return np.asarray(votes + lead / (3 * (np.abs(lead) + 1)))  # the leads only break ties

    def leads(self, X: Array) -> Array:
        """Each row's margin or, with more classes, that of each over each later one."""
        kernel = gaussian_kernel((X - self.centres) / self.scales, self.vectors, self.gamma)
        if len(self.classes_) == 2:
            return np.asarray(kernel @ self.duals[0] + self.intercepts)
        ends = np.cumsum(self.counts)
        parts = (slice(end - count, end) for end, count in zip(ends, self.counts, strict=True))
        pulls = np.stack([kernel[:, own] @ self.duals[:, own].T for own in parts], axis=1)
        i, j = np.triu_indices(len(ends), 1)
        leads = np.zeros((len(X), len(ends), len(ends)))
        leads[:, i, j] = pulls[:, i, j - 1] + pulls[:, j, i] + self.intercepts
        return leads


@dataclass(frozen=True, eq=False, repr=False)
class Forest(ArrayModel):
    """With several labels, ``classes_`` numbers them, and each score is one label's."""

    kind = "forest"
    trees: Trees

    @classmethod
    def of(cls, steps: Any) -> Self:
        forest = steps[-1]
        several = isinstance(forest.classes_, list)

        def as_arrays(tree: Any) -> Trees:
            leaf = tree.children_left == -1
            shares = tree.value[leaf]
            if several:
                each = enumerate(forest.classes_)
                outputs = np.transpose([shares[:, at, : len(c)] @ (c == 1) for at, c in each])
            links = tree.children_left, tree.children_right
            return Trees.one(
                leaf, tree.feature, tree.threshold, links, outputs if several else shares[:, 0]
            )

        classes = np.arange(len(forest.classes_)) if several else _classes(forest)
        return cls(classes, Trees.joined(as_arrays(each.tree_) for each in forest.estimators_))

    def check(self, width: int) -> None:
        self.trees.check(width, len(self.classes_))

    def _scores(self, X: Any) -> Array:
        totals = np.zeros((X.shape[0], len(self.classes_)))
        narrow = X.astype(np.float32)  # as the trees saw their rows
        self.trees.add_to(totals, narrow.toarray() if sparse.issparse(X) else narrow)
        return totals / len(self.trees.roots)


@dataclass(frozen=True, eq=False, repr=False)
class Boosting(ArrayModel):
    kind = "boosting"
    baseline: Array
    trees: Trees

    @classmethod
    def of(cls, steps: Any) -> Self:
        # scikit-learn shows these trees nowhere else. Model format 1 stores the same two names.
        model = steps[-1]
        baseline, rounds = model._baseline_prediction.ravel(), model._predictors

        def as_arrays(nodes: Array, column: int) -> Trees:
            leaf, links = nodes["is_leaf"] == 1, (nodes["left"], nodes["right"])
            splits = nodes["feature_idx"], nodes["num_threshold"]
            tree = Trees.one(leaf, *splits, links, nodes["value"][leaf, None])
            return tree._replace(columns=tree.columns + column)

        each = (as_arrays(tree.nodes, k) for trees in rounds for k, tree in enumerate(trees))
        return cls(_classes(model), baseline, Trees.joined(each))

    def check(self, width: int) -> None:
        self.trees.check(width, self.baseline.size)

    def _scores(self, X: Any) -> Array:
        odds = np.tile(self.baseline.astype(np.float64).ravel(), (len(X), 1))
        return _probabilities(self.trees.add_to(odds, X))


KINDS = {model.kind: model for model in ArrayModel.__subclasses__()}


def gaussian_kernel(X: Array, points: Array, gamma: Any) -> Array:
    squares = -2 * X @ points.T  # in place from here, since it may be large
    squares += (X * X).sum(axis=1)[:, None]
    squares += (points * points).sum(axis=1)
    squares.clip(0, out=squares)
    squares *= -gamma
    return np.asarray(np.exp(squares, out=squares))


def _classes(model: Any) -> Array:
    """In a type of NumPy's own, since pandas hands text over as objects."""
    return np.array(model.classes_.tolist())


def _scaling(steps: Any) -> tuple[Array, Array]:
    scaler = steps[0]
    return np.asarray(getattr(scaler, "mean_", 0.0)), np.asarray(getattr(scaler, "scale_", 1.0))


def _probabilities(odds: Array) -> Array:
    if odds.shape[1] > 1:
        return np.asarray(softmax(odds, axis=1))
    risk = expit(odds)
    return np.hstack([1 - risk, risk])
