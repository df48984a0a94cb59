"""Messages that name options, which Python spells as keywords and the command as flags."""

import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

# Takes an option's name and its value as Python writes it: "" for any value, None for the name.
Speller = Callable[[str, str | None], str]

_BRACKETED_OPTION = re.compile(r" \(\{[a-z_]+\}\)")
_SENTENCE_END = re.compile(r"(?<=\.)(?= [A-Z{])")
_JOINERS = "\u200c\u200d"  # unseen, but part of the spelling of Persian and Indic names


class Message(str):
    """A string that remembers where it names an option.

    In the template, ``{}`` takes the next value, which is shown as it is. Any named field is an
    option. Users' text must come as a value, and a message nests in another as a value too: an
    f-string or ``+`` would make plain text of it.

    >>> Message("{!r} is ambiguous. Give {pos_label} or {direction:'lower'}.", "{cv}")
    "'{cv}' is ambiguous. Give pos_label= or direction='lower'."
    >>> Message("{n_resamples!s} is too large.")
    'n_resamples is too large.'
    """

    template: str
    values: tuple[Any, ...]

    def __new__(cls, template: str, *values: Any) -> Self:
        message = super().__new__(cls, _Filler(as_keyword).fill(template, values))
        message.template, message.values = template, values
        return message

    def __getnewargs__(self) -> Any:
        return self.template, *self.values


class Reworded(str):
    """A message whose spelling is settled, and which remembers what it was."""

    original: str

    def __new__(cls, text: str, original: str = "") -> Self:
        reworded = super().__new__(cls, text)
        reworded.original = original
        return reworded


class Advice(str):
    """Words for whoever runs phicut, though they name no option. A page leaves them out."""

    __slots__ = ()


def option(name: str) -> Message:
    """The option of this name, for a message in which that varies."""
    return Message("{" + name + "}")


def joined(separator: str, parts: Iterable[str]) -> Message:
    """`str.join`, for parts that may name options."""
    values = tuple(parts)
    return Message(separator.join(["{}"] * len(values)), *values)


def spelled(text: object, speller: Speller) -> str:
    """A message, or that of an error, with its options spelled in another way."""
    if isinstance(text, Exception) and len(text.args) == 1:
        text = text.args[0]
    if isinstance(text, Message):
        return _Filler(speller).fill(text.template, text.values)
    return str(text)


def for_readers(text: str) -> str:
    """A message for someone who runs nothing, and so has no use for its options.

    An option in brackets is left out, and so is any other sentence that names one. Only the
    template is read for this, never the values.

    >>> for_readers(Message("Read {} ({encoding}). If not, give {format}.", "{cv}. It"))
    'Read {cv}. It.'
    """
    if isinstance(text, Advice):
        return ""
    if isinstance(text, Reworded):
        return for_readers(text.original)
    if not isinstance(text, Message):
        return text
    values = [for_readers(value) if isinstance(value, str) else value for value in text.values]
    filler, template, done, kept = _Filler(as_keyword), "", 0, []
    for sentence in _SENTENCE_END.split(_BRACKETED_OPTION.sub("", text.template)):
        # Values are taken in turn, so each sentence is filled along with those before it.
        template += sentence
        filled = filler.fill(template, values)
        if not any(field and field.isidentifier() for _, field, _, _ in filler.parse(sentence)):
            kept.append(filled[done:])
        done = len(filled)
    return "".join(kept)


def quoted(value: object) -> str:
    """As `repr`, but text keeps its own quotes and backslashes, as people write them."""
    if not isinstance(value, str):
        return repr(value)
    text = "".join(c if c.isprintable() or c in _JOINERS else repr(c)[1:-1] for c in value)
    return f'"{text}"' if "'" in text else f"'{text}'"


def as_keyword(name: str, value: str | None) -> str:
    return name if value is None else f"{name}={value}"


class _Option(NamedTuple):
    name: str
    speller: Speller

    def __format__(self, value: str) -> str:
        return self.speller(self.name, value)

    def __str__(self) -> str:
        return self.speller(self.name, None)


class _Filler(string.Formatter):
    def __init__(self, speller: Speller) -> None:
        self.speller = speller

    def fill(self, template: str, values: Sequence[Any]) -> str:
        nested = [spelled(v, self.speller) if isinstance(v, Message) else v for v in values]
        return self.format(template, *nested)

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return quoted(value) if conversion == "r" else super().convert_field(value, conversion)

    def get_value(self, key: int | str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return args[key] if isinstance(key, int) else _Option(key, self.speller)
