"""A model file gives away no single row."""

import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import phicut
from phicut._estimator.auto import disclosure
from phicut._estimator.auto.learners import LEARNERS

RNG = np.random.default_rng(0)
X = RNG.lognormal(size=(201, 3)) * [1, 50, 3000]  # an odd number, so a median is a row's value
Y = np.log(X[:, 0]) + RNG.normal(size=len(X)) > 0.5
FIT = ("fit", "rows.csv", "--label", "y", "--out", "model.skops", "--resamples", "0", "--cv", "2")
pytestmark = pytest.mark.usefixtures("cli")


def quick(learner=None, **options):
    return phicut.PlugInClassifier(learner, cv=2, method="exact", n_resamples=0, **options)


def stored_numbers():
    found, texts = [], []
    with zipfile.ZipFile("model.skops") as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                found += np.load(io.BytesIO(archive.read(name))).ravel().tolist()
            else:
                json.loads(archive.read(name), parse_float=texts.append)
    return np.array([*found, *map(float, texts)], float)


def is_stored(values):
    stored = stored_numbers()
    return any(np.isclose(stored, value, rtol=1e-11, atol=0).any() for value in values)


def manifest():
    with zipfile.ZipFile("model.skops") as archive:
        return archive.read("model.json").decode()


@pytest.mark.parametrize("name", ["logistic", "forest", "boosting", "svm"])
def test_no_cell_is_in_the_file(cli, name):
    pl.DataFrame(X).with_columns(y=Y, once=pl.Series([7.123456] + [None] * 200)).write_csv(
        "rows.csv"
    )
    cli(*FIT, "--model", name)
    assert not is_stored([*X.ravel(), *((X - X.mean(axis=0)) / X.std(axis=0)).ravel(), 7.123456])


def test_no_held_out_score_and_no_sparse_columns_greatest_value_is_in_the_file(monkeypatch):
    monkeypatch.setattr("phicut._estimator.auto.encoding._DENSE_CELLS", 0)
    fitted = quick().fit(sparse.csr_array(X), Y)
    fitted.save("model.skops")
    assert not is_stored([*X.ravel(), *fitted.held_out_scores_])


@pytest.mark.parametrize("groups", [None, np.arange(120) // 6], ids=["rows", "groups"])
def test_each_centre_is_the_mean_of_five_rows_of_its_own(groups):
    rows = np.eye(120)[np.arange(240) % 120]  # each twice, and a mean shows which it is of
    y = np.arange(240) % 120 < 3
    shares = disclosure.centres(rows, y, None if groups is None else np.tile(groups, 2), 150)
    assert len(shares) >= 20
    assert set(shares.ravel()) == {0, 0.2}
    assert shares.sum(axis=0).max() == 0.2
    assert shares[:, :3].any()
    if groups is not None:
        assert min(len(set(groups[centre > 0])) for centre in shares) >= 3


@pytest.mark.parametrize("name", ["forest", "boosting"])
@pytest.mark.parametrize("weights", [None, X[:, 0]], ids=["plain", "weighted"])
def test_every_leaf_holds_five_rows(name, weights):
    (model,) = quick(name).fit(X, Y, weights).estimator_.members[name]
    trees = model.trees
    at = np.tile(trees.roots, (len(X), 1))
    while (inner := trees.features[at] >= 0).any():
        low = np.take_along_axis(X, trees.features[at], axis=1) <= trees.cuts[at]
        at = np.where(inner, np.where(low, trees.left[at], trees.right[at]), at)
    assert np.bincount(at.ravel(), minlength=len(trees.cuts))[trees.features < 0].min() >= 5


def test_a_forest_can_split_a_small_table_of_counts():
    cells, y = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 2), np.array([0, 1, 1, 0] * 2)
    forest = LEARNERS["forest"].pipeline(cells, 0).fit(cells, y, learn__sample_weight=np.full(8, 9))
    assert forest[-1].predict_proba(cells)[:, 1].tolist() == y.tolist()


def test_no_prototype_is_a_patient_whose_visits_are_alike():
    patients, visits = RNG.normal(size=(40, 8)), np.arange(400) // 10
    rows = patients[visits] + 0.001 * RNG.normal(size=(400, 8))
    (svm,) = quick("svm").fit(rows, visits % 2, groups=visits).estimator_.members["svm"]
    assert cdist(svm.prototypes * svm.scales + svm.centres, patients).min() > 0.3


@pytest.mark.parametrize("prose", [False, True])
@pytest.mark.parametrize("by", ["command", "python"])
def test_a_text_is_kept_only_if_five_rows_in_two_groups_have_it(cli, by, prose):
    words = ["four"] * 4 + ["alone"] * 8 + ["five"] * 5 + ["usual"] * 83
    groups = [0, 1, 2, 3] + [4] * 8 + [5, 5, 5, 5, 6] + list(range(7, 90))
    texts = [f"it was {word} on day{at} again" if prose else word for at, word in enumerate(words)]
    rows = pl.DataFrame({"note": texts, "dose": X[:100, 0], "y": Y[:100], "g": groups})
    if by == "command":
        rows.write_csv("rows.csv")
        cli(*FIT, "--model", "logistic", "--group", "g")
    else:
        quick().fit(rows.select("note", "dose"), rows["y"], groups=groups).save("model.skops")
    assert [word for word in (*dict.fromkeys(words), "day") if word in manifest()] == [
        "five",
        "usual",
    ]


@pytest.mark.parametrize(("kind", "kept"), [("frequency", True), ("importance", False)])
def test_a_frequency_counts_as_so_many_rows(kind, kept):
    rows = pl.DataFrame({"ward": ["east", "west"] * 4 + ["unweighed"] * 6})
    weights = [90, 10, 10, 90] * 2 + [0] * 6
    quick(weight_kind=kind).fit(rows, [0, 0, 1, 1] * 2 + [0, 1] * 3, weights).save("model.skops")
    assert ("east" in manifest(), "unweighed" in manifest()) == (kept, False)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_rounded_figures_stay_close_and_cuts_part_the_rows_as_before(scale):
    values = (X[:, 0] - 2) * scale
    low, high = disclosure.rounded_range(values.min(), values.max())
    assert low < values.min() < values.max() < high < low + 1.7 * np.ptp(values)
    spread = np.ptp(np.quantile(values, [0.25, 0.75]))
    assert 0 < abs(disclosure.rounded_median(values) - np.median(values)) <= spread / 20
    cuts = np.sort(values)[:-1]
    moved = disclosure.cuts_between(values, cuts)
    assert ((values[:, None] <= moved) == (values[:, None] <= cuts)).all()
    assert not np.isin(moved, values).any()
