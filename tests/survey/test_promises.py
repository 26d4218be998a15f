"""Training promises only what the data can show."""

import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import mlsp
from helpers import RATE, song, write
from mlsp.plugin.training import Training
from mlsp.scoring.intervals import wilson
from mlsp.scoring.thresholds import choose_thresholds
from mlsp.survey.hearing import lowest_signs


def species_folders(root, **birds):
    for number, (folder, names) in enumerate(birds.items()):
        for clip in range(10):
            write(root / f"{folder}/{clip}.wav", song(names, [number, clip]))
    return root


@pytest.mark.parametrize(("hits", "count"), [(0, 5), (7, 7), (30, 41)])
def test_wilsons_interval(hits, count):
    expected = binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson(np.array(hits), np.array(count)) == pytest.approx(tuple(expected), abs=1e-4)


def test_scores_that_say_nothing_do_not_flood_a_scan():
    random = np.random.default_rng(0)
    truth, scores = random.random((2000, 3)) < 0.05, random.random((2000, 3))
    assert (scores >= choose_thresholds(truth, scores)).mean() < 0.2


def test_no_negatives(tmp_path, cli):
    species_folders(tmp_path, low=["low"])
    (tmp_path / "labels.csv").write_text(
        "file,labels\n" + "".join(f"low/{n}.wav,low\n" for n in range(10))
    )
    assert "no negatives for low" in cli("check", tmp_path).out
    outcome = cli("train", tmp_path, "-o", tmp_path / "m")
    assert (outcome.status, "no negatives for low" in outcome.err) == (1, True)


def test_a_species_in_every_clip_is_never_reported(tmp_path):
    trained = mlsp.train(species_folders(tmp_path, **{"low": ["low"], "low,mid": ["low", "mid"]}))
    result = mlsp.scan(trained, tmp_path)
    assert set(result.detections["species"]) == {"mid"}
    assert result.occupancy().query("species == 'low'")["detected"].isna().all()


def test_no_background_no_precision(tmp_path, cli):
    species_folders(tmp_path, low=["low"], mid=["mid"])
    for clip in range(5):
        write(tmp_path / f"background/{clip}.wav", np.zeros(RATE + clip))
    assert "no background clips" in cli("check", tmp_path).out
    outcome = cli("train", tmp_path, "-o", tmp_path / "m")
    assert "no background clips" in outcome.err
    assert "precision" not in outcome.out
    assert "recall 1.00 (0.84 to 1.00)" in outcome.out


def test_the_new_site_figure_comes_unasked(tmp_path):
    """Each site's bird sings in its own way, so nothing carries over to another."""
    rows = []
    for number, (site, sung) in enumerate({"A": "low", "B": "mid", "C": "high"}.items()):
        for clip in range(14):
            write(tmp_path / f"{site}{clip}.wav", song([sung] * (clip % 2), [number, clip]))
            rows.append((f"{site}{clip}.wav", "Wren" * (clip % 2), site))
    pd.DataFrame(rows, columns=["file", "labels", "site"]).to_csv(tmp_path / "labels.csv")
    usual, by_site = (
        mlsp.train(tmp_path, features="templates", group_by=g) for g in ("group", "site")
    )
    assert usual.scores["new_site_recall"] < usual.scores["recall_low"] < usual.scores["recall"]
    assert by_site.scores["recall"] == usual.scores["new_site_recall"]
    assert by_site.species["threshold"].equals(usual.species["threshold"])


def test_thresholds_hold_when_species_occur_in_one_file_each(real, tmp_path):
    folder = shutil.copytree(real / "soundscapes", tmp_path / "d", copy_function=shutil.copyfile)
    labels = pd.read_csv(folder / "labels.csv")
    labels[labels["file"] != "SSW50.mp3"].to_csv(folder / "labels.csv", index=False)
    trained = mlsp.train(folder)
    assert mlsp.scan(trained, folder / "SSW50.mp3").rows < 20
    assert mlsp.evaluate(trained, folder).at_thresholds["recall"].mean() > 0.8


@pytest.mark.parametrize(
    ("rate", "pitches"), [(192_000, (45_000, 80_000)), (48_000, (22_000, 23_000)), (RATE, (25, 40))]
)
def test_sound_outside_the_band_is_refused(tmp_path, rate, pitches):
    random = np.random.default_rng(0)
    for name, hz in zip(("first", "second", "noise"), (*pitches, 0), strict=True):
        length = rate // (200 if rate > RATE else 2)
        call = 0.05 * np.hanning(length) * np.sin(2 * np.pi * hz * np.arange(length) / rate)
        for clip in range(8):
            samples = random.normal(0, 0.003, 2 * rate)
            samples[rate : rate + length] += call
            write(tmp_path / f"{name}/{clip}.wav", samples, rate)
    with pytest.raises(mlsp.MlspError, match=r"hears from 100 Hz to \d+ kHz.*second \(near"):
        mlsp.train(tmp_path, folds=2)


def test_lowest_hz_on_real_birds(real):
    dataset = mlsp.load_dataset(real / "nips4b")
    lowest = pd.Series(lowest_signs(Training.of(dataset), 44_100).plainly_high(), dataset.species)
    assert lowest[["Colpal_song", "Strdec_song", "Corcor_call", "Phycol_call"]].isna().all()
    assert lowest["Tetpyg_song"] > 11_000 > lowest["Aegcau_call"] > 5_000


def test_a_codec_s_edge_in_other_clips_does_not_make_a_bird_high(tmp_path):
    """Only the bird's clips reach the top band, and its song is too faint to show."""
    for clip in range(12):
        write(tmp_path / f"Wren/{clip}.wav", song([], [0, clip]))
        spectrum = np.fft.rfft(song([], [1, clip]))
        spectrum[len(spectrum) * 7 // 11 :] = 0
        write(tmp_path / f"background/{clip}.wav", np.fft.irfft(spectrum))
    signs = lowest_signs(Training.of(mlsp.load_dataset(tmp_path)), RATE)
    assert np.isnan(signs.plainly_high()).all()
