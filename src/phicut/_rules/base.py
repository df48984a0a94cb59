"""What every kind of rule shares."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from phicut._errors import InputError, excerpt, needs_extra
from phicut._files import PathLike, whole_file
from phicut._labels import Label

FORMAT = "phicut-rule"
FORMAT_VERSION = 1


class Rule(ABC):
    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the rule as strict JSON holds it."""

    def save(self, path: PathLike) -> None:
        """Write the rule as JSON, whole or not at all. `phicut.load_rule` reads it back."""
        content = serialised(self)
        with whole_file(path) as file:
            file.write(content)


def serialised(rule: Rule) -> bytes:
    document = {"format": FORMAT, "version": FORMAT_VERSION, **rule.to_dict()}
    return (json.dumps(document, indent=2, allow_nan=False) + "\n").encode()


def spark_column(sql: str) -> Any:
    with needs_extra("spark"):
        from pyspark.sql.functions import expr

    return expr(sql).alias("prediction")


def storable(label: Label) -> Label:
    """Return a label that JSON and SQL hold as it is, and refuse any other."""
    if isinstance(label, str | int) or (isinstance(label, float) and label - label == 0):
        return label
    raise InputError(
        f"The label {label!r} cannot be stored: only text, finite numbers and booleans can. "
        "Convert the labels first."
    )


def label_literals(labels: Sequence[Label]) -> list[Any]:
    """Labels for a typed column: as text, if their types differ."""
    alike = len({type(label) for label in labels}) == 1
    return list(labels) if alike else [str(label) for label in labels]


def named_columns(
    given: Sequence[str] | None, remembered: Sequence[str] | None, count: int
) -> Sequence[str]:
    names = remembered if given is None else given
    if names is None or isinstance(names, str) or len(names) != count:
        found = "this rule remembers none" if names is None else f"{excerpt(names)} is not that"
        raise InputError(f"Name the {count} score columns, in a list: {found}.")
    return names
