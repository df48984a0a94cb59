"""An even sample of rows whose number is not known beforehand."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from phicut._search.cells import Batch


class Thinned(NamedTuple):
    """One row in every ``step``. The step is odd, so that classes that alternate both show."""

    step: int = 1
    rows: tuple[Batch, ...] = ()

    @staticmethod
    def join(parts: Sequence["Thinned"], most: int) -> "Thinned":
        """At most so many rows, in one batch."""
        step = max((part.step for part in parts), default=1)
        batches = [(part.step, batch) for part in parts for batch in part.rows]
        while sum(own * len(batch.scores) for own, batch in batches) > most * step:
            step *= 3
        rows = [batch.rows(slice(None, None, step // own)) for own, batch in batches]
        return Thinned(step, (Batch.stack(rows),) if rows else ())


class Sampler:
    """Keeps at most so many of the rows that it is shown."""

    def __init__(self, most: int) -> None:
        self._most, self._step, self._seen = most, 1, 0
        self._rows: list[Batch] = []

    def add(self, batch: Batch) -> None:
        if not self._most:
            return
        chosen = np.arange(-self._seen % self._step, len(batch.scores), self._step)
        self._seen += len(batch.scores)
        if len(chosen):
            self._rows.append(batch.rows(chosen))
        if self._seen > self._most * self._step:
            sample = self.sample
            self._step, self._rows = max(sample.step, self._step), list(sample.rows)

    @property
    def sample(self) -> Thinned:
        if not self._rows:
            return Thinned()
        return Thinned.join([Thinned(self._step, (Batch.stack(self._rows),))], self._most)
