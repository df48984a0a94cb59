"""The study design: how some rows came about, and so how far their counts can be trusted.

No feature asks whether there are weights or groups. It says which cell each row falls in, and the
design makes the `CountTable` that is resampled.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._messages import Message
from phicut._stats.binomial import normal_quantile
from phicut._stats.folds import fold_order
from phicut._stats.horizon import Horizon
from phicut._stats.resampling import (
    MAX_BUCKETS,
    STREAMED_BUCKETS,
    Clusters,
    CountTable,
    PartialTable,
    bucket_of,
    ratio,
    scrambled,
    sparse_table,
)
from phicut._stats.sequential import DrawnRows

# Each row's place in a flattened table, and the mass that it puts there if that is not its weight.
Entries = tuple[Array, Array | None]


class Prevalence(NamedTuple):
    """The share of positives where a rule will be used, if that is not the rows' own."""

    share: float
    errors: tuple[float, float] = (0.0, 0.0)  # standard, of its log odds, downward and upward

    @classmethod
    def estimated(cls, share: float, interval: tuple[float, float], confidence: float) -> Self:
        low, high = np.clip(interval, share / 20, 1 - (1 - share) / 20)
        odds = np.log([each / (1 - each) for each in (low, share, high)])
        below, above = (np.diff(odds) / normal_quantile(confidence)).tolist()
        return cls(share, (below, above))

    def draws(self, count: int, rng: np.random.Generator) -> Array:
        if not any(self.errors):
            return np.full(count, self.share)
        steps = rng.standard_normal(count)
        odds = np.exp(steps * np.where(steps < 0, *self.errors)) * self.share / (1 - self.share)
        return np.asarray((odds / (1 + odds)).clip(1e-12, 1 - 1e-12))


class LabelCounts(NamedTuple):
    """How many of the rows as they came have a label, where that is not a matter of course."""

    kind: Literal["partial", "chance", "random", "censored"]
    rows: int
    labelled: int
    positives: int  # among the labelled rows
    horizon: Horizon | None
    by_segment: bool = False  # whether labels stand only for rows of their own segment
    rival_scores: bool = False
    rounds: int = 0  # in which `sample` chose the rows
    blank: int = 0  # rows that it asked for, and that have no label
    unasked: int = 0  # labels that it did not ask for, which are set aside

    @property
    def estimated(self) -> bool:
        """Whether the labelled rows stand for others."""
        return self.labelled < self.rows


class FollowUp(NamedTuple):
    """Each array has an entry for each row. A *unit* is a row as it came, or its group."""

    mass: Array
    rows: Array  # how many of the rows as they came it is
    times: Array  # for which it was followed
    units: Array
    copies: Array  # how many independent ones its unit stands for
    event_times: Array  # infinite with no event by the horizon, and NaN if that is unknown
    event_units: Array  # whose event it has, and the copies of that
    event_copies: Array

    def take(self, index: Any) -> "FollowUp":
        return FollowUp(*(column[index] for column in self))


@dataclass(frozen=True, eq=False)
class StudyDesign:
    """The arrays have an entry for each row that is in memory."""

    weight_kind: str = "importance"
    prevalence: Prevalence | None = None
    weights: Array | None = None
    groups: Array | None = None  # numbered from 0
    partial_labels: bool = False  # whether the score decided which rows have a label
    horizon: Horizon | None = None  # by which an event makes a row positive
    from_chances: bool = False  # whether these are only the rows that known chances gave a label
    guarantee: bool = False  # whether an exact test is to be made on the rows

    def with_rows(self, weights: Array | None, groups: Array | None) -> Self:
        return replace(self, weights=weights, groups=groups)

    def of_rows(self, index: Any) -> Self:
        return self.with_rows(*(c if c is None else c[index] for c in (self.weights, self.groups)))

    def stacked(self, parts: Sequence[Self]) -> Self:
        """For the rows of these designs in turn, whose groups are numbered alike."""
        columns: list[list[Any]] = [[p.weights for p in parts], [p.groups for p in parts]]
        return self.with_rows(*(None if own[0] is None else np.concatenate(own) for own in columns))

    def renumbered(self) -> Self:
        """With groups that are numbered from 0, where they were any whole numbers."""
        if self.groups is None:
            return self
        return self.with_rows(self.weights, np.unique(self.groups, return_inverse=True)[1])

    def repeated(self, index: Array, weights: Array | None) -> Self:
        """For entries that each come from one of these rows. Those of one row vary together."""
        if self.copies is not None:
            return self.with_rows(weights, None)
        return self.with_rows(weights, index if self.groups is None else self.groups[index])

    @property
    def counts_rows(self) -> bool:
        """Whether a mass is a number of rows."""
        return self.weights is None or self.weight_kind == "frequency"

    @property
    def is_aimed(self) -> bool:
        """Whether labels were aimed at a cut, so that a few far from it stand for most rows."""
        return False

    @property
    def is_tallied(self) -> bool:
        """Whether the tallies of cells say all that the sampling error depends on."""
        return self.groups is None

    @property
    def row_masses(self) -> Array | None:
        """What one independent row weighs at each, where that is not its own weight."""
        return None

    @property
    def unknown(self) -> Array | None:
        """The rows, if any, whose class cannot be known. They are counted as negatives."""
        return None

    @property
    def as_given(self) -> "StudyDesign":
        """That of the rows as they came, labelled or not."""
        return self

    def label_counts(self, negatives: int, positives: int) -> LabelCounts | None:
        """From the rows of each class. None if the labels need no comment."""
        rows = negatives + positives
        if self.horizon is not None:
            return LabelCounts("censored", rows, rows, positives, self.horizon)
        if self.from_chances:
            kind: Any = "random" if self.counts_rows else "chance"
            return LabelCounts(kind, rows, rows, positives, None)
        return None

    def follow_up(self, times: Array, positive: Array) -> FollowUp:
        ones = np.ones(len(times))
        mass = ones if self.weights is None else self.weights
        units = np.arange(len(times)) if self.groups is None else self.groups
        whose = units, ones if self.copies is None else self.copies
        rows = mass if self.counts_rows else ones
        return FollowUp(mass, rows, times, *whose, np.where(positive, times, np.inf), *whose)

    @property
    def copies(self) -> Array | None:
        """How many independent rows each one is, where the weights say so."""
        return self.weights if self.counts_rows and self.groups is None else None

    @cached_property
    def n_groups(self) -> int | None:
        return None if self.groups is None else int(np.count_nonzero(np.bincount(self.groups)))

    def count_units(self, among: Array) -> float:
        """How many rows, or groups, these are."""
        if self.groups is not None:
            return len(np.unique(self.groups[among]))
        return float(np.sum(among if self.copies is None else self.copies[among]))

    def effective_sizes(self, classes: Array, count: int) -> Array:
        """How many independent rows or groups each of these classes is worth, by Kish's formula."""
        if self.groups is None:
            return self.tabulate(classes.astype(np.intp), (count, 1)).rows[:, 0]
        places, size = self.groups.astype(np.intp) * count + classes, self.groups.max() + 1
        totals = np.bincount(places, self.weights, int(size) * count).reshape(-1, count)
        shares = ratio(np.sort(totals, axis=0), totals.sum(axis=0))
        return ratio(1.0, (shares**2).sum(axis=0)).round(7)

    def prevalence_draws(self, count: int, rng: np.random.Generator) -> Array | None:
        """The prevalence in the field, for each replicate."""
        return None if self.prevalence is None else self.prevalence.draws(count, rng)

    def class_factors(self, masses: Array) -> Array:
        """What multiplies the two classes' ``masses`` to give the prevalence in the field."""
        if self.prevalence is None:
            return np.ones(2)
        wanted = np.array([1 - self.prevalence.share, self.prevalence.share]) * masses.sum()
        return np.asarray(wanted / (masses if masses.all() else np.nan))

    def not_binomial(self, mass: Array) -> Iterator[str]:
        """What keeps these counts from being those of independent rows, each with its remedy."""
        if self.groups is not None:
            yield "groups: rows of one group are not independent. Keep one row of each"
        if self.from_chances and not self.counts_rows:
            yield (
                "unequal chances of a label, on the labelled rows alone. Use a sample that was "
                "drawn at one rate"
            )
        elif not self.counts_rows:
            yield (
                "importance weights: they are not counts of independent rows. Use a random sample "
                "that needs no weights"
            )
        if (mass % 1).any():
            yield "frequencies that are not whole numbers. Round them"

    def not_row_by_row(self) -> Iterator[str]:
        """What keeps these from being all the rows, each once, with its remedy."""
        if self.from_chances:
            yield Message("{label_chance} on the labelled rows alone. Give the other rows too")
        elif self.weights is not None:
            yield (
                "weights. Give every row that would be ranked, with no weights (in SPSS, save "
                "the file after WEIGHT OFF)"
            )

    def obstacles(self, mass: Array) -> Iterator[str]:
        """What breaks the argument for a guarantee on these counts, each with its remedy."""
        if self.prevalence is not None and any(self.prevalence.errors):
            yield "an estimated prevalence: its error has no exact bound. Give a number"
        yield from self.not_binomial(mass)

    def obstacles_of_rows(self, mass: Array) -> Iterator[str]:
        """Those that there would be even if every row had a label."""
        return self.obstacles(mass)

    def drawn(self, scores: Array) -> DrawnRows | None:
        """The rows as they came, with these scores, if `sample` chose which have a label."""
        return None

    def tabulate(self, places: Array, shape: tuple[int, int]) -> CountTable:
        """The table in which each row has this place, once it is flattened."""
        return self.tabulate_together([(places, None)], shape)

    def tabulate_batch(self, places: Array, shape: tuple[int, int]) -> PartialTable:
        """`tabulate`, for one batch of rows that are not kept.

        Here a group may be any whole number, provided that it has the same in every batch.
        """
        table = self.with_rows(self.weights, None).tabulate(places, shape)
        if self.groups is None:
            return PartialTable(table)
        size = table.mass.size
        places = bucket_of(self.groups, STREAMED_BUCKETS) * size + places
        by_bucket = 1.0 * np.bincount(places, self.weights, STREAMED_BUCKETS * size)
        return PartialTable(table, by_bucket.reshape(STREAMED_BUCKETS, size))

    def tabulate_together(self, entries: Sequence[Entries], shape: tuple[int, int]) -> CountTable:
        """The table in which each row has several places, as for several rules or labels."""
        entries = [(places, self.weights if own is None else own) for places, own in entries]
        size = math.prod(shape)
        mass, row_mass = np.zeros((2, size))
        for places, own in entries:
            mass += np.bincount(places, own, size)
        for places, own in entries:
            if own is None or self.counts_rows:
                row_mass[mass > 0] = 1
            else:  # the mean of the weights, by weight, which no square can overflow
                row_mass += np.bincount(places, ratio(own, mass[places]) * own, size)
        table = CountTable(mass.reshape(shape), row_mass.reshape(shape))
        if self.groups is None and len(entries) == 1:
            return table
        units, copies, bucketed = self._clusters(entries)
        by_unit = sum(sparse_table(units, at, own, (len(copies), size)) for at, own in entries)
        if self.groups is None:
            return replace(table, clusters=Clusters(by_unit, copies))
        return table.in_groups(by_unit, bucketed=bucketed)

    def _clusters(self, entries: Sequence[Entries]) -> tuple[Array, Array, bool]:
        """Each row's cluster, each cluster's copies, and whether the clusters are buckets.

        They are ordered by what they hold, so that the groups' names and the rows' order do not
        matter.
        """
        marks = scrambled(np.arange(max(places.max() for places, _ in entries) + 1))
        contents = np.zeros(len(entries[0][0]), np.uint64)
        for places, own in entries:
            contents += marks[places] if own is None else marks[places] * (own > 0)
        if self.groups is None:
            # Rows that fall in the same cells are drawn as one, unless that saves little.
            kinds, alike = np.unique(contents, return_inverse=True)
            if len(kinds) <= MAX_BUCKETS or self.copies is not None:
                return alike, self.effective_sizes(alike, len(kinds)), False
        units = np.arange(len(contents)) if self.groups is None else self.groups
        of_units = np.zeros(units.max() + 1, np.uint64)
        np.add.at(of_units, units, contents)
        present = np.flatnonzero(np.bincount(units))
        ranks = np.zeros(len(of_units), np.intp)
        by_weight = np.zeros(len(of_units))  # orders those that hold the same cells
        for places, own in entries:
            if own is not None:
                by_weight += np.bincount(units, own * (marks / 2.0**64)[places])
        order = np.lexsort([by_weight[present], of_units[present]])
        ranks[present[order]] = np.arange(len(present))
        if len(present) <= MAX_BUCKETS:
            return ranks[units], np.ones(len(present)), False
        return bucket_of(ranks, MAX_BUCKETS)[units], np.ones(MAX_BUCKETS), True

    def fold_masses(self, strata: Array, count: int, rng: np.random.Generator) -> Iterator[Array]:
        """Each row's mass in each of so many stratified folds."""
        places, mass = fold_order(strata, self.groups, rng), self.weights
        for fold in range(count):
            if self.copies is None:
                yield (1.0 if mass is None else mass) * (places % count == fold)
            else:  # a row's copies go to the folds in turn too
                whole = np.ceil(self.copies)
                yield np.ceil((whole - (fold - places) % count) / count) * (self.copies / whole)

    def covariance(self, terms: Array, classes: Array | None = None) -> Array:
        """Of several sums over the rows. Each row of ``terms`` is one sum's, centred on 0.

        If they are centred within two ``classes``, it is Obuchowski's (1997) estimate, which is
        DeLong's where there are no groups. With one independent row of a class it is NaN.
        """
        everyone = np.zeros(terms.shape[1], bool) if classes is None else classes
        if self.groups is None:
            factors = _bessel(self.effective_sizes(everyone, 2))[everyone.view(np.int8)]
            return np.asarray((terms * (factors / self._copies_or_one)) @ terms.T)
        parts = [own for own in (~everyone, everyone) if own.any()]
        sums = [np.array([np.bincount(self.groups, row * own) for row in terms]) for own in parts]
        whole, overall = np.sum(sums, axis=0), _bessel(np.array(self.n_groups))
        found = overall * (whole @ whole.T)
        for own, among in zip(sums, parts, strict=True):
            found += (_bessel(np.array(self.count_units(among))) - overall) * (own @ own.T)
        return np.asarray(found)

    def third_moment(self, terms: Array) -> float:
        """Of a sum of centred terms, one from each row."""
        sums = terms if self.groups is None else np.bincount(self.groups, terms)
        each = sums / self._copies_or_one
        return float((sums * each) @ each)

    @property
    def _copies_or_one(self) -> Array | float:
        return 1.0 if self.copies is None else self.copies


def _bessel(sizes: Array) -> Array:
    """n / (n - 1), or NaN for a single row."""
    return np.asarray(sizes / np.where(sizes > 1 + 1e-9, sizes - 1, np.nan))
