"""Checking that labelled scores are on the scale of the rule that they are to judge."""

import math
from dataclasses import replace

import numpy as np

from phicut._data.matrix import Matrix
from phicut._data.sample import Sample
from phicut._rules.base import Rule
from phicut._rules.scale import Extent
from phicut._rules.triage import TriageRule
from phicut._search.cells import Cells
from phicut._search.lookup import cells_parted_by

_BEYOND_PROBABILITIES = TriageRule(0, math.nextafter(1, 2))


def with_checked_scale(rule: Rule, sample: Sample) -> Sample:
    """Refuse scores on another scale, and add a warning for those that may be on one."""
    scale, name = rule._scales[0], sample.rule_template.score_column
    # The first pass gives bounds on the counts, which nearly always spare a second.
    seen = _extent(sample.source.survey)
    if scale.refuses(seen) or scale.warnings(seen, name):
        seen = _extent(cells_parted_by(sample.source, _BEYOND_PROBABILITIES))
    scale.check(seen, name)
    return replace(sample, notes=(*sample.notes, *scale.warnings(seen, name)))


def with_checked_scales(rule: Rule, matrix: Matrix) -> Matrix:
    """`with_checked_scale`, for several scores a row."""
    warnings = rule._check_scales(rule._extents(matrix.scores.T), matrix.origin.score_columns)
    return matrix._replace(notes=(*matrix.notes, *warnings))


def _extent(cells: Cells) -> Extent:
    """A cell that reaches outside 0 to 1 counts as wholly outside."""
    cells = cells.take(np.isfinite(cells.low) | np.isfinite(cells.high))
    if not len(cells):
        return Extent()
    rows = cells.rows.sum(axis=0)
    negative, over_one = (int(rows[beyond].sum()) for beyond in (cells.low < 0, cells.high > 1))
    return Extent(int(rows.sum()), negative, over_one, float(cells.low[0]), float(cells.high[-1]))
