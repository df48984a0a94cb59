"""The files of SPSS, Stata and SAS, read by pyreadstat."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from phicut._data.formats import statistical_headers as headers
from phicut._data.formats.file import InputFile
from phicut._data.formats.statistical_times import as_clock, as_dates, as_seconds, as_stored
from phicut._data.formats.typed import Typed
from phicut._data.table import Format, ReadOptions, check_width
from phicut._errors import InputError, as_input_error, counted, excerpt

MAX_CELLS = 2**26  # all are held in memory
_CODES_SHOWN = 5

# By the bytes that a file starts with, the function that reads it.
_READERS = {
    "spss": {rb"\$FL[23]@": "read_sav", rb"(?s).{40}ASCII SPSS PORT FILE": "read_por"},
    "stata": {rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "read_dta"},
    "sas": {rb"\0{12}\xc2\xea\x81\x60": "read_sas7bdat", rb"HEADER RECORD\*{7}LIB": "read_xport"},
}


class Dataset(Typed):
    """A coded column keeps its codes, and what they stand for is told when it is used."""

    def __init__(self, file: InputFile, options: ReadOptions, package: str, reader: str) -> None:
        _, about = _read(file, reader, metadataonly=True)
        width, stated = max(about.number_columns, 1), about.number_rows or 0
        check_width(file.name, width)
        # A SAS transport file states no number of rows, but they are all of one size.
        row_bytes = max(sum(about.variable_storage_width.values()), 1)
        _check_size(file, width * (max(stated, 0) or file.path.stat().st_size // row_bytes))
        frame, about = _read(file, reader, row_limit=MAX_CELLS // width + 1)
        _check_size(file, width * frame.height)
        if frame.height < stated or headers.ends_early(file, reader, row_bytes):
            raise InputError(
                f"{file.name} is cut short: it ends after {counted(frame.height, 'row')}, and "
                "more should follow. Copy or export it again."
            )
        shown = {c.name: about.original_variable_types.get(c.name) or "" for c in frame}
        seconds = [s for c in frame if (s := as_seconds(c, package, shown[c.name])) is not None]
        frame = pl.DataFrame([as_dates(c, package, shown[c.name]) for c in frame])
        frame = frame.with_columns(seconds)
        # The library widens Stata's usual type, but a written cut is compared at its precision.
        narrow = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
        cells = pl.DataFrame(list(map(_whole, frame)))
        cells = cells.cast({name: pl.Float32 for name in narrow if cells[name].dtype.is_float()})
        super().__init__(cells.lazy(), file.name, options)
        self.meanings = about.variable_value_labels
        self.durations = {column.name for column in seconds}
        dates = (column.name for column in cells if column.dtype.is_temporal())
        self.other_forms = {
            **{name: partial(as_stored, package=package, shown=shown[name]) for name in dates},
            **dict.fromkeys(self.durations, as_clock),
        }
        kinds = about.readstat_variable_types
        self.weight = headers.weight(file, reader, [n for n in kinds if kinds[n] != "string"])
        # SPSS counts a row as often as its weight says. Only whole numbers can mean that.
        self.weight_counts_rows = self.weight is not None and cells[self.weight].dtype.is_integer()

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        for name in filter(self.durations.__contains__, names):
            self.guess("the times of {!r} in seconds", name)
        for name in filter(self.meanings.get, names):
            codes = list(self.meanings[name].items())
            shown = [f"{str(c).removesuffix('.0')} is {excerpt(m)}" for c, m in codes]
            more = ", …" if len(shown) > _CODES_SHOWN else ""
            self.guess("{!r} as its codes ({}{})", name, ", ".join(shown[:_CODES_SHOWN]), more)
        return super().frames(names, numeric)


def _read(file: InputFile, reader: str, **how: Any) -> tuple[Any, Any]:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f"{file.name} is a file of SPSS, Stata or SAS, which needs pyreadstat. "
            "Run pip install 'phicut[readstat]', or save it as CSV."
        ) from None
    remedy = "It may be cut short or damaged. Copy it again, or save it as CSV."
    # The library would drop a duration's whole days, and knows only some formats of dates.
    how["disable_datetime_conversion"] = True
    with as_input_error(lambda error: InputError(f"Cannot read {file.name}: {error}. {remedy}")):
        frame, about = getattr(pyreadstat, reader)(file.path, output_format="polars", **how)
    return frame, about


def _check_size(file: InputFile, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"{file.name} is over the limit of {MAX_CELLS:,} cells. Save it as CSV.")


def _whole(cells: pl.Series) -> pl.Series:
    """SPSS and SAS store every number as a float, and the label 1 must not become 1.0."""
    if cells.dtype.is_float() and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    return cells


def _format(name: str) -> Format:
    def reader(file: InputFile) -> str | None:
        return next((r for mark, r in _READERS[name].items() if re.match(mark, file.start)), None)

    def open_dataset(file: InputFile, options: ReadOptions) -> Dataset:
        return Dataset(file, options, name, reader(file) or next(iter(_READERS[name].values())))

    return Format(name, recognises=lambda file: reader(file) is not None, open=open_dataset)


SPSS, STATA, SAS = map(_format, _READERS)
