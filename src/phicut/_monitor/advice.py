"""What to do about a rule with one output, and what to beware of."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from phicut._errors import counted, listed
from phicut._labels import Label
from phicut._monitor.histograms import Histogram
from phicut._monitor.periods import Watcher
from phicut._monitor.result import Monitoring, Period
from phicut._monitor.shift import worst
from phicut._results.base import Frozen
from phicut._results.gates import unchecked

_FEW = 30  # rows of a class in the reference, whose rates are then known to about 0.18
_ENOUGH = 100  # fresh rows of the rarest class, which give its recall to within 0.1
# A rule that was tuned to its limit has about an even chance of meeting it, and must not fail.
_UNLIKELY = 0.25
_MOST_OUTSIDE = 0.25
_SURE_TO_GAIN = 0.9  # the chance of a gain at which a change is advised
_WORTH_A_CHANGE = 0.01  # of the metric's size


def judged(
    watcher: Watcher, counts: Mapping[Label, Histogram], names: Sequence[Label]
) -> Monitoring:
    rule, options, reference = watcher.rule, watcher.options, watcher.reference
    pooled = functools.reduce(Histogram.merged, counts.values())
    periods = tuple(watcher.period(name, counts.get(name)) for name in names)
    drifted = any(period.status == "drift" for period in periods)
    whole = watcher.period(None, pooled, drifted=drifted)
    status = worst([whole.status, *(period.status for period in periods)])
    # One period may break a constraint by chance, so it must do so beyond doubt.
    doubt = (1 - options.confidence) / max(len(periods), 1)
    failing = [
        text
        for text, chance in whole.chances.items()
        if chance < _UNLIKELY or any(period.chances[text] < doubt for period in periods)
    ]
    since, suggested, suggestion = _since(periods, doubt), None, None
    moved = whole.status not in ("stable", None) or any(
        whole.chances[t] < _UNLIKELY for t in failing
    )
    # Nothing is known of the risks of scores that the reference never reached.
    comparable = whole.n_outside <= _MOST_OUTSIDE * whole.n_rows
    if (moved or since) and comparable and rule._has_one_threshold:
        later = [counts[p.period] for p in periods[since:] if p.period is not None and p.n_rows]
        recent = functools.reduce(Histogram.merged, later) if since else pooled
        suggestion = watcher.suggestion(recent, drifted=drifted)
    advice = "label" if failing else "keep"
    gain: dict[str, Any] = {}
    if suggestion is not None:
        suggested = rule._moved(suggestion.cut)
        point, draws = suggestion.gains[0], suggestion.gains[1:]
        gain = {
            "gain": float(point),
            "gain_interval": watcher.interval(point, draws),
            "suggested_flag_rate": suggestion.flag_rate,
            "suggested_since": periods[since]._name if since else None,
        }
        worth = point > _WORTH_A_CHANGE * abs(whole.estimate)
        if failing or (worth and (draws > 0).mean() >= _SURE_TO_GAIN):
            advice = "replace"
    belied = [period for period in periods if period._belied] or [whole] * whole._belied
    if status == "drift" or belied:
        advice = "label"
    rarest = min(
        max(whole.prevalences[c], p / 2) if comparable else p
        for c, p in zip(rule._classes, reference.prevalences, strict=True)
    )
    unknown = any(map(math.isnan, whole.chances.values()))
    unknown |= any(period._unscored for period in (whole, *periods))
    return Monitoring(
        **{**vars(whole), "status": status, **gain},
        rule=rule,
        metric=watcher.figures.metric,
        expected=Frozen(watcher.values(reference.table)),
        expected_decisions=watcher.decisions(reference.table),
        periods=periods,
        advice=advice,
        suggested=suggested,
        rows_to_label=int(float(f"{_ENOUGH / rarest:.2g}")) if advice == "label" else None,
        failing=tuple(failing),
        passed=not (status == "drift" or failing or unknown),
        constraints=tuple(constraint.text for constraint in watcher.figures.constraints),
        tolerance=float(watcher.tolerance),
        confidence=options.confidence,
        warnings=_warnings(watcher, whole, periods, belied),
        _whole_status=whole.status,
        _n_resamples=options.n_resamples,
    )


def _since(periods: Sequence[Period], doubt: float) -> int:
    """How many periods passed before the first that raised an alarm. They say little of today."""
    for at, period in enumerate(periods):
        broken = any(chance < doubt for chance in period.chances.values())
        if period.period is not None and (broken or period.status in ("prevalence", "drift")):
            return at
    return 0


def _warnings(
    watcher: Watcher, whole: Period, periods: Sequence[Period], belied: Sequence[Period]
) -> tuple[str, ...]:
    tally = watcher.reference.tally
    told = [unchecked(text, why, "by the labels") for text, why in whole._unchecked.items()]
    sizes = tally.mass.sum(axis=1) / tally.one_row.mean(axis=1)
    if few := [c for c, size in zip(watcher.rule._classes, sizes, strict=True) if size < _FEW]:
        told.append(
            f"The reference has fewer than {_FEW} rows whose class is {listed(few)}, so only a "
            "large change can be seen, and the estimates are rough. Give it more."
        )
    if whole.n_missing:
        others = [f"a value of {name!r}" for name in watcher.rule._needs.extra_columns.values()]
        needed = " or ".join(["a score", *others * bool(watcher.rule._costs)])
        told.append(
            f"Left out {counted(whole.n_missing, 'new row')} for want of {needed}. Find out why "
            "they lack it."
        )
    # By chance, about two rows in as many as the reference has lie beyond its ends.
    if whole.n_outside > 10 + whole.n_rows * 20 / sizes.sum():
        told.append(
            f"{counted(whole.n_outside, 'new row')} ({whole.n_outside / whole.n_rows:.1%}) have "
            "scores outside the reference's range, and were given the risk at its nearer end. "
            "Check that the model and the scale are the same."
        )
    if small := [period._name for period in periods or [whole] if period.status is None]:
        which = f"in {listed(small)}" if periods else "in all"
        told.append(f"There are too few new rows or groups {which} to give a status.")
    mixed = [period for period in (whole, *periods) if period.status == "prevalence"]
    if any(min(period.prevalences.values()) * period.n_rows < 1 for period in mixed):
        told.append(
            "The mixture that fits has no rows of some class. Either that class has all but gone, "
            "or the scores have shifted in a way that looks alike. Label some of the new rows."
        )
    if belied:
        where = f" in {listed(period._name for period in belied)}" if belied[0] is not whole else ""
        told.append(
            f"The labels contradict the estimate{where}. Either the link between the scores and "
            "the truth has changed, or the labelled rows are no random sample."
        )
    return tuple(told)
