"""A lenient look at the first rows of any columns, which the user may not have asked to read."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array
from phicut._data.arrays import column_of, names_in
from phicut._errors import InputError
from phicut._labels import from_text, loose_key

if TYPE_CHECKING:
    import polars as pl

    from phicut._data.table import ReadOptions, Table

_MOST_ROWS = 2**17


class FileRows:
    def __init__(self, table: "Table") -> None:
        self.table, self.columns, self.is_drawn = table, table.columns, table.drawn_by is not None
        self.name = table.name

    def find(self, name: str) -> str | None:
        try:
            return self.table.find(name)
        except InputError:  # which is for the reader to report
            return None

    def first_rows(self, names: list[str]) -> tuple[dict[str, "pl.Series"], bool]:
        """Also whether they are all the rows. A column that cannot be read is blank."""
        import polars as pl

        with suppress(InputError):
            return self._read(names)
        rows, whole = self._read(names[:1])  # the label, whose faults are the user's concern
        blank = pl.Series([None] * len(rows[names[0]]), dtype=pl.String)
        for name in names[1:]:
            rows[name] = blank
            with suppress(InputError):
                rows |= self._read([name])[0]
        return rows, whole

    def _read(self, names: list[str]) -> tuple[dict[str, "pl.Series"], bool]:
        import polars as pl

        frames = []
        for start, frame in self.table.numbered(names):
            frames.append(frame)
            if beyond := start + frame.height > _MOST_ROWS:
                break
        rows = pl.concat(frames, how="vertical_relaxed").head(_MOST_ROWS)
        return {cells.name: _text(cells, self.table.options) for cells in rows}, not beyond


class FrameRows:
    """In memory, where a column that was not asked for may hold anything."""

    name, is_drawn = "the data", False

    def __init__(self, data: Any) -> None:
        self.data, self.columns = data, [name for name in names_in(data) if isinstance(name, str)]

    def find(self, name: str) -> str | None:
        return name if self.columns.count(name) == 1 else None

    def first_rows(self, names: list[str]) -> tuple[dict[str, "pl.Series"], bool]:
        import polars as pl

        from phicut._data.periods import as_series
        from phicut._data.table import ReadOptions

        rows: dict[str, pl.Series] = {}
        for name in names:
            column = column_of(self.data, name)
            try:
                cells = as_series(getattr(column, "iloc", column)[: _MOST_ROWS + 1], name)
            except (LookupError, TypeError, ValueError, OverflowError):
                cells = pl.Series()
            height = len(rows.get(names[0], cells))
            rows[name] = cells if len(cells) == height else pl.Series([None] * height)
        texts = {name: _text(own.head(_MOST_ROWS), ReadOptions()) for name, own in rows.items()}
        return texts, height <= _MOST_ROWS


def _text(cells: "pl.Series", options: "ReadOptions") -> "pl.Series":
    """With null for a blank, and for whatever is no plain value."""
    import polars as pl

    from phicut._data.cells.numbers import trimmed

    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object):
        cells = pl.Series([None] * len(cells))
    elif cells.dtype == pl.Duration:
        cells = cells.to_physical()
    return trimmed(cells.fill_nan(None) if cells.dtype.is_float() else cells, options)


def as_codes(text: "pl.Series") -> Array:
    """From 0, with -1 for a blank."""
    from phicut._data.cells.columns import factorised

    if not text.count():
        return np.full(len(text), -1)
    values, codes = factorised(text)
    seen: dict[object, int] = {}
    keys = (None if value is None else loose_key(from_text(value)) for value in values)
    return np.array([-1 if k is None else seen.setdefault(k, len(seen)) for k in keys], int)[codes]


def as_numbers(text: "pl.Series") -> Array:
    """With NaN for whatever is no plain number. Two values, such as yes and no, are 0 and 1."""
    numbers = text.str.replace(",", ".", literal=True).cast(float, strict=False)
    if not numbers.count() and text.n_unique() == 2:
        numbers = (text == text[0]).cast(float) if not text.has_nulls() else numbers
    return numbers.to_numpy()
