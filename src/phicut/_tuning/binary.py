"""Tuning one threshold: the steps in order."""

import math
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError
from phicut._search.cells import Cells
from phicut._search.exact import Cut, best_cut
from phicut._search.goal import Goal
from phicut._search.source import Source
from phicut._tuning.bootstrap import Bootstrap, Choice
from phicut._tuning.guarantee import Certifier
from phicut._tuning.intervals import Belief, Interval, believe
from phicut._tuning.ladder import build_ladder
from phicut._tuning.landscape import Landscape, summit
from phicut._tuning.plan import Plan
from phicut._tuning.prevalence import Prevalence, prevalence_draws
from phicut._tuning.resampling import Grouped, class_sizes, resample
from phicut.metrics._counts import pick


class Uncertainty(NamedTuple):
    belief: Belief
    threshold_interval: Interval
    band: Array  # the metric's interval at each edge of the ladder, in the chosen direction
    direction_share: float  # of replicates that chose this direction


class Tuned(NamedTuple):
    cut: Cut  # on the ladder
    threshold: float | None
    sizes: Array
    uncertainty: Uncertainty | None


def tune_threshold(
    source: Source,
    groups: Grouped | None,
    goal: Goal,
    plan: Plan,
    *,
    bagged: bool,
    guarantee: bool,
    estimated: Prevalence | None,
) -> Tuned:
    best, sizes = best_cut(source, goal), class_sizes(source, plan)
    certifier = _certifier(source, groups, goal, plan, estimated) if guarantee else None
    pinned = np.empty(0) if certifier is None else certifier.pinned()
    land = Landscape(build_ladder(source, best, sizes, pinned), goal)
    observed = land.counts(land.cells.mass)
    heights = land.heights(observed)
    exact = land.cut_at(_same_edge(best, land.cells), best.direction)
    heights[1:, exact] = np.maximum(heights[1:, exact], 0)  # summed in another order
    cut, cautious = exact, heights
    if certifier is not None:
        cautious = np.concatenate([heights[:1], certifier.margins(land)])
        cut = int(summit(cautious))
        if (cautious[1:, cut] < 0).any():
            certifier.refuse(land)

    uncertainty = None
    if plan.n_resamples:
        rng = plan.generator()
        replicates = resample(land.cells, source, groups, plan, rng)
        prevalence = prevalence_draws(goal.prevalence, estimated, plan, rng)
        in_columns = None if prevalence is None else prevalence[:, None]
        bootstrap = Bootstrap(land, cautious, replicates, sizes.sum(), in_columns)
        choice = plain = bootstrap.choose(None if bagged else cut)
        if certifier is not None:
            # The population's best threshold needs no margin of safety.
            unguarded = Bootstrap(land, heights, replicates, sizes.sum(), in_columns)
            plain = unguarded.choose(None if bagged else exact)
        cut, sizes = choice.cut, replicates.sizes
        at_cut = pick(observed, cut), pick(bootstrap.counts, (..., cut))
        constant = land.edges[cut] in (0, len(land.cells))
        belief = believe(*at_cut, choice.optimism, sizes, prevalence, rng, constant=constant)
        uncertainty = _describe(bootstrap, cut, plain, belief, plan)

    chosen = Cut(land.cells, int(land.edges[cut]), land.direction(cut), pick(observed, cut))
    threshold = chosen.threshold(source.dtype)
    if certifier is not None and certifier.tail is not None:
        threshold = _as_tested(chosen, certifier.tail, threshold)
    elif bagged and plan.n_resamples:
        threshold = _shortened(chosen, threshold)
    return Tuned(chosen, threshold, sizes, uncertainty)


def _certifier(
    source: Source, groups: Grouped | None, goal: Goal, plan: Plan, estimated: Prevalence | None
) -> Certifier:
    if not goal.constraints:
        raise InputError("guarantee=True needs a constraint, such as 'recall>=0.9'. Add one.")
    for obstacle in obstacles(source, groups, plan, estimated):
        raise InputError(f"No guarantee can be given with {obstacle}, or drop guarantee=True.")
    return Certifier(goal, plan.confidence, float(source.survey.mass.sum()))


def obstacles(
    source: Source, groups: Grouped | None, plan: Plan, estimated: Prevalence | None
) -> list[str]:
    """What breaks the argument for a guarantee, each with its remedy."""
    important = source.unit is not None and plan.weight_kind == "importance"
    found = {
        "groups: rows of one group are not independent. Keep one row of each": groups is not None,
        "an estimated prevalence: its error has no exact bound. Give a number": bool(estimated),
        "importance weights: they are not counts of independent rows. If they do count rows, "
        "say so with weight_kind='frequency'": important,
        "frequencies that are not whole numbers. Round them": (source.survey.mass % 1).any(),
    }
    return [obstacle for obstacle, present in found.items() if present]


def _same_edge(cut: Cut, cells: Cells) -> int:
    if cut.edge == len(cut.cells):
        return len(cells)
    return int(np.searchsorted(cells.low, cut.cells.low[cut.edge]))


def _describe(
    bootstrap: Bootstrap, cut: int, choice: Choice, belief: Belief, plan: Plan
) -> Uncertainty:
    """``choice`` is what would be chosen with no guarantee."""
    land = bootstrap.land
    side = land.sides == land.sides[cut]
    anchor = choice.cut if side[choice.cut] else cut
    edges = land.edges[np.append(choice.optima[side[choice.optima]], anchor)]
    first, last = plan.span(edges.astype(float))
    first, last = min(math.floor(first), edges[-1]), max(math.ceil(last), edges[-1])
    # The rows say nothing of where in a gap the best threshold lies, so take all of it.
    low = float(land.cells.high[first - 1]) if first > 0 else -math.inf
    high = float(land.cells.low[last]) if last < len(land.cells) else math.inf
    values = land.goal.sign * (bootstrap.heights[0, side] + bootstrap.noise[0, :200][:, side])
    band = plan.span(values)[:, np.argsort(land.edges[side])]
    return Uncertainty(belief, (low, high), band, float(side[choice.optima].mean()))


def _neighbours(cut: Cut) -> tuple[Any, Any] | None:
    """The last score passed and the first flagged."""
    if cut.edge in (0, len(cut.cells)):
        return None
    under, over = cut.cells.high[cut.edge - 1].item(), cut.cells.low[cut.edge].item()
    return (under, over) if cut.direction == "higher" else (over, under)


def _as_tested(cut: Cut, tail: str, midway: float | None) -> float | None:
    """The guarantee is for the tail that begins just beyond the first score left out of it."""
    if (neighbours := _neighbours(cut)) is None:
        return midway
    passed, flagged = neighbours
    if tail == "npv":
        return flagged  # type: ignore[no-any-return]
    if isinstance(passed, int):
        return passed + (1 if flagged > passed else -1)
    return math.nextafter(passed, flagged)


def _shortened(cut: Cut, midway: float | None) -> float | None:
    """The number of fewest digits in the middle fifth of the gap."""
    neighbours = _neighbours(cut)
    if neighbours is None or not isinstance(midway, float) or midway in neighbours:
        return midway
    slack = abs(neighbours[1] / 10 - neighbours[0] / 10)
    candidates = (float(f"{midway:.{digits}g}") for digits in range(1, 18))
    return next(number for number in candidates if abs(number - midway) <= slack)
