"""From a rule's counts and their replicates to what every result holds."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.sample import Sample
from phicut._results.base import Frozen
from phicut._results.metrics import Figures, every_metric, reported_metrics
from phicut._results.provenance import Provenance, provenance_of
from phicut._search.exact import Cut
from phicut._stats.auc import Auc
from phicut._stats.binomial import INTERVALS
from phicut._stats.distributions import distributions
from phicut._stats.intervals import Interval, Posterior
from phicut._stats.options import Options
from phicut._stats.reliability import reliability
from phicut.metrics._constraints import parse_constraints
from phicut.metrics._counts import Counts
from phicut.metrics._rates import hits_and_trials, plain_rates


def _binomial_intervals(counts: Counts, options: Options) -> dict[str, Interval]:
    trials = {name: hits_and_trials(name, counts) for name in plain_rates(options.goal.prevalence)}
    interval = INTERVALS[str(options.interval)]
    return {
        name: interval(hits, total, options.confidence) if total else (np.nan, np.nan)
        for name, (hits, total) in trials.items()
    }


def figures_of(
    counts: Counts,
    posterior: Posterior | None,
    options: Options,
    asked: Options | None = None,
    unmeasurable: Collection[str] = (),
) -> tuple[Figures, dict[str, Any]]:
    """The figures, and the further attributes that a tuning and an evaluation both have.

    The figures include the metric of each constraint that was ``asked`` for, whatever it binds.
    Those that are ``unmeasurable`` are NaN, and so are their constraints' chances.
    """
    limits = parse_constraints((asked or options).constraints)
    goal, estimated = replace(options.goal, constraints=limits), options.estimated_prevalence
    estimates, intervals, chances = None, None, None
    if posterior is not None:
        estimates = every_metric(posterior.expected, goal)
        intervals = Frozen(posterior.intervals(reported_metrics(goal), options))
        unknown = [c.text for c in options.goal.constraints if c.metric.name in unmeasurable]
        chances = Frozen(posterior.chances(options.goal) | dict.fromkeys(unknown, np.nan))
    if options.interval in INTERVALS:
        intervals = Frozen({**(intervals or {}), **_binomial_intervals(counts, options)})
    figures = Figures(goal.metric.name, counts, every_metric(counts, goal), estimates, intervals)
    return figures.without(unmeasurable), {
        "chances": chances,
        "guarantee": options.guarantee,
        "prevalence": goal.prevalence,
        "prevalence_interval": None if estimated is None else estimated.interval,
    }


def score_figures(sample: Sample, cut: Cut, options: Options) -> dict[str, Any]:
    classes = distributions(sample, cut.cells)
    auc = Auc.of(classes, cut.direction)
    value, interval, error = auc.reported(sample, cut.cells, options.confidence)
    found = {"auc": value, "auc_interval": interval, "auc_error": error}
    if cut.direction == "lower" or sample.source.dtype.kind != "f":
        return found
    return found | reliability(classes, options.goal.prevalence)._asdict()


def sample_provenance(sample: Sample, options: Options) -> Provenance:
    negatives, positives = map(int, sample.source.survey.rows.sum(axis=1))
    return provenance_of(negatives + positives, positives, sample.dropped, sample.design, options)


def as_reported(counts: Counts, sample: Sample) -> Counts:
    """Integers for rows, floats for weights."""
    return Counts(*map(int if sample.source.unit is None else float, counts))
