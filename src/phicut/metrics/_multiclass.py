"""Metrics of a confusion matrix whose rows are the true classes and columns the predicted."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, excerpt
from phicut.metrics._catalog import Builtin, cost, get
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric, sign
from phicut.metrics._names import usual_name

REPORTED = ("mcc", "f1", "balanced_accuracy", "gmean", "kappa", "accuracy")

# Of each class's hits, predicted rows and true rows, along the last axis.
OfMargins = Callable[[Array, Array, Array], Any]


class Margins(NamedTuple):
    """A confusion matrix's diagonal, and the sums of its columns and of its rows."""

    hits: Array
    predicted: Array
    true: Array


class Sums(NamedTuple):
    """Sums over the classes, of shares of all the rows."""

    hits: Array
    predicted_squared: Array
    chance: Array  # predicted times true
    true_squared: Array


@dataclass(frozen=True)
class ClassMetric:
    """A metric of several classes, as a function of the confusion matrix or of its margins.

    Most need only the matrix's diagonal and margins, which is K times less to count.
    """

    name: str
    of_margins: OfMargins | None = None
    of_matrix: Callable[[Array], Any] | None = None
    sign: int = 1
    linear: bool = False  # in the counts, so that its gradient's rule is optimal
    of_sums: Callable[[Sums], Any] | None = None  # which is K times less again

    @np.errstate(all="ignore")
    def __call__(self, confusion: Array) -> Array:
        if self.of_matrix is not None:
            return np.asarray(self.of_matrix(confusion), dtype=np.float64)
        return self.from_margins(*margins_of(confusion))

    @np.errstate(all="ignore")
    def from_margins(self, hits: Array, predicted: Array, true: Array) -> Array:
        assert self.of_margins is not None
        return np.asarray(self.of_margins(*np.broadcast_arrays(hits, predicted, true)))


def margins_of(confusion: Array) -> Margins:
    hits = np.diagonal(confusion, axis1=-2, axis2=-1)
    return Margins(hits, confusion.sum(axis=-2), confusion.sum(axis=-1))


def one_against_rest(hits: Array, predicted: Array, true: Array) -> Counts:
    fp, fn = np.maximum(predicted - hits, 0), np.maximum(true - hits, 0)
    return Counts(hits, fp, fn, np.maximum(true.sum(axis=-1, keepdims=True) - true - fp, 0))


def _summed(of_sums: Callable[[Sums], Any], hits: Array, predicted: Array, true: Array) -> Any:
    total = true.sum(axis=-1, keepdims=True)
    p, t = predicted / total, true / total
    return of_sums(Sums(*(terms.sum(axis=-1) for terms in (hits / total, p * p, p * t, t * t))))


def _mcc(sums: Sums) -> Any:
    """Gorodkin's R_K; 0 when all rows are of one class, or are predicted to be."""
    spread = (1 - sums.predicted_squared) * (1 - sums.true_squared)
    return np.where(spread > 1e-14, (sums.hits - sums.chance) / np.sqrt(spread), 0.0)


def _kappa(sums: Sums) -> Any:
    return np.where(sums.chance < 1, (sums.hits - sums.chance) / (1 - sums.chance), 0.0)


def _mean_recall(forward: Any, backward: Any, hits: Array, _: Array, true: Array) -> Any:
    return backward(np.mean(forward(hits / true), axis=-1, where=true > 0))


def _macro(metric: Metric, hits: Array, predicted: Array, true: Array) -> Any:
    values = metric(*one_against_rest(hits, predicted, true))
    return np.mean(values, axis=-1, where=true + predicted > 0)


_OF_SUMS: dict[str, Callable[[Sums], Any]] = {
    "mcc": _mcc,
    "kappa": _kappa,
    "accuracy": attrgetter("hits"),
}
_OWN_FORMS: dict[str, OfMargins] = {
    **{name: partial(_summed, of_sums) for name, of_sums in _OF_SUMS.items()},
    "balanced_accuracy": partial(_mean_recall, np.positive, np.positive),
    "gmean": partial(_mean_recall, np.log, np.exp),
    "hmean": partial(_mean_recall, np.reciprocal, np.reciprocal),
}


def class_metric(metric: Any, n_classes: int) -> ClassMetric:
    """A binary metric with no form of its own here is averaged over the classes."""
    if (prices := _prices(metric, n_classes)) is not None:
        return _cost(prices)
    if isinstance(metric, str) and metric.casefold() in ("f1_macro", "macro_f1"):
        metric = "f1"
    binary = get(metric)
    if binary.name in _OWN_FORMS:
        linear = binary.name.endswith("accuracy")
        of_sums = _OF_SUMS.get(binary.name)
        return ClassMetric(binary.name, _OWN_FORMS[binary.name], linear=linear, of_sums=of_sums)
    if isinstance(binary, Builtin) and binary.linear:
        raise InputError(
            f"The metric {binary.name!r} has no meaning for {n_classes} classes. For costs, give "
            "a matrix with a row for each true class, such as 'cost:0,1,1;5,0,1;9,5,0'."
        )
    if _takes_a_matrix(binary.function):
        return ClassMetric(binary.name, None, partial(_each, binary), sign(binary))
    return ClassMetric(binary.name, partial(_macro, binary), None, sign(binary))


def binary_metric(metric: Any) -> Metric:
    """Also from a cost matrix, or a function of the matrix, with the negative class first."""
    if (prices := _prices(metric, 2)) is not None:
        (tn, fp), (fn, tp) = prices.tolist()
        return cost(tp=tp, fp=fp, fn=fn, tn=tn)
    given = get(metric)
    if isinstance(given, Builtin) or not _takes_a_matrix(given.function):
        return given
    return replace(given, function=partial(_of_counts, given))


def _of_counts(metric: Metric, tp: Array, fp: Array, fn: Array, tn: Array) -> Array:
    return _each(metric, np.stack([tn, fp, fn, tp], axis=-1).reshape(*tp.shape, 2, 2))


def _takes_a_matrix(function: Any) -> bool:
    def takes(count: int) -> bool:
        try:
            inspect.signature(function).bind(*range(count))
        except (TypeError, ValueError):
            return False
        return True

    return takes(1) and not takes(4)


def _each(metric: Metric, confusion: Array) -> Array:
    function: Any = metric.function
    values = [function(one.copy()) for one in confusion.reshape(-1, *confusion.shape[-2:])]
    if np.ndim(values[0]):
        raise InputError(f"The metric {metric.name!r} must return one number for a matrix.")
    return np.reshape(values, confusion.shape[:-2])


def _prices(given: Any, n_classes: int) -> Array | None:
    if isinstance(given, str) and given.startswith("cost:") and ";" in given:
        given = [row.split(",") for row in given.removeprefix("cost:").split(";")]
    if isinstance(given, str) or not (isinstance(given, list | tuple) or hasattr(given, "shape")):
        return None
    if isinstance(given, list | tuple) and all(isinstance(m, str) or callable(m) for m in given):
        return None  # several metrics
    try:
        prices = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        prices = np.empty(0)
    if prices.shape != (n_classes, n_classes) or not np.isfinite(prices).all():
        raise InputError(
            f"A cost matrix needs {n_classes} rows of {n_classes} finite numbers, one row for "
            f"each true class, not {excerpt(given)}."
        )
    return prices


def rewards_mistakes(metric: Any) -> bool:
    """Whether it is a cost by which some mistake is cheaper than the right decision."""
    if isinstance(metric, str) and ";" not in metric:
        is_cost = usual_name(metric)[0] == "cost"
        return is_cost and not get(metric).monotone
    if isinstance(metric, Metric) or callable(metric):
        return isinstance(metric, Builtin) and rewards_mistakes(metric.name)
    prices = _prices(metric, metric.count(";") + 1 if isinstance(metric, str) else len(metric))
    return prices is not None and bool((prices < prices.diagonal()[:, None]).any())


def _cost(prices: Array) -> ClassMetric:
    def mean_cost(confusion: Array) -> Any:
        return (confusion * prices).sum(axis=(-2, -1)) / confusion.sum(axis=(-2, -1))

    name = "cost:" + ";".join(",".join(f"{price:.15g}" for price in row) for row in prices)
    return ClassMetric(name, None, mean_cost, -1, linear=True)


def gradient(metric: ClassMetric, confusion: Array) -> tuple[Array, Array]:
    """The merit of predicting k for a row of class j, as ``weights[j, k] + offsets[k]``.

    It is per unit of the whole matrix, and up to a constant for each true class.
    """
    size, total = len(confusion), confusion.sum()
    hits, predicted, true = margins_of(confusion)
    # A few rows of every kind keep a zero count from hiding the slope.
    chance = np.outer(true, true / total + 1 / size) / 2
    point = 0.98 * confusion + 0.01 * chance + 0.01 * np.diag(true)
    hits, predicted, true = margins_of(point)
    steps = 1e-6 * np.where(true > 0, true, total)
    scale = metric.sign * total / steps
    if metric.of_margins is None:
        weights = np.zeros((size, size))
        for row in np.flatnonzero(true):
            moved = np.repeat(point[None], size, axis=0)
            moved[:, row] += steps[row] * np.eye(size)
            moved[:, row, row] -= steps[row]
            values = metric(moved)
            weights[row] = (values - values.mean()) * scale[row]
        return np.nan_to_num(weights), np.zeros(size)
    here = metric.from_margins(hits, predicted, true)
    by_hit = (metric.from_margins(hits + np.diag(steps), predicted, true) - here) * scale
    by_guess = (metric.from_margins(hits, predicted + np.diag(steps), true) - here) * scale
    return np.diag(np.nan_to_num(by_hit) * (true > 0)), np.nan_to_num(by_guess)
