"""The three-way table, and what it would be on the population.

Every figure of a triage rule is a metric of one of a few confusion matrices, each a sum of the
table's cells. So each gets its interval as one cut's figures do.
"""

from dataclasses import replace

import numpy as np

from phicut._arrays import Array
from phicut._rules.decisions import reachable_cells
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.lookup import split_counts
from phicut._search.zones import TwoCuts, reviewed
from phicut._stats.candidates import candidate_cuts
from phicut._stats.intervals import Posterior, population_tables
from phicut._stats.objective import Objective
from phicut._stats.optimism import Optimism, bootstrap_optimism
from phicut._stats.options import Options
from phicut._stats.resampling import CountTable
from phicut._stats.study import Study
from phicut._triage.aims import Aim, Budgeted
from phicut.metrics._counts import Counts, at_prevalence

ZONES = "ruled_out", "undecided", "ruled_in"
_CHOSEN_AGAIN = 1000  # replicates; more would hardly change a mean
# The zones that each matrix flags. A zone's own matrix flags it alone.
FLAGGED = dict(zip(ZONES, np.eye(3, dtype=bool), strict=True)) | {
    "ruling_out": np.array([False, True, True])
}


def matrices(table: Array) -> dict[str, Counts]:
    """Each zone's, that of the cut that rules out, and that after review.

    The table's first axis is the class and its last the zone.
    """
    found = {name: split_counts(table, flagged) for name, flagged in FLAGGED.items()}
    return found | {"reviewed": reviewed(found["ruling_out"], found["ruled_in"])}


def candidate_pairs(study: Study, cuts: TwoCuts) -> Cells:
    """`candidate_cuts`, denser near each of the two cuts."""
    outer, inner = (candidate_cuts(study.source, cut, study.row_sizes, np.empty(0)) for cut in cuts)
    cells = outer.refined_by(inner)
    cells.mass[cells.rows == 0] = 0  # a difference of sums of weights need not come to 0
    return cells


def three_way(rule: TriageRule, cells: Cells, mass: Array) -> Array:
    """Each class's mass in each zone."""
    zones = rule._flags(cells.low)
    return np.stack([mass[..., zones == zone].sum(axis=-1) for zone in range(3)], axis=-1)


def posteriors(
    rule: TriageRule,
    table: Array,
    cells: Cells,
    study: Study,
    options: Options,
    aim: Aim | None,
) -> dict[str, Posterior]:
    """Of the matrices, all from the same draws of the table, so that they agree with each other.

    ``aim`` is what chose the rule among these cells, if these rows chose it.
    """
    if not options.n_resamples:
        return {}
    rng, counted, optimism = options.generator(), study.tabulate(cells), None
    replicates = counted.replicates(options.n_resamples, rng)
    zones = rule._flags(cells.low).astype(np.intp)
    if aim is not None:
        optimism = _optimism(
            aim, zones, Objective(cells, options.goal), replicates[:, :_CHOSEN_AGAIN]
        )
    by_zone, replicates = counted.by_outcome(zones, 3, replicates, rng)
    by_zone = replace(by_zone, mass=table)
    if optimism is not None and isinstance(aim, Budgeted):
        optimism = _at_least_half_a_row(optimism, by_zone)
    drawn = by_zone, replicates, reachable_cells(rule).T
    expected, draws = map(matrices, population_tables(*drawn, rng, optimism))
    prevalence = study.design.prevalence_draws(options.n_resamples, rng)
    return {
        name: Posterior(expected[name], at_prevalence(draws[name], prevalence)) for name in expected
    }


def _optimism(aim: Aim, zones: Array, objective: Objective, replicates: Array) -> Optimism | None:
    """None if the aim can be met in no replicate."""
    observed, replicated = objective.counts(objective.cells.mass), objective.counts(replicates)
    outer, inner = aim.choose_again(observed, replicated)
    met = np.flatnonzero(inner >= 0)
    if not len(met):
        return None
    (ruled_out, kept), (_, ruled_in) = (
        bootstrap_optimism(replicated, observed, met, cuts[met], int(np.sum(zones >= least))).T
        for least, cuts in ((1, outer), (2, inner))
    )
    found = np.column_stack([ruled_out, kept - ruled_in, ruled_in])
    return Optimism.on_average(aim.optimism_factor * found)


def _at_least_half_a_row(optimism: Optimism, table: CountTable) -> Optimism:
    """Each of the best cuts stops just short of a mistake, and no replicate has a row beyond it."""
    counts = optimism.counts.copy()
    for wrong, zone in ((1, 0), (0, 2)):
        if table.mass[:, zone].any():
            lacking = max(table.unit_mass[wrong, [zone, 1]].min() / 2 + counts[wrong, zone], 0)
            counts[wrong, [zone, 1]] += -lacking, lacking
    return optimism._replace(counts=counts)
