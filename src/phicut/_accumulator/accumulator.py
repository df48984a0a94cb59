"""`Accumulator`: the public class."""

import copy
import numbers
import uuid
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._accumulator.batches import (
    CheckedBatch,
    Coding,
    by_label,
    check_axes,
    check_batch,
    evident_scale,
    spread,
)
from phicut._accumulator.groups import GroupCounts, group_keys
from phicut._accumulator.sample import BinnedSample
from phicut._accumulator.tuning import for_each_label, optimize_bins, tune_bins
from phicut._arrays import Array, check_paired
from phicut._errors import InputError, counted, excerpt, refuse_options
from phicut._rules.threshold import ThresholdRule
from phicut._search.fixed_grid import FINEST, GridHistogram
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike

_AT_FINEST, _COARSEST = 8, 4  # labels that get the finest grid, and the fewest bits that more get


class BatchKind(NamedTuple):
    """What every batch must have in common with the first."""

    n_labels: int
    weighted: bool
    grouped: bool

    def __str__(self) -> str:
        weights = "weights" if self.weighted else "no weights"
        groups = "groups" if self.grouped else "no groups"
        return f"{counted(self.n_labels, 'label')}, {weights} and {groups}"


class Accumulator:
    """Count labels and scores batch by batch, in bounded memory, and then choose a threshold.

    The scores fall in fixed bins, about a thousandth as wide as their distance from 0 or, just
    below 1, from 1. So logits and probabilities need no range. One label takes 9 MB, or 17 MB with
    weights. Beyond 8 labels the bins widen, up to 64 times, to keep the total to that of 8.

    Parameters
    ----------
    ignore : int
        A label whose rows are left out, such as a mask's 255.
    pos_label : int
        The label to flag. It may be left out for 0/1, -1/1 and booleans.
    label_axis : int
        The axis of several labels, such as 1 for masks of shape (images, labels, height, width).
        Each label gets its own threshold, and the results are `LabelResults`.
    independent : bool
        Whether every row is a case of its own, as no pixel is. `tune` gives intervals only if so,
        or if `update` is given groups.

    Examples
    --------
    >>> seen = Accumulator(ignore=255)
    >>> seen.update([[0, 1], [255, 0]], [[-2.0, 3.0], [9.0, 1.0]])
    >>> best = seen.optimize(metric="f1")
    >>> best.rule.threshold, best.counts, best.max_gain
    (2.0, Counts(tp=1, fp=0, fn=0, tn=2), 0.0)
    """

    def __init__(
        self,
        *,
        ignore: int | None = None,
        pos_label: int | None = None,
        label_axis: int | None = None,
        independent: bool = False,
    ) -> None:
        given = {"ignore": ignore, "pos_label": pos_label, "label_axis": label_axis}
        for name, value in given.items():
            if value is not None and not (isinstance(value, numbers.Real) and value % 1 == 0):
                raise InputError(f"{name} must be one whole number, not {excerpt(value)}.")
        self._coding = Coding(*(None if own is None else int(own) for own in (pos_label, ignore)))
        if ignore == self._coding.positive:
            raise InputError(
                f"The label {ignore} cannot be both ignored and flagged. Set pos_label."
            )
        self._label_axis = None if label_axis is None else int(label_axis)
        self._independent = bool(independent)
        self._layout: BatchKind | None = None
        self._histograms: list[GridHistogram] = []
        self._groups: list[GroupCounts | None] = []
        self._score_types: frozenset[str] = frozenset()
        self._boolean = True  # whether all the labels were
        self._scales: set[str] = set()
        self._parts: set[int] = set()  # an id for each accumulator whose rows it holds
        self._dropped: set[int] = set()  # those merged into a result that was never used
        self._on_drop: Any = None

    def __getstate__(self) -> dict[str, Any]:
        self._mark_used()
        return vars(self)

    def __repr__(self) -> str:
        rows = sum(histogram.cells().rows.sum() for histogram in self._histograms)
        return f"<Accumulator of {counted(rows, 'score')}>"

    @property
    def nbytes(self) -> int:
        """The size of its counts in memory. A pickle holds only the bins that have rows."""
        return sum(part.nbytes for part in (*self._histograms, *self._groups) if part is not None)

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, groups: Any = None
    ) -> None:
        """Count one batch. If it is refused, none of it is counted.

        Parameters
        ----------
        y_true, y_score : arrays or tensors of one shape
            Hard labels, and any real numbers. A NaN score is an error, unless its row is left out.
        sample_weight : array or tensor
            Of that shape, or of its first axes, as for a weight on each image. A row of weight 0
            is absent.
        groups : array, tensor or one name
            The image or the patient of each entry of the first axis, or of the whole batch. A name
            means the same group in every batch and process. Whole groups are resampled.
        """
        self._mark_used()
        check_paired({"y_true": y_true, "y_score": y_score, "sample_weight": sample_weight})
        check_paired({"y_true": y_true, "groups": groups})
        if self._independent:
            refuse_options("independent=True", groups=groups)
        batch = check_batch(y_true, y_score, sample_weight, self._coding)
        shape, axis = batch.scores.shape, self._label_axis
        keys = None if groups is None else spread(group_keys(groups), shape, "groups")
        if not batch.scores.size:
            return
        check_axes(batch.sides, axis, independent=self._independent)
        scales = self._scales_with(evident_scale(batch))
        n_labels = 1 if axis is None else shape[axis]
        self._adopt(BatchKind(n_labels, batch.weights is not None, keys is not None))
        self._count(batch, keys)
        self._coding = self._coding._replace(negative=batch.negative)
        self._score_types |= {batch.score_type}
        self._boolean &= batch.boolean
        self._scales = scales
        # The id comes with the first rows, so that copies of an empty accumulator can be merged.
        self._parts = self._parts or {uuid.uuid4().int}

    def merge(self, other: Self) -> Self:
        """Return a new accumulator with the counts of both, and leave the two as they are.

        The order of merging changes nothing but the rounding of sums of weights. Rows that both
        hold, as when one is merged twice, are refused.

        Parameters
        ----------
        other : Accumulator
            With the same options, such as one that another process filled and pickled.

        Returns
        -------
        Accumulator
        """
        if not isinstance(other, Accumulator):
            raise InputError(f"Only another Accumulator can be merged, not {excerpt(other)}.")
        for name, own in self._settings().items():
            theirs = other._settings()[name]
            if own != theirs and not (name == "the negative label" and None in (own, theirs)):
                raise InputError(
                    f"These accumulators cannot be merged, since {name} is {own} in one and "
                    f"{theirs} in the other. Make and fill them alike."
                )
        if self._parts & other._parts:
            raise InputError(
                "These accumulators share rows, which would count twice. Merge each only once. If "
                "a gathered list holds this process's own, start from an empty Accumulator."
            )
        other._mark_used()
        merged = copy.deepcopy(self)
        merged._scales = self._scales_with(other._scales)
        merged._dropped |= other._dropped
        if other._layout is None:
            return merged
        merged._adopt(other._layout)
        for at, histogram in enumerate(other._histograms):
            merged._histograms[at].absorb(histogram)
            merged._add_groups(at, other._groups[at])
        if self._coding.negative is None:
            merged._coding = other._coding
        merged._score_types |= other._score_types
        merged._boolean &= other._boolean
        merged._parts |= other._parts
        merged._on_drop = weakref.finalize(merged, self._dropped.update, other._parts)
        return merged

    def optimize(
        self,
        *,
        metric: MetricLike | None = None,
        direction: str | None = None,
        constraints: ConstraintsLike = (),
        prevalence: PrevalenceLike = None,
    ) -> Any:
        """Find the best threshold between two bins, and count exactly what it gets.

        Parameters
        ----------
        metric, direction, constraints, prevalence
            As in `phicut.optimize`.

        Returns
        -------
        BinnedOptimum or LabelResults
        """
        options = Options.among(locals())
        return self._choose(options, lambda sample: optimize_bins(sample, options))

    def tune(
        self,
        *,
        metric: MetricLike | None = None,
        method: str | None = None,
        weight_kind: str = "importance",
        direction: str | None = None,
        constraints: ConstraintsLike = (),
        prevalence: PrevalenceLike = None,
        confidence: float = 0.95,
        n_resamples: int | None = None,
        random_state: Seed = 0,
    ) -> Any:
        """Choose the threshold to deploy, and estimate what it will get on new rows.

        Parameters
        ----------
        metric, method, weight_kind, direction, constraints, prevalence, confidence, random_state
            As in `phicut.tune`.
        n_resamples : int
            By default 1,000 if the rows are independent or in groups. Otherwise there is no
            estimate or interval, and the result says why.

        Returns
        -------
        BinnedTuning or LabelResults
        """
        options = Options.among({**locals(), "n_resamples": n_resamples or 0})
        return self._choose(
            options,
            lambda sample: tune_bins(sample, options, n_resamples, independent=self._independent),
        )

    def _settings(self) -> dict[str, Any]:
        return {
            "ignore": self._coding.ignore,
            "pos_label": self._coding.positive,
            "label_axis": self._label_axis,
            "independent": self._independent,
            "the negative label": self._coding.negative,
        }

    def _mark_used(self) -> None:
        """Note that the result of a merge was not thrown away."""
        if self._on_drop is not None:
            self._on_drop.detach()
            self._on_drop = None

    def _scales_with(self, more: set[str]) -> set[str]:
        if len(scales := self._scales | more) > 1:
            raise InputError(
                "Some batches hold probabilities and others logits, and no one threshold suits "
                "both. Apply the sigmoid to all or to none. If they are on one scale but sorted, "
                "shuffle the rows."
            )
        return scales

    def _adopt(self, layout: BatchKind) -> None:
        """Make room for the first counts, and refuse later ones of another kind."""
        if self._layout is None:
            halvings = ((layout.n_labels - 1) // _AT_FINEST).bit_length()
            bits, labels = max(FINEST - halvings, _COARSEST), range(layout.n_labels)
            self._histograms = [GridHistogram(bits, weighted=layout.weighted) for _ in labels]
            self._groups, self._layout = [None for _ in labels], layout
        elif layout != self._layout:
            raise InputError(
                f"The rows so far have {self._layout}, but these have {layout}. Give all alike."
            )

    def _count(self, batch: CheckedBatch, keys: Array | None) -> None:
        columns = batch.scores, batch.sides, batch.weights, keys
        absent = [None] * len(self._histograms)
        laid_out: list[Any] = [
            absent if c is None else by_label(c, self._label_axis) for c in columns
        ]
        for at, histogram in enumerate(self._histograms):
            scores, sides, weights, own_keys = (column[at] for column in laid_out)
            if own_keys is None:
                histogram.add(scores, sides, weights)
                continue
            bins = np.empty(len(scores), np.uint32)
            histogram.add(scores, sides, weights, bins)
            self._add_groups(at, GroupCounts.of(own_keys, sides, bins, weights, histogram.bits))

    def _add_groups(self, at: int, more: GroupCounts | None) -> None:
        if more is not None:
            so_far = self._groups[at]
            self._groups[at] = more if so_far is None else so_far + more

    def _choose(self, options: Options, choose: Callable[[BinnedSample], Any]) -> Any:
        self._mark_used()
        if self._dropped - self._parts:
            raise InputError(
                "The result of a merge was thrown away, so the other accumulator's rows are "
                "missing here. merge returns a new one: write seen = seen.merge(other)."
            )
        if not any(len(histogram.filled) for histogram in self._histograms):
            raise InputError("No row has been counted. Call update with rows that are not ignored.")
        positive, negative = self._coding.positive, self._coding.negative
        if negative is None:
            negative = int(positive == 0)
        if self._boolean:
            positive, negative = bool(positive), bool(negative)
        template = ThresholdRule(None, "higher", positive, negative)
        samples = (
            BinnedSample.of(histogram, groups, self._score_types, template, options.design)
            for histogram, groups in zip(self._histograms, self._groups, strict=True)
        )
        if self._label_axis is not None:
            return for_each_label(samples, choose)
        sample = next(samples)
        if not (rows := sample.bins.rows.sum(axis=1)).all():
            raise InputError(
                f"Every row so far has the label {positive if rows[1] else negative}, and a "
                "threshold needs both classes. Count more batches."
            )
        return choose(sample)
