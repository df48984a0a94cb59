"""A table's columns as a model's features."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._data.cells import dates, numbers
from phicut._data.cells.columns import NumberColumn, cells_of, check_flat, tidy_text
from phicut._data.cells.date_column import DateColumn
from phicut._data.cells.value_labels import as_named
from phicut._data.table import Table
from phicut._errors import InputError, counted, excerpt, listed, refusal
from phicut._messages import Message

_FEW_VALUES = 10  # so few may well be codes, whatever they look like
_MOST_BANDS = 25
_FEW_ROWS = 0.01  # a share of them that is too small to be a band
_BAND = r"(?i)[0-9]\s*(\+|plus\b|(or |and )?(more|over|less|under)\b|(-|–|to)\s*[0-9])"
_SHEET_ERROR = r"^#[A-Z/0]+[!?]$"  # such as #DIV/0!
_BEYOND = 1e-3  # of a limit: a step that trees still see in float32


class Kind(NamedTuple):
    """What a feature that is not text holds."""

    dates: bool | None = None  # None for a model that does not record it
    order: str | None = None  # of day and month
    unit: str = ""


class FeatureReader:
    """Reads the named features, batch by batch. Those that have no `Kind` are text."""

    def __init__(
        self,
        table: Table,
        names: Sequence[str],
        kinds: Mapping[str, Kind],
        terms: Mapping[str, Collection[str]] = {},
        *,
        sparse: bool,
    ) -> None:
        if lacking := [name for name in names if not (table.has(name) or table.omits(name))]:
            raise InputError(
                f"{table.name} lacks {counted(len(lacking), 'column')} that the model needs: "
                f"{listed(lacking, 25)}. Add each, with empty cells where it is unknown."
            )
        self.table, self.matrix = table, table.matrix(names) if sparse else None
        self.columns = [] if self.matrix is not None else [table.find(name) for name in names]
        pairs = list(zip(names, self.columns, strict=False))
        self.terms = {column: terms.get(name, ()) for name, column in pairs}
        self.kinds = {column: kinds[name] for name, column in pairs if name in kinds}
        self.numbers = {name: NumberColumn(table, name) for name in self.kinds}
        self.dates = {name: DateColumn(table, name, k.order) for name, k in self.kinds.items()}

    def read(self, frame: pl.DataFrame, start: int) -> Any:
        if self.matrix is not None:
            return self.matrix[start : start + frame.height]
        # Named by position, since Polars would read some names as patterns.
        columns = enumerate(self.columns)
        return pl.DataFrame({str(at): self._column(frame, name, start) for at, name in columns})

    def _column(self, frame: pl.DataFrame, name: str, start: int) -> pl.Series:
        cells = cells_of(frame, name)
        check_flat(name, cells, "Leave it out with {ignore}.")
        if (kind := self.kinds.get(name)) is None:
            cells = as_named(self.table, name, cells, self.terms[name])
            return tidy_text(cells, self.table.options, self.terms[name])
        if kind.dates is False and cells.dtype.is_temporal() and name in self.table.other_forms:
            return self.table.other_forms[name](cells).cast(pl.Float64)
        if kind.dates or (kind.dates is None and self.dates[name].holds_dates(cells)):
            return self.dates[name].read(frame, start)
        if cells.dtype == pl.String and cells.str.contains("(?i)true|false").any():
            text = numbers.trimmed(cells, self.table.options, numeric=True).str.to_lowercase()
            if (digits := text.replace({"true": "1", "false": "0"})).is_in(["0", "1"]).all():
                frame = pl.DataFrame({name: digits})
        column = self.numbers[name]
        values = column.read_floats(frame, start)
        if kind.unit and column.unit and numbers.unit_key(kind.unit) != column.unit_key:
            raise InputError(
                f"Column {name!r} of {self.table.name} is in {column.unit!r}, and the model "
                f"learnt it in {kind.unit!r}. Convert it."
            )
        if (infinite := np.flatnonzero(np.isinf(values))).size:
            cause = f"The feature {name!r} is infinite at {self.table.locate(start + infinite[0])}."
            raise refusal(cause, "Correct it, or call it missing with {missing}.")
        if column.sides is not None:
            values = values + column.sides * _BEYOND * np.where(
                abs(values) > 1e-300, abs(values), 1
            )
        return pl.Series(values)


def read_features(
    table: Table, names: Sequence[str], categories: Collection[str]
) -> tuple[Any, dict[str, Kind]]:
    """All the rows, and the kind of each column that is not text, found from all its cells."""
    if not categories and (matrix := table.matrix(names)) is not None:
        return matrix, {}
    frame = table.whole(names)
    found = {n: _kind(table, n, cells_of(frame, n)) for n in names if n not in categories}
    kinds = {name: kind for name, kind in found.items() if kind is not None}
    reader = FeatureReader(table, names, kinds, sparse=False)
    for name in kinds:
        remedy = " If the column holds codes, say so with {category}."
        reader.numbers[name].otherwise = reader.dates[name].otherwise = remedy
    X = reader.read(frame, 0)
    empty = (not (c.drop_nans() if c.dtype.is_float() else c).count() for c in X)
    if len(X) and (blank := list(itertools.compress(names, empty))):
        table.remark(f"Warning: Every cell of {listed(blank)} is blank, so it teaches nothing.")
    return X, {
        name: Kind(kind.dates, reader.dates[name].order, reader.numbers[name].unit or "")
        for name, kind in kinds.items()
    }


def _kind(table: Table, name: str, cells: pl.Series) -> Kind | None:
    if DateColumn(table, name).holds_dates(cells):
        return Kind(dates=True)
    return None if _holds_text(table, name, cells) else Kind(dates=False)


def _holds_text(table: Table, name: str, cells: pl.Series) -> bool:
    if name in table.categories or name in table.numbers:
        return name in table.categories
    if cells.dtype != pl.String:
        return not cells.dtype.is_numeric()
    distinct = cells.unique(maintain_order=True)
    values = numbers.trimmed(distinct, table.options, numeric=True).drop_nulls()
    if values.is_empty():
        return bool(numbers.trimmed(distinct, table.options).count())
    if numbers.fits_either(values).sum() >= numbers.MOSTLY * len(values):
        return False
    parts = numbers.taken_apart(values)
    fitting = numbers.fits_either(parts["number"])
    measured = fitting & (parts["side"] == 0)
    units = parts["key"].filter(measured)
    usual = fitting & ((parts["key"] == units.mode().min()) | ~measured) if len(units) else measured
    # Among a few values, one such as "10+ years" is a band and no mistake.
    if usual.sum() >= (numbers.MOSTLY if len(values) > _MOST_BANDS else 1) * len(values):
        return False
    if len(values) > _MOST_BANDS and fitting.all():  # in several units
        return False
    if _has_few_strays(numbers.trimmed(cells, table.options, numeric=True), values, usual):
        return False
    if len(values) > _FEW_VALUES or (measured.all() and values.str.contains(" ").any()):
        _warn_of_near_miss(table, name, values, usual, units)
    return True


def _has_few_strays(cells: pl.Series, values: pl.Series, usual: pl.Series) -> bool:
    """Whether these are numbers with mistakes among them, though they have few distinct ``values``.

    A grade from 1 to 8 with one ``3a`` is, and it would lose its order if taken for categories.
    """
    strays = values.filter(~usual)
    bands = strays.filter(strays.str.contains(_BAND))
    banded = cells.is_in(bands.implode()).sum() > _FEW_ROWS * cells.count() + 1
    if usual.sum() < 2 or banded:
        return False
    # Among many numbers, a few words are remarks, however many rows have them.
    if usual.sum() > max(_FEW_VALUES, len(strays)) and not strays.str.contains("[1-9]").any():
        return True
    strays = strays.filter(~strays.str.contains(_SHEET_ERROR))
    return cells.is_in(strays.implode()).sum() <= max((1 - numbers.MOSTLY) * cells.count(), 1)


def _warn_of_near_miss(
    table: Table, name: str, values: pl.Series, usual: pl.Series, units: pl.Series
) -> None:
    """Say why a column that looks like numbers or dates is taken for categories."""
    half = len(values) / 2
    if units.value_counts(sort=True)["count"].head(3).sum() > half:
        odd, like = values.filter(~usual)[0], values.filter(usual)[0]
        cause = f"{excerpt(odd)} is no number like {excerpt(like)}"
        remedy = Message("Write its numbers all one way")
    elif (
        dates.may_hold_dates(values) & values.str.contains(r"^.{0,20}\b(19|20)\d\d\b")
    ).sum() > half:
        found = dates.Spellings(values)
        unread = found.cells.filter(found.readings[found.order() or dates.DAY_FIRST].is_null())
        cause = f"{excerpt(unread.first())} cannot be read as a date"
        remedy = Message("If it holds dates, correct them or give {date_format}")
    else:
        return
    template = "Warning: Column {!r} is taken for categories, since {}. {}, or confirm {category}."
    table.remark(Message(template, name, cause, remedy))
