"""The interface that every kind of rule has, and the helpers that kinds share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, names_of
from phicut._errors import InputError, excerpt, needs_extra, refuse_options
from phicut._files import PathLike, whole_file
from phicut._labels import Label
from phicut._rules.column_names import named_order
from phicut._rules.scale import Extent, Scale

if TYPE_CHECKING:
    from phicut._rules.segment_values import BySegment

FORMAT, FORMAT_VERSION = "phicut-rule", 3
FEWEST_SHOWN = 5  # rows behind anything in a rule, a model or a page, which are handed on
FEWEST_ALIKE = 50  # if they are all of one class, or of a few groups, which may be whole sites

# A sequence of columns; a transposed matrix is one.
Scores = Sequence[Array] | Array
Outcomes = Sequence[tuple[Label, ...]]


class Needs(NamedTuple):
    """The columns that a rule reads, and the names that it remembers for them."""

    subjects: Sequence[Any]  # the class or label that each score is for; None for a lone score
    scores: tuple[str, ...] | None
    labels: Sequence[str | None]
    extra_columns: Mapping[str, str] = {}  # other columns, such as a segment's, by their role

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
        return [suffixed(stem, subject) for subject in self.subjects]


class Output(NamedTuple):
    """One column of decisions."""

    outcomes: tuple[Label, ...]
    subject: str | None = None  # the label that it decides, where there are several
    scores: slice = slice(None)  # those that it reads: if one is missing, it is left blank


class Rule(ABC):
    """What the rest of phicut may ask of a rule. It never asks which kind it holds."""

    _kind: ClassVar[str]  # in a saved file
    _task: ClassVar[str]  # how it is judged: "binary", "multiclass", "multilabel" or "triage"
    _is_one_cut: ClassVar[bool] = False  # whether it is one threshold on one score
    _has_one_threshold: ClassVar[bool] = False  # perhaps on a difference of scores

    @property
    @abstractmethod
    def _needs(self) -> Needs: ...

    @property
    @abstractmethod
    def _outputs(self) -> list[Output]: ...

    @abstractmethod
    def _decide(self, scores: Scores, extra_columns: Mapping[str, Array] = {}) -> list[Array]:
        """For each output, each row's position among the outcomes."""

    @abstractmethod
    def _cells(self, scores: Scores, truth: Array) -> list[Array]:
        """For each output, the cell of the flattened table of counts that each row falls in."""

    @abstractmethod
    def _reachable(self) -> Array:
        """Which cells of the table of counts any row could fall in."""

    @abstractmethod
    def _margins(self, scores: Array) -> Array:
        """Numbers that are above 0, or greatest, exactly where the rule says so."""

    @abstractmethod
    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        """The same decisions, under other names for the columns and each output's outcomes."""

    @abstractmethod
    def to_sql(self, *, dialect: str = "ansi") -> str: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the rule as strict JSON holds it."""

    @classmethod
    @abstractmethod
    def _from_dict(cls, entry: Any) -> Self:
        """Undo `to_dict`, and raise a ValueError for anything else."""

    @property
    def _costs(self) -> Mapping[str, float | str | None]:
        """Those that it decides by: each a number, a column's name, or None for a nameless one."""
        return {}

    def _with_costs(self, costs: Any) -> Self:
        """The rule that reads its costs from these columns or numbers."""
        refuse_options("a rule that decides by the score alone", costs=costs)
        return self

    def _margins_at(self, scores: Array, costs: Any) -> Array:
        """`_margins`, for rows with these costs."""
        return self._with_costs(costs)._margins(scores)

    @property
    def _segments(self) -> "BySegment | None":
        """Each segment's own rule, if it decides by segment."""
        return None

    def _with_segments(self, by: str | None) -> Self:
        """The rule that reads each row's segment from this column."""
        refuse_options("a rule that has no segments", by=by)
        return self

    def _with_stand_ins(self) -> Self:
        """The rule with a name for each further column that has none, to show it as SQL."""
        return self

    def _moved(self, cut: float) -> Self:
        """The rule that flags from this number of `_placed` on, if it `_has_one_threshold`."""
        raise NotImplementedError

    @property
    @abstractmethod
    def _scales(self) -> Sequence[Scale]:
        """What it knows of the scale that the scores of each output should have."""

    def _extents(self, scores: Scores) -> list[Extent]:
        """Where the scores of each output lie. What is NaN or masked is left out."""
        scores = [np.ma.filled(c.astype(float), np.nan) if np.ma.isMA(c) else c for c in scores]
        each = (scores[output.scores] for output in self._outputs)
        return [Extent.of(own[0] if len(own) == 1 else np.transpose(own)) for own in each]

    def _check_scales(self, extents: Sequence[Extent], names: Sequence[str] | None) -> list[str]:
        """Refuse scores on another scale, and return a warning for those that may be on one."""
        each = names if names and len(names) == len(extents) else [None] * len(extents)
        warnings = []
        for scale, seen, name in zip(self._scales, extents, each, strict=True):
            scale.check(seen, name)
            warnings += scale.warnings(seen, name)
        return warnings

    @property
    def _parts(self) -> Sequence["Rule"]:
        """The rule of each output, which can be judged alone."""
        return [self]

    def _with_parts(self, parts: Sequence[Any]) -> Any:
        return parts[0]

    @property
    def _classes(self) -> Sequence[Label]:
        """The true classes of a rule with one output. Of two, the negative comes first."""
        outcomes = self._outputs[0].outcomes
        return outcomes[0], outcomes[-1]

    @property
    def _direction_sign(self) -> int:
        """-1 if it flags the lower scores."""
        return -1 if getattr(self, "direction", "") == "lower" else 1

    def _placed(self, scores: Scores, extra_columns: Mapping[str, Any]) -> tuple[Array, Array]:
        """For monitoring: the one number that sums up each row's scores, and its decision."""
        return scores[0], self._decide(scores, extra_columns)[0]

    def _parameters(self) -> list[list[str]]:
        """A table of what the rule's one sentence leaves out, if anything."""
        return []

    def save(self, path: PathLike) -> None:
        """Write the rule as JSON, whole or not at all. `phicut.load_rule` reads it back.

        Parameters
        ----------
        path : str or path
            A file that is there is replaced only if it holds a rule, or is empty.
        """
        content = serialised(self)
        with whole_file(path, "rule") as file:
            file.write(content)


def serialised(rule: Rule) -> bytes:
    document = {"format": FORMAT, "version": FORMAT_VERSION, **rule.to_dict()}
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode()


def renamed(rule: Rule, outcomes: Outcomes = (), **names: Any) -> Any:
    """A copy that remembers other ``scores`` or ``labels`` columns, or has other outcomes."""
    own = [output.outcomes for output in rule._outputs]
    names = {role: None if given is None else tuple(given) for role, given in names.items()}
    return rule._renamed(rule._needs._replace(**names), outcomes or own)


def suffixed(stem: str, subject: str | None) -> str:
    return stem if subject is None else f"{stem}_{subject}"


def spark_column(sql: str) -> Any:
    with needs_extra("spark"):
        from pyspark.sql.functions import expr

    return expr(sql).alias("prediction")


def label_literals(labels: Sequence[Label]) -> list[Any]:
    """Labels for a typed column: as text, if their types differ."""
    alike = len({type(label) for label in labels}) == 1
    return list(labels) if alike else [str(label) for label in labels]


def named_columns(given: Sequence[str] | None, needs: Needs) -> Sequence[str]:
    names, count = needs.scores if given is None else given, len(needs.subjects)
    if names is None or isinstance(names, str) or len(names) != count:
        found = "this rule remembers none" if names is None else f"{excerpt(names)} is not that"
        raise InputError(f"Name the {count} score columns, in a list: {found}.")
    return needs.in_order(names)
