"""Several files as one table: a glob, or a folder that may be partitioned as key=value."""

import glob
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from phicut._errors import InputError, listed
from phicut._sources.table import ReadOptions, Table

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def files_of(pattern: str) -> list[Path] | None:
    """None if this names one file. Markers such as _SUCCESS and hidden files are left out."""
    if os.path.isdir(pattern):
        roots = [Path(pattern)]
    elif not os.path.exists(pattern) and glob.has_magic(pattern):
        roots = [Path(path) for path in glob.glob(pattern, recursive=True)]
    else:
        return None
    found = {
        path
        for root in roots
        for path in (root.rglob("*") if root.is_dir() else [root])
        if path.is_file()
        and not any(map(_is_marker, path.relative_to(root if root != path else root.parent).parts))
    }
    if not found:
        raise InputError(f"There are no files in {pattern}. Check the path.")
    return sorted(found)


def _is_marker(name: str) -> bool:
    return name.startswith(("_", ".")) and "=" not in name


class Parts(Table):
    def __init__(
        self, name: str, paths: list[Path], options: ReadOptions, opener: Callable[[Path], Table]
    ) -> None:
        filled = [path for path in paths if path.stat().st_size] or paths
        self.parts = [(opener(path), _keys(path)) for path in filled]
        first, keys = self.parts[0]
        super().__init__(name, [*first.columns, *(k for k in keys if not first.has(k))], options)
        self.format = first.format if first.format in ("parquet", "arrow") else ""
        marks = {part.decimal for part, _ in self.parts if part.mark_is_evident}
        if len(marks) > 1:
            raise InputError(f"The files of {name} differ in their decimal mark. Save them alike.")
        self.mark_is_evident = bool(marks)
        self.decimal = marks.pop() if marks else first.decimal
        self.heights: list[int] = []

    def frames(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[pl.DataFrame]:
        for at, (part, keys) in enumerate(self.parts):
            own = {name: part.find(name) for name in names if part.has(name)}
            if lacking := [name for name in names if name not in own and name not in keys]:
                raise InputError(
                    f"{part.name} has no column {listed(lacking)}, as the other files of "
                    f"{self.name} have. Leave it out, or add the column."
                )
            picks = [
                (pl.selectors.by_name(own[n]) if n in own else pl.lit(keys[n], pl.String)).alias(n)
                for n in dict.fromkeys(names)
            ]
            trusted = [own[n] for n in numeric if n in own and part.decimal == self.decimal]
            height = 0
            for frame in part.frames(list(own.values()) or part.columns[:1], trusted):
                height += frame.height
                yield frame.with_columns(picks).select(pl.selectors.by_name(*dict.fromkeys(names)))
            if at == len(self.heights):
                self.heights.append(height)
            self.guesses |= part.guesses

    def locate(self, row: int) -> str:
        for (part, _), height in zip(self.parts, self.heights, strict=False):
            if row < height:
                return part.locate(row)
            row -= height
        return self.parts[len(self.heights)][0].locate(row)


def _keys(path: Path) -> dict[str, str | None]:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}
