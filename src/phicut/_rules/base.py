"""What every kind of rule shares."""

import json
from abc import ABC, abstractmethod
from typing import Any

from phicut._errors import InputError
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
        document = {"format": FORMAT, "version": FORMAT_VERSION, **self.to_dict()}
        text = json.dumps(document, indent=2, allow_nan=False) + "\n"
        with whole_file(path) as file:
            file.write(text.encode())


def storable(label: Label) -> Label:
    """Return a label that JSON and SQL hold as it is, and refuse any other."""
    if isinstance(label, str | int) or (isinstance(label, float) and label - label == 0):
        return label
    raise InputError(
        f"The label {label!r} cannot be stored: only text, finite numbers and booleans can. "
        "Convert the labels first."
    )
