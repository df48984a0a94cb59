"""The one way in: from the per-row arguments and ``data=`` to rows, or to a checked sample.

Polars is loaded only for rows that are not in memory.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from phicut._data.arrays import in_memory, rows_in_memory
from phicut._data.request import Columns, is_matrix
from phicut._data.rows import Policy, Rows
from phicut._data.sample import Sample, samples_of
from phicut._errors import InputError
from phicut._labels import Label
from phicut._messages import option
from phicut._rules.base import Rule
from phicut._search.focus import Focus
from phicut._stats.options import Options


def read_rows(
    columns: Columns,
    data: Any,
    pos_label: Label = None,
    rule: Rule | Mapping[str, Rule] | None = None,
    *,
    partial_labels: bool = False,
) -> Rows:
    """All the rows, unchecked.

    ``rule`` is the one that they are to judge, if they are not to choose one. With `NamedScores`,
    it may map some of the names to a rule each.
    """
    one = rule if isinstance(rule, Rule) else None
    policy = _keeping(policy_for(pos_label, one), columns, partial_labels)
    if data is None or in_memory(data):
        by_name = one is not None and data is None and is_matrix(columns.scores, data)
        remembered = one._needs.columns_of(columns.scores) if one and by_name else None
        return rows_in_memory(columns, data, policy, remembered)
    from phicut._data.sources import whole_rows

    rules: Mapping[Any, Rule] = {None: rule} if isinstance(rule, Rule) else rule or {}
    return whole_rows(columns, data, policy, rules)


def make_sample(
    columns: Columns,
    options: Options,
    data: Any,
    focus: Focus | None = None,
    rule: Rule | None = None,
    held_for: str | None = None,
) -> Sample:
    """Checked rows with one score each, which are streamed if they are too many for memory.

    ``rule`` is the one that they are to judge, if they are not to choose one. ``held_for``
    names what needs all the rows in memory, as do groups and extra columns but segments.
    """
    if is_matrix(columns.scores, data):
        raise InputError(
            "This takes one score per row. Pass one column, such as predict_proba(X)[:, 1]; "
            "tune takes several."
        )
    policy = _keeping(policy_for(options.pos_label, rule), columns, options.partial_labels)
    if data is None or in_memory(data):
        return samples_of(rows_in_memory(columns, data, policy), options.design, [focus])[0]
    from phicut._data.sources import read_sample

    held_for = held_for or (option("partial_labels") if options.partial_labels else None)
    return read_sample(columns, data, policy, options.design, focus, rule, held_for)


def _keeping(policy: Policy, columns: Columns, partial_labels: bool) -> Policy:
    kept = partial_labels or "label_chance" in columns.extra_columns
    return replace(policy, keeps_unlabelled=kept)


def policy_for(pos_label: Label, rule: Rule | None) -> Policy:
    if rule is None:
        return Policy(pos_label)
    known = {role: category.known or () for role, category in rule._needs.categories.items()}
    return Policy(pos_label, judging=True, categories=known)
