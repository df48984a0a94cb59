"""LIBSVM's format: a label, then index:value for each feature that is not 0."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from phicut._data.formats.loaded import Sparse
from phicut._data.formats.text import Text
from phicut._data.table import Format, ReadOptions
from phicut._errors import InputError, excerpt, refusal

MAX_INDEX = 2_000_000  # every index up to the highest gets a column's name, which takes memory
# No text fits in two ways, so a line that does not fit is given up in linear time.
_NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?|(?i:nan)"
_ROW = re.compile(rf"([^\s:,]+(?![^\s,]))?(?:\s+qid:\S+)?((?:(?:^|\s+)[0-9]+:(?:{_NUMBER}))*)")
_PREFIX = "feature_"


def _content(line: str) -> str:
    return line.partition("#")[0].strip()


def is_libsvm(lines: Sequence[str]) -> bool:
    """Whether the first line begins as a row does, and most lines have a pair."""
    rows = [_ROW.match(content) for line in lines if (content := _content(line))]
    first = rows[0] if rows else None
    labelled = first is not None and (
        first[1] is None or re.fullmatch(_NUMBER, first[1]) or first[2]
    )
    return bool(labelled and 2 * sum(bool(row and row[2]) for row in rows) > len(rows))


class Libsvm(Sparse):
    """The columns ``label``, ``feature_1`` and so on, by the file's own indices."""

    most_columns = MAX_INDEX + 2

    def __init__(self, text: Text, options: ReadOptions) -> None:
        labels: dict[str, int] = {}
        pairs, lines, self.typed = [np.empty((0, 2))], [], []
        for number, line in text.lines():
            if content := _content(line):
                label, entries = _parsed(content, f"Line {number:,} of {text.name}")
                code = labels.setdefault(label, len(labels)) if label else np.nan
                pairs.append(np.vstack([[-1, code], entries]))
                self.typed.append((label, line.strip()[len(label or "") :].strip()))
                lines.append(number)
        indices, values = np.concatenate(pairs).T
        first, last = int(0 not in indices), int(indices.max(initial=0))
        columns = ["label", *(f"{_PREFIX}{index}" for index in range(first, last + 1))]
        places = np.maximum(indices + 1 - first, 0).astype(np.int32)
        starts = np.cumsum([len(row) for row in pairs]).tolist()
        super().__init__(text.name, columns, options, (values, places, starts), lines)
        self.text, self.labels, self.levels = text, ["label"], {0: list(labels) or [""]}
        if options.format is None:
            self.guess("LIBSVM's layout ({format})")

    def omits(self, name: str) -> bool:
        return name.startswith(_PREFIX) and name.removeprefix(_PREFIX).isdecimal()

    def verbatim(self, needed: Sequence[str]) -> Iterator[tuple[int, pl.DataFrame, pl.DataFrame]]:
        schema = {"label": pl.String, "features": pl.String}
        for start, frame in self.numbered(needed):
            rows = self.typed[start : start + frame.height]
            yield start, pl.DataFrame(rows, schema, orient="row"), frame


def _parsed(content: str, where: str) -> tuple[str | None, np.ndarray]:
    found = _ROW.fullmatch(content)
    if not found:
        cause = f"{where} is not one label and then pairs such as 3:0.5: {excerpt(content)}."
        raise refusal(cause, "Correct it, or give {format} if the file is not LIBSVM.")
    entries = np.array(found[2].replace(":", " ").split(), dtype=np.float64).reshape(-1, 2)
    indices = entries[:, 0]
    if indices.max(initial=0) > MAX_INDEX:
        raise InputError(
            f"{where} has the index {indices.max():,.0f}, over the limit of {MAX_INDEX:,}. "
            "Number the features afresh, or hash them."
        )
    if (np.diff(np.sort(indices)) == 0).any():
        raise InputError(f"{where} gives one index twice: {excerpt(content)}. Remove one.")
    return found[1], entries


LIBSVM = Format("libsvm", recognises=is_libsvm, open=Libsvm, options=("encoding",))
