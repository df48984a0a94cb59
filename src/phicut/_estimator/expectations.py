"""What a model's features were like when it learnt, and how new rows depart from that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.cells.dates import DAY
from phicut._data.cells.features import Kind
from phicut._data.cells.numbers import fits_either, is_number
from phicut._errors import InputError, counted, listed
from phicut._estimator.auto.disclosure import rounded_range
from phicut._estimator.auto.encoding import MOST_CATEGORIES, Encoder

_FEWEST_ROWS = 10  # with fewer, most may be unusual by chance
_MOST_WARNINGS = 10
_FAR = 10  # times the range that was learnt
_OTHER_SCALE = 30  # a ratio of spreads, or of medians
_LEAST_TIME = 3 * 365 * DAY  # dates move on, so their range counts as at least this


class FeatureSummary(NamedTuple):
    """One feature in the training rows. A model file holds it as JSON."""

    blank: float  # the share of cells
    unknown: float = 0.0  # the share of filled cells that are in no known category
    quantiles: Sequence[float] = ()  # 0, 1, 25, 75, 99 and 100%, each rounded away from the median
    dates: bool | None = None
    order: str | None = None
    unit: str = ""

    @property
    def kind(self) -> Kind:
        return Kind(self.dates, self.order, self.unit)

    def shown(self, value: float) -> str:
        if self.dates and abs(value) < 1e15:
            return str(np.datetime64(int(value // DAY), "D"))
        return f"{value:.6g}"


def expectations(
    X: object, encoder: Encoder, names: Sequence[str], kinds: Mapping[str, Kind]
) -> dict[str, FeatureSummary]:
    if not isinstance(X, pl.DataFrame):
        return {}
    found = {}
    for at in encoder.numbers:
        cells = X.to_series(at)
        known = _known(cells)
        ends = _rounded_quantiles(known) if len(known) else []
        found[names[at]] = FeatureSummary(1 - len(known) / len(X), 0.0, ends, *kinds[names[at]][:3])
    for at in encoder.texts:
        cells = X.to_series(at)
        unknown = _count_unknown(encoder, at, cells) / max(cells.count(), 1)
        found[names[at]] = FeatureSummary(cells.null_count() / len(X), unknown)
    return found


def _rounded_quantiles(values: Array) -> list[float]:
    """Exact ones would be single rows' values."""
    ranges = [rounded_range(*np.quantile(values, [tail, 1 - tail])) for tail in (0, 0.01, 0.25)]
    return [*(low for low, _ in ranges), *(high for _, high in reversed(ranges))]


def expected_of(encoder: Encoder, names: Sequence[str]) -> dict[str, FeatureSummary]:
    """The little that the encoder itself shows, for a model file that records no more."""
    gaps = set(encoder.gaps)
    found = {names[at]: FeatureSummary(0.5 * (i in gaps)) for i, at in enumerate(encoder.numbers)}
    for at in encoder.dates.keys() & encoder.numbers:
        found[names[at]] = found[names[at]]._replace(dates=True, order=encoder.dates[at])
    for at in encoder.units.keys() & encoder.numbers:
        found[names[at]] = found[names[at]]._replace(dates=False, unit=encoder.units[at])
    for at, terms in zip(encoder.texts, encoder.vocabularies, strict=True):
        complete = 0 < len(terms) < MOST_CATEGORIES
        found[names[at]] = FeatureSummary(0.5 * ("" in terms), 0.0 if complete else 1.0)
    return found


class DriftCounter:
    """Counts, batch by batch, the cells of each feature that are not as expected."""

    def __init__(
        self, encoder: Encoder, names: Sequence[str], expected: Mapping[str, FeatureSummary]
    ) -> None:
        self.encoder, self.names, self.expected = encoder, names, expected
        self.medians = dict(zip(encoder.numbers, encoder.fills, strict=True))
        self.counts: dict[int, Counter[str]] = {}
        self.ranges: dict[int, tuple[float, float]] = {}
        self.rows, self.unseen = 0, Counter[int]()

    def add(self, features: pl.DataFrame) -> None:
        self.rows += len(features)
        self.unseen += self.encoder.unseen(features)
        for at in (*self.encoder.numbers, *self.encoder.texts):
            cells, counts = features.to_series(at), self.counts.setdefault(at, Counter())
            if at not in self.medians:
                self._check_categories(at, cells)
                counts["filled"] += cells.count()
                counts["unknown"] += _count_unknown(self.encoder, at, cells)
            elif len(known := _known(cells)):
                low, high = self.ranges.get(at, (np.inf, -np.inf))
                self.ranges[at] = min(low, known.min()), max(high, known.max())
                counts.update(filled=len(known), **self._unusual(at, known))

    def notes(self) -> list[str]:
        """What was guessed for the model's sake, and a warning for each feature that changed."""
        blank = {at: self.rows - self.counts[at]["filled"] for at in self.ranges}
        unusual = {
            at: n for at, n in blank.items() if n and not self.expected[self.names[at]].blank
        }
        guesses = {
            "Took a category that was rare or absent in training for 'other'": self.unseen,
            "Took a blank cell for the median that the model learnt": unusual,
        }
        told = [f"{guess}: {self._by_column(rows)}." for guess, rows in guesses.items() if rows]
        causes = {self.names[at]: self._departure(at, each) for at, each in self.counts.items()}
        warnings = [f"Warning: Column {name!r} {cause}" for name, cause in causes.items() if cause]
        if (more := len(warnings) - _MOST_WARNINGS) > 0:
            warnings[_MOST_WARNINGS:] = [f"Warning: {counted(more, 'more column')} changed too."]
        return [*told, *warnings]

    def _check_categories(self, at: int, cells: pl.Series) -> None:
        """Stop at a measurement that the model learnt in bands, such as 20-50."""
        place = self.encoder.texts.index(at)
        terms = [term for term in self.encoder.vocabularies[place] if term]
        if self.encoder.prose[place] or not terms or any(map(is_number, terms)):
            return
        values = cells.drop_nulls().cast(pl.String).unique()
        usual = self.expected[self.names[at]].unknown < 0.5
        if usual and len(values) > 1 and fits_either(values).all():
            raise InputError(
                f"Column {self.names[at]!r} holds numbers, and the model learnt it as the "
                f"categories {listed(terms)}. Recode it as those."
            )

    def _by_column(self, rows: Mapping[int, int]) -> str:
        return ", ".join(f"{self.names[at]!r} in {counted(n, 'row')}" for at, n in rows.items())

    def _unusual(self, at: int, values: Array) -> dict[str, int]:
        expected = self.expected[self.names[at]]
        if not expected.quantiles:
            # Only the median is known. Near 0 it says nothing of the scale.
            usual, sizes = abs(self.medians[at]), abs(values)
            apart = np.maximum(sizes, usual) > _OTHER_SCALE * np.minimum(sizes, usual).clip(1)
            return {"outside": int(apart.sum()) if usual else 0}
        least, low, _, _, high, most = expected.quantiles
        slack = _FAR * (max(most - least, _LEAST_TIME * bool(expected.dates)) or abs(most) or 1)
        far = (values < least - slack) | (values > most + slack)
        outside = 0 if expected.dates else np.count_nonzero((values < low) | (values > high))
        return {"far": int(far.sum()), "outside": int(outside)}

    def _departure(self, at: int, counts: Counter[str]) -> str | None:
        expected, filled = self.expected[self.names[at]], counts["filled"]
        blank = self.rows - filled
        wholly = not filled and expected.blank**self.rows < 0.01
        if wholly or (self.rows >= _FEWEST_ROWS and blank / self.rows > expected.blank + 0.5):
            return (
                f"is blank in {blank:,} of {counted(self.rows, 'row')}, unlike the rows that the "
                "model learnt from, so it had to do without. Check that the column was exported."
            )
        if counts["unknown"] > filled * (1 + expected.unknown) / 2:
            return (
                f"holds nothing that the model knows in {counts['unknown']:,} of "
                f"{counted(self.rows, 'row')}. Check that it is spelled and coded as it was."
            )
        if at not in self.ranges:
            return None
        low, high = self.ranges[at]
        shifted = counts["outside"] > filled / 2
        if expected.quantiles:
            least, _, lower, upper, _, most = expected.quantiles
            shrunk = not expected.dates and 0 < _OTHER_SCALE * (high - low) < upper - lower
            if not (counts["far"] or (filled >= _FEWEST_ROWS and (shifted or shrunk))):
                return None
            learnt = f"lay between {expected.shown(least)} and {expected.shown(most)}"
        elif shifted and (filled >= _FEWEST_ROWS or max(high, self.medians[at]) > 1e8):
            learnt = f"had the median {self.medians[at]:.6g}"
        else:
            return None
        return (
            f"runs from {expected.shown(low)} to {expected.shown(high)}, and in the rows that "
            f"the model learnt from it {learnt}. Check its unit, and how it is written."
        )


def _count_unknown(encoder: Encoder, at: int, cells: pl.Series) -> int:
    if not cells.count():
        return 0
    distinct, rows = cells.drop_nulls().value_counts()
    return int(rows.to_numpy() @ encoder.is_unknown(at, distinct))


def _known(cells: pl.Series) -> Array:
    return cells.drop_nulls().drop_nans().to_numpy()
