"""The built-in metrics. A ratio with an empty denominator is 0, as in scikit-learn."""

import inspect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import Array
from phicut._errors import InputError, excerpt
from phicut._messages import Message
from phicut.metrics._counts import Counts
from phicut.metrics._metric import CountFunction, Metric
from phicut.metrics._names import ALIASES, unknown_metric, usual_name

MetricLike = str | Metric | CountFunction


@dataclass(frozen=True, eq=False, repr=False)
class Builtin(Metric):
    """A metric that its name alone rebuilds."""

    title: str = ""
    linear: bool = False

    def __post_init__(self) -> None:
        """Document it by its function's docstring, with the sections that all metrics share."""
        own, shared = (inspect.getdoc(part) or "" for part in (self.function, Metric.__call__))
        sections = shared.partition("\n\n")[2] + "\n\nReferences\n"
        object.__setattr__(self, "__doc__", own.replace("References\n", sections))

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
WITH_PARAMETERS = ("fbeta:2", "net_benefit:0.1", "cost:fp=1,fn=20")
# They have no bound, so a mean over labels would mean little.
RATIOS = ("lr_positive", "lr_negative", "dor", "lift")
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
    """The Matthews correlation coefficient, between the labels and the decisions.

    It is (TP·TN − FP·FN) / √((TP+FP)(TP+FN)(TN+FP)(TN+FN)), and 0 when a margin is empty.

    References
    ----------
    Matthews, B. W. (1975). Comparison of the predicted and observed secondary structure of T4
    phage lysozyme. Biochimica et Biophysica Acta, 405(2), 442–451.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.mcc(tp=6, fp=1, fn=2, tn=3).round(4))
    0.4781
    """
    # Each count meets only ratios of margins, so that no product can overflow.
    if np.maximum(np.maximum(tp, fp), np.maximum(fn, tn)).max(initial=0) > 1e307:
        tp, fp, fn, tn = tp / 4, fp / 4, fn / 4, tn / 4
    positives, negatives, flagged, passed = tp + fn, fp + tn, tp + fp, fn + tn
    informedness = (tp / positives) * (tn / negatives) - (fp / negatives) * (fn / positives)
    value = informedness * (np.sqrt(positives) / np.sqrt(flagged))
    value *= np.sqrt(negatives) / np.sqrt(passed)
    empty = np.minimum(np.minimum(positives, negatives), np.minimum(flagged, passed)) == 0
    return np.where(empty, 0.0, value)


def mcc_from_shares(tp: ArrayLike, flag_rate: ArrayLike, prevalence: ArrayLike) -> Array:
    """MCC as (TP − γπ) / √(γ(1−γ)π(1−π)), from shares of the population.

    Parameters
    ----------
    tp : float or array-like
        The share of rows that are both positive and flagged.
    flag_rate : float or array-like
        The share that is flagged, γ.
    prevalence : float or array-like
        The share that is positive, π.

    Returns
    -------
    float or ndarray
        The MCC, which is 0 when a margin is empty.

    References
    ----------
    Boughorbel, S., Jarray, F. and El-Anbari, M. (2017). Optimal classifier for imbalanced data
    using Matthews Correlation Coefficient metric. PLoS ONE, 12(6), e0177678.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.mcc_from_shares(tp=6 / 12, flag_rate=7 / 12, prevalence=8 / 12).round(4))
    0.4781
    """
    joint, gamma, pi = (np.asarray(x, dtype=np.float64) for x in (tp, flag_rate, prevalence))
    spread = np.sqrt(gamma * (1 - gamma)) * np.sqrt(pi * (1 - pi))
    return np.divide(joint - gamma * pi, np.where(spread == 0, np.inf, spread))


def mcc_from_rates(tpr: ArrayLike, tnr: ArrayLike, prevalence: ArrayLike) -> Array:
    """MCC as ψ(u, v, p) = (u + v − 1)·√(p(1−p) / ((pu + (1−p)(1−v))(p(1−u) + (1−p)v))).

    Parameters
    ----------
    tpr : float or array-like
        The recall, u.
    tnr : float or array-like
        The specificity, v.
    prevalence : float or array-like
        The share that is positive, p.

    Returns
    -------
    float or ndarray
        The MCC, which is 0 when a margin is empty.

    References
    ----------
    Boughorbel, S., Jarray, F. and El-Anbari, M. (2017). Optimal classifier for imbalanced data
    using Matthews Correlation Coefficient metric. PLoS ONE, 12(6), e0177678.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.mcc_from_rates(tpr=0.75, tnr=0.75, prevalence=8 / 12).round(4))
    0.4781
    """
    u, v, p = (np.asarray(x, dtype=np.float64) for x in (tpr, tnr, prevalence))
    margins = (p * u + (1 - p) * (1 - v)) * (p * (1 - u) + (1 - p) * v)
    return np.multiply(u + v - 1, np.sqrt(p * (1 - p) / np.where(margins == 0, np.inf, margins)))


@_builtin("F1")
def f1(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The harmonic mean of precision and recall: 2·TP / (2·TP + FP + FN).

    References
    ----------
    van Rijsbergen, C. J. (1979). Information Retrieval, 2nd edition. Butterworths.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.f1(tp=6, fp=1, fn=2, tn=3).round(4))
    0.8
    """
    return _share(tp, (fp + fn) / 2)


@_builtin("Balanced accuracy")
def balanced_accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The mean of recall and specificity.

    References
    ----------
    Brodersen, K. H., Ong, C. S., Stephan, K. E. and Buhmann, J. M. (2010). The balanced accuracy
    and its posterior distribution. International Conference on Pattern Recognition, 3121–3124.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.balanced_accuracy(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    return (_share(tp, fn) + _share(tn, fp)) / 2


@_builtin("Youden's J", range=(-1.0, 1.0))
def youden(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Youden's J, or informedness: recall + specificity − 1.

    References
    ----------
    Youden, W. J. (1950). Index for rating diagnostic tests. Cancer, 3(1), 32–35.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.youden(tp=6, fp=1, fn=2, tn=3).round(4))
    0.5
    """
    return _share(tp, fn) - _share(fp, tn)


@_builtin("G-mean")
def gmean(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The geometric mean of recall and specificity.

    References
    ----------
    Kubat, M. and Matwin, S. (1997). Addressing the curse of imbalanced training sets: one-sided
    selection. International Conference on Machine Learning, 179–186.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.gmean(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    return np.sqrt(_share(tp, fn) * _share(tn, fp))


@_builtin("H-mean")
def hmean(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The harmonic mean of recall and specificity.

    References
    ----------
    Kennedy, K., Mac Namee, B. and Delany, S. J. (2010). Learning without default: a study of
    one-class classification and the low-default portfolio problem. Artificial Intelligence and
    Cognitive Science (AICS 2009), 174–187.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.hmean(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    tpr, tnr = _share(tp, fn), _share(tn, fp)
    return 2 * tnr * _share(tpr, tnr)


@_builtin("Cohen's kappa", range=(-1.0, 1.0))
def kappa(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Cohen's kappa, the agreement beyond chance between the labels and the decisions.

    It is 2(TP·TN − FP·FN) / ((TP+FP)(FP+TN) + (TP+FN)(FN+TN)).

    References
    ----------
    Cohen, J. (1960). A coefficient of agreement for nominal scales. Educational and
    Psychological Measurement, 20(1), 37–46.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.kappa(tp=6, fp=1, fn=2, tn=3).round(4))
    0.4706
    """
    total = tp + fp + fn + tn
    tp, fp, fn, tn = (_ratio(count, total) for count in (tp, fp, fn, tn))
    return _ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


@_builtin("Jaccard index")
def jaccard(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The overlap of the positive and the flagged rows: TP / (TP + FP + FN).

    References
    ----------
    Jaccard, P. (1912). The distribution of the flora in the alpine zone. New Phytologist, 11(2),
    37–50.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.jaccard(tp=6, fp=1, fn=2, tn=3).round(4))
    0.6667
    """
    return _share(tp, fp + fn)


@_builtin("Accuracy")
def accuracy(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of rows decided rightly.

    References
    ----------
    Fawcett, T. (2006). An introduction to ROC analysis. Pattern Recognition Letters, 27(8),
    861–874.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.accuracy(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    return _share(tp + tn, fp + fn)


@_builtin("Markedness", range=(-1.0, 1.0))
def markedness(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Precision + NPV − 1; 0 when all rows or none are flagged.

    References
    ----------
    Powers, D. M. W. (2011). Evaluation: from precision, recall and F-measure to ROC,
    informedness, markedness and correlation. Journal of Machine Learning Technologies, 2(1),
    37–63.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.markedness(tp=6, fp=1, fn=2, tn=3).round(4))
    0.4571
    """
    return np.where((tp + fp > 0) & (fn + tn > 0), _share(tp, fp) - _share(fn, tn), 0.0)


@_builtin("Precision (PPV)")
def precision(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of flagged rows that are positive: TP / (TP + FP). Also named ``ppv``.

    References
    ----------
    Altman, D. G. and Bland, J. M. (1994). Diagnostic tests 2: predictive values. BMJ,
    309(6947), 102.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.precision(tp=6, fp=1, fn=2, tn=3).round(4))
    0.8571
    """
    return _share(tp, fp)


@_builtin("Recall (sensitivity)")
def recall(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of positives that are flagged: TP / (TP + FN). Also named ``sensitivity``.

    References
    ----------
    Yerushalmy, J. (1947). Statistical problems in assessing methods of medical diagnosis, with
    special reference to X-ray techniques. Public Health Reports, 62(40), 1432–1449.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.recall(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    return _share(tp, fn)


@_builtin("Specificity")
def specificity(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of negatives that are not flagged: TN / (TN + FP).

    References
    ----------
    Yerushalmy, J. (1947). Statistical problems in assessing methods of medical diagnosis, with
    special reference to X-ray techniques. Public Health Reports, 62(40), 1432–1449.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.specificity(tp=6, fp=1, fn=2, tn=3).round(4))
    0.75
    """
    return _share(tn, fp)


@_builtin("NPV")
def npv(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The negative predictive value: TN / (TN + FN).

    References
    ----------
    Altman, D. G. and Bland, J. M. (1994). Diagnostic tests 2: predictive values. BMJ,
    309(6947), 102.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.npv(tp=6, fp=1, fn=2, tn=3).round(4))
    0.6
    """
    return _share(tn, fn)


@_builtin("False positive rate", greater_is_better=False)
def fpr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of negatives that are flagged: FP / (FP + TN). Less is better.

    References
    ----------
    Fawcett, T. (2006). An introduction to ROC analysis. Pattern Recognition Letters, 27(8),
    861–874.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.fpr(tp=6, fp=1, fn=2, tn=3).round(4))
    0.25
    """
    return _share(fp, tn)


@_builtin("False negative rate", greater_is_better=False)
def fnr(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of positives that are missed: FN / (TP + FN). Less is better.

    References
    ----------
    Yerushalmy, J. (1947). Statistical problems in assessing methods of medical diagnosis, with
    special reference to X-ray techniques. Public Health Reports, 62(40), 1432–1449.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.fnr(tp=6, fp=1, fn=2, tn=3).round(4))
    0.25
    """
    return _share(fn, tp)


@_builtin("Flag rate", greater_is_better=False, monotone=False, linear=True)
def flag_rate(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The share of rows flagged, which is γ in the reference. Less is better.

    References
    ----------
    Boughorbel, S., Jarray, F. and El-Anbari, M. (2017). Optimal classifier for imbalanced data
    using Matthews Correlation Coefficient metric. PLoS ONE, 12(6), e0177678.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.flag_rate(tp=6, fp=1, fn=2, tn=3).round(4))
    0.5833
    """
    return _share(tp + fp, fn + tn)


@_builtin("Lift", range=(0.0, math.inf))
def lift(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """Precision over prevalence: how much richer in positives the flagged rows are than all rows.

    Also named ``enrichment``. It is greatest for the first few rows, so measure it at a capacity,
    or tune it with a floor such as ``"flag_rate>=0.01"``.

    References
    ----------
    Truchon, J.-F. and Bayly, C. I. (2007). Evaluating virtual screening methods: good and bad
    metrics for the "early recognition" problem. Journal of Chemical Information and Modeling,
    47(2), 488–508.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.lift(tp=6, fp=1, fn=2, tn=3).round(4))
    1.2857
    """
    return _ratio(_share(tp, fp), _share(tp + fn, fp + tn))


@_builtin("LR+", range=(0.0, math.inf))
def lr_positive(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The likelihood ratio of a flag: recall / fpr. It is NaN when no row is flagged.

    References
    ----------
    Deeks, J. J. and Altman, D. G. (2004). Diagnostic tests 4: likelihood ratios. BMJ, 329(7458),
    168–169.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.lr_positive(tp=6, fp=1, fn=2, tn=3).round(4))
    3.0
    """
    return (tp / (tp + fn)) / (fp / (fp + tn))


@_builtin("LR-", range=(0.0, math.inf), greater_is_better=False)
def lr_negative(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The likelihood ratio of no flag: (1 − recall) / specificity. Less is better.

    It is NaN when every row is flagged.

    References
    ----------
    Deeks, J. J. and Altman, D. G. (2004). Diagnostic tests 4: likelihood ratios. BMJ, 329(7458),
    168–169.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.lr_negative(tp=6, fp=1, fn=2, tn=3).round(4))
    0.3333
    """
    return (fn / (tp + fn)) / (tn / (fp + tn))


@_builtin("Diagnostic odds ratio", range=(0.0, math.inf))
def dor(tp: Array, fp: Array, fn: Array, tn: Array) -> Any:
    """The diagnostic odds ratio: TP·TN / (FP·FN). It is NaN when all rows or none are flagged.

    References
    ----------
    Glas, A. S., Lijmer, J. G., Prins, M. H., Bonsel, G. J. and Bossuyt, P. M. M. (2003). The
    diagnostic odds ratio: a single indicator of test performance. Journal of Clinical
    Epidemiology, 56(11), 1129–1135.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.dor(tp=6, fp=1, fn=2, tn=3).round(4))
    9.0
    """
    return (tp / fn) * (tn / fp)


def net_benefit(risk: float) -> Metric:
    """The true positives per row, less the false ones weighed by the odds of ``risk``.

    Parameters
    ----------
    risk : float
        The probability at which one would just choose to act, strictly between 0 and 1.

    Returns
    -------
    Metric
        (TP − FP·risk / (1 − risk)) / n. Its name is such as ``"net_benefit:0.1"``.

    References
    ----------
    Vickers, A. J. and Elkin, E. B. (2006). Decision curve analysis: a novel method for evaluating
    prediction models. Medical Decision Making, 26(6), 565–574.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.net_benefit(0.2)(tp=6, fp=1, fn=2, tn=3).round(4))
    0.4792
    """
    if not 0 < risk < 1:
        raise InputError(
            f"net_benefit needs a risk between 0 and 1, not {risk!r}. Write 'net_benefit:0.1'."
        )
    odds = risk / (1 - risk)
    return Builtin(
        lambda tp, fp, fn, tn: _share(tp, fp + fn + tn) - odds * _share(fp, tp + fn + tn),
        f"net_benefit:{_spell(risk)}",
        linear=True,
        range=(-odds, 1.0),
        monotone=True,
    )


def fbeta(beta: float) -> Metric:
    """F-beta, in which recall matters ``beta`` times as much as precision.

    Parameters
    ----------
    beta : float
        Above 0. With 1, the metric is F1.

    Returns
    -------
    Metric
        (1 + β²)·TP / ((1 + β²)·TP + β²·FN + FP). Its name is such as ``"fbeta:2"``.

    References
    ----------
    van Rijsbergen, C. J. (1979). Information Retrieval, 2nd edition. Butterworths.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.fbeta(2)(tp=6, fp=1, fn=2, tn=3).round(4))
    0.7692
    """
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
    """The mean cost of a row, given each outcome's cost. A gain is a negative cost.

    Parameters
    ----------
    tp, fp, fn, tn : float
        The cost of one row with that outcome. They must be finite, and not all 0.

    Returns
    -------
    Metric
        One for which less is better. Its name is such as ``"cost:fp=1,fn=20"``.

    References
    ----------
    Elkan, C. (2001). The foundations of cost-sensitive learning. International Joint Conference
    on Artificial Intelligence, 973–978.

    Examples
    --------
    >>> from phicut import metrics
    >>> float(metrics.cost(fp=1, fn=20)(tp=6, fp=1, fn=2, tn=3).round(4))
    3.4167
    """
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
    """Return the `Metric` for a name such as ``"mcc"`` or ``"fbeta:2"``, or for a function.

    Parameters
    ----------
    metric : str, Metric or callable
        A name, in any case, or a function of the arrays ``tp, fp, fn, tn``. Other fields' names
        for the same metric will do, such as ``"dice"``, ``"iou"``, ``"tss"`` and ``"f2"``.

    Returns
    -------
    Metric
        If your own has a name that results already use, it gets the prefix ``custom_``.

    Examples
    --------
    >>> from phicut import metrics
    >>> metrics.get("sensitivity").name
    'recall'
    >>> metrics.get("cost:fp=1,fn=20").greater_is_better
    False
    """
    if type(metric).__name__.endswith("Scorer"):
        template = "A scorer is no metric of the counts. Give a name, such as {metric:'f1'}."
        raise InputError(Message(template))
    if isinstance(metric, list | tuple | set | dict):
        template = (
            "A rule is best for one metric, not {}. Give one as {metric!s}; the others are "
            "reported anyway, and {constraints} can set a floor on them."
        )
        raise InputError(Message(template, excerpt(metric)))
    function = getattr(metric, "func", metric)  # within a functools.partial
    if str(getattr(function, "__module__", "")).startswith("sklearn.metrics"):
        raise _takes_labels(function.__name__)  # type: ignore[union-attr]
    if not isinstance(metric, str):
        own = metric if isinstance(metric, Metric) else Metric(metric)
        # Results list it beside the built-in metrics and the counts.
        taken = own.name in (*CATALOG, *Counts._fields, "threshold", "feasible")
        if taken and not isinstance(own, Builtin):
            return replace(own, name=f"custom_{own.name}")
        return own
    name, parameters = usual_name(metric)
    if name in CATALOG and not parameters:
        return CATALOG[name]
    try:
        if name == "fbeta":
            return fbeta(float(parameters))
        if name == "net_benefit":
            return net_benefit(float(parameters))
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
            "'net_benefit:0.1', or 'cost:fp=1,fn=20' with each of tp, fp, fn and tn at most once."
        ) from None
    raise unknown_metric(metric, [*CATALOG, *WITH_PARAMETERS])


def _takes_labels(function: str) -> InputError:
    name = function.removesuffix("_score").removeprefix("cohen_").replace("fbeta", "fbeta:2")
    name = ALIASES.get(name, name)
    template = "scikit-learn's {} takes labels, not counts. Give a name, such as {metric:{!r}}."
    return InputError(Message(template, function, name if name in (*CATALOG, "fbeta:2") else "f1"))


def title_of(name: str) -> str:
    """What a summary calls the metric of this name."""
    if name.startswith("cost:"):
        return "Cost per row"
    if name.startswith("fbeta:"):
        return "F" + name.removeprefix("fbeta:")
    if name.startswith("net_benefit:"):
        return "Net benefit at " + name.removeprefix("net_benefit:")
    return CATALOG[name].title if name in CATALOG else name


def peaks_at_corners(metric: Metric) -> bool:
    """Whether its extremes over any box of (TP, FP) lie at the box's corners."""
    return metric.monotone or (isinstance(metric, Builtin) and metric.linear)
