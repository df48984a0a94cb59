"""The steps of monitoring, which the function and the command share."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from phicut._data.judging import WrittenLabels
from phicut._data.remedies import check_designs, designs_given
from phicut._data.request import Columns, each_name
from phicut._errors import InputError, check_choice, excerpt, refuse_options, warn
from phicut._messages import Message
from phicut._monitor.aim import MonitoredAim
from phicut._monitor.assembly import OutputMonitor
from phicut._monitor.history import History
from phicut._monitor.inputs import Input
from phicut._monitor.metrics import metrics_of
from phicut._monitor.multilabel import combine_labels
from phicut._monitor.overlooked import with_watched_data
from phicut._monitor.reading import count_new_rows, read_reference, stored_references
from phicut._monitor.result import TOLERANCE, Monitoring
from phicut._results.gates import FLATTERED
from phicut._results.recalling import NONE, has_tuned
from phicut._rules.base import Rule, remembering, renamed
from phicut._rules.capacity import EVERY
from phicut._rules.decisions import outcomes_with
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._stats.horizon import Horizon
from phicut._stats.options import Options

MAX_CLASSES = 100  # the replicates grow with the square


class Settings(NamedTuple):
    """What `monitor` takes beside the usual options."""

    tolerance: float
    own_limits: bool  # whether the rule is held to the constraints that it remembers
    horizon: str | None
    written: WrittenLabels | None = None  # if the rule takes its labels from the reference


def check_settings(period: Any, every: str | None, tolerance: Any) -> None:
    if every is not None:
        check_choice("period", every, EVERY)
        if period is None:
            raise InputError(Message("{every} cuts a column of dates. Name it with {period}."))
    if not isinstance(tolerance, numbers.Real) or not 0 <= float(tolerance) < math.inf:
        template = "{tolerance!s} must be a number from 0, such as {}, not {}."
        raise InputError(Message(template, TOLERANCE, excerpt(tolerance)))


def monitor_inputs(
    old: Input | None, new: Input, options: Options, settings: Settings
) -> Monitoring:
    """Summarise the reference, count the new rows, and judge each of the rule's outputs."""
    rule, notes = new.rule, list[str]()
    new = _with_labelling(old, new, options, settings.horizon)
    options = replace(options, partial_labels=False)  # which is the default here
    options.check("monitor")
    old, new = with_watched_data(old, new, replace(options, horizon=settings.horizon))
    aim = MonitoredAim.of(rule, options, own_limits=settings.own_limits)
    aims = [
        aim._replace(options=replace(own, horizon=new.horizon))
        for own in _options_of_outputs(rule, monitored_outputs(rule), aim.options)
    ]
    metrics = [
        metrics_of(output, own.options)
        for output, own in zip(monitored_outputs(rule), aims, strict=True)
    ]
    if old is None:
        references, classes, old_names = stored_references(rule)
    else:
        references, classes, old_names = read_reference(old, options, notes)
    if settings.written is not None:
        negative, positive = classes[0]
        negative = negative if settings.written.negative is None else settings.written.negative
        rule = renamed(
            rule, outcomes_with(rule, negative, positive), labels=each_name(old_names.labels)
        )
    counts, periods, names, digest = count_new_rows(new, aim, references, classes, notes)
    if old_names.groups is not None and names.groups is None:
        notes.append(
            "The new rows have no groups, so they were taken to be grouped as the reference is."
        )
    outputs, found = monitored_outputs(rule), []
    level = (1 - options.confidence) / len(outputs)
    for output, reference, own_metrics, own_aim, by_period in zip(
        outputs, references, metrics, aims, counts, strict=True
    ):
        history = History(
            output,
            reference,
            own_metrics,
            own_aim.options,
            by_period,
            periods,
            level,
            settings.tolerance,
        )
        found.append(OutputMonitor(history, own_aim).result())
    result = combine_labels(rule, found, aim) if rule._task == "multilabel" else found[0]
    if has_tuned(digest, new.rule):
        notes.append(FLATTERED)
        # A constraint that is given is judged on all the periods, so those labels could pass it.
        if not (settings.own_limits and _has_moved_on(result)):
            result = replace(result, on_tuning_rows=True, passed=False)
    if any(digest) and (chosen := result.suggested) and result._suggested_by_labels:
        # The rows were decided by the present rule, and not by this one.
        tuned_for = replace(chosen.tuned_for, rows_digest=str(digest._replace(flagged="")))
        result = replace(result, suggested=remembering(chosen, tuned_for, chosen._reference))
    return replace(result, warnings=(*notes, *warn(*result.warnings)))


def _has_moved_on(result: Monitoring) -> bool:
    """Whether the present, which the check judges, is a period after the last that has labels."""
    judged = [at for at, period in enumerate(result.periods) if period.status]
    return bool(judged) and not any(period.n_labelled for period in result.periods[judged[-1] :])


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
        others = {design: True for design in designs if design != "follow_up"}
        refuse_options("a rule that has a horizon", **others)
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


def _options_of_outputs(
    rule: Rule, outputs: Sequence[MonitoredOutput], options: Options
) -> list[Options]:
    if scoped := options.scoped("each", "gap"):
        raise InputError(
            f"monitor takes all segments together, so it cannot check {scoped[0].text}. "
            "Use evaluate on labelled rows, or monitor each segment's rows apart."
        )
    if not options.n_resamples:
        raise InputError(Message("monitor needs resamples. Leave out {n_resamples:0}."))
    if len(outputs[0].classes) > MAX_CLASSES:
        raise InputError(f"monitor takes at most {MAX_CLASSES} classes. Merge some.")
    if rule._task != "multilabel":
        return [options]
    return options.for_labels([str(each.output.subject) for each in outputs])
