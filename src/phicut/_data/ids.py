"""Finding the rows that some ids name, however each file stores or spells its ids."""

from collections.abc import Sequence

import polars as pl

from phicut._data.cells.columns import cells_of, check_flat, plain_cells
from phicut._data.table import Table
from phicut._errors import InputError, excerpt

_SPREADSHEET_DIGITS = 15  # a spreadsheet turns any further digit of a number into 0
_SHOWN_WHOLE_BELOW = 1e11  # from there up, a spreadsheet saves a number rounded, as 1.23457E+11
_TOO_MANY_FOR_LUCK = 8  # long ids that all end in 0
_AS_TEXT = "Save the ids as text, from where they are still whole."


def read_ids(table: Table, name: str, cells: pl.Series) -> pl.Series:
    """As text with no padding, and null where empty. A whole number has only its digits."""
    check_flat(name, cells, "Give one id per row.")
    if cells.dtype.is_float():
        cells, exact_below = cells.fill_nan(None), 2**53 if cells.dtype == pl.Float64 else 2**24
        _refuse_rounded(table, name, cells.filter(cells.abs() >= exact_below))
    text = plain_cells(cells.cast(pl.String)).replace("", None)
    if not text.str.contains("[.,+ ]").any():
        return text
    in_thousands = text.str.contains(r"^[1-9]\d{0,2}(?:[, ]\d{3})+$").fill_null(False)
    text = text.str.replace_all("[, ]", "").zip_with(in_thousands, text)
    if (powers := text.str.contains(r"^\d(?:[.,]\d+)?[eE]\+\d+$").fill_null(False)).any():
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if not cells.dtype.is_float():
            _refuse_rounded(table, name, text.filter(powers & (numbers >= _SHOWN_WHOLE_BELOW)))
        text = numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(powers, text)
    return text.str.replace(r"^(-?\d+)\.0+$", "${1}")


def _refuse_rounded(table: Table, name: str, rounded: pl.Series) -> None:
    if len(rounded):
        raise InputError(
            f"Column {name!r} of {table.name} holds {excerpt(rounded[0])}, an id that has lost "
            f"its last digits. {_AS_TEXT}"
        )


def find_rows(table: Table, name: str, ids: pl.Series, source: str) -> pl.DataFrame:
    """Each ``id`` that names a row of the table, with that ``row``. ``source`` holds the ids.

    It takes one pass, and memory that grows only with the ids.
    """
    wanted = pl.DataFrame({"id": ids.unique(maintain_order=True)}).with_columns(key=_loose("id"))
    rows = _rows_like(table, name, wanted["key"])
    found = wanted.join(rows, left_on="id", right_on="own", maintain_order="left")
    unmatched = wanted.join(found, "id", "anti", maintain_order="left")
    near = unmatched.join(rows, "key", maintain_order="left")
    if len(near):
        zeros = [own.str.contains(r"^0\d+$").any() for own in (wanted["id"], rows["own"])]
        if all(zeros) or not near["key"].str.contains(r"^\d+$").all():
            raise InputError(
                f"{source} has the id {excerpt(near['id'][0])}, and {table.name} has "
                f"{excerpt(near['own'][0])}. If they are one id, write it alike in both. If not, "
                "leave that label out."
            )
        table.guess("ids matched without their leading zeros")
        found = wanted.join(rows, "key", maintain_order="left")
    if len(unmatched) > len(near):
        _check_not_cut_short(wanted["id"], source)
    _check_one_row_each(table, name, found)
    return found.select("id", "row")


def _loose(column: str) -> pl.Expr:
    """Equal for ids that differ only in case, or in the zeros before a number."""
    return pl.col(column).str.to_lowercase().str.replace(r"^0+(\d+)$", "${1}")


def _rows_like(table: Table, name: str, keys: pl.Series) -> pl.DataFrame:
    """The first rows of each id that is loosely among the keys, with its ``own`` spelling."""
    parts: list[pl.DataFrame] = []
    for start, frame in table.numbered([name]):
        cells, at = cells_of(frame, name), pl.int_range(frame.height, eager=True)
        if cells.dtype.is_integer():  # most rows then need not become text
            at = cells.is_in(keys.cast(cells.dtype, strict=False).implode()).arg_true()
            cells = cells.gather(at)
        rows = pl.DataFrame({"own": read_ids(table, name, cells), "row": at.cast(pl.Int64) + start})
        parts.append(
            rows.with_columns(key=_loose("own")).filter(pl.col("key").is_in(keys.implode()))
        )
        if sum(map(len, parts)) > 4 * len(keys):
            parts = [_first_two(parts)]
    return _first_two(parts)


def _first_two(parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Two rows are enough to show that an id is repeated."""
    return pl.concat(parts).filter(pl.int_range(pl.len()).over("own") < 2)


def _check_not_cut_short(ids: pl.Series, source: str) -> None:
    long = ids.filter(ids.str.contains(rf"^[1-9]\d{{{_SPREADSHEET_DIGITS},}}$"))
    cut = long.str.slice(_SPREADSHEET_DIGITS).str.contains("^0+$")
    if len(long) >= _TOO_MANY_FOR_LUCK and cut.all():
        raise InputError(
            f"The ids of {source}, such as {long[0]}, have only zeros after {_SPREADSHEET_DIGITS} "
            f"digits, as a spreadsheet leaves long numbers. {_AS_TEXT}"
        )


def _check_one_row_each(table: Table, name: str, found: pl.DataFrame) -> None:
    if len(repeated := found.filter(pl.col("id").is_duplicated())):
        first = repeated["id"][0]
        one, other = repeated.filter(pl.col("id") == first)["row"].sort().head(2)
        raise InputError(
            f"Column {name!r} has the id {excerpt(first)} at {table.locate(one)} and at "
            f"{table.locate(other)}, so its label could be for either. Give each row an id of "
            "its own, or remove the repeated rows."
        )
