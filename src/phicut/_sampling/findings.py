"""What the labels so far show of a cut, and about how many more would narrow that."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array
from phicut._data.judging import with_decisions
from phicut._data.rows import (
    BIN_ROWS,
    LABELLED,
    NO_POSITION,
    POSITION,
    UNASKED,
    Origin,
    Policy,
    Rows,
)
from phicut._data.sample import Sample, samples_of
from phicut._errors import InfeasibleError, rough_count
from phicut._messages import Message
from phicut._report import phrases
from phicut._report.summary import Block, TextTable
from phicut._rules.threshold import ThresholdRule
from phicut._sampling.aims import edges_at
from phicut._sampling.allocation import label_variances
from phicut._search.cells import runs_backwards
from phicut._stats.intervals import Posterior
from phicut._stats.options import Options
from phicut._stats.sampling import Asked, Draw, SamplingAim
from phicut._threshold.evaluation import measure_cut
from phicut._threshold.smoothing import steadied
from phicut._threshold.tuner import tune_threshold
from phicut.metrics._catalog import precision, recall
from phicut.metrics._metric import Metric
from phicut.metrics._rates import measured


class _Measured(NamedTuple):
    """A cut, and what the labels so far show of it."""

    subject: str
    edge: float
    direction: str
    posterior: Posterior


def findings(
    draw: Draw, asked: Asked, weights: Array, aim: SamplingAim, options: Options
) -> Iterator[Block]:
    """``draw`` has the rounds that were labelled, and ``weights`` are those of the next."""
    if not asked.known.any():
        return
    if not asked.positive.any() or (asked.positive == asked.known).all():
        lacking = "negative" if asked.positive.any() else "positive"
        yield f"No label so far is {lacking}, so they show nothing yet. This round looks for some."
        return
    if aim.cuts is not None and len(aim.cuts) > 1:
        yield "This rule has several cuts. For what the labels so far show of it, use evaluate."
        return
    sample, goal = _sample_of(draw, asked, options), options.goal
    if aim.direction != "auto" and runs_backwards(sample.source.survey, aim.direction):
        template = (
            "The positives so far lie toward the scores that are not flagged. Check the positive "
            "class, and {direction}."
        )
        yield Message(template)
    cut = _tuned(sample, options) if aim.cuts is None else _audited(sample, aim, options)
    if isinstance(cut, str):
        yield cut
        return

    def more(metric: Metric, factor: float) -> str:
        variances = label_variances(draw, asked, metric, cut.edge, cut.direction)
        return _more(draw, weights, variances, factor)

    yield f"By the labels so far, {cut.subject} gets about these figures."
    yield _table(cut.posterior, options)
    if aim.guarantee:  # whose exact test says what is settled
        return
    for constraint in goal.constraints if aim.cuts is not None else ():
        low, high = cut.posterior.interval(constraint.metric, options)
        if (meets := constraint.admits(np.array(low))) == constraint.admits(np.array(high)):
            yield f"By its interval, the rule {'meets' if meets else 'misses'} {constraint.text}."
            continue
        estimate = measured(constraint.metric, cut.posterior.expected, None)
        reach = (low if constraint.limit <= estimate else high) - estimate
        labels = more(constraint.metric, (constraint.limit - estimate) / reach if reach else 0)
        yield f"{labels} settle whether the rule meets {constraint.text}."
    yield f"{more(goal.metric, 0.5)} halve the width of the interval for {goal.metric.name}."


def _table(posterior: Posterior, options: Options) -> TextTable:
    goal = options.goal
    metrics = [goal.metric, *(each.metric for each in goal.constraints), precision, recall]
    estimates = {each.name: measured(each, posterior.expected, None) for each in metrics}
    heading = phrases.interval_heading(options.confidence)
    columns: dict[str, Any] = {
        "estimate": estimates,
        heading: posterior.intervals(metrics, options),
    }
    return phrases.metric_table(estimates, columns)


def _sample_of(draw: Draw, asked: Asked, options: Options) -> Sample:
    """The rows of a stratum that were not asked for stand as one, at its greatest score."""
    left = asked.left_by_stratum(draw)
    top = asked.scores.max()
    if draw.edges:
        top = max(top, math.nextafter(draw.edges[-1], math.inf))
    scores = np.append(asked.scores, np.array([*draw.edges, top])[left > 0])
    neither = np.zeros(np.count_nonzero(left > 0), bool)
    extra_columns = {
        LABELLED: np.append(asked.known, neither),
        BIN_ROWS: np.append(np.ones(len(asked.scores)), left[left > 0]),
        POSITION: np.append(asked.positions, np.full(len(neither), NO_POSITION)),
        UNASKED: np.zeros(len(scores), bool),
        "label_chance": draw.chance(scores),
    }
    origin = Origin(Policy(keeps_unlabelled=True), draw=draw)
    rows = Rows([np.append(asked.positive, neither)], [scores], None, None, extra_columns, origin)
    return samples_of(rows, options.design)[0]


def _tuned(sample: Sample, options: Options) -> _Measured | str:
    """Or why there is no cut."""
    try:
        cut, threshold, uncertainty = tune_threshold(sample, options)
    except InfeasibleError:
        return f"By the labels so far, no cut meets {options.goal.constraints_text}."
    if threshold is None or not 0 < cut.edge < len(cut.cells):
        return "By the labels so far, no cut does better than one answer for every row."
    assert uncertainty is not None
    posterior = steadied(uncertainty.posterior, cut, sample, options)
    return _Measured(
        f"the best cut is near {threshold:.4g}, and", threshold, cut.direction, posterior
    )


def _audited(sample: Sample, aim: SamplingAim, options: Options) -> _Measured:
    assert aim.cuts is not None
    rule = ThresholdRule(aim.cuts[0], aim.direction)
    posterior = measure_cut(rule, with_decisions(rule, sample), options).posterior
    assert posterior is not None
    return _Measured("the rule", edges_at(aim)[0], aim.direction, posterior)


def _more(draw: Draw, weights: Array, variances: Array, factor: float) -> str:
    """The start of a sentence, on the labels that would multiply a standard error by the factor."""
    sizes, before = np.array(draw.sizes), draw.chances
    scales = np.geomspace((before / weights).min(), 1 / weights.min(), 1000)
    chances = np.maximum(before, np.outer(scales, weights).clip(max=1))
    enough = (variances / chances) @ sizes <= factor**2 * (variances / before) @ sizes
    if not enough.any():
        return "Even a label on every row is unlikely to"
    count = max(sizes @ (chances[enough.argmax()] - before), 1)
    labels = "label" if round(count) == 1 else "labels"
    return f"About {rough_count(count)} more {labels}, with this round's, would"
