"""`tune`: the rule to deploy."""

from typing import Any

from phicut._api.arguments import PrevalenceLike, as_estimated, make_goal, make_sample
from phicut._api.result import Frozen
from phicut._api.scoring import (
    as_reported,
    direction_warnings,
    every_metric,
    reported_metrics,
    size_warnings,
    value_at_half,
)
from phicut._api.tuning import InSample, Tuning
from phicut._errors import check_choice
from phicut._inputs.sample import Columns, Sample
from phicut._labels import Label
from phicut._report.profile import Profile
from phicut._search.goal import Goal
from phicut._tuning.binary import tune_threshold
from phicut._tuning.plan import Plan, Seed
from phicut._tuning.prevalence import Prevalence
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike

METHODS = ("bagged", "exact")


def tune(
    y_true: Any,
    y_score: Any,
    *,
    metric: MetricLike = "mcc",
    method: str = "bagged",
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    pos_label: Label = None,
    classes: Any = None,
    average: str | None = None,
    direction: str = "higher",
    constraints: ConstraintsLike = (),
    guarantee: bool = False,
    prevalence: PrevalenceLike = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Tuning:
    """Choose the rule to deploy, and estimate what it will get on new rows.

    The scores must come from a model that was not trained on these rows. The arguments not
    listed here are those of `optimize`.

    Parameters
    ----------
    method : {"bagged", "exact"}
        The centre of the best cuts of bootstrap samples, which does better on new rows, or
        the best cut of these rows.
    weight_kind : {"importance", "frequency"}
        Whether weights only say how much a row matters, or count identical rows.
    groups : array-like of shape (n,), or a column's name
        The patient or customer of each row. Whole groups are resampled.
    guarantee : bool
        Make the constraints hold on the population, together, with the stated confidence.
    confidence : float
        Of the intervals, and of the guarantee.
    n_resamples : int
        0 gives the exact cut, with no estimate or intervals.
    random_state : int, Generator or None
        The same input and integer give the same result.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sick = rng.random(2000) < 0.05
    >>> tuned = tune(sick, rng.normal(size=2000) + 2 * sick)
    >>> tuned.interval[0] < tuned.estimate < tuned.in_sample.value
    True
    """
    check_choice("method", method, METHODS)
    plan = Plan(confidence, weight_kind, n_resamples, random_state)
    goal = make_goal(metric, direction, constraints, prevalence)
    sample = make_sample(Columns(y_true, y_score, sample_weight, groups), pos_label, data)
    return tune_sample(sample, goal, plan, method, bool(guarantee), as_estimated(prevalence))


def tune_sample(
    sample: Sample,
    goal: Goal,
    plan: Plan,
    method: str,
    guarantee: bool,
    estimated: Prevalence | None,
) -> Tuning:
    warnings = direction_warnings(sample, goal)
    cut, threshold, sizes, doubt = tune_threshold(
        sample.source,
        sample.groups,
        goal,
        plan,
        bagged=method == "bagged",
        guarantee=guarantee,
        estimated=estimated,
    )
    warnings += size_warnings(sizes, sample) + getattr(estimated, "warnings", ())
    if doubt is not None and doubt.direction_share < plan.confidence:
        warnings += ("These rows do not settle whether higher or lower scores should be flagged.",)
    counts, name = as_reported(cut.counts, sample), goal.metric.name
    seen = every_metric(counts, goal)
    estimates = doubt and every_metric(doubt.belief.expected, goal)
    intervals = doubt and Frozen(doubt.belief.intervals(reported_metrics(goal), goal, plan))
    chances = doubt.belief.chances(goal) if doubt else {}
    return Tuning(
        rule=sample.rule(threshold, cut.direction),
        estimate=estimates[name] if estimates else None,
        interval=intervals[name] if intervals else None,
        threshold_interval=doubt.threshold_interval if doubt else None,
        estimates=estimates,
        intervals=intervals,
        in_sample=InSample(seen[name], counts, seen, value_at_half(sample, goal, cut.direction)),
        constraints=Frozen({c.text: chances.get(c.text) for c in goal.constraints}),
        metric=name,
        method=method if plan.n_resamples else "exact",
        confidence=plan.confidence,
        guarantee=guarantee,
        prevalence=goal.prevalence,
        warnings=warnings,
        _profile=Profile.of(cut, sample.source.dtype, goal, doubt.band if doubt else None),
    )
