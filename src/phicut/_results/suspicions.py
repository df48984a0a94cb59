"""Warnings of input that may not mean what it seems to, which only its owner can know."""

import re
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from phicut._data.sample import Sample
from phicut._errors import counted
from phicut._messages import Message, quoted
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Cells
from phicut._search.lookup import cells_split_by
from phicut._stats.intervals import ModelOptions
from phicut._stats.options import Options

_USUAL_CODE = re.compile(r"-1|-9|-?(9+[789]|88+|77+)(\.9+)?")
_MOST_CODES = 3  # at one end, such as 997, 998 and 999
_FEWEST_VALUES = 5  # for the rest to have a range that means something
# The gap to a code, over the range of the rest.
_FAR_FOR_A_USUAL_CODE, _FAR = 0.5, 3
_FEWEST_CONFIDENCES = 20  # rows, with fewer than which chance may leave none below a half


def input_warnings(sample: Sample, options: Options) -> tuple[str, ...]:
    if isinstance(options, ModelOptions):  # its scores are phicut's own
        return ()
    return (*_dropped_classes(sample), *_confidences(sample), *_codes(sample))


def _dropped_classes(sample: Sample) -> Iterator[str]:
    negatives, positives = sample.dropped_by_class
    if negatives or positives:
        negative, positive = map(quoted, sample.rule_template._classes)
        yield (
            f"The rows that were dropped include {positives:,} of the class {positive} and "
            f"{negatives:,} of the class {negative}, which the figures leave out. If a row "
            "has no score because nothing was detected, give it a score that the "
            "rule does not flag, and evaluate the rule on all the rows."
        )


def _confidences(sample: Sample) -> Iterator[str]:
    """The larger of two probabilities runs from just over a half to nearly 1."""
    cells = sample.source.survey
    enough = len(cells) >= _FEWEST_VALUES and cells.rows.sum() >= _FEWEST_CONFIDENCES
    if enough and 0.5 <= cells.low[0] < 0.65 and 0.85 < cells.high[-1] <= 1:
        yield (
            f"No {_score(sample)} is below 0.5, so it may be the confidence of a predicted label, "
            "and not the chance of the positive class. If so, use 1 minus the score in the rows "
            "that were predicted negative."
        )


def _codes(sample: Sample) -> Iterator[str]:
    cells = sample.source.survey
    if len(cells) <= _FEWEST_VALUES:
        return
    for end, direction in ((0, "lower"), (-1, "higher")):
        extreme, own = (cells.high if end else cells.low)[end].item(), cells
        if cells.low[end] != cells.high[end] and _USUAL_CODE.fullmatch(_written(extreme)):
            own = cells_split_by(sample.source, ThresholdRule(extreme, direction))
        for code, rows in _far_values(own, 1 if end else -1).items():
            template = (
                "The {0} is {1} in {2}, far from the rest, so that may be a code for missing. If "
                "so, leave those rows out. The command does that with {missing:{1}} and "
                "{drop_missing:True}; any NA must then be named with {missing} too, since that "
                "replaces the usual spellings."
            )
            yield Message(template, _score(sample), code, counted(rows, "row"))


def _far_values(cells: Cells, side: int) -> dict[str, int]:
    """The repeated values at one end that a wide gap parts from the rest, with their rows."""
    cells = cells.take(np.isfinite(cells.low) & np.isfinite(cells.high))
    inward = cells.take(slice(None, None, -side))
    outer, inner = (inward.high, inward.low) if side > 0 else (inward.low, inward.high)
    found: dict[str, int] = {}
    for at in range(min(_MOST_CODES, len(cells) - _FEWEST_VALUES)):
        if outer[at] != inner[at] or outer[at] == 0:  # many scores are truly 0, or else large
            break
        found[_written(outer[at])] = int(inward.rows[:, at].sum())
        usual = all(map(_USUAL_CODE.fullmatch, found))
        far = _FAR_FOR_A_USUAL_CODE if usual else _FAR
        # Fractions, since floats can overflow, and cannot tell large integers apart.
        code, first, last = (Fraction(x.item()) for x in (inner[at], outer[at + 1], inner[-1]))
        is_far = abs(code - first) > Fraction(far) * abs(first - last)
        if is_far and max(found.values()) >= (2 if usual else 3):
            return found
    return {}


def _written(number: float) -> str:
    return str(number).removesuffix(".0")


def _score(sample: Sample) -> str:
    column = sample.rule_template.score_column
    return "score" if column is None else f"score in {quoted(column)}"
