"""Several labels' results as one."""

import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._errors import listed
from phicut._frozen import Frozen
from phicut._messages import Message
from phicut._monitor.aim import MonitoredAim
from phicut._monitor.findings import Period, worst
from phicut._monitor.result import Monitoring
from phicut._rules.base import Rule, remembering

_ADVICE = "keep", "replace", "label"  # from the least work to the most


def combine_labels(rule: Rule, found: Sequence[Monitoring], aim: MonitoredAim) -> Monitoring:
    """The worst of the labels' statuses and advice, and the mean of their figures."""
    names = [str(output.subject) for output in rule._outputs]
    labels = dict(zip(names, found, strict=True))
    advice = max((each.advice for each in found), key=_ADVICE.index)
    # A rule that mended only some labels would be advised while the others still fail.
    changed = any(each.suggested for each in found)
    changed = changed and all(each.suggested or not each.failing for each in found)
    gains = [each.gain if each.suggested else 0.0 for each in found]
    periods = zip(*(each.periods for each in found), strict=True)
    expected = {n: [each.expected.get(n, math.nan) for each in found] for n in found[0].expected}
    return replace(
        found[0],
        **vars(_mean_period(names, found)),
        rule=rule,
        expected=Frozen({name: float(np.mean(values)) for name, values in expected.items()}),
        expected_decisions=Frozen({}),
        periods=tuple(_mean_period(names, own) for own in periods),
        labels=Frozen(labels),
        advice="replace" if changed else advice,
        suggested=_suggested(rule, labels, aim) if changed else None,
        gain=float(np.mean(np.array(gains))) if changed and None not in gains else None,
        gain_interval=None,
        suggested_since=None,
        suggested_flag_rate=None,
        rows_to_label=max(each.rows_to_label or 0 for each in found) or None,
        failing=tuple(f"{text} for {name}" for name, e in labels.items() for text in e.failing),
        passed=all(each.passed for each in found),
        constraints=tuple(aim.options.constraints or ()),
        _aim=aim,
        _verdicts=tuple(v._replace(label=n) for n, e in labels.items() for v in e._verdicts),
        _mended=tuple(f"{text} for {name}" for name, e in labels.items() for text in e._mended),
        _suggested_by_labels=all(each._suggested_by_labels for each in found if each.suggested),
        warnings=_shared_warnings(labels),
        _whole_status=worst([each._whole_status for each in found]),
    )


def _suggested(rule: Any, labels: Mapping[str, Monitoring], aim: MonitoredAim) -> Any:
    """A label whose cut stays keeps what was expected of it, and its summary."""
    assert aim.tuned_for is not None
    expected: dict[str, Any] = {}
    summaries = list(rule._reference or [None] * len(labels))
    for at, (name, each) in enumerate(labels.items()):
        if each.suggested is None:
            own = aim.tuned_for.expected.items()
            expected |= {key: figure for key, figure in own if key.endswith(f"[{name}]")}
        else:
            own = each.suggested.tuned_for.expected.items()
            expected |= {f"{key}[{name}]": figure for key, figure in own}
            (summaries[at],) = each.suggested._reference or [None]
    parts = [remembering(each.suggested or each.rule, None, None) for each in labels.values()]
    tuned_for = replace(aim.tuned_for._without_promises(), expected=expected)
    return remembering(replace(rule, rules=tuple(parts)), tuned_for, tuple(summaries))


def _shared_warnings(labels: Mapping[str, Monitoring]) -> tuple[str, ...]:
    """Each warning once, with the labels that it is for."""
    whose: dict[str, list[str]] = {}
    for name, each in labels.items():
        for warning in each.warnings:
            whose.setdefault(warning, []).append(name)
    return tuple(Message("For {}: {}", listed(names), warning) for warning, names in whose.items())


def _mean_period(names: Sequence[str], parts: Sequence[Period]) -> Period:
    """Several labels' worst status, and their mean figures.

    The mean of their intervals' ends allows for any dependence between the labels.
    """

    def mean(values: Sequence[Any]) -> Any:
        known = [v for v in values if v is not None and not np.isnan(v).any()]
        found = np.mean(known, axis=0).tolist() if known else values[0]
        return tuple(found) if isinstance(found, list) else found

    def means(mappings: Sequence[Mapping[str, Any] | None]) -> Any:
        known = [each for each in mappings if each is not None]
        shared = [name for name in (known[0] if known else ()) if all(name in e for e in known)]
        return Frozen({name: mean([e[name] for e in known]) for name in shared}) if known else None

    def each(field: str) -> list[Any]:
        return [getattr(part, field) for part in parts]

    counts = "n_rows", "n_labelled", "n_missing", "n_outside"
    figures = "flag_rate", "prevalence", "estimate", "interval", "observed", "observed_interval"
    by_label = list(zip(names, parts, strict=True))
    found: dict[str, Any] = {field: max(each(field)) for field in counts}
    found |= {field: mean(each(field)) for field in figures}
    by_name = "estimates", "intervals", "observed_metrics", "observed_intervals"
    found |= {field: means(each(field)) for field in by_name}
    missed = [part for part in parts if part.aim_met is False]
    return Period(
        period=parts[0].period,
        aim_met=False if missed else all(each("aim_met")) or None,
        by_labels=any(part.by_labels for part in missed) if missed else all(each("by_labels")),
        status=worst(each("status")),
        _of_scores=worst(each("_of_scores")),
        _unmeasured=Frozen(dict(ChainMap(*each("_unmeasured")))),
        _only_flagged=any(each("_only_flagged")),
        chances=Frozen({f"{t} for {n}": c for n, p in by_label for t, c in p.chances.items()}),
        prevalences=Frozen({name: part.prevalence for name, part in by_label}),
        **found,
    )
