"""Spark gives the answer that memory gives."""

import os
import shutil
import sys
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from engine_checks import (
    EDGES,
    SORTED,
    answers_as_in_memory,
    edge_cases,
    monitors_as_in_memory,
    same_as_in_memory,
)
from written_rules import random_rules

import phicut
from phicut import InputError
from phicut._data.engines import spark as engine


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql", reason="PySpark is not installed")
    if shutil.which("java") is None:
        pytest.skip("Spark needs Java")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.mark.xdist_group("spark")
@pytest.mark.filterwarnings("ignore")
class TestSpark:
    def test_monitor(self, spark, folder):
        monitors_as_in_memory(spark.read.parquet(str(folder)))

    def test_the_same_rule(self, spark, folder):
        data = spark.read.parquet(str(folder))
        same_as_in_memory(data, "crowded", sample_weight="w")
        same_as_in_memory(data.repartition(20, "y", "w"), "tied")
        same_as_in_memory(data, "long", phicut.tune, n_resamples=50)

    @pytest.mark.parametrize("kind", ["signed zeros", "whole numbers", "float32"])
    def test_the_jvm_counts_as_python_does(self, spark, monkeypatch, kind):
        rng = np.random.default_rng(0)
        margins = rng.normal(y := rng.random(5000) < 0.3)
        scores = {
            "signed zeros": np.r_[margins[2:].round(1), np.inf, -np.inf],
            "whole numbers": (margins * 1e6).astype(int),
            "float32": margins.astype(np.float32),
        }[kind]
        rows = pl.DataFrame(
            {"the `y`": np.where(y, "a", "b"), "s.1": scores, "w": np.arange(5000) % 3}
        )
        outcomes, counted = [], engine.count_by_bin
        monkeypatch.setattr(
            engine, "count_by_bin", lambda *a: outcomes.append(counted(*a)) or outcomes[-1]
        )
        asked = {"sample_weight": "w", "pos_label": "a", "n_resamples": 20}
        found, wanted = (
            phicut.tune("the `y`", "s.1", data=data, **asked)
            for data in (spark.createDataFrame(rows.to_arrow()), rows)
        )
        assert (found.rule, found.in_sample.counts) == (wanted.rule, wanted.in_sample.counts)
        assert found.interval == pytest.approx(wanted.interval)
        assert outcomes[0].summary.cells.rows.sum() == (rows["w"] > 0).sum()

    @pytest.mark.parametrize(
        ("fault", "told"),
        [({"y": 2}, "3 classes"), ({"s": np.nan}, "NaN"), ({"w": -1.0}, "negative")],
    )
    def test_the_jvm_leaves_faults_to_python(self, spark, fault, told):
        rows = pl.DataFrame({"y": [0, 1, 1], "s": [0.1, 0.5, 0.9], "w": 1.0})
        rows = pl.concat([rows, rows[:1].with_columns(**fault)], how="vertical_relaxed")
        with pytest.raises(InputError, match=told):
            phicut.optimize(
                "y", "s", sample_weight="w", data=spark.createDataFrame(rows.to_arrow())
            )

    def test_a_bad_row_is_reported_with_its_file(self, spark, folder):
        SORTED[:3].with_columns(plain=pl.Series([1.0, None, 2.0])).write_parquet(
            folder / "3.parquet"
        )
        with pytest.raises(InputError, match=r"missing in 1 row.*3\.parquet"):
            phicut.optimize("y", "plain", data=spark.read.parquet(str(folder)))

    def test_a_bad_row_of_a_join_is_reported(self, spark, tmp_path):
        pl.DataFrame({"id": [1, 2, 3], "y": [0, 1, 1]}).write_parquet(tmp_path / "y")
        pl.DataFrame({"id": [1, 2, 3], "s": [0.1, None, 0.9]}).write_parquet(tmp_path / "s")
        labels, scores = (spark.read.parquet(str(tmp_path / name)) for name in "ys")
        with pytest.raises(InputError, match=r"missing in 1 row.*of partition"):
            phicut.optimize("y", "s", data=labels.join(scores, "id"))

    def test_it_decides_as_predict_does(self, spark):
        rules, expected = zip(*edge_cases(), strict=True)
        rows = spark.createDataFrame(EDGES.to_arrow()).select(*(r.to_spark() for r in rules))
        assert list(map(list, zip(*rows.collect(), strict=True))) == list(expected)
        scores = SORTED.select("plain", "noise", "float32")
        rule = phicut.tune(SORTED["w"] % 3, scores, n_resamples=0).rule
        decided = spark.createDataFrame(scores.to_arrow()).select(rule.to_spark()).toArrow()
        assert decided["prediction"].to_pylist() == rule.predict(scores).tolist()

    def test_triage_gives_the_same_cuts_and_decisions(self, spark, folder):
        data, asked = spark.read.parquet(str(folder)), {"max_undecided": 0.1, "n_resamples": 20}
        found = phicut.triage("y", "plain", data=data, **asked)
        assert found == phicut.triage("y", "plain", data=SORTED, **asked)
        scores, decided = zip(*data.select("plain", found.rule.to_spark()).collect(), strict=True)
        assert list(decided) == list(map(str, found.rule.predict(scores)))

    def test_a_cost_rule_decides_as_predict_does(self, spark):
        rng = np.random.default_rng(0)
        scores, amounts = rng.normal(size=1000), rng.lognormal(4, 1, 1000).round()
        labels = scores + rng.logistic(size=1000) > 1
        rule = phicut.tune(labels, scores, costs={"fp": 20, "fn": amounts}, n_resamples=0).rule
        gain = rule._gains(scores, rule._checked(scores, {"fn": amounts}))[7]
        rules = [replace(rule, min_gain=least) for least in (gain, np.nextafter(gain, np.inf))]
        odd = [None, np.nan, np.inf, -np.inf]
        frame = pl.DataFrame(
            {"s": [*scores, *odd, 0, 0, 0, 0], "the sum": [*amounts, 50, 50, 50, 50, *odd]},
            strict=False,
        )
        columns = (each.to_spark("s", costs={"fn": "the sum"}) for each in rules)
        found = zip(
            *spark.createDataFrame(frame.to_arrow()).select(*columns).collect(), strict=True
        )
        for each, decided in zip(rules, found, strict=True):
            wanted = each.predict([*scores, np.inf, -np.inf], costs={"fn": [*amounts, 50, 50]})
            *finite, high, low = wanted.tolist()
            assert list(decided) == [*finite, None, None, high, low, *[None] * 4]

    def test_a_segment_rule_decides_as_predict_does(self, spark):
        columns = {
            "text": ["it's", "a\\b ", "IT'S", None],
            "number": [1, 2, 3, None],
            "day": [date(2024, 1, 1), date(2024, 1, 2), date(2024, 1, 3), None],
        }
        segments = [["it's", "a\\b", *map(str, range(1998))], [1.0, 2], columns["day"][:2]]
        cut = phicut.ThresholdRule(0.2, score_column="s")
        rules = [
            phicut.SegmentRule(dict.fromkeys(values, cut), replace(cut, threshold=0.9), name)
            for name, values in zip(columns, segments, strict=True)
        ]
        frame = spark.createDataFrame(pl.DataFrame(columns).with_columns(s=0.5).to_arrow())
        rows = frame.select(*(rule.to_spark() for rule in rules)).collect()
        assert list(map(tuple, rows)) == [(1, 1, 1), (1, 1, 1), (0, 0, 0), (0, 0, 0)]

    def test_a_segment_is_found_whatever_its_spaces_and_zeros(self, spark):
        cut = phicut.ThresholdRule(0, score_column="s")
        rule = phicut.SegmentRule({"a b": cut, "007": cut}, replace(cut, threshold=1), "g")
        frame = pl.DataFrame({"s": 0.5, "g": ["a\u00a0b\u3000", "7", "ab"]})
        rows = spark.createDataFrame(frame.to_arrow()).select(rule.to_spark()).collect()
        assert [row[0] for row in rows] == [1, 1, 0]

    def test_random_written_rules_decide_alike(self, spark):
        rows, texts, decisions = random_rules(4)
        columns = (phicut.parse_rule(text).to_spark() for text in texts)
        decided = spark.createDataFrame(rows.to_arrow()).select(*columns).collect()
        assert list(map(tuple, decided)) == list(zip(*decisions, strict=True))

    def test_every_answer_is_the_one_in_memory(self, spark, monkeypatch):
        monkeypatch.undo()
        answers_as_in_memory(spark.createDataFrame(SORTED.to_arrow()))
