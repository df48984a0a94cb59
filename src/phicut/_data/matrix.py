"""Labelled rows with a score for each class or label, checked."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, is_missing
from phicut._data.audit import MAX_CLASSES, Audit, Inspected, inspect, missing_labels
from phicut._data.dropping import check_dropped
from phicut._data.faults import CONVENTIONS, OPPOSITES, raise_faults, two_classes
from phicut._data.remedies import ALL_LABELLED
from phicut._data.rows import Coded, Column, Origin, Rows, coded, take
from phicut._data.sample import design_of
from phicut._errors import InputError, counted, excerpt, listed, warn
from phicut._labels import Codes, Label, from_text, loose_key, native
from phicut._messages import Message
from phicut._rules.base import Rule
from phicut._rules.column_names import mentions, named_order, numbering, settled
from phicut._stats.design import StudyDesign
from phicut._stats.study import Study

_MOST_TOLD = 8  # labels whose counts fit in a line; the summary's table has them all


class Matrix(NamedTuple):
    """Checked rows with several scores. ``truth`` is a class's column, or a flag a label.

    With several labels, ``mass`` may have a column for each, which is 0 where it is unlabelled.
    """

    scores: Array
    truth: Array
    mass: Array
    design: StudyDesign
    classes: list[tuple[Label, ...]]  # of each column of labels; for a label, the negative first
    kept: Array  # where each row was among those given
    extra_columns: Mapping[str, Any]
    origin: Origin
    notes: tuple[str, ...] = ()
    dropped: int = 0  # rows, for a missing value
    known: Array | None = None  # with partial labels, which entries have one
    studies: Sequence[Study] = ()  # and each label's rows, once those stand for the rest

    @property
    def labelled(self) -> Array:
        """Which entries have a label."""
        return np.broadcast_to(self.mass.reshape(len(self.mass), -1) > 0, self.scores.shape)

    @property
    def as_given(self) -> StudyDesign:
        """Without the weights by which labelled rows stand for others."""
        return self.studies[0].design.as_given if self.studies else self.design

    @property
    def unweighted(self) -> bool:
        return bool(((self.mass == 1) | (self.mass == 0)).all())

    def mass_of(self, column: int) -> Array:
        return self.mass if self.mass.ndim == 1 else self.mass[:, column]

    def of_rows(self, rows: Array) -> "Matrix":
        """What is to be said of all the rows is not said of these."""
        taken = self.scores[rows], self.truth[rows], self.mass[rows], self.design.of_rows(rows)
        extra_columns = {role: take(own, rows) for role, own in self.extra_columns.items()}
        return Matrix(*taken, self.classes, self.kept[rows], extra_columns, self.origin)


def classed(rows: Rows, design: StudyDesign, classes: Any, *, tuning: bool = True) -> Matrix:
    """Check rows that have one label each, and a score for each class."""
    if len(rows.labels) > 1:
        raise InputError("A multiclass rule takes one label per row. Give one column of labels.")
    inspected = inspect(rows)
    raise_faults(inspected.audit, rows.origin)
    check_dropped(inspected.audit.scores, rows.origin, design)
    if tuning and len(inspected.audit.labels) < 2:
        two_classes(inspected.audit, rows.origin)
    names, headed = _classes(rows, classes, inspected.audit), rows.origin.score_columns
    if headed and classes is None:
        names = _as_headed(headed, names)
    matrix = with_classes(rows, design, names, inspected)
    given = classes is not None and tuning
    order = settled(mentions(headed, names), len(names)) if headed and given else None
    if order is None or order == sorted(order):
        return matrix
    template = (
        "The columns {} were taken for the classes {}, as was asked, but their names point "
        "to another order. If the names are right, leave {classes} out."
    )
    warned = warn(Message(template, listed(headed or ()), listed(names)))
    return matrix._replace(notes=matrix.notes + warned)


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
    rows: Rows, design: StudyDesign, names: Sequence[Label], inspected: Inspected
) -> Matrix:
    """Number the labels of rows that were inspected, in the order of ``names``."""
    (sound, audit, kept), origin = inspected, rows.origin
    column_of = {origin.policy.key(label): at for at, label in enumerate(names)}
    known = Codes(column_of)
    for key, seen in audit.labels.items():
        if key not in column_of and (code := known.find(key)) is not None:
            column_of[key] = column_of[code]
        if key not in column_of:
            raise InputError(
                f"{origin.called('labels')} holds {excerpt(seen.label)} in "
                f"{counted(seen.rows, 'row')}, first at {origin.locate(seen.first)}, which is not "
                f"among the classes {listed(names)}. Give it a score column, or correct it."
            )
    codes, values, _ = coded(rows.labels[0])
    kept = np.arange(len(rows)) if kept is None else kept
    truth = np.array([column_of.get(origin.policy.key(value), -1) for value in values])[codes[kept]]
    seen_as = {column_of[key]: seen.label for key, seen in audit.labels.items()}
    spelled = tuple(seen_as.get(at, name) for at, name in enumerate(names))
    return _matrix(sound, design, truth, [spelled], kept, audit.dropped)


def _classes(rows: Rows, given: Any, audit: Audit) -> list[Label]:
    width, policy, column = len(rows.scores), rows.origin.policy, rows.origin.called("labels")
    if max(width, len(audit.labels)) > MAX_CLASSES:
        raise InputError(f"There are over {MAX_CLASSES:,} classes, the limit. Merge some.")
    if given is None:
        labels: list[Any] = [seen.label for seen in audit.labels.values()]
        if len(labels) != width:
            found = f"{column} has {counted(len(labels), 'class')}: {listed(labels)}"
            template = "There are {} score columns, but {}. Name each one's class with {classes}."
            raise InputError(Message(template, width, found))
        try:
            return sorted(labels)
        except TypeError:
            raise InputError(Message("{} have no order. Give {classes}.", listed(labels))) from None
    names = [] if isinstance(given, str) else [native(label) for label in given]
    if len({policy.key(label) for label in names}) != width or len(names) != width:
        template = "For {0} score columns, {classes} must list {0} distinct classes, not {1}."
        raise InputError(Message(template, width, excerpt(names or given)))
    typed = policy.typed_by_hand
    return [from_text(label) if typed and isinstance(label, str) else label for label in names]


def _paired(rows: Rows, rule: Rule | None) -> Rows:
    """With each label beside the score that its name identifies.

    A rule has put the scores in its own order. With none, they take that of the labels.
    """
    origin = rows.origin
    labels, scores = [name for name in origin.label_columns if name], origin.score_columns
    if len(labels) < len(rows.labels):
        return rows
    if rule is None:
        order = named_order(scores or (), labels)
        if not scores or order == sorted(order):
            return rows
        origin = origin.reordered("scores", order)
        return replace(rows, scores=rows.matrix[:, order].T, origin=origin)
    known = None if None in rule._needs.labels else rule._needs.labels
    order, weights = named_order(labels, known, scores), rows.weights
    if weights is not None and weights.ndim == 2:
        weights, origin = weights[:, order], origin.reordered("weights", order)
    origin = origin.reordered("labels", order)
    return replace(rows, labels=[rows.labels[at] for at in order], weights=weights, origin=origin)


def labelled(rows: Rows, design: StudyDesign, rule: Rule | None = None) -> Matrix:
    """Check rows that have a score for each of several labels, which may be to judge a rule."""
    if len(rows.labels) != len(rows.scores):
        raise InputError(
            f"There are {len(rows.labels)} labels per row but {len(rows.scores)} scores. "
            "Give one score column for each label."
        )
    rows, shape = _paired(rows, rule), (len(rows), len(rows.labels))
    drop_missing = rows.origin.policy.drop_missing
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    weights = np.broadcast_to(weights.reshape(len(rows), -1), shape)
    truth, usable = np.zeros((2, *shape), bool)
    wanted = weights != 0
    known = np.ones(shape, bool)
    pairs: list[tuple[Label, ...]] = []
    for at, labels in enumerate(rows.labels):
        own = None if rows.weights is None else weights[:, at]
        unlabelled = missing_labels(labels)
        if unlabelled is not None and design.partial_labels:
            known[:, at] = ~unlabelled
        elif unlabelled is not None and not drop_missing:
            wanted[:, at] &= ~unlabelled
            own = np.where(unlabelled, 0, weights[:, at])  # a row of weight 0 is absent
        origin = _origin_of_label(rows, at, rule, partial=not known[:, at].all())
        alone = replace(rows, labels=[labels], scores=[rows.scores[at]], weights=own, origin=origin)
        sound, audit, kept = inspect(alone)
        check_dropped(audit.scores, origin, design)
        pairs.append(_two_values(audit, origin) if wanted[:, at].any() else (0, 1))
        index = slice(None) if kept is None else kept
        truth[index, at], usable[index, at] = sound.labels[0], True
    dropped = (wanted & ~usable).any(axis=1)
    kept = np.flatnonzero(usable.any(axis=1) & ~dropped)
    if not len(kept) and drop_missing:
        template = (
            "No row is complete. Without {drop_missing:True}, each label uses the rows that it has."
        )
        raise InputError(Message(template))
    if not len(kept):
        raise_faults(Audit(dropped=int(dropped.sum())), rows.origin)
    names = [name or str(at) for at, name in enumerate(rows.origin.label_columns)]
    if not known[kept].all():
        rows, truth = rows.take(kept), truth[kept]
        matrix = _matrix(rows, design, truth, pairs, kept, int(dropped.sum()))
        return matrix._replace(
            known=known[kept], notes=matrix.notes + _partial_notes(names, known[kept])
        )
    if partly := not usable[kept].all():
        rows = replace(rows, weights=np.where(usable, weights, 0))
    if len(kept) < len(rows):
        rows, truth = rows.take(kept), truth[kept]
    matrix = _matrix(rows, design, truth, pairs, kept, int(dropped.sum()))
    notes = _unlabelled_notes(names, usable[~dropped]) if partly else ()
    if design.partial_labels:
        raise InputError(ALL_LABELLED)
    return matrix._replace(notes=matrix.notes + notes)


def _origin_of_label(rows: Rows, at: int, rule: Rule | None, *, partial: bool) -> Origin:
    """For checking one of several labels as if it were alone."""
    origin, policy = rows.origin.reordered("scores", [at]), rows.origin.policy
    if rows.weights is not None and rows.weights.ndim == 2:
        origin = origin.reordered("weights", [at])
    if rule is not None:
        positive = _as_spelled(rule._outputs[at].outcomes[1], rows.labels[at])
        policy = replace(policy, pos_label=positive)
    titles = {**origin.titles, "labels": [f"The label {origin.name('labels', at) or at!r}"]}
    policy = replace(policy, judging=False, keeps_unlabelled=partial)
    return replace(origin, policy=policy, titles=titles)


def _counted_labels(names: list[str], labelled: Array) -> str:
    sizes = dict(zip(names, labelled.sum(axis=0).tolist(), strict=True))
    each = ", ".join(f"{name!r} has {size:,}" for name, size in sizes.items())
    if len(sizes) > _MOST_TOLD:
        each = f"they have from {min(sizes.values()):,} to {max(sizes.values()):,}"
    return f"Of {len(labelled):,}, {each}."


def _partial_notes(names: list[str], known: Array) -> tuple[str, ...]:
    note = (
        "Each label's own score is taken to have decided which rows are labelled for it, and "
        "those stand for all the rows, so the counts are estimates."
    )
    return (f"{note} {_counted_labels(names, known)}",)


def _unlabelled_notes(names: list[str], labelled: Array) -> tuple[str, ...]:
    note = "Each label uses only the rows that are labelled for it. "
    note += _counted_labels(names, labelled)
    if empty := [name for name, own in zip(names, labelled.T, strict=True) if not own.any()]:
        return note, f"No row is labelled for {listed(empty)}, which is left out of the average."
    return (note,)


def _as_spelled(positive: Label, labels: Column) -> Label:
    """A rule for 1, yes or positive suits labels that follow any of those conventions."""
    values = labels.values if isinstance(labels, Coded) else np.unique(labels).tolist()
    found = {loose_key(value): value for value in values if not is_missing(value)}
    usual = (1, "yes", "positive")
    if loose_key(positive) in usual and any(found.keys() <= c for c in CONVENTIONS):
        return next((found[key] for key in usual if key in found), positive)
    return positive


def _two_values(audit: Audit, origin: Origin) -> tuple[Label, Label]:
    """Unlike a lone label, one of many may take a single value."""
    policy = origin.policy
    if len(audit.labels) == 1 and not (audit.faults or policy.keeps_unlabelled):
        ((key, seen),) = audit.labels.items()
        other = type(seen.label)(not key) if key in (0, 1) else OPPOSITES.get(key)  # type: ignore[call-arg]
        if policy.pos_label is not None and not policy.is_positive(key):
            other = policy.pos_label
        if other is not None:
            audit.labels[policy.key(other)] = seen._replace(rows=0, label=other)
    return two_classes(audit, origin)


def _matrix(
    sound: Rows, design: StudyDesign, truth: Array, classes: Any, kept: Array, dropped: int
) -> Matrix:
    scores = sound.matrix if sound.matrix.dtype.kind == "f" else sound.matrix.astype(np.float64)
    mass = np.ones(len(sound)) if sound.weights is None else sound.weights.astype(np.float64)
    weighted, groups = ((mass != 1) & (mass != 0)).any(), sound.groups
    weights = mass.reshape(len(mass), -1).max(axis=1) if weighted else None
    if groups is not None:
        # Each group is known by its first row, so that its name plays no part.
        _, firsts, at = np.unique(groups.codes, True, True)
        groups = Coded(firsts[at], ())
    design = design_of(replace(sound, weights=weights, groups=groups), design)
    about = sound.extra_columns, sound.origin, sound.origin.notes(dropped), dropped
    return Matrix(scores, truth, mass, design, classes, kept, *about)
