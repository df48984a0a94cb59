"""Several labels' results as one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from phicut._errors import listed
from phicut._monitor.findings import Period
from phicut._monitor.result import Monitoring
from phicut._monitor.shift import worst
from phicut._results.base import Frozen
from phicut._rules.base import Rule
from phicut._rules.monitoring import with_parts
from phicut._stats.options import Options

_ADVICE = "keep", "replace", "label"  # from the least work to the most


def combine_labels(rule: Rule, found: Sequence[Monitoring], options: Options) -> Monitoring:
    """The worst of the labels' statuses and advice, and the mean of their figures."""
    names = [str(output.subject) for output in rule._outputs]
    labels = dict(zip(names, found, strict=True))
    advice = max((each.advice for each in found), key=_ADVICE.index)
    changed = [each.suggested if each.advice != "keep" else None for each in found]
    parts = [new or each.rule for new, each in zip(changed, found, strict=True)]
    gains = [each.gain if new else 0.0 for new, each in zip(changed, found, strict=True)]
    periods = zip(*(each.periods for each in found), strict=True)
    expected = {
        n: float(np.mean([e.expected.get(n, math.nan) for e in found])) for n in found[0].expected
    }
    return replace(
        found[0],
        **vars(_mean_period(names, found)),
        rule=rule,
        expected=Frozen(expected),
        expected_decisions=Frozen({}),
        periods=tuple(_mean_period(names, own) for own in periods),
        labels=Frozen(labels),
        advice=advice,
        suggested=with_parts(rule, parts) if any(changed) else None,
        gain=float(np.mean(np.array(gains, float))) if any(changed) else None,
        gain_interval=None,
        suggested_since=None,
        suggested_flag_rate=None,
        rows_to_label=max(each.rows_to_label or 0 for each in found) or None,
        failing=tuple(f"{text} for {name}" for name, e in labels.items() for text in e.failing),
        passed=all(each.passed for each in found),
        constraints=tuple(options.constraints or ()),
        warnings=_shared_warnings(labels),
        _whole_status=worst([each._whole_status for each in found]),
    )


def _shared_warnings(labels: Mapping[str, Monitoring]) -> tuple[str, ...]:
    """Each warning once, with the labels that it is for."""
    whose: dict[str, list[str]] = {}
    for name, each in labels.items():
        for warning in each.warnings:
            whose.setdefault(warning, []).append(name)
    return tuple(f"For {listed(names)}: {warning}" for warning, names in whose.items())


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
    found |= {field: means(each(field)) for field in ("estimates", "intervals", "observed_metrics")}
    return Period(
        period=parts[0].period,
        status=worst(each("status")),
        chances=Frozen({f"{t} for {n}": c for n, p in by_label for t, c in p.chances.items()}),
        prevalences=Frozen({name: part.prevalence for name, part in by_label}),
        **found,
    )
