"""Branch and bound over cells: open only those that may hide the best cut."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError
from phicut._search.cells import Cells
from phicut._search.goal import Goal, fewest_first
from phicut._search.source import Source
from phicut.metrics._counts import Counts, pick
from phicut.metrics._metric import ROUNDING, sign, tolerance


@dataclass(frozen=True)
class Cut:
    """One edge of some cells, and the side of it that is flagged."""

    cells: Cells
    edge: int
    direction: str
    counts: Counts

    def threshold(self, dtype: np.dtype[Any]) -> float | None:
        return self.cells.threshold(self.edge, self.direction, dtype)

    @property
    def last_flagged(self) -> int | None:
        cell = self.edge if self.direction == "higher" else self.edge - 1
        return cell if 0 <= cell < len(self.cells) else None


def best_cut(source: Source, goal: Goal) -> Cut:
    """The best feasible cut. Among those equal to within rounding, it flags the fewest."""
    return feasible_cut(source, goal) or _explain_failure(source, goal)


def feasible_cut(source: Source, goal: Goal) -> Cut | None:
    """`best_cut`, or None where no cut is feasible."""
    cells = source.survey
    pending = ~cells.is_atom
    while True:
        incumbent, contenders, promising = _bound_cells(cells, goal, pending)
        if not promising.any():
            return incumbent
        # Forget the edges that can no longer matter, so that the summary stays bounded.
        needed = promising | contenders[:-1] | contenders[1:]
        starts = np.flatnonzero(np.append(True, needed[1:] | needed[:-1]))
        coarse, promising = cells.join(starts), promising[starts]
        cells = source.split(coarse, promising)
        parents = np.searchsorted(coarse.low, cells.low, side="right") - 1
        pending = promising[parents] & ~cells.is_atom


def _bound_cells(cells: Cells, goal: Goal, pending: Array) -> tuple[Cut | None, Array, Array]:
    """The best edge so far, the edges that may yet win, and the cells that may hide a winner."""
    sweeps = []
    for direction in goal.directions:
        counts = pick(cells.counts(direction), fewest_first(direction))
        sweeps.append((direction, counts, goal.merit(counts)))
    best = max(merit.max() for _, _, merit in sweeps)
    good_enough = float(best) - float(tolerance(goal.metric, best))  # which may overflow, quietly

    incumbents = []
    contenders = np.zeros(len(cells) + 1, dtype=bool)
    promising = np.zeros(len(cells), dtype=bool)
    for direction, counts, merit in sweeps:
        order = fewest_first(direction)
        # A cut matters only if it beats every cut that flags fewer rows.
        record = np.maximum.accumulate(merit)
        leads = (merit >= good_enough) & (merit > np.append(-np.inf, record[:-1]))
        contenders[order] |= leads
        if leads.any():
            at = int(leads.argmax())
            edge = len(cells) - at if direction == "higher" else at
            incumbents.append(Cut(cells, edge, direction, pick(counts, at)))
        if pending.any():
            bound = goal.upper_bound(counts)
            promising[order] |= ((bound >= good_enough) & (bound > record[:-1])) | leads[1:]
    return fewest_flagged(incumbents), contenders, promising & pending


def fewest_flagged(cuts: list[Cut]) -> Cut | None:
    if len(cuts) < 2:
        return cuts[0] if cuts else None
    higher, lower = (cut.counts.tp + cut.counts.fp for cut in cuts)
    return cuts[1] if lower < higher * (1 - ROUNDING) else cuts[0]


def _explain_failure(source: Source, goal: Goal) -> NoReturn:
    nearest = []
    for constraint in goal.constraints:
        others = tuple(other for other in goal.constraints if other is not constraint)
        flipped = constraint.side != sign(constraint.metric)
        for kept in dict.fromkeys([others, ()]):
            probe = replace(goal, metric=constraint.metric, constraints=kept, flipped=flipped)
            cut = feasible_cut(source, probe)
            if cut is None:
                continue
            reached = probe.value(cut.counts)
            if not constraint.admits(reached):
                extreme = "highest" if constraint.side > 0 else "lowest"
                given = " with " + " and ".join(other.text for other in kept) if kept else ""
                value = _apart(float(reached), constraint.limit)
                nearest.append(f"the {extreme} {constraint.metric.name}{given} is {value}")
            elif not kept and others:
                nearest.append(f"{constraint.text} can be met alone")
            break
    if not nearest:
        raise InputError(
            f"The metric {goal.metric.name!r} is NaN at every allowed cut. "
            "Make it return a number where it is defined."
        )
    wanted = goal.constraints_text
    raise InfeasibleError(
        f"No threshold meets {wanted} on these rows: {'; '.join(nearest)}. "
        "Relax a constraint, or use a better score."
    )


def _apart(value: float, limit: float) -> str:
    """Enough digits to tell the value from the limit."""
    texts = (f"{value:.{digits}g}" for digits in range(4, 18))
    return next((text for text in texts if float(text) != limit), f"{value:g}")
