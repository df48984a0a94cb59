"""The registry of formats, and telling a file's format from its content, never from its name."""

import itertools
import os
import re

from phicut._data.formats import arff, columnar, jsonl, libsvm, ods, statistical, xls, xlsx
from phicut._data.formats.delimited.table import CSV
from phicut._data.formats.file import InputFile
from phicut._data.formats.parts import Parts, names_several
from phicut._data.formats.text import Text
from phicut._data.table import Format, ReadOptions, Table
from phicut._errors import InputError, check_choice
from phicut._files import PathLike
from phicut._messages import Message, option

# The first that recognises a file is its format. Text that none recognises is CSV.
_SPECS = (
    *(xlsx.XLSX, xls.XLS, ods.ODS, columnar.PARQUET, columnar.ARROW),
    *(statistical.SPSS, statistical.STATA, statistical.SAS),
    *(arff.ARFF, jsonl.JSON, jsonl.JSONL, libsvm.LIBSVM, CSV),
)
FORMATS = {format.name: format for format in _SPECS}


def _converting(imports: str, call: str, advice: str = "Save its table") -> str:
    return f"{advice} with: import {imports}pandas; pandas.{call}.to_csv('table.csv', index=False)"


_SAVE, _UNPACK = "Save the table as CSV, xlsx or Parquet.", "Unpack it first."
_UNREAD = {
    rb"%PDF-": f"a PDF. {_SAVE}",
    rb"SQLite format": "a SQLite database. "
    + _converting("sqlite3, ", "read_sql('select * from TABLE', sqlite3.connect({0!r}))"),
    rb"(?s).{8}DUCK..\0\0": "a DuckDB database. Save its table with: import duckdb; "
    "duckdb.connect({0!r}, read_only=True).table('TABLE').write_csv('table.csv')",
    rb"\x80[\x02-\x05]": "a Python pickle, which is never opened, since that can run code. "
    + _converting("", "read_pickle({0!r})", "If it is a frame that you trust, save it"),
    rb"\x93NUMPY": f"a NumPy array. {_SAVE}",
    rb"\x89HDF\r\n": f"an HDF5 file. {_SAVE}",
    rb"MATLAB \d\.\d MAT-file": f"a MATLAB file. {_SAVE}",
    rb"(RD[XAB][23]\n)?X\n\0\0\0": "a data file of R. Save the table there with write.csv.",
    rb"ORC[\0-\x08\x11]|ORC\n[\0-\x1f]|Obj\x01": f"an ORC or Avro file. {_SAVE}",
    rb"FEA1\0": f"in the first version of Feather. {_SAVE}",
    rb"\0\x01\0\0Standard (Jet|ACE)": f"an Access database. {_SAVE}",
    rb"\*\*COMPRESSED\*\* ": f"a file of SAS's PROC CPORT. {_SAVE}",
    rb"\x89PNG|\xff\xd8\xff": f"a picture. {_SAVE}",
    rb"(?s).{257}ustar( {2})?\0": f"a tar archive. {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": f"a 7z, RAR or LZ4 archive. {_UNPACK}",
    rb"PK\x03\x04|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY|\x1f\x8b": f"packed twice. {_UNPACK}",
}


def open_table(path: PathLike, options: ReadOptions) -> Table:
    """Open a file, a pipe, a folder or a glob."""
    if names_several(os.fspath(path)):
        return Parts(os.fspath(path), options, _open_file)
    return _open_file(path, options)


def _open_file(path: PathLike, options: ReadOptions) -> Table:
    file = InputFile(path)
    format = next((f for f in FORMATS.values() if not f.is_text and f.recognises(file)), None)
    for signature, kind in _UNREAD.items():
        if format is None and re.match(signature, file.start):
            raise InputError(f"{file.name} is {kind.format(file.name)}")
    if options.format:
        check_choice("format", options.format, FORMATS)
        format = FORMATS[options.format]
    if format and not format.is_text:
        file.unpack()
        content: InputFile | Text = file
    else:
        content = Text(file, options.encoding)
        format = format or _text_format(content, options)
    for name in sorted({name for other in FORMATS.values() for name in other.options}):
        if name not in format.options and getattr(options, name) is not getattr(ReadOptions, name):
            template = "{} is {}, so {} has no use. Leave it out."
            raise InputError(Message(template, file.name, format.name, option(name)))
    table = format.open(content, options)
    table.format, table.file = format, file
    return table


def _text_format(text: Text, options: ReadOptions) -> Format:
    """Judge by the first lines that are neither blank nor comments."""
    filled = (line for _, line in text.lines(2**16) if line.strip()[:1] not in ("", *"%#/`"))
    lines = list(itertools.islice(filled, 10))
    possible = (f for f in FORMATS.values() if f.is_text and f.recognises(lines))
    return CSV if options.delimiter else next(possible, CSV)
