"""How often `compare` shows a false non-inferiority, or a false winner, for two fixed rules.

For independent rows every table is enumerated, with the rule worse by just the margin. The other
designs are simulated.

    python benchmarks/paired.py [--step 1] [--runs 200]
"""

import argparse
import functools

import numpy as np
from scipy.special import gammaln

import phicut
from phicut._stats.binomial import normal_quantile
from phicut._stats.paired import Discordance, _score

MARGINS = 0.02, 0.05, 0.1, 0.15, 0.2
DESIGNS = "independent", "groups", "weights", "partial labels", "follow-up"


def by_tango(table, margin):
    return _score(*table, -margin) > normal_quantile(0.95)


def by_phicut(table, margin):
    return table.is_non_inferior(margin, 0.95)


@functools.cache
def passing_tables(cases, margin, verdict):
    """The discordant counts that pass, and so do any of that total with more gains."""
    tables = []
    for total in range(cases + 1):
        for fewest in range(total + 1):
            if verdict(Discordance(fewest, total - fewest, cases), margin):
                tables += [(gains, total) for gains in range(fewest, total + 1)]
                break
    return np.array(tables, int).reshape(-1, 2).T


def chance_of_passing(cases, margin, gap, discordant, verdict=by_phicut):
    """For a rule that is better by ``gap``, at each of these shares of discordant cases."""
    gains, total = passing_tables(cases, margin, verdict)
    share = np.atleast_1d(discordant)[:, None]
    counts = np.transpose([gains, total - gains, cases - total])
    ways = gammaln(cases + 1) - gammaln(counts + 1).sum(axis=1)
    shares = np.hstack([(share + gap) / 2, (share - gap) / 2, 1 - share])
    return np.exp(ways + np.log(shares.clip(1e-300)) @ counts.T).sum(axis=1)


def worst_error(cases, margin, verdict=by_phicut):
    return chance_of_passing(cases, margin, -margin, np.linspace(margin, 1, 50), verdict).max()


def study(design, cases, lost, gained, rng, **options):
    """The new rule loses and gains these shares of the cases, and agrees on the other rows."""
    copies = 3 if design == "groups" else 1
    sick = np.arange(5 * cases) < cases
    kind = rng.choice(3, len(sick), p=[lost, gained, 1 - lost - gained])
    both = rng.random(len(sick)) < np.where(sick, 0.8, 0.2)
    old, new = (np.where(sick & (kind < 2), kind == own, both) for own in (0, 1))
    sick, old, new = (np.repeat(each, copies) * 1.0 for each in (sick, old, new))
    if design == "groups":
        options["groups"] = np.arange(len(sick)) // copies
    elif design == "weights":
        options["sample_weight"] = rng.lognormal(0, 0.7, len(sick))
    elif design == "partial labels":
        sick[rng.random(len(sick)) > np.where(old, 0.9, 0.5)] = np.nan
        options["partial_labels"] = True
    elif design == "follow-up":
        event, left = np.where(sick, rng.random(len(sick)), 9), rng.uniform(0, 4, len(sick))
        sick = event < left
        options |= {"follow_up": np.minimum(event, left), "horizon": 1}
    rules = dict.fromkeys(["old", "new"], phicut.ThresholdRule(0.5))
    return phicut.compare(sick, {"old": old, "new": new}, rules=rules, n_resamples=400, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=1, help="between the numbers of cases")
    parser.add_argument("--runs", type=int, default=200)
    asked = parser.parse_args()
    print("The worst false non-inferiority for 30 to 100 cases, and the power for 100")
    print("margin  phicut  Tango alone   power  Tango alone")
    for margin in MARGINS:
        verdicts, sizes = (by_phicut, by_tango), range(30, 101, asked.step)
        worst = [max(worst_error(n, margin, each) for n in sizes) for each in verdicts]
        power = [chance_of_passing(100, margin, 0, 0.1, each)[0] for each in verdicts]
        print(f"{margin:6}  {worst[0]:6.2%}  {worst[1]:11.2%}  {power[0]:6.1%}  {power[1]:11.1%}")
    print("\nFor 60 cases: false non-inferiority at 0.1 and, for equal rules, power and a winner")
    for design in DESIGNS if asked.runs else ():
        rng = np.random.default_rng(0)
        runs = [
            [study(design, 60, *shares, rng, margin=0.1) for _ in range(asked.runs)]
            for shares in ((0.11, 0.01), (0.04, 0.04))
        ]
        passed = [np.mean([each.non_inferior["new"] for each in own]) for own in runs]
        settled = np.mean([each.settled for each in runs[1]])
        print(f"{design:15} {passed[0]:6.1%} {passed[1]:6.1%} {settled:6.1%}")


if __name__ == "__main__":
    main()
