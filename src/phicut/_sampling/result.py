"""What `sample` returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, counted
from phicut._report.summary import Block, Lead
from phicut._results.base import Reportable
from phicut._results.labelling import on_blanks, on_unasked
from phicut._stats.sampling import Asked, Draw, SamplingAim
from phicut.metrics._catalog import title_of


@dataclass(frozen=True, eq=False, repr=False)
class Sampling(Reportable):
    """The rows to label next, and the record of every round so far.

    Give it to `sample` as ``after``, and to `tune` or `evaluate` as ``label_chance``. To keep it
    while the rows are labelled, pickle it.

    Attributes
    ----------
    rows : ndarray of int
        The positions of this round's rows, in random order.
    chance : ndarray of shape (n,)
        Each row's chance of having been asked for, in this round or before.
    n_rows : int
        The rows that were chosen from.
    round_sizes : tuple of int
        The rows that each round asked for, with this one last.
    n_labelled, n_positives, n_blank : int
        Of the rows that the earlier rounds asked for.
    warnings : tuple of str

    Examples
    --------
    >>> import numpy as np, phicut
    >>> batch = phicut.sample(np.linspace(0, 1, 1000), 50)
    >>> len(batch.rows), batch.chance.shape
    (50, (1000,))
    """

    rows: Array
    n_rows: int
    round_sizes: tuple[int, ...]
    n_labelled: int
    n_positives: int
    n_blank: int
    warnings: tuple[str, ...]
    _draw: Draw
    _findings: tuple[Block, ...]
    _strata: Array | None  # of each row, or one past the last if it has no score

    _function = "sample"
    _has_rates: ClassVar[bool] = False

    @classmethod
    def of(
        cls,
        draw: Draw,
        rows: Array,
        wanted: int,
        asked: Asked,
        findings: Iterable[Block],
        unasked: int,
        scores: Array | None,
    ) -> Self:
        """``scores`` are those of all the rows, if they are in memory."""
        strata = None
        if scores is not None:
            strata = np.where(np.isnan(scores), len(draw.sizes), draw.strata(scores))
            strata = strata.astype(np.min_scalar_type(len(draw.sizes)))
        labelled, positives = int(asked.known.sum()), int(asked.positive.sum())
        blank, sizes = len(asked.known) - labelled, tuple(each.size for each in draw.rounds)
        warnings = tuple(_warnings(draw, wanted, blank, unasked))
        counts = draw.n_rows, sizes, labelled, positives, blank
        return cls(rows, *counts, warnings, draw, tuple(findings), strata)

    def __post_init__(self) -> None:
        self.rows.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()

    def __eq__(self, other: Any) -> bool:
        return super().__eq__(other) and self._draw == other._draw

    def __hash__(self) -> int:
        return hash(self._draw)

    @property
    def chance(self) -> Array:
        if self._strata is None:
            raise InputError("These rows are not in memory. Give the sampling itself instead.")
        return np.asarray(np.append(self._draw.chances, 0)[self._strata])

    def _summary(self) -> list[Block]:
        rows, purpose = counted(len(self.rows), "row"), _purpose(self._draw.rounds[-1].aim)
        lead = Lead(f"Round {len(self.round_sizes)}: label {rows} of {self.n_rows:,}, {purpose}.")
        if len(self.round_sizes) == 1:
            later = "A later round can use these labels to choose better, and says what they show."
            return [lead, *self._findings, later]
        labels, positives = counted(self.n_labelled, "label"), counted(self.n_positives, "positive")
        return [lead, f"Earlier rounds gave {labels}, with {positives}.", *self._findings]

    def _assumptions(self) -> list[str]:
        return ["The labels are right, and those who give them are not swayed by the score."]

    def _methods(self) -> list[str]:
        draw, rounds = self._draw, counted(len(self.round_sizes), "round")
        least, most = draw.chances.min(), draw.chances.max()
        return [
            f"Of {counted(self.n_rows, 'row')}, {draw.n_asked:,} were drawn at random for "
            f"labelling in {rounds}, within strata of the score and with permanent random numbers "
            "(Ohlsson, 1995).",
            f"A row's chance of being drawn was between {least:.2g} and {most:.2g}.",
        ]

    def _call(self) -> str:
        aim = self._draw.rounds[-1].aim
        given = [f"{len(self.rows)}", f"metric={aim.metric!r}"]
        if len(self.round_sizes) > 1:
            given += ["labels=...", "after=..."]
        if aim.constraints:
            given.append(f"constraints={list(aim.constraints)}")
        if aim.guarantee:
            given.append("guarantee=True")
        given += [f"direction={aim.direction!r}" if aim.cuts is None else "rule=..."]
        return f"phicut.sample(..., {', '.join(given)})"


def _purpose(aim: SamplingAim) -> str:
    limits = " and ".join(aim.constraints)
    if aim.cuts is not None:
        return "to audit the rule" + (f" for a guarantee of {limits}" if aim.guarantee else "")
    purpose = f"to find the best cut for {title_of(aim.metric)}"
    if aim.guarantee:
        return f"{purpose} with {limits} guaranteed"
    return f"{purpose} with {limits}" if limits else purpose


def _warnings(draw: Draw, wanted: int, blank: int, unasked: int) -> Iterator[str]:
    if (left := draw.rounds[-1].size) < wanted:
        yield f"Only {counted(left, 'row')} had not been asked for yet, and not {wanted:,}."
    if unscored := draw.n_rows - sum(draw.sizes):
        yield f"No score was given for {counted(unscored, 'row')}, and no such row is chosen."
    if blank:
        yield on_blanks(blank)
    if unasked:
        yield on_unasked(unasked)
