"""A table reaches its own recording, channel and time, and no other."""

import numpy as np
import pytest

import mlsp
from helpers import raven_table, song, states, write

NAME = "20240501_050000"


def labelled(folder):
    labels = mlsp.load_dataset(folder).labels
    return {name: list(labels.index[labels[name]]) for name in labels}


@pytest.mark.parametrize(
    ("audio", "tables"),
    [
        ("{}", "{}"),
        ("{}/Data", "{}"),
        ("{}/2024-05-01", "{}"),
        ("{}", "{}/tables"),
        ("audio/{}", "annotations/{}"),
        ("audio/{}/Data", "labels/{}/Data"),
        ("{}", "raven/{}"),
        ("field/{}", "office/{}"),
    ],
)
@pytest.mark.parametrize("has_south_audio", [True, False])
def test_each_site_keeps_its_own_labels(tmp_path, audio, tables, has_south_audio, caplog):
    expected = {}
    for seed, (site, bird) in enumerate([("north", "Wren"), ("south", "Robin")]):
        raven_table(tmp_path / tables.format(site) / f"{NAME}.Table.1.selections.txt", (0, 1, bird))
        if site == "north" or has_south_audio:
            write(tmp_path / audio.format(site) / f"{NAME}.WAV", song([], seed))
            expected[bird] = [f"{audio.format(site)}/{NAME}.WAV@0-1.5"]
    assert labelled(tmp_path) == expected
    assert ("no audio for it" in caplog.text) != has_south_audio
    assert mlsp.load_dataset(tmp_path).items[0].site == "north"


def test_a_table_never_takes_the_only_namesake_at_another_site(tmp_path):
    write(tmp_path / f"north/{NAME}.WAV", song([]))
    raven_table(tmp_path / f"south/{NAME}.txt", (0, 1, "Robin"))
    columns = "Species\tBegin Path"
    raven_table(tmp_path / "above.txt", (0, 1, "Jay", f"D:\\south\\{NAME}.WAV"), columns=columns)
    with pytest.raises(mlsp.MlspError, match="no annotation file has readable audio"):
        mlsp.load_dataset(tmp_path)


@pytest.mark.parametrize("name", ["dawn", f"unit1/{NAME}"])
def test_nor_one_with_a_name_of_its_own(tmp_path, name):
    write(tmp_path / f"north/{name}.wav", song([]))
    raven_table(tmp_path / f"south/{name}.txt", (0, 1, "Robin"))
    assert "no audio for it" in " ".join(mlsp.check(tmp_path).problems["message"])


def test_one_table_above_several_sites(tmp_path):
    for seed, site in enumerate(["north", "south"]):
        write(tmp_path / f"{site}/{NAME}.WAV", song([], seed))
    rows = [
        (0, 1, "Wren", f"/cards/north/{NAME}.WAV", 0),
        (2, 3, "Jay", f"/cards/south/{NAME}.WAV", 0.5),
    ]
    raven_table(tmp_path / "all.txt", *rows, columns="Species\tBegin Path\tFile Offset (s)")
    assert labelled(tmp_path) == {
        "Jay": [f"south/{NAME}.WAV@0-1.5"],
        "Wren": [f"north/{NAME}.WAV@0-1.5"],
    }
    raven_table(tmp_path / "all.txt", (0, 1, "Wren", f"{NAME}.WAV"), columns="Species\tBegin File")
    with pytest.raises(mlsp.MlspError, match="could be about any of"):
        mlsp.load_dataset(tmp_path)


def test_cards_and_tables_named_for_sites(tmp_path):
    write(tmp_path / f"a/SD1/{NAME}.WAV", song([]))
    write(tmp_path / f"b/north/{NAME}.WAV", song([]))
    for card, site, bird in (("SD1", "north", "Wren"), ("SD2", "south", "Robin")):
        raven_table(tmp_path / f"a/{card}/{NAME}.txt", (0, 1, bird))
        row = 0, 1, bird, f"{NAME}.WAV"
        raven_table(tmp_path / f"b/{site}.txt", row, columns="Species\tBegin File")
    assert list(labelled(tmp_path / "a")) == list(labelled(tmp_path / "b")) == ["Wren"]


def test_a_selection_across_files_that_no_row_begins_in(tmp_path):
    for seed, name in enumerate("abc"):
        write(tmp_path / f"{name}.wav", song([], seed, seconds=10))
    rows = [(8, 23, "Wren", "a.wav", "c.wav", 8), (26, 27, "Jay", "c.wav", "c.wav", 6)]
    raven_table(
        tmp_path / "all.txt", *rows, columns="Species\tBegin File\tEnd File\tFile Offset (s)"
    )
    assert labelled(tmp_path)["Wren"] == ["a.wav@5-10", "b.wav@0-5", "b.wav@5-10", "c.wav@0-5"]
    raven_table(tmp_path / "all.txt", (8, 13, "Wren", "a.wav"), columns="Species\tBegin File")
    raven_table(tmp_path / "b.txt", (6, 7, "Jay"))
    assert states(mlsp.load_dataset(tmp_path))["b.wav@0-5"] == "-?"


def test_a_distinctive_name_is_found_anywhere(tmp_path):
    write(tmp_path / "clips of mine/XC1234.wav", song([]))
    raven_table(tmp_path / "by Ann/XC1234.txt", (0, 1, "Wren"))
    assert labelled(tmp_path) == {"Wren": ["clips of mine/XC1234.wav@0-1.5"]}


def test_only_the_annotated_channel_is_heard(tmp_path):
    left, right = song(["low"], 1), song(["mid"], 2)
    write(tmp_path / "a.wav", np.column_stack([left, right]))
    raven_table(tmp_path / "a.txt", (0, 1, "mid", 2), columns="Species\tChannel")
    np.testing.assert_allclose(mlsp.load_dataset(tmp_path).items[0].clip.raw(), right, atol=1e-4)
    raven_table(tmp_path / "a.txt", (0, 1, "mid", 2), (0, 1, "low", 1), columns="Species\tChannel")
    assert mlsp.load_dataset(tmp_path).items[0].clip.channels is None
    raven_table(tmp_path / "a.txt", (0, 1, "mid", 3), columns="Species\tChannel")
    with pytest.raises(mlsp.MlspError, match="line 2: there is no channel 3"):
        mlsp.load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ("Begin File\tEnd File", [(1, 2.5, "Wren", "a.wav", "b.wav")]),
        ("Begin File", [(1, 2.5, "Wren", "a.wav"), (2.9, 3, "noise", "b.wav")]),
        (
            "Begin File\tFile Offset (s)",
            [(61, 62.5, "Wren", "a.wav", 1), (62.9, 63, "noise", "b.wav", 1.4)],
        ),
    ],
)
def test_a_selection_runs_on_into_the_next_file(tmp_path, columns, rows):
    for seed, name in enumerate("ab"):
        write(tmp_path / f"{name}.wav", song([], seed))
    raven_table(tmp_path / "all.txt", *rows, columns=f"Species\t{columns}")
    assert labelled(tmp_path) == {"Wren": ["a.wav@0-1.5", "b.wav@0-1.5"]}
