"""Every kind of file and frame gives the answer that the same rows give in memory."""

from pathlib import Path

import dask
import dask.dataframe as dd
import polars as pl
import pytest
from engine_checks import SORTED, answers_as_in_memory, differences
from table_files import as_workbook, save

from phicut._data import sources

ROWS = SORTED["y", "plain", "w"].with_columns(colour=pl.lit("grün"), part=pl.col("w") % 2)
ARFF = "@relation r\n@attribute y {false,true}\n@attribute plain real\n@attribute w real\n@data\n"
WRITERS = {
    "csv": ROWS.write_csv,
    "semicolons": lambda path: ROWS.write_csv(path, separator=";", decimal_comma=True),
    "utf-16": lambda path: save(ROWS.write_csv().encode("utf-16"), path),
    "cp1252": lambda path: save(ROWS.write_csv().encode("cp1252"), path),
    "gzip": lambda path: ROWS.to_pandas().to_csv(path, index=False, compression="gzip"),
    "parquet": ROWS.write_parquet,
    "folder": lambda path: ROWS.write_parquet(path, partition_by="part"),
    "arrow": ROWS.write_ipc,
    "jsonl": ROWS.write_ndjson,
    "xlsx": lambda path: save(as_workbook([ROWS.columns, *ROWS.rows()]), path),
    "arff": lambda path: save(ARFF + ROWS[:, :3].write_csv(include_header=False), path),
}
FRAMES = {
    "pandas": ROWS.to_pandas,
    "arrow": ROWS.to_arrow,
    "dict": lambda: ROWS.to_dict(as_series=False),
    "lazy": ROWS.lazy,
    "dask": lambda: dd.from_pandas(ROWS.to_pandas(), npartitions=3),
}


def written(kind, folder: Path):
    WRITERS[kind](path := str(folder / "rows"))
    return path


def test_the_comparison_sees_a_difference():
    assert not list(differences({"a": [1, 0.5]}, {"a": [1, 0.5]}))
    for changed in ({}, {"a": [1]}, {"a": [1.0, 0.5]}, {"a": [1, 0.500001]}):
        assert list(differences(changed, {"a": [1, 0.5]}))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file(kind, tmp_path):
    answers_as_in_memory(written(kind, tmp_path))


@pytest.mark.parametrize("kind", ["csv", "parquet", "folder"])
def test_a_file_that_is_streamed(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    answers_as_in_memory(written(kind, tmp_path))


@pytest.mark.parametrize("kind", FRAMES)
def test_a_frame(kind):
    with dask.config.set(scheduler="synchronous"):
        answers_as_in_memory(FRAMES[kind]())
