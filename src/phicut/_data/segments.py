"""Dividing rows into the segments that ``by=`` names."""

from collections.abc import Collection, Sequence

import numpy as np

from phicut._arrays import Array, is_missing
from phicut._data.rows import Coded
from phicut._errors import InputError
from phicut._labels import Label, segment_name
from phicut._messages import Message

MAX_SEGMENTS = 2000  # each has figures of its own, which take about a hundredth of a second


def check_segment_count(count: int) -> None:
    if count > MAX_SEGMENTS:
        template = (
            "{by!s} has over {:,} different values, the limit for segments. Merge some, or cut a "
            "number into bands. For each row's patient or customer, use {groups}."
        )
        raise InputError(Message(template, MAX_SEGMENTS))


def check_some(values: Collection[Label]) -> None:
    if set(values) == {None}:
        raise InputError(Message("{by!s} has no values. Name a column that has, or leave it out."))


def codes_by_segment(values: Sequence[Label]) -> dict[Label, list[int]]:
    """Each segment's codes, in the order of their values. The missing ones come last, as None."""
    codes: dict[Label, list[int]] = {}
    for code, value in enumerate(values):
        codes.setdefault(None if is_missing(value) else value, []).append(code)
    check_segment_count(len(codes.keys() - {None}))
    order = sorted(codes, key=_sort_key)
    _check_names(order)
    return {value: codes[value] for value in order}


def rows_by_segment(segments: Coded) -> dict[Label, Array]:
    """The rows of each segment that has some, in the same order."""
    order = codes_by_segment(segments.values)
    places = np.empty(len(segments.values), np.int16)  # NumPy sorts short integers in linear time
    for at, own in enumerate(order.values()):
        places[own] = at
    codes = places[segments.codes]
    ends = np.cumsum(np.bincount(codes, minlength=len(order)))
    parts = np.split(np.argsort(codes, kind="stable"), ends[:-1])
    return {value: rows for value, rows in zip(order, parts, strict=True) if len(rows)}


def _check_names(values: list[Label]) -> None:
    seen: dict[str, Label] = {}
    for value in values:
        if (first := seen.setdefault(segment_name(value), value)) is not value:
            template = (
                "{by!s} holds both {!r} and {!r}, which read alike. Merge them, or rename one."
            )
            raise InputError(Message(template, first, value))


def _sort_key(value: Label) -> tuple[int, float, str]:
    if isinstance(value, int | float):
        return 0, value, ""
    return (2 if value is None else 1), 0, str(value)
