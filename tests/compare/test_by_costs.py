"""`compare` with costs, against each row's own payment."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm, ttest_rel

import phicut

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
COSTS = {"fp": 20, "fn": "amount"}
CUTS = {"old": phicut.ThresholdRule(1.2), "new": phicut.ThresholdRule(1.2)}


def payments(seed, n=3000):
    rng = np.random.default_rng(seed)
    y, shared = rng.random(n) < 0.1, rng.normal(size=n)
    old, new = 0.8 * shared + 0.6 * rng.normal(size=(2, n)) + np.outer([1.5, 2.2], y)
    return pl.DataFrame({"y": y, "old": old, "new": new, "amount": rng.lognormal(4, 1, n)})


def test_the_difference_is_that_of_a_paired_test():
    rows = payments(0)
    found = phicut.compare("y", list(CUTS), rules=CUTS, costs=COSTS, data=rows, n_resamples=20_000)
    y, amount = rows["y"].to_numpy(), rows["amount"].to_numpy()
    paid = [np.where(rows[name] >= 1.2, 20 * ~y, amount * y) for name in CUTS]
    pair, wanted = found.difference("old", "new"), ttest_rel(*paid).confidence_interval()
    assert pair.estimate == pytest.approx(np.mean(paid[0] - paid[1]))
    assert pair.interval == pytest.approx(wanted, abs=0.03 * np.ptp(wanted))
    assert (found.best, found.settled, found.metric) == ("new", True, "cost")


@pytest.mark.slow
def test_the_interval_of_a_difference_covers_the_true_one():
    truth = 0.1 * np.exp(4.5) * (norm.cdf(1.2 - 1.5) - norm.cdf(1.2 - 2.2))
    asked = {"rules": CUTS, "costs": COSTS, "n_resamples": 200}
    runs = (phicut.compare("y", list(CUTS), data=payments(seed), **asked) for seed in range(60))
    spans = [found.difference("old", "new").interval for found in runs]
    assert np.mean([low <= truth <= high for low, high in spans]) >= 0.85


@pytest.mark.slow
def test_each_score_gets_what_it_would_alone(cli):
    rows, asked = payments(1), {"costs": COSTS, "constraints": "flag_rate<=0.2"}
    champion = phicut.tune(
        "y", "old", data=payments(2), costs=COSTS, constraints="flag_rate<=0.1"
    ).rule
    found = phicut.compare("y", ["old", "new"], rules={"old": champion}, data=rows, **asked)
    assert found.results["new"] == phicut.tune("y", "new", data=rows, **asked)
    assert found.results["old"].value == phicut.evaluate(champion, data=rows).value
    assert found.estimate >= found.results["new"].estimate

    champion.save("champion.json")
    pl.concat([rows, rows[:1].with_columns(amount=None)], how="vertical_relaxed").write_csv(
        "rows.csv"
    )
    given = "compare", "rows.csv", "--rule", "champion.json", "--score", "new"
    assert "decides by costs" in cli.error(*given)
    given += "--cost", "fp=20", "--cost", "fn=amount", "--require", "flag_rate<=0.2"
    assert "The cost fn (column 'amount') is NaN or missing in 1 row" in cli.error(*given)
    printed = cli.json(*given, "--drop-missing", "--report", "page.html", "--out", "best.json")
    assert printed["results"]["new"]["estimate"] == pytest.approx(found.results["new"].estimate)
    assert phicut.load_rule("best.json").fn == "amount"
