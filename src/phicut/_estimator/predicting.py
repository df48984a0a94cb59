"""What a fitted classifier and a loaded model have in common: from rows to decisions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phicut._arrays import Array, check_paired, reject_nan
from phicut._containers import unwrapped
from phicut._errors import InputError
from phicut._estimator.decisions import (
    margins,
    positive_index,
    predictions,
    rule_scores,
    within_capacity,
)
from phicut._estimator.panel.equation import Equation, why_no_equation
from phicut._estimator.panel.sql import model_sql
from phicut._estimator.responses import respond
from phicut._rules.capacity import Capacity
from phicut._rules.sql import get_dialect
from phicut._rules.threshold import ThresholdRule


class PredictorMixin:
    """Scores rows by ``estimator_``, and decides them by ``rule_``."""

    estimator_: Any
    rule_: Any
    _classes: Array | None  # None for several labels
    _response: str  # the method whose scores the rule cuts

    def _checked(self, X: Any) -> Any:
        """New rows, in the form that ``estimator_`` takes."""
        raise NotImplementedError

    def _equation(self) -> Equation:
        """Of a model that has one."""
        raise NotImplementedError

    def predict(
        self, X: Any, *, costs: Any = None, top: int | None = None, per: Any = None
    ) -> Array:
        """Return the rule's decisions.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
        costs : mapping
            Each cost that varied by row in `fit`, for these rows.
        top, per
            Flag at most ``top`` rows, in all or in each period, as in `ThresholdRule.predict`.

        Returns
        -------
        ndarray of shape (n,), or (n, K) for several labels
        """
        _check_costs_paired(X, costs)
        if (capacity := Capacity.of(top, per)) is None:
            return predictions(self._new_scores(X), self.rule_, self._classes, costs)
        check_paired({"X": X, "per": per})
        return within_capacity(self._new_scores(X), self.rule_, self._classes, costs, capacity, per)

    def decision_function(self, X: Any, *, costs: Any = None) -> Array:
        """Return scores that are above 0, or greatest, exactly where `predict` says so.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame
        costs : mapping
            Each cost that varied by row in `fit`, for these rows.

        Returns
        -------
        ndarray of shape (n,) for two classes, or else (n, K)
        """
        _check_costs_paired(X, costs)
        return margins(self._new_scores(X), self.rule_, self._classes, costs)

    def predict_proba(self, X: Any) -> Array:
        """Return the learner's probabilities, which the rule does not change.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame

        Returns
        -------
        ndarray of shape (n, K)
        """
        return self._new_scores(X, "predict_proba")

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame

        Returns
        -------
        ndarray of shape (n, K)
        """
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def to_sql(self, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides from the features, as `predict` does.

        It holds the model and its rule, so the model must have an ``equation_``.

        Parameters
        ----------
        dialect : str
            As in `ThresholdRule.to_sql`.

        Returns
        -------
        str
        """
        sql, rule = get_dialect(dialect), self.rule_
        reason = why_no_equation(self.estimator_)
        if reason or not isinstance(rule, ThresholdRule):
            raise InputError(
                f"This model cannot be written as SQL, since {reason or 'its rule has costs'}. "
                "The rule alone can, on the model's scores: phicut.load_rule(path).to_sql()."
            )
        flipped = not positive_index(self.estimator_.classes, rule.positive)
        return model_sql(self._equation(), rule, sql, flipped=flipped)

    @property
    def equation_(self) -> Equation:
        if reason := why_no_equation(self.estimator_):
            raise AttributeError(f"This model has no equation, since {reason}.")
        return self._equation()

    @property
    def threshold_(self) -> float:
        if self._task != "binary":
            raise AttributeError("Several classes or labels have no one threshold: see rule_.")
        if not self.rule_._cuts:
            raise AttributeError("With costs there is no one threshold: see rule_.")
        if self.rule_.threshold is None:
            return np.inf if self.rule_.direction == "higher" else -np.inf
        return float(self.rule_.threshold)

    @property
    def _task(self) -> str:
        if self._classes is None:
            return "indicators"
        return "multiclass" if len(self._classes) > 2 else "binary"

    def _scores(self, X: Any, method: str | None = None) -> Array:
        scores = respond(self.estimator_, X, method or self._response, self._classes)
        reject_nan(scores, "The model's score")
        return scores

    def _rule_scores(self, X: Any) -> Array:
        """The columns that the rule reads."""
        return rule_scores(self._new_scores(X), self.rule_, self._classes)

    def _new_scores(self, X: Any, method: str | None = None) -> Array:
        # No rows have no columns to check, and scikit-learn's learners refuse them.
        empty = hasattr(self, "rule_") and _has_no_rows(X)
        if not (empty or _has_no_rows(X := self._checked(X))):
            return self._scores(X, method)
        return np.empty((0, len(self.rule_._outputs if self._classes is None else self._classes)))


def _has_no_rows(X: Any) -> bool:
    return X in ([], ()) if type(X) in (list, tuple) else getattr(X, "shape", ())[:1] == (0,)


def _check_costs_paired(X: Any, costs: Any) -> None:
    if isinstance(costs, Mapping):
        check_paired({"X": X, **costs})


def check_not_one_row(X: Any, features: int) -> None:
    if len(getattr(X, "shape", ())) == 1:
        raise InputError(
            f"X has one dimension, but the model takes {features} features per row. "
            "Reshape your data with np.reshape(X, (1, -1)) if it is one row, or for a pandas "
            "Series, with X.to_frame().T."
        )


def indexable(X: Any) -> Any:
    if isinstance(X, tuple):
        return list(X)
    if isinstance(X, np.ma.MaskedArray):
        return unwrapped(X if X.dtype.kind not in "biu" else X.astype(np.float64))
    return X if hasattr(X, "shape") or isinstance(X, list) else np.asarray(unwrapped(X))
