"""CSV and its kin."""

import contextlib
import csv
import json

from hypothesis import given
from hypothesis import strategies as st
from table_files import HEAD, TUNE, save

import phicut
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions


def test_no_header_thousands_and_a_late_decimal(cli):
    save('0,"1,000.5"\n1,"2,000.5"\n0,3\n')
    assert cli.json("tune", "file", "--label", "1", "--score", "2")["rule"]["threshold"] > 1000.5
    save("sick,risk\n" + "0,1\n" * 100_000 + "1,1.5\n")
    assert cli.json("tune", "file", *TUNE)["rule"]["threshold"] == 1.25


CELLS = st.text(st.sampled_from('ab1,;"\n\t|é.'), max_size=5)


@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t|"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, pairs, delimiter):
    rows = [(str(at), *pair, "z") for at, pair in enumerate(pairs)]
    with open(tmp_path / "file", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([HEAD, *rows])
    table = open_table(tmp_path / "file", ReadOptions(delimiter=delimiter, header_line=1))
    assert table.whole(HEAD).fill_null("").rows() == rows


@given(
    st.binary(max_size=30) | st.text(st.sampled_from('01.,;"\n\r %a-'), max_size=40).map(str.encode)
)
def test_no_bytes_crash_the_reader(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with contextlib.suppress(phicut.InputError):
        columns = open_table(tmp_path / "file", ReadOptions()).columns
        best = phicut.optimize(columns[0], columns[-1], direction="auto", data=tmp_path / "file")
        assert json.dumps(best.to_dict(), allow_nan=False)
