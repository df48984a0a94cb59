"""Which per-row columns to read, and what each one's role allows it to hold."""

import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from phicut._errors import InputError, excerpt
from phicut._messages import Message
from phicut._rules.amounts import LARGEST, TOO_LARGE, Costs
from phicut._stats.options import PrevalenceLike, Seed
from phicut._stats.sampling import Draw
from phicut.metrics._constraints import ConstraintsLike


class Extreme(NamedTuple):
    """The least or the greatest number allowed, and what is said of one beyond it."""

    value: float
    cause: str
    remedy: str


class Role(NamedTuple):
    """What a column is for. The readers and the audit know a column only by this."""

    called: str  # in a message, which for most is the argument that gives it
    holds: Literal["labels", "scores", "weights", "groups", "segments", "floats"] = "floats"
    least: Extreme | None = None
    greatest: Extreme | None = None
    may_be_missing: bool = False


_AMOUNTS = Extreme(-LARGEST, *TOO_LARGE), Extreme(LARGEST, *TOO_LARGE)

# In the order in which their faults are reported.
ROLES = {
    "scores": Role("y_score", "scores"),
    "labels": Role("y_true", "labels"),
    "weights": Role(
        "sample_weight",
        "weights",
        Extreme(0, "negative", "Give weights of 0 or more."),
        Extreme(sys.float_info.max, "infinite", "Give finite weights."),
    ),
    "groups": Role("groups", "groups"),
    "by": Role("by", "segments", may_be_missing=True),  # the rows with none are a segment too
    "per": Role("per"),  # a number for each row's period
    "label_chance": Role(
        "label_chance",
        "floats",
        Extreme(0, "negative", "Give chances from 0 to 1."),
        Extreme(1, "above 1", "Give chances from 0 to 1, and not percentages or weights."),
    ),
    "follow_up": Role(
        "follow_up",
        "floats",
        Extreme(0, "negative", "Give the time from each row's start to its event or last contact."),
        Extreme(sys.float_info.max, "infinite", "Give finite times."),
    ),
    **{cost: Role(f"The cost {cost}", "floats", *_AMOUNTS) for cost in Costs._fields},
}
ROW, RECORD = "phicut_row", "phicut_sampling"  # the columns that `sample` adds to a file
WORKSHEET = "phicut sample"  # its title in a workbook, which outlasts those columns
MAIN_ROLES = "labels", "scores", "weights", "groups"  # any other is that of an extra column


def role_of(name: str) -> Role:
    """A role that is not listed is that of a column of numbers."""
    return ROLES.get(name) or Role(name)


class NamedScores(dict[str, Any]):
    """Several scores that are kept apart, each in its own type, where a matrix has one for all."""


class Columns(NamedTuple):
    """The per-row arguments of a public function: arrays or, with ``data=``, names of columns.

    A matrix, or a list of names, gives several scores or labels, and then perhaps several weights.
    """

    labels: Any
    scores: Any
    weights: Any = None
    groups: Any = None
    extra_columns: Mapping[str, Any] = {}

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Columns":
        """From a public function's ``locals()``."""
        given = {name: arguments.get(role.called) for name, role in ROLES.items()}
        return cls(None, None).adding(**given)

    @property
    def by(self) -> Any:
        return self.extra_columns.get("by")

    def adding(self, **by_role: Any) -> "Columns":
        """With these columns too. None takes one away."""
        given = {role: own for role, own in (self.by_role() | by_role).items() if own is not None}
        labels, scores, weights, groups = (given.pop(role, None) for role in MAIN_ROLES)
        return Columns(labels, scores, weights, groups, given)

    def by_role(self) -> dict[str, Any]:
        """Those that are given."""
        main = {role: getattr(self, role) for role in MAIN_ROLES}
        return {
            role: own for role, own in {**main, **self.extra_columns}.items() if own is not None
        }

    def names(self) -> list[Any]:
        """Every column that is named, once."""
        named = (own for own in self.by_role().values() if draw_in(own) is None)
        names = (check_name(name) for own in named for name in each_name(own))
        return list(dict.fromkeys(names))

    def found_by(self, find: Callable[[str], str]) -> "Columns":
        """With each name as a table spells it."""

        def found(given: Any) -> Any:
            if isinstance(given, NamedScores):
                return NamedScores({key: found(name) for key, name in given.items()})
            if isinstance(given, list | tuple):
                return list(map(found, given))
            return draw_in(given) or find(str(check_name(given)))

        return self.adding(**{role: found(own) for role, own in self.by_role().items()})


class MeasuringKeywords(TypedDict, total=False):
    """The keywords that the overloads of `tune` and `evaluate` share."""

    metric: Any
    costs: Mapping[str, Any] | None
    sample_weight: Any
    weight_kind: str
    groups: Any
    partial_labels: bool
    label_chance: Any
    follow_up: Any
    horizon: Any
    censored: Any
    average: str | None
    constraints: ConstraintsLike
    prevalence: PrevalenceLike
    confidence: float
    n_resamples: int
    random_state: Seed
    data: Any


def refuse_chosen_rows(name: str, columns: Collection[Any]) -> None:
    """The rows of a file from ``sample`` are no random sample, and so give no figure alone."""
    if ROW in columns or RECORD in columns:
        template = (
            "The rows of {} were chosen by phicut sample, and figures from them alone would be "
            "false. Run phicut tune or phicut evaluate on the whole file of scores, with the "
            "filled-in files as {labels!s}."
        )
        raise InputError(Message(template, name))


def draw_in(given: Any) -> Draw | None:
    """The record of a sampling, if that was given in place of a column."""
    draw = getattr(given, "_draw", given)
    return draw if isinstance(draw, Draw) else None


def each_name(given: Any) -> list[Any]:
    """The one name that a role was given, or its several."""
    if isinstance(given, NamedScores):
        return list(given.values())
    if isinstance(given, list | tuple):
        return list(given)
    return [] if given is None else [given]


def check_name(name: Any) -> str | int:
    if not isinstance(name, str | int):
        raise InputError(f"With data=, give each column by its name, not {excerpt(name)}.")
    return name


def check_counts(columns: Columns, counts: Mapping[str, int]) -> None:
    """Refuse several columns for a role that takes one. ``counts`` has each role's number."""
    by_label = columns.scores is None or counts["scores"] > 1
    by_label &= not isinstance(columns.scores, NamedScores)
    for role, count in counts.items():
        if count == 1 or (count and role == "scores") or (count and role == "labels" and by_label):
            continue
        if role != "weights":
            remedy = "Give one column."
            if role_of(role).holds == "segments":
                remedy = "For a segment for each combination, join the columns' values into one."
            raise InputError(f"{role_of(role).called} must be one column, not {count}. {remedy}")
        if count != counts.get("labels"):
            raise InputError("Give one column of weights, or one for each label.")


def has_columns(values: Any) -> bool:
    """Whether this is a matrix, and not one column."""
    if hasattr(values, "shape"):
        return len(values.shape) == 2 and values.shape[1] > 1
    first = values[0] if isinstance(values, list | tuple) and values else None
    return isinstance(first, list | tuple | np.ndarray) and np.ndim(first) == 1 and len(first) > 1


def is_matrix(values: Any, data: Any) -> bool:
    return has_columns(values) if data is None else isinstance(values, list | tuple)
