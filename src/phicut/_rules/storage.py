"""Reading saved rules, strictly."""

import json
import math
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from phicut._errors import InputError, excerpt, listed
from phicut._files import ZIP, PathLike, open_archive
from phicut._labels import Label
from phicut._rules.argmax import MulticlassRule
from phicut._rules.base import FORMAT, FORMAT_VERSION, storable
from phicut._rules.multilabel import MultilabelRule
from phicut._rules.pair import PairRule
from phicut._rules.threshold import ThresholdRule

AnyRule = ThresholdRule | MulticlassRule | MultilabelRule

MAX_RULE_BYTES = 32 * 2**20
RULE_MEMBER = "rule.json"  # of a model file
_THRESHOLD = "threshold direction positive negative score_column label_column"


def load_rule(path: PathLike) -> Any:
    """Read a rule that ``rule.save`` or ``phicut tune`` wrote, or the rule inside a model file.

    A file that is damaged, or from a newer phicut, raises `InputError`.
    """
    with open(path, "rb") as file:
        content = file.read(MAX_RULE_BYTES + 1)
    if content.startswith(ZIP):
        with open_archive(path, "a phicut model") as archive, archive.open(RULE_MEMBER) as member:
            content = member.read(MAX_RULE_BYTES + 1)
    return parse_rule(content, str(path))


def parse_rule(content: bytes, name: str) -> AnyRule:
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
            return _READERS.get(str(document.get("kind")), _threshold_rule)(document)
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
    return _threshold_of(*_fields(entry, "threshold", _THRESHOLD))


def _threshold_of(*fields: Any) -> ThresholdRule:
    threshold, direction, positive, negative, score, label = fields
    if direction not in ("higher", "lower"):
        raise ValueError(f"its direction is {excerpt(direction)}")
    if threshold in ("inf", "-inf"):
        threshold = float(threshold)
    elif threshold is not None:
        threshold = _number(threshold, "threshold")
    positive, negative = _labels([positive, negative])
    return ThresholdRule(threshold, direction, positive, negative, _name(score), _name(label))


def _pair_rule(entry: Any) -> PairRule:
    *shared, classes, difference, names = _fields(
        entry, "pair", _THRESHOLD + " classes difference score_columns"
    )
    cut, classes = _threshold_of(*shared), _labels(classes)
    if set(classes) != {cut.positive, cut.negative} or not isinstance(difference, bool):
        raise ValueError("its classes are not its two labels, or its difference is no boolean")
    return PairRule(
        **vars(cut), classes=classes, difference=difference, score_columns=_names(names, 2)
    )


def _multiclass_rule(entry: Any) -> MulticlassRule:
    classes, weights, offsets, names, label = _fields(
        entry, "multiclass", "classes weights offsets score_columns label_column"
    )
    size = max(len(_labels(classes)), 2)

    def numbers(row: Any, what: str) -> Any:
        return [_number(value, what) for value in _sized(row, size, what)]

    matrix: Any = [numbers(row, "weights") for row in _sized(weights, size, "weights")]
    return MulticlassRule(
        _labels(_sized(classes, size, "classes")),
        matrix,
        numbers(offsets, "offsets"),
        _names(names, size),
        _name(label),
    )


def _multilabel_rule(entry: Any) -> MultilabelRule:
    (rules,) = _fields(entry, "multilabel", "rules")
    if not isinstance(rules, list) or not rules:
        raise ValueError("it lists no rules")
    return MultilabelRule(tuple(map(_threshold_rule, rules)))


_READERS: dict[str, Callable[[Any], AnyRule]] = {
    "pair": _pair_rule,
    "multiclass": _multiclass_rule,
    "multilabel": _multilabel_rule,
}


def _sized(values: Any, size: int, what: str) -> list[Any]:
    if not isinstance(values, list) or len(values) != size:
        raise ValueError(f"its {what} are not a list of {size}")
    return values


def _names(values: Any, size: int) -> tuple[str, ...] | None:
    if values is None:
        return None
    if not all(isinstance(name, str) for name in _sized(values, size, "score columns")):
        raise ValueError(f"the column names {excerpt(values)} are not all text")
    return tuple(values)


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
