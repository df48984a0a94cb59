"""Evaluating a fixed threshold for each segment."""

from dataclasses import replace

from phicut._data.sample import Sample
from phicut._errors import InputError, counted, listed
from phicut._labels import segment_name
from phicut._messages import Message
from phicut._results.metrics import MeasuredCounts
from phicut._rules.segments import SegmentRule
from phicut._search.lookup import cells_parted_by
from phicut._segments.estimates import TOGETHER, SegmentEstimates
from phicut._stats.options import Options
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import Evaluation


def evaluate_by_segment(rule: SegmentRule, sample: Sample, options: Options) -> Evaluation:
    seen = evaluate_sample(rule, sample, options, _measure)
    warnings, given, own = seen.warnings, sample.segment_column, rule.segment_column
    if given is not None and own is not None and given != own:
        if not any(map(rule._knows, seen.segments or ())):
            template = (
                "This rule cuts by {!r}, and {!r} holds none of its segments. {by!s} names the "
                "column that decides each row, so leave it out."
            )
            raise InputError(Message(template, own, given))
        template = (
            "This rule cuts by {!r}, and {!r} was read in its place to decide each row. If that "
            "is not the same column under another name, these figures are wrong: drop {by}."
        )
        warnings = (Message(template, own, given), *warnings)
    others = {v: s._provenance.rows for v, s in (seen.segments or {}).items() if not rule._knows(v)}
    if others:
        warnings += (
            f"The default threshold decided {counted(sum(others.values()), 'row')}, of segments "
            f"that the rule does not have: {listed(map(segment_name, others))}.",
        )
    return replace(seen, warnings=warnings)


def _measure(rule: SegmentRule, sample: Sample, options: Options) -> MeasuredCounts:
    parts = sample.segments or {}
    rules = [[rule._rule_for(value)] for value in parts]
    cells = [cells_parted_by(part.source, rule._rule_for(value)) for value, part in parts.items()]
    found = SegmentEstimates(sample, [*parts.values()], cells, rules, options)
    counts = found.counts(TOGETHER)
    constant = rule._is_constant and not (counts.tp + counts.fp and counts.fn + counts.tn)
    posterior = found.posterior(TOGETHER, constant=constant)
    return MeasuredCounts(counts, found.rows(), posterior, rule._is_constant)
