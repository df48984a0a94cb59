"""What every kind of file looks like to the rest of phicut."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import BinaryIO

import polars as pl

from phicut._errors import InputError, counted, listed, unknown

MAX_COLUMNS = 100_000
BATCH_ROWS = 2**19

# Given some rows' cells and the number of rows before them, the columns to add.
Decide = Callable[[pl.DataFrame, int], pl.DataFrame]


@dataclass(frozen=True)
class ReadOptions:
    """What the user settled. None leaves it to be guessed."""

    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_line: int | None = None  # from 1; 0 for no header
    sheet: str | None = None
    missing: tuple[str, ...] | None = None
    drop_missing: bool = False


class Table(ABC):
    """Named columns whose rows can be read again and again, in batches."""

    format = ""
    typed_by_hand = True  # whether Yes, yes and "yes " are one label
    headless = False
    mark_is_evident = False  # whether other cells of the file show `decimal` to be right
    decimal: str | None = "."  # the mark to assume where a column's cells leave it open

    def __init__(self, name: str, columns: Sequence[str], options: ReadOptions) -> None:
        if len(columns) > MAX_COLUMNS:
            raise InputError(
                f"{name} has {len(columns):,} columns, over the limit of {MAX_COLUMNS:,}. "
                "Keep only the columns that you need."
            )
        self.name = name
        self.columns = list(columns)
        self.options = options
        self.guesses: dict[str, None] = {}  # in order, each once
        self.dropped = 0

    @abstractmethod
    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield these columns. The ``numeric`` ones may come as numbers or still as text."""

    def locate(self, row: int) -> str:
        return f"row {row + 1:,} of {self.name}"

    def copy_adding(
        self, out: BinaryIO, needed: Sequence[str], added: Sequence[str], decide: Decide
    ) -> None:
        """Write the file as it is, with more columns. Only some formats can."""
        raise NotImplementedError

    def find(self, name: str) -> str:
        """The column of this name, or else the one that differs only in case or padding."""
        if self.headless and name.isdecimal():
            name = unnamed(int(name) - 1)
        matches = [column for column in self.columns if column == name] or [
            column for column in self.columns if _folded(column) == _folded(name)
        ]
        if len(matches) > 1:
            places = [at + 1 for at, column in enumerate(self.columns) if column in matches]
            raise InputError(
                f"The column name {name!r} is repeated in {self.name}, as columns "
                f"{listed(places)}. Rename all but one."
            )
        if not matches:
            raise InputError(f"{unknown('column', name, self.columns)}{self._header_hint()}")
        return matches[0]

    def has(self, name: str) -> bool:
        return _folded(name) in map(_folded, self.columns)

    def head(self, names: Sequence[str]) -> pl.DataFrame:
        return next(self.frames(names), pl.DataFrame(schema=dict.fromkeys(names, pl.String)))

    def guess(self, what: str) -> None:
        self.guesses[what] = None

    def notes(self) -> tuple[str, ...]:
        guessed = f"Read {self.name} with {', '.join(self.guesses)}."
        dropped = f"Dropped {counted(self.dropped, 'row')} with a missing value."
        return (guessed,) * bool(self.guesses) + (dropped,) * bool(self.dropped)

    def _header_hint(self) -> str:
        return ""


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()
