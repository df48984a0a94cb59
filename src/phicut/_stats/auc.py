"""The area under the ROC curve, with the variance of DeLong, DeLong and Clarke-Pearson (1988).

A row's placement is the share of the other class that it is rightly ordered against. Each
class's mean placement is the AUC, so its error is that of two means.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._search.cells import Batch, Cells
from phicut._search.counting import ranks_among
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, quantile_cells
from phicut._stats.distributions import Distributions
from phicut._stats.intervals import Interval
from phicut._stats.study import Study

_DECIMALS = 4  # of an AUC that is not exact; later ones would depend on the order of the rows
_RANGES = 16  # of the scores, within each of which rows are taken to weigh alike
# The normal interval serves where so many rows' worth are out of order, and where a row that the
# sample may lack would add no more than this share to the variance.
_MANY_MISORDERED, _NEGLIGIBLE = 15, 0.1


class Auc(NamedTuple):
    """The AUC of one score in one direction."""

    classes: Distributions
    placements: list[Array]  # of each interval of the negatives, and of the positives
    value: float
    direction: str

    @classmethod
    def of(cls, classes: Distributions, direction: str) -> "Auc":
        negatives, positives = classes[:2]
        placements = [1 - positives.below(negatives.low), negatives.below(positives.low)]
        if direction == "lower":
            placements = [1 - each for each in placements]
        value = float(np.average(placements[1], weights=positives.shares))
        return cls(
            classes,
            placements,
            value if 1e-13 < value < 1 - 1e-13 else float(round(value)),
            direction,
        )

    def variance(self, study: Study) -> float:
        if not study.design.is_tallied:
            return float(covariance([self], [study])[0, 0])
        return sum(
            np.sum(each.squares * (placed - self.value) ** 2) * _bessel(each.squares.sum())
            for each, placed in zip(self.classes[:2], self.placements, strict=True)
        )

    def deviations(self, batch: Batch) -> Array:
        """Each row's placement, less the AUC."""
        found = np.empty(len(batch.scores))
        for at, rows in enumerate((~batch.positive, batch.positive)):
            low = self.classes[:2][at].low
            found[rows] = self.placements[at][ranks_among(low, batch.scores[rows]) - 1]
        found -= self.value
        return found

    def reported(
        self, study: Study, cells: Cells, confidence: float
    ) -> tuple[float, Interval | None, float]:
        """The AUC, its interval, and the most that it can be from the exact AUC of the rows.

        ``cells`` are a few hundred of the study's, which show where its heavy rows lie.
        """
        value, error, variance = self.value, 0.0, self.variance(study)
        shift, unseen = self._unseen(study, cells)
        misordered = min(value, 1 - value) ** 2 / (variance + unseen)
        normal = misordered >= _MANY_MISORDERED and unseen <= _NEGLIGIBLE * variance
        if normal or math.isnan(variance):  # with one row of a class there is no interval
            reach = normal_quantile(confidence) * math.sqrt(variance)
            low, high = value - reach, value + reach
        else:
            low, high = _beta_interval(value + shift, variance + unseen, confidence)
        low, high = min(max(low, 0.0), value), max(min(high, 1.0), value)
        if not self.classes.exact:
            scale = 10**_DECIMALS
            error = 10.0 ** math.ceil(math.log10(self.classes.unordered / 2 + 0.5 / scale))
            value = round(value, _DECIMALS)
            low, high = float(np.floor(low * scale) / scale), float(np.ceil(high * scale) / scale)
        return value, None if math.isnan(variance) else (low, high), error

    def _unseen(self, study: Study, cells: Cells) -> tuple[float, float]:
        """The mean and the variance of what a quarter of a row of each class would add.

        That is the half of Jeffreys' half a row which is scored as the other class is. It weighs as
        the rows around it do.
        """
        if self.classes.exact:  # then it must not depend on how the rows were read
            cells = quantile_cells(study.source, study.row_sizes.sum())
        table = study.tabulate(cells.join(cells.balanced_starts(_RANGES)))
        shares, steps = table.mass / study.masses[:, None], table.unit_mass / study.masses[:, None]
        chances = shares[::-1] / 4
        steps /= 1 + (chances * steps).sum()
        ranks = shares.cumsum(axis=1) - shares / 2
        placements = np.array([1 - ranks[1], ranks[0]])
        moves = (placements if self.direction == "higher" else 1 - placements) - self.value
        squares = moves**2 + shares[::-1] ** 2 / 12  # placements vary within a range too
        return float(np.sum(chances * steps * moves)), float(np.sum(chances * steps**2 * squares))


def _beta_interval(mean: float, variance: float, confidence: float) -> Interval:
    """Summed over the log odds, since loading SciPy would add a fifth to a command's time."""
    size = max(mean * (1 - mean) / variance - 1, 0.1)
    a, b = size * mean, size * (1 - mean)
    steps = np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(30 * max(1, min(a, b) ** -0.5)))
    odds = math.log(a / b) + steps * math.sqrt(1 / a + 1 / b)
    logs = a * odds - size * np.logaddexp(0, odds)
    masses = np.exp(logs - logs.max()) * np.gradient(odds)
    below = (np.cumsum(masses) - masses / 2) / masses.sum()
    low, high = expit(np.interp([(1 - confidence) / 2, (1 + confidence) / 2], below, odds)).tolist()
    return low, high


def _bessel(squares: float) -> float:
    """n / (n − 1), for as many equal rows as have these squared shares."""
    return 1 / (1 - squares) if squares < 1 - 1e-12 else math.nan


def covariance(aucs: Sequence[Auc], studies: Sequence[Study]) -> Array:
    """Of the AUCs of several scores on the same rows."""
    _, positive, weights = studies[0].source.batch
    shares = (1.0 if weights is None else weights) / studies[0].masses[positive.view(np.int8)]
    terms = np.empty((len(aucs), len(positive)))
    for row, auc, study in zip(terms, aucs, studies, strict=True):
        np.multiply(auc.deviations(study.source.batch), shares, out=row)
    return _steady(studies[0].design.covariance(terms, positive))


def _steady(sums: Array) -> Array:
    """Without the last digits, which depend on the order of the rows."""
    fractions, exponents = np.frexp(sums)
    return np.asarray(np.ldexp(np.round(fractions * 2**32) / 2**32, exponents))


def holm(p_values: Array) -> Array:
    """Adjusted so that the chance of any false rejection stays within the level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
