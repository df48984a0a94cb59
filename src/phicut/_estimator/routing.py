"""Who gets each of fit's keywords, with scikit-learn's metadata routing on or off."""

from typing import Any, NamedTuple

import sklearn
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import has_fit_parameter

from phicut._errors import InputError, listed, warn

OWN = ("sample_weight", "groups")


class RoutedKeywords(NamedTuple):
    """The keywords for the learner's ``fit``, and those for the splitter's ``split``."""

    learner: dict[str, Any]
    splitter: dict[str, Any]


def route(owner: Any, learner: Any, params: dict[str, Any]) -> RoutedKeywords:
    """``learner`` is None where it is frozen, or is one of phicut's own."""
    params = {name: value for name, value in params.items() if value is not None}
    if sklearn.get_config()["enable_metadata_routing"]:
        routed = process_routing(owner, "fit", **params)
        if not params:
            return RoutedKeywords({}, {})
        return RoutedKeywords(
            dict(routed["estimator"]["fit"]) if "estimator" in routed else {},
            dict(routed["splitter"]["split"]) if "splitter" in routed else {},
        )
    others = {name: value for name, value in params.items() if name not in OWN}
    if learner is None and others:
        raise InputError(f"fit has no use for {listed(others)}. It takes {listed(OWN)}.")
    if learner is not None and "sample_weight" in params:
        if keyword := _weight_keyword(learner):
            others.setdefault(keyword, params["sample_weight"])
        else:
            warn(f"{type(learner).__name__} takes no sample_weight, so only the rule is weighted.")
    grouped = {"groups": params["groups"]} if "groups" in params else {}
    if learner is not None and _splits_by_group(learner):
        others |= grouped
    return RoutedKeywords(others, grouped)


def _weight_keyword(learner: Any) -> str | None:
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        resamples = any(hasattr(step, "fit_resample") for _, step in learner.steps)
        inner = None if resamples else _weight_keyword(last)
        return None if inner is None else f"{name}__{inner}"
    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    if isinstance(learner, VotingClassifier | StackingClassifier):
        parts = [part for _, part in learner.estimators if part != "drop"]
        parts += [final] if (final := getattr(learner, "final_estimator", None)) is not None else []
        return OWN[0] if all(_weight_keyword(part) == OWN[0] for part in parts) else None
    # A search over parameters, and feature elimination, pass their keywords on.
    passes_on = hasattr(learner, "refit") or hasattr(learner, "n_features_to_select")
    wrapped = getattr(learner, "estimator", None)
    return _weight_keyword(wrapped) if passes_on and wrapped is not None else None


def _splits_by_group(learner: Any) -> bool:
    """As a search over parameters may, with a splitter of its own."""
    splitter = getattr(learner, "cv", None)
    requests = getattr(splitter, "get_metadata_routing", None)
    return requests is not None and bool(requests().consumes("split", ["groups"]))
