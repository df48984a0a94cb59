"""Tuning and evaluating a rule for several classes or labels, from checked rows to the result."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, read_only
from phicut._classes import tables
from phicut._classes.macro import MacroMetrics
from phicut._data.matrix import CheckedMatrix, Matrix
from phicut._errors import InputError, listed
from phicut._labels import Label
from phicut._results import gates
from phicut._results.base import Frozen
from phicut._results.cautions import group_warnings
from phicut._results.metrics import ClassFigures, Figures, reported_metrics
from phicut._results.provenance import Provenance, provenance_of
from phicut._rules.base import Rule
from phicut._rules.decisions import reachable_cells, table_cells
from phicut._search.goal import Goal
from phicut._stats.intervals import Variation
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG, RATIOS
from phicut.metrics._counts import Counts, pick
from phicut.metrics._multiclass import REPORTED, class_metric
from phicut.metrics._rates import why_unmeasurable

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
    notes: tuple[str, ...]
    dropped: int
    goals: Sequence[Goal] = ()  # of each label, with the constraints that bind it

    @classmethod
    def of_classes(cls, checked: CheckedMatrix, options: Options) -> Self:
        classes = checked.classes[0]
        each = [class_metric(name, len(classes)) for name in (*REPORTED, options.metric_used)]
        metrics = tables.ConfusionMetrics(each)
        told = checked.notes, checked.dropped
        return cls(
            checked.rows.under(options.design),
            classes,
            metrics,
            each[-1].name,
            None,
            options,
            *told,
        )

    @classmethod
    def of_labels(cls, checked: CheckedMatrix, names: Sequence[str], options: Options) -> Self:
        if len(set(names)) < len(names):
            raise InputError(f"The labels {listed(names)} repeat a name. Give each once.")
        known = np.asarray(checked.rows.labelled.any(axis=0))
        average, goals = options.average or "macro", [o.goal for o in options.for_labels(names)]
        constraints = dict.fromkeys(c for goal in goals for c in goal.constraints)
        goal = replace(goals[0], constraints=tuple(constraints))
        metrics = tables.LabelMetrics(reported_metrics(goal))
        if average == "macro":
            # One label with no false alarm makes a ratio infinite, and so its mean over them all.
            reported, held_out = reported_metrics(goal, but=RATIOS), options.method_used == "smooth"
            metrics = MacroMetrics(reported, slice(None) if known.all() else known, held_out)
        told = checked.notes, checked.dropped
        return cls(
            checked.rows.under(options.design),
            names,
            metrics,
            goal.metric.name,
            average,
            options,
            *told,
            goals,
        )

    def tallies(self, rule: Rule) -> list[tables.Tally]:
        cells = table_cells(rule, rule._decide(self.rows.scores.T), self.rows.truth)
        return [(own, self.rows.mass_of(at)) for at, own in enumerate(cells)]

    def table(self, tallies: list[tables.Tally]) -> Array:
        return tables.tabulate(tallies, (len(self.names), 4 if self.average else len(self.names)))

    def counted(self, rule: Rule) -> Array:
        return self.table(self.tallies(rule))

    def observed(self, table: Array) -> Figures:
        counts = read_only(table.astype(int) if self.rows.unweighted else table.copy())
        reported = self.metrics.each(counts) if self.average else counts
        return Figures(self.metric, reported, self._values(table), None, None)

    def figures(
        self, rule: Rule, tallies: list[tables.Tally], seen: Array, optimism: Optimism | None
    ) -> tuple[Figures, dict[str, Any]]:
        """The figures, and the further attributes that a tuning and an evaluation both have."""
        figures, options, expected, draws = self.observed(seen), self.options, None, None
        if options.n_resamples:
            variation, possible = Variation.of(rule, options), reachable_cells(rule)
            estimates, intervals, expected, draws = tables.resampled(
                tallies, optimism, possible, self.rows, self.metrics, options, variation
            )
            figures = figures._replace(estimates=Frozen(estimates), intervals=Frozen(intervals))
        per_class = self._each(seen, expected if optimism else None, draws)
        asked: dict[str, Any] = {"average": self.average, "guarantee": options.guarantee}
        asked["tags_per_row"] = tags_per_row(seen) if self.average else None
        return figures, {**asked, "per_class": per_class, "_provenance": self.provenance()}

    def provenance(self) -> Provenance:
        return provenance_of(
            len(self.rows.mass), None, self.dropped, self.rows.design, self.options
        )

    def warnings(self, *, tuned: bool) -> tuple[str, ...]:
        kind = "label" if self.average else "class"
        unit = "rows" if self.rows.design.n_groups is None else "groups"
        absent, universal = f"No row has the {kind} {{}}.", "Every row has the label {}."
        if tuned:
            absent += " The rule never flags it." if self.average else " Its offset was not tuned."
            universal += " The rule always flags it."
        sizes = tables.independent_rows(self.rows, len(self.names))
        few = f"Fewer than {_FEW} {unit} have the {kind} {{}}, too few to say much of it."
        return (
            *self.notes,
            *group_warnings(self.provenance().groups),
            *self.naming(absent, (sizes == 0) & self.rows.labelled.any(axis=0)),
            *(self.naming(universal, always_positive(self.rows)) if self.average else ()),
            *self.naming(few, (sizes > 0) & (sizes < _FEW)),
        )

    def unmeasurable(self, rule: Rule, table: Array, *, tuned: bool) -> list[dict[str, str]]:
        """For each label, the reason for each of its figures that its rows cannot measure."""
        found: list[dict[str, str]] = [{} for _ in self.names]
        each = zip(found, self.goals, rule._reachable(), table, strict=False)
        for own, goal, reachable, counts in each:
            constant = tuned or not reachable.all()
            for metric in (
                *map(CATALOG.__getitem__, _FOR_EACH),
                *(c.metric for c in goal.constraints),
            ):
                if reason := why_unmeasurable(metric, Counts(*counts), constant=constant):
                    own[metric.name] = reason
        return found

    def failures(self, table: Array, unmeasurable: list[dict[str, str]]) -> tuple[str, ...]:
        """A warning for each constraint that some label's counts break, or cannot check."""
        failing = defaultdict(list)
        each = zip(self.names, self.goals, table, unmeasurable, strict=False)
        for name, goal, counts, reasons in each:
            for constraint in goal.constraints:
                reason = reasons.get(constraint.metric.name)
                if reason or not constraint.admits(constraint.metric(*counts)):
                    failing[constraint.text, reason].append(name)
        return tuple(
            gates.unchecked(text, reason, f"for {listed(names)}")
            if reason
            else f"These rows break {text} for {listed(names)}."
            for (text, reason), names in failing.items()
        )

    def naming(self, template: str, which: Any) -> tuple[str, ...]:
        """The message with the names of the classes or labels that it holds for, if any."""
        names = [self.names[at] for at in np.flatnonzero(which).tolist()]
        return (template.format(listed(names)),) if names else ()

    def _values(self, table: Array) -> Frozen[float]:
        return Frozen({name: float(value) for name, value in self.metrics.overall(table).items()})

    def _each(self, seen: Array, expected: Array | None, draws: Counts | None) -> Any:
        def values(each: Counts, at: int) -> Frozen[float]:
            return Frozen({name: float(CATALOG[name](*pick(each, at))) for name in _FOR_EACH})

        observed = self.metrics.each(seen)
        on_new_rows = None if expected is None else self.metrics.each(expected)
        counts = np.transpose(observed)
        counts = (counts.round().astype(int) if self.rows.unweighted else counts).tolist()
        figures = {}
        for at, label in enumerate(self.names):
            metrics, estimates, intervals, chances = values(observed, at), None, None, None
            if draws is not None:
                estimates = None if on_new_rows is None else values(on_new_rows, at)
                own, centres = pick(draws, (..., at)), estimates or metrics
                spans = {n: [*self.options.span(CATALOG[n](*own)), v] for n, v in centres.items()}
                intervals = Frozen({n: (float(min(s)), float(max(s))) for n, s in spans.items()})
                chances = _chances(self.goals[at], own) if self.goals else None
            figures[label] = ClassFigures(
                Counts(*counts[at]), metrics, estimates, intervals, chances
            )
        return Frozen(figures)


def _chances(goal: Goal, draws: Counts) -> Frozen[float]:
    return Frozen({c.text: float(c.admits(c.metric(*draws)).mean()) for c in goal.constraints})


def blanked(
    problem: JointProblem, per_class: Mapping[Any, ClassFigures], unmeasurable: list[dict[str, str]]
) -> Frozen[ClassFigures]:
    """With NaN for each figure, chance and bound that a label's rows cannot support."""

    def without(figures: Any, names: Collection[str], blank: Any = np.nan) -> Any:
        return figures and Frozen({n: blank if n in names else v for n, v in figures.items()})

    found = dict(per_class)
    for label, goal, names in zip(per_class, problem.goals, unmeasurable, strict=False):
        own, texts = per_class[label], [c.text for c in goal.constraints if c.metric.name in names]
        found[label] = ClassFigures(
            own.counts,
            without(own.metrics, names),
            without(own.estimates, names),
            without(own.intervals, names, (np.nan, np.nan)),
            without(own.chances, texts),
            without(own.bounds, texts),
        )
    return Frozen(found)


def always_positive(rows: Matrix) -> Array:
    """Which labels are positive wherever they are given."""
    return np.asarray(rows.truth.any(axis=0) & (rows.truth | ~rows.labelled).all(axis=0))


def tags_per_row(table: Array) -> Frozen[float]:
    """``table`` has each label's tp, fp, fn and tn, on the rows that are labelled for it."""
    labelled = table[table.any(axis=1)]
    tp, fp, fn, _ = (labelled / labelled.sum(axis=1, keepdims=True)).sum(axis=0).tolist()
    return Frozen({"flagged": tp + fp, "true": tp + fn})
