"""`monitor`: a deployed rule, on new rows that have no labels."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from phicut._api.monitoring import monitor_sides
from phicut._arrays import as_array, as_matrix, as_number_column, names_of
from phicut._errors import InputError, check_choice, excerpt
from phicut._inputs.frames import check_name, from_frame, in_memory
from phicut._inputs.matrix import has_columns
from phicut._inputs.sample import Columns
from phicut._messages import Message
from phicut._results.monitoring import TOLERANCE, Monitoring
from phicut._rules.base import Rule
from phicut._sources.monitoring.opening import table_of
from phicut._sources.monitoring.periods import EVERY
from phicut._sources.monitoring.reading import Plan
from phicut._tuning.options import Options, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


def monitor(
    rule: Any,
    y_true: Any = None,
    y_score: Any = None,
    new_scores: Any = None,
    *,
    metric: MetricLike = "mcc",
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
        y_true = _remembered("y_true", rule._needs.labels) if y_true is None else y_true
    if new_data is not None and data is not None and new_scores is None:
        new_scores = y_score
    old = Columns(y_true, y_score, sample_weight, groups)
    new = Columns(new_labels, new_scores, None, new_groups, period)
    carried = old if data is not None and new_data is not None else Columns(None, None)
    reference, plan = _side(rule, model, old, data, Columns(None, None), "")
    live, new_plan = _side(rule, model, new, new_data, carried, "new_")
    return monitor_sides(reference, plan, live, new_plan._replace(every=every), options, tolerance)


def check_settings(period: Any, every: str | None, tolerance: Any) -> None:
    if every is not None:
        check_choice("period", every, EVERY)
        if period is None:
            raise InputError(Message("{every} cuts a column of dates. Name it with {period}."))
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        template = "{tolerance!s} must be a number from 0, such as {}, not {}."
        raise InputError(Message(template, TOLERANCE, excerpt(tolerance)))


def _remembered(argument: str, names: Any) -> list[str]:
    if names is None or None in names:
        raise InputError(f"This rule remembers no column for {argument}. Name it.")
    return list(names)


def _side(
    rule: Rule, model: Any, given: Columns, data: Any, carried: Columns, prefix: str
) -> tuple[Any, Plan]:
    """What to read, and how. ``given.by`` is the period, and ``carried`` may be absent."""
    arguments = ("new_labels", "new_scores") if prefix else ("y_true", "y_score")
    title = "the new rows" if prefix else "the reference"
    if data is None:
        return _of_arrays(rule, model, given, arguments, prefix, title)
    if given.scores is not None:
        model, scores = None, _names(given.scores)
    elif model is None:
        scores = _remembered(arguments[1], rule._needs.scores)
    else:
        scores = rule._needs.score_names("\0score")
    labels, _, weights, groups, period = (
        other if own is None else own for own, other in zip(given, carried, strict=True)
    )
    single: Any = (None if name is None else _names(name)[0] for name in (weights, groups, period))
    labels = [None] * len(rule._parts) if labels is None else _names(labels)
    plan = checked_plan(Plan(rule, scores, labels, *single, model=model))
    asked = [n for part in given[::3] if part is not None for n in _names(part)]
    if not in_memory(data):
        if model is not None and not hasattr(model, "_scored"):
            raise InputError(
                "To score a file or a lazy frame, save the model and pass load_model's."
            )
        return data, plan._replace(required=asked)
    known = {str(name): name for name in (data if isinstance(data, Mapping) else _columns(data))}
    needed = [*asked, *rule._needs.further.values(), *([] if model else scores), plan.period]
    wanted = plan._replace(model=None, scores=[]).columns
    columns = {
        name: from_frame(data, Columns(known.get(name, name), None)).labels
        for name in (*filter(None, needed), *(name for name in wanted if name in known))
    }
    if model is not None:
        columns |= zip(scores, model._rule_scores(_features(model, data)).T, strict=True)
    else:
        columns |= {name: as_number_column(columns[name], f"Column {name!r}") for name in scores}
    return table_of(columns, title), plan._replace(model=None)


def _columns(frame: Any) -> Any:
    return getattr(frame, "column_names", frame.columns)


def _features(model: Any, data: Any) -> Any:
    if not hasattr(model, "feature_names_in_"):
        raise InputError("This model was fitted on columns with no names. Pass it arrays.")
    names = model.feature_names_in_.tolist()
    return data if isinstance(data, Mapping) else from_frame(data, Columns(names, None)).labels


def _names(given: Any) -> list[str]:
    return [str(check_name(n)) for n in (given if isinstance(given, list | tuple) else [given])]


def checked_plan(plan: Plan) -> Plan:
    rule = plan.rule
    widths = {len(rule._needs.subjects), *([1] if rule._task == "binary" else [])}
    if len(plan.scores) not in widths:
        raise InputError(f"This rule takes {max(widths)} scores a row, not {len(plan.scores)}.")
    if len(plan.labels) != len(rule._parts):
        raise InputError(
            f"This rule takes {len(rule._parts)} labels a row. Give a column for each."
        )
    return plan


def _of_arrays(
    rule: Rule, model: Any, given: Columns, arguments: tuple[str, str], prefix: str, title: str
) -> tuple[Any, Plan]:
    if further := list(rule._needs.further.values()):
        raise InputError(f"This rule also reads the column {further[0]!r}. Give {prefix}data=.")
    labels, scores, *others = given
    if scores is None or (labels is None and not prefix):
        raise InputError(f"Give {arguments[scores is None]}, or {prefix}data=.")
    if isinstance(scores, str) or hasattr(scores, "__fspath__"):
        raise InputError(f"{arguments[1]} is a name, so give the table too, as {prefix}data=.")
    if model is not None and (isinstance(scores, Mapping) or np.ndim(scores) != 1):
        scores = model._rule_scores(scores)
    if has_columns(scores):
        needs = rule._needs
        matrix = as_matrix(scores, arguments[1], len(needs.subjects), needs.frame_columns)
        columns = dict(zip(needs.score_names(arguments[1]), matrix.T, strict=True))
    else:
        columns = {arguments[1]: as_number_column(scores, arguments[1])}
    score_names, label_names = list(columns), [None] * len(rule._parts)
    if labels is not None:
        own = _label_columns(rule, labels, arguments[0])
        columns, label_names = columns | own, list(own)  # type: ignore[arg-type]
    named = dict(zip(("sample_weight", f"{prefix}groups", "period"), others, strict=True))
    columns |= {name: values for name, values in named.items() if values is not None}
    rest: Any = (name if name in columns else None for name in named)
    return table_of(columns, title), checked_plan(Plan(rule, score_names, label_names, *rest))


def _label_columns(rule: Rule, labels: Any, argument: str) -> dict[str, Any]:
    if len(rule._parts) == 1 or not has_columns(labels):
        return {argument: labels}
    subjects = list(rule._needs.subjects)
    if set(subjects) <= set(names_of(labels) or ()):
        return {f"{argument}_{name}": labels[name] for name in subjects}
    return {f"{argument}_{at}": column for at, column in enumerate(as_array(labels, argument).T)}
