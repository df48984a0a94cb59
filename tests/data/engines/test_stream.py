"""Files and lazy frames, read in batches, give the answer that memory gives."""

import subprocess
import sys
from functools import partial

import numpy as np
import polars as pl
import pytest
from engine_checks import EDGES, KINDS, PIECES, PLAIN, SORTED, TRUTH, edge_cases, same_as_in_memory
from polars.io.plugins import register_io_source
from sklearn.metrics import roc_auc_score

import phicut
from phicut import InputError
from phicut._data import sources
from phicut._data.engines import passes
from phicut._search import focus
from phicut._search.source import Source
from phicut._stats import candidates


@pytest.mark.parametrize("score", KINDS)
@pytest.mark.parametrize("options", [{}, {"sample_weight": "w", "constraints": "recall>=0.8"}])
def test_a_folder_gives_the_same_rule(folder, score, options):
    same_as_in_memory(folder, score, **options)
    same_as_in_memory(folder, score, phicut.tune, n_resamples=50, **options)


@pytest.mark.parametrize("score", KINDS)
def test_the_candidates_of_very_many_rows_do_not_depend_on_the_bins(folder, score, monkeypatch):
    monkeypatch.setattr(candidates, "_MANY_ROWS", 0)
    monkeypatch.setattr(candidates, "_MANY_OF_A_CLASS", 0)
    same_as_in_memory(folder, score, phicut.tune, n_resamples=50)
    same_as_in_memory(folder, score, phicut.tune, n_resamples=50, sample_weight="w")


def test_equal_weights_leave_no_candidate_to_the_rounding_of_sums(monkeypatch):
    monkeypatch.setattr(candidates, "_MANY_ROWS", 0)
    monkeypatch.setattr(candidates, "_MANY_OF_A_CLASS", 0)
    scores = PLAIN - np.median(PLAIN)
    estimates = [
        phicut.tune(
            TRUTH, scores, sample_weight=np.full(len(TRUTH), 1 / k), n_resamples=20
        ).estimate
        for k in range(1, 30)
    ]
    assert np.ptp(estimates) < 1e-9


def test_late_weights_may_dwarf_the_first(tmp_path):
    frame = pl.DataFrame({"y": TRUTH, "s": PLAIN, "w": np.repeat([1, 1e170], len(TRUTH) // 2)})
    for at, half in enumerate(frame.iter_slices(len(TRUTH) // 2)):
        half.write_parquet(tmp_path / f"{at}.parquet")
    found, expected = (phicut.tune("y", "s", sample_weight="w", data=d) for d in (tmp_path, frame))
    assert found.interval == pytest.approx(expected.interval)
    with pytest.raises(InputError, match="more than a float can hold"):
        phicut.optimize("y", "s", sample_weight="w", data=frame.lazy().with_columns(w=1e305))


def test_scores_that_turn_round_after_the_first_rows_are_warned_of(tmp_path):
    for at in range(8):
        pl.DataFrame({"y": TRUTH, "s": PLAIN + TRUTH * (-5 if at else 1)}).write_parquet(
            tmp_path / f"{at}"
        )
    with pytest.warns(UserWarning, match="tend to have lower scores"):
        phicut.optimize("y", "s", data=tmp_path)


def test_globs_lazy_frames_and_partitioned_folders(folder):
    for at, piece in enumerate(PIECES):
        piece.write_csv(folder / f"{at}.csv")
    SORTED.write_parquet(folder / "hive", partition_by=["y", "w"])
    for data in (f"{folder}/*.csv", f"{folder}/hive", pl.scan_parquet(f"{folder}/*.parquet")):
        same_as_in_memory(data, "plain", sample_weight="w")
    rule = phicut.optimize(TRUTH, PLAIN).rule
    assert phicut.evaluate(rule, "y", "plain", data=folder / "hive") == phicut.evaluate(
        rule, TRUTH, PLAIN
    )


def test_whole_numbers_in_one_file_do_not_round_anothers(tmp_path):
    pl.DataFrame({"y": [0, 1], "s": [1, 2]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"y": [0, 1], "s": [1.25, 1.75]}).write_parquet(tmp_path / "b.parquet")
    assert phicut.optimize("y", "s", data=tmp_path).rule.threshold == 1.5


def test_a_bad_row_is_reported_with_its_file(folder):
    SORTED[:9].with_columns(plain=pl.Series([1.0] * 7 + [None, np.nan])).write_parquet(
        folder / "3.parquet"
    )
    with pytest.raises(InputError, match=r"in 2 rows, first at row 8 of .*3\.parquet"):
        phicut.optimize("y", "plain", data=folder)


def changing(change, frame=SORTED):
    reads = []

    def batches(columns, *_):
        reads.append(1)
        yield (change(frame) if len(reads) > 1 else frame).select(columns or frame.columns)

    return register_io_source(batches, schema=frame.schema), reads


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f[1:],
        lambda f: f.with_columns(plain=f["plain"].clone().scatter(0, -9.0)),
        lambda f: f.with_columns(y=f["y"].clone().scatter([0, 5999], [True, False])),
    ],
)
def test_a_source_that_changes_is_refused(change):
    with pytest.raises(InputError, match="changed between two passes"):
        phicut.tune("y", "plain", data=changing(change)[0])


def test_what_fits_in_memory_and_groups_are_read_once(monkeypatch):
    data, reads = changing(lambda frame: frame)
    same_as_in_memory(data, "plain", phicut.tune, groups="long", n_resamples=50)
    assert len(reads) == 1
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 10**6)
    same_as_in_memory(data, "plain", phicut.tune, n_resamples=50)
    assert len(reads) == 2
    monkeypatch.setattr(sources, "MAX_LOADED_BYTES", 0)
    with pytest.raises(InputError, match="With groups="):
        phicut.tune("y", "plain", groups="long", data=data)


@pytest.mark.parametrize("room", [0, 2000, 10**6])
def test_rows_kept_near_the_best_cut_save_a_pass_and_change_nothing(monkeypatch, room):
    monkeypatch.setattr(Source, "window_rows", room)
    monkeypatch.setattr(focus, "_WIDEST", 0.3)
    data, reads = changing(lambda frame: frame)
    same_as_in_memory(data, "plain", sample_weight="w")
    assert len(reads) == (1 if room else 2)


@pytest.mark.slow
@pytest.mark.parametrize("probabilities", [False, True])
def test_shuffled_rows_are_read_once(monkeypatch, probabilities):
    monkeypatch.undo()
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    rng = np.random.default_rng(0)
    y = rng.random(2_000_000) < 0.01
    scores = rng.normal(size=len(y)) + 2 * y
    frame = pl.DataFrame({"y": y, "s": 1 / (1 + np.exp(-scores)) if probabilities else scores})
    data, reads = changing(lambda frame: frame, frame)
    evaluate = partial(phicut.evaluate, phicut.optimize(*frame).rule)
    assert phicut.optimize("y", "s", data=data) == phicut.optimize(*frame)
    exact = roc_auc_score(*frame)
    for call in (phicut.tune, evaluate):
        streamed, held = call("y", "s", data=data).to_dict(), call(*frame).to_dict()
        # At this size the score's own figures come from each source's summary, and are rounded.
        for found in (streamed, held):
            assert abs(found.pop("auc") - exact) <= found.pop("auc_error") <= 1e-3
        for name in ("auc_interval", "brier", "calibration_slope", "calibration_intercept"):
            assert streamed.pop(name) == pytest.approx(held.pop(name), abs=2e-3)
        for name in ("calibration_slope_interval", "calibration_intercept_interval"):
            assert streamed.pop(name, None) == pytest.approx(held.pop(name, None), abs=0.011)
        assert streamed == held
    assert len(reads) == 3


def test_summaries_stay_bounded(folder, monkeypatch):
    sizes, run = [], passes.PassingSource.run

    def measured(source, scan):
        summary = run(source, scan)
        sizes.append(len(summary.cells))
        return summary

    monkeypatch.setattr(passes.PassingSource, "run", measured)
    for score in KINDS:
        same_as_in_memory(folder, score, metric=lambda tp, fp, fn, tn: tp * tn - fp * fn)
    assert max(sizes) <= Source.capacity


def test_apply_streams_a_folder_and_will_not_write_into_it(cli, folder):
    rule = phicut.optimize("y", "plain", data=SORTED).rule
    rule.save(folder / "_rule")
    cli("apply", "_rule", "*.parquet", "--out", "_out.pq")
    assert pl.read_parquet("_out.pq").equals(SORTED.with_columns(rule.to_polars()))
    assert "among the files" in cli.error("apply", "_rule", "*.parquet", "--out", "9.parquet")


def test_polars_decides_as_predict_does():
    for rule, expected in edge_cases():
        assert EDGES.select(rule.to_polars())["prediction"].to_list() == expected


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_csv"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_a_file_that_grows_between_passes_is_refused(tmp_path, monkeypatch, method, in_folder):
    path, run = tmp_path / "rows", passes.PassingSource.run
    getattr(SORTED, method)(path)

    def then_grow(source, scan):
        summary = run(source, scan)
        getattr(pl.concat([SORTED, SORTED[:500]]), method)(path)
        return summary

    monkeypatch.setattr(passes.PassingSource, "run", then_grow)
    with pytest.raises(InputError, match="changed between two passes"):
        phicut.tune("y", "plain", data=tmp_path if in_folder else path)


FORKING = """
import multiprocessing, phicut
def read():
    return phicut.optimize("y", "plain", data="2.parquet").value
def in_child():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(read).get(60)
assert in_child() == read()
in_child()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_child_forked_after_a_read_is_told_to_use_spawn(folder):
    done = subprocess.run([sys.executable, "-c", FORKING], cwd=folder, capture_output=True)
    assert b'get_context("spawn")' in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("shift", [0, 12])
@pytest.mark.parametrize("way", [1, -1])
def test_sorted_or_crowded_rows_take_at_most_three_passes(monkeypatch, shift, way):
    monkeypatch.undo()
    monkeypatch.setattr(sources, "IN_MEMORY_BYTES", 0)
    rng = np.random.default_rng(0)
    y = rng.random(2_000_000) < 0.02
    frame = pl.DataFrame({"y": y, "s": 1 / (1 + np.exp(-rng.normal(2 * y + shift)))}).sort("s")[
        ::way
    ]
    data, reads = changing(lambda frame: frame, frame)
    found, wanted = (phicut.tune("y", "s", data=rows, n_resamples=50) for rows in (data, frame))
    assert (found.rule, found.estimate) == (wanted.rule, wanted.estimate)
    assert len(reads) <= 3
