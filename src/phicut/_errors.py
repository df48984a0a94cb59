"""The errors that users meet, and helpers that word them."""

import contextlib
import difflib
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from types import FrameType

from phicut._messages import Message, joined, option, quoted

_PACKAGE = os.path.dirname(__file__) + os.sep


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the remedy.

    Examples
    --------
    >>> import phicut
    >>> phicut.optimize(["ill", "well"], [2, 1])
    Traceback (most recent call last):
    phicut.InputError: y_true holds 'ill', 'well'. Say which is the positive class with pos_label=.
    """

    __module__ = "phicut"


class InfeasibleError(ValueError):
    """No rule meets the constraints. The message says how close one can get.

    Examples
    --------
    >>> import phicut
    >>> phicut.optimize([0, 1, 0], [1, 2, 3], constraints="ppv>=0.9")  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    phicut.InfeasibleError: No threshold meets ppv>=0.9 on these rows: the highest precision is ...
    """

    __module__ = "phicut"


def warn(*messages: str) -> tuple[str, ...]:
    """Warn of each, pointing at the first caller outside the package, and return them."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=level)
    return messages


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"This needs phicut's extra {extra!r} ({error}). "
            f"In phicut's folder, run: pip install '.[{extra}]'"
        ) from error


@contextlib.contextmanager
def as_input_error(explain: Callable[[Exception], InputError]) -> Iterator[None]:
    """For a library that lets through whatever a damaged file provokes.

    A lack of memory is no fault of the file, and nor is a warning that a filter raises.
    """
    try:
        yield
    except (InputError, MemoryError, Warning):
        raise
    except Exception as error:
        raise explain(error) from None


def refusal(cause: str, remedy: str) -> InputError:
    """Build an error. ``cause`` is shown as it is; ``remedy`` is a template that names options."""
    return InputError(Message("{} {}", cause, Message(remedy)))


def rough_count(count: float) -> str:
    """To two digits, such as ``1,200``."""
    return f"{float(f'{count:.2g}'):,.0f}"


def counted(count: float, noun: str) -> str:
    """Return ``1 row`` or ``1,200 rows``."""
    shown = f"{count:,.0f}"
    suffix = "" if shown == "1" else "es" if noun.endswith("s") else "s"
    return f"{shown} {noun}{suffix}"


def excerpt(value: object) -> str:
    text = quoted(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    shown = ", ".join(excerpt(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def unknown(kind: str, name: object, known: Collection[str]) -> InputError:
    """Build the error for a name that is not among ``known``, with the nearest that is."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {excerpt(name)}.{hint} Choose from {listed(known, 30)}.")


def check_choice(kind: str, name: object, known: Collection[str]) -> None:
    if not isinstance(name, str) or name not in known:
        raise unknown(kind, name, known)


def is_number(value: object) -> bool:
    """A real one, and not True or False."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def check_share(name: str, value: object) -> float:
    """Return the value of the option ``name`` if it lies strictly between 0 and 1."""
    if not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        template = "{} must lie strictly between 0 and 1, not {}. Give it as a share: 0.05 for 5%."
        raise InputError(Message(template, option(name), excerpt(value)))
    return float(value)


def refuse_options(context: str, **given: object) -> None:
    """Refuse each of these options that is neither None nor False."""
    names = [name for name, value in given.items() if value is not None and value is not False]
    if names:
        named = joined(" and ", map(option, names))
        raise InputError(Message("{} cannot be used with {}. Leave it out.", named, context))
