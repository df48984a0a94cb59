"""Each segment's figures side by side, and the gaps between them."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from phicut._errors import listed
from phicut._frozen import Frozen
from phicut._labels import Label, segment_name
from phicut._messages import Message
from phicut._report import phrases
from phicut._report.summary import Block, Omission, TextTable
from phicut._results import cautions
from phicut._results.base import Record
from phicut._rules.decisions import when_flagged
from phicut._stats.gaps import widest_gap
from phicut._stats.intervals import Interval
from phicut.metrics._catalog import CATALOG, RATIOS, title_of

_MOST_SHOWN = 20  # segments in a summary


@dataclass(frozen=True, eq=False)
class Gap(Record):
    """The largest difference in one metric between two segments.

    Attributes
    ----------
    value : float
        That of ``highest`` less that of ``lowest``.
    interval : (float, float) or None
        For the largest difference on the population. It allows for there being many pairs. If it
        reaches below 0, these rows show no difference.
    highest, lowest
        The two segments.
    """

    value: float
    interval: Interval | None
    highest: Label
    lowest: Label

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them, with each segment under its name."""
        names = {"highest": segment_name(self.highest), "lowest": segment_name(self.lowest)}
        return super().to_dict() | names


def gaps_among(segments: Mapping[Label, Any], confidence: float) -> Frozen[Gap]:
    """For each metric that two segments have. Rows with no segment take no part."""
    gaps = {}
    for name in next(iter(segments.values()))._reported:
        shown = {value: each._shown(name) for value, each in segments.items() if value is not None}
        own = {value: figure for value, figure in shown.items() if math.isfinite(figure)}
        if len(own) < 2 or name in RATIOS:
            continue
        values = np.array(list(own.values()))
        intervals = [(segments[value].intervals or {}).get(name) for value in own]
        interval = None
        if None not in intervals:
            low, high = widest_gap(values, np.array(intervals), confidence)
            if name in CATALOG:
                high = min(high, float(np.ptp(CATALOG[name].range)))
            interval = low, high
        order = np.argsort(values, kind="stable")
        highest, lowest = (list(own)[at] for at in order[[-1, 0]])
        gaps[name] = Gap(float(np.ptp(values)), interval, highest, lowest)
    return Frozen(gaps)


def segment_blocks(
    segments: Mapping[Label, Any],
    gaps: Mapping[str, Gap],
    names: Iterable[str],
    confidence: float,
    where: str = "",
) -> list[Block]:
    names, heading = list(names), phrases.interval_heading(confidence)
    spans = f", with its {heading}" if next(iter(segments.values())).intervals else ""
    blocks: list[Block] = [f"Each segment{where}{spans}:", *_side_by_side(segments, names)]
    shown = {name: gaps[name] for name in names if name in gaps}
    if not shown:
        return blocks
    rows = [["largest gap", "between", "size", heading]]
    for name, gap in shown.items():
        between = f"{segment_name(gap.highest)} less {segment_name(gap.lowest)}"
        span = "n/a" if gap.interval is None else phrases.span(gap.interval)
        rows.append([title_of(name), between, phrases.figure(gap.value), span])
    small = phrases.too_small(segments)
    hidden = (gap.highest in small or gap.lowest in small for gap in shown.values())
    return [*blocks, TextTable(rows, whole=phrases.withheld(rows, hidden, 1))]


def _side_by_side(segments: Mapping[Label, Any], names: list[str]) -> list[Block]:
    """A few segments get a column each, and many a row each."""
    provenances = [each._provenance for each in segments.values()]
    columns = {"rows": "rows"}
    if estimated := [own.labels for own in provenances if own.estimated]:
        columns["uncensored" if estimated[0].kind == "censored" else "labelled"] = "labelled"
    if provenances[0].positives is not None:
        columns["positives"] = "positives"
    rows = [["", *columns, *map(title_of, names)]]
    for value, each in segments.items():
        sizes = (getattr(each._provenance, size) or 0 for size in columns.values())
        cells = (phrases.with_span(each._shown(n), (each.intervals or {}).get(n)) for n in names)
        rows.append([segment_name(value), *map(phrases.amount, sizes), *cells])
    first, *rules = (each.rule for each in segments.values())
    if any(rule is not first for rule in rules):
        cuts = ["flags", *(when_flagged(rule, "none", "all") for rule in (first, *rules))]
        rows = [[row[0], cut, *row[1:]] for row, cut in zip(rows, cuts, strict=True)]
    small = phrases.too_small(segments)
    page = phrases.withheld(rows, (value in small for value in segments), rows[0].index("rows") + 1)
    if len(segments) <= 3:
        return [TextTable(list(zip(*rows, strict=True)), whole=list(zip(*page, strict=True)))]
    return abridged(rows, page)


def abridged(rows: list[list[str]], page: list[list[str]], totals: int = 0) -> list[Block]:
    """A table with a row for each segment, after so many ``totals``. The ``page`` has it all."""
    most = 1 + totals + _MOST_SHOWN
    table, more = [row[:6] for row in rows[:most]], len(rows) - most
    left_out = [Omission(f"The result's segments hold {more:,} more.")] if more > 0 else []
    return [TextTable(table, whole=page), *left_out]


def segment_warnings(segments: dict[Any, Any]) -> tuple[str, ...]:
    sizes = {segment_name(value): each._provenance for value, each in segments.items()}
    if np.median([provenance.rows for provenance in sizes.values()]) < cautions.HANDFUL:
        template = (
            "Most segments have fewer than {} rows. {by!s} is for a sex, a site or a market; "
            "for each row's patient or customer, use {groups}."
        )
        return (Message(template, cautions.HANDFUL),)
    small = [
        name
        for name, own in sizes.items()
        if own.positives is not None
        and min(own.positives, own.labelled - own.positives) < cautions.FEWEST_ROWS
    ]
    rows = "rows known to be" if any(own.estimated for own in sizes.values()) else "rows"
    few = f"fewer than {cautions.FEWEST_ROWS} {rows} of a class"
    return (
        (f"These segments have {few}: {listed(small)}. Their figures are rough.",) if small else ()
    )


def gap_methods(segments: Mapping[Label, Any], gaps: Mapping[str, Gap]) -> list[str]:
    if not any(gap.interval for gap in gaps.values()):
        return []
    several = sum(value is not None for value in segments) > 2
    widened = ", widened for the number of pairs by Tukey's method" if several else ""
    return [f"Gaps between segments have Newcombe's square-and-add intervals{widened}."]
