"""Which columns to use, where the user left it out and only one reading is possible."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from phicut._cli.console import tell
from phicut._errors import InputError, listed
from phicut._labels import Label, from_text, loose_key
from phicut._rules.column_names import mentions, settled

if TYPE_CHECKING:
    from phicut._data.table import Table


def label_columns(
    table: "Table", given: list[str] | None, taken: Collection[str | None]
) -> list[str]:
    if given:
        return [table.find(name) for name in given]
    if table.drawn_by is not None:
        return table.labels
    if table.labels:
        return [_only("label", table, [name]) for name in table.labels]
    return [_only("label", table, two_valued(table, taken))]


def two_valued(table: "Table", taken: Collection[str | None]) -> list[str]:
    return [name for name in free(table, taken) if len(_few_values(table, name, 2)) == 2]


def name_the_classes(table: "Table", scores: list[str] | None, label: str) -> bool:
    """Whether these are several columns, whose names identify the label's values."""
    if scores is None or len(scores) < 2:
        return False
    values = _few_values(table, label, len(scores))
    return settled(mentions(scores, values), len(scores)) is not None


def _few_values(table: "Table", name: str, most: int) -> list[Label]:
    """A column's distinct values, or none if it has more than so many."""
    from phicut._data.audit import MAX_CLASSES
    from phicut._data.cells.numbers import trimmed

    values: dict[Label, Label] = {}
    for frame in table.frames([name]):
        if frame[name].dtype.is_nested():
            return []
        distinct = frame[name].alias("cell").unique().head(min(50 * most, MAX_CLASSES))
        seen = trimmed(distinct, table.options).drop_nulls()
        values |= {loose_key(value): from_text(value) for value in seen}
        if len(values) > most:
            return []
    return list(values.values())


def score_column(table: "Table", given: list[str] | None, taken: Collection[str | None]) -> str:
    if given and len(given) > 1:
        raise InputError(
            f"--score was given {len(given)} times ({listed(given)}). For rival scores, use "
            "phicut compare. For class scores, add --classes."
        )
    if given:
        return table.find(given[0])
    if table.drawn_by is not None and table.has(table.drawn_by):
        return table.find(table.drawn_by)
    from phicut._data.cells.columns import NumberColumn

    names = free(table, taken)
    # A lone column is taken even with a bad cell, so that the error can point at the cell.
    if several := len(names) > 1:
        head = table.head(names)
        names = [name for name in names if NumberColumn(table, name).holds_numbers(head[name])]
    name = _only("score", table, names)
    if several:
        table.guess("{!r} as the score, since no other column holds numbers ({score})", name)
    return name


def feature_columns(table: "Table", taken: Collection[str | None]) -> list[str]:
    names = free(table, taken)
    if unlisted := [name for name in names if name in table.not_features]:
        table.guess("{} left out, as the file lists its inputs", listed(unlisted))
    return [name for name in names if name not in table.not_features]


def free(table: "Table", taken: Collection[str | None]) -> list[str]:
    used = {table.find(name) for name in [*taken, table.weight] if name is not None}
    return list(dict.fromkeys(table.find(name) for name in table.columns if name not in used))


def _only(role: str, table: "Table", candidates: list[str]) -> str:
    if len(candidates) != 1:
        found = f"{listed(candidates)} could each be it" if candidates else "none looks like one"
        raise InputError(
            f"Name the {role} column with --{role}: {found}. "
            f"The columns of {table.name} are {listed(table.columns, 25)}."
        )
    tell(f"Taking {candidates[0]!r} as the {role} (--{role}).")
    return candidates[0]
