"""Several labels that make one class, as the grades 3 and 4 make the positive one."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeGuard

import numpy as np

from phicut._arrays import Array, is_missing
from phicut._errors import InputError, excerpt, listed
from phicut._labels import Label, factorised_objects, loose_key, native

MOST_MERGED = 50  # labels, beyond which a column holds no grades


class LabelSet(str):
    """A class that remembers its labels. Wherever it is shown or predicted, it is their text.

    >>> LabelSet([2, 0, 1]), LabelSet([3, 4]).holds(4.0)
    ('0, 1 or 2', True)
    """

    members: tuple[Label, ...]
    _keys: frozenset[Label]

    def __new__(cls, labels: Iterable[Label]) -> Self:
        flat = {loose_key(own): _tidy(own) for label in labels for own in members_of(label)}
        members = sorted(flat.values(), key=_numbers_first)
        *others, last = map(str, members)
        merged = super().__new__(cls, f"{', '.join(others)} or {last}" if others else last)
        merged.members = tuple(members)
        merged._keys = frozenset([*flat, loose_key(str(merged))])
        return merged

    def __getnewargs__(self) -> Any:
        return (self.members,)

    def holds(self, label: Label) -> bool:
        return loose_key(label) in self._keys


def _tidy(label: Label) -> Label:
    """A column with gaps holds the grade 3 as 3.0."""
    label = native(label)
    return int(label) if isinstance(label, float) and label.is_integer() else label


def _numbers_first(label: Label) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, int | float) else (True, str(label))


def members_of(label: Label) -> tuple[Label, ...]:
    return label.members if isinstance(label, LabelSet) else (label,)


def lists_labels(negative: Label) -> TypeGuard[LabelSet]:
    """A rule that was written by hand does not know the labels that are not positive."""
    return isinstance(negative, LabelSet) and negative != "other"


def check_negative(label: Label, classes: Sequence[Label], where: str = "") -> None:
    """Stop at a label that is not positive, and not among those that the rule knows as negative."""
    if lists_labels(classes[0]) and not classes[0].holds(label):
        raise InputError(
            f"The label {excerpt(label)}{where} is neither positive ({classes[-1]}) nor negative "
            f"({classes[0]}). Replace it with a label of its class, or leave it empty if that is "
            "unknown."
        )


def positive_class(given: Any) -> Label:
    """What ``pos_label`` names: one label, or any of a list of them."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return native(given)
    labels = np.ravel(given).tolist() if isinstance(given, np.ndarray) else list(map(native, given))
    if not labels or not all(
        isinstance(x, str | int | float) and not is_missing(x) for x in labels
    ):
        raise InputError(f"The positive class is a label or a list of them, not {excerpt(given)}.")
    merged = LabelSet(labels)
    return merged if len(merged.members) > 1 else native(labels[0])


def merged_classes(
    found: list[Label], positive: LabelSet, column: str, *, judging: bool = False
) -> tuple[LabelSet, LabelSet]:
    """The negative class, which is all the other labels, and the positive one.

    Rows that are ``judging`` a given rule may lack any label.
    """
    if len(found) > MOST_MERGED:
        raise InputError(
            f"{column} has over {MOST_MERGED} different values, so they are no grades. "
            "Give another column, or correct the labels."
        )
    others, present = [label for label in found if not positive.holds(label)], LabelSet(found)
    absent = [label for label in positive.members if not present.holds(label)]
    if absent and not judging and str(positive) not in found:
        raise InputError(
            f"{column} holds {listed(found)}, and not the positive class {listed(absent)}. "
            "Spell it alike, or leave it out."
        )
    if not others and not judging:
        raise InputError(f"Every label of {column} is positive. Give rows of both classes.")
    return LabelSet(others or ["other"]), positive


def merged_labels(labels: Array, classes: tuple[Label, LabelSet]) -> Array:
    """Each row's class, as an object."""
    codes, found = factorised_objects(labels)
    return np.array([classes[classes[1].holds(label)] for label in found], dtype=object)[codes]
