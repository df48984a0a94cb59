"""``phicut sample``, and the files that it writes for people to fill in."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from scipy.special import expit

import phicut
from phicut._data import reader, table, unlabelled

QUICK = "--resamples", 40
BOTH = "--labels", "first.csv", "--labels", "second.csv"


def posts(size=3000, seed=0, slide=0):
    rng = np.random.default_rng(seed)
    hidden = rng.random(size) < 0.1
    toxic = expit(rng.normal(2.5 * hidden) - 3 + slide).round(4)
    columns = {"post": np.arange(size), "toxic": toxic, "hidden": 1 * hidden}
    return pl.DataFrame(columns).with_columns(text=pl.lit("=1+1"), rival=-pl.col("post") % 7)


def fill_in(name, label="truth"):
    pl.read_csv(name).with_columns(pl.col("hidden").alias(label)).write_csv(name)


def draw(cli, out, count, *flags, scores="scores.csv"):
    cli("sample", scores, "--score=toxic", "--label=truth", "--rows", count, "--out", out, *flags)
    fill_in(out)


def figures(cli, *flags, scores="scores.csv"):
    found = cli.json("evaluate", "toxic>=0.2", scores, *flags, *QUICK)
    return found["metrics"], found["intervals"]


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    return tmp_path_factory.mktemp("rounds")


@pytest.fixture
def rounds(cli, kept):
    """Two rounds, filled in, which are drawn once for all the tests."""
    if not any(kept.iterdir()):
        posts().write_csv("scores.csv")
        draw(cli, "first.csv", 60, "--metric", "f1")
        draw(cli, "second.csv", 90, "--labels", "first.csv")
        shutil.copytree(".", kept, dirs_exist_ok=True)
    shutil.copytree(kept, ".", dirs_exist_ok=True)
    return pl.read_csv("first.csv"), pl.read_csv("second.csv")


def test_the_files_give_what_python_does(cli, rounds):
    pool, labels, batch = posts(), np.full(3000, np.nan), None
    for sheet in rounds:
        earlier = {} if batch is None else {"labels": labels, "after": batch}
        batch = phicut.sample(pool["toxic"], len(sheet), metric="f1", **earlier)
        assert sheet["post"].to_list() == batch.rows.tolist()
        labels[batch.rows] = sheet["truth"]
    aim = {"metric": "f1", "label_chance": batch, "n_resamples": 40}
    expected = phicut.tune(labels, pool["toxic"], **aim)
    found = cli.json("tune", "scores.csv", *BOTH, *QUICK)
    assert found["rule"]["threshold"] == expected.rule.threshold
    assert found["estimate"] == pytest.approx(expected.estimate)
    pool.with_columns(truth=labels).write_parquet("joined.parquet")
    assert phicut.tune("truth", "toxic", data="joined.parquet", **aim).rule == expected.rule


def test_two_rounds_in_workbooks_give_a_guarantee(cli):
    posts().write_parquet("scores.parquet")
    aim = "--metric", "recall", "--require", "precision>=0.5", "--guarantee"
    flags, earlier = ["--score", "toxic", "--label", "truth", *aim], []
    for name, answers in ("first.xlsx", (" no", "Yes ")), ("second.xlsx", (False, True)):
        cli("sample", "scores.parquet", "--rows", 100, *flags, "--out", name)
        book = openpyxl.load_workbook(name)
        for row in book.active.iter_rows(min_row=2):
            assert (row[3].data_type, row[5].value) == ("s", None)
            row[5].value = answers[row[2].value]
        book.save(name)
        earlier += "--labels", name
        flags = earlier
    cli("tune", "scores.parquet", *flags, *QUICK, "--out", "rule.json")
    rule, pool = phicut.load_rule("rule.json"), posts()
    assert rule.tuned_for.guarantee
    assert pool.filter(pl.col("toxic") >= rule.threshold)["hidden"].mean() >= 0.5


def test_a_file_survives_what_people_do_to_it(cli, rounds):
    first, second = rounds
    assert first["text"][0] == "'=1+1"
    expected = figures(cli, *BOTH)
    spelled = pl.col("truth").replace_strict({0: "N", 1: " yes"})
    moved = second.with_columns(spelled, pl.col("toxic").round(1), note=pl.lit("x")).sort("toxic")
    moved = moved.select(moved.columns[::-1])
    moved[:40].write_parquet("hers.parquet")
    moved[30:].write_csv("his.csv", separator=";")
    parts = "--labels=hers.parquet", "--labels=first.csv", "--labels=his.csv"
    assert figures(cli, *parts) == expected
    Path("pasted.csv").write_text(Path("second.csv").read_text() + Path("first.csv").read_text())
    assert figures(cli, "--labels", "pasted.csv", "--drop-missing") == expected


def test_a_deleted_row_counts_as_a_blank_one(cli, rounds):
    second = rounds[1]
    second.with_columns(pl.when(pl.int_range(pl.len()) >= 5).then("truth")).write_csv("second.csv")
    expected = figures(cli, *BOTH)
    second[5:].write_csv("second.csv")
    found = cli.json("evaluate", "toxic>=0.2", "scores.csv", *BOTH, *QUICK)
    assert (found["metrics"], found["intervals"]) == expected
    assert found["late_labels"]["n_blank"] == 5


def test_work_may_stop_early_but_may_not_skip_the_hard_rows(cli, rounds):
    phicut.tune("hidden", "toxic", data=posts(), n_resamples=40).rule.save("rule.json")
    second, is_easy = rounds[1], (pl.col("toxic") >= 0.2) == (pl.col("hidden") == 1)
    second.with_columns(pl.when(is_easy).then("truth")).write_csv("second.csv")
    skipped = second[: second.with_row_index().filter(is_easy)["index"][-1]].filter(~is_easy)
    for command in ["tune"], ["evaluate", "toxic>=0.2"], ["monitor", "rule.json"]:
        told = cli.error(*command, "scores.csv", *BOTH, "--label=truth")
        assert f"skip {len(skipped)} rows" in told
    second[:40].write_csv("second.csv")
    low, high = figures(cli, *BOTH)[1]["precision"]
    assert low < posts().filter(pl.col("toxic") >= 0.2)["hidden"].mean() < high


def test_every_command_takes_the_files_and_none_takes_one_alone(cli, rounds):
    phicut.tune("hidden", "toxic", data=posts(), n_resamples=40).rule.save("rule.json")
    commands = (
        ["compare", "--score=rival", "--score=toxic"],
        ["triage", "--max-undecided=0.1"],
        ["monitor", "rule.json"],
        ["evaluate", "rule.json"],
    )
    for command in commands:
        told = cli(*command, "scores.csv", "--label=truth", *BOTH, *QUICK).stdout
        assert "150" in told
    for command in (*commands, ["tune"], ["fit", "--out=model.skops"]):
        assert "alone would be false" in cli.error(*command, "first.csv", "--label=truth")
    assert "alone would be false" in cli.error("tune", "first.csv", "--labels=scores.csv")
    for data in "first.csv", rounds[0]:
        with pytest.raises(phicut.InputError, match="alone would be false"):
            phicut.tune("truth", "toxic", data=data)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda pool: pool.sort("toxic"), "in another order"),
        (lambda pool: pool.with_columns(toxic=pl.col("toxic") / 2), "other scores"),
        (lambda pool: pool[1:], "has 2,999"),
        (lambda pool: pl.concat([pool, pool[:5]]), "Keep the first 3,000"),
    ],
)
def test_other_scores_are_refused(cli, rounds, change, cause):
    change(posts()).write_csv("scores.csv")
    assert cause in cli.error("tune", "scores.csv", *BOTH)
    assert cause in cli.error("sample", "scores.csv", *BOTH, "--rows=5", "--out=third.csv")
    assert not Path("third.csv").exists()


def test_files_that_do_not_make_one_sampling_are_refused(cli, rounds):
    def refusal(*names):
        return cli.error("tune", "scores.csv", *(f"--labels={name}.csv" for name in names))

    draw(cli, "unrelated.csv", 20, "--seed", 1)
    draw(cli, "fork.csv", 20, "--labels", "first.csv")
    assert "no file holds round 1" in refusal("second")
    assert "two separate samplings" in refusal("first", "unrelated")
    assert "two different draws of round 2" in refusal("first", "second", "fork")
    assert "called 'toxic'" in cli.error("tune", "scores.csv", *BOTH, "--score=rival")
    assert "Give --label truth" in cli.error("tune", "scores.csv", *BOTH, "--label=toxic")
    assert "--partial-labels" in cli.error("tune", "scores.csv", *BOTH, "--partial-labels")
    assert "Leave it out" in cli.error("tune", "scores.csv", *BOTH, "--prevalence-from=scores.csv")
    second = rounds[1]
    changes = {
        "Round 2, in second.csv, has no labels": second.with_columns(truth=None),
        "lost its column 'phicut_sampling'": second.drop("phicut_sampling"),
        "was changed": second.with_columns(pl.col("phicut_sampling").str.head(255)),
        "names no row": second.with_columns(pl.col("phicut_row").str.replace("row", "row1")),
        "columns were sorted": second.with_columns(pl.col("toxic", "truth").sort_by("toxic")),
        "has two values": pl.concat([second, second[:1].with_columns(truth=1 - pl.col("truth"))]),
    }
    for cause, changed in changes.items():
        changed.write_csv("second.csv")
        assert cause in refusal("first", "second")


def test_a_round_can_follow_one_that_found_no_positive(cli, rounds):
    rounds[0].with_columns(truth=0).write_csv("first.csv")
    found = cli.json("sample", "scores.csv", "--labels=first.csv", "--rows=5", "--out=next.csv")
    assert (found["round_sizes"], found["n_labelled"], found["n_positives"]) == ([60, 5], 60, 0)


def test_labels_are_neither_lost_nor_copied(cli, rounds):
    before, expected = Path("first.csv").read_bytes(), figures(cli, *BOTH)
    for out in "first.csv", "scores.csv":
        assert "another name" in cli.error("sample", "scores.csv", "--rows=5", "--out", out)
    assert Path("first.csv").read_bytes() == before
    posts().with_columns(truth=1 - pl.col("hidden")).write_csv("scores.csv")
    told = cli("sample", "scores.csv", *BOTH, "--rows=5", "--out=third.csv").stderr
    assert "are not used" in told
    assert pl.read_csv("third.csv")["truth"].count() == 0
    assert figures(cli, *BOTH) == expected


def test_a_large_file_gives_the_same_rows_and_figures(cli, rounds, monkeypatch):
    flags = *BOTH, "--require", "precision>=0.3", "--guarantee", *QUICK
    expected = cli.json("evaluate", "toxic>=0.2", "scores.csv", *flags)
    monkeypatch.setattr(table, "BATCH_ROWS", 500)
    monkeypatch.setattr(reader, "_MOST_DRAWN_FROM", 100)
    monkeypatch.setattr(unlabelled, "MOST_UNBINNED", 100)
    monkeypatch.setattr(unlabelled, "_SAMPLED_MARKS", 20)
    posts().write_parquet("scores.parquet")
    draw(cli, "again.csv", 90, "--labels", "first.csv", scores="scores.parquet")
    assert pl.read_csv("again.csv").equals(rounds[1])
    found = cli.json("evaluate", "toxic>=0.2", "scores.parquet", *flags)
    assert found["counts"] == pytest.approx(expected["counts"])
    assert found["guarantee"] == expected["guarantee"]


def test_the_advice_of_monitor_leads_to_an_audit(cli):
    tuned = phicut.tune("hidden", "toxic", data=posts(), n_resamples=40)
    tuned.rule.save("rule.json")
    live = posts(seed=1, slide=1.5)
    live.drop("hidden").write_csv("live.csv")
    before = cli.json("monitor", "rule.json", "live.csv", *QUICK)
    assert before["advice"] == "label"
    command = next(note for note in before["notes"] if "phicut sample" in note)
    cli(*shlex.split(command.partition(": phicut")[2]))
    sheet = pl.read_csv("to_label.csv")
    sheet.with_columns(live["hidden"].gather(sheet["post"])).write_csv("to_label.csv")
    after = cli.json("monitor", "rule.json", "live.csv", "--labels", "to_label.csv")
    low, high = after["observed_intervals"]["precision"]
    assert low < live.filter(pl.col("toxic") >= tuned.rule.threshold)["hidden"].mean() < high
    assert high - low < 0.25
    assert (after["n_labelled"], after["aim_met"]) == (300, False)
    assert after["notes"][-1].endswith("--out to_label_2.csv")
    aim = {"metric": "recall", "constraints": "precision>=0.4", "n_resamples": 40}
    phicut.tune("hidden", "toxic", data=posts(), **aim).rule.save("rule.json")
    mending = "live.csv", "--labels=to_label.csv", "--out=new.json", *QUICK
    assert "has the suggested rule" in cli("monitor", "rule.json", *mending).stderr
    gate = "live.csv", "--labels=to_label.csv", "--require=recall>=0.1", "--check", *QUICK
    assert "These labels tuned the rule" in cli.error("evaluate", "new.json", *gate)
    cli("evaluate", "rule.json", *gate)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "tsv", "xlsx", "parquet", "arrow", "jsonl"])
def test_no_command_replaces_a_file_of_labels(cli, suffix):
    posts(200).write_csv("scores.csv")
    sheet, other = Path(f"first.{suffix}"), Path(f"decided.{suffix}")
    cli("sample", "scores.csv", "--score=toxic", "--rows=20", "--out", sheet)
    before = sheet.read_bytes()
    assert "may hold labels" in cli.error("apply", "toxic>=0.2", "scores.csv", "--out", sheet)
    fitting = "fit", "scores.csv", "--label=hidden", "--out=model.skops", "--scores-out", sheet
    assert "may hold labels" in cli.error(*fitting)
    assert sheet.read_bytes() == before
    for _ in range(2):
        cli("apply", "toxic>=0.2", "scores.csv", "--out", other)


def test_a_rule_is_not_tested_on_the_sampling_that_tuned_it(cli, rounds):
    cli("tune", "scores.csv", "--labels=first.csv", *QUICK, "--out=rule.json")
    gate = "evaluate", "rule.json", "scores.csv", "--require=precision>=0.05", *QUICK
    for test in ("--guarantee", "--check"):
        for labels in (BOTH[:2], BOTH):
            assert "These labels tuned the rule" in cli.error(*gate, *labels, test)
    assert "figures flatter it" in cli(*gate, *BOTH).stderr
    auditing = "sample", "scores.csv", "--rule=rule.json", "--rows=5", "--out=third.csv"
    for command in auditing, ("monitor", "rule.json", "scores.csv", "--check"):
        assert "These labels tuned the rule" in cli.error(*command, *BOTH)
    draw(cli, "audit.csv", 150, "--rule=rule.json")
    cli(*gate, "--labels=audit.csv", "--guarantee", "--check")
