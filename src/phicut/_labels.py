"""What counts as the same label, and labels as arrays."""

import math
import re
import unicodedata
from collections.abc import Collection, Hashable, Sequence
from typing import Any

import numpy as np

from phicut._arrays import Array, as_array, as_column
from phicut._containers import dictionary_encoded
from phicut._errors import InputError, listed

Label = Hashable

# No leading zeros: "007" is a code, and is kept as typed.
_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d{0,17})([.,]\d+)?(e[+-]?\d+)?")
_PADDED_CODE = re.compile(r"0[0-9]{1,37}")
# What people cannot tell from a space: a tab, and no-break, thin, wide and zero-width ones.
SPACES = "\t\u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200C)))
_SPACE = re.compile(f"[{SPACES}]")
_SAMPLED = 2**15  # rows that show nearly all of a column's segments


def native(label: Any) -> Label:
    value: Label = label.item() if isinstance(label, np.generic) else label
    return value


def plain_text(text: str) -> str:
    """With one kind of space, and none at its ends."""
    return _SPACE.sub(" ", text).strip()


def plain_name(value: Label, known: Collection[Label] = ()) -> Label:
    """A group or a segment in `plain_text`, unless a rule knows it as it is."""
    return plain_text(value) or value if isinstance(value, str) and value not in known else value


class Codes:
    """Finds a known value again where it, or the new one, has lost its leading zeros."""

    def __init__(self, known: Collection[Label]) -> None:
        self.padded: dict[int, list[str]] = {}
        for code in known:
            if isinstance(code, str) and _PADDED_CODE.fullmatch(code):
                self.padded.setdefault(int(code), []).append(code)
        # Among text, zeros would have been kept.
        self.numbers = set(known) if all(type(value) in (int, float) for value in known) else set()

    def find(self, value: Label) -> Label:
        """For a value that is not itself known, as `from_text` reads it. None if there is none."""
        if isinstance(value, str):
            lost = _PADDED_CODE.fullmatch(value) and int(value) in self.numbers
            return int(value) if lost else None
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or value not in self.padded
        ):
            return None
        if len(codes := self.padded[int(value)]) > 1:
            raise InputError(
                f"{int(value)} may be any of the codes {listed(codes)}, without its leading zeros. "
                "Keep the column as text, and write each code with its zeros."
            )
        return codes[0]


def from_text(text: str) -> Label:
    """Read a cell as the number or truth value that it spells, or else as trimmed text."""
    trimmed = unicodedata.normalize("NFC", plain_text(text))
    folded = trimmed.casefold()
    if folded in ("true", "false"):
        return folded == "true"
    spelled = _PLAIN_NUMBER.fullmatch(folded)
    if spelled is None:
        return trimmed
    if not spelled[2] and not spelled[3]:
        return int(folded)
    number = float(folded.replace(",", "."))
    if number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number if math.isfinite(number) and "," not in folded else trimmed


def loose_key(label: Label) -> Label:
    """Equal for labels that people type alike: ``Yes`` and ``yes ``, or ``1`` and ``1.0``."""
    value = from_text(label) if isinstance(label, str) else label
    return value.casefold() if isinstance(value, str) else value


def factorised_objects(column: Array) -> tuple[Array, list[Any]]:
    """Codes and distinct values, such that the column is ``values[codes]``."""
    known: dict[Label, int] = {}
    cells = column.tolist()
    codes = np.fromiter((known.setdefault(c, len(known)) for c in cells), np.intp, len(cells))
    return codes, list(known)


def factorised_segments(by: Any, name: str) -> tuple[Array, list[Label]]:
    """Likewise, for few values in many rows of any container. Some may be missing or unused."""
    try:
        if (encoded := dictionary_encoded(by)) is not None:
            codes, distinct = encoded
            return codes, [*map(segment_value, as_column(distinct, name)), None]
        column = as_array(by, name)
        if column.ndim == 2 and column.shape[1] > 1:
            raise InputError(
                f"{name} must be one column, but has shape {column.shape}. For a segment for each "
                "combination, join the columns' values into one."
            )
        column = as_column(column if column.ndim else by, name)
        if column.dtype.kind in "OT":
            codes, values = factorised_objects(column)
            return codes, list(map(segment_value, values))
        # Looking rows up among a sample's values is far quicker than sorting them.
        distinct = np.unique(column[:: len(column) // _SAMPLED + 1])
        codes = np.searchsorted(distinct, column)
        rest = np.flatnonzero(distinct.take(codes, mode="clip") != column)
        others, other_codes = np.unique(column[rest], return_inverse=True)
        codes[rest] = len(distinct) + other_codes
        return codes, [*map(segment_value, distinct), *map(segment_value, others)]
    except TypeError:
        raise InputError(f"{name} must hold one number or text per row, not lists.") from None


def segment_value(value: Any) -> Label:
    """`native`, but NumPy would hand over times in nanoseconds as integers."""
    if isinstance(value, np.datetime64 | np.timedelta64) and "[ns]" in value.dtype.name:
        value = value.astype(f"{value.dtype.kind}8[us]")
    return native(value)


def segment_name(value: Label) -> str:
    return "(missing)" if value is None else str(value)


def label_array(labels: Sequence[Label]) -> Array:
    """Hold labels in their own type, or as objects where their types differ."""
    kinds = {type(label) for label in labels}
    if len(kinds) == 1 and kinds <= {bool, int, float, str}:
        array = np.array(labels)
        if array.tolist() == list(labels) and (array.dtype.kind == "f") == (float in kinds):
            return array
    return np.fromiter(labels, dtype=object, count=len(labels))
