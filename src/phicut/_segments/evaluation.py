"""Evaluating a fixed threshold for each segment."""

from typing import Any

from phicut._data.judging import read_two_classes
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._results.metrics import MeasuredCounts
from phicut._rules.base import Rule
from phicut._rules.segments import SegmentRule
from phicut._search.lookup import cells_split_by
from phicut._segments.estimates import TOGETHER, SegmentEstimates
from phicut._stats.options import Options
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import Evaluation


def evaluate_by_segment(rule: Rule, columns: Columns, data: Any, options: Options) -> Evaluation:
    options.check("binary")
    return evaluate_sample(*read_two_classes(rule, columns, data, options), options, _measure)


def _measure(rule: SegmentRule, sample: Sample, options: Options) -> MeasuredCounts:
    parts = sample.segments or {}
    rules = [[rule._rule_for(value)] for value in parts]
    cells = [cells_split_by(part.source, rule._rule_for(value)) for value, part in parts.items()]
    found = SegmentEstimates(sample, [*parts.values()], cells, rules, options)
    counts = found.counts(TOGETHER)
    constant = rule._is_constant and not (counts.tp + counts.fp and counts.fn + counts.tn)
    posterior = found.posterior(TOGETHER, constant=constant)
    return MeasuredCounts(counts, found.rows(), posterior, rule._is_constant)
