"""A hierarchical logistic spline: one common curve, and each segment's departure from it.

A departure has a level, a slope and bends. How far segments differ in each of the three is learnt
from all of them together, so a segment leaves the common curve only as far as its rows justify.
"""

import functools
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._stats.risk_curve.splines import basis

_SPLINES, _BENDS = 14, 6  # of the spline's ways of bending, only the gentlest are kept
_KINDS = np.repeat([0, 1, 2], [1, 1, _BENDS])  # of the coefficients: level, slope and bends
# Standard deviations to expect for each kind, in log odds. The slope is the rise over the bulk.
_COMMON = np.array([30.0, 12.0, 0.2])
_DEPARTURES = np.array([0.5, 1.0, 0.03])
_PRIOR_WEIGHT = 1.0  # those expectations count as so many well measured coefficients
_DEGREES = 4  # of freedom, of departures with outliers
_MOST_STEPS, _SETTLED = 40, 1e-2  # the second is a gain in log likelihood


class Iterate(NamedTuple):
    """Where a fit stands: the common coefficients, the departures, and the precisions of each."""

    common: Array
    own: Array
    firm: Array
    usual: Array


class Hierarchy(NamedTuple):
    """The posterior of each segment's log odds in each cell, by Laplace's approximation."""

    evidence: float  # as a logarithm
    columns: Array
    coefficients: Array  # of each segment
    covariances: Array
    last: Iterate

    @property
    def log_odds(self) -> Array:
        return np.asarray((self.columns @ self.coefficients[..., None])[..., 0])

    @property
    def variances(self) -> Array:
        return np.asarray((self.columns @ self.covariances * self.columns).sum(axis=2).clip(min=0))


@functools.cache
def _bending() -> Array:
    """Spline coefficients, in columns whose penalties are 1 and independent."""
    differences = np.diff(np.eye(_SPLINES), 2, axis=0)
    penalties, shapes = np.linalg.eigh(differences.T @ differences)
    return np.asarray(shapes[:, 2 : 2 + _BENDS] / np.sqrt(penalties[2 : 2 + _BENDS]))


def design(places: Array, information: Array) -> Array:
    """A level, a slope and bends that do not stand in for one another where the rows say most.

    Both arrays run over segment and cell. ``places`` may have one row for all the segments.
    """
    weights = (information.sum(axis=0) if len(places) == 1 else information).ravel()
    weights, flat = weights / weights.sum(), places.ravel()
    line, bends = flat - weights @ flat, _bending().T @ basis(flat, _SPLINES).T
    for bend in bends:
        bend -= weights @ bend
        bend -= line * ((weights * line) @ bend / (weights @ line**2 + 1e-12))
    return np.vstack([np.ones(len(flat)), line, bends]).T.reshape(*places.shape, -1)


def aligned(places: Array, negatives: Array) -> Array:
    """Each segment's places, moved and stretched so that its negatives lie as the others' do.

    A bent curve that moves sideways is more than a change of level and slope.
    """
    shares = negatives + 1e-6 * negatives.sum(axis=0) / negatives.sum()
    sizes = shares.sum(axis=1)
    shares /= sizes[:, None]
    centres = shares @ places
    spreads = (shares * np.abs(places - centres[:, None])).sum(axis=1) + 1e-3
    usual = np.average(spreads, weights=sizes)
    moves = _shrunk(centres, 2 * usual**2 / sizes)
    stretches = np.exp(_shrunk(np.log(spreads), 1 / np.maximum(sizes - 2, 1e-6)))
    centre = np.average(centres - moves, weights=sizes)
    moved = centre + (places - centre - moves[:, None]) / stretches[:, None]
    return np.asarray(moved.clip(places[0] - 0.5, places[-1] + 0.5))


def _shrunk(values: Array, variances: Array) -> Array:
    """Each one's distance from their mean, less its noise, after DerSimonian and Laird."""
    weights = 1 / variances
    distances = values - np.average(values, weights=weights)
    excess = weights @ distances**2 - (len(values) - 1)
    between = max(excess, 0) / max(weights.sum() - weights @ weights / weights.sum(), 1e-12)
    return np.asarray(distances * between / (between + variances))


def fit_hierarchy(
    columns: Array,
    rows: Array,
    offsets: Array,
    *,
    separate: bool,
    outliers: bool = False,
    start: Iterate | None = None,
) -> Hierarchy:
    """``rows`` runs over class, segment and cell. ``offsets`` are added to the segments' log odds.

    Newton's steps alternate with MacKay's for the variances. Segments differ only if ``separate``.
    With ``outliers`` the departures follow Student's t, so that a few may be far larger than most.
    """
    from scipy import sparse  # slow to load, and any plot or curve imports this module
    from scipy.special import expit

    if not separate and not np.ptp(offsets):
        rows, offsets = rows.sum(axis=1, keepdims=True), offsets[:1]
    total, positives, size = rows.sum(axis=0), rows[1], len(_KINDS)
    # Most cells of a small segment are empty, so only the others are visited.
    count, (segment, cell) = len(total), np.nonzero(total)
    terms = np.broadcast_to(columns, (*total.shape, size))[segment, cell]
    places = (size * segment[:, None] + np.arange(size)).ravel()
    starts = np.arange(0, terms.size + 1, size)
    to_odds = sparse.csr_array((terms.ravel(), places, starts), (len(cell), count * size))
    to_sums, offsets = to_odds.T, offsets[segment]
    total, positives = total[segment, cell], positives[segment, cell]
    firm = _COMMON[_KINDS] ** -2
    usual = _DEPARTURES[_KINDS] ** -2 if separate else np.full(size, 1e14)
    conforming = np.ones((count, 1))  # what multiplies the usual precisions in each segment
    common, own = np.zeros(size), np.zeros((count, size))
    common[0] = np.log(positives.sum() / rows[0].sum())
    if start is not None:
        common, own, firm, usual = (each.copy() for each in start)
    tight = conforming * usual

    def fitted(coefficients: Array) -> tuple[float, Array]:
        odds = to_odds @ coefficients.ravel() + offsets
        softplus = odds.clip(min=0) + np.log1p(np.exp(-np.abs(odds)))  # quicker than logaddexp
        return np.vdot(odds, positives) - np.vdot(softplus, total), odds

    def penalty(common: Array, own: Array) -> float:
        return float(firm @ common**2 + np.vdot(own**2, tight)) / 2

    likelihood, odds = fitted(common + own)
    for done in range(_MOST_STEPS):
        value = likelihood - penalty(common, own)
        risks = expit(odds)
        curvatures = to_sums @ (terms * (total * risks * (1 - risks))[:, None])
        curvatures = curvatures.reshape(count, size, size)
        slopes = (to_sums @ (positives - total * risks)).reshape(count, size)
        # Given the common curve the segments are independent, so each is solved alone.
        alone = np.linalg.inv(curvatures + tight[:, None] * np.eye(size))
        follows = alone @ curvatures  # how far a departure gives way when the common curve moves
        of_common = np.linalg.inv(np.diag(firm) + (tight[..., None] * follows).sum(axis=0))
        pulls = slopes - own * tight
        pull = slopes.sum(axis=0) - common * firm
        step = of_common @ (pull - np.einsum("ji,jik->k", pulls, follows))
        steps = (alone @ pulls[..., None])[..., 0] - follows @ step
        gain = step @ pull + np.vdot(steps, pulls)
        if (done > 2 and gain < _SETTLED) or done == _MOST_STEPS - 1:
            break
        for _ in range(_MOST_STEPS):
            likelihood, odds = fitted(common + step + own + steps)
            if likelihood - penalty(common + step, own + steps) >= value - 1e-10 * abs(value):
                break
            step, steps = step / 2, steps / 2
        common, own = common + step, own + steps
        firm[2:] = _precisions(common[None], np.diag(of_common)[None], firm, _COMMON)[2:]
        if separate:
            unsure = np.diagonal(alone, axis1=1, axis2=2) + (follows @ of_common * follows).sum(2)
            usual = _precisions(own * np.sqrt(conforming), unsure, tight, _DEPARTURES)
            if outliers:  # by the level and the slope
                distances = ((own**2 + unsure) * usual)[:, :2].sum(axis=1, keepdims=True)
                conforming = (_DEGREES + 2) / (_DEGREES + distances)
            tight = conforming * usual
    kept = alone * tight[:, None]
    volumes = np.linalg.slogdet(kept)[1].sum() + np.linalg.slogdet(of_common * firm)[1]
    covariances, last = alone + kept @ of_common @ kept.mT, Iterate(common, own, firm, usual)
    return Hierarchy(value + volumes / 2, columns, common + own, covariances, last)


def _precisions(found: Array, variances: Array, precisions: Array, expected: Array) -> Array:
    """MacKay's update for each kind: the coefficients that the rows measure, over their squares."""
    measured = np.bincount(_KINDS, (1 - variances * precisions).sum(axis=0).clip(min=0))
    squares = np.bincount(_KINDS, (found**2).sum(axis=0))
    by_kind = (measured + _PRIOR_WEIGHT) / (squares + _PRIOR_WEIGHT * expected**2)
    return np.asarray(by_kind[_KINDS])
