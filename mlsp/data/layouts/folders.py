"""A folder of clips for each species."""

import re
from pathlib import Path

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import file_digest, path_text
from mlsp.audio.clip import Clip
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.keys import file_keys
from mlsp.data.label_set import LabelSet, read_term
from mlsp.data.layouts.base import DataFolder, Layout
from mlsp.data.names import name_key, portable_path
from mlsp.data.places import place_names, sites_from_folders
from mlsp.data.problems import Problems
from mlsp.data.site_folders import refuse_sites
from mlsp.data.species import SpeciesList, parse_labels, read_species_list
from mlsp.data.table import find_table

HIDDEN = ("unlabelled", "unlabeled")
_NEVER_SPECIES = re.compile(
    r"(src_)?(audio|recordings|wavs?|clips|data)"
    r"|(train|training|test|val|valid|validation)([ _-].*)?"
    r"|(fold|split|sd|card|day|week|visit)[ _-]?\d+"
)
# Folders inside a species' own, into which a reviewer has sorted its clips.
_VERDICTS = {
    re.compile(r"(true[ _-]?)?positives?|tp|confirmed|correct|valid|yes|good"): "{}",
    re.compile(r"negatives?|false([ _-]?positives?)?|fp|rejected|wrong|invalid|no"): "not {}",
    re.compile(r"maybe|possible|uncertain|unsure|unknown|to[ _-]?check"): "{}?",
    re.compile(r"noise|background"): "noise",
}


class SpeciesFolders(Layout):
    """A folder of clips for each species."""

    name = "folders"
    order = 60
    sign = "a folder for each species"

    def detect(self, folder: DataFolder) -> bool:
        return could_be_species(folder.path, folder.audio)

    def read(self, folder: DataFolder) -> Dataset:
        if not top_folders(folder.path, folder.audio):
            raise MlspError(f"{folder.path} has no folders of audio.")
        return read_folders(folder.path, folder.audio, folder.problems)


def could_be_species(folder: Path, audio: list[Path]) -> bool:
    """Whether there are two or more folders of audio, and none is named as a part of a data set."""
    return len(top_folders(folder, audio)) > 1 and not parts_of_a_data_set(folder, audio)


def parts_of_a_data_set(folder: Path, audio: list[Path]) -> list[str]:
    """The folders with names such as ``audio`` or ``test``."""
    return [top for top in top_folders(folder, audio) if _NEVER_SPECIES.fullmatch(name_key(top))]


def top_folders(folder: Path, audio: list[Path]) -> list[str]:
    """The names of those that have audio somewhere inside."""
    return sorted({file.relative_to(folder).parts[0] for file in audio if file.parent != folder})


def is_plainly_species(folder: Path, audio: list[Path]) -> bool:
    """Whether a species list, or a folder such as ``background``, shows what the folders are."""
    has_background = any(read_term(top)[0] == "nothing" for top in top_folders(folder, audio))
    is_listed = find_table(folder, "species", Problems()) is not None
    return could_be_species(folder, audio) and (has_background or is_listed)


def read_folders(folder: Path, audio: list[Path], problems: Problems) -> Dataset:
    """Label each clip by its top folder. Copies in several folders are one clip with each label."""
    if loose := [path for path in audio if path.parent == folder]:
        problems.warnings.append(f"{loose[0]} and any others in no species' folder are left out.")
    folders = {path: path.relative_to(folder).parts[:-1] for path in audio if path.parent != folder}
    listed = read_species_list(folder, problems)
    if not listed.names:
        _refuse_sites(folder, folders, problems)
    label_sets = _folder_labels(folder, sorted(set(folders.values())), listed, problems)
    copies: dict[tuple[str, bool], tuple[Path, LabelSet]] = {}
    for path, parts in folders.items():
        with problems.collect():
            key = file_digest(path), name_key(parts[0]) in HIDDEN
            first, earlier = copies.get(key, (path, label_sets[parts]))
            copies[key] = first, earlier | label_sets[parts]
    paths = [path for path, _ in copies.values()]
    keys = file_keys([portable_path(path_text(path.relative_to(folder))) for path in paths])
    known = [None if hidden else labels for (_, hidden), (_, labels) in copies.items()]
    sites = sites_from_folders({path: _without_verdicts(folders[path][1:]) for path in paths})
    items = [Item(key, Clip(path), sites[path]) for key, path in zip(keys.ids, paths, strict=True)]
    labels, unsure = label_fields(keys.ids, known, listed.species_in(known))
    read_from = [*folders, *([listed.path] if listed.path else [])]
    return Dataset(
        folder,
        "folders",
        items,
        labels,
        keys.frame,
        listed.names,
        read_from=read_from,
        unsure=unsure,
        scientific_names=listed.scientific_names,
    )


def _folder_labels(
    folder: Path, places: list[tuple[str, ...]], listed: SpeciesList, problems: Problems
) -> dict[tuple[str, ...], LabelSet]:
    """As in BirdNET-Analyzer, ``-Wren`` holds what is not a wren, and ``Wren,Robin`` holds both."""
    typed = []
    for top, *below in places:
        label = (
            "" if name_key(top) in HIDDEN else re.sub(r"(^|,) *-(?=.)", r"\1not ", path_text(top))
        )
        verdict = next(filter(None, map(_verdict, below)), "{}")
        is_a_species = label and read_term(label)[0] == "present"
        typed.append(",".join(map(verdict.format, label.split(","))) if is_a_species else label)
    label_sets = parse_labels(
        typed,
        listed,
        lambda row, cause: problems.errors.append(f"{folder / places[row][0]}: {cause}"),
        spaces_separate=False,
    )
    return dict(zip(places, label_sets, strict=True))


def _verdict(name: str) -> str | None:
    """How a folder inside a species' own rewrites that label, if it does."""
    return next(
        (form for words, form in _VERDICTS.items() if words.fullmatch(name_key(name))), None
    )


def _without_verdicts(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if not _verdict(name)]


def _refuse_sites(folder: Path, folders: dict[Path, tuple[str, ...]], problems: Problems) -> None:
    top_of = {path: parts[0] for path, parts in folders.items()}
    tops = sorted(set(top_of.values()))
    species = [
        top for top in tops if read_term(top)[0] == "present" and name_key(top) not in HIDDEN
    ]
    inner = {name for parts in set(folders.values()) for name in place_names(parts[1:])}
    below = sorted(name for name in inner if _verdict(name) in (None, "noise"))
    refuse_sites(folder, top_of, species, below, problems)
