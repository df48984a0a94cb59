"""One rival less another."""

from dataclasses import dataclass, replace
from typing import Self

from phicut._results.base import Record
from phicut._stats.intervals import Interval

RATES = "sensitivity", "specificity"


@dataclass(frozen=True, eq=False)
class RateDifference(Record):
    """One fixed rule's sensitivity or specificity less another's.

    Attributes
    ----------
    estimate : float
    interval : (float, float) or None
        Tango's, for independent rows that all have a label, and otherwise from resampling.
    only_first, only_second : int
        The discordant counts: the labelled rows of this class that only that rule gets right.
    p_value : float
        Of McNemar's exact test, or NaN unless the rows are independent and all have a label.
    """

    estimate: float
    interval: Interval | None
    only_first: int
    only_second: int
    p_value: float

    def _reversed(self) -> Self:
        turned = replace(self, only_first=self.only_second, only_second=self.only_first)
        return replace(turned, estimate=-self.estimate + 0.0, interval=_negated(self.interval))


@dataclass(frozen=True, eq=False)
class Difference(Record):
    """One score or rule less another, on the same rows.

    Attributes
    ----------
    first, second : str
    estimate : float
        In the metric that their rules will get on new rows.
    interval : (float, float) or None
        For this pair alone. It is Tango's where there is a ``p_value``, and otherwise from
        resampling the rows, so that the two stay paired.
    auc : float
        NaN if a rule has no one score, or if both read the same column.
    auc_interval : (float, float) or None
    auc_p_value : float
        Of DeLong's test that the two scores' AUCs are equal. It is no test of their rules.
    auc_p_adjusted : float
        By Holm's method, for all the pairs.
    p_value : float
        Of McNemar's exact test, for two fixed rules on independent rows that all have a label,
        where the metric is sensitivity, specificity or accuracy. Otherwise it is NaN.
    sensitivity, specificity : RateDifference or None
        For two fixed rules, whatever the metric.
    """

    first: str
    second: str
    estimate: float
    interval: Interval | None
    auc: float
    auc_interval: Interval | None
    auc_p_value: float
    auc_p_adjusted: float
    p_value: float = float("nan")
    sensitivity: RateDifference | None = None
    specificity: RateDifference | None = None

    def _reversed(self) -> Self:
        return replace(
            self,
            first=self.second,
            second=self.first,
            estimate=-self.estimate + 0.0,
            interval=_negated(self.interval),
            auc=-self.auc + 0.0,
            auc_interval=_negated(self.auc_interval),
            sensitivity=self.sensitivity and self.sensitivity._reversed(),
            specificity=self.specificity and self.specificity._reversed(),
        )


def _negated(interval: Interval | None) -> Interval | None:
    return interval and (-interval[1] + 0.0, -interval[0] + 0.0)
