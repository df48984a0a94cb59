"""A monotone curve from score to risk for each segment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from phicut._arrays import Array
from phicut._rules.risks import RiskCurve
from phicut._search.cells import Cells
from phicut._segments.risks import SegmentRisks
from phicut._segments.table import SegmentTable
from phicut._stats.binomial import normal_quantile
from phicut._stats.candidates import expit, quantile_cells
from phicut._stats.options import Options
from phicut._stats.risk_curve.fitting import (
    FittedCurve,
    banded,
    bounded,
    fit_curve,
    knotted,
    monotone,
)
from phicut._stats.scopes import in_segment
from phicut._stats.study import Study


@dataclass(frozen=True)
class SegmentCurve:
    """One segment's part of the hierarchy, with the members of `FittedCurve` that results use."""

    cells: Cells
    direction: str
    prevalence: float | None
    scores: Array
    log_odds: Array
    deviations: Array
    weights: Array

    @property
    def risks(self) -> Array:
        return monotone(bounded(expit(self.log_odds)), self.weights, self.direction)

    @property
    def curve(self) -> RiskCurve:
        return knotted(self.scores, self.risks)

    def band(self, confidence: float) -> list[RiskCurve]:
        odds = self.log_odds + normal_quantile(confidence) * np.outer([-1, 1], self.deviations)
        return banded(self.scores, self.risks, odds, self.direction)


def fit_segment_curves(
    common: FittedCurve, whole: Study, segments: Sequence[Study], options: Options
) -> list[SegmentCurve | FittedCurve]:
    """A segment whose rows refute its place in the hierarchy is fitted alone."""
    own = [quantile_cells(s.source, s.row_sizes.sum()) for s in segments]
    table = SegmentTable.of(segments, own, common.cells)
    fit = SegmentRisks(table, table.mass, moderated=False)
    negative, positive = np.log(whole.design.class_factors(whole.masses))
    curves: list[SegmentCurve | FittedCurve] = []
    for at, slots in enumerate(table.slots):
        masses, used = slots.cells.mass.sum(axis=1), (at, slice(len(slots.low)))
        alone = replace(in_segment(options, segments[at]), direction=common.direction)
        if fit.refuted[at] and masses.all():
            curves.append(fit_curve(segments[at], alone))
            continue
        odds, deviations = fit.log_odds[used] + positive - negative, fit.deviations[used]
        seen = slots.cells, common.direction, alone.goal.prevalence
        curves.append(SegmentCurve(*seen, table.middles(at), odds, deviations, fit.weights[used]))
    return curves
