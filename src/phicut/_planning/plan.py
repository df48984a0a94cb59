"""`plan`: how many rows a study needs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from phicut._data.reader import make_sample
from phicut._data.request import Columns
from phicut._data.sample import Sample
from phicut._errors import (
    InfeasibleError,
    InputError,
    check_share,
    excerpt,
    is_number,
    refuse_options,
)
from phicut._frozen import Frozen
from phicut._labels import Label
from phicut._messages import Message, option
from phicut._planning import fixed, sizing
from phicut._planning.expectation import check_meets, expected_shares, parse_expected
from phicut._planning.pilot import populations_of, tuned_width
from phicut._planning.result import Pilot, Plan
from phicut._results import cautions
from phicut._results.unknown import check_known
from phicut._stats.guarantee import Guarantee, check_bounded
from phicut._stats.options import Options, Seed
from phicut._stats.planning import MOST_PLANNED, USUAL_POWER, Simulation, UsefulCuts
from phicut._threshold import assumptions
from phicut.metrics._catalog import MetricLike
from phicut.metrics._constraints import ConstraintsLike
from phicut.metrics._counts import Counts
from phicut.metrics._rates import WITHIN_A_CLASS

# Studies of each size. They give a width to about 2%, and a power to about 0.01.
_FIXED_WIDTHS, _FIXED_POWERS, _TUNED_WIDTHS, _TUNED_POWERS = 100, 10_000, 25, 1000
_FEWEST_IN_A_PILOT = 10  # rows of each class


def plan(
    y_true: Any = None,
    y_score: Any = None,
    *,
    expect: Mapping[str, float] | None = None,
    prevalence: float | None = None,
    metric: MetricLike | None = None,
    width: float | None = None,
    constraints: ConstraintsLike = (),
    power: float | None = None,
    sample_weight: Any = None,
    weight_kind: str = "importance",
    groups: Any = None,
    partial_labels: bool = False,
    label_chance: Any = None,
    follow_up: Any = None,
    pos_label: Label = None,
    direction: str | None = None,
    confidence: float = 0.95,
    random_state: Seed = 0,
    data: Any = None,
) -> Plan:
    """Find how many random, labelled rows a study needs.

    Give ``expect`` and ``prevalence`` for a fixed rule that `evaluate` will measure, or a pilot's
    labels and scores for a cut that `tune` will choose. Then give ``width``, or ``constraints``.

    Parameters
    ----------
    y_true, y_score, pos_label, direction, data
        The pilot, as in `tune`. It needs 10 rows of each class.
    expect : mapping of str to float
        What the rule is expected to get, such as ``{"sensitivity": 0.9, "specificity": 0.8}``.
    prevalence : float
        With ``expect``, the share of positives in the study. With a pilot it is as in `tune`, and
        the study keeps the pilot's share.
    metric : str, Metric or callable
        The one whose interval is meant, or that will be tuned for. By default it is each one in
        ``expect`` or, with a pilot, MCC.
    width : float
        The whole width of the interval, from end to end. Half of all studies get a narrower one.
    constraints : str or sequence of str
        What ``guarantee=True`` is to show, all together. With a pilot and ``width``, they only
        limit the cut.
    power : float
        The chance of showing them, which is 0.8 by default. With a pilot, the rule must also be
        useful: it keeps two thirds of what the best allowed cut gains over flagging all or none.
    sample_weight, weight_kind, partial_labels, label_chance
        As in `tune`, for the pilot alone. Weights must be frequencies.
    groups, follow_up
        They are refused, since the plan is for independent rows whose outcomes are all known.
    confidence : float
        Of the interval, or of the guarantee.
    random_state : int, Generator or None
        The same input and integer give the same result.

    Returns
    -------
    Plan

    Raises
    ------
    InfeasibleError
        If no number of rows would do.

    Examples
    --------
    >>> needed = plan(expect={"sensitivity": 0.93}, prevalence=0.15, constraints="recall>=0.85")
    >>> needed.n_rows, needed.n_positives
    (715, 107)
    """
    options, columns = Options.among(locals()), Columns.among(locals())
    return plan_columns(columns, data, options, expect, width, power)


def plan_columns(
    columns: Columns, data: Any, options: Options, expect: Any, width: Any, power: Any
) -> Plan:
    """`plan`, for a caller that holds its options already."""
    options.check("binary")
    power = _checked_power(options, width, power)
    given = columns.by_role()
    for role in ("groups", "follow_up"):
        if role in given:
            template = (
                "{} cannot be used with plan, which is for independent rows whose outcomes are all "
                "known. Plan for one such row of each patient, and add those that will be lost."
            )
            raise InputError(Message(template, option(role)))
    if expect is None:
        if columns.labels is None or columns.scores is None:
            template = "Give {expect} and {prevalence}, or else a pilot's labels and scores."
            raise InputError(Message(template))
        return _from_pilot(make_sample(columns, options, data), options, width, power)
    if data is not None or given.keys() & {"labels", "scores"}:
        raise InputError(Message("Give either {expect} or a pilot's rows, not both."))
    refuse_options(
        option("expect"),
        sample_weight="weights" in given,
        label_chance=len(given) > 0,
        partial_labels=options.partial_labels,
        pos_label=options.pos_label is not None,
        direction=options.direction,
    )
    return _from_expectation(expect, options, width, power)


def _checked_power(options: Options, width: Any, power: Any) -> float | None:
    """None if the aim is a width."""
    if width is None:
        if not options.constraints:
            template = "Give {width} for an interval, or {constraints} for a guarantee."
            raise InputError(Message(template))
        check_bounded(options.goal)
        return USUAL_POWER if power is None else check_share("power", power)
    refuse_options(option("width"), power=power is not None)
    if not (is_number(width) and 0 < width < math.inf):
        template = "{width!s} must be a number above 0, such as 0.1, not {}."
        raise InputError(Message(template, excerpt(width)))
    return None


def _check_width(width: float, options: Options) -> None:
    low, high = options.goal.metric.range
    if width >= high - low:
        template = "{width!s} must be below {:g}, the metric's whole range. Give 0.1 for 10 points."
        raise InputError(Message(template, high - low))


def _from_expectation(expect: Any, options: Options, width: Any, power: float | None) -> Plan:
    expected, prevalence = parse_expected(expect), options.goal.prevalence
    if prevalence is None:
        raise InputError(Message("{expect!s} needs {prevalence}, the study's share of positives."))
    options, rng = replace(options, prevalence=None), options.generator()
    goal, exact = options.goal, False
    if power is None:
        refuse_options(Message("{expect!s} and {width!s}"), constraints=bool(goal.constraints))
        metrics = list(expected) if options.metric is None else [goal.metric]
        shares = expected_shares(expected, prevalence, metrics)
        widths = partial(fixed.interval_widths, shares, metrics, options, rng=rng)
        options = replace(options, metric=metrics[0])
        _check_width(width, options)
        found = sizing.for_width(lambda *size: float(widths(*size).max()), width, _FIXED_WIDTHS)
        if found:
            options = replace(options, metric=metrics[widths(found.rows, _FIXED_WIDTHS).argmax()])
    else:
        refuse_options(Message("{expect!s} and {constraints!s}"), metric=options.metric is not None)
        shares = expected_shares(expected, prevalence, (c.metric for c in goal.constraints))
        check_meets(shares, goal.constraints)
        exact = fixed.ExactPower.applies(goal.constraints)
        found = _fixed_power(shares, options, power, rng, exact=exact)
    if found is None:
        raise InfeasibleError(f"Even {MOST_PLANNED:,} rows would be too few. Ask for less.")
    by_name = Frozen({metric.name: value for metric, value in expected.items()})
    return _result(found, prevalence, options, power, expected=by_name, _exact=exact)


def _fixed_power(
    shares: Counts, options: Options, power: float, rng: np.random.Generator, *, exact: bool
) -> sizing.Sizing | None:
    if not exact:
        measure = partial(fixed.simulated_power, shares, options, rng=rng)
        return sizing.for_power(measure, power, _FIXED_POWERS)
    powers = fixed.ExactPower(shares, options)
    if (rows := powers.fewest_rows(power)) is None:
        return None
    sizes = sizing.sizes_around(rows)
    curve = dict(zip(sizes.tolist(), powers(sizes).tolist(), strict=True))
    return sizing.Sizing(rows, curve[rows], curve)


def _from_pilot(pilot: Sample, options: Options, width: Any, power: float | None) -> Plan:
    _check_pilot(pilot)
    warnings = pilot.notes + assumptions.check_direction(pilot, options)
    warnings += cautions.sample_warnings(pilot, options)
    options, rng = replace(options, partial_labels=False), options.generator()
    populations, goal = populations_of(pilot, _TUNED_POWERS, rng), options.goal
    if power is None:
        _check_width(width, options)
        _check_tunable(options)
        measure = partial(tuned_width, populations, options, rng=rng)
        found = sizing.for_width(measure, width, _TUNED_WIDTHS)
        why = "no study like it gives so narrow an interval. Ask for less, or relax a constraint"
    else:
        guarantee = Guarantee(goal, options.confidence, pilot.n_rows)
        simulation = Simulation([UsefulCuts(populations, goal)], guarantee.passes_in)
        found = sizing.for_power(partial(simulation.power, rng=rng), power, _TUNED_POWERS)
        why = (
            f"it does not make it {power:.0%} likely that a useful cut meets "
            f"{goal.constraints_text} with room to spare. Label a larger pilot, "
            "relax a constraint, or ask for less power"
        )
    if found is None:
        raise InfeasibleError(f"No number of rows can be planned from this pilot, since {why}.")
    share = float(pilot.masses[1] / pilot.masses.sum())
    size = round(pilot.masses.sum()) if pilot.label_counts is None else pilot.label_counts.labelled
    own = Pilot(size, goal.prevalence)
    return _result(found, share, options, power, warnings, expected=None, _pilot=own)


def _check_tunable(options: Options) -> None:
    """Flagging every row, or none, is perfect within one class, and needs no study."""
    if (name := options.goal.metric.name) in WITHIN_A_CLASS and not options.goal.constraints:
        template = (
            "A cut that is tuned for {} alone flags every row or none. Limit the other class's "
            "errors with {constraints}, or plan for a fixed cut with {expect} and {prevalence}."
        )
        raise InputError(Message(template, name))


def _check_pilot(pilot: Sample) -> None:
    if not pilot.design.as_given.counts_rows:
        template = (
            "A pilot's weights ({sample_weight}) must count rows, with {weight_kind:'frequency'}. "
            "If they undo unequal chances of a label, give all the rows with {label_chance}."
        )
        raise InputError(Message(template))
    check_known(pilot, "the size of a study")
    if pilot.sizes.min() < _FEWEST_IN_A_PILOT:
        template = (
            "A pilot needs {} rows of each class, and one class here is worth {:.0f}. Label more, "
            "or plan from {expect} and {prevalence}."
        )
        raise InputError(Message(template, _FEWEST_IN_A_PILOT, math.floor(pilot.sizes.min())))


def _result(
    found: sizing.Sizing,
    prevalence: float,
    options: Options,
    power: float | None,
    warnings: tuple[str, ...] = (),
    **own: Any,
) -> Plan:
    rarer = found.rows * min(prevalence, 1 - prevalence)
    if power is None and rarer < cautions.FEWEST_ROWS - 0.5:
        warnings += (
            f"With fewer than {cautions.FEWEST_ROWS} rows of a class, an interval may be too "
            "narrow to trust. Label enough rows for that many.",
        )
    measured = power is None or own["expected"] is None
    return Plan(
        n_rows=found.rows,
        n_positives=round(found.rows * prevalence),
        width=found.value if power is None else None,
        power=None if power is None else found.value,
        curve=Frozen(found.curve),
        metric=options.goal.metric.name if measured else None,
        constraints=tuple(constraint.text for constraint in options.goal.constraints),
        prevalence=prevalence,
        confidence=options.confidence,
        warnings=warnings,
        **own,
    )
