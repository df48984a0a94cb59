"""The rows near a guess at the best cut, kept by the first pass so that no second is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from phicut._arrays import Array
from phicut._search.cells import Batch
from phicut._search.grid import to_keys


@dataclass
class Window:
    """Every row seen in its first span. It narrows as it fills, and at last closes."""

    spans: Array  # the first key and the number of keys of each, nested and widest first
    room: int
    kept: list[Batch] = field(default_factory=list)
    size: int = 0

    def add(self, rows: Batch) -> None:
        """Keep rows of the first span."""
        self.kept.append(rows)
        self.size += len(rows.scores)
        while self.size > self.room:
            self._narrow(self.spans[1:])

    def covers(self, low: Any, high: Any) -> bool:
        """Whether it holds every row from one key to the other."""
        return any(first <= low and high < first + n for first, n in self.spans[:1].tolist())

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        whole = cls(min((part.spans for part in parts), key=len), sum(part.room for part in parts))
        whole.kept = [rows for part in parts for rows in part.kept]
        whole.size = sum(part.size for part in parts)
        if any(len(part.spans) > len(whole.spans) for part in parts):
            whole._narrow(whole.spans)
        return whole

    def _narrow(self, spans: Array) -> None:
        wider, self.kept, self.spans = self.kept, [], spans
        while wider and len(spans):
            keys = to_keys((rows := wider.pop()).scores)
            self.kept.append(rows.rows(keys - spans[0, 0] < spans[0, 1]))
        self.size = sum(len(rows.scores) for rows in self.kept)
