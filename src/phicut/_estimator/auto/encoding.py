"""From a table with gaps and text to a matrix of numbers. No label is used."""

import datetime
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy import sparse

from phicut._arrays import Array, as_numbers, as_seconds, is_missing
from phicut._containers import unwrapped
from phicut._data.rows import coded
from phicut._errors import InputError, counted
from phicut._estimator.auto import text_features
from phicut._estimator.auto.disclosure import rounded_median
from phicut._labels import Codes, from_text, plain_text
from phicut._rules.base import FEWEST_SHOWN

MOST_CATEGORIES, MOST_WORDS = 100, 1000  # the commonest of a column; they bound the width
_DENSE_CELLS = 2**25  # 256 MB of float64; a larger matrix stays sparse
_LARGEST = 1e30  # trees work in float32
_WORD = re.compile(r"\w\w+")


@dataclass(frozen=True)
class Encoder:
    """Fills gaps with medians, and turns categories and words into indicator columns.

    It holds only lists, so that a model file has it as JSON. Columns are known by position.
    """

    numbers: list[int]
    fills: list[float]  # each number's median, rounded
    gaps: list[int]  # which of the numbers get a second column, which marks the missing ones
    texts: list[int]
    vocabularies: list[list[str]]
    prose: list[bool]  # whether each text is split into words, or is one category
    dense: bool
    # The numbers that came as dates in text, and the order of their day and month.
    dates: dict[int, str | None] = field(default_factory=dict)
    # Those that came as numbers in text, and their unit, which may be empty.
    units: dict[int, str] = field(default_factory=dict)

    @classmethod
    def fitted(cls, X: Any, counts: Array | None = None, groups: Array | None = None) -> Self:
        """``counts`` says how many rows each stands for. What only a few have is not kept."""
        if sparse.issparse(X):
            X = _checked(X)
            used = np.unique(X.indices) if X.nnz else np.zeros(1, int)
            dense = X.shape[0] * len(used) <= _DENSE_CELLS
            return cls(used.tolist(), [0.0] * len(used), [], [], [], [], dense)
        columns = columns_of(X)
        numbers, kinds = {}, {}
        for at, column in enumerate(columns):
            if is_categorical(column):
                continue
            try:
                numbers[at] = feature_floats(column, "")
            except InputError:
                if not _has_levels(column) and (
                    found := text_features.learn(column, _name(column, at))
                ):
                    numbers[at], kinds[at] = found
        texts = [at for at in range(len(columns)) if at not in numbers]
        size = len(columns[0])
        counts = np.ones(size) if counts is None else counts.astype(np.float64)
        # An empty column says nothing, and the median of a nearly empty one would be a row's value.
        fewest = min(FEWEST_SHOWN, counts.sum() / 2)
        filled = {at: v for at, v in numbers.items() if counts[~np.isnan(v)].sum() >= fewest}
        numbers = filled if filled or texts else {at: v * np.nan for at, v in numbers.items()}
        known = [_bounded(values[~np.isnan(values)]) for values in numbers.values()]
        learnt = [_vocabulary(columns[at], counts, groups) for at in texts]
        return cls(
            numbers=list(numbers),
            fills=[rounded_median(values) if len(values) else 0.0 for values in known],
            gaps=[at for at, values in enumerate(known) if 0 < len(values) < size],
            texts=texts,
            vocabularies=[terms for terms, _ in learnt],
            prose=[prose for _, prose in learnt],
            dense=size * sum(len(terms) for terms, _ in learnt) <= _DENSE_CELLS,
            dates={at: kind.order for at, kind in kinds.items() if kind.dates},
            units={at: kind.unit for at, kind in kinds.items() if not kind.dates},
        )

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.gaps) + sum(len(v) + 1 for v in self.vocabularies)

    @property
    def sources(self) -> Array:
        """The feature that each encoded column comes from."""
        texts = np.repeat(self.texts, [len(terms) + 1 for terms in self.vocabularies] or 0)
        return np.array([*self.numbers, *(self.numbers[at] for at in self.gaps), *texts], np.intp)

    def __call__(self, X: Any) -> Any:
        if sparse.issparse(X) and not (self.texts or self.gaps or any(self.fills)):
            numbers = _checked(X)[:, self.numbers].astype(np.float64)
            numbers.data = np.nan_to_num(_bounded(numbers.data))
            blocks = [numbers]
        else:
            columns = columns_of(X.toarray() if sparse.issparse(X) else X)
            blocks = [self._numbers(columns)]
            for at, terms, prose in zip(self.texts, self.vocabularies, self.prose, strict=True):
                blocks.append(_indicators(columns[at], terms, prose))
        if self.dense:
            return np.hstack([b.toarray() if sparse.issparse(b) else b for b in blocks])
        joined = sparse.hstack([sparse.csr_array(block) for block in blocks], format="csr")
        # Trees refuse 64-bit indices.
        indices, starts = joined.indices.astype(np.int32), joined.indptr.astype(np.int32)
        return sparse.csr_array((joined.data, indices, starts), shape=joined.shape)

    def unseen(self, X: Any) -> Counter[int]:
        """How many cells are of a new category, in each column whose categories are all known."""
        new = Counter[int]()
        for at, terms, prose in zip(self.texts, self.vocabularies, self.prose, strict=True):
            if 0 < len(terms) < MOST_CATEGORIES and not prose:
                new[at] = int(_indicators(columns_of(X)[at], terms, prose)[:, [-1]].sum())
        return new

    def is_unknown(self, at: int, cells: Any) -> Array:
        """Which of these cells of a text column have no known category or word."""
        place = self.texts.index(at)
        marks = _indicators(cells, self.vocabularies[place], self.prose[place])[:, [-1]]
        return np.asarray(marks.toarray()[:, 0] > 0)

    def _numbers(self, columns: list[Any]) -> Array:
        matrix = np.empty((len(self.numbers), len(columns[0])))
        for row, at in zip(matrix, self.numbers, strict=True):
            name = _name(columns[at], at)
            try:
                row[:] = feature_floats(columns[at], f"The feature {name!r}")
            except InputError:
                if at in self.dates:
                    row[:] = text_features.read_dates(columns[at], name, self.dates[at])
                else:
                    row[:] = text_features.read_numbers(columns[at], name, self.units.get(at, ""))
        missing = np.isnan(matrix)
        filled = np.where(missing, np.array(self.fills)[:, None], _bounded(matrix))
        return np.vstack([filled, missing[self.gaps]]).T


def _checked(X: Any) -> Any:
    from sklearn.utils import check_array

    return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)


def columns_of(X: Any) -> list[Any]:
    if not hasattr(X, "columns") or 0 in X.shape:
        X = unwrapped(X)
        # NumPy would turn the numbers among a list's strings into text.
        mixed = isinstance(X, list) and np.asarray(X).dtype.kind == "U"
        return list(_checked(np.array(X, dtype=object) if mixed else X).T)
    if hasattr(X, "iloc"):
        return [X.iloc[:, at] for at in range(X.shape[1])]
    return list(X.get_columns() if hasattr(X, "get_columns") else X.columns)


def feature_floats(column: Any, name: str) -> Array:
    values = np.asarray(unwrapped(column))
    if values.dtype.kind in "mM":
        unit = "datetime64[s]" if values.dtype.kind == "M" else "timedelta64[s]"
        return np.where(np.isnat(values), np.nan, values.astype(unit).astype(np.float64))
    if values.dtype == object:
        cells = [as_seconds(c) if isinstance(c, datetime.date) and c == c else c for c in values]
        values = np.fromiter(cells, object, len(cells))
    return as_numbers(values, name).astype(np.float64, copy=False)


def _name(column: Any, at: int) -> str:
    name = getattr(column, "name", None)
    return str(at if name in (None, "") else name)


def _has_levels(column: Any) -> bool:
    """Whether it is Polars' Enum or Arrow's dictionary, which say that it holds categories."""
    kind = column.dtype if hasattr(column, "dtype") else getattr(column, "type", "")
    return str(kind).startswith(("Enum", "dictionary"))


def is_categorical(column: Any) -> bool:
    return str(getattr(column, "dtype", "")).lower().startswith("categor")


def _bounded(values: Array) -> Array:
    if infinite := int(np.isinf(values).sum()):
        raise InputError(
            f"The features hold infinity in {counted(infinite, 'cell')}. "
            "Make those cells missing, or finite."
        )
    return np.asarray(values.clip(-_LARGEST, _LARGEST))


def coded_texts(column: Any) -> tuple[Array, list[str]]:
    """The column as codes, and the text of each. A missing cell is empty."""
    texts = [
        "" if is_missing(cell) else str(cell) for cell in np.asarray(unwrapped(column)).tolist()
    ]
    codes, values, _ = coded(np.array(texts, dtype=object))
    read = (from_text(str(value)) for value in values)
    return codes, [str(int(value) if isinstance(value, bool) else value) for value in read]


def _terms(text: str, prose: bool) -> list[str]:
    return list(dict.fromkeys(_WORD.findall(text.casefold()))) if prose else [text]


def reads_as_prose(texts: list[str], size: float) -> bool:
    """Given the distinct texts of so many rows."""
    return len(texts) > size / 2 and sum(text.count(" ") for text in texts) >= 4 * len(texts)


def _vocabulary(column: Any, counts: Array, groups: Array | None) -> tuple[list[str], bool]:
    """The commonest terms, of those that name nobody: five rows have them, in several groups."""
    codes, texts = coded_texts(column)
    prose, tally = reads_as_prose(texts, len(codes)), Counter[str]()
    terms = [_terms(text, prose) for text in texts]
    for own, rows in zip(terms, np.bincount(codes, counts).tolist(), strict=True):
        tally.update(dict.fromkeys(own, rows))
    common = [term for term, rows in tally.most_common() if rows >= FEWEST_SHOWN]
    if groups is not None:
        owners = defaultdict[str, set[int]](set)
        for code, group in np.unique(np.c_[codes, groups][counts > 0], axis=0).tolist():
            for term in terms[code]:
                if len(owners[term]) < 2:
                    owners[term].add(group)
        common = [term for term in common if len(owners[term]) > 1]
    return common[: MOST_WORDS if prose else MOST_CATEGORIES], prose


def _indicators(column: Any, terms: list[str], prose: bool) -> Any:
    """A column for each known term, and one that marks a cell with none of them."""
    codes, texts = coded_texts(column)
    # Case tells known terms apart, as it does genotypes; an unknown spelling may match in any.
    backwards = list(enumerate(terms))[::-1]
    index = {plain_text(term).casefold(): at for at, term in backwards}
    index |= {plain_text(term): at for at, term in backwards}
    index |= {term: at for at, term in enumerate(terms)}
    known_codes = Codes([] if prose else [from_text(term) for term in terms if term])

    def spelling(text: str) -> str:
        if text in index:
            return text
        code = known_codes.find(from_text(text))
        return text.casefold() if code is None else str(code)

    texts = list(map(spelling, texts))
    known = ([index[term] for term in _terms(text, prose) if term in index] for text in texts)
    found = [places or [len(terms)] for places in known]
    starts = np.cumsum([0, *map(len, found)])
    shape = len(texts), len(terms) + 1
    return sparse.csr_array((np.ones(starts[-1]), np.concatenate(found), starts), shape)[codes]
