"""How many labels a row gets, beside how many it has."""

from collections.abc import Mapping

from phicut._arrays import Array
from phicut._report.summary import Block
from phicut._results.base import Frozen


def tags_per_row(table: Array) -> Frozen[float]:
    """``table`` has each label's tp, fp, fn and tn, on the rows that are labelled for it."""
    labelled = table[table.any(axis=1)]
    tp, fp, fn, _ = (labelled / labelled.sum(axis=1, keepdims=True)).sum(axis=0).tolist()
    return Frozen({"flagged": tp + fp, "true": tp + fn})


def tags_told(tags: Mapping[str, float] | None) -> list[Block]:
    if tags is None:
        return []
    flagged, true = (f"{tags[name]:.3g}" for name in ("flagged", "true"))
    return [f"Tags per row: the rule gives {flagged}, and these rows have {true}."]
