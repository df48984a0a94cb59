"""What is wrong with some rows, and which labels they hold. Audits of parts merge."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phicut._arrays import Array, missing_numbers
from phicut._data.dropping import ScoreSample, ScoreSamples
from phicut._data.request import ROLES, Role
from phicut._data.rows import LABELLED, Coded, Column, Place, Policy, Rows, coded, entries, take
from phicut._labels import Label, from_text, native
from phicut._search.counting import match
from phicut._search.source import in_threads, thread_shares

Key = TypeVar("Key", bound=Hashable)

MAX_CLASSES = 1000  # a rule has up to the square of this many weights
_BLOCK = 2**21  # rows checked at once, which bounds the temporary arrays


class Fault(NamedTuple):
    """One thing that is wrong with a column."""

    role: str
    column: str  # what a message calls it
    cause: str
    remedy: str = ""  # none for a missing value, whose remedy depends on where the rows came from

    @property
    def missing(self) -> bool:
        return not self.remedy

    @property
    def rank(self) -> tuple[bool, int]:
        """The fault with the lowest is reported."""
        return not self.missing, [*ROLES, self.role].index(self.role)


class Seen(NamedTuple):
    """How many rows have a label or a fault, and which is the first."""

    rows: int
    first: Place
    label: Label = None  # as it was first spelled


@dataclass
class Audit:
    """The faults and the labels of some rows."""

    faults: dict[Fault, Seen] = field(default_factory=dict)
    labels: dict[Label, Seen] = field(default_factory=dict)
    dropped: int = 0
    dropped_by_class: tuple[int, int] = (0, 0)  # those of them that are negative, and positive
    scores: ScoreSamples = field(default_factory=dict)  # where unlabelled rows are to be dropped
    # Whether a row has a label, and whether it has a score: the pairs of batches that are all bad.
    filled: set[tuple[bool, bool]] = field(default_factory=set)

    def absorb(self, other: "Audit") -> None:
        for fault, seen in other.faults.items():
            _add(self.faults, fault, seen)
        for key, seen in other.labels.items():
            if key in self.labels or len(self.labels) <= MAX_CLASSES:
                _add(self.labels, key, seen)
        self.dropped += other.dropped
        own, more = self.dropped_by_class, other.dropped_by_class
        self.dropped_by_class = own[0] + more[0], own[1] + more[1]
        self.filled |= other.filled
        for kind, sample in other.scores.items():
            self.scores[kind] = self.scores[kind].joined(sample) if kind in self.scores else sample


class Inspected(NamedTuple):
    """The sound rows, whose one column of labels says which are positive, and what was found."""

    rows: Rows
    audit: Audit
    kept: Array | None = None  # their positions, if some were left out


def merged(audits: Iterable[Audit]) -> Audit:
    total = Audit()
    for audit in audits:
        total.absorb(audit)
    return total


def _add(tally: dict[Key, Seen], key: Key, seen: Seen) -> None:
    known = tally.get(key)
    if known is not None:
        earlier = known if known.first <= seen.first else seen
        seen = earlier._replace(rows=known.rows + seen.rows)
    tally[key] = seen


def inspect(
    rows: Rows, start: Place = (0, 0), *, trust_scores: bool = False, space: Array | None = None
) -> Inspected:
    """Check rows that have one label each. To ``trust_scores`` is to look for no NaN in them.

    ``space`` is a boolean per row, to mark the positives in if all rows are sound.
    """
    kept, audit = sound_rows(rows, start, trust_scores=trust_scores)
    rows = _marking_the_labelled(rows if kept is None else rows.take(kept))
    known = np.flatnonzero(rows.extra_columns[LABELLED]) if LABELLED in rows.extra_columns else None

    def place(row: int) -> Place:
        row = row if known is None else known[row]
        return start[0], start[1] + int(row if kept is None else kept[row])

    positive = space if space is not None and kept is None else np.empty(len(rows), bool)
    if known is None:
        _count_labels(rows.labels[0], rows.origin.policy, place, audit, positive)
    else:
        marks = np.empty(len(known), bool)
        _count_labels(take(rows.labels[0], known), rows.origin.policy, place, audit, marks)
        positive[:] = False
        positive[known] = marks
    return Inspected(replace(rows, labels=[positive]), audit, kept)


def inspect_all(rows: Rows, *, trust_scores: bool = False) -> Inspected:
    """`inspect` many rows in memory, in threads, copying them only if some must be left out."""
    rows, positive = _marking_the_labelled(rows), np.empty(len(rows), dtype=bool)
    thinned: list[tuple[slice, Array]] = []

    def inspect_share(share: slice) -> Audit:
        audit = Audit()
        for start in range(share.start, share.stop, _BLOCK):
            block = slice(start, min(start + _BLOCK, share.stop))
            sound, found, kept = inspect(
                rows.take(block), (0, start), trust_scores=trust_scores, space=positive[block]
            )
            audit.absorb(found)
            if kept is not None:
                positive[start + kept] = sound.labels[0]
                thinned.append((block, start + kept))
        return audit

    audit = merged(in_threads(inspect_share, thread_shares(len(positive))))
    marked = replace(rows, labels=[positive])
    if not thinned:
        return Inspected(marked, audit)
    sound = np.ones(len(positive), dtype=bool)
    for block, kept in thinned:
        sound[block] = False
        sound[kept] = True
    return Inspected(marked.take(sound), audit, np.flatnonzero(sound))


def _marking_the_labelled(rows: Rows) -> Rows:
    if not rows.origin.policy.keeps_unlabelled or LABELLED in rows.extra_columns:
        return rows
    return replace(rows, extra_columns={**rows.extra_columns, LABELLED: has_label(rows.labels[0])})


def sound_rows(
    rows: Rows, start: Place = (0, 0), *, trust_scores: bool = False
) -> tuple[Array | None, Audit]:
    """The positions of the rows that count and have no fault, or None for all, and the faults."""
    # Nearly always every weight is positive and finite, and so none need be looked at again.
    given, weights = rows, rows.weights
    if weights is not None and len(weights) and weights.min() > 0 and weights.max() < np.inf:
        rows = replace(rows, weights=None)
    faults = find_faults(rows, trust_scores=trust_scores)
    audit = Audit(scores=_score_samples(given, faults, start))
    if not faults and (rows.weights is None or rows.weights.all()):
        return None, audit
    present = np.ones(len(rows), dtype=bool) if rows.weights is None else rows.weights != 0
    sound, filled = present.copy(), {"labels": present.copy(), "scores": present.copy()}
    for fault, faulty in faults.items():
        faulty = faulty & present
        sound &= ~faulty
        if fault.missing and fault.role in filled:
            filled[fault.role] &= ~faulty
        if faulty.any() and not (rows.origin.policy.drop_missing and fault.missing):
            first = start[0], start[1] + int(faulty.argmax())
            audit.faults[fault] = Seen(int(faulty.sum()), first)
    if not sound.any():
        audit.filled = set(zip(filled["labels"].tolist(), filled["scores"].tolist(), strict=True))
    audit.dropped = int(present.sum() - sound.sum())
    if audit.dropped and len(rows.labels) == 1 and not audit.faults:
        lost = take(rows.labels[0], np.flatnonzero(present & ~sound))
        audit.dropped_by_class = _class_sizes(lost, rows.origin.policy)
    return np.flatnonzero(sound), audit


def _class_sizes(labels: Column, policy: Policy) -> tuple[int, int]:
    codes, values, blanks = coded(labels)
    sizes, counts = [0, 0], np.bincount(codes)
    for at in set(np.flatnonzero(counts).tolist()) - set(blanks):
        sizes[bool(policy.is_positive(policy.key(values[at])))] += int(counts[at])
    return sizes[0], sizes[1]


def _score_samples(rows: Rows, faults: Mapping[Fault, Array], start: Place) -> ScoreSamples:
    policy = rows.origin.policy
    if not policy.drop_missing or policy.keeps_unlabelled or not (rows.labels and len(rows.scores)):
        return {}
    labelled = np.ones(len(rows), bool)
    usable = labelled.copy() if rows.weights is None else rows.weights != 0
    for fault, faulty in faults.items():
        (labelled if fault.role == "labels" else usable)[faulty] = False
    kinds = {True: usable & labelled, False: usable & ~labelled}
    return {kind: ScoreSample.of(rows, own, start) for kind, own in kinds.items() if own.any()}


def find_faults(rows: Rows, *, trust_scores: bool = False) -> dict[Fault, Array]:
    """Which rows have each fault that some have."""
    found: dict[Fault, Array] = {}
    for name, columns in rows.by_role().items() if len(rows) else ():
        role = rows.origin.policy.role(name)
        if name == "scores" and isinstance(columns, np.ndarray) and not np.isnan(columns.min()):
            continue  # which is quicker than going through a matrix by its columns
        for at, column in enumerate(columns):
            if name == "scores" and trust_scores and not np.ma.isMaskedArray(column):
                continue
            for faulty, *told in _faults_of(column, role):
                if faulty.any():
                    fault = Fault(name, rows.origin.called(name, at), *told)
                    found[fault] = found[fault] | faulty if fault in found else faulty
    return found


def _faults_of(column: Column, role: Role) -> Iterator[tuple[Array, str, str]]:
    """The rows that may have a fault, with its cause and remedy."""
    if isinstance(column, Coded) or role.holds == "labels":
        if not role.may_be_missing and (missing := missing_labels(column)) is not None:
            yield missing, "missing", ""
        return
    # The extremes are quick to find, and a NaN among the numbers makes them NaN.
    least = np.nan if np.ma.isMaskedArray(column) else float(column.min())
    if np.isnan(least) and not role.may_be_missing:
        yield missing_numbers(column), "NaN or missing", ""
    if role.least and not least >= role.least.value:
        yield column < np.float64(role.least.value), role.least.cause, role.least.remedy
    if role.greatest and not float(column.max()) <= role.greatest.value:
        yield column > np.float64(role.greatest.value), role.greatest.cause, role.greatest.remedy


def missing_labels(labels: Column) -> Array | None:
    """Which labels are missing, or None if none is."""
    if isinstance(labels, Coded):
        if not labels.blanks:
            return None
        missing = functools.reduce(np.logical_or, (labels.codes == at for at in labels.blanks))
    elif labels.dtype.kind in "fcmM":
        missing = labels != labels
    else:
        return None
    return missing if missing.any() else None


def has_label(labels: Column) -> Array:
    missing = missing_labels(labels)
    return np.ones(len(entries(labels)), bool) if missing is None else ~missing


def _count_labels(
    labels: Column, policy: Policy, place: Callable[[int], Place], audit: Audit, marks: Array
) -> None:
    """Note each label's rows in the audit, and mark the positive ones."""
    column = entries(labels)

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
