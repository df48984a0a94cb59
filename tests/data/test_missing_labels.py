"""What is said of a missing label, and when its row may be dropped."""

import re

import numpy as np
import polars as pl
import pytest

import phicut
from phicut._data import sources, table
from phicut._data.audit import merged, sound_rows
from phicut._data.dropping import check_dropped
from phicut._data.rows import Origin, Policy, Rows
from phicut._stats.design import StudyDesign

RNG = np.random.default_rng(0)
Z = RNG.normal(size=1000)
Y = (Z + RNG.normal(size=1000) > 1).astype(float)
REVIEWED = (Z > 0.8) | (RNG.random(1000) < 0.2)
ROWS = pl.DataFrame(
    {"y": np.where(REVIEWED, Y, np.nan), "s": Z, "t": -Z, "chance": np.where(Z > 0.8, 1, 0.2)}
).with_columns(pl.col("y").fill_nan(None), days=pl.int_range(1000) % 50, all=Y)
ONE = "rows.parquet", "--label", "y", "--score", "s"
PARTIAL, LATE = {"--partial-labels", "--label-chance"}, {"--labels", "--id"}
CENSORED = {"--follow-up", "--horizon"}


@pytest.fixture
def _rows(cli):
    ROWS.write_parquet("rows.parquet")


@pytest.mark.usefixtures("_rows")
@pytest.mark.parametrize(
    ("command", "flags"),
    [
        (("tune", *ONE), PARTIAL | LATE | CENSORED),
        (("evaluate", "s>=1", *ONE), PARTIAL | LATE | CENSORED),
        (("compare", *ONE, "--score", "t"), PARTIAL | LATE | CENSORED),
        (("triage", *ONE, "--max-undecided", "0.1"), PARTIAL | LATE | CENSORED),
        (("tune", *ONE, "--score", "t", "--classes", "1,0"), LATE),
        (("tune", *ONE, "--follow-up", "days", "--horizon", "20"), LATE),
        (("monitor", "s>=1", *ONE, "--reference", "rows.parquet"), set()),
    ],
)
def test_a_command_names_the_remedies_that_it_takes_and_will_not_drop(cli, command, flags):
    assert set(re.findall(r"--[a-z-]+", cli.error(*command))) == flags | {"--drop-missing"}
    told = cli.error(*command, "--drop-missing")
    assert f"the {np.sum(~REVIEWED)} rows with no label did not score like the rest" in told
    assert set(re.findall(r"--[a-z-]+", told)) == flags | {"--drop-missing"}


@pytest.mark.usefixtures("_rows")
def test_fit_names_only_follow_up(cli):
    told = cli.error("fit", *ONE[:3], "--out", "model.skops")
    assert set(re.findall(r"--[a-z-]+", told)) == CENSORED | {"--drop-missing"}


def test_python_names_keywords():
    with pytest.raises(phicut.InputError, match=r"partial_labels=True.*later.*follow_up= and"):
        phicut.tune("y", "s", data=ROWS)
    with pytest.raises(phicut.InputError, match="use tune, which takes partial_labels=True"):
        phicut.optimize("y", "s", data=ROWS)
    assert phicut.tune("y", "s", data=ROWS, partial_labels=True, n_resamples=0).rule.threshold > 0


@pytest.mark.usefixtures("_rows")
@pytest.mark.parametrize("more", [(), ("--by", "chance")])
def test_streamed_rows_are_refused_in_the_same_words(cli, monkeypatch, more):
    told = cli.error("tune", *ONE, "--drop-missing", *more)
    monkeypatch.setattr(table, "BATCH_ROWS", 128)
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    assert cli.error("tune", *ONE, "--drop-missing", *more) == told


def stops(scores, labelled, counts=None):
    origin = Origin(Policy(drop_missing=True))
    rows = Rows([np.where(labelled, 1.0, np.nan)], [scores], counts, origin=origin)
    starts = range(0, len(rows), 30_000)
    audit = merged(sound_rows(rows.take(slice(at, at + 30_000)), (0, at))[1] for at in starts)
    try:
        check_dropped(audit.scores, origin, StudyDesign("frequency"))
    except phicut.InputError:
        return True
    return False


@pytest.mark.parametrize("size", [2000, 100_000])
@pytest.mark.parametrize(
    ("chance", "expected"),
    [
        (lambda z: z > 2.05, True),
        (lambda z: z < 2.05, True),
        (lambda z: np.where(z > 2.05, 1, 0.1), True),
        (lambda z: np.where(z < 2.05, 0.8, 0), True),
        (lambda z: 1 / (1 + np.exp(-z)), True),
        (lambda z: np.where(z > 0, 0.75, 0.7), False),
        (lambda z: 0.01, False),
        (lambda z: 0.99, False),
    ],
)
def test_dropping_stops_at_a_large_difference_whatever_the_scale(size, chance, expected):
    rng = np.random.default_rng(size)
    z = np.sort(rng.normal(size=size))
    labelled = rng.random(size) < chance(z)
    assert stops(np.exp(5 * z), labelled) == stops(1e6 + z, labelled) == expected


def test_labels_that_are_missing_at_random_are_dropped():
    rng = np.random.default_rng(0)
    for _ in range(300):
        size = int(rng.choice([10, 100, 2000]))
        scores = rng.lognormal(0, 2, size).round(rng.choice([0, 6]))
        assert not stops(scores, rng.random(size) < rng.uniform(0.02, 0.98))


def test_rows_that_stand_for_many_are_counted_as_many():
    scores, labelled = np.array([1.0, 1, 2, 2]), np.array([True, False, True, False])
    assert stops(scores, labelled, np.array([100.0, 900, 90, 10]))
    assert not stops(scores, labelled, np.array([100.0, 900, 10, 90]))


def test_a_list_of_positives_is_no_partial_labelling():
    positives = np.where(Y == 1, 1, np.nan)
    for call in (phicut.tune, lambda *a, **k: phicut.evaluate(phicut.ThresholdRule(1), *a, **k)):
        with pytest.raises(phicut.InputError, match="in every labelled row"):
            call(positives, Z, partial_labels=True)


@pytest.mark.usefixtures("_rows")
@pytest.mark.parametrize(
    "design",
    [
        ("--partial-labels",),
        ("--label-chance", "chance"),
        ("--follow-up", "days", "--horizon", "9"),
    ],
)
@pytest.mark.parametrize("other", [("--prevalence-from", "rows.parquet"), ("--calibrated",)])
def test_what_has_no_use_for_a_design_refuses_it(cli, design, other):
    told = cli.error("tune", "rows.parquet", "--score", "s", *design, *other)
    assert re.search(f"({design[0]}|--horizon) cannot be used with", told)


def test_a_rule_on_two_scores_takes_known_chances_and_follow_up():
    rule = phicut.tune("all", ["t", "s"], data=ROWS, n_resamples=0).rule
    alone = phicut.ThresholdRule(ROWS["s"].filter(rule.predict(ROWS["t", "s"]) == 1).min())
    with pytest.raises(phicut.InputError, match="cannot be used with a rule on several scores"):
        phicut.evaluate(rule, "y", data=ROWS, partial_labels=True)
    for label, design in ("y", {"label_chance": "chance"}), ("all", {"follow_up": "days"}):
        given = {"data": ROWS, "horizon": 20 if label == "all" else None, **design}
        found = phicut.evaluate(rule, label, n_resamples=0, **given)
        expected = phicut.evaluate(alone, label, "s", n_resamples=0, **given)
        assert found.counts == pytest.approx(expected.counts)


def test_whole_labels_stay_whole_beside_a_missing_one():
    labels = ROWS["y"].cast(int)
    for given in labels, labels.to_arrow(), labels.to_pandas().astype("Int64"):
        rule = phicut.tune(given, Z, partial_labels=True, n_resamples=0).rule
        assert rule.predict(Z).dtype.kind == "i"


@pytest.mark.parametrize("container", [np.asarray, list, pl.Series])
def test_empty_text_is_no_label_where_some_rows_lack_one(container):
    words = np.where(REVIEWED, np.where(Y == 1, "fraud", "fine"), "")
    asked = {"partial_labels": True, "n_resamples": 0}
    tuned = phicut.tune(container(words), Z, pos_label="fraud", **asked)
    assert tuned.in_sample.counts == phicut.tune(ROWS["y"], Z, **asked).in_sample.counts
    with pytest.raises(phicut.InputError, match="in every labelled row"):
        phicut.tune(container(np.where(Y == 1, "fraud", "")), Z, pos_label="fraud", **asked)


@pytest.mark.usefixtures("_rows")
def test_the_command_says_that_no_label_was_missing(cli):
    found = cli.error("tune", "rows.parquet", "--label", "all", "--score", "s", "--partial-labels")
    assert "Every row has a label" in found
