"""Lines that are as wide as a row and are none: units, dashes and totals."""

import re
from collections.abc import Collection, Sequence

from phicut._data.cells.numbers import is_blank, is_number

Cells = Sequence[str]

_DASHES = re.compile(r"[\s+:|]*[-=_–—]{2}[-=_–—\s+:|]*")
_UNIT = re.compile(
    r"(?i)[(\[](?![$€£]?\d[\d.,]*[)\]]).*[)\]]|0 ?[/-] ?1|[%‰$€£]|°.?"
    r"|(?!n/.$)(?:[x×*]?10[\^*e]?\d+|[^\W\d]*[23]?)/[^\W\d]\S*"
    r"|[kcdmµμunp]?(g|m|l|s|mol|pa|hz|v|w|j)[²³23]?|mm ?hg|bpm|pp[mb]|i?u|k?cal|lbs?|usd|eur|gbp"
    r"|(year|yr|month|week|day|hour|hr|minute|min|second|sec|point|unit|count)s?|h|percent"
)
_TOTAL = (
    r"(?:grand |sub-?)?totals?|sum|mean|average|avg|median|overall|all|count|total[et]|totaal"
    r"|gesamt(?:ergebnis)?|summe|mittelwert|somme|moyenne|suma|итого|合计|总计|合計"
)
_TOTALS = re.compile(rf"(?i)(?:{_TOTAL})\b.{{0,30}}")
_BARE_TOTALS = re.compile(rf"(?i)(?:{_TOTAL})\W*(?:\(.*\)\W*)?")
_SPREADS = re.compile(r"(?i)(?:sd|std|st\.? ?dev|min(?:imum)?|max(?:imum)?)\W*")
_FEW = 10  # a column with no more values than this is not expected to bring a new one


def is_dashes(cells: Cells) -> bool:
    return _DASHES.fullmatch("".join(cells)) is not None


def is_units(cells: Cells, rows: Sequence[Cells], numeric: Collection[int]) -> bool:
    """Whether a line has units above the ``numeric`` columns, and nothing that a row has."""
    filled = {at: cell.strip() for at, cell in enumerate(cells) if not is_blank(cell)}
    if any(map(is_number, filled.values())):
        return False
    if not any(_UNIT.fullmatch(cell[:50]) for at, cell in filled.items() if at in numeric):
        return False
    return not any(_shape(cell) in map(_shape, _column(rows, at)) for at, cell in filled.items())


def may_end_in_totals(last: Cells) -> bool:
    """By the last line alone, so that other blocks need not be parsed with care."""
    return is_dashes(last) or is_spread(last) or _heading(last, _TOTALS) is not None


def is_spread(cells: Cells) -> bool:
    """Such as SD and Max, which may follow a mean. Alone, they may be anyone's name."""
    return _heading(cells, _SPREADS) is not None


def is_total(cells: Cells, rows: Sequence[Cells]) -> bool:
    """Whether a line is headed as one, by a word that no row has, and is unlike the rows.

    A kind of surgery or a company may be called Total too. A heading with more words, such as
    Total Recall, needs a figure that no row could have.
    """
    at = _heading(cells, _TOTALS)
    if at is None or not rows or cells[at].strip() in _column(rows, at):
        return False
    bare = _BARE_TOTALS.fullmatch(cells[at].strip()) is not None
    if len(cells) < len(rows[0]) or (bare and all(map(is_number, _column(rows[:50], at)))):
        return True
    telling = (i for i, cell in enumerate(cells) if i != at and (bare or not is_blank(cell)))
    return any(_stands_out(cells[i], _column(rows, i)) for i in telling)


def _heading(cells: Cells, words: re.Pattern[str]) -> int | None:
    """The place of the line's only text, if that is one of these words."""
    texts = (at for at, cell in enumerate(cells) if not (is_blank(cell) or _is_amount(cell)))
    at = next(texts, None)
    headed = at is not None and words.fullmatch(cells[at].strip()) and next(texts, None) is None
    return at if headed else None


def _is_amount(cell: str) -> bool:
    return is_number(cell.strip("$€£ "))


def _stands_out(cell: str, column: Cells) -> bool:
    if is_blank(cell):
        return bool(column) and not any(map(is_blank, column))
    distinct, own = set(column), _magnitude(cell)
    sizes = {_magnitude(other) for other in distinct if _is_amount(other)}
    if len(distinct) <= min(_FEW, len(column) / 2):
        return own not in sizes
    # Some row must be the largest, but only a sum is far beyond the rest.
    largest = max(sizes, default=0)
    return own > largest and own >= min(2 * largest, 0.99 * sum(sizes))


def _magnitude(cell: str) -> float:
    """Roughly: the last mark is taken for the decimal one."""
    digits = re.sub(r"[.,](?=.*[.,])|[^\d.,eE+-]", "", cell).replace(",", ".")
    return abs(float(digits)) if any(map(str.isdigit, digits)) else float("inf")


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _column(rows: Sequence[Cells], at: int) -> list[str]:
    return [row[at].strip() for row in rows if at < len(row)]
