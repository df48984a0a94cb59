"""The one way in: from the per-row arguments and ``data=`` to rows, or to a checked sample.

Polars is loaded only for rows that are not in memory.
"""

import functools
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from phicut._data.arrays import in_memory, rows_in_memory
from phicut._data.audit import inspect_all
from phicut._data.drawn import without_draw
from phicut._data.remedies import DESIGNS, check_designs, designs_given, if_unlabelled
from phicut._data.request import Columns, NamedScores, is_matrix
from phicut._data.rows import Policy, Rows
from phicut._data.sample import Sample, assemble, samples_of
from phicut._data.written import read_decided
from phicut._errors import InputError
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._rules.base import Rule
from phicut._rules.written import WrittenRule
from phicut._search.focus import Focus
from phicut._search.source import ArraySource
from phicut._stats.options import Options

_MOST_DRAWN_FROM = 2**18  # rows of a file, beyond which those that were not asked for are binned


def read_rows(
    columns: Columns,
    data: Any,
    pos_label: Label = None,
    rule: Rule | Mapping[str, Rule] | None = None,
    *,
    options: Options | None = None,
) -> Rows:
    """All the rows, unchecked.

    ``rule`` is the one that they are to judge, if they are not to choose one. With `NamedScores`,
    it may map some of the names to a rule each. A written rule's score is its decisions.
    ``options`` say how the labels came about.
    """
    one = rule if isinstance(rule, Rule) else None
    policy = policy_for(pos_label, one)
    if options is not None:
        policy = _with_labelling(policy, columns, options, *_designs_lacked(columns, data, one))
    if isinstance(one, WrittenRule):
        columns, rule = columns._replace(scores=NamedScores({"": columns.scores})), {"": one}
    if isinstance(rule, Mapping) and any(isinstance(own, WrittenRule) for own in rule.values()):
        return read_decided(functools.partial(_read, data), columns, data, policy, rule)
    return _read(data, columns, policy, {None: rule} if isinstance(rule, Rule) else rule or {})


def _read(data: Any, columns: Columns, policy: Policy, rules: Mapping[Any, Rule]) -> Rows:
    if data is None or in_memory(data):
        one = rules.get(None)
        by_name = one is not None and data is None and is_matrix(columns.scores, data)
        remembered = one._needs.columns_of(columns.scores) if one and by_name else None
        return rows_in_memory(columns, data, policy, remembered)
    from phicut._data.sources import whole_rows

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
    policy = _with_labelling(policy_for(options.pos_label, rule), columns, options)
    thresholds = None
    if options.partial_labels and not held_for:
        thresholds = _cuts_for_bins(columns, options, rule)
    if data is None or in_memory(data):
        rows = rows_in_memory(columns, data, policy)
        if thresholds is None:
            return samples_of(rows, options.design, [focus])[0]
        from phicut._data.unlabelled import binned, in_batches

        rows, audit, _ = inspect_all(rows)
        rows = binned(in_batches(rows), thresholds, "the data")
        return assemble([ArraySource(rows.batch(), focus)], rows, audit, options.design)[0]
    from phicut._data.sources import read_sample

    held_for = held_for or (option("partial_labels") if options.partial_labels else None)
    plain, draw = without_draw(columns)
    if draw is not None and draw.n_rows > _MOST_DRAWN_FROM and not held_for:
        cuts = _cuts_for_bins(plain, options, rule)
        thresholds = None if cuts is None else [*cuts, *draw.edges]
    return read_sample(columns, data, policy, options.design, focus, rule, held_for, thresholds)


def _cuts_for_bins(columns: Columns, options: Options, rule: Rule | None) -> list[float] | None:
    """Those that no bin of unlabelled rows may straddle, or None if each row must be kept."""
    only_scores = columns.by_role().keys() <= {"labels", "scores", "by"}
    if not (only_scores and options.step is None):
        return None
    cuts = rule._cuts if rule else ()
    return [cut.threshold for cut in cuts if cut.threshold is not None]


def _designs_lacked(columns: Columns, data: Any, rule: Rule | None) -> tuple[Collection[str], str]:
    """Those that rows of this shape cannot have, and what a refusal calls the shape."""
    if isinstance(rule, WrittenRule):
        return ("partial_labels",), "a written rule, which has no one score"
    if not is_matrix(columns.scores, data):
        return (), ""
    if is_matrix(columns.labels, data):
        return ("label_chance", "follow_up"), "several labels"
    if rule is not None and rule._task == "binary":
        return ("partial_labels",), "a rule on several scores"
    return DESIGNS, "a score for each class"


def _with_labelling(
    policy: Policy, columns: Columns, options: Options, lacked: Collection[str] = (), task: str = ""
) -> Policy:
    given = designs_given(columns, options)
    check_designs(given, lacked, task)
    _check_follow_up(columns, options)
    offered = options._remedies - {*(DESIGNS if given else lacked)}
    if not given and "partial_labels" in options._remedies - offered:
        offered |= set() if "label_chance" in lacked else {"only_chance"}
    return replace(
        policy,
        keeps_unlabelled=options.partial_labels or "label_chance" in columns.extra_columns,
        if_unlabelled=if_unlabelled(offered),
        horizon=options.horizon,
        every=options.capacity.every if options.capacity else None,
        censored=options.censored or (),
    )


def _check_follow_up(columns: Columns, options: Options) -> None:
    if "follow_up" in columns.extra_columns:
        if options.horizon is None:
            template = "{follow_up} needs {horizon}, the time by which an event counts as positive."
            raise InputError(Message(template))
    elif options.horizon is not None or options.censored is not None:
        template = "{} needs {follow_up}, each row's time to its event or to when it was last seen."
        given = option("censored" if options.horizon is None else "horizon")
        raise InputError(Message(template, given))


def policy_for(pos_label: Label, rule: Rule | None) -> Policy:
    if rule is None:
        return Policy(pos_label)
    known = {role: category.spellings for role, category in rule._needs.categories.items()}
    return Policy(pos_label, judging=True, categories=known)
