"""From ``data=`` and the names of its columns to a checked sample."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._data.audit import Audit, Coded
from phicut._data.cells.limits import FAR, LimitsFound, doubt_told
from phicut._data.engines import dask, spark, stream
from phicut._data.engines.forking import check_not_forked
from phicut._data.engines.passes import Engine, PassingSource
from phicut._data.engines.spill import Spill
from phicut._data.faults import two_classes
from phicut._data.formats.opening import open_table
from phicut._data.formats.typed import Typed
from phicut._data.frames import check_name
from phicut._data.rows import Checked
from phicut._data.sample import Columns, Sample, group_codes, merged
from phicut._data.table import ReadOptions, Table
from phicut._errors import InputError
from phicut._labels import Label
from phicut._messages import Message, Reworded, as_keyword, option, spelled
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import ThresholdRule
from phicut._search.cells import Batch
from phicut._search.focus import Focus
from phicut._search.source import ArraySource, Source
from phicut._stats.design import StudyDesign

IN_MEMORY_BYTES = 2**28  # rows that take less are read once and kept: any machine can spare it
MAX_LOADED_BYTES = 2**33  # for what needs all the rows at once: refuse before a laptop swaps
_NEED_THE_ROWS = ("groups", "by")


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
    check_not_forked()
    if isinstance(data, Table):
        return data, stream.Stream
    names = [n for part in columns for n in (part if isinstance(part, list | tuple) else [part])]
    expected = tuple(str(check_name(name)) for name in names if name is not None)
    if isinstance(data, str | os.PathLike):
        return open_table(data, ReadOptions(expected=expected)), stream.Stream
    from narwhals.stable.v2 import dependencies as frames

    from phicut._data.formats.lazy import as_lazy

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


def read_sample(
    data: Any,
    columns: Columns,
    pos_label: Label,
    design: StudyDesign,
    focus: Focus | None,
    rule: ThresholdRule | SegmentRule | None = None,
) -> Sample:
    """Check the rows. Keep them if they are few or in groups; else each pass reads them.

    ``rule`` is the one that they are to judge, if they are not to choose one.
    """
    local_for = next((option(n) for n in _NEED_THE_ROWS if getattr(columns, n) is not None), "")
    with opened(data, columns, local_for=local_for) as (rows, make_engine):
        columns = rows.weighted(columns) if isinstance(rows, Table) else columns
        engine = make_engine(rows, columns, pos_label)
        header = engine.header
        header.seeks_cut, header.segments = rule is None, (rule and rule._segments) or ()
        engine.policy = replace(engine.policy, one_class_will_do=rule is not None)
        try:
            sample = _checked_sample(engine, design, focus)
        except LimitsFound:
            sample = _checked_sample(engine, design, focus)
        if rule is not None and (limits := header.limits.get(engine.names.scores)):
            near, far = limits.nearest, limits.sides * FAR
            doubts = np.any([cut._flags(near) != cut._flags(far) for cut in rule._cuts], axis=0)
            if doubts.any():
                header.remark(doubt_told(limits.rows[doubts].sum()))
        notes = () if header is data else tuple(map(for_python, header.notes()))
        return replace(sample, notes=notes)


def _checked_sample(engine: Engine, design: StudyDesign, focus: Focus | None) -> Sample:
    names = engine.names
    first, complete = engine.first_rows(
        IN_MEMORY_BYTES if names.groups is None else MAX_LOADED_BYTES
    )
    if names.groups is not None:
        check_loaded(sum(each.nbytes for each in first), option("groups"))
    if complete:
        return _held(first, engine, design, focus)
    if names.by is not None:
        assert isinstance(engine, stream.Stream)
        return _spilled(engine, design, focus)
    source = PassingSource(first, focus, engine)
    audit = source.audit()
    design = design.with_rows(source.batch.weights, None)
    return Sample(source, design, _rule_template(audit, engine), dropped=audit.dropped)


def _held(rows: list[Checked], engine: Engine, design: StudyDesign, focus: Focus | None) -> Sample:
    batch, audit = Batch.stack([each.batch for each in rows]), merged([each.audit for each in rows])
    template, groups = _rule_template(audit, engine), None
    if codes := [each.groups for each in rows if each.groups is not None]:
        wording = engine.header.wording(engine.names)
        groups = group_codes(Coded(np.concatenate(codes), ()), None, wording)
    segments = [each.segments for each in rows if each.segments is not None]
    rows.clear()  # the batches make room for the segments' copies
    design = design.with_rows(batch.weights, groups)
    sample = Sample(ArraySource(batch, focus), design, template, dropped=audit.dropped)
    return sample.parted(Coded.joined(segments) if segments else None, engine.names.by)


def _spilled(engine: stream.Stream, design: StudyDesign, focus: Focus | None) -> Sample:
    spill = Spill(engine.first_pass(), engine.header.name)
    template = _rule_template(spill.audit, engine)

    def sample_of(source: Source) -> Sample:
        return Sample(source, design.with_rows(source.batch.weights, None), template)

    segments = {value: sample_of(source) for value, source in spill.segments(focus).items()}
    whole = replace(sample_of(spill.whole(focus)), dropped=spill.audit.dropped)
    return whole.with_segments(segments, engine.names.by)


def _rule_template(audit: Audit, engine: Engine) -> ThresholdRule:
    """Refuse the rows if they have a fault, and otherwise name their labels and columns."""
    header, names = engine.header, engine.names
    wording = replace(header.wording(names), locate=engine.locate)
    negative, positive = two_classes(audit, engine.policy, wording)
    header.dropped = audit.dropped
    return ThresholdRule(None, "higher", positive, negative, names.scores, names.labels)
