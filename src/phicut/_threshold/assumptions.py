"""Stopping where the rows contradict what a rule or a curve assumes of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from phicut._data.judging import DECISIONS
from phicut._data.sample import Sample
from phicut._errors import InputError, listed, warn
from phicut._label_sets import LabelSet, check_negative, members_of
from phicut._labels import Codes, Label, loose_key, segment_name
from phicut._messages import Message, quoted
from phicut._report import phrases
from phicut._results.cautions import direction_warnings
from phicut._rules.base import Rule
from phicut._search.cells import Cells
from phicut._stats.candidates import quantile_cells
from phicut._stats.options import Options
from phicut._stats.shape import Turn, clearly_backwards, confirmed_within, turn_of

OTHER_CLASS = Message("If the other class is the one to flag, name it with {pos_label}.")
_FEWEST_FOR_A_TURN = 10  # rows of each class, with fewer than which none can be shown


def check_direction(
    sample: Sample, options: Options, otherwise: str = OTHER_CLASS
) -> tuple[str, ...]:
    """Stop if no direction was given, and the usual one is clearly wrong. Warn if it seems so."""
    if _is_backwards(sample, options, 1):
        column = sample.rule_template.score_column
        whose = "scores" if column is None else f"values of {quoted(column)}"
        raise _backwards_error(sample.rule_template.positive, whose, "lower", otherwise)
    return direction_warnings(sample, options)


def check_directions(samples: Mapping[str, Sample], each: Mapping[str, Options]) -> None:
    """The same for rival scores. ``each`` has the options of those that are to be tuned."""
    if names := [n for n, own in each.items() if _is_backwards(samples[n], own, len(each))]:
        given = {name: own.direction for name, own in each.items() if own.direction}
        remedy = given | dict.fromkeys(names, "lower")
        positive = samples[names[0]].rule_template.positive
        raise _backwards_error(positive, f"values of {listed(names)}", remedy, OTHER_CLASS)


def _backwards_error(positive: Label, whose: str, direction: object, otherwise: str) -> InputError:
    template = (
        "Rows of the positive class, {0!r}, clearly have lower {1}, but higher ones are flagged "
        "unless a direction is given. If low scores point to {0!r}, give {direction:{2!r}}. {3}"
    )
    return InputError(Message(template, positive, whose, direction, otherwise))


def _is_backwards(sample: Sample, options: Options, n_tests: int) -> bool:
    unasked = options.direction is None
    return unasked and clearly_backwards(sample, options, n_tests)


def check_classes(rule: Rule, sample: Sample, options: Options) -> tuple[str, ...]:
    """Warn of a negative class that is not the rule's, or stop if it looks like the positive."""
    (negative, positive), found = rule._classes, sample.rule_template.negative
    if loose_key(found) == loose_key(negative) or Codes([negative]).find(found) is not None:
        return ()
    if isinstance(negative, LabelSet):
        for label in members_of(found) if sample.sizes[0] else ():
            check_negative(label, rule._classes)
        return ()
    told = f"The rule's negative class is {quoted(negative)}, but these rows have {quoted(found)}"
    direction = rule._cuts[0].direction if rule._cuts else "higher"
    ranked = sample if rule._cuts else sample.rescored(sample.extra_columns[DECISIONS])
    if clearly_backwards(ranked, replace(options, direction=direction)):
        raise InputError(
            f"{told}, and those are the ones whose scores point to {quoted(positive)}. The labels "
            f"seem to be coded in another way: write them as {quoted(positive)} for the class to "
            f"flag and {quoted(negative)} for the other."
        )
    return warn(f"{told}, which was taken for it.")


def check_monotone(sample: Sample, cells: Cells, *, only_at_ends: bool = False) -> None:
    """Stop if no monotone curve fits these cells of the sample, or those of one of its segments.

    A rule, unlike a risk, is of use in spite of a turn, unless that leaves out a whole end.
    """
    for where, turn in _turns(sample, cells):
        if turn.at_both_ends or not only_at_ends:
            column = sample.rule_template.score_column
            raise InputError(
                f"No monotone curve fits {'these scores' if column is None else repr(column)}"
                f"{where}: {_described(turn, sample)}. {_remedy(turn)}"
            )


def turn_warnings(sample: Sample, cells: Cells) -> tuple[str, ...]:
    for where, turn in _turns(sample, cells):
        if turn.at_both_ends:
            missed = "misses the other end" if turn.dips else "cannot leave out the other end"
            return (
                f"Risk is {'high' if turn.dips else 'low'} at both ends of the score{where}, and "
                f"one cut {missed}: {_described(turn, sample)}. {_remedy(turn)}",
            )
    return ()


def _turns(sample: Sample, cells: Cells) -> Iterable[tuple[str, Turn]]:
    """Each turn, after the words that say where it is."""
    parts, turn = sample.segments or {}, turn_of(cells, sample)
    if turn is not None and (not parts or confirmed_within(turn, parts.values())):
        yield "", turn
    for value, part in parts.items():
        if part.sizes.min() >= _FEWEST_FOR_A_TURN:
            own = quantile_cells(part.source, part.sizes.sum())
            if (turn := turn_of(own, part)) is not None:
                yield f" in the segment {quoted(segment_name(value))}", turn


def _described(turn: Turn, sample: Sample) -> str:
    low, middle, high = (f"{100 * risk:.3g}%" for risk in turn.risks)
    first, last = (phrases.figure(float(start)) for start in turn.starts)
    return (
        f"the share of rows that are {quoted(sample.rule_template.positive)} is {low} below "
        f"{first}, {middle} from there to {last}, and {high} beyond"
    )


def _remedy(turn: Turn) -> str:
    if not turn.at_both_ends:
        return "If the rows mix sites or markets, separate them, or else fit a model that can bend."
    centre = phrases.figure(sum(float(start) / 2 for start in turn.starts))
    return f"Use the score's distance from {centre} instead, or fit a model that can bend."
