"""From an audit to the two classes, or to the error that names what is wrong."""

from phicut._data.audit import MAX_CLASSES, Audit, Seen
from phicut._data.rows import Origin
from phicut._errors import InputError, counted, excerpt, listed
from phicut._label_sets import LabelSet, merged_classes
from phicut._labels import Label
from phicut._messages import Message

CONVENTIONS: list[set[Label]] = [{0, 1}, {-1, 1}, {"no", "yes"}, {"negative", "positive"}]
OPPOSITES: dict[Label, Label] = {0: 1, 1: 0, -1: 1, "no": "yes", "yes": "no"}
OPPOSITES |= {"negative": "positive", "positive": "negative"}


def raise_faults(audit: Audit, origin: Origin, *, labelled: bool = True) -> None:
    apart = audit.filled - {(False, False)} == {(True, False), (False, True)}
    if labelled and apart and not audit.labels:
        template = (
            "{} and {} are never filled on one row, as when visits are exported below their "
            "patient. Copy each label to the rows of its scores, and remove the rows with no "
            "score. If a patient then has several rows, name their column with {groups}."
        )
        score = origin.called("scores")
        raise InputError(Message(template, origin.called("labels"), score[0].lower() + score[1:]))
    if audit.faults:
        fault = min(audit.faults, key=lambda fault: fault.rank)
        rows, first, _ = audit.faults[fault]
        told = fault.column, fault.cause, counted(rows, "row"), origin.locate(first)
        remedy = fault.remedy or origin.dropping
        if fault.missing and fault.role == "labels" and origin.policy.if_unlabelled:
            template = "{} Labels that are missing at random need none of that. {}"
            remedy = Message(template, origin.policy.if_unlabelled, remedy)
        raise InputError(Message("{} is {} in {}, first at {}. {}", *told, remedy))
    if labelled and not audit.labels and origin.policy.keeps_unlabelled:
        raise InputError(f"{origin.called('labels')} holds no label. Label rows of both classes.")
    if labelled and not audit.labels:
        cause = "complete rows" if audit.dropped else "rows, or none with a weight above zero"
        raise InputError(f"There are no {cause}. Give rows of both classes.")


def two_classes(audit: Audit, origin: Origin) -> tuple[Label, Label]:
    """Return the negative label and the positive one."""
    raise_faults(audit, origin)
    policy, column = origin.policy, origin.called("labels")
    commonest = _commonest(audit)
    if isinstance(policy.pos_label, LabelSet):
        labels = [seen.label for seen in commonest]
        return merged_classes(labels, policy.pos_label, column, judging=policy.judging)
    found = listed([seen.label for seen in commonest])
    if len(commonest) == 1 and policy.keeps_unlabelled:
        raise InputError(
            f"{column} is {found} in every labelled row, so those cannot stand for the rest. If "
            "only that class is ever recorded, give the other class to the rows that have none. "
            "Otherwise label more rows."
        )
    if len(commonest) == 1 and policy.judging:
        return _with_the_absent_class(commonest[0].label, origin)
    if len(commonest) == 1:
        raise InputError(
            f"{column} has only one class, {found}, in {counted(commonest[0].rows, 'row')}. "
            "Give rows of both classes, with weights above 0."
        )
    if len(commonest) > 2:
        many = len(commonest)
        cause = (
            f"{column} has {f'over {MAX_CLASSES:,}' if many > MAX_CLASSES else many} "
            f"classes ({found}), and one score can separate two. {_third(audit, origin)} "
            "Correct or merge the labels, or give one score column a class."
        )
        raise InputError(Message("{} If several are positive, name each with {pos_label}.", cause))
    negative, positive = sorted(audit.labels, key=policy.is_positive)
    if policy.pos_label is not None and not policy.is_positive(positive):
        raise InputError(
            f"{column} holds {found}, and not the positive class "
            f"{excerpt(policy.pos_label)}. The two must be spelled alike."
        )
    known = CONVENTIONS if policy.typed_by_hand else CONVENTIONS[:2]  # words only in a file
    if policy.pos_label is None and {negative, positive} not in known:
        raise _which_is_positive(origin, found)
    return audit.labels[negative].label, audit.labels[positive].label


def more_classes(audit: Audit, origin: Origin) -> str:
    """For a refusal that may be due to a dirty cell among two classes."""
    found = listed([seen.label for seen in _commonest(audit)])
    return (
        f"{origin.called('labels')} holds {found}. {_third(audit, origin)} "
        "If there should be two classes, correct or merge the labels instead."
    )


def _commonest(audit: Audit) -> list[Seen]:
    return sorted(audit.labels.values(), key=lambda seen: (-seen.rows, seen.first))


def _third(audit: Audit, origin: Origin) -> str:
    third = _commonest(audit)[2]
    where = origin.locate(third.first)
    return f"{excerpt(third.label)} is in {counted(third.rows, 'row')}, first at {where}."


def _which_is_positive(origin: Origin, found: str) -> InputError:
    template = "{} holds {}. Say which is the positive class with {pos_label}."
    return InputError(Message(template, origin.called("labels"), found))


def _with_the_absent_class(label: Label, origin: Origin) -> tuple[Label, Label]:
    """The absent class is None if nothing names it."""
    policy = origin.policy
    key = policy.key(label)
    if policy.is_positive(key):
        return OPPOSITES.get(key), label
    if policy.pos_label is None and key not in OPPOSITES:
        raise _which_is_positive(origin, repr(label))
    return label, OPPOSITES[key] if policy.pos_label is None else policy.pos_label
