"""What every kind of file looks like to the rest of phicut."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import polars as pl

from phicut import _progress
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
    no_quotes: bool = False
    drop_missing: bool = False
    expected: tuple[str, ...] = ()  # columns that will be asked for, which show sheet and header


class Table(ABC):
    """Named columns whose rows can be read again and again, in batches."""

    format = ""
    typed_by_hand = True  # whether Yes, yes and "yes " are one label
    headless = False
    on_missing = ""  # why a cell may look empty
    most_columns = MAX_COLUMNS
    mark_is_evident = False  # whether other cells of the file show `decimal` to be right
    decimal: str | None = "."  # the mark to assume where a column's cells leave it open

    def __init__(self, name: str, columns: Sequence[str], options: ReadOptions) -> None:
        check_width(name, len(columns), self.most_columns)
        self.name = name
        self.columns = list(columns)
        self.places = {name: at for at, name in reversed(list(enumerate(columns)))}
        self.options = options
        # What the file itself declares.
        self.label: str | None = None
        self.categories: set[str] = set()
        self.numbers: set[str] = set()
        self.guesses: dict[str, None] = {}  # in order, each once
        self.dropped = 0
        self.flags: set[str] = set()  # columns that begin with only 0, 1 and -1

    @abstractmethod
    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield these columns. The ``numeric`` ones may come as numbers or still as text."""

    def locate(self, row: int) -> str:
        return f"row {row + 1:,} of {self.name}"

    def numbered(
        self, names: Sequence[str], numeric: Collection[str] = ()
    ) -> Iterator[tuple[int, pl.DataFrame]]:
        """Yield at least one batch, each after the number of rows before it."""
        start, names = 0, list(dict.fromkeys(names)) or self.columns[:1]
        for frame in self.frames(names, numeric):
            yield start, frame
            start += frame.height
            _progress.tick(f"Read {start:,} rows of {self.name}")
        if not start:
            yield 0, self.blank(names)

    def whole(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.concat([frame for _, frame in self.numbered(names)], how="vertical_relaxed")

    def blank(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame(schema=dict.fromkeys(names, pl.String))

    def verbatim(self, needed: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame, pl.DataFrame]]:
        """`numbered` batches of the rows as they are to be shown, and of the needed columns."""
        return ((start, frame, frame) for start, frame in self.numbered(self.columns))

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        """Write the file as it is, with more columns. Only some formats can."""
        raise NotImplementedError

    def matrix(self, names: Sequence[str]) -> Any:
        """These columns as a sparse matrix, if that is how they are held."""
        return None

    def omits(self, name: str) -> bool:
        """Whether such a column, if absent, is all 0."""
        return False

    def find(self, name: str) -> str:
        """The column of this name, or else the one that differs only in case or padding."""
        if self.headless and name.isdecimal():
            name = unnamed(int(name) - 1)
        alike = self._alike.get(folded(name), [])
        matches = [column for column in alike if column == name] or alike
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
        return name in self.places or folded(name) in self._alike

    def note_dropped(self, rows: int) -> None:
        self.dropped = rows

    def head(self, names: Sequence[str]) -> pl.DataFrame:
        return next(self.numbered(names))[1]

    def guess(self, what: str) -> None:
        self.guesses[what] = None

    def notes(self) -> tuple[str, ...]:
        guessed = f"Read {self.name} with {', '.join(self.guesses)}."
        dropped = f"Dropped {counted(self.dropped, 'row')} with a missing value."
        return (guessed,) * bool(self.guesses) + (dropped,) * bool(self.dropped)

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            alike.setdefault(folded(column), []).append(column)
        return alike

    def _header_hint(self) -> str:
        return ""


def check_width(name: str, width: int, most: int = MAX_COLUMNS) -> None:
    if width > most:
        raise InputError(
            f"{name} has over the limit of {most:,} columns. Keep only those that you need."
        )


def batch_rows(width: int) -> int:
    return min(BATCH_ROWS, max(8 * BATCH_ROWS // max(width, 1), 64))


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
