"""A period's rows and their labels, in a size that does not grow with their number.

Rows that are alike share an *entry*. While there are few, only those of equal rank do. Once there
are many, ranks are rounded down to as few binary digits as it takes, which depends neither on the
order of the rows nor on their batches. The mass of each class and decision is always exact.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._monitor.histograms import UNLABELLED, DecidedRows
from phicut._rules.amounts import Costs
from phicut._stats.resampling import scrambled

_EXACT = 53
_DIGITS = _EXACT, *range(32, 5, -2)
_GROUP_BUCKETS = 64
_ORDERED = "rank", "follow_up"
_SUMMED = "rows", "mass"
# An entry has the mean of each, and its rows agree in their first few digits.
_SIMILAR, _SIMILAR_DIGITS = ("weight", "label_chance", *Costs._fields), 4
_AVERAGED = "score", *_SIMILAR


@dataclass(frozen=True)
class Tally:
    """Tallies of different rows add up."""

    frames: tuple[pl.DataFrame, ...]
    digits: int = _EXACT

    @classmethod
    def of(cls, rows: DecidedRows, columns: Mapping[str, Array]) -> Self:
        """``columns`` has each row's rank, and any segment, chance, follow-up or amounts."""
        weights, groups = rows.design.weights, rows.design.groups
        mass = np.ones(len(rows.scores)) if weights is None else weights
        found = {
            "outcome": rows.outcomes.astype(np.int8),
            "class": rows.classes.astype(np.int8),
            "score": rows.scores,
            "rows": mass if rows.design.counts_rows else np.ones(len(mass)),
            "mass": mass,
            **columns,
        }
        for role in found.keys() & set(Costs._fields):  # a row with no label takes its donor's
            found[role] = np.where(rows.classes == UNLABELLED, 0.0, found[role])
        if not rows.design.counts_rows:
            found["weight"] = mass
        if groups is not None:
            found["group"] = scrambled(groups)
        return cls((pl.DataFrame(found),))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.frames + other.frames, min(self.digits, other.digits))

    def __len__(self) -> int:
        return sum(frame.height for frame in self.frames)

    @property
    def nbytes(self) -> int:
        return 8 * len(self) * self.frames[0].width

    @property
    def is_exact(self) -> bool:
        return self.digits == _EXACT

    def compacted(self, limit: int) -> "Tally":
        """With the most digits that make no more entries than this."""
        frame = pl.concat(self.frames)
        ranks = frame["rank"].sort()
        for digits in _DIGITS[_DIGITS.index(self.digits) :]:
            # Each rank needs an entry, and counting them is far quicker than merging.
            if digits != _DIGITS[-1] and _floor(ranks, digits).set_sorted().n_unique() > limit:
                continue
            frame = _merged(frame, digits)
            if frame.height <= limit:
                break
        return Tally((frame,), digits)


def entries_of(tallies: Sequence[Tally]) -> dict[str, Array]:
    """The columns of some periods' compacted tallies, with each entry's ``period`` among them."""
    digits = min(tally.digits for tally in tallies)
    frames = (tally.frames[0].with_columns(period=at) for at, tally in enumerate(tallies))
    frame = _rounded(pl.concat(frames), digits)
    # In one order, so that a seed gives the same replicates however the rows came.
    averaged = [name for name in _AVERAGED if name in frame.columns]
    frame = frame.sort(pl.exclude(averaged), *averaged)
    return {name: frame[name].to_numpy() for name in frame.columns}


def _merged(frame: pl.DataFrame, digits: int) -> pl.DataFrame:
    frame, names = _rounded(frame, digits), frame.columns
    similar = {f"near {n}": _floor(frame[n], _SIMILAR_DIGITS) for n in _SIMILAR if n in names}
    alike = [name for name in names if name not in (*_SUMMED, *_AVERAGED)]
    averaged = [name for name in names if name in _AVERAGED]
    return (
        frame.with_columns(pl.col(averaged) * pl.col("mass"), **similar)
        .group_by(*alike, *similar)
        .agg(pl.col(*_SUMMED, *averaged).sum())
        .with_columns(pl.col(averaged) / pl.col("mass"))
        .select(names)
    )


def _rounded(frame: pl.DataFrame, digits: int) -> pl.DataFrame:
    if digits == _EXACT:
        return frame
    if "group" in frame.columns:
        frame = frame.with_columns(pl.col("group") % _GROUP_BUCKETS)
    return frame.with_columns(_floor(frame[n], digits) for n in _ORDERED if n in frame.columns)


def _floor(column: pl.Series, digits: int) -> pl.Series:
    fractions, exponents = np.frexp(column.to_numpy())
    return pl.Series(column.name, np.ldexp(np.floor(fractions * 2.0**digits), exponents - digits))
