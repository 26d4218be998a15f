"""The loop of scanning, correcting and training again."""

import os
import shutil

import numpy as np
import pytest

import mlsp
from helpers import raven_table, song, tape, write

SUFFIXES = {"raven": ".Table.1.selections.txt", "audacity": ".txt"}
each_format = pytest.mark.parametrize("form", SUFFIXES)


@pytest.fixture
def season(tmp_path):
    for seed, (name, birds) in enumerate({'a "dawn"': ["low"], "b": ["mid"], "quiet": []}.items()):
        write(tmp_path / f"season/{name}.wav", tape([birds, []], 600 + seed))
    return tmp_path / "season"


@each_format
def test_unchecked_tables_are_never_truth(model, season, tmp_path, cli, form, monkeypatch):
    mlsp.scan(model, season, season, format=form)
    moved = shutil.copytree(season, tmp_path / "another machine")
    for variable in ("XDG_STATE_HOME", "MLSP_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / "new home"))
    for table in moved.glob("*.txt"):
        table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    for command in (("check",), ("evaluate", model), ("train", "-o", tmp_path / "m")):
        outcome = cli(*command, moved)
        assert (outcome.status, "unchecked guesses" in outcome.out + outcome.err) == (1, True)
    tables = [moved / f"{name}{SUFFIXES[form]}" for name in ('a "dawn"', "quiet")]
    assert mlsp.accept(tables) == tables
    assert mlsp.load_dataset(moved, window=1.5).labels["low"].to_dict() == {
        'a "dawn".wav@0-1.5': True,
        'a "dawn".wav@1.5-3': False,
        "quiet.wav@0-1.5": False,
        "quiet.wav@1.5-3": False,
    }
    assert cli("accept", moved, "--json").json() == {
        "accepted": [str(moved / f"b{SUFFIXES[form]}")]
    }


@each_format
@pytest.mark.parametrize("force", [False, True])
def test_a_rescan_replaces_only_what_nobody_touched(model, season, form, force):
    mlsp.scan(model, season, season, format=form)
    emptied, accepted, untouched = (
        season / f"{n}{SUFFIXES[form]}" for n in ('a "dawn"', "quiet", "b")
    )
    emptied.write_text("".join(emptied.read_text().splitlines(True)[:-1]))
    mlsp.accept(accepted)
    before = {path: path.read_bytes() for path in (emptied, accepted, untouched)}
    result = mlsp.scan(model, season, season, format=form, min_score=0, force=force)
    assert result.kept_tables == [emptied, accepted]
    assert [path.read_bytes() == content for path, content in before.items()] == [True, True, False]


def test_a_table_saved_during_a_scan_is_kept(model, season, monkeypatch):
    trained, table = mlsp.load_model(model), season / f"b{SUFFIXES['raven']}"
    predict = trained.pipeline.predict

    def save_meanwhile(items):
        raven_table(table, (0, 1, "Wren"))
        return predict(items)

    monkeypatch.setattr(trained.pipeline, "predict", save_meanwhile)
    assert mlsp.scan(trained, season, season, format="raven").kept_tables == [table]
    assert "Wren" in table.read_text()


@pytest.mark.parametrize("given", [["season"], ["season/north", "season/south"], ["alias"]])
def test_tables_land_beside_their_audio(model, tmp_path, given):
    for seed, place in enumerate(["season/north/Data/a.wav", "disk/south/a.wav", "disk/b.wav"]):
        write(tmp_path / place, song([], seed))
    os.symlink("../disk/south", tmp_path / "season/south")
    os.symlink("../../disk/b.wav", tmp_path / "season/north/b.wav")
    os.symlink("season", tmp_path / "alias")
    paths, places = [tmp_path / path for path in given], ["north/Data/a", "north/b", "south/a"]
    for output in ("season", "mirror"):
        mlsp.scan(model, paths, tmp_path / output, format="audacity")
        assert all((tmp_path / output / f"{place}.txt").exists() for place in places)
    assert len(list(tmp_path.rglob("*.txt"))) == 6


@each_format
def test_another_sites_table_is_not_replaced(model, tmp_path, form):
    for seed, site in enumerate("NS"):
        write(tmp_path / f"{site}/a.wav", song([["low"], ["mid"]][seed], 600 + seed))
    results = [mlsp.scan(model, tmp_path / site, tmp_path / "out", format=form) for site in "NNS"]
    assert [len(result.skipped) for result in results] == [0, 0, 1]
    assert "\tlow" in (tmp_path / f"out/a{SUFFIXES[form]}").read_text()


@each_format
def test_a_recording_renamed_with_its_table(model, season, form):
    mlsp.scan(model, season / "b.wav", season, format=form)
    for path in list(season.glob("b.*")):
        path.rename(season / f"Ridge_{path.name}")
    assert len(mlsp.accept(season)) == 1
    assert mlsp.load_dataset(season).labels.to_dict() == {"mid": {"Ridge_b.wav@0-3": True}}


def test_a_mixed_scan_is_read_back_as_mixed(model, tmp_path):
    write(tmp_path / "a.wav", np.column_stack([song(["low"], 1), song(["mid"], 2)]))
    for channel, expected in ((None, None), (2, (2,)), (1, (1,))):
        (tmp_path / f"a{SUFFIXES['raven']}").unlink(missing_ok=True)
        mlsp.scan(model, tmp_path, tmp_path, format="raven", channel=channel)
        mlsp.accept(tmp_path)
        assert mlsp.load_dataset(tmp_path).items[0].clip.channels == expected
