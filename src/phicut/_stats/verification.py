"""Whether anything but the score bears on which rows have a label, and on that label."""

import numpy as np

from phicut._arrays import Array
from phicut._stats.labelling import Labelling
from phicut._stats.resampling import ratio

_MISFIT, _SLIGHT = 5, 0.02  # in standard errors, and as a share of the labels
_PREDICTS = 3  # standard errors, of a second test that must fail too


class Strata:
    """Of the score that best explains who has a label."""

    def __init__(self, labelling: Labelling) -> None:
        donations = labelling.donations(labelling.deciding)
        self.labelling, self._strata = labelling, np.zeros(len(labelling.known), np.intp)
        self._strata[donations.recipients] = donations.strata + 1
        self._rows, self._labels = self._totals(1), self._totals(labelling.known)
        # A stratum in which every row has a label says nothing of who gets one.
        self._telling = self._labels * (1 - ratio(self._labels, self._rows))
        self.telling_rows = labelling.known & (self._telling > 0)[self._strata]

    def _totals(self, values: Array | int) -> Array:
        return np.bincount(self._strata, self.labelling.rows * values)

    def favour(self, flagged: Array, stray: int) -> bool:
        """Whether their labels go to the flagged rows, or to the others, by Cochran's test."""
        share = ratio(self._totals(flagged), self._rows)
        excess = abs((self._totals(self.labelling.known * flagged) - self._labels * share).sum())
        variance = self.labelling.group_size * (self._telling * share * (1 - share)).sum()
        noise = _MISFIT * np.sqrt(abs(variance)) + stray * self.labelling.group_size
        return bool(excess > max(noise, _SLIGHT * self._telling.sum()))

    def predict(self, flagged: Array) -> bool:
        """Whether their flagged labels are more often positive, or less, by the same test."""
        known, positive = self.labelling.known, self.labelling.positive
        share = ratio(self._totals(known * flagged), self._labels)
        risk = ratio(self._totals(positive), self._labels)
        excess = (self._totals(positive * flagged) - self._labels * share * risk).sum()
        variance = (self._labels * share * (1 - share) * risk * (1 - risk)).sum()
        return bool(abs(excess) > _PREDICTS * np.sqrt(variance) + 1)
