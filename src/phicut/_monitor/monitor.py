"""`monitor`: a deployed rule, on new rows of which some, all or none have a label."""

from collections.abc import Mapping
from typing import Any

from phicut._data.request import Columns
from phicut._errors import InputError, excerpt
from phicut._monitor.inputs import Input
from phicut._monitor.result import TOLERANCE, Monitoring
from phicut._monitor.workflow import Settings, check_settings, monitor_inputs
from phicut._rules.base import Rule, with_columns
from phicut._rules.needs import remembered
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
    constraints: ConstraintsLike = None,
    period: Any = None,
    every: str | None = None,
    tolerance: float = TOLERANCE,
    new_labels: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: str | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    new_groups: Any = None,
    new_weights: Any = None,
    by: str | None = None,
    costs: Mapping[str, str | float] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
    new_data: Any = None,
) -> Monitoring:
    """Say whether a deployed rule still meets its aim, and what to do if it does not.

    Parameters
    ----------
    rule : any kind of rule, or a fitted or loaded model
    y_true, y_score
        A reference, in place of the summary that a tuned rule carries: labelled rows from when
        the rule was known to work, which did not train the model. With ``data=``, each defaults
        to the columns that the rule remembers. For a model, ``y_score`` is the features.
    new_scores
        The same for the new rows. With ``new_data=``, it defaults to the reference's columns, or
        the rule's.
    metric, constraints
        The aim, if not the one that the rule remembers. A remembered constraint fails only if it
        is clearly worse than was expected. ``constraints=()`` asks for none.
    period : array-like of shape (m,), or a column's name
        Each new row's period, or its date.
    every : {"day", "week", "month"}
        How to cut dates into periods.
    tolerance : float
        A change matters only if the odds of some decision, or of some tail of the scores, are
        more than ``1 + tolerance`` times as great or as small as expected. The metric may fall
        short by this share of its distance from 0, or from its best value if that is less.
    new_labels, new_groups, new_weights : array-like of shape (m,), or a column's name
        Of the new rows. A label may be missing. The reference's or the rule's column of labels is
        read from ``new_data`` if it is there, and so are the reference's groups and frequencies.
    partial_labels, label_chance
        How the new rows came to have a label, as in `tune`. With neither, the labels are taken to
        be partial: within each period, the score or a cost rule's expected gain decided.
    follow_up, horizon
        For a rule that has a horizon, each new row's follow-up, if not the column that it
        remembers. ``horizon="none"`` says that the labels are already outcomes by then.
    sample_weight, weight_kind, groups
        Of the reference, as in `tune`. ``weight_kind`` is also that of ``new_weights``. New rows
        with no groups are taken to be grouped alike.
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
    >>> rule = phicut.tune(y, scores).rule
    >>> watch = monitor(rule, new_scores=new_scores)
    >>> watch.status, round(watch.prevalence, 1), watch.advice
    ('prevalence', 0.3, 'replace')
    """
    options = Options.among(locals() | {"horizon": None})
    model = rule if hasattr(rule, "_rule_scores") and hasattr(rule, "rule_") else None
    rule = rule if model is None else model.rule_
    if not isinstance(rule, Rule):
        raise InputError(
            f"monitor takes a rule or a fitted model first, not {excerpt(rule)}. Pass "
            "result.rule, or write a cut as ThresholdRule(0.205)."
        )
    rule = with_columns(rule, costs=costs, by=by)
    check_settings(period, every, tolerance)
    old = None
    if any(given is not None for given in (y_true, y_score, data)):
        if data is not None and y_true is None:
            y_true = remembered("y_true", rule._needs.labels)
        # With a table, a model scores the rows unless their scores are named.
        old_model = model if data is None or y_score is None else None
        old = Input(rule, data, Columns(y_true, y_score, sample_weight, groups), old_model)
    elif sample_weight is not None or groups is not None:
        raise InputError(
            "sample_weight and groups are those of a reference, and none was given. For the new "
            "rows, give new_weights or new_groups."
        )
    if data is not None and new_data is not None and new_scores is None:
        new_scores = y_score
    columns = Columns(new_labels, new_scores, new_weights, new_groups)
    columns = columns.adding(period=period, label_chance=label_chance, follow_up=follow_up)
    new_model = model if new_data is None or new_scores is None else None
    new = Input(rule, new_data, columns, new_model, new=True, every=every)
    return monitor_inputs(old, new, options, Settings(tolerance, constraints is None, horizon))
