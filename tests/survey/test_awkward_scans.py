"""Odd windows and odd files, none of which may cost the rest."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, song, tape, write
from mlsp.inference import worker

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX names and links")
CRASHER = """
import os
import mlsp

class Crasher(mlsp.Plugin):
    name = "crasher"

    def columns(self):
        return ["x"]

    def measure(self, clip):
        if clip.seconds < 1.3:
            {}
        return [clip.samples().max()]
"""


def test_a_sliver_is_never_judged_alone(model, tmp_path, caplog):
    write(tmp_path / "a.wav", np.append(tape([[], []]), song([], 3)[:2000]))
    write(tmp_path / "b.wav", song([])[:2000])
    result = mlsp.scan(model, tmp_path, min_score=0)
    assert list(result.detections["start"].unique()) == [0, 1.5]
    assert result.detections["end"].max() == pytest.approx(3 + 2000 / RATE)
    assert not result.detections["score"][-3:].any()
    assert "Too short for this model" in caplog.text


def test_a_far_window_is_scored_at_the_trained_length(model, tmp_path):
    path = write(tmp_path / "a.wav", tape([["low"], *[[]] * 6, ["mid"], ["high"], *[[]] * 7]))

    def scores(**options):
        rows = mlsp.scan(model, path, min_score=0, **options).detections
        return rows.pivot(index="start", columns="species", values="score")

    usual = scores()
    np.testing.assert_allclose(scores(window=12), usual.groupby(usual.index // 12).max(), atol=1e-6)
    np.testing.assert_allclose(scores(window=0.5).iloc[1::3], usual, atol=1e-6)
    (tmp_path / "labels.csv").write_text("file,labels\na.wav,low mid high\n")
    np.testing.assert_allclose(mlsp.evaluate(model, tmp_path).predictions, [usual.max()], atol=1e-5)


def test_damage_is_given_in_seconds_and_is_not_effort(model, tmp_path):
    path = write(tmp_path / "a.flac", tape([["low"]] * 20))
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 512] = bytes(512)
    path.write_bytes(content)
    result = mlsp.scan(model, path)
    start, end = map(float, result.skipped["reason"][0].split()[-4:-1:2])
    assert 14.5 < start < end < 15.5
    assert result.detections["start"].nunique() == 20
    assert result.files["effort_seconds"][0] == pytest.approx(30 - (end - start), abs=0.02)


@posix_only
def test_any_name_link_or_format(model, tmp_path, cli):
    names = [b"caf\xe9", b"two\nlines\r", b"concat:a|b", b"x" * 251]
    for seed, name in enumerate(names):
        content = write(tmp_path / "source.mp3", song(["low"], seed)).read_bytes()
        (tmp_path / os.fsdecode(name + b".mp3")).write_bytes(content)
    (tmp_path / "source.mp3").rename(tmp_path / "meter.w4v")
    os.symlink("loop.wav", tmp_path / "loop.wav")
    os.symlink("unplugged", tmp_path / "Meadow")
    os.mkfifo(tmp_path / "pipe.wav")
    outcome = cli(
        "scan", model, tmp_path, "-o", tmp_path / "a.csv", "--report", tmp_path / "a.html"
    )
    assert outcome.status == 3
    assert all(name in outcome.err for name in ("meter.w4v", "loop.wav", "pipe.wav", "Meadow"))
    assert pd.read_csv(tmp_path / "a.csv")["file"].nunique() == 4
    result = mlsp.scan(model, tmp_path, tmp_path, format="raven")
    assert "File name too long" in result.skipped["reason"].iloc[-1]
    assert len(mlsp.accept(tmp_path)) == len(mlsp.load_dataset(tmp_path).labels) == 3


def test_files_that_change_or_go_during_a_scan(model, tmp_path, monkeypatch):
    for seed, name in enumerate(["a_moved", "b_same", "c_replaced", "d_deleted"]):
        write(tmp_path / f"in/{name}.wav", tape([["low"]] * 32, seed))
    score = worker.score_pieces

    def disturbed(trained, pieces):
        outcomes = score(trained, pieces)
        if pieces[0].file.name.endswith("a_moved.wav"):
            (tmp_path / "in/a_moved.wav").rename(tmp_path / "elsewhere.wav")
            write(tmp_path / "in/c_replaced.wav", tape([["mid"]] * 32), 2 * RATE)
            (tmp_path / "in/d_deleted.wav").unlink()
        return outcomes

    monkeypatch.setattr(worker, "score_pieces", disturbed)
    result = mlsp.scan(model, tmp_path / "in", tmp_path / "out", format="raven", jobs=1)
    assert sorted(path.name[:6] for path in (tmp_path / "out").glob("*.txt")) == [
        "a_move",
        "b_same",
    ]
    reasons = " ".join(result.skipped["reason"])
    assert "c_replaced.wav: it changed" in reasons
    assert "d_deleted.wav: No such file" in reasons
    mlsp.write_report(result, tmp_path / "scan.html")


def scan_with_one_bad_file(plain, tmp_path, failure, **options):
    (plugin := tmp_path / "crasher.py").write_text(CRASHER.format(failure))
    trained = mlsp.train(plain, features="crasher", plugins=[plugin], folds=2)
    for seed in range(8):
        write(tmp_path / f"in/{seed}.wav", song([], seed, seconds=1.25 if seed == 3 else 1.5))
    result = mlsp.scan(trained, tmp_path / "in", min_score=0, **options)
    assert [name[-5:] for name in result.skipped["file"]] == ["3.wav"]
    assert result.detections["file"].nunique() == 7


@pytest.mark.parametrize(("failure", "processes"), [("1 / 0", False), ("os._exit(1)", True)])
def test_a_file_that_crashes_its_worker_costs_only_itself(plain, tmp_path, failure, processes):
    scan_with_one_bad_file(plain, tmp_path, failure, processes=processes, jobs=1)


def test_a_scan_that_died_on_threads_resumes_in_processes(plain, tmp_path):
    (plugin := tmp_path / "crasher.py").write_text(CRASHER.format("os._exit(9)"))
    mlsp.train(plain, tmp_path / "m", features="crasher", plugins=[plugin], folds=2)
    for seconds in (1.25, 1.5):
        write(tmp_path / f"{seconds}.wav", song([], seconds=seconds))
    command = [sys.executable, "-m", "mlsp", "scan", "m", ".", "-o", "out.csv", "--plugin", plugin]
    assert [subprocess.call(command, cwd=tmp_path) for _ in range(2)] == [9, 3]


def test_on_a_cluster_too(plain, tmp_path):
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        scan_with_one_bad_file(plain, tmp_path, "os._exit(1)", scheduler=cluster.scheduler_address)
