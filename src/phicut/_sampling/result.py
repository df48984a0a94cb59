"""What `sample` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from phicut._arrays import Array
from phicut._errors import counted
from phicut._report.summary import Block
from phicut._results.base import Result
from phicut._stats.sampling import Asked, Draw


@dataclass(frozen=True, eq=False, repr=False)
class Sampling(Result):
    """The rows to label next, and the record of every round so far.

    Attributes
    ----------
    rows : ndarray
        The positions of this round's rows, in random order.
    """

    rows: Array
    warnings: tuple[str, ...]
    _draw: Draw
    _findings: tuple[str, ...]
    _scores: Array | None

    @classmethod
    def of(
        cls,
        draw: Draw,
        rows: Array,
        asked: Asked,
        findings: tuple[str, ...],
        unasked: int,
        scores: Array | None,
    ) -> Self:
        return cls(rows, (), draw, findings, scores)

    @cached_property
    def chance(self) -> Array:
        """Each row's chance of having been asked for, in this round or before."""
        assert self._scores is not None
        return self._draw.chance(self._scores)

    def _summary(self) -> list[Block]:
        return [f"Label {counted(len(self.rows), 'row')}.", *self._findings]
