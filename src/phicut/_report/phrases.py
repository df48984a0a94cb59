"""Pieces that several summaries share."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from phicut._labels import Label
from phicut._report.summary import Block, Lead, TextTable
from phicut._rules.base import FEWEST_ALIKE, FEWEST_SHOWN, Rule
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_constraints
from phicut.metrics._counts import Counts
from phicut.metrics._rates import is_of_no_rows

CLINICAL = ("recall", "specificity", "precision", "npv")
MOST_IN_METHODS = 12  # rows of a rule's table, beyond which a paragraph cannot hold them
SURE_ENOUGH = 0.9  # below this chance that a constraint holds, the summary gives advice


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "n/a"
    if value == 0 or 0.01 <= abs(value) < 1000:
        # 0.9997 must not read as perfect.
        return f"{value:.5f}" if 0.9995 <= value < 0.999995 else f"{value:.3f}"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.3g}"


def signed(change: float) -> str:
    return ("+" if change >= 0 else "") + figure(change)


def amount(count: float) -> str:
    """A number of rows, or a sum of weights."""
    if math.isnan(count):
        return "n/a"
    if count < 1e15 and (count == int(count) or count >= 1000):
        return f"{count:,.0f}"
    return f"{count:.4g}"


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def span(interval: tuple[float, float]) -> str:
    if math.isnan(interval[0]):
        return "n/a"
    return f"{figure(interval[0])} to {figure(interval[1])}"


def with_span(value: float | None, interval: tuple[float, float] | None) -> str:
    if interval is None or figure(value) == "n/a":
        return figure(value)
    return f"{figure(value)} ({span(interval)})"


def interval_heading(confidence: float) -> str:
    return f"{percent(confidence)} interval"


def expectation(what: str, interval: tuple[float, float] | None, confidence: float) -> list[Lead]:
    """``what`` is the metric with its estimate, such as "MCC 0.5"."""
    if interval is None or math.isnan(interval[0]):
        return []
    return [Lead(f"On new rows, expect {what} ({interval_heading(confidence)} {span(interval)}).")]


def too_small(segments: Mapping[Label, Any]) -> set[Label]:
    """The segments whose figures a page withholds.

    The totals give those of the withheld segments together, so the next smallest may join them.
    """
    provenances = {value: each._provenance for value, each in segments.items()}
    rows = {value: each.labelled or each.rows for value, each in provenances.items()}
    sizes = {
        v: min(provenances[v].groups or n, n) if n < FEWEST_ALIKE else n for v, n in rows.items()
    }
    small = {value for value, size in sizes.items() if 0 < size < FEWEST_SHOWN}
    others = [value for value, size in sizes.items() if size >= FEWEST_SHOWN]
    if small and others and sum(sizes[value] for value in small) < FEWEST_SHOWN:
        small.add(min(others, key=sizes.__getitem__))
    return small


def withheld(table: list[list[str]], hidden: Iterable[bool], first: int) -> list[list[str]]:
    """For a page: without the cells from ``first`` on, in the ``hidden`` rows under the head."""
    return [
        [*row[:first], *["withheld"] * len(row[first:])] if hide else row
        for row, hide in zip(table, [False, *hidden], strict=True)
    ]


def chance(share: float) -> str:
    if math.isnan(share):
        return "not known"
    return "over 99%" if share > 0.99 else "under 1%" if share < 0.01 else f"about {share:.0%}"


def confusion_table(rule: Rule, counts: Counts, corner: str = "") -> TextTable:
    if not corner and isinstance(counts.tp, float):
        corner = "sums of weights"
    (negative, positive), (tp, fp, fn, tn) = rule._classes, map(amount, counts)
    return TextTable(
        [
            [corner, f"truly {positive}", f"truly {negative}"],
            [f"predicted {positive}", tp, fp],
            [f"predicted {negative}", fn, tn],
        ]
    )


def rule_table(rule: Rule) -> list[Block]:
    return [TextTable(rows)] if (rows := rule._parameters()) else []


def rule_in_methods(rule: Rule | None, *, with_table: bool = True) -> list[str]:
    """With its cuts, so that the paragraph can be copied without the rest of the page."""
    if rule is None:
        return []
    told = [f"The rule was as follows. {rule}"]
    head, *rows = (with_table and rule._parameters()) or [[]]
    if len(rows) > MOST_IN_METHODS:
        return [*told, f"Its table has a row for each {head[0]}."]
    for name, *cells in rows:
        values = ", ".join(f"{title} {cell}" for title, cell in zip(head[1:], cells, strict=True))
        told.append(f"For {name}: {values}.")
    return told


def headline_names(metric: str, constraints: Iterable[str] = ()) -> list[str]:
    limited = (constraint.metric.name for constraint in parse_constraints(constraints))
    return list(dict.fromkeys([metric, *limited, "mcc", *CLINICAL]))


def metric_table(
    names: Iterable[str],
    columns: Mapping[str, Mapping[str, Any] | None],
    counts: Any = None,
) -> TextTable:
    """A row for each metric, and a column for each mapping of values or intervals."""
    given = {heading: cells for heading, cells in columns.items() if cells is not None}
    binary = isinstance(counts, Counts) and np.ndim(counts.tp) == 0

    def cell(name: str, value: Any) -> str:
        if binary and is_of_no_rows(name, counts):
            return "n/a"
        return span(value) if isinstance(value, tuple) else figure(value)

    rows = ([title_of(n), *(cell(n, cells.get(n)) for cells in given.values())] for n in names)
    return TextTable([["", *given], *rows])


def prevalence_note(
    prevalence: float | None, interval: tuple[float, float] | None = None
) -> list[Block]:
    if prevalence is None:
        return []
    share = percent(prevalence)
    if interval is not None:
        share += f" (estimated: {100 * interval[0]:.3g}% to {100 * interval[1]:.3g}%)"
    return [f"Metrics are at a prevalence of {share}; counts are not rescaled."]
