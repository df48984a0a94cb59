"""A statistics package's coded columns, which answer to their codes and to their value labels."""

import re
from collections.abc import Iterable

import polars as pl

from phicut._data.table import Header
from phicut._label_sets import LabelSet
from phicut._labels import Label, loose_key


def as_named(table: Header, name: str, cells: pl.Series, wanted: Iterable[Label]) -> pl.Series:
    """The codes, unless what is ``wanted`` is found only among their labels. Then the labels."""
    if name in table.other_forms:
        return _as_known(cells, table.other_forms[name](cells), wanted)
    if not (meanings := table.meanings.get(name)):
        return cells
    each = (own.members if isinstance(own, LabelSet) else [own] for own in wanted)
    codes, keys = set(map(loose_key, meanings)), {loose_key(one) for own in each for one in own}
    if keys & codes or not keys & set(map(loose_key, meanings.values())):
        return cells
    shown = {code: meanings.get(code, str(code)) for code in cells.drop_nulls().unique()}
    return cells.replace_strict(shown, default=None, return_dtype=pl.String)


def _as_known(cells: pl.Series, other: pl.Series, wanted: Iterable[Label]) -> pl.Series:
    """A date or a duration, in its ``other`` form if all that is ``wanted`` has that one."""
    keys = [loose_key(own) for own in wanted if own not in (None, "")]
    if other.dtype == pl.Time:
        known = all(re.fullmatch(r"\d\d:\d\d:[\d.]+", str(key)) for key in keys)
    else:
        known = all(isinstance(key, int | float) for key in keys)
    return other if keys and known else cells
