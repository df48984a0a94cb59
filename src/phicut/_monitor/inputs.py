"""The reference or the new rows, however they were given, as batches that a pass can run on."""

import contextlib
import functools
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self

import numpy as np
import polars as pl

from phicut._arrays import as_number_column, check_paired
from phicut._data.arrays import column_of, in_memory, rows_in_memory
from phicut._data.batches import ColumnReader, RowReader
from phicut._data.cells.columns import factorised, group_cells, tidied_names
from phicut._data.engines.cluster import Partition
from phicut._data.periods import PeriodColumn, period_table
from phicut._data.reader import policy_for
from phicut._data.request import Columns, check_name, each_name, has_columns, role_of
from phicut._data.rows import Coded, Policy, Rows
from phicut._data.sources import for_python, opened
from phicut._data.table import BATCH_ROWS, Header, ReadOptions, Table
from phicut._data.written import decided_batches, on_decisions
from phicut._errors import InputError, warn
from phicut._monitor.counting import Batches, Pass, SummaryT
from phicut._rules.base import Rule
from phicut._rules.needs import remembered
from phicut._rules.written import WrittenRule
from phicut._stats.horizon import Horizon

MODEL_SCORE = "\0score"  # the stem of the names of a model's scores, which no file has
_NEW_ARGUMENTS = {
    "labels": "new_labels",
    "scores": "new_scores",
    "weights": "new_weights",
    "groups": "new_groups",
    "data": "new_data",
}


class Input(NamedTuple):
    """The reference or the new rows. Any period is the extra column "period"."""

    rule: Rule
    data: Any
    columns: Columns  # arrays or, with ``data``, names
    model: Any = None  # if the rows may have its features in place of its scores
    new: bool = False
    inherited: Columns = Columns(None, None)  # the reference's or the rule's, read if there
    every: str | None = None
    horizon: Horizon | None = None  # if the labels are statuses at the end of a follow-up

    @property
    def name(self) -> str:
        return "the new rows" if self.new else "the reference"

    @property
    def policy(self) -> Policy:
        policy = policy_for(None, self.rule)
        return replace(policy, horizon=self.horizon, keeps_unlabelled=self.new)

    def argument(self, role: str) -> str:
        """The name of the argument of `monitor` that gives this column."""
        usual = role_of(role).called
        return _NEW_ARGUMENTS.get(role, usual) if self.new else usual


class OpenInput(NamedTuple):
    header: Header
    names: Columns  # of the columns that are read
    run: Callable[[Pass[Any]], Any]


@contextlib.contextmanager
def open_input(given: Input, notes: list[str]) -> Iterator[OpenInput]:
    """Once the block ends, ``notes`` say how a file was read, unless it came as a `Table`."""
    if given.data is None or in_memory(given.data):
        yield _open_in_memory(given)
        return
    if given.model is not None and not hasattr(given.model, "_scored"):
        raise InputError("To score a file or a lazy frame, save the model and pass load_model's.")
    scores = _score_names(given)
    expected = scores if given.model is None else given.model._features[:1]
    with opened(given.data, Columns(None, list(expected))) as (rows, engine):
        if not isinstance(rows, Table):
            yield _open_cluster(given, engine, rows)
            return
        table = rows if given.model is None else given.model._scored(rows, scores)
        reading = _TableReading.of(given, table)
        yield OpenInput(table, reading.names, lambda job: job.run(reading.batches(table)))
        if rows is not given.data:
            notes += map(for_python, table.notes())


def _score_names(given: Input) -> list[Any]:
    needs = given.rule._needs
    if given.model is not None:
        return needs.score_names(MODEL_SCORE)
    if given.columns.scores is None:
        return remembered(given.argument("scores"), needs.scores)
    return needs.in_order([check_name(name) for name in each_name(given.columns.scores)])


def _names_to_read(given: Input, has: Callable[[Any], bool]) -> tuple[Columns, list[bool] | None]:
    """The columns to read and, if the labels' names are inherited, which of those are there."""
    own, inherited = given.columns.by_role(), given.inherited.by_role()
    given.columns.adding(labels=None, scores=None).names()  # raises unless each is a name
    labels, labelled = each_name(own.get("labels")), None
    if not labels and "labels" in inherited:
        labelled = [has(name) for name in each_name(inherited["labels"])]
        labels = list(filter(has, each_name(inherited["labels"])))
    for role in ("weights", "groups", "follow_up") if labels else ("weights", "groups"):
        if role in inherited and has(inherited[role]):
            own.setdefault(role, inherited[role])
    scores = _score_names(given)
    own |= {"labels": labels or None, "scores": scores[0] if len(scores) == 1 else scores or None}
    return Columns(None, None).adding(**own, **given.rule._needs.extra_columns), labelled


def _decided(given: Input, batches: Batches, tell: Callable[[str], object]) -> Batches:
    """With a written rule's decisions for a score. Its values must all be in the reference."""
    if not isinstance(given.rule, WrittenRule):
        return batches
    return decided_batches(given.rule, batches, tell, strict=not given.new)


def _for_rule(rule: Rule, rows: Rows, labelled: Sequence[bool] | None) -> Rows:
    """With one column of labels for each output, which is blank if none was given."""
    subjects, n_outputs = list(rule._needs.subjects), len(rule._outputs)
    widths = {len(subjects), 1} if rule._task == "binary" else {len(subjects)}
    if len(rows.scores) not in widths:
        raise InputError(f"This rule takes {max(widths)} scores per row, not {len(rows.scores)}.")
    labels, blank = list(rows.labels), Coded(np.zeros(len(rows), np.int8), [None], [0])
    by_name = dict(zip(rows.origin.label_columns, labels, strict=True))
    named = by_name.keys() >= set(subjects) or (labelled and by_name.keys() <= set(subjects))
    if n_outputs > 1 and named:
        labels = [by_name.get(name, blank) for name in subjects]
    elif labelled is not None or not labels:
        read = iter(rows.labels)
        labels = [next(read) if has else blank for has in labelled or [False] * n_outputs]
    if len(labels) != n_outputs:
        raise InputError(f"This rule takes {n_outputs} labels per row. Give a column for each.")
    return replace(rows, labels=labels)


def _hashed(groups: Coded) -> Coded:
    """Each group's code is a checksum of its name, and so the same in every batch."""
    keys = np.fromiter((zlib.crc32(str(name).encode()) for name in groups.values), np.int64)
    keys[list(groups.blanks)] = -1
    return Coded(keys[groups.codes], (), [-1])


def _open_in_memory(given: Input) -> OpenInput:
    header = Header(given.name, [], ReadOptions(typed_by_hand=False))
    if given.data is None:
        columns, data, labelled = _checked_arrays(given), None, None
        names = Columns(None, None).adding(**{r: given.argument(r) for r in columns.by_role()})
        period = columns.extra_columns.get("period")
    else:
        known = getattr(given.data, "column_names", getattr(given.data, "columns", given.data))
        names, labelled = _names_to_read(given, set(known).__contains__)
        columns, data = names, _named_columns(given, names)
        period = data.get(names.extra_columns.get("period"))
    several = data is None and has_columns(columns.scores)
    rows = rows_in_memory(
        columns.adding(period=None),
        data,
        given.policy,
        given.rule._needs.columns_of(columns.scores) if several else None,
        {role: given.argument(role) for role in names.by_role() if role in _NEW_ARGUMENTS},
    )
    origin = replace(rows.origin, locate=lambda place: header.locate(place[1]))
    rows = replace(rows, groups=rows.groups and _hashed(rows.groups), origin=origin)
    ((_, rows),) = _decided(given, iter([(0, rows)]), warn)
    rows = _for_rule(on_decisions(given.rule), rows, labelled)
    if period is None:
        return OpenInput(header, names, lambda job: job.run(_in_batches(rows)))
    table = period_table(period, str(names.extra_columns["period"]), given.name, rows.scores[0])
    return OpenInput(header, names, lambda job: job.run(_with_periods(rows, table, given.every)))


def _checked_arrays(given: Input) -> Columns:
    """With scores in place of a model's features."""
    columns, data = given.columns, given.argument("data")
    if names := list(given.rule._needs.extra_columns.values()):
        raise InputError(f"This rule also reads the column {names[0]!r}. Give {data}=.")
    for role in ["scores"] if given.new else ["scores", "labels"]:
        if getattr(columns, role) is None:
            raise InputError(f"Give {given.argument(role)}, or {data}=.")
    scores = columns.scores
    if isinstance(scores, str) or hasattr(scores, "__fspath__"):
        raise InputError(
            f"{given.argument('scores')} is a name, so give the table too, as {data}=."
        )
    by_argument = {given.argument(role): own for role, own in columns.by_role().items()}
    check_paired({**by_argument, **scores} if isinstance(scores, Mapping) else by_argument)
    if given.model is not None and (isinstance(scores, Mapping) or np.ndim(scores) != 1):
        columns = columns._replace(scores=given.model._rule_scores(scores))
    if columns.weights is not None:  # which must be one column, even with several labels
        columns = columns._replace(
            weights=as_number_column(columns.weights, given.argument("weights"))
        )
    return columns


def _named_columns(given: Input, names: Columns) -> dict[Any, Any]:
    """Those of a frame in memory, and any model's scores."""
    data, model = given.data, given.model
    own = names if model is None else names.adding(scores=None)
    columns = {name: column_of(data, name) for name in own.names()}
    features = data if model is not None and isinstance(data, Mapping) else {}
    check_paired({repr(name): column for name, column in {**features, **columns}.items()})
    if model is None:
        return columns
    if not hasattr(model, "feature_names_in_"):
        raise InputError("This model was fitted on columns with no names. Pass it arrays.")
    scores = model._rule_scores(features or column_of(data, model.feature_names_in_.tolist()))
    return columns | dict(zip(each_name(names.scores), scores.T, strict=True))


def _in_batches(rows: Rows) -> Batches:
    for start in range(0, max(len(rows), 1), BATCH_ROWS):
        yield start, rows.take(slice(start, start + BATCH_ROWS))


def _with_periods(rows: Rows, table: Table, every: str | None) -> Batches:
    periods = PeriodColumn(table, table.columns[0], every)
    for start, frame in table.numbered(table.columns):
        batch = rows.take(slice(start, start + frame.height))
        extra_columns = {**batch.extra_columns, "period": periods.read(frame, start)}
        yield start, replace(batch, extra_columns=extra_columns)


@dataclass(frozen=True)
class _TableReading:
    """How to read a table, or each partition of a cluster's frame."""

    given: Input  # without its data
    names: Columns
    labelled: Sequence[bool] | None

    @classmethod
    def of(cls, given: Input, header: Header) -> Self:
        names, labelled = _names_to_read(given, lambda name: header.has(str(name)))
        own = header.weighted(names if given.model is None else names.adding(scores=None))
        found = names.adding(**own.found_by(header.find).by_role())
        return cls(given._replace(data=None), found, labelled)

    def batches(self, table: Table) -> Batches:
        names, policy = self.names, self.given.policy
        readers: dict[str, ColumnReader] = {}
        for role, known in policy.categories.items():
            table.codes.add(name := names.extra_columns[role])
            readers[role] = functools.partial(_read_names, table, name, known)
        if names.groups is not None:
            readers["groups"] = lambda *batch: _hashed(_read_names(table, names.groups, (), *batch))
        if (period := names.extra_columns.get("period")) is not None:
            readers["period"] = PeriodColumn(table, period, self.given.every).read
        read = iter(RowReader(table, names, policy, readers))
        for start, rows in _decided(self.given, read, table.remark):
            yield start, _for_rule(on_decisions(self.given.rule), rows, self.labelled)


def _read_names(
    table: Table, name: str, known: Collection[Any], frame: pl.DataFrame, start: int
) -> Coded:
    """Each batch is numbered by itself, so that memory does not grow with the number of names."""
    values, codes = factorised(tidied_names(table, name, group_cells(frame, name), known))
    return Coded(codes, values.to_list(), values.is_null().arg_true().to_list())


def _open_cluster(given: Input, cluster: Any, frame: Any) -> OpenInput:
    if isinstance(given.rule, WrittenRule) and given.rule._equalities and not given.new:
        raise InputError(
            "A rule with == or != is checked against all the rows of the reference, which cannot "
            f"be done with {cluster.name}. Collect them, or write them to Parquet, and pass that."
        )
    header = cluster.header_of(frame)
    reading = _TableReading.of(given, header)
    names = reading.names
    if given.model is not None:
        names = names.adding(scores=[header.find(name) for name in given.model._features])

    def run(job: Pass[SummaryT]) -> SummaryT:
        found: SummaryT | InputError = cluster.reduce(
            frame, names.names(), _PassOnCluster(reading, job)
        )
        if isinstance(found, InputError):
            raise found
        return found

    return OpenInput(header, reading.names, run)


@dataclass(frozen=True)
class _PassOnCluster(Generic[SummaryT]):
    """A pass on a cluster, whose workers hand back bad input as a value."""

    reading: _TableReading
    job: Pass[SummaryT]

    def for_cluster(self, n_partitions: int) -> Self:
        return self

    def on_table(self, table: Table, part: int = 0) -> SummaryT | InputError:
        try:
            return self.job.run(self._batches(table, part))
        except InputError as error:
            return InputError(str(error))

    def merge(self, outcomes: Sequence[Any]) -> SummaryT | InputError:
        try:
            errors = [outcome for outcome in outcomes if isinstance(outcome, InputError)]
            return errors[0] if errors else self.job.joined(outcomes)
        except InputError as error:
            return InputError(str(error))

    def _batches(self, partition: Table, part: int) -> Batches:
        """A partition can be read only once, but a column of dates looks ahead."""
        model, scores = self.reading.given.model, each_name(self.reading.names.scores)
        for at, frame in enumerate(partition.frames(partition.columns)):
            table: Table = Partition([frame], partition.columns)
            table.name = f"batch {at + 1:,} of partition {part:,}"
            yield from self.reading.batches(
                table if model is None else model._scored(table, scores)
            )
