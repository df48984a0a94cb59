"""The metrics of each task, from a table of classes by outcomes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, refuse_options
from phicut._monitor.evidence import REVIEWED
from phicut._rules.monitoring import MonitoredOutput
from phicut._search.zones import CUT_OF, reviewed
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG
from phicut.metrics._constraints import COST_PER_ROW, Constraint
from phicut.metrics._counts import Counts
from phicut.metrics._multiclass import class_metric
from phicut.metrics._rates import is_defined, why_unmeasurable

_ALWAYS = "mcc", "recall", "specificity", "precision", "npv", "flag_rate"


def split(table: Array, first_flagged: int) -> Counts:
    """The four counts, if the outcomes from this one on are flagged."""
    passed, flagged = (part.sum(axis=-1) for part in np.split(table, [first_flagged], axis=-1))
    return Counts(flagged[..., 1], flagged[..., 0], passed[..., 1], passed[..., 0])


class BinaryMetrics:
    """The tables may have leading axes."""

    def __init__(self, options: Options) -> None:
        self.constraints: Sequence[Constraint] = options.goal.constraints
        self.main, self.main_metric = options.goal.metric.name, options.goal.metric
        asked = [options.goal.metric, *(constraint.metric for constraint in self.constraints)]
        self.by_name: dict[str, Any] = {metric.name: metric for metric in asked}
        self.by_name |= {name: CATALOG[name] for name in _ALWAYS if name not in self.by_name}

    @property
    def tested(self) -> set[str]:
        """The figures that the aim can put a limit on."""
        return {self.main, REVIEWED, "undecided", *(c.metric.name for c in self.constraints)}

    def counts(self, name: str, table: Array) -> Counts:
        return split(table, 1)

    def __call__(self, table: Array) -> dict[str, Array]:
        found = {name: metric(*self.counts(name, table)) for name, metric in self.by_name.items()}
        return {**found, "prevalence": table[..., 1, :].sum(axis=-1) / table.sum(axis=(-2, -1))}

    def undefined(self, table: Array) -> list[str]:
        """The metrics that are about rows which this table lacks."""
        return [n for n, m in self.by_name.items() if not is_defined(m, self.counts(n, table))]

    def unmeasurable(self, labelled: Array, *, constant: bool) -> dict[str, str]:
        """The reason for each metric that a table of labelled rows cannot measure."""
        reasons = {
            name: why_unmeasurable(metric, self.counts(name, labelled), constant=constant)
            for name, metric in self.by_name.items()
        }
        return {name: reason for name, reason in reasons.items() if reason is not None}


class TriageMetrics(BinaryMetrics):
    """A rate is that of the cut which it speaks of, and any other metric is after review."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        for constraint in self.constraints:
            if constraint.metric.name not in (*CUT_OF, "flag_rate"):
                raise InputError(
                    f"{constraint.text} cannot be used with a triage rule, since it could be "
                    f"about either cut. Use one of {', '.join(CUT_OF)}, flag_rate."
                )

    def counts(self, name: str, table: Array) -> Counts:
        cuts = {"ruling_out": split(table, 1), "ruling_in": split(table, 2)}
        cut = "ruling_in" if name == "flag_rate" else CUT_OF.get(name)
        return reviewed(*cuts.values()) if cut is None else cuts[cut]

    def __call__(self, table: Array) -> dict[str, Array]:
        undecided = table[..., 1].sum(axis=-1) / table.sum(axis=(-2, -1))
        return {**super().__call__(table), "undecided": undecided}


class MulticlassMetrics(BinaryMetrics):
    """With more than two classes, nothing is flagged and none is the positive one."""

    def __init__(self, options: Options, n_classes: int) -> None:
        refuse_options("more than two classes", constraints=bool(options.constraints))
        asked = [class_metric(m, n_classes) for m in (options.metric_used, "mcc", "f1", "accuracy")]
        self.constraints, self.main = (), asked[0].name
        self.by_name = {metric.name: metric for metric in asked}
        # A limit needs only its name and its direction.
        self.main_metric = replace(
            COST_PER_ROW, name=self.main, greater_is_better=asked[0].sign > 0
        )

    def __call__(self, table: Array) -> dict[str, Array]:
        return {name: metric(table) for name, metric in self.by_name.items()}

    def undefined(self, table: Array) -> list[str]:
        return []

    def unmeasurable(self, labelled: Array, *, constant: bool) -> dict[str, str]:
        return {}


def metrics_of(output: MonitoredOutput, options: Options) -> BinaryMetrics:
    if output.task == "multiclass":
        return MulticlassMetrics(options, len(output.classes))
    return TriageMetrics(options) if output.task == "triage" else BinaryMetrics(options)
