"""From the data arguments of the public functions to checked rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from phicut._data.audit import Policy
from phicut._data.faults import Wording
from phicut._data.frames import from_frame, in_memory
from phicut._data.matrix import CheckedMatrix, RawMatrix, has_columns, raw_matrix
from phicut._data.sample import Columns, Sample, from_arrays
from phicut._errors import InputError
from phicut._labels import Label
from phicut._rules.base import Rule
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch
from phicut._search.focus import Focus
from phicut._search.source import ArraySource
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut.metrics._constraints import ConstraintsLike


class MeasuringKeywords(TypedDict, total=False):
    """The keywords that the overloads of `tune` and `evaluate` share."""

    metric: Any
    costs: Mapping[str, Any] | None
    sample_weight: Any
    weight_kind: str
    groups: Any
    average: str | None
    constraints: ConstraintsLike
    prevalence: PrevalenceLike
    confidence: float
    n_resamples: int
    random_state: Seed
    data: Any


def make_sample(
    columns: Columns,
    options: Options,
    data: Any,
    focus: Focus | None = None,
    rule: ThresholdRule | SegmentRule | None = None,
) -> Sample:
    """``rule`` is the one that the rows are to judge, if they are not to choose one."""
    if is_matrix(columns.scores, data):
        raise InputError(
            "This takes one score a row. Pass one column, such as predict_proba(X)[:, 1]; "
            "tune takes several."
        )
    if data is None or in_memory(data):
        policy = Policy(options.pos_label, one_class_will_do=rule is not None)
        return from_arrays(from_frame(data, columns), options.design, policy, Wording(), focus)
    from phicut._data.samples import read_sample

    return read_sample(data, columns, options.pos_label, options.design, focus, rule)


def make_matrix(
    columns: Columns,
    pos_label: Label,
    data: Any,
    names: Sequence[str] | None = None,
    rule: Rule | None = None,
) -> RawMatrix:
    """``names`` are the score columns that the ``rule`` to be judged remembers."""
    if data is None or in_memory(data):
        raw = raw_matrix(from_frame(data, columns), pos_label, names if data is None else None)
        return _under_keys(raw, columns) if isinstance(data, Mapping) else raw
    from phicut._data.matrices import read_matrix

    return read_matrix(data, columns, pos_label, rule)


def _under_keys(raw: RawMatrix, keys: Columns) -> RawMatrix:
    """A mapping's columns do not carry their names, as a frame's do."""
    labels = keys.labels if isinstance(keys.labels, list | tuple) else [keys.labels]
    if all(isinstance(key, str) for key in keys.scores):
        raw = raw._replace(score_columns=tuple(keys.scores))
    if len(labels) == len(raw.labels) and all(isinstance(key, str) for key in labels):
        raw = raw._replace(label_columns=list(labels))
    return raw


def is_matrix(values: Any, data: Any) -> bool:
    return has_columns(values) if data is None else isinstance(values, list | tuple)


def as_one_score(rule: Any, raw: RawMatrix, checked: CheckedMatrix, options: Options) -> Sample:
    """Two columns of class scores, as the binary problem that they are to this rule."""
    scores, truth, _, design = checked.rows.under(options.design)
    cut = rule._one_score(scores.T)
    positive = truth == rule.classes.index(rule.positive)
    batch = Batch(cut, positive, design.weights)
    template = replace(rule, threshold=None)
    sample = Sample(ArraySource(batch), design, template, checked.notes, dropped=checked.dropped)
    return sample.parted(raw.rest.segments and raw.rest.segments.rows(checked.kept))
