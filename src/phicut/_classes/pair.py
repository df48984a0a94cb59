"""Tuning on two columns of class scores, which come to one threshold."""

from dataclasses import replace
from typing import Any

from phicut._data.matrix import Matrix
from phicut._data.sample import Sample
from phicut._errors import InputError, excerpt, listed, warn
from phicut._messages import Message
from phicut._rules.base import renamed
from phicut._rules.pair import PairRule
from phicut._search.cells import Batch, runs_backwards
from phicut._search.multiclass.offsets import are_probabilities
from phicut._search.source import ArraySource
from phicut._stats.options import Options
from phicut._stats.shape import clearly_backwards
from phicut._stats.study import Study
from phicut._threshold.result import Tuning
from phicut._threshold.tuning import tune_sample


def tune_pair(matrix: Matrix, options: Options) -> Tuning:
    template = _pair_template(matrix, options)
    positive = matrix.truth == template.classes.index(template.positive)
    batch = Batch(template._one_score(matrix.scores.T), positive, matrix.design.weights)
    notes = matrix.notes + _check_against_each_other(matrix, options)
    sample = Sample(ArraySource(batch), matrix.design, template, notes, dropped=matrix.dropped)
    swapped = "If the columns are in the other order, give {classes:{!r}}."
    return tune_sample(sample, options, Message(swapped, list(matrix.classes[0])[::-1]))


def _check_against_each_other(matrix: Matrix, options: Options) -> tuple[str, ...]:
    """Two classes' scores move against each other. Two rivals' scores move together.

    So may a network's two logits, which is why naming the classes turns the error to a warning.
    """
    scores, truth, design = matrix.scores, matrix.truth, matrix.design
    each = [Study(ArraySource(Batch(own, truth == 1, design.weights)), design) for own in scores.T]
    told = (
        "The two columns were taken for the two classes' scores, but both move the same way with "
        "the label. If they are rival scores, use compare, or tune each alone."
    )
    for side in ("higher", "lower"):
        if all(runs_backwards(study.source.survey, side) for study in each):
            flagging = replace(options, direction=side)
            sure = all(clearly_backwards(study, flagging) for study in each)
            if sure and options.classes is None and options.direction is None:
                template = "{} If they are the classes' own, say so with {classes:{!r}}."
                raise InputError(Message(template, told, list(matrix.classes[0])))
            return warn(told)
    return ()


def _pair_template(matrix: Matrix, options: Options) -> Any:
    """The positive class is the one that convention names, or else the second.

    That is the second in sorted order, however the columns lie, unless the classes were given.
    """
    classes: Any = matrix.classes[0]
    turned = options.classes is None and classes[0] > classes[1]
    classes, origin = classes[::-1] if turned else classes, matrix.origin
    policy = origin.policy
    named = [policy.is_positive(policy.key(label)) for label in classes]
    if policy.pos_label is not None and not any(named):
        raise InputError(
            f"The classes are {listed(classes)}, and the positive class "
            f"{excerpt(policy.pos_label)} is neither. The two must be spelled alike."
        )
    at = 0 if named[0] and (policy.pos_label is not None or classes[1] != 2) else 1
    at = 1 - at if turned else at
    margins = not are_probabilities(matrix.scores)
    own = matrix.classes[0]
    untuned = PairRule(None, "higher", own[at], own[1 - at], classes=own, difference=margins)
    return renamed(untuned, scores=origin.score_columns, labels=origin.label_columns)
