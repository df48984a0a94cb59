"""The value that stands for a metric."""

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array
from phicut._errors import InputError, excerpt

CountFunction = Callable[[Array, Array, Array, Array], Any]

# Far above the rounding of sums of weights, far below any difference that matters.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Metric:
    """A function of the four counts, with what the search must know about it.

    Parameters
    ----------
    function : callable
        Takes float arrays ``tp, fp, fn, tn`` and returns an array of the same shape.
        A cut where it returns NaN is never chosen.
    name : str
        What results call it. By default, the function's name.
    greater_is_better : bool
        False for a loss.
    range : (float, float)
        The least and greatest values that it can take.
    monotone : bool
        True promises that correcting a mistake (FN to TP, or FP to TN) never makes it
        worse. The search then skips most cuts unseen, so a false promise can miss the best.

    Returns
    -------
    Metric
        It is called as ``metric(tp, fp, fn, tn)``, and is accepted wherever a metric's name is.

    Examples
    --------
    >>> profit = Metric(lambda tp, fp, fn, tn: 90 * tp - 10 * fp, "profit", monotone=True)
    >>> float(profit(tp=2, fp=3, fn=1, tn=50))
    150.0
    """

    function: CountFunction = field(repr=False)
    name: str = ""
    _: KW_ONLY
    greater_is_better: bool = True
    range: tuple[float, float] = (-math.inf, math.inf)
    monotone: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise InputError(f"{excerpt(self.function)} is no function of (tp, fp, fn, tn).")
        if np.shape(self.range) != (2,):
            raise InputError(f"A Metric's range is a pair (low, high), not {excerpt(self.range)}.")
        if not self.name:
            name = getattr(self.function, "__name__", "")
            object.__setattr__(self, "name", name if name.isidentifier() else "custom")

    def __call__(self, tp: ArrayLike, fp: ArrayLike, fn: ArrayLike, tn: ArrayLike) -> Array:
        """Compute the metric.

        Parameters
        ----------
        tp, fp, fn, tn : float or array-like
            The true positives, false positives, false negatives and true negatives, as numbers
            of rows, sums of weights or shares. Arrays are broadcast against each other.

        Returns
        -------
        float or ndarray
            The metric of each confusion matrix.
        """
        counts: Sequence[Array] = [np.asarray(c, dtype=np.float64) for c in (tp, fp, fn, tn)]
        if not counts[0].shape == counts[1].shape == counts[2].shape == counts[3].shape:
            counts = np.broadcast_arrays(*counts)
        try:
            with np.errstate(all="ignore"):
                values = np.asarray(self._compute(counts), dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise self._not_vectorised(f"raised {type(error).__name__}: {error}") from error
        if values.shape != counts[0].shape:
            raise self._not_vectorised(f"gave shape {values.shape} for {counts[0].shape}")
        return values[()]

    def _compute(self, counts: Sequence[Array]) -> Any:
        # A user's function may change its arguments in place.
        return self.function(*(count.copy() for count in counts))

    def _not_vectorised(self, fault: str) -> InputError:
        return InputError(
            f"The metric {self.name!r} {fault}. It must take four arrays (tp, fp, fn, tn) and "
            "return one value for each element; numpy.vectorize adapts a scalar function."
        )


def sign(metric: Metric) -> int:
    """What to multiply the metric by, for more to be better."""
    return 1 if metric.greater_is_better else -1


def tolerance(metric: Metric, value: float) -> float:
    """How far from ``value`` another may lie and be equal to within rounding."""
    low, high = metric.range
    # A signed metric is a difference, so its error does not shrink with it near zero.
    floor = min(high, -low, 1.0) if -math.inf < low < 0 < high < math.inf else 0.0
    return ROUNDING * max(abs(value), floor) if math.isfinite(value) else 0.0
