"""The layout of the MLSP 2013 contest, as Kaggle ships it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import visible_files, write_text
from mlsp.audio.clip import Clip
from mlsp.audio.decode import AUDIO_SUFFIXES
from mlsp.data.dataset import Dataset, Item, MaskFile, label_frame
from mlsp.data.layouts.base import DataFolder, Layout
from mlsp.data.names import find_path, name_key, portable_path, tidy, unify
from mlsp.data.numbered import label_rows, row_ids
from mlsp.data.problems import Problems
from mlsp.data.supplemental import add_supplemental
from mlsp.data.table import Table, read_numbered

ESSENTIAL = "essential_data"
AUDIO = f"{ESSENTIAL}/src_wavs"
EXAMPLES = "supplemental_data/segmentation_examples"
_SPECIES = f"{ESSENTIAL}/species_list.txt"
_NAMES = f"{ESSENTIAL}/rec_id2filename.txt"
_LABELS = f"{ESSENTIAL}/rec_labels_test_hidden.txt"
_SPLIT = f"{ESSENTIAL}/CVfolds_2.txt"


class Contest2013(Layout):
    """The 2013 contest's folder, the one that it unpacks into, or its essential_data."""

    name = "contest"
    order = 20
    sign = f"{ESSENTIAL}/"

    def detect(self, folder: DataFolder) -> bool:
        return _top_folder(folder.path) is not None

    def read(self, folder: DataFolder) -> Dataset:
        return read_contest(_top_folder(folder.path) or folder.path, folder.problems)


def _top_folder(path: Path) -> Path | None:
    if path.resolve().name == ESSENTIAL:
        return path.resolve().parent
    options = path, path / "mlsp_contest_dataset"
    return next((folder for folder in options if find_path(folder, ESSENTIAL)), None)


def read_contest(folder: Path, problems: Problems) -> Dataset:
    """Read the contest's files. Only the site is taken from a file's name, never the date."""
    species, names, labels = (
        _required(folder, name, header, problems)
        for name, header in (
            (_SPECIES, ("class_id", "code", "species")),
            (_NAMES, ("rec_id", "filename")),
            (_LABELS, ("rec_id",)),
        )
    )
    class_ids, codes = row_ids(species), [tidy(code) for code in species.text(1)]
    species.check_unique(class_ids, "class")
    species.check_unique([name_key(code) for code in codes], "species")
    label_sets = label_rows(labels, dict(zip(class_ids, codes, strict=True)))
    ids = row_ids(names, label_sets)
    names.check_unique(ids, "recording")
    if unnamed := sorted(set(label_sets) - set(ids)):
        raise MlspError(f"{names.path}: no file name for the recordings {some(unnamed)}.")
    stems = [_stem(cell) for cell in names.text(1)]
    sites = unify([stem.split("_")[0] if "_" in stem else "" for stem in stems])
    audio = _by_stem(folder, AUDIO, AUDIO_SUFFIXES)
    masks = _by_stem(folder, EXAMPLES, (".bmp", ".png"))
    items = []
    for row, (key, stem, site) in enumerate(zip(ids, stems, sites, strict=True)):
        path, mask = audio.get(name_key(stem)), masks.get(name_key(stem))
        if audio and not path:
            names.error(row, f"there is no {stem}.wav in {folder / AUDIO}")
        clip = Clip(path) if path else None
        items.append(Item(key, clip, site or None, mask=MaskFile(mask, True) if mask else None))
    dataset = Dataset(
        folder,
        "contest",
        items,
        labels=label_frame(ids, [label_sets.get(key) for key in ids], codes),
        keys=pd.DataFrame({"id": ids}, index=pd.Index(ids, name="id")),
        species_names=dict(zip(codes, species.text(2), strict=True)),
        class_ids=[int(number) if number.isdigit() else -1 for number in class_ids],
        read_from=[species.path, names.path, labels.path],
    )
    return add_supplemental(dataset, ids, problems)


def write_contest(dataset: Dataset, folder: Path, stems: list[str] | None = None) -> None:
    """Write the four text files. Without ``stems``, recordings are named by site and id."""
    class_ids = dataset.class_ids or list(range(len(dataset.species)))
    stems = stems or [plain_stem(item) for item in dataset.items]
    classes = {
        key: [str(number) for number, here in zip(class_ids, present, strict=True) if here]
        for key, present in zip(dataset.labels.index, dataset.labels.to_numpy(), strict=True)
    }
    ids = [item.id for item in dataset.items]
    names = [dataset.species_names.get(code, "") for code in dataset.species]
    tables: dict[str, dict[str, Sequence[object]]] = {
        _SPECIES: {"class_id": class_ids, "code": dataset.species, "species": names},
        _NAMES: {"rec_id": ids, "filename": stems},
        _SPLIT: {"rec_id": ids, "fold": [int(key not in classes) for key in ids]},
    }
    for name, columns in tables.items():
        write_text(folder / name, pd.DataFrame(columns).to_csv(index=False, lineterminator="\n"))
    rows = [",".join([key, *classes.get(key, ["?"])]) + "\n" for key in ids]
    write_text(folder / _LABELS, "rec_id,[labels]\n" + "".join(rows))


def plain_stem(item: Item) -> str:
    """A file name that holds only the site and the id."""
    return f"{item.site}_{item.id}" if item.site else item.id


def _required(folder: Path, name: str, header: tuple[str, ...], problems: Problems) -> Table:
    path = find_path(folder, name)
    if path is None:
        raise MlspError(f"{folder / name} is missing. The contest's layout needs it.")
    return read_numbered(path, header, problems)


def _stem(cell: str) -> str:
    path = Path(portable_path(cell))
    return path.stem if path.suffix.lower() in AUDIO_SUFFIXES else path.name


def _by_stem(folder: Path, name: str, suffixes: tuple[str, ...]) -> dict[str, Path]:
    found = find_path(folder, name)
    return {name_key(path.stem): path for path in visible_files(found, suffixes)} if found else {}
