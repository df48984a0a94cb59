"""Rows that are drawn for labelling in rounds, in a record that does not grow with the rows.

Each row has a permanent random number, which is a hash of the seed and its position. Each stratum
of the score has a chance, which only rises from round to round. A row has been asked for exactly
when its number is below its stratum's chance (Ohlsson, 1995).
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._stats.resampling import scrambled

NOT_ASKED = -1


@dataclass(frozen=True)
class SamplingAim:
    """What a round's rows were chosen for."""

    metric: str = "mcc"
    constraints: tuple[str, ...] = ()
    guarantee: bool = False
    direction: str = "higher"
    confidence: float = 0.95
    cuts: tuple[float, ...] | None = None  # of the rule, for an audit


@dataclass(frozen=True)
class Round:
    """One request for labels."""

    size: int  # the rows that it asked for
    chances: tuple[float, ...]  # for each stratum, of being asked for in this round or before
    aim: SamplingAim
    # The factor by which each stratum's chance would differ, had one of its labels not been seen.
    without_a_negative: tuple[float, ...]
    without_a_positive: tuple[float, ...]

    def of_strata(self, index: Array) -> Self:
        columns = self.chances, self.without_a_negative, self.without_a_positive
        chances, *without = (tuple(np.array(own)[index].tolist()) for own in columns)
        return type(self)(self.size, chances, self.aim, *without)


@dataclass(frozen=True)
class Draw:
    """The strata of some scores, and the rounds so far. A row with no score is in none."""

    seed: int
    n_rows: int  # with a score or not
    fingerprint: int
    edges: tuple[float, ...]  # rising: the greatest score of each stratum but the last
    sizes: tuple[int, ...]  # of the strata; for many rows, estimates until a round is drawn
    rounds: tuple[Round, ...] = ()

    @property
    def chances(self) -> Array:
        """Each stratum's, over all the rounds."""
        return np.array(self.rounds[-1].chances) if self.rounds else np.zeros(len(self.sizes))

    @property
    def n_asked(self) -> int:
        return sum(each.size for each in self.rounds)

    def strata(self, scores: Array) -> Array:
        return np.asarray(np.searchsorted(self.edges, as_floats(scores)))

    def numbers(self, positions: Array) -> Array:
        return random_numbers(self.seed, positions)

    def places(self, positions: Array) -> Array:
        """Keys that put a round's rows in the random order in which they are given out."""
        return random_numbers(self.seed ^ 2**62, positions)

    def chance(self, scores: Array) -> Array:
        """Each row's, over all the rounds."""
        scores = as_floats(scores)
        return np.where(np.isnan(scores), 0, self.chances[self.strata(scores)])

    def round_asked(self, positions: Array, scores: Array) -> Array:
        """The round that asked for each row, from 0, or `NOT_ASKED`."""
        scores, found = as_floats(scores), np.full(len(positions), NOT_ASKED)
        numbers, strata = self.numbers(positions), self.strata(scores)
        for at, each in reversed(list(enumerate(self.rounds))):
            found[numbers < np.array(each.chances)[strata]] = at
        return np.where(np.isnan(scores), NOT_ASKED, found)

    def chances_without_own_label(self, positions: Array, scores: Array, positive: Array) -> Array:
        """For labelled rows, the chance that each would have reached had it never been labelled.

        That is its true chance of being asked for, given the other rows' numbers. The chance that
        it did reach would bias an estimate, since a positive raises the chance around itself.
        """
        strata, asked_in = self.strata(scores), self.round_asked(positions, scores)
        found = np.zeros(len(strata))
        for at, each in enumerate(self.rounds):
            factors = np.array([each.without_a_negative, each.without_a_positive])
            factor = np.where(asked_in < at, factors[positive.astype(int), strata], 1)
            own = factor * np.array(each.chances)[strata]
            found = np.maximum(found, own.clip(max=1))
        return found

    def split_at(self, edges: Sequence[float]) -> Self:
        """With more strata, and the same chance for every row. Their sizes are then guesses."""
        every = np.union1d(self.edges, edges)
        parents = np.append(np.searchsorted(self.edges, every), len(self.edges))
        sizes = -(-np.array(self.sizes) // np.bincount(parents))[parents]
        rounds = tuple(each.of_strata(parents) for each in self.rounds)
        return replace(
            self, edges=tuple(every.tolist()), sizes=tuple(sizes.tolist()), rounds=rounds
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        rounds = (
            replace(Round(**_tuples(own)), aim=SamplingAim(**_tuples(own["aim"])))
            for own in saved["rounds"]
        )
        return replace(cls(**_tuples(saved)), rounds=tuple(rounds))


class Asked(NamedTuple):
    """The rows that have been asked for. One that is not ``known`` was left blank."""

    positions: Array
    scores: Array
    known: Array
    positive: Array  # False where it is not known

    @classmethod
    def none(cls) -> Self:
        return cls(np.zeros(0, np.intp), np.zeros(0), np.zeros(0, bool), np.zeros(0, bool))

    def left_by_stratum(self, draw: Draw) -> Array:
        """How many rows of each have not been asked for."""
        return draw.sizes - np.bincount(draw.strata(self.scores), minlength=len(draw.sizes))

    def skipped(self, draw: Draw) -> int:
        """The blanks before each round's last label. Those after it are a random part of it."""
        rounds, places = draw.round_asked(self.positions, self.scores), draw.places(self.positions)
        reached = np.zeros(len(draw.rounds))
        np.maximum.at(reached, rounds[self.known], places[self.known])
        return int(np.count_nonzero(~self.known & (places < reached[rounds])))


def random_numbers(seed: int, positions: Array) -> Array:
    """Each is above 0 and below 1."""
    bits = scrambled(scrambled(positions) ^ scrambled(np.array([seed], np.uint64)))
    return np.asarray(((bits >> np.uint64(12)) + 0.5) / 2**52)


def fingerprint(scores: Array, start: int = 0, before: int = 0) -> int:
    """Of scores in their order, from the position ``start``. ``before`` is that of the others."""
    scores = as_floats(scores) + 0.0  # which makes the two zeros one
    hashes = scrambled(scores.view(np.uint64) ^ scrambled(np.arange(start, start + len(scores))))
    return (before + int(hashes.sum(where=~np.isnan(scores)))) % 2**48  # exact in any JSON reader


def as_floats(scores: Array) -> Array:
    """With NaN for a missing one."""
    return np.asarray(np.ma.filled(scores.astype(np.float64, copy=False), np.nan))


def _tuples(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {name: tuple(own) if isinstance(own, list) else own for name, own in saved.items()}
