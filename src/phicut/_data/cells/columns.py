"""From a table's cells to the arrays that are checked and counted."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells import dates, nested, numbers
from phicut._data.cells.value_labels import as_named
from phicut._data.limits import Limits
from phicut._data.rows import Coded
from phicut._data.segments import check_segment_count
from phicut._data.table import ReadOptions, Table
from phicut._errors import InputError, counted, excerpt, listed, refusal
from phicut._labels import SPACES, Label, from_text, plain_name
from phicut._rules.needs import NamedValues

_TEXT = (pl.String, pl.Categorical, pl.Enum, pl.Null)
_MOST_LEVELS = 25
_WIDE = (pl.Int128, pl.UInt128)  # NumPy has no such types
_UNSTATED_LIMIT = r"(?i)^[<>≤≥]|^(b?l?lo[dq]|bl[dq]|bql|bdl|n\.?d\.?|not detected|undetect.*)$"


def cells_of(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column without its name, which Polars would take for a pattern if it were ``^r$``."""
    return frame[name].alias("cell")


def plain_cells(text: pl.Series) -> pl.Series:
    """`plain_text` for a whole column."""
    return text.str.replace_all(f"[{SPACES}]", " ").str.strip_chars()


def check_flat(name: str, cells: pl.Series, remedy: str) -> None:
    """Refuse a column whose cells are not single numbers, dates or texts."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        raise refusal(f"Column {name!r} holds {cells.dtype}.", remedy)


class NumberColumn:
    """Reads one column batch by batch, holding all batches to one decimal mark and unit."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, name
        self.mark = table.options.decimal
        self.otherwise = ""  # the template of one more remedy for a cell with no number
        self.unit: str | None = None  # "" for plain numbers; None until a cell shows it
        self.unit_key, self._example = "", ("", 0)  # the cell that showed it, and its row
        self.sides: Array | None = None  # in the last batch: -1 below a limit, 1 above, else 0

    def read(self, frame: pl.DataFrame, start: int) -> Array:
        """Return floats with NaN for missing, or masked integers. ``start`` rows came before.

        A cell beyond a detection limit gets the value nearest to it that the cell could have.
        """
        cells, self.sides = cells_of(frame, self.name), None
        if isinstance(cells.dtype, pl.Enum) and not self.holds_numbers(cells.dtype.categories):
            levels = listed(cells.dtype.categories, 25)
            self.table.guess("the levels of {!r} as 0, 1 and so on: {}", self.name, levels)
            cells = cells.to_physical().cast(pl.Int32)
        elif isinstance(cells.dtype, _TEXT):
            cells = self._parse(cells, start)
        elif not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            nested.refuse_probabilities(self.table, self.name, cells.drop_nulls().head(1))
            raise InputError(
                f"Column {self.name!r} of {self.table.name} holds {cells.dtype}, not numbers. "
                "Name another column, or convert it."
            )
        else:
            cells = numbers.long_integers(cells, cells) if cells.dtype in _WIDE else cells
            self._hold_to_plain(cells, start)
        if missing := self.table.options.missing:  # some may be numbers, such as -999
            codes = pl.Series(missing).cast(pl.Float64, strict=False).drop_nulls().to_list()
            cells = cells.set(cells.cast(pl.Float64).is_in(codes), None) if codes else cells
        if cells.has_nulls() and cells.dtype in (pl.Int64, pl.UInt64):
            # Floats could not tell long integers apart.
            return np.ma.MaskedArray(cells.fill_null(0).to_numpy(), cells.is_null().to_numpy())
        if cells.dtype in (pl.Decimal, *_WIDE) or (
            cells.has_nulls() and not cells.dtype.is_float()
        ):
            cells = cells.cast(pl.Float64)
        return cells.cast(pl.Int8).to_numpy() if cells.dtype == pl.Boolean else cells.to_numpy()

    def read_floats(self, frame: pl.DataFrame, start: int) -> Array:
        return np.ma.filled(self.read(frame, start).astype(np.float64, copy=False), np.nan)

    def holds_numbers(self, cells: pl.Series) -> bool:
        if not isinstance(cells.dtype, _TEXT):
            return cells.dtype.is_numeric()
        text = self._trimmed(cells).drop_nulls()
        return len(text) > 0 and any(numbers.fits(text, mark).all() for mark in ".,")

    def _trimmed(self, cells: pl.Series) -> pl.Series:
        return numbers.trimmed(cells, self.table.options, numeric=True)

    def _parse(self, cells: pl.Series, start: int) -> pl.Series:
        if self.table.decimal == "." and self.mark != "," and self.table.options.missing is None:
            plain = cells.cast(pl.String).cast(pl.Float64, strict=False)
            if plain.null_count() == cells.null_count() and not (plain.abs() >= 2**53).any():
                self._hold_to_plain(plain, start)
                return plain
        text = self._trimmed(cells)
        if numbers.fits_either(text).all() and not text.str.ends_with("%").any():
            values = self._values(text, text, start)
            self._hold_to_plain(values, start)
            return values
        parts = numbers.taken_apart(text)
        values = self._values(parts["number"], text, start)
        self._hold_to_one_unit(parts, text, start)
        if parts["starred"].any():
            self.table.guess("the stars before the numbers of {!r} left out", self.name)
        if not (parts["side"] != 0).any():
            return values
        if self.name not in self.table.limits:
            self.table.limits[self.name] = limits = self._all_limits()
            self.table.remark(limits.told(self.name))
        self.sides = parts["side"].to_numpy()
        return pl.Series(_nearest(values, parts))

    def _values(self, text: pl.Series, typed: pl.Series, start: int) -> pl.Series:
        """``text`` is the number in each of the cells that were ``typed``."""
        if self.mark is None and text.str.contains("[.,]").any():
            self.mark = self._settle_mark(text, start)
        mark = self.mark or "."
        if not (fitting := numbers.fits(text, mark)).all():
            self._refuse(typed, start, int((~fitting).arg_true()[0]), mark)
        if self.table.options.decimal is None and mark == ",":
            self.table.guess("decimal commas ({decimal})")
        if self.table.options.decimal is None and _has_thousands_mark(text, mark):
            self.table.guess("{} as a thousand ({decimal})", "1,000" if mark == "." else "1.000")
        return numbers.parse(text, mark)

    def _all_limits(self) -> Limits:
        """Look through the whole column, for a later batch may hold another limit."""
        found: dict[tuple[float, int], tuple[str, int]] = {}
        for start, frame in self.table.numbered([self.name]):
            text = self._trimmed(frame[self.name])
            if not text.str.contains("^[^0-9]").any():
                continue
            parts = numbers.taken_apart(text).with_columns(cell=text)
            parts = parts.with_columns(value=self._values(parts["number"], text, start))
            parts = parts.filter(pl.col("side") != 0)
            parts = parts.with_columns(value=_nearest(parts["value"], parts))
            tally = parts.group_by("value", "side").agg(pl.first("cell"), pl.len())
            for value, side, cell, rows in tally.iter_rows():
                cell, earlier = found.get((value, side), (cell, 0))
                found[value, side] = cell, earlier + rows
        keys = sorted(found)
        cells, counts = zip(*map(found.__getitem__, keys), strict=True)
        nearest, sides = np.array(keys).T
        return Limits(list(cells), nearest, sides, np.array(counts))

    def _settle_mark(self, text: pl.Series, start: int) -> str:
        point, comma = numbers.fits(text, "."), numbers.fits(text, ",")
        only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
        if only_point or only_comma:
            return "." if only_point >= only_comma else ","
        doubtful = (text.str.contains("[.,]") & point).arg_true()
        if not len(doubtful):
            return self.table.decimal or "."
        # Reading 1,234 as a thousand needs a sign elsewhere in the file.
        if self.table.decimal and (
            self.table.mark_is_evident or not _has_thousands_mark(text, self.table.decimal)
        ):
            return self.table.decimal
        raise refusal(
            f"In column {self.name!r}, {text[doubtful[0]]!r} at "
            f"{self.table.locate(start + doubtful[0])} may have a decimal or a thousands mark.",
            "Say which with {decimal:.} or {decimal:,}",
        )

    def _hold_to_plain(self, values: pl.Series, start: int) -> None:
        if self.unit == "":
            return
        floats = values.cast(pl.Float64).to_numpy()
        if (telling := np.isfinite(floats) & (floats != 0)).any():
            row = int(telling.argmax())
            self._hold_to("", str(values[row]), start + row)

    def _hold_to_one_unit(self, parts: pl.DataFrame, text: pl.Series, start: int) -> None:
        # 0 is 0 in any unit, and a limit is often typed without one.
        plain = pl.col("number").str.contains("[1-9]") & (pl.col("side") == 0)
        telling = parts.with_row_index().filter((pl.col("unit") != "") | plain)
        firsts = telling.unique("key", keep="first", maintain_order=True)
        for row, unit in firsts.select("index", "unit").iter_rows():
            self._hold_to(unit, text[row], start + row)
        if self.unit == "%":
            bare = (parts["side"] != 0) & (parts["unit"] == "")
            for row in bare.arg_true().head(1):
                self._hold_to("", text[row], start + row)
            self.table.guess("percentages as shares (50% is 0.5)")
        elif self.unit:
            self.table.guess("{!r} as numbers in {}", self.name, self.unit)

    def _hold_to(self, unit: str, cell: str, row: int) -> None:
        key = unit and numbers.unit_key(unit)
        if self.unit is None:
            self.unit, self.unit_key, self._example = unit, key, (cell, row)
        elif key != self.unit_key:
            names = {"%": "percentages", "": "plain numbers"}
            units = sorted((self.unit, unit), reverse=True)
            one, other = (names.get(each, f"numbers in {each!r}") for each in units)
            cells = (
                f"{excerpt(c)} at {self.table.locate(r)}" for c, r in (self._example, (cell, row))
            )
            raise refusal(
                f"Column {self.name!r} mixes {one} with {other}: {', and '.join(cells)}.",
                "Write them all one way." + self.otherwise,
            )

    def _refuse(self, text: pl.Series, start: int, row: int, mark: str) -> NoReturn:
        nested.refuse_probabilities(self.table, self.name, text.slice(row, 1))
        batches = (self._trimmed(frame[self.name]) for frame in self.table.frames([self.name]))
        strays = sum(
            int((~numbers.fits(numbers.taken_apart(batch)["number"], mark)).sum())
            for batch in batches
        )
        digits = numbers.taken_apart(text)["number"]
        remedy = "Correct it or, if it means missing, name it with {missing}."
        if numbers.is_number(digits[row]):
            remedy = f"Other cells have the decimal mark {mark!r}. Correct it, or give {{decimal}}."
        elif text.str.contains(_UNSTATED_LIMIT)[row]:
            remedy = (
                "If it lies beyond a detection limit, write the limit, as in <0.5 or >1000. If it "
                "means missing, name it with {missing}."
            )
        elif dates.Spellings(text).share >= numbers.MOSTLY:
            remedy = "It holds dates, where numbers are needed. Check the column."
        elif not numbers.fits_either(digits).any() and text.n_unique() <= _MOST_LEVELS:
            remedy = (
                "If it holds levels, number them in their order. In Polars, that is pl.col(name)"
                ".cast(pl.String).cast(pl.Enum(['low', 'high'])).to_physical()."
            )
        raise refusal(
            f"Column {self.name!r} has {counted(strays, 'row')} with no number, first "
            f"{excerpt(text[row])} at {self.table.locate(start + row)}.",
            remedy + self.otherwise,
        )


def _nearest(values: pl.Series, parts: pl.DataFrame) -> Array:
    """Move each limit that its cell rules out to the next float beyond it."""
    floats = values.cast(pl.Float64).to_numpy()
    beyond = np.nextafter(floats, np.where(parts["side"].to_numpy() < 0, -np.inf, np.inf))
    return np.where(parts["strict"].to_numpy(), beyond, floats)


def _has_thousands_mark(text: pl.Series, decimal: str) -> bool:
    """Whether some cell has the other mark."""
    return bool(text.str.contains("," if decimal == "." else ".", literal=True).any())


def group_cells(frame: pl.DataFrame, name: str) -> pl.Series:
    """A column of groups or segments, with null for NaN."""
    cells = cells_of(frame, name)
    if cells.dtype.is_nested():
        raise InputError(f"Column {name!r} holds {cells.dtype}, not one group per row.")
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def tidied(table: Table, cells: pl.Series, known: Collection[Any] = ()) -> pl.Series:
    """`tidy_text`, if the cells are text that was typed by hand."""
    typed = isinstance(cells.dtype, _TEXT) and table.typed_by_hand
    return tidy_text(cells, table.options, known) if typed else cells


def tidied_names(
    table: Table, name: str, cells: pl.Series, known: Collection[Any] = ()
) -> pl.Series:
    """`tidied`, for a column of groups or segments, of which a rule may have ``known`` ones.

    Among text, NA and null are names like any other. Among numbers they stand for a missing one.
    """
    cells = as_named(table, name, cells, known)
    tidy = tidied(table, cells, known)
    if table.options.missing is not None or tidy.null_count() == cells.null_count():
        return tidy
    if isinstance(known, NamedValues):
        return tidy
    as_names = tidy_text(cells, replace(table.options, missing=()), known)
    if as_names.null_count() == tidy.null_count():
        return tidy
    if known:
        return as_names if _has_text(known) else tidy
    if name not in table.named_in_text:
        table.named_in_text[name] = _is_named_in_text(table, name)
    return as_names if table.named_in_text[name] else tidy


def _is_named_in_text(table: Table, name: str) -> bool:
    """Look through the whole column, so that it is read alike in batches of any size."""
    has_codes = False
    for frame in table.frames([name]):
        values = numbers.trimmed(frame[name].alias("cell").unique(), table.options, numeric=True)
        if _has_text(values.filter(~numbers.fits_either(values))):  # which is quick for many codes
            return True
        has_codes |= values.count() > 0
    return not has_codes


def _has_text(values: Iterable[Any]) -> bool:
    texts = (value for value in values if isinstance(value, str) and not numbers.is_number(value))
    return any(isinstance(from_text(text), str) for text in texts)


def tidy_text(cells: pl.Series, options: ReadOptions, known: Collection[Any]) -> pl.Series:
    """Text with no padding, and with null for missing.

    The ``known`` values of a rule or a model stay as they are typed, for its NA may be Namibia.
    """
    tidy, typed = numbers.trimmed(cells, options), cells.cast(pl.String)
    texts = pl.Series([value for value in known if isinstance(value, str)], dtype=pl.String)
    if options.missing is not None:  # what the user calls missing is missing
        texts = texts.filter(numbers.trimmed(texts, options).is_not_null())
    for spelled in (typed.str.strip_chars(), typed) if len(texts) else ():
        tidy = spelled.zip_with(spelled.is_in(texts.implode()).fill_null(False), tidy)
    return tidy


class GroupColumn:
    """Numbers the groups of one column, alike in all batches. 0 is a missing group."""

    def __init__(self, table: Table, name: str) -> None:
        self.table, self.name = table, name
        self.known: dict[Any, int] = {None: 0}

    def read(self, frame: pl.DataFrame, own: Collection[Any] = ()) -> Coded:
        values, codes = factorised(group_cells(frame, self.name))
        known, names = self.known, tidied_names(self.table, self.name, values, own)
        if names.dtype == pl.String and not own:
            names = plain_cells(names)
        numbered = [known.setdefault(value, len(known)) for value in names]
        return Coded(np.array(numbered)[codes], (), [0])


class SegmentColumn(GroupColumn):
    """Numbers the segments of one column, and keeps their values."""

    def read(self, frame: pl.DataFrame, own: Collection[Any] = ()) -> Coded:
        """``own`` are the segments of the rule that the rows are to judge."""
        codes = super().read(frame, own).codes
        if not isinstance(own, NamedValues):  # which are only compared, and so may be many
            check_segment_count(len(self.known) - 1)
            codes = codes.astype(np.int16)
        typed = self.table.typed_by_hand and not self.table.types.get(self.name)
        # A rule that was tuned on a frame may tell the text 1.1 from 1.10.
        typed = typed and all(from_text(v) == v for v in own if isinstance(v, str))
        values = [
            from_text(v) if typed and isinstance(v, str) else plain_name(v, own) for v in self.known
        ]
        return Coded(codes, values, [0])


def read_labels(table: Table, cells: pl.Series, pos_label: Label = None) -> Array | Coded:
    check_flat(cells.name, cells, "Give one label per row.")
    cells = as_named(table, cells.name, cells, [pos_label]).alias("cell")
    if cells.dtype.is_decimal() or cells.dtype in _WIDE:
        whole = cells.cast(pl.Int64, strict=False)
        exact = whole.cast(cells.dtype, strict=False).eq_missing(cells).all()
        cells = whole if exact and not isinstance(pos_label, str) else cells.cast(pl.String)
    plain = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
    if plain and not table.options.missing:
        return _with_nulls(cells) if cells.has_nulls() else cells.to_numpy()
    values, codes = factorised(cells)
    if table.typed_by_hand:
        values = values.set(numbers.trimmed(values, table.options).is_null(), None)
    return Coded.of(codes, values.to_list())


def _with_nulls(cells: pl.Series) -> Coded:
    """Labels that are numbers. Most may be missing, so only the others are looked up."""
    present = cells.is_not_null()
    values, own = np.unique(cells.filter(present).to_numpy(), return_inverse=True)
    codes = np.full(len(cells), len(values), np.min_scalar_type(len(values)))
    codes[present.to_numpy()] = own
    return Coded.of(codes, [*values.tolist(), None])


def factorised(cells: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct values, and each cell's position among them. Categories become text."""
    cells = cells.cast(pl.String) if isinstance(cells.dtype, _TEXT) else cells
    if cells.is_empty():
        return cells, np.zeros(0, np.intp)
    # Most labels have two values, which the first rows show, and comparing beats hashing.
    values = cells.head(4096).unique(maintain_order=True)
    if len(values) == 2 and not cells.has_nulls():
        second = cells == values[1]
        if (second | (cells == values[0])).all():
            return values, second.to_numpy().view(np.uint8)
    values = cells.unique(maintain_order=True)
    return values, cells.replace_strict(values, pl.int_range(len(values), eager=True)).to_numpy()
