import shutil

import numpy as np
import pytest

import mlsp
from helpers import song, write


def test_the_contest_with_and_without_audio(contest, tmp_path):
    full = mlsp.load_dataset(contest)
    assert (len(full.labels), len(full.hidden), len(full.species)) == (8, 8, 19)
    assert full.items[0].site == "SYN1"
    assert sum(bool(item.mask) for item in full.labelled) == 3
    shutil.copytree(
        contest / "essential_data",
        tmp_path / "essential_data",
        ignore=shutil.ignore_patterns("src_wavs"),
    )
    bare = mlsp.load_dataset(tmp_path)
    assert bare.holds() == {"site"}
    assert bare.labels.equals(full.labels)


def test_supplemental_files_are_read_by_position(contest, tmp_path):
    shutil.copytree(contest / "essential_data", tmp_path / "essential_data")
    folder = tmp_path / "supplemental_data"
    folder.mkdir()
    (folder / "segment_features.txt").write_text("anything at all\n2,0,0.5,1.5\n2,1,2.5,3.5\n")
    (folder / "segment_rectangles.txt").write_text("header\n2,1,5,6,7,8,\n2,0,1,2,3,4,\n")
    items = mlsp.load_dataset(tmp_path).items
    assert items[2].bag.instances.tolist() == [[0.5, 1.5], [2.5, 3.5]]
    assert items[2].bag.boxes.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]]
    assert items[0].bag.instances.shape == (0, 2)


def test_bag_files_keep_hidden_instance_labels_out(tmp_path):
    files = {
        "class_names": "1\tWREN - Winter Wren\n2\tJAY - Jay",
        "bag_labels": "bag_id, [labels]\n1,1,2\n2\n3,?\n",
        "features": "bag_id, [features]\n1,0.5,1\n1,2,3\n3,4,5\n",
        "instance_labels": "bag_id, label\n1,2\n1,-1\n3,1\n",
    }
    for part, text in files.items():
        (tmp_path / f"x_{part}.txt").write_text(text)
    dataset = mlsp.load_dataset(tmp_path)
    assert dataset.labels.to_dict("list") == {"WREN": [True, False], "JAY": [True, False]}
    assert dataset.items[0].bag.species.tolist() == [1, -1]
    assert dataset.items[2].bag.species is None


def test_a_folder_for_each_species(tmp_path):
    places = ["Pacific Wren/a.wav", "Jay/x/b.FLAC", "noise/c.wav", "unlabelled/d.wav"]
    for seed, place in enumerate(places):
        write(tmp_path / place, song([], seed))
    shutil.copy(tmp_path / places[0], tmp_path / "Jay/copy.wav")
    (tmp_path / "Jay/._a.wav").write_bytes(b"resource fork")
    dataset = mlsp.load_dataset(tmp_path)
    assert dataset.labels.to_dict("index") == {
        "Jay/copy.wav": {"Jay": True, "Pacific Wren": True},
        "Jay/x/b.FLAC": {"Jay": True, "Pacific Wren": False},
        "noise/c.wav": {"Jay": False, "Pacific Wren": False},
    }
    assert [item.id for item in dataset.hidden] == ["unlabelled/d.wav"]


def test_a_folder_of_nothing_known(tmp_path):
    write(tmp_path / "audio/a.wav", song([]))
    with pytest.raises(mlsp.MlspError, match=r"It looks for labels\.csv"):
        mlsp.load_dataset(tmp_path)


def test_check_lists_every_problem_in_one_pass(own_plain, cli):
    audio = own_plain / "audio"
    (audio / "clip00.wav").unlink()
    (audio / "clip01.wav").write_bytes(b"")
    write(audio / "clip02.wav", np.zeros(9999))
    write(audio / "clip03.wav", np.clip(song([]) * 200, -1, 1))
    write(audio / "clip04.wav", np.append(song([], 4), np.nan), subtype="FLOAT")
    write(audio / "clip05.wav", song([])[:5])
    write(audio / "clip06.wav", song([], rate=8000), 8000)
    shutil.copy(audio / "clip07.wav", audio / "clip47.wav")
    (own_plain / "sites.csv").write_text("site,x\nS0,1\nS1,far\n")
    outcome = cli("check", own_plain)
    assert outcome.status == 1
    for expected in (
        "line 2: there is no file",
        "clip01.wav: the file is empty",
        "clip02.wav: it is digital silence",
        "are clipped",
        "1 samples are NaN",
        "clip05.wav: it is very short",
        "sites.csv, line 3",
        "both sides of the split into labelled and hidden: audio/clip07.wav, audio/clip47.wav",
        "Recorded below the 22050 Hz",
    ):
        assert expected in outcome.out


def test_real_data_has_its_published_counts(real):
    bags = mlsp.load_dataset(real / "hja-bags")
    assert sorted(bags.labels.sum()) == [15, 20, 46, 63, 79, 82, 89, 90, 103, 109, 117, 165, 197]
    assert sum(len(item.bag.instances) for item in bags.items) == 10_232
    summary = mlsp.check(real / "mlsp2013").summary
    assert [summary[key] for key in ("labelled", "hidden", "species", "sites")] == [
        322,
        323,
        19,
        13,
    ]
