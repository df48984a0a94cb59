"""Constraints such as ``precision>=0.8``, ``each:recall>=0.8`` and ``gap:recall<=0.05``.

One that is for one of several labels names it in brackets: ``recall[toxic]>=0.9``.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from phicut._arrays import Array
from phicut._errors import InputError, check_choice, excerpt
from phicut._messages import Message
from phicut.metrics._catalog import get
from phicut.metrics._metric import Metric, tolerance

ConstraintsLike = str | Iterable[str] | Mapping[Any, str | Iterable[str] | None] | None

_FORM = re.compile(
    r"(?:\s*(?P<scope>each|gap)\s*:)?(?P<metric>[^<>]+)(?P<sign>[<>]=?)"
    r"(?P<limit>[^<>=%]+)(?P<percent>%?)\s*",
    re.IGNORECASE,
)
# Only a label can hold a bracket, so it runs from the first to the last.
_WITH_LABEL = re.compile(r"([^\[]*)\[(.*)\]([^\]]*)", re.DOTALL)
# The counts alone do not give it, so it keeps its place among the metrics until it is filled in.
COST_PER_ROW = Metric(lambda tp, fp, fn, tn: tp * np.nan, "cost", greater_is_better=False)


@dataclass(frozen=True)
class Constraint:
    """A floor or a ceiling on one metric. ``text`` is as the user wrote it, without spaces."""

    text: str
    metric: Metric
    side: int  # +1 for a floor, -1 for a ceiling
    limit: float
    strict: bool = False
    scope: str = "pooled"  # or "each" segment, or the largest "gap" between two
    label: str | None = None  # the one of several labels that it is for

    @property
    def unlabelled_text(self) -> str:
        return _split_label(self.text)[1]

    @property
    def plain_text(self) -> str:
        """Without its scope."""
        return self.text if self.scope == "pooled" else self.text.partition(":")[2]

    def margin(self, values: Array | float) -> Array:
        """0 or more where it holds, to within rounding."""
        rounding = tolerance(self.metric, self.limit)
        slack = -max(rounding, math.ulp(0)) if self.strict else rounding
        return np.asarray(self.side * (np.asarray(values) - self.limit) + slack)

    def admits(self, values: Array | float) -> Array:
        return self.margin(values) >= 0


def parse_constraints(constraints: ConstraintsLike) -> tuple[Constraint, ...]:
    """For one label, so that a constraint which names a label is refused."""
    parsed = parse_with_labels(constraints)
    for constraint in (c for c in parsed if c.label is not None):
        template = (
            "{constraints!s} names the label {!r}, but here there are not several labels. "
            "Write {!r} alone."
        )
        raise InputError(Message(template, constraint.label, constraint.unlabelled_text))
    return parsed


def parse_with_labels(constraints: ConstraintsLike) -> tuple[Constraint, ...]:
    """Each may name its label, in brackets or as its key in a mapping."""
    if isinstance(constraints, Mapping):
        pairs = ((str(label), own) for label, own in constraints.items())
        parsed = (_for_label(c, label) for label, own in pairs for c in parse_with_labels(own))
        return tuple(dict.fromkeys(parsed))
    if constraints is None or (isinstance(constraints, str) and not constraints):
        return ()
    if isinstance(constraints, str) or not isinstance(constraints, Iterable):
        constraints = [constraints]
    return tuple(dict.fromkeys(map(_parse_with_label, constraints)))


def texts_by_label(constraints: ConstraintsLike, labels: Iterable[str]) -> dict[str, list[str]]:
    """Each label's own constraints, and those that name no label, as they read for it alone."""
    texts: dict[str, list[str]] = {label: [] for label in labels}
    for constraint in parse_with_labels(constraints):
        if constraint.scope != "pooled":
            raise InputError(
                f"{constraint.text} is about segments, and {constraint.scope}: cannot be used with "
                "several labels. A plain constraint binds each label, and one such as "
                f"'recall[{next(iter(texts))}]>=0.9' binds only one."
            )
        if constraint.label is not None:
            check_choice("label", constraint.label, texts)
        for label in texts if constraint.label is None else [constraint.label]:
            texts[label].append(constraint.unlabelled_text)
    return texts


def _split_label(text: str) -> tuple[str | None, str]:
    parts = _WITH_LABEL.fullmatch(text) if isinstance(text, str) else None
    return (None, text) if parts is None else (parts[2], parts[1] + parts[3])


def _parse_with_label(text: str) -> Constraint:
    label, rest = _split_label(text)
    return _parse(rest) if label is None else _for_label(_parse(rest), label)


def _for_label(constraint: Constraint, label: str) -> Constraint:
    if constraint.label is not None:
        raise InputError(f"{constraint.text} names a label, and so does its key. Name it once.")
    if constraint.scope != "pooled":
        raise InputError(
            f"{constraint.text} is about segments, and {constraint.scope}: cannot be used for the "
            f"label {label!r}. Give it a plain constraint, such as 'recall>=0.9'."
        )
    metric, sign, limit = re.split("([<>≤≥])", constraint.text, maxsplit=1)
    return replace(constraint, text=f"{metric}[{label}]{sign}{limit}", label=label)


def _parse(text: str) -> Constraint:
    parts = _FORM.fullmatch(str(text).replace("≥", ">=").replace("≤", "<="))
    try:
        limit = float(parts["limit"]) / (100 if parts["percent"] else 1) if parts else math.nan
    except ValueError:
        limit = math.nan
    if parts is None or not math.isfinite(limit):
        raise InputError(
            f"Cannot read the constraint {excerpt(text)}. Write one metric, >= or <=, and a "
            "number, such as 'precision>=0.8' (in quotes, in a shell). Give several apart."
        )
    metric = COST_PER_ROW if parts["metric"].strip().lower() == "cost" else get(parts["metric"])
    scope = (parts["scope"] or "pooled").lower()
    side, (low, high) = 1 if parts["sign"].startswith(">") else -1, metric.range
    name = metric.name
    if scope == "gap":
        name, low, high = f"a gap in {name}", 0, high - low
        if side > 0:
            raise InputError(f"A gap takes a ceiling, such as 'gap:recall<=0.05', not {text!r}.")
    if not low <= limit <= high:
        raise InputError(
            f"The constraint {text!r} is out of range: {name} lies between {low:g} and "
            f"{high:g}. Write a share as 0.8 or 80%."
        )
    return Constraint("".join(text.split()), metric, side, limit, "=" not in parts["sign"], scope)
