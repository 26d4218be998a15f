"""A folder of clips for each species."""

from pathlib import Path

from mlsp.audio.clip import Clip
from mlsp.data.dataset import Dataset, Item, label_frame
from mlsp.data.keys import file_keys
from mlsp.data.names import fold, portable_path
from mlsp.data.problems import Problems
from mlsp.data.species import parse_labels, read_species_list
from mlsp.files import file_digest

NOTHING_PRESENT = ("background", "noise", "nothing", "silence")
HIDDEN = ("unlabelled", "unlabeled")


def read_folders(folder: Path, audio: list[Path], problems: Problems) -> Dataset:
    """Label each clip by its top folder. Copies in several folders are one clip with each label."""
    if loose := [path for path in audio if path.parent == folder]:
        problems.warnings.append(f"{loose[0]} and any others in no species' folder are left out.")
    audio = [path for path in audio if path.parent != folder]
    tops = [path.relative_to(folder).parts[0] for path in audio]
    listed = read_species_list(folder, problems)
    label_sets, species = parse_labels(
        ["" if fold(top) in NOTHING_PRESENT + HIDDEN else top for top in tops],
        listed,
        lambda row, cause: problems.errors.append(f"{folder / tops[row]}: {cause}"),
        spaces_separate=False,
    )
    copies: dict[tuple[str, bool], tuple[Path, list[str]]] = {}
    for path, top, names in zip(audio, tops, label_sets, strict=True):
        key = file_digest(path), fold(top) in HIDDEN
        copies.setdefault(key, (path, []))[1].extend(names)
    paths = [path for path, _ in copies.values()]
    keys = file_keys([portable_path(str(path.relative_to(folder))) for path in paths])
    known = [None if hidden else names for (_, hidden), (_, names) in copies.items()]
    items = [Item(key, Clip(path)) for key, path in zip(keys.ids, paths, strict=True)]
    labels = label_frame(keys.ids, known, species)
    sources = [*audio, *([listed.path] if listed.path else [])]
    return Dataset(folder, "folders", items, labels, keys.frame, listed.names, sources=sources)
