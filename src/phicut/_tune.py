"""`tune`: the rule to deploy."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Unpack, overload

from numpy.typing import ArrayLike

from phicut._classes.result import JointTuning
from phicut._data.matrix import classed, labelled
from phicut._data.overlooked import watched
from phicut._data.reader import make_sample, read_rows
from phicut._data.request import Columns, MeasuringKeywords, draw_in, is_matrix
from phicut._labels import Label
from phicut._results.remembering import with_memory
from phicut._search.focus import Focus
from phicut._segments.result import SegmentTuning
from phicut._stats.options import Options, PrevalenceLike, Seed
from phicut._threshold.result import Tuning
from phicut._threshold.tuning import tune_sample
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike


class _TuneKeywords(MeasuringKeywords, total=False):
    method: str | None
    pos_label: Label
    classes: Any
    direction: str | None
    guarantee: bool
    step: float | None


class _Series(Protocol):
    def to_frame(self) -> Any: ...


@overload
def tune(y_true: Any, y_score: Any, *, by: Any, **kw: Unpack[_TuneKeywords]) -> SegmentTuning: ...
@overload
def tune(
    y_true: Any, y_score: str | Sequence[float] | _Series, **kw: Unpack[_TuneKeywords]
) -> Tuning: ...
@overload
def tune(y_true: Any, y_score: Any, **kw: Unpack[_TuneKeywords]) -> Tuning | JointTuning: ...
def tune(
    y_true: Any,
    y_score: Any,
    *,
    metric: MetricLike | ArrayLike | None = None,
    costs: Mapping[str, Any] | None = None,
    method: str | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    horizon: Any = None,
    censored: Any = None,
    by: Any = None,
    pos_label: Label = None,
    classes: Any = None,
    average: str | None = None,
    direction: str | None = None,
    constraints: ConstraintsLike = (),
    guarantee: bool = False,
    prevalence: PrevalenceLike = None,
    step: float | None = None,
    confidence: float = 0.95,
    n_resamples: int = 1000,
    random_state: Seed = 0,
    data: Any = None,
) -> Tuning | JointTuning:
    """Choose the rule to deploy, and estimate what it will get on new rows.

    The scores must come from a model that was not trained on these rows.

    Parameters
    ----------
    y_true, y_score
        With a matrix of scores and one label per row, the rule is multiclass. With a 0/1 matrix
        of labels it is multilabel, and each label uses the rows that are labelled for it.
        With ``data=``, a matrix is a list of columns' names.
    metric : str, Metric, callable or matrix
        MCC by default. For several classes, also a cost matrix or a function of the confusion
        matrix. Each has a row for each true class.
    costs : mapping
        What each of ``"tp"``, ``"fp"``, ``"fn"`` and ``"tn"`` costs: a number, a column, or a
        column's name. It takes the place of ``metric``, and the result is a `CostTuning`.
    sample_weight : array-like of shape (n,), or a column's name
        A row of weight 0 is absent. With several labels it may have a column for each.
    pos_label, prevalence, data
        As in `optimize`.
    direction : {"higher", "lower", "auto"}
        As in `optimize`. If it is not given, higher scores are flagged, and a score that clearly
        runs the other way is an error.
    constraints : str, sequence of str, or mapping
        As in `optimize`. With several labels each binds every label, and a mapping such as
        ``{"toxic": "recall>=0.9"}`` gives labels their own.
    method : {"smooth", "bagged", "exact"}
        The best cut on a curve fitted from score to risk, which does best on new rows and is the
        default; the centre of the best cuts of bootstrap samples; or the best cut of these rows.
        For several classes, the local search shrunk toward argmax or, if exact, not. With several
        labels, smooth lets them share a curve.
    classes : sequence
        The class of each column of scores. By default, the one that its name identifies, as in
        ``p_mild``, or else the sorted labels.
    average : {"macro", "micro"}
        The mean of the labels' or the segments' own metrics, or the metric of their summed
        counts. The default is macro for labels, and micro for segments.
    weight_kind : {"importance", "frequency"}
        Whether weights only say how much a row matters, or count identical rows.
    groups : array-like of shape (n,), or a column's name
        The patient or customer of each row. Whole groups are resampled. For a sex or a site,
        use ``by``.
    partial_labels : bool
        Keep the rows whose label is missing, and assume that the score, with the segment, alone
        decided which have one. The figures are then estimates for all the rows. One that depends
        on a range of scores with no labels is NaN, and the cut stays out of that range.
    label_chance : array-like of shape (n,), or a column's name
        In place of ``partial_labels``, each row's known chance of a label, which may depend on
        anything. Give the rows that have no label too, since the flag rate counts them.
        It may be a `Sampling`, whose aim is used unless you give a metric, constraints or costs.
    follow_up : array-like of shape (n,), or a column's name
        Each row's time to its event or, if it is censored, to when it was last seen, as numbers
        or durations. ``y_true`` is then its status at that time, and ``pos_label`` is the event.
    horizon : float, duration or str
        The positive class is an event by this time. It is a number in the unit of ``follow_up``
        or, if that holds durations, a duration or text such as ``"1826 days"``. ``"none"`` says
        that no row is censored, though ``data`` has a column that looks like a follow-up.
    censored : label or list of labels
        The statuses that mean censoring. A third status is refused unless it is named here, since
        it may be a competing risk.
    by : array-like of shape (n,), or a column's name
        Each row's segment, such as a market, which gets a threshold of its own. The result is a
        `SegmentTuning`, and its method is smooth unless exact is asked for. A constraint binds
        all rows together, unless it is written ``"each:recall>=0.8"`` or ``"gap:recall<=0.05"``.
        For each row's patient or customer, use ``groups``.
    guarantee : bool
        Make the constraints hold on the population, together, with the stated confidence.
        With several labels, that is for all the labels together. With partial or censored labels,
        it needs a ``Sampling`` or the same ``label_chance`` on every row, unless it is only for
        the flag rate.
    step : float
        Cut only at multiples of this, such as an assay can report. The figures are for that cut.
    confidence : float
        Of the intervals, and of the guarantee.
    n_resamples : int
        0 gives no estimate or intervals.
    random_state : int, Generator or None
        The same input and integer give the same result.

    Returns
    -------
    Tuning or JointTuning
        The second for several labels, or for more than two classes.

    References
    ----------
    Boughorbel, Jarray and El-Anbari (2017). Optimal classifier for imbalanced data using
    Matthews Correlation Coefficient metric. PLoS ONE 12(6), e0177678.

    Breiman (1996). Bagging predictors. Machine Learning 24, 123–140.

    Rubin (1981). The Bayesian bootstrap. The Annals of Statistics 9(1), 130–134.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> sick = rng.random(2000) < 0.05
    >>> tuned = tune(sick, rng.normal(size=2000) + 2 * sick)
    >>> tuned.interval[0] < tuned.estimate < tuned.in_sample.value
    True
    """
    columns, options = Columns.among(locals()), Options.among(locals())
    if costs is None and (draw := draw_in(label_chance)) is not None:
        from phicut._sampling.aims import with_aim_of_sampling

        options = with_aim_of_sampling(options, draw)[0]
    return tune_columns(columns, data, options, costs)


def tune_columns(
    columns: Columns, data: Any, options: Options, costs: Any = None
) -> Tuning | JointTuning:
    """`tune`, for a caller that holds its options already. The data's shape sets the task."""
    data = watched(data, columns, options)
    return with_memory(_tuning(columns, data, options, costs), columns, options)


def _tuning(columns: Columns, data: Any, options: Options, costs: Any) -> Tuning | JointTuning:
    if columns.by is not None:
        from phicut._segments.tuning import tune_by_segment

        return tune_by_segment(columns, data, options, costs)
    if costs is not None:
        from phicut._costs.tuning import tune_costs

        return tune_costs(columns, costs, data, options)
    if not is_matrix(columns.scores, data):
        options.check_tuning("binary")
        sample = make_sample(columns, options, data, Focus(options.goal))
        return tune_sample(sample, options)
    from phicut._classes.pair import tune_pair
    from phicut._classes.tuning import tune_classes, tune_labels

    rows = read_rows(columns, data, options.pos_label, options=options)
    if len(rows.labels) > 1:
        options.check_tuning("multilabel")
        return tune_labels(labelled(rows, options.design), options)
    matrix = classed(rows, options.design, options.classes)
    if len(matrix.classes[0]) > 2:
        options.check_tuning("multiclass")
        return tune_classes(matrix, options)
    options.check_tuning("pair")
    return tune_pair(matrix, options)
