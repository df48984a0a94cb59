"""The columns that a model was fitted on, and finding them again in whatever new rows come as."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from phicut._arrays import Array, as_array, is_missing, names_of
from phicut._errors import InputError, counted, listed
from phicut._estimator.auto.encoding import columns_of, feature_floats, is_categorical

TEXT = "text"
_LIBRARIES = ("pandas", "polars", "pyarrow")


class ByColumn(NamedTuple):
    """Columns of any types, in a form that the encoder reads as a frame."""

    columns: Sequence[Any]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns[0]), len(self.columns)


class Inputs(NamedTuple):
    """A model file holds it as JSON."""

    names: Sequence[str] | None  # None unless the rows came in a frame with names
    width: int | None  # None unless they came in a table, as texts do not
    library: str | None = None  # of the frame
    types: Sequence[str] = ()  # of its columns: NumPy's names, or `TEXT`
    categorical: Sequence[str] = ()  # the columns that it marked so

    @classmethod
    def of(cls, X: Any, width: int | None) -> Self:
        library = type(X).__module__.partition(".")[0]
        if (names := names_of(X)) is None or library not in _LIBRARIES:
            return cls(names, width)
        columns = columns_of(X)
        marked = [n for n, column in zip(names, columns, strict=True) if is_categorical(column)]
        return cls(names, len(names), library, list(map(_type_of, columns)), marked)

    @property
    def dates(self) -> list[str]:
        """The columns that the frame typed as dates."""
        typed = zip(self.names or (), self.types, strict=False)
        return [name for name, kind in typed if kind.startswith("date")]

    def found_in(self, X: Any) -> list[Array] | None:
        """The columns in their order, if the model and the rows both have names."""
        records = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
        if self.names is None or not (records or isinstance(X, Mapping) or names_of(X)):
            return None
        if records:
            for row in X:
                self.check_all_in(list(row))
            return [_as_column([row[name] for row in X], name) for name in self.names]
        self.check_all_in(list(X) if isinstance(X, Mapping) else names_of(X) or ())
        columns = [_as_column(X[name], name) for name in self.names]
        if len(set(map(len, columns))) > 1:
            raise InputError(
                "The columns differ in length. Give one value for each, for one row, or a list of "
                "the same length for each."
            )
        return columns

    def check_all_in(self, given: Sequence[str]) -> None:
        known = set(given)
        if lacking := [name for name in self.names or () if name not in known]:
            raise InputError(
                f"X lacks {counted(len(lacking), 'column')} that the model needs: "
                f"{listed(lacking, 25)}. Add each, with None where it is unknown."
            )

    def is_own_frame(self, X: Any) -> bool:
        return type(X).__module__.partition(".")[0] == self.library and names_of(X) is not None

    def as_fitted(self, columns: Sequence[Array]) -> Any:
        """The columns in the container, and the types, that a user's learner was given."""
        if self.names is None or self.library is None:
            return np.column_stack(columns)
        each = zip(self.names, columns, self.types, strict=True)
        frame = pl.DataFrame([_as_series(*column) for column in each])
        if self.library == "pandas":
            return frame.to_pandas().astype(dict.fromkeys(self.categorical, "category"))
        frame = frame.cast(dict.fromkeys(self.categorical, pl.Categorical))
        return frame if self.library == "polars" else frame.to_arrow()


def _type_of(column: Any) -> str:
    cells = as_array(column, "X")
    if cells.dtype == object:  # such as truth values or dates, with gaps
        cells = np.array([next((cell for cell in cells if not is_missing(cell)), "")])
    return cells.dtype.name if cells.dtype.kind in "biufM" else TEXT


def _as_column(cells: Any, name: str) -> Array:
    column = np.atleast_1d(as_array(cells, f"The feature {name!r}"))
    if column.ndim > 1:
        raise InputError(f"The feature {name!r} has several values per row. Give it once.")
    return column


def _as_series(name: str, cells: Array, kind: str) -> pl.Series:
    if kind == TEXT:
        texts = [None if is_missing(cell) else str(cell) for cell in cells.tolist()]
        return pl.Series(name, texts, pl.String)
    if kind.startswith("datetime"):
        cells = cells.astype("datetime64[us]") if cells.dtype.kind in "UM" else cells
        seconds = pl.Series(name, feature_floats(cells, f"The feature {name!r}"), nan_to_null=True)
        return (seconds * 1e6).cast(pl.Int64).cast(pl.Datetime("us"))
    values = feature_floats(cells, f"The feature {name!r}")
    with np.errstate(invalid="ignore"):
        typed = values.astype(kind)
    whole = typed.dtype.kind == "f" or np.array_equal(typed, values)
    return pl.Series(name, typed if whole else values, nan_to_null=True)
