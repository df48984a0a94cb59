"""The one pass over the reference, which keeps it, and the one over the new rows, which counts."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from phicut._arrays import Array, missing_numbers
from phicut._data.audit import Audit, find_faults, sound_rows
from phicut._data.faults import raise_faults
from phicut._data.labelling import asked_of, chances_to_weigh_by
from phicut._data.periods import check_count
from phicut._data.rows import Coded, Rows, coded
from phicut._data.sources import check_loaded
from phicut._errors import InputError, excerpt, listed
from phicut._label_sets import LabelSet, check_negative, lists_labels, members_of
from phicut._labels import Codes, Label, loose_key
from phicut._monitor.histograms import UNLABELLED, Binning, DecidedRows, Histogram
from phicut._monitor.repeats import Runs
from phicut._monitor.tally import Tally
from phicut._rules.base import Rule
from phicut._rules.monitoring import MonitoredOutput, monitored_outputs
from phicut._rules.scale import Extent
from phicut._search.cells import Batch
from phicut._stats.design import StudyDesign
from phicut._stats.digest import LabelledRows
from phicut._stats.sampling import Asked

SummaryT = TypeVar("SummaryT")
# Each batch comes with the number of rows before it, and has a column of labels for each output.
Batches = Iterator[tuple[int, Rows]]

_MOST_BYTES = 2**29  # of histograms and tallies
_MOST_ENTRIES, _FEWEST_ENTRIES = 2**19, 2**10  # of all the tallies together, and of each
_OF_LABELS = "label_chance", "follow_up"  # a row that lacks one still counts, with no label
_BYTES_PER_ROW = 100  # of the reference, for each output
_USUAL_POSITIVES = 1, "yes", "positive"


class OutputBatch(NamedTuple):
    """A batch, as one output of the rule decided it."""

    scores: Array
    outcomes: Array
    labels: Coded
    design: StudyDesign
    incomplete: Array  # which rows have no score, or lack something else that is needed
    for_tally: dict[str, Array]  # each row's rank, and any segment or amounts

    @property
    def usable(self) -> Array:
        weights = self.design.weights
        return ~self.incomplete if weights is None else ~self.incomplete & (weights > 0)

    def among(self, classes: Sequence[Label], locate: Callable[[int], str]) -> DecidedRows:
        """With each label's position among these classes."""
        exact = {label: at for at, label in enumerate(classes)}
        loose = {loose_key(label): at for at, label in enumerate(classes)}
        codes, values, blanks = self.labels
        positions = np.full(len(values), UNLABELLED)
        for at, value in enumerate(values):
            if at in blanks:
                continue
            if isinstance(classes[-1], LabelSet):
                positions[at] = classes[-1].holds(value)
                if not positions[at]:
                    check_negative(value, classes, f" at {locate(int((codes == at).argmax()))}")
                continue
            if (key := loose_key(value)) not in loose:
                key = Codes(loose).find(key)
            if key not in loose:
                raise InputError(
                    f"The label {excerpt(value)} at {locate(int((codes == at).argmax()))} is not "
                    f"among the classes {listed(classes)}. Spell them alike or, for a rule that is "
                    "written by hand, name its positive class."
                )
            positions[at] = exact.get(value, loose[key])
        return DecidedRows(self.scores, self.outcomes, positions[codes], self.design)


@dataclass(frozen=True)
class Pass(ABC, Generic[SummaryT]):
    """It summarises each batch, and joins the summaries, wherever they were made."""

    rule: Rule
    design: StudyDesign

    def run(self, batches: Batches) -> SummaryT:
        return self.joined(own for start, rows in batches for own in self.summaries(rows, start))

    @abstractmethod
    def summaries(self, rows: Rows, start: int) -> Iterator[SummaryT]:
        """Of one batch, perhaps in pieces, so that few are held at once."""

    @abstractmethod
    def joined(self, summaries: Iterable[SummaryT]) -> SummaryT: ...

    def decided(self, rows: Rows) -> list[OutputBatch]:
        """Incomplete rows are decided as if they held 0, and are marked."""
        gaps = [missing_numbers(column) for column in rows.scores]
        scores = [
            np.where(g, 0, s) if g.any() else s for s, g in zip(rows.scores, gaps, strict=True)
        ]
        faulty = np.zeros(len(rows), bool)
        needed = {role: own for role, own in rows.extra_columns.items() if role not in _OF_LABELS}
        checked = replace(rows, labels=[], scores=scores, extra_columns=needed)
        for own in find_faults(checked, trust_scores=True).values():
            faulty |= own
        extra_columns = {
            role: _filled(rows.extra_columns[role], faulty)
            for role in self.rule._needs.extra_columns
        }
        weights = None if rows.weights is None else np.asarray(rows.weights, np.float64)
        design = self.design.with_rows(weights, None if rows.groups is None else rows.groups.codes)
        needs, found = self.rule._needs, []
        shared = {role: extra_columns[role] for role in needs.costs if role in extra_columns}
        if (segments := needs.categories.get("by")) and segments.known is not None:
            codes, values, _ = rows.extra_columns["by"]
            shared["by"] = np.array([segments.known.place(value) for value in values], int)[codes]
        for output, labels in zip(monitored_outputs(self.rule), rows.labels, strict=True):
            rising, outcomes = output.place(scores, extra_columns)
            incomplete = faulty | np.any(gaps[output.output.scores], axis=0)
            ranks = rising if output.ranks is None else output.ranks(scores, extra_columns)
            columns = {"rank": ranks, **shared}
            found.append(OutputBatch(rising, outcomes, coded(labels), design, incomplete, columns))
        return found

    def no_extents(self) -> list[Extent]:
        return [Extent()] * len(self.rule._outputs)


def _filled(column: Array | Coded, faulty: Array) -> Array:
    if isinstance(column, Coded):
        return np.asarray(np.array(column.values, object)[column.codes])
    return np.where(faulty, 0, column)


class KeptRows(NamedTuple):
    batches: list[list[OutputBatch]]
    extents: list[Extent]  # of each output's scores
    audit: Audit


@dataclass(frozen=True)
class Collecting(Pass[KeptRows]):
    """It refuses a missing value, unless told to drop the row. Several labels may have gaps."""

    def summaries(self, rows: Rows, start: int) -> Iterator[KeptRows]:
        needed = rows if len(rows.labels) == 1 else replace(rows, labels=[])
        _, audit = sound_rows(needed, (0, start))
        raise_faults(audit, rows.origin, labelled=False)
        yield KeptRows([self.decided(rows)], self.rule._extents(rows.scores), audit)

    def joined(self, summaries: Iterable[KeptRows]) -> KeptRows:
        batches, extents, audit = [], self.no_extents(), Audit()
        for summary in summaries:
            batches += summary.batches
            extents = list(map(operator.add, extents, summary.extents))
            audit.absorb(summary.audit)
            size = sum(len(batch) * len(batch[0].scores) for batch in batches)
            check_loaded(_BYTES_PER_ROW * size, "the reference")
        return KeptRows(batches, extents, audit)


def labelled_rows(
    batches: Sequence[OutputBatch], output: MonitoredOutput, column: str
) -> tuple[DecidedRows, list[Label]]:
    """One output's usable rows of the reference, and its classes as those rows spell them."""
    classes, kept, start = _as_spelled(output.classes, [batch.labels for batch in batches]), [], 0
    for batch in batches:
        rows = batch.among(classes, lambda at: f"row {start + at + 1:,} of the reference")  # noqa: B023
        kept.append(rows.take(batch.usable & (rows.classes != UNLABELLED)))
        start += len(batch.scores)
    seen = {at for rows in kept for at in np.unique(rows.classes).tolist()}
    if absent := [label for at, label in enumerate(classes) if at not in seen]:
        raise InputError(
            f"The reference has no row where {column!r} is {listed(absent)}. It must show how the "
            "scores of every class fall."
        )
    return DecidedRows.joined(kept), classes


def _as_spelled(classes: Sequence[Label], batches: Sequence[Coded]) -> list[Label]:
    """Of two classes, the negative is whichever label is not the positive."""
    found = {
        loose_key(value): value
        for labels in batches
        for at, value in enumerate(labels.values)
        if at not in labels.blanks
    }
    if isinstance(merged := classes[-1], LabelSet):
        others = [value for value in found.values() if not merged.holds(value)]
        known = [classes[0]] if lists_labels(classes[0]) else []
        return [LabelSet([*known, *others]) if others else classes[0], merged]
    positive = loose_key(classes[-1])
    if positive in _USUAL_POSITIVES and positive not in found:
        positive = next((key for key in _USUAL_POSITIVES if key in found), positive)
    if len(classes) == len(found) == 2 and positive in found:
        return [found[key] for key in sorted(found, key=lambda key: key == positive)]
    return list(classes)


class Counted(NamedTuple):
    """One output's rows in one period."""

    histogram: Histogram
    tally: Tally | None  # if the labels, or a cut between the bins, need more than the histogram

    def joined(self, other: "Counted") -> "Counted":
        tally = None if self.tally is None or other.tally is None else self.tally + other.tally
        return Counted(self.histogram + other.histogram, tally)

    def compacted(self, limit: int, slack: int = 0) -> "Counted":
        """Its tally is left alone until it has ``slack`` times as many entries as it should."""
        if self.tally is None or len(self.tally) < slack * limit:
            return self
        return self._replace(tally=self.tally.compacted(limit))

    @property
    def nbytes(self) -> int:
        return self.histogram.nbytes + (0 if self.tally is None else self.tally.nbytes)


class Labelled(NamedTuple):
    """The new rows that have a label, to be told from those that tuned the rule."""

    rows: LabelledRows
    flagged: Array  # how many of each class

    @classmethod
    def of(cls, rows: DecidedRows, usable: Array) -> "Labelled":
        own = rows.take(np.flatnonzero(usable & (rows.classes != UNLABELLED)))
        batch = Batch(own.scores, own.classes == 1, own.design.weights)
        copies = own.design.weights if own.design.counts_rows else None
        flagged = (own.outcomes > 0) * (1.0 if copies is None else copies)
        return cls(LabelledRows.of(batch), np.bincount(own.classes, flagged, 2))

    def after(self, earlier: "Labelled | None") -> "Labelled":
        if earlier is None:
            return self
        return Labelled(earlier.rows + self.rows, earlier.flagged + self.flagged)


class PeriodCounts(NamedTuple):
    by_period: dict[Label, list[Counted]]  # one for each output
    extents: list[Extent]  # of each output's scores
    unasked: int = 0  # labels that were set aside, since `sample` did not ask for them
    asked: Sequence[Asked] = ()  # the rows that it did ask for, by batch
    runs: Runs = Runs()
    labelled: Labelled | None = None  # of the first output


@dataclass(frozen=True)
class Counting(Pass[PeriodCounts]):
    """It counts the rows that have a missing value, and leaves them out."""

    binnings: Sequence[Binning]
    classes: Sequence[Sequence[Label]]
    period_column: str | None
    tallied: bool
    censored: Sequence[Label] = ()  # the statuses that are known to end a follow-up

    def summaries(self, rows: Rows, start: int) -> Iterator[PeriodCounts]:
        of_labels = {r: rows.extra_columns[r] for r in _OF_LABELS if r in rows.extra_columns}
        if rows.weights is not None or of_labels:  # a negative one is refused
            origin = replace(rows.origin, policy=replace(rows.origin.policy, drop_missing=True))
            _, audit = sound_rows(Rows([], [], rows.weights, None, of_labels, origin), (0, start))
            raise_faults(audit, origin, labelled=False)
        yield PeriodCounts({}, self.rule._extents(rows.scores), runs=Runs.of(rows, start))
        outputs: list[tuple[DecidedRows, dict[str, Array], Array, Array]] = []
        for batch, classes in zip(self.decided(rows), self.classes, strict=True):
            decided = self._labelled(batch, classes, rows, start)
            columns = batch.for_tally | {r: np.nan_to_num(own) for r, own in of_labels.items()}
            if rows.origin.draw is not None:
                given = decided.classes
                decided, columns["label_chance"] = _as_drawn(decided, rows)
                unasked = int((decided.classes != given).sum())
                asked = asked_of(rows, given != UNLABELLED, given == 1)
                yield PeriodCounts({}, self.no_extents(), unasked, [asked])
                columns["aimed"] = np.ones(len(rows), bool)
            if not outputs:
                labelled = self._for_digest(decided, batch.usable, rows)
                yield PeriodCounts({}, self.no_extents(), labelled=labelled)
            outputs.append((decided, columns, batch.usable, batch.incomplete))
        for period, index in _rows_by_period(rows.extra_columns.get("period")):
            counted = []
            for (decided, columns, usable, incomplete), binning in zip(
                outputs, self.binnings, strict=True
            ):
                kept = index
                if not usable[index].all():
                    kept = np.arange(len(usable))[index][usable[index]]
                own, entries = decided.take(kept), None
                if self.tallied:
                    entries = Tally.of(own, {role: each[kept] for role, each in columns.items()})
                counted.append(Counted(binning.count(own, int(incomplete[index].sum())), entries))
            yield PeriodCounts({period: counted}, self.no_extents())

    def joined(self, summaries: Iterable[PeriodCounts]) -> PeriodCounts:
        total, extents = dict[Label, list[Counted]](), self.no_extents()
        sizes, size, unasked, asked = dict[Label, int](), 0, 0, list[Asked]()
        runs, labelled = Runs(), None
        for summary in summaries:
            runs = runs.joined(summary.runs)
            if summary.labelled is not None:
                labelled = summary.labelled.after(labelled)
            unasked += summary.unasked
            asked += summary.asked
            extents = list(map(operator.add, extents, summary.extents))
            for period, own in summary.by_period.items():
                if period in total:
                    own = list(map(Counted.joined, total[period], own))
                elif (count := len(total) + 1).bit_count() == 1:
                    # The number of periods has doubled, so each has half the room that it had.
                    total = self._compacted(total, count, slack=2)
                    sizes = {name: sum(e.nbytes for e in each) for name, each in total.items()}
                    size = sum(sizes.values())
                total[period] = own
                total |= self._compacted({period: own}, len(total), slack=2)
                check_count(len(total), self.period_column or "")
                size -= sizes.get(period, 0)
                sizes[period] = sum(each.nbytes for each in total[period])
                if (size := size + sizes[period]) > _MOST_BYTES:
                    raise InputError(
                        f"{len(total):,} periods are too many for so many classes, labels or "
                        "groups. Use longer periods, or fewer labels."
                    )
        total = self._compacted(total, len(total), slack=0)
        return PeriodCounts(total, extents, unasked, asked, runs, labelled)

    def _compacted(
        self, by_period: Mapping[Label, list[Counted]], n_periods: int, slack: int
    ) -> dict[Label, list[Counted]]:
        limit = max(_MOST_ENTRIES // (n_periods * len(self.binnings) or 1), _FEWEST_ENTRIES)
        return {name: [e.compacted(limit, slack) for e in own] for name, own in by_period.items()}

    def _for_digest(self, decided: DecidedRows, usable: Array, rows: Rows) -> Labelled:
        """With the scores as they came. Of several classes, the first stands against the rest."""
        if self.rule._task == "multiclass":
            first = np.where(decided.classes == UNLABELLED, UNLABELLED, decided.classes == 0)
            decided = decided._replace(scores=np.asarray(rows.scores[0]), classes=first)
        else:
            decided = decided._replace(scores=monitored_outputs(self.rule)[0].sign * decided.scores)
        return Labelled.of(decided, usable)

    def _labelled(
        self, batch: OutputBatch, classes: Sequence[Label], rows: Rows, start: int
    ) -> DecidedRows:
        """With a horizon, a row has a class once it has the event or reaches the horizon."""
        if (horizon := self.design.horizon) is None:
            return batch.among(classes, lambda row: rows.origin.locate((0, start + row)))
        times, (codes, values, blanks) = rows.extra_columns["follow_up"], batch.labels
        keys = [None if at in blanks else loose_key(value) for at, value in enumerate(values)]
        events = set(map(loose_key, members_of(classes[1])))
        explained = {None, *events, *map(loose_key, self.censored)}
        others = [key for key in dict.fromkeys(keys) if key not in explained]
        # Where no status is known to mean censored, one unexplained status is taken to.
        if len(others) > (0 if self.censored else 1):
            raise InputError(
                f"Beside the event {excerpt(classes[1])}, the new rows have the statuses "
                f"{listed(others)}, and one may be a competing risk. Spell them as when the rule "
                "was tuned."
            )
        happened = np.array([key in events for key in keys], bool)[codes]
        stated = np.array([key is not None for key in keys], bool)[codes]
        known = np.where(stated & (times >= horizon), 0, UNLABELLED)
        known = np.where(happened & (times <= horizon), 1, known)
        return DecidedRows(batch.scores, batch.outcomes, known, batch.design)


def _as_drawn(decided: DecidedRows, rows: Rows) -> tuple[DecidedRows, Array]:
    """With only the labels that `sample` asked for, and the chances by which those weigh."""
    classes = np.where(rows.asked, decided.classes, UNLABELLED)
    weighing = chances_to_weigh_by(rows, classes != UNLABELLED, classes == 1)
    return decided._replace(classes=classes), weighing


def _rows_by_period(column: Coded | None) -> Iterator[tuple[Label, Any]]:
    if column is None:
        yield None, slice(None)
        return
    periods = {period: at for at, period in enumerate(dict.fromkeys(column.values))}
    # Short integers are sorted in linear time.
    kind = np.min_scalar_type(len(periods))
    places = np.array([periods[value] for value in column.values], kind)[column.codes]
    ends = np.bincount(places, minlength=len(periods)).cumsum()
    yield from zip(periods, np.split(np.argsort(places, kind="stable"), ends[:-1]), strict=False)
