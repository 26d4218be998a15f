"""Sites, clocks, and what counts as having listened."""

import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import mlsp
from helpers import RATE, song, tape, write
from mlsp.audio.clock import read_origin, recorder_prefix


def moth(path, stamp, seed=0, serial="247AA5075E06337D"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1, format="WAV") as file:
        file.comment = f"Recorded at {stamp} by AudioMoth {serial} at medium gain"
        file.write(tape([["low"], []], seed))
    return path


def effort(result):
    days = result.occupancy().query("species == 'low'")
    return days.set_index(["site", "date"])["effort_seconds"].to_dict()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2023-05-02_04-10-00", "2023-05-02T04:10:00"),
        ("SM3_0+1_20230502$041000", "2023-05-02T04:10:00"),
        ("00012345_000123_20230502_041000", "2023-05-02T04:10:00"),
        ("12345678_20230502_041000", "2023-05-02T04:10:00"),
        ("20230502_041000-0500", "2023-05-02T04:10:00"),
        ("2023-05-02/041000", "2023-05-02T04:10:00"),
        ("SwiftOne_20230502_041000_-0400", "2023-05-02T04:10:00-04:00"),
        ("20230502T041000Z", "2023-05-02T04:10:00+00:00"),
        ("S20230502T041000.5+1000_E20230502T041500.0+1000", "2023-05-02T04:10:00.500000+10:00"),
        ("64508D18", "2023-05-02T04:10:00+00:00"),
        ("W 2023-05-02 04.10.00 PM", "2023-05-02T16:10:00"),
        ("2023-05-02-birdnet-04:10:00", "2023-05-02T04:10:00"),
        ("N_20230502_041000(+1000)", "2023-05-02T04:10:00+10:00"),
        ("XC201399999999", None),
    ],
)
def test_clocks_in_names(tmp_path, name, expected):
    origin = read_origin(write(tmp_path / f"{name}.WAV", song([])))
    assert (origin.time and origin.time.isoformat(), origin.impossible_time) == (expected, "")


@pytest.mark.parametrize(
    "name",
    [
        "Fen_20230502041000",
        "Fen 2023-05-02 04.10.00",
        "Fen__0__20230502_041000",
        "Fen_0+1_20230502$041000",
    ],
)
def test_the_recorder_in_a_name(tmp_path, name):
    assert recorder_prefix(tmp_path / f"{name}.wav") == "Fen"


def test_a_half_hour_offset(tmp_path):
    origin = read_origin(moth(tmp_path / "a.WAV", "04:10:00 02/05/2023 (UTC-3:30)"))
    assert origin.time.isoformat() == "2023-05-02T04:10:00-03:30"


def test_folder_trees(model, tmp_path):
    sites = {
        "Ridge/20191125_AAO": "Ridge",
        "Creek/2023/05/01": "Creek",
        "2023/May/Creek/SD2/Data": "Creek",
        "ridge_2023-05-01": "Ridge",
        "Ridge/visit 2": "Ridge",
        "Bog/1": "Bog/1",
        "Bog/North": "Bog/North",
        "Fen/North/STEREO/FOLDER01": "Fen/North",
        "1001": "1001",
        "2001": "2001",
    }
    for seed, folder in enumerate(sites):
        write(tmp_path / folder / "20230501_050000.wav", song([], seed))
    files = mlsp.scan(model, tmp_path).files
    found = {
        file.removeprefix(f"{tmp_path}/")[:-20]: site
        for file, site in files[["file", "site"]].values
    }
    assert found == sites


def test_days_are_local(model, tmp_path, caplog):
    moth(tmp_path / "Ridge/a.WAV", "03:59:59 02/05/2023 (UTC)")
    assert effort(mlsp.scan(model, tmp_path)) == {("Ridge", "2023-05-02"): 3}
    assert "Times and days are in UTC" in caplog.text
    result = mlsp.scan(model, tmp_path, timezone="america/new york", hop=0.5, min_score=0)
    assert effort(result) == {("Ridge", "2023-05-01"): 1, ("Ridge", "2023-05-02"): 2}
    assert result.detections["time"][0] == "2023-05-01T23:59:59.000-04:00"


@pytest.mark.parametrize(
    "dates",
    [
        ("2023-05-01", "2023-05-14", "2023-05-16 12:00", "2023-05-30"),
        ("01/05/2023", "14/05/2023", "16/05/2023 12:00", "30/05/2023"),
        ("5/1/2023", "5/14/2023", "5/16/2023 12:00", "5/30/2023"),
    ],
)
def test_a_deployment_table(model, tmp_path, dates, caplog):
    for seed, day in enumerate((15, 16, 20)):  # Each at 23:00 on the day before, in Oregon.
        moth(tmp_path / f"card/{day}.WAV", f"06:00:00 {day}/05/2023 (UTC)", seed)
    write(tmp_path / "other/20230502_030000.wav", song([], 9))
    (tmp_path / "deployments.csv").write_text(
        "Spring\n\nRecorder;Folder;Site;Lat;Lon;Time zone;Clock;Start;End\n"
        "247aa5075e06337d;;Ridge;44,212;-122,25;America/Los_Angeles;;{};{}\n"
        "247AA5075E06337D;;Creek;44,5;-122,5;UTC-7;;{};{}\n;other;Bog;;;-7;UTC;;\n".format(*dates)
    )
    result = mlsp.scan(model, tmp_path)
    assert effort(result) == {
        ("Bog", "2023-05-01"): 1.5,
        ("Creek", "2023-05-19"): 3,
        ("Ridge", "2023-05-14"): 3,
    }
    assert list(result.occupancy().iloc[-1][["latitude", "longitude"]]) == [44.212, -122.25]
    assert "outside the dates of their deployment" in caplog.text


def test_a_deployment_table_in_other_words(model, tmp_path, caplog):
    for seed, clock in enumerate(("041000", "115959", "130000")):
        write(tmp_path / f"SM1_20230501_{clock}.wav", song([], seed))
    (tmp_path / "deployments.csv").write_text(
        "Recorder ID,Plot,Latitude (dd),Longitude (dd),"
        "Date deployed,Start time,Date retrieved,End time,By\n"
        "SM1,Ridge,44.2 N,122.5 W,2023-05-01,06:00,2023-05-01,12:00,Ann\n"
        "SM1,Creek,44.3,-122.4,2023-05-01,12:00,NA,,Ann\n"
    )
    result = mlsp.scan(model, tmp_path)
    assert effort(result) == {("Creek", "2023-05-01"): 1.5, ("Ridge", "2023-05-01"): 1.5}
    assert result.occupancy()["longitude"].min() == -122.5
    assert "columns are not used: By." in caplog.text


def test_at_a_very_low_rate_a_species_needs_a_sign_in_the_band(model):
    trained = mlsp.load_model(model)
    assert list(trained.species["species"]) == ["high", "low", "mid"]
    assert list(trained.can_find(6_000)) == [False, True, False]
    assert not trained.can_find(2_000).any()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,Ridge,Europe/Pariss,", "line 2: 'Europe/Pariss' is not a time zone. Did you mean"),
        ("a,Ridge,,03/05/2023", "line 2: '03/05/2023' could have its day or its month first"),
        ("a,Ridge,,\na,Creek,,", "line 2 and line 3 put .* at two sites"),
    ],
)
def test_doubtful_deployments(model, tmp_path, row, cause):
    write(tmp_path / "a/x.wav", song([]))
    (tmp_path / "d.csv").write_text(f"folder,site,timezone,start\n{row}\n")
    with pytest.raises(mlsp.MlspError, match=cause):
        mlsp.scan(model, tmp_path, deployments=tmp_path / "d.csv")


def test_what_is_not_effort(model, tmp_path):
    sound = tape([["low"], []])
    first = write(tmp_path / "Ridge/20230501_050000.wav", sound)
    shutil.copytree(first.parent, tmp_path / "backup/Ridge")
    write(tmp_path / "Ridge/renamed.flac", soundfile.read(first)[0])
    write(tmp_path / "Ridge/20230501_050000.mp3", sound)
    write(tmp_path / "Ridge/SD2/20230501_050000.wav", sound[: len(sound) // 2])
    write(tmp_path / "Ridge/20230502_050000.wav", np.append(song([], 1), np.zeros(2 * RATE)))
    write(tmp_path / "Ridge/20230503_050000.wav", np.zeros(3 * RATE))
    for seed, stamp in enumerate(
        ("19700101_000000", "20000101_000500", "21060207_062815", "20231399_050000")
    ):
        write(tmp_path / f"Ridge/{stamp}.wav", song(["low"], seed))
    result = mlsp.scan(model, tmp_path)
    days = result.occupancy().query("species == 'low'").drop(columns=["site", "species"])
    assert days.to_csv(index=False, header=False).split() == [
        "2023-05-01,1,1,3.0",
        "2023-05-02,0,0,1.5",
        "2023-05-03,,,0.0",
    ]
    assert result.detections["file"].nunique() == 9


def test_a_triggered_recorder_was_listening_in_its_pauses(model, tmp_path):
    sound = (song(["low"])[: 128 * 256 - 22] * 32767).astype(np.int16)
    marker = np.zeros(256, np.int16)
    marker[:32] = [1 if bit == 13 else -1 for bit in range(32)]
    write(tmp_path / "A/20230501_235900T.WAV", np.concatenate([sound, marker, sound]))
    result = mlsp.scan(model, tmp_path)
    assert sum(effort(result).values()) == pytest.approx((2 * len(sound) + 2**21) / RATE, abs=0.01)
    assert result.detections["time"].iloc[-1].startswith("2023-05-02T00:00:3")


def test_a_species_above_the_band_is_not_surveyed(model, tmp_path):
    write(tmp_path / "a.wav", soxr.resample(tape([["mid"], ["high"]]), RATE, 12_000), 12_000)
    mlsp.scan(model, tmp_path, occupancy=tmp_path / "days.csv")
    days = pd.read_csv(tmp_path / "days.csv", index_col="species")
    assert days["effort_seconds"].to_dict() == {"high": 0, "low": 3, "mid": 3}
    assert days["detected"].fillna(-1).to_dict() == {"high": -1, "low": 0, "mid": 1}


def test_a_reports_example_is_from_inside_the_deployment(model, tmp_path):
    write(tmp_path / "card/20230501_235957.wav", tape([["low"], ["low"], [], ["high"]], 0))
    (tmp_path / "deployments.csv").write_text("folder,site,start\ncard,Bog,2023-05-02\n")
    result = mlsp.scan(model, tmp_path)
    assert set(result.detections["species"]) == {"low", "high"}
    assert list(result.tally.best) == ["high"]
