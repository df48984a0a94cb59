"""The study design of rows whose labels are partial or censored. Its rows are `Donations`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._messages import Message
from phicut._stats.design import Entries, FollowUp, LabelCounts, StudyDesign
from phicut._stats.labelling import NO_DONOR, Donations, Labelling
from phicut._stats.resampling import CountTable, ratio, sum_by
from phicut._stats.sequential import DrawnRows
from phicut._stats.sides import IF_SAMPLED, DrawnSides, LabelledSides, Side

_CALLED = {"partial": "partial labels", "chance": "chances of a label", "censored": "censored rows"}
_ON_NEW_ROWS = (
    "Label all rows at one rate, and give that with {label_chance}. Or evaluate a fixed cut on new "
    "rows that were labelled at one known rate on each side of it"
)
_WHEN_DRAWN = (
    "labels that `sample` chose, for a cut in each segment. Sample and tune each segment by itself"
)
_FOR_A_GUARANTEE = {
    "partial": f"partial labels, whose chances are not known. {_ON_NEW_ROWS}",
    "chance": f"unequal chances of a label, while the cut is being chosen. {_ON_NEW_ROWS}. "
    f"{IF_SAMPLED}",
    "censored": "censored rows, whose risks are estimates. Choose a horizon that none is censored "
    "before",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class IncompleteDesign(StudyDesign):
    """A piece's label varies with its donor, and its place with the row that it is a piece of."""

    labelling: Labelling
    donations: Donations
    whole: StudyDesign  # of the rows as they came

    @classmethod
    def of(cls, whole: StudyDesign, labelling: Labelling, donations: Donations) -> Self:
        design = cls(
            whole.weight_kind,
            whole.prevalence,
            None,
            None,
            whole.partial_labels,
            whole.horizon,
            labelling=labelling,
            donations=donations,
            whole=whole,
        )
        return design._of_donations(donations)

    def _of_donations(self, donations: Donations) -> Self:
        groups = None if self.whole.groups is None else self.whole.groups[_sources(donations)]
        return replace(self, weights=donations.mass, groups=groups, donations=donations)

    def of_rows(self, index: Any) -> Self:
        return self._of_donations(self.donations.take(index))

    def stacked(self, parts: Sequence[Self]) -> Self:
        columns = zip(*(part.donations for part in parts), strict=True)
        return self._of_donations(Donations(*map(np.concatenate, columns)))

    @property
    def counts_rows(self) -> bool:
        return False

    @property
    def is_aimed(self) -> bool:
        return self.labelling.aimed or self.labelling.draw is not None

    @property
    def is_tallied(self) -> bool:
        return False

    @cached_property
    def row_masses(self) -> Array:
        return np.asarray(self.donations.donor_mass / self.labelling.rows[_sources(self.donations)])

    @cached_property
    def unknown(self) -> Array | None:
        lacking = self.donations.donors == NO_DONOR
        return lacking if lacking.any() else None

    @cached_property
    def _own_rows(self) -> Array:
        """The rows that its pieces are of."""
        return np.flatnonzero(np.bincount(self.donations.recipients))

    @property
    def as_given(self) -> StudyDesign:
        return self.whole.of_rows(self._own_rows)

    def label_counts(self, negatives: int, positives: int) -> LabelCounts:
        labelling, own = self.labelling, self._own_rows
        rows = labelling.rows[own]
        sizes = rows.sum(), rows @ labelling.known[own], rows @ labelling.positive[own]
        everyone, labelled, positives = (round(float(size)) for size in sizes)
        split, rivals = bool(labelling.segments.any()), len(labelling.scores) > 1
        counts = LabelCounts(
            labelling.kind, everyone, labelled, positives, self.horizon, split, rivals
        )
        if labelling.draw is None:
            return counts
        blank = np.count_nonzero((labelling.asked & ~labelling.known)[own])
        rounds = len(labelling.draw.rounds)
        return counts._replace(rounds=rounds, blank=int(blank), unasked=labelling.unasked)

    def follow_up(self, times: Array, positive: Array) -> FollowUp:
        """Each piece is followed as its own row was, and has the event of its donor."""
        labelling, (recipients, donors, mass, *_) = self.labelling, self.donations
        assert labelling.times is not None
        given = self.whole.follow_up(labelling.times, labelling.positive)
        own, lent = given.take(recipients), given.take(donors)
        return own._replace(
            mass=mass,
            rows=own.rows * mass / own.mass,
            event_times=np.where(donors == NO_DONOR, np.nan, lent.event_times),
            event_units=lent.units,
            event_copies=lent.copies,
        )

    def count_units(self, among: Array) -> float:
        donors = _sources(self.donations)[among]
        return self.whole.count_units(np.bincount(donors, minlength=len(self.labelling.known)) > 0)

    def not_binomial(self, mass: Array) -> Iterator[str]:
        yield (
            f"{_CALLED[self.labelling.kind]}: the counts are estimates. Use a random sample in "
            "which every row's class is known"
        )

    def obstacles(self, mass: Array) -> Iterator[str]:
        yield from self.obstacles_of_rows(mass)
        yield Message(_WHEN_DRAWN if self.labelling.draw else _FOR_A_GUARANTEE[self.labelling.kind])

    def obstacles_of_rows(self, mass: Array) -> Iterator[str]:
        labelling = self.labelling
        yield from replace(self.whole, prevalence=self.prevalence).obstacles(labelling.mass)
        if labelling.draw and (labelling.rows[labelling.asked] != 1).any():
            yield "frequencies, since `sample` drew each row as one. Write out every copy of a row"

    def drawn(self, scores: Array) -> DrawnRows | None:
        labelling, own = self.labelling, self._own_rows
        if labelling.numbers is None or labelling.chances is None:
            return None
        by_row = np.zeros(len(labelling.known), scores.dtype)
        by_row[self.donations.recipients] = scores
        columns = labelling.rows, labelling.chances, labelling.numbers, labelling.known
        return DrawnRows(*(column[own] for column in (by_row, *columns, labelling.positive)))

    def sides(self, flagged: Array) -> LabelledSides | DrawnSides:
        """Of a fixed rule that flags these pieces."""
        if (drawn := self.drawn(flagged)) is not None:
            return DrawnSides(drawn, drawn.scores)
        members = (np.unique(self.donations.recipients[own]) for own in (flagged, ~flagged))
        above, below = (Side.of(self.labelling, rows) for rows in members)
        return LabelledSides(above, below, self.labelling.kind)

    def tabulate(self, places: Array, shape: tuple[int, int]) -> CountTable:
        table = StudyDesign(weights=self.weights, groups=self.groups).tabulate(places, shape)
        row_mass = _mean_by(places, self.row_masses, self.donations.mass, table.mass.size)
        return StratifiedTable(
            table.mass, row_mass.reshape(shape), table.clusters, design=self, places=places
        )

    def tabulate_together(self, entries: Sequence[Entries], shape: tuple[int, int]) -> CountTable:
        raise NotImplementedError("Pieces differ from rule to rule, so pair the labelled rows.")

    def covariance(self, terms: Array, classes: Array | None = None) -> Array:
        within, between = self._by_unit(terms)
        if self.whole.groups is not None:
            return self.whole.covariance(within + between)
        rows = self.labelling.rows
        return np.asarray((within / rows) @ within.T + (between / rows) @ between.T)

    def third_moment(self, terms: Array) -> float:
        return self.whole.third_moment(np.sum(self._by_unit(terms[None]), axis=0)[0])

    def _by_unit(self, terms: Array) -> tuple[Array, Array]:
        """What each row adds to the sums as a donor, and what it adds by its stratum alone.

        That is the influence of a weight which is scaled to its stratum's mass.
        """
        recipients, _, mass, _, _, efficiency = self.donations
        count, strata = len(self.labelling.known), self.strata
        scale = np.sqrt(efficiency * self._few_labels(1))
        within, between = np.empty((2, len(terms), count))
        for at, row in enumerate(terms):
            expected = mass * ratio(np.bincount(strata, row), np.bincount(strata, mass))[strata]
            within[at] = np.bincount(_sources(self.donations), (row - expected) * scale, count)
            between[at] = np.bincount(recipients, expected, count)
        return within, between

    @cached_property
    def strata(self) -> Array:
        """Numbered from 0, with one for the rows that have no donor."""
        return np.asarray(np.unique(self.donations.strata, return_inverse=True)[1])

    def _few_labels(self, lost: int) -> Array:
        """n / (n - lost), for the n labels of each piece's stratum, whose mean was estimated."""
        labels = np.bincount(self.strata, self.donations.mass / self.row_masses).clip(min=3)
        return np.asarray((labels / (labels - lost))[self.strata])

    def atoms(self, places: Array) -> CountTable:
        """The mass that donors give to each place, and then the mass that the rows have there."""
        recipients, _, mass, _, _, efficiency = self.donations
        size, groups = int(places.max()) + 1, self.whole.groups
        both, masses = np.append(places, size + places), np.tile(mass, 2)
        if groups is not None:
            units = np.append(groups[_sources(self.donations)], groups[recipients])
            return StudyDesign(weights=masses, groups=units).tabulate(both, (2, size))
        donated = self.row_masses * efficiency * self._few_labels(2)
        own = (self.labelling.mass / self.labelling.rows)[recipients]
        row_mass = _mean_by(both, np.append(donated, own), masses, 2 * size)
        return CountTable(np.bincount(both, masses).reshape(2, size), row_mass.reshape(2, size))


@dataclass(frozen=True, kw_only=True)
class StratifiedTable(CountTable):
    """A table whose weights are estimated again in each replicate."""

    design: IncompleteDesign
    places: Array  # of the design's pieces
    of_outcomes: bool = False  # whether each cell is wide enough for its labels to show its risk

    def merged(self, targets: Array, width: int) -> CountTable:
        table = super().merged(targets, width)
        classes, cells = np.divmod(self.places, self.mass.shape[1])
        places = classes * width + targets[cells]
        return StratifiedTable(
            table.mass,
            table.row_mass,
            table.clusters,
            design=self.design,
            places=places,
            of_outcomes=True,
        )

    def by_outcome(
        self, outcomes: Array, width: int, replicates: Array, rng: np.random.Generator
    ) -> tuple[CountTable, Array]:
        table = self.merged(outcomes, width)
        return table, table.replicates(replicates.shape[1], rng)

    @cached_property
    def unit_mass(self) -> Array:
        """Where labels were aimed by the score, a row of either class weighs as its cell's do."""
        usual = super().unit_mass
        if self.of_outcomes:
            usual = usual * self._lightness_of_outcomes
        if not self.design.is_aimed:
            return usual
        typical = ratio((self.mass * self.row_mass).sum(axis=0), self.mass.sum(axis=0))
        share = ratio(typical, typical + self.mass)
        own = share * typical + (1 - share) * self.row_mass
        return np.where((typical > 0) & (self.clusters is None), own, usual)

    @property
    def _lightness_of_outcomes(self) -> Array:
        """One more reviewed row weighs no more than the others, however heavy the audited are."""
        heaviest = np.zeros(self.mass.shape[1])
        np.maximum.at(heaviest, self.places % len(heaviest), self.design.row_masses)
        return np.where(heaviest > 0, heaviest / self.ungrouped.unit_mass, 1).clip(max=1)

    @property
    def lightness_at_a_cut(self) -> Array | float:
        if not self.design.is_aimed:
            return 1.0
        return np.asarray(self.design.row_masses.min() / self.unit_mass.ravel()).clip(max=1)

    def with_outcome_totals(self, tables: Array, totals: Array) -> Array:
        """Every row counts toward them, so what is added to a few heavy labels must not."""
        return np.where(totals > 0, tables * ratio(totals, tables.sum(axis=0)), tables)

    def replicates(self, count: int, rng: np.random.Generator) -> Array:
        """Draw each stratum's share from all its rows, and its labels from the labelled ones."""
        size, width = self.mass.size, self.mass.shape[1]
        keys, atoms = np.unique(self.design.strata * size + self.places, return_inverse=True)
        strata, places = np.divmod(keys, size)
        donated, own = self.design.atoms(atoms).replicates(count, rng)
        totals, given = (sum_by(each, strata, strata[-1] + 1) for each in (own, donated))
        draws = sum_by(donated * ratio(totals, given)[:, strata], places, size)
        draws = draws.reshape(count, *self.mass.shape).swapaxes(0, 1)
        if self.of_outcomes:  # every row counts toward how often each is given
            draws *= ratio(sum_by(own, places % width, width), draws.sum(axis=0))
        return draws

    def folds(self, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """All of a donor's pieces go to one fold."""
        if self.clusters is not None:
            yield from super().folds(count, rng)
            return
        donors = _sources(self.design.donations)
        runs = np.cumsum(np.diff(donors, prepend=donors[0]) != 0)
        dealt = (rng.permutation(runs[-1] + 1) % count)[runs]
        for fold in range(count):
            mass = self.design.donations.mass * (dealt == fold)
            yield np.bincount(self.places, mass, self.mass.size).reshape(self.mass.shape)


def _sources(donations: Donations) -> Array:
    """The row whose label each piece has, or the row itself if it has no donor."""
    return np.where(donations.donors == NO_DONOR, donations.recipients, donations.donors)


def _mean_by(places: Array, values: Array, weights: Array, size: int) -> Array:
    totals = np.bincount(places, weights, size)
    return np.bincount(places, ratio(weights, totals[places]) * values, size)
