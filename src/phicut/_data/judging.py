"""Reading the rows that are to judge a given rule, and deciding them.

Thresholds on one score are counted from ranges of scores, so their rows may be streamed. Any other
rule decides each row in memory, and the rows then carry its decisions as an extra column.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.audit import inspect_all
from phicut._data.faults import raise_faults
from phicut._data.matrix import Matrix
from phicut._data.queues import with_numbered_periods, with_queue
from phicut._data.reader import make_sample, read_rows
from phicut._data.request import Columns, is_matrix
from phicut._data.rows import Coded, Rows
from phicut._data.sample import Sample, assemble
from phicut._data.written import on_decisions
from phicut._errors import InputError, counted, listed
from phicut._labels import Label, label_array, loose_key, segment_name
from phicut._messages import Message, option
from phicut._rules.base import Rule, Scores, in_own_types, with_columns
from phicut._rules.decisions import decisions_of, outcomes_with
from phicut._rules.needs import Category
from phicut._rules.scale import Extent
from phicut._rules.triage import TriageRule
from phicut._rules.written import WrittenRule
from phicut._search.cells import Cells
from phicut._search.focus import Focus
from phicut._search.lookup import cells_split_by
from phicut._search.source import ArraySource
from phicut._stats.options import Options

DECISIONS = "decisions"  # the role of that column, which holds the position of each outcome
_BEYOND_PROBABILITIES = TriageRule(0, math.nextafter(1, 2))


class WrittenLabels(NamedTuple):
    """For a rule that was written by hand, which takes its labels from the rows."""

    negative: Label = None  # unless this one is given


def read_two_classes(
    rule: Rule,
    columns: Columns,
    data: Any,
    options: Options,
    written: WrittenLabels | None = None,
    costs: Mapping[str, Any] | None = None,
) -> tuple[Any, Sample]:
    """The rule, and checked rows of its two classes. With ``costs`` they are always decided.

    The sample's score is the one that ranks the rule's rows or, if none does, its decision.
    """
    negative, positive = rule._classes
    if not written:  # a status that is said to mean censoring is no event, whatever the rule's was
        is_censoring = loose_key(positive) in map(loose_key, options.censored or ())
        options = replace(options, pos_label=None if is_censoring else positive)
    guesses: tuple[str, ...] = ()
    if (capacity := options.capacity) is not None:
        columns, guesses = with_numbered_periods(columns, data, capacity)
    if isinstance(rule, WrittenRule):
        rows = read_rows(columns, data, options.pos_label, rule, options=options)
        sample = _of_several_scores(on_decisions(rule), rows, options, {})
    elif len(rule._needs.subjects) > 1 and (is_matrix(columns.scores, data) or not rule._cuts):
        rows = read_score_matrix(rule, columns, data, options)
        sample = _of_several_scores(rule, rows, options, costs or {})
    else:
        held_for = None if rule._cuts else "a rule that is not a threshold"
        held_for = option("top") if capacity else option("costs") if costs else held_for
        columns = _with_categories(rule, columns, data)
        sample = make_sample(columns, options, data, focus_on(rule), rule, held_for)
        if capacity is None or rule._needs.costs:  # a score's rank is the same on any scale
            sample = with_checked_scale(rule, sample)
        if capacity is None and (held_for or sample.incomplete):
            sample = with_decisions(rule, sample, costs or {})
    if capacity is not None:
        sample = with_queue(rule, sample, capacity, costs or {}, DECISIONS)
    if options.horizon is None:
        sample = _with_both_labels(sample, negative)
    elif not written:  # its classes are outcomes by the horizon, whatever the statuses are called
        named = replace(sample.rule_template, negative=negative, positive=positive)
        sample = replace(sample, rule_template=named)
    if written:
        found = sample.rule_template
        negative = found.negative if written.negative is None else written.negative
        rule = rule._renamed(found._needs, outcomes_with(rule, negative, found.positive))
    return rule, replace(sample, notes=(*guesses, *sample.notes, *_check_segments(rule, sample)))


def read_score_matrix(rule: Rule, columns: Columns, data: Any, options: Options) -> Rows:
    """Unchecked rows, for a rule that takes several scores."""
    size = len(rule._needs.subjects)
    if not is_matrix(columns.scores, data) or (data is not None and len(columns.scores) != size):
        raise InputError(f"This rule takes {size} scores per row. Give a column for each.")
    if data is not None:
        columns = columns._replace(scores=rule._needs.in_order(columns.scores))
    columns = _with_categories(rule, columns, data)
    return read_rows(columns, data, options.pos_label, rule, options=options)


def focus_on(rule: Rule) -> Focus | None:
    cuts = rule._cuts if rule._needs.only_scores else ()
    return Focus(threshold=cuts[-1].threshold) if cuts else None


def with_decisions(rule: Rule, sample: Sample, costs: Mapping[str, Any] = {}) -> Sample:
    """``costs`` may have numbers that replace the rule's own."""
    (decisions,) = _decide(rule, [sample.source.batch.scores], {**costs, **sample.extra_columns})
    extra_columns = {**sample.extra_columns, DECISIONS: decisions.astype(np.int8)}
    return replace(sample, extra_columns=extra_columns).parted().given_outcomes(DECISIONS)


def outcomes_of(rule: Rule, sample: Sample) -> Array:
    """The position of each row's outcome, for rows that are in memory."""
    if DECISIONS in sample.extra_columns:
        return np.asarray(sample.extra_columns[DECISIONS])
    return _decide(rule, [sample.source.batch.scores], sample.extra_columns)[0]


def decided_matrix(rule: Rule, matrix: Matrix) -> Matrix:
    """With the scale checked, and a column of decisions for each of the rule's outputs."""
    warnings = rule._check_scales(rule._extents(matrix.scores.T), matrix.origin.score_columns)
    scores = in_own_types(matrix.scores, matrix.origin.dtypes)
    decisions = np.transpose(_decide(rule, scores, matrix.extra_columns))
    return matrix._replace(
        extra_columns={**matrix.extra_columns, DECISIONS: decisions},
        notes=(*matrix.notes, *warnings),
    )


def _decide(rule: Rule, scores: Scores, extra_columns: Mapping[str, Any]) -> list[Array]:
    needs = rule._needs
    read = {
        role: label_array(column.values)[column.codes] if isinstance(column, Coded) else column
        for role, column in extra_columns.items()
        if role in needs.categories or role in needs.costs
    }
    return decisions_of(rule, scores, read)


def _with_categories(rule: Rule, columns: Columns, data: Any) -> Columns:
    """With each column of names that the rule reads, by the name that it remembers."""
    for role in [role for role in rule._needs.categories if role not in columns.extra_columns]:
        if data is None and role == "by":
            raise InputError(Message("This rule needs each row's segment. Give {by}."))
        name = with_columns(rule)._needs.extra_columns[role]
        if data is None:
            raise InputError(f"This rule also reads the column {name!r}. Give data=.")
        columns = columns.adding(**{role: name})
    return columns


def _of_several_scores(
    rule: Rule, rows: Rows, options: Options, costs: Mapping[str, Any]
) -> Sample:
    if len(rows.labels) > 1:
        raise InputError("This rule takes one label per row. Give one column of labels.")
    rows, audit, _ = inspect_all(rows)
    raise_faults(audit, rows.origin)
    warnings = rule._check_scales(rule._extents(rows.scores), rows.origin.score_columns)
    scores = in_own_types(rows.matrix, rows.origin.dtypes)
    if rule._cuts:
        scores = [rule._cuts[0]._one_score(scores)]
    decisions = _decide(rule, scores, {**costs, **rows.extra_columns})[0].astype(np.int8)
    score = scores[0] if rule._cuts else decisions
    rows = replace(rows, scores=[score], extra_columns={**rows.extra_columns, DECISIONS: decisions})
    (sample,) = assemble([ArraySource(rows.batch())], rows, audit, options.design)
    template = replace(sample.rule_template, score_column=None)
    sample = replace(sample, rule_template=template, notes=(*sample.notes, *warnings))
    return sample.given_outcomes(DECISIONS)


def _with_both_labels(sample: Sample, negative: Label) -> Sample:
    """Rows of one class are negatives if they are not positives, unless that is only a spelling."""
    template, rows = sample.rule_template, sample.source.survey.rows
    if not rows[1].any() and loose_key(template.negative) == loose_key(template.positive):
        raise InputError(
            f"Every row is {template.negative!r}, and the rule's positive class is "
            f"{template.positive!r}. The two must be spelled alike."
        )
    if rows[0].any() or negative == template.positive:
        return sample
    return replace(sample, rule_template=replace(template, negative=negative))


def _check_segments(rule: Rule, sample: Sample) -> list[str]:
    """Warn of segments that the rule lacks, or stop if they plainly are of another column."""
    own, known, _ = rule._needs.categories.get("by", Category(None))
    if known is None:
        return []
    parts, given, warnings = sample.segments or {}, sample.segment_column, list[str]()
    others = [value for value in parts if known.place(value) < 0]
    if given is not None and own is not None and given != own:
        if len(others) == len(parts):
            template = (
                "This rule cuts by {!r}, and {!r} holds none of its segments. {by!s} names the "
                "column that decides each row, so leave it out."
            )
            raise InputError(Message(template, own, given))
        template = (
            "This rule cuts by {!r}, and {!r} was read in its place to decide each row. If that "
            "is not the same column under another name, these figures are wrong: drop {by}."
        )
        warnings.append(Message(template, own, given))
    if others:
        rows = sum(parts[value].n_rows for value in others)
        warnings.append(
            f"The default threshold decided {counted(rows, 'row')}, of segments "
            f"that the rule does not have: {listed(map(segment_name, others))}."
        )
    return warnings


def with_checked_scale(rule: Rule, sample: Sample) -> Sample:
    """Refuse scores on another scale, and add a warning for those that may be on one."""
    scale, name = rule._scales[0], sample.rule_template.score_column
    # The first pass gives bounds on the counts, which nearly always spare a second.
    seen = _extent(sample.source.survey)
    if scale.refuses(seen) or scale.warnings(seen, name):
        seen = _extent(cells_split_by(sample.source, _BEYOND_PROBABILITIES))
    scale.check(seen, name)
    return replace(sample, notes=(*sample.notes, *scale.warnings(seen, name)))


def _extent(cells: Cells) -> Extent:
    """A cell that reaches outside 0 to 1 counts as wholly outside."""
    cells = cells.take(np.isfinite(cells.low) | np.isfinite(cells.high))
    if not len(cells):
        return Extent()
    rows = cells.rows.sum(axis=0)
    negative, over_one = (int(rows[beyond].sum()) for beyond in (cells.low < 0, cells.high > 1))
    return Extent(int(rows.sum()), negative, over_one, float(cells.low[0]), float(cells.high[-1]))
