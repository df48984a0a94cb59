"""A table of scores, some of whose columns are filled in from other files."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._data.cells.columns import cells_of, check_flat
from phicut._data.cells.numbers import trimmed
from phicut._data.table import Table
from phicut._errors import InputError, excerpt
from phicut._labels import Label, loose_key


class LateColumn(NamedTuple):
    rows: Any  # positions in the table of scores, in order
    cells: pl.Series  # null where a file lists the row and leaves it blank
    sources: pl.DataFrame  # each cell's file, and its place there
    unlisted: str | None

    @classmethod
    def of(cls, entries: pl.DataFrame, unlisted: str | None = None) -> "LateColumn":
        sources = entries.select("file", "place")
        return cls(entries["row"].to_numpy(), entries["cell"], sources, unlisted)


class JoinedTable(Table):
    """The ``joined`` columns are held in memory, and ``base`` need not have them.

    An *entry* is one cell of another file: its ``id``, ``row``, ``cell``, ``file`` and ``place``.
    """

    counts: dict[str, int]  # for the JSON
    _late: dict[str, LateColumn]

    def __init__(self, base: Table, tables: Sequence[Table], joined: Collection[str]) -> None:
        added = [name for name in joined if not base.has(name)]
        self.most_columns = base.most_columns + len(added)
        super().__init__(base.name, [*base.columns, *added], base.options)
        self.base, self.tables = base, tables
        self.file, self.headless = base.file, base.headless
        self.declare_as(base)
        self.decimal, self.mark_is_evident = base.decimal, base.mark_is_evident
        self.guesses, self.remarks = base.guesses, base.remarks
        self.types = {name: kind for name, kind in base.types.items() if name not in joined}

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        own = [name for name in names if name in self.base.places]
        for start, frame in self.base.numbered(own, {*numeric} - self._late.keys()):
            yield pl.DataFrame(
                {n: self._filled(n, frame, start) if n in self._late else frame[n] for n in names}
            )

    def locate(self, row: int) -> str:
        """A bad cell may be in any of the files that the row was joined from."""
        sources = dict.fromkeys(
            source
            for column in self._late.values()
            for source in column.sources[rows_within(column.rows, row, 1)].iter_rows()
        )
        late = " and ".join(self.tables[file].locate(place) for file, place in sources)
        return f"{late} (for {self.base.locate(row)})" if late else self.base.locate(row)

    def matrix(self, names: Sequence[str]) -> Any:
        return self.base.matrix(names)

    def omits(self, name: str) -> bool:
        return self.base.omits(name)

    def notes(self) -> tuple[str, ...]:
        self.base.dropped = self.dropped
        return tuple(note for table in (self.base, *self.tables) for note in table.notes())

    def _one_for_each_row(self, name: str, entries: pl.DataFrame) -> pl.DataFrame:
        """In order of row. A filled cell outranks a blank one, and two must agree."""
        entries = entries.with_columns(key=label_keys(entries["cell"]))
        entries = entries.sort("row", pl.col("cell").is_null(), maintain_order=True)
        distinct = entries.drop_nulls("cell").unique(
            ["row", "key"], keep="first", maintain_order=True
        )
        if len(clash := distinct.filter(pl.col("row").is_duplicated()).head(2)):
            raise conflict(name, clash["id"][0], *map(self._described, clash.iter_rows(named=True)))
        return entries.unique("row", keep="first", maintain_order=True)

    def _described(self, entry: dict[str, Any]) -> str:
        where = self.tables[entry["file"]].locate(entry["place"])
        return f"{excerpt(entry['cell'])} at {where}"

    def _filled(self, name: str, frame: pl.DataFrame, start: int) -> pl.Series:
        rows, late, _, unlisted = self._late[name]
        within = rows_within(rows, start, frame.height)
        # Each row takes a late cell or, from the end, what an unlisted row gets.
        choices = pl.concat([late[within], pl.Series("cell", [unlisted], pl.String)])
        chosen = np.full(frame.height, len(choices) - 1, np.uint32)
        chosen[rows[within] - start] = np.arange(len(choices) - 1)
        return choices.gather(chosen)


def rows_within(rows: Any, start: int, height: int) -> slice:
    return slice(*np.searchsorted(rows, [start, start + height]).tolist())


def label_text(table: Table, frame: pl.DataFrame, name: str) -> pl.Series:
    """A column as text, so that files of any types can be joined, and null where missing."""
    cells = cells_of(frame, name)
    check_flat(name, cells, "Give one value per row.")
    if cells.dtype == pl.Duration:
        cells = (cells.dt.total_milliseconds() / 1000).cast(pl.String) + " seconds"
    text = trimmed(cells.fill_nan(None) if cells.dtype.is_float() else cells, table.options)
    return text.alias("cell")


def label_keys(cells: pl.Series) -> pl.Series:
    """Numbers that are equal for cells that mean the same, as 1 and 1.0 do."""
    known: dict[Label, int] = {}
    values = cells.drop_nulls().unique()
    numbers = [known.setdefault(loose_key(value), len(known)) for value in values]
    return cells.replace_strict(values, numbers, default=None, return_dtype=pl.Int64)


def conflict(name: str, id: str, one: str, other: str) -> InputError:
    return InputError(
        f"The id {excerpt(id)} has two values of {name!r}: {one}, and {other}. Keep the right one."
    )
