"""From one cut's replicated counts to intervals for any metric."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._search.goal import Goal
from phicut._stats.binomial import normal_quantile
from phicut._stats.optimism import Optimism, corrected, corrected_replicates
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable
from phicut.metrics._counts import Counts, as_counts, at_prevalence, has_both_classes, pick
from phicut.metrics._metric import Metric
from phicut.metrics._rates import measured

Interval = tuple[float, float]

_TOWARD_THE_CURVE = 0.75  # the share of the way that an estimate is moved
_MOST_SHIFT = 1.5  # times the one seen on rows that were learnt, which may understate it


class Variation(NamedTuple):
    """What refitting a model adds to the uncertainty of each cell's share of its true class.

    Each field has an entry for each cell of the flattened table of counts.
    """

    classes: Array  # the cell's true class
    spread: Array  # the factor by which the share's error grows
    shift: Array  # how far the share seems to move

    @staticmethod
    def of(rule: Any, options: Options) -> "Variation | None":
        """None, unless a refitted model is to give the rule its scores."""
        variation = options.variation if isinstance(options, ModelOptions) else None
        return None if variation is None else variation(rule)

    def applied(
        self, draws: Array, expected: Array, rng: np.random.Generator, cells: Any = slice(None)
    ) -> Array:
        """Spread and shift replicates of these cells' counts, and keep each class's total."""
        classes, spread, shift = (part[cells] for part in self)

        def totals(counts: Array) -> Array:
            places = classes + (classes.max() + 1) * np.arange(len(counts))[:, None]
            return np.asarray(np.bincount(places.ravel(), counts.ravel())[places])

        def shares(counts: Array) -> Array:
            return np.asarray(counts / totals(counts).clip(np.finfo(float).tiny))

        centre = shares(expected[None])
        moved = centre + spread * (shares(draws) - centre)
        moved += shift * rng.uniform(0, _MOST_SHIFT, (len(draws), 1))
        return np.asarray(shares(moved.clip(0)) * totals(draws))

    def widened(self, centre: float, span: Interval, shift: float, options: Options) -> Interval:
        """The same for the interval of a mean, which the cells' shifts move by ``shift``."""
        reach = _MOST_SHIFT * shift
        error = normal_quantile(options.confidence) * reach / np.sqrt(12)
        below, above = np.hypot(self.spread.max() * (np.array(span) - centre), error)
        return centre + min(reach / 2 - below, 0), centre + max(reach / 2 + above, 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelOptions(Options):
    """The options for the held-out scores of a model that was fitted here."""

    variation: Callable[[Any], Variation] | None  # of a rule, if the model was fitted again

    @classmethod
    def of(cls, options: Options, variation: Callable[[Any], Variation] | None) -> Self:
        given = {field.name: getattr(options, field.name) for field in fields(Options)}
        return cls(**given, variation=variation)

    def keywords(self, *left_out: str) -> dict[str, Any]:
        return super().keywords("variation", *left_out)


class Posterior(NamedTuple):
    """What a rule's counts would be on the population, scaled to the sample's total."""

    expected: Counts
    draws: Counts  # at the prevalence in the field
    seen: Counts | None = None  # the sample's own, if they lack one of the two mistakes

    def interval(self, metric: Metric, options: Options) -> Interval:
        return self.intervals([metric], options)[metric.name]

    def intervals(self, metrics: Iterable[Metric], options: Options) -> dict[str, Interval]:
        return self.figures(metrics, options, self.expected)[2]

    def figures(
        self, metrics: Iterable[Metric], options: Options, counts: Counts
    ) -> tuple[dict[str, float], dict[str, float], dict[str, Interval]]:
        """Each metric's value on these ``counts``, its estimate and its interval."""
        by_name, prevalence = {metric.name: metric for metric in metrics}, options.goal.prevalence
        tables = counts, self.expected, self.seen or self.expected
        # One call of a metric serves the draws and these tables, and costs little more than one.
        whole = all(map(has_both_classes, tables))
        in_field = np.transpose(
            [at_prevalence(own, prevalence if whole else None) for own in tables]
        )
        columns = np.ascontiguousarray(np.hstack([in_field, self.draws]))
        found = np.array([metric(*columns) for metric in by_name.values()]).T
        points, draws = found[: len(tables)], found[len(tables) :]
        if not whole:
            points[:] = [[measured(m, own, prevalence) for m in by_name.values()] for own in tables]
        values, centres, seen = points
        low, high = options.span(draws)
        # No rows can rule out that a mistake which they never show is never made.
        for held in centres, seen:
            low, high = np.fmin(low, held), np.fmax(high, held)
        if not has_both_classes(self.expected):
            low, high = np.where(np.isnan(centres), np.nan, [low, high])
        return (
            dict(zip(by_name, values.tolist(), strict=True)),
            dict(zip(by_name, centres.tolist(), strict=True)),
            dict(zip(by_name, zip(low.tolist(), high.tolist(), strict=True), strict=True)),
        )

    def drawn_toward(self, curve: Counts) -> "Posterior":
        """With the expected counts moved toward those of a fitted ``curve``, on each side.

        They move by at most a standard error, as in Efron and Morris (1971), so a wrong curve does
        little harm. The draws, and so the intervals, owe nothing to it.
        """
        tp, fp, fn, tn = self.expected
        limits = np.std([self.draws.tp, self.draws.fn], axis=1)
        moves = _TOWARD_THE_CURVE * np.array([curve.tp - tp, curve.fn - fn])
        flagged, passed = moves.clip(-limits, limits).tolist()
        return self._replace(expected=Counts(tp + flagged, fp - flagged, fn + passed, tn - passed))

    def shuffled(self, rng: np.random.Generator) -> "Posterior":
        return self._replace(draws=pick(self.draws, rng.permutation(len(self.draws.tp))))

    def varied(self, rule: Any, options: Options) -> "Posterior":
        if (variation := Variation.of(rule, options)) is None:
            return self
        counts = np.transpose(self.draws), np.array(self.expected)
        draws = variation.applied(*counts, options.generator())
        return self._replace(draws=Counts(*draws.T))

    def chances(self, goal: Goal) -> dict[str, float]:
        return {c.text: float(c.admits(c.metric(*self.draws)).mean()) for c in goal.constraints}


def population_tables(
    table: CountTable,
    replicates: Array,
    reachable: Array,
    rng: np.random.Generator,
    optimism: Optimism | None = None,
) -> tuple[Array, Array]:
    """The counts to expect on the population, and draws of them, scaled to the table's total.

    The replicates are moved to the corrected counts, and each ``reachable`` cell gets Jeffreys'
    half a row. Without that, a count of zero would be certain to stay zero.
    """
    expected, unit_mass = table.mass, table.unit_mass.ravel()
    draws = replicates.swapaxes(0, 1).reshape(replicates.shape[1], -1)
    if optimism is not None:
        expected = corrected(table.mass, optimism.counts)
        draws = corrected_replicates(draws, table.mass.ravel(), expected.ravel(), unit_mass, rng)
        draws = optimism.added_to(draws, rng)
    prior = np.broadcast_to(reachable / 2, expected.shape).ravel()
    if optimism is not None:  # the cut may have been put just past the last such row
        beside = (1 - 2 * expected.ravel() / unit_mass).clip(min=0) * table.lightness_at_a_cut
        prior = prior * (1 + beside)
    draws = draws + unit_mass * rng.standard_gamma(prior, draws.shape)
    draws = draws.reshape(len(draws), *expected.shape).swapaxes(0, 1)
    draws = table.with_outcome_totals(draws, replicates.sum(axis=0))
    draws *= expected.sum() / draws.sum(axis=(0, 2), keepdims=True)
    return table.with_outcome_totals(expected, table.mass.sum(axis=0)), draws


def posterior_of(
    table: CountTable,
    replicates: Array,
    prevalence: Array | None,
    rng: np.random.Generator,
    optimism: Optimism | None = None,
    *,
    constant: bool,
) -> Posterior:
    """For a table of passed and flagged rows. A ``constant`` rule gives every row one answer."""
    reachable = table.mass > 0 if constant else np.ones(2)
    expected, draws = population_tables(
        table, replicates, reachable, rng, None if constant else optimism
    )
    seen = as_counts(table.mass)
    lacking = optimism is not None and not constant and not (seen.fp and seen.fn)
    in_field = at_prevalence(as_counts(draws), prevalence)
    return Posterior(as_counts(expected), in_field, seen if lacking else None)
