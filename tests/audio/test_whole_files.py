"""Files as recorders, streams and failing cards leave them."""

import os
import struct

import numpy as np
import pytest
import soundfile

from helpers import RATE, song, tone, write, write_with_ffmpeg
from mlsp import Clip, MlspError
from mlsp.audio import decode
from mlsp.audio.channels import mix_channels

SOUND = song(["low", "mid"], seconds=20)


def whole(path):
    return decode.read(path, 0, decode.probe(path).frames)


def likeness(found, expected):
    """The best correlation within a codec's delay."""
    length = min(len(found), len(expected)) - 3000
    lag = np.correlate(found[:9000], expected[:6000]).argmax()
    return np.corrcoef(found[lag : lag + length], expected[:length])[0, 1]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "IMA_ADPCM"])
@pytest.mark.parametrize("stated", [0, 6 * 1024])
def test_a_wav_header_that_says_too_little(tmp_path, subtype, stated):
    path = write(tmp_path / "a.wav", SOUND, subtype=subtype)
    clean, content = whole(path).samples, bytearray(path.read_bytes())
    at = content.index(b"data") + 4
    content[4:8], content[at : at + 4] = struct.pack("<I", stated + 36), struct.pack("<I", stated)
    path.write_bytes(content)
    np.testing.assert_array_equal(whole(path).samples, clean)


@pytest.mark.skipif(os.name != "posix", reason="needs a sparse file")
def test_a_size_that_wrapped_past_4_gib(tmp_path):
    path = write(tmp_path / "a.wav", SOUND)
    content = path.read_bytes()
    with path.open("rb+") as file:
        file.seek(2**32 + 44)
        file.write(content[44:] + b"guan" + struct.pack("<I", 600) + bytes(600))
    assert decode.probe(path).frames == 2**31 + len(SOUND)
    end = decode.read(path, 2**31, 2**31 + len(SOUND)).samples[0]
    np.testing.assert_allclose(end, SOUND, atol=1e-4)


def test_an_mp3_with_no_length_frame(tmp_path, capfd):
    content = write(tmp_path / "a.mp3", SOUND).read_bytes()
    (tmp_path / "b.mp3").write_bytes(content[content.index(content[:2], 150) :])
    assert Clip(tmp_path / "a.mp3").seconds == 20
    assert Clip(tmp_path / "b.mp3").seconds == pytest.approx(20, abs=0.1)
    assert len(Clip(tmp_path / "b.mp3", 15, 16).raw()) == RATE
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("suffix", "between"),
    [
        (".mp3", b""),
        (".mp3", b"ID3\3\0\0\0\1\0\0" + np.random.default_rng(0).bytes(2**14)),
        (".ogg", b""),
    ],
    ids=["mp3", "mp3 with a picture", "ogg"],
)
def test_files_joined_end_to_end(tmp_path, suffix, between):
    parts = [write(tmp_path / f"{n}{suffix}", x) for n, x in enumerate([SOUND, tone(900, 5) / 2])]
    joined = tmp_path / f"joined{suffix}"
    joined.write_bytes(between.join(part.read_bytes() for part in parts))
    assert Clip(joined).seconds == pytest.approx(25, abs=0.25)
    assert whole(joined).lost == []
    assert np.abs(np.fft.rfft(Clip(joined, 22, 23).raw())).argmax() == 900


def test_an_ogg_file_joined_to_itself(tmp_path):
    path = write(tmp_path / "a.ogg", SOUND)
    path.write_bytes(path.read_bytes() * 2)
    assert Clip(path).seconds == pytest.approx(40, abs=0.25)
    assert np.std(Clip(path, 30, 35).raw()) > 0.005


@pytest.mark.parametrize("subtype", ["GSM610", "G721_32", "MS_ADPCM", "NMS_ADPCM_32", "ULAW"])
def test_codecs_inside_wav(tmp_path, subtype):
    path = write(tmp_path / "a.wav", SOUND[: 4 * RATE], subtype=subtype)
    with soundfile.SoundFile(path) as file:
        expected = file.read(3 * RATE, dtype="float32")[2 * RATE :]
    np.testing.assert_allclose(Clip(path, 2, 3).raw(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.m4a", "aac"), ("a.m4a", "alac"), ("a.wv", "wavpack"), ("a.oga", "flac"), ("a.wav", "mp3")],
)
def test_other_formats(tmp_path, name, codec):
    path = write_with_ffmpeg(tmp_path / name, SOUND, codec)
    samples = Clip(path).raw()
    assert len(samples) == pytest.approx(len(SOUND), abs=0.1 * RATE)
    assert likeness(samples, SOUND) > 0.7
    assert likeness(Clip(path, 12, 14).raw(), samples[12 * RATE :]) > 0.9


@pytest.mark.parametrize("suffix", [".flac", ".ogg", ".mp3"])
def test_damage_costs_only_itself(tmp_path, suffix, caplog, capfd):
    path = write(tmp_path / f"a{suffix}", SOUND)
    clean, content = whole(path).samples[0], bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 3000] = bytes(3000)
    path.write_bytes(content)
    samples, [(first, last)] = whole(path)
    assert 8 * RATE < first < last < 13 * RATE
    assert not samples[0, first:last].any()
    np.testing.assert_allclose(samples[0, : 8 * RATE], clean[: 8 * RATE], atol=1e-4)
    if suffix != ".mp3":  # There the gap's length is an estimate.
        np.testing.assert_allclose(
            samples[0, 14 * RATE : -RATE], clean[14 * RATE : -RATE], atol=1e-4
        )
    inside = decode.read(path, (first + last) // 2, 15 * RATE)
    assert inside.lost[0][1] == pytest.approx(last, abs=0.05 * RATE)
    Clip(path).raw()
    assert f"a{suffix}: damaged from {first / RATE:.2f} to" in caplog.text
    assert capfd.readouterr().err == ""


def test_a_triggered_recording_gets_its_pauses_back(tmp_path):
    sound = (SOUND[:5120] * 32767).astype(np.int16)
    marker = np.zeros(256, np.int16)
    marker[:32] = [1 if 1000 >> bit & 1 else -1 for bit in range(32)]
    stored = np.concatenate([sound[22:], marker, sound])  # The header takes 22 samples.
    expected = np.concatenate([sound[22:], np.zeros(256_000), sound]) / 32768
    path = write(tmp_path / "20230501_235500T.WAV", stored)
    np.testing.assert_array_equal(Clip(path).raw(), expected)
    for first, last in ((5000, 5200), (9000, 9100), (261_000, 261_300)):
        np.testing.assert_array_equal(
            decode.read(path, first, last).samples[0], expected[first:last]
        )
    assert decode.probe(write(tmp_path / "20230501_235500.WAV", stored)).frames == len(stored)


@pytest.mark.parametrize("delay", [0, 3, 6, 40])
@pytest.mark.parametrize("sign", [1, -1])
def test_microphones_cannot_cancel(delay, sign):
    sound = (tone(RATE / 12) + tone(RATE / 6)).astype(np.float32)
    mixed = mix_channels(np.array([sound, sign * np.roll(sound, delay)]), RATE)
    spectra = [np.abs(np.fft.rfft(x[1200:-1200][:12_000]))[[1000, 2000]] for x in (mixed, sound)]
    np.testing.assert_allclose(*spectra, rtol=0.01)


def test_a_sound_on_one_channel_is_kept_at_half_its_power():
    left, right = tone(1000).astype(np.float32), tone(5000).astype(np.float32)
    spectrum = np.abs(np.fft.rfft(mix_channels(np.array([left, right]), RATE))) * 2 / RATE
    assert spectrum[[1000, 5000]] == pytest.approx([0.5**0.5] * 2, rel=0.1)
    np.testing.assert_array_equal(mix_channels(np.array([0 * left, left]), RATE), left)


def test_the_end_of_a_real_ogg_file(real):
    path = real / "british/audio/XC101371.ogg"
    expected = soundfile.read(path, dtype="float32")[0]
    for back in (3_000, 30_000, 300_000):
        found = decode.read(path, len(expected) - back, len(expected) - back + 2_000).samples[0]
        np.testing.assert_allclose(found, expected[-back:][:2_000], atol=1e-6)


def test_a_playlist_opens_nothing(tmp_path):
    write(tmp_path / "b.wav", SOUND)
    (tmp_path / "a.m4a").write_text("ffconcat version 1.0\nfile b.wav\n")
    with pytest.raises(MlspError, match="cannot be read as audio"):
        decode.probe(tmp_path / "a.m4a")


def test_real_mp3s_are_read_without_chatter(real, capfd):
    path = real / "soundscapes/SSW50.mp3"
    part = Clip(path, 300, 305).raw()
    assert capfd.readouterr().err == ""
    expected, rate = soundfile.read(path, dtype="float32")
    np.testing.assert_allclose(part, expected[300 * rate : 305 * rate], atol=1e-4)
