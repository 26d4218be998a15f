"""Full disks, shared and broken caches, kills, and outputs aimed at inputs."""

import os
import re
import shutil
import subprocess
import sys
import time

import cachetools
import numpy as np
import pytest

import mlsp
from mlsp._plumbing import cache


def predictions(data):
    cache.forget()
    return mlsp.submit(data).predictions


def test_corrupt_or_deleted_cache_entries_change_nothing(plain, empty_cache):
    expected = predictions(plain)
    entries = sorted(empty_cache.iterdir())
    assert len(entries) > 100
    for number, path in enumerate(entries[:-1]):
        content = path.read_bytes()
        damage = [
            content[:-3],
            content[:-1] + bytes([content[-1] ^ 64]),
            b"",
            entries[-1].read_bytes(),
        ]
        path.write_bytes(damage[number % 4])
    assert predictions(plain).equals(expected)
    shutil.rmtree(empty_cache)
    assert predictions(plain).equals(expected)


def test_what_is_cached_already_changes_nothing(plain, empty_cache):
    expected = predictions(plain)
    shutil.rmtree(empty_cache)
    cache.forget()
    mlsp.cross_validate(plain)
    assert predictions(plain).equals(expected)


def test_later_folds_decode_nothing_where_images_overflow_memory(plain, empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "_large", cachetools.LRUCache(1))
    first = mlsp.cross_validate(plain, features="templates", folds=3)
    monkeypatch.setattr("mlsp.audio.decode.read", None)
    with_others = mlsp.cross_validate(plain, features="templates", folds=2)
    assert min(first.scores["micro_auc"], with_others.scores["micro_auc"]) > 0.9


def test_large_entries_do_not_push_small_ones_out_of_memory(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "_large", cachetools.LRUCache(3))
    cache.put("small", np.ones(10), disk=False)
    for number in range(5):
        cache.put(str(number), np.zeros(10_000), disk=False)
    assert cache.get("0") is None and cache.get("small").sum() == 10
    cache.put("small", np.ones(10_000), disk=False)
    assert cache.get("small").sum() == 10_000


def test_clips_matched_a_few_at_a_time_score_the_same(plain, empty_cache, monkeypatch):
    expected = predictions(plain)
    shutil.rmtree(empty_cache)
    monkeypatch.setattr("mlsp_features._matching._CLIPS_AT_ONCE", 5)
    assert predictions(plain).equals(expected)


def test_a_cache_that_cannot_be_written(plain, empty_cache):
    expected = predictions(plain)
    shutil.rmtree(empty_cache.parent)
    empty_cache.parent.write_text("a file is in the way, which stops even root")
    assert predictions(plain).equals(expected)


def test_two_runs_share_a_cache(plain, empty_cache, tmp_path):
    command = [sys.executable, "-m", "mlsp", "submit", plain, "-o"]
    runs = [subprocess.Popen([*command, tmp_path / f"{name}.csv"]) for name in "ab"]
    assert [run.wait(timeout=240) for run in runs] == [0, 0]
    mlsp.submit(plain, tmp_path / "c.csv")
    assert len({(tmp_path / f"{name}.csv").read_bytes() for name in "abc"}) == 1


def test_audio_replaced_under_the_same_name_size_and_time(own_plain):
    before = mlsp.submit(own_plain).predictions
    source, target = own_plain / "audio/clip36.wav", own_plain / "audio/clip37.wav"
    times = target.stat()
    target.write_bytes(source.read_bytes())
    os.utime(target, ns=(times.st_atime_ns, times.st_mtime_ns))
    after = mlsp.submit(own_plain).predictions
    np.testing.assert_allclose(after.iloc[1], before.iloc[0])
    assert not np.allclose(after.iloc[1], before.iloc[1])


def test_the_cache_is_bounded_and_spares_other_files(empty_cache, monkeypatch):
    monkeypatch.setattr(cache, "DISK_BYTES", 200_000)
    monkeypatch.setattr(cache, "_bytes_until_pruning", 0)
    empty_cache.mkdir(parents=True)
    (empty_cache / "notes.txt").write_text("mine")
    for number in range(100):
        cache.put(str(number), np.zeros(1000))
    assert 200_000 < sum(path.stat().st_size for path in empty_cache.iterdir()) <= 800_000
    monkeypatch.setattr(cache, "_started", time.time() + 1)  # A later run.
    cache.put("later", np.zeros(4000))
    assert 50_000 < sum(path.stat().st_size for path in empty_cache.iterdir()) <= 200_000
    assert (empty_cache / "notes.txt").exists()


@pytest.mark.skipif(os.name != "posix", reason="uses a limit on file size")
@pytest.mark.parametrize("command", ["submit", "train", "scan"])
def test_a_full_disk_keeps_the_earlier_output(plain, model, tmp_path, command):
    (output := tmp_path / "out").write_text("earlier")
    arguments = {
        "submit": [plain, "--features", "texture"],
        "train": [plain, "--features", "texture", "--folds", "2"],
        "scan": [model, plain / "audio", "--min-score", "0"],
    }[command]
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (400, 400))"
    script = f"{limit}; from mlsp.cli import main; main()"
    run = subprocess.run(
        [sys.executable, "-Bc", script, command, *arguments, "--force", "-o", output],
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert (run.returncode, "Traceback" in run.stderr) == (1, False)
    assert "Error: Cannot write" in run.stderr
    assert output.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


def test_a_kill_during_a_write_keeps_the_earlier_output(tmp_path):
    (output := tmp_path / "out.csv").write_text("earlier")
    script = (
        "import os, sys; from mlsp._plumbing.files import atomic\n"
        "with atomic(sys.argv[1]) as partial: partial.write_text('half'); os._exit(9)"
    )
    assert subprocess.call([sys.executable, "-c", script, output]) == 9
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    "command",
    [
        "submit data --force -o data/labels.csv",
        "submit data --force -o link.csv",
        "cv data --oof data/tables/hints.csv",
        "cv data --report data/sites.csv",
        "ablate data --write-recipe data/labels.csv",
        "train data -o data/audio/clip00.wav",
        "scan m data -o m",
        "scan m data -o data/audio/clip01.wav",
        "scan m data -o x.csv --occupancy m",
        "scan m data -o x.csv --report data/audio/clip01.wav",
        "segment data/audio/clip00.wav -o data/audio/clip00.wav",
        "blend link.csv data/sites.csv --force -o link.csv",
        "split data -o data",
        "bags data -o data",
    ],
)
def test_no_output_replaces_an_input(own_plain, model, tmp_path, cli, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model, "m")
    os.link("data/labels.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    outcome = cli(*command.split())
    assert outcome.status == 1
    assert re.search("one of the inputs|not an empty folder|never replaced", outcome.err)
    assert all(path.read_bytes() == content for path, content in before.items())
