"""Seeded property tests of every format that is both written and read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mlsp
from helpers import clip_of, song, write
from mlsp.data import masks
from mlsp.data.annotation_files import read_annotations
from mlsp.data.dataset import Bag, Dataset, Item, MaskFile, TableRow
from mlsp.data.events import Event, Events
from mlsp.data.feature_tables import write_tables
from mlsp.data.forms import standard_form, with_class_ids
from mlsp.data.layouts import kaggle
from mlsp.data.layouts.plain import write_plain
from mlsp.data.problems import Problems
from mlsp.data.submission import read_submission
from mlsp.data.supplemental import write_supplemental
from mlsp.data.writing import open_table, write_exact

NAMES = [
    "NA",
    "007",
    "Pacific Wren",
    "Wren",
    "Mésange",
    "大山雀",
    "=1+1",
    "Swainson's",
    "a, b",
    "<b>",
]
pytestmark = pytest.mark.parametrize("seed", range(8))


def random_dataset(folder, seed, numbered):
    random = np.random.default_rng(seed)
    species = [str(name) for name in random.permutation(NAMES)[: random.integers(1, 9)]]
    ids = [str(n) if numbered else f"={n} é" for n in random.permutation(900)[:12]]
    items = []
    for key in ids:
        size = random.integers(4)
        bag = Bag(random.normal(size=(size, 5)), random.integers(0, 999, (size, 4)))
        row = TableRow(("x", "y z"), random.normal(size=2).round(6))
        items.append(
            Item(key, site=str(random.choice(["007", "Forêt"])), bag=bag, tables={"t": row})
        )
    index = pd.Index(ids, name="id")
    labels = pd.DataFrame(random.random((8, len(species))) < 0.4, index[:8], species)
    class_ids = list(range(len(species))) if numbered else None
    return Dataset(folder, "plain", items, labels, index.to_frame(), class_ids=class_ids)


@pytest.mark.parametrize("numbered", [False, True])
def test_data_sets(tmp_path, seed, numbered):
    dataset = random_dataset(tmp_path, seed, numbered)
    numbers = [item.id if numbered else str(n) for n, item in enumerate(dataset.items)]
    if numbered:
        kaggle.write_contest(dataset, tmp_path)
    else:
        dataset = replace(dataset, folds=pd.Series(list("abababab"), dataset.labels.index))
        write_plain(dataset, tmp_path, {"rec_id": numbers})
    write_tables(dataset, tmp_path)
    write_supplemental(tmp_path, numbers, [item.bag for item in dataset.items], None)
    again = mlsp.load_dataset(tmp_path)
    pd.testing.assert_frame_equal(again.labels, dataset.labels)
    assert again.fingerprint() == dataset.fingerprint()
    for before, after in zip(dataset.items, again.items, strict=True):
        np.testing.assert_array_equal(after.bag.boxes, before.bag.boxes)


@pytest.mark.parametrize("numbered", [False, True])
def test_submissions(tmp_path, seed, numbered):
    dataset = random_dataset(tmp_path, seed, numbered)
    ids = [item.id for item in dataset.hidden]
    values = np.random.default_rng(seed).random((4, len(dataset.species))) ** 20
    form = standard_form(dataset, ids)
    scores = with_class_ids(dataset, pd.DataFrame(values, ids, dataset.species), form)
    write_exact(form.fill(scores), tmp_path / "s.csv")
    pd.testing.assert_frame_equal(
        read_submission(tmp_path / "s.csv").scores, scores, rtol=1e-9, atol=0
    )


@pytest.mark.parametrize("tool", ["raven", "audacity"])
def test_annotations(tmp_path, seed, tool):
    random = np.random.default_rng(seed)
    audio = write(tmp_path / "a.wav", song([], seconds=3))
    starts = random.uniform(0, 2, seed).round(6)
    labels = random.choice(NAMES, seed).tolist()
    marked = [
        Event(audio, start, start + 0.5, label, "", 1, 100, 900, 1)
        for start, label in zip(starts, labels, strict=True)
    ]
    mlsp.AnnotationFormat.build(tool).write(tmp_path / "a.txt", [Events.of(marked, [audio])])
    mlsp.accept(tmp_path / "a.txt")
    problems = Problems()
    found = read_annotations(tmp_path, [audio], problems).events
    assert (problems.errors, found.files) == ([], [audio])
    assert list(found.table["label"]) == labels
    assert list(found.table["end"]) == pytest.approx(starts + 0.5, abs=1e-6)
    assert set(map(tuple, found.table[["low_hz", "high_hz"]].to_numpy())) <= {(100, 900)}


def test_painted_masks(tmp_path, seed):
    clip = clip_of(song(["low"], seed, rate=16_000), 16_000)
    classes = np.random.default_rng(seed).choice(3, (256, 183), p=[0.9, 0.05, 0.05])
    masks.write_painted(tmp_path / "a.bmp", clip, classes)
    np.testing.assert_array_equal(
        masks.read_mask(MaskFile(tmp_path / "a.bmp"), clip).classes, classes
    )


def test_formulas_stay_text_in_spreadsheets(tmp_path, seed):
    name = "=+-@"[seed % 4] + "SUM(A1)"
    with open_table(tmp_path / "t", "t.csv") as table:
        table.for_spreadsheet(pd.DataFrame({name: [name, None, "wren"], "n": [-1, 2, 3]}))
    assert (tmp_path / "t").read_text() == f"'{name},n\n'{name},-1\n,2\nwren,3\n"
