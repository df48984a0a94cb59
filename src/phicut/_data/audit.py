"""What is wrong with some rows, and which labels they hold. Audits of parts merge."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from phicut._arrays import Array, is_missing, missing_numbers
from phicut._labels import Label, factorised_objects, from_text, loose_key, native
from phicut._search.cells import Batch
from phicut._search.counting import match

Key = TypeVar("Key", bound=Hashable)
Place = tuple[int, int]  # the part of the data, and the row in it

MAX_CLASSES = 1000  # a rule has up to the square of this many weights
_QUICKER_SORTED = 2**12  # whole numbers, than marked in a table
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

    def rows(self, index: slice | Array) -> Self:
        return self._replace(codes=self.codes[index])


class Raw(NamedTuple):
    """Rows as they came, with NaN for a missing number."""

    labels: Array | Coded
    scores: Array
    weights: Array | None = None
    groups: Coded | None = None
    segments: Coded | None = None  # the rows that have none are a segment too

    def rows(self, index: slice | Array) -> "Raw":
        return Raw(
            self.labels.rows(index) if isinstance(self.labels, Coded) else self.labels[index],
            self.scores[index],
            None if self.weights is None else self.weights[index],
            None if self.groups is None else self.groups.rows(index),
            None if self.segments is None else self.segments.rows(index),
        )


class Seen(NamedTuple):
    """How many rows have a label or a fault, and which is the first."""

    rows: int
    first: Place
    label: Label = None  # as it was first spelled


@dataclass(frozen=True)
class Policy:
    """How labels are matched, and what becomes of incomplete rows."""

    pos_label: Label = None
    typed_by_hand: bool = False  # labels are a file's text, in which Yes and yes are one
    drop_missing: bool = False
    trust_scores: bool = False  # the caller looks for NaN itself
    one_class_will_do: bool = False  # as it does to judge a rule, and not to choose one

    def key(self, label: Label) -> Label:
        return loose_key(label) if self.typed_by_hand else label

    def is_positive(self, key: Label) -> bool:
        if self.pos_label is not None:
            return key == self.key(self.pos_label)
        return key == 1 or (self.typed_by_hand and key in _POSITIVE_WORDS)


@dataclass
class Audit:
    """The faults and the labels of some rows."""

    faults: dict[str, Seen] = field(default_factory=dict)
    labels: dict[Label, Seen] = field(default_factory=dict)
    dropped: int = 0

    def absorb(self, other: "Audit") -> None:
        for name, seen in other.faults.items():
            _add(self.faults, name, seen)
        for key, seen in other.labels.items():
            if key in self.labels or len(self.labels) <= MAX_CLASSES:
                _add(self.labels, key, seen)
        self.dropped += other.dropped


def _add(tally: dict[Key, Seen], key: Key, seen: Seen) -> None:
    known = tally.get(key)
    if known is not None:
        earlier = known if known.first <= seen.first else seen
        seen = earlier._replace(rows=known.rows + seen.rows)
    tally[key] = seen


def inspect(
    raw: Raw, policy: Policy, start: Place, space: Array | None = None
) -> tuple[Batch, Array | None, Audit]:
    """Return the sound rows, their positions if some were left out, and the findings.

    ``space`` is a boolean a row, to mark the positives in if all rows are sound.
    """
    audit = Audit()
    kept = _sound_rows(raw, policy, start, audit)
    if kept is not None:
        raw = raw.rows(kept)

    def place(row: int) -> Place:
        return start[0], start[1] + int(row if kept is None else kept[row])

    positive = space if space is not None and kept is None else np.empty(len(raw.scores), bool)
    _count_labels(raw.labels, policy, place, audit, positive)
    return Batch(np.asarray(raw.scores), positive, raw.weights), kept, audit


def _sound_rows(raw: Raw, policy: Policy, start: Place, audit: Audit) -> Array | None:
    if not len(raw.scores):
        return None
    faults: dict[str, Array] = {}
    absent = None
    if raw.weights is not None and not (raw.weights.min() > 0 and raw.weights.max() < np.inf):
        absent = raw.weights == 0
        faults["missing weight"] = np.isnan(raw.weights)
        faults["negative weight"] = raw.weights < 0
        faults["infinite weight"] = raw.weights == np.inf
    masked = type(raw.scores) is not np.ndarray
    if masked or (not policy.trust_scores and np.isnan(raw.scores.min())):
        faults["missing score"] = missing_numbers(raw.scores)
    if (unlabelled := missing_labels(raw.labels)) is not None:
        faults["missing label"] = unlabelled
    if raw.groups is not None and (ungrouped := missing_labels(raw.groups)) is not None:
        faults["missing group"] = ungrouped
    if not faults:
        return None
    present = np.ones(len(raw.scores), dtype=bool) if absent is None else ~absent
    sound = present.copy()
    for name, faulty in faults.items():
        faulty &= present
        sound &= ~faulty
        if faulty.any() and not (policy.drop_missing and name.startswith("missing")):
            first = start[0], start[1] + int(faulty.argmax())
            audit.faults[name] = Seen(int(faulty.sum()), first)
    audit.dropped = int(present.sum() - sound.sum())
    return np.flatnonzero(sound)


def missing_labels(labels: Array | Coded) -> Array | None:
    """Which labels are missing, or None if none is."""
    if isinstance(labels, Coded):
        missing = np.isin(labels.codes, labels.blanks) if labels.blanks else np.zeros(0, bool)
    elif labels.dtype.kind in "fcmM":
        missing = labels != labels
    else:
        return None
    return missing if missing.any() else None


def coded(labels: Array | Coded) -> Coded:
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


def _count_labels(
    labels: Array | Coded, policy: Policy, place: Callable[[int], Place], audit: Audit, marks: Array
) -> None:
    """Note each label's rows in the audit, and mark the positive ones."""
    column = labels.codes if isinstance(labels, Coded) else labels

    def note(first: int, rows: Any) -> bool:
        label = labels.values[column[first]] if isinstance(labels, Coded) else native(column[first])
        if policy.typed_by_hand and isinstance(label, str):
            label = from_text(label)
        audit.absorb(Audit(labels={policy.key(label): Seen(int(rows), place(first), label)}))
        return policy.is_positive(policy.key(label))

    if not len(column):
        return
    # Nearly always there are two labels, and both turn up early.
    other = int((column[:2048] != column[0]).argmax() or (column != column[0]).argmax())
    if not other:
        marks[:] = note(0, len(column))
        return
    n_other, n_first = match(column, other, 0, marks)
    if n_other + n_first == len(column):
        first_is, other_is = note(0, n_first), note(other, n_other)
        if first_is == other_is:
            marks[:] = first_is
        elif first_is:
            np.logical_not(marks, out=marks)
    else:
        _, firsts, inverse, sizes = np.unique(column, True, True, True)
        positive = np.zeros(len(firsts), dtype=bool)
        for kind in np.argsort(firsts)[: 4 * MAX_CLASSES]:
            positive[kind] = note(firsts[kind], sizes[kind])
        marks[:] = positive[inverse]
