"""A fitted logistic model as terms in the columns' own units, and its wording."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from phicut._arrays import Array
from phicut._errors import listed
from phicut._estimator.auto.blend import Blend
from phicut._estimator.auto.fitted import Logistic
from phicut._estimator.auto.terms import Unpenalised, category_columns, obstacle
from phicut._estimator.decisions import positive_index
from phicut._labels import Label
from phicut._messages import quoted
from phicut._report import phrases
from phicut._report.summary import Block, Omission, TextTable, as_text
from phicut._results.base import Record
from phicut._stats.intervals import Interval

_MOST_SHOWN = 40  # terms, in a terminal
_NOT_KEPT = Unpenalised({}, "a model's file does not keep them")
Kind = Literal["number", "missing", "reference", "category", "other"]


@dataclass(frozen=True, eq=False)
class Term(Record):
    """A number, or a condition that counts as 1 where it holds."""

    name: str
    feature: str
    kind: Kind
    value: float | str | None  # what a blank number is taken for, or the category
    coefficient: float
    odds_ratio: float
    unpenalised_odds_ratio: float | None
    interval: Interval | None  # of the unpenalised odds ratio
    _rank: int  # of values that differ only in case, the first takes a new spelling

    def _row(self) -> list[str]:
        if self.kind == "reference":
            return [self.name, "0", "reference", "", ""]
        ends = self.interval and " to ".join(map(_ratio, self.interval))
        ratios = map(_ratio, (self.odds_ratio, self.unpenalised_odds_ratio))
        return [self.name, _exact(self.coefficient), *ratios, ends or "n/a"]


@dataclass(frozen=True, eq=False)
class Equation(Record):
    """The log odds of the class ``positive``: the intercept, plus each coefficient by its term."""

    positive: Label
    intercept: float
    coefficients: Mapping[str, float]  # by the term's name; those that are 0 are left out
    terms: tuple[Term, ...]
    confidence: float
    interval_method: str  # or why there are no intervals
    dates: tuple[str, ...]  # the features that count in seconds

    def __repr__(self) -> str:
        return as_text(self._blocks(whole=True))

    def _blocks(self, *, whole: bool = False) -> list[Block]:
        heading = phrases.interval_heading(self.confidence)
        rows = [
            ["term", "coefficient", "odds ratio", "with no penalty", heading],
            ["intercept", _exact(self.intercept), "", "", ""],
            *(term._row() for term in self.terms),
        ]
        if not self._has_intervals:
            rows = [row[:3] for row in rows]
        positive = quoted(self.positive)
        opening = f"The score is the probability of {positive}, 1 / (1 + exp(-L)), where L"
        if whole or len(self.terms) <= _MOST_SHOWN:
            blocks: list[Block] = [f"{opening} is the log odds:", self._formula(), TextTable(rows)]
        else:
            blocks = [
                f"{opening} is the intercept plus each coefficient times its term.",
                TextTable(rows[: _MOST_SHOWN + 2], rows),
                Omission(f"The report and the JSON list {len(self.terms) - _MOST_SHOWN} more."),
            ]
        return [*blocks, " ".join(self._on_values()), " ".join(self._on_the_penalty())]

    @property
    def _has_intervals(self) -> bool:
        return any(term.interval for term in self.terms)

    def _formula(self) -> str:
        parts = (
            f" {'-' if term.coefficient < 0 else '+'} {_exact(abs(term.coefficient))} * "
            + (term.name if term.kind == "number" else f"[{term.name}]")
            for term in self.terms
            if term.coefficient
        )
        return f"L = {_exact(self.intercept)}{''.join(parts)}"

    def _on_values(self) -> Iterator[str]:
        if any(term.kind != "number" for term in self.terms):
            yield "A condition counts as 1 where it holds, and as 0 elsewhere."
        if numbers := [term for term in self.terms if term.kind == "number"]:
            yield "A number's odds ratio is for one unit more."
            fills = ", ".join(f"{_exact(term.value)} for {term.feature}" for term in numbers)
            yield f"A missing number is taken as {fills}."
        if self.dates:
            yield f"A date ({listed(self.dates, 25)}) counts in seconds since 1970 began."
        if any(term.kind == "other" for term in self.terms):
            yield "A category that is not listed, blank or new, is its feature's other value."
        others = {term.feature for term in self.terms if term.kind == "other"}
        plain = [t.feature for t in self.terms if t.kind == "reference" and t.feature not in others]
        if plain:
            yield f"In {listed(plain, 25)}, whatever has no term counts as the reference."
        if unused := [term.name for term in numbers if not term.coefficient]:
            yield f"Too few rows differ in {listed(unused, 25)} to give it a coefficient."

    def _on_the_penalty(self) -> Iterator[str]:
        yield (
            "The coefficients are shrunk by a ridge penalty, of half the sum of their squares "
            "when each term is standardised."
        )
        if not self._has_intervals:
            yield f"Their intervals are n/a, since {self.interval_method}."
            return
        yield (
            f"The intervals leave the penalty out: they are {self.interval_method} for the same "
            "terms fitted without it, and do not allow for any earlier choice of features."
        )
        if any(term.coefficient and not term.interval for term in self.terms):
            yield "One is n/a where its term separates the classes, or repeats other terms."


def why_no_equation(estimator: Any) -> str | None:
    if not isinstance(estimator, Blend):
        return "it is a learner of your own, and not the model 'logistic'"
    if list(estimator.members) != ["logistic"]:
        return f"it is made of {listed(list(estimator.members))}, and not of 'logistic' alone"
    if len(estimator.members["logistic"]) > 1:
        return "it is a mean of several folds' models, from an earlier release"
    return obstacle(estimator.encoder, estimator.classes)


def equation_of(
    model: Blend,
    names: Sequence[str],
    dates: Collection[str],
    positive: Label,
    inferred: Unpenalised | None,
    confidence: float,
) -> Equation:
    """For a model that `why_no_equation` passes."""
    encoder, (fitted,), found = model.encoder, model.members["logistic"], inferred or _NOT_KEPT
    assert isinstance(fitted, Logistic)
    assert model.classes is not None
    sign = 1 if positive_index(model.classes, positive) else -1
    weights: Array = sign * fitted.weights[0] / fitted.scales + 0.0
    intercept = sign * fitted.intercepts[0] - np.sum(weights * fitted.centres)

    def term(name: str, feature: str, kind: Kind, value: Any, at: int) -> Term:
        ratio = interval = None
        if at in found.estimates:
            ratio = _exp(sign * found.estimates[at][0])
            low, high = sorted(_exp(sign * end) for end in found.interval(at, confidence))
            interval = low, high
        weight = float(weights[at])
        return Term(name, feature, kind, value, weight, _exp(weight), ratio, interval, at)

    terms = []
    for at, (place, fill) in enumerate(zip(encoder.numbers, encoder.fills, strict=True)):
        name = names[place]
        terms.append(term(name, name, "number", fill, at))
        if at in encoder.gaps and weights[gap := len(encoder.numbers) + encoder.gaps.index(at)]:
            terms.append(term(f"{name} is missing", name, "missing", None, gap))
    texts = zip(encoder.texts, encoder.vocabularies, category_columns(encoder), strict=True)
    for place, values, columns in (text for text in texts if text[1]):
        name, known = names[place], sorted(zip(values, columns, strict=False))
        # A model of an earlier release gave every value a weight.
        reference = min(
            columns[:-1], key=lambda at: (weights[at] != 0, not values[at - columns[0]])
        )
        intercept += weights[reference]
        weights[columns] -= weights[reference]
        for value, at in sorted(known, key=lambda each: each[1] != reference):
            called = f"{name} = {value}" if value else f"{name} is missing"
            terms.append(
                term(called, name, "reference" if at == reference else "category", value, at)
            )
        if weights[columns[-1]]:
            terms.append(term(f"{name} is another value", name, "other", None, columns[-1]))
    terms.sort(key=lambda each: names.index(each.feature))
    coefficients = {each.name: each.coefficient for each in terms if each.coefficient}
    dated = tuple(each.name for each in terms if each.kind == "number" and each.name in dates)
    return Equation(
        positive, float(intercept), coefficients, tuple(terms), confidence, found.method, dated
    )


def _exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf


def _exact(value: Any) -> str:
    return f"{value:.15g}"


def _ratio(value: float | None) -> str:
    """With two digits of its distance from 1, which is small where the unit is."""
    if value is None or not 0 < abs(value - 1) < 0.01:
        return phrases.figure(value)
    return f"{value:.{1 - math.floor(math.log10(abs(value - 1)))}f}"
