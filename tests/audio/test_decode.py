import struct

import numpy as np
import pytest

from helpers import RATE, clip_of, song, tone, write
from mlsp import Clip, MlspError
from mlsp.audio import decode
from mlsp.audio.clock import read_origin


def start_time(path):
    return read_origin(path).time


@pytest.mark.parametrize("rate", [8_000, 44_100, 384_000])
@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_every_depth_and_rate_gives_the_same_sound(tmp_path, rate, subtype):
    path = write(tmp_path / "A.WAV", 0.9 * tone(1000, 0.25, rate), rate, subtype)
    expected = 0.05 * np.sqrt(2) * tone(1000, 0.25, 16_000)
    np.testing.assert_allclose(Clip(path).at(16_000).samples()[99:-99], expected[99:-99], atol=2e-3)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".mp3", ".ogg"])
def test_a_window_equals_that_part_of_the_whole(tmp_path, suffix):
    path = write(tmp_path / f"a{suffix}", song(["low", "mid"], seconds=6))
    whole = Clip(path).raw()
    assert len(whole) == pytest.approx(6 * RATE, abs=1200)
    np.testing.assert_allclose(Clip(path, 3, 4).raw(), whole[3 * RATE : 4 * RATE], atol=1e-6)


@pytest.mark.parametrize("at", [36, None])
def test_metadata_before_or_after_the_samples(tmp_path, at):
    path = write(tmp_path / "a.wav", song([]))
    clean, raw = Clip(path).raw(), path.read_bytes()
    text = b"GUANO|Version:1.0\nTimestamp: 2024-05-06T07:08:09+02:00\n\0"
    body = raw[8:at] + b"guan" + struct.pack("<I", len(text)) + text + (raw[at:] if at else b"")
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    np.testing.assert_array_equal(Clip(path).raw(), clean)
    assert start_time(path).isoformat() == "2024-05-06T07:08:09+02:00"


@pytest.mark.parametrize("suffix", [".wav", ".flac"])
def test_a_header_that_promises_too_much(tmp_path, suffix):
    path = write(tmp_path / f"a{suffix}", song([], seconds=6))
    whole = Clip(path).raw()
    assert not decode.probe(path).fault
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert decode.probe(path).fault
    assert Clip(path).seconds == pytest.approx(3, abs=0.4)
    np.testing.assert_array_equal(Clip(path).raw(), whole[: decode.probe(path).frames])


@pytest.mark.parametrize(
    ("keep", "cause"), [(0, "is empty"), (20, "cannot be read as audio"), (44, "no samples")]
)
def test_unreadable_files_are_named(tmp_path, keep, cause):
    path = write(tmp_path / "bad.wav", song([]))
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(MlspError, match=rf"bad\.wav.*{cause}"):
        decode.probe(path)


def test_nan_samples_are_silence():
    sound = song(["low"])
    broken, zeroed = sound.copy(), sound.copy()
    broken[5:8], zeroed[5:8] = [np.nan, np.inf, -np.inf], 0
    np.testing.assert_array_equal(clip_of(broken).samples(), clip_of(zeroed).samples())


@pytest.mark.parametrize("gain", [1e-20, 0.01, 32768, 1e20])
def test_gain_and_offset_change_nothing(gain):
    sound = song(["low"])
    np.testing.assert_allclose(
        clip_of((sound + 0.2) * gain).samples(), clip_of(sound).samples(), atol=1e-5
    )


def test_clock_from_a_name(tmp_path):
    named = {"SM4_20190522_061500": "2019-05-22T06:15:00", "x_20191399_061500": None, "clip": None}
    for stem, expected in named.items():
        found = start_time(write(tmp_path / f"{stem}.wav", song([])))
        assert (found and found.isoformat()) == expected


def test_real_recorders(real):
    files = real / "field-files"
    assert start_time(files / "20210502_040000.WAV").isoformat() == "2021-05-02T04:00:00+00:00"
    assert start_time(files / "S4A03895_20190522_061500.wav").isoformat() == "2019-05-22T06:15:00"
    flac, mp3 = (Clip(files / f"21100_36_48.{kind}").samples() for kind in ("flac", "mp3"))
    assert np.corrcoef(flac, mp3)[0, 1] > 0.9
