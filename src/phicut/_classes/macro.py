"""The estimate and the interval of a mean over labels, some of which have only a few positives.

A metric of a few rows is biased, and the bootstrap understates its spread. Neither matters beside
one label's own error, but a mean over many labels shrinks that error and keeps the rest.
"""

from dataclasses import dataclass

import numpy as np

from phicut._arrays import Array
from phicut._classes.tables import LabelMetrics, TableReplicates
from phicut._stats.intervals import Interval
from phicut._stats.options import Options
from phicut.metrics._counts import Counts, has_both_classes
from phicut.metrics._rates import is_defined


@dataclass(frozen=True)
class MacroMetrics(LabelMetrics):
    """Each metric is the mean of the labels' own."""

    in_average: Array | slice  # a label that is nowhere labelled has no figures
    held_out: bool  # whether the counts are of rows that played no part in their cuts

    def overall(self, table: Array) -> dict[str, Array]:
        counts = self.each(table[..., self.in_average, :])
        return {metric.name: metric(*counts).mean(axis=-1) for metric in self.metrics}

    def summarised(self, tables: Array) -> Array:
        return tables[:, self.in_average]

    @np.errstate(invalid="ignore")
    def figures(
        self, expected: Array, drawn: TableReplicates, options: Options
    ) -> tuple[dict[str, float], dict[str, Interval]]:
        table, plain = expected[self.in_average], drawn.each[..., self.in_average]
        with_prior = np.ascontiguousarray(self.each(np.concatenate(drawn.summaries)))
        widening = _widening(self.each(drawn.independent[0, self.in_average]))
        one_answer = ~drawn.possible[self.in_average].all(axis=1)
        of_one_class = [
            at
            for at in np.flatnonzero(~one_answer).tolist()
            if not has_both_classes(Counts(*table[at]))
        ]
        estimates, intervals = {}, {}
        for metric in self.metrics:
            values, draws = metric(*table.T), metric(*with_prior)
            means = metric(*plain).mean(axis=0)
            # Against the replicates' own mean counts, which takes out most of their noise.
            bias = means - metric(*plain.mean(axis=1))
            finite = np.isfinite(bias)
            bias = np.where(finite & self.held_out, bias, 0)
            centres = values - bias
            draws = np.where(finite, centres + widening * (draws - means), draws)
            # A label that lacks a class here counts as 0, but on new rows may do as the rest do.
            unknown = [at for at in of_one_class if not is_defined(metric, Counts(*table[at]))]
            rest = np.delete(draws, unknown, axis=1) if 0 < len(unknown) < len(table) else draws
            ends = np.ravel([options.span(own.mean(axis=1)) for own in (draws, rest)])
            # The bias comes of the variance, so it may be understated as much.
            further = ends - np.mean(bias * (widening**2 - 1))
            certain = (draws == draws[0]).all(axis=0) & one_answer
            limits = (np.where(certain, values, end).mean() for end in metric.range)
            points = np.clip([centres.mean(), values.mean(), *ends, *further], *limits)
            estimates[metric.name] = float(points[0])
            intervals[metric.name] = float(np.fmin.reduce(points)), float(np.fmax.reduce(points))
        return estimates, intervals


def _widening(rows: Counts) -> Array:
    """The bootstrap's variance of a share of n rows divides by n + 1, where n - 1 is right."""
    tp, fp, fn, tn = rows
    margins = np.array([tp + fn, fp + tn, tp + fp, fn + tn])
    fewest = np.where(margins > 0, margins, np.inf).min(axis=0).clip(min=2)
    return np.asarray(np.sqrt(1 + 2 / (fewest - 1)))
