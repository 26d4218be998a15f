"""The window store keeps all that it may, and gives nothing that is stale."""

import importlib
import os
import shutil
import sqlite3

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import PLUGIN, RATE, count_pieces, song, tape, write
from mlsp._plumbing import cache
from mlsp.inference import workspace


@pytest.fixture
def audio(tmp_path):
    return write(tmp_path / "season/a.wav", tape([["low"], [], ["high"], ["mid"]] * 10))


@pytest.fixture
def scan(model, tmp_path):
    def scores(path, trained=model, **options):
        found = mlsp.scan(trained, path, min_score=0, store=tmp_path / "store", **options)
        return list(found.detections["score"])

    return scores


@pytest.mark.parametrize("change", ["nothing", "move", "copy", "chmod", "upgrade", "thresholds"])
def test_nothing_is_scored_twice(scan, audio, model, tmp_path, monkeypatch, change):
    expected, trained = scan(audio), mlsp.load_model(model)
    if change == "move":
        audio = audio.rename(tmp_path / "b.wav")
    elif change == "copy":
        audio = shutil.copy(audio, tmp_path / "b.wav")
    elif change == "chmod":
        audio.chmod(0o400)
    elif change == "upgrade":
        monkeypatch.setattr(cache, "code_version", lambda: "newer")
    elif change == "thresholds":
        trained.species["threshold"] = 0.9
    scored = count_pieces(monkeypatch)
    assert (scan(audio, trained), scored) == (expected, [])


def test_a_model_that_learned_otherwise_has_its_own_scores(scan, audio, model):
    other = mlsp.load_model(model)
    other.pipeline.model_.coefficients_[-1] = other.pipeline.model_.coefficients_[-1] + 1
    assert (np.array(scan(audio)) < scan(audio, other)).all()


def test_an_edited_plugin_file_does_not_resume_the_old_ones_scan(plain, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    trained = mlsp.train(plain, features="crest", plugins=[plugin], folds=2)
    before = trained.scorer().version
    plugin.write_text(PLUGIN.replace("np.abs", "np.square"))
    assert trained.scorer().version != before


def test_one_changed_sample_is_noticed_though_the_size_and_time_are_kept(scan, audio, monkeypatch):
    before, status = scan(audio), audio.stat()
    with audio.open("r+b") as file:
        file.seek(-10_000, os.SEEK_END)
        file.write(b"\xff\x7f")
    os.utime(audio, ns=(status.st_atime_ns, status.st_mtime_ns))
    scored = count_pieces(monkeypatch)
    after = scan(audio)
    assert scored == [32]
    assert after[:-3] == before[:-3]
    assert after[-3:] != before[-3:]


def test_files_that_begin_and_end_alike_keep_their_own_scores(scan, model, tmp_path):
    silence = np.zeros(6 * RATE)
    for name in ("low", "high"):
        write(
            tmp_path / f"in/{name}.wav",
            np.r_[silence[: 3 * RATE // 2], song([name]), silence, silence],
        )
    expected = list(mlsp.scan(model, tmp_path / "in", min_score=0).detections["score"])
    assert scan(tmp_path / "in") == expected
    assert scan(shutil.copytree(tmp_path / "in", tmp_path / "out")) == expected


@pytest.mark.parametrize("damage", ["rubbish", "cut", "one row"])
def test_damage_costs_only_time(scan, audio, tmp_path, damage):
    expected = scan(audio)
    (file,) = (tmp_path / "store").iterdir()
    if damage == "one row":
        with sqlite3.connect(file) as database:
            database.execute("UPDATE pieces SET arrays = zeroblob(900) WHERE rowid = 1")
        database.close()
    else:
        file.write_bytes(b"rubbish" * 999 if damage == "rubbish" else file.read_bytes()[:9000])
    assert scan(audio) == expected


def test_a_default_store_that_cannot_be_written_stops_nothing(model, audio, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "window_folder", lambda: audio / "store")
    assert mlsp.scan(model, audio, tmp_path / "out.csv").rows == mlsp.scan(model, audio).rows == 30
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "out.csv",
        "out.record.json",
        "season",
    ]
    with pytest.raises(mlsp.MlspError, match="window store"):
        mlsp.scan(model, audio, store=audio / "store")


def test_results_of_outside_code_are_not_kept(scan, audio, plain, tmp_path):
    (plugin := tmp_path / "mine.py").write_text(PLUGIN)
    scan(audio, mlsp.train(plain, features="crest", plugins=[plugin], folds=2))
    assert not (tmp_path / "store").exists()


def test_workers_import_a_plugins_module(audio, tmp_path, monkeypatch):
    (tmp_path / "crest_module.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    plugin = importlib.import_module("crest_module").Crest().fit(audio)
    here, there = (mlsp.map_windows(audio, plugin, processes=p).table() for p in (False, True))
    assert here.equals(there)


def test_a_scan_is_a_query_on_what_map_windows_stored(scan, audio, model, tmp_path, monkeypatch):
    table = mlsp.map_windows(audio, mlsp.load_model(model), store=tmp_path / "store").table()
    scored = count_pieces(monkeypatch)
    assert (scan(audio), scored) == (list(table[["high", "low", "mid"]].stack()), [])
    assert list(table["start"]) == list(1.5 * np.arange(40))


@pytest.mark.parametrize("processes", [False, True])
def test_features_of_windows_are_those_of_their_clips(audio, processes):
    plugin = mlsp.make_plugin("texture").fit(audio)
    table = mlsp.map_windows(audio, plugin, window=3, hop=2, processes=processes).table()
    clips = [mlsp.Clip(audio, start, end) for start, end in table[["start", "end"]].to_numpy()]
    expected = pd.DataFrame(plugin.transform(clips), columns=plugin.get_feature_names_out())
    pd.testing.assert_frame_equal(table.iloc[:, 3:], expected, atol=1e-4)


def test_events_are_timed_from_the_start_of_the_file(tmp_path):
    samples = song([], seconds=70)
    for second in (2, 66):
        samples[second * RATE :][: RATE // 4] += 0.2 * np.sin(
            2 * np.pi * 3000 * np.arange(RATE // 4) / RATE
        )
    path = write(tmp_path / "a.wav", samples)
    segmenter = mlsp.segment(path, segmenter="median-clipping").segmenter
    table = mlsp.map_windows(path, segmenter, window=1.75).table()
    assert list(table["start"]) == pytest.approx([2, 66], abs=0.05)
    assert list(table["end"]) == pytest.approx([2.25, 66.25], abs=0.05)
    assert ((table["low_hz"] < 3000) & (table["high_hz"] > 3000)).all()


def test_a_segmenter_from_a_plugin_file_runs_in_a_process(plain, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text(
        "from mlsp.bags.unsupervised import CannyPerimeter\n\n"
        "class Mine(CannyPerimeter):\n    name = 'mine'\n"
    )
    mlsp.list_features(plugins=[file])
    clip = plain / "audio/clip00.wav"
    segmenter = mlsp.segment(clip, segmenter="mine").segmenter
    here, there = (mlsp.map_windows(clip, segmenter, processes=p, jobs=1) for p in (False, True))
    assert len(here.table()) and here.table().equals(there.table())
