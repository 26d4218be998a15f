"""A handout keeps its answers, and a leaderboard loses no entry."""

import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import soundfile
import soxr

import mlsp
from helpers import RATE, song, write

ROWS = np.arange(40)


def owls_and_wrens(folder, rate_of=lambda row: RATE, **columns):
    """Hiss. The odd rows are owls."""
    for row in ROWS:
        write(folder / f"{row}.wav", song([], row, 0.2, rate_of(row)), rate_of(row))
    table = {"file": [f"{row}.wav" for row in ROWS], "labels": np.where(ROWS % 2, "Owl", "Wren")}
    pd.DataFrame(table | columns).to_csv(folder / "labels.csv", index=False)
    return folder


def test_the_shuffle_cannot_be_guessed(tmp_path):
    data = owls_and_wrens(tmp_path / "d")
    first, second = (mlsp.split(data, tmp_path / name) for name in "ab")
    assert not first.assignments.equals(second.assignments)
    seed = json.loads(first.record.read_text())["seed"]
    assert seed > 2**64
    assert mlsp.split(data, tmp_path / "c", seed=seed).assignments.equals(first.assignments)
    order = mlsp.split(data, tmp_path / "e", seed=0).assignments["original"]
    assert list(order) != [f"{row}.wav" for row in np.random.default_rng(0).permutation(40)]


def test_no_trace_of_the_sample_rate(tmp_path):
    data = owls_and_wrens(tmp_path / "d", lambda row: (RATE, 48_000)[row % 2])
    contest = mlsp.split(data, tmp_path / "out")
    clips = [soundfile.read(contest.folder / name) for name in contest.assignments["id"]]
    assert {(len(samples), rate) for samples, rate in clips} == {(RATE // 5, RATE)}
    spectra = np.array([np.abs(np.fft.rfft(x * np.hanning(len(x)))) for x, _ in clips])
    assert (spectra[:, -100:].mean(axis=1) < spectra.mean(axis=1) / 50).all()


def test_columns_and_sites_that_tell(tmp_path, caplog):
    data = owls_and_wrens(tmp_path / "d", site=np.where(ROWS % 4 == 1, "Owl Wood", "Ridge"))
    random = np.random.default_rng(0)
    honest = {"strong": ROWS % 2 + random.random(40), "count": random.integers(4, size=40)}
    telling = {"class_id": ROWS % 2, "k": 7 + ROWS % 2 * 5 + ROWS // 20, "n": ROWS**2 + 0.5}
    (data / "tables").mkdir()
    pd.DataFrame(honest | telling, [f"{row}.wav" for row in ROWS]).to_csv(
        data / "tables/t.csv", index_label="file"
    )
    (data / "sites.csv").write_text("site,height\nOwl Wood,10\nRidge,20\n")
    handout = mlsp.load_dataset(mlsp.split(data, tmp_path / "out").folder)
    assert handout.items[0].tables["t"].columns == ("strong", "count")
    assert {item.site for item in handout.items} == set(handout.items[0].site_table.index)
    assert {item.site for item in handout.items} == {"site1", "site2"}
    assert "give the answers away" in caplog.text


def test_real_features_are_all_kept(real, tmp_path):
    original = mlsp.load_dataset(real / "mlsp2013")
    handout = mlsp.load_dataset(mlsp.split(original, tmp_path / "out").folder)
    columns = [
        {n: row.columns for n, row in d.items[0].tables.items()} for d in (original, handout)
    ]
    assert columns[0] == columns[1]


def test_copies_under_other_tags_and_formats_stay_together(tmp_path):
    data = owls_and_wrens(tmp_path / "d")
    for row in range(20):
        samples = soundfile.read(data / f"{row}.wav")[0]
        with soundfile.SoundFile(data / f"{row + 20}.wav", "w", RATE, 1, "PCM_24") as file:
            file.comment = "uploaded again"
            file.write(samples)
        if row % 3 == 1:
            write(data / f"{row + 20}.wav", soxr.resample(samples, RATE, 48_000) / 2, 48_000)
        elif row % 3 == 2:
            write(data / "lossy.mp3", samples).rename(data / f"{row + 20}.wav")
    parts = mlsp.split(data, tmp_path / "out").assignments
    twins = parts["original"].str[:-4].astype(int) % 20
    assert (parts.groupby(twins)["part"].nunique() == 1).all()


def test_grouping_by_site_keeps_the_groups(tmp_path):
    data = owls_and_wrens(
        tmp_path / "d", site=ROWS // 5, group=(ROWS + 1) // 2 * (ROWS < 12) + ROWS * (ROWS >= 12)
    )
    contest = mlsp.split(data, tmp_path / "out", group_by="site", train_share=0.7, seed=0)
    parts = contest.assignments.set_index("original").loc[[f"{row}.wav" for row in ROWS]]
    assert parts["part"][5:15].nunique() == 1  # Rows 9 and 10 are one group, at two sites.
    groups = pd.read_csv(contest.folder / "labels.csv", index_col="file")["group"]
    assert groups.value_counts().max() == 2


def test_training_instance_labels_are_handed_out(real, tmp_path):
    original = mlsp.load_dataset(real / "hja-bags")
    contest = mlsp.split(original, tmp_path / "out")
    handout, bags = (
        mlsp.load_dataset(contest.folder),
        {item.id: item.bag for item in original.items},
    )
    for item, (old, _, part) in zip(handout.items, contest.assignments.values, strict=True):
        if part == "Train" and bags[old].identified.any():
            np.testing.assert_array_equal(item.bag.species, bags[old].species)
        else:
            assert item.bag.species is None


def test_kaggles_answers_and_packed_entries(tmp_path):
    usage = ["PublicTest", "PublicTest", "PrivateTest", "private", "Ignored"]
    answers = [f"{101 + n},{'' if n == 4 else n % 2},{usage[n]}" for n in range(5)]
    (tmp_path / "key.csv").write_text("\n".join(["id,Wren,Usage", *answers]))
    entry = "id,Wren\n" + "".join(f"{101 + n}.0,{n % 2}\n" for n in range(5))
    (folder := tmp_path / "in").mkdir()
    (folder / "a.csv").write_text(entry.removesuffix("105.0,0\n"))
    (folder / "b.csv.gz").write_bytes(gzip.compress(entry.encode()))
    with zipfile.ZipFile(folder / "c.zip", "w") as archive:
        archive.writestr("entry.csv", entry)
        archive.writestr("__MACOSX/._entry.csv", "litter")
    (folder / "d.7z").write_text(entry)
    (folder / "e.zip").write_text(entry)
    board = mlsp.leaderboard(folder, tmp_path / "key.csv")
    assert board.table[["submission", "private"]].values.tolist() == [
        ["a.csv", 1],
        ["b.csv.gz", 1],
        ["c.zip", 1],
    ]
    assert list(board.invalid["submission"]) == ["d.7z", "e.zip"]
    assert board.notes[0] == "2 recordings are public, and 2 private."
