"""`monitor` on known laws beside NannyML, on real claims month by month, and on 1e8 rows.

The part "accuracy" runs all the others but "scale".
"""

import argparse
import itertools
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import laws
import numpy as np
import pandas as pd
import polars as pl
from harness import print_machine, print_table
from joblib import Parallel, delayed
from scipy import special, stats
from serving import dated_claims

import phicut

ROWS, USUAL, RISEN = 5000, 0.10, 0.27
CHANGES = "nothing", "12 periods", "prevalence", "negatives slide", "scores move"
WEAK_LAWS = {
    "normal, AUC 0.69": laws.Law([(1, stats.norm())], [(1, stats.norm(0.7))]),
    "normal, AUC 0.80": laws.Law([(1, stats.norm())], [(1, stats.norm(1.2))]),
    "normal, AUC 0.87": laws.Law([(1, stats.norm())], [(1, stats.norm(1.6))]),
    "skewed, AUC 0.72": laws.Law([(1, stats.gamma(3))], [(1, stats.gamma(4.5))]),
    "heavy tails, AUC 0.72": laws.Law([(1, stats.t(4))], [(1, stats.t(4, 1))]),
}
SLIDES = -0.3, -0.2, -0.1, 0.1, 0.2, 0.3  # standard deviations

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


def trials(name: str, change: str, runs: int, peer: str | None, seed: int) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    law, rng = laws.LAWS[name], np.random.default_rng(seed + CHANGES.index(change))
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


def in_parallel(work: Callable[..., list[dict[str, Any]]], jobs: Iterable[Any]) -> pd.DataFrame:
    return pd.DataFrame(itertools.chain(*Parallel(-1)(delayed(work)(*job) for job in jobs)))


def on_laws(options: argparse.Namespace) -> None:
    jobs = itertools.product(laws.LAWS, CHANGES, [options.runs], [options.python], [options.seed])
    found = in_parallel(trials, jobs)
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


def summary_trials(name: str, runs: int, seed: int) -> list[dict[str, Any]]:
    """A tuned rule meets the same new rows with its stored summary and with its reference."""
    warnings.simplefilter("ignore")
    law, rng = laws.LAWS[name], np.random.default_rng([seed, 1])
    populations = {c: population(law, c, rng) for c in ("nothing", "prevalence", "scores move")}
    by_class = {c: (np.sort(x[~y]), np.sort(x[y])) for c, (y, x) in populations.items()}
    (y, x), links, found = populations["nothing"], list(laws.links(law, USUAL).values()), []
    for run in range(runs):
        link, old = links[run % 2], rng.integers(len(y), size=ROWS)
        known = y[old], link.forward(x[old])
        rule = phicut.tune(*known, n_resamples=200).rule
        for change, (_, new_x) in populations.items():
            negatives, positives = by_class[change]
            tn, fn = (np.searchsorted(own, link.cut(rule.threshold)) for own in by_class[change])
            truth = phicut.metrics.mcc(len(positives) - fn, len(negatives) - tn, fn, tn)
            new = link.forward(rng.choice(new_x, ROWS))
            for reference, rows in (("stored", ()), ("full", known)):
                watch = phicut.monitor(rule, *rows, new_scores=new, n_resamples=200)
                found.append(
                    {"law": name, "change": change, "reference": reference, "status": watch.status}
                    | {"error": abs(watch.estimate - truth)}
                    | {"covered": watch.interval[0] <= truth <= watch.interval[1]}
                )
    return found


def on_summaries(options: argparse.Namespace) -> None:
    jobs = ((name, -(-options.runs // 2), options.seed) for name in laws.LAWS)
    found = in_parallel(summary_trials, jobs)
    right = {"nothing": "stable", "prevalence": "prevalence", "scores move": "drift"}
    found["named"] = found["status"] == found["change"].map(right)
    columns = list(
        itertools.product(right, {"named": ".1%", "covered": ".1%", "error": ".4f"}.items())
    )
    rows = []
    for name, own in [*found.groupby("law", sort=False), ("**all**", found)]:
        means = own.groupby(["change", "reference"])[["named", "covered", "error"]].mean()
        pairs = ((means.loc[change, figure], form) for change, (figure, form) in columns)
        rows.append([name, *(f"{m['stored']:{form}} ({m['full']:{form}})" for m, form in pairs)])
    print("With the rule's stored summary and, in brackets, with the full reference:\n")
    print_table(["law", *(f"{change}: {figure}" for change, (figure, _) in columns)], rows)


def slide_trials(name: str, runs: int, seed: int) -> list[dict[str, Any]]:
    """Every score slides, and the prevalence stays at 9%."""
    warnings.simplefilter("ignore")
    law, rng, found = WEAK_LAWS[name], np.random.default_rng([seed, 2]), []
    for _ in range(runs):
        y, x = law.draw(positives := rng.binomial(ROWS, 0.09), ROWS - positives, rng)
        rule = phicut.tune(y, x, n_resamples=200).rule
        for slide in SLIDES:
            hidden, new = law.draw(positives := rng.binomial(2000, 0.09), 2000 - positives, rng)
            new += slide * x[~y].std()
            watch = phicut.monitor(rule, new_scores=new, n_resamples=200)
            truths = {"prevalence": 0.09, "precision": hidden[new >= rule.threshold].mean()}
            found.append(
                {"law": name, "slide": slide, "withheld": np.isnan(watch.prevalence)}
                | {n: not is_missed(truth, watch.intervals[n]) for n, truth in truths.items()}
            )
    return found


def is_missed(truth: float, interval: tuple[float, float]) -> bool:
    """Never, if either is withheld."""
    return bool(truth < interval[0] or truth > interval[1])


def on_slides(options: argparse.Namespace) -> None:
    found = in_parallel(slide_trials, ((n, -(-options.runs // 2), options.seed) for n in WEAK_LAWS))
    rows = []
    for name, own in [*found.groupby("law", sort=False), ("**all**", found)]:
        shares = *own.groupby("slide")["prevalence"].mean(), *own[["withheld", "precision"]].mean()
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    print("How often the prevalence is covered or withheld, after each slide:\n")
    print_table(["law", *(f"{s:+}" for s in SLIDES), "withheld", "precision: covered"], rows)


def check_trials(name: str, runs: int, seed: int) -> list[dict[str, Any]]:
    """The scores fall as before. In a collapse, they no longer say anything of the labels."""
    warnings.simplefilter("ignore")
    law, rng, found = laws.LAWS[name], np.random.default_rng([seed, 3]), []
    aims = {"MCC": {}, "precision>=0.6": {"metric": "recall", "constraints": "precision>=0.6"}}
    for run in range(runs):
        sizes = rng.binomial(ROWS, USUAL, 2)
        known, (hidden, new) = (law.draw(size, ROWS - size, rng) for size in sizes)
        aim = list(aims)[run % 2]
        rule = phicut.tune(*known, **aims[aim], n_resamples=200).rule
        reviewed = rng.choice(np.flatnonzero(rule.predict(new)), 50, replace=False)
        for change, truth in (("collapse", rng.permutation(hidden)), ("nothing", hidden)):
            labels = np.full(ROWS, np.nan)
            labels[reviewed] = truth[reviewed]
            watch = phicut.monitor(rule, new_scores=new, new_labels=labels, n_resamples=400)
            found.append({"aim": aim, "change": change, "fails": not watch.passed})
    return found


def on_checks(options: argparse.Namespace) -> None:
    found = in_parallel(check_trials, ((n, -(-options.runs // 2), options.seed) for n in laws.LAWS))
    shares = found.pivot_table("fails", "aim", "change", margins=True, margins_name="**all**")
    rows = ([aim, f"{s['collapse']:.1%}", f"{s['nothing']:.1%}"] for aim, s in shares.iterrows())
    print("How often --check fails, given the labels of 50 flagged rows:\n")
    print_table(["tuned for", "a collapse", "nothing changed"], rows)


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
    months = {"period": "date", "every": "month"}
    watch = phicut.monitor(rule, new_data=live.drop("label"), **months)
    print(f"On the reference: {dict(watch.expected)}\n\n{watch}")
    rows, missed = [], {"prevalence": 0, "mcc": 0}
    for period, (_, own) in zip(
        watch.periods, live.sort("date").group_by("date", maintain_order=True), strict=True
    ):
        mcc = phicut.evaluate(rule, data=own, n_resamples=0).metrics["mcc"]
        row = [period.period, period.status, f"{period.flag_rate:.1%}"]
        for name, real in (("prevalence", own["label"].mean()), ("mcc", mcc)):
            (low, high), estimate = period.intervals[name], period.estimates[name]
            missed[name] += (miss := is_missed(real, (low, high)))
            stated = f"{estimate:.2f} ({low:z.2f} to {high:.2f})"
            row += ["withheld" if np.isnan(estimate) else stated]
            row += ["n/a" if np.isnan(real) else f"{real:.2f}" + ", missed" * miss]
        rows.append(row)
    print_table(["month", "status", "flagged", "prevalence", "really", "MCC", "really"], rows)
    withheld = sum(np.isnan(period.prevalence) for period in watch.periods)
    print(
        f"In {len(rows)} months, the prevalence is withheld in {withheld} and missed in "
        f"{missed['prevalence']}, and the MCC is missed in {missed['mcc']}."
    )


def on_accuracy(options: argparse.Namespace) -> None:
    for part in (on_laws, on_summaries, on_slides, on_checks, on_claims):
        part(options)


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
    parts = {"accuracy": on_accuracy, "laws": on_laws, "summary": on_summaries, "slide": on_slides}
    parts |= {"check": on_checks, "claims": on_claims, "scale": at_scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument(
        "--runs", type=int, default=100, help="on each law, for each change; half with a tuned rule"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--python", help="one that has nannyml and statsmodels")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    print_machine()
    parts[(given := parser.parse_args()).part](given)
