"""How far a change in which rows are flagged moves the rates that a rule states."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._estimator.members import UNLABELLED, Rows

# From a matrix of scores and the held-out rows that it is for, whether each is flagged, by label.
Flags = Callable[[Array, Any], Array]
EVERY_ROW = slice(None)


class Rates:
    """The share of the held-out rows that a rule flags, in all and in each class.

    ``counted`` weights count rows.
    """

    def __init__(self, held_out: Rows, flags: Flags, *, counted: bool) -> None:
        self.flags, self.flagged = flags, flags(held_out.X, EVERY_ROW)
        truth = held_out.y
        weights = np.ones(len(truth)) if held_out.weights is None else held_out.weights
        weights = np.broadcast_to(weights.reshape(len(truth), -1), self.flagged.shape)
        if truth.ndim == 2:
            weights, classes = weights * (truth != UNLABELLED), [truth == 1]
        else:
            classes = [truth[:, None] == label for label in np.unique(truth)]
        self._weights = [weights * among for among in (True, *classes)]
        self._errors = [self._standard_error(mass, counted) for mass in self._weights]

    def shifts(self, change: Array, rows: Any = EVERY_ROW) -> list[float]:
        """The mean change among ``rows``, in standard errors: of the flag rate, then by class."""
        with np.errstate(invalid="ignore"):
            by_label = [
                (mass[rows] * change).sum(axis=0) / mass[rows].sum(axis=0) / error
                for mass, error in zip(self._weights, self._errors, strict=True)
            ]
        return [float(np.sqrt(np.mean(np.nan_to_num(each) ** 2))) for each in by_label]

    def _standard_error(self, mass: Array, counted: bool) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            total = mass.sum(axis=0)
            size = total if counted else total**2 / (mass**2).sum(axis=0)
            share = ((mass * self.flagged).sum(axis=0) / total * size + 1) / (size + 2)
            return np.asarray(np.sqrt(share * (1 - share) / size))
