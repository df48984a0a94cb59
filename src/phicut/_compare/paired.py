"""The paired tests of fixed rules."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._compare.difference import RATES, RateDifference
from phicut._data.sample import Sample
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut._stats.paired import Discordance
from phicut._stats.resampling import CountTable
from phicut._stats.study import Study
from phicut._threshold.result import Evaluation
from phicut.metrics._catalog import CATALOG
from phicut.metrics._counts import as_counts, at_prevalence
from phicut.metrics._metric import Metric

# The metrics that are a share of some classes' rows, and whether of those that a rule gets right.
_SHARES = {
    "recall": ([1], True),
    "fnr": ([1], False),
    "specificity": ([0], True),
    "fpr": ([0], False),
    "accuracy": ([0, 1], True),
}
_METRICS = dict(zip(RATES, (CATALOG["recall"], CATALOG["specificity"]), strict=True))


class Replicated(NamedTuple):
    """A rule's table of passed and flagged rows, and its counts in each replicate."""

    table: CountTable
    replicates: Array


def replicated_together(
    flags: Mapping[str, Array], study: Study, count: int, rng: np.random.Generator
) -> dict[str, Replicated]:
    """In the same replicates of the rows."""
    places = [2 * study.source.batch.positive + flagged for flagged in flags.values()]
    entries = [(4 * at + own, None) for at, own in enumerate(places)]
    together = study.design.tabulate_together(entries, (2 * len(flags), 2))
    replicates = np.split(together.replicates(count, rng), len(flags))
    return {
        name: Replicated(study.design.tabulate(own, (2, 2)), drawn)
        for name, own, drawn in zip(flags, places, replicates, strict=True)
    }


class PairedTests:
    """Of rules that flag these of the labelled ``rows``."""

    def __init__(
        self,
        results: Mapping[str, Evaluation],
        flags: Mapping[str, Array],
        rows: Sample,
        options: Options,
    ) -> None:
        self.results, self.rows, self.options = results, rows, options
        self.flags = {name: flags[name] for name in results}
        self.exact = not any(rows.design.not_binomial(rows.source.survey.mass))

    def in_metric(
        self, first: str, second: str, metric: Metric, estimate: float
    ) -> tuple[Interval | None, float]:
        """The interval of the difference, and McNemar's p-value where that applies."""
        if math.isnan(estimate):
            return (estimate, estimate) if self.options.n_resamples else None, math.nan
        classes, of_right = _SHARES.get(metric.name, ([], True))
        reweighted = len(classes) == 2 and self.rows.design.prevalence is not None
        if self.exact and classes and not reweighted and CATALOG[metric.name] == metric:
            counts = self._discordance(first, second, classes)
            counts = counts if of_right else counts.reversed()
            return counts.tango(self.options.confidence), counts.mcnemar()
        if not self.options.n_resamples:
            return None, math.nan
        return self._resampled(first, second, metric, estimate), math.nan

    def in_rate(self, first: str, second: str, rate: str) -> RateDifference:
        metric = _METRICS[rate]
        one, other = (self.results[name].metrics[metric.name] for name in (first, second))
        interval, p_value = self.in_metric(first, second, metric, one - other)
        counts = self._discordance(first, second, _SHARES[metric.name][0])
        return RateDifference(one - other, interval, counts.first, counts.second, p_value)

    def is_non_inferior(self, first: str, second: str, rate: str, margin: float) -> bool:
        interval = self.in_rate(first, second, rate).interval
        if interval is None or not interval[0] > -margin:
            return False
        counts = self._discordance(first, second, _SHARES[_METRICS[rate].name][0])
        return not self.exact or counts.is_non_inferior(margin, self.options.confidence)

    def _discordance(self, first: str, second: str, classes: list[int]) -> Discordance:
        positive, design = self.rows.source.batch.positive, self.rows.design
        among = np.isin(positive, classes)
        one, other = (self.flags[name] == positive for name in (first, second))
        copies = design.weights if design.counts_rows else None
        chosen = among & one & ~other, among & other & ~one, among
        return Discordance(*(round((c if copies is None else copies[c]).sum()) for c in chosen))

    def _resampled(self, first: str, second: str, metric: Metric, estimate: float) -> Interval:
        """Replicates never hold a kind of discordant row that the rows lack, or hold few of.

        So each end allows for one more such row, or group, of the kind that moves it furthest.
        For a rate of independent rows, 0 is then left out just when McNemar's exact test says so.
        """
        replicated, one_more, prevalence = self._draws
        pair = replicated[first], replicated[second]
        unit_mass = np.maximum(*(each.table.unit_mass for each in pair)).max(axis=1)
        ends: list[float] = []
        for truth, first_flags in np.ndindex(2, 2):
            values = []
            for each, flagged in zip(pair, (first_flags, 1 - first_flags), strict=True):
                counts = each.replicates.copy()
                counts[truth, :, flagged] += unit_mass[truth] * one_more
                values.append(metric(*at_prevalence(as_counts(counts), prevalence)))
            with np.errstate(invalid="ignore"):  # both may be infinite
                ends += self.options.span_holding(values[0] - values[1], estimate)
        return min(ends), max(ends)

    @cached_property
    def _draws(self) -> tuple[dict[str, Replicated], Array, Array | None]:
        """Each rule's replicates, and in each the weight of one more row and the prevalence."""
        rng, count = self.options.generator(), self.options.n_resamples
        return (
            replicated_together(self.flags, self.rows, count, rng),
            rng.standard_exponential(count),
            self.rows.design.prevalence_draws(count, rng),
        )
