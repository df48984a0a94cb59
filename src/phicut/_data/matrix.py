"""Labelled rows with a score for each class or label, checked."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import (
    Array,
    as_array,
    as_matrix,
    check_lengths,
    check_paired,
    is_missing,
    names_of,
)
from phicut._containers import is_bfloat16
from phicut._data.audit import (
    MAX_CLASSES,
    Audit,
    Coded,
    Policy,
    Raw,
    coded,
    inspect,
    missing_labels,
)
from phicut._data.faults import CONVENTIONS, OPPOSITES, Wording, raise_faults, two_classes
from phicut._data.sample import (
    Columns,
    as_labels,
    as_raw,
    column_name,
    group_codes,
)
from phicut._errors import InputError, counted, excerpt, listed, warn
from phicut._labels import Label, from_text, loose_key, native
from phicut._messages import Message
from phicut._rules.base import Rule, column_types
from phicut._rules.column_names import mentions, named_order, numbering, settled
from phicut._stats.design import StudyDesign

_MOST_TOLD = 8  # labels whose counts fit in a line; the summary's table has them all


class Matrix(NamedTuple):
    """Checked rows with several scores. ``truth`` is a class's column, or a flag a label.

    With several labels, ``mass`` may have a column for each, which is 0 where it is unlabelled.
    """

    scores: Array
    truth: Array
    mass: Array
    design: StudyDesign

    @property
    def labelled(self) -> Array:
        """Which entries have a label."""
        return np.broadcast_to(self.mass.reshape(len(self.mass), -1) > 0, self.scores.shape)

    @property
    def unweighted(self) -> bool:
        return bool(((self.mass == 1) | (self.mass == 0)).all())

    def mass_of(self, column: int) -> Array:
        return self.mass if self.mass.ndim == 1 else self.mass[:, column]

    def of_rows(self, rows: Array) -> "Matrix":
        return Matrix(
            self.scores[rows], self.truth[rows], self.mass[rows], self.design.of_rows(rows)
        )

    def under(self, design: StudyDesign) -> "Matrix":
        """With what the options say of the design."""
        return self._replace(design=design.with_rows(self.design.weights, self.design.groups))


class RawMatrix(NamedTuple):
    """As they came. There is one column of labels for classes, and several for labels."""

    labels: list[Array | Coded]
    rest: Raw
    label_columns: Sequence[str | None]
    score_columns: tuple[str, ...] | None
    policy: Policy
    wording: Wording
    # Is told how many rows were dropped, and returns what the user should know of the source.
    notes: Callable[[int], tuple[str, ...]] = lambda dropped: ()
    bfloat16: bool = False  # whether the scores came in that type
    dtypes: Sequence[np.dtype[Any]] = ()  # of each column, before they shared one


class CheckedMatrix(NamedTuple):
    """The rows that passed the checks."""

    rows: Matrix
    classes: list[tuple[Label, ...]]  # of each column of labels; for a label, the negative first
    kept: Array  # where each row was among those given
    notes: tuple[str, ...]
    dropped: int = 0  # for a missing value
    score_columns: tuple[str, ...] | None = None  # in the order of the rows' scores

    def of_rows(self, rows: Array) -> "CheckedMatrix":
        return CheckedMatrix(self.rows.of_rows(rows), self.classes, self.kept[rows], ())


def has_columns(values: Any) -> bool:
    """Whether this is a matrix, or a list of several columns' names."""
    if hasattr(values, "shape"):
        return len(values.shape) == 2 and values.shape[1] > 1
    first = values[0] if isinstance(values, list | tuple) and values else None
    return isinstance(first, list | tuple | np.ndarray) and np.ndim(first) == 1 and len(first) > 1


def raw_matrix(columns: Columns, pos_label: Label, names: Sequence[str] | None) -> RawMatrix:
    """``names`` are the score columns that a rule remembers."""
    wording, given = Wording(), columns.scores
    by_name = names if names and set(names) <= set(names_of(given) or ()) else None
    width = len(names) if names else np.shape(as_array(given, wording.score))[-1]
    scores = as_matrix(given, wording.score, width, names)
    truth = columns.labels.toarray() if hasattr(columns.labels, "toarray") else columns.labels
    parts, label_columns = [truth], [column_name(truth)]
    if has_columns(truth):
        parts = list(as_array(truth, wording.label).T)
        label_columns = list(names_of(truth) or [None] * len(parts))
    by_label = len(parts) > 1 and has_columns(columns.weights)
    alone = columns._replace(labels=parts[0], weights=None if by_label else columns.weights)
    rest = as_raw(alone, scores, wording)
    if by_label:
        weights = as_matrix(columns.weights, wording.weight, len(parts))
        check_lengths({wording.score: scores, wording.weight: weights})
        rest = rest._replace(weights=weights)
    labels = [rest.labels, *(as_labels(part, wording.label) for part in parts[1:])]
    check_paired(wording.named(columns))
    return RawMatrix(
        labels,
        rest,
        label_columns,
        tuple(by_name) if by_name else names_of(given),
        Policy(pos_label),
        wording,
        bfloat16=is_bfloat16(given),
        dtypes=column_types(given, names),
    )


def classed(raw: RawMatrix, classes: Any, *, tuning: bool = True) -> CheckedMatrix:
    """Check rows that have one label each, and a score for each class."""
    if len(raw.labels) > 1:
        raise InputError("A multiclass rule takes one label a row. Give one column of labels.")
    _, kept, audit = inspect(raw.rest, raw.policy, (0, 0))
    raise_faults(audit, raw.wording)
    if tuning and len(audit.labels) < 2:
        two_classes(audit, raw.policy, raw.wording)
    names, headed = _classes(raw, classes, audit), raw.score_columns
    if headed and classes is None:
        names = _as_headed(headed, names)
    checked = with_classes(raw, names, kept, audit)
    given = classes is not None and tuning
    order = settled(mentions(headed, names), len(names)) if headed and given else None
    if order is None or order == sorted(order):
        return checked
    template = (
        "The columns {} were taken for the classes {}, as {classes!s} says, but their names point "
        "to another order. If the names are right, leave it out."
    )
    warned = warn(Message(template, listed(headed or ()), listed(names)))
    return checked._replace(notes=checked.notes + warned)


def _as_headed(headed: Sequence[str], classes: list[Label]) -> list[Label]:
    """Each column's class: the one that its name identifies, or else the sorted classes in turn."""
    found = mentions(headed, classes)
    if (order := settled(found, len(classes))) is not None:
        return [classes[at] for at in np.argsort(order)]
    numbers = numbering(headed) or []
    if found or numbers != sorted(numbers):
        template = (
            "The names of the columns {} do not settle which is for each of the classes {}. "
            "Give the classes in the order of the columns, with {classes}."
        )
        raise InputError(Message(template, listed(headed), listed(classes)))
    return classes


def with_classes(
    raw: RawMatrix, names: Sequence[Label], kept: Array | None, audit: Audit
) -> CheckedMatrix:
    """Number the labels of rows that were inspected, in the order of ``names``."""
    column_of = {raw.policy.key(label): at for at, label in enumerate(names)}
    for key, seen in audit.labels.items():
        if key not in column_of:
            raise InputError(
                f"{raw.wording.label} holds {excerpt(seen.label)} in {counted(seen.rows, 'row')}, "
                f"first at {raw.wording.locate(seen.first)}, which is not among the classes "
                f"{listed(names)}. Give it a score column, or correct it."
            )
    codes, values, _ = coded(raw.labels[0])
    truth = np.array([column_of.get(raw.policy.key(value), -1) for value in values])[codes]
    seen_as = {column_of[key]: seen.label for key, seen in audit.labels.items()}
    spelled = (seen_as.get(at, name) for at, name in enumerate(names))
    checked = _checked(raw, truth, [tuple(spelled)], kept, raw.notes(audit.dropped))
    return checked._replace(dropped=audit.dropped)


def _classes(raw: RawMatrix, given: Any, audit: Audit) -> list[Label]:
    width = raw.rest.scores.shape[1]
    if max(width, len(audit.labels)) > MAX_CLASSES:
        raise InputError(f"There are over {MAX_CLASSES:,} classes, the limit. Merge some.")
    if given is None:
        labels: list[Any] = [seen.label for seen in audit.labels.values()]
        if len(labels) != width:
            found = f"{raw.wording.label} has {counted(len(labels), 'class')}: {listed(labels)}"
            template = "There are {} score columns, but {}. Name each one's class with {classes}."
            raise InputError(Message(template, width, found))
        try:
            return sorted(labels)
        except TypeError:
            raise InputError(Message("{} have no order. Give {classes}.", listed(labels))) from None
    names = [] if isinstance(given, str) else [native(label) for label in given]
    if len({raw.policy.key(label) for label in names}) != width or len(names) != width:
        template = "For {0} score columns, {classes} must list {0} distinct classes, not {1}."
        raise InputError(Message(template, width, excerpt(names or given)))
    typed = raw.policy.typed_by_hand
    return [from_text(label) if typed and isinstance(label, str) else label for label in names]


def _paired(raw: RawMatrix, rule: Rule | None) -> RawMatrix:
    """With each label beside the score that its name identifies.

    A rule has put the scores in its own order. With none, they take that of the labels.
    """
    labels, scores = [name for name in raw.label_columns if name], raw.score_columns
    if len(labels) < len(raw.labels):
        return raw
    if rule is None:
        order = named_order(scores or (), labels)
        if not scores or order == sorted(order):
            return raw
        return raw._replace(
            rest=raw.rest._replace(scores=raw.rest.scores[:, order]),
            score_columns=tuple(scores[at] for at in order),
        )
    known = None if None in rule._needs.labels else rule._needs.labels
    order, weights = named_order(labels, known, scores), raw.rest.weights
    if weights is not None and weights.ndim == 2:
        weights = weights[:, order]
    return raw._replace(
        labels=[raw.labels[at] for at in order],
        label_columns=[labels[at] for at in order],
        rest=raw.rest._replace(weights=weights),
    )


def labelled(raw: RawMatrix, rule: Rule | None = None) -> CheckedMatrix:
    """Check rows that have a score for each of several labels, which may be to judge a rule."""
    if len(raw.labels) != raw.rest.scores.shape[1]:
        raise InputError(
            f"There are {len(raw.labels)} labels a row but {raw.rest.scores.shape[1]} scores. "
            "Give one score column for each label."
        )
    raw = _paired(raw, rule)
    positives = [output.outcomes[1] for output in rule._outputs] if rule else []
    scores = raw.rest.scores
    names = [name or str(at) for at, name in enumerate(raw.label_columns)]
    weights = np.ones(len(scores)) if raw.rest.weights is None else raw.rest.weights
    weights = np.broadcast_to(weights.reshape(len(scores), -1), scores.shape)
    truth, usable = np.zeros((2, *scores.shape), bool)
    wanted = weights != 0
    pairs: list[tuple[Label, ...]] = []
    for at, labels in enumerate(raw.labels):
        policy = raw.policy
        if positives:
            policy = replace(policy, pos_label=_as_spelled(positives[at], labels))
        own = None if raw.rest.weights is None else weights[:, at]
        if not policy.drop_missing and (unlabelled := missing_labels(labels)) is not None:
            wanted[:, at] &= ~unlabelled
            own = np.where(unlabelled, 0, weights[:, at])  # a row of weight 0 is absent
        batch, kept, audit = inspect(
            Raw(labels, scores[:, at], own, raw.rest.groups), policy, (0, 0)
        )
        wording = replace(raw.wording, label=f"The label {raw.label_columns[at] or at!r}")
        pairs.append(_two_values(audit, policy, wording) if wanted[:, at].any() else (0, 1))
        rows = slice(None) if kept is None else kept
        truth[rows, at], usable[rows, at] = batch.positive, True
    dropped = (wanted & ~usable).any(axis=1)
    sound = usable.any(axis=1) & ~dropped
    if not sound.any() and raw.policy.drop_missing:
        template = (
            "No row is complete. Without {drop_missing:True}, each label uses the rows that it has."
        )
        raise InputError(Message(template))
    if not sound.any():
        raise_faults(Audit(dropped=int(dropped.sum())), raw.wording)
    notes = raw.notes(int(dropped.sum()))
    if not usable[sound].all():
        notes += _unlabelled_notes(names, usable[~dropped])
        raw = raw._replace(rest=raw.rest._replace(weights=np.where(usable, weights, 0)))
    checked = _checked(raw, truth, pairs, None if sound.all() else np.flatnonzero(sound), notes)
    return checked._replace(dropped=int(dropped.sum()))


def _unlabelled_notes(names: list[str], labelled: Array) -> tuple[str, ...]:
    sizes = dict(zip(names, labelled.sum(axis=0).tolist(), strict=True))
    each = ", ".join(f"{name!r} has {size:,}" for name, size in sizes.items())
    if len(sizes) > _MOST_TOLD:
        each = f"they have from {min(sizes.values()):,} to {max(sizes.values()):,}"
    note = f"Each label uses only the rows that are labelled for it. Of {len(labelled):,}, {each}."
    if empty := [name for name, size in sizes.items() if not size]:
        return note, f"No row is labelled for {listed(empty)}, which is left out of the average."
    return (note,)


def _as_spelled(positive: Label, labels: Array | Coded) -> Label:
    """A rule for 1, yes or positive suits labels that follow any of those conventions."""
    values = labels.values if isinstance(labels, Coded) else np.unique(labels).tolist()
    found = {loose_key(value): value for value in values if not is_missing(value)}
    usual = (1, "yes", "positive")
    if loose_key(positive) in usual and any(found.keys() <= c for c in CONVENTIONS):
        return next((found[key] for key in usual if key in found), positive)
    return positive


def _two_values(audit: Audit, policy: Policy, wording: Wording) -> tuple[Label, Label]:
    """Unlike a lone label, one of many may take a single value."""
    if len(audit.labels) == 1 and not audit.faults:
        ((key, seen),) = audit.labels.items()
        other = type(seen.label)(not key) if key in (0, 1) else OPPOSITES.get(key)  # type: ignore[call-arg]
        if policy.pos_label is not None and not policy.is_positive(key):
            other = policy.pos_label
        if other is not None:
            audit.labels[policy.key(other)] = seen._replace(rows=0, label=other)
    return two_classes(audit, policy, wording)


def _checked(
    raw: RawMatrix, truth: Array, classes: Any, kept: Array | None, notes: tuple[str, ...]
) -> CheckedMatrix:
    _, scores, weights, groups, _ = raw.rest
    rows = slice(None) if kept is None else kept
    mass = np.ones(len(scores)) if weights is None else weights.astype(np.float64)
    codes = None
    if groups is not None:
        # Each group is known by its first row, so that its name plays no part.
        _, firsts, at = np.unique(group_codes(groups, kept, raw.wording), True, True)
        codes = firsts[at]
    floats = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
    checked = Matrix(floats[rows], truth[rows], mass[rows], StudyDesign(groups=codes))
    if not checked.unweighted:
        of_rows = checked.mass.reshape(len(checked.mass), -1).max(axis=1)
        checked = checked._replace(design=checked.design.with_rows(of_rows, codes))
    return CheckedMatrix(
        checked, classes, np.arange(len(scores))[rows], notes, 0, raw.score_columns
    )
