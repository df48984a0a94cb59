"""What every kind of rule has."""

import copy
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import numpy as np

from phicut._arrays import (
    Array,
    as_array,
    as_images,
    as_matrix,
    as_number_column,
    check_paired,
    is_scalar,
    names_of,
    reject_nan,
)
from phicut._errors import InputError, excerpt, listed, needs_extra, refuse_options, warn
from phicut._files import PathLike, plain, whole_file
from phicut._labels import Label, label_array
from phicut._messages import Message
from phicut._rules.amounts import given_costs
from phicut._rules.capacity import Capacity, Queue, QueueRanking, numbered_periods
from phicut._rules.entries import read_fields, written_fields
from phicut._rules.expressions import by_batches
from phicut._rules.memory import TunedFor
from phicut._rules.needs import Needs, Output
from phicut._rules.scale import Extent, Scale
from phicut._rules.sql import Dialect, get_dialect

if TYPE_CHECKING:
    import polars as pl

FORMAT, FORMAT_VERSION = "phicut-rule", 3
FEWEST_SHOWN = 5  # rows behind anything in a rule, a model or a page, which are handed on
FEWEST_ALIKE = 50  # if they are all of one class, or of a few groups, which may be whole sites

# A sequence of columns; a transposed matrix is one.
Scores = Sequence[Array] | Array
Outcomes = Sequence[tuple[Label, ...]]

# What makes a rule's decisions, and what only says them again in another form.
_DECIDING = "_decide", "_flags", "_flags_in", "_places"
_RESTATING = (
    *("__str__", "_cuts", "_reachable", "_margins", "_sql", "_polars"),
    *("_ranking", "_priorities"),
    *("_with_cut", "_part_rules"),  # which `monitoring` looks for
)


class Rule(ABC):
    """What the rest of phicut may ask of a rule. It never asks which kind it holds.

    A kind is a frozen dataclass that has `_needs`, `_outputs` and `_decide`. Everything else has a
    default that follows from those three, except SQL, which is refused.
    """

    _kind: ClassVar[str]  # in a saved file
    _task: ClassVar[str] = "binary"  # how it is judged; or "multiclass", "multilabel" or "triage"

    # What it remembers is no field, so it plays no part in equality, and `dataclasses.replace`,
    # which may change the decisions, forgets it. Only `remembering` sets it.
    _tuned_for: TunedFor | None = None
    _reference: tuple[Any, ...] | None = None  # for each output, a summary of its rows or None

    @property
    def tuned_for(self) -> TunedFor | None:
        """What it was tuned for and was expected to get, or None if that is unknown."""
        return self._tuned_for

    def __init_subclass__(cls) -> None:
        """A class that decides in a new way inherits nothing that restates the old one.

        Python does the same when it drops ``__hash__`` from a class that defines ``__eq__``.
        """
        for name in ("_kind", *_RESTATING):
            owner = next((each for each in cls.__mro__ if name in vars(each)), Rule)
            if any(getattr(cls, n, None) is not getattr(owner, n, None) for n in _DECIDING):
                setattr(cls, name, cls.__name__ if name == "_kind" else vars(Rule).get(name))

    @property
    @abstractmethod
    def _needs(self) -> Needs: ...

    @property
    @abstractmethod
    def _outputs(self) -> list[Output]: ...

    @abstractmethod
    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        """For each output, each row's position among the outcomes.

        No score is missing. An extra column is in any container that `numpy.asarray` takes.
        """

    def predict(self, scores: Any, *, top: int | None = None, per: Any = None) -> Any:
        """Return the rule's decision for each row. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n,) or (n, K), or one number
            As many per row as the rule takes. A frame is read by name, if it has the columns, the
            classes or the labels that the rule knows. A rule on one score takes a batch of
            images too, unless its second or last axis has length 2, as two classes' scores do.
        top : int
            Ignore the threshold, and flag the rows that rank first, up to so many. A tie for the
            last place goes to the earlier row, with a warning. Only a `ThresholdRule` or a
            `CostRule` takes it.
        per : array-like of shape (n,)
            Each row's period, such as its month. Each distinct value then gets ``top`` rows.

        Returns
        -------
        ndarray of shape (n,), or one label
            For several labels, its shape is (n, K). Images keep their shape.
        """
        if others := self._needs.extra_columns.values():
            raise InputError(f"This rule also reads {listed(others)}. Use to_polars on the frame.")
        if list(self._needs.subjects) == [None] and (images := as_images(scores)) is not None:
            if 2 in (images.shape[1], images.shape[-1]):
                raise InputError(
                    f"The rule takes one score, but scores has shape {images.shape}, as if it held "
                    "one for each of two classes. Pass the one that the rule was tuned on, such as "
                    "predict_proba(X)[:, 1] or logits[:, 1] - logits[:, 0]. To decide every cell, "
                    "flatten them with .reshape(-1)."
                )
            periods = None if per is None else as_array(per, "per").ravel()
            return self._predict(images.ravel(), {}, top, periods).reshape(images.shape)
        return self._predict(scores, {}, top, per)

    def to_sql(self, columns: Any = None, *, dialect: str = "ansi") -> str:
        """Return a SQL expression that decides as `predict` does, and is NULL for NULL or NaN.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.
        dialect : str
            ansi, athena, bigquery, clickhouse, databricks, duckdb, mysql, oracle, postgres,
            redshift, snowflake, spark, sqlite, sqlserver (or tsql) or trino. A column's name is
            quoted, so its case matters.

        Returns
        -------
        str
            Names and labels are quoted for you. Several labels give a named expression each.
        """
        sql = get_dialect(dialect)
        each = zip(self._sql(sql, self._score_columns(columns)), self._outputs, strict=True)
        return ",\n".join(
            case if output.subject is None else f"{case} AS {sql.name(output.name())}"
            for case, output in each
        )

    def to_polars(self, columns: Any = None) -> Any:
        """Return a Polars expression named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.

        Returns
        -------
        polars.Expr
            Or a list, with one for each of several labels.
        """
        return self._aliased(self._polars(self._score_columns(columns)))

    def to_spark(self, columns: Any = None) -> Any:
        """Return a Spark column named ``prediction``, which is null for null or NaN.

        Parameters
        ----------
        columns : list of str
            The names of the score columns. By default, those that the rule remembers.

        Returns
        -------
        pyspark.sql.Column
            Or a list, with one for each of several labels.
        """
        cases = self._sql(get_dialect("spark"), self._score_columns(columns))
        with needs_extra("spark"):
            from pyspark.sql.functions import expr

        return self._aliased([expr(case) for case in cases])

    def to_dict(self) -> dict[str, Any]:
        """Return what the rule decides by, as strict JSON holds it."""
        return {"kind": self._kind, **written_fields(self)}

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

    # What a kind may replace.

    def __str__(self) -> str:
        return f"Decide each row by {self!r}."

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        """Undo `to_dict`, and raise a ValueError for anything else."""
        return cls(**read_fields(entry, cls))

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        """The same decisions under other names, for the columns and outcomes that it can rename."""
        return self

    @property
    def _cuts(self) -> Sequence[Any]:
        """Each `ThresholdRule` on its one score, if they alone make its decisions.

        Only then may it be counted from ranges of scores, without deciding every row.
        """
        return ()

    @property
    def _direction(self) -> str | None:
        """The side of its score that it tends to flag, or None if no one score ranks the rows."""
        return None

    @property
    def _scales(self) -> Sequence[Scale]:
        """What it knows of the scale that the scores of each output should have."""
        return [Scale(False)] * len(self._outputs)

    def _reachable(self) -> Array:
        """For each output, which outcomes any row could get."""
        return np.ones((len(self._outputs), len(self._outputs[0].outcomes)), bool)

    def _margins(self, scores: Array, extra_columns: Mapping[str, Any] = {}) -> Array:
        """Numbers that are above 0, or greatest, exactly where the rule says so."""
        chosen = np.column_stack(self._decide(np.atleast_2d(scores.T), extra_columns))
        if self._task == "multiclass":
            return np.asarray(chosen == np.arange(len(self._classes)), np.float64)
        margins = np.where(chosen == len(self._outputs[0].outcomes) - 1, 1.0, -1.0)
        return margins if self._task == "multilabel" else margins[:, 0]

    def _ranking(self) -> QueueRanking:
        """How its `_priorities` fill a fixed capacity, which is refused if it has none."""
        template = (
            "{top} cannot be used with a {}, which does not put all the rows in one order. Leave "
            "it out, or give a rule with one threshold or with costs."
        )
        raise InputError(Message(template, type(self).__name__))

    def _priorities(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> Array:
        """A number for each row, if it has a `_ranking`."""
        raise NotImplementedError

    def _parameters(self) -> list[list[str]]:
        """A table of what the rule's one sentence leaves out, if anything."""
        return []

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        """An expression for each output, from the names of the scores."""
        raise InputError(
            f"A {type(self).__name__} cannot be written as SQL. Use predict or to_polars."
        )

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        """An expression for each output, from the names of the scores."""
        return by_batches(self._decide, scores, with_columns(self)._needs, self._outputs)

    # What follows from the above.

    @property
    def _classes(self) -> Sequence[Label]:
        """The true classes of a rule with one output. Of two, the negative comes first."""
        outcomes = self._outputs[0].outcomes
        return outcomes if self._task == "multiclass" else (outcomes[0], outcomes[-1])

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

    def _predict(
        self, scores: Any, extra_columns: Mapping[str, Any], top: Any = None, per: Any = None
    ) -> Any:
        if is_scalar(scores):
            one = as_array(scores, "scores").reshape(1)
            return self._predict(one, extra_columns, top, per).tolist()[0]
        if capacity := Capacity.of(top, per):
            flagged = self._flags_within(capacity, scores, extra_columns, per)
            return label_array(self._classes).take(flagged)
        columns, outputs = self._given_scores(scores), self._outputs
        for scale, output in zip(self._scales, outputs, strict=True):
            own = columns[output.scores]
            numbers = own[0] if len(own) == 1 else np.transpose(own)
            reject_nan(numbers, "scores")
            scale.check_array(numbers)
        decided = zip(outputs, self._decide(columns, extra_columns), strict=True)
        labels = [label_array(output.outcomes).take(chosen) for output, chosen in decided]
        return labels[0] if outputs[0].subject is None else np.column_stack(labels)

    def _flags_within(
        self, capacity: Capacity, scores: Any, extra_columns: Mapping[str, Any], per: Any
    ) -> Array:
        ranking, columns = self._ranking(), self._given_scores(scores)
        check_paired({"scores": scores, "per": per})
        for column in columns:
            reject_nan(column, "scores")
        if self._needs.costs:  # a score's rank is the same on any scale, but a gain is not
            self._scales[0].check_array(columns[0])
        priorities = self._priorities(columns, extra_columns)
        queue = Queue.of(priorities, ranking, numbered_periods(per, priorities), capacity.top)
        warn(*capacity.tie_warnings(queue))
        return queue.flagged

    def _given_scores(self, scores: Any) -> Scores:
        """What `predict` was given, as columns."""
        needs = self._needs
        if list(needs.subjects) == [None]:
            held = scores if isinstance(scores, Mapping) else names_of(scores) or ()
            if needs.scores and needs.scores[0] in held:
                scores = scores[needs.scores[0]]
            if (images := as_images(scores)) is not None:
                raise InputError(
                    f"This rule takes one score per row, but scores has shape {images.shape}. Pass "
                    "one column, such as predict_proba(X)[:, 1]. For images, flatten the scores "
                    "and each cost or segment with .reshape(-1), and reshape the decisions."
                )
            return [as_number_column(scores, "scores")]
        names = needs.columns_of(scores)
        matrix = as_matrix(scores, "scores", len(needs.subjects), names)
        return in_own_types(matrix, column_types(scores, names))

    def _score_columns(self, given: Any) -> Sequence[str]:
        """The names that an export was given, or else those that the rule remembers."""
        needs = self._needs
        if list(needs.subjects) == [None]:
            name = (needs.scores or [None])[0] if given is None else given
            if not isinstance(name, str) or not name:
                raise InputError("Name the score column: this rule remembers none.")
            return [name]
        names, count = needs.scores if given is None else given, len(needs.subjects)
        if names is None or isinstance(names, str) or len(names) != count:
            found = "this rule remembers none" if names is None else f"{excerpt(names)} is not that"
            raise InputError(f"Name the {count} score columns, in a list: {found}.")
        return needs.in_order(names)

    def _aliased(self, expressions: Sequence[Any]) -> Any:
        named = [e.alias(out.name()) for e, out in zip(expressions, self._outputs, strict=True)]
        return named[0] if self._outputs[0].subject is None else named


RuleT = TypeVar("RuleT", bound=Rule)


def serialised(rule: Rule) -> bytes:
    document = {"format": FORMAT, "version": FORMAT_VERSION, **rule.to_dict()}
    if rule.tuned_for is not None:
        document["tuned_for"] = rule.tuned_for.to_dict()
    if rule._reference is not None:
        document["reference"] = plain(rule._reference)
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode()


def remembering(
    rule: RuleT, tuned_for: TunedFor | None, reference: tuple[Any, ...] | None
) -> RuleT:
    """An equal rule that remembers these, and nothing else."""
    rule = copy.copy(rule)
    vars(rule).update(_tuned_for=tuned_for, _reference=reference)
    return rule


def renamed(rule: Rule, outcomes: Outcomes = (), **names: Any) -> Any:
    """A copy that remembers other ``scores`` or ``labels`` columns, or has other outcomes."""
    own = [output.outcomes for output in rule._outputs]
    names = {role: None if given is None else tuple(given) for role, given in names.items()}
    changed = rule._renamed(rule._needs._replace(**names), outcomes or own)
    return remembering(changed, rule.tuned_for, rule._reference)


def with_columns(rule: RuleT, *, costs: Any = None, by: Any = None) -> RuleT:
    """The rule that takes its costs and its segments from these columns, or else from its own.

    A cost may be a number too. Every column that the rule reads must then have a name.
    """
    needs = rule._needs
    if not needs.costs:
        refuse_options("a rule that decides by the score alone", costs=costs)
    if "by" not in needs.categories:
        refuse_options("a rule that has no segments", by=by)
    given = {} if costs is None else given_costs(costs)
    if arrays := [role for role, cost in given.items() if not isinstance(cost, str | float)]:
        raise InputError(f"Give the name of the column for {listed(arrays)}, not its values.")
    wanted = needs._replace(costs={**needs.costs, **given})
    if by is not None:
        if not isinstance(by, str) or not by:
            raise InputError(Message("{by!s} must be a column's name, not {}.", excerpt(by)))
        segments = needs.categories["by"]._replace(name=by)
        wanted = wanted._replace(categories={**needs.categories, "by": segments})
    if unnamed := [role for role, cost in wanted.costs.items() if cost is None]:
        template = "This rule remembers no column for the cost {}. Name it with {costs}."
        raise InputError(Message(template, listed(unnamed)))
    if any(category.name is None for category in wanted.categories.values()):
        raise InputError(Message("This rule remembers no column of segments. Name it with {by}."))
    if wanted == needs:
        return rule
    changed = rule._renamed(wanted, [output.outcomes for output in rule._outputs])
    if changed._needs.extra_columns != wanted.extra_columns:
        raise InputError(
            f"This rule reads {listed(needs.extra_columns.values())}, and no other column in "
            "its place. Rename yours."
        )
    if _fixed_costs(wanted) == _fixed_costs(needs):
        return remembering(changed, rule.tuned_for, rule._reference)
    # With other costs it decides differently, so nothing that was expected of it holds.
    return remembering(changed, rule.tuned_for and rule.tuned_for._without_promises(), None)


def _fixed_costs(needs: Needs) -> dict[str, float]:
    return {role: cost for role, cost in needs.costs.items() if isinstance(cost, float)}


def sql_with_stand_ins(rule: Rule, dialect: str) -> str:
    """The rule as SQL to show, with a made-up name for each column that has none."""
    needs = rule._needs
    costs = {role: f"{role}_cost" for role, cost in needs.costs.items() if cost is None}
    unnamed = any(category.name is None for category in needs.categories.values())
    rule = with_columns(rule, costs=costs or None, by="segment" if unnamed else None)
    scores = needs.scores or needs.score_names("score")
    return rule.to_sql(scores[0] if list(needs.subjects) == [None] else scores, dialect=dialect)


def column_types(frame: Any, names: Sequence[str] | None) -> list[np.dtype[Any]]:
    """The type of each column that `as_matrix` would read from a frame. A matrix gives none."""
    own = list(getattr(frame, "column_names", getattr(frame, "columns", ())))
    chosen = names if names and set(names) <= set(own) else own
    if len(set(own)) < len(own):
        return []
    return [as_array(frame[name], "scores").dtype for name in chosen]


def in_own_types(matrix: Array, dtypes: Sequence[np.dtype[Any]]) -> Scores:
    """A matrix's columns, with floats as narrow as they came, since a cut is rounded to that."""
    narrow = [dtype.kind == "f" and dtype.itemsize < matrix.itemsize for dtype in dtypes]
    if not any(narrow):
        return matrix.T
    each = zip(matrix.T, dtypes, narrow, strict=True)
    return [column.astype(dtype) if was_widened else column for column, dtype, was_widened in each]
