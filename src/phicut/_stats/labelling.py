"""Rows of which only some have a label, and how the labelled ones come to stand for them all.

Within each stratum of the score, the labelled rows' weights are scaled to the mass of all the rows.
Each labelled row is then the *donor* of its label to the rows whose ranks its weight spans. So the
class totals are those of post-stratification, while every cut flags exactly the rows that it does.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import run_starts
from phicut._stats.censoring import censoring_weights
from phicut._stats.sampling import Draw
from phicut._stats.strata import labelling_deviance, stratum_starts, unexplained_gaps

# The labels in a stratum. Its weights need fewer if they are equal, than if they vary.
_FEWEST_EQUAL, _FEWEST_UNEQUAL = 8, 30
_SLIVER = 1e-10  # of a stratum's mass, which is only rounding
NO_DONOR = -1


@dataclass(frozen=True, eq=False)
class Labelling:
    """Which rows have a label, and why. Each array has an entry for each row, labelled or not."""

    known: Array
    positive: Array  # False where it is not known
    mass: Array
    rows: Array  # how many independent rows each stands for
    scores: tuple[Array, ...]  # one of which may have decided who was labelled
    segments: Array  # numbered from 0
    chances: Array | None = None
    times: Array | None = None  # of follow-up
    group_size: float = 1.0  # rows, which may have been chosen for a label together
    draw: Draw | None = None  # if `sample` chose the rows
    numbers: Array | None = None  # that the draw gave them
    own_chances: Array | None = None  # `Draw.chances_without_own_label`, by which labels weigh
    unasked: int = 0  # labels that were set aside, since the draw did not ask for them
    aimed: bool = False  # whether `sample` chose the rows, though only a tally of them is left

    @cached_property
    def asked(self) -> Array:
        """The rows that were to be labelled. Only a draw can tell that one was left blank."""
        if self.numbers is None or self.chances is None:
            return self.known
        return np.asarray(self.numbers < self.chances)

    @property
    def kind(self) -> Literal["partial", "chance", "censored"]:
        if self.times is not None:
            return "censored"
        return "partial" if self.chances is None else "chance"

    @cached_property
    def deciding(self) -> int:
        """Which of the scores best explains who has a label."""
        if len(self.scores) == 1:
            return 0
        orders = ((scores, np.argsort(scores)) for scores in self.scores)
        fits = [labelling_deviance(s[at], self.known[at], self.rows[at]) for s, at in orders]
        return int(np.argmax(fits))

    @cached_property
    def unknowable(self) -> Array:
        """The rows for which no labelled one can stand, since they had no chance of a label."""
        if self.chances is not None:
            return np.asarray(self.chances == 0)
        return self._gaps(self.segments) if self.times is None else np.zeros(len(self.known), bool)

    def _gaps(self, parts: Array) -> Array:
        found, scores = np.zeros(len(self.known), bool), self.scores[self.deciding]
        units = self.rows / self.group_size
        for rows in self._in_order(scores, parts):
            found[rows] = unexplained_gaps(scores[rows], self.known[rows], units[rows])
        return found

    def donations(self, score: int, outcomes: Array | None = None) -> "Donations":
        """For cuts on one of the scores. A donor shares its rows' segment, and their outcome."""
        parts = self.segments
        if outcomes is not None:
            parts = parts * (int(outcomes.max()) + 1) + outcomes
        weights, strata, efficiency = self._weighted(score, parts)
        if self.kind == "partial" and score != self.deciding:
            weights = self._weighted(self.deciding, self.segments)[0]
            strata = self._strata(self.scores[score], parts, _FEWEST_UNEQUAL)
        ties = [weights.round(9), self.mass, self.positive, self.known]
        order = np.lexsort([*ties, self.scores[score], strata])
        return _donations(order, strata[order], self.mass[order], weights[order], efficiency[order])

    def _weighted(self, score: int, parts: Array) -> tuple[Array, Array, Array]:
        """Each row's weight as a donor, its stratum, and `Censoring.efficiency`."""
        scores, efficiency = self.scores[score], np.ones(len(parts))
        weights, strata = np.zeros(len(parts)), np.full(len(parts), NO_DONOR)
        if self.times is not None:
            for rows in self._in_order(scores, parts):
                columns = scores, self.times, self.positive, self.known, self.mass, self.rows
                if found := censoring_weights(*(column[rows] for column in columns)):
                    weights[rows], efficiency[rows] = found.weights, found.efficiency
                    strata[rows] = found.strata + rows[0] * len(parts)
            return weights, _renumbered(strata), efficiency
        fewest = _FEWEST_EQUAL if self.chances is None else _FEWEST_UNEQUAL
        strata = self._strata(scores, parts, fewest)
        chances = self.chances if self.own_chances is None else self.own_chances
        np.divide(self.mass, 1 if chances is None else chances, out=weights, where=self.known)
        totals, donated = (np.bincount(strata + 1, own) for own in (self.mass, weights))
        return (
            weights * (totals / np.where(donated > 0, donated, np.inf))[strata + 1],
            strata,
            efficiency,
        )

    def _strata(self, scores: Array, parts: Array, fewest: int) -> Array:
        strata, count, unknowable = np.full(len(parts), NO_DONOR), 0, self.unknowable
        if self.kind == "partial" and parts is not self.segments and unknowable.any():
            # Between the cut of a review and its first label, a few rows have none by luck.
            unknowable = unknowable & self._gaps(parts)
        for every in self._in_order(scores, parts):
            rows = every[~unknowable[every]]
            if self.known[rows].any():
                starts = stratum_starts(scores[rows], self.known[rows], self.rows[rows], fewest)
                strata[rows] = count + np.searchsorted(starts, np.arange(len(rows)), "right") - 1
                count += len(starts)
        return strata

    def _in_order(self, scores: Array, parts: Array) -> list[Array]:
        """The rows of each part, by rising score."""
        order = np.lexsort([scores, parts])
        return np.split(order, run_starts(parts[order])[1:])


class Donations(NamedTuple):
    """Pieces of rows, each with one donor. A row that two donors share has two pieces."""

    recipients: Array  # the row that each piece is of
    donors: Array  # `NO_DONOR` where no labelled row can stand for it
    mass: Array
    donor_mass: Array  # all that its donor gives
    strata: Array
    efficiency: Array

    def take(self, index: Any) -> "Donations":
        return Donations(*(column[index] for column in self))


def _donations(
    rows: Array, strata: Array, mass: Array, weights: Array, efficiency: Array
) -> Donations:
    """From rows in order of stratum and score, of which those with no stratum come first."""
    alone = np.flatnonzero(strata == NO_DONOR)
    served, giving = np.arange(len(alone), len(rows)), np.flatnonzero((weights > 0) & (strata >= 0))
    own, given = _ends(strata[served], mass[served]), _ends(strata[giving], weights[giving])
    ends = np.union1d(own, given)
    widths = np.diff(ends, prepend=0)
    middles, widths = (each[widths > _SLIVER] for each in (ends - widths / 2, widths))
    recipient, donor = (
        served[np.searchsorted(own, middles)],
        giving[np.searchsorted(given, middles)],
    )
    pieces = widths / np.bincount(recipient, widths)[recipient] * mass[recipient]
    each = np.append(alone, recipient)
    return Donations(
        rows[each],
        np.append(np.full(len(alone), NO_DONOR), rows[donor]),
        np.append(mass[alone], pieces),
        np.append(mass[alone], np.bincount(donor, pieces)[donor]),
        strata[each],
        efficiency[each],
    )


def _ends(strata: Array, mass: Array) -> Array:
    """Where each row ends on a line of which each stratum has one unit."""
    if not len(strata):
        return np.zeros(0)
    # A running sum drifts on many rows, so each stratum's is scaled to end at a whole number.
    ends, starts = np.cumsum(mass / np.bincount(strata, mass)[strata]), run_starts(strata)
    bounds = np.append(0, ends[np.append(starts[1:], len(ends)) - 1])
    at = np.searchsorted(starts, np.arange(len(ends)), "right") - 1
    return np.asarray(at + (ends - bounds[at]) / np.diff(bounds)[at])


def _renumbered(strata: Array) -> Array:
    values, codes = np.unique(strata, return_inverse=True)
    return np.asarray(codes - int(values[0] == NO_DONOR))
