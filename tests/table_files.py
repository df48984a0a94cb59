"""One small table, in each way that people save it."""

import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

import phicut
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions

RNG = np.random.default_rng(0)
SICK = RNG.random(40) < 0.4
RISK = (RNG.random(40) * 0.6 + 0.35 * SICK).round(4).tolist()
HEAD = ["id", "name", "sick", "risk"]
ROWS = [[f"{at:05}", "Zoë", ["no", "yes"][int(SICK[at])], str(RISK[at])] for at in range(40)]
BEST = phicut.optimize(SICK, RISK)
TUNE = ("--label", "sick", "--score", "risk", "--method", "exact", "--resamples", "0")


def lines(rows=ROWS, head=HEAD, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in [head, *rows] if row)


def changing(column, change):
    return [
        [*row[:column], change(at, row[column]), *row[column + 1 :]] for at, row in enumerate(ROWS)
    ]


def as_workbook(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}") if number else book.active
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def written(method):
    content = io.BytesIO()
    getattr(FRAME, method)(content)
    return content.getvalue()


TYPED = [[*row[:3], float(row[3])] for row in ROWS]
FRAME = pl.DataFrame(TYPED, HEAD, orient="row")
COMMAS = changing(3, lambda _, cell: cell.replace(".", ","))
VARIANTS = {
    "semicolons and decimal commas": lines(COMMAS, separator=";"),
    "quoted decimal commas": lines([[f'"{cell}"' for cell in row] for row in COMMAS]),
    "tabs": lines(separator="\t"),
    "bars": lines(separator="|"),
    "spaces": lines(separator="   "),
    "percentages": lines(changing(3, lambda _, cell: f"{float(cell) * 100:.2f}%")),
    "BOM": lines().encode("utf-8-sig"),
    "UTF-16": lines(separator="\t", end="\r\n").encode("utf-16"),
    "cp1252": lines().encode("cp1252"),
    "CR": lines(end="\r"),
    "gzip": gzip.compress(lines().encode()),
    "title": 'Study of "risk, 2020\n\n' + lines(),
    "a title with a number": "Run,12,3,4\n" + lines(),
    "NumPy's header": "# " + lines(separator=" "),
    "blank rows": lines(end="\n\n") + ",,,\n",
    "trailing separators": lines(end=",,\n"),
    "R's row names": lines([[f'"{at + 1}"', *row] for at, row in enumerate(ROWS)], separator=" "),
    "padding and case": lines(
        changing(2, lambda at, cell: cell.title() if at % 2 else f"{cell} "),
        [" id", "Name", "SICK ", "Risk"],
    ),
    "1.0 and TRUE": lines(
        changing(2, lambda at, cell: [["0.0", "1.0"], ["FALSE", "TRUE"]][at % 2][cell == "yes"])
    ),
    "a quoted line end": lines(changing(1, lambda *_: '"a\n""b"", c"')),
    "xlsx": as_workbook([HEAD, *TYPED]),
    "xlsx with notes, a title and a margin": as_workbook(
        [["Read me", "first"], ["a", "b"]], [["Results"], [], *([None, *r] for r in [HEAD, *TYPED])]
    ),
    "JSON Lines": written("write_ndjson"),
    "a JSON array": written("write_json"),
    "Parquet": written("write_parquet"),
    "gzipped Parquet": gzip.compress(written("write_parquet")),
    "Arrow": written("write_ipc"),
    "Arrow stream": written("write_ipc_stream"),
}


def save(content, name="file"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def read(name):
    table = open_table(name, ReadOptions(expected=("risk",)))
    return table.whole(table.columns)


ARFF_HEAD = (
    "%\n@RELATION r\n@attribute 'a b' real[0,9]\n@attribute k{'x, y',z}\n@attribute c {n,p}\n"
)


def read_text(content, **options):
    Path("file").write_bytes(content.encode())
    table = open_table("file", ReadOptions(**options))
    return table.whole(table.columns)
