"""The figures of a rule for several classes or labels, tuned or fixed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, read_only
from phicut._classes import tables
from phicut._classes.macro import MacroMetrics
from phicut._classes.partial import tallies_of_donors
from phicut._data.judging import DECISIONS
from phicut._data.matrix import Matrix
from phicut._errors import InputError, listed
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._results import gates
from phicut._results.assembly import AnalysisT, result_of
from phicut._results.cautions import design_warnings
from phicut._results.metrics import (
    ClassFigures,
    Figures,
    MeasuredCounts,
    figures_of,
    reported_metrics,
)
from phicut._results.provenance import matrix_provenance
from phicut._results.tuning import TunedAnalysis
from phicut._rules.base import Rule
from phicut._rules.decisions import reachable_cells, table_cells
from phicut._stats.design import StudyDesign
from phicut._stats.intervals import Posterior, Variation
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG, RATIOS
from phicut.metrics._counts import Counts, pick
from phicut.metrics._metric import Metric
from phicut.metrics._multiclass import REPORTED, class_metric

_FOR_EACH = ("mcc", "f1", "recall", "specificity", "precision", "npv")
_FEW = 10  # rows of a class, whose recall is then known only to about 0.3 either way


class JointProblem(NamedTuple):
    """Checked rows with several scores, and how a rule's counts on them are measured."""

    rows: Matrix
    names: Sequence[Label]
    metrics: tables.TableMetrics
    metric: str
    average: str | None  # None for classes
    options: Options
    each: Sequence[Options]  # of each class or label, with the constraints that bind it

    @classmethod
    def of_classes(cls, rows: Matrix, options: Options) -> Self:
        classes = rows.classes[0]
        each = [class_metric(name, len(classes)) for name in (*REPORTED, options.metric_used)]
        metrics = tables.ConfusionMetrics(each)
        against_the_rest = [replace(options, metric=None)] * len(classes)
        return cls(rows, classes, metrics, each[-1].name, None, options, against_the_rest)

    @classmethod
    def of_labels(cls, rows: Matrix, names: Sequence[str], options: Options) -> Self:
        if len(set(names)) < len(names):
            raise InputError(f"The labels {listed(names)} repeat a name. Give each once.")
        known = np.asarray(rows.labelled.any(axis=0))
        average, each = options.average or "macro", options.for_labels(names)
        metrics = tables.LabelMetrics(reported_metrics(options))
        if average == "macro":
            # One label with no false alarm makes a ratio infinite, and so its mean over them all.
            reported = reported_metrics(options, but=RATIOS)
            held_out = options.method_used == "smooth"
            metrics = MacroMetrics(reported, slice(None) if known.all() else known, held_out)
        return cls(rows, names, metrics, each[0].goal.metric.name, average, options, each)

    @property
    def design(self) -> StudyDesign:
        return self.rows.design

    def tallies(self, rule: Rule) -> list[tables.Tally]:
        """Rows that are to judge the rule carry its decisions already."""
        known = self.rows.extra_columns.get(DECISIONS)
        if known is None and self.rows.studies:
            return list(tallies_of_donors(rule, self.rows))
        decisions = rule._decide(self.rows.scores.T) if known is None else known.T
        cells = table_cells(rule, decisions, self.rows.truth)
        return [(own, self.rows.mass_of(at)) for at, own in enumerate(cells)]

    def table(self, tallies: list[tables.Tally]) -> Array:
        size, width = len(self.names), 4 if self.average else len(self.names)
        summed = sum(np.bincount(cells, mass, size * width) for cells, mass in tallies)
        return np.reshape(summed, (size, width))

    def counted(self, rule: Rule) -> Array:
        return self.table(self.tallies(rule))

    def observed(self, table: Array) -> Figures:
        counts = read_only(table.astype(int) if self.rows.unweighted else table.copy())
        values = {name: float(value) for name, value in self.metrics.overall(table).items()}
        return Figures(
            self.metrics.each(counts) if self.average else counts, Frozen(values), None, None
        )

    def result(
        self,
        kind: type[AnalysisT],
        rule: Rule,
        tallies: list[tables.Tally],
        seen: Array,
        optimism: Optimism | None = None,
        warnings: tuple[str, ...] = (),
        **own: Any,
    ) -> AnalysisT:
        """``seen`` is the table that the ``tallies`` add up to."""
        figures, options, draws = self.observed(seen), self.options, None
        tuned, expected = issubclass(kind, TunedAnalysis), seen
        if options.n_resamples:
            variation, possible = Variation.of(rule, options), reachable_cells(rule)
            estimates, intervals, expected, draws = tables.resampled(
                tallies, optimism, possible, self.rows, self.metrics, options, variation
            )
            figures = figures._replace(estimates=Frozen(estimates), intervals=Frozen(intervals))
        each = list(self._each(rule, seen, expected, draws, tuned))
        figures = figures._replace(failures=self._failures(each))
        reported = (self._reported(one, tuned) for one in each)
        return result_of(
            kind,
            rule,
            self.metric,
            figures,
            matrix_provenance(self.rows, options),
            options,
            average=self.average,
            per_class=Frozen(dict(zip(self.names, reported, strict=True))),
            tags_per_row=_tags_per_row(seen) if self.average else None,
            warnings=warnings + figures.failures + self._warnings(tuned),
            **own,
        )

    def _each(
        self, rule: Rule, seen: Array, centre: Array, draws: Counts | None, tuned: bool
    ) -> Iterator[Figures]:
        """Of each class against the rest, or each label."""
        observed, expected = self.metrics.each(seen), self.metrics.each(centre)
        picks = np.zeros(len(self.names), bool)  # only a fixed threshold can have picked the rows
        if self.average and not tuned:
            picks[:] = rule._reachable().all(axis=1)
        for at, options in enumerate(self.each):
            counts = pick(observed, at)
            posterior = draws and Posterior(pick(expected, at), pick(draws, (..., at)))
            metrics: list[Metric] = [*map(CATALOG.__getitem__, _FOR_EACH)]
            metrics += [constraint.metric for constraint in options.goal.constraints]
            if options.guarantee != (bounded := self.options.guarantee and not tuned):
                options = replace(options, guarantee=bounded)
            table = MeasuredCounts(counts, counts, posterior, not picks[at])
            yield figures_of(table, self.rows, options, metrics)

    def _reported(self, figures: Figures, tuned: bool) -> ClassFigures:
        return ClassFigures(
            figures.counts,
            figures.metrics,
            figures.estimates if tuned else None,
            figures.intervals,
            figures.chances if self.average else None,
            figures.bounds,
        )

    def _warnings(self, tuned: bool) -> tuple[str, ...]:
        kind = "label" if self.average else "class"
        unit = "rows" if self.rows.design.n_groups is None else "groups"
        absent, universal = f"No row has the {kind} {{}}.", "Every row has the label {}."
        if tuned:
            absent += " The rule never flags it." if self.average else " Its offset was not tuned."
            universal += " The rule always flags it."
        sizes = tables.independent_rows(self.rows, len(self.names))
        few = f"Fewer than {_FEW} {unit} have the {kind} {{}}, too few to say much of it."
        return (
            *self.rows.notes,
            *design_warnings(self.rows.design, self.options),
            *self.naming(absent, (sizes == 0) & self.rows.labelled.any(axis=0)),
            *(self.naming(universal, always_positive(self.rows)) if self.average else ()),
            *self.naming(few, (sizes > 0) & (sizes < _FEW)),
        )

    def _failures(self, each: list[Figures]) -> tuple[str, ...]:
        """A warning for each constraint that some label's counts break, or cannot check."""
        failing = defaultdict(list)
        for name, options, figures in zip(self.names, self.each, each, strict=True):
            for constraint in options.goal.constraints:
                reason = figures.unmeasurable.get(constraint.metric.name)
                if reason or not constraint.admits(figures.metrics[constraint.metric.name]):
                    failing[constraint.text, reason].append(name)
        broken = tuple(
            gates.unchecked(text, reason, f"for {listed(names)}")
            if reason
            else gates.Breach(f"These rows break {text} for {listed(names)}.")
            for (text, reason), names in failing.items()
        )
        # The rule passes only if every label does, so each may take the whole chance of error.
        unshown = [not figures.bounds_hold for figures in each]
        return broken + self.naming("The constraints are not shown to hold for {}.", unshown)

    def naming(self, template: str, which: Any) -> tuple[str, ...]:
        """The message with the names of the classes or labels that it holds for, if any."""
        names = [self.names[at] for at in np.flatnonzero(which).tolist()]
        return (template.format(listed(names)),) if names else ()


def always_positive(rows: Matrix) -> Array:
    """Which labels are positive wherever they are given."""
    return np.asarray(rows.truth.any(axis=0) & (rows.truth | ~rows.labelled).all(axis=0))


def _tags_per_row(table: Array) -> Frozen[float]:
    """``table`` has each label's tp, fp, fn and tn, on the rows that are labelled for it."""
    labelled = table[table.any(axis=1)]
    tp, fp, fn, _ = (labelled / labelled.sum(axis=1, keepdims=True)).sum(axis=0).tolist()
    return Frozen({"flagged": tp + fp, "true": tp + fn})
