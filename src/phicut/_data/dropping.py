"""Whether the rows that lack a label scored like the rest, so that they can be dropped."""

from typing import NamedTuple, Self

import numpy as np

from phicut._arrays import Array
from phicut._data.rows import Origin, Place, Rows
from phicut._errors import InputError, counted
from phicut._messages import Message
from phicut._stats.design import StudyDesign

_KEPT = 2**13  # rows of each kind, which place any share of them to within about 0.01
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # its multiples are spread evenly, and have no period
_SIGNIFICANT = 25  # of a deviance, which luck reaches at some cut in about 1 of 10,000 samples
# To differ by much is either of these, between the two sides of some cut.
_LARGE_DISTANCE = 0.2  # between the two distributions, as from a shift of half a deviation
_LARGE_RATIO = 1.5  # between the shares of rows that have a label
_LEAST_TAIL = 0.01  # of either kind of row, for that ratio to matter


class ScoreSample(NamedTuple):
    """The scores of the rows with the lowest keys, which are the same however rows are batched."""

    keys: Array
    scores: Array  # with a column for each score
    weights: Array
    rows: int  # that it was drawn from

    @classmethod
    def of(cls, rows: Rows, chosen: Array, start: Place) -> Self:
        at = np.flatnonzero(chosen)
        keys = (at + (start[0] << 40) + start[1]).astype(np.uint64) * _GOLDEN
        kept = _lowest(keys)
        scores = np.column_stack([np.asarray(own[at[kept]], np.float64) for own in rows.scores])
        weights = np.ones(len(kept)) if rows.weights is None else rows.weights[at[kept]]
        return cls(keys[kept], scores, weights, len(at))

    def joined(self, other: Self) -> Self:
        both = [np.concatenate(pair) for pair in zip(self[:3], other[:3], strict=True)]
        keys, scores, weights = (column[_lowest(both[0])] for column in both)
        return type(self)(keys, scores, weights, self.rows + other.rows)

    def below(self, score: int, cuts: Array, design: StudyDesign) -> tuple[Array, float, float]:
        """The share under each cut, the rows that it rests on, and those that it stands for."""
        order = np.argsort(self.scores[:, score])
        counts = self.weights[order] if design.weight_kind == "frequency" else np.ones(len(order))
        running = np.append(0.0, np.cumsum(counts))
        shares = running[np.searchsorted(self.scores[order, score], cuts)] / running[-1]
        size = running[-1] if self.rows == len(order) else running[-1] ** 2 / (counts @ counts)
        return shares, size, running[-1] * self.rows / len(order)


# Under True that of the labelled rows, and under False that of the rows that lack only a label.
ScoreSamples = dict[bool, ScoreSample]


def _lowest(keys: Array) -> Array:
    return np.argpartition(keys, _KEPT)[:_KEPT] if len(keys) > _KEPT else np.arange(len(keys))


def check_dropped(samples: ScoreSamples, origin: Origin, design: StudyDesign) -> None:
    """Stop if the two kinds of row differ in a score, both significantly and by much."""
    if len(samples) < 2:
        return
    for score in range(samples[True].scores.shape[1]):
        if found := _difference(samples[True], samples[False], score, design):
            template = (
                "{drop_missing} would give false figures, since the {} with no label did not "
                "score like the rest. {} is {:.4g} or more in {:.1%} of them, and in {:.1%} of the "
                "labelled rows. {}"
            )
            rows, called = counted(samples[False].rows, "row"), origin.called("scores", score)
            remedy = origin.policy.if_unlabelled or "Label a random sample of the rows."
            raise InputError(Message(template, rows, called, *found, remedy))


def _difference(
    labelled: ScoreSample, unlabelled: ScoreSample, score: int, design: StudyDesign
) -> tuple[float, float, float] | None:
    """The cut that shows it best, and the unlabelled and labelled rows' shares from there up.

    Only ranks count, so that skewed scores do not hide a difference or feign one.
    """
    cuts = np.union1d(labelled.scores[:, score], unlabelled.scores[:, score])[1:]
    each = [sample.below(score, cuts, design) for sample in (unlabelled, labelled)]
    below, sizes, totals = map(np.array, zip(*each, strict=True))
    shares = np.array([below, 1 - below])  # by side, kind of row and cut
    seen, whole = shares * sizes[:, None], shares * totals[:, None]
    pooled = seen.sum(axis=1, keepdims=True) / sizes.sum()
    deviance = 2 * (seen * np.log(np.where(shares > 0, shares / pooled, 1))).sum(axis=(0, 1))
    rates = whole[:, 1] / whole.sum(axis=1)
    uneven = rates.max(axis=0) >= _LARGE_RATIO * rates.min(axis=0)
    uneven &= (shares.max(axis=1) >= _LEAST_TAIL).all(axis=0)
    large = uneven | (abs(below[0] - below[1]) >= _LARGE_DISTANCE)
    if not (large & (deviance > _SIGNIFICANT)).any():
        return None
    at = np.argmax(deviance * large)
    return cuts[at], shares[1, 0, at], shares[1, 1, at]
