"""The terms of a logistic model's equation, which a saved model reads without scikit-learn."""

import math
from typing import NamedTuple

from scipy.special import stdtrit

from phicut._arrays import Array
from phicut._estimator.auto.encoding import Encoder
from phicut._stats.intervals import Interval

MOST_TERMS = 500  # SQLite refuses a sum of 1,000


def obstacle(encoder: Encoder, classes: Array | None) -> str | None:
    """What keeps a logistic model from being one equation, if anything does."""
    if classes is None or len(classes) != 2:
        return "it has several classes or labels"
    if any(encoder.prose):
        return "it reads the words of a text"
    return f"it has over {MOST_TERMS} terms" if encoder.width > MOST_TERMS else None


def category_columns(encoder: Encoder) -> list[range]:
    """The encoded columns of each text: one for each known value, and the last for any other."""
    start, found = len(encoder.numbers) + len(encoder.gaps), []
    for values in encoder.vocabularies:
        found.append(range(start, start := start + len(values) + 1))
    return found


class Unpenalised(NamedTuple):
    """The log odds ratios of the second class, by encoded column, where the rows fix them."""

    estimates: dict[int, tuple[float, float, float]]  # each with its bias and standard error
    method: str  # how the errors were found, or why there are none
    freedom: float = math.inf

    def interval(self, column: int, confidence: float) -> Interval:
        estimate, bias, error = self.estimates[column]
        reach = float(stdtrit(self.freedom, (1 + confidence) / 2)) * error
        return estimate - bias - reach, estimate - bias + reach
