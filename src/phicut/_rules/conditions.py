"""The parts of a written rule: comparisons, joined by ``and`` and ``or``.

Each is true, false or unknown for a row, by Kleene's logic, which is also that of SQL and Polars.
"""

import functools
import operator
import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from phicut._arrays import Array, is_missing, missing_numbers
from phicut._labels import Codes, Label, factorised_segments, loose_key
from phicut._rules.expressions import polars_column
from phicut._rules.segment_values import simplified
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule

if TYPE_CHECKING:
    import polars as pl

FALSE, UNKNOWN, TRUE = range(3)  # in this order, "and" is the least and "or" the greatest
WORD = r"""[^\s()<>=!≥≤≠,&|"'`]+"""  # a name or a value that needs no quotes
KEYWORDS = "and", "or", "not"
_BLANKS = "", "nan"  # text that is no value. A database spells a NaN so.


def quoted(text: str, *, always: bool = False) -> str:
    plain = re.fullmatch(WORD, text) and text.casefold() not in KEYWORDS
    return text if plain and not always else '"' + text.replace('"', '""') + '"'


def category_key(cell: Any) -> Label:
    """Equal for cells that people type alike, and None for a missing one."""
    if is_missing(cell):
        return None
    value = simplified(cell)
    key = loose_key(value if isinstance(value, int | float) else str(value))
    return None if key in _BLANKS else key


@dataclass(frozen=True)
class Inequality:
    """Such as ``crp>=90``. It decides just as that `ThresholdRule` does."""

    cut: ThresholdRule

    @property
    def column(self) -> str:
        return str(self.cut.score_column)

    def __str__(self) -> str:
        return " ".join([quoted(self.column), *self.cut._comparison()])

    def truth(self, numbers: Array) -> Array:
        known = np.where(self.cut._flags(np.asarray(numbers)), TRUE, FALSE)
        return np.where(missing_numbers(numbers), UNKNOWN, known).astype(np.int8)

    def sql(self, sql: Dialect, names: Mapping[str, str]) -> str:
        column = sql.name(names[self.column])
        return (
            sql.case([sql.is_missing(column)], [self.cut._condition(sql, column)], (1, 0)) + " = 1"
        )

    def polars(self, names: Mapping[str, str]) -> "pl.Expr":
        return self.cut._polars_flags(names[self.column])


@dataclass(frozen=True)
class Equality:
    """Such as ``fever==yes`` or, if it is ``negated``, ``fever!=yes``."""

    column: str
    value: str = field(compare=False)  # as it was written
    negated: bool = False
    in_quotes: bool = field(default=False, compare=False)  # so SQL takes a number for text
    key: Label = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(key=category_key(self.value))

    def __str__(self) -> str:
        value = quoted(self.value, always=self.in_quotes)
        return f"{quoted(self.column)} {'!=' if self.negated else '=='} {value}"

    @functools.cached_property
    def _codes(self) -> Codes:
        return Codes([self.key])

    @functools.cached_property
    def _keys(self) -> list[Any]:
        """A fraction may have been stored as a float32."""
        if isinstance(self.key, float) and 2**-126 < abs(self.key) < 2**23:
            return list(dict.fromkeys([self.key, float(np.float32(self.key))]))
        return [self.key]

    def matches(self, key: Label) -> bool:
        return key in self._keys or self._codes.find(key) is not None

    def truth(self, cells: Any) -> Array:
        codes, values = factorised_segments(cells, f"Column {self.column!r}")
        each = [
            UNKNOWN if key is None else TRUE if self.matches(key) != self.negated else FALSE
            for key in map(category_key, values)
        ]
        return np.asarray(np.array(each, np.int8)[codes])

    def sql(self, sql: Dialect, names: Mapping[str, str]) -> str:
        column = sql.name(self.column)
        if type(self.key) in (int, float) and not self.in_quotes:
            missing = sql.is_missing(column)
            equal = f"{column} IN ({', '.join(map(sql.number, self._keys))})"
        else:
            missing = f"{column} IS NULL OR {sql.is_among(column, _BLANKS)}"
            equal = sql.is_among(column, self._spellings())
        return f"{sql.case([missing], [equal], (1, 0))} = {int(not self.negated)}"

    def _spellings(self) -> list[str]:
        """How a database may spell the value, in lower case."""
        texts = [str(self.key).lower(), self.value.strip().lower()]
        texts += [unicodedata.normalize("NFD", text) for text in texts]
        for number in [self.key] if isinstance(self.key, int) else self._codes.padded:
            texts += f"{number:d}", f"{number:d}.0"
        return list(dict.fromkeys(texts))

    def polars(self, names: Mapping[str, str]) -> "pl.Expr":
        import polars as pl

        truth = polars_column(self.column).map_batches(self._series, pl.Int8, is_elementwise=True)
        return pl.when(truth != UNKNOWN).then(truth == TRUE)

    def _series(self, cells: "pl.Series") -> "pl.Series":
        import polars as pl

        return pl.Series(self.truth(cells))


Comparison = Inequality | Equality


@dataclass(frozen=True, eq=False)
class Junction:
    """Conditions that are joined by one word. Their order makes no difference."""

    word: str  # "and" or "or"
    parts: tuple["Condition", ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Junction) and (other.word, {*other.parts}) == (
            self.word,
            {*self.parts},
        )

    def __hash__(self) -> int:
        return hash((self.word, frozenset(self.parts)))


Condition = Comparison | Junction


def junction_of(word: str, parts: list[Condition]) -> Condition:
    flat: list[Condition] = []
    for part in parts:
        flat += part.parts if isinstance(part, Junction) and part.word == word else [part]
    return flat[0] if len(flat) == 1 else Junction(word, tuple(flat))


def comparisons(condition: Condition) -> Iterator[Comparison]:
    if isinstance(condition, Junction):
        for part in condition.parts:
            yield from comparisons(part)
    else:
        yield condition


def combined(
    condition: Condition,
    value_of: Callable[[Comparison], Any],
    both: Callable[[Any, Any], Any] = operator.and_,
    either: Callable[[Any, Any], Any] = operator.or_,
) -> Any:
    """The condition's value, from that of each comparison."""
    if not isinstance(condition, Junction):
        return value_of(condition)
    parts = (combined(part, value_of, both, either) for part in condition.parts)
    return functools.reduce(both if condition.word == "and" else either, parts)


def as_text(
    condition: Condition,
    text_of: Callable[[Comparison], str] = str,
    spell_word: Callable[[str], str] = str,
) -> str:
    """With brackets wherever ``and`` meets ``or``."""
    if not isinstance(condition, Junction):
        return text_of(condition)
    parts = (
        ("({})" if isinstance(part, Junction) else "{}").format(as_text(part, text_of, spell_word))
        for part in condition.parts
    )
    return f" {spell_word(condition.word)} ".join(parts)
