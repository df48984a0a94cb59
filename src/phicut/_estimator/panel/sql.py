"""A logistic model and its rule as one SQL expression."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby

import numpy as np
from scipy.special import expit

from phicut._data.cells.numbers import MISSING
from phicut._errors import InputError, listed
from phicut._estimator.panel.equation import Equation, Term
from phicut._labels import Codes, from_text
from phicut._rules.sql import Dialect
from phicut._rules.threshold import ThresholdRule

_FARTHEST = 800.0  # log odds, beyond which every probability is 0 or 1
_SLACK = 1e-10  # keeps a score that lies on the cut flagged, in whatever order its terms are added


def model_sql(equation: Equation, rule: ThresholdRule, sql: Dialect, *, flipped: bool) -> str:
    """The cut is moved to the log odds, since EXP may be absent, or stop at an overflow.

    ``flipped`` says that the score is 1 less the other class's probability.
    """
    if equation.dates:
        raise InputError(
            f"SQL cannot be written for a model of dates ({listed(equation.dates)}). Give each as "
            "a number, such as a year, and fit again."
        )
    parts = [sql.number(equation.intercept)]
    for feature, each in groupby(equation.terms, lambda term: term.feature):
        terms = list(each)
        if any(term.coefficient for term in terms):
            write = _number if terms[0].kind == "number" else _category
            parts.append(write(sql, sql.name(feature), terms))

    def flags(log_odds: float) -> bool:
        score = 1 - expit(-log_odds) if flipped else expit(log_odds)
        return bool(rule._flags(np.array([score]))[0])

    total = "(\n  " + "\n  + ".join(parts) + "\n)"
    condition = sql.compare(total, rule.direction, _cut(flags, rule.direction))
    positive, negative = sql.literals([rule.positive, rule.negative])
    return f"CASE WHEN {condition} THEN {positive} ELSE {negative} END"


def _cut(flags: Callable[[float], bool], direction: str) -> float | None:
    """The last log odds that are flagged, by bisection."""
    outward = 1 if direction == "higher" else -1
    inside, outside = outward * _FARTHEST, -outward * _FARTHEST
    if flags(outside) or not flags(inside):
        return -outward * np.inf if flags(outside) else None
    for _ in range(64):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if flags(middle) else (inside, middle)
    return inside - outward * _SLACK


def _number(sql: Dialect, column: str, terms: Sequence[Term]) -> str:
    (number, *missing), value = terms, sql.double(column)
    blank = number.coefficient * float(number.value or 0) + sum(t.coefficient for t in missing)
    return (
        f"CASE WHEN {sql.is_missing(value)} THEN {sql.number(blank)} "
        f"ELSE {sql.number(number.coefficient)} * {value} END"
    )


def _category(sql: Dialect, column: str, terms: Sequence[Term]) -> str:
    """As in `apply`, a value that is not known as it is spelled may match in any case."""
    known = {str(term.value): term.coefficient for term in terms if term.kind != "other"}
    other = sum((term.coefficient for term in terms if term.kind == "other"), 0.0)
    blank = known.pop("", other)
    cases = Counter(value.lower() for value in [*known, *MISSING])
    # LOWER knows only ASCII in some engines.
    exact = {v: weight for v, weight in known.items() if cases[v.lower()] > 1 or not v.isascii()}
    folded = {} if blank == other else dict.fromkeys(["", *MISSING], blank)
    for term in sorted(terms, key=lambda term: -term._rank):
        if term.value and str(term.value).lower() not in MISSING:
            folded |= dict.fromkeys(_spellings(str(term.value), list(known)), term.coefficient)
    text, chosen = sql.as_text(column, trimmed=True), sql.number(other)
    for subject, weights in ((f"LOWER({text})", folded), (text, exact)):
        lines = (f"\n    WHEN {sql.literal(v)} THEN {sql.number(w)}" for v, w in weights.items())
        if weights:
            chosen = f"CASE {subject}{''.join(lines)}\n    ELSE {chosen} END"
    return f"CASE WHEN {column} IS NULL THEN {sql.number(blank)} ELSE {chosen} END"


def _spellings(value: str, known: Sequence[str]) -> Iterator[str]:
    """As a database may write it, in lower case, if it holds a number or a truth value."""
    yield value.lower()
    if isinstance(from_text(value), int):
        yield f"{value}.0"
    if value in ("0", "1"):
        yield "true" if value == "1" else "false"
    for number, codes in Codes(known).padded.items():
        if codes == [value] and str(number) not in known:
            yield str(number)
