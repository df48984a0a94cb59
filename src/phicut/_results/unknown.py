"""Rows whose class cannot be known, and the figures that are withheld because of them.

The counts take such rows for negatives. A figure stands only if it would be the same were they not.
"""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.judging import with_decisions
from phicut._data.sample import Sample
from phicut._errors import InputError, listed
from phicut._labels import segment_name
from phicut._report import phrases
from phicut._results.cautions import HANDFUL
from phicut._rules.base import Rule
from phicut._stats.incomplete import IncompleteDesign
from phicut._stats.options import Options
from phicut.metrics._catalog import title_of
from phicut.metrics._counts import Counts
from phicut.metrics._metric import Metric
from phicut.metrics._rates import measured

_UNSEEN = 5e-4  # a change in a figure, of which three decimals are shown
_OF_FLAGGED_ROWS = {"precision", "flag_rate"}


class Unknown(NamedTuple):
    """The mass of such rows on each side of a rule."""

    flagged: float
    passed: float
    reason: str

    @staticmethod
    def among(sample: Sample, flagged: Array) -> "Unknown | None":
        design = sample.design
        if design.unknown is None:
            return None
        passed, others = np.bincount(flagged, design.weights * design.unknown, 2).tolist()
        return Unknown(others, passed, _wording(sample).reason)

    def could_change(self, metric: Metric, counts: Counts, prevalence: float | None) -> bool:
        tp, fp, fn, tn = counts
        # Nearly all of them, since a rate has no value once its class is empty.
        ends = ((0, min(self.flagged, fp) * 0.999), (0, min(self.passed, tn) * 0.999))
        tables = (Counts(tp + a, fp - a, fn + b, tn - b) for a, b in itertools.product(*ends))
        first, *others = (measured(metric, table, prevalence) for table in tables)
        return not np.allclose(others, first, rtol=0, atol=_UNSEEN)

    def withheld(self, counts: Counts) -> Counts:
        flagged = (math.nan,) * 2 if self.flagged else counts[:2]
        return Counts(*flagged, *((math.nan,) * 2 if self.passed else counts[2:]))


def check_known(sample: Sample, task: str) -> None:
    """Stop a task that needs the risk at every score."""
    if sample.design.unknown is not None:
        raise InputError(_explained(sample, f"{task} depends on what they are"))


def check_outcomes_known(rule: Rule, sample: Sample, task: str) -> None:
    """Stop if a tuned rule gives an outcome only to rows whose class is unknown.

    The search lent them the labels of other outcomes' rows, which will do for a handful.
    """
    if sample.incomplete is None:
        return
    decided = with_decisions(rule, sample)
    design = decided.design
    if design.unknown is None or design.row_masses is None:
        return
    if (design.weights / design.row_masses)[design.unknown].sum() >= HANDFUL:
        check_known(decided, task)


def unknown_warnings(sample: Sample) -> tuple[str, ...]:
    if sample.design.unknown is None:
        return ()
    return (_explained(sample, "the figures that depend on what they are cannot be given"),)


def within_known_range(sample: Sample, options: Options) -> Options:
    """The options by which a cut flags no such row. It stops if the best cut depends on them."""
    unknown, goal = sample.design.unknown, options.goal
    if unknown is None:
        return options
    scores, mass = sample.source.batch.scores, sample.source.batch.weights
    lowest, highest = scores[unknown].min(), scores[unknown].max()
    known = scores < lowest if options.direction == "lower" else scores > highest
    # Recall itself is unknown, but rises with the positives that are flagged.
    needed = [] if goal.metric.name in ("recall", "fnr") else [goal.metric]
    needed += [constraint.metric for constraint in goal.constraints]
    for metric in needed:
        if metric.name not in _OF_FLAGGED_ROWS:
            check_known(sample, title_of(metric.name))
    if goal.prevalence is not None or options.direction == "auto" or not known.any():
        check_known(sample, "the best cut")
    assert mass is not None
    share = (mass[known].sum() + mass[unknown].min() / 2) / mass.sum()
    return replace(options, constraints=[*(options.constraints or ()), f"flag_rate<={share:.17f}"])


def beyond_known_range(sample: Sample, options: Options) -> InputError:
    """For constraints that no cut meets within the range, and that one outside it still might."""
    wanted = options.goal.constraints_text
    why = _explained(sample, "the figures of any other cut depend on what they are")
    return InputError(
        f"No cut that keeps to the range with labels meets {wanted}. {why} Or relax a constraint."
    )


class _Wording(NamedTuple):
    reason: str  # why a metric is n/a
    cause: str  # of some rows
    remedy: str


_AUDIT = "A small random audit of those rows is needed."
_WORDINGS = {
    "partial": _Wording(
        "too few rows are labelled in part of the score's range",
        "have no label",
        _AUDIT,
    ),
    "chance": _Wording(
        "no labelled row can stand for some rows",
        "had no chance of a label, or no row like them has one",
        _AUDIT,
    ),
    "censored": _Wording(
        "some rows are not followed to the horizon",
        "include none that is followed to the horizon",
        "Choose an earlier horizon.",
    ),
}


def _wording(sample: Sample) -> _Wording:
    assert isinstance(sample.design, IncompleteDesign)
    return _WORDINGS[sample.design.labelling.kind]


def _explained(sample: Sample, consequence: str) -> str:
    (scores, _, mass), unknown = sample.source.batch, sample.design.unknown
    assert mass is not None
    assert unknown is not None
    share, wording = mass[unknown].sum() / mass.sum(), _wording(sample)
    rows = f"{100 * share:.3g}% of the rows{_where(sample, scores, unknown)}"
    return f"{rows} {wording.cause}, and {consequence}. {wording.remedy}"


def _where(sample: Sample, scores: Array, unknown: Array) -> str:
    parts = sample.segments or {}
    affected = [value for value, part in parts.items() if part.design.unknown is not None]
    if len(affected) < len(parts):
        return f", all in {listed(map(segment_name, affected))},"
    low, high = scores[unknown].min(), scores[unknown].max()
    if unknown.all() or not unknown[(scores > low) & (scores < high)].all():
        return ""
    ends = [f"from {phrases.figure(float(low))}"] if low > scores.min() else []
    ends += [f"up to {phrases.figure(float(high))}"] if high < scores.max() else []
    return f", those with scores {' '.join(ends)}," if ends else ""
