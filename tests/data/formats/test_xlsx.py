"""Excel workbooks."""

import openpyxl
import polars as pl
import xlsxwriter
from table_files import BEST, TUNE, VARIANTS, read, save

from phicut._data.formats import spreadsheet


def test_archives_and_rules_have_limits(cli, monkeypatch):
    save(VARIANTS["xlsx"])
    monkeypatch.setattr(spreadsheet, "MAX_CELLS", 100)
    assert "limit of 100 cells" in cli.error("tune", "file", *TUNE)
    monkeypatch.setattr("phicut._files.MAX_UNPACKED_BYTES", 1000)
    assert "unpacks to over the limit" in cli.error("tune", "file", *TUNE)
    assert "unpacks to over the limit" in cli.error("apply", "file", "file")
    assert "damaged" in cli.error("apply", save("[" * 100_000, "rule"), "file")


def test_a_workbook_keeps_its_formulas_and_their_values(cli):
    BEST.rule.save("rule")
    with xlsxwriter.Workbook("in.xlsx") as book:
        book.add_worksheet("notes").write_formula("A1", "=SUM(data!B:B)", None, 1.0)
        sheet = book.add_worksheet("data")
        sheet.write_row("A1", ["id", "risk"])
        sheet.write_column("A2", [42, 43], book.add_format({"num_format": "00000"}))
        sheet.write_formula("B2", "=0.45*2", None, 0.9)
        sheet.write("B3", 0.1)
        sheet.write_blank("F2", None, book.add_format({"bold": True}))
    cli("apply", "rule", "in.xlsx", "--score", "risk", "--out", "out.xlsx")
    assert read("out.xlsx").rows() == [("00042", "0.9", "TRUE"), ("00043", "0.1", "FALSE")]
    assert pl.read_excel("out.xlsx", sheet_name="data")["prediction"].to_list() == [1, 0]
    book = openpyxl.load_workbook("out.xlsx")
    assert (book["notes"]["A1"].value, book["data"]["B2"].value) == ("=SUM(data!B:B)", "=0.45*2")
