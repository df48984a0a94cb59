"""The built-in metrics. A ratio with an empty denominator is 0, as in scikit-learn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array
from phicut._errors import InputError, excerpt, unknown
from phicut.metrics._counts import Counts
from phicut.metrics._metric import CountFunction, Metric

MetricLike = str | Metric | CountFunction


@dataclass(frozen=True, eq=False, repr=False)
class Builtin(Metric):
    """A metric that its name alone rebuilds."""

    title: str = ""
    linear: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "__doc__", self.function.__doc__)

    def _compute(self, counts: Sequence[Array]) -> Any:
        return self.function(*counts)

    def __reduce__(self) -> tuple[Any, ...]:
        return get, (self.name,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Builtin) and other.name == self.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"phicut.metrics.get({self.name!r})"


CATALOG: dict[str, Builtin] = {}
_ALIASES = {"sensitivity": "recall", "ppv": "precision", "matthews_corrcoef": "mcc"}
_TINY = np.finfo(np.float64).smallest_subnormal


def _builtin(title: str, **traits: Any) -> Callable[[CountFunction], Metric]:
    def register(function: CountFunction) -> Metric:
        name = function.__name__
        usual: dict[str, Any] = {"range": (0.0, 1.0), "monotone": True}
        CATALOG[name] = Builtin(function, name, title, **(usual | traits))
        return CATALOG[name]

    return register


def _ratio(part: Array, whole: Array) -> Any:
    return part / np.maximum(whole, _TINY)


def _share(part: Array, rest: Array) -> Any:
    return _ratio(part, part + rest)


@_builtin("MCC", range=(-1.0, 1.0))
def mcc(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """(TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN)); 0 when a margin is empty."""
    # Each count meets only ratios of margins, so that no product can overflow.
    if max(np.max(count, initial=0) for count in (tp, fp, fn, tn)) > 1e307:
        tp, fp, fn, tn = tp / 4, fp / 4, fn / 4, tn / 4
    positives, negatives, flagged, passed = tp + fn, fp + tn, tp + fp, fn + tn
    informedness = (tp / positives) * (tn / negatives) - (fp / negatives) * (fn / positives)
    value = informedness * (np.sqrt(positives) / np.sqrt(flagged))
    value *= np.sqrt(negatives) / np.sqrt(passed)
    empty = np.minimum(np.minimum(positives, negatives), np.minimum(flagged, passed)) == 0
    return np.where(empty, 0.0, value)


def mcc_from_shares(tp: ArrayLike, flag_rate: ArrayLike, prevalence: ArrayLike) -> Array:
    """MCC as (TP − γπ) / √(γ(1−γ)π(1−π)), from shares of the population."""
    joint, gamma, pi = (np.asarray(x, dtype=np.float64) for x in (tp, flag_rate, prevalence))
    spread = np.sqrt(gamma * (1 - gamma)) * np.sqrt(pi * (1 - pi))
    return np.divide(joint - gamma * pi, np.where(spread == 0, np.inf, spread))


def mcc_from_rates(tpr: ArrayLike, tnr: ArrayLike, prevalence: ArrayLike) -> Array:
    """MCC as ψ(u, v, p) = (u + v − 1)·√(p(1−p) / ((pu + (1−p)(1−v))(p(1−u) + (1−p)v)))."""
    u, v, p = (np.asarray(x, dtype=np.float64) for x in (tpr, tnr, prevalence))
    margins = (p * u + (1 - p) * (1 - v)) * (p * (1 - u) + (1 - p) * v)
    return np.multiply(u + v - 1, np.sqrt(p * (1 - p) / np.where(margins == 0, np.inf, margins)))


@_builtin("F1")
def f1(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """2·TP / (2·TP + FP + FN)."""
    return _share(tp, (fp + fn) / 2)


@_builtin("Balanced accuracy")
def balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The mean of recall and specificity."""
    return (_share(tp, fn) + _share(tn, fp)) / 2


@_builtin("Youden's J", range=(-1.0, 1.0))
def youden(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Recall + specificity − 1."""
    return _share(tp, fn) - _share(fp, tn)


@_builtin("G-mean")
def gmean(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The geometric mean of recall and specificity."""
    return np.sqrt(_share(tp, fn) * _share(tn, fp))


@_builtin("H-mean")
def hmean(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The harmonic mean of recall and specificity."""
    tpr, tnr = _share(tp, fn), _share(tn, fp)
    return 2 * tnr * _share(tpr, tnr)


@_builtin("Cohen's kappa", range=(-1.0, 1.0))
def kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """2(TP·TN − FP·FN) / ((TP+FP)(FP+TN) + (TP+FN)(FN+TN))."""
    total = tp + fp + fn + tn
    tp, fp, fn, tn = (_ratio(count, total) for count in (tp, fp, fn, tn))
    return _ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@_builtin("Jaccard index")
def jaccard(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """TP / (TP + FP + FN)."""
    return _share(tp, fp + fn)


@_builtin("Accuracy")
def accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of rows decided rightly."""
    return _share(tp + tn, fp + fn)


@_builtin("Markedness", range=(-1.0, 1.0))
def markedness(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Precision + NPV − 1; 0 when all rows or none are flagged."""
    return np.where((tp + fp > 0) & (fn + tn > 0), _share(tp, fp) - _share(fn, tn), 0.0)


@_builtin("Precision (PPV)")
def precision(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """TP / (TP + FP). Also named ``ppv``."""
    return _share(tp, fp)


@_builtin("Recall (sensitivity)")
def recall(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """TP / (TP + FN). Also named ``sensitivity``."""
    return _share(tp, fn)


@_builtin("Specificity")
def specificity(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """TN / (TN + FP)."""
    return _share(tn, fp)


@_builtin("NPV")
def npv(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """TN / (TN + FN), the negative predictive value."""
    return _share(tn, fn)


@_builtin("False positive rate", greater_is_better=False)
def fpr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """FP / (FP + TN). Less is better."""
    return _share(fp, tn)


@_builtin("Flag rate", greater_is_better=False, monotone=False, linear=True)
def flag_rate(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of rows flagged. Less is better."""
    return _share(tp + fp, fn + tn)


def fbeta(beta: float) -> Metric:
    """F-beta, in which recall matters ``beta`` times as much as precision."""
    if not 0 < beta < 1e150:
        raise InputError(f"fbeta needs a beta above 0, not {beta!r}. Write it as 'fbeta:2'.")
    on_fp, on_fn = 1 / (1 + beta**2), beta**2 / (1 + beta**2)
    return Builtin(
        lambda tp, fp, fn, tn: _share(tp, on_fp * fp + on_fn * fn),
        f"fbeta:{_spell(beta)}",
        range=(0.0, 1.0),
        monotone=True,
    )


def cost(*, tp: float = 0, fp: float = 0, fn: float = 0, tn: float = 0) -> Metric:
    """The mean cost of a row, given each outcome's cost. A gain is a negative cost."""
    prices = {"tp": tp, "fp": fp, "fn": fn, "tn": tn}
    if not all(map(math.isfinite, prices.values())) or not any(prices.values()):
        raise InputError("Costs must be finite and not all 0. Write them as 'cost:fp=1,fn=20'.")

    def mean_cost(*counts: Array) -> Any:
        total = counts[0] + counts[1] + counts[2] + counts[3]
        return sum(p * _ratio(c, total) for p, c in zip(prices.values(), counts, strict=True))

    return Builtin(
        mean_cost,
        "cost:" + ",".join(f"{cell}={_spell(price)}" for cell, price in prices.items() if price),
        linear=True,
        greater_is_better=False,
        range=(min(prices.values()), max(prices.values())),
        monotone=tp <= fn and tn <= fp,
    )


def _spell(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def get(metric: MetricLike) -> Metric:
    """Return the `Metric` for a name such as ``"mcc"`` or ``"fbeta:2"``, or for a function."""
    if type(metric).__name__.endswith("Scorer"):
        raise InputError("A scorer is no metric of the counts. Give a name, such as metric='f1'.")
    if not isinstance(metric, str):
        own = metric if isinstance(metric, Metric) else Metric(metric)
        # Results list it beside the built-in metrics and the counts.
        taken = own.name in (*CATALOG, *Counts._fields, "threshold", "feasible")
        return (
            replace(own, name=f"custom_{own.name}")
            if taken and not isinstance(own, Builtin)
            else own
        )
    name, _, parameters = (part.strip() for part in metric.casefold().partition(":"))
    name = _ALIASES.get(name, name)
    if name in CATALOG and not parameters:
        return CATALOG[name]
    try:
        if name == "fbeta":
            return fbeta(float(parameters))
        if name == "cost":
            pairs = [entry.split("=") for entry in parameters.split(",")]
            prices = {cell.strip(): float(price) for cell, price in pairs}
            if len(prices) < len(pairs):
                raise ValueError
            return cost(**prices)
    except InputError:
        raise
    except (TypeError, ValueError):
        raise InputError(
            f"Cannot read the parameters of the metric {excerpt(metric)}. Write 'fbeta:2', "
            "or 'cost:fp=1,fn=20' with each of tp, fp, fn and tn at most once."
        ) from None
    raise unknown("metric", metric, [*CATALOG, *_ALIASES, "fbeta:2", "cost:fp=1,fn=20"])


def title_of(name: str) -> str:
    """What a summary calls the metric of this name."""
    if name.startswith("cost:"):
        return "Cost per row"
    if name.startswith("fbeta:"):
        return "F" + name.removeprefix("fbeta:")
    return CATALOG[name].title if name in CATALOG else name


def peaks_at_corners(metric: Metric) -> bool:
    """Whether its extremes over any box of (TP, FP) lie at the box's corners."""
    return metric.monotone or (isinstance(metric, Builtin) and metric.linear)
