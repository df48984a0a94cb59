"""Whether scores are plainly on another scale than the one that a rule was tuned on."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, counted
from phicut._messages import quoted

_FEWEST_ROWS = 10  # fewer may all lie in one range by chance
_FEWEST_OUTSIDE = 3  # one or two may be the odd rows of a marker that is seldom above 1
_RARE = 0.05  # the share of such a marker's rows that needs no remark
_FAR = 10  # times the scores' range
_GLANCE = 1024  # rows that show whether to look at them all


@dataclass(frozen=True)
class Extent:
    """Where some finite scores lie. Those of parts of the rows add up."""

    rows: int = 0
    negative: int = 0
    over_one: int = 0
    low: float = math.inf
    high: float = -math.inf

    @classmethod
    def of(cls, scores: Array) -> Self:
        """A row of several classes' scores counts once: by its greatest, unless one is negative."""
        if scores.ndim == 2:
            least = scores.min(axis=1)
            scores = np.where(least < 0, least, scores.max(axis=1))
        if scores.dtype.kind == "f" and not (finite := np.isfinite(scores)).all():
            scores = scores[finite]
        if not scores.size:
            return cls()
        negative, over_one = (int(np.count_nonzero(each)) for each in (scores < 0, scores > 1))
        return cls(scores.size, negative, over_one, float(scores.min()), float(scores.max()))

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.rows + other.rows,
            self.negative + other.negative,
            self.over_one + other.over_one,
            min(self.low, other.low),
            max(self.high, other.high),
        )

    @property
    def outside(self) -> int:
        """How many cannot be probabilities."""
        return self.negative + self.over_one


class Scale(NamedTuple):
    """What a rule knows of the scale of the scores behind one of its outputs."""

    probabilities: bool | None
    cuts: tuple[float, ...] = ()  # the finite scores at which its decisions change
    n_classes: int = 0  # if it chooses among their scores

    def refuses(self, seen: Extent) -> bool:
        most = 2 * seen.outside > seen.rows and seen.outside >= _FEWEST_OUTSIDE
        return bool(self.probabilities) and most

    def check(self, seen: Extent, name: str | None) -> None:
        if self.refuses(seen):
            raise InputError(
                f"{_not_probabilities(seen, name)} {conversion(seen)} If the score never was a "
                'probability, tune the rule on rows like these, or set "probabilities" to false in '
                "its file (in Python, dataclasses.replace(rule, probabilities=False))."
            )

    def check_array(self, scores: Array) -> None:
        """`check`, at next to no cost where the scores are sound."""
        if self.probabilities and Extent.of(scores[:: len(scores) // _GLANCE | 1]).outside:
            self.check(Extent.of(scores), None)

    def warnings(self, seen: Extent, name: str | None) -> list[str]:
        """For what may be another scale, and may be a real change."""
        if self.probabilities:
            odd = seen.outside > _RARE * seen.rows or max(-seen.low, seen.high) > _FAR
            return [f"{_not_probabilities(seen, name)} Check their unit."] if odd else []
        if seen.rows < _FEWEST_ROWS:
            return []
        if self.probabilities is None and seen.low * self.n_classes >= 99 and seen.high <= 100:
            return [
                "The classes' scores look like percentages, and the rule does not know its scale. "
                "If it was tuned on probabilities, divide them by 100."
            ]
        if not self.cuts:
            return []
        first, last = min(self.cuts), max(self.cuts)
        if not seen.outside:
            changed = first < 0 or last > 1
        else:
            far = max(seen.low - last, first - seen.high) > _FAR * (seen.high - seen.low) > 0
            within = self.probabilities is None and 0 <= first < 1 and 0 < last <= 1
            like_percentages = not seen.negative and 2 * _FAR < seen.high <= 100
            changed = far or (
                within and seen.over_one > (0.5 if like_percentages else 0.9) * seen.rows
            )
        if not changed:
            return []
        where = f"at {first:.6g}" if first == last else f"between {first:.6g} and {last:.6g}"
        subject = "The score" if name is None else f"Column {quoted(name)}"
        return [
            f"{subject} runs from {seen.low:.3g} to "
            f"{seen.high:.3g}, and the rule cuts {where}. Check that it has the scale and the "
            "unit that the rule was tuned on."
        ]


def finite_cuts(*cuts: float | None) -> tuple[float, ...]:
    return tuple(cut for cut in cuts if cut is not None and math.isfinite(cut))


def look_like_probabilities(scores: Array, rows: float | None = None) -> bool | None:
    """What a rule records of the scores that it is tuned on, or None if too few rows show it.

    The ``scores`` may stand for more ``rows``. Scores that are all 0 or 1 may be counts or flags.
    """
    if not scores.size:
        return None
    if not (scores.min() >= 0 and scores.max() <= 1 and ((scores > 0) & (scores < 1)).any()):
        return False
    return True if (len(scores) if rows is None else rows) >= _FEWEST_ROWS else None


def _not_probabilities(seen: Extent, name: str | None) -> str:
    where = "" if name is None else f" in column {quoted(name)}"
    return (
        f"The rule was tuned on probabilities, but {seen.outside:,} of {counted(seen.rows, 'row')} "
        f"{'has' if seen.outside == 1 else 'have'} a score outside 0 to 1{where}, as far out as "
        f"{seen.low if -seen.low > seen.high - 1 else seen.high:.3g}."
    )


def conversion(seen: Extent) -> str:
    if seen.negative:
        return "If they are log odds or margins, give the model's probabilities instead."
    if seen.high <= 100:
        return "If they are percentages, divide them by 100."
    return "Convert them to probabilities."
