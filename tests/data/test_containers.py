import functools

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from helpers import binormal
from sklearn import metrics

import phicut

Y, S = binormal(400, 0.3)
TABLE = pa.table({"y": Y, "s": S})
BEST = phicut.optimize(Y, S)


class OnlyArrow:
    def __init__(self, values):
        self.values = values

    def __arrow_c_stream__(self, requested_schema=None):
        return self.values.__arrow_c_stream__(requested_schema)


LABELS = pa.array(["a", "b", None, "b"]).dictionary_encode()


@pytest.mark.parametrize(
    "labels",
    [
        LABELS,
        pa.chunked_array([LABELS[:1], LABELS[1:]]),
        pa.table({"y": LABELS}),
        OnlyArrow(pa.chunked_array([LABELS])),
        pd.Series(LABELS, dtype=pd.ArrowDtype(LABELS.type)),
        np.ma.array(["a", "b", "a", "b"], mask=[0, 0, 1, 0]),
    ],
)
def test_a_null_is_a_missing_label(labels):
    with pytest.raises(phicut.InputError, match="y_true is missing in 1 row, first at row 2"):
        phicut.optimize(labels, [1, 2, 3, 4], pos_label="b")


def test_columns_that_speak_only_arrow():
    assert phicut.optimize(OnlyArrow(TABLE["y"]), OnlyArrow(TABLE["s"])).value == BEST.value


@pytest.mark.parametrize(
    "make",
    [
        lambda: pyarrow.dataset.dataset(TABLE),
        lambda: pyarrow.dataset.dataset(TABLE).scanner(),
        lambda: TABLE.to_reader(100),
        lambda: OnlyArrow(TABLE),
        lambda: duckdb.connect().from_arrow(TABLE),
    ],
)
def test_data_from_arrow_and_duckdb(make):
    assert phicut.tune("y", "s", data=make()) == phicut.tune("y", "s", data=pl.DataFrame(TABLE))


def test_an_old_duckdb_is_refused_by_name(monkeypatch):
    relation = duckdb.connect().from_arrow(TABLE)
    eager = type(relation).pl
    monkeypatch.setattr(type(relation), "pl", lambda self: eager(self))  # as in DuckDB 1.3
    with pytest.raises(phicut.InputError, match=r"needs DuckDB 1\.4 .* relation\.pl\(\)"):
        phicut.optimize("y", "s", data=relation)
    assert phicut.optimize("y", "s", data=relation.pl()).value == BEST.value


def test_an_old_spark_is_refused_by_name(monkeypatch):
    class Frame:  # with no toArrow, as in Spark 3
        columns = ("y", "s")

    frames = "narwhals.stable.v2.dependencies"
    monkeypatch.setattr(f"{frames}.is_pyspark_dataframe", lambda data: isinstance(data, Frame))
    with pytest.raises(phicut.InputError, match=r"needs Spark 4\.0"):
        phicut.optimize("y", "s", data=Frame())


LEVELS = ["low", "mid", "high"]
GRADES = [LEVELS[at] for at in np.digitize(S, [0.5, 1.5])]


@pytest.mark.parametrize(
    "scores",
    [
        pd.Categorical(GRADES, LEVELS, ordered=True),
        pd.Series(pd.Categorical(GRADES, LEVELS, ordered=True)),
        pa.array(pd.Categorical(GRADES, LEVELS, ordered=True)),
        pl.Series(GRADES, dtype=pl.Enum(LEVELS)),
    ],
)
def test_the_advice_for_ordered_levels_can_be_pasted(scores):
    with pytest.raises(phicut.InputError, match="ordered levels") as caught:
        phicut.optimize(Y, scores)
    numbers = eval(str(caught.value).partition("from 0: ")[2], {"scores": scores, "pandas": pd})
    assert phicut.optimize(Y, numbers).value == phicut.optimize(Y, np.digitize(S, [0.5, 1.5])).value


def test_the_advice_for_masks_can_be_pasted():
    with pytest.raises(phicut.InputError, match=r"reshape\(-1\)") as caught:
        phicut.tune(Y.reshape(20, 4, 5), S.reshape(20, 4, 5))
    groups = eval(str(caught.value).partition("groups=")[2].rstrip("."), {"numpy": np})
    assert groups.tolist() == (np.arange(400) // 20).tolist()


@pytest.mark.slow
@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_tensors_get_the_reported_counts_in_torch(dtype, direction):
    torch = pytest.importorskip("torch", reason="PyTorch is too large to install for the tests")
    for seed in range(8):
        y, s = binormal(3000, 0.3, seed)
        way = 1 if direction == "higher" else -1
        scores = torch.tensor(way * s, requires_grad=True).to(getattr(torch, dtype))
        tuned = phicut.tune(
            torch.tensor(y), scores, direction=direction, n_resamples=20 * (seed % 2)
        )
        beyond = torch.ge if direction == "higher" else torch.le
        flagged = beyond(scores, tuned.rule.threshold).numpy()
        assert metrics.matthews_corrcoef(y, flagged) == pytest.approx(tuned.in_sample.value)
        assert tuned.rule.predict(scores[0]) == flagged[0]


class Bfloat16:
    """The protocol of JAX's arrays."""

    dtype = "bfloat16"

    def __array__(self, dtype=None, copy=None):
        return (S.astype(np.float32).view(np.uint32) >> 16 << 16).view(np.float32)


def test_a_threshold_for_bfloat16_is_one():
    best, plain = phicut.optimize(Y, Bfloat16()), phicut.optimize(Y, np.asarray(Bfloat16()))
    assert np.float32(best.rule.threshold).view(np.uint32) % 2**16 == 0
    assert (best.rule.predict(Bfloat16()) == plain.rule.predict(Bfloat16())).all()


@pytest.mark.parametrize("score", [0.3, 1, np.float32(0.3), np.array(0.3)])
def test_one_score_gets_one_label(score):
    assert phicut.ThresholdRule(0.2, positive="ill", negative="well").predict(score) == "ill"


@pytest.mark.parametrize(
    ("metric", "advice"),
    [
        (["f1", "mcc"], "one metric"),
        (metrics.matthews_corrcoef, "metric='mcc'"),
        (metrics.cohen_kappa_score, "metric='kappa'"),
        (functools.partial(metrics.fbeta_score, beta=2), "metric='fbeta:2'"),
    ],
)
def test_a_metric_of_another_kind_is_named(metric, advice):
    for y, s in [(Y, S), (np.arange(9) % 3, np.eye(3)[np.arange(9) % 3])]:
        with pytest.raises(phicut.InputError, match=advice):
            phicut.tune(y, s, metric=metric)


@pytest.mark.parametrize("key", ["detach", "num_columns"])
def test_a_pandas_key_is_not_taken_for_another_librarys_attribute(key):
    assert phicut.optimize(pd.Series(Y, [key] * len(Y)), S) == BEST
    labels, scores = np.c_[Y, Y], pd.DataFrame({key: S, "other": S})
    tuned = phicut.tune(labels, scores, method="exact", n_resamples=0)
    assert tuned.in_sample.value == pytest.approx(BEST.value)


@pytest.mark.parametrize("depths", [(2, 1), (1, 2), (3, 2), (2, 3)])
def test_indexes_of_different_depths_are_paired_by_position(depths):
    y, s = (
        pd.DataFrame(dict.fromkeys(range(depth), range(len(Y))))
        .set_index([*range(depth)])
        .assign(value=values)["value"]
        for depth, values in zip(depths, (Y, S), strict=True)
    )
    assert phicut.optimize(y, s).counts == BEST.counts


@pytest.mark.parametrize(
    "hold",
    [
        lambda values, mask: pa.array(values, mask=mask),
        lambda values, mask: pa.array(values, mask=mask).dictionary_encode(),
        np.ma.masked_array,
    ],
)
def test_a_dict_of_columns_keeps_their_nulls(hold):
    mask = np.arange(len(Y)) % 4 == 0
    data = {"a": hold(Y, mask), "b": hold(Y, ~mask), "p": pa.array(S), "q": S}
    tuned = phicut.tune(["a", "b"], ["p", "q"], data=data, method="exact", n_resamples=0)
    alone = [phicut.optimize(Y[rows], S[rows]).counts for rows in (~mask, mask)]
    assert [figures.counts for figures in tuned.per_class.values()] == alone
