import itertools
import pickle
import sqlite3
import warnings

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers import covers
from oracle import COSTS, REFERENCES
from scipy.special import softmax
from sklearn import metrics as reference

import phicut
from phicut import InputError
from phicut._search.multiclass.line_search import Points, Ranking
from phicut.metrics._multiclass import class_metric


def draw(n=600, seed=0, bias=(1.5, 0, 0)):
    """Probabilities that are too fond of the first class."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, n, p=[0.6, 0.3, 0.1])
    return y, softmax(1.5 * (rng.normal(size=(n, 3)) + 1.5 * np.eye(3)[y]) + 2 * np.array(bias), 1)


@pytest.mark.parametrize("metric", REFERENCES)
@pytest.mark.parametrize("method", ["bagged", "exact"])
def test_values_are_scikit_learns_and_beat_argmax(metric, method):
    y, scores = draw()
    weights = 1 + np.arange(len(y)) % 3
    tuned = phicut.tune(
        y, scores, metric=metric, method=method, sample_weight=weights, n_resamples=0
    )
    rule, seen = tuned.rule, tuned.in_sample
    predicted = rule.predict(scores)
    assert np.array_equal(predicted, (scores @ rule.weights + rule.offsets).argmax(axis=1))
    assert seen.value == pytest.approx(REFERENCES[metric](y, predicted, sample_weight=weights))
    assert np.array_equal(
        seen.counts, reference.confusion_matrix(y, predicted, sample_weight=weights)
    )
    assert (seen.value < seen.untuned_value) == metric.startswith("cost")


@pytest.mark.parametrize("metric", ["mcc", COSTS.tolist()], ids=str)
def test_a_line_holds_the_value_of_every_offset(metric):
    y, scores = draw(60)
    scores, chosen = scores.round(1), class_metric(metric, 3)
    ranking = Ranking(Points(scores, y, np.ones(60)), np.eye(3), np.array([0, 0.013, 0.027]))
    line = ranking.line(1, chosen)

    def merit(offset):
        predicted = (scores + np.array([0, offset, 0.027])).argmax(axis=1)
        return chosen.sign * chosen(reference.confusion_matrix(y, predicted))

    np.testing.assert_allclose(line.merits, [merit(offset) for offset in line.offsets], atol=1e-12)
    assert line.merits.max() == pytest.approx(max(map(merit, np.arange(-1.1, 1.1, 0.01) + 0.001)))


@pytest.mark.parametrize(
    "metric", ["mcc", "kappa", "f1", "balanced_accuracy", COSTS.tolist()], ids=str
)
def test_the_theorem_finds_the_best_of_all_classifiers(metric):
    rng, chosen = np.random.default_rng(0), class_metric(metric, 3)
    every = np.eye(3)[list(itertools.product(range(3), repeat=6))]
    for _ in range(6):
        eta, mass = rng.dirichlet([1, 0.6, 0.4], 6), rng.random(6)
        best = (chosen.sign * chosen(np.einsum("n,nj,cnk->cjk", mass, eta, every))).max()
        found = phicut.bayes_classifier(eta, mass, metric=metric)
        assert chosen.sign * found.value == pytest.approx(best)


@pytest.mark.parametrize(("alias", "name"), [("f1_macro", "f1"), ("matthews_corrcoef", "mcc")])
def test_scikit_learns_names_for_metrics_are_known(alias, name):
    assert phicut.tune(*draw(200), metric=alias, n_resamples=0).metric == name


def test_a_users_function_of_the_matrix():
    y, scores = draw(200)
    own = phicut.tune(y, scores, metric=lambda c: np.trace(c) / c.sum(), n_resamples=0)
    assert own.in_sample.value == pytest.approx((own.rule.predict(scores) == y).mean())
    builtin = phicut.tune(y, scores, metric="accuracy", n_resamples=0)
    assert own.in_sample.value == pytest.approx(builtin.in_sample.value, abs=0.011)


@pytest.mark.slow
def test_estimates_hold_on_new_rows():
    new_y, new_scores = draw(50_000, seed=10**6)
    runs = []
    for seed in range(100):
        tuned = phicut.tune(*draw(300, seed), n_resamples=200)
        truth = phicut.evaluate(tuned.rule, new_y, new_scores, n_resamples=0).value
        runs.append((tuned.interval, truth, tuned.estimate))
    intervals, truths, estimates = zip(*runs, strict=True)
    assert abs(np.mean(estimates) - np.mean(truths)) < 0.025
    assert covers(intervals, truths, estimates)


def test_groups_and_frequencies_set_the_width():
    y, scores = draw(300)
    copies = np.repeat(y, 9), np.repeat(scores, 9, axis=0)
    plain, repeated = (np.ptp(phicut.tune(*rows).interval) for rows in ((y, scores), copies))
    grouped = phicut.tune(*copies, groups=np.arange(2700) // 9)
    counted = phicut.tune(y, scores, sample_weight=np.full(300, 9), weight_kind="frequency")
    assert np.ptp(grouped.interval) == pytest.approx(plain, rel=0.2)
    assert np.ptp(counted.interval) == pytest.approx(repeated, rel=0.2)
    assert repeated < plain / 2


@pytest.mark.parametrize("shift", [0, 3], ids=["probabilities", "margins"])
@pytest.mark.parametrize("options", [{}, {"pos_label": 0}, {"direction": "lower", "metric": "npv"}])
@pytest.mark.filterwarnings("ignore:The positives tend")
def test_two_columns_give_the_binary_result(shift, options):
    y, scores = draw()
    y, own = np.minimum(y, 1), (1 - scores[:, 0]).round(2)
    matrix, at = np.column_stack([1 - own, own + shift]), options.get("pos_label", 1)
    cut = matrix[:, at] - matrix[:, 1 - at] * bool(shift)
    paired, binary = phicut.tune(y, matrix, **options), phicut.tune(y, cut, **options)
    rule, expected = paired.rule, binary.rule.predict(cut)
    assert (rule.threshold, paired.interval) == (binary.rule.threshold, binary.interval)
    assert np.array_equal(rule.predict(matrix), expected)
    assert np.array_equal((matrix @ rule.weights + rule.offsets).argmax(axis=1), expected)
    assert phicut.evaluate(rule, y, matrix).counts == binary.in_sample.counts


@pytest.mark.parametrize("kind", ["mcc", "f1", "cost:0,1,1;4,0,1;9,3,0", "pair", "labels"])
def test_every_form_of_a_rule_decides_alike(kind, tmp_path):
    y, scores = draw()
    frame = pl.DataFrame(scores.round(1).astype(np.float32), ["a b", "it's", "^c$"])
    if kind == "labels":
        tuned = phicut.tune(np.eye(3, dtype=int)[y], frame)
    elif kind == "pair":
        tuned = phicut.tune(y > 0, frame := frame[:, :2])
    else:
        tuned = phicut.tune(np.array(["x", "y'", "z"])[y], frame, metric=kind)
    rule = tuned.rule
    rule.save(tmp_path / "rule.json")
    assert (
        phicut.load_rule(tmp_path / "rule.json") == rule == pickle.loads(pickle.dumps(tuned)).rule
    )
    expected = rule.predict(frame[:, ::-1]).reshape(len(y), -1).tolist()
    expected.append([None] * len(expected[0]))
    frame = pl.concat([frame, frame[:1].select(pl.all() * np.nan)])
    with sqlite3.connect(":memory:") as lite:
        frame.to_pandas().to_sql("t", lite)
        by_sqlite = lite.execute(f"SELECT {rule.to_sql(dialect='sqlite')} FROM t").fetchall()
    lite.close()
    by_duckdb = duckdb.sql(f"SELECT {rule.to_sql(dialect='duckdb')} FROM frame").fetchall()
    for rows in (by_sqlite, by_duckdb, frame.select(rule.to_polars()).rows()):
        assert list(map(list, rows)) == expected


def test_ties_absent_classes_and_infinities():
    y, scores = draw()
    tuned = phicut.tune(
        y, np.column_stack([np.log(scores), np.full(len(y), -np.inf)]), classes=range(4)
    )
    assert "No row has the class 3" in tuned.warnings[0]
    assert tuned.in_sample.value > tuned.in_sample.untuned_value + 0.1
    assert tuned.rule.predict([-tuned.rule.offsets]).tolist() == [0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": "recall>=0.5"}, "constraints="),
        ({"guarantee": True}, "guarantee="),
        ({"prevalence": 0.1}, "prevalence="),
        ({"direction": "auto"}, "direction="),
        ({"pos_label": 1}, "pos_label="),
        ({"average": "micro"}, "average="),
        ({"metric": "cost:fp=1,fn=2"}, "give a matrix"),
        ({"metric": [[0, 1], [1, 0]]}, "3 rows of 3"),
        ({"classes": [0, 1]}, "3 distinct classes"),
        ({"classes": [0, 1, 7]}, "holds 2 in"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        phicut.tune(*draw(), **options)


def test_columns_that_do_not_match_the_classes_are_refused():
    y, scores = draw()
    with pytest.raises(InputError, match="3 score columns, but y_true has 2 classes"):
        phicut.tune(y > 0, scores)


def test_the_command(cli):
    y, scores = draw()
    pl.DataFrame(scores, [*"pqr"]).with_columns(kind=np.array([*"CAB"])[y]).write_csv("rows.csv")
    columns = ("--score", "p", "--score", "q", "--score", "r", "--classes", "C,A,B")
    shown = cli.json(
        "tune", "rows.csv", "--label", "kind", *columns, "--out", "rule", "--report", "r"
    )
    assert shown["estimate"] == phicut.tune(y, scores).estimate
    decided = pl.read_csv(cli("apply", "rule", "rows.csv").stdout_bytes)
    reached = reference.matthews_corrcoef(decided["kind"], decided["prediction"])
    assert cli.json("evaluate", "rule", "rows.csv")["value"] == pytest.approx(reached)
    assert cli.json("tune", "rows.csv", *columns, "--calibrated")["rule"]["classes"] == [*"CAB"]
    assert "--require cannot" in cli.error("evaluate", "rule", "rows.csv", "--require", "mcc>0")


def test_columns_headed_by_the_classes_are_found_by_name():
    y, scores = draw()
    labels, shuffled = np.array([*"abc"])[y], pd.DataFrame(scores, columns=[*"abc"])[[*"cab"]]
    tuned = phicut.tune(labels, scores, n_resamples=0)
    assert np.array_equal(tuned.rule.predict(shuffled), tuned.rule.predict(scores))
    assert phicut.evaluate(tuned.rule, labels, shuffled).value == tuned.in_sample.value


def test_scores_that_are_clearly_worse_than_chance_stop_it():
    y, scores = draw()
    for wrong in (-scores, scores[:, [1, 2, 0]]):
        with pytest.raises(InputError, match=r"less often right than chance.*classes="):
            phicut.tune(y, wrong, n_resamples=0)
    with pytest.warns(UserWarning, match="less often right than chance"):
        phicut.tune(y, -scores, direction="higher", n_resamples=0)
    for seed in range(30):
        noise = np.random.default_rng(seed).random(scores.shape)
        with warnings.catch_warnings(action="ignore"):
            phicut.tune(y, noise, n_resamples=0)


def test_backward_scores_and_few_groups_are_warned_of():
    y, scores = draw()
    with pytest.warns(UserWarning, match="less often right than chance"):
        tuned = phicut.tune(y, -scores, groups=np.arange(len(y)) % 3, n_resamples=0)
    assert "only 3 groups, too few" in tuned.warnings[1]


def test_two_classes_take_a_matrix_or_a_function_of_one():
    y, scores = draw(100)
    expected = phicut.optimize(y > 0, -scores[:, 0], metric="cost:fp=1,fn=20")
    own = phicut.Metric(lambda c: c[0, 1] + 20 * c[1, 0], greater_is_better=False)
    for metric in ([[0, 1], [20, 0]], own):
        assert phicut.optimize(y > 0, -scores[:, 0], metric=metric).rule == expected.rule


@pytest.mark.parametrize("name", ["mcc", "kappa", "accuracy"])
def test_a_line_among_many_classes_gets_what_each_offset_gets(name):
    rng = np.random.default_rng(0)
    y, mass = rng.integers(30, size=200), rng.random(200) + 0.1
    scores = rng.normal(size=(200, 30)) + 2 * np.eye(30)[y]
    line = Ranking(Points(scores, y, mass), np.eye(30), np.zeros(30)).line(
        7, class_metric(name, 30)
    )
    judge = {"mcc": reference.matthews_corrcoef, "kappa": reference.cohen_kappa_score}.get(
        name, reference.accuracy_score
    )
    for offset, merit in zip(line.offsets[::20], line.merits[::20], strict=True):
        chosen = (scores + offset * np.eye(30)[7]).argmax(axis=1)
        assert merit == pytest.approx(judge(y, chosen, sample_weight=mass), abs=1e-12)
