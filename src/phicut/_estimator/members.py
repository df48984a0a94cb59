"""Fitting a model on each split, and reading scores from such models."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.parallel import Parallel, delayed

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.folds import Split, count_rows, take_rows

# A fitted estimator; or, for several labels, one a label, with 0 or 1 for a constant label.
Member = Any
UNLABELLED = -1  # in a 0/1 matrix of labels
# Words in the keywords of fit that describe a validation set, or the columns.
_PASSED_WHOLE = {"val", "valid", "validation", "eval", "feature", "features", "callbacks"}


class Rows(NamedTuple):
    """Features and labels, with each row's weight and group if there are any."""

    X: Any
    y: Array
    weights: Array | None
    groups: Array | None

    def take(self, rows: Array) -> "Rows":
        return Rows(*(None if part is None else take_rows(part, rows) for part in self))  # type: ignore[arg-type]

    @property
    def present(self) -> Array:
        """Which rows have a label whose weight is above 0."""
        used = self.y != UNLABELLED if self.y.ndim == 2 else np.ones((len(self.y), 1), bool)
        if self.weights is not None:
            used &= self.weights.reshape(len(self.y), -1) > 0
        return np.asarray(used.any(axis=1))


class Folds(NamedTuple):
    """What cross-validation leaves: each split's model, and the one to deploy."""

    rows: Rows
    splits: Sequence[Split]
    models: list[Member]
    deployed: Any
    scores: Array  # the held-out ones, of `tested_rows`
    fit_again: Callable[[list[Array]], list[Member]]  # a like model on each of these sets of rows


def each_model(change: Callable[[Any], Any], member: Member) -> Member:
    """The member, with each of its fitted models changed."""
    if isinstance(member, list):
        return [each_model(change, one) for one in member]
    return member if isinstance(member, int) else change(member)


def fit_members(
    learner: Any,
    X: Any,
    y: Array,
    trains: Sequence[Array],
    params: dict[str, Any],
    n_jobs: int | None,
) -> list[Member]:
    return list(
        Parallel(n_jobs)(delayed(fit_member)(learner, X, y, rows, params) for rows in trains)
    )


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


def respond(member: Member, X: Any, method: str, classes: Array | None) -> Array:
    """A column for each of ``classes`` or, where that is None, for each label."""
    if isinstance(member, list):
        return np.column_stack([_label_scores(one, X, method) for one in member])
    scores = getattr(member, method)(X)
    if isinstance(scores, list):
        pairs = zip(scores, member.classes_, strict=True)
        return np.column_stack([part @ (seen == 1) for part, seen in pairs])
    scores = np.asarray(scores, dtype=np.float64)
    if classes is None:
        return np.asarray(scores)
    if scores.ndim == 1 or (scores.shape[1] == 1 and method == "decision_function"):
        scores = np.column_stack([-scores, scores])
    seen = np.asarray(getattr(member, "classes_", classes))
    if scores.shape[1] != len(seen):
        raise InputError(
            f"{method} gave {scores.shape[1]} columns for {len(seen)} classes. "
            "Use a model that gives one score a class."
        )
    if np.array_equal(seen, classes):
        return np.asarray(scores)
    # The model never met some class.
    full = np.zeros((len(scores), len(classes)))
    if method != "predict_proba":
        full += scores.min(axis=1, keepdims=True) - 1
    full[:, [classes.tolist().index(label) for label in seen.tolist()]] = scores
    return full


def _label_scores(model: Any, X: Any, method: str) -> Array:
    """One label's scores, from its own model or from its constant value."""
    if isinstance(model, int):
        return np.full(count_rows(X), model if method == "predict_proba" else 2 * model - 1, float)
    return respond(model, X, method, np.arange(2))[:, 1]


def mean_response(members: Sequence[Member], X: Any, method: str, classes: Array | None) -> Array:
    return np.asarray(sum(respond(m, X, method, classes) for m in members) / len(members))


def drawn_folds(scores: Array, count: int) -> tuple[Array, Array]:
    """An index into ``scores``, by fold and row, that draws ``count`` folds for each row.

    The draw is a hash of the leading bits of the row's own scores. So a row gets the same answer
    in any batch and from any container, while every fold decides a like share of the rows.
    """
    folds, rows, _ = scores.shape
    with np.errstate(over="ignore"):
        both = np.concatenate([scores, 1 - scores]).astype(np.float32)  # tells 0.999 from 0.9999
    leading = (both.view(np.uint32) >> 13).swapaxes(0, 1).reshape(rows, -1).astype(np.uint64)
    state = _mixed(leading + (np.arange(leading.shape[1], dtype=np.uint64) << 32)).sum(axis=1)
    first = (_mixed(state) % folds).astype(np.intp)
    return (first + np.arange(count)[:, None] * folds // count) % folds, np.arange(rows)


def _mixed(state: Array) -> Array:
    """SplitMix64's output function. Saved models' scores depend on it."""
    state = (state ^ (state >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(state ^ (state >> 31))


def tested_rows(splits: Sequence[Split]) -> Array:
    return np.unique(np.concatenate([test for _, test in splits]))


def held_out_scores(parts: Sequence[Array], splits: Sequence[Split]) -> Array:
    """Those of `tested_rows`, from each split's. A row that was tested twice gets its mean."""
    tests = [test for _, test in splits]
    _, places, times = np.unique(np.concatenate(tests), return_inverse=True, return_counts=True)
    total = np.zeros((len(times), parts[0].shape[1]))
    np.add.at(total, places, np.concatenate(parts))
    return np.asarray(total / times[:, None])


def _offers(method: str) -> Any:
    def check(average: "Average") -> bool:
        first = average.estimators[0]
        models = first if isinstance(first, list) else [first]
        return all(isinstance(one, int) or hasattr(one, method) for one in models)

    return available_if(check)


class Average(BaseEstimator):
    """The mean of the fold models in ``estimators``, or of so many as are ``drawn`` for each row.

    ``response`` names the scores that the rule cuts, which settle the draw.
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
