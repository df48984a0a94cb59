"""Tuning a threshold for each segment, and measuring the optimism of that choice."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, NoReturn

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError
from phicut._labels import Label
from phicut._messages import Message
from phicut._search.cells import Cells, edge_counts
from phicut._search.exact import Cut
from phicut._search.goal import Goal, fewest_first
from phicut._search.steps import Step
from phicut._segments.candidates import own_candidates
from phicut._segments.optimism import cross_validated, or_else
from phicut._segments.risks import SegmentRisks
from phicut._segments.search import GapLimit, JointSearch
from phicut._segments.table import SegmentTable
from phicut._stats import scopes
from phicut._stats.guarantee import Guarantee
from phicut._stats.objective import Objective, best_feasible
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut._stats.study import Study
from phicut._threshold.tuner import Tuned, tune_threshold, with_fewest_digits
from phicut.metrics._counts import Counts, pick
from phicut.metrics._metric import Metric
from phicut.metrics._rates import RATES, hits_and_trials, is_defined

_EXACT_REPEATS = 4  # exact cuts are quick to find, and jump from fold to fold
_MANY_SLOTS, _FEWEST_SHARED = 2**16, 120  # fewer shared cuts cost some of the metric


class SegmentCuts(NamedTuple):
    """The chosen thresholds, in the order of the segments."""

    default: Tuned
    thresholds: list[float | None]
    cells: list[Cells]  # of each segment, parted by its threshold and by the default
    optimism: Optimism | None


def tune_segments(whole: Study, parts: Mapping[Label, Study], options: Options) -> SegmentCuts:
    """The segment None keeps the default threshold, and no constraint binds it alone."""
    if options.guarantee:
        remedy = "Ask it of each segment, as in 'each:recall>=0.9'"
        scopes.refuse_guarantee(options.scoped("pooled", "gap"), remedy)
        scopes.check_guarantee_at_prevalence(options)
        whole.check_guarantee(options)
    default, for_default = _default_cut(whole, options)
    options = replace(options, direction=default.cut.direction)
    own = []
    for value, part in parts.items():
        binding = () if value is None else ("each",)
        goal = scopes.in_segment(options, part, *binding).goal
        with _naming(value):
            own.append(own_candidates(part, goal, options))
    shared = default._replace(cut=_among_fewer(default.cut, len(parts)))
    table = SegmentTable.of(list(parts.values()), own, shared.cut.cells)
    tuner = _Tuner(whole, table, list(parts), own, shared, for_default, options)
    cuts = tuner.cuts()
    optimism = tuner.optimism(cuts) if options.n_resamples else None
    thresholds = [tuner.threshold(at, cut) for at, cut in enumerate(cuts.tolist())]
    return SegmentCuts(default, thresholds, [each.cells for each in table.slots], optimism)


def _default_cut(whole: Study, options: Options) -> tuple[Tuned, Goal]:
    """One cut for all the rows, under as many kinds of constraint as one cut can meet."""
    plain = replace(options, n_resamples=0, average=None)
    for scoped in (("pooled", "each"), ("pooled",)):
        with contextlib.suppress(InfeasibleError):
            if (tried := plain.binding(*scoped)).constraints:
                return tune_threshold(whole, tried), tried.goal
    tried = replace(plain.binding(), guarantee=False)
    return tune_threshold(whole, tried), tried.goal


def _among_fewer(cut: Cut, segments: int) -> Cut:
    """The same cut, with only every few of its rivals if there are hundreds of segments.

    Every segment gets a slot for each rival, beside those of its own candidates.
    """
    stride = int(
        np.clip(segments * len(cut.cells) // _MANY_SLOTS, 1, len(cut.cells) // _FEWEST_SHARED or 1)
    )
    starts = np.union1d([0], np.arange(cut.edge % stride, len(cut.cells), stride))
    return replace(cut, cells=cut.cells.join(starts), edge=int(np.searchsorted(starts, cut.edge)))


@contextlib.contextmanager
def _naming(value: Label) -> Iterator[None]:
    try:
        yield
    except InfeasibleError as error:
        template = "The segment {!r} falls short. {} A small segment can be merged with another."
        raise InfeasibleError(Message(template, value, error.args[0])) from None


@dataclass(frozen=True)
class _Tuner:
    """A cut is a position among a segment's edges, from fewest rows flagged to most."""

    whole: Study
    table: SegmentTable
    names: Sequence[Label]
    own: Sequence[Cells]
    default: Tuned
    default_goal: Goal
    options: Options

    def cuts(self) -> Array:
        mass, default = self.table.mass, self._default_cuts(self.default.cut.edge)
        allowed = self._allowed(mass, default)
        for at in np.flatnonzero(~allowed.any(axis=1)):
            self._refuse_segment(int(at))
        cuts = self._choose(mass, self._risks, allowed, default)
        if cuts is None:
            wanted = " and ".join(self.options.constraints or ())
            raise InfeasibleError(
                f"No thresholds were found that meet {wanted} on these rows. Relax a constraint, "
                "merge the smallest segments, or use a better score."
            )
        return cuts

    def optimism(self, cuts: Array) -> Optimism:
        """Of the segments' own cuts, and then of the default."""

        def choose_again(mass: Array) -> list[Array]:
            risks = self._risks and self._risks.refitted(mass)
            default = self._default_cuts(self._default_edge(mass, risks))
            again = self._choose(mass, risks, or_else(self._allowed(mass, default), cuts), default)
            return [cuts if again is None else again, default]

        rules = [cuts, self._default_cuts(self.default.cut.edge)]
        rng, repeats = self.options.generator(), _EXACT_REPEATS if self._exact else 1
        return cross_validated(self.table, rules, choose_again, self._counts, rng, repeats).optimism

    def threshold(self, at: int, cut: int) -> float | None:
        direction, slots = self.options.direction_used, self.table.slots[at]
        edge = int(np.arange(self.table.width + 1)[self._order][cut])
        if self._keeps_default[at] or (
            not self._exact and edge == self.table.shared_edges[at, self.default.cut.edge]
        ):
            return self.default.threshold
        cells, edge = Cells(slots.low, slots.high, np.empty(0)), min(edge, len(slots.low))
        if self._exact:
            cells, edge = slots.cells, int(np.searchsorted(slots.held, edge))
        chosen = Cut(cells, edge, direction, Counts(0, 0, 0, 0))
        if self._step is not None and 0 < edge < len(cells):
            return self._step.threshold(chosen)
        midway = chosen.threshold(self.table.segments[at].source.dtype)
        return midway if self._exact else with_fewest_digits(chosen, midway)

    def _choose(
        self, mass: Array, risks: SegmentRisks | None, allowed: Array, default: Array
    ) -> Array | None:
        """By the curves. If their cuts cannot meet the constraints, by the counts."""
        for by_curves in [False] if risks is None else [True, False]:
            judged = risks.expected if risks and by_curves else mass
            observed = expected = self._counts(judged * self._factors)
            if by_curves and self.options.constraints:  # nothing else reads the rows' own counts
                observed = self._counts(mass * self._factors)
            merits = self._own_merits(expected, default)
            gaps = []
            for limit in self.options.scoped("gap"):
                seen, fitted = (self._values(limit.metric, own) for own in (observed, expected))
                gaps.append(GapLimit(limit, seen, np.where(np.isnan(seen), np.nan, fitted)))
            search = JointSearch(self._goal, observed, expected, merits, gaps, not by_curves)
            found = search.best(allowed, default)
            if found is not None and found.margin >= 0:
                return found.cuts
        return None

    def _own_merits(self, counts: Counts, default: Array) -> Array | None:
        if self.options.average != "macro":
            return None
        merits = self._goal.sign * self._values(self._goal.metric, counts)
        # Where the metric says nothing, stay as near the default as the constraints allow.
        nearness = -1e-9 * np.abs(np.arange(self.table.width + 1) - default[:, None])
        return np.where(np.isnan(merits).all(axis=1, keepdims=True), nearness, merits)

    def _allowed(self, mass: Array, default: Array) -> Array:
        allowed = self._candidates.copy()
        for constraint in self.options.scoped("each"):
            in_field = self._counts(mass * self._factors)
            allowed &= scopes.holds(constraint, self._values(constraint.metric, in_field)[None])
        if self.options.guarantee:
            counts = self._counts(mass)
            for at in np.flatnonzero(self._named):
                with np.errstate(all="ignore"):
                    margins = self._guarantee(mass[:, at].sum()).margins_of(pick(counts, at))
                allowed[at] &= (margins >= 0).all(axis=0)
        fixed = np.flatnonzero(self._keeps_default)
        allowed[fixed] = np.arange(self.table.width + 1) == default[fixed, None]
        return allowed

    def _values(self, metric: Metric, counts: Counts) -> Array:
        """NaN for the segment None, and where one class is too few to give it a meaning."""
        values = np.array(metric(*counts), np.float64)
        values[~self._named] = np.nan
        for at in np.flatnonzero(((counts.fn == 0) | (counts.tn == 0))[:, 0]):
            if metric.name in RATES:
                values[at, hits_and_trials(metric.name, pick(counts, at))[1] == 0] = np.nan
            elif not is_defined(metric, pick(counts, (at, 0))):
                values[at] = np.nan
        return values

    def _guarantee(self, size: float) -> Guarantee:
        """The segments' rows are independent, so their confidences multiply."""
        confidence = self.options.confidence ** (1 / self._named.sum())
        goal = replace(self.options.binding("each").goal, prevalence=None)
        return Guarantee(goal, confidence, size, at_any_rank=True)

    def _refuse_segment(self, at: int) -> NoReturn:
        cells, each = self.own[at], self.options.scoped("each")
        with _naming(self.names[at]):
            if self.options.guarantee and cells.mass.any(axis=1).all():
                guarantee = self._guarantee(cells.mass.sum())
                guarantee.refuse(Objective(cells, guarantee.goal))
            wanted = " and ".join(constraint.plain_text for constraint in each)
            verb = "can be guaranteed to meet" if self.options.guarantee else "meets"
            why = "" if cells.mass.any(axis=1).all() else ", since its rows are all of one class"
            raise InfeasibleError(f"No threshold {verb} {wanted}{why}.")

    def _default_edge(self, mass: Array, risks: SegmentRisks | None) -> int:
        """The one cut for all that these rows would choose."""
        pooled = self.table.in_shared_cells(mass).sum(axis=1)
        goal = replace(self.default_goal, directions=self._goal.directions)
        objective = Objective(self.table.shared, goal, self._step)
        values = objective.values(objective.counts(pooled))
        if risks is not None:
            share = risks.common.splines.mean_risks(risks.common.offset)
            expected = pooled.sum(axis=0) * np.array([1 - share, share])
            values[0] = objective.values(objective.counts(expected))[0]
        return int(objective.edges[best_feasible(values)])

    def _default_cuts(self, shared_edge: int) -> Array:
        edges = self.table.shared_edges[:, shared_edge]
        return self.table.width - edges if self.options.direction_used == "higher" else edges

    def _counts(self, mass: Array) -> Counts:
        return pick(edge_counts(mass[0], mass[1], self.options.direction_used), (..., self._order))

    @cached_property
    def _risks(self) -> SegmentRisks | None:
        return None if self._exact else SegmentRisks(self.table, self.table.mass)

    @cached_property
    def _candidates(self) -> Array:
        """The exact search takes one edge between each two of a segment's cells."""
        found = np.zeros((len(self.names), self.table.width + 1), bool)
        for row, slots in zip(found, self.table.slots, strict=True):
            cells, edges = Cells(slots.low, slots.high, np.empty(0)), np.arange(len(slots.low))
            if self._exact:
                cells, edges = slots.cells, slots.held
            allows = self._step is None or self._step.allows(cells, self.options.direction_used)
            row[[0, *edges[1:], -1]] = allows
        return found[:, self._order]

    @cached_property
    def _keeps_default(self) -> Array:
        """The segment None; and any other whose own metric the counts leave undefined."""
        if not self._exact or self.options.average != "macro" or self.options.constraints:
            return ~self._named
        values = self._values(self._goal.metric, self._counts(self.table.mass))
        return np.asarray(np.isnan(values).all(axis=1))

    @cached_property
    def _named(self) -> Array:
        return np.array([name is not None for name in self.names])

    @cached_property
    def _goal(self) -> Goal:
        return self.options.binding("pooled").goal

    @cached_property
    def _factors(self) -> Array:
        return self.whole.design.class_factors(self.whole.masses)[:, None, None]

    @cached_property
    def _step(self) -> Step | None:
        return self.options.step_for(self.table.segments[0].source.dtype)

    @property
    def _exact(self) -> bool:
        return self.options.method == "exact"

    @property
    def _order(self) -> slice:
        return fewest_first(self.options.direction_used)
