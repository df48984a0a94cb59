"""Checking one batch, and laying it out for counting."""

import math
from typing import Any, NamedTuple

import numpy as np

from phicut._arrays import Array, as_array, as_numbers
from phicut._containers import is_bfloat16
from phicut._errors import InputError, counted, listed, refusal
from phicut._rules.scale import Extent
from phicut._search.fixed_grid import SKIPPED

_LIGHTEST, _HEAVIEST = 1e-100, 1e100  # weights whose squares can be summed
_GLANCE = 512  # scores that show a batch's scale
_TELLING = 16  # fewer rows may fall into a pattern by chance


class Coding(NamedTuple):
    """What each label stands for."""

    pos_label: float | None
    ignore: float | None
    negative: float | None = None  # the first other label that is met

    @property
    def positive(self) -> float:
        return 1 if self.pos_label is None else self.pos_label


class CheckedBatch(NamedTuple):
    """Arrays of one shape."""

    scores: Array
    sides: Array  # 0 for a negative, 1 for a positive, or `SKIPPED`
    weights: Array | None
    negative: float | None
    score_type: str
    boolean: bool  # whether the labels were


def check_batch(y_true: Any, y_score: Any, sample_weight: Any, coding: Coding) -> CheckedBatch:
    given = np.atleast_1d(as_array(y_true, "y_true"))
    boolean = given.dtype.kind == "b"
    labels = as_numbers(given, "y_true")
    scores = as_numbers(np.atleast_1d(as_array(y_score, "y_score")), "y_score")
    if labels.shape != scores.shape:
        raise InputError(
            f"y_true has shape {labels.shape}, but y_score has shape {scores.shape}. Give one "
            "label for each score: drop an axis of length 1, or, for two classes' scores, give "
            "logits[:, 1] - logits[:, 0]. For more classes, give a 0/1 mask of each, and name "
            "their axis with label_axis."
        )
    sides, negative = _sides(labels, coding)
    weights = None
    if sample_weight is not None:
        weights = as_numbers(as_array(sample_weight, "sample_weight"), "sample_weight")
        weights = spread(weights.astype(np.float64, copy=False), sides.shape, "sample_weight")
        sides[weights == 0] = SKIPPED
        _refuse(
            ~((weights >= _LIGHTEST) & (weights <= _HEAVIEST)) & (sides != SKIPPED),
            "sample_weight is negative, NaN or too extreme",
            f"Give 0, or a weight from {_LIGHTEST:g} to {_HEAVIEST:g}.",
        )
    score_type = "bfloat16" if is_bfloat16(y_score) else scores.dtype.name
    return CheckedBatch(_floats(scores, sides), sides, weights, negative, score_type, boolean)


def check_axes(sides: Array, label_axis: int | None, *, independent: bool) -> None:
    """Refuse a batch whose shape belies the accumulator's options."""
    shape = sides.shape
    if label_axis is not None and not -len(shape) <= label_axis < len(shape):
        raise InputError(
            f"label_axis is {label_axis}, but a batch of shape {shape} has no such axis."
        )
    others = [at for at in range(len(shape)) if label_axis not in (at, at - len(shape))]
    for axis in (at for at in others if shape[at] == 2):
        first, second = np.moveaxis(sides, axis, 0)
        counted_pairs = np.count_nonzero((first != SKIPPED) & (second != SKIPPED))
        if np.count_nonzero(first + second == 1) == counted_pairs >= _TELLING:
            raise InputError(
                f"y_true is one-hot along axis {axis}, so each row would count as both a positive "
                "and a negative. Give one class's mask and score, such as y[:, 1] and "
                "logits[:, 1] - logits[:, 0]. If they are separate rows, flatten them."
            )
    if independent and sum(shape[at] > 1 for at in others) > 1:
        raise InputError(
            f"independent=True makes each score a case of its own, but a batch of shape {shape} "
            "has several for each case, as an image does. Leave it out and give groups=, or name "
            "an axis of labels with label_axis. If they are separate cases, flatten them."
        )


def evident_scale(batch: CheckedBatch) -> set[str]:
    """Whether its scores are plainly probabilities or plainly logits. It may be neither."""
    step = batch.scores.size // _GLANCE | 1
    scores = batch.scores.flat[::step][batch.sides.flat[::step] != SKIPPED]
    seen = Extent.of(scores)
    if not seen.outside:
        return {"probabilities"} if len(np.unique(scores)) >= _TELLING else set()
    # Distances and cosines leave 0 to 1 in some batches and not in others, but stay above -1.
    return {"logits"} if seen.low < -1 and 2 * seen.outside > seen.rows else set()


def spread(values: Array, shape: tuple[int, ...], name: str) -> Array:
    """One value for each row, from one for each entry of the first axes, such as each image."""
    padded = values.shape + (1,) * (len(shape) - values.ndim)
    fits = all(own in (1, size) for own, size in zip(padded, shape, strict=False))
    if values.ndim > len(shape) or not fits:
        raise InputError(
            f"{name} has shape {values.shape}, but the batch has shape {shape}. Give one value "
            "for each score, one for each entry of the first axis, or one for the whole batch."
        )
    return np.broadcast_to(values.reshape(padded), shape)


def by_label(values: Array, label_axis: int | None) -> Array:
    """A contiguous row of values for each label."""
    values = values[None] if label_axis is None else np.moveaxis(values, label_axis, 0)
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    return np.require(rows, requirements=["C", "A"])


def _sides(labels: Array, coding: Coding) -> tuple[Array, float | None]:
    """Each row's side, and the negative label if one has been met."""
    # A narrow float would round the label that it is compared with.
    labels = labels.astype(np.float32) if labels.dtype == np.float16 else labels
    known = labels == coding.positive
    sides, negative = known.astype(np.uint8), coding.negative
    if coding.ignore is not None:
        ignored = labels == coding.ignore
        sides += ignored.view(np.uint8) * np.uint8(SKIPPED)
        known |= ignored
    if negative is None and not known.all():
        first = float(labels.flat[known.argmin()])
        if first in (0, -1) or (coding.pos_label is not None and first.is_integer()):
            negative = int(first)
    if negative is not None:
        known |= labels == negative
    if not known.all():
        _refuse_labels(labels, ~known, coding._replace(negative=negative))
    return sides, negative


def _refuse_labels(labels: Array, strays: Array, coding: Coding) -> None:
    remedy = "Give those a label of their own, and name it with ignore."
    _refuse(~np.isfinite(labels), "y_true is NaN, missing or infinite", remedy)
    _refuse(
        strays & (labels % 1 != 0),
        "y_true is a soft label, not a whole number,",
        "Give the labels first and the scores second, and resize a mask by its nearest neighbour.",
    )
    others = [int(label) for label in np.unique(labels[strays])]
    if coding.negative is None and 0 in others:  # a stray came first, and 0 is not at fault
        coding = coding._replace(negative=0)
        others.remove(0)
    usual = [label for label in (coding.negative, coding.positive) if label is not None]
    raise refusal(
        f"y_true holds {listed(others)}, besides the labels that it may hold: {listed(usual)}.",
        "Name a label to leave out with {ignore}, or the one to flag with {pos_label}. For several "
        "classes, give a 0/1 mask of each, and label_axis=.",
    )


def _floats(scores: Array, sides: Array) -> Array:
    """The same numbers, as float32 or float64."""
    if scores.dtype.kind != "f":
        wide = scores.astype(np.float64)
        too_long = (np.abs(wide) >= 2**53) & (sides != SKIPPED)
        _refuse(too_long, "y_score is an integer too long for a float", "Rescale it.")
        return wide
    scores = scores.astype(np.float32) if scores.dtype == np.float16 else scores
    if np.isnan(scores.min(initial=0)):
        missing = np.isnan(scores) & (sides != SKIPPED)
        _refuse(
            missing, "y_score is NaN or missing", "No rule can decide those: fill or ignore them."
        )
    return scores


def _refuse(faulty: Array, cause: str, remedy: str) -> None:
    if faulty.any():
        first = [int(at) for at in np.unravel_index(faulty.argmax(), faulty.shape)]
        raise InputError(f"{cause} in {counted(faulty.sum(), 'place')}, first at {first}. {remedy}")
