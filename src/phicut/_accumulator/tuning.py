"""Choosing among the cuts between bins, and bounding what the others could gain."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._accumulator.result import BinnedOptimum, BinnedTuning, LabelResults
from phicut._accumulator.sample import BinnedSample
from phicut._data.request import Columns
from phicut._errors import InfeasibleError, InputError, listed, warn
from phicut._messages import Message, joined
from phicut._results.remembering import with_memory
from phicut._rules.multilabel import MultilabelRule
from phicut._search.cells import Cells
from phicut._search.goal import Goal, fewest_first
from phicut._stats.distributions import unordered_share
from phicut._stats.options import Options
from phicut._threshold.optimize import optimize_sample
from phicut._threshold.tuning import tune_sample
from phicut.metrics._counts import pick

_RESAMPLES = 1000
_LARGE_GAIN, _CROWDED = 0.01, 100  # of a metric up to 1, and rows in the bin that may hide it
_NO_COLUMNS = Columns(None, None)


def optimize_bins(sample: BinnedSample, options: Options) -> BinnedOptimum:
    with _between_bins(sample):
        best = with_memory(optimize_sample(sample, options), _NO_COLUMNS, options)
    gain, crowded = _gain_inside(sample.bins, options.goal)
    best = replace(best, warnings=best.warnings + crowded)
    return BinnedOptimum(**vars(best), max_gain=gain)


def tune_bins(
    sample: BinnedSample, options: Options, n_resamples: int | None, *, independent: bool
) -> BinnedTuning:
    reason = _why_no_intervals(sample, independent=independent)
    if reason and (n_resamples or options.method == "bagged"):
        template = "{} Or leave out {n_resamples} and {method:'bagged'}."
        raise InputError(Message(template, reason))
    if n_resamples is None:
        n_resamples = 0 if reason else _RESAMPLES
    options = replace(options, n_resamples=n_resamples)
    options.check_tuning("binary")
    with _between_bins(sample):
        tuning = with_memory(tune_sample(sample, options), _NO_COLUMNS, options)
    gain, crowded = _gain_inside(sample.bins, options.goal)
    provenance = tuning._provenance._replace(
        groups=None if sample.groups is None else sample.groups.n_groups,
        weight_kind=options.weight_kind if sample.bins.weighted else None,
    )
    tuning = replace(
        tuning,
        auc_interval=None if reason else tuning.auc_interval,
        auc_error=_auc_error(sample.bins),
        warnings=tuning.warnings + crowded,
        _provenance=provenance,
        _can_guarantee=False,
    )
    return BinnedTuning(**vars(tuning), max_gain=gain, interval_reason=reason)


def for_each_label(
    samples: Iterator[BinnedSample], choose: Callable[[BinnedSample], Any]
) -> LabelResults:
    results: list[Any] = []
    rules, warnings = [], []
    for at, sample in enumerate(samples):
        negatives, positives = sample.bins.rows.sum(axis=1)
        if not (negatives and positives):
            results.append(None)
            rules.append(sample.rule(-math.inf if positives else None, "higher"))
            continue
        try:
            results.append(result := choose(sample))
        except (InputError, InfeasibleError) as error:
            raise type(error)(Message("For label {}: {}", at, error.args[0])) from None
        rules.append(result.rule)
        warnings += [Message("For label {}: {}", at, warning) for warning in result.warnings]
    known = [result for result in results if result is not None]
    if not known:
        raise InputError("No label has rows of both classes. Count more batches.")
    if constant := [at for at, result in enumerate(results) if result is None]:
        warnings.append(
            Message(
                "The mean leaves out the labels that lack rows of one class, and every row gets "
                "one answer for them: {}.",
                listed(constant),
            )
        )
    value = float(np.mean([getattr(result, "in_sample", result).value for result in known]))
    rule = MultilabelRule(tuple(rules))
    return LabelResults(rule, tuple(results), value, known[0].metric, tuple(warnings))


def _why_no_intervals(sample: BinnedSample, *, independent: bool) -> str | None:
    if sample.groups is not None and sample.groups.n_groups < 2:
        return (
            "There is no estimate or interval, since resampling needs several groups. Count more."
        )
    if sample.groups is not None or independent:
        return None
    return (
        "There is no estimate or interval, since the rows may depend on each other, as the pixels "
        "of an image do. Name each image with update(..., groups=), or, if every row is a case of "
        "its own, use Accumulator(independent=True)."
    )


def _gain_inside(bins: Cells, goal: Goal) -> tuple[float, tuple[str, ...]]:
    """How far a cut inside a bin could beat those between bins, and a warning if that is far."""
    best, bounds = -np.inf, np.full(len(bins), -np.inf)
    for direction in goal.directions:
        order = fewest_first(direction)
        counts = pick(bins.counts(direction), order)
        best = max(best, float(goal.merit(counts).max()))
        bounds = np.maximum(bounds, goal.upper_bound(counts)[order])
    bounds[bins.is_atom] = -np.inf
    at = int(bounds.argmax())
    gain = float(bounds[at]) - best if bounds[at] > best else 0.0
    if not _LARGE_GAIN * max(abs(best), 1) < gain < np.inf or bins.rows[:, at].sum() < _CROWDED:
        return gain, ()
    return gain, warn(
        f"The scores from {bins.low[at]:.9g} to {bins.high[at]:.9g} share one bin, inside which a "
        f"cut might gain up to {gain:.2g}. Bins are finest near 0, so subtract a typical score."
    )


@contextmanager
def _between_bins(sample: BinnedSample) -> Iterator[None]:
    """A failure to meet the constraints is known only of the cuts that were tried."""
    try:
        yield
    except InfeasibleError as error:
        if sample.bins.is_atom.all():
            raise
        tried = "Only the cuts between bins were tried."
        raise InfeasibleError(joined(" ", [error.args[0], tried])) from None


def _auc_error(bins: Cells) -> float:
    """Pairs of rows that share a bin count as ties. It is rounded up to a power of ten."""
    unordered = unordered_share(bins)
    return unordered and 10.0 ** math.ceil(math.log10(unordered / 2))
