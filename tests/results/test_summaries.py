"""A small season, worked by hand."""

import shutil

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import RATE, tape, write
from mlsp.results.histories import History, file_stems
from mlsp.results.queues import Choice, make_queue
from reviewed_tables import reviewed, said, write_log

PLACES = (
    "site,latitude,longitude,timezone\nN,51.48,0,Europe/London\nS,-33.87,151.21,Australia/Sydney\n"
)
HOUR = 3600


@pytest.fixture(scope="module")
def scanned(model, tmp_path_factory):
    """The sun rose at about 04:43 in Greenwich on 21 June 2024, and at 07:00 in Sydney."""
    folder = tmp_path_factory.mktemp("survey")
    season = folder / "season"
    write(season / "N/20240621_050000.wav", tape([["low"], [], ["low", "mid"], []]))
    write(season / "N/20240623_235957.wav", tape([[], [], ["mid"], []], 1))  # Over midnight.
    write(season / "S/20240621_064000.wav", tape([["high"], []], 2))
    write(season / "S/20240623_064000.wav", np.zeros(3 * RATE))
    (season / "deployments.csv").write_text(PLACES)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        mlsp.scan(model, "season", "found.csv", min_score=0, occupancy="days.csv")
    return folder


@pytest.fixture
def project(scanned, tmp_path):
    """It has moved since the scan, and is not the working folder."""
    return shutil.copytree(scanned, tmp_path / "moved")


def history(summary, species):
    return summary.histories[species].detected.fillna(-1).astype(int).to_numpy().tolist()


def window(file, number, species, verdict, **more):
    return said(
        f"season/{file}.wav", 1.5 * number, species, verdict, end=1.5 * number + 1.5, **more
    )


def test_what_was_not_surveyed_is_na(project):
    summary = mlsp.summarize(project / "found.csv", output=project / "summary")
    assert history(summary, "mid") == [[1, 0, 1], [0, -1, -1]]
    assert (project / "summary/unmarked/low.csv").read_text().splitlines() == [
        "site,y.1,y.2,y.3,latitude,longitude,hours.1,hours.2,hours.3,day.1,day.2,day.3",
        "N,1,0,0,51.48,0.0,0.0017,0.0008,0.0008,173.0,175.0,176.0",
        "S,0,NA,NA,-33.87,151.21,0.0008,NA,NA,173.0,NA,NA",
    ]
    assert history(mlsp.summarize(project / "found.csv", occasion=3), "mid") == [[1, 1], [0, -1]]


def test_rates_and_activity(project):
    tables = mlsp.summarize(project / "found.csv").tables
    rates = tables["rates"].set_index(["site", "species"])["per_hour"]
    assert (rates["N", "low"], rates["S", "high"], rates["S", "low"]) == (
        2 / 12 * HOUR,
        HOUR / 3,
        0,
    )
    found = tables["by-sunrise"].query("detections > 0")
    assert found[["hours_after_sunrise", "species"]].to_numpy().tolist() == [
        [-5, "mid"],
        [-0.5, "high"],
        [0, "low"],
        [0, "mid"],
    ]
    by_day = pd.read_csv(project / "days.csv").groupby(["date", "species"])["detections"].sum()
    assert list(tables["by-day"]["detections"]) == list(by_day)
    growth = tables["accumulation"].query("site == '(all sites)'")
    assert list(growth["species"]) == [0, 2, 3, 3]
    assert list(growth["hours"]) == [round(seconds / HOUR, 4) for seconds in (0, 6, 9, 15)]


def test_verdicts_overrule_scores_and_are_stated(cli, project):
    log = [
        window("N/20240621_050000", 0, "low", "right"),
        window("N/20240621_050000", 2, "mid", "wrong", instead="Owl"),
        window("N/20240623_235957", 0, "high", "right"),  # Far below its threshold.
        window("S/20240621_064000", 0, "high", "unsure"),
    ]
    write_log(project / "verdicts.csv", log)
    lists = cli("summarize", project / "found.csv", "-o", project / "out", "--json").json()
    assert [list(row.values())[:5] for row in lists["species_lists"]] == [
        ["N", "Owl", "confirmed by ear", 1, 1],
        ["N", "high", "confirmed by ear", 1, 1],
        ["N", "low", "confirmed by ear", 2, 1],
        ["N", "mid", "not confirmed", 1, 0],
    ]
    assert list(pd.read_csv(project / "out/confirmed.csv")["reviewer"]) == ["ana"] * 3
    assert "hours after sunrise" in (project / "out/report.html").read_text("utf-8")
    strict = mlsp.summarize(project / "found.csv", confirmed_only=True)
    assert history(strict, "mid") == [[0, 0, 0], [0, -1, -1]]
    assert "Owl" not in strict.histories  # The model never looked for it.


def test_a_calibration_beside_the_table_is_used(project):
    (project / "found.calibration.csv").write_text("Species;Threshold\nLOW;1,0\n")
    summary = mlsp.summarize(project / "found.csv")
    assert set(summary.tables["species-lists"]["species"]) == {"mid", "high"}


def test_a_species_that_no_threshold_serves_is_not_surveyed(project):
    (project / "found.calibration.csv").write_text("species,threshold,status\nlow,,not reached\n")
    assert history(mlsp.summarize(project / "found.csv"), "low") == [[-1] * 3] * 2


def test_a_verdict_from_another_scan_does_not_count_a_sound_twice(project):
    file = "season/N/20240621_050000.wav"
    write_log(project / "verdicts.csv", [said(file, 0, "low", "right", end=6)])
    lists = mlsp.summarize(project / "found.csv").tables["species-lists"].set_index("species")
    assert list(lists.loc["low", ["detections", "confirmed"]]) == [2, 1]


def test_a_low_min_score_and_a_second_copy_add_nothing(model, tmp_path):
    audio = write(tmp_path / "season/N/20240621_050000.wav", tape([["low"], [], []]))
    write(audio.with_suffix(".flac"), tape([["low"], [], []]))
    found = mlsp.scan(model, tmp_path / "season", tmp_path / "found.csv", min_score=1e-9)
    summary = mlsp.summarize(tmp_path / "found.csv", output=tmp_path / "out")
    assert found.rows == 18 and list(summary.tables["species-lists"]["detections"]) == [1]
    assert make_queue(reviewed(tmp_path / "found.csv"), Choice("all")).offer(1).left == 9
    assert (tmp_path / "out/unmarked/low.csv").read_text().split()[1].startswith("N,1,NA,")


def test_without_a_record_there_are_only_lists_and_no_stale_history(project):
    mlsp.summarize(project / "found.csv", output=project / "out")
    (project / "out/notes.csv").write_text("mine")
    (project / "found.record.json").unlink()
    write_log(project / "verdicts.csv", [window("N/20240621_050000", 0, "low", "right")])
    summary = mlsp.summarize(project / "found.csv", output=project / "out")
    assert list(summary.tables["species-lists"]["species"]) == ["low"]
    assert {path.stem for path in (project / "out").rglob("*.*")} == {*summary.tables, "notes"}


def test_each_recording_with_no_clock_is_an_occasion(model, tmp_path):
    for seed, names in enumerate([["low"], [], ["low"]]):
        write(tmp_path / "season" / "AAB"[seed] / f"take{seed}.wav", tape([names], seed))
    mlsp.scan(model, tmp_path / "season", tmp_path / "found.csv")
    assert history(mlsp.summarize(tmp_path / "found.csv"), "low") == [[1, 0], [1, -1]]


def test_a_scan_that_found_nothing_is_all_zeros(model, tmp_path):
    mlsp.scan(model, write(tmp_path / "20240621_050000.wav", tape([[]])), tmp_path / "found.csv")
    summary = mlsp.summarize(tmp_path / "found.csv", output=tmp_path / "out")
    mlsp.write_report(summary, tmp_path / "out/report.html")
    assert history(summary, "low") == [[0]]


def test_names_stay_text_in_r_and_in_file_names():
    table = pd.DataFrame([[1.0]], ['a"); q("\\é'], [1])
    text = History(table, table, None, table[[]]).for_spoccupancy()
    assert r'c("a\U00000022)\U0000003b q(\U00000022\U0000005c\U000000e9")' in text
    assert list(file_stems(["../a b", "A_B", "con", "?"]).values()) == [
        "a_b",
        "A_B-2",
        "con-2",
        "species",
    ]
