"""Follow-up times that would give the outcome away, as a calendar or as a feature."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import rankdata

from phicut._arrays import Array
from phicut._errors import InputError, counted
from phicut._estimator.follow_up import TrainingFollowUp
from phicut._messages import Message

_NAMED_FOLLOW_UP = re.compile(
    r"follow|surv|lenfol|duration|tenure|lifetime|"
    r"(^|_)(fu|os|rfs|dfs|pfs|efs|dss|tte|ttp)_?(time|days|months|years|$)|"
    r"(time|days|weeks|months|years)_?(to|until)(_|event|death)"
)
_NAMED_LENGTH = re.compile(r"time(?!_?(stamp|step|index))|days|weeks|months|years|^t$")
_NAMED_CALENDAR = re.compile(r"date|calendar|epoch|stamp|step|period|index|since|entry|start")
_FEWEST_TIMES = 10  # that differ, with fewer of which a column may match by chance
_SURE = 4  # standard errors


def check_calendar(name: str, times: Array, y: Array, positive: Any) -> None:
    """Stop where these numbers are plainly lengths of follow-up, which an event cuts short.

    A prevalence may drift along a calendar too, so the name must agree with the rows. The less it
    says, the more they must.
    """
    words = re.sub(r"\W+|(?<=[a-z])(?=[A-Z])", "_", name).casefold()
    named = bool(_NAMED_FOLLOW_UP.search(words))
    if _NAMED_CALENDAR.search(words) or not (named or _NAMED_LENGTH.search(words)):
        return
    if y.ndim > 1 or not 0 <= times.min() < times.max() / 4:  # years and clocks are far from 0
        return
    classes, sizes = np.unique(y, return_counts=True)
    events = [positive] if len(classes) == 2 else np.delete(classes, sizes.argmax())
    ranks, earliest = rankdata(times), times <= np.quantile(times, 0.25)
    # A log is written in order of its calendar, and a counter leaves no gaps.
    steps = np.diff(times)
    is_log = (steps >= 0).all() or (steps <= 0).all() or (np.diff(np.unique(times)) == 1).all()
    for event in (y == each for each in events):
        # The chance that a row with the event has the shorter time, and its error if none does.
        shorter = 0.5 + (ranks[~event].mean() - ranks[event].mean()) / len(y)
        error = np.sqrt(len(y) / (12 * event.sum() * (~event).sum()))
        plain = shorter > 0.8 or (shorter > 0.65 and not is_log and event[earliest].mean() > 0.6)
        if shorter - 0.5 > _SURE * error and (plain or (named and shorter > 0.55)):
            template = (
                "{time} takes the date on which each row arose, and {!r} looks like the length of "
                "its follow-up: the label is {!r} in {:.0%} of the quarter that is shortest, "
                "and in {:.0%} of the rest. For the risk of an event by some time, give it as "
                "{follow_up}, with {horizon} and {model:logistic}. If it is a calendar, call the "
                "column 'date'."
            )
            shares = event[earliest].mean(), event[~earliest].mean()
            raise InputError(Message(template, name, y[event].tolist()[0], *shares))


def check_features(X: Any, names: Sequence[str], follow_up: TrainingFollowUp) -> None:
    """Stop at a feature that is the follow-up in another unit, or that of another outcome."""
    if not isinstance(X, pl.DataFrame):
        return
    times, event = follow_up.times, follow_up.event
    for name, column in zip(names, X, strict=True):
        if not column.dtype.is_numeric():
            continue
        values = column.cast(pl.Float64).to_numpy()
        same, seen = values == times, event & ~np.isnan(values)
        if same.mean() > 0.25 and len(np.unique(times[same])) >= _FEWEST_TIMES:
            cause = f"equals the follow-up in {counted(same.sum(), 'row')}"
        elif _rise_together(values[seen], times[seen]) or _rise_together(values, times):
            cause = "rises with the follow-up"
        else:
            continue
        template = (
            "Column {!r} {}, so it is not known when a row starts, and would give the outcome "
            "away. Leave it out with {ignore}, and so too any other column that was recorded "
            "later, such as the status of another outcome."
        )
        raise InputError(Message(template, name, cause))


def _rise_together(first: Array, second: Array) -> bool:
    if min(len(np.unique(first)), len(np.unique(second))) < _FEWEST_TIMES:
        return False
    return bool(np.corrcoef(rankdata(first), rankdata(second))[0, 1] > 0.98)
