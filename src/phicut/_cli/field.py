"""The prevalence where a rule will be used, from a file of unlabelled rows."""

from typing import TYPE_CHECKING

import phicut
from phicut._cli import choosing
from phicut._cli.console import tell
from phicut._data.request import Columns
from phicut._errors import refuse_options
from phicut._monitor.result import PrevalenceEstimate
from phicut._stats.options import Options

if TYPE_CHECKING:
    from phicut._data.table import Table


def field_prevalence(
    labelled: "Table", columns: Columns, field: "Table", options: Options
) -> PrevalenceEstimate:
    from phicut._data.sources import read_complete

    if "label_chance" in columns.extra_columns:
        refuse_options("files from phicut sample, which label few rows", prevalence_from=True)
    only = len(field.columns) == 1 and not field.has(columns.scores)
    name = choosing.score_column(field, None if only else [columns.scores], [])
    new, _ = read_complete(field, [name])
    tell(*field.notes())
    shared = {n: getattr(options, n) for n in ("pos_label", "weight_kind", "confidence")}
    found = phicut.estimate_prevalence(
        columns.labels, columns.scores, new, sample_weight=columns.weights, data=labelled, **shared
    )
    tell(*map(str, found._summary()))
    return found
