"""Dask gives the answer that memory gives."""

import os
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from engine_checks import PIECES, monitors_as_in_memory, same_as_in_memory

import phicut
from phicut import InputError


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "processes": True}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local, Client(local):
        yield local


@pytest.mark.xdist_group("dask")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("cluster")
class TestDask:
    @pytest.mark.parametrize("score", ["plain", "crowded", "tied", "long"])
    def test_the_same_rule(self, score):
        pieces = [*PIECES[:2], *PIECES[2].iter_slices(300), *PIECES[3:]]
        same_as_in_memory(dd.from_map(lambda at: pieces[at].to_pandas(), range(len(pieces))), score)

    def test_tune_and_refusals(self, folder):
        data = dd.read_parquet(folder / "*.parquet")
        same_as_in_memory(data, "plain", phicut.tune, sample_weight="w", n_resamples=50)
        with pytest.raises(InputError, match="groups= cannot be used with the Dask frame"):
            phicut.tune("y", "plain", groups="w", data=data)
        broken = pd.DataFrame({"y": ["a", "b"] * 10, "s": [*range(17), np.nan, 1, 2]})
        with pytest.raises(InputError, match="first at row 2 of partition 3"):
            phicut.optimize("y", "s", pos_label="a", data=dd.from_pandas(broken, npartitions=4))

    def test_monitor(self, folder):
        monitors_as_in_memory(dd.read_parquet(folder / "*.parquet"))

    def test_columns_named_by_numbers(self):
        rows = pd.DataFrame({0: [0, 0, 1, 1], 1: [1.0, 2.0, 4.0, 5.0]})
        assert phicut.optimize(0, 1, data=dd.from_pandas(rows, npartitions=2)).rule.threshold == 3
        rows.loc[3, 1] = np.nan
        with pytest.raises(InputError, match="first at row 1 of partition 1"):
            phicut.optimize(0, 1, data=dd.from_pandas(rows, npartitions=2))

    def test_a_killed_worker_costs_only_time(self, tmp_path):
        pieces, marker = [piece.to_pandas() for piece in PIECES], str(tmp_path / "died")

        def load(at):
            if at == 2 and not os.path.exists(marker):
                Path(marker).touch()
                os._exit(1)
            return pieces[at]

        same_as_in_memory(dd.from_map(load, range(len(pieces)), meta=pieces[0]), "plain")
        assert os.path.exists(marker)
