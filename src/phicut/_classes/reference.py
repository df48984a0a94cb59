"""The summaries of its rows that a rule for several classes or labels carries."""

from collections.abc import Iterator, Sequence

import numpy as np

from phicut._arrays import Array
from phicut._data.matrix import Matrix
from phicut._results.reference import MOST_BINS, summary_of, summary_of_cuts
from phicut._rules.base import Rule
from phicut._rules.monitoring import monitored_outputs
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.reference import ReferenceSummary
from phicut._search.lookup import cells_split_by, edge_of, split_counts
from phicut._stats.candidates import thinned
from phicut._stats.optimism import Optimism
from phicut._stats.prevalence import bins_of_classes
from phicut._stats.study import Study
from phicut.metrics._counts import as_table

_BINS_IN_ALL, _FEWEST_BINS = 1000, 20  # among the labels, and for each


def summary_of_classes(
    rule: Rule, rows: Matrix, optimism: Optimism | None
) -> ReferenceSummary | None:
    (output,), size = monitored_outputs(rule), len(rule._classes)
    leads, chosen = output.place(rows.scores.T, {})
    cells = bins_of_classes(leads, size)
    width, bins = size * len(cells), np.searchsorted(cells.low, leads, side="right") - 1
    table = rows.design.tabulate(rows.truth * width + bins * size + chosen, (size, width))
    seen = table.mass.reshape(size, -1, size).sum(axis=1)
    expected = None if optimism is None else seen - optimism.counts
    return summary_of(rule, table, cells, rows.design, leads.dtype, expected)


def summaries_of_labels(
    rule: MultilabelRule, studies: Sequence[Study], optimism: Array
) -> Iterator[ReferenceSummary | None]:
    """``optimism`` has each label's four counts."""
    most = int(np.clip(_BINS_IN_ALL // len(studies), _FEWEST_BINS, MOST_BINS))
    for own, study, surplus in zip(rule.rules, studies, optimism, strict=True):
        if not len(study.source.batch.scores) or not study.masses.all():
            yield None
            continue
        cells, exact = cells_split_by(study.source, own), own._exact_for(study.source.dtype)
        cells = thinned(cells, np.array([0, edge_of(exact, cells) % len(cells)]))
        seen = split_counts(cells.mass, exact._flags(cells.low))
        yield summary_of_cuts(own, study, cells, as_table(seen) - as_table(surplus), most=most)
