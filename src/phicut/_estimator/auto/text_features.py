"""Numbers and dates that a frame or an array holds as text, read as the command reads a file's."""

import contextlib
import datetime
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array, index_of, is_missing
from phicut._containers import unwrapped
from phicut._data.cells import dates, numbers
from phicut._data.cells.features import FeatureReader, Kind, read_features
from phicut._data.formats.typed import Typed
from phicut._data.table import ReadOptions
from phicut._errors import InputError, counted, excerpt, warn
from phicut._messages import for_readers

_TO_DATES = "Convert the column to dates first, as with pandas.to_datetime(column, format=...)."
_IF_CODES = "If it holds codes, give it the type category (in Polars, Categorical)."
_TO_FIT = (
    "Correct the column or convert it, as with pandas.to_numeric or pandas.to_datetime, and make "
    "a cell None if it means missing."
)


class TextColumns(Typed):
    """Columns in memory, as the text that a file of them would hold."""

    def __init__(self, columns: Mapping[str, Any]) -> None:
        texts = {
            name: [None if is_missing(cell) else str(cell) for cell in _cells(column)]
            for name, column in columns.items()
        }
        self.frame = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
        super().__init__(self.frame.lazy(), "X", ReadOptions())

    def locate(self, row: int) -> str:
        return index_of(row)

    def read(self, kinds: Mapping[str, Kind]) -> pl.DataFrame:
        with _in_pythons_terms(_TO_FIT):
            reader = FeatureReader(self, self.columns, kinds, sparse=False)
            return pl.DataFrame(reader.read(self.frame, 0))


def learn(column: Any, name: str) -> tuple[Array, Kind] | None:
    """The column as numbers, and what they are, or None if it holds categories."""
    simple = str, Number, datetime.date, type(None)
    if not all(isinstance(cell, simple) or is_missing(cell) for cell in _cells(column)):
        return None
    table = TextColumns({name: column})
    with _in_pythons_terms(f"{_TO_FIT} {_IF_CODES}"):
        X, kinds = read_features(table, [name], ())
    told = [for_readers(remark).removeprefix("Warning: ") for remark in table.remarks]
    if name not in kinds:
        warn(*(f"{remark} Write its cells all one way. {_IF_CODES}" for remark in told))
        return None
    if not kinds[name].dates and X.to_series().is_finite().any():
        how = "".join(f", with {for_readers(guess)}" for guess in table.guessed())
        told.append(f"Column {name!r} holds text, which is read as numbers{how}. {_IF_CODES}")
    warn(*told)
    return X.to_series().to_numpy(), kinds[name]


def read_numbers(column: Any, name: str, unit: str) -> Array:
    return TextColumns({name: column}).read({name: Kind(False, unit=unit)}).to_series().to_numpy()


def read_dates(column: Any, name: str, order: str | None) -> Array:
    """A cell that is no sure date counts as missing, with a warning."""
    table = TextColumns({name: column})
    text = numbers.trimmed(table.frame.to_series(), table.options, numeric=True)
    found = dates.Spellings(text)
    order = order or found.order()
    seconds = found.seconds(text, order)
    if order is None:
        seconds = seconds.set(seconds.ne_missing(found.seconds(text, dates.MONTH_FIRST)), None)
    if len(bad := text.filter(seconds.is_null()).drop_nulls()):
        cause = f"has {counted(len(bad), 'cell')} with no sure date, first {excerpt(bad[0])}"
        warn(f"The feature {name!r} {cause}, taken for missing. {_TO_DATES}")
    return seconds.to_numpy()


def _cells(column: Any) -> list[Any]:
    return list(np.asarray(unwrapped(column)).tolist())


@contextlib.contextmanager
def _in_pythons_terms(remedy: str) -> Iterator[None]:
    """The remedies that name the command's options give way to this one."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{for_readers(error.args[0]).strip()} {remedy}") from None
