"""What several test modules share."""

import gzip
import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import assume
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics as reference

import phicut
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "tests" / "samples"


def covers(covered, confidence=0.95):
    """Whether a sound interval would cover this seldom in more than one simulation in 100."""
    return np.sum(covered) >= stats.binom.ppf(0.01, len(covered), confidence)


def binormal(n=2000, prevalence=0.1, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < prevalence
    return y, rng.normal(size=n) + 2 * y


AWKWARD = {
    "integers": lambda s: np.round(s).astype(int),
    "two values": lambda s: s > 1,
    "one value": np.zeros_like,
    "infinities": lambda s: np.where(abs(s - 1) > 1.5, np.sign(s - 1) * np.inf, s),
    "heavy tails": lambda s: np.exp(s**3),
    "crowded at 1": lambda s: special.expit(8 * s + 15),
    "crowded at 0": lambda s: special.expit(60 * s - 400),
    "huge": lambda s: s * 1e307,
    "float32": lambda s: s.astype(np.float32),
    "long integers": lambda s: (s * 100).astype(np.int64) + 2**62,
}


SCORES = {
    "float64": st.floats(allow_nan=False) | st.sampled_from([0.0, -0.0, 0.5, math.inf, -math.inf]),
    "float32": st.floats(allow_nan=False, width=32) | st.sampled_from([1.0, 1 + 2.0**-23]),
    "int8": st.integers(-3, 3),
    "int64": st.integers(-(2**63), 2**63 - 1) | st.integers(2**62, 2**62 + 3),
    "uint64": st.integers(2**64 - 4, 2**64 - 1) | st.integers(0, 3),
}


@st.composite
def problems(draw):
    dtype, size = draw(st.sampled_from(list(SCORES))), draw(st.integers(2, 24))

    def column(values):
        return draw(st.lists(values, min_size=size, max_size=size))

    labels, scores = column(st.integers(0, 1)), np.array(column(SCORES[dtype]), dtype=dtype)
    weights = column(st.sampled_from([0, 0.25, 1, 1, 3, 40])) if draw(st.booleans()) else None
    assume(len({y for row, y in enumerate(labels) if not weights or weights[row]}) == 2)
    return labels, scores, weights


COSTS = np.array([[0, 1, 1], [4, 0, 1], [9, 3, 0]])
REFERENCES = {
    "mcc": reference.matthews_corrcoef,
    "kappa": reference.cohen_kappa_score,
    "accuracy": reference.accuracy_score,
    "balanced_accuracy": reference.balanced_accuracy_score,
    "f1": lambda *a, **k: reference.f1_score(*a, average="macro", **k),
    "gmean": lambda *a, **k: reference.recall_score(*a, average=None, **k).prod() ** (1 / 3),
    "cost:0,1,1;4,0,1;9,3,0": lambda y, p, sample_weight: np.average(
        COSTS[y, p], None, sample_weight
    ),
}


def differences(found, expected, tolerance=1e-8, path=""):
    if isinstance(expected, dict) and isinstance(found, dict):
        for key, value in expected.items():
            yield from differences(found.get(key, "absent"), value, tolerance, f"{path}.{key}")
    elif isinstance(expected, list) and isinstance(found, list) and len(found) == len(expected):
        for at, pair in enumerate(zip(found, expected, strict=True)):
            yield from differences(*pair, tolerance, f"{path}[{at}]")
    else:
        close = (
            pytest.approx(expected, tolerance, 1e-12) if isinstance(expected, float) else expected
        )
        if type(found) is not type(expected) or found != close:
            yield f"{path} is {found!r}, and should be {expected!r}"


# One small table, in each way that people save it.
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


# Rows sorted by class and score, in uneven pieces, for the engines.
_MANY = np.random.default_rng(0)
TRUTH = _MANY.random(6000) < 0.1
PLAIN = _MANY.normal(size=len(TRUTH)) + 2 * TRUTH
KINDS = {
    "plain": PLAIN,
    "crowded": 0.5 + 1e-12 * PLAIN,
    "tied": np.ones(len(TRUTH)),
    "noise": _MANY.random(len(TRUTH)),
    "float32": PLAIN.astype(np.float32),
    "long": (PLAIN * 100).astype(np.int64) + 2**62,
}
SORTED = pl.DataFrame({"y": TRUTH, **KINDS, "w": _MANY.integers(0, 4, len(TRUTH))}).sort(
    "y", "plain"
)
PIECES = [SORTED[:0], SORTED[:10], SORTED[10:5500], SORTED[:0], SORTED[5500:]]


def same_as_in_memory(data, score, call=phicut.optimize, **options):
    found, expected = (
        call("y", score, data=d, direction="auto", **options) for d in (data, SORTED)
    )
    assert found.to_dict() == expected.to_dict()


def answers_as_in_memory(data):
    """``data`` holds the columns y, plain and w of `SORTED`."""

    def answers(rows):
        shared = {"data": rows, "sample_weight": "w"}
        tuned = phicut.tune("y", "plain", n_resamples=60, **shared)
        seen = phicut.evaluate(tuned.rule, "y", "plain", n_resamples=60, **shared)
        results = phicut.optimize("y", "plain", **shared), tuned, seen
        # A file has its notes, and a bare array gives the rule no column's name.
        return [r.to_dict() | {"warnings": None, "rule": r.rule.threshold} for r in results]

    assert not list(differences(answers(data), answers(SORTED)))


EDGES = pl.DataFrame(
    {
        "float32": pl.Series([0.1, 0.2, np.inf, -np.inf, np.nan, None], dtype=pl.Float32),
        "long": [2**62 - 1, 2**62, 2**62 + 1, 2**62 + 2, 0, None],
    }
)
CUTS = [("float32", t) for t in (0.1, 0.100000002, np.inf, -np.inf, None)] + [("long", 2**62 + 1)]


def edge_cases():
    for column, threshold in CUTS:
        for direction in ("higher", "lower"):
            rule = phicut.optimize(["a", "b"], [0, 1], pos_label="b").rule
            rule = replace(rule, threshold=threshold, direction=direction, score_column=column)
            known = EDGES[column][: 5 if column == "long" else 4]
            yield rule, [*rule.predict(known), None, None][:6]


ARFF_HEAD = (
    "%\n@RELATION r\n@attribute 'a b' real[0,9]\n@attribute k{'x, y',z}\n@attribute c {n,p}\n"
)


def read_text(content, **options):
    Path("file").write_bytes(content.encode())
    table = open_table("file", ReadOptions(**options))
    return table.whole(table.columns)


def patients(n=200, seed=0):
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.25
    return pl.DataFrame(
        {
            "id": [f"{row:05}" for row in range(n)],
            "marker": (rng.normal(size=n) + 2 * sick).round(3),
            "age": [
                None if row % 9 == 0 else int(age) for row, age in enumerate(rng.normal(60, 9, n))
            ],
            "ward": np.where(rng.random(n) < 0.2 + 0.5 * sick, "east", "west"),
            "sick": np.where(sick, "yes", "no"),
        }
    )


def monitors_as_in_memory(frame):
    """``frame`` holds `SORTED` on a cluster."""
    rule = phicut.ThresholdRule(1.5, score_column="plain", label_column="y")
    asked = {"period": "w", "groups": "plain", "n_resamples": 50}
    expected = phicut.monitor(rule, data=SORTED, new_data=SORTED, **asked)
    assert phicut.monitor(rule, data=frame, new_data=frame, **asked) == expected
    with pytest.raises(phicut.InputError, match="not among the classes"):
        phicut.monitor(rule, data=SORTED, new_data=frame, new_labels="w")
