"""The columns that a rule reads, and the columns of decisions that it gives."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from phicut._arrays import names_of
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.column_names import named_order
from phicut._rules.segment_values import BySegment


class NamedValues(tuple[str, ...]):
    """The values that a written rule looks for in a column. Any other NA or null is missing."""


class Category(NamedTuple):
    """A column whose values are names, such as a segment's."""

    name: str | None
    known: BySegment[Any] | None = None  # if any other value gets a default
    named: NamedValues | tuple[()] = ()

    @property
    def spellings(self) -> Collection[Any]:
        """The values that are to be read as the rule spells them."""
        return self.known or self.named


class Needs(NamedTuple):
    """The columns that a rule reads, and the names that it remembers for them."""

    subjects: Sequence[Any]  # what each score is for, such as a class; None for a lone score
    scores: tuple[str, ...] | None
    labels: Sequence[str | None]
    categories: Mapping[str, Category] = {}  # by their role; that of ``by=`` is "by"
    costs: Mapping[str, float | str | None] = {}  # a number, a column's name, or None for no name

    @property
    def extra_columns(self) -> dict[str, str]:
        """The names of the columns beside the scores, by their role."""
        names = {role: category.name for role, category in self.categories.items()}
        return {r: name for r, name in {**names, **self.costs}.items() if isinstance(name, str)}

    @property
    def only_scores(self) -> bool:
        return not (self.categories or self.costs)

    def in_order(self, given: Sequence[Any]) -> list[Any]:
        """These names of score columns, each in the place that its name identifies."""
        unnamed = len(self.labels) > 1 and None in self.labels  # then known only by position
        order = named_order(list(map(str, given)), self.scores, None if unnamed else self.subjects)
        return [given[at] for at in order]

    def columns_of(self, frame: Any) -> Sequence[str]:
        """What to read the scores by. Anything that lacks these names is read by position."""
        names, known = names_of(frame), self.scores or self.subjects
        fits = names is not None and len(names) == len(known) and set(names) != set(known)
        return self.in_order(names) if names and fits else known

    def score_names(self, stem: str) -> list[str]:
        """Names for a model's scores."""
        return [_suffixed(stem, subject) for subject in self.subjects]


class Output(NamedTuple):
    """One column of decisions."""

    outcomes: tuple[Label, ...]  # of two classes, the negative is first and the positive last
    subject: str | None = None  # the label that it decides, where there are several
    scores: slice = slice(None)  # those that it reads: if one is missing, it is left blank

    def name(self, stem: str = "prediction") -> str:
        return _suffixed(stem, self.subject)


def remembered(argument: str, names: Any) -> list[str]:
    """A rule's own names for columns, where this argument was left out."""
    if names is None or None in names:
        raise InputError(f"This rule remembers no column for {argument}. Name it.")
    return list(names)


def _suffixed(stem: str, subject: str | None) -> str:
    return stem if subject is None else f"{stem}_{subject}"
