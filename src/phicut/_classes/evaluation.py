"""Evaluating a fixed rule for several classes or labels."""

from collections.abc import Mapping

from phicut._classes.assembly import JointProblem
from phicut._classes.multilabel import LabelTuner
from phicut._classes.result import JointEvaluation
from phicut._labels import Label
from phicut._results.by_segment import in_each_segment
from phicut._rules.base import Rule


def evaluate_problem(
    rule: Rule, whole: JointProblem, parts: Mapping[Label, JointProblem] | None
) -> JointEvaluation:
    if whole.options.guarantee:
        LabelTuner(whole.rows, list(map(str, whole.names)), whole.options).check_guarantee()

    def evaluate(problem: JointProblem, *_: object) -> tuple[JointEvaluation, None]:
        tallies = problem.tallies(rule)
        return problem.result(JointEvaluation, rule, tallies, problem.table(tallies)), None

    return in_each_segment(evaluate, whole, parts, whole.options)
