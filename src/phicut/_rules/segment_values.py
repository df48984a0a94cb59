"""Finding a segment by its value, in whatever type a frame, a file or a database holds it."""

import contextlib
import math
import numbers
import re
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, time
from functools import cached_property
from typing import Any, TypeVar

from phicut._arrays import is_missing
from phicut._errors import InputError, excerpt
from phicut._labels import Codes, Label, from_text, plain_text, segment_value

_LONG_INTEGER = re.compile(r"-?[1-9]\d{18,38}")  # which `from_text` leaves as text
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_TYPES: dict[str, type[date]] = {"datetime": datetime, "date": date}  # the subclass first

T = TypeVar("T")


class BySegment(Mapping[Label, T]):
    """Each segment's rule or curve. It cannot be changed, and equals any that is saved alike."""

    def __init__(self, rules: Mapping[Any, T]) -> None:
        self._rules = {segment_value(value): rule for value, rule in rules.items()}
        if any(map(is_missing, self._rules)):
            raise InputError("A missing segment gets the default rule. Leave it out of rules.")
        self.places = {simplified(value): at for at, value in enumerate(self._rules)}
        if len(self.places) < len(rules):
            raise InputError("Two of the rule's segments read alike. Give them all one type.")

    def place(self, value: Any) -> int:
        """Where the segment stands among the rules, or -1 if it is missing or unseen.

        The segment of this very value comes first, and then the only one that reads like it.
        """
        if is_missing(value):
            return -1
        if (value := simplified(segment_value(value))) in self.places:
            return self.places[value]
        if isinstance(value, str) and (plain := plain_text(value)) in self.places:
            return self.places[plain]
        if (value := reading(value)) in self._alike:
            return self._alike[value]
        return self.places.get(self.codes.find(value), -1)

    @cached_property
    def codes(self) -> Codes:
        return Codes(self.places)

    @cached_property
    def _alike(self) -> dict[Label, int]:
        alike: dict[Label, int] = {}
        for value, at in self.places.items():
            key = reading(value)
            alike[key] = -1 if key in alike else at
        return alike

    def __getitem__(self, value: Label) -> T:
        return self._rules[value]

    def __iter__(self) -> Iterator[Label]:
        return iter(self._rules)

    def __len__(self) -> int:
        return len(self._rules)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, BySegment):
            return self._pairs() == other._pairs()
        return super().__eq__(other)

    def __hash__(self) -> int:
        return hash(self._pairs())

    def __repr__(self) -> str:
        return repr(self._rules)

    def _pairs(self) -> frozenset[tuple[Label, T]]:
        return frozenset(zip(self.places, self._rules.values(), strict=True))


def simplified(value: Any) -> Label:
    """As text, a truth value, a finite number, a date or a datetime. Any other type is text."""
    if isinstance(value, datetime):  # pandas has a subclass
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, str | bool | date):
        return value
    if isinstance(value, numbers.Number) and not isinstance(value, complex):
        number: Any = value
        with contextlib.suppress(OverflowError):
            if math.isfinite(number):
                whole = not isinstance(number, float) and number == int(number)
                return int(number) if whole else float(number)
    return str(value)


def reading(value: Label) -> Label:
    """Equal for a simplified value and its spellings: ``1`` and ``" 1.0"``, a day and its text."""
    value = from_text(value) if isinstance(value, str) else value
    if isinstance(value, str) and _LONG_INTEGER.fullmatch(value):
        return int(value)
    if isinstance(value, str) and _ISO_DAY.match(value):
        with contextlib.suppress(ValueError):
            value = datetime.fromisoformat(value)
    return as_moment(value) if isinstance(value, date) else value


def as_moment(day: date) -> datetime:
    """With no zone. A day is its midnight, and a time that has a zone is given in UTC."""
    if not isinstance(day, datetime):
        return datetime.combine(day, time())
    with contextlib.suppress(OverflowError):
        day = day.astimezone(UTC) if day.tzinfo else day
    return day.replace(tzinfo=None)


def stored(value: Label) -> Any:
    """A simplified value as JSON holds it."""
    for name, kind in _DATE_TYPES.items():
        if isinstance(value, kind):
            return {name: value.isoformat()}
    return value


def read_value(entry: Any) -> Label:
    """Undo `stored`, and raise a ValueError for anything else."""
    if isinstance(entry, str | int) or (isinstance(entry, float) and math.isfinite(entry)):
        return entry
    if isinstance(entry, dict) and len(entry) == 1:
        [(name, text)] = entry.items()
        if name in _DATE_TYPES and isinstance(text, str):
            return _DATE_TYPES[name].fromisoformat(text)
    raise ValueError(f"its segment {excerpt(entry)} is not text, a number or a date")
