"""What a type checker tells a user."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
from typing import assert_type
import numpy as np, polars as pl
import phicut
from phicut import Evaluation, JointEvaluation, JointTuning, Tuning

assert_type(phicut.tune("sick", "risk", data="rows.csv"), Tuning)
assert_type(phicut.tune([0, 1], [0.1, 0.9]), Tuning)
assert_type(phicut.tune([0, 1], pl.Series([0.1, 0.9])).rule, phicut.ThresholdRule)
assert_type(phicut.tune([0, 1, 2], np.eye(3)), Tuning | JointTuning)
assert_type(phicut.evaluate(phicut.ThresholdRule(0.5), [0, 1], [0, 1]), Evaluation)
assert_type(phicut.evaluate(phicut.MultilabelRule(()), [[0, 1]], [[0, 1]]), JointEvaluation)
loaded = phicut.evaluate(phicut.load_rule("a"), "y", "s")
assert_type(loaded, Evaluation | JointEvaluation | phicut.TriageEvaluation)
phicut.tune([0, 1], [0.1, 0.9], metrik="f1")  # type: ignore[call-overload]
"""


@pytest.mark.slow
def test_results_have_their_own_types(tmp_path):
    pytest.importorskip("mypy", reason="mypy is not installed")
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", program]
    checked = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
