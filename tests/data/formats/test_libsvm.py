"""LIBSVM."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from phicut._data.formats.opening import open_table
from phicut._data.table import ReadOptions


@pytest.mark.parametrize("name", ["heart_scale", "a1a", "rank.test"])
def test_libsvm_agrees_with_scikit_learn(shared, name):
    table = open_table(shared / "formats" / name, ReadOptions())
    expected = load_svmlight_file(shared / "formats" / name)[0]
    assert np.array_equal(table.matrix(table.columns[1:]).toarray(), expected.toarray())


def test_libsvm_features_keep_their_index_across_files(cli):
    X = np.random.default_rng(0).random((120, 5)).round(2)
    y = X[:, 1] > 0.6
    dump_svmlight_file(X, y, "train", zero_based=True)
    cli("fit", "train", "--model", "logistic", "--out", "m")
    Path("new").write_text("0 1:0.99 # no feature 0, 2, 3 or 4\n1 qid:7 1:0.01 9:5\n")
    decided = pl.read_csv(cli("apply", "m", "new").stdout_bytes)
    assert decided["prediction"].to_list() == [1, 0]
    assert decided["features"][1] == "qid:7 1:0.01 9:5"
