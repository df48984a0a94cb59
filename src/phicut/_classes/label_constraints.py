"""What a summary says of the constraints on several labels."""

from collections.abc import Mapping, Sequence

from phicut._report import phrases
from phicut._report.summary import Block, TextTable
from phicut._results.figures import ClassFigures
from phicut.metrics._constraints import parse_constraints, texts_by_label
from phicut.metrics._rates import is_defined


def constraint_table(per_label: Mapping[str, ClassFigures], texts: Sequence[str]) -> Block:
    """A row for each constraint of each label."""
    rows = [["label", "constraint", "on these rows", "bound", "chance on the population"]]
    for label, own in texts_by_label(texts, per_label).items():
        figures = per_label[label]
        for constraint in parse_constraints(own):
            text, known = constraint.text, is_defined(constraint.metric, figures.counts)
            value = float(constraint.metric(*figures.counts)) if known else None
            bound = "" if figures.bounds is None else phrases.figure(figures.bounds[text])
            chance = "" if figures.chances is None else phrases.chance(figures.chances[text])
            rows.append([label, text, phrases.figure(value), bound, chance])
    filled = (column for column in zip(*rows, strict=True) if any(column[1:]))
    return TextTable(list(zip(*filled, strict=True)))
