"""Reading the text of a rule, which is never run as code.

either     = both ("or" both)*
both       = term ("and" term)*
term       = "(" either ")" | comparison
comparison = name symbol value
zones      = "rule out" comparison "," "rule in" comparison, in either order
"""

import math
import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from phicut._errors import InputError, excerpt
from phicut._rules.conditions import (
    KEYWORDS,
    WORD,
    Comparison,
    Condition,
    Equality,
    Inequality,
    junction_of,
)
from phicut._rules.threshold import ThresholdRule

MAX_LENGTH, MAX_DEPTH = 2000, 12  # characters, and brackets within brackets
ORDERINGS = {
    ">=": ">=",
    "=>": ">=",
    "≥": ">=",
    "<=": "<=",
    "=<": "<=",
    "≤": "<=",
    ">": ">",
    "<": "<",
}
_IS_NEGATED = {"==": False, "=": False, "!=": True, "<>": True, "≠": True}
_TOKEN = re.compile(
    r"""(?P<quoted>"(?:[^"]|"")*"|'(?:[^']|'')*'|`(?:[^`]|``)*`)"""
    rf"|(?P<word>{WORD})|(?P<symbol>==|[<>!]=|=[<>]|<>|\S)"
)
_SHOWN = 35  # characters on each side of a mistake


class _Token(NamedTuple):
    kind: str | None  # a group of `_TOKEN`, or None at the end of the text
    text: str
    start: int

    def says(self, *texts: str) -> bool:
        return self.kind != "quoted" and self.text.casefold() in texts

    @property
    def name(self) -> str | None:
        """The name or the value that it is, without its quotes."""
        if self.kind == "quoted":
            return self.text[1:-1].replace(2 * self.text[0], self.text[0])
        return self.text if self.kind == "word" and not self.says(*KEYWORDS) else None


def cut_of(column: str, symbol: str, number: str) -> ThresholdRule | None:
    """None unless the number is finite. A strict limit becomes the next float beyond it."""
    try:
        limit = float(number)
    except ValueError:
        return None
    if not math.isfinite(limit):
        return None
    symbol = ORDERINGS[symbol]
    higher = symbol.startswith(">")
    if abs(limit) >= 2**53 and number.lstrip("+-").isdecimal():
        limit = int(number) + (symbol == ">") - (symbol == "<")
    elif "=" not in symbol:
        limit = math.nextafter(limit, math.inf if higher else -math.inf)
    return ThresholdRule(limit, "higher" if higher else "lower", score_column=column)


class Parser:
    """Reads one text, once."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f'Write the rule as text, such as "crp>=90", not {excerpt(text)}.')
        if len(text) > MAX_LENGTH:
            raise InputError(
                f"The rule has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Work out "
                "a part of it as a column, and name that."
            )
        found = [_Token(m.lastgroup, m[0], m.start()) for m in _TOKEN.finditer(text)]
        self.text, self.tokens, self.at = text, [*found, _Token(None, "", len(text))], 0

    def condition(self) -> Condition:
        condition = self._either(0)
        if self._next.says(")"):
            self._refuse("This bracket closes none.")
        if self._next.kind is not None:
            self._refuse_sequel()
        return condition

    @property
    def has_zones(self) -> bool:
        return self._next.says("rule") and self.tokens[self.at + 1].says("out", "in")

    def zones(self) -> tuple[ThresholdRule, ThresholdRule]:
        """The cut that flags what is ruled out, and the one that flags what is ruled in."""
        form = 'Write a pair of cuts as "rule out troponin<5, rule in troponin>=52".'
        cuts: dict[str, ThresholdRule] = {}
        for ends in (",", "and"), ("",):
            if not self.has_zones or (side := self.tokens[self.at + 1].text.casefold()) in cuts:
                self._refuse(form)
            self.at += 2
            first, part = self._next, self._comparison()
            if not isinstance(part, Inequality):
                self._refuse(form, first)
            for other in cuts.values():
                if other.score_column != part.column or other.direction == part.cut.direction:
                    self._refuse(f"The two must take opposite ends of one column. {form}", first)
            cuts[side] = part.cut
            if not self._take(*ends):
                self._refuse(form)
        return cuts["out"], cuts["in"]

    @property
    def _next(self) -> _Token:
        return self.tokens[self.at]

    def _take(self, *texts: str) -> bool:
        found = self._next.says(*texts)
        self.at += found
        return found

    def _either(self, depth: int) -> Condition:
        return self._series("or", lambda: self._series("and", lambda: self._term(depth)))

    def _series(self, word: str, read: Callable[[], Condition]) -> Condition:
        parts = [read()]
        while self._take(word):
            parts.append(read())
        return junction_of(word, parts)

    def _term(self, depth: int) -> Condition:
        opening = self._next
        if not self._take("("):
            return self._comparison()
        if depth == MAX_DEPTH:
            self._refuse(f"Brackets may be nested {MAX_DEPTH} deep, and no more.", opening)
        condition = self._either(depth + 1)
        if self._next.kind is None:
            self._refuse("This bracket is never closed.", opening)
        if not self._take(")"):
            self._refuse_sequel()
        return condition

    def _comparison(self) -> Comparison:
        if self._next.says("not"):
            self._refuse("Write the opposite comparison, as in fever!=yes or crp<90.")
        if not (column := self._next.name):
            self._refuse("A column's name should come here.")
        self.at += 1
        symbol = self._next.text
        if not self._take(*ORDERINGS, *_IS_NEGATED):
            self._refuse(
                "One of >=, >, <=, <, == and != should come here, as in fever==yes. Put a name "
                "that has spaces or brackets in quotes."
            )
        value = self._next.name or ""
        if symbol in _IS_NEGATED:
            equality = Equality(column, value, _IS_NEGATED[symbol], self._next.kind == "quoted")
            if equality.key is None:
                self._refuse("A value should come here. If it has signs or spaces, quote it.")
            self.at += 1
            return equality
        if (cut := cut_of(column, symbol, value)) is not None:
            self.at += 1
            return Inequality(cut)
        if self._next.kind is not None and self.tokens[self.at + 1].says(*ORDERINGS):
            self._refuse(
                'For a range, write "x>=5 and x<52". For a pair of cuts that leaves the range '
                'undecided, write "rule out x<5, rule in x>=52".'
            )
        self._refuse("A number should come here, with no unit. For a category, use ==.")

    def _refuse_sequel(self) -> NoReturn:
        self._refuse(
            "Only 'and' or 'or' can come here. Write a number with a decimal point and no unit, "
            "and put a value that has spaces in quotes."
        )

    def _refuse(self, remedy: str, token: _Token | None = None) -> NoReturn:
        _, text, start = token = token or self._next
        if token.kind == "symbol" and text in "\"'`":
            remedy = "This quote is never closed."
        before, after = self.text[max(start - _SHOWN, 0) : start], self.text[start:][:_SHOWN]
        marked = " ".join(f"{before} [HERE] {after}".split())
        raise InputError(f"Cannot read the rule at character {start + 1}: {marked!r}. {remedy}")
