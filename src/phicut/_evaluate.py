"""`evaluate`: a fixed rule on fresh rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

from numpy.typing import ArrayLike

from phicut._arrays import names_of
from phicut._classes.assembly import JointProblem
from phicut._classes.evaluation import evaluate_problem
from phicut._classes.result import JointEvaluation
from phicut._data.arrays import column_of
from phicut._data.matrix import Matrix, as_one_score, classed, labelled
from phicut._data.reader import make_sample, read_rows
from phicut._data.request import Columns, MeasuringKeywords, is_matrix
from phicut._data.rows import Rows
from phicut._data.sample import Sample
from phicut._data.scale import with_checked_scale, with_checked_scales
from phicut._data.segments import rows_by_segment
from phicut._errors import InputError, excerpt
from phicut._labels import Label, loose_key
from phicut._messages import Message
from phicut._results.base import Frozen
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule
from phicut._rules.costs import CostRule
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import ThresholdRule
from phicut._rules.triage import TriageRule
from phicut._search.focus import Focus
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut._threshold.evaluation import evaluate_sample
from phicut._threshold.result import Evaluation
from phicut._triage.evaluation import evaluate_zones
from phicut._triage.result import TriageEvaluation
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


class _Keywords(MeasuringKeywords, total=False):
    by: Any
    guarantee: bool
    interval: str | None


@overload
def evaluate(
    rule: ThresholdRule | SegmentRule | CostRule,
    y_true: Any = None,
    y_score: Any = None,
    **kw: Unpack[_Keywords],
) -> Evaluation: ...
@overload
def evaluate(
    rule: MulticlassRule | MultilabelRule,
    y_true: Any = None,
    y_score: Any = None,
    **kw: Unpack[_Keywords],
) -> JointEvaluation: ...
@overload
def evaluate(
    rule: TriageRule, y_true: Any = None, y_score: Any = None, **kw: Unpack[_Keywords]
) -> TriageEvaluation: ...
def evaluate(
    rule: Rule,
    y_true: Any = None,
    y_score: Any = None,
    *,
    metric: MetricLike | ArrayLike | None = None,
    costs: Mapping[str, Any] | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    by: Any = None,
    average: str | None = None,
    constraints: ConstraintsLike = (),
    guarantee: bool = False,
    prevalence: PrevalenceLike = None,
    interval: str | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Evaluation | JointEvaluation | TriageEvaluation:
    """Measure a fixed rule on rows that played no part in choosing it.

    Parameters
    ----------
    rule : any kind of rule
        It knows its positive class. Write a published cut as ``ThresholdRule(0.205)``.
    y_true, y_score
        As in `tune`. With ``data=``, each defaults to the columns that the rule remembers. A
        figure that the rows cannot measure is NaN, and no constraint on it passes.
    metric, sample_weight, weight_kind, groups, average, prevalence, data
        As in `tune`.
    costs : mapping
        As in `tune`, for a `CostEvaluation`. A `CostRule` has its own costs, and finds their
        columns in ``data``. Any that is given here replaces its own, in deciding too.
    by : array-like of shape (n,), or a column's name
        Each row's segment, such as a sex or a site. Each gets its own figures, and the gaps
        between them are measured. A `SegmentRule` decides by it, and finds it in ``data``. For
        each row's patient or customer, use ``groups``.
    constraints : str, sequence of str, or mapping
        Each is checked on all the rows together, or with ``by`` as ``each:`` or ``gap:`` says.
        ``passed`` says whether they all hold. With several labels, a mapping gives labels their
        own, as in `tune`.
    guarantee : bool
        Pass only if the constraints are shown to hold on the population, by exact bounds.
    interval : {"bootstrap", "wilson", "exact"}
        The kind for the plain rates, such as recall and precision; ``"exact"`` is Clopper and
        Pearson's. The other metrics' intervals are always from the bootstrap.
    confidence, n_resamples, random_state
        Of the intervals, as in `tune`.

    Returns
    -------
    Evaluation, JointEvaluation or TriageEvaluation
        The second for a multiclass or multilabel rule, and the third for a triage rule.

    References
    ----------
    Rubin (1981). The Bayesian bootstrap. The Annals of Statistics 9(1), 130–134.

    DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
    receiver operating characteristic curves. Biometrics 44(3), 837–845.

    Newcombe (1998). Interval estimation for the difference between independent proportions.
    Statistics in Medicine 17(8), 873–890.

    Examples
    --------
    >>> import phicut
    >>> rule = phicut.optimize([0, 0, 1, 1], [1, 2, 4, 5]).rule
    >>> evaluate(rule, [0, 1, 1, 0], [2.5, 2.8, 6, 0]).metrics["recall"]
    0.5
    """
    columns, options = Columns.among(locals()), Options.among(locals())
    if not isinstance(rule, Rule):
        raise InputError(
            f"evaluate takes a rule first, not {excerpt(rule)}. Pass result.rule, or write a cut "
            "as ThresholdRule(0.205)."
        )
    labels = _remembered("y_true", rule._needs.labels, data) if y_true is None else y_true
    scores = _remembered("y_score", rule._needs.scores, data) if y_score is None else y_score
    return evaluate_columns(
        rule, columns._replace(labels=labels, scores=scores), data, options, costs
    )


def _remembered(argument: str, names: Sequence[str | None] | None, data: Any) -> Any:
    if data is None:
        raise InputError(f"Give {argument}, or data= with the columns that the rule remembers.")
    if names is None or None in names:
        raise InputError(f"This rule remembers no column for {argument}. Name it.")
    return names[0] if len(names) == 1 else list(names)


def evaluate_columns(
    rule: Rule, columns: Columns, data: Any, options: Options, costs: Any = None
) -> Evaluation | JointEvaluation | TriageEvaluation:
    """`evaluate`, for a caller that holds its options already."""
    if costs is not None or rule._costs:
        from phicut._costs.evaluation import evaluate_costs

        return evaluate_costs(rule, columns, costs, data, options)
    options.check(rule._task)
    if rule._segments is not None:
        return _segmented(rule, columns, data, options)
    return _BY_TASK[rule._task](rule, columns, data, options)


def evaluate_written(
    rule: ThresholdRule,
    negative: Label,
    columns: Columns,
    data: Any,
    options: Options,
    costs: Any = None,
) -> Evaluation:
    """For a rule that takes its labels from the rows, except a ``negative`` that is given."""
    if costs is not None:
        from phicut._costs.evaluation import evaluate_costs

        return evaluate_costs(rule, columns, costs, data, options, written=True, negative=negative)
    options.check(rule._task)
    sample = make_sample(columns, options, data, Focus(threshold=rule.threshold), rule)
    sample = with_checked_scale(rule, sample)
    sample = _naming_the_absent(sample, rule.negative if negative is None else negative)
    named = replace(sample.rule_template, threshold=rule.threshold, direction=rule.direction)
    return evaluate_sample(
        named if negative is None else replace(named, negative=negative), sample, options
    )


def _binary(rule: Any, columns: Columns, data: Any, options: Options) -> Evaluation:
    if len(rule._needs.subjects) > 1 and is_matrix(columns.scores, data):
        rows = _read_matrix(rule, columns, data)
        matrix = classed(rows, options.design, rule.classes, tuning=False)
        sample = as_one_score(rule, with_checked_scales(rule, matrix))
    else:
        sample = make_sample(
            columns,
            replace(options, pos_label=rule.positive),
            data,
            Focus(threshold=rule.threshold),
            rule,
        )
        sample = with_checked_scale(rule, sample)
    _check_spelling(sample)
    return evaluate_sample(rule, _naming_the_absent(sample, rule.negative), options)


def _segmented(rule: Any, columns: Columns, data: Any, options: Options) -> Evaluation:
    from phicut._segments.evaluation import evaluate_by_segment

    if columns.by is None:
        if data is None:
            raise InputError(Message("This rule needs each row's segment. Give {by}."))
        columns = columns.adding(by=rule._with_segments(None).segment_column)
    sample = with_checked_scale(
        rule, make_sample(columns, replace(options, pos_label=rule.positive), data, None, rule)
    )
    _check_spelling(sample)
    return evaluate_by_segment(rule, _naming_the_absent(sample, rule.negative), options)


def _triage(rule: Any, columns: Columns, data: Any, options: Options) -> TriageEvaluation:
    sample = make_sample(
        columns, replace(options, pos_label=rule.positive), data, Focus(threshold=rule.high), rule
    )
    sample = with_checked_scale(rule, sample)
    _check_spelling(sample)
    return evaluate_zones(rule, _naming_the_absent(sample, rule.negative), options)


def _check_spelling(sample: Sample) -> None:
    """Rows of one class are negatives if they are not positives, unless that is only a spelling."""
    found, positive = sample.rule_template.negative, sample.rule_template.positive
    if not sample.source.survey.rows[1].any() and loose_key(found) == loose_key(positive):
        raise InputError(
            f"Every row is {found!r}, and the rule's positive class is {positive!r}. The two must "
            "be spelled alike."
        )


def _naming_the_absent(sample: Sample, negative: Label) -> Sample:
    if sample.source.survey.rows[0].any() or negative == sample.rule_template.positive:
        return sample
    return replace(sample, rule_template=replace(sample.rule_template, negative=negative))


def _multiclass(rule: Rule, columns: Columns, data: Any, options: Options) -> JointEvaluation:
    rows = _read_matrix(rule, columns, data)
    matrix = classed(rows, options.design, rule._outputs[0].outcomes, tuning=False)
    return _joint(rule, matrix, lambda rows: JointProblem.of_classes(rows, options))


def _multilabel(
    rule: MultilabelRule, columns: Columns, data: Any, options: Options
) -> JointEvaluation:
    names = list(rule._needs.subjects)
    if set(names) <= set(names_of(columns.labels) or ()):
        columns = columns._replace(labels=column_of(columns.labels, names))
    rows = _read_matrix(rule, columns, data)
    matrix = labelled(rows, options.design, rule)
    cuts = tuple(map(ThresholdRule._exact_for, rule.rules, rows.origin.dtypes))
    exact = replace(rule, rules=cuts or rule.rules)
    seen = _joint(exact, matrix, lambda rows: JointProblem.of_labels(rows, names, options))
    parts = seen.segments and Frozen({v: replace(s, rule=rule) for v, s in seen.segments.items()})
    return replace(seen, rule=rule, segments=parts)


def _joint(
    rule: Rule,
    matrix: Matrix,
    problem: Callable[[Matrix], JointProblem],
) -> JointEvaluation:
    whole, parts = problem(with_checked_scales(rule, matrix)), None
    if "by" in matrix.extra_columns:
        segments = rows_by_segment(matrix.extra_columns["by"])
        parts = {value: problem(matrix.of_rows(rows)) for value, rows in segments.items()}
    return evaluate_problem(rule, whole, parts)


def _read_matrix(rule: Rule, columns: Columns, data: Any) -> Rows:
    size = len(rule._needs.subjects)
    if not is_matrix(columns.scores, data) or (data is not None and len(columns.scores) != size):
        raise InputError(f"This rule takes {size} scores a row. Give a column for each.")
    if data is not None:
        columns = columns._replace(scores=rule._needs.in_order(columns.scores))
    return read_rows(columns, data, rule=rule)


_BY_TASK: dict[str, Callable[..., Evaluation | JointEvaluation | TriageEvaluation]] = {
    "binary": _binary,
    "multiclass": _multiclass,
    "multilabel": _multilabel,
    "triage": _triage,
}
