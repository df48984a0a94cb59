"""What the user asked for, checked once, and which task takes which option."""

import numbers
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, check_choice, check_share, excerpt, is_number, refuse_options
from phicut._label_sets import members_of, positive_class
from phicut._labels import Label, loose_key, native
from phicut._messages import Message, option
from phicut._rules.capacity import Capacity
from phicut._search.goal import DIRECTIONS, Goal
from phicut._search.steps import Step
from phicut._stats.binomial import INTERVALS
from phicut._stats.design import Prevalence, StudyDesign
from phicut._stats.horizon import Horizon
from phicut.metrics._constraints import (
    COST_PER_ROW,
    Constraint,
    ConstraintsLike,
    parse_constraints,
    parse_with_labels,
    texts_by_label,
)
from phicut.metrics._multiclass import binary_metric


@runtime_checkable
class EstimatedPrevalence(Protocol):
    """What `estimate_prevalence` returns."""

    @property
    def estimate(self) -> float: ...
    @property
    def interval(self) -> tuple[float, float]: ...
    @property
    def confidence(self) -> float: ...


PrevalenceLike = float | EstimatedPrevalence | None
Seed = int | np.random.Generator | np.random.RandomState | None

# Fewer have no tails to take an interval from; more only cost memory.
_RESAMPLES = range(20, 20_001)
_CHOICES = {
    "method": ("smooth", "bagged", "exact"),
    "direction": tuple(DIRECTIONS),
    "average": ("macro", "micro"),
    "interval": ("bootstrap", *INTERVALS),
}


# What a refusal calls each task, and the options that it takes.
_ALWAYS = {"metric", "method", "weight_kind", "confidence", "n_resamples", "random_state"}
_FOR_A_CUT = {"direction", "constraints", "pos_label"}
_OF_THE_LABELS = {"partial_labels", "horizon", "censored"}
_BINARY = _ALWAYS | _FOR_A_CUT | {"guarantee", "prevalence", "step", "interval", *_OF_THE_LABELS}
TASKS = {
    "binary": ("one score per row", _BINARY),
    "segments": (option("by"), _BINARY | {"average"}),
    "pair": ("one label per row", _BINARY | {"classes"}),
    "multiclass": ("more than two classes", _ALWAYS | {"classes", "direction"}),
    "multilabel": (
        "several labels",
        _ALWAYS | _FOR_A_CUT | {"guarantee", "average", "partial_labels"},
    ),
    "micro": (
        "the micro average",
        _ALWAYS | {"pos_label", "average", "direction", "partial_labels"},
    ),
    "indicators": ("a 0/1 matrix", _ALWAYS | {"direction", "constraints", "guarantee", "average"}),
    "costs": (option("costs"), _BINARY - {"metric", "step", "interval", "guarantee"}),
    "priced": (option("costs"), _BINARY - {"metric"}),
    "own costs": ("a rule that decides by costs", _BINARY - {"metric"}),
    "triage": ("a triage rule", _BINARY - {"step"}),
    "monitor": ("monitor", _ALWAYS - {"method"} | {"constraints"}),
    "calibrated": ("calibrated scores and no labels", {"metric", "classes"}),
}
_OF_LABELS = "multilabel", "micro", "indicators"
_METHODS_LACKED = {"multiclass": ["smooth"], "segments": ["bagged"], "costs": ["bagged", "exact"]}


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """The keywords that are not data. Each entry point sets those that it has.

    One that was not given is None, so that one that was can be honoured or refused.
    """

    metric: Any = None
    method: str | None = None
    direction: str | None = None
    constraints: ConstraintsLike = ()
    guarantee: bool = False
    prevalence: PrevalenceLike = None
    pos_label: Label = None
    classes: Any = None
    average: str | None = None
    weight_kind: str = "importance"
    confidence: float = 0.95
    n_resamples: int = 1000
    random_state: Seed = 0
    step: float | None = None
    interval: str | None = None
    partial_labels: bool = False
    horizon: Any = None  # which becomes a `Horizon`
    censored: Any = None  # the statuses that mean censoring, which become a tuple
    capacity: Capacity | None = None  # which `evaluate` measures in place of the rule's cut
    _uncensored: bool = False  # whether horizon="none" said that each label is an outcome
    _keys: tuple[str, ...] = ()  # of a mapping of constraints, since some may have none
    _remedies: frozenset[str] = frozenset()  # what the caller offers for a missing label

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)
        check_choice("weight kind", self.weight_kind, ("importance", "frequency"))
        check_share("confidence", self.confidence)
        _check_resampling(self.n_resamples, self.random_state)
        if (step := self.step) is not None and not (is_number(step) and 1e-150 < step < 1e150):
            template = "{step!s} must be a number above 0, such as 0.01, not {}."
            raise InputError(Message(template, excerpt(step)))
        if isinstance(self.constraints, Mapping):
            vars(self).update(_keys=tuple(map(str, self.constraints)))
        texts = tuple(constraint.text for constraint in parse_with_labels(self.constraints))
        vars(self).update(constraints=texts, guarantee=bool(self.guarantee))
        vars(self).update(pos_label=positive_class(self.pos_label))
        if isinstance(self.horizon, str) and self.horizon == "none":
            vars(self).update(horizon=None, _uncensored=True)
        if self.horizon is not None:
            vars(self).update(horizon=Horizon.of(self.horizon))
        if self.censored is not None:
            vars(self).update(censored=_statuses(self.censored, self.pos_label))

    @classmethod
    def among(cls, named: Mapping[str, Any]) -> Self:
        """The options among a function's arguments, or an estimator's parameters."""
        own = {name: named[name] for name in cls.__dataclass_fields__ if name in named}
        offered = frozenset(named) & {"partial_labels", "follow_up"}
        return cls(**own, _remedies=offered)

    def offering(self, remedy: str) -> Self:
        """With one more remedy that an error for a missing label may name."""
        return replace(self, _remedies=self._remedies | {remedy})

    def keywords(self, *left_out: str) -> dict[str, Any]:
        left_out += "capacity", "_uncensored", "_keys", "_remedies"
        names = (f.name for f in fields(self) if f.name not in left_out)
        return {name: getattr(self, name) for name in names}

    def check(self, task: str) -> None:
        """Refuse, by name, each option that was given and that the task does not take."""
        description, taken = TASKS[task]
        for constraint in self.on_cost:
            template = (
                "{} limits the cost per row, which only evaluate can check, and only with {costs} "
                "or a rule that has its own. For fixed prices, write them, as in 'cost:fp=1,fn=20'."
            )
            raise InputError(Message(template, constraint.text))
        if self.capacity is not None:  # exact bounds need a cut that the rows did not choose
            binomial = self.interval in INTERVALS
            refuse_options(option("top"), guarantee=self.guarantee, interval=binomial)
            refuse_options(option("top"), prevalence=self.prevalence)
        if self.interval == "bootstrap":
            taken = taken | {"interval"}  # every task has that kind, and only some have others
        for name, value in self.keywords(*taken).items():
            default = getattr(Options, name)
            given = value is not None if default is None else value != default
            refuse_options(description, **{name: bool(given)})
        if self._keys and not self.constraints and task not in _OF_LABELS:
            template = (
                "{constraints!s} names the label {!r}, but here there are not several labels."
            )
            raise InputError(Message(template + " Leave it out.", self._keys[0]))

    def check_tuning(self, task: str) -> None:
        """`check`, and what only choosing a rule adds to it."""
        self.check(task)
        if self.average == "micro" and task != "segments":
            self.check("micro")
        if self.method in _METHODS_LACKED.get(task, ()):
            template = "{method:{!r}} cannot be used with {}. Leave it out."
            raise InputError(Message(template, self.method, TASKS[task][0]))
        if self.method == "bagged" and not self.n_resamples and task != "multiclass":
            template = "{method:'bagged'} needs resamples. Leave it out, or {n_resamples:0}."
            raise InputError(Message(template))

    @cached_property
    def goal(self) -> Goal:
        """What the search for one threshold is after."""
        limits, share = parse_constraints(self.constraints), self._prevalence_share()
        for constraint in self.scoped("each", "gap"):
            template = "{} is about segments. It needs {by}, one score per row and no costs."
            raise InputError(Message(template, constraint.text))
        return Goal(binary_metric(self.metric_used), DIRECTIONS[self.direction_used], limits, share)

    @property
    def on_cost(self) -> tuple[Constraint, ...]:
        """The constraints that the counts alone cannot check."""
        return tuple(c for c in parse_with_labels(self.constraints) if c.metric is COST_PER_ROW)

    def scoped(self, *scopes: str) -> tuple[Constraint, ...]:
        parsed = parse_with_labels(self.constraints)
        return tuple(c for scope in scopes for c in parsed if c.scope == scope)

    def binding(self, *scopes: str) -> Self:
        """With only the constraints of these scopes, as plain ones."""
        return replace(self, constraints=[c.plain_text for c in self.scoped(*scopes)])

    def for_labels(self, names: Sequence[str]) -> list[Self]:
        """The options of each of several labels, with only the constraints that bind it."""
        if self.guarantee and not self.constraints:
            raise InputError(Message("{guarantee:True} needs a constraint, such as 'recall>=0.9'."))
        for key in self._keys:
            check_choice("label", key, names)
        texts = texts_by_label(self.constraints, names)
        return [
            replace(self, constraints=texts[name], guarantee=self.guarantee and bool(texts[name]))
            for name in names
        ]

    @cached_property
    def design(self) -> StudyDesign:
        """What the options say of the study design. The rows add their weights and groups."""
        share, estimated = self._prevalence_share(), self.estimated_prevalence
        in_field = None if share is None else Prevalence(share)
        if share is not None and estimated is not None:
            in_field = Prevalence.estimated(share, estimated.interval, estimated.confidence)
        return StudyDesign(
            self.weight_kind,
            in_field,
            partial_labels=self.partial_labels,
            horizon=self.horizon,
            guarantee=self.guarantee,
        )

    @cached_property
    def estimated_prevalence(self) -> EstimatedPrevalence | None:
        given = self.prevalence
        return given if given is not None and isinstance(given, EstimatedPrevalence) else None

    @property
    def metric_used(self) -> Any:
        return "mcc" if self.metric is None else self.metric

    @property
    def method_used(self) -> str:
        return self.method or "smooth"

    @property
    def direction_used(self) -> str:
        return self.direction or "higher"

    def step_for(self, dtype: np.dtype[Any]) -> Step | None:
        return None if self.step is None else Step(self.step, dtype)

    def generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)

    def span(self, draws: Array) -> Array:
        """The central share of the draws along their first axis, as its two ends."""
        tail = (1 - self.confidence) / 2
        ordered = np.sort(draws, axis=0)  # quicker than a quantile's partitions, and NaN goes last
        last = np.maximum(len(draws) - 1 - np.isnan(draws).sum(axis=0), 0)
        places = np.multiply.outer([tail, 1 - tail], last)
        below = places.astype(np.intp)
        low, high = (
            np.take_along_axis(ordered, at, 0) for at in (below, np.minimum(below + 1, last))
        )
        with np.errstate(invalid="ignore"):
            return np.asarray(low + (places - below) * (high - low))

    def span_holding(self, draws: Array, estimate: Any) -> tuple[float, float]:
        """`span`, widened if the estimate lies outside it."""
        low, high = self.span(draws)
        return float(np.fmin(low, estimate)), float(np.fmax(high, estimate))

    def _prevalence_share(self) -> float | None:
        estimated = self.estimated_prevalence
        if estimated is None:
            return None if self.prevalence is None else check_share("prevalence", self.prevalence)
        if not 0 < estimated.estimate < 1:
            low, high = estimated.interval
            raise InputError(
                f"The estimated prevalence is {estimated.estimate:g}, which leaves one class. "
                f"Give a number instead: the scores allow {low:.3g} to {high:.3g}."
            )
        return float(estimated.estimate)


def _statuses(given: Any, event: Label) -> tuple[Label, ...]:
    several = isinstance(given, Iterable) and not isinstance(given, str)
    statuses = tuple(map(native, given if several else [given]))
    if not statuses or not all(isinstance(status, Hashable) for status in statuses):
        template = "{censored!s} must be a status or a list of them, not {}."
        raise InputError(Message(template, excerpt(given)))
    if {*map(loose_key, members_of(event))} & {*map(loose_key, statuses)}:
        template = "{} cannot be both the event ({pos_label}) and censoring ({censored}). Give one."
        raise InputError(Message(template, excerpt(event)))
    return statuses


def _check_resampling(count: object, seed: object) -> None:
    if not isinstance(count, numbers.Integral) or (count and int(count) not in _RESAMPLES):
        template = "{n_resamples!s} must be 0, or from {} to {:,}, not {}."
        raise InputError(Message(template, _RESAMPLES[0], _RESAMPLES[-1], excerpt(count)))
    stateful = isinstance(seed, np.random.Generator | np.random.RandomState | None)
    if not stateful and not (isinstance(seed, numbers.Integral) and int(seed) >= 0):
        template = "{random_state!s} must be a whole number from 0, not {}."
        raise InputError(Message(template, excerpt(seed)))
