"""How each SQL dialect writes names, values and the test for a missing score."""

import math
import sys
from dataclasses import dataclass

from phicut._errors import InputError, check_choice
from phicut._labels import Label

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

    def name(self, column: str) -> str:
        opening, closing = self.quotes[0], self.quotes[1]
        if self.backslash_names:
            return opening + _escape(column, closing) + closing
        return opening + _printable(column).replace(closing, closing * 2) + closing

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

    def is_missing(self, score: str) -> str:
        return f"{score} IS NULL" + (f" OR {self.nan_test.format(score)}" if self.nan_test else "")

    def compare(self, score: str, direction: str, threshold: float | None) -> str:
        beyond, outward = (">", 1) if direction == "higher" else ("<", -1)
        if threshold is None:
            return "1 = 0"
        if threshold == -outward * math.inf:
            return "1 = 1"
        if math.isinf(threshold):
            # Not every dialect can spell infinity.
            return f"{score} {beyond} {outward * sys.float_info.max!r}"
        return f"{score} {beyond}= {self.number(threshold)}"


class _MySql(Dialect):
    def literal(self, value: Label) -> str:
        # Whether a backslash escapes depends on the server's sql_mode; hex reads alike in all.
        if isinstance(value, str) and "\\" in value:
            return f"CONVERT(X'{value.encode().hex()}' USING utf8mb4)"
        return super().literal(value)


DIALECTS = {
    "ansi": Dialect(nan_test=_PORTABLE_NAN),
    "bigquery": Dialect("``", "IS_NAN({0})", backslash_strings=True, backslash_names=True),
    "duckdb": Dialect(nan_test="isnan({0})"),
    "mysql": _MySql("``"),
    "postgres": Dialect(nan_test="{0} = CAST('NaN' AS DOUBLE PRECISION)"),
    "snowflake": Dialect(nan_test="{0} = CAST('NaN' AS DOUBLE)", backslash_strings=True),
    "spark": Dialect("``", "isnan({0})", backslash_strings=True),
    # SQLite takes an unknown double-quoted name for a string, and may misround the
    # shortest spelling of a double.
    "sqlite": Dialect("``", booleans=("0", "1"), float_format=".18g"),
    "sqlserver": Dialect("[]", booleans=("0", "1"), text_prefix="N"),
}
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver"}


def get_dialect(name: str) -> Dialect:
    folded = str(name).casefold()
    folded = _ALIASES.get(folded, folded)
    check_choice("SQL dialect", folded, DIALECTS)
    return DIALECTS[folded]


def _escape(text: str, quote: str) -> str:
    escapes = {"\\": "\\\\", quote: "\\" + quote, "\n": "\\n", "\r": "\\r"}
    return _printable(text).translate(str.maketrans(escapes))


def _printable(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Remove it.")
    return text
