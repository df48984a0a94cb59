"""The risk curve, against laws whose risk is known."""

import numpy as np
import polars as pl
import pytest
from helpers import AWKWARD, binormal, covers
from laws import LAWS
from matplotlib.figure import Figure
from scipy import interpolate, special

import phicut
from phicut._data import sources
from phicut._search.cells import Batch
from phicut._search.source import ArraySource
from phicut._stats.candidates import quantile_cells
from phicut._stats.risk_curve.scales import scales_of
from phicut._stats.risk_curve.splines import basis, fit_splines

Y, S = binormal(4000)
GRID = np.linspace(-1, 3, 9)


def true_risk(scores, prevalence=0.1):
    return special.expit(special.logit(prevalence) + 2 * scores - 2)


def test_the_splines_are_scipys():
    places, knots = np.linspace(0, 1, 50), (np.arange(18) - 3) / 11
    expected = interpolate.BSpline.design_matrix(places, knots, 3).toarray()
    assert basis(places, 14) == pytest.approx(expected)
    assert basis(np.array([-2.0, 3.0]), 14) @ knots[2:-2] == pytest.approx([-2, 3])


@pytest.mark.parametrize("way", [1, -1])
def test_the_curve_is_the_true_risk(way):
    y, scores = binormal(100_000)
    assert phicut.calibrate(y, way * scores).predict(way * GRID) == pytest.approx(
        true_risk(GRID), abs=0.015
    )
    rare = phicut.calibrate(y, way * scores, prevalence=0.01)
    assert rare.predict(way * GRID) == pytest.approx(true_risk(GRID, 0.01), abs=0.015)


@pytest.mark.parametrize("rare", [True, False])
@pytest.mark.parametrize("few", [2, 5, 20])
def test_the_curve_expects_as_many_of_a_rare_class_as_there_are(few, rare):
    scarce = np.arange(50_000) < few
    scores = np.random.default_rng(0).normal(size=len(scarce)) + 2 * scarce
    risks = phicut.calibrate(scarce == rare, scores).predict(scores)
    assert (risks if rare else 1 - risks).sum() == pytest.approx(few, rel=0.2)


def test_weights():
    counts = np.random.default_rng(0).integers(0, 4, len(Y))
    counted = phicut.calibrate(Y, S, sample_weight=counts, weight_kind="frequency")
    assert counted.risks == pytest.approx(
        phicut.calibrate(Y.repeat(counts), S.repeat(counts)).risks
    )
    undone = phicut.calibrate(Y, S, sample_weight=np.where(Y, 1e-3, 11e-3))
    assert undone.predict(GRID) == pytest.approx(true_risk(GRID, 0.01), abs=0.03)


def test_the_band_covers_the_true_risk():
    curves = [phicut.calibrate(*binormal(600, 0.1, seed)) for seed in range(60)]
    ends = np.array([[np.interp(1.5, c.scores, end) for end in (c.lower, c.upper)] for c in curves])
    assert covers(ends, true_risk(1.5))


def test_a_replicates_curve_moves_as_a_whole_new_fit_does():
    """One that keeps the sample's weights for the fits moves too little, and hides optimism."""
    rng = np.random.default_rng(0)
    y, scores = LAWS["two-humped"].draw(60, 600, rng)
    cells = quantile_cells(ArraySource(Batch(scores, y, None)), len(y))
    scales = scales_of(cells, len(y))
    splines = fit_splines(scales, cells.mass)
    change = 0.1 * (
        rng.standard_gamma(cells.mass[:, None], (2, 8, len(cells))) - cells.mass[:, None]
    )
    again = [fit_splines(scales, cells.mass + change[:, at]) for at in range(8)]
    moved = (
        np.array([fit.shares @ fit.log_odds for fit in again]) - splines.shares @ splines.log_odds
    )
    error = splines.refitting_shifts(change) - moved
    assert np.linalg.norm(error) < 0.15 * np.linalg.norm(moved)


HARD = {kind: (Y, change(S)) for kind, change in AWKWARD.items() if kind != "long integers"} | {
    "exact 0 and 1": (Y, special.expit(3 * S - 6).round(1)),
    "only infinities": (Y, np.where(S > 1, np.inf, -np.inf)),
    "separated": (Y, S + 100 * Y),
    "five positives": (np.arange(500) >= 495, np.r_[S[~Y][:495], S[Y][:5]]),
    "two humps": LAWS["two-humped"].draw(200, 2000, np.random.default_rng(0)),
    "two rows": (np.array([False, True]), np.array([0.0, 1.0])),
}


@pytest.mark.parametrize("kind", HARD)
def test_hard_scores_give_a_sound_curve_and_cut(kind):
    y, scores = HARD[kind]
    curve = phicut.calibrate(y, scores)
    risks = curve.predict(np.sort(scores))
    assert 0 < risks[0] <= risks[-1] < 1
    assert np.diff(risks).min() >= -1e-15
    assert risks.mean() == pytest.approx(y.mean(), abs=0.02)
    tuned = phicut.tune(y, scores, method="smooth", n_resamples=50)
    assert tuned.in_sample.counts == phicut.evaluate(tuned.rule, y, scores, n_resamples=0).counts
    assert tuned.in_sample.value >= phicut.optimize(y, scores).value - (
        0.03 if y.sum() > 5 else 0.2
    )
    assert tuned.in_sample.value == 1 or kind != "separated"
    ax = phicut.plot.calibration(curve, ax=Figure().subplots())
    assert np.isfinite(ax.get_xlim()).all()


def test_a_stream_gives_the_same_curve(tmp_path, monkeypatch):
    frame = pl.DataFrame({"y": Y, "s": S})
    frame.sort("s").write_parquet(tmp_path / "rows")
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    streamed = phicut.calibrate("y", "s", data=tmp_path / "rows")
    assert streamed == phicut.calibrate("y", "s", data=frame)
    assert "rises with s" in streamed.to_html()
