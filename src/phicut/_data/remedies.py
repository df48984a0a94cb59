"""Which options about missing labels go together, and what to say of a label that is missing."""

from collections.abc import Collection

from phicut._data.request import Columns
from phicut._errors import InputError, refuse_options
from phicut._messages import Message, joined, option
from phicut._stats.options import Options

DESIGNS = "partial_labels", "label_chance", "follow_up"

# Each under the option, or the function, that it needs.
_IF_PARTIAL = {
    "partial_labels": (
        "If only some rows were labelled, give {partial_labels:True} where the score alone "
        "decided which, or else each row's chance with {label_chance}."
    ),
    "only_chance": "If only some rows were labelled, give each row's chance with {label_chance}.",
    "tune": (
        "If only some rows were labelled, or follow-up has not finished, use tune, which takes "
        "{partial_labels:True}, {label_chance} and {follow_up}."
    ),
}
_IF_LATE = {
    "labels": "If the labels came later, in another file, give {labels} and {id}.",
    "unlisted_negative": "If the rows that no file lists are negative, give {unlisted_negative}.",
}
_IF_CENSORED = (
    "If follow-up has not finished, label each row with its status when last seen, and give "
    "{follow_up} and {horizon}."
)
ALL_LABELLED = Message(
    "Every row has a label, so {partial_labels:True} has nothing to allow for. Give the rows that "
    "nobody checked too, with an empty label, and not 0. If all were checked, leave the option out."
)


def designs_given(columns: Columns, options: Options) -> list[str]:
    given = {*columns.extra_columns, *(["partial_labels"] if options.partial_labels else [])}
    return [name for name in DESIGNS if name in given]


def check_designs(given: list[str], lacked: Collection[str], task: str) -> None:
    """Refuse those that the task lacks, and any two together."""
    if given == ["partial_labels"] and "partial_labels" in lacked and "label_chance" not in lacked:
        template = (
            "{partial_labels} cannot be used with {}. Give each row's chance of a label with "
            "{label_chance} instead."
        )
        raise InputError(Message(template, task))
    refuse_options(task, **{name: name in lacked for name in given})
    if len(given) > 1:
        refuse_options(option(given[1]), **{given[0]: True})


def if_unlabelled(offered: Collection[str]) -> str:
    """The causes of a missing label that the caller has a remedy for, each with its remedy."""
    told = [text for name, text in _IF_PARTIAL.items() if name in offered]
    late = [text for name, text in _IF_LATE.items() if name in offered]
    if told and not late:
        late = ["If the labels come later, join them to the scores first."]
    told += late
    if "follow_up" in offered:
        told.append(_IF_CENSORED)
    return joined(" ", map(Message, told))
