"""What `monitor` found in each period and in all, for the wording and the figures to show."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from phicut._frozen import Frozen
from phicut._labels import Label, segment_name
from phicut._monitor.aim import MonitoredAim
from phicut._results.base import Record
from phicut._rules.base import Rule
from phicut._rules.memory import Expected
from phicut._stats.intervals import Interval

WORSE = "worse"
_STATUSES = "stable", "prevalence", "drift", WORSE  # from the best to the worst
_FEW_MISSING = 30  # rows, too few to show that scoring has broken


def worst(statuses: Iterable[str | None]) -> str | None:
    return max(filter(None, statuses), key=_STATUSES.index, default=None)


class Verdict(NamedTuple):
    """How one part of the aim stands."""

    text: str  # the constraint, or else the figure's name
    figure: str
    is_constraint: bool
    broken: tuple[str, ...]  # the periods that break it, each by itself
    since: str | None  # the first of the latest periods, if they break it
    until: str | None  # the last of those, if later ones neither break it nor show a recovery
    got: Expected | None  # in those, or None if it holds now
    expected: float | None
    by_labels: bool
    label: str | None = None  # the one of several that it is for


def _empty_mapping() -> Any:
    return field(default_factory=lambda: Frozen({}))


@dataclass(frozen=True, eq=False, kw_only=True)
class Period(Record):
    """What became of the rule on the new rows of one period. A figure with no meaning is NaN.

    Attributes
    ----------
    period
        Its value. Dates are text, such as ``"2025-03"``, and a week is named by its Monday.
        None stands for the rows that have no period.
    aim_met : bool or None
        False if these rows clearly break a constraint, or get clearly less than was expected.
        None if the aim is unknown, or some of it cannot be judged on them.
    by_labels : bool
        Whether labels decided ``aim_met``. Otherwise it rests on the scores.
    status : {"stable", "prevalence", "drift", "worse"} or None
        Nothing that matters has changed; the scores are a new mixture of the same classes; they
        have changed in another way; or labels show that the aim is not met. It is None with fewer
        than 30 rows or 10 groups.
    n_rows, n_labelled, n_missing, n_outside : int
        The rows that were used, those of them that have a label, the rows that were left out for
        a missing value, and those whose score lies outside the reference's range.
    flag_rate : float
        The share of rows that the rule flags or, for a triage rule, rules in. It is counted.
    prevalence, estimate : float
        The share of positives and the metric, as estimated from the scores alone.
    interval : (float, float)
        For ``estimate``. It allows for the reference and the new rows both being samples.
    estimates, intervals : mapping
        The same for each figure, by its name.
    chances : mapping
        The chance that each constraint holds. If the labels can measure it, they decide it. It
        is NaN if nothing can.
    decisions, prevalences : mapping
        The share of rows that get each decision, and the estimated share of each class.
    observed, observed_interval, observed_metrics, observed_intervals
        What the labels show of all the rows: the metric, every figure, and their intervals. They
        are None with no labels, and NaN where a figure depends on rows that none can stand for.
        For a cost rule, ``"cost"`` and ``"saving"``, against flagging nothing, are per row.

    Examples
    --------
    >>> import phicut
    >>> y, scores = [0, 0, 0, 1] * 50, [1, 2, 3, 4] * 50
    >>> watch = phicut.monitor(phicut.ThresholdRule(4), y, scores, scores, period=[1, 2, 3, 3] * 50)
    >>> [(period.period, period.status) for period in watch.periods]
    [(1, 'drift'), (2, 'drift'), (3, 'drift')]
    """

    period: Label = None
    aim_met: bool | None = None
    by_labels: bool = False
    status: str | None = None
    n_rows: int = 0
    n_labelled: int = 0
    n_missing: int = 0
    n_outside: int = 0
    flag_rate: float = math.nan
    prevalence: float = math.nan
    estimate: float = math.nan
    interval: Interval = (math.nan, math.nan)
    estimates: Mapping[str, float] = _empty_mapping()
    intervals: Mapping[str, Interval] = _empty_mapping()
    chances: Mapping[str, float] = _empty_mapping()
    decisions: Mapping[Label, float] = _empty_mapping()
    prevalences: Mapping[Label, float] = _empty_mapping()
    observed: float | None = None
    observed_interval: Interval | None = None
    observed_metrics: Mapping[str, float] | None = None
    observed_intervals: Mapping[str, Interval] | None = None
    _of_scores: str | None = None  # the status that the scores alone give
    _unmeasured: Mapping[str, str] = _empty_mapping()  # why the labels do not give a figure
    _unchecked: Mapping[str, str] = _empty_mapping()  # why the labels cannot check a constraint
    _labels_contradict: bool = False  # whether they are too far from the estimates for chance
    _only_flagged: bool = False  # whether the rows that the rule passed seem to have been left out

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as strict JSON holds them: NaN is None, and infinity text."""
        found = super().to_dict()
        held = isinstance(found["period"], str | int | float | None)
        return found if held else found | {"period": self._name}

    @property
    def _name(self) -> str:
        return segment_name(self.period)

    @property
    def _unscored(self) -> bool:
        """Whether over a quarter of the rows were left out, so that the rest say little."""
        return self.n_missing >= _FEW_MISSING and 3 * self.n_missing > self.n_rows

    @property
    def _off_scale(self) -> bool:
        """Whether over a quarter of the scores lie where the reference says nothing of the risk."""
        return self._of_scores is not None and 4 * self.n_outside > self.n_rows


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Findings(Period):
    """The attributes of a `Monitoring`, which describes them."""

    rule: Rule
    metric: str
    expected: Mapping[str, float]
    expected_decisions: Mapping[Label, float]
    periods: tuple[Period, ...]
    labels: Mapping[str, "Findings"] | None = None
    advice: str
    suggested: Any
    gain: float | None = None
    gain_interval: Interval | None = None
    suggested_flag_rate: float | None = None
    suggested_since: str | None = None
    rows_to_label: int | None
    failing: tuple[str, ...]
    passed: bool
    constraints: tuple[str, ...]
    tolerance: float
    confidence: float
    warnings: tuple[str, ...]
    _aim: MonitoredAim
    _verdicts: tuple[Verdict, ...]
    _mended: tuple[str, ...] = ()  # by the suggested rule
    _suggested_by_labels: bool = False
    _whole_status: str | None  # of the rows taken together, which their estimates rest on
    _n_resamples: int

    @property
    def expected_flag_rate(self) -> float:
        return self.expected.get("flag_rate", math.nan)
