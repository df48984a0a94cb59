"""Output changes no cell. Other libraries read it back."""

import datetime
import io
import json
import os
import uuid
import zipfile
from decimal import Decimal

import fastexcel
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import SAMPLES
from pyarrow import feather, parquet
from table_files import VARIANTS, read, save

from phicut._apply import arrow, deciding
from phicut._data import table
from phicut._rules.threshold import ThresholdRule

OLD_POLARS = pl.__version__.startswith("1.")
IDS = [uuid.UUID(int=7), uuid.UUID(int=2**127)]


@pytest.fixture
def apply(cli):
    ThresholdRule(0.5, score_column="risk").save("rule")

    def run(out, status=0, **columns):
        if columns:
            height = len(next(iter(columns.values())))
            parquet.write_table(pa.table({**columns, "risk": np.resize([0.1, 0.9], height)}), "in")
        return cli("apply", "rule", "in", "--out", out, status=status).stderr

    return run


def first_column(name):
    return [row[0] for row in openpyxl.load_workbook(name).active.values][1:]


def test_a_workbook_keeps_text(apply):
    texts = ["_x0041_", "_x005F_x0041_x0042_", "a\r\nb\r", " a ", "<&>", "#N/A", "x" * 32_767, "😀"]
    apply("out.xlsx", text=texts)
    assert first_column("out.xlsx") == texts
    assert fastexcel.read_excel("out.xlsx").load_sheet(0).to_polars()["text"].to_list() == texts
    assert read("out.xlsx")["text"].to_list() == texts


def test_a_copied_workbook_keeps_a_label(cli):
    ThresholdRule(0.5, "higher", "_x0041_", "no", "risk").save("rule")
    cli("apply", "rule", save(VARIANTS["xlsx"]), "--out", "out.xlsx")
    assert set(pl.read_excel("out.xlsx")["prediction"]) == {"_x0041_", "no"}


def test_a_workbook_keeps_every_digit(apply):
    numbers = [0.1 + 0.2, 1e-300, *np.random.default_rng(0).normal(size=200).tolist()]
    apply("out.xlsx", number=numbers)
    assert first_column("out.xlsx") == numbers
    apply("out.xlsx", text=["0.30000000000000004", "12345678901234567", "007", "12"])
    assert first_column("out.xlsx") == [0.1 + 0.2, "12345678901234567", "007", 12]


def test_a_workbook_keeps_dates_or_has_them_as_text(apply):
    times = [datetime.datetime(2020, 1, 2, 3, 4, 5, micro) for micro in (0, 6000, 7)]
    apply("out.xlsx", time=times)
    assert first_column("out.xlsx") == [*times[:2], "2020-01-02 03:04:05.000007"]
    apply("out.xlsx", day=[datetime.date(2020, 1, 2), datetime.date(1850, 1, 2)])
    assert first_column("out.xlsx") == [datetime.datetime(2020, 1, 2), "1850-01-02"]
    apply("out.xlsx", time=pa.array([1], pa.timestamp("ns")))
    assert first_column("out.xlsx") == ["1970-01-01 00:00:00.000000001"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("x" * 32_768, "32,768"), ("😀" * 16_384, "32,768"), ("\uffff", "U+FFFF"), ("\1", "U+0001")],
    ids=["long", "long in UTF-16", "no character", "control"],
)
def test_what_a_workbook_cannot_hold_is_refused_with_its_place(apply, text, cause):
    told = apply("out.xlsx", 2, text=["fine", text])
    assert cause in told
    assert "cell A3" in told
    assert sorted(os.listdir()) == ["in", "rule"]


def test_too_many_rows_for_a_sheet_are_refused_before_any_is_decided(apply, monkeypatch):
    monkeypatch.delattr(deciding.RuleDecider, "__call__")
    assert "1,048,575 rows" in apply("out.xlsx", 2, id=np.zeros(2**20, np.int8))


@pytest.mark.parametrize("suffix", ["xlsm", "XLSB", "sav", "dta", "orc", "sqlite", "tar.gz"])
def test_csv_is_not_written_under_another_formats_name(apply, suffix):
    assert "Cannot write" in apply(f"out.{suffix}", 2, id=[1])


def test_a_workbook_with_macros_keeps_its_suffix(apply):
    plain = b"openxmlformats-officedocument.spreadsheetml.sheet.main"
    with zipfile.ZipFile(io.BytesIO(VARIANTS["xlsx"])) as book, zipfile.ZipFile("in", "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(plain, b"ms-excel.sheet.macroEnabled.main"))
    assert "'.xlsm'" in apply("out.xlsx", 2)
    apply("out.xlsm")
    assert read("out.xlsm").columns[-1] == "prediction"


ODD = {
    "id": pa.array([each.bytes for each in IDS], pa.uuid()),
    "wide": pa.array([Decimal("1" * 45 + ".50"), None], pa.decimal256(50, 2)),
    "wait": pa.array([5, None], pa.duration("s")),
    "bytes": pa.array([b"\0\xff", None]),
    "list": pa.array([[1, 2], None]),
    "kind": pa.array(["b", "a"]).dictionary_encode(),
}

EXOTIC = pytest.mark.skipif(OLD_POLARS, reason="UUIDs and wide decimals need Polars 2")


@pytest.mark.skipif(not OLD_POLARS, reason="this Polars reads them")
@pytest.mark.parametrize(("column", "kind"), [("id", "uuid"), ("wide", "Decimal256")])
def test_a_type_that_polars_lacks_is_refused_by_name(apply, column, kind):
    told = apply("out.csv", 2, odd=ODD[column])
    assert kind in told
    assert "Upgrade Polars" in told
    apply("out.csv", **{name: ODD[name] for name in ODD.keys() - {"id", "wide"}})


@EXOTIC
@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_typed_columns_keep_their_types(apply, suffix):
    apply(f"out.{suffix}", **ODD)
    found = (parquet if suffix == "parquet" else feather).read_table(f"out.{suffix}")
    assert found.drop_columns("prediction").equals(parquet.read_table("in"))
    assert found["id"].to_pylist() == IDS


@EXOTIC
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_an_unused_column_of_any_type_is_no_obstacle(apply, suffix):
    apply(f"out.{suffix}", **ODD)
    first = (str(IDS[0]), "1" * 45 + ".50", "PT5S", "00ff", "[1, 2]", "b", "0.1", "0")
    assert read(f"out.{suffix}").row(0) == first
    assert not any(read(f"out.{suffix}").row(1)[1:5])


@pytest.mark.parametrize("source", ["write_parquet", "write_ipc"])
@pytest.mark.parametrize(
    "column", [pl.Series([2**100], dtype=pl.Int128), pl.Series(["b"], dtype=pl.Enum(["b", "a"]))]
)
def test_polars_own_types_are_kept(apply, source, column):
    frame = pl.DataFrame({"own": column, "risk": [0.9]})
    getattr(frame, source)("in")
    for out in ("out.parquet", "out.arrow"):
        apply(out)
        assert read(out).drop("prediction").equals(frame)
        assert read(out)["own"].dtype == column.dtype


def test_an_offset_of_half_an_hour_is_kept_as_text():
    rows = pa.table({"time": pa.array([0], pa.timestamp("s", "+05:30"))})
    assert arrow.from_arrow(rows).item() == "1970-01-01T05:30:00+0530"


@pytest.mark.parametrize("name", [pytest.param("decimal256", marks=EXOTIC), "duration"])
def test_the_reported_files(cli, name):
    source = SAMPLES / "faults" / f"scores_{name}.parquet"
    cli("tune", source, "--label", "sick", "--score", "risk", "--method", "exact", "--out", "rule")
    for out in ("out.csv", "out.parquet"):
        cli("apply", "rule", source, "--out", out)
        assert cli.json("evaluate", "rule", out)["value"] == pytest.approx(0.740757, abs=1e-6)
    assert parquet.read_table("out.parquet").drop_columns("prediction") == parquet.read_table(
        source
    )


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["p", "q"], name="patient"),
        pd.RangeIndex(10, 14, 2),
        pd.MultiIndex.from_tuples([("a", 1), ("b", 2)]),
    ],
)
def test_pandas_gets_its_frame_back(apply, index):
    stage = pd.Categorical(["low", "low"], ["low", "high"], ordered=True)
    frame = pd.DataFrame({"risk": [0.1, 0.9], "stage": stage, "n": pd.array([1, None])}, index)
    frame.to_parquet("in")
    apply("out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), frame.assign(prediction=[0, 1]))


def test_metadata_does_not_hide_the_added_column(cli):
    ThresholdRule(0.5, score_column="0").save("rule")
    rows = pa.Table.from_pandas(pd.DataFrame([0.1, 0.9]))
    spark = b"org.apache.spark.sql.parquet.row.metadata"
    notes = {**rows.schema.metadata, spark: json.dumps({"fields": []}), b"study": b"A"}
    parquet.write_table(rows.replace_schema_metadata(notes), "in")
    cli("apply", "rule", "in", "--out", "out.parquet")
    assert pd.read_parquet("out.parquet")["prediction"].tolist() == [0, 1]
    assert parquet.read_schema("out.parquet").metadata.keys() == {b"pandas", b"study"}


@pytest.mark.parametrize(
    "time", [pa.array([datetime.datetime(9999, 12, 31)]), pa.array([1], pa.timestamp("ns"))]
)
def test_sparks_times_are_neither_wrapped_nor_rounded(apply, time):
    rows = pa.table({"time": time, "risk": [0.1]})
    parquet.write_table(rows, "in", use_deprecated_int96_timestamps=True, store_schema=False)
    apply("out.parquet")
    assert parquet.read_table("out.parquet")["time"] == rows["time"]


@EXOTIC
@pytest.mark.parametrize("suffix", ["parquet", "arrow"])
def test_a_folders_rows_keep_their_decisions_across_batches(apply, monkeypatch, suffix):
    monkeypatch.setattr(table, "BATCH_ROWS", 64)
    risks = np.random.default_rng(0).random((3, 500))
    for at, risk in enumerate(risks):
        os.makedirs(f"in/site={at}")
        kind = pa.array([f"k{at}"] * 500).dictionary_encode()
        rows = pa.table({"id": ODD["id"].take([0] * 500), "kind": kind, "risk": risk})
        parquet.write_table(rows, f"in/site={at}/rows.parquet", row_group_size=90)
    apply(f"out.{suffix}")
    found = (parquet if suffix == "parquet" else feather).read_table(f"out.{suffix}").to_pydict()
    assert found == {
        "id": IDS[:1] * 1500,
        "kind": np.repeat(["k0", "k1", "k2"], 500).tolist(),
        "risk": risks.ravel().tolist(),
        "site": np.repeat(["0", "1", "2"], 500).tolist(),
        "prediction": (risks.ravel() >= 0.5).tolist(),
    }
