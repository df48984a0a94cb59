"""The part of the page on which a reader moves one threshold."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from phicut._arrays import Array
from phicut._report import phrases
from phicut._report.axis import ScoreAxis
from phicut._report.parts import Explorer
from phicut._report.stops import Stops
from phicut._rules.threshold import spell
from phicut._stats.candidates import within_unit
from phicut._threshold import figures
from phicut.metrics._catalog import CATALOG, title_of
from phicut.metrics._counts import Counts, at_prevalence, pick
from phicut.metrics._rates import PREDICTIVE, hits_and_trials


def one_cut(result: Any, caution: str, step: float | None = None) -> Explorer:
    """Everything is worked out here; the page's script only shows one stop at a time."""
    profile = Stops.of_result(result)
    axis = ScoreAxis.of(profile)
    counts = at_prevalence(profile.counts, result.prevalence)
    names = phrases.headline_names(result.metric, result.constraints)
    values = [profile.values, *(CATALOG[name](*counts) for name in names[1:])]
    values = [where_defined(*each, counts) for each in zip(names, values, strict=True)]
    band = np.full((2, len(axis.places)), np.nan) if profile.band is None else profile.band
    band = np.where(np.isfinite(band).all(axis=0) & np.isfinite(values[0]), band, np.nan)
    heights = np.concatenate([[0], values[0], *band])
    heights = heights[np.isfinite(heights)]
    top = heights.max() if np.ptp(heights) else 1
    levels = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(heights.min(), top))

    def depth(heights: Any) -> Any:
        return 100 * (levels[-1] - heights) / np.ptp(levels)

    def points(places: Any, heights: Any) -> str:
        pairs = zip(places, depth(np.asarray(heights)), strict=True)
        return " ".join(f"{100 * x:.2f},{y:.2f}" for x, y in pairs if np.isfinite(y))

    def stop(edge: int, threshold: str) -> dict[str, Any]:
        return {
            "place": round(float(axis.places[edge]), 5),
            "threshold": threshold,
            "counts": [phrases.amount(count) for count in pick(profile.counts, edge)],
            "metrics": [phrases.figure(float(each[edge])) for each in values],
            "feasible": bool(profile.feasible[edge]),
        }

    bounds = 50 * (np.append(0, axis.places) + np.append(axis.places, 1))
    barred = bounds[np.diff(profile.feasible, prepend=True, append=True)].reshape(-1, 2)
    has_half = within_unit(profile.cells) and axis.scores[0] < 0.5 < axis.scores[-1]
    data = {
        "rule": result.rule,
        "caution": caution,
        "step": step and spell(step),
        "stops": [stop(edge, cut) for edge, cut in enumerate(spelled_cuts(profile.cuts))],
        "chosen": profile.chosen,
        "titles": [title_of(name) for name in names],
        "line": points(axis.places, values[0]),
        "band": points([*axis.places, *axis.places[::-1]], [*band[0], *band[1][::-1]]),
        "interval": phrases.interval_heading(result.confidence),
        "levels": [(f"{depth(level):.2f}", f"{level + 0.0:.6g}") for level in levels],
        "ticks": [(100 * float(axis.place(at)), text) for at, text in axis.ticks().items()],
        "barred": [(f"{start:.2f}", f"{end - start:.2f}") for start, end in barred],
        "half": 100 * float(axis.place(0.5)) if has_half else None,
        "across": axis.title(f"threshold on {result.rule._subject()}"),
    }
    return Explorer("_threshold/explorer.html", data, figures.threshold)


def spelled_cuts(cuts: Sequence[float | None]) -> list[str]:
    """Each stop's threshold. The first and the last part no rows, and have no number."""
    return [
        f"{'above' if at else 'below'} every score"
        if cut is None or math.isinf(cut)
        else spell(cut)
        for at, cut in enumerate(cuts)
    ]


def where_defined(name: str, values: Array, counts: Counts) -> Array:
    """A share of no rows counts as 0 in the search, but must not read as a finding."""
    if name not in PREDICTIVE:
        return values
    return np.where(hits_and_trials(name, counts)[1] > 0, values, np.nan)
