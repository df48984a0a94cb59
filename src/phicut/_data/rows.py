"""The one record of rows, whatever they were read from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, index_of, is_missing, stacked
from phicut._data.request import MAIN_ROLES, Role, role_of
from phicut._label_sets import LabelSet
from phicut._labels import Codes, Label, factorised_objects, loose_key, native
from phicut._search.cells import Batch
from phicut._stats.horizon import Horizon
from phicut._stats.sampling import Draw

Place = tuple[int, int]  # the part of the data, and the row in it

_QUICKER_SORTED = 2**12  # whole numbers, than marked in a table
LABELLED = "labelled"  # the role of a column that says which rows are, where some may not be
# Where a row with no label is a bin: how many rows it holds, and the greatest of their scores.
BIN_ROWS, BIN_HIGH = "bin_rows", "bin_high"
# Where `sample` drew the rows: their positions, and which have a label that it did not ask for.
POSITION, UNASKED = "position", "unasked"
NO_POSITION = -1  # of a bin
_POSITIVE_WORDS = ("yes", "positive")


class Coded(NamedTuple):
    """A column as ``values[codes]``, with the codes of the values that are missing."""

    codes: Array
    values: Sequence[Label]
    blanks: Sequence[int] = ()

    @classmethod
    def of(cls, codes: Array, values: Sequence[Label]) -> Self:
        return cls(codes, values, [at for at, value in enumerate(values) if is_missing(value)])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """A column from its batches, each of which has the values that were met so far."""
        return batches[-1]._replace(codes=np.concatenate([batch.codes for batch in batches]))


Column = Array | Coded


@dataclass(frozen=True)
class Policy:
    """How labels are matched, and what becomes of incomplete rows."""

    pos_label: Label = None
    typed_by_hand: bool = False  # labels are a file's text, in which Yes and yes are one
    drop_missing: bool = False
    judging: bool = False  # a given rule, for which one class will do, and not choosing one
    keeps_unlabelled: bool = False
    if_unlabelled: str = ""  # the caller's remedies for a missing label, other than dropping it
    horizon: Horizon | None = None  # if the labels are the statuses at the end of a follow-up
    every: str | None = None  # the unit by which the dates of the role "per" are cut
    censored: tuple[Label, ...] = ()  # the statuses that are said to mean censoring
    # The roles that hold names for that rule, each with those that it knows and so spells.
    categories: Mapping[str, Collection[Any]] = field(default_factory=dict)

    def role(self, name: str) -> Role:
        if name == "labels" and self.keeps_unlabelled:
            return role_of(name)._replace(may_be_missing=True)
        if name in self.categories:
            return role_of(name)._replace(holds="segments", may_be_missing=True)
        return role_of(name)

    def key(self, label: Label) -> Label:
        key = loose_key(label) if self.typed_by_hand else label
        # The positive class of a rule may be a code, which these rows hold as a number.
        code = Codes([self.pos_label]).find(key) if self.judging else None
        return key if code is None else code

    def is_positive(self, key: Label) -> bool:
        if isinstance(self.pos_label, LabelSet):
            return self.pos_label.holds(key)
        if self.pos_label is not None:
            return key == self.key(self.pos_label)
        if self.censored:
            return not self.is_censoring(key)
        return key == 1 or (self.typed_by_hand and key in _POSITIVE_WORDS)

    def is_censoring(self, key: Label) -> bool:
        return key in map(self.key, self.censored)


@dataclass(frozen=True)
class Origin:
    """What is known of where some rows came from. Each role has an entry for each column."""

    policy: Policy = field(default_factory=Policy)
    names: Mapping[str, Sequence[str | None]] = field(default_factory=dict)
    titles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # in place of the argument's
    locate: Callable[[Place], str] = lambda place: index_of(place[1])
    dropping: str = "Drop or fill those rows."  # the remedy for a missing value
    # Is told how many rows were dropped, and returns what the user should know of the source.
    notes: Callable[[int], tuple[str, ...]] = lambda dropped: ()
    dtypes: Sequence[np.dtype[Any]] = ()  # of the scores, before they shared one
    bfloat16: Collection[int] = ()  # the scores that came in that type
    has_frequencies: bool = False  # whether a file says that the weights count rows
    draw: Draw | None = None  # by which `sample` chose the rows to label

    def name(self, role: str, at: int = 0) -> str | None:
        return self.names[role][at] if role in self.names else None

    def called(self, role: str, at: int = 0) -> str:
        """What a message calls the column."""
        return self.titles[role][at] if role in self.titles else role_of(role).called

    @property
    def label_columns(self) -> Sequence[str | None]:
        return self.names.get("labels", ())

    @property
    def score_columns(self) -> tuple[str, ...] | None:
        """None unless each has a name."""
        names = self.names.get("scores", [None])
        return None if None in names else tuple(map(str, names))

    def reordered(self, role: str, order: Sequence[int]) -> Self:
        def moved(entries: Mapping[str, Sequence[Any]]) -> Mapping[str, Sequence[Any]]:
            own = entries.get(role)
            return entries if own is None else {**entries, role: [own[at] for at in order]}

        return replace(self, names=moved(self.names), titles=moved(self.titles))


@dataclass(frozen=True, eq=False)
class Rows:
    """Columns of one length. A missing number is NaN, or masked if it would be a long integer."""

    labels: Sequence[Column]
    scores: Sequence[Array] | Array  # a transposed matrix is a sequence of columns too
    weights: Array | None = None  # with several labels, perhaps a matrix
    groups: Coded | None = None
    extra_columns: Mapping[str, Any] = field(default_factory=dict)  # each a `Column`, by its role
    origin: Origin = field(default_factory=Origin)

    @classmethod
    def of(cls, by_role: Mapping[str, Any], origin: Origin) -> Self:
        """Undo `by_role`."""
        single = {role: own[0] for role, own in by_role.items() if role not in ("labels", "scores")}
        if len(by_role.get("weights", ())) > 1:
            single["weights"] = np.column_stack(list(by_role["weights"]))
        weights, groups = single.pop("weights", None), single.pop("groups", None)
        labels, scores = by_role.get("labels", []), by_role.get("scores", [])
        return cls(labels, scores, weights, groups, single, origin)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        parts = [batch.by_role() for batch in batches]
        joined: dict[str, Any] = {}
        for role, first in parts[0].items():
            if isinstance(first, np.ndarray):
                joined[role] = np.concatenate([part[role].T for part in parts]).T
            else:
                columns = zip(*(part[role] for part in parts), strict=True)
                joined[role] = list(map(_joined_labels if role == "labels" else _joined, columns))
        return cls.of(joined, batches[-1].origin)

    def by_role(self) -> dict[str, Any]:
        """The columns of each role that has some. Those of a matrix are its transpose."""
        found = {role: getattr(self, role) for role in MAIN_ROLES} | dict(self.extra_columns)
        for role in found.keys() - {"labels", "scores"}:
            own = found[role]
            found[role] = [] if own is None else own.T if getattr(own, "ndim", 1) == 2 else [own]
        return {role: own for role, own in found.items() if len(own)}

    def __len__(self) -> int:
        return next((len(entries(own[0])) for own in self.by_role().values()), 0)

    @property
    def nbytes(self) -> int:
        return sum(entries(column).nbytes for own in self.by_role().values() for column in own)

    @property
    def matrix(self) -> Array:
        """The scores, with a row for each row."""
        scores = self.scores
        return scores.T if isinstance(scores, np.ndarray) else np.column_stack(scores)

    @property
    def asked(self) -> Array:
        """Which ones `sample` asked for, of rows that came with its draw."""
        draw, positions = self.origin.draw, self.extra_columns[POSITION]
        assert draw is not None
        drawn = draw.numbers(positions) < self.extra_columns["label_chance"]
        return np.asarray(drawn & (positions != NO_POSITION))

    def take(self, index: slice | Array) -> Self:
        taken = {
            role: own.T[index].T if isinstance(own, np.ndarray) else [take(c, index) for c in own]
            for role, own in self.by_role().items()
        }
        return self.of(taken, self.origin)

    def batch(self, at: int = 0) -> Batch:
        """One score of rows that were inspected, as the search takes it."""
        return Batch(np.asarray(self.scores[at]), entries(self.labels[0]), self.weights)


def entries(column: Column) -> Array:
    """The column, or its codes."""
    return column.codes if isinstance(column, Coded) else column


def take(column: Column, index: slice | Array) -> Any:
    return (
        column._replace(codes=column.codes[index]) if isinstance(column, Coded) else column[index]
    )


def coded(labels: Column) -> Coded:
    if isinstance(labels, Coded):
        return labels
    if labels.dtype.kind in "iu" and len(labels) > _QUICKER_SORTED:
        least, most = int(labels.min()), int(labels.max())
        if most - least < 4 * len(labels) and least > -(2**62) and most < 2**62:
            places, present = labels.astype(np.intp) - least, np.zeros(most - least + 1, bool)
            present[places] = True
            return Coded(
                (np.cumsum(present) - 1)[places], (np.flatnonzero(present) + least).tolist()
            )
    if labels.dtype.kind not in "OT":
        values, codes = np.unique(labels, return_inverse=True)
        return Coded(codes, values.tolist(), np.flatnonzero(values != values).tolist())
    codes, known = factorised_objects(labels)
    return Coded.of(codes, [native(value) for value in known])


def _joined(batches: Sequence[Any]) -> Column:
    if isinstance(batches[0], Coded):
        return Coded.joined(batches)
    if not any(map(np.ma.isMaskedArray, batches)):
        return stacked(batches)
    missing = np.concatenate(list(map(np.ma.getmaskarray, batches)))
    return np.ma.MaskedArray(stacked(list(map(np.asarray, batches))), missing)


def _joined_labels(batches: Sequence[Any]) -> Column:
    """Unlike groups and segments, each batch of labels is numbered by itself."""
    if not any(isinstance(batch, Coded) for batch in batches):
        return stacked(batches)
    known: dict[Label, int] = {}
    codes = [
        np.array([known.setdefault(value, len(known)) for value in own.values], np.intp)[own.codes]
        for own in map(coded, batches)
    ]
    return Coded.of(np.concatenate(codes), list(known))
