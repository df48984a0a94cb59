"""What `tune` would find in a study of so many rows like a pilot's."""

from dataclasses import replace

import numpy as np

from phicut._errors import InfeasibleError
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._stats.candidates import quantile_cells
from phicut._stats.options import Options
from phicut._stats.planning import Populations
from phicut._stats.risk_curve.fitting import CellRisks
from phicut._stats.study import Study
from phicut._threshold.tuner import tune_threshold

_RESAMPLES = 300  # fewer than tune's own, since the widths of many studies are pooled


def populations_of(pilot: Study, count: int, rng: np.random.Generator) -> Populations:
    cells = quantile_cells(pilot.source, pilot.sizes.sum())
    return Populations.of(CellRisks.of(pilot, cells), pilot.tabulate(cells).replicates(count, rng))


def tuned_width(
    populations: Populations, options: Options, rows: int, count: int, rng: np.random.Generator
) -> float:
    """The median width of the metric's interval. A study that gives none counts as the widest."""
    options = replace(options, n_resamples=_RESAMPLES, random_state=rng)
    shuffled = replace(populations, shares=rng.permutation(populations.shares, axis=1))
    widths = np.full(count, np.inf)
    for at, mass in enumerate(shuffled.studies(rows, slice(count), rng).swapaxes(0, 1)):
        if not mass.any(axis=1).all():
            continue
        positive, cell = np.nonzero(mass)
        batch = Batch(populations.scores[cell], positive == 1, mass[positive, cell])
        design = replace(options.design, weight_kind="frequency", weights=batch.weights)
        try:
            uncertainty = tune_threshold(Study(ArraySource(batch), design), options).uncertainty
        except InfeasibleError:
            continue
        assert uncertainty is not None
        low, high = uncertainty.posterior.interval(options.goal.metric, options)
        widths[at] = high - low
    return float(np.median(np.where(np.isnan(widths), np.inf, widths)))
