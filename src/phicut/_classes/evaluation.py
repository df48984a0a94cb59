"""Evaluating a fixed rule for several classes or labels."""

from collections.abc import Callable
from functools import partial
from typing import Any

from phicut._arrays import names_of
from phicut._classes.assembly import JointProblem
from phicut._classes.multilabel import LabelTuner
from phicut._classes.partial import with_donors
from phicut._classes.result import JointEvaluation
from phicut._data.arrays import column_of
from phicut._data.judging import decided_matrix, read_score_matrix
from phicut._data.matrix import Matrix, classed, labelled
from phicut._data.request import Columns
from phicut._data.segments import rows_by_segment
from phicut._results.by_segment import in_each_segment
from phicut._rules.base import Rule
from phicut._stats.options import Options


def evaluate_classes(rule: Rule, columns: Columns, data: Any, options: Options) -> JointEvaluation:
    options.check("multiclass")
    rows = read_score_matrix(rule, columns, data, options)
    matrix = classed(rows, options.design, rule._classes, tuning=False)
    return _evaluate(rule, matrix, partial(JointProblem.of_classes, options=options))


def evaluate_labels(rule: Rule, columns: Columns, data: Any, options: Options) -> JointEvaluation:
    options.check("multilabel")
    names = list(rule._needs.subjects)
    if set(names) <= set(names_of(columns.labels) or ()):
        columns = columns._replace(labels=column_of(columns.labels, names))
    matrix = labelled(read_score_matrix(rule, columns, data, options), options.design, rule)
    return _evaluate(rule, matrix, partial(JointProblem.of_labels, names=names, options=options))


def _evaluate(
    rule: Rule, matrix: Matrix, problem_of: Callable[[Matrix], JointProblem]
) -> JointEvaluation:
    matrix = with_donors(decided_matrix(rule, matrix), rule._needs.subjects)
    whole, parts = problem_of(matrix), None
    if "by" in matrix.extra_columns:
        segments = rows_by_segment(matrix.extra_columns["by"])
        parts = {value: problem_of(matrix.of_rows(rows)) for value, rows in segments.items()}
    if whole.options.guarantee:
        LabelTuner(whole.rows, list(map(str, whole.names)), whole.options).check_guarantee()

    def evaluate(problem: JointProblem, *_: object) -> tuple[JointEvaluation, None]:
        tallies = problem.tallies(rule)
        return problem.result(JointEvaluation, rule, tallies, problem.table(tallies)), None

    return in_each_segment(evaluate, whole, parts, whole.options)
