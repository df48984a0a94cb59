"""Reading scores from fitted models. It leaves scikit-learn unloaded, for serving."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._estimator.folds import count_rows

# A fitted estimator; or, for several labels, one a label, with 0 or 1 for a constant label.
Member = Any


def each_model(change: Callable[[Any], Any], member: Member) -> Member:
    """The member, with each of its fitted models changed."""
    if isinstance(member, list):
        return [each_model(change, one) for one in member]
    return member if isinstance(member, int) else change(member)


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

    Some saved models of format 2 score so. The draw is a hash of the row's own scores.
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
