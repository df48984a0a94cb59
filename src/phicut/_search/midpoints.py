"""Where to put a threshold between two neighbouring scores."""

import math
from typing import Any

import numpy as np

from phicut._arrays import Array


def midways(passed: Array, flagged: Array, dtype: np.dtype[Any]) -> Array:
    """The thresholds between neighbouring scores of type ``dtype``."""
    if dtype.kind != "f":
        ends = (end for x in (passed, flagged) for end in (x.min(initial=0), x.max(initial=0)))
        if max(abs(int(end)) for end in ends) < 2**52:
            return np.asarray((passed + flagged) / 2)
        pairs = zip(passed.tolist(), flagged.tolist(), strict=True)
        return np.array([_between_integers(*pair) for pair in pairs], dtype=object)
    with np.errstate(all="ignore"):
        middle = (passed + flagged) / 2
        middle = np.where(np.isinf(middle), passed / 2 + flagged / 2, middle)
        adjacent = np.nextafter(passed.astype(dtype), flagged.astype(dtype)) == flagged
        # So may float32 scores be that were widened on their way here.
        narrow = passed.astype(np.float32)
        adjacent |= (narrow == passed) & (
            np.nextafter(narrow, flagged.astype(np.float32)) == flagged
        )
    return np.where(adjacent | ~np.isfinite(middle), flagged, middle)


def _between_integers(passed: int, flagged: int) -> float:
    total = passed + flagged
    if abs(total) < 2**53:
        return total / 2
    return (total + 1) // 2 if flagged > passed else total // 2


def midway(passed: Any, flagged: Any, dtype: np.dtype[Any]) -> float:
    """One of `midways`, in few digits where those are as good."""
    middle: float = midways(np.array([passed]), np.array([flagged]), dtype).tolist()[0]
    if dtype.kind != "f" or middle == flagged:
        return middle
    # Between 0.19 and 0.22 lies 0.205, which binary arithmetic makes 0.20500000000000002.
    decimal = float(f"{middle:.12g}")
    between = min(passed, flagged) < decimal < max(passed, flagged)
    return decimal if between and abs(decimal - middle) <= 2 * math.ulp(middle) else middle


@np.errstate(over="ignore", under="ignore")
def roundest_between(below: float, above: float, dtype: np.dtype[Any]) -> tuple[int, float] | None:
    """The fewest digits that a number strictly between two scores can have, and that number."""
    if below < 0 < above:
        return 0, 0.0
    middle = below / 2 + above / 2
    if math.isinf(middle):
        middle = 2 * below + 1 if middle > 0 else 2 * above - 1
    for digits in range(1, 18):
        cut = float(f"{middle:.{digits}g}")
        if below < (float(dtype.type(cut)) if dtype.kind == "f" else cut) < above:
            return digits, cut
    return None
