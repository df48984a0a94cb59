"""Reading saved rules, strictly."""

import json
import math
import sys
from typing import Any, NoReturn

from phicut._errors import InputError, excerpt, listed
from phicut._files import PathLike
from phicut._labels import Label
from phicut._rules.base import FORMAT, FORMAT_VERSION, storable
from phicut._rules.threshold import ThresholdRule

MAX_RULE_BYTES = 32 * 2**20


def load_rule(path: PathLike) -> ThresholdRule:
    """Read a rule that ``rule.save`` or ``phicut tune --out`` wrote.

    A file that is damaged, or from a newer phicut, raises `InputError`.
    """
    with open(path, "rb") as file:
        return parse_rule(file.read(MAX_RULE_BYTES + 1), str(path))


def parse_rule(content: bytes, name: str) -> ThresholdRule:
    try:
        if len(content) > MAX_RULE_BYTES:
            raise ValueError(f"it is over the limit of {MAX_RULE_BYTES // 2**20} MB")
        document = json.loads(content, parse_constant=_refuse_constant, object_pairs_hook=_unique)
        if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
            raise ValueError(f'it lacks "format": "{FORMAT}"')
        version = document.pop("version", None)
        if type(version) is not int or version < 1:
            raise ValueError(f"its version is {excerpt(version)}")
        if version <= FORMAT_VERSION:
            return _threshold_rule(document)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{name} is not a phicut rule, or is damaged: {error}. "
            "Restore it, or save the rule again."
        ) from None
    raise InputError(
        f"{name} has rule format version {version}, newer than the {FORMAT_VERSION} that this "
        "phicut reads. Upgrade phicut."
    )


def _threshold_rule(entry: Any) -> ThresholdRule:
    threshold, direction, positive, negative, score, label = _fields(
        entry, "threshold", "threshold direction positive negative score_column label_column"
    )
    if direction not in ("higher", "lower"):
        raise ValueError(f"its direction is {excerpt(direction)}")
    if threshold in ("inf", "-inf"):
        threshold = float(threshold)
    elif threshold is not None:
        threshold = _number(threshold, "threshold")
    positive, negative = _labels([positive, negative])
    return ThresholdRule(threshold, direction, positive, negative, _name(score), _name(label))


def _fields(entry: Any, kind: str, names: str) -> list[Any]:
    if not isinstance(entry, dict) or entry.get("kind") != kind:
        raise ValueError(f"{excerpt(entry)} is no kind of rule that belongs there")
    expected = {"kind", *names.split()}
    if lacking := expected - entry.keys():
        raise ValueError(f"it lacks {listed(sorted(lacking))}")
    if extra := entry.keys() - expected:
        raise ValueError(f"it has the unknown entry {listed(sorted(extra))}")
    return [entry[name] for name in names.split()]


def _number(value: Any, what: str) -> Any:
    if type(value) not in (int, float) or abs(value) > sys.float_info.max or math.isnan(value):
        raise ValueError(f"its {what} is {excerpt(value)}, not a finite number")
    return value


def _labels(values: Any) -> tuple[Label, ...]:
    if not isinstance(values, list) or len({storable(v) for v in values}) != len(values):
        raise ValueError(f"its labels {excerpt(values)} are not distinct")
    return tuple(values)


def _name(value: Any) -> str | None:
    if value is not None and not isinstance(value, str):
        raise ValueError(f"the column name {excerpt(value)} is not text")
    return value


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not strict JSON")


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entry = dict(pairs)
    if len(entry) < len(pairs):
        raise ValueError("an entry is repeated")
    return entry
