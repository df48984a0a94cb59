"""Reading the columns of written rules, and putting each rule's decisions in their place.

The decisions are then a score of 0 or 1, which is NaN where a missing cell leaves a row undecided.
So such a row is refused, dropped or counted just as any row with no score is.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array, missing_numbers, names_of
from phicut._data.request import Columns, NamedScores, each_name
from phicut._data.rows import Coded, Policy, Rows
from phicut._errors import InputError, listed
from phicut._labels import Label, label_array
from phicut._rules.base import Rule
from phicut._rules.conditions import TRUE, UNKNOWN, Inequality, category_key
from phicut._rules.needs import NamedValues
from phicut._rules.threshold import ThresholdRule
from phicut._rules.written import WrittenRule, held_values

Reader = Callable[[Columns, Policy, Mapping[Any, Rule]], Rows]
_MOST_UNDECIDED = 0.05  # the share of rows whose loss moves a rate by too little to stop for


def on_decisions(rule: Rule) -> Rule:
    """The rule that decides the rows as they are read: any but a written one is itself."""
    if not isinstance(rule, WrittenRule):
        return rule
    return ThresholdRule(0.5, "higher", rule.positive, rule.negative, probabilities=False)


def read_decided(
    read: Reader, columns: Columns, data: Any, policy: Policy, rules: Mapping[str, Rule]
) -> Rows:
    """Rows of `NamedScores`, of which those that have a written rule are its decisions.

    For such a score, give None or other names for the rule's numbers or, with no ``data``, a frame.
    """
    written = {name: rule for name, rule in rules.items() if isinstance(rule, WrittenRule)}
    scores = NamedScores({n: own for n, own in columns.scores.items() if n not in written})
    cuts = {name: rule for name, rule in rules.items() if name not in written}
    categories, known = {}, dict(policy.categories)
    numbers: dict[str, list[str]] = {}  # for each rule, the scores that hold them
    for name, rule in written.items():
        found, places = _sources(rule, columns.scores[name], data), {}
        # Each cut is given with its column, for the reader to warn of a detection limit near it.
        for part in dict.fromkeys(c for c in rule._comparisons if isinstance(c, Inequality)):
            key = part.column if part.column not in {*scores, *written} else f"{name}: {part}"
            scores[key], cuts[key], places[part.column] = found[part.column], part.cut, key
        numbers[name] = list(places.values())
        for role, category in rule._needs.categories.items():
            categories[role] = category.name if data is not None else found[str(category.name)]
            known[role] = NamedValues([*known.get(role, ()), *category.named])
    if (sampled := getattr(data, "drawn_by", None)) and isinstance(sampled, str):
        scores.setdefault(sampled, sampled)  # which gives each row's chance of a label
    wanted = columns.adding(scores=scores or None, **categories)
    rows = read(wanted, replace(policy, categories=known), cuts)

    held = dict(zip(scores, rows.scores, strict=True))
    titles = dict(zip(scores, rows.origin.titles.get("scores", ()), strict=True))
    dtypes = dict(zip(scores, rows.origin.dtypes, strict=True))
    for name, rule in written.items():
        own = {role: rows.extra_columns[role] for role in rule._needs.categories}
        rule._check_values({role: held_values(*c[:2]) for role, c in own.items()}, strict=True)
        read_by_rule = [held[key] for key in numbers[name]]
        held[name] = _decisions(rule, read_by_rule, own)
        if rows.origin.policy.drop_missing:
            _check_dropping(rule, held[name], read_by_rule, own)
        titles[name], dtypes[name] = _title(rule), held[name].dtype
    names = list(columns.scores)
    coarse = [list(scores)[at] for at in rows.origin.bfloat16]
    origin = replace(
        rows.origin,
        names={**rows.origin.names, "scores": names},
        titles={**rows.origin.titles, "scores": [titles[name] for name in names]},
        dtypes=[dtypes[name] for name in names],
        bfloat16=[at for at, name in enumerate(names) if name in coarse],
    )
    others = {role: own for role, own in rows.extra_columns.items() if role not in categories}
    return replace(rows, scores=[held[name] for name in names], extra_columns=others, origin=origin)


def decided_batches(
    rule: WrittenRule,
    batches: Iterable[tuple[int, Rows]],
    tell: Callable[[str], object],
    *,
    strict: bool,
) -> Iterator[tuple[int, Rows]]:
    """Of rows that have one rule's columns. Its values are checked after the last batch."""
    held: dict[str, set[Label]] = defaultdict(set)
    for start, rows in batches:
        others = dict(rows.extra_columns)
        own = {role: others.pop(role) for role in rule._needs.categories}
        for role, column in own.items():
            held[role].update(held_values(*column[:2]))
        origin = replace(rows.origin, titles={**rows.origin.titles, "scores": [_title(rule)]})
        decisions = _decisions(rule, list(rows.scores), own)
        yield start, replace(rows, scores=[decisions], extra_columns=others, origin=origin)
    for warning in rule._check_values(held, strict=strict):
        tell(warning)


def _sources(rule: WrittenRule, given: Any, data: Any) -> dict[str, Any]:
    """For each of the rule's columns, its name in ``data``, or else its values."""
    if data is None:
        return rule._columns_in(given)
    names = rule._needs.in_order(each_name(given) or rule._numeric)
    sources = dict(zip(rule._numeric, _one_for_each(rule, names), strict=True))
    rule._check_stand_ins(names, names_of(data) or ())
    return sources


def _one_for_each(rule: WrittenRule, scores: Sequence[Any]) -> Sequence[Any]:
    if len(scores) != len(rule._numeric):
        raise InputError(
            f"This rule reads the numbers of {listed(rule._numeric) or 'no column'}. Give a score "
            "for each of those, or leave the scores out."
        )
    return scores


def _decisions(
    rule: WrittenRule, scores: Sequence[Array], categories: Mapping[str, Coded]
) -> Array:
    cells = {role: label_array(own.values)[own.codes] for role, own in categories.items()}
    truth = rule._truth(_one_for_each(rule, scores), cells)
    return np.where(truth == UNKNOWN, np.nan, truth == TRUE)


def _check_dropping(
    rule: WrittenRule, decisions: Array, scores: Sequence[Array], categories: Mapping[str, Coded]
) -> None:
    """A row with a gap is kept or dropped by its other values, so those kept are no fair sample."""
    gaps = [missing_numbers(own) for own in scores]
    for own in categories.values():
        gaps.append(np.array([category_key(cell) is None for cell in own.values], bool)[own.codes])
    in_part = np.any(gaps, axis=0) & ~np.all(gaps, axis=0)
    undecided = int(np.isnan(decisions[in_part]).sum())
    if _MOST_UNDECIDED * len(decisions) < undecided < in_part.sum():
        raise InputError(
            f"Dropping the {undecided:,} rows that a missing value leaves undecided would give "
            f"false figures, since {in_part.sum() - undecided:,} more have a gap too, and would be "
            "kept because their other values settle them. Fill the cells. Or, if they are missing "
            f"by chance, remove every row that lacks one of {listed(rule._columns)}."
        )


def _title(rule: WrittenRule) -> str:
    return f"A value that the rule needs (of {listed(rule._columns)})"
