"""Stopping where a column that no option names shows that the figures would be false."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from phicut._arrays import Array, names_of
from phicut._data.arrays import in_memory
from phicut._data.first_rows import FileRows, FrameRows, as_codes, as_numbers
from phicut._data.request import ROW, WORKSHEET, Columns, each_name
from phicut._errors import InputError, counted, refusal
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._stats.labelling import Labelling
from phicut._stats.options import Options
from phicut._stats.repeats import CHANCE, MANY_PERSONS, MOSTLY, as_repeats, label_kappa
from phicut._stats.verification import Strata

if TYPE_CHECKING:
    import polars as pl

    from phicut._data.table import Table

_MOST_COLUMNS = 30  # that are looked at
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
_FOR_LABELLING = re.compile(rf"^sheet '{WORKSHEET}' of |(^|[\\/]| of )to_label(_\d+)?(\.\w+)+$")
_NO = ["0", "0.0", "no", "n", "false"]
_FEWEST = 20  # rows, from which to conclude anything
_MOST_STATUSES = 6
_MOST_TERMS = 6  # so few lengths were agreed beforehand, as a loan's are
_LUCK = 1e-4


class Remedies(NamedTuple):
    """What the caller offers for each finding, as a template. None says not to look for it."""

    people: str | None = "Give {!r} as {groups}."
    follow_up: str | None = "Give that outcome's time as {follow_up}, with {horizon}."
    marks: str = "Leave their labels empty, and give {partial_labels:True} or {label_chance}."


_USUAL = Remedies()


@dataclass(frozen=True)
class Watched:
    """Rows that are not in memory, to be looked at once they are open: a stream opens only once."""

    source: Any
    look: Callable[["Table"], None]

    @property
    def columns(self) -> Any:
        return names_of(self.source) or ()


def watched(
    data: Any,
    columns: Columns,
    options: Options,
    rule: Rule | None = None,
    remedies: Remedies = _USUAL,
) -> Any:
    """Check ``data``, now or when it is opened, and return what is to be read in its place."""
    named = (name for own in columns.by_role().values() for name in each_name(own))
    taken = [name for name in named if isinstance(name, str)]
    labels, scores = each_name(columns.labels), each_name(columns.scores)
    if data is None or not labels or not all(isinstance(n, str) for n in (*labels, *scores)):
        return data
    _check_label_is_unread(labels, scores, rule)
    if len(labels) > 1:
        return data
    look = functools.partial(_check, taken, columns, options, remedies)
    if in_memory(data):
        look(FrameRows(data))
    elif hasattr(type(data), "numbered"):  # a `Table`, whose module would load Polars
        look(FileRows(data))
    else:
        return Watched(data, lambda table: look(FileRows(table)))
    return data


def check_follow_up(table: "Table", label: str, others: list[str], options: Options) -> None:
    """Stop where the label is a status at the end of a follow-up that one of the others holds."""
    _check_follow_up(FileRows(table), label, others, options, _USUAL)


def _check(
    taken: list[str],
    columns: Columns,
    options: Options,
    remedies: Remedies,
    table: FileRows | FrameRows,
) -> None:
    label = table.find(each_name(columns.labels)[0])
    if label is None or table.is_drawn or ROW in table.columns:  # a sheet is refused in reading
        return
    by_design = options.partial_labels or "label_chance" in columns.extra_columns
    if _FOR_LABELLING.search(table.name) and not by_design:
        _refuse_stripped_sheet(table.name)
    used = {*map(table.find, taken)}
    others = [name for name, n in Counter(table.columns).items() if n == 1 and name not in used]
    if "follow_up" not in columns.extra_columns:
        _check_follow_up(table, label, others, options, remedies)
    people = _named(others, _PERSON) if remedies.people and columns.groups is None else []
    marks = _named(others, _VERIFIED)
    scores, by = each_name(columns.scores), each_name(columns.by)
    deciding = [
        own for name in (*scores, *by) if isinstance(name, str) and (own := table.find(name))
    ]
    partial = options.partial_labels and scores and len(deciding) == len(scores) + len(by)
    rivals = others[:_MOST_COLUMNS] if partial else []
    if not (wanted := [*people, *marks, *rivals]):
        return
    rows, whole = table.first_rows([label, *(deciding if rivals else ()), *wanted])
    y = as_codes(rows[label])
    for name in people if whole else ():  # groups need the rows in memory
        _check_people(name, as_codes(rows[name]), y, remedies)
    if y.max(initial=0) != 1:
        return
    if (y >= 0).all():
        for name in marks:
            _check_marks(name, rows[name], y, remedies)
    elif rivals:
        segments = as_codes(rows[deciding[-1]]) + 1 if by else np.ones(len(y), np.intp)
        own_scores = tuple(as_numbers(rows[name]) for name in deciding[: len(scores)])
        _check_deciding(own_scores, segments, {name: as_numbers(rows[name]) for name in rivals}, y)


def _check_label_is_unread(labels: list[str], scores: list[str], rule: Rule | None) -> None:
    categories = () if rule is None else (own.name for own in rule._needs.categories.values())
    read = {*scores, *categories}
    if both := [name for name in labels if name in read]:
        raise InputError(
            f"Column {both[0]!r} is both the label and the score, so it would be judged by "
            "itself. Give the true classes as the label, and another column as the score."
        )


def _refuse_stripped_sheet(name: str) -> None:
    template = (
        "By its name, {} is from phicut sample, whose rows are no random sample, so figures from "
        "them alone would be false. It has lost its column {!r}. Run that command again to a new "
        "file, copy the labels into it, and give it as the file of labels beside the whole "
        "file of scores. If the rows were not chosen by their scores, rename it."
    )
    raise InputError(template.format(name, ROW))


def _check_follow_up(
    table: FileRows | FrameRows, label: str, others: list[str], options: Options, remedies: Remedies
) -> None:
    names = [name for name in others if _FOLLOW_UP.search(_words(name))]
    names += _named(others, _LENGTH) if _STATUS.search(_words(label)) else []
    if options.horizon or options._uncensored or not (names and remedies.follow_up):
        return
    rows, _ = table.first_rows([label, *names])
    y = as_codes(rows[label])
    for name in names if y.max(initial=0) < _MOST_STATUSES else ():
        if early := _count_censored(as_numbers(rows[name]), y):
            raise refusal(
                f"Column {name!r} looks like a follow-up, by which {counted(early, 'row')} with no "
                f"event in {label!r} ended while others still had theirs, so they may not be "
                "negative.",
                remedies.follow_up
                + " If the labels are already every row's outcome, give {horizon:'none'}.",
            )


def _named(names: list[str], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(_words(name))]


def _words(name: str) -> str:
    return re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()


def _check_people(name: str, people: Array, y: Array, remedies: Remedies) -> None:
    known = (people >= 0) & (y >= 0)
    sizes = np.bincount(people[known], minlength=1)
    if np.count_nonzero(sizes > 1) < MANY_PERSONS or sizes.max() > known.sum() / 2:
        return
    if (kappa := label_kappa(people, y, -np.log(CHANCE), ordered=False)) >= MOSTLY:
        template = "{} Such rows are not independent, so the intervals would be too narrow. {}"
        cause = as_repeats(name, int(np.count_nonzero(sizes)), kappa)
        raise InputError(Message(template, cause, Message(str(remedies.people), name)))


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


def _check_marks(name: str, marks: "pl.Series", y: Array, remedies: Remedies) -> None:
    unchecked = marks.str.to_lowercase().is_in(_NO).fill_null(False).to_numpy()
    count, found = int(unchecked.sum()), np.unique(y[unchecked])
    if len(found) == 1 and np.mean(y == found[0]) ** count < _LUCK and count >= _FEWEST:
        raise refusal(
            f"The label is the same in all {count:,} rows that {name!r} says were not checked, "
            "whose class nobody knows.",
            remedies.marks + " If the column means something else, rename it.",
        )


def _check_deciding(
    scores: tuple[Array, ...], segments: Array, rivals: dict[str, Array], y: Array
) -> None:
    """A column biases the figures if, beyond the score, it bears on having a label and on it."""
    if np.isnan(scores).any():
        return
    known, ones = y >= 0, np.ones(len(y))
    strata = Strata(Labelling(known, y == 1, ones, ones, scores, segments))
    for name, values in rivals.items():
        for flagged in _cuts(values, known):
            # What was recorded only with a label, such as a loss, leaves one side with one class.
            mixed = all(np.ptp(y[known & side]) for side in (flagged, ~flagged))
            if mixed and strata.favour(flagged, 0) and strata.predict(flagged):
                template = (
                    "{partial_labels} assumes that the score alone decided which rows have a "
                    "label, but {!r} bears on that too, and on the label. If it is the test that "
                    "decided, use compare, and give it that too. Or give each row's chance of a "
                    "label with {label_chance}."
                )
                raise InputError(Message(template, name))


def _cuts(values: Array, known: Array) -> Iterator[Array]:
    """Those with labelled rows on both sides."""
    if np.isfinite(values).all():
        for cut in np.unique(np.quantile(values[known], np.linspace(0.1, 0.9, 9), method="lower")):
            for flagged in (values >= cut, values > cut):
                if 0 < np.count_nonzero(flagged[known]) < np.count_nonzero(known):
                    yield flagged
