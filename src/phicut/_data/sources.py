"""Reading rows that are not in memory: those of a file, a lazy frame or a cluster's frame."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._data.audit import Audit, merged, sound_rows
from phicut._data.batches import RowReader, checked_batches
from phicut._data.drawn import without_draw
from phicut._data.engines import dask, spark, stream
from phicut._data.engines.passes import Engine, PassingSource
from phicut._data.engines.spill import Spill
from phicut._data.faults import raise_faults
from phicut._data.formats.opening import open_table
from phicut._data.formats.typed import Typed, as_lazy
from phicut._data.limits import LimitsFound, doubt_told, undecided
from phicut._data.overlooked import Watched
from phicut._data.request import Columns, NamedScores, check_counts, each_name, role_of
from phicut._data.rows import Origin, Policy, Rows
from phicut._data.sample import Sample, assemble, design_of
from phicut._data.table import Header, ReadOptions, Table
from phicut._data.unlabelled import binned, kept_whole
from phicut._errors import InputError, listed
from phicut._messages import Message, Reworded, as_keyword, option, spelled
from phicut._rules.base import Rule
from phicut._search.focus import Focus
from phicut._search.source import ArraySource, Source
from phicut._stats.design import StudyDesign

IN_MEMORY_BYTES = 2**28  # rows that take less are read once and kept: any machine can spare it
MAX_LOADED_BYTES = 2**33  # for what needs all the rows at once: refuse before a laptop swaps
_BYTES_PER_LABEL = 2**8  # of a labelled row and the bin beside it, with their donors
_BYTES_PER_DRAWN_ROW = 2**9  # where none can be put in a bin
_STREAMED = "labels", "scores", "weights"  # the roles that a pass over the rows can count


def for_python(text: Any) -> Any:
    """Reword a message that names a reading option, since only the command has those."""

    def speller(name: str, value: str | None) -> str:
        if not hasattr(ReadOptions, name):
            return as_keyword(name, value)
        return f"--{name.replace('_', '-')} {value or ''}".rstrip()

    if (flagged := spelled(text, speller)) == str(text):
        return text
    remark = "Flags are the command's. In Python, read the file and pass the frame."
    return Reworded(f"{flagged} ({remark})", text)


@contextlib.contextmanager
def opened(data: Any, columns: Columns, local_for: str = "") -> Iterator[tuple[Any, type[Engine]]]:
    """Yield ``data`` as a `Table` or a cluster's frame, and the engine that reads it.

    ``local_for`` names anything that needs all the rows in one place, which refuses a cluster.
    """
    try:
        yield _open(data, columns, local_for)
    except InputError as error:
        if not isinstance(data, Table):  # a table comes from the command, which has the options
            error.args = tuple(map(for_python, error.args))
        raise


def _open(data: Any, columns: Columns, local_for: str) -> tuple[Any, type[Engine]]:
    stream.check_not_forked()
    if isinstance(data, Watched):
        rows, reader = _open(data.source, columns, local_for)
        if isinstance(rows, Table):  # a look at a cluster's rows would cost a job
            data.look(rows)
        return rows, reader
    if isinstance(data, Table):
        return data, stream.Stream
    expected = tuple(map(str, columns.names()))
    if isinstance(data, str | os.PathLike):
        return open_table(data, ReadOptions(expected=expected)), stream.Stream
    from narwhals.stable.v2 import dependencies as frames

    is_spark = frames.is_pyspark_dataframe(data) or frames.is_pyspark_connect_dataframe(data)
    if not (is_spark or frames.is_dask_dataframe(data)):
        return Typed(as_lazy(data), "the data", ReadOptions(typed_by_hand=False)), stream.Stream
    engine = spark.Spark if is_spark else dask.Dask
    if local_for:
        cause = Message("{} cannot be used with {}", local_for, engine.name)
        remedy = "Collect the columns, or write them to Parquet, and pass that."
        raise InputError(Message("{}: all the rows are needed in one place. {}", cause, remedy))
    return data, engine


def check_loaded(size: int, what: str) -> None:
    if size > MAX_LOADED_BYTES:
        template = "With {}, the rows are held in memory, and pass the limit of {} GB. Use fewer."
        raise InputError(Message(template, what, MAX_LOADED_BYTES // 2**30))


def _check_drawn_from(columns: Columns) -> None:
    """Refuse at once to hold all the rows of a sampling, if they are too many."""
    draw, most = without_draw(columns)[1], MAX_LOADED_BYTES // _BYTES_PER_DRAWN_ROW
    if draw is not None and draw.n_rows > most:
        raise InputError(
            f"This holds all {draw.n_rows:,} rows of the sampling in memory, and the limit is "
            f"{most:,}. Use one score, with no weights, groups, costs or step, or sample from "
            "fewer rows."
        )


def _asked_for(columns: Columns, rows: Any) -> Columns:
    """The columns to read, which may have a file's own weights."""
    check_counts(columns, {role: len(each_name(own)) for role, own in columns.by_role().items()})
    return rows.weighted(columns) if isinstance(rows, Table) else columns


def _for_the_caller(origin: Origin, header: Header, data: Any) -> Origin:
    """The command passes its own table and gives the notes itself. Python has no flags."""

    def notes(dropped: int) -> tuple[str, ...]:
        header.dropped = dropped
        return () if header is data else tuple(map(for_python, header.notes()))

    dropping = origin.dropping if header is data else for_python(origin.dropping)
    return replace(origin, notes=notes, dropping=dropping)


def whole_rows(columns: Columns, data: Any, policy: Policy, rules: Mapping[Any, Rule]) -> Rows:
    """`read_rows`. ``rules`` has one for some of the named scores or, under None, one for all."""
    apart = isinstance(columns.scores, NamedScores)
    local_for = "compare" if apart and None not in rules else "Several score columns"
    _check_drawn_from(columns)
    with opened(data, columns, local_for) as (table, _):
        names = _asked_for(columns, table).found_by(table.find)
        scores = each_name(names.scores)
        if isinstance(names.scores, list) and len(set(scores)) < max(len(scores), 2):
            raise InputError(f"The score columns {listed(scores)} must be two or more, each once.")
        rows = _all_batches(RowReader(table, names, policy), rules, apart=apart)
        if None not in rules and (apart or len(rows.labels) > 1):  # each score gets a cut
            for key, name, column in zip(names.scores or (), scores, rows.scores, strict=True):
                if key not in rules and (limits := table.limits.get(name)):
                    column[:] = limits.merged(column, name)
        return replace(rows, origin=_for_the_caller(rows.origin, table, data))


def read_complete(table: Table, names: Sequence[str]) -> tuple[Array, Array]:
    """Return the rows that have all these numbers, and their positions."""
    rows = _all_batches(RowReader(table, Columns(None, list(names))), {}, apart=False)
    kept, audit = sound_rows(rows)
    raise_faults(audit, rows.origin, labelled=False)
    table.dropped, kept = audit.dropped, np.arange(len(rows)) if kept is None else kept
    return rows.matrix[kept].astype(np.float64, copy=False), kept


def _all_batches(reader: RowReader, rules: Mapping[Any, Rule], *, apart: bool) -> Rows:
    """The scores are floats, in a matrix unless they are to be kept ``apart``."""
    batches, size, doubts = [], 0, 0
    for _, rows in reader:
        scores = list(map(_floats, rows.scores))
        if reader.table.limits:
            doubts += _count_doubts(rules, scores, reader)
        origin = replace(rows.origin, dtypes=[column.dtype for column in scores])
        held = scores if apart or not scores else np.column_stack(scores).T
        batches.append(replace(rows, scores=held, origin=origin))
        size += 8 * len(rows) * len(reader.names)
        check_loaded(size, "compare" if apart else "several scores or no labels")
    if doubts:
        reader.table.remark(doubt_told(doubts))
    return Rows.joined(batches)


def _floats(column: Array) -> Array:
    """A copy. A rule compares float32 in its own precision, so that type is kept."""
    kind = np.float32 if column.dtype == np.float32 else np.float64
    return np.ma.filled(column.astype(kind), np.nan)


def _count_doubts(rules: Mapping[Any, Rule], scores: list[Array], reader: RowReader) -> int:
    """The rows of a batch whose decision depends on how far beyond a limit a cell lies."""
    doubts = np.zeros(len(scores[0]) if scores else 0, bool)
    for key, rule in rules.items():
        at = 0 if key is None else reader.origin.names["scores"].index(key)
        own = slice(None) if key is None else slice(at, at + 1)
        if rule._needs.only_scores and len(scores[own]) == len(rule._needs.subjects):
            doubts |= np.any(undecided(rule, scores[own], reader.sides[own]), axis=0)
    return int(doubts.sum())


def read_sample(
    columns: Columns,
    data: Any,
    policy: Policy,
    design: StudyDesign,
    focus: Focus | None,
    rule: Any,
    held_for: str | None,
    thresholds: Sequence[float] | None,
) -> Sample:
    """`make_sample`. The rows are kept if they are few, or must be. Else each pass reads them.

    With ``thresholds``, as in `binned`, only those that have a label must be kept.
    """
    local = [role_of(role).called for role in columns.by_role() if role not in _STREAMED]
    held_for = held_for or next((option(name) for name in local if name != "by"), "")
    with opened(data, columns, held_for or (option("by") if local else "")) as (rows, make_engine):
        engine = make_engine(rows, _asked_for(columns, rows), policy)
        header = engine.header
        origin = _for_the_caller(engine.origin, header, data)

        def read() -> Sample:
            if thresholds is None:
                _check_drawn_from(columns)
                return _checked_sample(engine, origin, design, focus, held_for)
            return _binned_sample(engine, origin, design, focus, thresholds)

        try:
            sample = read()
        except LimitsFound:
            sample = read()
        if rule and (limits := header.limits.get(engine.names.scores)):
            parts = rule._cuts or ([rule] if rule._needs.only_scores else [])
            each = [undecided(part, [limits.nearest], [limits.sides])[0] for part in parts]
            doubts = np.any(each, axis=0)
            if doubts.any():
                header.remark(doubt_told(limits.rows[doubts].sum()))
        return replace(sample, notes=origin.notes(sample.dropped))


def _binned_sample(
    engine: Engine,
    origin: Origin,
    design: StudyDesign,
    focus: Focus | None,
    thresholds: Sequence[float],
) -> Sample:
    assert isinstance(engine, stream.Stream)
    audit = Audit()

    def batches() -> Iterator[Rows]:
        kept = 0
        for rows, found, _ in checked_batches(engine.header, engine.names, engine.origin.policy):
            audit.absorb(found)
            kept += int(kept_whole(rows).sum())
            check_loaded(kept * _BYTES_PER_LABEL, option("partial_labels"))
            yield rows

    rows = replace(binned(batches(), thresholds, engine.header.name), origin=origin)
    return assemble([ArraySource(rows.batch(), focus)], rows, audit, design)[0]


def _checked_sample(
    engine: Engine, origin: Origin, design: StudyDesign, focus: Focus | None, held_for: str
) -> Sample:
    """``held_for`` names what needs all the rows in memory, if anything does."""
    first, complete = engine.first_rows(MAX_LOADED_BYTES if held_for else IN_MEMORY_BYTES)
    if held_for:
        check_loaded(sum(each.rows.nbytes for each in first), held_for)
    if complete:
        rows = replace(Rows.joined([each.rows for each in first]), origin=origin)
        audit = merged(each.audit for each in first)
        first.clear()  # the batches make room for the segments' copies
        return assemble([ArraySource(rows.batch(), focus)], rows, audit, design)[0]

    def in_memory(source: Source) -> Rows:
        scores, positive, weights = source.batch
        return Rows([positive], [scores], weights, origin=origin)

    if engine.names.by is None:
        source = PassingSource(first, focus, engine)
        audit = source.audit()
        return assemble([source], in_memory(source), audit, design)[0]
    assert isinstance(engine, stream.Stream)
    spill = Spill(engine.first_pass(), engine.header.name)
    raise_faults(spill.audit, origin)  # since there may be no rows to make a source of
    whole = spill.whole(focus)
    (sample,) = assemble([whole], in_memory(whole), spill.audit, design)
    parts = {
        value: sample.part(own, design_of(in_memory(own), design))
        for value, own in spill.segments(focus).items()
    }
    return sample.with_segments(parts)
