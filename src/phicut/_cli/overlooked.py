"""Stopping where a column that no option names shows that the figures would be false."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from phicut._arrays import Array
from phicut._data.request import Columns, each_name
from phicut._errors import InputError, counted
from phicut._labels import from_text, loose_key
from phicut._stats.labelling import Labelling

if TYPE_CHECKING:
    import polars as pl

    from phicut._cli.options import FollowUpFlags, LabellingFlags
    from phicut._data.table import Table
    from phicut._rules.base import Rule

_MOST_ROWS, _MOST_COLUMNS = 2**17, 30  # that are looked at
_PERSON = re.compile(
    r"(patient|subject|participant|person|customer|client|user|donor|animal)"
    r"_?(id|no|nr|number|name|code|key)?|mrn"
)
_FOLLOW_UP = re.compile(
    r"(^|_)(follow_?up|surv|survival)_?(time|days|weeks|months|years|length|duration)?_?$|lenfol"
    r"|(^|_)(follow_?up|surv|survival|fu|os|rfs|dfs|pfs|efs|dss|tte|ttp)_?(time|days|months|years)"
)
_LENGTH = re.compile(r"[a-z]?time|days|weeks|months|years|(time|days|months|years)_to_.*")
_STATUS = re.compile(r"status|event|dea(th|d)|died|relaps|recur|progress|cens|cnsr")
_VERIFIED = re.compile(r"(is_|was_)?(verified|biopsied|reviewed|checked|adjudicated|labell?ed)")
_NO = ["0", "0.0", "no", "n", "false"]
_FEWEST = 20  # rows, from which to conclude anything
_MOST_STATUSES = 6
_MOST_TERMS = 6  # so few lengths were agreed beforehand, as a loan's are
_LUCK = 1e-4


def check_overlooked(table: "Table", columns: Columns, flags: "LabellingFlags") -> None:
    labels, scores = each_name(columns.labels), each_name(columns.scores)
    check_label_is_unread(labels, scores)
    others = _others(table, columns.names())
    if len(labels) > 1 or table.drawn_by is not None:
        return
    check_follow_up(table, labels[0], others, flags)
    people = [] if flags.group else _named(others, _PERSON)
    marks = _named(others, _VERIFIED)
    rivals = others[:_MOST_COLUMNS] if flags.partial_labels else []
    if not (wanted := [*people, *marks, *rivals]):
        return
    deciding = [*scores, *each_name(columns.by)] if rivals else []
    rows, whole = _first_rows(table, [*labels, *deciding, *wanted])
    y = _codes(table, rows[labels[0]])
    for name in people if whole else ():  # groups need the rows in memory
        _check_people(name, _codes(table, rows[name]), y)
    if y.max(initial=0) != 1:
        return
    if (y >= 0).all():
        for name in marks:
            _check_marks(name, _is_no(table, rows[name]), y)
    elif rivals:
        by = np.zeros(len(y), np.intp) if columns.by is None else _codes(table, rows[columns.by])
        own = tuple(_numbers(table, rows[name]) for name in scores)
        _check_deciding(own, by + 1, {name: _numbers(table, rows[name]) for name in rivals}, y)


def check_label_is_unread(labels: list[str], scores: list[str], rule: "Rule | None" = None) -> None:
    categories = () if rule is None else (own.name for own in rule._needs.categories.values())
    read = {*scores, *categories}
    if both := [name for name in labels if name in read]:
        raise InputError(
            f"Column {both[0]!r} is both the label and the score, so it would be judged by "
            "itself. Name the true classes with --label, and another column as the score."
        )


def check_follow_up(table: "Table", label: str, others: list[str], flags: "FollowUpFlags") -> None:
    """Stop where the label is a status at the end of a follow-up that one of the others holds."""
    names = [name for name in others if _FOLLOW_UP.search(_words(name))]
    names += _named(others, _LENGTH) if _STATUS.search(_words(label)) else []
    if flags.horizon or flags.follow_up or not names:
        return
    rows, _ = _first_rows(table, [label, *names])
    y = _codes(table, rows[label])
    for name in names if y.max(initial=0) < _MOST_STATUSES else ():
        if early := _count_censored(_numbers(table, rows[name]), y):
            raise InputError(
                f"Column {name!r} looks like a follow-up, by which {counted(early, 'row')} with no "
                f"event in {label!r} ended while others still had theirs, so they may not be "
                "negative. Give that outcome's time as --follow-up, with --horizon. If the labels "
                "are already every row's outcome, give --horizon none."
            )


def _others(table: "Table", taken: list[str]) -> list[str]:
    used, counts = {table.find(name) for name in taken}, Counter(table.columns)
    return [name for name, count in counts.items() if count == 1 and name not in used]


def _named(names: list[str], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(_words(name))]


def _words(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()


def _first_rows(table: "Table", names: list[str]) -> tuple["pl.DataFrame", bool]:
    """Also whether they are all the rows."""
    import polars as pl

    frames = []
    for start, frame in table.numbered(names):
        frames.append(frame)
        if beyond := start + frame.height > _MOST_ROWS:
            break
    return pl.concat(frames, how="vertical_relaxed").head(_MOST_ROWS), not beyond


def _codes(table: "Table", cells: "pl.Series") -> Array:
    """From 0, with -1 for a blank."""
    from phicut._data.cells.columns import factorised, group_cells

    if not _is_plain(cells):
        return np.full(len(cells), -1)
    values, codes = factorised(_text(table, group_cells(cells.to_frame(), cells.name)))
    seen: dict[object, int] = {}
    keys = (None if value is None else loose_key(from_text(value)) for value in values)
    return np.array([-1 if k is None else seen.setdefault(k, len(seen)) for k in keys], int)[codes]


def _numbers(table: "Table", cells: "pl.Series") -> Array:
    """With NaN for whatever is no plain number. Two values, such as yes and no, are 0 and 1."""
    if not _is_plain(cells):
        return np.full(len(cells), np.nan)
    text = _text(table, cells)
    numbers = text.str.replace(",", ".", literal=True).cast(float, strict=False)
    if not numbers.count() and text.n_unique() == 2:
        numbers = (text == text[0]).cast(float) if not text.has_nulls() else numbers
    return numbers.to_numpy()


def _is_no(table: "Table", cells: "pl.Series") -> Array:
    if not _is_plain(cells):
        return np.zeros(len(cells), bool)
    return _text(table, cells).str.to_lowercase().is_in(_NO).fill_null(False).to_numpy()


def _is_plain(cells: "pl.Series") -> bool:
    import polars as pl

    return not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object))


def _text(table: "Table", cells: "pl.Series") -> "pl.Series":
    from phicut._data.cells.numbers import trimmed

    return trimmed(cells, table.options)


def _check_people(name: str, people: Array, y: Array) -> None:
    known = (people >= 0) & (y >= 0)
    people, y = people[known], y[known]
    if len(np.unique(people)) == len(people):
        return
    from phicut._estimator.repeats import find_repeats

    if found := find_repeats({name: people}, y, [name]):
        raise InputError(
            f"{found.cause} Such rows are not independent, so the intervals would be too narrow. "
            f"Give --group {name!r}."
        )


def _count_censored(times: Array, y: Array) -> int:
    """The rows of the longest-lasting class that end amid another's events, if those are many."""
    classes = (times[(y == own) & (times >= 0)] for own in range(y.max(initial=0) + 1))
    ordered = sorted((own for own in classes if len(own) >= _FEWEST), key=np.median)
    if len(ordered) < 2 or len(np.unique(times)) <= _MOST_TERMS:
        return 0
    from scipy.stats import mannwhitneyu

    events, rest = ordered[0], ordered[-1]
    early = int(np.count_nonzero(rest < np.quantile(events, 0.9)))
    return early if early > 0.1 * len(rest) and mannwhitneyu(events, rest).pvalue < _LUCK else 0


def _check_marks(name: str, unchecked: Array, y: Array) -> None:
    count, found = int(unchecked.sum()), np.unique(y[unchecked])
    if len(found) == 1 and np.mean(y == found[0]) ** count < _LUCK and count >= _FEWEST:
        raise InputError(
            f"The label is the same in all {count:,} rows that {name!r} says were not checked, "
            "whose class nobody knows. Leave their labels empty, and give --partial-labels or "
            "--label-chance. If the column means something else, rename it."
        )


def _check_deciding(
    scores: tuple[Array, ...], segments: Array, rivals: dict[str, Array], y: Array
) -> None:
    """A column biases the figures if, beyond the score, it bears on having a label and on it."""
    from phicut._compare.verification import Strata

    if np.isnan(scores).any():
        return
    known, ones = y >= 0, np.ones(len(y))
    strata = Strata(Labelling(known, y == 1, ones, ones, scores, segments))
    for name, values in rivals.items():
        for flagged in _cuts(values, known):
            # What was recorded only with a label, such as a loss, leaves one side with one class.
            mixed = all(np.ptp(y[known & side]) for side in (flagged, ~flagged))
            if mixed and strata.favour(flagged, 0) and strata.predict(flagged):
                raise InputError(
                    "--partial-labels assumes that the score alone decided which rows have a "
                    f"label, but {name!r} bears on that too, and on the label. If it is the test "
                    "that decided, give phicut compare that too. Or give each row's chance of a "
                    "label with --label-chance."
                )


def _cuts(values: Array, known: Array) -> Iterator[Array]:
    """Those with labelled rows on both sides."""
    if np.isfinite(values).all():
        for cut in np.unique(np.quantile(values[known], np.linspace(0.1, 0.9, 9), method="lower")):
            for flagged in (values >= cut, values > cut):
                if 0 < np.count_nonzero(flagged[known]) < np.count_nonzero(known):
                    yield flagged
