"""Tuning one threshold: the steps in order."""

import math
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Cells
from phicut._search.exact import Cut, best_cut
from phicut._search.steps import best_multiple
from phicut._stats.candidates import candidate_cuts, candidate_multiples, expit, logit, within_unit
from phicut._stats.drawn_guarantee import DrawnGuarantee
from phicut._stats.guarantee import Guarantee
from phicut._stats.intervals import Interval, Posterior, posterior_of
from phicut._stats.objective import Objective, best_feasible
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.study import Study
from phicut._threshold.bootstrap import Bootstrap, Choice
from phicut._threshold.smoothing import SmoothChoice
from phicut.metrics._counts import pick

_BAND_REPLICATES = 200  # the band is only drawn, and its quantiles are taken at every cut


class Uncertainty(NamedTuple):
    """What the bootstrap says about a tuned cut."""

    posterior: Posterior
    optimism: Optimism
    threshold_interval: Interval
    band: Array  # the metric's interval at each candidate cut, in the chosen direction
    direction_share: float  # of replicates that chose this direction


class Tuned(NamedTuple):
    """A tuned cut."""

    cut: Cut  # among the candidates
    threshold: float | None
    uncertainty: Uncertainty | None


def tune_threshold(study: Study, options: Options) -> Tuned:
    source, goal, bagged = study.source, options.goal, options.method == "bagged"
    best, sizes = best_cut(source, goal), study.row_sizes
    guarantee = guarantee_of(study, options)
    step = options.step_for(source.dtype)
    if step is None:
        pinned = np.empty(0) if guarantee is None else guarantee.pinned()
        objective = Objective(candidate_cuts(source, best, sizes, pinned), goal)
    else:
        best = best_multiple(source, goal, step)
        objective = Objective(candidate_multiples(source, best, sizes, goal, step), goal, step)
    observed = objective.counts(objective.cells.mass)
    values = objective.values(observed)
    exact = objective.cut_at(_same_edge(best, objective.cells), best.direction)
    values[1:, exact] = np.maximum(values[1:, exact], 0)  # summed in another order
    cut, bounded = exact, values
    if guarantee is not None:
        bounded = values.copy()
        bounded[1 : 1 + len(goal.constraints)] = guarantee.margins(objective)
        cut = int(best_feasible(bounded))
        trivial = objective.is_constant(cut) and not objective.is_constant(exact)
        if trivial or (bounded[1:, cut] < 0).any():
            guarantee.refuse(objective)

    smooth = None
    if options.method_used == "smooth":
        smooth = SmoothChoice(objective, bounded, study)
        cut = smooth.cut()

    uncertainty = None
    if options.n_resamples:
        rng = options.generator()
        table = study.tabulate(objective.cells)
        replicates = table.replicates(options.n_resamples, rng)
        prevalence = study.design.prevalence_draws(options.n_resamples, rng)
        in_columns = None if prevalence is None else prevalence[:, None]
        bootstrap = Bootstrap(objective, bounded, replicates, sizes.sum(), in_columns)
        choice = plain = bootstrap.choose(None if bagged else cut)
        if smooth is not None:
            choice = choice._replace(optimism=smooth.optimism(cut, bootstrap, in_columns))
        if guarantee is not None:
            # The population's best threshold needs no margin of safety.
            unguarded = Bootstrap(objective, values, replicates, sizes.sum(), in_columns)
            plain = unguarded.choose(None if bagged else exact)
        cut, optimism = choice.cut, Optimism.on_average(choice.optimism)
        at_cut = table.by_outcome(objective.flags(cut), 2, replicates, rng)
        constant = objective.is_constant(cut)
        posterior = posterior_of(*at_cut, prevalence, rng, optimism, constant=constant)
        uncertainty = Uncertainty(posterior, optimism, *_spread(bootstrap, cut, plain, options))

    edge = int(objective.edges[cut])
    chosen = Cut(objective.cells, edge, objective.direction(cut), pick(observed, cut))
    threshold = chosen.threshold(source.dtype)
    if step is not None and _neighbours(chosen) is not None:
        threshold = step.threshold(chosen)
    elif guarantee is not None and guarantee.tail is not None:
        threshold = as_tested(chosen, guarantee.tail, threshold)
    elif smooth is not None:
        threshold = with_fewest_digits(chosen, midway_in_odds(chosen, source.dtype) or threshold)
    elif bagged:
        threshold = with_fewest_digits(chosen, threshold)
    return Tuned(chosen, threshold, uncertainty)


def guarantee_of(study: Study, options: Options) -> Guarantee | None:
    if not options.guarantee:
        return None
    study.check_guarantee(options, by_sides=study.drawn is not None)
    size = float(study.masses.sum())
    if study.drawn is not None:
        return DrawnGuarantee(options.goal, options.confidence, size, drawn=study.drawn)
    return Guarantee(options.goal, options.confidence, size, options.step is not None)


def _same_edge(cut: Cut, cells: Cells) -> int:
    if cut.edge == len(cut.cells):
        return len(cells)
    return int(np.searchsorted(cells.low, cut.cells.low[cut.edge]))


def _spread(
    bootstrap: Bootstrap, cut: int, choice: Choice, options: Options
) -> tuple[Interval, Array, float]:
    """How the best cut varies. ``choice`` is what would be chosen with no guarantee."""
    objective = bootstrap.objective
    side = objective.sides == objective.sides[cut]
    anchor = choice.cut if side[choice.cut] else cut
    edges = objective.edges[np.append(choice.optima[side[choice.optima]], anchor)]
    first, last = options.span(edges.astype(float))
    first, last = min(math.floor(first), edges[-1]), max(math.ceil(last), edges[-1])
    # The rows say nothing of where in a gap the best threshold lies, so take all of it.
    low = float(objective.cells.high[first - 1]) if first > 0 else -math.inf
    high = float(objective.cells.low[last]) if last < len(objective.cells) else math.inf
    merits = bootstrap.values[0, side] + bootstrap.noise[0, :_BAND_REPLICATES][:, side]
    band = options.span(objective.goal.sign * merits)[:, np.argsort(objective.edges[side])]
    return (low, high), band, float(side[choice.optima].mean())


def _neighbours(cut: Cut) -> tuple[Any, Any] | None:
    """The last score passed and the first flagged."""
    if cut.edge in (0, len(cut.cells)):
        return None
    under, over = cut.cells.high[cut.edge - 1].item(), cut.cells.low[cut.edge].item()
    return (under, over) if cut.direction == "higher" else (over, under)


def as_tested(cut: Cut, tail: str, midway: float | None) -> float | None:
    """The guarantee is for the tail that begins just beyond the first score left out of it."""
    if (neighbours := _neighbours(cut)) is None:
        return midway
    passed, flagged = neighbours
    if tail == "npv":
        return flagged  # type: ignore[no-any-return]
    if isinstance(passed, int):
        return passed + (1 if flagged > passed else -1)
    return math.nextafter(passed, flagged)


def midway_in_odds(cut: Cut, dtype: np.dtype[Any]) -> float | None:
    """Between two probabilities, the curve is nearly straight in their log odds."""
    if (neighbours := _neighbours(cut)) is None or not within_unit(cut.cells):
        return None
    low, high = sorted(neighbours)
    if not 0 < low < high < 1:
        return None
    middle = float(expit(logit(np.array(neighbours)).mean()))
    # Scores of float32 may have been widened beside others, and the rule will meet them narrow.
    parts = low < dtype.type(middle) < high and float(np.float32(middle)) not in (low, high)
    return middle if parts else None


def with_fewest_digits(cut: Cut, midway: float | None) -> float | None:
    """The number of fewest digits within a tenth of the gap from ``midway``."""
    neighbours = _neighbours(cut)
    if neighbours is None or not isinstance(midway, float) or midway in neighbours:
        return midway
    slack = abs(neighbours[1] / 10 - neighbours[0] / 10)
    slack = min(slack, *(abs(midway / 2 - end / 2) for end in neighbours))
    candidates = (float(f"{midway:.{digits}g}") for digits in range(1, 18))
    return next(number for number in candidates if abs(number - midway) <= slack)
