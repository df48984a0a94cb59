"""Each centre's AUC and calibration."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import covers
from matplotlib.figure import Figure
from scipy import special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import phicut
from phicut._data import sources
from phicut._stats.calibration_intervals import _t_quantile

RULE = phicut.ThresholdRule(0.3)
NAMES = "calibration_slope", "calibration_intercept", "observed_to_expected"


def rows(size, seed=0):
    """The true log odds are 0.7 times the score's, so the slope is 0.7."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(-1.5, 1.5, size)
    return rng.random(size) < special.expit(0.7 * odds), special.expit(odds)


Y, P = rows(3000)
SITE = np.resize(["north", "south", "west"], len(Y))


def evaluated(y=Y, p=P, **options):
    return phicut.evaluate(RULE, y, p, n_resamples=0, **options)


def intervals(result):
    return np.array([getattr(result, f"{name}_interval") for name in NAMES])


def test_each_centre_has_the_figures_of_its_own_fit():
    for site, seen in evaluated(by=SITE).segments.items():
        y, p = Y[site == SITE], P[site == SITE]
        x = np.column_stack([special.logit(p), np.ones(len(p))])
        fitted = LogisticRegression(C=np.inf, tol=1e-10, fit_intercept=False).fit(x, y)
        risk = fitted.predict_proba(x)[:, 1]
        bread = np.linalg.inv(x.T * risk * (1 - risk) @ x)
        error = np.sqrt((bread @ (x.T * (y - risk) ** 2 @ x) @ bread)[0, 0])
        assert seen.auc == pytest.approx(roc_auc_score(y, p))
        assert seen.calibration_slope == pytest.approx(fitted.coef_[0, 0], abs=1e-5)
        assert np.ptp(seen.calibration_slope_interval) == pytest.approx(3.92 * error, rel=0.02)
        assert seen.observed_to_expected == pytest.approx(y.sum() / p.sum())


def test_the_quantile_is_students():
    freedom = np.array([3, 10, 1000])
    assert _t_quantile(0.95, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=0.002)


def test_frequencies_are_rows_and_a_group_of_copies_is_one_row():
    counted = evaluated(sample_weight=np.full(len(Y), 3), weight_kind="frequency")
    assert intervals(counted) == pytest.approx(intervals(evaluated(Y.repeat(3), P.repeat(3))))
    grouped = evaluated(Y.repeat(3), P.repeat(3), groups=np.arange(len(Y)).repeat(3))
    assert intervals(grouped) == pytest.approx(intervals(evaluated()), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("design", ["plain", "partial"])
def test_the_intervals_cover_and_are_not_wide(design):
    truth, seen = evaluated(*rows(300_000)), []
    for seed in range(1, 151):
        y, p = rows(300, seed)
        if design == "partial":
            y = np.where(np.random.default_rng(-seed % 999).random(300) < 0.4 + p, y, np.nan)
        seen.append(evaluated(y, p, partial_labels=design == "partial"))
    for at, name in enumerate(NAMES):
        estimates = [getattr(each, name) for each in seen]
        assert covers([intervals(each)[at] for each in seen], getattr(truth, name), estimates)


def test_a_centre_that_cannot_be_measured_says_why():
    ladder = np.linspace(0.1, 0.9, 20)
    labels = {"none": [0] * 20, "one": [0] * 19 + [1], "few": [0, 1] * 3 + [0] * 14}
    labels["apart"] = [0] * 10 + [1] * 10
    y, p = np.concatenate([Y, *labels.values()]), np.append(P, np.tile(ladder, 4))
    seen = evaluated(y, p, by=np.append(SITE, np.repeat(list(labels), 20)))
    found = json.loads(json.dumps(seen.to_dict(), allow_nan=False))["segments"]
    given = {site: [found[site][name] is not None for name in ("auc", *NAMES)] for site in labels}
    assert given["none"] == given["one"] == [False] * 4
    assert given["few"] == [True, False, False, False]
    assert given["apart"] == [True, False, True, True]
    reasons = "no row is positive", "single row", "5 rows of each class", "separates the classes"
    for site, reason in zip(labels, reasons, strict=True):
        assert reason in found[site]["score_reason"]
        assert f"n/a in '{site}': {found[site]['score_reason']}." in str(seen)


def test_a_page_withholds_a_tiny_centre_and_its_reason():
    site = np.where(np.isin(np.arange(len(Y)), np.flatnonzero(Y)[:3]), "tiny", SITE)
    seen = evaluated(p=10 * P, by=site)
    page = seen.to_html()
    assert "no row is negative" in str(seen)
    assert "no row is negative" not in page
    assert "AUC in each segment" in page
    assert "slope" not in page  # the scores are no probabilities


@pytest.mark.slow
def test_many_centres_do_not_flood_the_summary():
    assert len(str(evaluated(by=np.arange(len(Y)) % 150)).splitlines()) < 110


def test_a_streamed_file_gives_the_same_figures(cli, monkeypatch):
    pl.DataFrame({"y": Y, "p": P, "site": SITE}).write_csv(Path("rows.csv"))
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    printed = cli("evaluate", "p>=0.3", "rows.csv", "--label", "y", "--by", "site", "--json").stdout
    found = json.loads(printed)["segments"]["west"]
    expected = intervals(evaluated(by=SITE).segments["west"])
    assert np.array([found[f"{name}_interval"] for name in NAMES]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["auc", *NAMES])
def test_the_forest_plot_draws_each_interval(name):
    seen = evaluated(by=SITE)
    ax = phicut.plot.forest(seen, metric=name, ax=Figure().subplots())
    drawn = [tuple(line[:, 0]) for line in ax.collections[0].get_segments()]
    assert drawn == [getattr(own, f"{name}_interval") for own in (*seen.segments.values(), seen)]
    assert [text.get_text() for text in ax.get_yticklabels()] == [*seen.segments, "all rows"]


def test_a_forest_plot_names_what_it_lacks():
    with pytest.raises(phicut.InputError, match="by="):
        phicut.plot.forest(evaluated())
    with pytest.raises(phicut.InputError, match="no calibration_slope"):
        phicut.plot.forest(evaluated(p=10 * P, by=SITE), metric="calibration_slope")


def test_a_rule_with_many_segments_states_its_default_cut():
    tuned = phicut.tune(Y, P, by=np.arange(len(Y)) % 6, method="exact", n_resamples=0)
    assert str(tuned.rule).endswith(f"the score is {tuned.rule.default._range()}.")


def test_a_rule_with_a_cut_for_each_centre_has_their_figures_and_no_total():
    rule = phicut.tune(Y, P, by=SITE, method="exact", n_resamples=0).rule
    seen = phicut.evaluate(rule, Y, P, by=SITE, n_resamples=0)
    assert (
        intervals(seen.segments["west"]) == intervals(evaluated(by=SITE).segments["west"])
    ).all()
    assert "observed/expected" in str(seen)
    assert "n/a in" not in str(seen)
    assert len(phicut.plot.forest(seen, ax=Figure().subplots()).get_yticks()) == 3


def test_a_centre_that_is_one_group_has_no_interval():
    seen = evaluated(by=SITE, groups=SITE)
    assert seen.segments["west"].calibration_slope_interval is None
    assert "No interval in 'north', 'south', 'west': " in str(seen)
