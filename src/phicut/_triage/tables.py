"""The three-way table, and what it would be on the population.

Every figure of a triage rule is a metric of one of a few confusion matrices, each a sum of the
table's cells. So each gets its interval as one cut's figures do.
"""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.lookup import split_counts
from phicut._search.source import Source
from phicut._search.zones import TwoCuts, reviewed
from phicut._stats.candidates import candidate_cuts
from phicut._stats.intervals import Posterior, posterior_of
from phicut._stats.objective import Objective
from phicut._stats.options import Options
from phicut._stats.prevalence import prevalence_draws
from phicut._stats.resampling import Grouped, class_sizes, resample
from phicut._triage.aims import Aim
from phicut.metrics._counts import Counts, pick

ZONES = "ruled_out", "undecided", "ruled_in"
_CHOSEN_AGAIN = 1000  # replicates; more would hardly change a mean
# The zones that each matrix flags. A zone's own matrix flags it alone.
_FLAGGED = dict(zip(ZONES, np.eye(3, dtype=bool), strict=True)) | {
    "ruling_out": np.array([False, True, True])
}


class EstimatedCounts(NamedTuple):
    observed: Counts
    posterior: Posterior | None


def matrices(table: Array) -> dict[str, Counts]:
    """Each zone's, that of the cut that rules out, and that after review.

    The table's first axis is the class and its last the zone.
    """
    found = {name: split_counts(table, flagged) for name, flagged in _FLAGGED.items()}
    return found | {"reviewed": reviewed(found["ruling_out"], found["ruled_in"])}


def candidate_pairs(source: Source, cuts: TwoCuts, options: Options) -> Cells:
    """`candidate_cuts`, denser near each of the two cuts."""
    sizes = class_sizes(source, options)
    outer, inner = (candidate_cuts(source, cut, sizes, np.empty(0)) for cut in cuts)
    cells = outer.refined_by(inner)
    cells.mass[cells.rows == 0] = 0  # a difference of sums of weights need not come to 0
    return cells


def three_way(rule: TriageRule, cells: Cells, mass: Array) -> Array:
    """Each class's mass in each zone."""
    zones = rule._flags(cells.low)
    return np.stack([mass[..., zones == zone].sum(axis=-1) for zone in range(3)], axis=-1)


def estimated(
    rule: TriageRule,
    table: Array,
    cells: Cells,
    source: Source,
    groups: Grouped | None,
    options: Options,
    aim: Aim | None,
) -> tuple[dict[str, EstimatedCounts], Array]:
    """The matrices, and how many independent rows each class is worth.

    ``aim`` is what chose the rule among these cells, if these rows chose it.
    """
    observed, rule = matrices(table), rule._exact_for(source.dtype)
    if not options.n_resamples:
        return {n: EstimatedCounts(c, None) for n, c in observed.items()}, class_sizes(
            source, options
        )
    rng = options.generator()
    mass, sizes = resample(cells, source, groups, options, rng)
    replicated, prevalence = matrices(three_way(rule, cells, mass)), prevalence_draws(options, rng)
    flattery = np.zeros((2, 3))
    if aim is not None:
        flattery = _optimism(aim, Objective(cells, options.goal), mass[:, :_CHOSEN_AGAIN])
    possible, optimism, found = matrices(rule._reachable().T), matrices(flattery), {}
    for name, counts in observed.items():
        drawn = counts, replicated[name], np.array(optimism[name]), sizes, prevalence
        found[name] = EstimatedCounts(
            counts, posterior_of(*drawn, rng, constant=not all(possible[name]))
        )
    return found, sizes


def _optimism(aim: Aim, objective: Objective, mass: Array) -> Array:
    """By how much the table of each replicate's own cuts exceeds the sample's at those cuts."""
    observed, replicated = objective.counts(objective.cells.mass), objective.counts(mass)
    outer, inner = aim.choose_again(observed, replicated)
    met = np.flatnonzero(inner >= 0)
    if not len(met):
        return np.zeros((2, 3))
    # In rates, so that the classes' totals stay as observed.
    kept, ruled_in = (
        (_rates(pick(replicated, (met, at[met]))) - _rates(pick(observed, at[met]))).mean(axis=1)
        for at in (outer, inner)
    )
    totals = objective.cells.mass.sum(axis=1, keepdims=True)
    return np.asarray(totals * np.column_stack([-kept, kept - ruled_in, ruled_in]))


def _rates(counts: Counts) -> Array:
    """The flagged share of the negatives, and of the positives."""
    return np.array([counts.fp / (counts.fp + counts.tn), counts.tp / (counts.tp + counts.fn)])
