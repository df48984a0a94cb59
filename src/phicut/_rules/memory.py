"""What a rule remembers of its tuning: the aim, and what it was expected to get."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, NamedTuple, Self

from phicut._errors import excerpt, listed
from phicut._files import plain
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._rules.entries import read_list, read_number, read_threshold, storable
from phicut.metrics._catalog import get
from phicut.metrics._constraints import COST_PER_ROW, parse_with_labels


class Expected(NamedTuple):
    """An estimate for new rows, and the ends of its interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True, repr=False)
class TunedFor:
    """What a rule was tuned for, and what it was expected to get. It is ``rule.tuned_for``.

    `evaluate` and `monitor` go by it unless they are told otherwise. It is saved with the rule.
    A copy that may decide differently, such as one from `dataclasses.replace`, has none.

    Attributes
    ----------
    metric : str
        Its name, with any parameters. It is ``"cost"`` for a `CostRule`, which holds its costs.
    constraints : tuple of str
    expected : mapping of str to (estimate, low, high)
        For the metric, those of the constraints and the main rates, by name. One label's or one
        segment's is under a name such as ``"recall[north]"``, a gap under ``"gap:recall"``, and
        those of a triage rule's cuts under ``"rule_out:recall"`` and ``"rule_in:recall"``. It is
        empty after `optimize`, or with ``n_resamples=0``.
    own_metric : bool
        Whether the metric was your own function, of which only the name is kept.
    guarantee, confidence, prevalence, average, step, horizon, censored
        As `tune` was given them. The confidence is also that of the intervals.
    rule_out, rule_in, max_undecided
        As `triage` was given them.
    follow_up : str or None
        The column of follow-up times, where that had a name.
    rows_digest : str or None
        Short hashes, by which `evaluate` and `monitor` recognise the rows that tuned the rule.

    Examples
    --------
    >>> import phicut
    >>> rule = phicut.optimize([0, 1, 0, 1], [1, 2, 3, 4], constraints="recall>=0.9").rule
    >>> rule.tuned_for
    TunedFor(metric='mcc', constraints=('recall>=0.9',))
    """

    metric: str
    constraints: tuple[str, ...] = ()
    _: KW_ONLY
    own_metric: bool = False
    guarantee: bool = False
    confidence: float = 0.95
    prevalence: float | None = None
    average: str | None = None
    step: float | None = None
    rule_out: tuple[str, ...] = ()
    rule_in: tuple[str, ...] = ()
    max_undecided: float | None = None
    horizon: float | str | None = None
    follow_up: str | None = None
    censored: tuple[Label, ...] = ()
    rows_digest: str | None = field(default=None, compare=False)
    expected: Mapping[str, Expected] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        vars(self).update(expected=Frozen(self.expected))

    def __repr__(self) -> str:
        shown = replace(self, rows_digest=None)._stated()
        stated = (f"{name}={value!r}" for name, value in shown.items())
        return f"TunedFor({', '.join(stated)})"

    def to_dict(self) -> dict[str, Any]:
        """Return it as strict JSON holds it, without the attributes that have their defaults."""
        entry: dict[str, Any] = plain(self._stated())
        if self.expected:
            entry["expected"] = plain(self.expected)
        return entry

    @classmethod
    def _from_dict(cls, entry: Any) -> Self:
        """Undo `to_dict`, and raise a ValueError for anything else."""
        if not isinstance(entry, dict) or "metric" not in entry:
            raise ValueError(f"its tuned_for is {excerpt(entry)}, which names no metric")
        if extra := entry.keys() - _READERS.keys():
            raise ValueError(f"its tuned_for has the unknown entry {listed(sorted(extra))}")
        found = cls(**{name: _READERS[name](value, name) for name, value in entry.items()})
        if not found.own_metric and found.metric.partition(":")[0] != COST_PER_ROW.name:
            get(found.metric)
        return found

    @property
    def _has_limits(self) -> bool:
        return bool(self.constraints) or self.max_undecided is not None

    def _stated(self) -> dict[str, Any]:
        own = (each for each in fields(self) if each.name != "expected")
        return {f.name: value for f in own if (value := getattr(self, f.name)) != f.default}

    def _without_promises(self) -> Self:
        """For a rule with the same aim that was neither tested nor estimated."""
        return replace(self, guarantee=False, expected={})


def _of_type(*kinds: type) -> Callable[[Any, str], Any]:
    def read(value: Any, what: str) -> Any:
        if type(value) not in kinds:
            raise ValueError(f"its {what} is {excerpt(value)}, which is of the wrong type")
        return value

    return read


def _share(value: Any, what: str) -> Any:
    may_be_zero = what == "max_undecided"
    if not 0 <= read_number(value, what) < 1 or not (value or may_be_zero):
        raise ValueError(f"its {what} is {value}, not between 0 and 1")
    return value


def _constraints(value: Any, what: str) -> tuple[str, ...]:
    return tuple(each.text for each in parse_with_labels(_of_type(list)(value, what)))


def _statuses(value: Any, what: str) -> tuple[Label, ...]:
    return tuple(map(storable, _of_type(list)(value, what)))


def _expected(value: Any, what: str) -> dict[str, Expected]:
    found = {}
    for name, three in _of_type(dict)(value, what).items():
        numbers = [read_threshold(n, f"expected {name}") for n in read_list(three, 3, "estimates")]
        if None in numbers or numbers[1] > numbers[2]:
            raise ValueError(f"its expected {name} is {three}, not an estimate and an interval")
        found[name] = Expected(*numbers)
    return found


_READERS: dict[str, Callable[[Any, str], Any]] = {
    **dict.fromkeys(("metric", "average", "follow_up", "rows_digest"), _of_type(str)),
    **dict.fromkeys(("own_metric", "guarantee"), _of_type(bool)),
    **dict.fromkeys(("confidence", "prevalence", "max_undecided"), _share),
    **dict.fromkeys(("constraints", "rule_out", "rule_in"), _constraints),
    "step": read_number,
    "horizon": _of_type(str, int, float),
    "censored": _statuses,
    "expected": _expected,
}
