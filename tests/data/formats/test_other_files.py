"""A file that is not read is named for what it is, with advice that works."""

import contextlib
import gzip
import io
import sqlite3
import zipfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from table_files import BEST, RISK, SICK, TUNE, VARIANTS, save

from phicut._data.formats import packing

FRAME = pd.DataFrame({"sick": SICK * 1, "risk": RISK})


def write_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        FRAME.to_sql("visits", database, index=False)


def write_duckdb(path):
    with duckdb.connect(path) as database:
        database.from_df(FRAME).create("visits")


def write_run_ends(path, opener=pa.ipc.new_file):
    table = pa.table({"sick": SICK, "risk": RISK, "site": pc.run_end_encode(pa.array([1] * 40))})
    with opener(path, table.schema) as writer:
        writer.write(table)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(
    ("write", "called"),
    [
        (FRAME.to_pickle, "a Python pickle"),
        (write_sqlite, "a SQLite database"),
        (write_duckdb, "a DuckDB database"),
        (write_run_ends, "run_end_encoded"),
        (lambda path: write_run_ends(path, pa.ipc.new_stream), "run_end_encoded"),
    ],
)
def test_the_advice_works(cli, write, called):
    write("data")
    cause, code = cli.error("tune", "data", *TUNE).split(" with: ")
    assert called in cause
    exec(code.replace("TABLE", "visits"), {})
    assert cli.json("tune", "table.*", *TUNE)["in_sample"]["counts"] == BEST.counts.to_dict()


@pytest.mark.parametrize("kind", ["Parquet", "Arrow"])
def test_half_of_a_file_is_named(cli, kind):
    half = VARIANTS[kind][: len(VARIANTS[kind]) // 2]
    assert f"{kind} file that is cut short" in cli.error("tune", save(half), *TUNE)


def zipped(members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def test_a_strict_workbook_is_named(cli):
    with zipfile.ZipFile(io.BytesIO(VARIANTS["xlsx"])) as book:
        members = {name: book.read(name) for name in book.namelist()}
    usual, strict = b"schemas.openxmlformats.org/officeDocument/2006", b"purl.oclc.org/ooxml"
    members["_rels/.rels"] = members["_rels/.rels"].replace(usual, strict + b"/officeDocument")
    assert "a Strict Open XML workbook" in cli.error("tune", save(zipped(members)), *TUNE)


def test_gzip_is_limited_alone_and_with_the_packing_around_it(cli, monkeypatch):
    plain = gzip.compress(b"PAR1" + bytes(2**27 + 2**20))
    assert "1,000 times its size" in cli.error("tune", save(plain), *TUNE)
    monkeypatch.setattr(packing, "_STRETCH_BYTES", 2**21)
    nested = zipped({"a": gzip.compress(b"sick,risk\n") + gzip.compress(b"1,0.5\n" * 9999) * 999})
    assert "2,000 times its size" in cli.error("tune", save(nested), *TUNE)


def test_a_parquet_file_that_is_damaged_near_its_end_gives_no_figure(cli):
    rng = np.random.default_rng(0)
    rows = pl.DataFrame({"y": np.arange(400_000) % 2, "s": rng.random(400_000)})
    rows.write_parquet("rows.parquet", row_group_size=20_000)
    last = pq.read_metadata("rows.parquet").row_group(19).column(1)
    with open("rows.parquet", "r+b") as file:
        file.seek(last.data_page_offset)
        file.write(b"\xff" * 64)
    assert "Cannot read rows.parquet" in cli.error("tune", "rows.parquet", "--label=y", "--score=s")
    told = cli.error("apply", "s>=0.5", "rows.parquet", "--out", "decided.csv")
    assert "Cannot read rows.parquet" in told
    assert not Path("decided.csv").exists()
