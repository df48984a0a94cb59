from datetime import date

import numpy as np
import polars as pl
import pytest

import phicut
from phicut._data import table as tables
from phicut._data.formats.opening import open_table
from phicut._data.periods import PeriodColumn, in_order, period_table
from phicut._data.table import ReadOptions

# Five rows a day, from the first second of January to the last day of March.
SECONDS = 1_735_689_600 + 17_280 * np.arange(450)
DAYS = (SECONDS // 86_400).astype("datetime64[D]")


def read(table, every=None):
    column, name = PeriodColumn(table, table.columns[0], every), table.columns[0]
    batches = (column.read(frame, start) for start, frame in table.numbered([name]))
    return [batch.values[code] for batch in batches for code in batch.codes]


def in_memory(values):
    return period_table(values, "time", "the data", values)


@pytest.mark.parametrize(
    "names",
    [
        ["10/2024", "11/2024", "12/2024", "01/2025"],
        ["9.2024", "10.2024", "1.2025"],
        ["12/24", "01/25", "02/25"],
        ["Q3 2024", "Q4 2024", "Q1 2025"],
        ["2024Q4", "2025Q1", "2025Q2"],
        ["4Q24", "1Q25", "2Q25"],
        ["FY24 Q4", "FY25 Q1", "FY25 Q2"],
        ["4th quarter 2024", "1st quarter 2025", "2nd quarter 2025"],
        ["H2 2024", "H1 2025", "H2 2025"],
        ["week 52, 2024", "week 1, 2025", "week 10, 2025"],
        ["Nov-24", "Dec-24", "Jan-25"],
        ["Nov", "December", "Jan"],
        ["w51", "w52", "w1", "w2"],
        ["2023/24", "2024/25", "2025/26"],
        ["2025-01-31", "2025-01-31T10:30", "2025-02-01"],
        [date(2024, 12, 31), date(2025, 1, 1)],
    ],
)
def test_names_that_show_their_order_get_it(names):
    for given in names, names[::-1], names[1:] + names[:1]:
        notes = []
        assert in_order([None, *given], None, "month", notes) == [*names, None]
        assert not notes


@pytest.mark.parametrize(
    "names",
    [
        ["pilot", "launch", "after"],
        ["autumn 2024", "winter 2024", "spring 2025"],
        ["Q3", "Q4", "Q1", "Q2"],
        ["12/11", "01/12", "02/12"],
    ],
)
def test_other_names_keep_the_order_of_the_rows_with_a_note(names):
    notes = []
    assert in_order(names, None, "phase", notes) == names
    assert "order of the rows" in notes[0]


def test_monitor_follows_that_order():
    y, scores = np.arange(400) % 2, np.arange(400) % 2 + np.arange(400) % 100 / 200
    for names in ["10/2024", "11/2024", "12/2024", "01/2025"], ["pilot", "launch", "b", "a"]:
        watch = phicut.monitor(
            phicut.ThresholdRule(1), y, scores, scores, period=np.repeat(names, 100), n_resamples=20
        )
        assert [period.period for period in watch.periods] == names
        assert ("order of the rows" in " ".join(str(watch).split())) == ("pilot" in names)


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        (SECONDS, "seconds since"),
        (SECONDS * 10**3, "milliseconds"),
        (SECONDS * 10**6, "microseconds"),
        (SECONDS * 10**9, "nanoseconds"),
        (SECONDS / 86_400 + 25_569, "Excel"),
        (np.array([int(str(day).replace("-", "")) for day in DAYS]), "yyyymmdd"),
    ],
)
def test_numbers_are_cut_into_months_and_their_unit_is_said(values, unit, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_ROWS", 100)
    pl.DataFrame({"time": values, "risk": 0.5}).write_csv(tmp_path / "live.csv")
    for table in in_memory(values), open_table(tmp_path / "live.csv", ReadOptions()):
        assert read(table, "month") == ["2025-01"] * 155 + ["2025-02"] * 140 + ["2025-03"] * 155
        assert f"as {unit}" in table.notes()[0]


@pytest.mark.parametrize(
    "values",
    [
        [2024, 2025],
        [202412, 202501],
        [20089, 20120],  # R's days, which Excel would put in 1954
        [0, 40_000, 172_792],  # seconds since a study began
        [2025010110, 2025020123],
        [2501011030, 2502012359],
    ],
)
def test_other_numbers_are_not_taken_for_dates(values):
    with pytest.raises(phicut.InputError, match="no dates"):
        read(in_memory(values), "month")
    assert read(in_memory(values)) == values


def test_a_stray_number_among_timestamps_is_named():
    with pytest.raises(phicut.InputError, match="0 at row 451"):
        read(in_memory(np.append(SECONDS, 0)), "month")
