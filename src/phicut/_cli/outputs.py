"""Refusing an output that cannot be written, or would replace what it must not."""

import fnmatch
import os
import stat
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from phicut._errors import InputError
from phicut._files import FileKind, check_replaceable, is_read_only, is_replaced

if TYPE_CHECKING:
    from phicut._data.table import Table


def check_outputs(
    outputs: Mapping[FileKind, Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Refuse, before any work, a file that cannot be written or would replace what it must not."""
    taken = [Path(path) for path in inputs if path is not None]
    for source in taken:
        if _same_file(sys.stdout, sys.stdin if str(source) == "-" else source):
            raise InputError(f"Standard output leads into the input {source}. Send it elsewhere.")
    for kind, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        if not path.resolve().parent.is_dir():
            raise InputError(f"There is no folder {path.parent} for {path.name}. Create it.")
        if is_read_only(path):
            raise InputError(f"{path} is read-only. Choose another name, or make it writable.")
        for other in taken:
            if str(other) == "-" and _same_file(path, sys.stdin):
                raise InputError(
                    f"Writing {path} would replace the file on standard input. Choose another name."
                )
            if path.resolve() == other.resolve() or _same_file(path, other):
                raise InputError(f"Writing {path} would replace {other}. Choose another name.")
            if _would_join(path, other):
                raise InputError(f"{path} would be among the files of {other}. Write it elsewhere.")
        check_replaceable(path, kind)
        taken.append(path)


def check_no_rows_are_lost(path: Path, table: "Table | None" = None, stem: str = "") -> None:
    """Refuse to replace a file of rows that may hold labels, or another month's scores.

    The output is ``table`` with more columns, whose names begin with ``stem``. With no table it is
    a file to fill in, which replaces nothing: the old one may be open in a spreadsheet, unsaved.
    """
    from phicut._data.formats.opening import open_table
    from phicut._data.request import ROW
    from phicut._data.sheets import is_sheet
    from phicut._data.table import ReadOptions

    def refusal(cause: str) -> InputError:
        return InputError(f"{path} {cause}. Choose another name, or delete that file first.")

    if not (is_replaced(path) and path.exists() and path.stat().st_size):
        return
    if table is None:
        raise refusal("exists, and may hold labels")
    for expected in [ROW], table.columns[:1]:  # each may lead to another sheet or header
        try:
            old = open_table(path, ReadOptions(expected=tuple(expected)))
            columns, for_labelling = old.columns, is_sheet(old)
        except InputError:  # text that was damaged in editing still holds its labels
            with open(path, "rb") as file:
                columns, for_labelling = [], ROW.encode() in file.read(2**20)
        if for_labelling:
            raise refusal("is from phicut sample, and may hold labels")
        if table.columns[0] in columns:
            break
    added = [name for name in columns if name.startswith(stem) and not table.has(name)]
    if not (added or table.headless) and any(map(table.has, columns)):
        raise refusal(
            f"has no column {stem!r}, so may not be an earlier output, and its rows would be lost"
        )


def _same_file(*places: Path | TextIO) -> bool:
    """Whether two paths or open streams lead to one regular file."""
    try:
        one, other = (os.stat(at if isinstance(at, Path) else at.fileno()) for at in places)
    except OSError:  # no such file, or a stream in memory
        return False
    return stat.S_ISREG(one.st_mode) and os.path.samestat(one, other)


def _would_join(path: Path, source: Path) -> bool:
    """Whether an input that is a folder or a glob would take in this file."""
    if source.is_dir():
        return source.resolve() in path.resolve().parents
    pattern, whole = os.path.abspath(source), Path(os.path.abspath(path))
    if "**" in pattern:
        return fnmatch.fnmatch(str(whole), pattern.replace("**" + os.sep, "*"))
    return not source.exists() and any(p.match(pattern) for p in (whole, *whole.parents))
