"""Labels mean what their author meant."""

import pandas as pd
import pytest

import mlsp
from helpers import raven_table, song, states, write


def plain_folder(folder, cells, header="labels", listed=None):
    for row in range(len(cells)):
        write(folder / f"{row}.wav", song([], row, seconds=0.1))
    table = pd.DataFrame(cells, columns=header.split(","))
    table.insert(0, "file", [f"{row}.wav" for row in range(len(cells))])
    table.to_csv(folder / "labels.csv", index=False)
    if listed:
        (folder / "species.csv").write_text("code\n" + "\n".join(listed))
    return mlsp.load_dataset(folder)


@pytest.mark.parametrize("listed", [None, ["Robin", "Wren"]])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("noise", "--"),
        ("No call", "--"),
        ("NOCALL", "--"),
        ("Wren noise", "-+"),
        ("Wren?", "-?"),
        ("?wren", "-?"),
        ("maybe Wren", "-?"),
        ("Robin Wren?", "+?"),
        ("Robin; Wren (?)", "+?"),
        ("Robin ?", "+?"),
        ("Unknown Robin", "+?"),
        ("Robin unid", "+?"),
        ("Owl?", "--"),
        ("not Wren", "?-"),
        ("-Wren", "?-"),
        ("Wern?", "-?"),
        ("Wren maybe", "-?"),
        ("Wren or Robin", None),
        ("not sure", None),
        ("bird?", None),
        ("Unknown", None),
        ("unknown bird", None),
        ("Wren/Robin?", None),
        ("['Wren', 'Robin']", "++"),
        ("['Wren' 'Robin']", "++"),
        ('["Wren"]', "-+"),
        ('c("Robin")', "+-"),
        ("[Robin, Wren?]", "+?"),
        ("[]", "--"),
    ],
)
def test_a_cell(tmp_path, cell, expected, listed):
    dataset = plain_folder(tmp_path, ["Robin", "Wren", cell], listed=listed)
    assert dataset.species == ["Robin", "Wren"]
    assert states(dataset).get("2.wav") == expected
    assert ("2.wav" in dataset.labels.index) == (expected is not None and "?" not in expected)
    assert not dataset.hidden


def test_a_doubt_reaches_every_species_that_it_might_be(tmp_path):
    dataset = plain_folder(tmp_path, ["House Wren; Pacific Wren; Wrentit", "Wren?"])
    assert states(dataset)["1.wav"] == "??-"
    assert dataset.all_labels(["Marsh Wren", "Owl"]).loc["1.wav"].isna().tolist() == [True, False]


def test_an_undecided_name_is_a_doubt_only_beside_its_species(tmp_path):
    cells = ["House Wren; Robin", "Wren sp.", "House Wren/Robin", "Gull sp."]
    dataset = plain_folder(tmp_path, cells)
    assert dataset.species == ["Gull sp.", "House Wren", "Robin"]
    assert list(states(dataset).values()) == ["-++", "-?-", "-??", "+--"]


def test_a_doubt_reaches_a_code_through_its_name(tmp_path):
    (tmp_path / "species.csv").write_text("code,name\nPAWR,Pacific Wren\nVATH,Varied Thrush\n")
    assert states(plain_folder(tmp_path, ["Wren?", "Pacific Wren"])) == {
        "0.wav": "?-",
        "1.wav": "+-",
    }


def test_a_listed_word_is_a_species(tmp_path):
    dataset = plain_folder(tmp_path, ["noise", "Unknown"], listed=["noise", "Unknown"])
    assert states(dataset) == {"0.wav": "+-", "1.wav": "-+"}


def test_species_columns_and_secondary_labels(tmp_path):
    wide = plain_folder(tmp_path / "a", [(1, "?", 0), (0, 0, 1), ("?", "?", "?")], "Jay,Owl,noise")
    assert (states(wide), len(wide.hidden)) == ({"0.wav": "+?", "1.wav": "--"}, 1)
    cells = [("Jay", "['Owl']"), ("Owl", "[]")]
    assert states(plain_folder(tmp_path / "b", cells, "labels,secondary_labels")) == {
        "0.wav": "+?",
        "1.wav": "-+",
    }


def test_a_scans_csv_is_a_label_only_with_verdicts(tmp_path):
    write(tmp_path / "a.wav", song([], seconds=3))
    rows = ["a.wav,0,1,Jay,0.9", "a.wav,0,1,Owl,0.8", "a.wav,1,2,Owl,0.7", "a.wav,2,3,Jay,0.6"]
    (tmp_path / "labels.csv").write_text("\n".join(["file,start,end,species,score", *rows]))
    with pytest.raises(mlsp.MlspError, match="unchecked guesses"):
        mlsp.load_dataset(tmp_path)
    judged = [f"{row},{verdict}" for row, verdict in zip(rows, ["y", "n", "y", ""], strict=True)]
    (tmp_path / "labels.csv").write_text("\n".join(["file,start,end,species,score,Valid", *judged]))
    assert states(mlsp.load_dataset(tmp_path)) == {"a.wav@0-1": "+-", "a.wav@1-2": "?+"}


@pytest.mark.parametrize("valid", ["Valid", "Correct?", "is valid (y/n)"])
def test_boxes(tmp_path, valid):
    write(tmp_path / "a.wav", song([], seconds=8))
    rows = [
        (0, 1, "Wren", "Y", '"'),
        (1, 2, "Robin", "yes", ""),
        (2, 3, "noise", "Y", '"'),
        (3, 4, "Wren?", "Y", ""),
        (4, 5, "?", "Y", ""),
        (4, 5, "Robin", "Y", ""),
        (5, 6, "Robin", "N", ""),
        (6, 7, "Robin", "", ""),
        (7, 8, "Unknown", "Y", ""),
    ]
    raven_table(tmp_path / "a.txt", *rows, columns=f"Species\t{valid}\tNotes")
    found = states(mlsp.load_dataset(tmp_path, window=1))
    assert list(found.values()) == ["-+", "+-", "--", "-?", "+?", "--", "?-"]


def test_birdnets_audacity_labels(tmp_path):
    write(tmp_path / "a.wav", song([]))
    (tmp_path / "a.txt").write_text(
        "0.0\t1.0\tTurdus merula, Blackbird\t0.91\n0.0\t1.0\tJay, Owl\n"
    )
    assert mlsp.load_dataset(tmp_path).species == ["Blackbird", "Jay", "Owl"]


def folders(root, *paths):
    for seed, path in enumerate(paths):
        write(root / path, song([], seed, seconds=0.1))
    return root


def test_birdnet_analyzers_folders(tmp_path):
    folders(tmp_path, "Wren/a.wav", "-Wren/b.wav", "other/c.wav", "Wren,Robin/d.wav", "unid/e.wav")
    assert states(mlsp.load_dataset(tmp_path)) == {
        "-Wren/b.wav": "?-",
        "Wren/a.wav": "-+",
        "Wren,Robin/d.wav": "++",
        "other/c.wav": "--",
    }


def test_a_reviewers_subfolders(tmp_path):
    verdicts = {"positive": "-+", "negative": "?-", "noise": "--", "uncertain": "-?"}
    dataset = mlsp.load_dataset(
        folders(tmp_path, "Jay/a.wav", *(f"Wren/{v}/a.wav" for v in verdicts))
    )
    assert states(dataset) == {"Jay/a.wav": "+-"} | {
        f"Wren/{v}/a.wav": s for v, s in verdicts.items()
    }
    assert not any(item.site for item in dataset.items)


def test_subfolders_give_sites(tmp_path):
    name = "20240501_050000.WAV"
    folders(tmp_path, f"Marsh Wren/Ridge/{name}", f"Owl/Creek/2024/{name}", f"Owl/songs/{name}")
    assert [item.site for item in mlsp.load_dataset(tmp_path).items] == ["Ridge", "Creek", None]


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["north/a.wav", "south/b.wav"], "named like sites"),
        (["Site 1/a.wav", "Oak Ridge/b.wav"], "named like sites"),
        (["2024-05-01/a.wav", "2024-05-02/b.wav"], "sites or dates"),
        (["Alder/20240501_050000.WAV", "Birch/20240501_050000.WAV"], "recorders' own files"),
        (["Alder/A1_20240501_050000.wav", "Birch/B2_20240502_050000.wav"], "recorders' own files"),
        (["Alder/Wren/a.wav", "Birch/noise/b.wav"], "hold folders of species"),
        (["Oakwood/Wren/a.wav", "Millpond/Robin/b.wav"], "hold folders of species"),
        (["PC1/PC1_20090601_050012_0010.wav", "PC2/PC2_20090601_050012_0010.wav"], "like sites"),
        (["Alder/ZOOM0001.WAV", "Birch/ZOOM0001.WAV"], "recorders' own files"),
        (["May/a.wav", "June/b.wav"], "sites or dates"),
        (["train_audio/x/a.wav", "train_soundscapes/b.wav"], "BirdCLEF"),
        (["train/a.wav", "val/b.wav"], "holds no labels"),
    ],
)
def test_folders_that_are_not_species(tmp_path, paths, cause):
    result = mlsp.check(folders(tmp_path, *paths))
    assert not result.ok
    assert cause in result.problems["message"][0]


def test_a_species_list_settles_what_folders_are(tmp_path):
    (folders(tmp_path, "north/a.wav", "south/b.wav") / "species.csv").write_text(
        "code\nnorth\nsouth"
    )
    assert mlsp.load_dataset(tmp_path).species == ["north", "south"]


def test_verdicts_without_a_file_column_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("clipname,labels,Valid\na.wav,Wren,yes\n")
    with pytest.raises(mlsp.MlspError, match="no column named file"):
        mlsp.load_dataset(tmp_path)


def test_a_ditto_in_a_track_repeats_the_label_and_not_its_frequency(tmp_path):
    write(tmp_path / "a.wav", song([]))
    band = "\\\t2000.0\t4000.0\n"
    (tmp_path / "a.txt").write_text(f'0.1\t0.4\tWren\n{band}0.5\t0.9\t"\n{band}')
    dataset = mlsp.load_dataset(tmp_path)
    assert dataset.species == ["Wren"]
    assert [event.label for event in dataset.events.rows()] == ["Wren", "Wren"]
