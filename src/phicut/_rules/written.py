"""The rule that is written as comparisons, such as ``crp>=90 or fever==yes``."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from phicut._arrays import (
    Array,
    as_array,
    as_number_column,
    check_lengths,
    check_paired,
    is_scalar,
    names_of,
    refuse_rows,
)
from phicut._errors import InputError, excerpt, listed, unknown, warn
from phicut._label_sets import positive_class
from phicut._labels import Label, factorised_segments, label_array, native
from phicut._rules.base import Outcomes, Rule, Scores
from phicut._rules.capacity import Capacity
from phicut._rules.conditions import (
    TRUE,
    UNKNOWN,
    Comparison,
    Condition,
    Equality,
    Inequality,
    as_text,
    category_key,
    combined,
    comparisons,
)
from phicut._rules.expressions import polars_case
from phicut._rules.grammar import Parser
from phicut._rules.needs import Category, NamedValues, Needs, Output
from phicut._rules.spellings import is_mistaken, other_spellings
from phicut._rules.sql import Dialect

if TYPE_CHECKING:
    import polars as pl

_FEWEST_ROWS = 10  # fewer may well lack a value


@dataclass(frozen=True)
class WrittenRule(Rule):
    """Flags the rows that meet a condition on their columns. `parse_rule` makes one.

    A value matches whatever its case and padding, and ``1`` matches ``1.0`` and ``"01"``. A missing
    cell leaves a row undecided unless the other comparisons settle it.

    Parameters
    ----------
    condition : str
        As in `parse_rule`.
    positive, negative, label_column
        As in `ThresholdRule`.

    Examples
    --------
    >>> print(WrittenRule("crp>=90 or age>62 and fever==yes", "admit", "discharge"))
    Predict admit when crp >= 90 or (age > 62 and fever == yes); otherwise discharge.
    """

    _kind = "written"

    condition: str = field(compare=False)
    positive: Label = 1
    negative: Label = 0
    label_column: str | None = field(default=None, compare=False)
    _parsed: Condition = field(init=False, repr=False)

    def __post_init__(self) -> None:
        labels = {"positive": positive_class(self.positive), "negative": native(self.negative)}
        vars(self).update(labels, _parsed=Parser(self.condition).condition())
        if self.positive == self.negative:
            raise InputError(
                f"Both of the rule's labels are {excerpt(self.positive)}. "
                "Name the positive one and the negative one."
            )

    def __str__(self) -> str:
        return f"Predict {self.positive} when {as_text(self._parsed)}; otherwise {self.negative}."

    def predict(self, scores: Any, *, top: int | None = None, per: Any = None) -> Any:
        """Return one of the two labels for each row. A row that is left undecided is an error.

        Parameters
        ----------
        scores : frame, mapping or array-like
            The rule's columns, by name. An array has them in the order in which they are written.
            A mapping may hold the values of one row.
        top, per
            They are refused, since the rule does not put the rows in one order.

        Returns
        -------
        ndarray of shape (n,), or one label
        """
        if Capacity.of(top, per):
            self._ranking()
        given = self._columns_in(scores)
        if all(own is None or is_scalar(own) for own in given.values()):
            return self.predict({name: [own] for name, own in given.items()}).tolist()[0]
        check_paired({repr(name): own for name, own in given.items()})
        numbers = [as_number_column(given[name], f"Column {name!r}") for name in self._numeric]
        categories = {role: given[name] for role, name in self._needs.extra_columns.items()}
        coded = {r: factorised_segments(own, r) for r, own in categories.items()}
        lengths = {role: codes for role, (codes, _) in coded.items()}
        check_lengths({**dict(zip(map(repr, self._numeric), numbers, strict=True)), **lengths})
        truth = self._truth(numbers, categories)
        held = {role: held_values(*own) for role, own in coded.items()}
        self._check_values({role: _levels(own) for role, own in categories.items()}, strict=True)
        if (warnings := self._check_values(held)) and len(truth) >= _FEWEST_ROWS:
            warn(*warnings)
        remedy = "Drop or fill those rows, or use to_polars, which gives them null."
        refuse_rows(truth == UNKNOWN, "A value that the rule needs is missing", remedy)
        return label_array(self._classes).take(truth == TRUE)

    @cached_property
    def _comparisons(self) -> list[Comparison]:
        return list(comparisons(self._parsed))

    @cached_property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys(each.column for each in self._comparisons))

    @cached_property
    def _numeric(self) -> tuple[str, ...]:
        return tuple({c.column: None for c in self._comparisons if isinstance(c, Inequality)})

    @cached_property
    def _equalities(self) -> list[Equality]:
        return [each for each in self._comparisons if isinstance(each, Equality)]

    @property
    def _needs(self) -> Needs:
        values: dict[str, list[str]] = {}
        for each in self._equalities:
            values.setdefault(each.column, []).append(each.value)
        categories = {_role(n): Category(n, named=NamedValues(own)) for n, own in values.items()}
        return Needs(self._numeric, self._numeric, [self.label_column], categories)

    @property
    def _outputs(self) -> list[Output]:
        return [Output((self.negative, self.positive))]

    def _decide(self, scores: Scores, extra_columns: Mapping[str, Any] = {}) -> list[Array]:
        return [self._truth(scores, extra_columns) == TRUE]

    def _truth(
        self, scores: Scores, extra_columns: Mapping[str, Any], sides: Sequence[Array | None] = ()
    ) -> Array:
        """`TRUE`, `FALSE` or `UNKNOWN` for each row, any of whose cells may be missing.

        ``sides`` say which scores lie anywhere below (-1) or above (1) a detection limit.
        """

        def truth_of(part: Comparison) -> Array:
            if isinstance(part, Equality):
                return part.truth(extra_columns[_role(part.column)])
            at = self._numeric.index(part.column)
            truth = part.truth(scores[at])
            if sides and (side := sides[at]) is not None:
                far_is_flagged = side == part.cut._direction_sign
                truth[(side != 0) & (far_is_flagged != (truth == TRUE))] = UNKNOWN
            return truth

        return np.asarray(combined(self._parsed, truth_of, np.minimum, np.maximum))

    def _columns_in(self, given: Any) -> dict[str, Any]:
        """Each column that it reads, from a frame or a mapping by name, or else by position."""
        wanted = self._columns
        if names := list(given) if isinstance(given, Mapping) else names_of(given):
            for name in (name for name in wanted if name not in names):
                raise unknown("column", name, list(map(str, names)))
            return {name: given[name] for name in wanted}
        if len(wanted) == 1:
            return {wanted[0]: given}
        matrix = as_array(given, "scores")
        if matrix.ndim != 2 or matrix.shape[1] != len(wanted):
            raise InputError(f"This rule reads the columns {listed(wanted)}. Give a frame of them.")
        return dict(zip(wanted, matrix.T, strict=True))

    def _check_stand_ins(self, given: Sequence[Any], available: Collection[Any]) -> None:
        """Another column may be read for one of its own only if the data lack that."""
        for own, other in zip(self._numeric, given, strict=False):
            if isinstance(other, str) and other != own and own in available:
                raise InputError(
                    f"The rule names the column {own!r}, so {other!r} cannot be read in its place. "
                    "Name no score, or write the rule with that column."
                )

    def _check_values(
        self, held: Mapping[str, Collection[Label]], *, strict: bool = False
    ) -> list[str]:
        """Stop at a value that its column never holds. ``held`` has each role's distinct cells.

        A batch may lack a value by chance, so unless it is ``strict`` that is only a warning,
        provided that the value could be one of the column's.
        """
        warnings = []
        for each in self._equalities:
            cells = {category_key(cell): cell for cell in held[_role(each.column)]}
            cells.pop(None, None)
            if not cells:
                continue
            if any(map(each.matches, cells)):
                named = {own.key for own in self._equalities if own.column == each.column}
                if others := other_spellings(each.key, set(cells)) - named:
                    raise InputError(
                        f"The rule has {each}, and column {each.column!r} also holds "
                        f"{listed(sorted((cells[key] for key in others), key=str))}, which would "
                        "count as another value. Spell them alike, or name each in the rule."
                    )
                continue
            told = (
                f"The rule has {each}, but column {each.column!r} never holds {each.value!r}: it "
                f"holds {listed(sorted(cells.values(), key=str))}."
            )
            if strict or is_mistaken(each.key, set(cells)):
                raise InputError(f"{told} Spell them alike, or leave that comparison out.")
            warnings.append(f"{told} Check that they are spelled alike.")
        return warnings

    def _renamed(self, needs: Needs, outcomes: Outcomes) -> Self:
        negative, positive = outcomes[0]
        return replace(self, positive=positive, negative=negative, label_column=needs.labels[0])

    def _sql(self, sql: Dialect, scores: Sequence[str]) -> list[str]:
        names = dict(zip(self._numeric, scores, strict=True))
        holds = as_text(self._parsed, lambda part: part.sql(sql, names), str.upper)
        positive, negative = sql.literals([self.positive, self.negative])
        return [f"CASE WHEN {holds} THEN {positive}\n  WHEN NOT ({holds}) THEN {negative} END"]

    def _polars(self, scores: Sequence[str]) -> "list[pl.Expr]":
        names = dict(zip(self._numeric, scores, strict=True))
        holds = combined(self._parsed, lambda part: part.polars(names))
        return [polars_case([holds], (self.positive, self.negative))]


def held_values(codes: Array, values: Sequence[Label]) -> list[Label]:
    """Those that some row has."""
    return [values[at] for at in np.unique(codes)]


def _levels(column: Any) -> list[Label]:
    """Those of a Polars Enum, which can hold no other value."""
    kind: Any = getattr(column, "dtype", None)
    return kind.categories.to_list() if type(kind).__name__ == "Enum" else []


def _role(column: str) -> str:
    return f"column {column!r}"
