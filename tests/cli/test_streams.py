"""The command in a real shell: redirections, signals and a full disk harm no file."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from phicut._rules.threshold import ThresholdRule

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a shell, /dev and signals")

ROWS = "y,risk\n0,0.1\n1,0.9\n"
DECIDED = "y,risk,prediction\n0,0.1,0\n1,0.9,1\n"
TUNE = "tune in.csv --label y --score risk --resamples 0"


@pytest.fixture(autouse=True)
def _files(cli):
    ThresholdRule(0.5, score_column="risk").save("rule")
    Path("in.csv").write_text(ROWS)


def shell(line, status=0, before=""):
    command = f"{before} {shlex.quote(sys.executable)} -m phicut {line}"
    done = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.mark.parametrize("out", ["/dev/stdout >> log", "/dev/fd/3 3>> log"])
def test_a_file_that_the_shell_appends_to_is_appended_to(out):
    Path("log").write_text("before\n")
    shell(f"apply rule in.csv --out {out}")
    assert Path("log").read_text() == "before\n" + DECIDED


@pytest.mark.slow
@pytest.mark.parametrize("rest", ["- --out in.csv < in.csv", "in.csv >> in.csv"])
def test_an_input_is_not_written_to_by_a_redirection(rest):
    assert "input" in shell(f"apply rule {rest}", 2).stderr
    assert Path("in.csv").read_text() == ROWS


def test_a_read_only_file_is_left_alone(cli):
    Path("kept").write_text("old")
    os.chmod("kept", 0o444)
    assert "kept is read-only" in cli.error("apply", "rule", "in.csv", "--out", "kept")
    with pytest.raises(PermissionError, match="read-only"):
        ThresholdRule(0.5).save("kept")
    assert Path("kept").read_text() == "old"


@pytest.mark.slow
@pytest.mark.parametrize(
    "line",
    ["apply rule in.csv >&-", "apply rule in.csv --out /dev/stdout >&-", "apply rule - <&-"],
)
def test_a_closed_stream_that_is_needed_is_named(line):
    assert "is closed" in shell(line, 2).stderr


@pytest.mark.slow
def test_a_closed_stream_that_is_not_needed_is_no_obstacle():
    shell(f"{TUNE} --out new >&-")
    assert shell("apply new in.csv 2>&-").stdout == DECIDED


@pytest.mark.slow
def test_a_narrow_encoding_changes_no_label():
    Path("in.csv").write_text("y,risk\nno,0.1\nzłośliwy,0.9\n", "utf-8")
    narrow, tune = "PYTHONIOENCODING=cp1252", f"{TUNE} --positive złośliwy --sql postgres"
    assert "THEN 'złośliwy'" in shell(f"{tune} --out rule", before=narrow).stdout
    assert "THEN 'złośliwy'" in json.loads(shell(f"{tune} --json", before=narrow).stdout)["sql"]
    assert shell("apply rule in.csv", before=narrow).stdout.endswith("0.9,złośliwy\n")


def test_a_label_that_the_files_encoding_lacks_is_refused(cli):
    ThresholdRule(0.5, "higher", "złośliwy", "no", "risk").save("rule")
    Path("in.csv").write_text("name,risk\nZoë,0.9\n", "cp1252")
    assert "cp1252" in cli.error("apply", "rule", "in.csv", "--out", "out.csv")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "suffix"),
    [("csv", "xlsx"), ("csv", "parquet"), ("csv", "arrow"), ("parquet", "parquet")],
)
def test_a_disk_that_fills_is_blamed(source, suffix):
    rows = pl.DataFrame({"risk": [1 / n for n in range(1, 20_000)]})
    getattr(rows, f"write_{source}")("in.csv")
    told = shell(f"apply rule in.csv --out out.{suffix}", 2, before="ulimit -f 64;").stderr
    assert told.startswith(f"Error: File too large: out.{suffix}.")
    assert told.count("\n") == 1
    assert sorted(os.listdir()) == ["in.csv", "rule"]


def test_a_signal_sets_the_status_though_a_library_makes_another_error_of_it(cli, monkeypatch):
    def interrupted(*_, **__):
        try:
            signal.raise_signal(signal.SIGTERM)
        except SystemExit:
            raise RuntimeError("a panic") from None

    monkeypatch.setattr("phicut._cli.console._check_not_needed", interrupted)
    cli("apply", "rule", "in.csv", "--out", "out.csv", status=128 + signal.SIGTERM)


@pytest.mark.slow
@pytest.mark.parametrize(("handling", "status"), [(signal.SIG_DFL, 129), (signal.SIG_IGN, 0)])
def test_a_hangup_leaves_no_draft_and_nohup_is_honoured(handling, status):
    Path("in.csv").write_text("risk\n" + "0.25\n" * 3_000_000)
    with subprocess.Popen(
        [sys.executable, "-m", "phicut", "apply", "rule", "in.csv", "--out", "out.csv"],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, handling),
    ) as process:
        while len(os.listdir()) < 3 and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == status
    assert set(os.listdir()) - {"in.csv", "rule"} == (set() if status else {"out.csv"})
