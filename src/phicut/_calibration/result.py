"""What `calibrate` returns."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from phicut._arrays import (
    Array,
    as_array,
    as_number_column,
    check_lengths,
    check_paired,
    is_scalar,
    reject_nan,
)
from phicut._errors import InputError, refuse_options
from phicut._labels import Label, factorised_segments, segment_name
from phicut._report import phrases
from phicut._report.parts import Draw
from phicut._report.summary import Block, Lead, Sections, TextTable
from phicut._results.analysis import Analysis
from phicut._results.provenance import Provenance
from phicut._results.segments import abridged
from phicut._rules.risks import RiskCurve
from phicut._rules.scale import Extent, Scale, conversion, look_like_probabilities
from phicut._rules.segment_values import BySegment
from phicut._segments.curves import SegmentCurve
from phicut._stats.risk_curve.fitting import FittedCurve

_SHOWN = 9  # scores in the summary
_BY_SEGMENT = "Each segment's curve was shrunk toward a common one by a hierarchical model."


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(Analysis):
    """A monotone curve from a score to the probability of the positive class.

    Attributes
    ----------
    scores, risks : ndarray
        Its knots. It is linear between them, and flat beyond them.
    lower, upper : ndarray
        The interval for each knot's risk.
    direction : {"higher", "lower"}
        The side on which the risk is greater.
    positive
        The class whose probability it gives.
    score_column : str or None
    prevalence, confidence
        What was asked for.
    segments : mapping of value to Calibration, or None
        With ``by=``, each segment's own curve. The attributes above are then of all the rows
        together, which is the curve for a missing or unseen segment.
    warnings : tuple of str

    Examples
    --------
    >>> import phicut
    >>> curve = phicut.calibrate([0, 0, 1, 0, 1, 1], [6, 5, 4, 3, 2, 1])
    >>> curve.direction, curve.predict(1) > curve.predict(6)
    ('lower', True)
    """

    scores: Array
    risks: Array
    lower: Array
    upper: Array
    direction: str
    positive: Label
    score_column: str | None
    prevalence: float | None
    confidence: float
    warnings: tuple[str, ...]
    segments: Mapping[Label, "Calibration"] | None
    _fitted: FittedCurve | SegmentCurve
    _provenance: Provenance

    def predict(self, scores: ArrayLike, *, by: Any = None) -> Any:
        """Return the probability of the positive class at each score. A NaN score is an error.

        Parameters
        ----------
        scores : array-like of shape (n,), or one number
        by : array-like of shape (n,), or one value beside one number
            Each row's segment, if the curve was fitted with ``by=``.

        Returns
        -------
        ndarray of shape (n,), or float
        """
        if is_scalar(scores):
            segment = by if np.ndim(by) or self.segments is None else [by]
            return float(self.predict(as_array(scores, "scores").reshape(1), by=segment)[0])
        column = as_number_column(scores, "scores")
        reject_nan(column, "scores")
        self._check_scale(column)
        if self.segments is None:
            refuse_options("a curve that has no segments", by=by)
            return self._curve(column)
        if by is None or isinstance(by, str):
            raise InputError("This curve has segments. Pass each row's own as by=.")
        check_paired({"scores": scores, "by": by})
        codes, values = factorised_segments(by, "by")
        check_lengths({"scores": column, "by": codes})
        curves, known = [*self.segments.values(), self], BySegment(cast(Any, self.segments))
        places, risks = np.array([known.place(v) for v in values], int)[codes], np.empty(len(codes))
        for place in np.unique(places):
            rows = np.flatnonzero(places == place)
            risks[rows] = curves[place]._curve(column[rows])
        return risks

    def _check_scale(self, scores: Array) -> None:
        scale, seen = (
            Scale(look_like_probabilities(self.scores, self._provenance.rows)),
            Extent.of(scores),
        )
        if scale.refuses(seen):
            raise InputError(
                f"The curve was fitted on scores from 0 to 1, but {seen.outside:,} of these "
                f"{seen.rows:,} lie outside that. {conversion(seen)} If the score never was a "
                "probability, clip it to that range, since the curve is flat beyond it."
            )

    @property
    def _curve(self) -> RiskCurve:
        return RiskCurve(tuple(self.scores), tuple(self.risks))

    def _summary_sections(self) -> Sections:
        name, way = self.score_column or "the score", self.direction == "higher"
        least, most = map(phrases.figure, (self.risks.min(), self.risks.max()))
        change = f"rises with {name} from {least} to {most}"
        change = change if way else f"falls with {name} from {most} to {least}"
        rows = [[name, "probability", phrases.interval_heading(self.confidence)]]
        places = (np.linspace(0.03, 0.97, _SHOWN) * (len(self.scores) - 1)).round().astype(int)
        scores, curves = _rounded(self.scores[places]), (self.risks, self.lower, self.upper)
        figures = (RiskCurve(tuple(self.scores), tuple(each))(scores) for each in curves)
        for score, risk, low, high in zip(scores, *figures, strict=True):
            rows.append([f"{score:.12g}", phrases.figure(risk), phrases.span((low, high))])
        at_another = [f"That is at a prevalence of {phrases.percent(self.prevalence or 0)}."]
        sections = (
            super()
            ._summary_sections()
            .replacing(
                finding=[Lead(f"The probability of {self.positive} {change}.")],
                metrics=[TextTable(rows)],
                segments=self._on_segments(),
            )
        )
        return sections.adding("finding", prevalence=at_another if self.prevalence else [])

    def _on_segments(self) -> list[Block]:
        """At the scores where the common curve is a quarter, a half and three quarters way up."""
        if not self.segments:
            return []
        levels = self.risks.min() + np.ptp(self.risks) * np.array([[0.25], [0.5], [0.75]])
        scores = _rounded(self.scores[np.abs(self.risks - levels).argmin(axis=1)])
        rows = [["", "rows", *(f"at {score:.12g}" for score in scores)]]
        for value, each in self.segments.items():
            risks = map(phrases.figure, each._curve(scores))
            rows.append([segment_name(value), phrases.amount(each._provenance.rows), *risks])
        small = phrases.too_small(self.segments)
        page = phrases.withheld(rows, (value in small for value in self.segments), 2)
        return ["That is for all the rows together. In each segment it is:", *abridged(rows, page)]

    _function = "calibrate"
    _has_rates = False

    def _figure_for(self, plot: str) -> Draw:
        from phicut._calibration.figures import fitted_curve

        return fitted_curve if plot == "calibration" else super()._figure_for(plot)

    def _figures(self) -> dict[str, Draw]:
        from phicut._calibration.figures import curves_by_segment, fitted_curve

        each = {"Each segment": curves_by_segment} if self.segments else {}
        return {"Calibration": fitted_curve} | each | super()._figures()

    def _assumption_sections(self) -> Sections:
        return super()._assumption_sections().replacing(rule=["The risk moves one way."])

    def _method_sections(self) -> Sections:
        fitted = (
            "The risk was fitted by penalised logistic splines of the score on several scales, "
            "averaged by their evidence and made monotone. Intervals are from the posterior."
        )
        told = [fitted, _BY_SEGMENT] if self._is_by_segment else [fitted]
        return super()._method_sections().replacing(rule=told, intervals=[])

    @property
    def _is_by_segment(self) -> bool:
        return bool(self.segments) or isinstance(self._fitted, SegmentCurve)

    def _call(self) -> str:
        by = {"by": ...} if self._is_by_segment else {}
        asked = {"prevalence": self.prevalence, "confidence": self.confidence}
        return self._call_with(by | self._design_arguments() | asked)


def _rounded(scores: Array) -> Array:
    """Round numbers near these that still tell them apart, so that none is a row's own score."""
    distinct = np.unique(scores)
    if len(distinct) == 1:
        return np.array([float(f"{distinct[0]:.3g}")])
    gaps = np.diff(distinct / 2)
    nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
    digits = (-math.floor(math.log10(gap)) for gap in nearest)
    return np.unique(list(map(round, distinct.tolist(), digits)))
