"""Seeded random rules, rows with gaps, and what plain Python makes of them."""

import operator
import random

import polars as pl

NAN = float("nan")
ORDERINGS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
# Each column's type and, for each meaning, the cells that have it. None means missing.
NUMBERS = {
    "wide": (pl.Float64, {-1: [-1], 0.1: [0.1], 5.7: [5.7], None: [None, NAN]}),
    "a float32": (pl.Float32, {0.1: [0.1], 0.7: [0.7], 5.7: [5.7], None: [None, NAN]}),
    "or": (pl.Int64, {-1: [-1], 0: [0], 6: [6], None: [None]}),
}
CATEGORIES = {
    "text": (
        pl.String,
        {
            "yes": ["yes", " YES\u00a0"],
            "it's é": ["It's É"],
            "007": ["007", "7"],
            "2": ["2", "2.0"],
            None: [None, " "],
        },
    ),
    "flag": (pl.Boolean, {"True": [True], "false": [False], None: [None]}),
    **NUMBERS,
}


def random_rules(count, n_rows=60, seed=0):
    """The rows, each rule's text, and each rule's decisions: 1, 0 or None."""
    rng, meanings, columns = random.Random(seed), {}, []
    for name, (dtype, cells) in CATEGORIES.items():
        meanings[name] = rng.choices(list(cells), k=n_rows)
        own = [rng.choice(cells[meaning]) for meaning in meanings[name]]
        columns.append(pl.Series(name, own, dtype, strict=False))

    def comparison():
        if rng.random() < 0.6:
            name, symbol = rng.choice(list(NUMBERS)), rng.choice(list(ORDERINGS))
            value, holds = rng.choice([-1, 0, 0.1, 0.7, 5.7]), ORDERINGS[symbol]
        else:
            name, symbol = rng.choice(list(CATEGORIES)), rng.choice(["==", "!="])
            value = rng.choice([own for own in CATEGORIES[name][1] if own is not None])
            holds = operator.eq if symbol == "==" else operator.ne
        # A row's possible answers: both, if its cell is missing.
        answers = [{0, 1} if own is None else {int(holds(own, value))} for own in meanings[name]]
        return f'"{name}"{symbol}' + (
            f'"{value}"' if isinstance(value, str) else str(value)
        ), answers

    def condition(depth):
        if not depth or (depth < 3 and rng.random() < 0.4):
            return comparison()
        word, join = rng.choice([("and", operator.and_), ("or", operator.or_)])
        (left, first), (right, second) = condition(depth - 1), condition(depth - 1)
        pairs = zip(first, second, strict=True)
        return f"({left} {word} {right})", [{join(a, b) for a in x for b in y} for x, y in pairs]

    texts, answers = zip(*(condition(3) for _ in range(count)), strict=True)
    decisions = [[min(own) if len(own) == 1 else None for own in each] for each in answers]
    return pl.DataFrame(columns), texts, decisions
