"""How many rows a guarantee needs for a useful rule, by simulating studies like a pilot.

Each study comes from another resample of the pilot, so the power allows for what that leaves open.
A resample's labels are averaged with their fitted risks. The labels alone would take a lucky cut
for the truth, and the curve alone would miss the few positives that real scores rank far too low.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import rough_count
from phicut._search.cells import Cells
from phicut._search.goal import Goal
from phicut._stats.candidates import below, expit
from phicut._stats.objective import FAR, Objective
from phicut._stats.risk_curve.fitting import CellRisks
from phicut._stats.risk_curve.scales import middles
from phicut.metrics._counts import Counts, pick

USEFUL = 2 / 3  # of what the best allowed cut gains over giving every row one answer
USUAL_POWER = 0.8
FEWEST_PLANNED, MOST_PLANNED = 4, 10**9  # rows
_SHARES = expit(np.linspace(-11, 11, 360))  # of the rows, below the cuts that a study can make
_FOR_ADVICE = 0, 12, 36, 100  # studies of one size; the last give the power to about 0.04
_MOST_ADVISED = 1000  # times the rows at hand

# From a study's cells and the cuts that are of interest, which of those cuts pass, for each goal.
StudyTest = Callable[[Cells, Sequence[Array]], Sequence[Array]]


@dataclass(frozen=True)
class Populations:
    """Several populations that a pilot could have come from."""

    scores: Array  # of each cell
    shares: Array  # by class, population and cell

    @classmethod
    def of(cls, fit: CellRisks, replicates: Array) -> Self:
        cells, risks = fit.cells, fit.refitted(fit.risks, replicates)
        mass = replicates + replicates.sum(axis=0) * np.array([1 - risks, risks])
        own = below(cells) / cells.mass.sum()
        # A larger study can cut between the pilot's scores, but never among equal ones.
        tied = cells.is_atom & (cells.mass.sum(axis=0) > 1)
        at = np.searchsorted(own[:-1], _SHARES, "right") - 1
        free, ends = _SHARES[~tied[at]], np.append(at[tied[at]], at[tied[at]] + 1)
        edges = np.unique([0, *free, *own[ends], own[-1]])
        overlap = np.minimum(own[1:, None], edges[1:]) - np.maximum(own[:-1, None], edges[:-1])
        shares = mass @ (overlap.clip(min=0) / np.diff(own).clip(min=1e-300)[:, None])
        scores = np.interp(
            edges[:-1] + np.diff(edges) / 2, (own[:-1] + own[1:]) / 2, middles(cells)
        )
        return cls(scores, shares / shares.sum(axis=(0, 2), keepdims=True))

    def studies(self, rows: int, among: slice, rng: np.random.Generator) -> Array:
        """The rows of one study from each of these, laid out as the shares are."""
        shares = np.hstack([*self.shares[:, among]])
        return np.array(np.hsplit(rng.multinomial(rows, shares), 2), np.float64)

    def cells(self, mass: Array) -> Cells:
        places = np.arange(len(self.scores), dtype=np.float64)
        return Cells(places, places, mass)


@dataclass(frozen=True)
class UsefulCuts:
    """Which cuts are useful for a goal, in each population."""

    populations: Populations
    goal: Goal

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.populations.cells(self.populations.shares[:, 0]), self.goal)

    @cached_property
    def values(self) -> Array:
        return self.objective.values(self.objective.counts(self.populations.shares))

    @cached_property
    def best(self) -> Array:
        """The merit of each population's best allowed cut."""
        return np.asarray(self._allowed_merits.max(axis=1))

    @cached_property
    def useful(self) -> Array:
        ends = [0, len(self.objective.cells)]
        constant, allowed = self.values[0][:, ends], self._allowed_merits[:, ends].max(axis=1)
        worse = np.where(constant > -FAR, constant, FAR).min(axis=1)
        base = np.where(allowed > -FAR, allowed, np.where(worse < FAR, worse, 0))
        least = np.where(self.best > base, base + USEFUL * (self.best - base), np.inf)
        return np.asarray(self.values[0] >= least[:, None])

    @cached_property
    def _allowed_merits(self) -> Array:
        return np.where((self.values[1:] >= 0).all(axis=0), self.values[0], -FAR)

    def merits_in(self, studies: Array, among: slice) -> Array:
        """By which each study would choose, or -inf for a cut that need not be tested."""
        with np.errstate(all="ignore"):  # a small study may lack a class
            seen = self.objective.values(self.objective.counts(studies))
        # A smoothed choice lies between that of the study's counts and that of the truth.
        merits = (seen[0] + self.values[0, among]) / 2
        allowed = (seen[1:] >= 0).all(axis=0)
        least = np.where(allowed & self.useful[among], merits, np.inf).min(axis=1, keepdims=True)
        return np.where(allowed & (merits >= least), merits, -np.inf)


class Simulation(NamedTuple):
    """Studies that tune a cut for each of some goals, under one guarantee."""

    aims: Sequence[UsefulCuts]
    test: StudyTest

    def power(self, rows: int, count: int, rng: np.random.Generator) -> float:
        """The share of ``count`` studies in which every cut is useful."""
        return self._successes(rows, slice(count), rng) / count

    def reaches(self, power: float, rng: np.random.Generator, rows: int) -> bool:
        """Whether so many rows have this power. It stops as soon as that is clear."""
        successes = 0
        for start, end in itertools.pairwise(_FOR_ADVICE):
            successes += self._successes(rows, slice(start, end), rng)
            if abs(successes - power * end) > 2 * math.sqrt(power * (1 - power) * end):
                break
        return successes >= power * end

    def _successes(self, rows: int, among: slice, rng: np.random.Generator) -> int:
        populations = self.aims[0].populations
        studies = populations.studies(rows, among, rng)
        merits, successes = [aim.merits_in(studies, among) for aim in self.aims], 0
        for at in range(studies.shape[1]):
            cuts = [np.flatnonzero(own[at] > -np.inf) for own in merits]
            if not all(map(len, cuts)) or not studies[:, at].any(axis=1).all():
                continue
            passes = self.test(populations.cells(studies[:, at]), cuts)
            passed = [own[met] for own, met in zip(cuts, passes, strict=True)]
            successes += all(
                len(own) and aim.useful[among][at, own[merit[at, own].argmax()]]
                for aim, merit, own in zip(self.aims, merits, passed, strict=True)
            )
        return successes


def counts_at(cells: Cells, goal: Goal, cuts: Array) -> Counts:
    return pick(Objective(cells, goal).counts(cells.mass), cuts)


def fewest_rows(enough: Callable[[int], bool], low: int, high: int, ratio: float) -> int | None:
    """By bisection, to within this ratio. None if not even ``high`` rows are enough."""
    if not enough(high):
        return None
    while high > max(low + 1, low * ratio):
        middle = max(round(math.sqrt(low * high)), low + 1)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


def advice_on_rows(cells: Cells, goals: Sequence[Goal], test: StudyTest) -> str:
    """For the refusal of a guarantee on these cells, which count independent rows."""
    sizes, rng = cells.mass.sum(axis=1), np.random.default_rng(0)
    if not sizes.all():
        return "Add rows of both classes."
    replicates = rng.standard_gamma(cells.mass[:, None], (2, _FOR_ADVICE[-1], len(cells)))
    populations = Populations.of(CellRisks(cells, sizes), replicates)
    simulation = Simulation([UsefulCuts(populations, goal) for goal in goals], test)
    size = round(sizes.sum())
    # So few rows give the power only roughly, so the words claim no more than was measured.
    for power, often in ((USUAL_POWER, "more often than not"), (0.5, "about half the time")):
        enough = partial(simulation.reaches, power, rng)
        if found := fewest_rows(enough, size, size * _MOST_ADVISED, 1.15):
            rows, positives = (rough_count(found * share) for share in (1, sizes[1] / size))
            return (
                f"About {rows} rows like them ({positives} positives) would give a "
                f"useful rule {often}."
            )
    return "More rows may not help, since these do not show that a useful cut meets it."
