"""From the figures that a user expects to the shares of a confusion matrix."""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InfeasibleError, InputError, excerpt, is_number
from phicut._messages import Message
from phicut._report import phrases
from phicut.metrics._catalog import get, title_of
from phicut.metrics._constraints import Constraint
from phicut.metrics._counts import Counts, from_rates
from phicut.metrics._metric import Metric
from phicut.metrics._rates import RATES, hits_and_trials

_STARTS = 0.03, 0.4, 0.9
_ROUNDED = 0.005  # by which a third figure may differ from what two others imply
_BASIC = {"sensitivity": {"recall", "fnr"}, "specificity": {"specificity", "fpr"}}


def parse_expected(expect: Any) -> dict[Metric, float]:
    if not isinstance(expect, Mapping) or not expect:
        template = "{expect!s} must give each metric's value, as in {expect:{!r}}, not {}."
        raise InputError(Message(template, {"sensitivity": 0.9}, excerpt(expect)))
    expected: dict[Metric, float] = {}
    for name, value in expect.items():
        metric = get(name)
        low, high = metric.range
        if not (is_number(value) and math.isfinite(value) and low <= value <= high):
            raise InputError(
                f"The expected {name} must lie between {low:g} and {high:g}, not "
                f"{excerpt(value)}. Write a share as 0.8."
            )
        if metric in expected:
            raise InputError(f"{title_of(metric.name)} is expected twice. Give it once.")
        expected[metric] = float(value)
    return expected


def expected_shares(
    expected: Mapping[Metric, float], prevalence: float, needed: Iterable[Metric]
) -> Counts:
    """A table with these figures. Of several, any will do if the ``needed`` metrics vary alike."""
    tables = _tables_with(expected, prevalence)
    if not len(tables.tp):
        figures = " and ".join(f"{title_of(m.name)} {value:g}" for m, value in expected.items())
        raise InputError(
            f"No rule has {figures} at a prevalence of {phrases.percent(prevalence)}. Check them, "
            "or give only sensitivity and specificity."
        )
    for metric in needed:
        parts = np.array(hits_and_trials(metric.name, tables) if metric.name in RATES else tables)
        if (np.ptp(parts, axis=1) > 1e-3 * parts.max(axis=1) + 1e-5 * prevalence).any():
            raise _lacking(metric, {each.name for each in expected})
    # The middle one is least like a rule that gives every row one answer.
    middle = np.abs(tables.tp / prevalence - 0.5) + np.abs(tables.fp / (1 - prevalence) - 0.5)
    return Counts(*np.array(tables)[:, middle.argmin()])


def check_meets(shares: Counts, constraints: Iterable[Constraint]) -> None:
    for constraint in constraints:
        value = float(constraint.metric(*shares))
        if not constraint.side * (value - constraint.limit) > 1e-6 * abs(constraint.limit):
            raise InfeasibleError(
                f"No number of rows can show {constraint.text} for a rule that is expected to get "
                f"{phrases.figure(value)}. The expected value must clear the limit."
            )


def _lacking(metric: Metric, given: set[str]) -> InputError:
    own = [name for name, kin in _BASIC.items() if metric.name in kin]
    names = own or [name for name, kin in _BASIC.items() if not kin & given]
    template = "To plan for {}, give the expected {} too, as in {expect:{!r}}."
    example = dict.fromkeys(names, 0.9)
    return InputError(Message(template, title_of(metric.name), " and ".join(names), example))


def _tables_with(expected: Mapping[Metric, float], prevalence: float) -> Counts:
    """Those that are found from several starts."""
    from scipy.optimize import least_squares

    def misses(rates: Array) -> Array:
        shares = from_rates(rates[0], rates[1], prevalence)
        each = [(m(*shares) - value) / max(abs(value), 1) for m, value in expected.items()]
        return np.asarray(np.nan_to_num(each, nan=1).clip(-1e6, 1e6))

    exactly: Any = {"ftol": 1e-14, "xtol": 1e-14, "gtol": 1e-14, "method": "dogbox"}
    starts = itertools.product(_STARTS, repeat=2)
    fits = [least_squares(misses, start, bounds=(0, 1), **exactly) for start in starts]
    errors = np.array([np.abs(fit.fun).max() for fit in fits])
    allowed = min(errors.min() + 1e-6, _ROUNDED if len(expected) > 2 else 1e-6)
    tpr, fpr = np.array([fit.x for fit in fits])[errors <= allowed].T
    return from_rates(tpr, fpr, prevalence)
