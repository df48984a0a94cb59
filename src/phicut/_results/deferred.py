"""Attributes of a result that are computed when one of them is first read."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any


class Deferred:
    """Values by name. ``compute`` must give the same whenever it is called.

    Once it has been, it is let go with any rows that it holds. A pickle has only the values.
    """

    def __init__(self, compute: Callable[[], Mapping[str, Any]]) -> None:
        self._compute = compute

    def values(self) -> Mapping[str, Any]:
        found = self._compute()
        self._compute = lambda: found
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return Deferred, (partial(dict, self.values()),)


class _Attribute:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: Any, owner: type | None = None) -> Any:
        return self if result is None else result._deferred.values().get(self._name)


def on_demand() -> Any:
    """The default of a field that is read from the result's ``_deferred``, or else is None."""
    return _Attribute()
