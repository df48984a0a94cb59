"""From the two sides' rows to the result of `monitor`."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._api.periods import Watcher, of_labels
from phicut._errors import InputError, counted, listed, warn
from phicut._labels import Label
from phicut._messages import Message
from phicut._results.base import Frozen
from phicut._results.monitoring import Monitoring, Period
from phicut._rules.base import Rule
from phicut._rules.threshold import ThresholdRule
from phicut._sources.monitoring.classes import as_spelled, numbered
from phicut._sources.monitoring.opening import open_side
from phicut._sources.monitoring.passes import Counting, Keeping
from phicut._sources.monitoring.periods import in_order
from phicut._sources.monitoring.reading import Part, Plan
from phicut._tuning.monitoring.figures import FIGURES
from phicut._tuning.monitoring.histograms import UNLABELLED, Histogram, Rows
from phicut._tuning.monitoring.reference import Reference, learn
from phicut._tuning.monitoring.shift import worst
from phicut._tuning.options import Options

MAX_CLASSES = 100  # the replicates grow with the square
_ADVICE = "keep", "replace", "label"  # from the least work to the most
_FEW = 30  # rows of a class in the reference, whose rates are then known to about 0.18
_ENOUGH = 100  # fresh rows of the rarest class, which give its recall to within 0.1
_SURE_TO_GAIN = 0.9  # the chance of a gain at which a change is advised
_WORTH_A_CHANGE = 0.01  # of the metric's size


def monitor_sides(
    data: Any, plan: Plan, new_data: Any, new_plan: Plan, options: Options, tolerance: float
) -> Monitoring:
    rule, notes = plan.rule, list[str]()
    each = _options_of_parts(rule, options)
    figures = [
        FIGURES[p._task](own, len(p._classes)) for p, own in zip(rule._parts, each, strict=True)
    ]
    with open_side(data, plan, notes) as side:
        plan = side.resolved(plan, labelled=True)
        batches = side.run(Keeping(plan))
        learnt = [
            _learnt(part, [parts[at] for parts in batches], plan.labels[at], options)
            for at, part in enumerate(rule._parts)
        ]
        side.header.dropped = sum(int(_dropped(parts).sum()) for parts in batches)
    references, classes = zip(*learnt, strict=True)
    with open_side(new_data, new_plan, notes) as side:
        new_plan = side.resolved(new_plan, labelled=False)
        layouts = [reference.layout for reference in references]
        counts = side.run(Counting(new_plan, layouts, classes))
        if not any(histogram.n_rows for own in counts.values() for histogram in own):
            raise InputError(f"There is no row with a score in {side.header.name}. Give some.")
    periods = [] if new_plan.period is None else in_order(counts, new_plan.every, new_plan.period)
    level = (1 - options.confidence) / len(each) / (len(periods) + 1 if len(periods) > 1 else 1)
    found = []
    for at, part in enumerate(rule._parts):
        watcher = Watcher(part, references[at], figures[at], each[at], level, tolerance)
        own = {period: histograms[at] for period, histograms in counts.items()}
        found.append(_of_one(watcher, own, periods))
    result = found[0] if rule._task != "multilabel" else _of_several(rule, found, options)
    told = [*notes, *_on_columns(plan, new_plan), *warn(*result.warnings)]
    return replace(result, warnings=tuple(told))


def _options_of_parts(rule: Rule, options: Options) -> list[Options]:
    options.check("monitor")
    if not options.n_resamples:
        raise InputError(Message("monitor needs resamples. Leave out {n_resamples:0}."))
    if len(rule._parts[0]._classes) > MAX_CLASSES:
        raise InputError(f"monitor takes at most {MAX_CLASSES} classes. Merge some.")
    return options.for_labels(rule._needs.subjects) if rule._task == "multilabel" else [options]


def _dropped(parts: Sequence[Part]) -> Any:
    """A row may lack some of several labels."""
    lone = parts[0].labels if len(parts) == 1 else None
    unlabelled = lone is not None and np.isin(lone.codes, lone.blanks)
    return np.any([part.lacking for part in parts], axis=0) | unlabelled


def _learnt(
    rule: Rule, parts: Sequence[Part], column: str | None, options: Options
) -> tuple[Reference, list[Label]]:
    labels = [part.labels for part in parts if part.labels is not None]
    classes, kept, start = as_spelled(rule._classes, labels), [], 0
    for part, own in zip(parts, labels, strict=True):
        places = numbered(own, classes, lambda at: f"row {start + at + 1:,} of the reference")  # noqa: B023
        weighs = True if part.rows.weights is None else part.rows.weights > 0
        kept.append(
            part.rows._replace(classes=places).take(~part.lacking & (places != UNLABELLED) & weighs)
        )
        start += len(places)
    columns: Any = (None if c[0] is None else np.concatenate(c) for c in zip(*kept, strict=True))
    rows = Rows(*columns) if kept else None
    seen = set() if rows is None else set(np.unique(np.asarray(rows.classes)).tolist())
    if rows is None or len(seen) < len(classes):
        absent = listed(label for at, label in enumerate(classes) if at not in seen)
        raise InputError(
            f"The reference has no row where {column!r} is {absent}. It must show how the scores "
            "of every class fall."
        )
    shape = len(rule._outputs[0].outcomes), len(classes)
    return learn(rows, *shape, rule._way, importance=options.weight_kind == "importance"), classes


def _on_columns(plan: Plan, new_plan: Plan) -> list[str]:
    if plan.groups is None or new_plan.groups is not None:
        return []
    return ["The new rows have no groups, so they were taken to be grouped as the reference is."]


def _of_one(
    watcher: Watcher, counts: Mapping[Label, Histogram], names: Sequence[Label]
) -> Monitoring:
    rule, options, reference = watcher.rule, watcher.options, watcher.reference
    pooled = functools.reduce(Histogram.merged, counts.values())
    periods = tuple(watcher.period(name, counts.get(name)) for name in names)
    drifted = any(period.status == "drift" for period in periods)
    whole = watcher.period(None, pooled, drifted=drifted)
    status = worst([whole.status, *(period.status for period in periods)])
    # One period may break a constraint by chance, so it must do so beyond doubt.
    doubt = (1 - options.confidence) / max(len(periods), 1)
    failing = [
        text
        for text, chance in whole.chances.items()
        if chance < 0.5 or any(period.chances[text] < doubt for period in periods)
    ]
    suggested, suggestion = None, None
    moved = whole.status not in ("stable", None) or any(whole.chances[t] < 0.5 for t in failing)
    if moved and isinstance(rule, ThresholdRule):
        suggestion = watcher.suggestion(pooled, drifted=drifted)
    advice, gain = "label" if failing else "keep", {}
    if suggestion is not None:
        cut: Any = rule
        suggested = replace(cut, threshold=rule._way * suggestion.cut + 0.0)
        point, draws = suggestion.gains[0], suggestion.gains[1:]
        gain = {
            "gain": float(point),
            "gain_interval": watcher.interval(point, draws),
            "suggested_flag_rate": suggestion.flag_rate,
        }
        worth = point > _WORTH_A_CHANGE * abs(whole.estimate)
        if failing or (worth and (draws > 0).mean() >= _SURE_TO_GAIN):
            advice = "replace"
    belied = [period for period in periods or [whole] if period._belied]
    if status == "drift" or belied:
        advice = "label"
    rarest = min(
        max(whole.prevalences[c], p / 2)
        for c, p in zip(rule._classes, reference.prevalences, strict=True)
    )
    return Monitoring(
        **{**vars(whole), "status": status, **gain},
        rule=rule,
        metric=watcher.figures.metric,
        expected=Frozen(watcher.values(reference.table)),
        expected_decisions=watcher.decisions(reference.table),
        periods=periods,
        advice=advice,
        suggested=suggested,
        rows_to_label=int(float(f"{_ENOUGH / rarest:.2g}")) if advice == "label" else None,
        failing=tuple(failing),
        passed=status != "drift" and not failing,
        constraints=tuple(constraint.text for constraint in watcher.figures.constraints),
        tolerance=float(watcher.tolerance),
        confidence=options.confidence,
        warnings=_warnings(watcher, whole, periods, belied),
        _whole_status=whole.status,
        _n_resamples=options.n_resamples,
    )


def _warnings(
    watcher: Watcher, whole: Period, periods: Sequence[Period], belied: Sequence[Period]
) -> tuple[str, ...]:
    tally, told = watcher.reference.tally, []
    sizes = tally.mass.sum(axis=1) / tally.one_row.mean(axis=1)
    if few := [c for c, size in zip(watcher.rule._classes, sizes, strict=True) if size < _FEW]:
        told.append(
            f"The reference has fewer than {_FEW} rows of {listed(few)}, so only a large change "
            "can be seen, and the estimates are rough. Give it more."
        )
    if whole.n_missing:
        told.append(
            f"Left out {counted(whole.n_missing, 'new row')} for want of a score, or of another "
            "value that is needed. Find out why they lack it."
        )
    # By chance, about two rows in as many as the reference has lie beyond its ends.
    if whole.n_outside > 10 + whole.n_rows * 20 / sizes.sum():
        told.append(
            f"{counted(whole.n_outside, 'new row')} ({whole.n_outside / whole.n_rows:.1%}) have "
            "scores outside the reference's range, and were given the risk at its nearer end. "
            "Check that the model and the scale are the same."
        )
    if small := [period._name for period in periods or [whole] if period.status is None]:
        which = f"in {listed(small)}" if periods else "in all"
        told.append(f"There are too few new rows or groups {which} to give a status.")
    mixed = [period for period in (whole, *periods) if period.status == "prevalence"]
    if any(min(period.prevalences.values()) * period.n_rows < 1 for period in mixed):
        told.append(
            "The mixture that fits has no rows of some class. Either that class has all but gone, "
            "or the scores have shifted in a way that looks alike. Label some of the new rows."
        )
    if belied:
        where = f" in {listed(period._name for period in belied)}" if periods else ""
        told.append(
            f"The labels contradict the estimate{where}. Either the link between the scores and "
            "the truth has changed, or the labelled rows are no random sample."
        )
    return tuple(told)


def _of_several(rule: Rule, found: Sequence[Monitoring], options: Options) -> Monitoring:
    """The worst of the labels' statuses and advice, and the mean of their figures."""
    names = rule._needs.subjects
    labels = dict(zip(names, found, strict=True))
    advice = max((each.advice for each in found), key=_ADVICE.index)
    changed = [each.suggested if each.advice != "keep" else None for each in found]
    parts = [new or each.rule for new, each in zip(changed, found, strict=True)]
    gains = [each.gain if new else 0.0 for new, each in zip(changed, found, strict=True)]
    periods = zip(*(each.periods for each in found), strict=True)
    expected = {
        n: float(np.mean([e.expected.get(n, math.nan) for e in found])) for n in found[0].expected
    }
    return replace(
        found[0],
        **vars(of_labels(names, found)),
        rule=rule,
        expected=Frozen(expected),
        expected_decisions=Frozen({}),
        periods=tuple(of_labels(names, own) for own in periods),
        labels=Frozen(labels),
        advice=advice,
        suggested=rule._with_parts(parts) if any(changed) else None,
        gain=float(np.mean(np.array(gains, float))) if any(changed) else None,
        gain_interval=None,
        suggested_flag_rate=None,
        rows_to_label=max(each.rows_to_label or 0 for each in found) or None,
        failing=tuple(f"{text} for {name}" for name, e in labels.items() for text in e.failing),
        passed=all(each.passed for each in found),
        constraints=tuple(options.constraints or ()),
        warnings=_shared(labels),
        _whole_status=worst([each._whole_status for each in found]),
    )


def _shared(labels: Mapping[str, Monitoring]) -> tuple[str, ...]:
    """Each warning once, with the labels that it is for."""
    whose: dict[str, list[str]] = {}
    for name, each in labels.items():
        for warning in each.warnings:
            whose.setdefault(warning, []).append(name)
    return tuple(f"For {listed(names)}: {warning}" for warning, names in whose.items())
