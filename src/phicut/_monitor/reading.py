"""Reading the reference, or recalling its summary, and counting the new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from phicut._data.dropping import check_dropped
from phicut._data.labelling import check_blanks
from phicut._data.periods import in_order
from phicut._data.request import Columns, draw_in, each_name
from phicut._data.rows import Origin
from phicut._data.sample import check_several_groups
from phicut._data.written import on_decisions
from phicut._errors import InputError
from phicut._labels import Label
from phicut._messages import Message, option, quoted
from phicut._monitor.aim import MonitoredAim
from phicut._monitor.counting import Collecting, Counted, Counting, labelled_rows
from phicut._monitor.inputs import Input, open_input
from phicut._monitor.reference import Reference
from phicut._monitor.repeats import check_given_once
from phicut._results.labelling import on_unasked
from phicut._results.recalling import needs_follow_up
from phicut._rules.base import Rule
from phicut._rules.memory import TunedFor
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._rules.scale import Extent
from phicut._stats.digest import Digest, LabelledRows, draw_digest
from phicut._stats.options import Options
from phicut._stats.sampling import Asked
from phicut.metrics._constraints import parse_with_labels

NEEDS_A_REFERENCE = (
    "This rule carries no summary of the rows that tuned it. Give labelled rows from when it worked"
)


def stored_references(rule: Rule) -> tuple[list[Reference], list[list[Label]], Columns]:
    """As `read_reference`, from the summary that the rule carries."""
    outputs = monitored_outputs(rule)
    references = [own for at in range(len(outputs)) if (own := Reference.stored(rule, at))]
    if len(references) < len(outputs):
        raise InputError(f"{NEEDS_A_REFERENCE}, as y_true and y_score or as data=.")
    return references, [list(output.classes) for output in outputs], Columns(None, None)


def read_reference(
    given: Input, options: Options, notes: list[str]
) -> tuple[list[Reference], list[list[Label]], Columns]:
    """For each output, its reference and its classes as those rows spell them; and the columns."""
    references, classes = [], []
    with open_input(given, notes) as opened:
        kept = opened.run(Collecting(on_decisions(given.rule), options.design))
        titles = ["The reference's score"] * len(on_decisions(given.rule)._needs.subjects)
        check_dropped(kept.audit.scores, Origin(titles={"scores": titles}), options.design)
        notes += _checked_scales(given, opened.names, kept.extents)
        outputs, columns = monitored_outputs(given.rule), each_name(opened.names.labels)
        for at, output in enumerate(outputs):
            subject = output.output.subject
            column = str(subject) if subject in columns else columns[min(at, len(columns) - 1)]
            rows, spelled = labelled_rows([batch[at] for batch in kept.batches], output, column)
            whose = "The reference" if subject is None else f"The reference for {quoted(column)}"
            check_several_groups(rows.design.groups, whose)
            shape = len(output.output.outcomes), len(spelled)
            references.append(Reference.of(rows, *shape, output.sign))
            classes.append(spelled)
        opened.header.dropped = kept.audit.dropped
    return references, classes, opened.names


def count_new_rows(
    new: Input,
    aim: MonitoredAim,
    references: Sequence[Reference],
    classes: Sequence[Sequence[Label]],
    notes: list[str],
) -> tuple[list[dict[Label, Counted]], list[Label], Columns, Digest]:
    """Each output's counts by period, the periods in order, the columns read, and their digest."""
    rule, tuned_for = new.rule, aim.tuned_for or TunedFor("mcc")
    with open_input(new, notes) as opened:
        names = opened.names
        period, has_labels = names.extra_columns.get("period"), names.labels is not None
        for role in ("label_chance", "follow_up"):
            if role in names.extra_columns and not has_labels:
                template = "{} describes labels, and the new rows have none."
                raise InputError(Message(template, option(role)))
        if has_labels and new.horizon is not None and "follow_up" not in names.extra_columns:
            raise needs_follow_up(tuned_for)
        design = replace(aim.options.design, horizon=new.horizon if has_labels else None)
        tallied = len(classes[0]) == 2 and (has_labels or _cuts_within_bins(rule, aim))
        binnings = [reference.binning for reference in references]
        counting = Counting(
            on_decisions(rule), design, binnings, classes, period, tallied, tuned_for.censored
        )
        counts = opened.run(counting)
        notes += _checked_scales(new, names, counts.extents)
        if (draw := draw_in(new.columns.extra_columns.get("label_chance"))) is not None:
            check_blanks(draw, Asked(*map(np.concatenate, zip(*counts.asked, strict=True))))
        check_given_once(counts.runs, opened.header.name)
        if counts.unasked:
            notes.append(on_unasked(counts.unasked))
        by_output = [
            {name: counted[at] for name, counted in counts.by_period.items()}
            for at in range(len(references))
        ]
        for output, by_period in zip(monitored_outputs(rule), by_output, strict=True):
            _check_some_rows(output, by_period, opened.header.name)
    periods = [] if period is None else in_order(counts.by_period, new.every, period, notes)
    digest = Digest() if counts.labelled is None else LabelledRows.digest(*counts.labelled)
    return by_output, periods, names, digest._replace(draw=draw_digest(draw))


def _cuts_within_bins(rule: Rule, aim: MonitoredAim) -> bool:
    """Whether a suggestion may need a cut that is none of the reference's edges.

    A limit on the flag rate may, since one bin can hold more of the new rows than it allows.
    """
    output = monitored_outputs(rule)[0]
    if aim.tuned_for is None or output.with_cut is None:
        return False
    limits = parse_with_labels(aim.options.constraints)
    has_budget = any(limit.metric.name == "flag_rate" for limit in limits)
    return has_budget or output.ranks is not None or aim.tuned_for.step is not None


def _checked_scales(given: Input, names: Columns, extents: Sequence[Extent]) -> list[str]:
    if given.model is not None and given.data is not None:
        return []
    try:
        warnings = given.rule._check_scales(extents, each_name(names.scores))
    except InputError as error:
        raise InputError(f"For {given.name}: {error}") from None
    return [Message("For {}: {}", given.name, warning) for warning in warnings]


def _check_some_rows(
    output: MonitoredOutput, by_period: Mapping[Label, Counted], source: str
) -> None:
    if any(counted.histogram.n_rows for counted in by_period.values()):
        return
    others = (f"a value of {quoted(name)}" for name in output.rule._needs.extra_columns.values())
    whose = "" if output.output.subject is None else f" for {quoted(output.output.subject)}"
    raise InputError(
        f"There is no row with {' and '.join(['a score', *others])}{whose} in {source}. "
        "Find out why, and give some."
    )
