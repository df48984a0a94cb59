"""The compressions and formats that a library reads, and their limits."""

import bz2
import datetime
import gzip
import io
import lzma
import sys
import tarfile
import warnings
import zipfile
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import xlwt
from table_files import BEST, HEAD, RISK, SICK, TUNE, TYPED, VARIANTS, lines, read, save

from phicut._data.formats import jsonl, ods, packing, statistical, xls

FRAME = pd.DataFrame(TYPED, columns=HEAD)
PLAIN = lines().encode()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


PACKERS = {
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": packing.zstd.compress,
    "zip": lambda content: zipped({"a/": "", "a/t": content, "__MACOSX/a/._t": "x"}),
}


def gives_the_same(cli, path):
    tuned = cli.json("tune", path, *TUNE, "--out", "rule")
    assert tuned["rule"]["threshold"] == BEST.rule.threshold
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    cli("apply", "rule", path, "--out", "out.csv")
    assert read("out.csv").drop("prediction").equals(read(save(PLAIN, "plain")))


@pytest.mark.parametrize("packer", PACKERS)
@pytest.mark.parametrize("inside", ["xlsx", "Parquet", "gzip"])
def test_compressions(cli, packer, inside):
    gives_the_same(cli, save(PACKERS[packer](VARIANTS[inside])))


@pytest.mark.parametrize("packer", PACKERS)
def test_a_file_that_is_cut_short_is_refused(cli, packer):
    assert "damaged" in cli.error("tune", save(PACKERS[packer](PLAIN)[:-9]), *TUNE)


@pytest.mark.parametrize("packer", ["bzip2", "xz", "zstd"])
def test_streams_are_joined_and_their_ratio_is_limited(cli, monkeypatch, packer):
    pack = PACKERS[packer]
    gives_the_same(cli, save(pack(PLAIN[:99]) + pack(PLAIN[99:])))
    monkeypatch.setattr(packing, "_STRETCH_BYTES", 2**21)
    assert "2,000 times its size" in cli.error("tune", save(pack(b"\n" * 2**22)), *TUNE)


def test_archives_that_are_not_one_table(cli):
    assert "holds 'a'" in cli.error("tune", save(zipped({"a": PLAIN, "b": PLAIN})))
    assert "Unpack it" in cli.error("tune", save(zipped({"a": PLAIN}, zipfile.ZIP_BZIP2)))
    assert "packed twice" in cli.error("tune", save(zipped({"a": zipped({"b": PLAIN})})))
    assert "packed twice" in cli.error("tune", save(gzip.compress(lzma.compress(PLAIN))))
    with tarfile.open("tar", "w:gz") as archive:
        archive.add(save(PLAIN))
    assert "a tar archive" in cli.error("tune", "tar")


def as_xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    return book, sheet


WRITERS = {
    "xls": lambda path: as_xls([HEAD, *TYPED])[0].save(path),
    "ods": lambda path: FRAME.to_excel(path, engine="odf", index=False, startrow=2, startcol=1),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "dta": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "old dta": lambda path: FRAME.to_stata(path, write_index=False, version=114),
    "xpt": lambda path: pyreadstat.write_xport(FRAME, path),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats(cli, kind):
    WRITERS[kind]("in.ods")  # the name plays no part
    gives_the_same(cli, "in.ods")
    assert "Error" in cli.error("tune", save(Path("in.ods").read_bytes()[:700]), *TUNE)


@pytest.mark.filterwarnings("error")
def test_a_librarys_warning_is_not_taken_for_damage(cli, monkeypatch):
    WRITERS["ods"]("in.ods")
    monkeypatch.setattr(ods._OdsBook, "merged", lambda *_: warnings.warn("old", FutureWarning, 1))
    with pytest.raises(FutureWarning, match="old"):
        read("in.ods")


def test_the_cells_of_xls(cli):
    book, sheet = as_xls([["risk", "when", "code", "flag", "city"], [1.5], [2]])
    sheet.write(1, 1, datetime.date(2024, 2, 29), xlwt.easyxf(num_format_str="D-MMM-YY"))
    sheet.write(1, 2, 42, xlwt.easyxf(num_format_str="00000"))
    sheet.write(1, 3, True)
    sheet.row(2).set_cell_error(3, "#DIV/0!")
    sheet.write_merge(1, 2, 4, 4, "York")
    book.save("file")
    assert read("file").rows() == [
        ("1.5", "2024-02-29", "00042", "TRUE", "York"),
        ("2", None, None, "#DIV/0!", "York"),
    ]


def test_ods_merged_cells_and_repeats(cli):
    frame = pd.DataFrame({"city": "York", "n": [1, 2], "risk": [0.5, 2]})
    frame.set_index(["city", "n"]).to_excel("in.ods", engine="odf")
    assert read("in.ods").rows() == [("York", "1", "0.5"), ("York", "2", "2")]
    with zipfile.ZipFile("in.ods") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    repeated = b'<table:table-row table:number-rows-repeated="999999999"'
    members["content.xml"] = members["content.xml"].replace(b"<table:table-row", repeated)
    assert "over the limit" in cli.error("tune", save(zipped(members)))


def test_codes_are_explained_and_declared_gaps_are_missing(cli):
    frame = pd.DataFrame({"sick": [*SICK.astype(float), 1], "risk": [*RISK, -9]})
    meanings = {"sick": {0: "well", 1: "ill"}}
    pyreadstat.write_sav(frame, "f", variable_value_labels=meanings, missing_ranges={"risk": [-9]})
    tuned = cli.json("tune", "f", *TUNE, "--drop-missing")
    assert tuned["in_sample"]["counts"] == BEST.counts.to_dict()
    assert repr(tuned["rule"]["positive"]) == "1"
    assert "0 is 'well', 1 is 'ill'" in tuned["notes"][0]


@pytest.mark.parametrize("kind", ["xls", "sav", "dta", "xpt", "json"])
def test_limits(cli, monkeypatch, kind):
    monkeypatch.setattr(statistical, "MAX_CELLS", 100)
    monkeypatch.setattr(xls, "MAX_BYTES", 100)
    monkeypatch.setattr(jsonl, "MAX_ARRAY_BYTES", 100)
    WRITERS.get(kind, lambda path: FRAME.to_json(path, orient="records"))("file")
    assert "over the limit" in cli.error("tune", "file", *TUNE)


def test_the_extra_is_named_where_it_is_missing(cli, monkeypatch):
    WRITERS["sav"]("file")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    assert "phicut[readstat]" in cli.error("tune", "file", *TUNE)
