"""The resampler works on cells. The oracles here work on rows, or by formula."""

import numpy as np
import pytest
from scipy import stats

from phicut._stats.design import StudyDesign
from phicut._stats.resampling import MAX_BUCKETS

ROWS, DRAWS, SHAPE = 400, 4000, (2, 3)
rng = np.random.default_rng(0)
GROUPS = rng.integers(0, 100, ROWS)
PLACES = np.where(rng.random(ROWS) < 0.6, GROUPS % 6, rng.integers(0, 6, ROWS))
WEIGHTS, COPIES = rng.uniform(0.2, 3, ROWS), 1.0 * rng.integers(1, 5, ROWS)
DESIGNS = {
    "plain": StudyDesign(),
    "importance": StudyDesign(weights=WEIGHTS),
    "frequency": StudyDesign("frequency", weights=COPIES),
    "groups": StudyDesign(groups=GROUPS),
    "weighted groups": StudyDesign(weights=WEIGHTS, groups=GROUPS),
}


def by_rows(name, *places):
    """Rubin's bootstrap: an exponential weight for each independent row, or group."""
    design = DESIGNS[name]
    rows = np.repeat(np.arange(ROWS), COPIES.astype(int) if name == "frequency" else 1)
    units = np.arange(len(rows)) if design.groups is None else design.groups
    weights = np.random.default_rng(1).exponential(size=(DRAWS, units.max() + 1))[:, units]
    if name != "frequency" and design.weights is not None:
        weights *= design.weights
    return weights @ sum(np.eye(6)[own[rows]] for own in places)


def drawn(table):
    return table.replicates(DRAWS, np.random.default_rng(2)).swapaxes(0, 1).reshape(DRAWS, -1)


def assert_alike(found, expected):
    assert found.mean(axis=0) == pytest.approx(expected.mean(axis=0), rel=0.025)
    assert found.std(axis=0) == pytest.approx(expected.std(axis=0), rel=0.08)
    assert np.corrcoef(found.T) == pytest.approx(np.corrcoef(expected.T), abs=0.09)


@pytest.mark.parametrize("name", DESIGNS)
def test_replicates_vary_as_those_of_rows_do(name):
    assert_alike(drawn(DESIGNS[name].tabulate(PLACES, SHAPE)), by_rows(name, PLACES))


@pytest.mark.parametrize("name", DESIGNS)
def test_a_row_in_several_cells_has_one_weight(name):
    first, second = PLACES % 3, 3 + np.where(np.arange(ROWS) % 4, PLACES % 3, 0)
    table = DESIGNS[name].tabulate_together([(first, None), (second, None)], SHAPE)
    assert_alike(drawn(table), by_rows(name, first, second))


@pytest.mark.parametrize("name", DESIGNS)
def test_batches_add_up_to_the_whole(name):
    first, second = (
        DESIGNS[name].of_rows(rows).tabulate_batch(PLACES[rows], SHAPE)
        for rows in (np.s_[:150], np.s_[150:])
    )
    table, whole = (first + second).completed(), DESIGNS[name].tabulate(PLACES, SHAPE)
    assert table.mass == pytest.approx(whole.mass)
    assert table.rows == pytest.approx(whole.rows)
    errors = [stats.tstd(d[:, 0] / d.sum(axis=1)) for d in (drawn(table), by_rows(name, PLACES))]
    assert errors[0] == pytest.approx(errors[1], rel=0.2)


@pytest.mark.parametrize("name", DESIGNS)
def test_merging_cells_is_tabulating_their_rows_together(name):
    targets = np.array([1, 0, 1])
    merged = DESIGNS[name].tabulate(PLACES, SHAPE).merged(targets, 2)
    direct = DESIGNS[name].tabulate(PLACES // 3 * 2 + targets[PLACES % 3], (2, 2))
    assert merged.rows == pytest.approx(direct.rows)
    assert merged.unit_mass == pytest.approx(direct.unit_mass)
    assert_alike(drawn(merged), drawn(direct))


@pytest.mark.parametrize("name", DESIGNS)
def test_folds_share_out_the_whole_mass(name):
    design, rng = DESIGNS[name], np.random.default_rng(0)
    table = design.tabulate(PLACES, SHAPE)
    assert sum(table.folds(5, rng)) == pytest.approx(table.mass)
    by_row = sum(design.fold_masses(PLACES // 3, 5, rng))
    assert by_row == pytest.approx(np.ones(ROWS) if design.weights is None else design.weights)


@pytest.mark.parametrize(("count", "tolerance"), [(8, 0.05), (3 * MAX_BUCKETS, 0.08)])
def test_a_share_among_equal_groups_has_the_usual_standard_error(count, tolerance):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(count), 10)
    flagged = rng.random(len(groups)) < rng.random(count)[groups]
    draws = drawn(StudyDesign(groups=groups).tabulate(1 * flagged, (1, 2)))
    usual = stats.sem(flagged.reshape(count, 10).mean(axis=1))
    assert np.std(draws[:, 1] / draws.sum(axis=1)) == pytest.approx(usual, rel=tolerance)


def test_effective_sizes_are_kishs():
    classes = PLACES // 3
    for own in (0, 1):
        weights, groups = WEIGHTS[classes == own], GROUPS[classes == own]
        for name, units in (
            ("importance", weights),
            ("weighted groups", np.bincount(groups, weights)),
        ):
            found = DESIGNS[name].effective_sizes(classes, 2)[own]
            assert found == pytest.approx(units.sum() ** 2 / (units @ units))


def test_frequencies_have_the_moments_of_repeated_rows():
    values = np.repeat(WEIGHTS**2, COPIES.astype(int))
    terms = (WEIGHTS**2 - values.mean()) * COPIES / len(values)
    design = DESIGNS["frequency"]
    assert design.covariance(terms[None]).item() == pytest.approx(stats.sem(values) ** 2)
    assert design.third_moment(terms) == pytest.approx(stats.moment(values, 3) / len(values) ** 2)
