"""`monitor`: a deployed rule, on new rows that have no labels."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

from phicut._data.request import Columns
from phicut._errors import InputError, check_choice, excerpt
from phicut._messages import Message
from phicut._monitor.assembly import monitor_sides
from phicut._monitor.reading.periods import EVERY
from phicut._monitor.result import TOLERANCE, Monitoring
from phicut._monitor.sides import remembered, side_of
from phicut._rules.base import Rule
from phicut._stats.options import Options, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


def monitor(
    rule: Any,
    y_true: Any = None,
    y_score: Any = None,
    new_scores: Any = None,
    *,
    metric: MetricLike | None = None,
    constraints: ConstraintsLike = (),
    period: Any = None,
    every: str | None = None,
    tolerance: float = TOLERANCE,
    new_labels: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    new_groups: Any = None,
    by: str | None = None,
    costs: Mapping[str, str | float] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
    new_data: Any = None,
) -> Monitoring:
    """Say whether a deployed rule still works, and what to do, before the labels arrive.

    Parameters
    ----------
    rule : any kind of rule, or a fitted or loaded model
    y_true, y_score
        The reference: labelled rows from when the rule was known to work, which did not train
        the model. With ``data=``, each defaults to the columns that the rule remembers. For a
        model, ``y_score`` is the features.
    new_scores
        The same for the new rows. With ``new_data=``, it defaults to the reference's columns.
    metric, constraints
        What to estimate and to check, as in `evaluate`.
    period : array-like of shape (m,), or a column's name
        Each new row's period, or its date.
    every : {"day", "week", "month"}
        How to cut dates into periods.
    tolerance : float
        A change matters only if the odds of some decision, or of some tail of the scores, are
        more than ``1 + tolerance`` times as great or as small as expected.
    new_labels, new_groups : array-like of shape (m,), or a column's name
        Of the new rows. A label may be missing. The columns of labels, groups and weights that
        are named for the reference are read from ``new_data`` too, if it has them.
    sample_weight, weight_kind, groups
        Of the reference, as in `tune`. New rows with no groups are taken to be grouped alike.
    by, costs
        The names of the further columns that a rule reads, if not those that it remembers.
    confidence, n_resamples, random_state
        Of the intervals. With no change, ``1 - confidence`` is also the most chance of an alarm,
        over all the periods together.
    data, new_data
        Anything that `tune` takes as ``data``. The reference is held in memory, and the new
        rows are read once.

    Returns
    -------
    Monitoring

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a
    priori probabilities. Neural Computation 14(1), 21–41.

    Rao and Scott (1981). The analysis of categorical data from complex sample surveys. Journal
    of the American Statistical Association 76(374), 221–230.

    Examples
    --------
    >>> import numpy as np, phicut
    >>> rng = np.random.default_rng(0)
    >>> y, hidden = rng.random(5000) < 0.1, rng.random(5000) < 0.3
    >>> scores, new_scores = rng.normal(2 * y), rng.normal(2 * hidden)
    >>> watch = monitor(phicut.ThresholdRule(1.7), y, scores, new_scores)
    >>> watch.status, round(watch.prevalence, 1), watch.advice
    ('prevalence', 0.3, 'replace')
    """
    options = Options.among(locals())
    model = rule if hasattr(rule, "_rule_scores") and hasattr(rule, "rule_") else None
    rule = rule if model is None else model.rule_
    if not isinstance(rule, Rule):
        raise InputError(
            f"monitor takes a rule or a fitted model first, not {excerpt(rule)}. Pass "
            "result.rule, or write a cut as ThresholdRule(0.205)."
        )
    rule = rule._with_costs(costs)._with_segments(by)
    check_settings(period, every, tolerance)
    if data is not None:
        y_true = remembered("y_true", rule._needs.labels) if y_true is None else y_true
    if new_data is not None and data is not None and new_scores is None:
        new_scores = y_score
    old = Columns(y_true, y_score, sample_weight, groups)
    new = Columns(new_labels, new_scores, None, new_groups).adding(by=period)
    carried = old if data is not None and new_data is not None else Columns(None, None)
    reference, plan = side_of(rule, model, old, data, Columns(None, None), "")
    live, new_plan = side_of(rule, model, new, new_data, carried, "new_")
    return monitor_sides(reference, plan, live, new_plan._replace(every=every), options, tolerance)


def check_settings(period: Any, every: str | None, tolerance: Any) -> None:
    if every is not None:
        check_choice("period", every, EVERY)
        if period is None:
            raise InputError(Message("{every} cuts a column of dates. Name it with {period}."))
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        template = "{tolerance!s} must be a number from 0, such as {}, not {}."
        raise InputError(Message(template, TOLERANCE, excerpt(tolerance)))
