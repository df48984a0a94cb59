"""Cells that hold a probability for each class, and code that takes one of them out."""

import ast
import contextlib
from typing import Any

import polars as pl

from phicut._data.table import Table
from phicut._errors import InputError, excerpt

_READERS = {"parquet": "parquet", "arrow": "ipc", "jsonl": "ndjson", "json": "json", "csv": "csv"}
_LONGEST = 10_000  # characters of a cell that are worth parsing


def refuse_probabilities(table: Table, name: str, example: pl.Series) -> None:
    """Refuse the column if the one cell of ``example`` is a list or a record of numbers."""
    cell = next(iter(example.to_list()), None)
    if (is_text := isinstance(cell, str)) and cell.startswith(("[", "{")):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            cell = ast.literal_eval(cell[:_LONGEST])
    if (found := _one_of(cell)) is None:
        return
    reader = _READERS.get(table.format.name) if table.format else None
    parsed = is_text and reader not in ("ndjson", "json")  # Polars parses those itself
    cells = f"frame[{name!r}].to_list()"
    cells = f"(text and ast.literal_eval(text) for text in {cells})" if parsed else cells
    delimiter = getattr(table, "delimiter", ",")
    source = repr(table.name) + (f", separator={delimiter!r}" if delimiter != "," else "")
    code = [
        "import ast, polars as pl" if parsed else "import polars as pl",
        f"frame = pl.read_{reader}({source})" if reader else "frame = pl.DataFrame(data)",
        f"taken = [{found[1]} if cell else None for cell in {cells}]",
        f"frame.with_columns(pl.Series({name!r}, taken, pl.Float64)).write_parquet('flat.parquet')",
    ]
    raise InputError(
        f"Column {name!r} of {table.name} holds several values per row, such as {excerpt(cell)}. "
        f"To keep {found[0]}, if that is for the positive class, use the file that this Python "
        f"writes: {'; '.join(code)}"
    )


def _one_of(cell: Any) -> tuple[str, str] | None:
    """The last class's number, in words and as code."""
    match cell:
        case {"type": 1, "values": [*_, float()]}:  # a dense vector of Spark
            return "the last", "cell['values'][-1]"
        case [*_, float() | int()]:
            return "the last", "cell[-1]"
        case dict() if cell and all(isinstance(own, float | int) for own in cell.values()):
            return f"that of {(key := max(cell, key=str))!r}", f"cell[{key!r}]"
        case [dict() as first, *_] if len(first) == 2:  # as BigQuery's labels and probabilities
            label, number = sorted(first, key=lambda key: isinstance(first[key], float))
            last = max((own.get(label) for own in cell if isinstance(own, dict)), key=str)
            by_label = f"{{own[{label!r}]: own[{number!r}] for own in cell}}"
            return f"that of {last!r}", f"{by_label}[{last!r}]"
    return None
