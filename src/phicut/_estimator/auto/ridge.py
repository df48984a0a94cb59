"""Fitting a logistic model so that the equation which is printed is the model itself."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from phicut._arrays import Array
from phicut._estimator.auto.encoding import Encoder
from phicut._estimator.auto.fitted import Logistic
from phicut._estimator.auto.learners import Learner
from phicut._estimator.auto.terms import category_columns
from phicut._rules.base import FEWEST_SHOWN

_DIGITS = 6


def learner_for(encoder: Encoder, X: Any, counts: Array, groups: Array | None) -> Learner:
    """For these encoded rows, each of which stands for so many ``counts``."""
    used = _is_common(X, counts, groups)
    sizes = counts @ X
    for values, columns in zip(encoder.vocabularies, category_columns(encoder), strict=True):
        ranked = [(not v, -sizes[at], v, at) for v, at in zip(values, columns, strict=False)]
        if ranked:  # the reference is the commonest value, and no blank
            used[min(ranked)[-1]] = False
    return Learner(lambda *_: _RoundedRidge(used), lambda fitted: fitted[-1].fitted_)


def _is_common(X: Any, counts: Array, groups: Array | None) -> Array:
    """Which columns vary in five rows, and in two groups. Another's weight would give a label."""
    fewest, present = min(FEWEST_SHOWN, counts.sum() / 2), counts > 0
    # If nearly all the rows share a value, one of these has it.
    typical = np.argsort(-counts, kind="stable")[:FEWEST_SHOWN]
    if groups is not None and len(np.unique(groups[present])) >= FEWEST_SHOWN:
        typical = np.append(typical, np.argmax(present & (groups != groups[typical[0]])))
    else:
        groups = None

    def varies(column: Array) -> bool:
        return all(
            counts @ differs >= fewest and (groups is None or np.ptp(groups[differs]) > 0)
            for differs in (present & (column != value) for value in np.unique(column[typical]))
        )

    if sparse.issparse(X):
        X = X.tocsc()
        return np.array([varies(X[:, [at]].toarray()[:, 0]) for at in range(X.shape[1])])
    return np.array([varies(column) for column in X.T])


class _RoundedRidge(ClassifierMixin, BaseEstimator):
    """Ridge regression on the ``used`` columns, standardised, and then in their own units."""

    def __init__(self, used: Array) -> None:
        self.used = used

    def fit(self, X: Any, y: Array, sample_weight: Array | None = None) -> Self:
        X = X @ sparse.diags_array(self.used * 1.0) if sparse.issparse(X) else X * self.used
        scaler = StandardScaler(with_mean=not sparse.issparse(X))
        scaled = scaler.fit_transform(X, sample_weight=sample_weight)
        model = LogisticRegression(tol=1e-6, max_iter=5000).fit(scaled, y, sample_weight)
        exact = model.coef_[0] / scaler.scale_ * self.used
        weights = np.array([float(f"{weight:.{_DIGITS}g}") for weight in exact])
        # The intercept takes up the rounding, which matters where a column lies far from 0.
        at_mean = model.intercept_ + (0 if scaler.with_mean else exact @ scaler.mean_)
        intercept = (at_mean - weights @ scaler.mean_).round(_DIGITS)
        self.classes_ = np.array(model.classes_.tolist())
        self.fitted_ = Logistic(
            self.classes_, np.array(0.0), np.array(1.0), weights[None], intercept
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        return self.fitted_.predict_proba(X)
