"""`monitor`: a deployed rule, on new rows that have no labels."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from phicut._data.dropping import check_dropped
from phicut._data.periods import EVERY, in_order
from phicut._data.request import Columns, each_name
from phicut._data.rows import Origin
from phicut._data.sample import check_several_groups
from phicut._errors import InputError, check_choice, excerpt, warn
from phicut._labels import Label
from phicut._messages import Message
from phicut._monitor.assembly import OutputMonitor
from phicut._monitor.counting import Collecting, Counting, labelled_rows
from phicut._monitor.histograms import Histogram
from phicut._monitor.inputs import Input, open_input
from phicut._monitor.metrics import METRICS_OF_TASK
from phicut._monitor.multilabel import combine_labels
from phicut._monitor.reference import Reference
from phicut._monitor.result import TOLERANCE, Monitoring
from phicut._rules.base import Rule, with_columns
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._rules.needs import remembered
from phicut._rules.scale import Extent
from phicut._stats.options import Options, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike

MAX_CLASSES = 100  # the replicates grow with the square


def monitor(
    rule: Any,
    y_true: Any = None,
    y_score: Any = None,
    new_scores: Any = None,
    *,
    metric: MetricLike | None = None,
    constraints: ConstraintsLike = (),
    period: Any = None,
    every: str | None = None,
    tolerance: float = TOLERANCE,
    new_labels: Any = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    new_groups: Any = None,
    by: str | None = None,
    costs: Mapping[str, str | float] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
    new_data: Any = None,
) -> Monitoring:
    """Say whether a deployed rule still works, and what to do, before the labels arrive.

    Parameters
    ----------
    rule : any kind of rule, or a fitted or loaded model
    y_true, y_score
        The reference: labelled rows from when the rule was known to work, which did not train
        the model. With ``data=``, each defaults to the columns that the rule remembers. For a
        model, ``y_score`` is the features.
    new_scores
        The same for the new rows. With ``new_data=``, it defaults to the reference's columns.
    metric, constraints
        What to estimate and to check, as in `evaluate`.
    period : array-like of shape (m,), or a column's name
        Each new row's period, or its date.
    every : {"day", "week", "month"}
        How to cut dates into periods.
    tolerance : float
        A change matters only if the odds of some decision, or of some tail of the scores, are
        more than ``1 + tolerance`` times as great or as small as expected.
    new_labels, new_groups : array-like of shape (m,), or a column's name
        Of the new rows. A label may be missing. The columns of labels, groups and weights that
        are named for the reference are read from ``new_data`` too, if it has them.
    sample_weight, weight_kind, groups
        Of the reference, as in `tune`. New rows with no groups are taken to be grouped alike.
    by, costs
        The names of the further columns that a rule reads, if not those that it remembers.
    confidence, n_resamples, random_state
        Of the intervals. With no change, ``1 - confidence`` is also the most chance of an alarm,
        over all the periods together.
    data, new_data
        Anything that `tune` takes as ``data``. The reference is held in memory, and the new
        rows are read once.

    Returns
    -------
    Monitoring

    References
    ----------
    Saerens, Latinne and Decaestecker (2002). Adjusting the outputs of a classifier to new a
    priori probabilities. Neural Computation 14(1), 21–41.

    Rao and Scott (1981). The analysis of categorical data from complex sample surveys. Journal
    of the American Statistical Association 76(374), 221–230.

    Examples
    --------
    >>> import numpy as np, phicut
    >>> rng = np.random.default_rng(0)
    >>> y, hidden = rng.random(5000) < 0.1, rng.random(5000) < 0.3
    >>> scores, new_scores = rng.normal(2 * y), rng.normal(2 * hidden)
    >>> watch = monitor(phicut.ThresholdRule(1.7), y, scores, new_scores)
    >>> watch.status, round(watch.prevalence, 1), watch.advice
    ('prevalence', 0.3, 'replace')
    """
    options = Options.among(locals())
    model = rule if hasattr(rule, "_rule_scores") and hasattr(rule, "rule_") else None
    rule = rule if model is None else model.rule_
    if not isinstance(rule, Rule):
        raise InputError(
            f"monitor takes a rule or a fitted model first, not {excerpt(rule)}. Pass "
            "result.rule, or write a cut as ThresholdRule(0.205)."
        )
    rule = with_columns(rule, costs=costs, by=by)
    check_settings(period, every, tolerance)
    if data is not None and y_true is None:
        y_true = remembered("y_true", rule._needs.labels)
    old, inherited = Columns(y_true, y_score, sample_weight, groups), Columns(None, None)
    if data is not None and new_data is not None:
        inherited, new_scores = old, y_score if new_scores is None else new_scores
    new = Columns(new_labels, new_scores, None, new_groups).adding(period=period)
    # With a table, a model scores the rows unless their scores are named.
    old_model = model if data is None or y_score is None else None
    new_model = model if new_data is None or new_scores is None else None
    return monitor_inputs(
        Input(rule, data, old, old_model),
        Input(rule, new_data, new, new_model, new=True, inherited=inherited, every=every),
        options,
        tolerance,
    )


def check_settings(period: Any, every: str | None, tolerance: Any) -> None:
    if every is not None:
        check_choice("period", every, EVERY)
        if period is None:
            raise InputError(Message("{every} cuts a column of dates. Name it with {period}."))
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        template = "{tolerance!s} must be a number from 0, such as {}, not {}."
        raise InputError(Message(template, TOLERANCE, excerpt(tolerance)))


def monitor_inputs(old: Input, new: Input, options: Options, tolerance: float) -> Monitoring:
    """Summarise the reference, count the new rows, and judge each of the rule's outputs."""
    rule, outputs, notes = old.rule, monitored_outputs(old.rule), list[str]()
    each = _options_of_outputs(rule, outputs, options)
    metrics = [
        METRICS_OF_TASK[output.task](own, len(output.classes))
        for output, own in zip(outputs, each, strict=True)
    ]
    references, classes, old_names = _read_reference(old, options, notes)
    with open_input(new, notes) as opened:
        period = opened.names.extra_columns.get("period")
        binnings = [reference.binning for reference in references]
        counts = opened.run(Counting(rule, options.design, binnings, classes, period))
        notes += _checked_scales(new, opened.names, counts.extents)
        by_output = [
            {name: histograms[at] for name, histograms in counts.by_period.items()}
            for at in range(len(outputs))
        ]
        for output, histograms in zip(outputs, by_output, strict=True):
            _check_some_rows(output, histograms, opened.header.name)
    if old_names.groups is not None and opened.names.groups is None:
        notes.append(
            "The new rows have no groups, so they were taken to be grouped as the reference is."
        )
    periods = [] if period is None else in_order(counts.by_period, new.every, period, notes)
    n_tests = len(outputs) * (len(periods) + 1 if len(periods) > 1 else 1)
    level, found = (1 - options.confidence) / n_tests, []
    for at, output in enumerate(outputs):
        judge = OutputMonitor(output, references[at], metrics[at], each[at], level, tolerance)
        found.append(judge.result(by_output[at], periods))
    result = combine_labels(rule, found, options) if rule._task == "multilabel" else found[0]
    return replace(result, warnings=(*notes, *warn(*result.warnings)))


def _options_of_outputs(
    rule: Rule, outputs: Sequence[MonitoredOutput], options: Options
) -> list[Options]:
    options.check("monitor")
    for constraint in options.scoped("each", "gap"):
        raise InputError(
            f"monitor takes all segments together, so it cannot check {constraint.text}. "
            "Use evaluate on labelled rows, or monitor each segment's rows apart."
        )
    if not options.n_resamples:
        raise InputError(Message("monitor needs resamples. Leave out {n_resamples:0}."))
    if len(outputs[0].classes) > MAX_CLASSES:
        raise InputError(f"monitor takes at most {MAX_CLASSES} classes. Merge some.")
    if rule._task != "multilabel":
        return [options]
    return options.for_labels([str(each.output.subject) for each in outputs])


def _read_reference(
    given: Input, options: Options, notes: list[str]
) -> tuple[list[Reference], list[list[Label]], Columns]:
    """For each output, its reference and its classes as those rows spell them; and the columns."""
    references, classes = [], []
    with open_input(given, notes) as opened:
        kept = opened.run(Collecting(given.rule, options.design))
        titles = ["The reference's score"] * len(given.rule._needs.subjects)
        check_dropped(kept.audit.scores, Origin(titles={"scores": titles}), options.design)
        notes += _checked_scales(given, opened.names, kept.extents)
        outputs, columns = monitored_outputs(given.rule), each_name(opened.names.labels)
        for at, output in enumerate(outputs):
            subject = output.output.subject
            column = str(subject) if subject in columns else columns[min(at, len(columns) - 1)]
            rows, spelled = labelled_rows([batch[at] for batch in kept.batches], output, column)
            whose = "The reference" if subject is None else f"The reference for {column!r}"
            check_several_groups(rows.design.groups, whose)
            shape = len(output.output.outcomes), len(spelled)
            references.append(Reference.of(rows, *shape, output.sign))
            classes.append(spelled)
        opened.header.dropped = kept.audit.dropped
    return references, classes, opened.names


def _checked_scales(given: Input, names: Columns, extents: Sequence[Extent]) -> list[str]:
    if given.model is not None and given.data is not None:
        return []
    try:
        warnings = given.rule._check_scales(extents, each_name(names.scores))
    except InputError as error:
        raise InputError(f"For {given.name}: {error}") from None
    return [f"For {given.name}: {warning}" for warning in warnings]


def _check_some_rows(
    output: MonitoredOutput, histograms: Mapping[Label, Histogram], source: str
) -> None:
    if any(histogram.n_rows for histogram in histograms.values()):
        return
    others = (f"a value of {name!r}" for name in output.rule._needs.extra_columns.values())
    whose = "" if output.output.subject is None else f" for {output.output.subject!r}"
    raise InputError(
        f"There is no row with {' and '.join(['a score', *others])}{whose} in {source}. "
        "Find out why, and give some."
    )
