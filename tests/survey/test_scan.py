import re

import numpy as np
import pandas as pd
import pytest
import soxr

import mlsp
from helpers import RATE, song, write
from mlsp.audio.windows import Tiling
from mlsp.data.dataset import Item
from mlsp.data.formats.audacity import Audacity

SEQUENCE = [["low"], [], ["mid", "high"], ["high"]]


def long_song(repeats=1):
    return np.concatenate([song(names, 500 + n) for n, names in enumerate(SEQUENCE * repeats)])


def test_it_finds_who_sang_when(model, tmp_path, cli):
    write(tmp_path / "season/Ridge/Data/SM4_20240501_235957.wav", long_song())
    options = "--occupancy", tmp_path / "days.csv"
    assert cli("scan", model, tmp_path / "season", "-o", tmp_path / "out.csv", *options).status == 0
    found = pd.read_csv(tmp_path / "out.csv")
    assert list(found) == ["file", "start", "end", "species", "score", "site", "time"]
    assert found[["start", "species"]].to_numpy().tolist() == [
        [0, "low"],
        [3, "high"],
        [3, "mid"],
        [4.5, "high"],
    ]
    assert (found["site"][0], found["time"][3]) == ("Ridge", "2024-05-02T00:00:01.500")
    days = pd.read_csv(tmp_path / "days.csv").set_index(["date", "species"])
    assert days.loc["2024-05-01"]["detected"].to_dict() == {"high": 0, "low": 1, "mid": 0}
    assert list(days.loc[("2024-05-02", "high")]) == ["Ridge", 1, 2, 3]
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "days.csv",
        "out.csv",
        "out.record.json",
        "season",
    ]


@pytest.mark.parametrize(("suffix", "rate"), [(".wav", RATE), (".flac", 48_000), (".mp3", 44_100)])
def test_a_window_scores_as_the_same_audio_cut_out(model, tmp_path, suffix, rate):
    path = write(tmp_path / f"a{suffix}", soxr.resample(long_song(5), RATE, rate)[:-777], rate)
    result = mlsp.scan(model, path, hop=0.37, min_score=0)
    scores = result.detections.pivot(index=["start", "end"], columns="species", values="score")
    assert scores.index[-1][1] == pytest.approx(mlsp.Clip(path).seconds, abs=1e-6)
    assert result.occupancy()["effort_seconds"][0] == pytest.approx(
        mlsp.Clip(path).seconds, abs=1e-3
    )
    whole, chosen = mlsp.Clip(path).raw(), scores.iloc[[0, 63, 64, -1]]
    cuts = [whole[round(start * rate) : round(end * rate)] for start, end in chosen.index]
    clips = [
        Item(str(n), mlsp.Clip(write(tmp_path / f"{n}.wav", cut, rate, "FLOAT")))
        for n, cut in enumerate(cuts)
    ]
    np.testing.assert_allclose(chosen, mlsp.load_model(model).pipeline.predict(clips), atol=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_windows_cover_the_file_and_never_drift(seed):
    random = np.random.default_rng(seed)
    window, frames = random.uniform(0.5, 10), int(10 ** random.uniform(0, 9))
    tiling = Tiling(frames, RATE, window, window * random.choice([0.3, 1]))
    starts, ends = tiling.spans(0, tiling.windows)
    assert np.abs(starts - np.arange(len(starts)) * tiling.hop * RATE).max() <= 0.5001
    assert ends[-1] == frames > starts[-1]
    assert (ends[:-1] < frames).all()
    assert min(frames, tiling.length / 4) <= ends[-1] - starts[-1] < 1.25 * tiling.length + 1


def test_channels(model, tmp_path):
    path = write(tmp_path / "a.wav", np.column_stack([song(["low"], 600), song(["mid"], 601)]))
    found = [list(mlsp.scan(model, path, channel=c).detections["species"]) for c in (1, 2, None)]
    assert found == [["low"], ["mid"], ["low", "mid"]]


def test_a_lower_rate_is_scanned_on_its_band_with_a_warning(model, tmp_path, caplog):
    path = write(tmp_path / "a.wav", soxr.resample(long_song(), RATE, 12_000), 12_000)
    assert {"low", "mid"} <= set(mlsp.scan(model, path).detections["species"])
    assert "It cannot hear: high." in caplog.text
    extractor = mlsp.load_model(model).pipeline.extractor_
    inputs = extractor.transform([Item("a", mlsp.Clip(path))])
    for name, found in inputs.only(["templates", "texture"]).sets.items():
        above = extractor.plugins_[name].column_hz(RATE) > 6_000
        np.testing.assert_array_equal(found.values[0, above], extractor.medians_[name][above])
        assert above.any()


@pytest.mark.parametrize(
    ("place", "options", "site"),
    [
        ("North/20240501/20240501_060000.WAV", {}, "North"),
        ("data/SM4_20240501_060000.wav", {}, "SM4"),
        ("North/SM4__0__20240501_060000.wav", {"site_from": "name"}, "SM4"),
        ("North/s1_morning.wav", {}, "S1"),
        ("North/s1_morning.wav", {"site_from": "folder"}, "North"),
        ("North/s1_morning.wav", {"site": "Given"}, "Given"),
    ],
)
def test_sites(model, tmp_path, place, options, site):
    write(tmp_path / place, song([]))
    assert list(mlsp.scan(model, tmp_path, **options).files["site"]) == [site]


@pytest.mark.parametrize(
    ("form", "output"), [("raven", "."), ("raven", "all.txt"), ("audacity", ".")]
)
def test_corrected_tables_go_back_in_as_labels(model, tmp_path, cli, form, output):
    write(tmp_path / "a.wav", long_song())
    write(tmp_path / "b.wav", long_song(2))
    command = "scan", model, tmp_path, "-o", tmp_path / output, "--format", form
    assert cli(*command).status == 0
    if output == "all.txt":  # Raven counts time on across files, and a.wav lasts 6 s.
        rows = pd.read_csv(tmp_path / output, sep="\t").query("`Begin File` == 'b.wav'")
        assert set(rows["Begin Time (s)"] - rows["File Offset (s)"]) == {6}
    for table in tmp_path.glob("*.txt"):
        table.write_text(table.read_text().replace("\tlow", "\tOwl"))
    assert re.search("may hold corrections|Kept 2 tables", cli(*command, "--force").err)
    labels = mlsp.load_dataset(tmp_path, window=1.5).labels
    assert list(labels["Owl"]) == [True, False, False, False] * 3
    assert list(labels["high"]) == [False, False, True, True] * 3
    scored = cli("evaluate", model, tmp_path, "--json")
    rates = {
        row["species"]: (row["precision"], row["recall"]) for row in scored.json()["per_species"]
    }
    assert rates == {"high": (1, 1), "low": (0, None), "mid": (1, 1)}
    assert "does not know these species, which are left out: Owl" in scored.err
    assert cli("train", tmp_path, "--window", 1.5, "-o", tmp_path / "next.mlsp").status == 0


def test_a_scan_that_stopped_between_tables_resumes(model, tmp_path, monkeypatch):
    for name in "ab":
        write(tmp_path / f"audio/{name}.wav", long_song())
    arguments = model, tmp_path / "audio", tmp_path / "tables"
    original = Audacity.mark_unchecked

    def stop_at_the_second(form, partial, path):
        if path.name.startswith("b"):
            raise KeyboardInterrupt
        original(form, partial, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Audacity, "mark_unchecked", stop_at_the_second)
        mlsp.scan(*arguments, format="audacity")
    assert mlsp.scan(*arguments, format="audacity").rows == 8
    assert sorted(path.name for path in (tmp_path / "tables").glob("[!.]*")) == ["a.txt", "b.txt"]


def test_unreadable_files_are_named_and_the_rest_finish(model, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "=good.wav", long_song())
    (tmp_path / "bad.wav").write_text("not audio")
    (tmp_path / "._good.wav").write_text("resource fork")
    content = write(tmp_path / "hole.flac", long_song(40)).read_bytes()
    (tmp_path / "hole.flac").write_bytes(content[:3_000_000] + bytes(50_000) + content[3_050_000:])
    outcome = cli("scan", model, ".", "missing.wav", "-o", "out.csv")
    assert outcome.status == 3
    assert [name in outcome.out for name in ("bad.wav", "hole.flac", "missing.wav", "._good")] == [
        True,
        True,
        True,
        False,
    ]
    assert set(pd.read_csv("out.csv")["file"]) == {"'=good.wav", "hole.flac"}


def test_evaluating_on_none_of_the_models_species_is_refused(model, tmp_path):
    for name in ("Owl", "Crow"):
        write(tmp_path / name / "a.wav", song(["low"], len(name)))
    with pytest.raises(mlsp.MlspError, match=r"knows none of Crow, Owl\. Its species are high"):
        mlsp.evaluate(model, tmp_path)
