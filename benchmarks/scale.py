"""Files and clusters, beside the plain reading or the engine's own query. It writes to --folder."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl
from harness import binormal, print_machine, print_table, python, race
from scipy.special import expit

import phicut
from phicut._data.engines.stream import Stream

FILE_ROWS = 10**7
PEAK = """
import phicut, sys
phicut.{}("y", "score", data=sys.argv[1])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""
PEAK_BY_SEGMENT = PEAK.replace(
    '{}("y", "score",', 'evaluate(phicut.ThresholdRule(0.9), "y", "score", by="market",'
)


PEAK_OF_COMMAND = """
import atexit, runpy
status = open("/proc/self/status")
atexit.register(lambda: print(next(line.split()[1] for line in status if line.startswith("VmHWM"))))
runpy.run_module("phicut", run_name="__main__")
"""
PASSES_OF_COMMAND = (
    """
import atexit
from phicut._data.formats.typed import Typed
frames, heights = Typed.frames, []
Typed.frames = lambda *given: (heights.append(f.height) or f for f in frames(*given))
atexit.register(lambda: print(sum(heights)))
"""
    + PEAK_OF_COMMAND
)


def parquet_folder(root: Path, rows: int) -> Path:
    folder = root / str(rows)
    folder.mkdir(exist_ok=True)
    for at in range(rows // FILE_ROWS):
        if not (path := folder / f"{at:03}.parquet").exists():
            rng = np.random.default_rng(at)
            y = (rng.random(FILE_ROWS) < 0.01).astype(np.int8)
            scores = expit(rng.normal(size=FILE_ROWS) + 2 * y)
            pl.DataFrame({"y": y, "score": scores}).write_parquet(path)
    return folder


def csv(root: Path) -> None:
    y, margins = binormal(10**7, 0.01)
    frame = pl.DataFrame({"id": np.arange(len(y)), "y": y, "score": expit(margins)})
    frame.write_csv(path := root / "scores.csv")
    frame.head(1000).with_columns(y=pl.col("id") % 2).write_csv(small := root / "small.csv")
    seconds = race(
        {
            "phicut": partial(phicut.optimize, "y", "score", data=path),
            "polars": lambda: phicut.optimize(*pl.read_csv(path, columns=["y", "score"])),
        }
    )
    starts = race(
        {
            "phicut": python("-m", "phicut", "tune", str(small), "--label=y", "--score=score"),
            "polars": python("-c", "import numpy, polars"),
        },
        11,
    )
    print_table(
        ["work", "phicut, s", "beside", "s"],
        [
            [
                "CSV, 1e7 rows",
                f"{seconds['phicut']:.2f}",
                "Polars' read, then the search",
                f"{seconds['polars']:.2f}",
            ],
            [
                "`phicut tune`, 1,000 rows",
                f"{starts['phicut']:.2f}",
                "importing NumPy and Polars",
                f"{starts['polars']:.2f}",
            ],
        ],
    )


def parquet(root: Path) -> None:
    rows = []
    for size in (10**8, 10**9):
        folder = parquet_folder(root, size)
        total = pl.scan_parquet(folder).select(pl.col("y").sum(), pl.col("score").sum())
        total.collect(engine="streaming")  # so that all find the files in the cache
        calls = {name: getattr(phicut, name) for name in ("optimize", "tune")}
        runs = {name: partial(call, "y", "score", data=folder) for name, call in calls.items()}
        seconds = race(
            runs | {"sum": partial(total.collect, engine="streaming")}, 7 if size == 10**8 else 1
        )
        for name in calls:
            peak = int(subprocess.check_output([sys.executable, "-c", PEAK.format(name), folder]))
            figures = f"{seconds[name]:.1f}", f"{seconds['sum']:.1f}"
            ratio = f"{seconds[name] / seconds['sum']:.1f}×"
            rows.append([f"{size:.0e}", name, *figures, ratio, f"{peak / 1024:.0f}"])
    print_table(["Parquet rows", "call", "s", "Polars' sum, s", "ratio", "peak MB"], rows)


def passes(root: Path) -> None:
    y, margins = binormal(5 * 10**7, 0.01)
    order, rows = np.argsort(margins), []
    for name in "shuffled", "crowded against 1", "sorted", "sorted and crowded", "sorted, falling":
        frame = pl.DataFrame(
            {"y": y.astype(np.int8), "score": expit(margins + 12 * ("crowded" in name))}
        )
        frame = frame[order[:: -1 if "falling" in name else 1]] if "sorted" in name else frame
        frame.write_parquet(path := root / "passes.parquet")
        rows.append([name])
        for call in phicut.optimize, phicut.tune:
            with mock.patch.object(Stream, "run", autospec=True, side_effect=Stream.run) as run:
                call("y", "score", data=path)
            rows[-1].append(run.call_count)
    print_table(["5e7 rows of Parquet", "optimize", "tune"], rows)


def segments(root: Path) -> None:
    rows = []
    for size, count in ((10**7, 100), (5 * 10**7, 100), (5 * 10**7, 2000)):
        if not (path := root / f"{size}-in-{count}.parquet").exists():
            row = pl.int_range(pl.len())
            plain = pl.scan_parquet(parquet_folder(root, size))
            plain.with_columns(market=pl.format("market {}", row % count)).sink_parquet(path)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_BY_SEGMENT, path]))
        rows.append([f"{size:.0e}", f"{count:,}", f"{peak / 1024:.0f}"])
    print_table(["Parquet rows", "segments", "peak MB"], rows)


def labels(root: Path) -> None:
    every, some = parquet_folder(root, 10**8), root / "partly-labelled"
    some.mkdir(exist_ok=True)
    for at, path in enumerate(sorted(every.iterdir())):
        if not (some / path.name).exists():
            frame = pl.read_parquet(path)
            # About 1e4 labels, half of them among the highest scores.
            chances = np.where(frame["score"].to_numpy() > 0.95, 1e-2, 5e-5)
            known = np.random.default_rng([at, 1]).random(len(frame)) < chances
            frame.with_columns(pl.when(pl.Series(known)).then("y")).write_parquet(some / path.name)
    rng = np.random.default_rng(0)
    scores, lost = rng.normal(size=10**6), rng.exponential(8, 10**6)
    times = rng.exponential(10 * np.exp(-scores))
    followed = {"event": times < lost, "score": scores, "time": np.minimum(times, lost)}
    pl.DataFrame(followed).write_parquet(censored := root / "censored.parquet")
    by_then = f'"event", "score", follow_up="time", horizon=5, data={str(censored)!r}'
    calls = {
        "tune, 1e8 rows": f'tune("y", "score", data={str(every)!r})',
        "tune, labels on 1e4": f'tune("y", "score", partial_labels=True, data={str(some)!r})',
        "tune, 1e6 censored rows": f"tune({by_then})",
        "evaluate, 1e6 censored rows": f"evaluate(phicut.ThresholdRule(0.3), {by_then})",
    }
    seconds = race(
        {name: partial(eval, f"phicut.{call}", globals()) for name, call in calls.items()}, 3
    )
    rows = []
    for name, call in calls.items():
        program = PEAK.replace('{}("y", "score", data=sys.argv[1])', call)
        peak = int(subprocess.check_output([sys.executable, "-c", program]))
        rows.append([name, f"{seconds[name]:.1f}", f"{peak / 1024:.0f}"])
    print_table(["Parquet", "s", "peak MB"], rows)


def top(root: Path, sizes: tuple[int, ...] = (10**7, 10**8)) -> None:
    rows, out = [], root / "queue.parquet"
    by_month = "--top", "384", "--per", "date", "--every", "month"
    for size in sizes:
        if not (path := root / f"{size}-dated.parquet").exists():
            day = pl.int_range(pl.len()) * 730 // size + 19_723  # two years, from 2024
            plain = pl.scan_parquet(parquet_folder(root, size))
            plain.with_columns(date=day.cast(pl.Date)).sink_parquet(path)
        for name, flags in {"a fixed cut": (), "384 a month": by_month}.items():
            command = [sys.executable, "-c", PEAK_OF_COMMAND, "apply", "score>=0.99", path, *flags]
            start = time.perf_counter()
            peak = int(subprocess.check_output([*command, "--out", out], stderr=subprocess.DEVNULL))
            seconds = time.perf_counter() - start
            rows.append([f"{size:.0e}", name, f"{seconds:.1f}", f"{peak / 1024:.0f}"])
        queue = pl.scan_parquet(out).select(pl.col("prediction").sum()).collect()
        assert queue.item() == 384 * 24
        out.unlink()
    print_table(["Parquet rows", "`apply` with", "s", "peak MB"], rows)


def sample(root: Path, size: int = 10**8) -> None:
    scores, files, rows = root / f"{size}-to-label.parquet", [], []
    if not scores.exists():
        text = pl.format("The text of post {}", pl.int_range(pl.len()))
        plain = pl.scan_parquet(parquet_folder(root, size))
        plain.with_columns(text=text).sink_parquet(scores)

    def measure(name: str, *arguments: Any) -> None:
        earlier = [word for file in files for word in ("--labels", file)]
        command = [sys.executable, "-c", PASSES_OF_COMMAND, *arguments, *earlier]
        start = time.perf_counter()
        *_, peak, read = subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
        figures = time.perf_counter() - start, int(peak) / 1024, int(read) / size
        rows.append([name, *map(format, figures, (".1f", ".0f", ".1f"))])

    with tempfile.TemporaryDirectory() as scratch:
        for count in (170, 330):
            out = Path(scratch, f"{count}.csv")
            flags = "--score", "score", "--label", "truth", "--rows", str(count), "--out", out
            measure(f"`sample`, round {len(files) + 1}", "sample", scores, *flags)
            pl.read_csv(out).with_columns(truth="y").write_csv(out)
            files.append(out)
        measure("`tune --labels`", "tune", scores)
    print_table([f"{size:.0e} rows of Parquet", "s", "peak MB", "passes"], rows)


def best_mcc(tp: Any, flagged: Any, positives: float, rows: float) -> Any:
    spread = flagged * (rows - flagged) * (positives * (rows - positives))
    return (tp * rows - flagged * positives) / (spread + 1e-9) ** 0.5


def duel(engine: str, frame: Any, total: Any, query: Any) -> None:
    ours = partial(phicut.optimize, "y", "score", data=frame)
    best, values = ours().value, []  # which starts the workers, for all
    seconds = race(
        {"phicut": ours, "tune": partial(phicut.tune, "y", "score", data=frame), "sum": total}, 3
    )
    seconds |= race({"query": lambda: values.append(query())}, 1)
    assert abs(best - values[0]) < 1e-9
    head = ["1e8 rows", "optimize, s", "tune, s", "the engine's sum, s", "its sort and cumulate, s"]
    print_table(head, [[engine, *(f"{s:.1f}" for s in seconds.values())]])


def dask(root: Path) -> None:
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    def query() -> float:
        ordered = frame.sort_values("score", ascending=False).assign(one=1.0)
        sums = ordered[["y", "one"]].astype(float).cumsum()
        totals = float(frame["y"].sum().compute()), float(len(frame))
        return float(best_mcc(sums["y"], sums["one"], *totals).max().compute())

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster):
        frame = dd.read_parquet(parquet_folder(root, 10**8))
        duel("Dask", frame, frame.sum().compute, query)


def spark(root: Path) -> None:
    from pyspark.sql import SparkSession, Window, functions

    def query() -> float:
        order = Window.orderBy(functions.desc("score"))
        totals = map(float, frame.agg(functions.sum("y"), functions.count("y")).first())
        sums = (f("y").over(order).cast("double") for f in (functions.sum, functions.count))
        values = frame.select(best_mcc(*sums, *totals).alias("mcc"))
        return float(values.agg(functions.max("mcc")).first()[0])

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "12g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    with SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as session:
        session.sparkContext.setLogLevel("ERROR")
        frame = session.read.parquet(str(parquet_folder(root, 10**8)))
        duel("Spark", frame, lambda: frame.groupBy().sum("y", "score").first(), query)


if __name__ == "__main__":
    measures = csv, parquet, passes, segments, labels, top, sample, dask, spark
    parts = {part.__name__: part for part in measures}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--folder", type=Path, help="to keep the files; parquet needs 9 GB")
    parser.add_argument("--rows", type=int, default=10**8, help="for sample: a multiple of 1e7")
    options = parser.parse_args()
    parts["sample"] = partial(sample, size=options.rows)
    print_machine("polars")
    with tempfile.TemporaryDirectory() as scratch:
        parts[options.part](options.folder or Path(scratch))
