"""A rule, a model or a page replaces only a file of its own kind."""

import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from helpers import SAMPLES

import phicut

# How the pages of release 2 begin.
EARLIER_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>Decision rule</title>
"""
OTHERS = {
    "table": "y,s\n1,2\n",
    "settings": '{"format": "other", "note": "phicut-rule"}',
    "lines": '{"y": 1}\n{"y": 0}\n',
    "site": "<!doctype html><title>Decision rule</title>",
    "archive": "PK\x03\x04 and no more",
}
COMMANDS = {
    "rule": [
        "tune ABSENT --out",
        "triage ABSENT --max-undecided=0.1 --out",
        "compare ABSENT --out",
        "monitor s>=1 ABSENT --reference=rows.csv --out",
    ],
    "model": ["fit ABSENT --out"],
    "page": [
        "tune ABSENT --report",
        "evaluate s>=1 ABSENT --report",
        "fit ABSENT --out=m.skops --report",
    ],
    "table": ["apply s>=1 ABSENT --out", "fit ABSENT --out=m.skops --scores-out"],
}


@pytest.fixture
def files(cli):
    shutil.copyfile(SAMPLES / "rule-v1-threshold.json", "rule")
    shutil.copyfile(SAMPLES / "model-v2-own.skops", "model")
    for name, text in (OTHERS | {"page": EARLIER_PAGE}).items():
        Path(name).write_text(text)
    return {name: Path(name).read_bytes() for name in os.listdir()}


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_command_refuses_before_it_reads_anything(cli, files, kind):
    for command in COMMANDS[kind]:
        for name in files:
            allowed = name == kind or (kind == "table" and name in OTHERS)
            assert ("would destroy it" in cli.error(*command.split(), name)) != allowed
    assert {name: Path(name).read_bytes() for name in os.listdir()} == files


@pytest.mark.parametrize("kind", ["rule", "model", "page"])
def test_python_replaces_only_its_own_kind_or_nothing(files, kind):
    write = {
        "rule": lambda: phicut.ThresholdRule(1).save,
        "model": lambda: phicut.load_model(SAMPLES / "model-v1-logistic.skops").save,
        "page": lambda: phicut.evaluate(phicut.ThresholdRule(1), [1, 1], [1, 2]).to_html,
    }[kind]()
    for name in files.keys() - {kind}:
        with pytest.raises(phicut.InputError, match="would destroy it"):
            write(name)
        assert Path(name).read_bytes() == files[name]
    Path("empty").touch()
    for name in (kind, kind, "empty", os.devnull):
        write(name)
    assert Path(kind).read_bytes() != files[kind]
    assert Path("empty").stat().st_size


def test_a_rule_that_is_damaged_or_reordered_is_still_a_rule(files):
    for text in (
        files["rule"][:60].decode(),
        json.dumps(json.loads(files["rule"]), sort_keys=True),
    ):
        Path("rule").write_text(text)
        phicut.ThresholdRule(1).save("rule")
        assert phicut.load_rule("rule") == phicut.ThresholdRule(1)


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
@pytest.mark.parametrize(
    "command",
    [
        "apply s>=20 rows.csv --out",
        "fit rows.csv --label=y --feature=s --model=logistic --resamples=0 --out=m --scores-out",
    ],
)
def test_rows_replace_an_earlier_output_but_no_other_rows(cli, command, suffix):
    rows = pl.DataFrame({"id": range(40), "y": [0, 0, 0, 1] * 5 + [0, 1, 1, 1] * 5, "s": range(40)})
    rows.write_csv("rows.csv")
    write = {"xlsx": "write_excel", "jsonl": "write_ndjson"}.get(suffix, f"write_{suffix}")
    getattr(rows.select("id", "y"), write)(labels := Path(f"labels.{suffix}"))
    before = labels.read_bytes()
    assert "would be lost" in cli.error(*command.split(), labels)
    assert labels.read_bytes() == before
    for _ in range(2):
        cli(*command.split(), f"out.{suffix}")
