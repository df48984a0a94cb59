"""Plots of what `tune` or `evaluate` found for two classes.

Each takes such a result, or a fitted `PlugInClassifier`, draws on ``ax`` or on a new
figure, and returns the axes. Where a linear axis would crush the cuts that matter, scores are
spaced by rank, and the axis says so.

>>> import phicut
>>> from matplotlib.figure import Figure
>>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
>>> phicut.plot.roc(tuned, ax=Figure().subplots()).get_xlabel()
'False positive rate'
"""

from typing import Any

from matplotlib.axes import Axes

from phicut._report.parts import Draw
from phicut._results.base import Result, no_plot
from phicut._results.forest import checked_forest

__all__ = [
    "calibration",
    "decision_curve",
    "forest",
    "mcc_f1",
    "precision_recall",
    "roc",
    "scores",
    "threshold",
]


def threshold(result: Any, *, ax: Axes | None = None) -> Axes:
    """The metric against the threshold, with its band, the chosen cut and 0.5.

    Parameters
    ----------
    result : Tuning, Evaluation or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.threshold(tuned, ax=Figure().subplots()).get_ylabel()
    'MCC'
    """
    return _drawn("threshold", result, ax)


def scores(result: Any, *, ax: Axes | None = None) -> Axes:
    """The two classes' scores, each scaled to the same area.

    Parameters
    ----------
    result : Tuning, Evaluation or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.scores(tuned, ax=Figure().subplots()).get_ylabel()
    'density within each class'
    """
    return _drawn("scores", result, ax)


def roc(result: Any, *, ax: Axes | None = None) -> Axes:
    """Recall against the false positive rate, with the rule's operating point.

    Parameters
    ----------
    result : Tuning, Evaluation, Comparison or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
        That of `compare` gives the scores' curves together.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.roc(tuned, ax=Figure().subplots()).get_ylabel()
    'Recall (sensitivity)'
    """
    return _drawn("roc", result, ax)


def precision_recall(result: Any, *, ax: Axes | None = None) -> Axes:
    """Precision against recall, with the rule's operating point.

    Parameters
    ----------
    result : Tuning, Evaluation or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.precision_recall(tuned, ax=Figure().subplots()).get_ylabel()
    'Precision (PPV)'
    """
    return _drawn("precision_recall", result, ax)


def mcc_f1(result: Any, *, ax: Axes | None = None) -> Axes:
    """MCC against F1. The best classifiers reach the top right.

    Parameters
    ----------
    result : Tuning, Evaluation or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.mcc_f1(tuned, ax=Figure().subplots()).get_ylabel()
    'MCC'
    """
    return _drawn("mcc_f1", result, ax)


def calibration(result: Any, *, ax: Axes | None = None) -> Axes:
    """The share of positives against the score: as observed, and as fitted, with a band.

    It also takes the result of `calibrate`.

    Parameters
    ----------
    result : Tuning, Evaluation or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.calibration(tuned, ax=Figure().subplots()).get_ylabel()
    'share truly 1'
    """
    return _drawn("calibration", result, ax)


def decision_curve(result: Any, *, ax: Axes | None = None) -> Axes:
    """Net benefit against the threshold probability: the rule, treating all and treating none.

    Where the scores could be probabilities, a further line cuts them at each probability.

    Parameters
    ----------
    result : Tuning, Evaluation, Comparison or PlugInClassifier
        The result of `tune` or `evaluate` for two classes, or a classifier fitted on two.
        That of `compare` gives the rivals' curves together.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> tuned = phicut.tune([0, 0, 1, 0, 1, 1], [1, 2, 3, 4, 5, 6])
    >>> phicut.plot.decision_curve(tuned, ax=Figure().subplots()).get_ylabel()
    'Net benefit'
    """
    return _drawn("decision_curve", result, ax)


def forest(result: Any, *, metric: str = "auc", ax: Axes | None = None) -> Axes:
    """One figure in each of the 20 largest segments and in all the rows, with its intervals.

    Parameters
    ----------
    result : Evaluation or SegmentTuning
        The result of `evaluate` or `tune` with ``by``.
    metric : str
        ``"auc"``, ``"calibration_slope"``, ``"calibration_intercept"``,
        ``"observed_to_expected"``, or one of the rule's metrics, such as ``"recall"``.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import phicut
    >>> from matplotlib.figure import Figure
    >>> y, scores, site = [0, 1] * 10, range(20), ["north"] * 10 + ["south"] * 10
    >>> seen = phicut.evaluate(phicut.ThresholdRule(9), y, list(scores), by=site)
    >>> phicut.plot.forest(seen, ax=Figure().subplots()).get_xlabel()
    'AUC'
    """
    return _on_axes(checked_forest(result, metric), result, ax)


def _drawn(plot: str, result: Any, ax: Axes | None) -> Axes:
    result = getattr(result, "tuning_", result)
    if not isinstance(result, Result):
        raise no_plot(result)
    return _on_axes(result._figure_for(plot), result, ax)


def _on_axes(draw: Draw, result: Result, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(layout="constrained").add_subplot()
    draw(result, ax)
    return ax
