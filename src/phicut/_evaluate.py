"""`evaluate`: a fixed rule on fresh rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, overload

from numpy.typing import ArrayLike

from phicut._classes.evaluation import evaluate_classes, evaluate_labels
from phicut._classes.result import JointEvaluation
from phicut._data.judging import WrittenLabels
from phicut._data.overlooked import watched
from phicut._data.request import Columns, MeasuringKeywords
from phicut._errors import InputError, excerpt
from phicut._results import recalling
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import Rule
from phicut._rules.capacity import Capacity
from phicut._rules.costs import CostRule
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.needs import remembered
from phicut._rules.segments import SegmentRule
from phicut._rules.threshold import ThresholdRule
from phicut._rules.triage import TriageRule
from phicut._rules.written import WrittenRule
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut._threshold.evaluation import evaluate_binary
from phicut._threshold.result import Evaluation
from phicut._triage.evaluation import evaluate_zones
from phicut._triage.result import TriageEvaluation
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


class _EvaluateKeywords(MeasuringKeywords, total=False):
    by: Any
    top: int | None
    per: Any
    every: str | None
    guarantee: bool
    interval: str | None


@overload
def evaluate(
    rule: ThresholdRule | SegmentRule | CostRule | WrittenRule,
    y_true: Any = None,
    y_score: Any = None,
    **kw: Unpack[_EvaluateKeywords],
) -> Evaluation: ...
@overload
def evaluate(
    rule: MulticlassRule | MultilabelRule,
    y_true: Any = None,
    y_score: Any = None,
    **kw: Unpack[_EvaluateKeywords],
) -> JointEvaluation: ...
@overload
def evaluate(
    rule: TriageRule, y_true: Any = None, y_score: Any = None, **kw: Unpack[_EvaluateKeywords]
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
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: Any = None,
    censored: Any = None,
    by: Any = None,
    top: int | None = None,
    per: Any = None,
    every: str | None = None,
    average: str | None = None,
    constraints: ConstraintsLike = None,
    guarantee: bool = False,
    prevalence: PrevalenceLike = None,
    interval: str | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Evaluation | JointEvaluation | TriageEvaluation:
    """Measure a fixed rule on rows that played no part in choosing it.

    A rule that was tuned is measured by what it remembers in ``rule.tuned_for``, unless you say
    otherwise, and the result's ``promises`` set what was expected beside what it got.

    Parameters
    ----------
    rule : any kind of rule
        It knows its positive class. For a published one, see `parse_rule`.
    y_true, y_score
        As in `tune`. With ``data=``, each defaults to the columns that the rule remembers. A
        figure that the rows cannot measure is NaN, and no constraint on it passes.
    metric, sample_weight, weight_kind, groups, average, prevalence, data
        As in `tune`. The metric and the average default to the rule's own. So does the prevalence,
        unless you give ``constraints``.
    partial_labels, label_chance
        As in `tune`, where only some rows have a label.
    follow_up, horizon, censored
        As in `tune`. The event is the rule's positive class, unless ``censored`` names that.
        They default to the rule's own, and ``horizon="none"`` says that the labels are already
        every row's outcome.
    costs : mapping
        As in `tune`, for a `CostEvaluation`. A `CostRule` has its own costs, and finds their
        columns in ``data``. Any that is given here replaces its own, in deciding too.
    by : array-like of shape (n,), or a column's name
        Each row's segment, such as a sex or a site. Each gets its own figures, and the gaps
        between them are measured. A `SegmentRule` decides by it, and finds it in ``data``. For
        each row's patient or customer, use ``groups``.
    top : int
        Ignore the rule's cut, and measure what flagging at most so many rows gets, as its
        ``predict`` flags them. The intervals are for periods of these sizes. Weights, a
        prevalence, a guarantee and a binomial ``interval`` are refused.
    per : array-like of shape (n,), or a column's name
        Each row's period, or its date. Each period then gets ``top`` rows.
    every : {"day", "week", "month"}
        Cuts the dates of ``per`` into periods.
    constraints : str, sequence of str, or mapping
        Each is checked on all the rows together, or with ``by`` as ``each:`` or ``gap:`` says.
        ``passed`` says whether they all hold. With several labels, a mapping gives labels their
        own, as in `tune`. By default they are the rule's own, each of which fails only if it is
        broken and clearly worse than was expected. For none, give ``()``.
    guarantee : bool
        Pass only if the constraints are shown to hold on the population, by exact bounds. Where
        labels are partial or censored, a metric needs each side of the rule that it depends on to
        be labelled in full, or at one rate that ``label_chance`` gives.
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
    given = dict(locals(), capacity=Capacity.of(top, per, every))
    if not isinstance(rule, Rule):
        raise InputError(
            f"evaluate takes a rule first, not {excerpt(rule)}. Pass result.rule, or write a cut "
            "as ThresholdRule(0.205)."
        )
    by_name = data is not None
    outcome = recalling.recalled_follow_up(rule, follow_up, horizon, censored, by_name=by_name)
    given |= {name: own for name, own in outcome.items() if own is not None}
    columns, options = Columns.among(given), Options.among(given)
    labels = _remembered("y_true", rule._needs.labels, data) if y_true is None else y_true
    scores = _remembered("y_score", rule._needs.scores, data) if y_score is None else y_score
    columns = columns._replace(labels=labels, scores=scores)
    return evaluate_as_tuned(rule, columns, data, options, costs, own_limits=constraints is None)


def _remembered(argument: str, names: Sequence[str | None] | None, data: Any) -> Any:
    if data is None:
        raise InputError(f"Give {argument}, or data= with the columns that the rule remembers.")
    found = remembered(argument, names)
    return found[0] if len(found) == 1 else found


def evaluate_as_tuned(
    rule: Rule,
    columns: Columns,
    data: Any,
    options: Options,
    costs: Any = None,
    written: WrittenLabels | None = None,
    *,
    own_limits: bool,
) -> Evaluation | JointEvaluation | TriageEvaluation:
    """`evaluate_columns`, by the rule's own metric and, with ``own_limits``, its constraints."""
    data = watched(data, columns, options, rule)
    if (aim := recalling.applicable_aim(rule, options, costs)) is None:
        return evaluate_columns(rule, columns, data, options, costs, written)
    options, notes = recalling.with_remembered_metric(rule, options, costs)
    if own_limits:  # which mean what they did only at the prevalence that they were met at
        prevalence = aim.prevalence if options.prevalence is None else options.prevalence
        options = replace(options, constraints=aim.constraints, prevalence=prevalence)
    result = evaluate_columns(rule, columns, data, options, costs, written)
    result = recalling.with_promises(result, aim, judged=own_limits and not options.guarantee)
    if recalling.has_tuned(result._provenance.digest, rule):
        result = recalling.as_flattered(result)
    if options.guarantee:
        recalling.check_fresh_rows(result, "guarantee")
    return replace(result, warnings=(*notes, *result.warnings))


def evaluate_columns(
    rule: Rule,
    columns: Columns,
    data: Any,
    options: Options,
    costs: Any = None,
    written: WrittenLabels | None = None,
) -> Evaluation | JointEvaluation | TriageEvaluation:
    """`evaluate` by these options alone, whatever the rule remembers."""
    if options.capacity is not None:
        rule._ranking()  # which refuses a rule that has none
    match _task(rule, costs):
        case "costs":
            from phicut._costs.evaluation import evaluate_costs

            return evaluate_costs(rule, columns, data, options, costs, written)
        case "segments":
            from phicut._segments.evaluation import evaluate_by_segment

            return evaluate_by_segment(rule, columns, data, options)
        case "multiclass":
            return evaluate_classes(rule, columns, data, options)
        case "multilabel":
            return evaluate_labels(rule, columns, data, options)
        case "triage":
            return evaluate_zones(rule, columns, data, options, written)
    return evaluate_binary(rule, columns, data, options, written)


def _task(rule: Rule, costs: Any) -> str:
    if costs is not None or rule._needs.costs:
        return "costs"
    return "segments" if rule._cuts and rule._needs.categories else rule._task
