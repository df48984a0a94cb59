"""Delta Lake, Iceberg and Hudi tables, whose folders keep rows that have been deleted."""

from collections.abc import Iterable
from pathlib import Path

from phicut._errors import InputError

# What marks a table's folder, and a call that reads its live rows.
_KINDS = {
    "_delta_log": ("a Delta Lake", "polars.scan_delta(folder)"),
    "metadata/*.metadata.json*": ("an Iceberg", "polars.scan_iceberg(table)"),
    ".hoodie": ("a Hudi", "spark.read.format('hudi').load(folder)"),
}


def refuse_versioned(files: Iterable[Path]) -> None:
    """Refuse files that lie in such a table, at any depth: a partition holds old rows too."""
    folders = {folder.resolve() for folder in {file.parent for file in files}}
    for folder in sorted(folders.union(*(folder.parents for folder in folders))):
        for marker, (kind, call) in _KINDS.items():
            if any(folder.glob(marker)):
                raise InputError(
                    f"{folder} is {kind} table, whose files also hold deleted and replaced rows. "
                    f"Read the live table with {call}, and pass that frame as the data, or save "
                    "it as Parquet."
                )
