"""Text that we add to a file, in a form that a spreadsheet will not run."""

import polars as pl

_FORMULA = r"(?s)^(?:[\t\r]|\s*[=@]|\s*[+-].)"
_NUMBER = r"^[+-][0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?$"


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any text that begins as a formula does."""
    text = pl.col(pl.String)
    risky = text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)
    return frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())


def csv_cells(frame: pl.DataFrame, delimiter: str, decimal: str | None = ".") -> list[bytes]:
    """Each row as the cells that end a line."""
    cells = []
    for column in escape_formulas(frame):
        cell = pl.lit(column).cast(pl.String)
        if column.dtype.is_float() and decimal == ",":
            cell = cell.str.replace(".", ",", literal=True)
        quoted = '"' + cell.str.replace_all('"', '""', literal=True) + '"'
        # Any of these may be the separator of the program that opens the file.
        special = cell.str.contains_any([delimiter, '"', "\r", "\n", "\t", ";"])
        special |= cell.str.contains(r",\s*[=+@-]")
        blank = '""' if delimiter == " " else ""
        cells.append(pl.when(special).then(quoted).otherwise(cell).fill_null(blank))
    lines = pl.select(pl.concat_str(cells, separator=delimiter)).to_series()
    return lines.cast(pl.Binary).to_list()
