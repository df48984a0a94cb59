"""Which columns that no option names `monitor` looks at, and the remedies that it has."""

from phicut._data.overlooked import Remedies, watched
from phicut._monitor.inputs import Input
from phicut._monitor.reference import Reference
from phicut._stats.options import Options

_NO_HORIZON = "The rule has no horizon, so tune it with that outcome's time as {follow_up}."


def with_watched_data(
    old: Input | None, new: Input, options: Options
) -> tuple[Input | None, Input]:
    follow_up = _NO_HORIZON if new.horizon is None else None
    if old is not None:
        marks = "Give a reference in which every row was checked."
        old = _watched(old, options, Remedies(follow_up=follow_up, marks=marks))
    # A customer who recurs over the periods is normal, and new rows are grouped as a reference is.
    people = None
    if old is None and "period" not in new.columns.extra_columns:
        stored = Reference.stored(new.rule, 0)
        if stored is not None and stored.stored_effects == (1, 1):
            people = "Give {!r} as {new_groups}."
    return old, _watched(new, options, Remedies(people, follow_up, "Leave their labels empty."))


def _watched(given: Input, options: Options, remedies: Remedies) -> Input:
    columns = given.columns
    if columns.labels is None:
        columns = columns._replace(labels=given.inherited.labels)
    if columns.scores is None and given.model is None:
        columns = columns._replace(scores=given.rule._needs.scores)
    return given._replace(data=watched(given.data, columns, options, given.rule, remedies))
