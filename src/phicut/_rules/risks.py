"""A curve from score to probability, in a form that SQL can compute too."""

from dataclasses import dataclass

import numpy as np

from phicut._arrays import Array


@dataclass(frozen=True)
class RiskCurve:
    """Linear between its knots, and flat beyond them."""

    scores: tuple[float, ...]  # finite, and strictly rising
    risks: tuple[float, ...]

    def pieces(self) -> list[tuple[float, float, float]]:
        """From each knot on, the risk is ``risk + (score - start) * slope``. The last is flat."""
        slopes = [*(np.diff(self.risks) / np.diff(self.scores)).tolist(), 0.0]
        return list(zip(self.scores, self.risks, slopes, strict=True))

    def simplified(self) -> "RiskCurve":
        """The same curve, without the knots inside its flat stretches."""
        moves = np.diff(self.risks) != 0
        kept = np.flatnonzero(np.append(moves, True) | np.append(True, moves)).tolist()
        return RiskCurve(*(tuple(part[at] for at in kept) for part in (self.scores, self.risks)))

    def __call__(self, scores: Array) -> Array:
        starts, risks, slopes = np.transpose(self.pieces())
        within = np.clip(scores, starts[0], starts[-1], dtype=np.float64)
        at = np.searchsorted(starts, within, side="right") - 1
        within -= starts[at]
        within *= slopes[at]
        within += risks[at]
        return np.asarray(within)
