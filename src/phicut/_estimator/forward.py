"""Validating forward in time: each model is tested on rows that came after all of its own."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from phicut import _progress
from phicut._arrays import Array
from phicut._data.cells.date_column import TimeColumn
from phicut._data.table import Table
from phicut._errors import InputError, counted, refusal
from phicut._estimator.classifier import PlugInClassifier
from phicut._estimator.facts import ForwardStep
from phicut._estimator.folds import Split, check_cv_number, take_rows
from phicut._estimator.members import CrossValidation, tested_rows
from phicut._messages import Message
from phicut._report.phrases import figure
from phicut.metrics._catalog import title_of
from phicut.metrics._constraints import parse_with_labels
from phicut.metrics._metric import sign
from phicut.metrics._multiclass import binary_metric, class_metric

_NEVER_TESTED = 1 / 3  # the earliest rows; a model from fewer is too unlike the deployed one
_LATEST = 0.2  # of the rows, so that the model that checks a date learns from as many as a fold's
_MOST_DATE_COLUMNS = 3  # that are checked, since each costs a fit


class Times(NamedTuple):
    """When each row arose."""

    column: TimeColumn
    values: Array

    @classmethod
    def read(cls, table: Table, name: str) -> "Times":
        column = TimeColumn(table, name)
        return cls(column, column.read(table.whole([name]), 0))

    def check_complete(self, table: Table) -> None:
        if len(blank := np.flatnonzero(np.isnan(self.values))) and not table.options.drop_missing:
            cause = f"Column {self.column.name!r} has {counted(len(blank), 'row')} with no time, "
            cause += f"first at {table.locate(blank[0])}."
            raise refusal(cause, "Fill those cells, or leave the rows out with {drop_missing}.")

    def of_rows(self, rows: Array) -> "Times":
        return self._replace(values=self.values[rows])


def date_columns(table: Table, names: Sequence[str]) -> list[Times]:
    """The first few of these columns that hold dates, and that can be read as they are."""
    found = []
    for name in names:
        try:
            if TimeColumn(table, name).holds_dates:
                found.append(Times.read(table, name))
        except InputError:  # a column that was left out need not be sound
            continue
    return found[:_MOST_DATE_COLUMNS]


def forward_splits(times: Times, y: Array, cv: float) -> list[Split]:
    """``cv`` steps through the later rows, or two through that share. Equal times stay together."""
    check_cv_number(cv)
    first, steps = (1 - cv, 2) if cv < 1 else (_NEVER_TESTED, min(int(cv), len(y)))
    distinct, earliest, counts = np.unique(times.values, return_index=True, return_counts=True)
    filled = np.nan_to_num(y) if y.ndim == 2 else y
    labels = np.unique(filled, axis=0, return_inverse=True)[1].ravel()
    # A model needs two classes to learn from.
    mixed = times.values[labels != labels[earliest[0]]].min(initial=np.inf)
    possible = np.flatnonzero(distinct > mixed)
    if len(possible) < 2:
        template = (
            "{time} needs two or more times after the first by which both classes have been seen, "
            "and {!r} has {}. Give a finer column of dates."
        )
        raise InputError(Message(template, times.column.name, len(possible)))
    before = (counts.cumsum() - counts)[possible] / len(y)
    wanted = np.linspace(first, 1, steps, endpoint=False)
    chosen = np.unique(np.abs(before - wanted[:, None]).argmin(axis=1))
    if len(chosen) < 2:
        chosen = min(chosen[0], len(possible) - 2) + np.arange(2)
    step = np.searchsorted(distinct[possible[chosen]], times.values, side="right")
    return [
        (np.flatnonzero(step <= at), np.flatnonzero(step == at + 1)) for at in range(len(chosen))
    ]


def steps_of(
    fitted: PlugInClassifier, folds: CrossValidation, times: Times
) -> tuple[ForwardStep, ...]:
    """What the rule got in each step, by the model of the rows before it."""
    tested, steps = tested_rows(folds.splits), []
    for _, test in folds.splits:
        seen = fitted._evaluate(fitted._held_out.take(np.searchsorted(tested, test)), n_resamples=0)
        first, last = map(times.column.shown, np.sort(times.values[test])[[0, -1]])
        steps.append(ForwardStep(first, last, len(test), seen.value, seen.metrics.get("flag_rate")))
    return tuple(steps)


def drift_warnings(
    fitted: PlugInClassifier, folds: CrossValidation, dates: Sequence[Times]
) -> Iterator[str]:
    """For each column by which the latest rows do clearly worse than shuffled folds promise."""
    tuning, rows = fitted.tuning_, folds.rows
    for column, values in dates if tuning.intervals else ():
        known = np.sort(values[~np.isnan(values)])
        start = known[int(len(known) * (1 - _LATEST))] if len(known) else np.nan
        parts = [np.flatnonzero(side & rows.present) for side in (values < start, values >= start)]
        if any(len(np.unique(rows.y[part])) < 2 for part in parts):
            continue
        _progress.step(f"Checking the latest rows by {column.name!r}")
        (model,), latest = folds.fit_again(parts[:1]), parts[1]
        scores = fitted._scores_by(model, take_rows(rows.X, latest))
        seen = fitted._evaluate(rows._replace(X=None).take(latest)._replace(X=scores))
        for name in (
            name for name, side in _monitored_metrics(fitted) if _falls(tuning, seen, name, side)
        ):
            template = (
                "The estimate may not hold on later rows. A model of the rows before {} in {!r} "
                "got {} {} on the rest, against {} from shuffled folds. If that column says when "
                "each row arose, give it as {time}."
            )
            figures = figure(seen.metrics[name]), figure(tuning.estimates[name])
            yield Message(template, column.shown(start), column.name, title_of(name), *figures)
            break


def _monitored_metrics(fitted: PlugInClassifier) -> list[tuple[str, int]]:
    """The metric and the constrained ones, each with the sign of a change for the better."""
    name, metric = fitted.tuning_.metric, fitted._options().metric_used
    if fitted._task == "multiclass":
        return [(name, class_metric(metric, len(fitted.classes_)).sign)]
    limits = [(c.metric.name, c.side) for c in parse_with_labels(fitted.constraints)]
    return [(name, sign(binary_metric(metric))), *limits]


def _falls(tuning: Any, seen: Any, name: str, side: int) -> bool:
    """Whether the fall is beyond what the two intervals allow, by Newcombe's square-and-add."""
    promised, got = tuning.estimates[name], seen.metrics[name]
    worst, best = tuning.intervals[name][::side][0], seen.intervals[name][::side][1]
    return bool(side * (promised - got) > np.hypot(promised - worst, best - got))
