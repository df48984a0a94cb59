"""A local search for the multiclass rule: start from the gradient's, then move each offset."""

from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.multiclass.line_search import Line, Points, Ranking
from phicut.metrics._multiclass import ClassMetric, gradient

# Shrinking takes each offset's mean under a Cauchy prior around the start, with every row
# that a move corrects as evidence for it.
PRIOR_WIDTH = 0.15  # of the usual lead: narrow, since the Cauchy's tails allow a far move
EVIDENCE = 0.5  # log odds for each row corrected, so that one row alone moves little
_SHRUNK_SWEEPS, _MOST_SWEEPS = 3, 30  # passes over the classes, which bound the time
_BLENDS = (0, 0.5, 1)  # the shares of the gradient's rule that are tried, beside argmax


class LinearRule(NamedTuple):
    """Predicts the greatest of ``scores @ weights + offsets``."""

    weights: Array
    offsets: Array


class Start(NamedTuple):
    rule: LinearRule
    one_row: float  # the gain in merit that multiplies a move's odds by e


def are_probabilities(scores: Array) -> bool:
    """Rounding to two decimals is allowed for."""
    if scores.min() < 0 or scores.max() > 1:
        return False
    return bool(np.abs(scores.sum(axis=1) - 1).max() <= 0.0051 * min(scores.shape[1], 20))


def merit_of(ranking: Ranking, metric: ClassMetric) -> float:
    return _merit(ranking.confusion(), metric)


def _merit(confusion: Array, metric: ClassMetric) -> float:
    return float(np.nan_to_num(metric.sign * metric(confusion), nan=-np.inf))


def argmax_ranking(points: Points) -> Ranking:
    return Ranking(points, np.eye(points.n_classes), np.zeros(points.n_classes))


def gradient_ranking(ranking: Ranking, metric: ClassMetric) -> Ranking:
    """The rule of the metric's gradient at this confusion matrix, scaled to resemble argmax."""
    weights, offsets = gradient(metric, ranking.confusion())
    totals, size = ranking.points.totals, len(offsets)
    advantage = (weights.diagonal() - weights.mean(axis=1)) * size / (size - 1)
    scale = np.abs(advantage) @ totals / totals.sum()
    if not scale > 0:
        return ranking
    weights, offsets = (weights / scale).round(8), (offsets - offsets.mean()) / scale
    absent = np.flatnonzero(totals == 0)
    weights[absent, absent], offsets[absent] = 1, offsets.min()
    return Ranking(ranking.points, weights, offsets)


def coordinate_ascent(ranking: Ranking, metric: ClassMetric) -> Ranking:
    """Move each offset to the best place on its line, until none gains."""
    merit = merit_of(ranking, metric)
    for _ in range(_MOST_SWEEPS):
        before = merit
        for k in np.flatnonzero(ranking.points.totals).tolist():
            line, old = ranking.line(k, metric), ranking.offsets[k]
            ties = line.offsets[line.merits >= line.merits.max() - 1e-13]
            if line.merits.max() > merit + 1e-12 * abs(merit):
                ranking.move(k, ties[np.abs(ties - old).argmin()])
                if (reached := merit_of(ranking, metric)) > merit:
                    merit = reached
                else:
                    ranking.move(k, old)
        if merit == before:
            break
    return ranking


def best_rule(points: Points, metric: ClassMetric, *, restarts: int = 0) -> LinearRule:
    """The best on these rows that the search finds. It is never worse than argmax."""
    plain, rng = argmax_ranking(points), np.random.default_rng(0)
    starts = [plain.offsets, *rng.normal(0, plain.usual_lead(), (restarts, points.n_classes))]
    calibrated, best = are_probabilities(points.scores), (-np.inf, _rule_of(plain))
    for offsets in starts:
        rankings = [Ranking(points, plain.weights, offsets)]
        for _ in range(2 if calibrated else 0):
            rankings.append(coordinate_ascent(gradient_ranking(rankings[-1], metric), metric))
        coordinate_ascent(rankings[0], metric)
        for ranking in rankings:
            if (merit := merit_of(ranking, metric)) > best[0] + 1e-12 * abs(merit):
                best = merit, _rule_of(ranking)
    return best[1]


class Blends:
    """Where shrinking starts: between argmax and, for probabilities, the gradient's rule."""

    def __init__(self, points: Points, metric: ClassMetric) -> None:
        plain, self.metric = argmax_ranking(points), metric
        self._plain = self._target = _rule_of(plain)
        self._choices = [plain.leaders[0].copy()]
        if are_probabilities(points.scores):
            self._target = _rule_of(gradient_ranking(gradient_ranking(plain, metric), metric))
            rankings = (Ranking(points, *self._blended(share)) for share in _BLENDS[1:])
            self._choices += [ranking.leaders[0].copy() for ranking in rankings]

    def start(self, points: Points, row_mass: Array | float) -> Start:
        """By the merit of each blend on the same rows, whose masses may be those of a fold.

        ``row_mass`` is the mass of one observation in each row: 1 for frequencies.
        """
        tables = [points.confusion(chosen) for chosen in self._choices]
        one_row = _worth_of_a_row(points, gradient(self.metric, tables[0])[0], row_mass) / EVIDENCE
        merits = np.array([_merit(table, self.metric) for table in tables])
        share = np.average(_BLENDS[: len(merits)], weights=_odds(merits, one_row))
        return Start(self._blended(float(share)), one_row)

    def _blended(self, share: float) -> LinearRule:
        weights = self._plain.weights + share * (self._target.weights - self._plain.weights)
        return LinearRule(weights.round(4), share * self._target.offsets)


def shrunk_rule(points: Points, metric: ClassMetric, start: Start) -> LinearRule:
    """A rule that leaves its start only as far as the rows call for."""
    ranking, one_row = Ranking(points, *start.rule), start.one_row
    centres, width = ranking.offsets.copy(), PRIOR_WIDTH * ranking.usual_lead()
    for _ in range(_SHRUNK_SWEEPS):
        for k in np.flatnonzero(points.totals).tolist():
            ranking.move(k, _expected(ranking.line(k, metric), centres[k], width, one_row))
    return LinearRule(ranking.weights, np.array([float(f"{x:.6g}") for x in ranking.offsets]))


def _rule_of(ranking: Ranking) -> LinearRule:
    return LinearRule(ranking.weights, ranking.offsets.copy())


def _worth_of_a_row(points: Points, weights: Array, row_mass: Array | float) -> float:
    """``weights`` are those of the metric's gradient."""
    gains = np.ptp(weights, axis=1)[points.truth] / points.totals.sum()
    spread = (points.mass * gains) @ (row_mass * gains)  # so paired that no scale overflows
    return float(spread / (points.mass @ gains)) if spread > 0 else 1 / len(points.mass)


def _odds(merits: Array, one_row: float) -> Array:
    if not np.isfinite(merits.max()):
        return np.ones(len(merits))
    return np.asarray(np.exp((merits - merits.max()) / one_row))


def _expected(line: Line, centre: float, width: float, one_row: float) -> float:
    """The posterior mean, taken on the scale on which the prior is uniform."""
    angles = np.arctan((line.ends - centre) / width)
    prior = np.diff(angles)
    chances = prior * _odds(np.where(prior > 0, line.merits, -np.inf), one_row)
    return float(centre + width * np.tan(np.average(angles[:-1] + prior / 2, weights=chances)))
