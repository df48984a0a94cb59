"""The guarantee of a tuned cut, where `sample` chose the rows to label."""

from bisect import bisect
from dataclasses import dataclass, field
from functools import cached_property
from typing import NoReturn

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError, counted
from phicut._messages import Message
from phicut._search.goal import Goal
from phicut._stats.binomial import binomial_bound
from phicut._stats.guarantee import Guarantee
from phicut._stats.objective import Objective
from phicut._stats.sequential import Claim, DrawnRows
from phicut.metrics._constraints import Constraint
from phicut.metrics._rates import PREDICTIVE, WITHIN_A_CLASS

SLACK = 0.25  # rows, by which a sum of the pieces of rows may be off


def check_testable(goal: Goal) -> None:
    """Refuse a constraint for which there is no exact test while the cut is being chosen."""
    for constraint in goal.constraints:
        name = constraint.metric.name
        if name in WITHIN_A_CLASS:
            continue
        if name not in (*PREDICTIVE, "flag_rate"):
            template = (
                "{} cannot be guaranteed for a cut that is tuned on labels from `sample`. Limit "
                "precision, NPV, recall, specificity or the flag rate instead. Or tune without "
                "{guarantee:True}, and evaluate that rule with it on a sample of new rows."
            )
            raise InputError(Message(template, constraint.text))
        if goal.prevalence is not None:
            template = (
                "{} cannot be guaranteed at another prevalence from labels that `sample` chose. "
                "Drop {prevalence}, or limit recall or specificity instead."
            )
            raise InputError(Message(template, constraint.text))


def allowed_ranges(drawn: DrawnRows, constraint: Constraint, direction: str, error: float) -> Array:
    """The least and the most rows that a cut may flag, for each range of cuts that passes."""
    if constraint.metric.name != "flag_rate":
        return drawn.shown(constraint, direction, error)
    size, claim = round(drawn.rows.sum()), Claim.of(constraint)

    def passes(hits: int) -> bool:
        return bool(binomial_bound(np.array(hits), np.array(size), 1, error) >= claim.limit)

    fewest = bisect(range(size + 1), False, key=passes)
    ranges = np.array([[fewest, size] if constraint.side > 0 else [0, size - fewest]], float)
    return ranges[: int(fewest <= size)]


def within(flagged: Array, ranges: Array) -> Array:
    first, last = ranges.T[:, :, None]
    return np.asarray(((flagged >= first - SLACK) & (flagged <= last + SLACK)).any(axis=0))


def on_one_class(constraint: Constraint, error: float) -> str:
    """What a limit on a rate within a class costs, which no choice of rows makes much cheaper."""
    claim = Claim.of(constraint)
    kind = "positives" if claim.counts_positives else "negatives"
    fewest, useful = claim.fewest_and_useful_trials(error)
    if np.isinf(useful):
        return f"No number of labels is likely to show {constraint.text}."
    return (
        f"{constraint.text} needs at least {fewest:,.0f} {kind} among rows that are drawn evenly "
        f"from all the scores, and about {useful:,.0f} for a cut that errs half as often as it may."
    )


@dataclass(frozen=True)
class DrawnGuarantee(Guarantee):
    """It tests the rows that were asked for, and not the counts, which are only estimates."""

    drawn: DrawnRows = field(kw_only=True)

    def __post_init__(self) -> None:
        check_testable(self.goal)

    @property
    def tail(self) -> None:
        """A cut passes only if every threshold between its two scores does."""

    @cached_property
    def ranges(self) -> dict[str, list[Array]]:
        """For each direction and constraint."""
        return {
            way: [allowed_ranges(self.drawn, c, way, self.error) for c in self.goal.constraints]
            for way in self.goal.directions
        }

    def pinned(self) -> Array:
        """The rows just inside both ends of each range."""
        shares = []
        for direction, ranges in self.ranges.items():
            flagged = (np.concatenate(ranges) + np.array([0.5, -0.5])).ravel() / self.size
            shares.append(1 - flagged if direction == "higher" else flagged)
        return np.concatenate(shares).clip(0, 1)

    def margins(self, objective: Objective) -> Array:
        """Those of the estimates, moved so that only the cuts which pass have one of 0 or more."""
        counts = objective.counts(objective.cells.mass)
        flagged, margins = counts.tp + counts.fp, objective.values(counts)[1:]
        margins = margins[: len(self.goal.constraints)]
        for at, margin in enumerate(margins):
            by_side = [within(flagged, ranges[at]) for ranges in self.ranges.values()]
            passes = np.choose(objective.sides, by_side) & (margin >= 0)
            margin -= margin[passes].min(initial=1)
            margin[~passes] = margin[~passes].clip(max=-1e-9)
        return margins

    def refuse(self, objective: Objective) -> NoReturn:
        raise InfeasibleError(self.why_not(self.confidence))

    def why_not(self, confidence: float) -> str:
        """``confidence`` is the one that was asked for, of which this may have had a share."""
        asked, constraints = self.drawn.asked, self.goal.constraints
        labels = int(self.drawn.known[asked].sum())
        told = [
            f"{counted(labels, 'label')} cannot guarantee {self.goal.constraints_text} with "
            f"{100 * confidence:g}% confidence."
        ]
        if blank := len(asked) - labels:
            told.append(f"Each blank counts against the rule, so fill in the {blank:,} left.")
        for at, constraint in enumerate(constraints):
            unshown = not any(len(ranges[at]) for ranges in self.ranges.values())
            if unshown and constraint.metric.name in WITHIN_A_CLASS:
                told.append(on_one_class(constraint, self.error))
        told.append(
            "Run `sample` again with this aim and these labels, which says how many more would "
            "do. Or relax a constraint or the confidence."
        )
        return " ".join(told)
