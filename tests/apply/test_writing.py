"""What `apply` writes, and that a failure leaves nothing behind."""

import os
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from table_files import BEST, FRAME, RISK, SICK, TUNE, VARIANTS, read, save

import phicut


@pytest.mark.parametrize("kind", ["semicolons and decimal commas", "title", "UTF-16", "CR"])
def test_apply_changes_nothing_but_the_ends_of_rows(cli, kind):
    cli("tune", save(VARIANTS[kind]), *TUNE, "--out", "rule")
    encoding = "utf-16" if kind == "UTF-16" else "utf-8"
    result = cli("apply", "rule", "-", stdin=Path("file").read_bytes()).stdout_bytes.decode(
        encoding
    )
    for added in ("prediction", "yes", "no"):
        for ending in (f"{separator}{added}{end}" for separator in ",;\t" for end in "\r\n"):
            result = result.replace(ending, ending[-1])
    assert result == Path("file").read_bytes().decode(encoding)


@pytest.mark.parametrize("source", ["xlsx", "tabs", "Parquet"])
@pytest.mark.parametrize("suffix", ["xlsx", "csv", "parquet", "arrow", "jsonl", "csv.gz"])
def test_any_format_becomes_any_other_and_text_stays_text(cli, source, suffix):
    rule = phicut.optimize(np.where(SICK, "=1+1", "no"), RISK, pos_label="=1+1").rule
    rule.save("rule")
    cli("apply", "rule", save(VARIANTS[source]), "--score", "risk", "--out", f"out.{suffix}")
    decided = read(f"out.{suffix}")
    assert decided["id"].equals(FRAME["id"])
    assert decided["risk"].cast(pl.Float64).to_list() == RISK
    assert set(decided["prediction"]) == {"no", "'" * suffix.startswith("csv") + "=1+1"}
    if suffix == "xlsx":
        assert b"<f>" not in zipfile.ZipFile("out.xlsx").read("xl/worksheets/sheet1.xml")
    assert "--prediction-name" in cli.error("apply", "rule", f"out.{suffix}", "--score", "risk")


def test_a_failure_leaves_no_file_and_no_rows_leave_a_header(cli):
    BEST.rule.save("rule")
    cli.error("apply", "rule", save("risk\n1\nhigh\n"), "--out", "out.parquet")
    assert sorted(os.listdir()) == ["file", "rule"]
    cli("apply", "rule", save("risk\n"), "--score", "risk", "--out", "out.parquet")
    assert pl.read_parquet("out.parquet").columns == ["risk", "prediction"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and signals")
@pytest.mark.parametrize("mishap", ["full disk", "closed pipe", "Ctrl-C"])
def test_a_mishap_leaves_no_traceback_and_no_part_of_a_file(cli, mishap):
    BEST.rule.save("rule")
    save("risk\n" + "0.25\n" * 3_000_000)
    out = {"full disk": ["--out", "/dev/full"], "Ctrl-C": ["--out", "out.csv"]}.get(mishap, [])
    with subprocess.Popen(
        [sys.executable, "-m", "phicut", "apply", "rule", "file", *out],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdout.close()
        if mishap == "Ctrl-C":
            while len(os.listdir()) < 3 and process.poll() is None:
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == {"full disk": 2, "closed pipe": 141, "Ctrl-C": 130}[mishap]
    assert sorted(os.listdir()) == ["file", "rule"]


def test_missing_scores_are_blank_however_they_are_written(cli):
    BEST.rule.save("rule")
    save('risk\n0.9\n""\n\n-999.0\n0.1\n\n')
    told = cli("apply", "rule", "file", "--missing", "-999", "--out", "out.parquet").stderr
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == [1, None, None, None, 0]
    assert "Left 3 rows blank" in told
    save('t\trisk\n"a\t0.9\nb"\t0.1\n')
    assert cli("apply", "rule", "file", "--no-quotes").stdout.count("\t") == 6
