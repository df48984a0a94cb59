"""Learn the reference, count the new rows, and judge each of the rule's outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._errors import InputError, listed, warn
from phicut._labels import Label
from phicut._messages import Message
from phicut._monitor.advice import judged
from phicut._monitor.histograms import UNLABELLED, DecidedRows
from phicut._monitor.labels import of_several
from phicut._monitor.metrics import FIGURES
from phicut._monitor.periods import Watcher
from phicut._monitor.reading.batches import Part, Plan
from phicut._monitor.reading.classes import as_spelled, numbered
from phicut._monitor.reading.opening import open_side
from phicut._monitor.reading.passes import Counting, Keeping
from phicut._monitor.reading.periods import in_order
from phicut._monitor.reference import Reference, learn
from phicut._monitor.result import Monitoring
from phicut._rules.base import Rule
from phicut._rules.scale import Extent
from phicut._stats.options import Options

MAX_CLASSES = 100  # the replicates grow with the square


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
        notes += _checked_scales(plan, batches, "the reference")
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
        notes += _checked_scales(new_plan, counts.values(), "the new rows")
        for at, part in enumerate(rule._parts):
            if not any(own[at].n_rows for own in counts.values()):
                wanted = [
                    "a score",
                    *(f"a value of {n!r}" for n in part._needs.extra_columns.values()),
                ]
                whose = f" for {rule._needs.subjects[at]!r}" if len(rule._parts) > 1 else ""
                raise InputError(
                    f"There is no row with {' and '.join(wanted)}{whose} in {side.header.name}. "
                    "Find out why, and give some."
                )
    periods = [] if new_plan.period is None else in_order(counts, new_plan.every, new_plan.period)
    level = (1 - options.confidence) / len(each) / (len(periods) + 1 if len(periods) > 1 else 1)
    found = []
    for at, part in enumerate(rule._parts):
        watcher = Watcher(part, references[at], figures[at], each[at], level, tolerance)
        own = {period: histograms[at] for period, histograms in counts.items()}
        found.append(judged(watcher, own, periods))
    result = found[0] if rule._task != "multilabel" else of_several(rule, found, options)
    told = [*notes, *_on_columns(plan, new_plan), *warn(*result.warnings)]
    return replace(result, warnings=tuple(told))


def _options_of_parts(rule: Rule, options: Options) -> list[Options]:
    options.check("monitor")
    for constraint in options.scoped("each", "gap"):
        raise InputError(
            f"monitor takes all segments together, so it cannot check {constraint.text}. "
            "Use evaluate on labelled rows, or monitor each segment's rows apart."
        )
    if not options.n_resamples:
        raise InputError(Message("monitor needs resamples. Leave out {n_resamples:0}."))
    if len(rule._parts[0]._classes) > MAX_CLASSES:
        raise InputError(f"monitor takes at most {MAX_CLASSES} classes. Merge some.")
    return options.for_labels(rule._needs.subjects) if rule._task == "multilabel" else [options]


def _checked_scales(plan: Plan, summaries: Iterable[Sequence[Any]], where: str) -> list[str]:
    """Each summary has an entry, with an extent, for each output of the rule."""
    by_output = zip(*summaries, strict=True)
    extents = [sum((entry.extent for entry in own), Extent()) for own in by_output]
    if plan.model is not None or not extents:
        return []
    try:
        return [f"For {where}: {told}" for told in plan.rule._check_scales(extents, plan.scores)]
    except InputError as error:
        raise InputError(f"For {where}: {error}") from None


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
    rows = DecidedRows(*columns) if kept else None
    seen = set() if rows is None else set(np.unique(np.asarray(rows.classes)).tolist())
    if rows is None or len(seen) < len(classes):
        absent = listed(label for at, label in enumerate(classes) if at not in seen)
        raise InputError(
            f"The reference has no row where {column!r} is {absent}. It must show how the scores "
            "of every class fall."
        )
    shape = len(rule._outputs[0].outcomes), len(classes)
    return learn(
        rows, *shape, rule._direction_sign, importance=options.weight_kind == "importance"
    ), classes


def _on_columns(plan: Plan, new_plan: Plan) -> list[str]:
    if plan.groups is None or new_plan.groups is not None:
        return []
    return ["The new rows have no groups, so they were taken to be grouped as the reference is."]
