"""Tuning a rule for several classes or labels, from checked rows to the result."""

from dataclasses import replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._classes.assembly import JointProblem, always_positive
from phicut._classes.multiclass import choose_rule, errors_below_chance, optimism_of
from phicut._classes.multilabel import LabelTuner
from phicut._classes.partial import with_donors
from phicut._classes.reference import summaries_of_labels, summary_of_classes
from phicut._classes.result import JointInSample, JointTuning
from phicut._data.matrix import Matrix
from phicut._errors import InputError, listed, warn
from phicut._messages import Message
from phicut._results.cautions import worse_than_chance
from phicut._results.reference import with_summary
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule, renamed
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.scale import look_like_probabilities
from phicut._rules.threshold import ThresholdRule, in_bfloat16
from phicut._stats.optimism import Optimism
from phicut._stats.options import Options
from phicut.metrics._multiclass import class_metric

_SEEMS_WORSE, _CLEARLY_WORSE = 2.0, 3.7  # standard errors; noise passes the second once in 10,000
_NEGLIGIBLE = 0.05  # of MCC


def tune_classes(rows: Matrix, options: Options) -> JointTuning:
    problem, size = JointProblem.of_classes(rows, options), len(rows.classes[0])
    metric = class_metric(options.metric_used, size)
    argmax = problem.counted(MulticlassRule(tuple(range(size)), np.eye(size), np.zeros(size)))
    warnings = _check_better_than_chance(problem, argmax)
    found = choose_rule(rows, metric, options)
    found = replace(found, probabilities=look_like_probabilities(rows.scores))
    rule = renamed(
        found, rows.classes, scores=rows.origin.score_columns, labels=rows.origin.label_columns
    )
    optimism = optimism_of(found, rows, metric, options) if options.n_resamples else None
    method = options.method or "bagged"
    tuning = _tuning(problem, rule, argmax, optimism, warnings, method=method)
    return with_summary(tuning, summary_of_classes(rule, rows, optimism))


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
    if not seems or problem.observed(argmax).metrics["mcc"] > -_NEGLIGIBLE:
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


def tune_labels(rows: Matrix, options: Options) -> JointTuning:
    scores, truth = rows.scores, rows.truth
    if not truth.any() or always_positive(rows).all():
        raise InputError("All the labels have one value. Give rows with and without a label.")

    def named(cuts: list[ThresholdRule]) -> Any:
        names: Any = {"scores": rows.origin.score_columns, "labels": rows.origin.label_columns}
        rule = MultilabelRule(tuple(cuts), probabilities=probabilities)
        return renamed(rule, rows.classes, **names)

    scores = scores[rows.labelled]
    probabilities = look_like_probabilities(scores, len(truth))
    usual = ThresholdRule(0.5 if scores.min() >= 0 and scores.max() <= 1 else 0.0)
    untuned = named([usual] * len(rows.classes))
    rows = with_donors(rows, untuned._needs.subjects)
    problem = JointProblem.of_labels(rows, untuned._needs.subjects, options)
    tuner = LabelTuner(problem.rows, untuned._needs.subjects, options)
    warnings = _check_directions(problem, tuner, untuned)
    cuts = tuner.cuts()
    rules = [ThresholdRule(cut.threshold, cut.direction) for cut in cuts]
    rule = named(list(map(in_bfloat16, rules)) if rows.origin.bfloat16 else rules)
    before = problem.counted(untuned)
    chooses = rule._reachable().all(axis=1)  # a label that gets one answer has no optimism
    optimism = np.array([cut.optimism for cut in cuts]) * chooses[:, None]
    errors = np.stack([cut.errors for cut in cuts], axis=1) * chooses[:, None]
    constant = "Every row gets one answer for the label {}, since no allowed cut does better."
    varied = truth.any(axis=0) & ~always_positive(rows)
    warnings += problem.naming(constant, varied & ~chooses)
    tuning = _tuning(problem, rule, before, Optimism(optimism, errors), warnings)
    return with_summary(tuning, *summaries_of_labels(rule, tuner.studies, optimism))


def _tuning(
    problem: JointProblem,
    rule: Rule,
    untuned: Array,
    optimism: Optimism | None,
    warnings: tuple[str, ...],
    **own: Any,
) -> JointTuning:
    tallies = problem.tallies(rule)
    seen = problem.table(tallies)
    after, before = problem.observed(seen), problem.observed(untuned)
    in_sample = JointInSample(
        after.metrics[problem.metric],
        after.counts,
        after.metrics,
        before.metrics[problem.metric],
        before.counts,
    )
    return problem.result(
        JointTuning, rule, tallies, seen, optimism, warnings, in_sample=in_sample, **own
    )
