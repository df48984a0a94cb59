"""A round from a table of any size, in two passes."""

from dataclasses import replace

import numpy as np
import polars as pl

from phicut._arrays import Array
from phicut._data.batches import RowReader
from phicut._data.cells.columns import NumberColumn
from phicut._data.request import Columns
from phicut._data.rows import Policy, Rows
from phicut._data.table import Table
from phicut._sampling.drawing import Survey
from phicut._sampling.rounds import NextRound
from phicut._sampling.sample import checked_asked
from phicut._search.source import changed_between_passes
from phicut._stats.sampling import Asked, Draw, fingerprint


def surveyed(table: Table, score: str, seed: int) -> Draw:
    """The first pass of the first round."""
    survey = Survey(seed)
    for start, rows in RowReader(table, Columns(None, score)):
        survey.add(start, rows.scores[0])
    return survey.finish()


def asked_so_far(table: Table, label: str, score: str, draw: Draw, policy: Policy) -> Asked:
    """The first pass of a later round, which also checks that the scores are the draw's."""
    columns = Columns(label, score).adding(label_chance=draw)
    reader = RowReader(table, columns, replace(policy, keeps_unlabelled=True, judging=True))
    batches = [rows.take(np.flatnonzero(rows.asked)) for _, rows in reader]
    return checked_asked(Rows.joined(batches))


class Candidates:
    """The second pass. It keeps, with all their columns, the rows that may yet be drawn."""

    def __init__(self, table: Table, score: str, draw: Draw, next_round: NextRound) -> None:
        column, positions, seen = NumberColumn(table, score), [], 0
        frames: list[pl.DataFrame] = []
        for start, shown, cells in table.verbatim([score]):
            scores = column.read(cells, start)
            kept, seen = next_round.add(start, scores), fingerprint(scores, start, seen)
            if len(kept) or not frames:
                # A copy, since texts that are only selected keep their whole batch in memory.
                frames.append(pl.read_ipc(shown[kept].write_ipc(None).getvalue()))
                positions.append(start + kept)
        if seen != draw.fingerprint:
            raise changed_between_passes()
        self._rows = pl.concat(frames, how="vertical_relaxed")
        self._positions = np.concatenate(positions)

    def at(self, positions: Array) -> pl.DataFrame:
        return self._rows[np.searchsorted(self._positions, positions)]
