"""The four counts of a confusion matrix."""

from typing import Any, NamedTuple

import numpy as np

from phicut._files import plain


class Counts(NamedTuple):
    """True positives, false positives, false negatives and true negatives.

    Each is a number of rows or a sum of weights; in a curve, an array of them.
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(count) for name, count in self._asdict().items()}


def has_both_classes(counts: Counts) -> bool:
    return bool(counts.tp + counts.fn > 0 and counts.fp + counts.tn > 0)


def at_prevalence(counts: Counts, prevalence: Any) -> Counts:
    """Reweigh the classes so that positives make up ``prevalence`` of the same total."""
    if prevalence is None:
        return counts
    tp, fp, fn, tn = counts
    positives, negatives = tp + fn, fp + tn
    total = positives + negatives
    up, down = prevalence * total, (1 - prevalence) * total
    return Counts(
        tp / positives * up, fp / negatives * down, fn / positives * up, tn / negatives * down
    )


def from_rates(tpr: Any, fpr: Any, prevalence: Any) -> Counts:
    """The four counts as shares of all the rows."""
    negatives = 1 - prevalence
    return Counts(prevalence * tpr, negatives * fpr, prevalence * (1 - tpr), negatives * (1 - fpr))


def as_counts(table: Any) -> Counts:
    """From a table whose first axis is the true class, and whose last is passed or flagged."""
    return Counts(table[1, ..., 1], table[0, ..., 1], table[1, ..., 0], table[0, ..., 0])


def as_table(counts: Any) -> Any:
    """Undo `as_counts`."""
    tp, fp, fn, tn = counts
    return np.moveaxis(np.array([[tn, fp], [fn, tp]], np.float64), 1, -1)


def pick(counts: Counts, index: Any) -> Counts:
    """Index each of four arrays alike."""
    return Counts(*(count[index] for count in counts))
