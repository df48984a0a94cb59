"""Which columns to read, of the reference or of the new rows, however they were given."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phicut._arrays import as_array, as_matrix, as_number_column, check_paired, names_of
from phicut._data.arrays import column_of, in_memory
from phicut._data.request import Columns, check_name, has_columns
from phicut._errors import InputError
from phicut._monitor.reading.batches import Plan
from phicut._monitor.reading.opening import table_of
from phicut._rules.base import Rule


def remembered(argument: str, names: Any) -> list[str]:
    if names is None or None in names:
        raise InputError(f"This rule remembers no column for {argument}. Name it.")
    return list(names)


def side_of(
    rule: Rule, model: Any, given: Columns, data: Any, carried: Columns, prefix: str
) -> tuple[Any, Plan]:
    """What to read, and how. ``given.by`` is the period, and ``carried`` may be absent."""
    arguments = ("new_labels", "new_scores") if prefix else ("y_true", "y_score")
    title = "the new rows" if prefix else "the reference"
    if data is None:
        return _of_arrays(rule, model, given, arguments, prefix, title)
    if given.scores is not None:
        model, scores = None, rule._needs.in_order(_names(given.scores))
    elif model is None:
        scores = remembered(arguments[1], rule._needs.scores)
    else:
        scores = rule._needs.score_names("\0score")
    labels, _, weights, groups, period = (
        other if own is None else own
        for own, other in zip((*given[:4], given.by), (*carried[:4], None), strict=True)
    )
    single: Any = (None if name is None else _names(name)[0] for name in (weights, groups, period))
    labels = [None] * len(rule._parts) if labels is None else _names(labels)
    plan = checked_plan(Plan(rule, scores, labels, *single)._replace(model=model))
    asked = [n for part in given[::3] if part is not None for n in _names(part)]
    if not in_memory(data):
        if model is not None and not hasattr(model, "_scored"):
            raise InputError(
                "To score a file or a lazy frame, save the model and pass load_model's."
            )
        return data, plan._replace(required=asked)
    known = {str(name): name for name in (data if isinstance(data, Mapping) else _columns(data))}
    needed = [*asked, *rule._needs.extra_columns.values(), *([] if model else scores), plan.period]
    wanted = plan._replace(model=None, scores=[]).columns
    columns = {
        name: column_of(data, known.get(name, name))
        for name in (*filter(None, needed), *(name for name in wanted if name in known))
    }
    features = data if model is not None and isinstance(data, Mapping) else {}
    check_paired({repr(name): column for name, column in {**features, **columns}.items()})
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
    return data if isinstance(data, Mapping) else column_of(data, names)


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
    if extra_columns := list(rule._needs.extra_columns.values()):
        raise InputError(
            f"This rule also reads the column {extra_columns[0]!r}. Give {prefix}data=."
        )
    labels, scores, *others = *given[:4], given.by
    if scores is None or (labels is None and not prefix):
        raise InputError(f"Give {arguments[scores is None]}, or {prefix}data=.")
    if isinstance(scores, str) or hasattr(scores, "__fspath__"):
        raise InputError(f"{arguments[1]} is a name, so give the table too, as {prefix}data=.")
    named = dict(zip(("sample_weight", f"{prefix}groups", "period"), others, strict=True))
    parts = scores if isinstance(scores, Mapping) else {arguments[1]: scores}
    check_paired({arguments[0]: labels, **parts, **named})
    if model is not None and (isinstance(scores, Mapping) or np.ndim(scores) != 1):
        scores = model._rule_scores(scores)
    if has_columns(scores):
        needs = rule._needs
        matrix = as_matrix(scores, arguments[1], len(needs.subjects), needs.columns_of(scores))
        columns = dict(zip(needs.score_names(arguments[1]), matrix.T, strict=True))
    else:
        columns = {arguments[1]: as_number_column(scores, arguments[1])}
    score_names, label_names = list(columns), [None] * len(rule._parts)
    if labels is not None:
        own = _label_columns(rule, labels, arguments[0])
        columns, label_names = columns | own, list(own)  # type: ignore[arg-type]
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
