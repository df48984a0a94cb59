"""An immutable mapping."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

Value = TypeVar("Value")


class Frozen(Mapping[Any, Value]):
    """A mapping that cannot be changed and, unlike a mapping proxy, can be pickled."""

    def __init__(self, entries: Mapping[Any, Value]) -> None:
        self._entries: dict[Any, Value] = dict(entries)

    def __getitem__(self, name: Any) -> Value:
        return self._entries[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)
