"""Giving a rule that has just been chosen its `TunedFor`."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar

from phicut._data.request import Columns
from phicut._report.phrases import CLINICAL, too_small
from phicut._results.promises import UNDECIDED, constrained_figures, measured_figure
from phicut._rules.base import remembering
from phicut._rules.memory import Expected, TunedFor
from phicut._stats.options import Options
from phicut.metrics._catalog import Builtin

ResultT = TypeVar("ResultT")
_RATES = (*CLINICAL, "flag_rate")


def with_memory(result: ResultT, columns: Columns, options: Options) -> ResultT:
    """The result of any search, with a rule that remembers its aim and its estimates."""
    found: Any = result
    aim = _aim(found, columns, options)
    if getattr(found, "interval", None) is not None:
        aim = replace(aim, expected=_expected(found, aim))
    return replace(found, rule=remembering(found.rule, aim, found.rule._reference))  # type: ignore[no-any-return]


def rows_digest(result: Any) -> str | None:
    """By which the rows that gave this result are recognised, if they can be."""
    source = getattr(result, "_provenance", None)
    return str(source.digest) if source is not None and any(source.digest) else None


def follow_up_of(columns: Columns, options: Options) -> dict[str, Any]:
    """The attributes of `TunedFor` that say what the outcome is."""
    if (horizon := options.horizon) is None:
        return {}
    column, statuses = columns.extra_columns.get("follow_up"), options.censored or ()
    name = column if isinstance(column, str) else getattr(column, "name", None)
    return {
        "horizon": str(horizon) if horizon.unit else float(horizon),
        "follow_up": name if name and isinstance(name, str) else None,
        "censored": tuple(s for s in statuses if isinstance(s, str | int | float) and s == s),
    }


def _aim(result: Any, columns: Columns, options: Options) -> TunedFor:
    rule_out, rule_in = (tuple(getattr(result, side, ())) for side in ("rule_out", "rule_in"))
    prevalence = options.design.prevalence
    return TunedFor(
        result.metric,
        tuple(dict.fromkeys([*(options.constraints or ()), *rule_out, *rule_in])),
        own_metric=callable(options.metric)
        and not isinstance(options.metric, Builtin)
        and not result.rule._needs.costs,
        guarantee=options.guarantee,
        confidence=float(options.confidence),
        prevalence=None if prevalence is None else float(prevalence.share),
        average=getattr(result, "average", None),
        step=None if options.step is None else float(options.step),
        rule_out=rule_out,
        rule_in=rule_in,
        max_undecided=getattr(result, "max_undecided", None),
        rows_digest=rows_digest(result),
        **follow_up_of(columns, options),
    )


def _expected(result: Any, aim: TunedFor) -> dict[str, Expected]:
    figures: Mapping[str, Expected]
    if result.rule._task == "triage":
        figures = {
            aim.metric: measured_figure(result.reviewed, aim.metric),
            UNDECIDED: measured_figure(result.zones[UNDECIDED], "share"),
            **{f"rule_out:{n}": measured_figure(result.ruling_out, n) for n in _RATES},
            **{f"rule_in:{n}": measured_figure(result.ruling_in, n) for n in _RATES},
        }
    else:
        figures = {name: measured_figure(result, name) for name in (aim.metric, *_RATES)}
    hidden = too_small(getattr(result, "segments", None) or {})  # a rule is handed on
    limited = {f.name: f.figure for f in constrained_figures(result, aim) if not f.is_of(hidden)}
    return {
        name: figure
        for name, figure in {**figures, **limited}.items()
        if not any(map(math.isnan, figure))
    }
