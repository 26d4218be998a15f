import datetime
import sqlite3
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.signal
import soundfile
from scipy.special import expit

import mlsp
from helpers import song
from mlsp.networks import network
from mlsp.networks.birdnet import CutBirdnet
from mlsp.networks.ranges import week_of
from mlsp.networks.real_spectrogram import RealSpectrogram

RATE = 48_000
ROBIN, CARDINAL, CUCKOO = "Erithacus rubecula", "Cardinalis cardinalis", "Cuculus canorus"


@pytest.fixture
def dawn(tmp_path):
    path = tmp_path / "north/20240115_060000.wav"
    path.parent.mkdir()
    soundfile.write(path, song(["low", "mid"], seconds=7, rate=RATE), RATE)
    return path


@pytest.fixture
def heard(monkeypatch, empty_cache):
    """A list that gets an entry for each window that the network is run on."""
    windows, image = [], CutBirdnet._image
    monkeypatch.setattr(CutBirdnet, "_image", lambda *given: windows.append(0) or image(*given))
    monkeypatch.setattr(network, "_RECENT_WINDOWS", 1)
    monkeypatch.setattr(network, "_open", {})
    return windows


def sought(birdnet, path, **options):
    return set(mlsp.scan(birdnet, path, min_score=0, **options).detections["species"])


def test_the_spectrogram_is_numpys():
    random = np.random.default_rng(0)
    samples, taper, gains = (random.random(size, np.float32) for size in (5000, 256, (6, 129)))
    gains[:, 100:] = gains[2] = 0
    frames = np.lib.stride_tricks.sliding_window_view(samples, 256)[::100] * taper
    expected = (gains @ np.fft.rfft(frames.astype(float)).real.T) ** 2
    found = RealSpectrogram(100, taper, gains).squares(samples, len(frames))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-30)


def test_a_scans_scores_are_the_stock_networks(birdnet, tmp_path):
    import peers

    narrow = scipy.signal.resample_poly(song(["low"], seconds=3, rate=12_000), 4, 1)
    tone = np.sin(np.arange(3 * RATE) / 3) / 2
    samples = np.r_[song(["mid"], seconds=3, rate=RATE), narrow, tone, narrow[:RATE]].astype("f4")
    soundfile.write(tmp_path / "a.wav", samples, RATE, "FLOAT")
    stock, windows = peers.interpreter(1), np.pad(samples, (0, 2 * RATE)).reshape(4, -1)
    logits = np.array([peers.run(stock, window) for window in windows])
    found = mlsp.scan(birdnet, tmp_path / "a.wav", min_score=0).detections
    np.testing.assert_allclose(found["score"], expit(logits).ravel(), atol=6e-4)
    ours = mlsp.load_model(birdnet).classifier.network().logits(list(windows), is_lasting=False)
    np.testing.assert_allclose(ours, logits, atol=2e-3)


def test_a_window_is_embedded_once_for_any_model(birdnet, plain, heard, dawn, empty_cache):
    store = empty_cache.parent / "windows"
    model = mlsp.train(plain, features="embedding", weights=birdnet)
    in_training = len(heard)
    other = mlsp.train(plain, features="embedding", model="knn", weights=birdnet)
    assert len(heard) == in_training > 0
    first = mlsp.scan(model, dawn, store=store, min_score=0).detections
    in_scan = len(heard)
    assert not mlsp.scan(other, dawn, store=store, min_score=0).detections.equals(first)
    assert len(heard) == in_scan > in_training


def test_workers_embeddings_reach_the_store_and_damage_costs_only_time(
    birdnet, heard, dawn, tmp_path
):
    store = tmp_path / "store"

    def scores():
        for path in store.glob("*.sqlite"):
            if not path.name.startswith("embeddings"):
                path.unlink()
        return mlsp.scan(birdnet, dawn, store=store, min_score=0).detections

    first = mlsp.scan(birdnet, dawn, store=store, min_score=0, processes=True, jobs=1).detections
    assert scores().equals(first) and not heard
    (path,) = store.glob("embeddings-*")
    with sqlite3.connect(path) as database:
        database.execute("UPDATE embeddings SET vector = zeroblob(4100) WHERE rowid = 1")
    database.close()
    assert scores().equals(first) and len(heard) == 1
    path.write_bytes(b"not a database" * 100)
    assert scores().equals(first) and len(heard) > 2


def test_weeks_are_the_makers():
    days = [(1, 1), (1, 8), (5, 15), (5, 21), (5, 31), (12, 31)]
    assert [week_of(datetime.date(2024, *day)) for day in days] == [1, 2, 19, 19, 20, 48]


def test_the_range_model_follows_place_and_date(birdnet, dawn):
    england = {"latitude": 52, "longitude": -1}
    in_january = sought(birdnet, dawn, **england)
    assert ROBIN in in_january and not {CARDINAL, CUCKOO} & in_january
    assert CUCKOO in sought(birdnet, dawn, date="15 May 2024", **england)
    (dawn.parent / "deployments.csv").write_text("site,folder,lat,lon\nOhio,north,40,-83")
    in_ohio = sought(birdnet, dawn.parent)
    assert CARDINAL in in_ohio and ROBIN not in in_ohio
    assert sought(birdnet, dawn.parent, species=[ROBIN]) == {ROBIN}
    assert len(sought(birdnet, dawn.parent, min_occurrence=0)) == 6522
    with pytest.raises(mlsp.MlspError, match="needs a position"):
        mlsp.scan(birdnet, dawn, date="2024-05-01")


def test_out_of_season_is_not_surveyed(birdnet, dawn):
    dawn.with_name("20240515_060000.wav").write_bytes(dawn.read_bytes())
    found = mlsp.scan(birdnet, dawn.parent, species=[CUCKOO], latitude=52, longitude=-1)
    days = found.occupancy()
    assert list(days["effort_seconds"]) == [0, 7] and list(days["detected"].isna()) == [True, False]
    assert list(days["common_name"]) == ["Common Cuckoo"] * 2


@pytest.mark.parametrize(
    "text",
    [
        "Erithacus rubecula_Rotkehlchen\nCuculus canorus_Kuckuck\nTurdus nemo_Nichts\n",
        "1. Robin (Erithacus rubecula)\nWren - Cuculus canorus canorus\nTurdus nemo\n",
        "Erithacus rubecula, Common Cuckoo, Turdus nemo",
        "Black Vulture,Erithacus rubecula\nCommon Cuckoo,\nTurdus nemo,\n",
        "My list\n\nSpecies;Count\neuropean robin;3\nCOMMON CUCKOO;1\nTurdus nemo;2\n",
    ],
)
def test_a_species_list_narrows_a_scan(birdnet, dawn, tmp_path, caplog, text):
    (tmp_path / "list.txt").write_text(text)
    assert sought(birdnet, dawn, species=tmp_path / "list.txt") == {ROBIN, CUCKOO}
    assert "1 name that the model does not know, so cannot find: Turdus nemo" in caplog.text


def test_an_unknown_name_is_offered_the_networks(birdnet, dawn):
    with pytest.raises(mlsp.MlspError, match=r"blue tit \(perhaps .*Eurasian Blue Tit"):
        mlsp.scan(birdnet, dawn, species=["blue tit"])


def test_at_a_very_low_rate_nothing_is_ruled_out(birdnet, tmp_path):
    soundfile.write(tmp_path / "a.wav", song(["low"], seconds=3, rate=8000), 8000)
    best = mlsp.load_model(birdnet).predict(tmp_path / "a.wav").iloc[0].nlargest(1)
    listed = [best.index[0], "Regulus regulus"]
    found = mlsp.scan(birdnet, tmp_path / "a.wav", species=listed, min_score=0.99 * best.iloc[0])
    detected = found.occupancy().set_index("species")["detected"]
    assert detected[listed[0]] == 1 and detected[listed[1]] is pd.NA


def test_two_names_of_one_bird_are_refused_and_common_names_are_learnt(birdnet, plain):
    dataset = mlsp.load_dataset(plain)

    def named(*names):
        return replace(dataset, labels=dataset.labels.set_axis(names, axis=1))

    with pytest.raises(mlsp.MlspError, match="two names of one species"):
        mlsp.evaluate(birdnet, named(ROBIN, "European robin", "other bird"))
    kinds = named(f"{ROBIN}_song", f"{ROBIN}_call", "other bird")
    assert mlsp.evaluate(birdnet, kinds).predictions.shape[1] == 2
    model = mlsp.train(named(ROBIN, CUCKOO, "mine"), features="network-scores", weights=birdnet)
    assert list(model.species["name"]) == ["European Robin", "Common Cuckoo", ""]


def test_a_list_narrows_a_trained_model_too(model, plain):
    assert sought(model, plain / "audio/clip00.wav", species=["LOW"]) == {"low"}
    with pytest.raises(mlsp.MlspError, match="itself has a range model"):
        mlsp.scan(model, plain, latitude=0, longitude=0)


def test_silence_scores_nothing_and_still_gets_a_report(birdnet, cli, tmp_path):
    soundfile.write(quiet := tmp_path / "quiet.wav", np.zeros(3 * RATE), RATE)
    assert not mlsp.load_model(birdnet).predict(quiet).to_numpy().any()
    pages = ["--report", tmp_path / "a.html", "--occupancy", tmp_path / "days.csv"]
    assert (
        cli("scan", birdnet, quiet, "-o", tmp_path / "a.csv", *pages, "--json").json()["rows"] == 0
    )


def test_species_are_matched_by_name(birdnet, own_plain, caplog):
    table = pd.DataFrame({"code": ["low", "mid", "high"], "name": ["", "Common Cuckoo", "Nobody"]})
    table.assign(Scientific_Name=[f"{ROBIN} melophilus", "", "Turdus nemo"]).to_csv(
        own_plain / "species.csv"
    )
    dataset = mlsp.load_dataset(own_plain)
    result = mlsp.evaluate(birdnet, dataset)
    own = mlsp.load_model(birdnet).predict(dataset.labelled[:3])[[ROBIN, CUCKOO]]
    assert list(result.predictions.columns) == ["low", "mid"] and "left out: high" in caplog.text
    np.testing.assert_allclose(result.predictions[:3], own, rtol=1e-5)
    features = mlsp.feature_matrix(dataset, features="network-scores", weights=birdnet)
    assert list((features != 0).all()) == [True, True, False]


def test_real_birds_are_named_with_no_training(birdnet, real, cli, tmp_path):
    labels = pd.read_csv(real / "british/labels.csv").head(4)
    files = [real / "british" / name for name in labels["file"]]
    report = tmp_path / "found.html"
    assert cli("scan", birdnet, *files, "-o", tmp_path / "a.csv", "--report", report).status == 0
    found = pd.read_csv(tmp_path / "a.csv")
    commonest = found.groupby("file")["species"].agg(lambda names: names.mode()[0])
    assert list(commonest[list(map(str, files))]) == list(labels["labels"].str.replace("_", " "))
    assert "Long-tailed Tit (Aegithalos caudatus)" in report.read_text("utf-8")
