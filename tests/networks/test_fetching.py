import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import write_onnx
from mlsp._plumbing import cache
from mlsp._plumbing.files import file_digest
from mlsp.networks import known

ARCHIVE = "BirdNET_v2.4_tflite.zip"


def serve(folder, birdnet, model=None):
    """An archive with the members that the makers' package reads from theirs."""
    with zipfile.ZipFile(folder / ARCHIVE, "w") as archive:
        archive.writestr("audio-model.tflite", model or birdnet.read_bytes())
        archive.write(next(birdnet.parent.glob("*Labels.txt")), "labels/en_us.txt")
        archive.write(next(birdnet.parent.glob("*MData*")), "meta-model.tflite")


def kept_files():
    files = (cache.root() / "networks").rglob("*")
    return sorted(path.name for path in files if path.is_file() and path.suffix != ".lock")


def test_a_name_is_fetched_once_and_a_model_remembers_it(mirror, birdnet, plain, cli, tmp_path):
    folder, asked = mirror
    serve(folder, birdnet)
    audio, found, saved = plain / "audio/clip00.wav", tmp_path / "found.csv", tmp_path / "m.mlsp"
    first = cli("scan", "BirdNET", audio, "-o", found, "--latitude", 52, "--longitude", -1)
    assert first.status == 0 and "non-commercial" in first.err
    assert kept_files() == ["audio-model.tflite", "en_us.txt", "meta-model.tflite"]
    trained = cli("train", plain, "-o", saved, "--weights", "birdnet", "--features", "embedding")
    assert trained.status == 0 and "licence" not in trained.err and asked == [f"/{ARCHIVE}"]
    assert len(kept_files()) == 3

    expected = mlsp.load_model(saved).predict(audio)
    shutil.rmtree(cache.root())  # As on another machine.
    assert mlsp.load_model(saved).predict(audio).equals(expected) and len(asked) == 2

    entry = mlsp.submit(plain, tmp_path / "a.csv", weights="birdnet", features="embedding")
    record = json.loads((tmp_path / "a.record.json").read_text())
    assert record["recipe"]["features"]["embedding"]["weights"] == "birdnet-2.4"
    assert not record["files"]
    again = mlsp.submit(plain, recipe=tmp_path / "a.record.json")
    assert again.predictions.equals(entry.predictions)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("absent", "HTTP 404.*give the folder"), ("changed", "SHA-256"), ("page", "not a zip")],
)
def test_a_bad_download_keeps_nothing(mirror, birdnet, fault, cause):
    folder, _ = mirror
    if fault == "changed":
        serve(folder, birdnet, birdnet.read_bytes()[:-1] + b"x")
    elif fault == "page":
        (folder / ARCHIVE).write_text("<html>Sign in to use this network</html>")
    with pytest.raises(mlsp.MlspError, match=cause):
        mlsp.load_model("birdnet")
    assert not kept_files()


def test_a_damaged_copy_is_fetched_again(mirror, birdnet):
    serve(mirror[0], birdnet)
    path = mlsp.load_model("birdnet").networks()[0]
    path.write_bytes(b"")
    assert file_digest(mlsp.load_model("birdnet").networks()[0]) == file_digest(birdnet)


def test_loose_files_are_fetched_and_read_as_birdnet_3s_are(mirror, monkeypatch):
    pytest.importorskip("onnx")
    folder, _ = mirror
    network = known.by_name("birdnet-3").model_copy(deep=True)
    model, names = folder / network.files[0].name, folder / network.names[0]
    write_onnx(model, samples=96_000)
    labels = pd.DataFrame({"common_name": list("abcdefghijklmnop")})
    labels.assign(scientific_name="Genus " + labels["common_name"]).to_csv(names)
    network.files[0].sha256, network.files[0].size = file_digest(model), model.stat().st_size
    network.downloads[1].sha256 = file_digest(names)
    monkeypatch.setattr(known, "known_networks", lambda: [network])
    opened = mlsp.load_model("birdnet-3")
    assert opened.window == 3 and list(opened.species.iloc[1][:2]) == ["Genus b", "b"]
    noise = np.random.default_rng(0).normal(size=32_000)
    with pytest.raises(mlsp.MlspError, match="not probabilities"):  # The stand-in gives logits.
        opened.predict(noise, 32_000)


def test_a_models_own_network_is_kept_for_it(plain, tmp_path, empty_cache):
    pytest.importorskip("onnx")
    write_onnx(network := tmp_path / "net.onnx")
    (tmp_path / "net.toml").write_text('sample_rate = 16000\nembedding = "embedding"')
    trained = mlsp.train(plain, tmp_path / "m.mlsp", features="embedding", weights=network)
    expected = trained.predict(plain / "audio/clip00.wav")
    network.unlink()
    assert mlsp.load_model(tmp_path / "m.mlsp").predict(plain / "audio/clip00.wav").equals(expected)
    shutil.rmtree(cache.root())
    with pytest.raises(mlsp.MlspError, match=r"net\.onnx.*--weights"):
        mlsp.load_model(tmp_path / "m.mlsp")


def test_an_archive_and_half_a_copy_are_named_as_such(birdnet, tmp_path):
    serve(tmp_path, birdnet, b"half")
    with pytest.raises(mlsp.MlspError, match="Unpack it"):
        mlsp.load_model(tmp_path / ARCHIVE)
    shutil.unpack_archive(tmp_path / ARCHIVE, tmp_path / "unpacked")
    with pytest.raises(mlsp.MlspError, match=r"has 4 bytes.*Copy it again"):
        mlsp.load_model(tmp_path / "unpacked")


def test_a_mistyped_name_is_offered_the_right_one():
    with pytest.raises(mlsp.MlspError, match="Did you mean 'birdnet'"):
        mlsp.load_model("birdnett")
