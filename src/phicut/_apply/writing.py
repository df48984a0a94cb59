"""Writing a table's rows again, with more columns."""

import contextlib
import gzip
import io
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import polars as pl

from phicut._apply.arrow import StoredColumns, from_arrow, spelled_out, write_tables
from phicut._data.formats.columnar import ARROW, PARQUET
from phicut._data.formats.delimited.table import CSV
from phicut._data.formats.file import InputFile
from phicut._data.formats.opening import FORMATS
from phicut._data.formats.typed import readable
from phicut._data.formats.xlsx import XLSX
from phicut._data.formats.xlsx_writing import count_for_sheet, own_suffix
from phicut._data.table import Decide, Format, Table
from phicut._errors import InputError, listed
from phicut._files import open_archive, whole_file

# CSV so named would mislead.
_UNWRITTEN = (
    *(".xls", ".xlsm", ".xlsb", ".xlt", ".xltx", ".xltm", ".ods", ".fods", ".numbers"),
    *(".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt", ".rds", ".rda", ".rdata", ".mat"),
    *(".json", ".xml", ".yaml", ".yml", ".html", ".htm", ".pdf", ".doc", ".docx"),
    *(".orc", ".avro", ".parq", ".arrows", ".h5", ".hdf5", ".npy", ".npz", ".pkl", ".pickle"),
    *(".db", ".sqlite", ".sqlite3", ".duckdb", ".dbf", ".mdb", ".accdb"),
    *(".zip", ".bz2", ".xz", ".lzma", ".zst", ".zstd", ".lz4", ".7z", ".rar", ".tar", ".tgz"),
)


class OutputPlan(NamedTuple):
    format: Format
    suffix: str
    copied: bool  # whether the file is copied as it was typed, and not written anew


def plan_output(table: Table, out: Path | None) -> OutputPlan:
    """How the rows would be written. What is known not to fit the format is refused."""
    suffix = "" if out is None else Path(out.name.lower().removesuffix(".gz")).suffix
    format = _output_format(table, suffix, "stdout" if out is None else "file")
    if format is table.format and format.copied and table.suits(suffix):
        return OutputPlan(format, suffix, copied=True)
    check_distinct_names(table)
    if format is XLSX:
        count_for_sheet(table)
    return OutputPlan(format, suffix, copied=False)


def check_distinct_names(table: Table) -> None:
    if len(table.places) < len(table.columns):
        name = next(name for name in table.columns if table.columns.count(name) > 1)
        raise InputError(
            f"The column name {name!r} is repeated in {table.name}. Rename all but one."
        )


def write_extended(
    table: Table,
    out: Path | None,
    needed: Sequence[str],
    decide: Decide,
    check: Callable[[], object] = lambda: None,
) -> None:
    """Write to ``out`` in the format that its name implies, or else to standard output.

    ``check`` may refuse the rows once all are decided, and the file is then left as it was.
    """
    format, suffix, copied = plan_output(table, out)
    with _opened(out) as file:
        columnar = format in (PARQUET, ARROW)
        if copied:
            table.copy_adding(file, needed, decide)
        elif (stored := StoredColumns.of(table)) and columnar:
            write_tables(stored.extended(needed, decide), file, format.name)
        else:
            assert format.write is not None
            guard = _watched(file) if columnar else contextlib.nullcontext(file)
            with readable(table.name, verb=f"write {format.name} from"), guard as target:
                format.write(_extended(table, stored, format, needed, decide), target, suffix)
        check()


def write_rows(rows: pl.DataFrame, out: Path, format: Format, suffix: str) -> None:
    """Write rows that are in memory, for people to open in a spreadsheet."""
    assert format.write is not None
    rows = rows.with_columns(_as_text(own) for own in rows if not format.holds(own.dtype))
    with _opened(out) as file, readable(out.name, verb="write"), _watched(file) as watched:
        target = watched if format in (PARQUET, ARROW) else file
        format.write(iter([format.escape(rows)]), target, suffix)


def new_format(out: Path) -> tuple[Format, str]:
    """The format and the suffix of a file that is no copy of another."""
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    written = {s: f for f in FORMATS.values() for s in f.suffixes if f.write}
    if suffix not in written and _names_a_format(suffix):
        raise InputError(f"Cannot write {suffix}. Use {listed(written, 25)}.")
    return written.get(suffix, CSV), suffix


def _names_a_format(suffix: str) -> bool:
    return suffix in _UNWRITTEN or any(suffix in format.suffixes for format in FORMATS.values())


def _extended(
    table: Table,
    stored: StoredColumns | None,
    format: Format,
    needed: Sequence[str],
    decide: Decide,
) -> Iterator[pl.DataFrame]:
    """Batches of the rows with their added columns, in types that the format holds."""
    pairs: Iterator[tuple[pl.DataFrame, pl.DataFrame]]
    if stored:
        pairs = ((from_arrow(rows), new) for rows, new in stored.decided(needed, decide))
    else:
        pairs = ((shown, decide(cells, at)) for at, shown, cells in table.verbatim(needed))
    for own, new in pairs:
        texts = (_as_text(column) for column in own if not format.holds(column.dtype))
        yield own.with_columns(texts).hstack(format.escape(new))


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    return spelled_out(column.to_list(), _as_json).alias(column.name)


def _as_json(value: Any) -> str:
    def text(inner: Any) -> str:
        return inner.hex() if isinstance(inner, bytes) else str(inner)

    return json.dumps(value, ensure_ascii=False, default=text)


def _output_format(table: Table, suffix: str, target: str) -> Format:
    """The format that the suffix asks for, or else the table's own if that is kept, or else CSV."""
    written = {s: f for f in FORMATS.values() for s in f.suffixes if f.write or f is table.format}
    if table.format is XLSX:
        assert isinstance(table.file, InputFile)
        with open_archive(table.file.path, "an xlsx workbook", table.file.name) as book:
            written[own_suffix(book)] = written.pop(".xlsx")
    if suffix in written:
        return written[suffix]
    if _names_a_format(suffix):
        raise InputError(f"Cannot write {suffix} from {table.name}. Use {listed(written, 25)}.")
    return table.format if table.format and target in table.format.kept_for else CSV


@contextlib.contextmanager
def _opened(out: Path | None) -> Iterator[BinaryIO]:
    if out is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with whole_file(out, "table") as file:
        if out.suffix.lower() != ".gz":
            yield file
        else:
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield cast(BinaryIO, packed)


@contextlib.contextmanager
def _watched(out: BinaryIO) -> Iterator[BinaryIO]:
    """Raise a file's own error, such as a full disk, which Polars hides in one of its own."""
    failures: list[OSError] = []

    class Watched(io.RawIOBase):
        def write(self, content: Any) -> int:
            try:
                return out.write(content)
            except OSError as error:
                failures.append(error)
                raise

    try:
        yield cast(BinaryIO, Watched())
    finally:
        if failures:
            raise failures[0] from None
