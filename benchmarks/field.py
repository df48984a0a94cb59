"""Whether guarantees hold on the population, and how a rule fares at another prevalence."""

import itertools
import warnings
from typing import Any

import numpy as np
from harness import print_table
from joblib import Parallel, delayed
from laws import LAWS, Law
from scipy import stats

import phicut

PREVALENCE, RUNS = 0.05, 100
WANTED = (["recall"], ["specificity"], ["precision"], ["recall", "precision"])


def hardest_limits(law: Law, size: int, names: list[str], rng: np.random.Generator) -> list[float]:
    """The highest floors that one binomial test at level 0.005 passes in 99% of samples.

    Precision alone is tested at whichever cut suits it best; the rest at the MCC's best cut.
    """
    anywhere = names == ["precision"]
    cuts = law.cuts[:: 1 if law.discrete else 200] if anywhere else [law.best_cut(PREVALENCE)]
    shares = np.column_stack(law.counts(np.array(cuts), PREVALENCE)).clip(0, 1)
    tp, fp, fn, tn = rng.multinomial(size, shares, (2000, len(shares))).T
    trials = {"recall": (tp, fn), "specificity": (tn, fp), "precision": (tp, fp)}
    bounds = (stats.beta.ppf(0.005, trials[name][0], trials[name][1] + 1) for name in names)
    return [float(np.quantile(np.nan_to_num(b), 0.01, axis=1).max()) for b in bounds]


def guarantees(name: str, positives: int, names: list[str]) -> tuple[float, float]:
    """The shares of runs that found a rule, and that found one which breaks a constraint."""
    law, size, rng = LAWS[name], round(positives / PREVALENCE), np.random.default_rng(positives)
    limits = dict(zip(names, hardest_limits(law, size, names, rng), strict=True))
    found = broken = 0
    for _ in range(RUNS):
        drawn = rng.binomial(size, PREVALENCE)
        try:
            rule = phicut.tune(
                *law.draw(drawn, size - drawn, rng),
                # Each metric pulls the cut against its constraint.
                metric="specificity" if names == ["recall"] else "recall",
                constraints=[f"{metric}>={limit}" for metric, limit in limits.items()],
                guarantee=True,
                n_resamples=0,
            ).rule
        except phicut.InfeasibleError:
            continue
        cut = np.inf if rule.threshold is None else rule.threshold
        counts = law.counts(np.ceil(cut) if law.discrete else cut, PREVALENCE)
        found += 1
        broken += any(phicut.metrics.get(m)(*counts) < limit for m, limit in limits.items())
    return found / RUNS, broken / RUNS


def shifted(name: str) -> Any:
    """Tune on 200 positives at 1%, for a field at 10% of which 20,000 scores are seen."""
    law, rng, records = LAWS[name], np.random.default_rng(0), []
    best = law.mcc(law.best_cut(0.1), 0.1)
    warnings.simplefilter("ignore")
    for _ in range(RUNS):
        labelled = law.draw(200, 19_800, rng)
        drawn = rng.binomial(20_000, 0.1)
        found = phicut.estimate_prevalence(*labelled, law.draw(drawn, 20_000 - drawn, rng)[1])
        rules = (phicut.tune(*labelled, prevalence=given).rule for given in (None, found))
        lost = [best - law.mcc(rule.threshold, 0.1) for rule in rules]
        records.append([*lost, found.interval[0] <= 0.1 <= found.interval[1], bool(found.warnings)])
    return np.mean(records, axis=0)


if __name__ == "__main__":
    rows = []
    for names in WANTED:
        jobs = itertools.product(LAWS, (50, 200, 1000), [names])
        found, broken = np.transpose(Parallel(-1)(delayed(guarantees)(*job) for job in jobs))
        figures = found.mean(), found.min(), broken.mean(), broken.max()
        rows.append([" and ".join(names), *(f"{figure:.1%}" for figure in figures)])
    print_table(["floor on", "rule found", "at worst", "broken", "at worst"], rows)

    means = dict(zip(LAWS, Parallel(-1)(map(delayed(shifted), LAWS)), strict=True))
    means["**all**"] = np.mean(list(means.values()), axis=0)
    print_table(
        ["law", "MCC lost, unadjusted", "adjusted", "prevalence covered", "false alarms"],
        ([k, f"{m[0]:.4f}", f"{m[1]:.4f}", f"{m[2]:.0%}", f"{m[3]:.0%}"] for k, m in means.items()),
    )
