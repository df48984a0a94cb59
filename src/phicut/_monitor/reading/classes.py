"""Matching the labels of the rows with the classes of the rule."""

from collections.abc import Callable, Sequence

import numpy as np

from phicut._arrays import Array
from phicut._data.rows import Coded
from phicut._errors import InputError, excerpt, listed
from phicut._labels import Label, loose_key
from phicut._monitor.histograms import UNLABELLED

_USUAL_POSITIVES = 1, "yes", "positive"


def as_spelled(classes: Sequence[Label], batches: Sequence[Coded]) -> list[Label]:
    """The classes as the reference names them. Of two, the negative is whichever is the other."""
    found = {
        loose_key(value): value
        for labels in batches
        for at, value in enumerate(labels.values)
        if at not in labels.blanks
    }
    positive = loose_key(classes[-1])
    if positive in _USUAL_POSITIVES and positive not in found:
        positive = next((key for key in _USUAL_POSITIVES if key in found), positive)
    if len(classes) == len(found) == 2 and positive in found:
        return [found[key] for key in sorted(found, key=lambda key: key == positive)]
    return list(classes)


def numbered(labels: Coded, classes: Sequence[Label], locate: Callable[[int], str]) -> Array:
    """Each row's position among the classes."""
    exact, loose = (
        {key(c): at for at, c in enumerate(classes)} for key in (lambda c: c, loose_key)
    )
    places = np.full(len(labels.values), UNLABELLED)
    for at, value in enumerate(labels.values):
        if at in labels.blanks:
            continue
        if loose_key(value) not in loose:
            raise InputError(
                f"The label {excerpt(value)} at {locate(int((labels.codes == at).argmax()))} is "
                f"not among the classes {listed(classes)}. Spell them alike or, for a rule that "
                "is written by hand, name its positive class."
            )
        places[at] = exact.get(value, loose[loose_key(value)])
    return np.asarray(places[labels.codes])
