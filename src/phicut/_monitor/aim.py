"""The rule's aim, as conditions that some rows meet or clearly break."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from phicut._monitor.evidence import REVIEWED, Evidence
from phicut._monitor.metrics import BinaryMetrics
from phicut._rules.base import Rule
from phicut._rules.memory import Expected, TunedFor
from phicut._rules.monitoring import MonitoredOutput
from phicut._search.zones import CUT_OF
from phicut._stats.options import Options
from phicut.metrics._catalog import CATALOG, Builtin
from phicut.metrics._constraints import COST_PER_ROW, Constraint, parse_with_labels
from phicut.metrics._metric import Metric, sign
from phicut.metrics._multiclass import binary_metric
from phicut.metrics._rates import RATES

_SURE_OF_RECOVERY = 0.9
_PREFIXES = {"ruling_out": "rule_out", "ruling_in": "rule_in"}


@dataclass(frozen=True)
class Condition:
    """A limit on one figure. With an expectation, it is broken only if that is clearly missed."""

    limit: Constraint
    expected: Expected | None = None
    confidence: float = 0.95  # of the expected interval
    is_constraint: bool = True  # or else a floor a little under what was expected
    is_given: bool = False  # in this call

    @property
    def name(self) -> str:
        return self.limit.metric.name

    def is_met_by(self, evidence: Evidence) -> bool:
        """At the figure's own value, whatever its error."""
        return evidence.gives(self.name) and bool(self.limit.admits(evidence.values[self.name]))

    def chance(self, evidence: Evidence) -> float:
        """That the limit holds."""
        if not evidence.judges(self.name):
            return math.nan
        if self.name in evidence.draws:
            return float(self.limit.admits(evidence.draws[self.name]).mean())
        return self._chance_of_reaching(evidence, self.limit.limit)

    def is_broken(self, evidence: Evidence, level: float) -> bool:
        if not evidence.judges(self.name) or self.is_met_by(evidence):
            return False
        if self.expected is None:
            return self.chance(evidence) < level
        side = self.limit.side
        return evidence.chance_of_reaching(self.name, self.expected, side, self.confidence) < level

    def has_recovered(self, broken: Evidence, later: Evidence) -> bool:
        """Whether later rows are clearly nearer to the limit than to where the figure broke it."""
        if not later.judges(self.name):
            return False
        midway = (broken.values[self.name] + self.limit.limit) / 2
        return self._chance_of_reaching(later, midway) >= _SURE_OF_RECOVERY

    def _chance_of_reaching(self, evidence: Evidence, value: float) -> float:
        bar = Expected(value, value, value)
        return evidence.chance_of_reaching(self.name, bar, self.limit.side, self.confidence)


class MonitoredAim(NamedTuple):
    """What one output is judged by: what was given, and otherwise what the rule remembers."""

    tuned_for: TunedFor | None  # with any metric and constraints that were given in their place
    options: Options  # with the metric and the constraints that can be checked here
    has_metric: bool  # whether the metric was given or remembered, and can be worked out
    given_constraints: bool
    unchecked: tuple[str, ...] = ()  # remembered constraints that monitor cannot check
    moves_one_cut: bool = True  # whether moving each output's cut by itself can serve the aim

    @classmethod
    def of(cls, rule: Rule, options: Options, *, own_limits: bool) -> "MonitoredAim":
        """With ``own_limits``, no constraints were given, not even an empty list of them."""
        old = rule.tuned_for or (TunedFor(COST_PER_ROW.name) if rule._needs.costs else None)
        metric, given = options.metric, bool(options.constraints)
        if old is None and metric is None and not given:
            return cls(None, options, has_metric=False, given_constraints=False)
        aim = old or TunedFor("mcc")
        if metric is not None and rule._task != "multiclass":
            is_own = callable(metric) and not isinstance(metric, Builtin)
            aim = replace(aim, metric=binary_metric(metric).name, own_metric=is_own)
        elif metric is None and old is not None and not old.own_metric:
            metric = COST_PER_ROW if rule._needs.costs and old.metric == "cost" else old.metric
        if not own_limits:
            aim = replace(aim, constraints=tuple(options.constraints or ()), guarantee=False)
            aim = replace(aim, rule_out=(), rule_in=(), max_undecided=None)
        unchecked = _uncheckable(aim) if own_limits else ()
        checked = [text for text in aim.constraints if text not in unchecked]
        if own_limits:
            checked += _implied(aim)
        joint = rule._task == "multilabel" and aim.average == "micro"
        by_segment = bool(rule._needs.categories and (aim.step or aim.average == "macro"))
        options = replace(options, metric=metric, constraints=list(dict.fromkeys(checked)))
        return cls(aim, options, metric is not None, given, unchecked, not (joint or by_segment))

    @property
    def is_known(self) -> bool:
        return self.tuned_for is not None

    @property
    def is_cost(self) -> bool:
        return self.options.metric is COST_PER_ROW

    @property
    def lacks_function(self) -> bool:
        return self.tuned_for is not None and self.tuned_for.own_metric and not self.has_metric

    @property
    def allows_suggestions(self) -> bool:
        return self.is_known and self.moves_one_cut and not (self.lacks_function or self.unchecked)


def _uncheckable(tuned_for: TunedFor) -> tuple[str, ...]:
    """Those on segments, and those of a triage rule that would be read as about its other cut."""
    found = [c.text for c in parse_with_labels(tuned_for.constraints) if c.scope != "pooled"]
    for cut, prefix in _PREFIXES.items():
        own = parse_with_labels(getattr(tuned_for, prefix))
        found += [c.text for c in own if CUT_OF.get(c.metric.name) != cut]
    return tuple(found)


def _implied(tuned_for: TunedFor) -> list[str]:
    """A rate that keeps a limit in each segment keeps it in all of them together."""
    limits = parse_with_labels(tuned_for.constraints)
    return [
        c.text.partition(":")[2] for c in limits if c.scope == "each" and c.metric.name in RATES
    ]


def conditions_of(
    aim: MonitoredAim,
    output: MonitoredOutput,
    metrics: BinaryMetrics,
    reference: Evidence,
    tolerance: float,
) -> list[Condition]:
    """The constraints, then the metric, and last the precision of the reviewed rows."""

    def expecting(condition: Condition, name: str) -> Condition:
        if expected := remembered_figure(aim, output, name):
            assert aim.tuned_for is not None
            return replace(condition, expected=expected, confidence=aim.tuned_for.confidence)
        if reference.gives(name):
            expected = reference.figure(name)
        return replace(condition, expected=expected, confidence=reference.confidence)

    found = [Condition(limit, is_given=aim.given_constraints) for limit in metrics.constraints]
    if aim.tuned_for and aim.tuned_for.max_undecided is not None:
        most, undecided = aim.tuned_for.max_undecided, replace(COST_PER_ROW, name="undecided")
        found.append(Condition(Constraint(f"undecided<={most:g}", undecided, -1, most)))
    found = [each if each.is_given else expecting(each, each.name) for each in found]
    floors = [] if aim.lacks_function else [metrics.main_metric]
    if len(output.classes) == 2:
        floors.append(Metric(CATALOG["precision"].function, REVIEWED, range=(0, 1)))
    for metric in floors:
        condition = Condition(Constraint(metric.name, metric, sign(metric), 0), is_constraint=False)
        condition = expecting(condition, "precision" if metric.name == REVIEWED else metric.name)
        if condition.expected and math.isfinite(condition.expected.estimate):
            floor = _least_acceptable(metric, condition.expected.estimate, tolerance)
            found.append(replace(condition, limit=replace(condition.limit, limit=floor)))
    return found


def remembered_figure(aim: MonitoredAim, output: MonitoredOutput, name: str) -> Expected | None:
    """What the tuning expected of a figure, if that is the one that monitor has by this name."""
    tuned_for, subject = aim.tuned_for, output.output.subject
    if tuned_for is None:
        return None
    if subject is not None:
        name = f"{name}[{subject}]"
    elif output.task == "triage" and name in CUT_OF:
        name = f"{_PREFIXES[CUT_OF[name]]}:{name}"
    elif tuned_for.average == "macro" and name == tuned_for.metric:
        return None  # a mean over segments, which are taken together here
    return tuned_for.expected.get(name)


def _least_acceptable(metric: Metric, expected: float, tolerance: float) -> float:
    """A specificity of 0.99 has only 0.01 to lose before its mistakes double."""
    room = min(abs(end - expected) for end in (0, *metric.range))
    return expected - sign(metric) * tolerance * room
