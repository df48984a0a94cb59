"""Numbers as people write them: decimal commas, thousands marks, units and limits."""

import re
from collections.abc import Iterable

import polars as pl

from phicut._data.table import ReadOptions

# A column with fewer numbers or dates than this is text. In one with more, the rest are mistakes.
MOSTLY = 0.9
MISSING = ("na", "n/a", "nan", "null", "#n/a", "#na", "<na>", "<null>", "?", "\\n")
# Each of these could be a class's name, but not a number.
_MISSING_NUMBER = ("none", "missing", "nil", "-nan", ".", "-", "--", "–", "—")
_SPACERS = " \u00a0\u202f\u2009'\u2019"


def _form(decimal: str) -> str:
    point, other = (r"\.", ",") if decimal == "." else (",", ".")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_SPACERS}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:e[+-]?[0-9]+)?"
    return rf"(?i)^[+\-\u2212]?(?:{digits}\s?%?|inf|infinity)$"


FORMS = {mark: _form(mark) for mark in ".,"}
_MATCHERS = {mark: re.compile(form).match for mark, form in FORMS.items()}

_CURRENCY = (
    r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|NZD|INR|BRL|[SDN][EKO]K|PLN|Rs\.?|kr\.?"
)
_UNIT = (
    r"[\p{L}\p{Sc}°%‰/]+[²³23.]?(?: \p{L}{1,3})?"  # kg, m², mm Hg
    r"|[\p{L}×*]*(?:10[\^*E])?[0-9\p{L}]*/[\p{L}0-9./^²³]+"  # 10^9/L, mL/min/1.73m2
)
_QUANTITY = (
    r"^(?P<star>\*)?(?P<limit>[<>]=?|[≤≥⩽⩾≦≧])?\s*(?P<sign>[+\-\u2212(])?"
    rf"(?:(?P<before>{_CURRENCY})\s*)?"
    rf"(?P<digits>[+\-\u2212]?[.,]?[0-9]+(?:[.,{_SPACERS}][0-9]+)*\.?(?:[eE][+-]?[0-9]+)?)"
    rf"(?:\s+(?P<spaced>{_UNIT})|(?P<joined>[\p{{L}}\p{{Sc}}°%‰/]+[²³23]?))?(?P<close>\))?$"
)


def is_number(cell: str) -> bool:
    return any(matches(cell.strip()) for matches in _MATCHERS.values())


def is_blank(cell: str) -> bool:
    return cell.strip().casefold() in ("", *MISSING, *_MISSING_NUMBER)


def evident_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some cells can be read only with it and none only with the other."""
    fits = {tuple(m for m, matches in _MATCHERS.items() if matches(c.strip())) for c in cells}
    marks = [marks[0] for marks in fits if len(marks) == 1]
    return marks[0] if len(marks) == 1 else None


def trimmed(cells: pl.Series, options: ReadOptions, *, numeric: bool = False) -> pl.Series:
    """Text with no padding, and null for each spelling of missing."""
    usual = MISSING + _MISSING_NUMBER if numeric else MISSING
    spellings = usual if options.missing is None else [m.strip().lower() for m in options.missing]
    cell = pl.first().cast(pl.String).str.strip_chars()
    known = pl.when(~cell.str.to_lowercase().is_in(["", *spellings])).then(cell)
    return cells.alias("cell").to_frame().select(known).to_series()


def fits(cells: pl.Series, mark: str) -> pl.Series:
    return cells.str.contains(FORMS[mark])


def fits_either(cells: pl.Series) -> pl.Series:
    return fits(cells, ".") | fits(cells, ",")


def taken_apart(cells: pl.Series) -> pl.DataFrame:
    """Split cells such as ``<15 ng/mL`` or ``-$1,200``. Any other stays whole, as the ``number``.

    A percentage keeps its sign. ``side`` is -1 below a limit and 1 above it, ``strict`` says
    that the limit itself is ruled out, and ``key`` is equal for spellings of one ``unit``.
    """
    parts = cells.str.extract_groups(_QUANTITY).struct.unnest().with_columns(cell=cells)
    limit, sign, before = pl.col("limit"), pl.col("sign").fill_null(""), pl.col("before")
    unit = pl.concat_str(before, "spaced", "joined", ignore_nulls=True)
    # Accountants put a negative sum of money in brackets.
    bracketed = (sign == "(") & unit.str.contains(_CURRENCY)
    sound = pl.col("digits").is_not_null() & pl.when(pl.col("close").is_null()).then(
        sign != "("
    ).otherwise(bracketed)
    percent = pl.when(unit == "%").then(pl.lit("%")).otherwise(pl.lit(""))
    number = pl.concat_str(sign.replace("(", "-"), "digits", percent)
    side = pl.when(limit.str.contains("[<≤⩽≦]")).then(-1).when(limit.is_not_null()).then(1)
    found = parts.select(
        number=pl.when(sound).then(number).otherwise("cell"),
        unit=pl.when(sound).then(unit).otherwise(pl.lit("")),
        side=side.otherwise(0).cast(pl.Int8),
        strict=limit.is_in(["<", ">"]).fill_null(False),
        starred=pl.col("star").is_not_null(),
    )
    return found.with_columns(key=_unit_keys(found["unit"]))


def unit_key(unit: str) -> str:
    return str(_unit_keys(pl.Series([unit]))[0])


def _unit_keys(units: pl.Series) -> pl.Series:
    """Without case, spaces, or the s of a plural."""
    plain = units.str.to_lowercase().str.replace_all("[µμ]", "u").str.replace_all("[ .]", "")
    return plain.str.replace(r"^(\p{L}{2,})s$", "${1}")


def parse(cells: pl.Series, mark: str) -> pl.Series:
    """Read cells that fit this mark. Whole numbers too long for a float stay whole."""
    other = "," if mark == "." else "."
    bare = cells.str.replace_all(rf"[{other}{_SPACERS}\s+]", "").str.replace(",", ".", literal=True)
    bare = bare.str.replace("\u2212", "-", literal=True)
    if not bare.str.ends_with("%").any():
        return long_integers(bare, bare.cast(pl.Float64))
    # Moving the exponent gives 12.3% the very float of 0.123, which dividing would not.
    shifted = bare.str.replace(r"^([^eE]*)%$", "${1}e-2")
    divisors = shifted.str.ends_with("%").replace_strict({True: 100.0, False: 1.0})
    return shifted.str.strip_suffix("%").cast(pl.Float64) / divisors


def long_integers(cells: pl.Series, numbers: pl.Series) -> pl.Series:
    """The cells as 64-bit integers if floats could not tell them apart, and else their numbers."""
    for kind in (pl.Int64, pl.UInt64) if (numbers.cast(pl.Float64).abs() >= 2**53).any() else ():
        if (whole := cells.cast(kind, strict=False)).null_count() == cells.null_count():
            return whole
    return numbers
