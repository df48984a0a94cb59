"""What every kind of file looks like to the rest of phicut."""

import copy
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO, NamedTuple, Protocol

import polars as pl

from phicut import _progress
from phicut._data.limits import Limits
from phicut._data.request import Columns
from phicut._errors import InputError, counted, listed, unknown
from phicut._messages import Message, joined

MAX_COLUMNS = 100_000  # a wider header is more likely a file with no line ends
BATCH_ROWS = 2**19  # 4 MB a column: small to hold, and Python's share of the time is slight
_NOT_TEXT = (pl.Binary, pl.Duration)  # flat types that Polars will not write to CSV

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
    date_format: str | None = None
    no_quotes: bool = False
    drop_missing: bool = False
    typed_by_hand: bool = True  # whether Yes, yes and "yes " are one label: not in a frame
    expected: tuple[str, ...] = ()  # columns that will be asked for, which show sheet and header


@dataclass(frozen=True)
class Format:
    """All that phicut knows of one kind of file. `opening.FORMATS` lists them.

    Attributes
    ----------
    name
        What the user calls it.
    recognises
        Whether a file is of this kind, given its `InputFile` or, if it is text, its first lines.
    open
        Makes the `Table`, from the `InputFile` (or, if it is text, the `Text`) and `ReadOptions`.
    options
        Which it takes of the reading options that only some formats do. Text takes ``encoding``.
    suffixes
        Those that ask for it as output.
    write
        Writes any table's batches to a file that has one of these suffixes.
    holds
        Whether it can store a column of this type. Any other is written as text.
    escape
        Makes the added columns safe to store.
    copied
        Whether its table has `Table.copy_adding`, which keeps each cell as it was typed.
    kept_for
        Where it stays in this format though no suffix asks for that: "file", "stdout", or both.
    """

    name: str
    recognises: Callable[[Any], bool]
    open: Callable[[Any, ReadOptions], "Table"]
    options: Collection[str] = ()
    suffixes: Collection[str] = ()
    write: Callable[[Iterator[pl.DataFrame], BinaryIO, str], None] | None = None
    holds: Callable[[pl.DataType], bool] = lambda kind: not (kind.is_nested() or kind in _NOT_TEXT)
    escape: Callable[[pl.DataFrame], pl.DataFrame] = lambda added: added
    copied: bool = False
    kept_for: Collection[str] = ()

    @property
    def is_text(self) -> bool:
        return "encoding" in self.options


class CopiedScores(NamedTuple):
    """What a file of labels shows of its rows' scores."""

    file: str
    rows: Any  # their positions, in order
    scores: Any


class Encoded(Protocol):
    """A file of text, whose encoding may be known only once it has been read."""

    encoding: str | None


class Header:
    """All about a table but its rows: its columns, and what was found out in reading it."""

    headless = False  # whether the file has no line of names
    most_columns = MAX_COLUMNS
    on_missing: str = Message("Fill those cells, or leave the rows out with {drop_missing}.")
    on_unknown = ""  # what else to try for a name that is not among the columns
    drawn_by: str | None = None  # the score by which the rows that have a label were chosen
    copied_scores: Sequence[CopiedScores] = ()  # of those rows
    mark_is_evident = False  # whether other cells of the file show `decimal` to be right

    def __init__(self, name: str, columns: Sequence[str], options: ReadOptions) -> None:
        check_width(name, len(columns), self.most_columns)
        self.name = name
        self.columns = list(columns)
        self.places = {name: at for at, name in reversed(list(enumerate(columns)))}
        self.options, self.typed_by_hand = options, options.typed_by_hand
        self.decimal: str | None = options.decimal or "."  # where a column's cells leave it open
        # What the file itself declares.
        self.labels: list[str] = []
        self.weight: str | None = None
        self.weight_counts_rows = False
        self.meanings: Mapping[str, Mapping[Any, str]] = {}  # of each coded column's codes
        # A rule or model may know a date as its stored number, or a duration as a time of day.
        self.other_forms: Mapping[str, Callable[[pl.Series], pl.Series]] = {}
        self.not_features: set[str] = set()
        self.categories: set[str] = set()
        self.numbers: set[str] = set()
        self.guesses: dict[str, None] = {}  # in order, each once
        self.remarks: dict[str, None] = {}  # likewise, each a note of its own
        self.limits: dict[str, Limits] = {}  # of the columns found to have cells such as <15
        self.dropped = 0
        self.has_frequencies = False  # whether the weights in use are its own, and count rows
        self.flags: set[str] = set()  # columns that begin with only 0, 1 and -1
        self.named_in_text: dict[str, bool] = {}  # of the columns of groups, once looked through
        self.codes: set[str] = set()  # columns whose spelling counts: there, 007 is not 7
        self._copied: set[str] = set()  # repeated names whose columns were found to be alike

    def are_copies(self, places: Sequence[int]) -> bool:
        """Whether these columns are known to be alike in every cell, as a join leaves them."""
        return False

    def locate(self, row: int) -> str:
        return f"row {row + 1:,} of {self.name}"

    def find(self, name: str) -> str:
        """The column of this name, or else the one that differs only in case or padding."""
        if self.headless and name.isdecimal():
            name = unnamed(int(name) - 1)
        alike = self._alike.get(folded(name), [])
        matches = [column for column in alike if column == name] or alike
        if len(matches) > 1 and name not in self._copied:
            places = [at for at, column in enumerate(self.columns) if column in matches]
            if not self.are_copies(places):
                raise InputError(
                    f"The column name {name!r} is repeated in {self.name}, as columns "
                    f"{listed([at + 1 for at in places])}. Rename all but one."
                )
            self._copied.add(name)
        if not matches:
            cause = unknown("column", name, self.columns)
            raise InputError(Message("{}{}", str(cause), self.on_unknown))
        return matches[0]

    def has(self, name: str) -> bool:
        return name in self.places or folded(name) in self._alike

    def guess(self, template: str, *values: object) -> None:
        """Record a guess about the file. The template names the option that overrides it."""
        self.guesses[Message(template, *values)] = None

    def guessed(self) -> list[str]:
        """The guesses so far. Some are known only once the rows have been read."""
        return list(self.guesses)

    def weighted(self, columns: Columns) -> Columns:
        """The columns to use, with the file's own weights unless others were named."""
        if self.weight is None or columns.weights is not None:
            return columns
        self.has_frequencies = self.weight_counts_rows
        kind = "frequencies (WEIGHT BY)" if self.has_frequencies else "weights"
        self.guess("its rows' own {}, as the column {!r}", kind, self.weight)
        return columns._replace(weights=self.weight)

    def declare_as(self, other: "Header") -> None:
        """Take the weights and the value labels that another table declares."""
        self.weight, self.weight_counts_rows = other.weight, other.weight_counts_rows
        self.meanings, self.other_forms = other.meanings, other.other_forms

    def remark(self, note: str) -> None:
        self.remarks[note] = None

    def notes(self) -> tuple[str, ...]:
        """What was guessed and what was dropped, for the user."""
        notes: list[str] = []
        if guesses := self.guessed():
            notes.append(Message("Read {} with {}.", self.name, joined(", ", guesses)))
        if self.dropped:
            notes.append(f"Dropped {counted(self.dropped, 'row')} with a missing value.")
        return (*notes, *self.remarks)

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for column in self.columns:
            alike.setdefault(folded(column), []).append(column)
        return alike


class Table(Header, ABC):
    """Named columns whose rows can be read again and again, in batches."""

    format: Format | None = None  # None unless it is one file
    file: object = None  # keeps a pipe's copy alive
    text: Encoded | None = None  # None unless it is one file of text
    types: Mapping[str, pl.DataType] = {}  # of the columns that are not text

    @abstractmethod
    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        """Yield these columns. The ``numeric`` ones may come as numbers or still as text."""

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

    def guessed(self) -> list[str]:
        encoding = self.text.encoding if self.text and not self.options.encoding else None
        if encoding in (None, "utf-8"):
            return super().guessed()
        return [*super().guessed(), Message("{} text ({encoding})", encoding)]

    def are_copies(self, places: Sequence[int]) -> bool:
        if self.format is None:
            return False
        apart = copy.copy(self)
        apart.places = {str(at): at for at in places}
        frames = apart.frames(list(apart.places))
        return all(cells.equals(frame.to_series()) for frame in frames for cells in frame)

    def head(self, names: Sequence[str]) -> pl.DataFrame:
        return next(self.numbered(names))[1]

    def whole(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.concat([frame for _, frame in self.numbered(names)], how="vertical_relaxed")

    def blank(self, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame(schema={name: self.types.get(name, pl.String) for name in names})

    def verbatim(self, needed: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame, pl.DataFrame]]:
        """`numbered` batches of the rows as they are to be shown, and of the needed columns."""
        return ((start, frame, frame) for start, frame in self.numbered(self.columns))

    def suits(self, suffix: str) -> bool:
        """Whether a copy of the file may take this one of its format's suffixes."""
        return True

    def copy_adding(self, out: BinaryIO, needed: Sequence[str], decide: Decide) -> None:
        """Write the file as it is, with more columns, if its format is `Format.copied`."""
        raise NotImplementedError

    def matrix(self, names: Sequence[str]) -> Any:
        """These columns as a sparse matrix, if that is how they are held, and else None."""

    def omits(self, name: str) -> bool:
        """Whether such a column, if absent, is all 0."""
        return False


def check_width(name: str, width: int, most: int = MAX_COLUMNS) -> None:
    if width > most:
        raise InputError(f"{name} is over the limit of {most:,} columns. Keep those that you need.")


def batch_rows(width: int) -> int:
    """Beyond 8 columns, fewer rows, so that a batch takes about the same memory."""
    return min(BATCH_ROWS, max(8 * BATCH_ROWS // max(width, 1), 64))


def unnamed(index: int) -> str:
    return f"column_{index + 1}"


def folded(name: str) -> str:
    """A name without its case or padding."""
    return unicodedata.normalize("NFC", " ".join(name.split())).casefold()
