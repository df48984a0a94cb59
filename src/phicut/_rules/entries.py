"""The entries of a saved rule: what may be written, and strict reading of them."""

import math
import sys
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from phicut._errors import InputError, excerpt, listed
from phicut._files import plain
from phicut._label_sets import LabelSet
from phicut._labels import Label

# Entries that version 3 added, and what a rule has if its file lacks them.
OPTIONAL = {"compare_in": "float64", "probabilities": None}
_LABELS = "positive", "negative", "undecided_label"


def storable(label: Label) -> Label:
    """Return a label that JSON and SQL hold as it is, and refuse any other."""
    if isinstance(label, str | int) or (isinstance(label, float) and math.isfinite(label)):
        return label
    raise InputError(
        f"The label {label!r} cannot be stored: only text, finite numbers and booleans can. "
        "Convert the labels first."
    )


def label_literals(labels: Sequence[Label]) -> list[Any]:
    """Labels for a typed column: as text, if their types differ."""
    alike = len({type(label) for label in labels}) == 1
    return (
        list(labels)
        if alike and not isinstance(labels[0], str)
        else [str(label) for label in labels]
    )


def read_fields(entry: Any, kind: Any) -> dict[str, Any]:
    """The value of each of a kind's fields, if the entry has those and no others."""
    if not isinstance(entry, dict) or entry.get("kind") != kind._kind:
        raise ValueError(f"{excerpt(entry)} is no kind of rule that belongs there")
    names = {field.name for field in fields(kind) if field.init}
    entry = {name: OPTIONAL[name] for name in names & OPTIONAL.keys()} | entry
    if lacking := names - entry.keys():
        raise ValueError(f"it lacks {listed(sorted(lacking))}")
    if extra := entry.keys() - names - {"kind"}:
        raise ValueError(f"it has the unknown entry {listed(sorted(extra))}")
    for name in names & {"score_column", "label_column", "segment_column"}:
        if not isinstance(entry[name], str | None):
            raise ValueError(f"the column name {excerpt(entry[name])} is not text")
    for name in names & {"positive", "negative"}:
        if isinstance(entry[name], list) and entry[name]:
            entry[name] = LabelSet(map(storable, entry[name]))
    if len(labels := [entry[name] for name in _LABELS if name in names]) > 1:
        read_labels(labels)
    return {name: entry[name] for name in names}


def written_fields(rule: Any) -> dict[str, Any]:
    """Each of a rule's fields, but for the optional ones that say no more than their absence."""
    entry: dict[str, Any] = {}
    for name in (field.name for field in fields(rule) if field.init):
        value = getattr(rule, name)
        if isinstance(value, LabelSet):
            entry[name] = list(map(storable, value.members))
        elif name in _LABELS:
            entry[name] = storable(value)
        elif name == "classes":
            entry[name] = list(map(storable, value))
        elif name not in OPTIONAL or value != OPTIONAL[name]:
            entry[name] = value.tolist() if isinstance(value, np.ndarray) else plain(value)
    return entry


def check_probabilities(value: Any) -> None:
    if not isinstance(value, bool | None):
        raise InputError(f"probabilities must be True, False or None, not {excerpt(value)}.")


def read_list(values: Any, size: int, what: str) -> list[Any]:
    if not isinstance(values, list) or len(values) != size:
        raise ValueError(f"its {what} are not a list of {size}")
    return values


def read_names(values: Any, size: int) -> tuple[str, ...] | None:
    if values is None:
        return None
    if not all(isinstance(name, str) for name in read_list(values, size, "score columns")):
        raise ValueError(f"the column names {excerpt(values)} are not all text")
    return tuple(values)


def read_number(value: Any, what: str) -> Any:
    if type(value) not in (int, float) or abs(value) > sys.float_info.max or math.isnan(value):
        raise ValueError(f"its {what} is {excerpt(value)}, not a finite number")
    return value


def read_threshold(value: Any, what: str) -> Any:
    """A number, an infinity as JSON holds it, or None."""
    if value in ("inf", "-inf"):
        return float(value)
    return None if value is None else read_number(value, what)


def read_labels(values: Any) -> tuple[Label, ...]:
    if not isinstance(values, list) or len(set(map(storable, values))) != max(len(values), 2):
        raise ValueError(f"its labels {excerpt(values)} are too few, or not distinct")
    return tuple(values)
