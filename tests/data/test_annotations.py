import numpy as np
import pytest

import mlsp
from helpers import song, write

HEADER = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tSpecies"


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate("ab"):
        write(tmp_path / f"{name}.wav", song([], seed, seconds=10))
    return tmp_path


def present(folder, **rule):
    labels = mlsp.load_dataset(folder, **rule).labels
    return {name: list(labels.index[labels[name]]) for name in labels}


def test_the_overlap_rule(folder):
    (folder / "a.txt").write_text("4.0\t5.5\twren\n\\\t100.0\t900.0\n7.0\t7.0\tPacific Jay\n")
    assert present(folder) == {"Pacific Jay": ["a.wav@5-10"], "wren": ["a.wav@0-5"]}
    assert present(folder, min_overlap=0.3)["wren"] == ["a.wav@0-5", "a.wav@5-10"]
    assert present(folder, window=4)["wren"] == ["a.wav@4-8"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_audacity_track_from_a_european_windows(folder, encoding):
    (folder / "a.txt").write_bytes("\r\n6,250000\t7,500000\tMésange bleue\r\n".encode(encoding))
    assert present(folder) == {"Mésange bleue": ["a.wav@5-10"]}


def test_an_empty_table_means_nothing_present(folder):
    (folder / "a.Table.1.selections.txt").write_text(f"{HEADER}\n1\tS\t1\t2\twren\n")
    (folder / "b.Table.1.selections.txt").write_text(f"{HEADER}\t\n")
    dataset = mlsp.load_dataset(folder)
    assert list(dataset.labels["wren"]) == [True, False, False, False]
    assert list(dataset.groups) == ["a.wav", "a.wav", "b.wav", "b.wav"]


def test_views_are_one_selection_and_unlabelled_boxes_are_unknown(folder):
    rows = "1\tWaveform 1\t1\t2\t\n1\tSpectrogram 1\t1\t2\twren\n2\tWaveform 1\t6\t7\n"
    (folder / "a.selections.txt").write_text(f"{HEADER}\n{rows}")
    assert mlsp.load_dataset(folder).labels.to_dict("index") == {"a.wav@0-5": {"wren": True}}


@pytest.mark.parametrize("offsets", [False, True])
def test_time_counts_across_files(folder, offsets):
    rows = [
        (f"{HEADER}\tBegin File", "File Offset (s)"),
        ("1\tS\t6\t7\twren\tb.wav", "6"),
        ("2\tS\t11\t12\tjay\tC:\\Data\\a.wav", "1"),
    ]
    (folder / "all.txt").write_text("\n".join("\t".join(row[: 1 + offsets]) for row in rows))
    assert present(folder) == {"jay": ["a.wav@0-5"], "wren": ["b.wav@5-10"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"{HEADER}\tBegin File\n1\tS\t1\t2\tx\ta.wav\n2\tS\t31\t32\tx\tb.wav",
            "line 3: 31 s does not fall in b.wav",
        ),
        ("n/a\t2.5\twren\n3.5\t4.5\tjay", "line 1: start of 'n/a' is 'n/a', not a number"),
        (f"{HEADER}\n1\tS\t3\t2\twren", "line 2: 3 to 2 s runs backwards"),
        ("Selection\tBegin Time (s)\tEnd Time (s)\n1\t1\t2", "no column holds the species"),
    ],
)
def test_doubtful_tables(folder, text, message):
    (folder / "a.txt").write_text(text)
    with pytest.raises(mlsp.MlspError, match=message):
        mlsp.load_dataset(folder)


def test_real_files(real, caplog):
    dataset = mlsp.load_dataset(real / "field-files")
    first = dataset.labels.loc["spinetail.wav@0-5"]
    assert list(first.index[first]) == ["CRER", "SP"]
    assert np.all(dataset.labels["NOCA"].iloc[0])
    assert "270 boxes start after" in caplog.text
