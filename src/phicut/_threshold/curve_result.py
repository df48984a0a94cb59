"""What `curve` returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from phicut._arrays import Array
from phicut._errors import counted
from phicut._report.phrases import amount, figure
from phicut._report.summary import Block, TextTable
from phicut._results.base import Result
from phicut.metrics._counts import Counts, pick

_SHOWN = 11  # cuts in the summary: both ends, and each tenth between


@dataclass(frozen=True, repr=False, eq=False)
class Curve(Result):
    """One entry for each cut, from flagging nothing to flagging everything.

    Attributes
    ----------
    thresholds : ndarray
        Midway between neighbouring scores. The first is NaN, which flags nothing.
    counts : Counts
        Four arrays, as observed.
    metrics : mapping of str to ndarray
    feasible : ndarray of bool
        Whether the cut meets the constraints.
    direction : str

    Examples
    --------
    >>> import phicut
    >>> list(phicut.curve([0, 1], [1, 2]).columns())
    ['threshold', 'tp', 'fp', 'fn', 'tn', 'mcc', 'feasible']
    """

    thresholds: Array
    counts: Counts
    metrics: Mapping[str, Array]
    feasible: Array
    direction: str

    def __len__(self) -> int:
        return len(self.thresholds)

    def columns(self) -> dict[str, Array]:
        """Return flat columns, from which pandas or Polars builds a frame."""
        fixed = {"threshold": self.thresholds, **self.counts._asdict()}
        return {**fixed, **self.metrics, "feasible": self.feasible}

    def _summary(self) -> list[Block]:
        rows = [["threshold", *Counts._fields, *self.metrics]]
        for at in np.unique(np.linspace(0, len(self) - 1, _SHOWN).round().astype(int)):
            threshold = f"{self.thresholds[at]:.6g}" if at else "none"
            values = (figure(float(values[at])) for values in self.metrics.values())
            rows.append([threshold, *map(amount, pick(self.counts, at)), *values])
        some = ", among them" if len(self) > _SHOWN else ""
        return [
            f"{counted(len(self), 'cut')} that flag {self.direction} scores{some}:",
            TextTable(rows),
        ]
