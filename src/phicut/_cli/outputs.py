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
        if kind == "table" and is_replaced(path) and path.exists() and _is_for_labelling(path):
            raise InputError(
                f"{path} is from phicut sample, and may hold labels. Choose another name, or "
                "delete that file first."
            )
        taken.append(path)


def check_not_other_rows(path: Path, table: "Table", stem: str) -> None:
    """Refuse to replace a file with some of the input's columns, unless it is an earlier output.

    That is most likely another month's scores, or their labels. The names of the columns that an
    output adds begin with ``stem``.
    """
    from phicut._data.formats.opening import open_table
    from phicut._data.table import ReadOptions

    if table.headless or not (is_replaced(path) and path.exists()):
        return
    try:
        columns = open_table(path, ReadOptions(expected=tuple(table.columns[:1]))).columns
    except InputError:
        return
    added = [name for name in columns if name.startswith(stem) and not table.has(name)]
    if not added and any(map(table.has, columns)):
        raise InputError(
            f"{path} has no column {stem!r}, so it may not be an earlier output, and its rows "
            "would be lost. Choose another name, or delete that file first."
        )


def _is_for_labelling(path: Path) -> bool:
    """Whether `sample` wrote it, in whatever format it was last saved."""
    from phicut._data.formats.opening import open_table
    from phicut._data.request import ROW
    from phicut._data.sheets import is_sheet
    from phicut._data.table import ReadOptions

    try:
        return is_sheet(open_table(path, ReadOptions(expected=(ROW,))))
    except InputError:  # text that was damaged in editing still holds its labels
        with open(path, "rb") as file:
            return ROW.encode() in file.read(2**20)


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
