"""Serving a model: one row, loading, many classes, and figures that hold in time."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import print_machine, print_table, python, race
from sklearn.ensemble import RandomForestClassifier

import phicut


def command(*arguments: object) -> str:
    words = [sys.executable, "-m", "phicut", *map(str, arguments)]
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def dated_claims(data: Path) -> pl.DataFrame:
    """The insurance claims, with a date in place of their year and month."""
    date = pl.format("{} {} 1", "Year", "Month").str.to_date("%Y %b %d").alias("date")
    rows = pl.read_csv(data / "large" / "insurance_fraud.csv.gz", infer_schema_length=None)
    return rows.with_columns(date).drop("Year", "Month")


def speed(data: Path, folder: Path) -> None:
    model, row, large = folder / "model.skops", folder / "row.csv", data / "large"
    X = pl.read_csv(large / "mammography.csv.gz")
    y = X.drop_in_place("label")
    phicut.PlugInClassifier("auto").fit(X, y).save(model)
    forest, loaded = RandomForestClassifier(100).fit(X.to_numpy(), y), phicut.load_model(model)
    one, named = X[:1].to_numpy(), X.row(0, named=True)
    runs = {
        "one row as a dict": lambda: loaded.predict(named),
        "one row, RandomForestClassifier(100)": lambda: forest.predict(one),
    }
    seconds = race(runs, 200) | race({"load_model": lambda: phicut.load_model(model)})
    code = f"import phicut; phicut.load_model({str(model)!r})"
    seconds |= race({"the same in a new process, with its imports": python("-c", code)})
    command("fit", large / "insurance_fraud.csv.gz", "--label", "label", "--out", model)
    pl.read_csv(large / "insurance_fraud.csv.gz", infer_schema=False)[:1].write_csv(row)
    seconds |= race({"phicut apply, one insurance claim": lambda: command("apply", model, row)})
    print_table(["work", "ms"], ([name, f"{1000 * s:,.1f}"] for name, s in seconds.items()))


def classes(_: Path, folder: Path) -> None:
    rows, rng = [], np.random.default_rng(0)
    for size in (100, 1000):
        y = np.arange(3000) % size
        X = rng.normal(size=(size, 20))[y] + rng.normal(size=(len(y), 20))
        pl.DataFrame(X).with_columns(label=y).write_csv(folder / "rows.csv")
        start = time.perf_counter()
        command("fit", folder / "rows.csv", "--label", "label", "--out", folder / "model.skops")
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        rows.append([f"{size:,}", f"{time.perf_counter() - start:.0f}", f"{peak:,.0f}"])
    print_table(["classes", "seconds", "peak MB of any one process"], rows)


def in_time(data: Path, folder: Path) -> None:
    """Learn from all but the last nine months, under a budget of 5%, and test on those."""
    rows, model, claims = [], folder / "model.skops", dated_claims(data)
    early = pl.col("date") < pl.date(1996, 4, 1)
    claims.filter(early).write_csv(folder / "early.csv")
    claims.filter(~early).write_csv(folder / "late.csv")
    fit = "fit", folder / "early.csv", "--label", "label", "--out", model, "--json"
    for flags in ([], ["--time", "date"]):
        told = json.loads(
            command(*fit, "--metric", "recall", "--require", "flag_rate<=0.05", *flags)
        )
        got = json.loads(command("evaluate", model, folder / "late.csv", "--json"))
        row = [" ".join(flags) or "shuffled folds"]
        for name in ("recall", "flag_rate"):
            for values, result in ((told["estimates"], told), (got["metrics"], got)):
                row.append(
                    "{:.3f} ({:.3f} to {:.3f})".format(values[name], *result["intervals"][name])
                )
        rows.append([*row, "yes" if any("later rows" in w for w in told["warnings"]) else "no"])
    print_table(["", "recall promised", "got", "flag rate promised", "got", "warned"], rows)


if __name__ == "__main__":
    parts = {"speed": speed, "classes": classes, "time": in_time}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    options = parser.parse_args()
    print_machine("scikit-learn")
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options.data, Path(folder))
