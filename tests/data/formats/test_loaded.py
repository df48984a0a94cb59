"""Formats that are parsed whole: real files, and faulty ones."""

import contextlib
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_files import ARFF_HEAD, read_text

from phicut import InputError
from phicut._data.cells import numbers
from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions

# Rows, columns, missing cells, the label, and how many rows have each class.
PUBLISHED = {
    "unbalanced.arff": (856, 33, 0, "Outcome", [12, 844]),
    "breast-cancer.arff": (286, 10, 9, "Class", [85, 201]),
    "vote.arff": (435, 17, 392, "Class", [168, 267]),
    "hypothyroid.arff": (3772, 30, 6064, "Class", [2, 95, 194, 3481]),
    "credit-g.arff": (1000, 21, 0, "class", [300, 700]),
    "ReutersCorn-test.arff": (604, 2, 0, "class-att", [24, 580]),
    "cm1.arff": (498, 22, 0, "defects", [49, 449]),
    "medical.arff": (978, 1494, 0, "Class-4-753_0", [266, 712]),
    "cleveland-0_vs_4.nulls.dat": (177, 14, 4, -1, [13, 164]),
    "ecoli-0-1_vs_5.dat": (240, 7, 0, -1, [20, 220]),
    "saheart.dat": (462, 10, 0, -1, [160, 302]),
    "heart_scale": (270, 14, 0, "label", [120, 150]),
    "agaricus.txt.test": (1611, 127, 0, "label", [776, 835]),
    "a1a": (1605, 120, 0, "label", [395, 1210]),
    "rank.test": (768, 301, 0, "label", [10, 44, 206, 252, 256]),
    "aSAH.converted.csv": (113, 7, 0, "outcome", [41, 72]),
    "suicide.converted.csv": (532, 4, 0, "suicide", [36, 496]),
    "ROCR_hiv.converted.csv": (3450, 4, 0, "label", [780, 2670]),
    "SF.FC.M1.csv": (731, 20, 948, "rlz.M1", [26, 705]),
    "recid.csv": (1000, 17, 0, "two_year_recid", [476, 524]),
    "march_madness_women.csv": (5108, 17, 0, "rd7_win_outcome", [79, 5029]),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_real_files_have_their_published_shape(shared, name):
    rows, width, missing, label, classes = PUBLISHED[name]
    table = open_table(shared / "formats" / name, ReadOptions())
    frame = table.whole(table.columns)
    assert frame.shape == (rows, width)
    assert sum(numbers.trimmed(c, table.options).null_count() for c in frame) == missing
    assert sorted(Counter(frame[:, label]).values()) == classes


@pytest.mark.parametrize("name", ["ReutersCorn-test.arff", "medical.arff", "saheart.dat", "a1a"])
def test_real_files_can_be_learnt_from(shared, cli, name):
    path, label = shared / "formats" / name, PUBLISHED[name][3]
    named = ["--label", label] * (label != -1)
    assert cli.json("fit", path, *named, "--model", "logistic", "--out", "m")["estimate"] > 0.3
    decided = pl.read_csv(cli("apply", "m", path).stdout_bytes, infer_schema=False)
    assert decided.height == PUBLISHED[name][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARFF_HEAD, "no @data"),
        (ARFF_HEAD + "@data\n1,z\n", "Line 7 of file is ragged"),
        (ARFF_HEAD + "@data\n1,'z,p\n", "Line 7 of file has a quote"),
        (ARFF_HEAD + "@data\n{3 1}\n", "Line 7 of file is not a sparse row"),
        (ARFF_HEAD + "@data\n{0 high}\n", "Line 7 of file has no number for 'a b'"),
        (ARFF_HEAD + "@attribute bag relational\n", "Line 6 of file has a type"),
        ("1 1:2\n0 2:1\n1 2:x\n", "Line 3 of file is not one label"),
        ("1 1:2\n0 2:1 2:3\n", "Line 2 of file gives one index twice"),
        ("1 1:2\n0 99999999999999999999:1\n", "over the limit of 2,000,000"),
    ],
)
def test_a_fault_is_told_with_its_line(cli, content, message):
    with pytest.raises(InputError, match=message):
        read_text(content)


@pytest.mark.parametrize(
    ("format", "start"),
    [("arff", ARFF_HEAD), ("arff", ARFF_HEAD + "@data\n"), ("libsvm", ""), ("jsonl", "")],
)
@given(
    st.lists(
        st.sampled_from(
            [
                *"{}[],'\"\\%?: \n\r\t#10-.eé",
                "@data",
                "@attribute a ",
                "real",
                "qid:",
                '{"a":',
                "nan",
            ]
        ),
        max_size=25,
    )
)
def test_no_text_crashes_a_parser(tmp_path, format, start, pieces):
    with contextlib.chdir(tmp_path), contextlib.suppress(InputError):
        assert read_text(start + "".join(pieces), format=format).height <= len(pieces)
