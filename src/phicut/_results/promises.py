"""What a rule was expected to get beside what it got, and the verdict on its own constraints."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from phicut._labels import Label, segment_name
from phicut._messages import Message
from phicut._report import phrases
from phicut._report.summary import Block, TextTable
from phicut._results.base import Record
from phicut._rules.memory import Expected, TunedFor
from phicut._rules.threshold import spell
from phicut._stats.intervals import Interval
from phicut._stats.shortfall import chance_from_intervals
from phicut.metrics._catalog import flag_rate, title_of
from phicut.metrics._constraints import Constraint, parse_constraints, parse_with_labels

UNDECIDED = "undecided"
# The chance of failing a rule on rows like those that chose it, shared among its constraints. It is
# half of the 5% that is allowed, since both intervals are approximate.
_FALSE_ALARMS = 0.025
_NO_INTERVAL = math.nan, math.nan
_UNKNOWN = Expected(math.nan, *_NO_INTERVAL)
_SCOPES = {"gap": "{}, gap", "rule_out": "{}, ruling out", "rule_in": "{}, ruling in"}
_OWN_TITLES = {UNDECIDED: "Share undecided", "cost": "Cost per row"}
_FAILING = "clearly worse", "not measured"
_WORST_FIRST = *_FAILING, "within noise", "met", None


@dataclass(frozen=True, eq=False)
class Promise(Record):
    """One figure that a rule remembers, beside the same figure on these rows.

    Attributes
    ----------
    name : str
        As in ``rule.tuned_for.expected``.
    expected, expected_interval
        From tuning, or None if nothing comparable was estimated then.
    value, interval
        On these rows.
    constraint : str or None
        The remembered constraint on it, unless others were given.
    status : {"met", "within noise", "clearly worse", "not measured"} or None
        Of that constraint. With the second, these rows break it, but by no more than the noise of
        both samples explains. The last two do not pass.

    Examples
    --------
    >>> import numpy as np, phicut
    >>> sick = np.arange(2000) % 10 == 0
    >>> old, new = np.random.default_rng(0).normal(2 * sick, size=(2, 2000))
    >>> rule = phicut.tune(sick, old, constraints="recall>=0.9").rule
    >>> promises = phicut.evaluate(rule, sick, new - 1).promises
    >>> [(each.name, each.status) for each in promises if each.constraint]
    [('recall', 'clearly worse')]
    """

    name: str
    expected: float | None
    expected_interval: Interval | None
    value: float
    interval: Interval | None
    constraint: str | None = None
    status: str | None = None
    _withheld: bool = False  # it is of a segment with very few rows

    @property
    def _fails(self) -> bool:
        return self.status in _FAILING


class ConstrainedFigure(NamedTuple):
    """A figure that a constraint binds. One constraint may bind each label's, or each segment's."""

    name: str
    constraint: Constraint
    figure: Expected
    segment: tuple[Label, ...] = ()  # its one segment, if any; None is a segment too

    def is_of(self, segments: Collection[Label]) -> bool:
        return any(own in segments for own in self.segment)


def measured_figure(part: Any, name: str) -> Expected:
    """Of a result, a class or a zone: its estimate if it was tuned, or else its value."""
    values = getattr(part, "estimates", None) or getattr(part, "metrics", None) or vars(part)
    if name not in values:
        return _UNKNOWN
    value = part._shown(name) if hasattr(part, "_shown") else values[name]
    low, high = (part.intervals or {}).get(name) or _NO_INTERVAL
    return Expected(float(value), float(low), float(high))


def constrained_figures(result: Any, aim: TunedFor) -> Iterator[ConstrainedFigure]:
    """From a tuning or an evaluation alike, so that the two are always of the same thing."""
    if result.rule._task == "triage":
        yield from _of_triage(result, aim)
        return
    for constraint in parse_with_labels(aim.constraints):
        name = constraint.metric.name
        if result.rule._task == "multilabel":
            for label, own in result.per_class.items():
                if constraint.label in (None, label):
                    figure = measured_figure(own, name)
                    yield ConstrainedFigure(f"{name}[{label}]", constraint, figure)
        elif constraint.scope == "each":
            for value, own in result.segments.items():
                key = f"{name}[{segment_name(value)}]"
                yield ConstrainedFigure(key, constraint, measured_figure(own, name), (value,))
        elif constraint.scope == "gap":
            yield ConstrainedFigure(f"gap:{name}", constraint, _gap(result, name))
        else:
            yield ConstrainedFigure(name, constraint, measured_figure(result, name))


def _of_triage(result: Any, aim: TunedFor) -> Iterator[ConstrainedFigure]:
    for side, cut in (("rule_out", result.ruling_out), ("rule_in", result.ruling_in)):
        for constraint in parse_constraints(getattr(aim, side)):
            name = constraint.metric.name
            yield ConstrainedFigure(f"{side}:{name}", constraint, measured_figure(cut, name))
    if (budget := aim.max_undecided) is not None:
        limit = Constraint(f"{UNDECIDED}<={spell(budget)}", flag_rate, -1, budget)
        yield ConstrainedFigure(UNDECIDED, limit, measured_figure(result.zones[UNDECIDED], "share"))


def _gap(result: Any, name: str) -> Expected:
    gap = result.gaps.get(name)
    if gap is None or any(math.isnan(own._shown(name)) for own in result.segments.values()):
        return _UNKNOWN
    return Expected(gap.value, *(gap.interval or _NO_INTERVAL))


def promises_of(result: Any, aim: TunedFor, *, judged: bool) -> tuple[Promise, ...]:
    """``judged`` says that the evaluation's constraints are the remembered ones."""
    triage, found = result.rule._task == "triage", []
    headline = {aim.metric: measured_figure(result.reviewed if triage else result, aim.metric)}
    if triage:
        headline[UNDECIDED] = measured_figure(result.zones[UNDECIDED], "share")
    limited = list(constrained_figures(result, aim)) if judged else []
    for name, got in headline.items():
        unlimited = all(each.name != name for each in limited)
        if unlimited and name in aim.expected and not math.isnan(got.estimate):
            found.append(_promise(name, got, aim))
    hidden = phrases.too_small(result.segments or {})
    for each in limited:
        status = _status(each, result.confidence, aim, _FALSE_ALARMS / len(limited))
        promise = _promise(each.name, each.figure, aim)
        withheld = each.is_of(hidden)
        found.append(
            replace(promise, constraint=each.constraint.text, status=status, _withheld=withheld)
        )
    return tuple(found)


def _promise(name: str, got: Expected, aim: TunedFor) -> Promise:
    interval = None if math.isnan(got.low) else (got.low, got.high)
    if (expected := aim.expected.get(name)) is None:
        return Promise(name, None, None, got.estimate, interval)
    return Promise(name, expected.estimate, (expected.low, expected.high), got.estimate, interval)


def _status(limited: ConstrainedFigure, confidence: float, aim: TunedFor, level: float) -> str:
    got, constraint = limited.figure, limited.constraint
    if constraint.admits(got.estimate):
        return "met"
    if any(map(math.isnan, got)):
        return "not measured"
    limit = constraint.limit
    expected = aim.expected.get(limited.name) or Expected(limit, limit, limit)
    chance = chance_from_intervals(got, confidence, expected, constraint.side, aim.confidence)
    return "clearly worse" if chance < level else "within noise"


def _worst(promises: Sequence[Promise]) -> list[Promise]:
    """Where a constraint binds several labels or segments, only the one that fares worst."""
    together = defaultdict(list)
    for each in promises:
        together[each.constraint, each.name.partition("[")[0]].append(each)
    return [min(own, key=lambda p: _WORST_FIRST.index(p.status)) for own in together.values()]


def shortfalls(promises: Sequence[Promise]) -> tuple[str, ...]:
    """A warning for each remembered constraint that fails, unless the rows cannot measure it."""
    told = []
    for each in _worst(promises):
        if not each._fails or math.isnan(each.value):
            continue
        where = f" ({each.name})" if "[" in each.name else ""
        value = "" if each._withheld else f": it is {phrases.figure(each.value)}"
        why = "which is clearly worse than was expected"
        if each.interval is None:
            why = "and with no interval that cannot be told from noise"
        elif each.expected is None:
            why = "which is clearly beyond the limit"
        told.append(f"These rows break {each.constraint}{where}{value}, {why}.")
    return tuple(told)


def _title(name: str) -> str:
    """Such as "Recall (sensitivity) [north]"."""
    figure, bracket, rest = name.partition("[")
    scope, _, metric = figure.partition(":")
    title = _SCOPES[scope].format(title_of(metric)) if scope in _SCOPES else title_of(figure)
    return f"{_OWN_TITLES.get(figure, title)} {bracket}{rest}".rstrip()


def promise_blocks(promises: Sequence[Promise], aim: TunedFor | None, tested: bool) -> list[Block]:
    """``tested`` says whether the evaluation tested a guarantee."""
    if aim is None or not promises:
        return []
    rows = [["", "expected", "on these rows", "constraint", "status"]]
    for each in _worst(promises):
        got = "withheld" if each._withheld else phrases.with_span(each.value, each.interval)
        expected = phrases.with_span(each.expected, each.expected_interval)
        rows.append([_title(each.name), expected, got, each.constraint or "", each.status or ""])
    filled = (column for column in zip(*rows, strict=True) if any(column[1:]))
    blocks: list[Block] = ["What was expected in tuning, beside what the rule got:"]
    blocks.append(TextTable(list(zip(*filled, strict=True))))
    if aim.guarantee and not tested:
        template = (
            "It was tuned with a guarantee of {}, with {} confidence. To test that on these rows, "
            "give {guarantee:True}."
        )
        sure = phrases.percent(aim.confidence)
        blocks.append(Message(template, " and ".join(aim.constraints), sure))
    return blocks
