"""From checked rows with missing or censored labels to their `Labelling`."""

import numpy as np

from phicut._arrays import Array
from phicut._data.rows import LABELLED, Rows
from phicut._data.segments import rows_by_segment
from phicut._errors import InputError, counted
from phicut._messages import Message
from phicut._stats.design import StudyDesign
from phicut._stats.labelling import Labelling

_FEWEST_AT_RISK = 10  # rows at the horizon, on fewer of which the estimate rests too heavily
_MISFIT = 5  # standard errors, between the labels that the chances expect and those that came


def labelling_of(rows: Rows, design: StudyDesign) -> Labelling | None:
    """None if every row has a label, and was sure to. ``rows`` are inspected ones."""
    extra, positive = rows.extra_columns, np.asarray(rows.labels[0])
    known, times = extra.get(LABELLED), extra.get("follow_up")
    if times is not None:
        assert design.horizon is not None
        positive = positive & (times <= design.horizon)
        known = positive | (times >= design.horizon)
    if known is None or (known.all() and not {"follow_up", "label_chance"} & extra.keys()):
        return None
    mass = np.ones(len(known)) if rows.weights is None else rows.weights.astype(np.float64)
    segments = np.zeros(len(known), np.intp)
    for at, own in enumerate(rows_by_segment(extra["by"]).values() if "by" in extra else ()):
        segments[own] = at
    labelling = Labelling(
        known,
        positive & known,
        mass,
        mass if design.counts_rows else np.ones(len(known)),
        tuple(np.asarray(scores) for scores in rows.scores),
        segments,
        extra.get("label_chance"),
        times,
        design.horizon,
    )
    if times is not None and not known.all():
        _check_horizon(labelling, times)
    elif labelling.chances is not None:
        _check_chances(labelling, labelling.chances, rows.origin.called("label_chance"))
    return labelling


def _check_horizon(labelling: Labelling, times: Array) -> None:
    order = np.argsort(-times)
    reach = times[order][np.cumsum(labelling.rows[order]) >= _FEWEST_AT_RISK]
    if not len(reach) or reach[0] < labelling.horizon:
        template = (
            "The horizon of {:g} is reached by {}, too few to estimate the risk by then. {} "
            "Check that {horizon!s} is in the unit of {follow_up!s}."
        )
        reached = counted(labelling.rows[times >= labelling.horizon].sum(), "row")
        latest = (
            f"The latest that {_FEWEST_AT_RISK} rows reach is {reach[0]:g}."
            if len(reach)
            else "Add rows."
        )
        raise InputError(Message(template, labelling.horizon, reached, latest))


def _check_chances(labelling: Labelling, chances: Array, called: str) -> None:
    if impossible := np.count_nonzero(labelling.known & (chances == 0)):
        rows = counted(int(impossible), "labelled row")
        raise InputError(f"{called} is 0 in {rows}. Give every row its true chance of a label.")
    if labelling.known.all():  # then these are the labelled rows alone
        return
    expected, found = labelling.rows @ chances, labelling.rows @ labelling.known
    if abs(found - expected) > _MISFIT * np.sqrt(labelling.rows @ (chances * (1 - chances)) + 1):
        template = (
            "{} expects about {:,.0f} labels on these rows, and they have {:,.0f}. Give every row, "
            "labelled or not, with its true chance. If the score alone decided which have a label, "
            "give {partial_labels:True} instead."
        )
        raise InputError(Message(template, called, expected, found))
