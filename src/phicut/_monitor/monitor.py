"""`monitor`: a deployed rule, on new rows of which some, all or none have a label."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from phicut._data.dropping import check_dropped
from phicut._data.judging import WrittenLabels
from phicut._data.periods import in_order
from phicut._data.remedies import check_designs, designs_given
from phicut._data.request import Columns, each_name
from phicut._data.rows import Origin
from phicut._data.sample import check_several_groups
from phicut._errors import InputError, check_choice, excerpt, refuse_options, warn
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._monitor.aim import Aim, tested_names
from phicut._monitor.assembly import OutputMonitor
from phicut._monitor.counting import Collecting, Counted, Counting, labelled_rows
from phicut._monitor.history import History, in_time
from phicut._monitor.inputs import Input, open_input
from phicut._monitor.metrics import METRICS_OF_TASK
from phicut._monitor.multilabel import combine_labels
from phicut._monitor.reference import Reference
from phicut._monitor.result import TOLERANCE, Monitoring
from phicut._results.recalling import NONE, needs_follow_up
from phicut._rules.base import Rule, renamed, with_columns
from phicut._rules.capacity import EVERY
from phicut._rules.memory import TunedFor
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._rules.needs import remembered
from phicut._rules.scale import Extent
from phicut._stats.horizon import Horizon
from phicut._stats.options import Options, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike

MAX_CLASSES = 100  # the replicates grow with the square
NEEDS_A_REFERENCE = (
    "This rule carries no summary of the rows that tuned it. Give labelled rows from when it worked"
)


def monitor(
    rule: Any,
    y_true: Any = None,
    y_score: Any = None,
    new_scores: Any = None,
    *,
    metric: MetricLike | None = None,
    constraints: ConstraintsLike = None,
    period: Any = None,
    every: str | None = None,
    tolerance: float = TOLERANCE,
    new_labels: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: str | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    new_groups: Any = None,
    new_weights: Any = None,
    by: str | None = None,
    costs: Mapping[str, str | float] | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
    new_data: Any = None,
) -> Monitoring:
    """Say whether a deployed rule still meets its aim, and what to do if it does not.

    Parameters
    ----------
    rule : any kind of rule, or a fitted or loaded model
    y_true, y_score
        A reference, in place of the summary that a tuned rule carries: labelled rows from when
        the rule was known to work, which did not train the model. With ``data=``, each defaults
        to the columns that the rule remembers. For a model, ``y_score`` is the features.
    new_scores
        The same for the new rows. With ``new_data=``, it defaults to the reference's columns, or
        the rule's.
    metric, constraints
        The aim, if not the one that the rule remembers. A remembered constraint fails only if it
        is clearly worse than was expected. ``constraints=()`` asks for none.
    period : array-like of shape (m,), or a column's name
        Each new row's period, or its date.
    every : {"day", "week", "month"}
        How to cut dates into periods.
    tolerance : float
        A change matters only if the odds of some decision, or of some tail of the scores, are
        more than ``1 + tolerance`` times as great or as small as expected. The metric may fall
        short by this share of its distance from 0, or from its best value if that is less.
    new_labels, new_groups, new_weights : array-like of shape (m,), or a column's name
        Of the new rows. A label may be missing. The reference's or the rule's column of labels is
        read from ``new_data`` if it is there, and so are the reference's groups and frequencies.
    partial_labels, label_chance
        How the new rows came to have a label, as in `tune`. With neither, the labels are taken to
        be partial: within each period, the score or a cost rule's expected gain decided.
    follow_up, horizon
        For a rule that has a horizon, each new row's follow-up, if not the column that it
        remembers. ``horizon="none"`` says that the labels are already outcomes by then.
    sample_weight, weight_kind, groups
        Of the reference, as in `tune`. ``weight_kind`` is also that of ``new_weights``. New rows
        with no groups are taken to be grouped alike.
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
    >>> rule = phicut.tune(y, scores).rule
    >>> watch = monitor(rule, new_scores=new_scores)
    >>> watch.status, round(watch.prevalence, 1), watch.advice
    ('prevalence', 0.3, 'replace')
    """
    options = Options.among(locals() | {"horizon": None})
    model = rule if hasattr(rule, "_rule_scores") and hasattr(rule, "rule_") else None
    rule = rule if model is None else model.rule_
    if not isinstance(rule, Rule):
        raise InputError(
            f"monitor takes a rule or a fitted model first, not {excerpt(rule)}. Pass "
            "result.rule, or write a cut as ThresholdRule(0.205)."
        )
    rule = with_columns(rule, costs=costs, by=by)
    check_settings(period, every, tolerance)
    old = None
    if any(given is not None for given in (y_true, y_score, data)):
        if data is not None and y_true is None:
            y_true = remembered("y_true", rule._needs.labels)
        # With a table, a model scores the rows unless their scores are named.
        old_model = model if data is None or y_score is None else None
        old = Input(rule, data, Columns(y_true, y_score, sample_weight, groups), old_model)
    elif sample_weight is not None or groups is not None:
        raise InputError(
            "sample_weight and groups are those of a reference, and none was given. For the new "
            "rows, give new_weights or new_groups."
        )
    if data is not None and new_data is not None and new_scores is None:
        new_scores = y_score
    columns = Columns(new_labels, new_scores, new_weights, new_groups)
    columns = columns.adding(period=period, label_chance=label_chance, follow_up=follow_up)
    new_model = model if new_data is None or new_scores is None else None
    new = Input(rule, new_data, columns, new_model, new=True, every=every)
    return monitor_inputs(old, new, options, Settings(tolerance, constraints is None, horizon))


def check_settings(period: Any, every: str | None, tolerance: Any) -> None:
    if every is not None:
        check_choice("period", every, EVERY)
        if period is None:
            raise InputError(Message("{every} cuts a column of dates. Name it with {period}."))
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        template = "{tolerance!s} must be a number from 0, such as {}, not {}."
        raise InputError(Message(template, TOLERANCE, excerpt(tolerance)))


class Settings(NamedTuple):
    """What `monitor` takes beside the usual options."""

    tolerance: float
    own_limits: bool  # whether the rule is held to the constraints that it remembers
    horizon: str | None
    written: WrittenLabels | None = None  # if the rule takes its labels from the reference


def monitor_inputs(
    old: Input | None, new: Input, options: Options, settings: Settings
) -> Monitoring:
    """Summarise the reference, count the new rows, and judge each of the rule's outputs."""
    rule, notes = new.rule, list[str]()
    new = _with_labelling(old, new, options, settings.horizon)
    options = replace(options, partial_labels=False)  # which is the default here
    options.check("monitor")
    aim = Aim.of(rule, options, own_limits=settings.own_limits)
    aims = [
        aim._replace(options=replace(own, horizon=new.horizon))
        for own in _options_of_outputs(rule, monitored_outputs(rule), aim.options)
    ]
    metrics = [
        METRICS_OF_TASK[output.task](own.options, len(output.classes))
        for output, own in zip(monitored_outputs(rule), aims, strict=True)
    ]
    if old is None:
        references, classes, old_names = _stored_references(rule)
    else:
        references, classes, old_names = _read_reference(old, options, notes)
    if settings.written is not None:
        negative, positive = classes[0]
        negative = negative if settings.written.negative is None else settings.written.negative
        rule = renamed(rule, [(negative, positive)], labels=each_name(old_names.labels))
    counts, periods, names = _count(new, aim, references, classes, notes)
    if old_names.groups is not None and names.groups is None:
        notes.append(
            "The new rows have no groups, so they were taken to be grouped as the reference is."
        )
    outputs, found = monitored_outputs(rule), []
    level = (1 - options.confidence) / len(outputs)
    of_scores = level / (len(periods) + 1 if len(periods) > 1 else 1)
    for output, reference, measuring, own, by_period in zip(
        outputs, references, metrics, aims, counts, strict=True
    ):
        filled = in_time(periods or [None], by_period)
        history = History(
            output,
            reference,
            measuring,
            own.options,
            by_period,
            filled,
            of_scores,
            settings.tolerance,
            tested_names(measuring),
        )
        found.append(OutputMonitor(history, own, level).result(periods))
    result = combine_labels(rule, found, aim) if rule._task == "multilabel" else found[0]
    return replace(result, warnings=(*notes, *warn(*result.warnings)))


def _with_labelling(old: Input | None, new: Input, options: Options, horizon: str | None) -> Input:
    """With any horizon, and the columns that are read from the new rows if they have them."""
    rule, given, tuned_for = new.rule, new.columns.extra_columns, new.rule.tuned_for
    designs = designs_given(new.columns, options)
    one_label = rule._task in ("binary", "triage")
    check_designs(designs, () if one_label else ["label_chance"], "several classes or labels")
    if horizon not in (None, NONE):
        template = "monitor keeps to the rule's own horizon, so {horizon!s} can only be 'none'."
        raise InputError(Message(template))
    follow_up = None
    if horizon is None and tuned_for is not None and tuned_for.horizon is not None:
        new, follow_up = new._replace(horizon=Horizon.of(tuned_for.horizon)), tuned_for.follow_up
        refuse_options(
            "a rule that has a horizon", **{d: True for d in designs if d != "follow_up"}
        )
        if old is not None:
            template = (
                "This rule has a horizon, and a reference's censored rows would pass as negative. "
                "Leave the reference out, to use the rule's own summary. If all the labels are "
                "already outcomes by then, give {horizon:'none'}."
            )
            raise InputError(Message(template))
    else:
        refuse_options("a rule that has no horizon", follow_up="follow_up" in given)
    if new.data is None:
        return new
    labels = rule._needs.labels
    inherited = Columns(None if None in labels else list(labels), None)
    if old is not None and old.data is not None:
        # Other weights may be one over the chance of an audit, and the flag rate counts every row.
        counts_rows = options.weight_kind == "frequency"
        inherited = old.columns if counts_rows else old.columns._replace(weights=None)
    return new._replace(inherited=inherited.adding(follow_up=follow_up))


def _stored_references(rule: Rule) -> tuple[list[Reference], list[list[Label]], Columns]:
    """As `_read_reference`, from the summary that the rule carries."""
    outputs = monitored_outputs(rule)
    references = [own for at in range(len(outputs)) if (own := Reference.stored(rule, at))]
    if len(references) < len(outputs):
        raise InputError(f"{NEEDS_A_REFERENCE}, as y_true and y_score or as data=.")
    return references, [list(output.classes) for output in outputs], Columns(None, None)


def _count(
    new: Input,
    aim: Aim,
    references: Sequence[Reference],
    classes: Sequence[Sequence[Label]],
    notes: list[str],
) -> tuple[list[dict[Label, Counted]], list[Label], Columns]:
    """Each output's counts by period, the periods in order, and the columns that were read."""
    rule, tuned_for = new.rule, aim.tuned_for or TunedFor("mcc")
    with open_input(new, notes) as opened:
        names = opened.names
        period, has_labels = names.extra_columns.get("period"), names.labels is not None
        for role in (
            names.extra_columns.keys() & {"label_chance", "follow_up"} if not has_labels else ()
        ):
            raise InputError(
                Message("{} describes labels, and the new rows have none.", option(role))
            )
        if has_labels and new.horizon is not None and "follow_up" not in names.extra_columns:
            raise needs_follow_up(tuned_for)
        design = replace(aim.options.design, horizon=new.horizon if has_labels else None)
        ranked = monitored_outputs(rule)[0].ranks is not None or tuned_for.step is not None
        tallied = len(classes[0]) == 2 and (has_labels or ranked)
        binnings = [reference.binning for reference in references]
        counts = opened.run(
            Counting(rule, design, binnings, classes, period, tallied, tuned_for.censored)
        )
        notes += _checked_scales(new, names, counts.extents)
        by_output = [
            {name: counted[at] for name, counted in counts.by_period.items()}
            for at in range(len(references))
        ]
        for output, by_period in zip(monitored_outputs(rule), by_output, strict=True):
            _check_some_rows(output, by_period, opened.header.name)
    periods = [] if period is None else in_order(counts.by_period, new.every, period, notes)
    return by_output, periods, names


def _options_of_outputs(
    rule: Rule, outputs: Sequence[MonitoredOutput], options: Options
) -> list[Options]:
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
    output: MonitoredOutput, by_period: Mapping[Label, Counted], source: str
) -> None:
    if any(counted.histogram.n_rows for counted in by_period.values()):
        return
    others = (f"a value of {name!r}" for name in output.rule._needs.extra_columns.values())
    whose = "" if output.output.subject is None else f" for {output.output.subject!r}"
    raise InputError(
        f"There is no row with {' and '.join(['a score', *others])}{whose} in {source}. "
        "Find out why, and give some."
    )
