"""The files that ``sample`` writes for people to fill in, and reading them back.

Beside the rows' own columns and the label, a *sheet* has two columns of text. One names each row by
its position among the scores, with a check that ties it to its round. The other repeats a record of
all the rounds so far, so that it outlasts the deletion of rows.
"""

import base64
import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from phicut._data.cells.numbers import trimmed
from phicut._data.request import RECORD, ROW
from phicut._data.table import Header, Table
from phicut._errors import InputError, excerpt, listed
from phicut._messages import Message

_PREFIX = "sampling1_"  # with the version of the record
_MOST_COPIES = 1000  # of the record, so that a sheet of many rows stays small
_MOST_BYTES = 2**20  # of a record once it is unpacked
_CHECK_DIGITS = 8


class SheetRecord(NamedTuple):
    """What a sheet knows of itself."""

    score: str
    label: str
    rounds: list[str]  # a digest of each so far, of which the last is its own
    sampling: dict[str, Any]

    def packed(self) -> str:
        plain = json.dumps(self, separators=(",", ":")).encode()
        return _PREFIX + base64.urlsafe_b64encode(zlib.compress(plain, 9)).decode()

    @classmethod
    def unpacked(cls, cell: str) -> "SheetRecord | None":
        """None if it is damaged."""
        try:
            packed = base64.urlsafe_b64decode(cell.removeprefix(_PREFIX))
            unpacker = zlib.decompressobj()
            plain = unpacker.decompress(packed, _MOST_BYTES)
            return cls(*json.loads(plain)) if unpacker.eof else None
        except (ValueError, TypeError, zlib.error):
            return None

    @classmethod
    def of(
        cls, score: str, label: str, sampling: dict[str, Any], earlier: Sequence[str]
    ) -> "SheetRecord":
        return cls(score, label, [*earlier, _digest(json.dumps(sampling))], sampling)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:_CHECK_DIGITS]


def _row_name(position: int, round_digest: str) -> str:
    return f"row{position + 1}_{_digest(f'{round_digest} {position}')}"


def as_sheet(rows: pl.DataFrame, positions: Iterable[int], record: SheetRecord) -> pl.DataFrame:
    """These rows with an empty label, which replaces any that they had."""
    copies = min(rows.height, _MOST_COPIES)
    added = {
        record.label: [None] * rows.height,
        ROW: [_row_name(at, record.rounds[-1]) for at in positions],
        RECORD: [record.packed()] * copies + [None] * (rows.height - copies),
    }
    own = [column for column in rows if column.name != record.label]
    return pl.DataFrame([*own, *pl.DataFrame(added, dict.fromkeys(added, pl.String))])


def is_sheet(table: Header) -> bool:
    return table.has(ROW) or table.has(RECORD)


class Sheets(NamedTuple):
    """Filled-in sheets that make up every round of one sampling."""

    tables: Sequence[Table]
    record: SheetRecord  # of the last round
    places: list[pl.DataFrame]  # for each table, its rows' ``id``, ``row`` and ``round``

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Sheets":
        records = [(table, record) for table in tables for record in _records(table)]
        last, record = max(records, key=lambda pair: len(pair[1].rounds))
        for table, other in records:
            _check_same_sampling(table, other.rounds, last, record.rounds)
        places = [_places(table, record.rounds) for table in tables]
        given = set(pl.concat(places)["round"])
        if lacking := [at + 1 for at in range(len(record.rounds)) if at not in given]:
            template = (
                "{} is round {} of a sampling, and no file holds round {}. Give every round's "
                "file, each with {labels}."
            )
            raise InputError(Message(template, last.name, len(record.rounds), listed(lacking)))
        return cls(tables, record, places)


def _text(table: Table, name: str) -> pl.Series:
    if table.has(name):
        cells = table.whole([table.find(name)]).to_series().alias("cell")
        if (text := trimmed(cells.cast(pl.String), table.options)).count():
            return text
    raise _damaged(f"{table.name} has lost its column {name!r}")


def _damaged(cause: str) -> InputError:
    template = (
        "{}. Restore it as phicut sample wrote it, or run that command again with another {out}, "
        "and copy the labels over."
    )
    return InputError(Message(template, cause))


def _records(table: Table) -> list[SheetRecord]:
    """Several, if rounds were pasted together. One sound copy of each is enough."""
    cells = _text(table, RECORD).drop_nulls().unique(maintain_order=True)
    if records := [record for cell in cells if (record := SheetRecord.unpacked(cell))]:
        return records
    raise _damaged(f"Column {RECORD!r} of {table.name} was changed")


def _check_same_sampling(one: Table, own: list[str], other: Table, longest: list[str]) -> None:
    differing = [at for at, digest in enumerate(own) if digest != longest[at]]
    if not differing:
        return
    holds = f"{one.name} holds" if one is other else f"{one.name} and {other.name} hold"
    if differing[0]:
        raise InputError(
            f"{holds} two different draws of round {differing[0] + 1}, and their chances do not "
            "combine. Keep only one of them, with the rounds before it."
        )
    template = (
        "{} two separate samplings, and their chances do not combine. Keep only one. To add rows "
        "to it, give its files to phicut sample with {labels}."
    )
    raise InputError(Message(template, holds))


def _places(table: Table, rounds: Sequence[str]) -> pl.DataFrame:
    found: list[tuple[str | None, int | None, int | None]] = []
    names = _text(table, ROW).str.to_lowercase()
    numbers = names.str.extract(r"^row(\d{1,18})_").cast(pl.Int64)
    for place, (name, number) in enumerate(zip(names, numbers, strict=True)):
        if name is None or name == ROW:  # a second header comes of pasting files together
            found.append((name, None, None))
            continue
        own = [
            at for at, each in enumerate(rounds) if number and _row_name(number - 1, each) == name
        ]
        if not own:
            raise InputError(
                f"{excerpt(name)}, in column {ROW!r} at {table.locate(place)}, names no row of "
                "this sampling. Restore that cell, or delete the row."
            )
        found.append((name, number - 1, own[0]))
    schema: Mapping[str, Any] = {"id": pl.String, "row": pl.Int64, "round": pl.Int64}
    return pl.DataFrame(found, schema, orient="row")
