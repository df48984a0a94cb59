"""``phicut fit --scores-out``: the rows again, with their held-out scores."""

import csv
import io
import itertools
import os
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from phicut._apply.writing import plan_output, write_extended
from phicut._cli.outputs import check_no_rows_are_lost
from phicut._data.formats.file import InputFile
from phicut._data.formats.parts import Parts
from phicut._data.request import Columns
from phicut._data.table import Table, unnamed
from phicut._errors import InputError, counted, listed
from phicut._estimator.workflow import HeldOut
from phicut._label_sets import members_of
from phicut._rules.base import Rule
from phicut._stats.options import Options


class ScoresFile:
    """Made before the fit, so that a file which cannot be written is refused at once."""

    def __init__(self, path: Path, table: Table, columns: Columns, options: Options) -> None:
        if str(path) == "-":
            raise InputError("Standard output is for the summary. Give --scores-out a file's name.")
        if not path.exists() and not os.access(path.resolve().parent, os.W_OK):
            raise InputError(f"The folder {path.parent} is read-only. Write {path.name} elsewhere.")
        check_no_rows_are_lost(path, table, "score")
        self.path, self.table, self.columns, self.options = path, table, columns, options
        self.headless = plan_output(table, path).copied and table.headless
        self.stamps = _stamps(table)

    def write(self, rule: Rule, held_out: HeldOut) -> None:
        # Scores are matched with rows by position, and a fit can take long.
        if _stamps(self.table) != self.stamps:
            raise InputError(
                f"{self.table.name} changed during the fit, so the scores may not be those of its "
                "rows. Fit again, on a copy that nothing writes to."
            )
        names = rule._needs.score_names(self._stem(rule))
        scores = pl.DataFrame(held_out.scores, names, orient="row").fill_nan(None)
        write_extended(self.table, self.path, [], lambda rows, at: scores.slice(at, rows.height))

    def to_dict(self, rule: Rule, held_out: HeldOut) -> dict[str, Any]:
        blank = int(np.isnan(held_out.scores[:, 0]).sum())
        scored = len(held_out.scores) - blank
        return {"columns": self._names(rule), "n_scored": scored, "n_blank": blank}

    def summary(self, rule: Rule, held_out: HeldOut) -> list[str]:
        """What was written, why any row is blank, and how to go on."""
        names, scored, blank = self.to_dict(rule, held_out).values()
        untested, dropped = held_out.untested, self.table.dropped
        told = [f"Wrote the held-out scores of {counted(scored, 'row')} to {self.path}, as "]
        told[0] += f"{listed(names)}."
        if (stem := self._stem(rule)) != "score":
            taken = next(filter(self.table.has, rule._needs.scores or ()))
            told.append(
                f"{self.table.name} already has a column {taken!r}. For a rule that is tuned on "
                f"these scores, apply the model with --score-name {stem}."
            )
        causes = {
            "learnt from and never held out": untested,
            "dropped for a missing value": dropped,
            "with no label or no weight": blank - untested - dropped,
        }
        if blank:
            each = ", ".join(f"{rows:,} {cause}" for cause, rows in causes.items() if rows)
            told.append(f"Left {counted(blank, 'row')} blank: {each}.")
        command = self._command(rule) + ["--drop-missing"] * bool(untested or dropped)
        told.append(f"To tune on them: {shlex.join(command)}")
        if untested and len(self.columns.labels) > 1:
            told.append("--drop-missing also drops a row that lacks only some of its labels.")
        return told

    def _stem(self, rule: Rule) -> str:
        """What `apply` calls the scores or, if the table has such a column, the next free name."""
        stems = itertools.chain(["score"], (f"score{at}" for at in itertools.count(2)))
        return next(s for s in stems if not any(map(self.table.has, rule._needs.score_names(s))))

    def _names(self, rule: Rule) -> list[str]:
        """As they are read back."""
        names, width = rule._needs.score_names(self._stem(rule)), len(self.table.columns)
        return [unnamed(width + at) for at in range(len(names))] if self.headless else names

    def _command(self, rule: Rule) -> list[str]:
        labels, _, weight, group, extra_columns = self.columns
        names, frequencies = self._names(rule), self.options.weight_kind == "frequency"
        given = [
            *(("--label", name) for name in labels),
            *(("--score", name) for name in names),
            ("--classes", _with_commas(rule._needs.subjects) if len(names) > len(labels) else None),
            *(("--positive", label) for label in members_of(self.options.pos_label)),
            ("--weight", weight),
            ("--weight-kind", "frequency" if frequencies else None),
            ("--group", group),
            ("--follow-up", extra_columns.get("follow_up")),
            ("--horizon", self.options.horizon),
            *(("--censored", status) for status in self.options.censored or ()),
        ]
        flags = (str(word) for pair in given if pair[1] is not None for word in pair)
        return ["phicut", "tune", str(self.path), *flags]


def _with_commas(values: Any) -> str:
    """As ``--classes`` reads them."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(values)
    return line.getvalue()


def _stamps(table: Table) -> list[tuple[int, int]]:
    """The size of each of its files, and when it was last written."""
    parts = [part for part, _ in table.parts] if isinstance(table, Parts) else [table]
    found = (part.file.path.stat() for part in parts if isinstance(part.file, InputFile))
    return [(status.st_size, status.st_mtime_ns) for status in found]
