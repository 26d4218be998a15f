import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.special import expit

import mlsp
from helpers import write_onnx
from mlsp.networks.classes import read_classes
from mlsp.networks.locating import locate
from mlsp.networks.runtimes import packed, tflite_schema

NOISE = np.random.default_rng(0).normal(0, 0.01, 16_000).astype(np.float32)


@pytest.fixture
def matrix(tmp_path):
    pytest.importorskip("onnx")
    (tmp_path / "classes.txt").write_text("\n".join(f"kind_{n}" for n in range(16)))
    return write_onnx(tmp_path / "net.onnx")


def test_a_described_network_scores_as_by_hand(matrix, tmp_path, caplog):
    description = 'sample_rate = 16000\nscores = "logits"\nembedding = 1\nnames = "classes.txt"'
    (tmp_path / "net.toml").write_text(description)
    soundfile.write(tmp_path / "a.wav", NOISE[:12_000], 16_000, "FLOAT")
    expected = expit(np.r_[NOISE[:12_000], np.zeros(4000)].reshape(2, 8000) @ matrix)
    for given in (tmp_path / "net.onnx", tmp_path / "net.toml", tmp_path):
        found = mlsp.scan(given, tmp_path / "a.wav", min_score=0).detections
        np.testing.assert_allclose(found["score"], expected.ravel(), atol=1e-5)
    assert list(found.columns[3:]) == ["species", "score"] and found["species"][1] == "kind_1"
    plugin = mlsp.make_plugin("embedding", weights=tmp_path / "net.onnx", input_rate=16_000)
    by_hand = np.abs(NOISE.reshape(2, 8000) @ matrix).mean(axis=0)
    np.testing.assert_allclose(plugin.fit_transform([NOISE])[0] ** 2, by_hand, rtol=1e-3)
    assert not caplog.text


def test_a_record_follows_its_network_and_matches_species_anew(matrix, plain, tmp_path, caplog):
    def described(folder, classes, rate):
        (folder / "classes.txt").write_text("\n".join([*classes, *"abcdefghijklm"]))
        settings = f'sample_rate = {rate}\nscores = 0\nembedding = 1\nnames = "classes.txt"'
        (folder / "net.toml").write_text(settings)
        return folder / "net.onnx"

    network, record = (
        described(tmp_path, ["low", "mid", "high"], 16_000),
        tmp_path / "a.record.json",
    )
    first = mlsp.submit(plain, tmp_path / "a.csv", weights=network, features="network-scores")
    (moved := tmp_path / "moved").mkdir()
    network.rename(described(moved, ["low", "mid", "high"], 22_050))
    with pytest.raises(mlsp.MlspError, match="Name it with --weights"):
        mlsp.submit(plain, recipe=record)
    assert mlsp.submit(plain, recipe=record, weights=moved).predictions.equals(first.predictions)
    assert not caplog.text

    write_onnx(described(moved, ["high", "mid", "low"], 22_050), seed=1)
    plugin = mlsp.cross_validate(plain, record, weights=moved).recipe.features["network-scores"]
    assert (plugin.numbers["low"], plugin.description.sample_rate) == (2, 22_050)
    assert "saved with another network" in caplog.text
    alone = mlsp.make_plugin("network-scores", weights=moved, classes={"x": "LOW"})
    assert alone.fit_transform([(NOISE, 16_000)]).shape == (1, 1)


def test_the_docs_description_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs/networks.md").read_text("utf-8")
    (tmp_path / "perch.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    for name in ("perch.onnx", "labels.csv"):
        (tmp_path / name).touch()
    assert locate(tmp_path / "perch.toml").description.sample_rate == 32_000


def test_nothing_is_guessed_silently(matrix, tmp_path, caplog):
    mlsp.make_plugin("embedding", weights=tmp_path / "net.onnx").fit([(NOISE, 16_000)])
    assert "guesses a sample rate of 48000 Hz and the tensor 'embedding'" in caplog.text
    with pytest.raises(mlsp.MlspError, match=r"what sample rate.*net\.toml"):
        mlsp.load_model(tmp_path / "net.onnx", names=tmp_path / "classes.txt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sample_rate = 16000\nembeding = 1", "line 2.*Did you mean 'embedding'"),
        ("seconds = 0.5", "needs the parameter 'sample_rate'"),
        ("sample_rate = 16", "line 1: .*sample_rate = 16"),
        ("sample_rate = 16000\nseconds = 3", "not the 8000 samples"),
        ('sample_rate = 16000\nscores = "logit"', "no tensor 'logit'. Did you mean 'logits'"),
        ("sample_rate = 16000\nscores = 2", "no tensor 2"),
        ('sample_rate = 16000\nnames = "gone.txt"', "gone.txt, which is not a file"),
        ("sample_rate: 16000", "line 1"),
    ],
)
def test_a_faulty_description_names_its_fault(matrix, tmp_path, text, cause):
    (tmp_path / "net.toml").write_text(text)
    with pytest.raises(mlsp.MlspError, match=cause):
        mlsp.load_model(tmp_path / "net.toml", names=tmp_path / "classes.txt")


def test_a_tflite_input_of_any_length_gets_the_whole_window(tmp_path):
    pytest.importorskip("ai_edge_litert")
    schema = tflite_schema()
    absolute = schema.BuiltinOperator.ABS
    tensors = [
        schema.TensorT(shape=[1, 1], shapeSignature=[1, -1], name=name) for name in ("in", "out")
    ]
    operator = schema.OperatorT(inputs=[0], outputs=[1])
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(deprecatedBuiltinCode=absolute, builtinCode=absolute)],
        subgraphs=[schema.SubGraphT(tensors, [0], [1], [operator])],
        buffers=[schema.BufferT()],
        signatureDefs=[
            schema.SignatureDefT(
                [schema.TensorMapT("x", 0)], [schema.TensorMapT("embeddings", 1)], "run"
            )
        ],
    )
    (tmp_path / "any.tflite").write_bytes(packed(model))
    (tmp_path / "any.toml").write_text('sample_rate = 16000\nseconds = 1\nembedding = "embeddings"')
    plugin = mlsp.make_plugin("embedding", weights=tmp_path / "any.tflite", input_rate=16_000)
    np.testing.assert_allclose(plugin.fit_transform([NOISE])[0] ** 2, np.abs(NOISE), rtol=1e-4)


def test_a_known_file_is_recognised_under_any_name(birdnet, tmp_path):
    (tmp_path / "mine.tflite").symlink_to(birdnet)
    assert locate(tmp_path / "mine.tflite").description.embedding == 545
    assert locate(birdnet.parent.parent).path == birdnet
    with (tmp_path / "small.tflite").open("wb") as file:
        file.truncate(41_064_296)  # The INT8 export, which the makers know by its size.
    assert locate(tmp_path / "small.tflite").description.embedding == 640
    with pytest.raises(mlsp.MlspError, match="--names"):
        mlsp.load_model(tmp_path / "mine.tflite")


@pytest.mark.parametrize(
    "text",
    [
        "Turdus merula_Blackbird\r\n\r\nDog_Dog\r\n",
        "\ufeffTurdus merula_Blackbird\nDog_Dog",
        "My classes\n\nid;Common Name;Scientific_Name\n0;Blackbird;Turdus merula\n1;Dog;\n",
    ],
)
def test_lists_of_classes(tmp_path, text):
    (path := tmp_path / "names.txt").write_text(text, "utf-8")
    classes = read_classes(path, 2)
    assert (classes.species, classes.common_names) == (
        ["Turdus merula", "Dog"],
        ["Blackbird", "Dog"],
    )
    assert {
        classes.find(name) for name in ("turdus_merula", "Turdus merula_Amsel", "BLACKBIRD")
    } == {0}
    assert classes.find("Dog_bark") is None
    with pytest.raises(mlsp.MlspError, match="names 2 classes, and the network has 3"):
        read_classes(path, 3)
