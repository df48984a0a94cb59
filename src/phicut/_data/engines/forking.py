"""Refusing to read in a forked child, where Polars would wait for ever on threads that are gone."""

import functools
import os

from phicut._errors import InputError


@functools.cache
def _first_reader() -> int:
    """The process that first read a table. A forked child inherits the answer."""
    return os.getpid()


def check_not_forked() -> None:
    if _first_reader() != os.getpid():
        raise InputError(
            "This process was forked from one that had read a table, and Polars would hang in it. "
            'Start processes with spawn: multiprocessing.get_context("spawn").'
        )
