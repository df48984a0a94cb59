"""The figures of a score itself, whatever its cut."""

from dataclasses import dataclass
from typing import Any

from phicut._errors import InputError
from phicut._report import phrases
from phicut._report.summary import Block
from phicut._results.base import Record, with_both_classes
from phicut._stats.intervals import Interval


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class ScoreFigures(Record):
    """What `Tuning` and `Evaluation` both say of the score. With one class, all are None."""

    auc: float | None = None
    auc_interval: Interval | None = None
    auc_error: float | None = None
    brier: float | None = None
    calibration_slope: float | None = None
    calibration_intercept: float | None = None

    def _figure_for(self: Any, plot: str) -> str:
        if self.rule._segments is not None:
            raise InputError("These plots are of one threshold. Give one of the result's segments.")
        return with_both_classes(plot, self._profile)

    def _on_the_score(self, confidence: float) -> list[Block]:
        if self.auc is None:
            return []
        told = f"The score's AUC is {phrases.figure(self.auc)}"
        if self.auc_error:
            told += f", to within {self.auc_error:g}"
        if self.auc_interval is not None:
            heading = phrases.interval_heading(confidence)
            told += f" (DeLong's {heading} {phrases.span(self.auc_interval)})"
        if self.brier is None:
            return [f"{told}."]
        brier, slope, intercept = map(
            phrases.figure, (self.brier, self.calibration_slope, self.calibration_intercept)
        )
        return [
            f"{told}. Taken as a probability, it has a Brier score of {brier}, a calibration "
            f"slope of {slope} (ideally 1) and an intercept of {intercept} (ideally 0)."
        ]
