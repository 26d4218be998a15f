import weakref

import librosa
import numpy as np
import pytest

import mlsp
from helpers import RATE, clip_of, song, tone
from mlsp.audio import noise
from mlsp.audio.clip import Clip
from mlsp.audio.filter_bank import FilterBank, mel_edges, triangular_bands
from mlsp.audio.front_ends.bands import Bands
from mlsp.audio.spectrogram import CONTEST_2013, PAPER_2012


def test_matches_librosa():
    clip = clip_of(song(["mid"], rate=16_000), 16_000)
    expected = librosa.stft(
        clip.samples(), n_fft=512, hop_length=256, window="hamming", center=False
    )
    np.testing.assert_allclose(
        PAPER_2012.of(clip), np.abs(expected[:-1]) * 2 / (0.54 * 512), atol=1e-6
    )


@pytest.mark.parametrize(
    ("grid", "seconds", "frames"), [(PAPER_2012, 15, 936), (CONTEST_2013, 10, 1247)]
)
def test_has_the_published_size(grid, seconds, frames):
    assert grid.of(clip_of(tone(440, seconds, 16_000), 16_000)).shape == (256, frames)


@pytest.mark.parametrize(("rate", "hz"), [(8_000, 3_000), (44_100, 15_000), (384_000, 19_000)])
def test_the_band_follows_the_sample_rate(rate, hz):
    power = Bands().power(clip_of(tone(hz, 0.5, rate), rate))
    assert power.hz[power.values.mean(axis=1).argmax()] == pytest.approx(hz, rel=0.04)


def test_mel_bands_match_librosa():
    ours = triangular_bands(mel_edges(20, 100, 7000), PAPER_2012.frequencies(16_000))
    theirs = librosa.filters.mel(
        sr=16_000, n_fft=512, n_mels=20, fmin=100, fmax=7000, htk=True, norm=1
    )
    np.testing.assert_allclose(ours, theirs[:, :-1], atol=1e-5)


def test_band_power_is_the_weighted_sum_of_squares():
    clip, weights = (
        clip_of(song(["mid"], rate=16_000), 16_000),
        np.tri(40, 256, 216) * np.tri(40, 256, 99)[::-1, ::-1],
    )
    weights[3] = 0
    np.testing.assert_allclose(
        PAPER_2012.band_power(clip, FilterBank(weights)),
        weights @ PAPER_2012.of(clip) ** 2,
        rtol=1e-4,
    )


def test_whitening_by_hand():
    # Of five frames the first is the quietest, so it alone is the noise.
    image = np.array([[1, 4, 9, 4, 4], [4, 16, 4, 4, 16]], np.float32)
    np.testing.assert_allclose(noise.whiten_for_segmentation(image), image / [[1], [4]], rtol=1e-5)
    np.testing.assert_allclose(
        noise.whiten_for_features(image), [[1, 2, 3, 2, 2], [1, 2, 1, 1, 2]], rtol=1e-5
    )


def test_whitening_divides_by_a_sum_for_features_and_a_mean_for_segmentation():
    flat = np.ones((3, 20), np.float32)
    np.testing.assert_allclose(noise.whiten_for_features(flat), 1 / np.sqrt(4), rtol=1e-5)
    np.testing.assert_allclose(noise.whiten_for_segmentation(flat), 1, rtol=1e-5)


def test_padding_with_silence_is_not_taken_for_the_noise_floor():
    sound = song(["low"])
    plain, padded = clip_of(sound), clip_of(np.pad(sound, (0, 2 * len(sound))))
    assert Bands().level(padded).heard.max() == pytest.approx(
        Bands().level(plain).heard.max(), rel=0.05
    )
    peaks = [noise.whiten_for_segmentation(PAPER_2012.of(clip)).max() for clip in (plain, padded)]
    assert peaks[1] == pytest.approx(peaks[0], rel=0.5)


@pytest.mark.parametrize("frames", [1, 6, 7])
def test_row_medians_match_numpy(frames):
    image = np.random.default_rng(frames).random((4, frames))
    np.testing.assert_allclose(noise.row_medians(image)[:, 0], np.median(image, axis=1))


def test_silence_is_masked_and_keeps_its_time():
    quiet = np.random.default_rng(0).normal(0, 0.01, RATE)
    samples = np.concatenate(
        [quiet, np.zeros(2 * RATE), quiet, quiet[:2000] + tone(3000)[:2000], quiet]
    )
    level = Bands().level(clip_of(samples))
    row, frame = np.unravel_index(level.values.argmax(), level.values.shape)
    assert level.hz[row] == pytest.approx(3000, rel=0.04)
    assert 4 < level.seconds[frame] < 4.1
    assert level.seconds[~level.is_sound][[0, -1]] == pytest.approx([1, 3], abs=0.05)
    assert (np.diff(level.seconds) > 0).all()


def test_a_finished_window_does_not_keep_its_audio_alive():
    decoded = np.random.default_rng(0).normal(size=32_000).astype(np.float32)
    watched = weakref.ref(decoded)
    PAPER_2012.of(Clip.from_samples(decoded[:8_000], 16_000))
    del decoded
    assert watched() is None


@pytest.mark.parametrize("rate", [8_000, 22_050, 32_000, 44_100, 48_000, 96_000])
@pytest.mark.parametrize("seconds", [0.001, 0.03, 0.4])
def test_band_power_is_numpys_for_lengths_with_any_factors(rate, seconds):
    settings = mlsp.Spectrogram()
    clip = mlsp.Clip.from_samples(np.random.default_rng(0).normal(size=int(rate * seconds)), rate)
    window, hop, length = settings.sizes(rate)
    samples = np.pad(clip.samples(), (0, max(window - len(clip.samples()), 0))).astype(float)
    frames = np.lib.stride_tricks.sliding_window_view(samples, window)[::hop]
    taper = np.hanning(window + 1)[:-1]
    expected = np.abs(np.fft.rfft(frames * taper * 2 / taper.sum(), length)[:, :-1].T) ** 2
    found = settings.band_power(clip, FilterBank(np.eye(length // 2)))
    np.testing.assert_allclose(found, expected, atol=1e-5 * expected.max())
