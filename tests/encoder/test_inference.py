import hashlib

import numpy as np
import pytest
import scipy.signal

import mlsp
from helpers import RATE, clip_of, song
from mlsp._numeric.convolution import UNIT, Convolution, to_units
from mlsp.audio import encoder
from mlsp.audio.encoder import LATEST_VERSION, load_encoder, weights_file

# Saved models name a version, so its weights must never change. Better ones are a new version.
DIGESTS = {1: "faf1017af9083650"}


def test_shipped_weights_are_unchanged_and_small():
    assert max(DIGESTS) == LATEST_VERSION
    for version, digest in DIGESTS.items():
        content = weights_file(version).read_bytes()
        assert hashlib.sha256(content).hexdigest()[:16] == digest and len(content) < 5e6


@pytest.mark.parametrize("frames", [1, 6, 23])
@pytest.mark.parametrize(
    ("kernel", "stride", "dilation", "is_residual"),
    [
        ((7, 5), (4, 2), 1, False),
        ((3, 3), (1, 1), 1, True),
        ((3, 1), (1, 1), 2, True),
        ((1, 8), (1, 1), 1, False),
    ],
)
def test_a_layer_equals_scipys_correlation(frames, kernel, stride, dilation, is_residual):
    random = np.random.default_rng(0)
    kernels = random.integers(-40, 41, (32, *kernel, 32), np.int8)
    scales, bias = random.uniform(0.001, 0.002, 32), random.normal(size=32)
    units = to_units(random.normal(size=(frames, 8, 32)))
    image = units * UNIT
    spaced = np.zeros((32, (kernel[0] - 1) * dilation + 1, *kernels.shape[2:]))
    spaced[:, ::dilation] = kernels * scales[:, None, None, None]
    padded = np.pad(image, [(size // 2 * (size % 2),) * 2 for size in (*spaced.shape[1:3], 1)])
    sums = np.dstack([scipy.signal.correlate(padded, each, "valid") for each in spaced])
    expected = sums[:: stride[0], :: stride[1]] + bias + (image if is_residual else 0)
    found = Convolution(kernels, scales, bias, stride, dilation, is_residual)(units) * UNIT
    np.testing.assert_allclose(found, np.maximum(expected, 0), atol=0.501 * UNIT)


def test_the_loudest_input_is_capped_and_never_wraps_round():
    kernels = np.full((32, 1, 1, 512), 127, np.int8)
    loudest = to_units(np.full((1, 1, 512), 1e9))
    assert (Convolution(kernels, np.ones(32), np.zeros(32))(loudest) == 2**15 - 1).all()
    with pytest.raises(ValueError, match="overflow"):
        Convolution(np.tile(kernels, 2), np.ones(32), np.zeros(32))


def test_a_long_clip_gives_the_same_in_parts(monkeypatch):
    level = np.random.default_rng(0).exponential(size=(64, 1500)).astype(np.float32)
    whole = load_encoder().features_of(level)
    monkeypatch.setattr(encoder, "_STEPS_AT_ONCE", 20)
    np.testing.assert_array_equal(load_encoder().features_of(level), whole)


def test_renditions_are_alike_and_noise_is_near_nothing():
    names = ["low", "low", "mid", "mid"]
    calls = np.array([load_encoder().embedding(clip_of(song([n], s))) for s, n in enumerate(names)])
    lengths = np.linalg.norm(calls, axis=1)
    cosines = calls @ calls.T / np.outer(lengths, lengths)
    assert min(cosines[0, 1], cosines[2, 3]) > cosines[:2, 2:].max() + 0.3
    assert np.linalg.norm(load_encoder().embedding(clip_of(song([])))) < lengths.min() / 2


def test_frames_keep_their_times_around_silence():
    samples = np.r_[
        np.zeros(2 * RATE), song([], seconds=2), song(["mid"], seconds=0.4), song([], 1)
    ]
    frames = mlsp.make_plugin("encoder").frames(samples, RATE)
    assert frames.shape[1] == 1024 and frames.index[0] == pytest.approx(2, abs=0.05)
    np.testing.assert_allclose(np.diff(frames.index), 0.093, atol=0.001)
    assert 3.9 < frames.sum(axis=1).idxmax() < 4.5
    steps = load_encoder().steps(clip_of(samples))
    step, zone = np.unravel_index(steps.animal.argmax(), steps.animal.shape)
    assert 3.95 < steps.seconds[step] < 4.45
    assert 3400 < load_encoder().front_end.frequencies(RATE)[4 * zone + 2] < 4800


def test_a_model_keeps_its_version_when_a_newer_one_ships(model, plain, monkeypatch):
    before = mlsp.load_model(model).predict(plain / "audio/clip00.wav")
    monkeypatch.setattr(mlsp.Plugin.lookup("encoder"), "version", LATEST_VERSION + 1)
    assert mlsp.load_model(model).predict(plain / "audio/clip00.wav").equals(before)


def test_a_version_from_a_later_release_is_refused():
    with pytest.raises(mlsp.MlspError, match="Upgrade mlsp"):
        mlsp.make_plugin("encoder", version=LATEST_VERSION + 1)


def test_silence_has_no_frames_and_an_embedding_of_zeros():
    plugin = mlsp.make_plugin("encoder", input_rate=RATE)
    assert plugin.frames(np.zeros(RATE)).shape == (0, 1024)
    assert not plugin.fit_transform([np.zeros(RATE)]).any()
