"""How each SQL dialect writes names, values and the test for a missing score."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from phicut._errors import InputError, check_choice
from phicut._labels import SPACES, Label
from phicut._rules.entries import label_literals, storable

# IEEE engines hold NaN unequal to itself; others put it above every number, negated or not.
_PORTABLE_NAN = "{0} <> {0} OR ({0} > 0 AND {0} * -1e0 > 0)"


@dataclass(frozen=True)
class Dialect:
    quotes: str = '""'
    nan_test: str = ""
    backslash_strings: bool = False
    backslash_names: bool = False
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    text_prefix: str = ""
    float_format: str = ""
    double_format: str = "CAST({} AS DOUBLE PRECISION)"
    text_format: str = "CAST({} AS VARCHAR(4000))"
    collation: str = ""  # under which texts are equal only if their characters are
    moment_format: str = "CAST({} AS TIMESTAMP)"
    moment_literal: str = "TIMESTAMP {}"
    # Whether a column is of float32, if that can be told. A decimal takes on a float's type,
    # and then differs from the second term, which is 0.1 as a double.
    float32_test: str = "COALESCE(0.1, {0}) <> {1}"

    def name(self, column: str) -> str:
        opening, closing = self.quotes[0], self.quotes[1]
        if self.backslash_names:
            return opening + _escape(column, closing) + closing
        return opening + _printable(column).replace(closing, closing * 2) + closing

    def literals(self, labels: Sequence[Label]) -> list[str]:
        """The outcomes of one CASE, which must share a type: text, unless all are numbers."""
        stored = list(map(storable, labels))
        numbers = all(type(label) in (int, float) for label in stored)
        return list(map(self.literal, stored if numbers else label_literals(stored)))

    def literal(self, value: Label) -> str:
        if isinstance(value, bool):
            return self.booleans[value]
        if not isinstance(value, str):
            return repr(value)
        body = _escape(value, "'") if self.backslash_strings else value.replace("'", "''")
        return f"{self.text_prefix}'{_printable(body)}'"

    def number(self, value: float) -> str:
        if isinstance(value, int):
            return str(value)
        # With an exponent a literal is a double; without one it is a decimal, which some
        # engines round to a REAL column's precision.
        text = format(value, self.float_format)
        return text if "e" in text else text + "e0"

    def double(self, term: str) -> str:
        return self.double_format.format(term)

    def as_text(self, term: str, *, trimmed: bool) -> str:
        text = self.text_format.format(term)
        if trimmed:  # as `plain_text` does. Not every dialect has TRANSLATE.
            for space in SPACES:
                text = f"REPLACE({text}, {self.literal(space)}, ' ')"
            text = f"TRIM({text})"
        return f"({text} COLLATE {self.collation})" if self.collation else text

    def is_among(self, term: str, lowered: Sequence[str]) -> str:
        """Whether it reads as one of these texts, whatever its case and padding."""
        text = self.as_text(term, trimmed=True)
        # Some databases lower only the letters of ASCII.
        for letter in sorted({c for c in "".join(lowered) if not c.isascii()}):
            if letter != (capital := letter.upper()) and len(capital) == 1:
                text = f"REPLACE({text}, {self.literal(capital)}, {self.literal(letter)})"
        literals = (self.literal(each) if each else "''" for each in lowered)
        return f"LOWER({text}) IN ({', '.join(literals)})"

    def as_moment(self, term: str) -> str:
        return self.moment_format.format(term)

    def moment(self, value: datetime) -> str:
        return self.moment_literal.format(f"'{value}'")

    def is_missing(self, score: str) -> str:
        return f"{score} IS NULL" + (f" OR {self.nan_test.format(score)}" if self.nan_test else "")

    def case(
        self, missing: Sequence[str], conditions: Sequence[str], labels: Sequence[Label]
    ) -> str:
        """NULL if anything is missing, or else the label of the first condition that holds.

        The last label has no condition.
        """
        *first, last = self.literals(labels)
        cases = (f"WHEN {c} THEN {label}" for c, label in zip(conditions, first, strict=True))
        return f"CASE WHEN {' OR '.join(missing)} THEN NULL {' '.join(cases)} ELSE {last} END"

    def compare(self, score: str, direction: str, threshold: float | None) -> str:
        beyond, outward = (">", 1) if direction == "higher" else ("<", -1)
        if threshold is None:
            return "1 = 0"
        if threshold == -outward * math.inf:
            return "1 = 1"
        if math.isinf(threshold):
            # Not every dialect can spell infinity.
            largest = replace(self, float_format="").number(outward * sys.float_info.max)
            return f"{score} {beyond} {largest}"
        return f"{score} {beyond}= {self.number(threshold)}"

    def except_float32(self, condition: str, score: str, value: float, *, flagged: bool) -> str:
        """The condition, with the other answer for one float32: that nearest to the threshold."""
        if not self.float32_test:
            return condition
        narrow = self.float32_test.format(score, self.number(0.1))
        equal = f"{score} = {self.number(value)} AND {narrow}"
        return f"{condition} {'OR' if flagged else 'AND NOT'} ({equal})"


class _MySql(Dialect):
    def literal(self, value: Label) -> str:
        # Whether a backslash escapes depends on the server's sql_mode; hex reads alike in all.
        if isinstance(value, str) and "\\" in value:
            return f"CONVERT(X'{value.encode().hex()}' USING utf8mb4)"
        return super().literal(value)


class _Oracle(Dialect):
    def name(self, column: str) -> str:
        if '"' in column:
            raise InputError(f"Oracle allows no double quote in the name {column!r}. Rename it.")
        return super().name(column)

    def literal(self, value: Label) -> str:
        if value == "":
            raise InputError("Oracle takes empty text for NULL. Give that label another name.")
        return super().literal(value)

    def number(self, value: float) -> str:
        if isinstance(value, int):
            return str(value)
        if value == 0 or 1e-100 < abs(value) < 1e100:
            return f"CAST({super().number(value)} AS BINARY_DOUBLE)"
        # A literal is a NUMBER, whose range is narrower. Text has no point, which varies by locale.
        digits, exponent = f"{value:.16e}".split("e")
        return f"TO_BINARY_DOUBLE('{digits.replace('.', '')}e{int(exponent) - 16}')"


class _Sqlite(Dialect):
    def is_among(self, term: str, lowered: Sequence[str]) -> str:
        """By patterns, since its parser cannot hold many nested calls within many brackets."""

        def pattern(letter: str) -> str:
            if letter == " ":
                return f"[ {SPACES}]"
            cases = letter + letter.upper() if len(letter.upper()) == 1 else letter
            return f"[{cases}]" if letter.isalpha() or letter in "*?[" else letter

        text = f"TRIM({term}, {self.literal(' ' + SPACES)})"
        patterns = ("".join(map(pattern, each)) for each in lowered)
        return " OR ".join(f"{text} GLOB {self.literal(each)}" for each in patterns)


class _SqlServer(Dialect):
    """It holds no number between 0 and the least normal double, and reads such a literal as 0."""

    def number(self, value: float) -> str:
        least = math.copysign(sys.float_info.min, value)
        return super().number(least if _is_subnormal(value) else value)

    def compare(self, score: str, direction: str, threshold: float | None) -> str:
        if threshold is None or not _is_subnormal(threshold):
            return super().compare(score, direction, threshold)
        flags_zero = (threshold < 0) == (direction == "higher")
        return f"{score} {'>' if direction == 'higher' else '<'}{'=' if flags_zero else ''} 0"


_POSTGRES_NAN = "{0} = CAST('NaN' AS DOUBLE PRECISION)"
_SPARK = Dialect(
    "``",
    "isnan({0})",
    backslash_strings=True,
    double_format="CAST({} AS DOUBLE)",
    text_format="CAST({} AS STRING)",
    float32_test="typeof({}) = 'float'",
)
_TRINO = Dialect(
    nan_test="is_nan({0})",
    moment_format="CAST({} AS TIMESTAMP(6))",
    float32_test="typeof({}) = 'real'",
)

DIALECTS = {
    "ansi": Dialect(nan_test=_PORTABLE_NAN),
    "athena": _TRINO,
    "bigquery": Dialect(
        "``",
        "IS_NAN({0})",
        backslash_strings=True,
        backslash_names=True,
        double_format="CAST({} AS FLOAT64)",
        float32_test="",
        text_format="CAST({} AS STRING)",
    ),
    "clickhouse": Dialect(
        "``",
        "isNaN(toFloat64({0}))",
        backslash_strings=True,
        backslash_names=True,
        double_format="toFloat64({})",
        text_format="toString({})",
        float32_test="toTypeName({}) LIKE '%Float32%'",
        moment_format="toDateTime64({}, 6)",
        moment_literal="toDateTime64({}, 6)",
    ),
    "databricks": _SPARK,
    "duckdb": Dialect(nan_test="isnan({0})", collation='"C"', float32_test="typeof({}) = 'FLOAT'"),
    "mysql": _MySql(
        "``",
        double_format="({} + 0e0)",
        text_format="CONVERT({} USING utf8mb4)",
        collation="utf8mb4_bin",
        float32_test="",
        moment_format="CAST({} AS DATETIME(6))",
    ),
    "oracle": _Oracle(
        nan_test=_PORTABLE_NAN, booleans=("0", "1"), double_format="CAST({} AS BINARY_DOUBLE)"
    ),
    "postgres": Dialect(
        nan_test=_POSTGRES_NAN, collation='"C"', float32_test="pg_typeof({})::text = 'real'"
    ),
    "redshift": Dialect(nan_test=_POSTGRES_NAN, backslash_strings=True),
    "snowflake": Dialect(
        nan_test="{0} = CAST('NaN' AS DOUBLE)", backslash_strings=True, float32_test=""
    ),
    "spark": _SPARK,
    # SQLite takes an unknown double-quoted name for a string, and may misround the
    # shortest spelling of a double.
    "sqlite": _Sqlite(
        "``",
        booleans=("0", "1"),
        float_format=".18g",
        collation="BINARY",
        moment_format="julianday({})",
        moment_literal="julianday({})",
        float32_test="",
    ),
    "sqlserver": _SqlServer(
        "[]",
        booleans=("0", "1"),
        text_prefix="N",
        text_format="CAST({} AS NVARCHAR(4000))",
        collation="Latin1_General_BIN2",
        moment_format="CAST({} AS DATETIME2)",
        moment_literal="CAST({} AS DATETIME2)",
    ),
    "trino": _TRINO,
}
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver", "tsql": "sqlserver"}


def get_dialect(name: str) -> Dialect:
    folded = str(name).casefold()
    folded = _ALIASES.get(folded, folded)
    check_choice("SQL dialect", folded, DIALECTS)
    return DIALECTS[folded]


def _is_subnormal(value: float) -> bool:
    return 0 < abs(value) < sys.float_info.min


def _escape(text: str, quote: str) -> str:
    escapes = {"\\": "\\\\", quote: "\\" + quote, "\n": "\\n", "\r": "\\r"}
    return _printable(text).translate(str.maketrans(escapes))


def _printable(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Remove it.")
    return text
