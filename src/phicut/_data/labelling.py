"""From checked rows with missing or censored labels to their `Labelling`."""

import decimal
import math
from dataclasses import replace

import numpy as np

from phicut._arrays import Array
from phicut._data.rows import BIN_ROWS, LABELLED, NO_POSITION, POSITION, UNASKED, Coded, Rows
from phicut._data.segments import rows_by_segment
from phicut._errors import InputError, counted
from phicut._messages import Message
from phicut._stats.design import StudyDesign
from phicut._stats.horizon import Horizon
from phicut._stats.labelling import Labelling
from phicut._stats.sampling import Asked, Draw, as_floats

_FEWEST_AT_RISK = 10  # rows at the horizon, on fewer of which the estimate rests too heavily
_DAYS_A_YEAR, _FEW_EVENTS = 365, 0.05  # the second as a share of all the events
_MISFIT = 5  # standard errors, between the labels that the chances expect and those that came


def labelling_of(rows: Rows, design: StudyDesign) -> Labelling | None:
    """None if every row has a label, and was sure to. ``rows`` are inspected ones."""
    extra, positive = rows.extra_columns, np.asarray(rows.labels[0])
    known, times = extra.get(LABELLED), extra.get("follow_up")
    if times is not None:
        assert design.horizon is not None
        _check_outcomes(positive, times, design.horizon)
        positive = positive & (times <= design.horizon)
        known = positive | (times >= design.horizon)
    if known is None or (known.all() and not {"follow_up", "label_chance"} & extra.keys()):
        return None
    mass = np.ones(len(known)) if rows.weights is None else rows.weights.astype(np.float64)
    mass = extra.get(BIN_ROWS, mass)
    labelling = Labelling(
        known,
        positive & known,
        mass,
        mass if design.counts_rows else np.ones(len(known)),
        tuple(np.asarray(scores) for scores in rows.scores),
        numbered_segments(extra.get("by"), len(known)),
        extra.get("label_chance"),
        times,
        len(known) / (design.n_groups or len(known)),
    )
    if (draw := rows.origin.draw) is not None:
        numbers, unasked = draw.numbers(extra[POSITION]), int(extra[UNASKED].sum())
        numbers[extra[POSITION] == NO_POSITION] = 1  # no row of a bin was asked for
        check_blanks(draw, asked_of(rows, known, labelling.positive))
        own = np.ones(len(known))
        if not known.all():
            own = chances_to_weigh_by(rows, known, labelling.positive)
        return replace(labelling, draw=draw, numbers=numbers, own_chances=own, unasked=unasked)
    if times is not None and design.horizon is not None and not known.all():
        _check_horizon(labelling.rows, times, design.horizon)
    elif labelling.chances is not None:
        check_chances(labelling, labelling.chances, rows.origin.called("label_chance"))
    return labelling


def check_blanks(draw: Draw, asked: Asked) -> None:
    """Stop if the skipped rows could move the rarer class's count by more than its own noise."""
    positives = np.count_nonzero(asked.positive)
    rarer = min(positives, np.count_nonzero(asked.known) - positives)
    if (skipped := asked.skipped(draw)) > (most := math.isqrt(rarer) + 1):
        raise InputError(
            f"The labels skip {counted(skipped, 'row')} that sample asked for, and skipped rows "
            "tend to be the hard ones, so the figures would flatter the rule. Label them as best "
            f"you can, until at most {most:,} {'is' if most == 1 else 'are'} left."
        )


def asked_of(rows: Rows, known: Array, positive: Array) -> Asked:
    """Those that `sample` drew, with whichever of their scores gives the chances that they have."""
    draw, positions = rows.origin.draw, rows.extra_columns[POSITION]
    chances = rows.extra_columns["label_chance"]
    assert draw is not None
    at = np.flatnonzero(rows.asked)
    each = [as_floats(own[at]) for own in rows.scores]
    scores = next((own for own in each if np.array_equal(draw.chance(own), chances[at])), each[0])
    return Asked(positions[at], scores, known[at], positive[at])


def chances_to_weigh_by(rows: Rows, known: Array, positive: Array) -> Array:
    """Of rows that `sample` drew, by whichever of their scores gives the chances that they have."""
    draw, chances = rows.origin.draw, np.array(rows.extra_columns["label_chance"])
    assert draw is not None
    for scores in (own[known] for own in rows.scores):
        if np.array_equal(draw.chance(scores), chances[known]):
            positions = rows.extra_columns[POSITION][known]
            chances[known] = draw.chances_without_own_label(positions, scores, positive[known])
            break
    return chances


def numbered_segments(by: Coded | None, size: int) -> Array:
    segments = np.zeros(size, np.intp)
    for at, own in enumerate(() if by is None else rows_by_segment(by).values()):
        segments[own] = at
    return segments


def _check_outcomes(event: Array, times: Array, horizon: Horizon) -> None:
    """Both classes need a row that is known to be of them."""
    early = event & (times <= horizon)
    first, last = (_shown(own, horizon, decimal.ROUND_FLOOR) for own in (times.min(), times.max()))
    span = f"The follow-up runs from {first} to {last}."
    if not early.any():
        soonest = _shown(times[event].min(), horizon, decimal.ROUND_CEILING)
        template = "No row has an event by the horizon of {}: the first is at {}. {} {}"
        remedy = _remedy("a later", horizon)
        raise InputError(Message(template, str(horizon), soonest, span, remedy))
    if not (~early & (times >= horizon)).any():
        template = "No row reaches the horizon of {} without an event. {} {}"
        raise InputError(Message(template, str(horizon), span, _remedy("an earlier", horizon)))
    could_be_years = horizon.unit is None and times.max() >= _DAYS_A_YEAR * horizon
    if could_be_years and early.sum() < _FEW_EVENTS * event.sum():
        template = (
            "Only {:,} of the {:,} events come by the horizon of {}, so it may be in years where "
            "the follow-up is in days. {} Give {horizon!s} in the unit of the follow-up. If it is "
            "meant, give {horizon:'{}d'}, and have the word days in that column's name or cells."
        )
        counts = int(early.sum()), int(event.sum())
        raise InputError(Message(template, *counts, str(horizon), span, str(horizon)))


def _check_horizon(rows: Array, times: Array, horizon: Horizon) -> None:
    if (reached := rows[times >= horizon].sum()) >= _FEWEST_AT_RISK:
        return
    order = np.argsort(-times)
    reach = times[order][np.cumsum(rows[order]) >= _FEWEST_AT_RISK]
    remedy = "Add rows."
    if len(reach):
        latest = _shown(reach[0], horizon, decimal.ROUND_FLOOR)
        template = "The latest that {} rows reach is {}. {}"
        remedy = Message(template, _FEWEST_AT_RISK, latest, _remedy("an earlier", horizon))
    template = "The horizon of {} is reached by {}, too few to estimate the risk by then. {}"
    raise InputError(Message(template, str(horizon), counted(reached, "row"), remedy))


def _shown(time: float, horizon: Horizon, rounding: str) -> str:
    """Rounded to the side on which it will do for a horizon."""
    rounded = decimal.Context(6, rounding).create_decimal(str(time))
    return str(Horizon(float(rounded), horizon.unit))


def _remedy(other: str, horizon: Horizon) -> str:
    check = "" if horizon.unit else ", and check that it is in the unit of the follow-up"
    return Message("Give {} {horizon!s}{}.", other, check)


def check_chances(
    labelling: Labelling, chances: Array, called: str, *, pending: bool = False
) -> None:
    """If labels are ``pending``, these are all the rows, and fewer than expected may have one."""
    if impossible := np.count_nonzero(labelling.known & (chances == 0)):
        rows = counted(int(impossible), "labelled row")
        raise InputError(f"{called} is 0 in {rows}. Give every row its true chance of a label.")
    if labelling.known.all() and not pending:  # then these are the labelled rows alone
        return
    expected, found = labelling.rows @ chances, labelling.rows @ labelling.known
    excess = found - expected if pending else abs(found - expected)
    if excess > _MISFIT * np.sqrt(labelling.rows @ (chances * (1 - chances)) + 1):
        template = (
            "{} expects about {:,.0f} labels on these rows, and they have {:,.0f}. Give every row, "
            "labelled or not, with its true chance. If the score alone decided which have a label, "
            "give {partial_labels:True} instead."
        )
        raise InputError(Message(template, called, expected, found))
