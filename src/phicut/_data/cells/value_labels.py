"""A statistics package's coded columns, which answer to their codes and to their value labels."""

from collections.abc import Iterable

import polars as pl

from phicut._data.table import Header
from phicut._label_sets import LabelSet
from phicut._labels import Label, loose_key


def as_named(table: Header, name: str, cells: pl.Series, wanted: Iterable[Label]) -> pl.Series:
    """The codes, unless what is ``wanted`` is found only among their labels. Then the labels."""
    if not (meanings := table.meanings.get(name)):
        return cells
    each = (own.members if isinstance(own, LabelSet) else [own] for own in wanted)
    codes, keys = set(map(loose_key, meanings)), {loose_key(one) for own in each for one in own}
    if keys & codes or not keys & set(map(loose_key, meanings.values())):
        return cells
    shown = {code: meanings.get(code, str(code)) for code in cells.drop_nulls().unique()}
    return cells.replace_strict(shown, default=None, return_dtype=pl.String)
