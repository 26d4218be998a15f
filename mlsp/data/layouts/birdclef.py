"""BirdCLEF's folders, from 2021 to 2026."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import pandas as pd

from mlsp._plumbing.errors import MlspError
from mlsp.data import soundscapes
from mlsp.data.dataset import Dataset, Soundscapes, label_fields
from mlsp.data.focal_recordings import copies_among, read_focal, read_scored_birds, read_taxonomy
from mlsp.data.form_reading import read_sample
from mlsp.data.forms import Form
from mlsp.data.label_set import LabelSet
from mlsp.data.layouts.base import DataFolder, Layout
from mlsp.data.names import find_path, name_key
from mlsp.data.problems import Problems
from mlsp.data.species import SpeciesList
from mlsp.data.table import find_table

_FOCAL_FOLDERS = ("train_audio", "train_short_audio")
_FOLDERS = (*_FOCAL_FOLDERS, "train_soundscapes", "test_soundscapes", "unlabeled_soundscapes")


class BirdClef(Layout):
    """Any year's folder, read as that year's."""

    name = "birdclef"
    order = 40
    sign = "BirdCLEF's train_audio/"

    def detect(self, folder: DataFolder) -> bool:
        return _is_a_part(folder.path) or any(find_path(folder.path, name) for name in _FOLDERS)

    def read(self, folder: DataFolder) -> Dataset:
        return _year_of(folder.path).read(folder)


class BirdClefSoundscapes(Layout):
    """The same, but only the labelled soundscapes are held out and scored."""

    name = "birdclef-soundscapes"

    def detect(self, folder: DataFolder) -> bool:
        return False

    def read(self, folder: DataFolder) -> Dataset:
        dataset = BirdClef().read(folder)
        assert dataset.soundscapes is not None
        windows = dataset.soundscapes.labelled
        if not (windows or folder.is_for_predicting):
            raise MlspError(f"{folder.path} has no labelled soundscapes to score.")
        others = {*dataset.labels.index, *dataset.unsure} - windows
        return replace(dataset, training_only=frozenset(others))


class _Year(Layout):
    """Years differ in their metric and their form. Whatever files are there are read."""

    names_sites: ClassVar[bool] = False  # Whether a row is ID_SITE_END, and not FILE_END.

    def detect(self, folder: DataFolder) -> bool:
        return False

    def usual_form(self, species: list[str]) -> Form:
        """The form to take where there is no sample."""
        return Form("wide", pd.DataFrame(columns=["row_id", *species]), [], species)

    def read(self, folder: DataFolder) -> Dataset:
        path, problems = folder.path, folder.problems
        if _is_a_part(path):
            raise MlspError(f"{path} is part of a BirdCLEF folder. Name the folder above it.")
        listed, (scored_file, scored) = read_taxonomy(path, problems), read_scored_birds(path)
        sample_file = find_table(path, "sample_submission", problems)
        sample = sample_file and read_sample(sample_file, scored or list(listed.names))
        if sample and sample.shape == "wide" and list(map(name_key, sample.species)) == ["target"]:
            raise MlspError(f"{sample_file}: each row_id must be a file, a scored bird and a time.")
        asked = sample.species if sample and sample.shape == "wide" else scored
        recordings = soundscapes.Recordings(path, problems, names_sites=self.names_sites)
        test = recordings.test_windows(sample.recordings if sample else [])
        parts = []
        if not folder.is_for_predicting:
            parts = [read_focal(path, _FOCAL_FOLDERS, listed, problems)]
            parts += recordings.labelled_windows(listed)
        label_sets = [labels for part in parts for labels in part.label_sets]
        heard = [] if listed.path else SpeciesList().species_in(label_sets)
        spelt: dict[str, str] = {}
        for name in (*asked, *listed.names, *heard):
            spelt.setdefault(name_key(name), name)
        species = list(spelt.values())
        label_sets = [_respelt(labels, spelt) for labels in label_sets]
        form = sample or self.usual_form(asked or species)
        if test.ids:
            form = form.for_windows(test.ids, asked or species)
        items = [item for part in parts for item in part.items]
        ids = [item.id for item in items]
        labels, unsure = label_fields(ids, label_sets, species)
        windows = [item for part in parts[1:] for item in part.items]
        unlabelled = [] if folder.is_for_predicting else recordings.unlabelled(windows)
        groups = {key: group for part in parts for key, group in part.groups.items()}
        keys = pd.Index(list(dict.fromkeys([*ids, *form.recordings])), name="id")
        given_weight = pd.Series(parts[0].sample_weight if parts else {}, dtype=float)
        return Dataset(
            path,
            self.name,
            items + test.items,
            labels,
            keys.to_frame(name="row_id"),
            listed.names,
            groups=pd.Series(groups | recordings.groups(test.items + unlabelled), dtype=object),
            read_from=[
                file
                for file in (*(part.path for part in parts), listed.path, scored_file, sample_file)
                if file
            ],
            unsure=unsure,
            sample_weight=given_weight.reindex(ids, fill_value=1) if len(given_weight) else None,
            copy_of=copies_among(parts[0].items) if parts else {},
            scientific_names=listed.scientific_names,
            soundscapes=Soundscapes(frozenset(item.id for item in windows), unlabelled, form),
        )


class BirdClef2021(_Year):
    name = "birdclef-2021"
    metric = "row_f1"
    names_sites = True

    def usual_form(self, species: list[str]) -> Form:
        cells = pd.DataFrame(columns=["row_id", "birds"])
        return Form("labels", cells, [], ["birds"], nothing="nocall")


class BirdClef2022(_Year):
    """Its metric is not confirmed. Of decisions, macro-AUC is balanced accuracy."""

    name = "birdclef-2022"
    metric = "macro_auc"

    def usual_form(self, species: list[str]) -> Form:
        cells = pd.DataFrame(columns=["row_id", "target"], dtype=str)
        return Form("joined", cells, [], ["target"], [], ("False", "True"))


class BirdClef2023(_Year):
    name = "birdclef-2023"
    metric = "padded_cmap"


class BirdClef2024(_Year):
    name = "birdclef-2024"
    metric = "macro_auc"


class BirdClef2025(_Year):
    name = "birdclef-2025"
    metric = "macro_auc"


class BirdClef2026(_Year):
    name = "birdclef-2026"
    metric = "macro_auc"


def _respelt(labels: LabelSet, spelt: dict[str, str]) -> LabelSet:
    """A secondary label that is not a species must not be taken for a misspelt one."""
    present, maybe = (
        tuple(spelt[key] for key in map(name_key, names) if key in spelt)
        for names in (labels.present, labels.maybe)
    )
    return replace(labels, present=present, maybe=maybe)


def _is_a_part(path: Path) -> bool:
    return name_key(path.resolve().name) in _FOLDERS


def _year_of(path: Path) -> _Year:
    """By the first of each year's own files or folders that is there."""
    for year, names in (
        (BirdClef2021, ("train_short_audio", "train_soundscape_labels")),
        (BirdClef2022, ("scored_birds.json", "test")),
        (BirdClef2026, ("train_soundscapes_labels",)),
        (BirdClef2025, ("train", "taxonomy")),
        (BirdClef2024, ("unlabeled_soundscapes",)),
    ):
        if any(find_path(path, name) or find_table(path, name, Problems()) for name in names):
            return year()
    return BirdClef2023()
