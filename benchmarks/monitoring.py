"""`monitor` on known laws beside NannyML, on real claims month by month, and on 1e8 rows."""

import argparse
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import laws
import numpy as np
import pandas as pd
import polars as pl
from harness import print_machine, print_table
from joblib import Parallel, delayed
from scipy import special
from serving import dated_claims

import phicut

ROWS, USUAL, RISEN = 5000, 0.10, 0.27
CHANGES = "nothing", "12 periods", "prevalence", "negatives slide", "scores move"

NANNYML = """
import pickle, sys, warnings, nannyml, numpy as np, pandas as pd
warnings.simplefilter("ignore")
found = []
for y, old, new, cut in pickle.load(open(sys.argv[1], "rb")):
    old, new = (pd.DataFrame({"s": s, "p": 1 * (np.array(s) >= cut)}) for s in (old, new))
    estimator = nannyml.CBPE(["confusion_matrix"], y_pred="p", y_pred_proba="s", y_true="y",
                             problem_type="classification_binary", chunk_size=len(new))
    result = estimator.fit(old.assign(y=np.int64(y))).estimate(new)
    row = result.filter(period="analysis").to_df().iloc[0]
    names = "true_positive", "false_positive", "false_negative", "true_negative"
    found.append([float(row[name, "value"]) for name in names])
pickle.dump(found, open(sys.argv[1], "wb"))
"""


def population(law: laws.Law, change: str, rng: np.random.Generator) -> tuple[Any, Any]:
    """So many rows that their figures stand for the law's. Samples are drawn from them."""
    size, share = 2_000_000, RISEN if change == "prevalence" else USUAL
    y, x = law.draw(int(size * share), size - int(size * share), rng)
    if change == "negatives slide":
        step = x[~y].std() / 2
        return y, x + ~y * (round(step) if law.discrete else step)
    if change == "scores move":  # rows are kept by their score alone, so each keeps its risk
        ranks = np.searchsorted(np.sort(x), x) / size
        kept = rng.random(size) < special.expit(6 * ranks - 3)
        return y[kept], x[kept]
    return y, x


def trials(name: str, change: str, runs: int, peer: str | None) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    law, rng = laws.LAWS[name], np.random.default_rng(CHANGES.index(change))
    (y, x), (hidden, new_x) = population(law, "nothing", rng), population(law, change, rng)
    links, cut = list(laws.links(law, USUAL).items()), law.best_cut(USUAL) - 0.5 * law.discrete
    truth = phicut.evaluate(phicut.ThresholdRule(cut), hidden, new_x, n_resamples=0).value
    period = np.arange(ROWS) % 12 if change == "12 periods" else None
    found, problems = [], []
    for run in range(runs):
        (kind, link), old, new = (
            links[run % 2],
            *(rng.integers(len(v), size=ROWS) for v in (y, hidden)),
        )
        rows, limit = (y[old], link.forward(x[old]), link.forward(new_x[new])), link.forward(cut)
        watch = phicut.monitor(phicut.ThresholdRule(limit), *rows, period=period, n_resamples=400)
        problems.append((*rows, limit))
        found.append(
            {"law": name, "change": change, "scores": kind, "status": watch.status}
            | {"error": abs(watch.estimate - truth), "peer": np.nan}
            | {"covered": watch.interval[0] <= truth <= watch.interval[1]}
        )
    if peer and change in ("prevalence", "scores move"):
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(
                pickle.dumps([[np.asarray(v).tolist() for v in p] for p in problems])
            )
            quiet = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
            subprocess.run([peer, "-c", NANNYML, file.name], check=True, env=quiet)
            for own, counts in zip(found, pickle.loads(Path(file.name).read_bytes()), strict=True):
                own["peer"] = abs(phicut.metrics.mcc(*counts) - truth)
    return found


def on_laws(options: argparse.Namespace) -> None:
    jobs = (
        (name, change, options.runs, options.python) for name in laws.LAWS for change in CHANGES
    )
    found = pd.DataFrame(
        [r for some in Parallel(-1)(delayed(trials)(*j) for j in jobs) for r in some]
    )
    rows = []
    for name, own in [*found.groupby("law", sort=False), ("**all**", found)]:
        calm, periods, risen, slid, moved = (own[own["change"] == change] for change in CHANGES)
        named = moved[moved["status"] == "drift"]
        shares = [each["status"] != "stable" for each in (calm, periods)]
        shares += [risen["status"] == "prevalence", risen["covered"], slid["status"] == "drift"]
        shares += [moved["status"] == "drift", named["covered"]]
        errors = [f"{e['error'].mean():.3f} ({e['peer'].mean():.3f})" for e in (risen, named)]
        rows.append([name, *(f"{share.mean():.1%}" for share in shares), *errors])
    head = ["law", "nothing: alarm", "with 12 periods", "prevalence: named", "covered"]
    head += ["slide: drift", "scores move: drift", "covered", "prevalence: error", "move: error"]
    print_table(head, rows)
    by_kind = named.groupby("scores")[["error", "peer"]].mean().round(4)
    print_table(["scores move", "phicut", "NannyML"], by_kind.itertuples())


def on_claims(options: argparse.Namespace) -> None:
    """Learn from half of 1994 at random, tune on the other half, and watch the next two years."""
    warnings.simplefilter("ignore")
    claims = dated_claims(options.data).sample(fraction=1, shuffle=True, seed=0)
    claims = claims.drop("PolicyNumber", strict=False)
    first = claims.filter(pl.col("date").dt.year() == 1994).drop("date")
    training, known = first[: len(first) // 2], first[len(first) // 2 :]
    model = phicut.PlugInClassifier("auto").fit(training.drop("label"), training["label"])
    known, live = (
        rows.with_columns(score=model.predict_proba(rows.select(model.feature_names_in_))[:, 1])
        for rows in (known, claims.filter(pl.col("date").dt.year() > 1994))
    )
    budget = {"metric": "recall", "constraints": "flag_rate<=0.05"}
    rule = phicut.tune("label", "score", data=known, **budget).rule
    watch = phicut.monitor(rule, data=known, new_data=live, period="date", every="month")
    print(f"On the reference: {dict(watch.expected)}\n\n{watch}")
    rows = []
    for period in watch.periods:
        seen, row = (
            period.observed_metrics,
            [period.period, period.status, f"{period.flag_rate:.1%}"],
        )
        for name in ("prevalence", "mcc"):
            (low, high), estimate = period.intervals[name], period.estimates[name]
            real = "n/a" if np.isnan(seen[name]) else f"{seen[name]:.2f}"
            missed = seen[name] < low or seen[name] > high
            row += [f"{estimate:.2f} ({low:z.2f} to {high:.2f})", real + ", missed" * missed]
        rows.append(row)
    print_table(["month", "status", "flagged", "prevalence", "really", "MCC", "really"], rows)


def at_scale(_: argparse.Namespace) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        (live := Path(folder, "live")).mkdir()
        for part in range(100):
            days = np.datetime64("2025-01-01") + rng.integers(365, size=10**6)
            scores = rng.normal(2 * (rng.random(10**6) < RISEN))
            pl.DataFrame({"s": scores, "date": days}).write_parquet(live / f"{part}.parquet")
        y, known = rng.random(ROWS) < USUAL, Path(folder, "known.csv")
        pl.DataFrame({"y": y, "s": rng.normal(2 * y)}).write_csv(known)
        words = [
            "monitor",
            "s>=1.7",
            live,
            "--reference",
            known,
            "--period",
            "date",
            "--every",
            "month",
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "phicut", *words], check=True)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        print(f"{time.perf_counter() - start:.1f} s, and a peak of {peak:.0f} MB")


if __name__ == "__main__":
    parts = {"laws": on_laws, "claims": on_claims, "scale": at_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=200, help="on each law, for each change")
    parser.add_argument("--python", help="one that has nannyml and statsmodels")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    print_machine()
    parts[(given := parser.parse_args()).part](given)
