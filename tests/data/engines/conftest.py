"""Limits so low that few rows take the path of very many."""

import pytest
from engine_checks import PIECES

from phicut._data import sources
from phicut._search.source import Source


@pytest.fixture(autouse=True)
def _cramped(monkeypatch):
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(Source, "capacity", 1000)
    monkeypatch.setattr(Source, "n_bins", 256)
    monkeypatch.setattr(Source, "bins_beside_bulk", 256)
    monkeypatch.setattr(Source, "rows_for_a_guess", 0)


@pytest.fixture
def folder(tmp_path):
    for at, piece in enumerate(PIECES):
        piece.write_parquet(tmp_path / f"{at}.parquet")
    (tmp_path / "_SUCCESS").touch()
    return tmp_path
