"""`calibrate`: from a score to a probability."""

from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import read_only
from phicut._calibration.result import Calibration
from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._data.segments import check_some
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._results import cautions
from phicut._results.provenance import sample_provenance
from phicut._results.segments import segment_warnings
from phicut._results.unknown import check_known
from phicut._segments.curves import SegmentCurve, fit_segment_curves
from phicut._stats.options import Options, PrevalenceLike
from phicut._stats.risk_curve.fitting import FittedCurve, fit_curve
from phicut._threshold import assumptions


def calibrate(
    y_true: Any,
    y_score: Any,
    *,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: Any = None,
    censored: Any = None,
    by: Any = None,
    pos_label: Label = None,
    direction: str = "auto",
    prevalence: PrevalenceLike = None,
    confidence: float = 0.95,
    data: Any = None,
) -> Calibration:
    """Fit a smooth, monotone curve from any score to the probability of the positive class.

    The scores must come from a model that was not trained on these rows.

    Parameters
    ----------
    y_true, y_score, sample_weight, weight_kind, groups, pos_label, data
        As in `tune`.
    partial_labels, label_chance
        As in `tune`, where only some rows have a label.
    follow_up, horizon, censored
        As in `tune`, for the risk of an event by the horizon.
    by : array-like of shape (n,), or a column's name
        Each row's segment, which gets a curve that leaves the common one as far as its rows
        justify. For each row's patient or customer, use ``groups``.
    direction : {"auto", "higher", "lower"}
        The side on which positives are likelier. By default, the rows decide.
    prevalence : float, or the result of `estimate_prevalence`
        The share of positives where the curve will be used, if it differs from these rows'.
    confidence : float
        Of the band around the curve.

    Returns
    -------
    Calibration

    References
    ----------
    Eilers and Marx (1996). Flexible smoothing with B-splines and penalties. Statistical Science
    11(2), 89–121.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> level = rng.normal(size=5000)
    >>> sick = rng.random(5000) < 1 / (1 + np.exp(-2 * level))
    >>> calibrate(sick, level).predict([-1, 0, 1]).round(1).tolist()
    [0.1, 0.5, 0.9]
    """
    options = Options.among(locals())
    columns = Columns.among(locals())
    sample = make_sample(columns, options, data)
    check_known(sample, "the curve")
    warnings = sample.notes + cautions.direction_warnings(sample, options)
    common = fit_curve(sample, options)
    assumptions.check_monotone(sample, common.cells)
    whole = _result(common, sample, options, warnings + cautions.sample_warnings(sample, options))
    if sample.segments is None:
        return whole
    check_some(sample.segments)
    parts = {value: part for value, part in sample.segments.items() if value is not None}
    everyone = list(sample.segments.values())
    curves = zip(parts.items(), fit_segment_curves(common, sample, everyone, options), strict=False)
    segments = {
        value: _result(curve, part, options, cautions.size_warnings(part))
        for (value, part), curve in curves
    }
    warnings = whole.warnings + segment_warnings(segments)
    return replace(whole, segments=Frozen(segments), warnings=warnings)


def _result(
    fitted: FittedCurve | SegmentCurve, sample: Sample, options: Options, warnings: tuple[str, ...]
) -> Calibration:
    curve, (lower, upper) = fitted.curve, fitted.band(options.confidence)
    knots = (curve.scores, curve.risks, lower.risks, upper.risks)
    scores, risks, low, high = (read_only(np.array(each)) for each in knots)
    return Calibration(
        scores=scores,
        risks=risks,
        lower=low,
        upper=high,
        direction=fitted.direction,
        positive=sample.rule_template.positive,
        score_column=sample.rule_template.score_column,
        prevalence=fitted.prevalence,
        confidence=options.confidence,
        warnings=warnings,
        segments=None,
        _fitted=fitted,
        _provenance=sample_provenance(sample, options),
    )
