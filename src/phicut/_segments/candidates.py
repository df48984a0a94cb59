"""A segment's own candidate cuts."""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from phicut._arrays import Array
from phicut._search.cells import Cells, run_starts
from phicut._search.exact import best_cut
from phicut._search.goal import Goal, fewest_first
from phicut._search.source import Source
from phicut._search.steps import best_multiple, cells_between
from phicut._stats.candidates import candidate_cuts, candidate_multiples, quantile_cells
from phicut._stats.options import Options
from phicut._stats.study import Study
from phicut.metrics._catalog import mcc


def own_candidates(segment: Study, goal: Goal, options: Options) -> Cells:
    """Those that it would have alone. ``goal`` has the constraints that bind each segment."""
    source, sizes = segment.source, segment.row_sizes
    step = options.step_for(source.dtype)
    if not sizes.all():
        cells = quantile_cells(source, sizes.sum())
        if not step:
            return cells
        nearest = step.nearest(np.concatenate([cells.low, cells.high]).astype(np.float64))
        marks = np.unique(step.nearest(nearest + np.c_[[-step.size, 0, step.size]]))
        return cells_between(source, np.unique(step.as_compared(marks)), goal.directions)
    if not np.isfinite(goal.value(source.survey.counts(goal.directions[0]))).any():
        goal = replace(goal, metric=mcc)  # a ratio may have no value on a few rows
    best = best_cut(source, goal)
    if step:
        return candidate_multiples(source, best_multiple(source, goal, step), sizes, goal, step)
    cells = candidate_cuts(source, best, sizes, np.empty(0))
    if options.method != "exact" or cells.is_atom.all():
        return cells
    return cells.refined_by(hull_cells(source, goal.directions[0]))


def hull_cells(source: Source, direction: str) -> Cells:
    """Cells whose edges are the corners of the ROC curve's concave hull."""
    cells, order = source.survey, fewest_first(direction)
    while True:
        negatives, positives = cells.mass[:, order]
        hull = _hull(positives, negatives + positives)
        # The best that a cut inside a cell can do is to flag its positives and none of the rest.
        flagged, found = np.cumsum(negatives + positives), np.cumsum(positives)
        on_hull = np.cumsum(hull * (negatives + positives))
        reach = np.interp(flagged - negatives, np.append(0, flagged), np.append(0, on_hull))
        hiding = (found > reach * (1 + 1e-12))[order] & ~cells.is_atom
        if not hiding.any():
            return cells.join(run_starts(hull[order]))
        cells = source.split(cells, hiding)


def _hull(positives: Array, total: Array) -> Array:
    return np.asarray(isotonic_regression(positives / total, weights=total, increasing=False).x)
