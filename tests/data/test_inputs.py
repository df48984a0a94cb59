import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import phicut

Y, SCORES = ["b", "a", "b", "a", "a"], [0.9, 0.2, 0.7, 0.4, 0.8]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_any_column_will_do(wrap):
    best = phicut.optimize(wrap(Y), wrap(SCORES), pos_label="b")
    assert best.rule.predict(wrap(SCORES)).tolist() == ["b", "a", "b", "a", "b"]


@pytest.mark.parametrize(
    ("y", "scores", "options", "message"),
    [
        ([0, 1, 1], [0, np.nan, np.nan], {}, "y_score is NaN.* 2 rows, first at row 1 .*Drop"),
        ([0, None, 1], [1, 2, 3], {}, "y_true is missing in 1 row, first at row 1"),
        (pd.array(["a", pd.NA, "b"]), [1, 2, 3], {}, "missing in 1 row"),
        ([1, 1], [1, 2], {}, "only one class, 1, in 2 rows"),
        ([0, 1, 0, 1, 7], range(5), {}, "3 classes.* 7 is in 1 row, first at row 4"),
        ([0, 1], [1, 2, 3], {}, "y_true has 2 rows, y_score has 3 rows"),
        ([0, 1], [1, 2], {"sample_weight": [1, -1]}, "negative in 1 row, first at row 1"),
        ([0, 1], [1, 2], {"sample_weight": [1, 0]}, "one class"),
        ([], [], {}, "no rows"),
        ([1, 2], [1, 2], {}, "pos_label="),
        (["a", "b"], [1, 2], {"pos_label": "c"}, "not the positive class 'c'"),
        ([0, 1], ["1", "x"], {}, "no number"),
        ([0, 1], [[1, 2], [3, 4]], {}, r"predict_proba"),
        ([0, 1], [1, 2], {"direction": "up"}, "Unknown direction"),
        ([0, 1], [1, 2], {"prevalence": 5}, "0.05 for 5%"),
        ([0, 1], [1, 2], {"constraints": "precision=0.8"}, "Cannot read the constraint"),
        ([0, 1], [1, 2], {"constraints": "precision>=80"}, "out of range"),
    ],
)
def test_bad_input_is_explained(every_path, y, scores, options, message):
    with pytest.raises(phicut.InputError, match=message):
        phicut.optimize(y, scores, **options)


@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_faults_are_counted_across_blocks_and_threads(nan):
    y, scores = np.arange(900_000) % 2, np.linspace(0, 1, 900_000)
    scores[[600_001, 899_999]] = nan
    with pytest.raises(phicut.InputError, match="2 rows, first at row 600001"):
        phicut.optimize(y, scores)


def test_a_row_of_no_weight_is_absent():
    kept = phicut.optimize([0, 1, 1], [1, 2, 5], sample_weight=[1, 2, 1])
    assert phicut.optimize([0, 9, 1, 1], [1, np.nan, 2, 5], sample_weight=[1, 0, 2, 1]) == kept


def test_reversed_scores_get_a_warning_and_no_flip():
    y = np.arange(60) < 20
    with pytest.warns(UserWarning, match="direction='lower'"):
        assert phicut.optimize(y, np.arange(60)).rule.direction == "higher"


def test_importing_loads_nothing_heavier_than_numpy():
    code = "from phicut import optimize, tune; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "numpy" in loaded.stdout.split()
    assert not {"scipy", "polars", "sklearn", "matplotlib", "typer"} & set(loaded.stdout.split())


def test_long_integers_stay_exact_in_lists():
    scores = [1, 2**63 + 1, 2**63 + 2]
    assert phicut.optimize([0, 0, 1], scores).rule.predict(scores).tolist() == [0, 0, 1]


def test_the_warning_survives_counting_in_bulk():
    rng = np.random.default_rng(0)
    y = rng.random(10**6) < 0.05
    scores = rng.normal(size=len(y)) + y * np.where(rng.random(len(y)) < 0.25, 6, -3)
    with pytest.warns(UserWarning, match="tend to have lower"):
        phicut.optimize(y, scores)


def test_far_apart_weights_survive_a_change_of_prevalence():
    options = {"sample_weight": [1e200, 1e-200] * 2, "prevalence": 0.5}
    assert phicut.optimize([0, 1, 0, 1], [1, 3, 2, 4], **options).value == pytest.approx(1)
