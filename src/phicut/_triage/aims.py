"""The two things that triage can be asked for: constraints on each cut, or a budget for review."""

from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError
from phicut._messages import Message
from phicut._search.exact import best_cut, feasible_cut
from phicut._search.goal import Goal
from phicut._search.source import Source
from phicut._search.zones import (
    TwoCuts,
    best_zone,
    flagged_share,
    narrowest_zone,
    reviewed,
    within_budget,
    zone_widths,
)
from phicut._threshold.tuner import as_tested
from phicut._triage.guarantee import TAILS, GuardedGoal, advice_for
from phicut.metrics._catalog import flag_rate
from phicut.metrics._counts import Counts, at_prevalence, pick

Thresholds = list[float | None]  # for ruling out, and for ruling in


@dataclass(frozen=True)
class Constrained:
    """The fewest rows undecided, with each cut meeting its own constraints."""

    ruling_out: GuardedGoal
    ruling_in: GuardedGoal
    confidence: float | None = field(default=None, kw_only=True)  # of tests on random rows
    optimism_factor = 1.0

    def search(self, source: Source) -> tuple[TwoCuts, Thresholds]:
        both = self.ruling_out.along_with(self.ruling_in)
        if cut := feasible_cut(source, both):
            midway = cut.threshold(source.dtype)
            return TwoCuts(cut, cut), [
                as_tested(cut, both.tail, midway) if both.tail else midway
            ] * 2
        cuts = narrowest_zone(source, self.ruling_out, self.ruling_in) or self._refuse(source)
        thresholds = [cut.threshold(source.dtype) for cut in cuts]
        if both.tests:  # they hold up to the zone's own first and last scores
            thresholds = list(map(as_tested, cuts, TAILS, thresholds))
        return cuts, thresholds

    def choose_again(self, observed: Counts, replicated: Counts) -> tuple[Array, Array]:
        """The outer and inner positions of each replicate in which the aim can be met, or -1."""
        goal = self.ruling_in
        rules_out, rules_in = (_holds(g, observed, replicated) for g in (self.ruling_out, goal))
        inners, widths = zone_widths(flagged_share(replicated, goal), rules_out, rules_in)
        outer = widths.argmin(axis=1)
        inner = np.where(np.isfinite(widths).any(axis=1), inners[np.arange(len(outer)), outer], -1)
        both = rules_out & rules_in
        merit = np.where(both, np.nan_to_num(goal.sign * goal.value(replicated)), -np.inf)
        single, best = both.any(axis=1), merit.argmax(axis=1)
        return np.where(single, best, outer), np.where(single, best, inner)

    def _refuse(self, source: Source) -> NoReturn:
        goals = {Message("{rule_out!s}"): self.ruling_out, Message("{rule_in!s}"): self.ruling_in}
        for name, goal in goals.items():
            try:
                best_cut(source, replace(goal, metric=flag_rate, tests=()))
            except InfeasibleError as error:
                raise InfeasibleError(Message("For {}: {}", name, error.args[0])) from None
        for name, goal in goals.items():
            if not feasible_cut(source, replace(goal, metric=flag_rate)):
                for c in goal.constraints:
                    if c.limit == c.metric.range[c.side > 0]:
                        template = "No number of rows can guarantee {} for {}. Allow some mistakes."
                        raise InfeasibleError(Message(template, c.text, name))
                template = (
                    "These {:,.0f} rows ({:,.0f} positives) are too few to guarantee {} for {}, "
                    "though a cut meets it on them. {} Or relax it, or lower {confidence!s}."
                )
                negatives, positives = source.survey.mass.sum(axis=1)
                wanted = goal.constraints_text
                sizes = negatives + positives, positives
                advice = "Label more rows."
                if self.confidence is not None:
                    plain = [GuardedGoal.of(each) for each in goals.values()]
                    advice = advice_for(source, plain, self.confidence)
                raise InfeasibleError(Message(template, *sizes, wanted, name, advice))
        template = (
            "The cuts would cross: each one that meets {rule_in!s} flags more rows than any that "
            "meets {rule_out!s}. Check that the two are not swapped. Ruling out usually asks for "
            "sensitivity or NPV, and ruling in for specificity or precision."
        )
        raise InfeasibleError(Message(template))


@dataclass(frozen=True)
class Budgeted:
    """The best metric after review, with at most a share of the rows undecided."""

    goal: Goal
    budget: float
    # The optimism of an exact maximum grows as the variance to the power 2/3. A replicate has twice
    # the variance, and shows half of its optimism, so the bootstrap falls short by this factor.
    optimism_factor = 2 ** (1 / 3)

    def __post_init__(self) -> None:
        if not self.goal.metric.monotone:
            template = (
                "{max_undecided!s} needs a metric that no correction of a mistake makes worse, and "
                "{!r} is not known to be one. Choose another, or declare a Metric monotone."
            )
            raise InputError(Message(template, self.goal.metric.name))

    def search(self, source: Source) -> tuple[TwoCuts, Thresholds]:
        cuts = best_zone(source, self.goal, self.budget)
        return cuts, [cut.threshold(source.dtype) for cut in cuts]

    def choose_again(self, observed: Counts, replicated: Counts) -> tuple[Array, Array]:
        """The outer and inner positions of each replicate."""
        shares = flagged_share(replicated, self.goal)
        inners = np.array([within_budget(flagged, self.budget) for flagged in shares])
        rows = np.arange(len(inners))
        merit = self.goal.merit(reviewed(replicated, pick(replicated, (rows[:, None], inners))))
        outer = merit.argmax(axis=1)
        return outer, inners[rows, outer]


Aim = Constrained | Budgeted


def _holds(goal: GuardedGoal, observed: Counts, replicated: Counts) -> Array:
    """Where each replicate meets the constraints, by the margin that their tests ask for."""
    met = np.ones(np.shape(replicated.tp), dtype=bool)
    for at, constraint in enumerate(goal.constraints):
        seen, drawn = (
            constraint.margin(constraint.metric(*at_prevalence(counts, goal.prevalence)))
            for counts in (observed, replicated)
        )
        needed = 0.0
        if goal.tests:
            least = seen[goal.tests[at].passes(observed)].min()
            needed = (least + seen[seen < least].max(initial=0)) / 2
        met &= drawn >= needed
    return met
