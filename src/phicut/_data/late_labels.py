"""Labels that came later, in files of their own, joined to a table of scores.

The labels are held in memory. The scores are read once to find the labelled rows, and each later
pass fills in those rows of each batch.
"""

import difflib
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from phicut._data.audit import MAX_CLASSES
from phicut._data.cells.columns import cells_of
from phicut._data.faults import OPPOSITES
from phicut._data.ids import find_rows, read_ids
from phicut._data.joining import (
    JoinedTable,
    LateColumn,
    conflict,
    label_keys,
    label_text,
    rows_within,
)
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


class LabelledTable(JoinedTable):
    """A table with labels that are matched by an id, beside any that it has."""

    def __init__(self, base: Table, files: LabelFiles) -> None:
        others = [name for name in files.others if any(t.has(name) for t in files.tables)]
        spelled = {n: base.find(n) if base.has(n) else n for n in (*files.labels, *others)}
        super().__init__(base, files.tables, spelled.values())
        self.files, self.id = files, base.find(files.id)
        self.labels = [spelled[name] for name in files.labels]
        self._policy = Policy(files.positive, typed_by_hand=True)

        given = {own: self._read(name, name in files.labels) for name, own in spelled.items()}
        ids = pl.concat([entries["id"] for entries in given.values()])
        found = find_rows(base, self.id, ids, files.name)
        self.counts = self._counted(pl.concat([given[name] for name in self.labels]), found)
        self._late = {
            name: self._column(name, entries.join(found, "id", maintain_order="left"))
            for name, entries in given.items()
        }

    def notes(self) -> tuple[str, ...]:
        given, matched, unmatched = self.counts.values()
        told = f"Of {counted(given, 'id')} with a label in {self.files.name}, {matched:,} matched "
        told += f"a row, and {unmatched:,} matched none."
        if self.files.unlisted_negative:
            told += " Every other row with no label is taken as negative."
        return (*super().notes(), told)

    def _read(self, name: str, is_label: bool) -> pl.DataFrame:
        """Each ``id`` and ``cell`` of one column, with the ``file`` and the ``place`` in it."""
        parts = []
        for at, table in enumerate(self.files.tables):
            lone = table.headless and len(table.columns) == 1
            id_name = table.columns[0] if lone else table.find(self.files.id)
            if table.has(name):
                frame = table.whole([id_name, table.find(name)])
                cells = label_text(table, frame, table.find(name))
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

    def _column(self, name: str, entries: pl.DataFrame) -> LateColumn:
        """``entries`` are those that name a row."""
        unlisted = self._classes_checked(name, entries) if name in self.labels else None
        if unlisted is not None:
            entries = entries.with_columns(pl.col("cell").replace(_LISTED, unlisted[1]))
        entries = self._one_for_each_row(name, entries)
        column = LateColumn.of(entries, unlisted and unlisted[0])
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
            classes = self._two_classes(name, late | own)
            if unlabelled:
                self._check_lists_positives(name, entries)
            return classes
        # Reviews may all be negative, and so may a few more labels beside the table's own.
        may_be_positive = (
            self._policy.is_positive(key) or not (own or self._is_negative(key)) for key in late
        )
        if unlabelled and any(may_be_positive):
            only = listed(late.values())
            raise _one_class(f"In {self.files.name}, {name!r} is {only} for every row")
        return None

    def _is_negative(self, key: Label) -> bool:
        if self.files.negative is not None:
            return key == loose_key(self.files.negative)
        return key in OPPOSITES and self._policy.is_positive(OPPOSITES[key])

    def _check_lists_positives(self, name: str, entries: pl.DataFrame) -> None:
        """Reviews have both classes, and the positives that nobody reviewed are not among them."""
        cells = entries.drop_nulls("cell").select("file", "cell").unique()
        reviews = {
            file
            for file, cell in cells.iter_rows()
            if cell != _LISTED and not self._policy.is_positive(loose_key(cell))
        }
        if reviews and reviews == set(cells["file"]):
            template = (
                "In {}, {!r} has negatives too, as reviews do, so {unlisted_negative} would hide "
                "every positive that was not reviewed. Give {partial_labels:True} or "
                "{label_chance} instead. If every positive of all the rows is listed, keep only "
                "the positives."
            )
            raise InputError(Message(template, self.files.name, name))

    def _own_labels(self, name: str, listed_rows: pl.Series) -> tuple[dict[Label, str], bool]:
        """The classes of the table itself, and whether some row has no label from anywhere."""
        own: dict[Label, str] = {}
        unlabelled, has_own = False, name in self.base.places
        for start, frame in self.base.numbered([name if has_own else self.id]):
            blank = pl.int_range(start, start + frame.height, eager=True)
            if has_own:
                cells = label_text(self.base, frame, name)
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
            within = rows_within(rows, start, frame.height)
            late, own = entries[within], label_text(self.base, frame[rows[within] - start], name)
            keys = label_keys(pl.concat([late["cell"], own]))
            if len(clash := (keys.head(len(own)) != keys.tail(len(own))).arg_true()):
                entry = late.row(clash[0], named=True)
                first = f"{excerpt(own[clash[0]])} at {self.base.locate(entry['row'])}"
                raise conflict(name, entry["id"], first, self._described(entry))

    def _filled(self, name: str, frame: pl.DataFrame, start: int) -> pl.Series:
        cells = super()._filled(name, frame, start)
        if name not in self.base.places:
            return cells
        own = label_text(self.base, frame, name)
        return own.zip_with(own.is_not_null(), cells)


def _by_key(cells: pl.Series) -> dict[Label, str]:
    return {loose_key(cell): cell for cell in cells.drop_nulls().head(MAX_CLASSES + 1)}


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
