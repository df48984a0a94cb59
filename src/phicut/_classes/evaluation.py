"""Evaluating a fixed rule for several classes or labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from phicut._classes.assembly import JointProblem, blanked
from phicut._classes.multilabel import LabelTuner
from phicut._classes.result import JointEvaluation
from phicut._results.base import Frozen
from phicut._results.metrics import ClassFigures
from phicut._rules.base import Rule
from phicut._stats.guarantee import fixed_rule_verdict


def evaluate_problem(rule: Rule, problem: JointProblem) -> JointEvaluation:
    tallies = problem.tallies(rule)
    seen, warnings = problem.table(tallies), problem.warnings(tuned=False)
    figures, shared = problem.figures(rule, tallies, seen, None)
    unmeasurable = problem.unmeasurable(rule, seen, tuned=False)
    broken = problem.failures(seen, unmeasurable)
    if problem.options.guarantee:
        shared["per_class"], unshown = _bounded(problem, shared["per_class"])
        broken += problem.naming("The constraints are not shown to hold for {}.", unshown)
    shared["per_class"] = blanked(problem, shared["per_class"], unmeasurable)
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
