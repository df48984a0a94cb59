"""An axis of scores on which the cuts that matter have room."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np

from phicut._arrays import Array
from phicut._report.stops import Stops
from phicut._stats.candidates import below, log_odds_of_rank

_LEAST_ROOM = 0.12  # of a linear axis, for the cuts near the best


@dataclass(frozen=True)
class ScoreAxis:
    """Where each stop is drawn: by its score, or by its rank."""

    scores: Array  # each stop's threshold, made finite
    places: Array  # from 0 to 1
    by_rank: bool

    @classmethod
    def of(cls, stops: Stops, *, for_classes: bool = False) -> Self:
        """``for_classes`` asks for room for each class's scores too."""
        cells, scores = stops.cells, stops.thresholds
        places = (scores - scores[0]) / (scores[-1] - scores[0])
        values = np.nan_to_num(stops.values)
        near = places[np.abs(values - values[stops.chosen]) <= np.ptp(values) / 4]
        roomy = np.ptp(near) > _LEAST_ROOM and 0.04 < places[stops.chosen] < 0.96
        shares = cells.mass.cumsum(axis=1) / cells.mass.sum(axis=1, keepdims=True)
        if for_classes:
            spans = [places[(s < 0.9).sum() + 1] - places[(s < 0.05).sum()] for s in shares]
            roomy &= min(spans) > _LEAST_ROOM / 2
        if roomy or stops.edges[-1] < 29 or len(scores) < 4:
            return cls(scores, places, False)
        mass = below(cells)
        ranks = log_odds_of_rank(mass, mass[-1], cells.rows.sum())
        # Both classes get room, however rare one is.
        balanced = np.append(0, shares.sum(axis=0))
        places = (ranks - ranks[0]) / np.ptp(ranks) + balanced
        return cls(scores, places / places[-1], True)

    def place(self, scores: Array | float) -> Array:
        return np.asarray(np.interp(scores, self.scores, self.places))

    def score(self, places: Array | float) -> Array:
        return np.asarray(np.interp(places, self.places, self.scores))

    def ticks(self) -> dict[float, str]:
        """Near each of five even places, the score of fewest digits."""
        ticks = {}
        for place in np.linspace(0.1, 0.9, 5):
            exact = float(self.score(place))
            texts = itertools.chain(["0"], (f"{exact:.{digits}g}" for digits in range(1, 18)))
            near = (t for t in texts if abs(self.place(float(t)) - place) < 0.05)
            if text := next(near, None):
                ticks[float(text)] = repr(float(text)).removesuffix(".0")
        return ticks

    def title(self, name: str) -> str:
        return f"{name} (spaced by rank)" if self.by_rank else name
