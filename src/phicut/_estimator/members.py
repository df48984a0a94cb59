"""Fitting a model on each split."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from phicut._arrays import Array
from phicut._estimator.folds import Split, count_rows, take_rows
from phicut._estimator.responses import Member, drawn_folds, mean_response, respond

UNLABELLED = -1  # in a 0/1 matrix of labels
# Words in the keywords of fit that describe a validation set, or the columns.
_PASSED_WHOLE = {"val", "valid", "validation", "eval", "feature", "features", "callbacks"}


class Examples(NamedTuple):
    """Features and labels, with each row's weight and group if there are any."""

    X: Any
    y: Array
    weights: Array | None
    groups: Array | None

    def take(self, rows: Array) -> "Examples":
        return Examples(*(None if part is None else take_rows(part, rows) for part in self))  # type: ignore[arg-type]

    @property
    def present(self) -> Array:
        """Which rows have a label whose weight is above 0."""
        used = self.y != UNLABELLED if self.y.ndim == 2 else np.ones((len(self.y), 1), bool)
        if self.weights is not None:
            used &= self.weights.reshape(len(self.y), -1) > 0
        return np.asarray(used.any(axis=1))


class CrossValidation(NamedTuple):
    """What cross-validation leaves: each split's model, and the one to deploy."""

    rows: Examples
    splits: Sequence[Split]
    models: list[Member]
    deployed: Any
    scores: Array  # the held-out ones, of `tested_rows`
    fit_again: Callable[[list[Array]], list[Member]]  # a like model on each of these sets of rows


def fit_member(
    learner: Any, X: Any, y: Array, rows: Array, params: dict[str, Any], among: Array | None = None
) -> Member:
    """``among`` says where the rows of ``X`` were in the whole, if they are only some."""
    own = {n: take_rows(v, rows) for n, v in params.items() if _is_by_row(n, v, len(y))}
    X, y, params = take_rows(X, rows), y[rows], params | own
    among = rows if among is None else among[rows]
    tags = get_tags(learner)
    multi_label = getattr(tags.classifier_tags, "multi_label", False)
    weights = {n: np.asarray(v) for n, v in own.items() if n.endswith("sample_weight")}
    by_label = {name: matrix for name, matrix in weights.items() if matrix.ndim == 2}
    at_once = (multi_label or not tags.target_tags.single_output) and not by_label
    if y.ndim == 2 and not (at_once and (y != UNLABELLED).all()):
        each = [params | {n: w[:, at] for n, w in by_label.items()} for at in range(y.shape[1])]
        return [_fit_label(learner, X, y[:, at], given, among) for at, given in enumerate(each)]
    if not tags.input_tags.pairwise:
        return clone(learner).fit(X, y, **params)
    # A kernel has a column for each row of the whole, and this model knows only its own.
    known = FunctionTransformer(take_columns, kw_args={"columns": among})
    return make_pipeline(known, clone(learner).fit(known.transform(X), y, **params))


def _is_by_row(name: str, value: Any, size: int) -> bool:
    """As long as the rows, and not just by chance."""
    listed = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
    words = name.rpartition("__")[2].casefold().split("_")
    return listed and count_rows(value) == size and _PASSED_WHOLE.isdisjoint(words)


def take_columns(X: Any, columns: Array) -> Any:
    """Saved models name this function, so it must stay where it is."""
    return (X.tocsr() if sparse.issparse(X) else np.asarray(X))[:, columns]


def _fit_label(learner: Any, X: Any, label: Array, params: dict[str, Any], among: Array) -> Member:
    """A model of one label, on the rows that are labelled for it."""
    rows = np.flatnonzero(label != UNLABELLED)
    if len(np.unique(label[rows])) < 2:
        return int(label.max() == 1)
    return fit_member(learner, X, label, rows, params, among)


def tested_rows(splits: Sequence[Split]) -> Array:
    return np.unique(np.concatenate([test for _, test in splits]))


def first_tests(splits: Sequence[Split]) -> Array:
    """The first split that tests each of `tested_rows`."""
    return held_out_scores([np.full(len(test), at) for at, (_, test) in enumerate(splits)], splits)


def held_out_scores(parts: Sequence[Array], splits: Sequence[Split]) -> Array:
    """Those of `tested_rows`, from each split's. A row that was tested twice keeps its first.

    The mean of several models' scores would have thinner tails than the deployed model's.
    """
    first = np.unique(np.concatenate([test for _, test in splits]), return_index=True)[1]
    return np.asarray(np.concatenate(parts)[first])


def _offers(method: str) -> Any:
    def check(average: "Average") -> bool:
        first = average.estimators[0]
        models = first if isinstance(first, list) else [first]
        return all(isinstance(one, int) or hasattr(one, method) for one in models)

    return available_if(check)


class Average(BaseEstimator):
    """The mean of ``estimators``, each of which may be a list with a model for each label.

    A new fit has one. A saved model may have several folds' models, of which so many are
    ``drawn`` for each row, by the scores that ``response`` names.
    """

    def __init__(
        self,
        estimators: list[Member],
        classes: Array | None,
        drawn: int | None = None,
        response: str = "predict_proba",
    ) -> None:
        self.estimators = estimators
        self.classes = classes
        self.drawn = drawn
        self.response = response

    @_offers("predict_proba")
    def predict_proba(self, X: Any) -> Array:
        return self._respond(X, "predict_proba")

    @_offers("decision_function")
    def decision_function(self, X: Any) -> Array:
        scores = self._respond(X, "decision_function")
        return scores[:, 1] if self.classes is not None and len(self.classes) == 2 else scores

    def _respond(self, X: Any, method: str) -> Array:
        if self.drawn is None:
            return mean_response(self.estimators, X, method, self.classes)
        each = {
            name: np.array([respond(model, X, name, self.classes) for model in self.estimators])
            for name in {method, self.response}
        }
        return np.asarray(each[method][drawn_folds(each[self.response], self.drawn)].mean(axis=0))
