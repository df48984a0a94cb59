"""`estimate_prevalence`: how common the positives are among unlabelled scores."""

import os
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import as_number_column, reject_nan
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._errors import InputError, warn
from phicut._labels import Label
from phicut._monitor.result import PrevalenceEstimate
from phicut._stats.options import Options
from phicut._stats.prevalence import fit_to_scores

_POOR_FIT = 0.005  # a p-value: one true mixture in 200 is warned of
_REFUTED, _UNEXPLAINED = 1e-6, 0.05  # a p-value and a share of the scores, which together stop it


def estimate_prevalence(
    y_true: Any,
    y_score: Any,
    new_scores: Any,
    *,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    pos_label: Label = None,
    confidence: float = 0.95,
    data: Any = None,
) -> PrevalenceEstimate:
    """Estimate the share of positives among scores that have no labels.

    It assumes that each class's scores fall as they do on the labelled rows, and stops if
    clearly no mixture of the two fits.

    Parameters
    ----------
    y_true, y_score, sample_weight, weight_kind, pos_label, confidence, data
        The labelled rows, as in `tune`.
    new_scores : array-like of shape (m,)
        The same model's scores where the rule will be used.

    Returns
    -------
    PrevalenceEstimate

    References
    ----------
    González-Castro, Alaiz-Rodríguez and Alegre (2013). Class distribution estimation based on
    the Hellinger distance. Information Sciences 218, 146–164. Here the histograms are matched
    by weighted moments, as in `monitor`.

    Examples
    --------
    >>> labels, scores = [0] * 50 + [1] * 50, [0.1] * 50 + [0.9] * 50
    >>> round(estimate_prevalence(labels, scores, [0.1] * 900 + [0.9] * 100).estimate, 2)
    0.1
    """
    options = Options.among(locals())
    if isinstance(new_scores, str | os.PathLike):
        raise InputError("new_scores must be the scores themselves. Read their column and pass it.")
    unlabelled = as_number_column(new_scores, "new_scores")
    reject_nan(unlabelled, "new_scores")
    if not len(unlabelled):
        raise InputError("There are no new scores. Give the scores of some unlabelled rows.")
    sample = make_sample(Columns(y_true, y_score, sample_weight), options, data)
    mixture = fit_to_scores(sample, unlabelled)
    share, (low, high) = float(mixture.solution[1]), mixture.interval(options.confidence)
    # The test allows for a class's sampling error only as far as the mixture holds that class.
    # With a few rows of it, the estimate may fit badly and yet some other prevalence fit well.
    tried = [share, *np.linspace(0, 1, 21).tolist()]
    fits = {p: replace(mixture, solution=np.array([1 - p, p])).p_value for p in tried}
    if fits[share] < _POOR_FIT:
        ends = [low, high, *(p for p in tried if fits[p] >= _POOR_FIT)]
        low, high = min(ends), max(ends)
    fit = max(fits.values())
    if fit < _REFUTED and mixture.unexplained > _UNEXPLAINED:
        raise InputError(
            "The new scores fit no mixture of the two classes, so more than the prevalence has "
            "changed, and they cannot show what it is. Check that the model and the scale are the "
            "same, or label a random sample of the new rows and count its positives."
        )
    doubts = []
    if fit < _POOR_FIT:
        doubts.append(
            "The new scores seem to fit no mixture of the two classes, so more than the prevalence "
            "may have changed and its estimate is in doubt. Label some of the new rows."
        )
    if high - low > 0.5:
        doubts.append(
            "These scores say little about the prevalence: the classes overlap too much for so "
            "few rows. Give more labelled rows."
        )
    if share in (0, 1) and fit >= _POOR_FIT:
        doubts.append(
            f"The estimate is at its bound, {share:.0%}. Either one class is all but absent, or "
            "the scores have shifted and neither the estimate nor its interval holds. Label some "
            "of the new rows."
        )
    return PrevalenceEstimate(share, (low, high), options.confidence, sample.notes + warn(*doubts))
