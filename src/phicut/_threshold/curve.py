"""`curve`: every cut, as data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phicut._arrays import Array, read_only
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._errors import InputError, counted
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._messages import Message
from phicut._report.phrases import amount, figure
from phicut._report.summary import Block, TextTable
from phicut._results.base import Result
from phicut._search.goal import fewest_first
from phicut._stats.options import Options, PrevalenceLike
from phicut.metrics._catalog import MetricLike, get
from phicut.metrics._constraints import ConstraintsLike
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


def curve(
    y_true: Any,
    y_score: Any,
    *,
    metric: MetricLike | Iterable[MetricLike] = "mcc",
    sample_weight: Any = None,
    pos_label: Label = None,
    direction: str = "higher",
    constraints: ConstraintsLike = (),
    prevalence: PrevalenceLike = None,
    data: Any = None,
) -> Curve:
    """List every cut with its counts and metrics.

    Memory grows with the number of distinct scores.

    Parameters
    ----------
    y_true, y_score, sample_weight, pos_label, constraints, prevalence, data
        As in `optimize`.
    metric : str, Metric, callable, or a list of them
    direction : {"higher", "lower"}

    Returns
    -------
    Curve

    Examples
    --------
    >>> cuts = curve([0, 1, 0, 1], [1, 2, 3, 4], metric=["mcc", "recall"])
    >>> cuts.thresholds
    array([ nan,  3.5,  2.5,  1.5, -inf])
    >>> cuts.metrics["recall"]
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    options = Options.among(locals() | {"metric": "mcc"})
    if direction == "auto":
        raise InputError(Message("A curve runs one way. Use {direction:'higher'} or 'lower'."))
    several = isinstance(metric, Iterable) and not isinstance(metric, str)
    asked: Any = metric if several else [metric]
    wanted = list(dict.fromkeys(map(get, asked)))
    if len({each.name for each in wanted}) < len(wanted):
        raise InputError("Two metrics share a name. Name each with phicut.Metric(function, name).")
    goal, columns = options.goal, Columns(y_true, y_score, sample_weight)
    source = make_sample(columns, options.offering("tune"), data).source
    atoms, order = source.count(None, by_score=True), fewest_first(direction)
    counts = pick(atoms.counts(direction), order)
    kind = np.float64 if atoms.weighted else np.int64
    return Curve(
        thresholds=read_only(atoms.thresholds(direction, source.dtype)[order]),
        counts=Counts(*(read_only(count.astype(kind)) for count in counts)),
        metrics=Frozen({m.name: read_only(replace(goal, metric=m).value(counts)) for m in wanted}),
        feasible=read_only(goal.feasible(counts)),
        direction=direction,
    )
