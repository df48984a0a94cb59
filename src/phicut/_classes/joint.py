"""Tuning and evaluating a rule for several classes or labels, from checked rows to the result."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from phicut._arrays import Array, read_only
from phicut._classes import tables
from phicut._classes.macro import MacroMetrics
from phicut._classes.multiclass import choose_rule, errors_below_chance, held_out_tallies
from phicut._classes.multilabel import LabelTuner
from phicut._classes.tags import tags_per_row
from phicut._data.matrix import CheckedMatrix, Matrix, RawMatrix
from phicut._errors import InputError, listed, warn
from phicut._labels import Label
from phicut._messages import Message
from phicut._results import gates
from phicut._results.base import Frozen
from phicut._results.cautions import group_warnings, worse_than_chance
from phicut._results.evaluation import JointEvaluation
from phicut._results.figures import ClassFigures, Figures, reported_metrics
from phicut._results.provenance import Provenance, provenance_of
from phicut._results.tuning import JointInSample, JointTuning
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule, renamed
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule, in_bfloat16
from phicut._search.goal import Goal
from phicut._stats.guarantee import fixed_rule_verdict
from phicut._stats.intervals import Variation
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG, RATIOS
from phicut.metrics._counts import Counts, pick
from phicut.metrics._multiclass import REPORTED, class_metric
from phicut.metrics._rates import why_unmeasurable

_FOR_EACH = ("mcc", "f1", "recall", "specificity", "precision", "npv")
_FEW = 10  # rows of a class, whose recall is then known only to about 0.3 either way
_SEEMS_WORSE, _CLEARLY_WORSE = 2.0, 3.7  # standard errors; noise passes the second once in 10,000
_TRIFLING = 0.05  # of MCC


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
        cells = rule._cells(self.rows.scores.T, self.rows.truth)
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
        self, rule: Rule, tallies: list[tables.Tally], seen: Array, expected: Array | None
    ) -> tuple[Figures, dict[str, Any]]:
        """The figures, and the further attributes that a tuning and an evaluation both have.

        The ``tallies`` are resampled around the ``expected`` counts, or else those ``seen``.
        """
        figures, options, draws = self.observed(seen), self.options, None
        if options.n_resamples:
            centre, variation = seen if expected is None else expected, Variation.of(rule, options)
            estimates, intervals, draws = tables.resampled(
                tallies, centre, rule._reachable(), self.rows, self.metrics, options, variation
            )
            figures = figures._replace(estimates=Frozen(estimates), intervals=Frozen(intervals))
        per_class = self._each(seen, expected, draws)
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
            *(self.naming(universal, _always(self.rows)) if self.average else ()),
            *self.naming(few, (sizes > 0) & (sizes < _FEW)),
        )

    def unmeasurable(self, rule: Rule, table: Array, *, tuned: bool) -> list[dict[str, str]]:
        """For each label, the reason for each of its figures that its rows cannot measure."""
        found: list[dict[str, str]] = [{} for _ in self.names]
        for own, goal, part, counts in zip(found, self.goals, rule._parts, table, strict=False):
            constant = tuned or not part._reachable().all()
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


def _blanked(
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


def _always(rows: Matrix) -> Array:
    """Which labels are positive wherever they are given."""
    return np.asarray(rows.truth.any(axis=0) & (rows.truth | ~rows.labelled).all(axis=0))


def tune_classes(raw: RawMatrix, checked: CheckedMatrix, options: Options) -> JointTuning:
    problem, size = JointProblem.of_classes(checked, options), len(checked.classes[0])
    rows, metric, rng = problem.rows, class_metric(options.metric_used, size), options.generator()
    argmax = problem.counted(MulticlassRule(tuple(range(size)), np.eye(size), np.zeros(size)))
    warnings = _check_better_than_chance(problem, argmax)
    found = choose_rule(rows, metric, options)
    found = replace(found, probabilities=look_like_probabilities(rows.scores))
    rule = renamed(found, checked.classes, scores=raw.score_columns, labels=raw.label_columns)
    held_out = held_out_tallies(rows, metric, options, rng) if options.n_resamples else []
    expected = problem.table(held_out) if held_out else None
    method = options.method or "bagged"
    return _tuning(problem, rule, argmax, held_out, expected, warnings, method=method)


def _check_better_than_chance(problem: JointProblem, argmax: Array) -> tuple[str, ...]:
    """Stop if plain argmax is clearly worse and no direction is given. Warn if it seems so."""
    options = problem.options
    if options.direction_used != "higher":
        template = (
            "{direction:{!r}} cannot be used with more than two classes. If a lower score means "
            "more likely, negate the scores."
        )
        raise InputError(Message(template, options.direction))
    ungrouped = problem.rows._replace(design=replace(problem.rows.design, groups=None))
    seems = errors_below_chance(ungrouped) > _SEEMS_WORSE
    if not seems or problem.observed(argmax).metrics["mcc"] > -_TRIFLING:
        return ()
    if learnt := worse_than_chance(options):
        return warn(*learnt)
    told = (
        "The greatest score is less often right than chance. Check that the columns are in the "
        f"order {listed(problem.names)}, and that a higher score means more likely."
    )
    if options.direction or errors_below_chance(problem.rows) < _CLEARLY_WORSE:
        return warn(told)
    template = (
        "{} Give each column's class with {classes}, or negate scores that are losses or "
        "distances. If all is as it should be, give {direction:'higher'}."
    )
    raise InputError(Message(template, told))


def _check_directions(problem: JointProblem, tuner: LabelTuner, rule: Rule) -> tuple[str, ...]:
    """Stop if some label's scores clearly run backwards, unless a direction is given."""
    seems, clearly = tuner.backwards()
    if problem.options.direction is None and clearly.any():
        positives = dict.fromkeys(rule._outputs[at].outcomes[1] for at in np.flatnonzero(clearly))
        template = (
            "For {0}, rows of the positive class, {1}, clearly have lower scores, but higher ones "
            "are flagged unless a direction is given. Check that each label has its own score. If "
            "low scores point to a label, give {direction:{2!r}}. If the other class is the one "
            "to flag, name it with {pos_label}."
        )
        (labels,) = problem.naming("{}", clearly)
        remedy = "lower" if clearly.all() else "auto"
        raise InputError(Message(template, labels, listed(positives), remedy))
    (told,) = worse_than_chance(problem.options, " for {}") or (
        "The scores of {} run against the direction that is flagged. Check their columns.",
    )
    return warn(*problem.naming(told, seems))


def tune_labels(raw: RawMatrix, checked: CheckedMatrix, options: Options) -> JointTuning:
    scores, truth, _, _ = checked.rows
    if not truth.any() or _always(checked.rows).all():
        raise InputError("All the labels have one value. Give rows with and without a label.")

    def named(cuts: list[ThresholdRule]) -> Any:
        names: Any = {"scores": checked.score_columns, "labels": raw.label_columns}
        rule = MultilabelRule(tuple(cuts), probabilities=probabilities)
        return renamed(rule, checked.classes, **names)

    scores = scores[checked.rows.labelled]
    probabilities = look_like_probabilities(scores, len(truth))
    usual = ThresholdRule(0.5 if scores.min() >= 0 and scores.max() <= 1 else 0.0)
    untuned = named([usual] * len(checked.classes))
    problem = JointProblem.of_labels(checked, untuned._needs.subjects, options)
    tuner = LabelTuner(problem.rows, untuned._needs.subjects, options)
    warnings = _check_directions(problem, tuner, untuned)
    cuts = tuner.cuts()
    rules = [ThresholdRule(cut.threshold, cut.direction) for cut in cuts]
    rule = named(list(map(in_bfloat16, rules)) if raw.bfloat16 else rules)
    tallies, before = problem.tallies(rule), problem.counted(untuned)
    chooses = rule._reachable().all(axis=1)  # a label that gets one answer has no optimism
    optimism = np.array([cut.optimism for cut in cuts]) * chooses[:, None]
    expected = np.maximum(problem.table(tallies) - optimism, 0)
    constant = "Every row gets one answer for the label {}, since no allowed cut does better."
    varied = truth.any(axis=0) & ~_always(checked.rows)
    warnings += problem.naming(constant, varied & ~chooses)
    return _tuning(problem, rule, before, tallies, expected, warnings)


def _tuning(
    problem: JointProblem,
    rule: Rule,
    untuned: Array,
    tallies: list[tables.Tally],
    expected: Array | None,
    warnings: tuple[str, ...],
    **own: Any,
) -> JointTuning:
    seen = problem.counted(rule)
    figures, shared = problem.figures(rule, tallies, seen, expected)
    unmeasurable = problem.unmeasurable(rule, seen, tuned=True)
    shared["per_class"] = _blanked(problem, shared["per_class"], unmeasurable)
    warnings += problem.failures(seen, unmeasurable)  # as a label of one value may have
    before = problem.observed(untuned)
    own["in_sample"] = JointInSample._of(
        figures, untuned_value=before.asked(before.metrics), untuned_counts=before.counts
    )
    warnings += problem.warnings(tuned=True)
    return JointTuning._of(rule, figures, problem.options, warnings=warnings, **shared, **own)


def evaluate_problem(rule: Rule, problem: JointProblem) -> JointEvaluation:
    tallies = problem.tallies(rule)
    seen, warnings = problem.table(tallies), problem.warnings(tuned=False)
    figures, shared = problem.figures(rule, tallies, seen, None)
    unmeasurable = problem.unmeasurable(rule, seen, tuned=False)
    broken = problem.failures(seen, unmeasurable)
    if problem.options.guarantee:
        shared["per_class"], unshown = _bounded(problem, shared["per_class"])
        broken += problem.naming("The constraints are not shown to hold for {}.", unshown)
    shared["per_class"] = _blanked(problem, shared["per_class"], unmeasurable)
    verdict: Any = {"warnings": broken + warnings, "passed": not broken}
    return JointEvaluation._of(rule, figures, problem.options, **verdict, **shared)


def _bounded(
    problem: JointProblem, per_label: Mapping[str, ClassFigures]
) -> tuple[Frozen[ClassFigures], list[bool]]:
    """The figures with their exact bounds, and which labels have a bound that falls short.

    The rule passes only if every label does, so each may take the whole chance of error.
    """
    options, figures, unshown = problem.options, {}, []
    LabelTuner(problem.rows, list(per_label), options).check_guarantee()
    for (name, own), goal in zip(per_label.items(), problem.goals, strict=True):
        bounds, shown = fixed_rule_verdict(goal, own.counts, options.confidence)
        figures[name] = replace(own, bounds=Frozen(bounds))
        unshown.append(not shown)
    return Frozen(figures), unshown
