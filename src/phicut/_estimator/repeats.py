"""Finding the column that names a repeated patient, when nobody has said that there is one.

If each patient keeps one label, a model that is tested on patients whom it has learnt from needs
only to recognise them. Its estimate is then near perfect, even if the labels are noise.
"""

import functools
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.stats import rankdata

from phicut._arrays import Array, names_of
from phicut._errors import InputError
from phicut._estimator.auto.encoding import (
    coded_texts,
    columns_of,
    feature_floats,
    is_categorical,
    reads_as_prose,
)
from phicut._estimator.leakage import is_named_as_id, is_serial
from phicut._estimator.members import UNLABELLED, Examples
from phicut._stats.repeats import ALWAYS, CHANCE, MANY_PERSONS, MOSTLY, as_repeats, label_kappa

_PERSON = re.compile(
    r"(patient|subject|participant|person|customer|client|user|donor|animal)"
    r"[\W_]?(id|no|nr|number|name|code|key)?|mrn",
    re.IGNORECASE,
)
_KIND = re.compile(
    r"(.*[\W_])?(product|sku|item|brand|(sub)?(category|type|class)|diagnosis)"
    r"[\W_]?(id|no|nr|number|name|code|key)?",
    re.IGNORECASE,
)
_MANY_VALUES = 20  # fewer may well be categories
_FEW_SPLIT = 0.1  # of the rows, as when the odd patient moves to another site
_CLOSER = 1 / 9  # in rank; two random rows are 1/3 apart


class Repeats(NamedTuple):
    """A column whose values each keep one label."""

    name: str
    groups: Array  # each row's, with a group of its own where the cell is blank
    is_identifier: bool  # and not a measurement that stays the same, such as a birth weight
    kappa: float  # 1 if no value has two labels, and 0 by chance
    is_sure: bool
    n_values: int

    @property
    def cause(self) -> str:
        return as_repeats(self.name, self.n_values, self.kappa)

    def is_split_by(self, groups: Array) -> bool:
        """Whether it names individuals, many of whose rows lie in several of these ``groups``."""
        given = np.unique(groups, return_inverse=True)[1]
        groups_spanned = np.bincount(np.unique([self.groups, given], axis=1)[0])
        split = np.mean(groups_spanned[self.groups] > 1)
        return self.is_sure and self.is_identifier and bool(split > _FEW_SPLIT)


class _CodedFeature(NamedTuple):
    codes: Array  # in the order of the values, with -1 for a blank
    is_ordered: bool
    is_identifier: bool

    @classmethod
    def of(cls, name: str, cells: Any) -> Self:
        try:
            values = feature_floats(cells, "")
        except InputError:
            codes, texts = coded_texts(cells)
            blank = np.array([not text for text in texts])[codes]
            return cls(np.where(blank, -1, codes), False, not reads_as_prose(texts, len(codes) / 2))
        known, codes = np.isfinite(values), np.full(len(values), -1)
        distinct, codes[known] = np.unique(values[known], return_inverse=True)
        many = len(distinct) >= MANY_PERSONS
        return cls(codes, True, many and (_is_named(name) or is_serial(distinct)))


def find_repeats(
    cells: Mapping[str, Any],
    y: Array,
    ignored: Collection[str] = (),
    categories: Collection[str] = (),
) -> Repeats | None:
    """The likeliest such column, which is none of the ``categories``.

    All of ``cells`` are features, except the ``ignored``.
    """
    columns = {name: _CodedFeature.of(name, column) for name, column in cells.items()}
    kinds = [c.codes for name, c in columns.items() if name in categories or _KIND.fullmatch(name)]
    columns = {name: column for name, column in columns.items() if name not in categories}
    features = {name: column for name, column in columns.items() if name not in ignored}
    labels = [y] if y.ndim == 1 else [np.where(label == UNLABELLED, np.nan, label) for label in y.T]
    labels = [np.where(v == v, np.unique(v, return_inverse=True)[1], -1) for v in labels]
    enough = np.log(max(len(columns), 1) * len(labels) / CHANCE)

    @functools.cache
    def distinct_rows() -> Array:
        matrix = np.column_stack([*labels, *(column.codes for column in features.values())])
        return np.unique(matrix, axis=0, return_index=True)[1]

    def repeats_in(name: str, rows: Any) -> Repeats | None:
        column, is_person = columns[name], bool(_PERSON.fullmatch(name))
        codes = column.codes[rows]
        sizes = np.bincount(codes[codes >= 0], minlength=1)
        repeated, many = np.count_nonzero(sizes > 1), np.count_nonzero(sizes) >= _MANY_VALUES
        common = column.is_identifier or sizes[sizes > 1].sum() > len(codes) / 2
        if repeated < MANY_PERSONS or not common or sizes.max() > len(codes) / 2:
            return None

        def kappa(*, ordered: bool) -> float:
            return max(label_kappa(codes, label[rows], enough, ordered=ordered) for label in labels)

        if (kept := kappa(ordered=False)) < MOSTLY:
            return None
        others = [c.codes[rows] for n, c in features.items() if c.is_ordered and n != name]
        individual = is_person or _are_recognisable(codes, others)
        if repeated < _MANY_VALUES and not (individual and column.is_identifier):
            return None
        if not column.is_identifier and any(_follows(column.codes, kind) for kind in kinds):
            return None  # such as a product's price
        may_be_measured = column.is_ordered and not (individual or _is_named(name))
        if may_be_measured and kappa(ordered=True) < kept / 2:
            return None
        sure = kept >= (MOSTLY if individual and column.is_identifier else ALWAYS)
        sure = sure and (many or is_person) and not _KIND.fullmatch(name)
        if not (sure or (kept >= MOSTLY and column.is_identifier)):
            return None
        apart = np.where(column.codes < 0, -1 - np.arange(len(y)), column.codes)
        groups = np.unique(apart, return_inverse=True)[1]
        return Repeats(name, groups, column.is_identifier, kept, sure, int(column.codes.max()) + 1)

    def rank(found: Repeats) -> tuple[bool, bool, bool, int]:
        """Of nested columns, such as a visit and a patient, the coarser one is the safer."""
        return found.is_sure, found.is_identifier, _is_named(found.name), -found.groups.max()

    found = []
    for name in columns:
        repeats = repeats_in(name, slice(None))
        # In copies of a row, any feature keeps its label.
        if repeats and not (repeats.is_identifier and (name in ignored or _is_named(name))):
            repeats = repeats_in(name, distinct_rows())
        if repeats:
            found.append(repeats)
    return max(found, key=rank, default=None)


def check_independent(rows: Examples) -> None:
    """Stop if the rows of a data frame come in groups that the given ones do not keep whole."""
    if (names := names_of(rows.X)) is None or 0 in rows.X.shape:
        return
    cells = dict(zip(names, columns_of(rows.X), strict=True))
    categories = [name for name, column in cells.items() if is_categorical(column)]
    levels = getattr(getattr(rows.X, "index", None), "names", ())  # of a pandas index
    indexed = [name for name in levels if isinstance(name, str) and name not in cells]
    cells |= {name: rows.X.index.get_level_values(name).to_numpy() for name in indexed}
    found = find_repeats(cells, rows.y, indexed, categories)
    if found is None or not found.is_sure:
        return
    if rows.groups is not None and not found.is_split_by(rows.groups):
        return
    leave = ", and leave that column out of X" if found.is_identifier else ""
    groups, otherwise = f"X[{found.name!r}]{leave}", "make the column's type categorical"
    if found.name in indexed:
        groups, otherwise = f"X.index.get_level_values({found.name!r})", "drop the index"
    raise InputError(
        f"{found.cause} A model would be tested on those that it has learnt from, and its "
        f"estimate would be far too good. Give fit groups={groups}. If new rows will have these "
        f"same values, {otherwise}."
    )


def _follows(codes: Array, kind: Array) -> bool:
    """Whether the kinds repeat, and each has only one of these values."""
    pairs = np.unique(kind * (codes.max() + 2) + codes)
    return len(pairs) == len(np.unique(kind)) <= len(kind) / 2


def _is_named(name: str) -> bool:
    return is_named_as_id(name) or bool(_PERSON.fullmatch(name))


def _are_recognisable(codes: Array, features: list[Array]) -> bool:
    """Whether the features are much closer within a value than from one value to the next."""
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(codes >= 0))
    order = shuffled[np.argsort(codes[shuffled], kind="stable")]
    within = np.diff(codes[order]) == 0
    steps = (np.abs(np.diff(rankdata(feature[order]))) / len(order) for feature in features)
    gains = [step[~within].mean() - step[within].mean() for step in steps]
    return bool(gains) and bool(np.mean(gains) > _CLOSER)
