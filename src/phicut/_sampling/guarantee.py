"""Which rows to label for a guarantee, and what the labels so far show of it.

A cut is tested on the rows up to the least chance on its side, so labels are worth most when they
are spread evenly from the end of the scores to the last cut that can pass. Where that lies is a
guess, from a family of curves. The test is exact whatever is guessed here.
"""

import math
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._errors import counted, rough_count
from phicut._report import phrases
from phicut._rules.threshold import ThresholdRule
from phicut._stats.candidates import expit, logit
from phicut._stats.drawn_guarantee import DrawnGuarantee, check_testable, on_one_class, within
from phicut._stats.options import Options
from phicut._stats.sampling import Asked, Draw, SamplingAim
from phicut._stats.sequential import Claim, DrawnRows
from phicut._stats.sides import DrawnSides
from phicut.metrics._constraints import Constraint
from phicut.metrics._rates import PREDICTIVE, RATES, WITHIN_A_CLASS

_EVENLY, _BY_RANK = 0.03, 0.03  # shares of the labels, which guard against a wrong guess
_SLOPES = 0.5, 0.8, 1.2, 2, 3, 5, 10  # of a curve's log odds, against those of the rank
_MISSES = 0.02, 0.2, 0.45, 0.7, 1.2, 2.5  # at the very end, as multiples of what the limit allows
_RARE, _SPREAD = 3.8, 1.3  # of the log odds of rank at which the classes are equally likely
_AS_PROBABILITIES = 0.8  # the belief that scores which could state risks roughly do
_MOST_POSITIVES = 0.15  # as a share of the rows, for scores to be taken as log odds
_TEMPER = 0.7  # what a label counts for, since no curve of the family is quite right
_IN_THE_TAIL = 0.65  # about the share of the labels that the last cut is tested on
_ERRORS = 2.5  # about the standard errors by which a rate must clear its limit
_HELD = 0.4  # about the share of the error that reaches it
_FEW = 30  # labels, within which the number that is needed is not known
_NEARLY = 0.9  # of the hits of the best cut, with which the aim counts as reached


class _Tail(NamedTuple):
    """The strata from the end at which a predictive value is taken, and curves of its hits."""

    claim: Claim
    order: slice
    sizes: Array
    rates: Array  # for each curve, over all the strata up to each
    beliefs: Array  # in each curve

    @classmethod
    def of(cls, constraint: Constraint, draw: Draw, asked: Asked, direction: str) -> "_Tail":
        claim, of_flagged = Claim.of(constraint), constraint.metric.name == "precision"
        order = slice(None, None, -1 if (direction == "higher") == of_flagged else 1)
        sizes = np.array(draw.sizes, float)[order].clip(min=1)
        ranks, extent = logit((np.cumsum(sizes) - sizes / 2) / sizes.sum()), math.log(sizes.sum())
        grid = np.meshgrid(np.arange(-extent, extent + 0.1, 0.15), _SLOPES, _MISSES)
        middle, slope, misses = (each.reshape(-1, 1) for each in grid)
        top = (1 - misses * (1 - claim.limit)).clip(0.01, 1)
        curves = (top * expit(slope * (middle - ranks))).clip(1e-4, 1 - 1e-6)

        def fit(hits: Array, trials: Array) -> Array:
            return np.asarray(np.log(curves) @ hits + np.log1p(-curves) @ (trials - hits))

        prior = -0.5 * ((middle[:, 0] + (_RARE if of_flagged else -_RARE)) / _SPREAD) ** 2
        prior -= np.logaddexp.reduce(prior)
        if direction == "higher" and (stated := _stated_risks(draw)) is not None:
            risks = stated[order]
            trials = np.minimum(sizes / np.cumsum(sizes), 0.3) * 5  # so many for each e-fold
            guided = prior + fit(trials * (risks if of_flagged else 1 - risks), trials)
            guided += math.log(_AS_PROBABILITIES) - np.logaddexp.reduce(guided)
            prior = np.logaddexp(guided, prior + math.log(1 - _AS_PROBABILITIES))
        strata, hit = draw.strata(asked.scores), asked.known & (asked.positive == (0 in claim.hits))
        counts = (np.bincount(strata, own, len(sizes))[order] for own in (hit, None))
        logs = prior + _TEMPER * fit(*counts)
        rates = np.cumsum(curves * sizes, axis=1) / np.cumsum(sizes)
        return cls(claim, order, sizes, rates, np.exp(logs - np.logaddexp.reduce(logs)))

    def weights(self, labels: int) -> Array:
        """Falling chances, under which the last cut's standard error is least on average."""
        from scipy.optimize import isotonic_regression

        rows, limit = np.cumsum(self.sizes), min(max(self.claim.limit, 0), 1)
        tested = np.minimum(rows, _IN_THE_TAIL * labels)
        likely = np.zeros(len(rows))
        # If no cut is likely to pass, the labels go where one comes nearest to it.
        for errors, worth in ((_ERRORS, 1), (0, 0.02), (-math.inf, 1e-12)):
            clears = self.rates >= limit + errors * np.sqrt((limit * (1 - limit) + 1e-9) / tested)
            last = len(rows) - 1 - clears[:, ::-1].argmax(axis=1)
            likely += worth * np.bincount(last, self.beliefs * clears.any(axis=1), len(rows))
        gains = likely / (self.sizes * np.sqrt(rows))
        best = isotonic_regression(gains, weights=self.sizes, increasing=False).x ** (2 / 3)
        parts = (1 - _EVENLY - _BY_RANK, best), (_BY_RANK, 1 / rows)
        return np.asarray(sum(share * _shares(own, self.sizes, labels) for share, own in parts))

    def labels_needed(self, chances: Array, error: float) -> tuple[float, float] | None:
        """How many more would show some cut, and how many one nearly as good as the best.

        None if no cut seems to meet the limit.
        """
        rows, rates = np.cumsum(self.sizes), self.beliefs @ self.rates
        meeting = np.flatnonzero(rates > self.claim.limit)
        if not len(meeting):
            return None
        needed = np.full(len(meeting), math.inf)
        for at, last in enumerate(meeting):
            if (chance := self.claim.trials_needed(rates[last], _HELD * error) / rows[last]) <= 1:
                lacking = (chance - chances[self.order][: last + 1]).clip(min=0)
                needed[at] = self.sizes[: last + 1] @ lacking / _IN_THE_TAIL
        hits = (rows * rates)[meeting]
        return needed.min(), needed[hits >= _NEARLY * hits.max()].min()


def _stated_risks(draw: Draw) -> Array | None:
    """Each stratum's, if the scores could be probabilities, or the log odds of a rare class."""
    if not draw.edges:
        return None
    edges = np.array(draw.edges)
    as_they_are = edges[0] >= 0 and edges[-1] <= 1
    risks = edges if as_they_are else expit(edges)
    risks = (np.append(risks[0], risks) + np.append(risks, 1)) / 2
    return risks if as_they_are or np.average(risks, weights=draw.sizes) < _MOST_POSITIVES else None


def _shares(weights: Array, sizes: Array, labels: int) -> Array:
    """In proportion to the weights, and such that they would ask for so many labels in all."""
    scale = labels / (weights @ sizes)
    for _ in range(20):  # what a stratum cannot take, once it is all asked for, goes to the others
        scale *= min(labels / (np.minimum(scale * weights, 1) @ sizes), 2)
    return np.asarray(np.minimum(scale * weights, 1))


def for_guarantee(
    draw: Draw, asked: Asked, count: int, aim: SamplingAim, options: Options
) -> Array:
    """A weight for each stratum, to which its chance over all the rounds is in proportion."""
    sizes, labels = np.array(draw.sizes, float).clip(min=1), draw.n_asked + count
    if aim.cuts is None:
        check_testable(options.goal)
    even = np.full(len(sizes), labels / sizes.sum())
    wanted = [_EVENLY * even]
    for constraint in options.goal.constraints:
        name = constraint.metric.name
        if name not in PREDICTIVE:
            wanted.append(even * (name != "flag_rate"))
        elif aim.cuts is not None:
            beyond = np.arange(len(sizes))[:, None] - draw.strata(np.array(aim.cuts))
            upper = (aim.direction == "higher") == (name == "precision")
            sides = beyond >= 0 if upper else beyond <= 0
            wanted += [_shares(1.0 * side, sizes, labels) for side in sides.T]
        else:
            for direction in options.goal.directions:
                tail = _Tail.of(constraint, draw, asked, direction)
                wanted.append(tail.weights(labels)[tail.order] + _EVENLY * even)
    return np.asarray(np.max(wanted, axis=0))


def guarantee_findings(draw: Draw, asked: Asked, count: int, options: Options) -> list[str]:
    """What the labels so far show of a cut that is to be tuned, before ``count`` more are drawn."""
    goal, size = options.goal, float(sum(draw.sizes))
    guarantee = DrawnGuarantee(goal, options.confidence, size, drawn=_drawn_rows(draw, asked))
    flagged = _flagged_so_far(guarantee)
    told = [_shown_so_far(flagged, goal.constraints_text)] if asked.known.any() else []
    for constraint in goal.constraints:
        if constraint.metric.name in WITHIN_A_CLASS:
            told.append(_for_a_class(constraint, draw, asked, count, guarantee.error))
        elif constraint.metric.name in PREDICTIVE and asked.known.any():
            tails = (_Tail.of(constraint, draw, asked, way) for way in goal.directions)
            needs = (tail.labels_needed(draw.chances, guarantee.error) for tail in tails)
            fewest = min(filter(None, needs), default=None)
            told.append(_for_a_tail(constraint, fewest, shown=len(flagged) > 0))
    return told


def audit_findings(draw: Draw, asked: Asked, aim: SamplingAim, options: Options) -> list[str]:
    """What the labels so far guarantee of a fixed rule, if it has one cut."""
    if aim.cuts is None or len(aim.cuts) > 1 or not asked.known.any():
        return []
    drawn, goal, told = _drawn_rows(draw, asked), options.goal, []
    flagged = ThresholdRule(aim.cuts[0], aim.direction)._flags(drawn.scores)
    bounds = DrawnSides(drawn, flagged).bounds(goal, options.confidence)
    for constraint in goal.constraints:
        bound, text = bounds[constraint.text], constraint.text
        met = constraint.admits(bound)
        shown = f"The labels so far {'' if met else 'do not '}guarantee {text}"
        told.append(f"{shown}: the bound is {phrases.figure(bound)}.")
        if met or constraint.metric.name not in RATES.keys() - {"flag_rate"}:
            continue
        claim = Claim.of(constraint)
        hits, misses = drawn.fixed_counts(claim, flagged).max(axis=1, initial=0)
        if trials := hits + misses:
            needed = claim.trials_needed(hits / trials, 1 - options.confidence)
            more = max(draw.n_asked * (needed / trials - 1), 1)
            told.append(
                f"About {rough_count(more)} more, with this round's, would do if they are "
                "like these."
                if draw.n_asked + more <= sum(draw.sizes)
                else "More labels like these would not do."
            )
    return told


def _drawn_rows(draw: Draw, asked: Asked) -> DrawnRows:
    """With the rows that were not asked for at the two ends of their strata."""
    edges = np.array(draw.edges, float)
    ends = np.r_[-np.inf, np.nextafter(edges, np.inf), edges, np.inf]
    left = asked.left_by_stratum(draw)
    scores, neither = np.append(asked.scores, ends), np.zeros(len(ends), bool)
    return DrawnRows(
        scores,
        np.append(np.ones(len(asked.scores)), np.tile(left.clip(min=0) / 2, 2)),
        draw.chance(scores),
        np.append(draw.numbers(asked.positions), np.ones(len(ends))),
        np.append(asked.known, neither),
        np.append(asked.positive, neither),
    )


def _flagged_so_far(guarantee: DrawnGuarantee) -> Array:
    """How many rows are flagged at the ends of the ranges of cuts that pass every test."""
    found = []
    for ranges in guarantee.ranges.values():
        ends = np.concatenate(ranges).ravel()
        found.append(ends[np.all([within(ends, own) for own in ranges], axis=0)])
    return np.concatenate(found)


def _shown_so_far(flagged: Array, wanted: str) -> str:
    if not len(flagged):
        return f"The labels so far do not guarantee {wanted}."
    return (
        f"The labels so far guarantee {wanted}, for cuts that flag from about "
        f"{rough_count(flagged.min())} to {rough_count(flagged.max())} rows."
    )


def _for_a_tail(constraint: Constraint, needs: tuple[float, float] | None, *, shown: bool) -> str:
    """``shown`` says whether some cut passes already."""
    text, kind = constraint.text, "positives" if 0 in Claim.of(constraint).hits else "negatives"
    some, nearly = needs or (math.inf, math.inf)
    if math.isinf(some) and not shown:
        return (
            f"So far, no cut seems to clear {text} by enough for these rows to show it. If more "
            "labels agree, relax it or use a better score."
        )
    good = f"a cut with {phrases.percent(_NEARLY)} of the {kind} of the best one that meets {text}"
    if shown and nearly < _FEW:
        return f"They are about enough for {good}."
    some, nearly = max(some, _FEW), max(nearly, _FEW)
    if math.isinf(nearly):
        told = [f"It is too early to say how many more, if any, would guarantee {good}."]
    else:
        told = [f"About {rough_count(nearly)} more, with this round's, would guarantee {good}."]
    if some < nearly and not shown:
        told.append(f"About {rough_count(some)} more would guarantee some cut.")
    return " ".join(told)


def _for_a_class(constraint: Constraint, draw: Draw, asked: Asked, count: int, error: float) -> str:
    claim, size = Claim.of(constraint), sum(draw.sizes)
    cost = on_one_class(constraint, error)
    fewest, useful = claim.fewest_and_useful_trials(error)
    if math.isinf(useful):
        return cost
    members = asked.known & (asked.positive == claim.counts_positives)
    if not members.any():
        labels = draw.n_asked + count
        if fewest > labels:
            return f"{cost} So {counted(labels, 'label')} would be too few."
        rarest = phrases.percent(round(fewest / labels, 3))
        return f"{cost} So {labels:,} labels are too few if under {rarest} of the rows are such."
    share = min((1 / draw.chance(asked.scores[members])).sum() / size, 1)
    more = [trials / share - draw.chances.min() * size for trials in (fewest, useful)]
    if more[1] <= 0:
        return f"{cost} The labels so far are about enough."
    if fewest > share * size:
        return f"{cost} All these rows seem to hold too few."
    least, enough = (rough_count(max(each, 0)) for each in more)
    return f"{cost} That is about {least} and {enough} more labels, with this round's."
