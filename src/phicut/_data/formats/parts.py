"""Several files as one table: a glob, or a folder that may be partitioned as key=value."""

import fnmatch
import glob
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from phicut._data.table import ReadOptions, Table, folded
from phicut._errors import InputError, listed

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Tables whose folders keep deleted rows: what marks one, and a call that reads its live rows.
_VERSIONED = {
    "_delta_log": ("a Delta Lake", "polars.scan_delta(folder)"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg(table)"),
    ".hoodie": ("a Hudi", "spark.read.format('hudi').load(folder)"),
}


def names_several(pattern: str) -> bool:
    return os.path.isdir(pattern) or (not os.path.exists(pattern) and glob.has_magic(pattern))


def _files(pattern: str) -> dict[Path, tuple[str, ...]]:
    """Each file, with the names that lead to it from the folder where the pattern starts.

    Markers such as _SUCCESS, and whatever is in a folder so named, are left out.
    """
    spelled: tuple[str, ...] = ()
    if os.path.isdir(pattern):
        root, matches = Path(pattern), [pattern]
    else:
        spelled = Path(pattern).parts
        root = Path(*itertools.takewhile(lambda name: not glob.has_magic(name), spelled))
        matches = glob.glob(pattern, recursive=True)
    inside = (glob.glob(os.path.join(glob.escape(one), "**"), recursive=True) for one in matches)
    wanted = [name for name in spelled if name.startswith(("_", "."))]

    def is_marker(name: str) -> bool:
        marked = name.startswith(("_", ".")) and "=" not in name
        return marked and not any(fnmatch.fnmatch(name, spelling) for spelling in wanted)

    found: dict[str, Path] = {}
    for path in sorted(map(Path, itertools.chain(matches, *inside))):
        if path.is_file() and not any(map(is_marker, path.relative_to(root).parts)):
            found.setdefault(os.path.realpath(path), path)
    if not found:
        raise InputError(f"There are no files in {pattern}. Check the path.")
    return {path: path.relative_to(root).parts[:-1] for path in found.values()}


class Parts(Table):
    """The rows of several files in turn, with a column for each key of their folders."""

    def __init__(self, name: str, options: ReadOptions, opener: Callable[..., Table]) -> None:
        files = _files(name)
        refuse_versioned(files)
        filled = [path for path in files if path.stat().st_size] or files
        self.parts = [(opener(path, options), _keys(files[path])) for path in filled]
        first = self.parts[0][0]
        columns: dict[str, str] = {}
        for part, keys in self.parts:
            if not any(map(first.has, part.columns)):
                raise InputError(
                    f"{first.name} and {part.name} share no column. Name only the table's "
                    "files, with a glob such as '*.csv'."
                )
            known = set(columns.values())
            new = (c for c in (*part.columns, *keys) if part is first or folded(c) not in known)
            columns |= {column: folded(column) for column in new}
        super().__init__(name, list(columns), options)
        marks = {part.decimal for part, _ in self.parts if part.mark_is_evident}
        if len(marks) > 1:
            raise InputError(f"The files of {name} differ in their decimal mark. Save them alike.")
        self.mark_is_evident = bool(marks)
        self.decimal = marks.pop() if marks else first.decimal
        self.declare_as(next((part for part, _ in self.parts if part.weight), first))
        self.not_features = first.not_features
        self.heights: list[int] = []

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        for at, (part, keys) in enumerate(self.parts):
            own = {name: part.find(name) for name in names if part.has(name)}
            if lacking := [name for name in names if name not in own and name not in keys]:
                raise InputError(
                    f"{part.name} has no column {listed(lacking)}, as other files of "
                    f"{self.name} have. Leave it out, or add the column."
                )
            trusted = [own[n] for n in numeric if n in own and part.decimal == self.decimal]
            height = 0
            for frame in part.frames(list(own.values()) or part.columns[:1], trusted):
                height += frame.height
                cells = (frame[own[n]] if n in own else _repeated(keys[n], frame) for n in names)
                yield pl.DataFrame(dict(zip(names, cells, strict=True)))
            if at == len(self.heights):
                self.heights.append(height)

    def guessed(self) -> list[str]:
        found = (guess for part, _ in self.parts for guess in part.guessed())
        return list(dict.fromkeys([*found, *self.guesses]))

    def locate(self, row: int) -> str:
        for (part, _), height in zip(self.parts, self.heights, strict=False):
            if row < height:
                return part.locate(row)
            row -= height
        return self.parts[len(self.heights)][0].locate(row)


def _repeated(value: str | None, beside: pl.DataFrame) -> pl.Series:
    return pl.repeat(value, beside.height, dtype=pl.String, eager=True)


def _keys(folders: Sequence[str]) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def refuse_versioned(files: Iterable[Path]) -> None:
    """Refuse files that lie in such a table, at any depth: a partition holds old rows too."""
    folders = {folder.resolve() for folder in {file.parent for file in files}}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for marker, (kind, call) in _VERSIONED.items():
            if any(folder.glob(marker)):
                raise InputError(
                    f"{folder} is {kind} table, whose files also hold deleted and replaced rows. "
                    f"Read the live table with {call}, and pass that frame as the data, or save "
                    "it as Parquet."
                )
