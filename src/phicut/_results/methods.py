"""Sentences that results share, on what they assume and how they were made."""

from collections.abc import Iterable, Mapping
from typing import Any

from phicut._errors import counted
from phicut._files import plain
from phicut._labels import Label
from phicut._report import phrases
from phicut._results.provenance import Provenance
from phicut._rules.threshold import spell
from phicut.metrics._catalog import title_of

_HOW = {
    "exact": "an exact search of the cuts",
    "bagged": "bagging (the centre of the best cuts of bootstrap resamples)",
    "smooth": "a search of the cuts with each label replaced by its risk, as fitted by penalised "
    "logistic splines",
}


def assumptions(provenance: Provenance, prevalence: float | None = None) -> list[str]:
    """Those of every result that is measured on labelled rows."""
    mix = ", with each class as common"
    if prevalence is not None:
        mix = f", except that {phrases.percent(prevalence)} of them are positive"
    units = "rows" if provenance.groups is None else "groups"
    return [
        f"New rows come from the same population as these{mix}.",
        f"The {units} are independent, and the labels are right.",
        "The scores come from a model that was not trained on these rows.",
    ]


def rows(provenance: Provenance, positive: Label = None) -> list[str]:
    told = f"The analysis used {counted(provenance.rows, 'row')}"
    if provenance.groups is not None:
        told += f" in {counted(provenance.groups, 'group')}"
    if provenance.positives is not None:
        told += f", with {counted(provenance.positives, 'positive')} (class {positive})"
    excluded = "No row was excluded for a missing value."
    if provenance.dropped:
        excluded = f"It excluded {counted(provenance.dropped, 'further row')} with a missing value."
    weights = [f"Rows carried {provenance.weight_kind} weights."] if provenance.weight_kind else []
    return [
        *(provenance.model.methods() if provenance.model else ()),
        f"{told}.",
        excluded,
        *weights,
    ]


def entries(per_class: Mapping[Any, Any], provenance: Provenance, average: str | None) -> list[str]:
    """Where some of several labels are missing on some rows."""
    if average is None or provenance.weight_kind:
        return []
    sizes = [sum(figures.counts) for figures in per_class.values()]
    told = f"Each label used only the rows that had it: from {min(sizes):,} to {max(sizes):,}."
    return [told] if min(sizes) < provenance.rows else []


def chosen_cut(metric: str, method: str, step: float | None, whose: str = "The") -> str:
    how = _HOW[method]
    among = "" if step is None else f", among multiples of {spell(step)}"
    return f"{whose} threshold was chosen for the best {title_of(metric)} by {how}{among}."


def constraints(texts: Iterable[str], guarantee: bool, confidence: float) -> list[str]:
    if not (asked := " and ".join(texts)):
        return []
    where = "on these rows"
    if guarantee:
        where = f"on the population, with {phrases.percent(confidence)} confidence by exact bounds"
    return [f"The requirement was {asked} {where}."]


def prevalence(share: float | None, interval: tuple[float, float] | None) -> list[str]:
    if share is None:
        return []
    source = "" if interval is None else ", estimated from unlabelled scores"
    return [f"Metrics were computed at a prevalence of {phrases.percent(share)}{source}."]


def bootstrap(provenance: Provenance, confidence: float, which: str = "The") -> list[str]:
    if not provenance.n_resamples:
        return ["No resampling was done."]
    units = "rows" if provenance.groups is None else "whole groups"
    seed = "no recorded seed" if provenance.seed is None else f"seed {provenance.seed}"
    return [
        f"{which} {phrases.interval_heading(confidence)}s are from a Bayesian bootstrap of {units} "
        f"({provenance.n_resamples:,} resamples, {seed})."
    ]


def score(figures: Any) -> list[str]:
    told = [] if figures.auc_interval is None else ["The interval of the AUC is DeLong's."]
    if figures.auc_error:
        told.append(f"The AUC was computed from binned scores, to within {figures.auc_error:g}.")
    if figures.brier is not None:
        told.append(
            "Calibration was measured by the Brier score and by the slope and intercept of a "
            "logistic recalibration, the intercept with the slope held at 1."
        )
    return told


def gaps(segments: Mapping[Label, Any] | None, found: Mapping[str, Any] | None) -> list[str]:
    if segments is None:
        return []
    told = [f"The rule was also measured in {counted(len(segments), 'segment')}."]
    if any(gap.interval for gap in (found or {}).values()):
        several = sum(value is not None for value in segments) > 2
        widened = ", widened for the number of pairs by Tukey's method" if several else ""
        told.append(f"Gaps between segments have Newcombe's square-and-add intervals{widened}.")
    return told


def call(function: str, provenance: Provenance, **asked: Any) -> str:
    """The call in outline, with the options that the result remembers."""
    given = {name: plain(value) for name, value in asked.items() if value}
    given["n_resamples"] = provenance.n_resamples
    if provenance.n_resamples and provenance.seed is not None:
        given["random_state"] = provenance.seed
    return f"phicut.{function}(..., {', '.join(f'{k}={v!r}' for k, v in given.items())})"
