"""What a tuned rule keeps of the rows that tuned it, for `monitor` to compare new ones with."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from phicut._arrays import Array
from phicut._errors import excerpt
from phicut._rules.entries import read_list, read_number, read_threshold

_ARRAYS = "edges", "means", "mass", "row_mass"
_LARGEST = 1e305  # so that no sum overflows


@dataclass(frozen=True, eq=False)
class ReferenceSummary:
    """One output's rows, in bins of a score that rises toward the flagged side.

    The masses are those to expect on new rows. With one class, the labels were not kept.
    """

    edges: Array  # the first and the last are round numbers near the scores' ends, or infinite
    means: Array  # of the scores in each bin
    mass: Array  # by class, bin and outcome
    row_mass: Array  # what one independent label weighs there
    scored_row_mass: float | None  # what one score weighs, if more rows had one than had a label
    design_effects: tuple[float, float]  # of groups, on the scores and on the classes
    thresholds: tuple[float | None, ...]  # the rule's, which gave the outcomes

    def to_dict(self) -> dict[str, Any]:
        """Each array is a line of text, since indented JSON would give a line to each number."""
        return {
            "shape": list(self.mass.shape),
            **{name: _as_text(getattr(self, name)) for name in _ARRAYS},
            "scored_row_mass": self.scored_row_mass,
            "design_effects": list(self.design_effects),
            "thresholds": [str(t) if t in (-np.inf, np.inf) else t for t in self.thresholds],
        }

    @classmethod
    def from_dict(cls, entry: Any) -> Self:
        """Undo `to_dict`, and raise a ValueError for anything else."""
        names = {"shape", *_ARRAYS, "scored_row_mass", "design_effects", "thresholds"}
        if not (isinstance(entry, dict) and entry.keys() == names):
            raise ValueError(f"{excerpt(entry)} is no summary of a reference")
        shape = read_list(entry["shape"], 3, "reference's sizes")
        if not all(type(size) is int and size > 0 for size in shape):
            raise ValueError(f"its reference has the shape {excerpt(shape)}")
        edges, means = (
            _from_text(entry, "edges", shape[1] + 1),
            _from_text(entry, "means", shape[1]),
        )
        mass, row_mass = (_from_text(entry, name, *shape) for name in ("mass", "row_mass"))
        if (np.diff(edges) < 0).any() or (np.diff(means) < 0).any():
            raise ValueError("its reference's bins are out of order")
        filled = mass.any(axis=(1, 2)).all() and mass.any(axis=(0, 2)).all()
        if not filled or (mass < 0).any() or (np.sign(mass) != np.sign(row_mass)).any():
            raise ValueError("its reference's masses are not those of any rows")
        unit, thresholds = entry["scored_row_mass"], entry["thresholds"]
        if not isinstance(thresholds, list):
            raise ValueError("its reference's thresholds are not a list")
        of_scores, of_classes = map(_size, read_list(entry["design_effects"], 2, "design effects"))
        return cls(
            edges,
            means,
            mass,
            row_mass,
            None if unit is None else _size(unit),
            (of_scores, of_classes),
            tuple(read_threshold(each, "reference's threshold") for each in thresholds),
        )


def _as_text(values: Array) -> str:
    return " ".join(repr(value).removesuffix(".0") for value in values.ravel().tolist())


def _from_text(entry: dict[str, Any], name: str, *shape: int) -> Array:
    words = entry[name].split() if isinstance(entry[name], str) else []
    values = np.array(words, np.float64)
    sound = np.abs(values) < _LARGEST
    if name == "edges" and len(values):
        sound[[0, -1]] |= values[[0, -1]] == [-np.inf, np.inf]
    if len(values) != np.prod(shape, dtype=object) or not sound.all():
        raise ValueError(f"its reference's {name} are not {' by '.join(map(str, shape))} numbers")
    return values.reshape(shape)


def _size(value: Any) -> float:
    if read_number(value, "reference's size") <= 0:
        raise ValueError(f"its reference has a size of {value}")
    return float(value)
