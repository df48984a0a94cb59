"""Costs by row: how near the least possible cost, how honest the estimate, and how fast.

`peer` needs empulse, whose pins may clash with phicut's: give the Python that has it.
"""

import argparse
import pickle
import resource
import subprocess
import time
from pathlib import Path

import numpy as np
from harness import print_machine, print_table
from scipy.io import arff
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import phicut

REVIEW = 20.0  # what a false alarm costs under the known law
# It is given the same scores as phicut, and calibrates them in its own way.
EMPULSE = """
import pickle, sys
import numpy as np
from empulse.models import CSThresholdClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

class Given(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self
    def predict_proba(self, X):
        return np.column_stack([1 - X[:, 0], X[:, 0]])
    def predict(self, X):
        return (X[:, 0] > 0.5) * 1

found = []
for y, s, costs, new, new_costs in pickle.load(sys.stdin.buffer):
    named = lambda costs: {role + "_cost": cost for role, cost in costs.items()}
    found.append([])
    for calibrator in ("sigmoid", "isotonic"):
        model = CSThresholdClassifier(Given(), calibrator=calibrator, random_state=0)
        model.fit(s[:, None], y, **named(costs))
        found[-1].append(np.asarray(model.predict(new[:, None], **named(new_costs))).astype(bool))
pickle.dump(found, sys.stdout.buffer)
"""


def draw(n, rng, tail=1.2):
    """Labels, scores whose log odds are twice the true ones, lognormal amounts, and risks."""
    odds = rng.normal(-4, 1.8, n)
    risks = expit(odds)
    return rng.random(n) < risks, expit(2 * odds), rng.lognormal(4.5, tail, n), risks


def expected(flagged, amounts, risks):
    return np.where(flagged, REVIEW * (1 - risks), amounts * risks).mean()


def honesty(runs):
    rows = []
    settings = (1000, 1.2, ()), (5000, 1.2, ()), (5000, 2.0, ()), (5000, 1.2, "flag_rate<=0.02")
    for n, tail, budget in settings:
        rng, found = np.random.default_rng(0), []
        _, new, amounts, risks = draw(200_000, rng, tail)
        gains = amounts * risks - REVIEW * (1 - risks)
        least = expected(gains >= (np.quantile(gains, 0.98) if budget else 0), amounts, risks)
        for _ in range(runs):
            y, s, own, _ = draw(n, rng, tail)
            tuned = phicut.tune(y, s, costs={"fp": REVIEW, "fn": own}, constraints=budget)
            true = expected(tuned.rule.predict(new, costs={"fn": amounts}), amounts, risks)
            cut = expected(tuned.baselines["cut"].rule.predict(new), amounts, risks)
            errors = tuned.in_sample.value - true, tuned.estimate - true
            found.append([true - least, cut - least, *errors])
        shares = np.mean(found, axis=0) / least
        rows.append([n, tail, budget or "none", *(f"{x:+.1%}" for x in shares)])
    head = "above the least", "best single cut", "bias in sample", "bias of estimate"
    print_table(["rows", "SD of log amount", "budget", *head], rows)


def known_law(runs):
    rng = np.random.default_rng(0)
    _, new, amounts, risks = draw(100_000, rng)
    for _ in range(runs):
        y, s, own, _ = draw(5000, rng)
        problem = y * 1, s, {"fp": REVIEW, "fn": own}, new, {"fp": REVIEW, "fn": amounts}
        yield problem, lambda flagged: expected(flagged, amounts, risks)


def credit(path, model, shuffles):
    """A default loses 75% of the loan, and refusing a good one loses 5% a year of its term."""
    table, about = arff.loadarff(path)
    y, names = (table["class"] == b"bad") * 1, about.names()[:-1]
    words = np.column_stack([table[n] for n in names if about[n][0] == "nominal"])
    numbers = [table[n] for n in names if about[n][0] == "numeric"]
    X = np.column_stack([OneHotEncoder(sparse_output=False).fit_transform(words), *numbers])
    fn, fp = 0.75 * table["credit_amount"], 0.05 * table["credit_amount"] * table["duration"] / 12
    for seed in range(shuffles):
        for train, test in StratifiedKFold(5, shuffle=True, random_state=seed).split(X, y):
            s = cross_val_predict(model, X[train], y[train], method="predict_proba")[:, 1]
            new = model.fit(X[train], y[train]).predict_proba(X[test])[:, 1]
            own, later = ({"fp": fp[rows], "fn": fn[rows]} for rows in (train, test))

            def paid(flagged, test=test):
                return np.where(flagged, (fp * (1 - y))[test], (fn * y)[test]).mean()

            yield (y[train], s, own, new, later), paid


def peer(python, data, shuffles):
    logistic = make_pipeline(StandardScaler(), LogisticRegression())
    forest, path = RandomForestClassifier(50, random_state=0), data / "formats" / "credit-g.arff"
    cases = {
        "known law": known_law(5 * shuffles),
        "credit-g, logistic": credit(path, logistic, shuffles),
        "credit-g, forest": credit(path, forest, shuffles),
    }
    rows = []
    for name, case in cases.items():
        problems, prices = zip(*case, strict=True)
        asked = {"input": pickle.dumps(problems), "stdout": subprocess.PIPE}
        theirs = pickle.loads(subprocess.run([python, "-c", EMPULSE], check=True, **asked).stdout)
        found = []
        for (y, s, own, new, later), price, rival in zip(problems, prices, theirs, strict=True):
            tuned = phicut.tune(y, s, costs=own, n_resamples=0)
            ours, cut = tuned.rule.predict(new, costs=later), tuned.baselines["cut"].rule
            found.append([price(ours), *map(price, rival), price(cut.predict(new))])
        gaps = np.array(found) @ [1, -1, 0, 0]
        gap = f"{gaps.mean():+.3f} ± {gaps.std(ddof=1) / np.sqrt(len(gaps)):.3f}"
        rows.append([name, *(f"{cost:.3f}" for cost in np.mean(found, axis=0)), gap])
    rivals = "empulse", "empulse, isotonic", "best single cut"
    print_table(["cost per row", "phicut", *rivals, "phicut less empulse"], rows)


def speed(n):
    y, s, amounts = draw(n, np.random.default_rng(0))[:3]
    rows = []
    for budget in ((), "flag_rate<=0.02"):
        wall, cpu = time.perf_counter(), time.process_time()
        phicut.tune(y, s, costs={"fp": REVIEW, "fn": amounts}, constraints=budget)
        seconds = time.perf_counter() - wall, time.process_time() - cpu
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows.append([budget or "none", *(f"{each:.1f}" for each in seconds), f"{peak:.0f}"])
    print_table(["budget", "seconds", "CPU seconds", "peak MB, inputs included"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["honesty", "peer", "speed"])
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--python", default="python", help="one that has empulse")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    given = parser.parse_args()
    print_machine("scikit-learn")
    if given.part == "honesty":
        honesty(given.runs)
    elif given.part == "peer":
        peer(given.python, given.data, given.shuffles)
    else:
        speed(given.rows)
