"""The same call looks alike through another recorder, codec or editor."""

import numpy as np
import pytest
import soxr

import mlsp
from helpers import RATE, clip_of, song, tone
from mlsp.audio.front_ends.bands import Bands

BANDS, PLAIN = Bands(), Bands(range_db=0, skips_empty=False)


def burst(hz, amplitude, noise, seconds=2.0):
    samples = np.random.default_rng(0).normal(0, noise, round(seconds * RATE))
    samples[RATE // 2 : RATE // 2 + RATE // 5] += amplitude * tone(hz, 0.2) * np.hanning(RATE // 5)
    return samples


@pytest.mark.parametrize("range_db", [20, 32])
def test_a_clean_call_stands_range_db_above_the_floor(range_db):
    level = Bands(range_db=range_db).fine_level(clip_of(burst(4000, 1, 1e-5))).values
    assert level.max() == pytest.approx(np.log(2 + 10 ** (range_db / 10)), abs=0.02)


def test_the_cap_makes_two_quiet_recorders_alike():
    clips = [clip_of(burst(4000, 1, noise)) for noise in (1e-4, 1e-3)]
    assert np.abs(np.subtract(*(BANDS.level(clip).values for clip in clips))).max() < 0.05
    assert np.abs(np.subtract(*(PLAIN.level(clip).values for clip in clips))).max() > 3


def test_rumble_does_not_hide_a_faint_call():
    faint = burst(4000, 0.01, 0.002)
    gust = np.zeros(len(faint))
    gust[-RATE // 2 :] = 0.15 * tone(90, 0.5) * np.hanning(RATE // 2)
    high = BANDS.frequencies(RATE) > 3000
    calm, windy = (BANDS.level(clip_of(x)).values[high].max() for x in (faint, faint + gust))
    assert windy > 0.85 * calm


def test_a_loud_call_caps_only_its_own_neighbourhood():
    faint = burst(4000, 0.01, 0.002, seconds=30)
    loud = faint + burst(6000, 1, 0, seconds=30)[::-1]
    alone, beside = (BANDS.level(clip_of(x)).values[:, :200] for x in (faint, loud))
    np.testing.assert_allclose(beside, alone, atol=0.05)


@pytest.mark.parametrize("seconds", [0.25, 1, 3])
@pytest.mark.parametrize("is_before", [False, True])
def test_dither_is_masked_as_silence_is(seconds, is_before):
    call = song(["mid"], seconds=2)
    dither = np.random.default_rng(1).integers(-1, 2, round(seconds * RATE)) / 32768
    image = BANDS.power(clip_of(np.r_[dither, call] if is_before else np.r_[call, dither]))
    heard = image.seconds[image.is_sound] - (seconds if is_before else 0)
    assert 0 <= heard.min() < 0.12 and 1.88 < heard.max() <= 2


@pytest.mark.parametrize("seed", range(20))
def test_ordinary_audio_is_left_whole(seed):
    clip = clip_of(song(["low", "mid", "high"][: seed % 4], seed, seconds=1 + seed / 4))
    assert BANDS.power(clip).is_sound.all() and BANDS.highest_hz(clip) == np.inf


def test_a_call_in_the_lull_between_gusts_is_kept():
    samples = burst(4000, 0.3, 0.001, seconds=5)
    samples[2 * RATE :] += np.random.default_rng(1).normal(0, 0.02, 3 * RATE)
    image = BANDS.power(clip_of(samples))
    assert image.is_sound[(image.seconds > 0.54) & (image.seconds < 0.66)].all()


@pytest.mark.parametrize("lower_rate", [8_000, 12_000, 16_000])
def test_resampled_audio_ends_where_its_old_rate_did(lower_rate):
    upsampled = soxr.resample(soxr.resample(song(["low"]), RATE, lower_rate), lower_rate, RATE)
    assert 0.4 * lower_rate < BANDS.highest_hz(clip_of(upsampled)) < 0.5 * lower_rate
    assert PLAIN.highest_hz(clip_of(upsampled)) == np.inf


def test_the_top_of_an_insects_band_is_not_the_top_of_the_audio():
    noise = np.random.default_rng(0).normal(size=2 * RATE)
    hz = np.fft.rfftfreq(len(noise), 1 / RATE)
    buzzing = np.fft.irfft(np.fft.rfft(noise) * np.where((hz > 4000) & (hz < 6000), 50, 1))
    assert BANDS.highest_hz(clip_of(buzzing)) == np.inf


def test_a_background_that_lost_its_top_borrows_it_from_its_own_place():
    def place(bumps, seed, top_hz=RATE):
        noise = np.random.default_rng(seed).normal(size=2 * RATE)
        hz = np.fft.rfftfreq(len(noise), 1 / RATE)
        gains = 1 + sum(4 * np.exp(-(((hz - bump) / 300) ** 2)) for bump in bumps)
        return np.fft.irfft(np.fft.rfft(noise) * gains * (hz < top_hz)), RATE

    places = [(1000, 8000), (2500, 9000), (3500, 9800)]
    training = [place(bumps, seed) for seed, bumps in enumerate(places * 4)]
    for neighbours, is_restored in ((3, True), (0, False)):
        plugin = mlsp.make_plugin("background", neighbours=neighbours).fit(training)
        whole, cut = plugin.transform([place(places[1], 99), place(places[1], 99, 6000)])
        assert (np.abs(whole - cut).max() < 0.6) == is_restored


@pytest.mark.parametrize(
    ("period", "length", "is_white"), [(0.3, 0.09, True), (0.3, 0.2, True), (5, 1.5, False)]
)
def test_the_quiet_around_a_broad_rasp_is_not_padding(period, length, is_white):
    quiet, rasp = np.random.default_rng(0).normal(size=(2, 5 * RATE))
    quiet = quiet if is_white else np.convolve(quiet, np.ones(2), "same")
    is_rasping = (np.arange(5 * RATE) / RATE - 1) % period < length
    assert BANDS.power(clip_of(quiet + 30 * rasp * is_rasping)).is_sound.all()
