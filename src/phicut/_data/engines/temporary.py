"""Writing rows that are too many for memory to a temporary file."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TypeVar

from phicut._errors import InputError

T = TypeVar("T")


@contextlib.contextmanager
def writing(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"The rows of {name} are too many for memory, and cannot be kept in the "
            f"temporary folder: {error.strerror or error}. They take up to 17 bytes each. "
            "Free some space, or name another folder in the environment variable TMPDIR."
        ) from None


def gathered(items: Iterable[T], size: Callable[[T], int], least: int) -> Iterator[list[T]]:
    """Runs of items whose sizes add up to at least so much, and then the rest."""
    run: list[T] = []
    total = 0
    for item in items:
        run.append(item)
        if (total := total + size(item)) >= least:
            yield run
            run, total = [], 0
    if run:
        yield run


def discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing tries again to write what a full disk refused
        file.close()
