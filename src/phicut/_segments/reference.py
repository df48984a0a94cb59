"""The summary of its rows that a rule with segments carries."""

from collections.abc import Sequence

import numpy as np

from phicut._arrays import Array
from phicut._data.sample import Sample
from phicut._results.reference import summary_of
from phicut._rules.reference import ReferenceSummary
from phicut._rules.segments import SegmentRule
from phicut._search.cells import Cells
from phicut._stats.candidates import thinned
from phicut._stats.study import tabulate_side_by_side


def summary_of_segments(
    rule: SegmentRule, sample: Sample, candidates: Sequence[Cells], expected: Array | None
) -> ReferenceSummary | None:
    """Each segment's ``candidates`` are parted by its threshold.

    Its finest cells go whole to the bins that all the segments share, so no row is read again.
    """
    shared, dtype = thinned(sample.source.survey, np.zeros(1, int)), sample.source.dtype
    parts, cells, targets = sample.segments or {}, [], []
    for (value, part), parted in zip(parts.items(), candidates, strict=True):
        own = part.source.survey
        if not own.is_atom.all():
            own = own.refined_by(parted)
            own.mass[own.rows == 0] = 0  # a difference of sums of weights need not come to 0
        flagged = rule._rule_for(value)._exact_for(dtype)._flags(own.low)
        ends = np.searchsorted(shared.low, [own.low, own.high], side="right") - 1
        cells.append(own)
        targets.append((ends.sum(axis=0) + np.arange(len(own)) % 2) // 2 * 2 + flagged)
    table = tabulate_side_by_side(list(parts.values()), cells)
    table = table.merged(np.concatenate(targets), 2 * len(shared))
    return summary_of(rule, table, shared, sample.design, dtype, expected)
