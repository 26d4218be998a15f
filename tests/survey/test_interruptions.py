"""Real processes, really killed."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import mlsp
from helpers import count_pieces, song, write
from mlsp._plumbing import cache
from mlsp.audio import decode
from mlsp.cli import main
from mlsp.inference import worker
from mlsp.inference.plan import AudioFile, Listening

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")
OPTIONS = {"hop": 0.05, "min_score": 0}


@pytest.fixture(scope="module")
def season(model, tmp_path_factory):
    """Audio that makes about 20 pieces, and the output of an undisturbed scan."""
    folder = tmp_path_factory.mktemp("season")
    for seed in range(2):
        write(
            folder / f"audio/{seed}.wav",
            np.concatenate([song(["low"], [seed, n]) for n in range(11)]),
        )
    mlsp.scan(model, folder / "audio", folder / "expected.csv", processes=False, **OPTIONS)
    return folder / "audio", (folder / "expected.csv").read_bytes()


def heed_interrupts():
    """A shell's background jobs ignore SIGINT, and their children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def running(*arguments, errors=subprocess.PIPE):
    command = [sys.executable, "-m", *map(str, arguments)]
    with subprocess.Popen(
        command,
        stderr=errors,
        text=True,
        start_new_session=True,
        preexec_fn=heed_interrupts,
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


class LoopbackCluster:
    def __init__(self, folder):
        self.card = folder / "scheduler.json"
        self.options = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        self.options += "--scheduler-file", self.card

    @contextlib.contextmanager
    def another_worker(self):
        count = len(self.client.nthreads()) + 1
        own = "--nthreads", 1, "--no-nanny", "--local-directory", self.card.parent
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("MLSP_CACHE", str(self.card.with_name(f"cache-{count}")))
            with running(
                "dask", "worker", *self.options, *own, errors=subprocess.DEVNULL
            ) as process:
                patch.undo()
                self.client.wait_for_workers(count, timeout=60)
                yield process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    found = LoopbackCluster(tmp_path_factory.mktemp("cluster"))
    with (
        running("dask", "scheduler", "--port", 0, *found.options, errors=subprocess.DEVNULL),
        distributed.Client(scheduler_file=str(found.card), timeout=60) as found.client,
        found.another_worker(),
    ):
        found.address = found.client.scheduler.address
        found.option = "--scheduler", found.address
        yield found


def scanning(model, audio, output, *more):
    options = "--hop", 0.05, "--min-score", 0, "--jobs", 2, "--store", f"{output.parent}-store"
    return running("mlsp", "scan", model, audio, "-o", output, *options, *more)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_pieces(output, count=3):
    wait_until(lambda: len(list(output.parent.glob("*.resume/*.piece"))) >= count)


@pytest.mark.parametrize("how", ["--threads", "--processes"])
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_resumes(model, season, tmp_path, monkeypatch, how, sign):
    (audio, expected), output = season, tmp_path / "out.csv"
    output.write_text("earlier")
    with scanning(model, audio, output, how, "--force") as process:
        wait_for_pieces(output)
        (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)
        # The pipe closes only once the workers have gone too.
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode != 0
    assert output.read_text() == "earlier"
    next(tmp_path.glob("*.resume/*.piece")).write_bytes(b"torn")
    if how == "--processes":
        with scanning(model, audio, output, how, "--force") as process:
            assert "Resuming" in process.communicate(timeout=120)[1]
    else:
        whole, scored = len(list(tmp_path.glob("*.resume/*.piece"))) - 1, count_pieces(monkeypatch)
        options = {"force": True, "processes": False, "store": f"{tmp_path}-store", **OPTIONS}
        windows = mlsp.scan(model, audio, output, **options).files["windows"]
        assert len(scored) == sum(-(-windows // 32)) - whole
    assert output.read_bytes() == expected
    assert sorted(tmp_path.iterdir()) == [output, output.with_suffix(".record.json")]


def test_a_killed_worker_loses_nothing(model, season, tmp_path):
    (audio, expected), output = season, tmp_path / "out.csv"
    with scanning(model, audio, output, "--processes") as process:
        wait_for_pieces(output)
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        assert not [
            c for member in family for c in member.net_connections() if c.status == "LISTEN"
        ]
        max(family[1:], key=lambda child: child.memory_info().rss).kill()
        assert "A worker died" in process.communicate(timeout=180)[1]
        assert process.returncode == 0
    assert output.read_bytes() == expected


def test_a_second_scan_to_the_same_output_is_refused(model, season, tmp_path):
    with scanning(model, season[0], tmp_path / "out.csv") as process:
        wait_for_pieces(tmp_path / "out.csv")
        process.send_signal(signal.SIGSTOP)
        with pytest.raises(mlsp.MlspError, match="Another scan"):
            mlsp.scan(model, season[0], tmp_path / "out.csv")


@pytest.mark.parametrize(
    "change", ["nothing", "model", "hop", "window", "audio", "channel", "site"]
)
def test_it_never_resumes_from_other_results(model, plain, tmp_path, monkeypatch, change):
    stereo = np.tile(np.column_stack([song(["low"]), song(["high"], 1)]), (8, 1))
    audio = write(tmp_path / "a.wav", stereo)
    options, score = {"hop": 0.1, "min_score": 0, "jobs": 1}, worker.score_pieces
    options["store"] = tmp_path / "store"
    if change == "site":
        model = mlsp.train(plain, features="texture,site")

    def interrupted(trained, pieces):
        if pieces[0].first:
            wait_for_pieces(tmp_path / "out.csv", 1)
            raise KeyboardInterrupt
        return score(trained, pieces)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "score_pieces", interrupted)
        mlsp.scan(model, audio, tmp_path / "out.csv", **options)
    if change == "model":
        model = mlsp.train(plain, features="texture")
    elif change == "audio":
        write(audio, stereo[::-1])
    elif change != "nothing":
        options[change] = {"hop": 0.11, "window": 1.4, "channel": 2, "site": "S1"}[change]
    expected = mlsp.scan(model, audio, **options | {"store": None}).detections
    scored = count_pieces(monkeypatch)
    assert mlsp.scan(model, audio, tmp_path / "out.csv", **options).detections.equals(expected)
    assert (0 in scored) == (change != "nothing")


def test_workers_are_deaf_to_ctrl_c_from_their_first_moment(model, season, tmp_path):
    def workers():
        children = psutil.Process(process.pid).children()
        return [child for child in children if "popen_loky" in " ".join(child.cmdline())]

    with scanning(model, season[0], tmp_path / "out.csv", "--processes") as process:
        wait_until(lambda: len(workers()) == 2)
        for child in workers():
            child.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "died" not in errors and "Interrupt" not in errors


def test_a_cluster_that_loses_a_worker_gives_the_local_result(model, season, cluster, tmp_path):
    (audio, expected), output = season, tmp_path / "out.csv"
    with (
        cluster.another_worker() as doomed,
        scanning(model, audio, output, "--scheduler", cluster.address) as process,
    ):
        wait_for_pieces(output, 6)
        doomed.kill()
        assert not output.exists()
        errors = process.communicate(timeout=180)[1]
        assert process.returncode == 0, errors
    assert output.read_bytes() == expected


def test_training_on_a_cluster_extracts_no_features_here(plain, cluster, tmp_path, monkeypatch):
    here = mlsp.train(plain, tmp_path / "here.mlsp", folds=2)
    monkeypatch.setenv("MLSP_CACHE", str(tmp_path / "cache"))
    cache.forget()
    monkeypatch.setattr("mlsp.audio.front_ends.base.row_quantiles", None)  # All features use it.
    monkeypatch.chdir(plain.parent)
    with pytest.raises(SystemExit, match="0"):
        main(["train", plain.name, "-o", f"{tmp_path}/there.mlsp", "--folds", "2", *cluster.option])
    assert (tmp_path / "there.mlsp").read_bytes() == (tmp_path / "here.mlsp").read_bytes()
    # What the workers made is in this machine's cache.
    assert mlsp.cross_validate(plain, folds=2).scores["micro_auc"] == here.scores["micro_auc"]


def test_folds_that_would_run_side_by_side_use_a_cluster(plain, cluster, empty_cache, monkeypatch):
    monkeypatch.setattr("mlsp.audio.front_ends.base.row_quantiles", None)
    with mlsp.use_cluster(cluster.address):
        found = mlsp.cross_validate(plain, features="templates,sparse-codes", folds=3, jobs=2)
    assert found.scores["micro_auc"] > 0.9


def test_search_on_a_cluster_gives_the_local_result(season, cluster, tmp_path):
    example = write(tmp_path / "low.wav", song(["low"], 99))
    here = mlsp.search(example, season[0], store=tmp_path / "a")
    there = mlsp.search(example, season[0], store=tmp_path / "b", scheduler=cluster.address)
    assert len(here.matches) and here.matches.equals(there.matches)


def test_a_worker_follows_its_own_links(tmp_path, monkeypatch):
    audio = write(tmp_path / "disk-1/season/a.wav", song(["low"]))
    (tmp_path / "data").symlink_to(tmp_path / "disk-1")
    monkeypatch.chdir(tmp_path / "data")
    monkeypatch.setenv("PWD", str(tmp_path / "data"))
    file = AudioFile.open(Path("season/a.wav"), Listening(1, 1, 1))
    expected = decode.read(audio, 0, 100).samples
    # As another machine has it.
    (tmp_path / "disk-1").rename(tmp_path / "disk-2")
    (tmp_path / "data").unlink()
    (tmp_path / "data").symlink_to(tmp_path / "disk-2")
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(worker._read(file, 0, 100)[0], expected)
