"""Tables that are parsed whole, into memory."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.table import Decide, ReadOptions, Table, batch_rows


class Loaded(Table):
    """A table whose cells are all in memory as text, None where empty.

    ``cells`` holds each column's, and ``lines`` says where each row is in the file.
    """

    unit = "line"

    def __init__(
        self, name: str, columns: list[str], options: ReadOptions, cells: Any, lines: list[int]
    ) -> None:
        super().__init__(name, columns, options)
        self.cells, self.lines = self._stored(cells, len(lines)), lines

    def _stored(self, cells: Any, height: int) -> Any:
        return [pl.Series(values=column, dtype=pl.String) for column in cells]

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        frame = pl.DataFrame({name: self.cells[self.places[name]] for name in names})
        return iter(frame.iter_slices(batch_rows(len(names))))

    def locate(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]:,} of {self.name}"

    def decided(self, needed: Sequence[str], decide: Decide) -> pl.DataFrame:
        """The columns to add, for all the rows."""
        return pl.concat([decide(frame, start) for start, frame in self.numbered(needed)])


class Sparse(Loaded):
    """A table whose cells are numbers, most of them 0.

    ``cells`` holds the values, their columns, and where each row starts.
    """

    levels: dict[int, list[str]]  # a column with levels holds positions among them

    def _stored(self, cells: Any, height: int) -> Any:
        from scipy import sparse

        return sparse.csr_array(cells, shape=(height, len(self.columns)))

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        wanted = {name: self.places[name] for name in names}
        chosen, size = self.cells[:, list(wanted.values())], batch_rows(len(wanted))
        for start in range(0, len(self.lines), size):
            columns = zip(wanted.items(), chosen[start : start + size].toarray().T, strict=True)
            yield pl.DataFrame({name: self._decoded(at, cells) for (name, at), cells in columns})

    def matrix(self, names: Sequence[str]) -> Any:
        from scipy import sparse

        places = np.array([self.places.get(name, -1) for name in names], dtype=np.intp)
        if any(self.levels[at] != ["0", "1"] for at in self.levels.keys() & set(places.tolist())):
            return None
        padded = sparse.hstack([self.cells, sparse.csr_array((len(self.lines), 1))], format="csr")
        return padded[:, places]

    def _decoded(self, at: int, cells: Array) -> pl.Series:
        numbers = pl.Series(cells).fill_nan(None)
        if at not in self.levels:
            return numbers
        return pl.Series(values=self.levels[at], dtype=pl.String).gather(numbers.cast(pl.UInt32))
