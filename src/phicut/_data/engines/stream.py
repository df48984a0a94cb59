"""The engine for files and lazy frames, which reads batch after batch in this process."""

import functools
import itertools
import os
from collections.abc import Iterator

from phicut._data.audit import Inspected
from phicut._data.batches import checked_batches
from phicut._data.engines.passes import Engine, Job, Outcome
from phicut._data.formats.file import InputFile
from phicut._data.formats.parts import Parts
from phicut._data.rows import Place
from phicut._data.table import Table
from phicut._errors import InputError
from phicut._search.source import changed_between_passes


class Stream(Engine):
    """Reads a `Table`. The first pass goes on from the first rows, so none is read twice."""

    header: Table

    def first_rows(self, most_bytes: int) -> tuple[list[Inspected], bool]:
        self.sizes = _sizes(self.header)
        self.held: list[Inspected] = []
        self.rest, size = checked_batches(self.header, self.names, self.origin.policy), 0
        for checked in self.rest:
            self.held.append(checked)
            if (size := size + checked.rows.nbytes) > most_bytes:
                break
        return self.held, size <= most_bytes

    def run(self, job: Job) -> Outcome:
        if not self.held:
            self._check_sizes()
            try:
                return job.on_table(self.header)
            finally:
                self._check_sizes()
        return job.on_batches(self.first_pass())

    def first_pass(self) -> Iterator[Inspected]:
        """The first rows, each batch let go once it is used, and then the rest."""
        released = (self.held.pop(0) for _ in range(len(self.held)))
        return itertools.chain(released, self.rest)

    def locate(self, place: Place) -> str:
        return self.header.locate(place[1])

    def _check_sizes(self) -> None:
        """A reader that remembers where a file's rows lie would not see those that were added."""
        if _sizes(self.header) != self.sizes:
            raise changed_between_passes()


def _sizes(table: Table) -> list[int | None]:
    if isinstance(table, Parts):
        return [size for part, _ in table.parts for size in _sizes(part)]
    if not isinstance(table.file, InputFile):
        return []
    return [table.file.path.stat().st_size if table.file.path.exists() else None]


@functools.cache
def _first_reader() -> int:
    """The process that first read a table. A forked child inherits the answer."""
    return os.getpid()


def check_not_forked() -> None:
    """In a forked child, Polars would wait for ever on threads that are gone."""
    if _first_reader() != os.getpid():
        raise InputError(
            "This process was forked from one that had read a table, and Polars would hang in it. "
            'Start processes with spawn: multiprocessing.get_context("spawn").'
        )
