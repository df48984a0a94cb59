"""How each row's follow-up ended: in the event, or in censoring."""

import re

from phicut._data.audit import Audit
from phicut._data.faults import OPPOSITES, raise_faults
from phicut._data.rows import Origin
from phicut._errors import InputError, counted, excerpt, listed
from phicut._label_sets import LabelSet
from phicut._labels import Label, loose_key
from phicut._messages import Message

NO_EVENT = "no event"
_MEAN_NO_EVENT = 0, "no", "negative"
_MOST_STATUSES = 20
_NAMED_CENSORED = re.compile(r"(?i)(^|[\W_])(cens(ou?r(ed|ing|ship)?)?|cnsr)($|[\W_])")


def status_classes(audit: Audit, origin: Origin) -> tuple[Label, Label]:
    """What to call a row with no event by the horizon, and a row with one."""
    raise_faults(audit, origin)
    policy, column = origin.policy, origin.called("labels")
    statuses = {key: seen.label for key, seen in audit.labels.items()}
    events = [key for key in statuses if policy.is_positive(key)]
    others = [key for key in statuses if key not in events]
    found = f"{column} holds {listed(statuses.values())}"
    if len(statuses) > _MOST_STATUSES and not any(isinstance(key, str) for key in statuses):
        template = (
            "{}, which are too many for statuses. The label says whether a row had the event, and "
            "{follow_up} says when. Check that the two are not swapped."
        )
        raise InputError(Message(template, found))
    if not events and all(policy.is_censoring(key) or key in _MEAN_NO_EVENT for key in others):
        raise InputError(f"{found}, so no row has an event. Give rows that have one too.")
    if not events and policy.pos_label is not None:
        wanted = excerpt(policy.pos_label)
        raise InputError(f"{found}, and not the event {wanted}. The two must be spelled alike.")
    several = isinstance(policy.pos_label, LabelSet)
    if len(events) != 1 and not several:
        template = "{}. Say which is the event with {pos_label}, or name the rest with {censored}."
        raise InputError(Message(template, found))
    event = policy.pos_label if several else statuses[events[0]]
    unexplained = [k for k in others if not policy.is_censoring(k) and k not in _MEAN_NO_EVENT]
    if unexplained and len(others) > 1:
        raise _competing_error(found, event, unexplained, audit)
    if not policy.censored:
        _check_coding(found, event, others, origin)
    return _without_event([statuses[key] for key in others], event), event


def _competing_error(found: str, event: Label, keys: list[Label], audit: Audit) -> InputError:
    template = (
        "{}, and {} is taken for the event ({pos_label}). Another status, {} in {}, may be a "
        "competing risk, which rules the event out. phicut does not estimate competing risks, and "
        "to take one for censoring overstates the event's risk. If it only ends the follow-up, "
        "name each such status with {censored}. To count it as an event, name it with {pos_label} "
        "too."
    )
    others = [audit.labels[key] for key in keys]
    rows = counted(sum(seen.rows for seen in others), "row")
    named = listed(seen.label for seen in others)
    return InputError(Message(template, found, excerpt(event), named, rows))


def _check_coding(found: str, event: Label, others: list[Label], origin: Origin) -> None:
    """Stop where 1 is as likely to mean censoring as to mean the event."""
    if loose_key(event) not in (1, "yes") or not others:
        return
    if others == [2]:
        cause = "In R's coding 1 is censored and 2 is the event"
    elif _NAMED_CENSORED.search(origin.name("labels") or ""):
        cause = "By its name, it may mark the censored rows and not the events"
    else:
        return
    template = "{}. {}. Say which of the two means censored with {censored}."
    raise InputError(Message(template, found, cause))


def _without_event(others: list[Label], event: Label) -> Label:
    """A status such as "lost" says how a follow-up ended, and is nothing to predict."""
    if isinstance(event, str):
        usual = (other for other in others if loose_key(other) in _MEAN_NO_EVENT)
        return next(usual, NO_EVENT)
    if codes := [other for other in others if isinstance(other, int | float)]:
        return min(codes, key=abs)
    return not event if isinstance(event, bool) else OPPOSITES.get(event, 0)
