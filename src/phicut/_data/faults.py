"""From an audit to the two classes, or to the error that names what is wrong."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from phicut._arrays import index_of
from phicut._data.audit import MAX_CLASSES, Audit, Place, Policy, Seen
from phicut._errors import InputError, counted, excerpt, listed
from phicut._labels import Label
from phicut._messages import Message

CONVENTIONS: list[set[Label]] = [{0, 1}, {-1, 1}, {"no", "yes"}, {"negative", "positive"}]
OPPOSITES: dict[Label, Label] = {0: 1, 1: 0, -1: 1, "no": "yes", "yes": "no"}
OPPOSITES |= {"negative": "positive", "positive": "negative"}


@dataclass(frozen=True)
class Wording:
    """What messages call the columns, and how they point at a row."""

    label: str = "y_true"
    score: str = "y_score"
    weight: str = "sample_weight"
    group: str = "groups"
    segment: str = "by"
    locate: Callable[[Place], str] = lambda place: index_of(place[1])
    dropping: str = "Drop or fill those rows."

    def named(self, columns: Iterable[object]) -> dict[str, object]:
        """The data arguments, each under what it is called."""
        names = self.label, self.score, self.weight, self.group, self.segment
        return dict(zip(names, columns, strict=True))


def raise_faults(audit: Audit, wording: Wording) -> None:
    causes = {
        "missing score": (f"{wording.score} is NaN or missing", wording.dropping),
        "missing label": (f"{wording.label} is missing", wording.dropping),
        "missing weight": (f"{wording.weight} is NaN or missing", wording.dropping),
        "missing group": (f"{wording.group} is missing", wording.dropping),
        "negative weight": (f"{wording.weight} is negative", "Give weights of 0 or more."),
        "infinite weight": (f"{wording.weight} is infinite", "Give finite weights."),
    }
    for name, (cause, remedy) in causes.items():
        if seen := audit.faults.get(name):
            rows, where = counted(seen.rows, "row"), wording.locate(seen.first)
            raise InputError(Message("{} in {}, first at {}. {}", cause, rows, where, remedy))
    if not audit.labels:
        cause = "complete rows" if audit.dropped else "rows, or none with a weight above zero"
        raise InputError(f"There are no {cause}. Give rows of both classes.")


def two_classes(audit: Audit, policy: Policy, wording: Wording) -> tuple[Label, Label]:
    """Return the negative label and the positive one."""
    raise_faults(audit, wording)
    commonest = _commonest(audit)
    found = listed([seen.label for seen in commonest])
    if len(commonest) == 1 and policy.one_class_will_do:
        return _with_the_absent_class(commonest[0].label, policy, wording)
    if len(commonest) == 1:
        raise InputError(
            f"{wording.label} has only one class, {found}, in {counted(commonest[0].rows, 'row')}. "
            "Give rows of both classes, with weights above 0."
        )
    if len(commonest) > 2:
        many = len(commonest)
        raise InputError(
            f"{wording.label} has {f'over {MAX_CLASSES:,}' if many > MAX_CLASSES else many} "
            f"classes ({found}), and one score can separate two. {_third(audit, wording)} "
            "Correct or merge the labels, or give one score column a class."
        )
    negative, positive = sorted(audit.labels, key=policy.is_positive)
    if policy.pos_label is not None and not policy.is_positive(positive):
        raise InputError(
            f"{wording.label} holds {found}, and not the positive class "
            f"{excerpt(policy.pos_label)}. The two must be spelled alike."
        )
    known = CONVENTIONS if policy.typed_by_hand else CONVENTIONS[:2]  # words only in a file
    if policy.pos_label is None and {negative, positive} not in known:
        raise _which_is_positive(wording, found)
    return audit.labels[negative].label, audit.labels[positive].label


def more_classes(audit: Audit, wording: Wording) -> str:
    """For a refusal that may be due to a dirty cell among two classes."""
    found = listed([seen.label for seen in _commonest(audit)])
    return (
        f"{wording.label} holds {found}. {_third(audit, wording)} "
        "If there should be two classes, correct or merge the labels instead."
    )


def _commonest(audit: Audit) -> list[Seen]:
    return sorted(audit.labels.values(), key=lambda seen: (-seen.rows, seen.first))


def _third(audit: Audit, wording: Wording) -> str:
    third = _commonest(audit)[2]
    where = wording.locate(third.first)
    return f"{excerpt(third.label)} is in {counted(third.rows, 'row')}, first at {where}."


def _which_is_positive(wording: Wording, found: str) -> InputError:
    template = "{} holds {}. Say which is the positive class with {pos_label}."
    return InputError(Message(template, wording.label, found))


def _with_the_absent_class(label: Label, policy: Policy, wording: Wording) -> tuple[Label, Label]:
    """The absent class is None if nothing names it."""
    key = policy.key(label)
    if policy.is_positive(key):
        return OPPOSITES.get(key), label
    if policy.pos_label is None and key not in OPPOSITES:
        raise _which_is_positive(wording, repr(label))
    return label, OPPOSITES[key] if policy.pos_label is None else policy.pos_label
