"""A new kind of rule is one class and one entry, even with a further column and three outcomes."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from helpers import SAMPLES

import phicut
from phicut._rules import storage
from phicut._rules.entries import read_fields
from phicut._rules.needs import Category, Needs, Output


@dataclass(frozen=True)
class ReviewAbroad(phicut.ThresholdRule):
    _kind = "review_abroad"
    _needs = property(lambda self: Needs([None], ["risk"], [None], {"by": Category("market")}))
    _outputs = property(lambda self: [Output(("approve", "decline", "review"))])

    @classmethod
    def _from_dict(cls, entry):
        return cls(**read_fields(entry, cls))

    def _decide(self, scores, extra_columns):
        return [self._flags(scores[0]) * np.where(extra_columns["by"] == "home", 1, 2)]


def test_a_new_kind_is_saved_loaded_and_applied(cli, monkeypatch):
    ReviewAbroad(0.5).save("rule")
    Path("rows.csv").write_text("risk,market\n0.1,home\n0.9,home\n0.9,abroad\n,home\n")
    assert "does not know" in cli.error("apply", "rule", "rows.csv")
    monkeypatch.setitem(storage.KINDS, "review_abroad", ReviewAbroad)
    assert phicut.load_rule("rule") == ReviewAbroad(0.5)
    lines = cli("apply", "rule", "rows.csv").stdout.splitlines()
    assert [line.split(",")[2] for line in lines[1:]] == ["approve", "decline", "review", ""]


def test_an_unknown_kind_is_not_called_damaged(tmp_path):
    stored = json.loads((SAMPLES / "rule-v1-threshold.json").read_text())
    (tmp_path / "rule").write_text(json.dumps(stored | {"kind": "spline"}))
    with pytest.raises(phicut.InputError, match=r"'spline'.*later phicut") as caught:
        phicut.load_rule(tmp_path / "rule")
    assert "damaged" not in str(caught.value)
