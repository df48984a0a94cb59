"""Labels that came later, in files of their own, joined to a table of scores.

The labels are held in memory. The scores are read once to find the labelled rows, and each later
pass fills in those rows of each batch.
"""

import difflib
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from phicut._data.audit import MAX_CLASSES
from phicut._data.cells.columns import cells_of, check_flat
from phicut._data.cells.numbers import trimmed
from phicut._data.faults import OPPOSITES
from phicut._data.ids import find_rows, read_ids
from phicut._data.rows import Policy
from phicut._data.table import Table, folded
from phicut._errors import InputError, counted, excerpt, listed
from phicut._label_sets import LabelSet
from phicut._labels import Label, loose_key
from phicut._messages import Message

_LISTED = "\0listed"  # the label of a row in a list of positives, until their class is known
_FEW_VALUES = 3  # a column with so few may be the label under another name


class LabelFiles(NamedTuple):
    """Where the labels are, and how to read them."""

    tables: Sequence[Table]
    id: str
    labels: Sequence[str]
    others: Sequence[str] = ()  # columns that may come with the labels, such as the follow-up
    unlisted_negative: bool = False
    positive: Label = None
    negative: Label = None  # for rows that no file lists, if no label spells that class

    @property
    def name(self) -> str:
        return " and ".join(table.name for table in self.tables)


class _LateColumn(NamedTuple):
    rows: Any  # positions in the table of scores, in order
    cells: pl.Series  # null where a file lists the row and leaves it blank
    sources: pl.DataFrame  # each cell's file, and its place there
    unlisted: str | None = None


class LabelledTable(Table):
    """A table with the labels of other files in its columns of labels, which it need not have."""

    def __init__(self, base: Table, files: LabelFiles) -> None:
        others = [name for name in files.others if any(t.has(name) for t in files.tables)]
        spelled = {n: base.find(n) if base.has(n) else n for n in (*files.labels, *others)}
        added = [name for name in spelled if not base.has(name)]
        self.most_columns = base.most_columns + len(added)
        super().__init__(base.name, [*base.columns, *added], base.options)
        self.base, self.files, self.id = base, files, base.find(files.id)
        self.file, self.headless = base.file, base.headless
        self.declare_as(base)
        self.decimal, self.mark_is_evident = base.decimal, base.mark_is_evident
        self.guesses, self.remarks = base.guesses, base.remarks
        self.labels = [spelled[name] for name in files.labels]
        self.types = {n: kind for n, kind in base.types.items() if n not in spelled.values()}
        self._policy = Policy(files.positive, typed_by_hand=True)

        given = {own: self._read(name, name in files.labels) for name, own in spelled.items()}
        ids = pl.concat([entries["id"] for entries in given.values()])
        found = find_rows(base, self.id, ids, files.name)
        self.counts = self._counted(pl.concat([given[name] for name in self.labels]), found)
        self._late = {
            name: self._column(name, entries.join(found, "id", maintain_order="left"))
            for name, entries in given.items()
        }

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        own = [name for name in names if name in self.base.places] or [self.id]
        for start, frame in self.base.numbered(own, {*numeric} - self._late.keys()):
            yield pl.DataFrame(
                {n: self._filled(n, frame, start) if n in self._late else frame[n] for n in names}
            )

    def locate(self, row: int) -> str:
        """A bad cell may be in any of the files that the row was joined from."""
        sources = dict.fromkeys(
            source
            for column in self._late.values()
            for source in column.sources[_within(column.rows, row, 1)].iter_rows()
        )
        late = " and ".join(self.files.tables[file].locate(place) for file, place in sources)
        return f"{late} (for {self.base.locate(row)})" if late else self.base.locate(row)

    def matrix(self, names: Sequence[str]) -> Any:
        return self.base.matrix(names)

    def omits(self, name: str) -> bool:
        return self.base.omits(name)

    def notes(self) -> tuple[str, ...]:
        self.base.dropped = self.dropped
        given, matched, unmatched = self.counts.values()
        told = f"Of {counted(given, 'id')} with a label in {self.files.name}, {matched:,} matched "
        told += f"a row, and {unmatched:,} matched none."
        if self.files.unlisted_negative:
            told += " Every other row with no label is taken as negative."
        of_files = (note for table in self.files.tables for note in table.notes())
        return (*self.base.notes(), *of_files, told)

    def _read(self, name: str, is_label: bool) -> pl.DataFrame:
        """Each ``id`` and ``cell`` of one column, with the ``file`` and the ``place`` in it."""
        parts = []
        for at, table in enumerate(self.files.tables):
            lone = table.headless and len(table.columns) == 1
            id_name = table.columns[0] if lone else table.find(self.files.id)
            if table.has(name):
                frame = table.whole([id_name, table.find(name)])
                cells = _text(table, frame, table.find(name))
            elif is_label and not any(map(table.has, self.files.labels)):
                self._check_is_a_list(table, id_name)
                frame = table.whole([id_name])
                cells = pl.repeat(_LISTED, frame.height, eager=True)
            else:
                continue
            ids = read_ids(table, id_name, cells_of(frame, id_name))
            if len(blank := (ids.is_null() & cells.is_not_null() & (cells != _LISTED)).arg_true()):
                raise InputError(f"The label at {table.locate(blank[0])} has no id. Fill it in.")
            entries = pl.DataFrame({"id": ids, "cell": cells}).with_row_index("place")
            parts.append(entries.with_columns(file=at).drop_nulls("id"))
        if not parts:
            raise InputError(f"There is no column {name!r} in {self.files.name}. Check its name.")
        return pl.concat(parts)

    def _check_is_a_list(self, table: Table, id_name: str) -> None:
        """A file with no column of labels lists the positives, unless they are misnamed."""
        wanted, others = self.files.labels, [name for name in table.columns if name != id_name]
        cause = f"{table.name} has no column {listed(wanted)}"
        frame = table.whole(others)
        few = range(2, min(_FEW_VALUES + 1, frame.height))
        alike = [
            name
            for name in others
            if len(wanted) > 1
            or frame[name].drop_nulls().n_unique() in few
            or difflib.get_close_matches(folded(wanted[0]), [folded(name)], cutoff=0.7)
        ]
        if alike or len(wanted) > 1:
            template = (
                "{}. Among its columns are {}. Name the labels with {label} or, if it only lists "
                "the positives of one label, keep only its ids."
            )
            raise InputError(Message(template, cause, listed(alike or table.columns)))
        if not self.files.unlisted_negative:
            raise _one_class(f"{cause}, so it can only list the rows of one class")
        table.remark(f"{cause}, so every row that it lists is taken as positive.")

    def _counted(self, entries: pl.DataFrame, found: pl.DataFrame) -> dict[str, int]:
        ids = entries.drop_nulls("cell")["id"].unique(maintain_order=True)
        if not len(ids):
            raise InputError(f"There are no labels in {self.files.name}. Fill them in.")
        matched = int(ids.is_in(found["id"].implode()).sum())
        if not matched:
            own = self.base.head([self.id])[self.id].head(3)
            if not len(own):
                raise InputError(f"{self.name} has no rows. Give the rows that were scored.")
            raise InputError(
                f"No id in {self.files.name}, such as {listed(ids.head(3))}, is in column "
                f"{self.id!r} of {self.name}, which begins {listed(own)}. Write them alike."
            )
        return {"n_ids": len(ids), "n_matched": matched, "n_unmatched": len(ids) - matched}

    def _column(self, name: str, entries: pl.DataFrame) -> _LateColumn:
        """``entries`` are those that name a row."""
        unlisted = self._classes_checked(name, entries) if name in self.labels else None
        if unlisted is not None:
            entries = entries.with_columns(pl.col("cell").replace(_LISTED, unlisted[1]))
        entries = entries.with_columns(key=_keys(entries["cell"]))
        entries = entries.sort("row", pl.col("cell").is_null(), maintain_order=True)
        distinct = entries.drop_nulls("cell").unique(
            ["row", "key"], keep="first", maintain_order=True
        )
        if len(clash := distinct.filter(pl.col("row").is_duplicated()).head(2)):
            raise _conflict(
                name, clash["id"][0], *map(self._described, clash.iter_rows(named=True))
            )
        entries = entries.unique("row", keep="first", maintain_order=True)
        rows, sources = entries["row"].to_numpy(), entries.select("file", "place")
        column = _LateColumn(rows, entries["cell"], sources, unlisted and unlisted[0])
        if name in self.base.places:
            self._check_against_own(name, entries)
        return column

    def _classes_checked(self, name: str, entries: pl.DataFrame) -> tuple[str, str] | None:
        """The negative class and the positive one, if unlisted rows are to be negative."""
        late = _by_key(entries["cell"].unique(maintain_order=True))
        if len(late) > 1 and not self.files.unlisted_negative:
            return None
        own, unlabelled = self._own_labels(name, entries["row"])
        if self.files.unlisted_negative:
            return self._two_classes(name, late | own)
        # A few more negatives, beside the table's own labels, are no list of one class.
        if late and unlabelled and (not own or any(map(self._policy.is_positive, late))):
            only = listed(late.values())
            raise _one_class(f"In {self.files.name}, {name!r} is {only} for every row")
        return None

    def _own_labels(self, name: str, listed_rows: pl.Series) -> tuple[dict[Label, str], bool]:
        """The classes of the table itself, and whether some row has no label from anywhere."""
        own: dict[Label, str] = {}
        unlabelled, has_own = False, name in self.base.places
        for start, frame in self.base.numbered([name if has_own else self.id]):
            blank = pl.int_range(start, start + frame.height, eager=True)
            if has_own:
                cells = _text(self.base, frame, name)
                blank = blank.filter(cells.is_null())
                if len(own) <= MAX_CLASSES:
                    own = _by_key(cells.unique(maintain_order=True)) | own
            unlabelled = unlabelled or not blank.is_in(listed_rows.implode()).all()
            if unlabelled and not has_own:
                break
        return own, unlabelled

    def _two_classes(self, name: str, seen: dict[Label, str]) -> tuple[str, str]:
        is_list, policy = seen.pop(loose_key(_LISTED), None) is not None, self._policy
        positives = [cell for key, cell in seen.items() if policy.is_positive(key)]
        others = [cell for key, cell in seen.items() if not policy.is_positive(key)]
        if isinstance(policy.pos_label, LabelSet):  # any one label stands for its class
            positives, others = [str(policy.pos_label.members[0])], others[:1] or ["other"]
        if is_list and not positives and policy.pos_label is not None:
            positives = [str(policy.pos_label)]
        elif is_list and not positives:
            opposite = _opposite(others[0]) if others else "1"
            positives = [opposite] if opposite else []
        if len(positives) != 1 or len(others) > 1:
            template = (
                "{!r} holds {}, and {unlisted_negative} needs one positive class and at most one "
                "other. Name the positive class with {pos_label}, or merge the others."
            )
            raise InputError(Message(template, name, listed(seen.values()) or "no label"))
        (positive,) = positives
        given = None if self.files.negative is None else str(self.files.negative)
        return next(iter(others), given or _opposite(positive) or f"not {positive}"), positive

    def _check_against_own(self, name: str, entries: pl.DataFrame) -> None:
        rows = entries["row"].to_numpy()
        for start, frame in self.base.numbered([name]):
            within = _within(rows, start, frame.height)
            late, own = entries[within], _text(self.base, frame[rows[within] - start], name)
            keys = _keys(pl.concat([late["cell"], own]))
            if len(clash := (keys.head(len(own)) != keys.tail(len(own))).arg_true()):
                entry = late.row(clash[0], named=True)
                first = f"{excerpt(own[clash[0]])} at {self.base.locate(entry['row'])}"
                raise _conflict(name, entry["id"], first, self._described(entry))

    def _described(self, entry: dict[str, Any]) -> str:
        where = self.files.tables[entry["file"]].locate(entry["place"])
        return f"{excerpt(entry['cell'])} at {where}"

    def _filled(self, name: str, frame: pl.DataFrame, start: int) -> pl.Series:
        rows, late, _, unlisted = self._late[name]
        within = _within(rows, start, frame.height)
        # Each row takes a late cell or, from the end, what an unlisted row gets.
        choices = pl.concat([late[within], pl.Series("cell", [unlisted], pl.String)])
        chosen = np.full(frame.height, len(choices) - 1, np.uint32)
        chosen[rows[within] - start] = np.arange(len(choices) - 1)
        cells = choices.gather(chosen)
        if name not in self.base.places:
            return cells
        own = _text(self.base, frame, name)
        return own.zip_with(own.is_not_null(), cells)


def _within(rows: Any, start: int, height: int) -> slice:
    return slice(*np.searchsorted(rows, [start, start + height]).tolist())


def _text(table: Table, frame: pl.DataFrame, name: str) -> pl.Series:
    """A column as text, so that files of any types can be joined, and null where missing."""
    cells = cells_of(frame, name)
    check_flat(name, cells, "Give one value per row.")
    if cells.dtype == pl.Duration:
        cells = (cells.dt.total_milliseconds() / 1000).cast(pl.String) + " seconds"
    text = trimmed(cells.fill_nan(None) if cells.dtype.is_float() else cells, table.options)
    return text.alias("cell")


def _by_key(cells: pl.Series) -> dict[Label, str]:
    return {loose_key(cell): cell for cell in cells.drop_nulls().head(MAX_CLASSES + 1)}


def _keys(cells: pl.Series) -> pl.Series:
    """Numbers that are equal for cells that mean the same, as 1 and 1.0 do."""
    known: dict[Label, int] = {}
    values = cells.drop_nulls().unique()
    numbers = [known.setdefault(loose_key(value), len(known)) for value in values]
    return cells.replace_strict(values, numbers, default=None, return_dtype=pl.Int64)


def _opposite(cell: str) -> str | None:
    key = loose_key(cell)
    other = not key if isinstance(key, bool) else OPPOSITES.get(key)
    return None if other is None else str(other)


def _one_class(cause: str) -> InputError:
    template = (
        "{}. If those are the positives, and every other row is negative, give "
        "{unlisted_negative}. Otherwise give labels of both classes."
    )
    return InputError(Message(template, cause))


def _conflict(name: str, id: str, one: str, other: str) -> InputError:
    return InputError(
        f"The id {excerpt(id)} has two values of {name!r}: {one}, and {other}. Keep the right one."
    )
