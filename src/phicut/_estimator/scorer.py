"""Ranking models by the metric at their best cut."""

import math
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer

from phicut._errors import InfeasibleError, InputError
from phicut._label_sets import LabelSet
from phicut._labels import Label
from phicut._stats.options import Options
from phicut._threshold.optimize import optimize
from phicut.metrics._catalog import MetricLike, get
from phicut.metrics._constraints import ConstraintsLike


def best_cut_scorer(
    metric: MetricLike = "mcc",
    *,
    constraints: ConstraintsLike = (),
    prevalence: float | None = None,
    pos_label: Label = None,
) -> Any:
    """Make a scikit-learn scorer that gives a binary model its metric at its best cut.

    The cut is chosen on the scored rows, so use the value to rank models and not to report.
    A loss is negated. A model that cannot meet the constraints gets the metric's worst value.

    Parameters
    ----------
    metric, constraints, prevalence
        As in `optimize`.
    pos_label
        The class to flag. By default, ``classes_[1]``.

    Returns
    -------
    callable
        A scorer, for ``scoring=`` in scikit-learn's searches and cross-validation.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 0, 0, 0, 1]
    >>> best_cut_scorer("mcc")(LogisticRegression().fit(X, y), X, y)
    1.0
    """
    options = Options.among(locals())
    if isinstance(options.pos_label, LabelSet):
        raise InputError("A scorer takes one positive label. Merge the labels, as with np.isin.")
    return make_scorer(
        best_cut_value,
        response_method=("predict_proba", "decision_function"),
        greater_is_better=options.goal.metric.greater_is_better,
        metric=metric,
        constraints=options.constraints,
        prevalence=prevalence,
        pos_label=options.pos_label,
    )


def best_cut_value(
    y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Label = None, **goal: Any
) -> float:
    if np.ndim(y_score) > 1:
        raise InputError("best_cut_scorer is for two classes. Use scoring='matthews_corrcoef'.")
    positive = np.unique(y_true)[-1] if pos_label is None else pos_label
    try:
        best = optimize(y_true, y_score, sample_weight=sample_weight, pos_label=positive, **goal)
    except InfeasibleError:
        metric = get(goal["metric"])
        worst = metric.range[0 if metric.greater_is_better else 1]
        return worst if math.isfinite(worst) else math.nan
    return best.value
