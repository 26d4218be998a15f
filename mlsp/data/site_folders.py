"""Telling sites' folders from species', which would train a model that knows only places."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError, some
from mlsp.audio.clip import Clip
from mlsp.audio.clock import recorder_prefix
from mlsp.audio.decode import probe
from mlsp.audio.likeness import sound_digest
from mlsp.data.label_set import read_term
from mlsp.data.names import name_key
from mlsp.data.places import is_date, looks_like_a_place
from mlsp.data.problems import Problems

_NAMES_A_BIRD = re.compile(
    r"\b(wren|robin|warbler|thrush|sparrow|finch|tit|owl|woodpecker|jay|crow|dove|pigeon|lark|pipit"
    r"|blackbird|flycatcher|bunting|chickadee|vireo|nuthatch|cuckoo|gull|duck|goose|frog)s?\b"
)
_STAMP = r"\d{4}-?\d\d-?\d\d[_t$ -]\d\d-?\d\d-?\d\d"
_STRAIGHT_FROM_A_RECORDER = re.compile(rf"(.*[_$-])?{_STAMP}[tz]?|(zoom|ste|mono)-?\d{{3,4}}(_.*)?")
_NUMBERED = re.compile(r"[a-z]{0,3}[ _-]?\d+")
_SECONDS_OF_A_WHOLE_RECORDING = 50
_WAY_OUT = (
    "If they are species, list them in species.csv. If not, label the audio in labels.csv or with "
    "Raven tables, or search it with mlsp scan."
)


def refuse_sites(
    folder: Path,
    top_of: Mapping[Path, str],
    species: Sequence[str],
    below: Sequence[str],
    problems: Problems,
) -> None:
    """Refuse top folders that are plainly sites, and warn of those that may be.

    ``top_of`` gives each file's top folder, ``species`` are those that would be read as species,
    and ``below`` are the folders inside them that would be read as sites, or as noise.
    """
    are_stamped = all(re.search(_STAMP, name_key(path.stem)) for path in top_of)
    like_sites = [
        top
        for top in species
        if looks_like_a_place(top)
        or is_date(top)
        or (are_stamped and _NUMBERED.fullmatch(name_key(top)))
    ]
    # A folder such as "background", or a bird's name, shows that someone sorted by species.
    shows_no_sign = len(species) == len(set(top_of.values())) and not _any_bird(species)
    inner = [name for name in below if read_term(name)[0] != "nothing"]
    holds_species = bool(inner) and (_any_bird(inner) or len(inner) < len(below))
    is_raw = not inner and all(
        _STRAIGHT_FROM_A_RECORDER.fullmatch(name_key(p.stem)) for p in top_of
    )
    if species and 2 * len(like_sites) >= len(species):
        cause = "are named like sites or dates"
    elif shows_no_sign and holds_species:
        cause = f"hold folders of species ({some(inner, 3)}), where mlsp reads SPECIES/SITE/"
    elif shows_no_sign and is_raw and _are_whole_cards(top_of):
        cause = "hold recorders' own files, as sites' folders do"
    else:
        if doubtful := species if shows_no_sign and is_raw else like_sites:
            problems.warnings.append(
                f"{folder}: {some(doubtful)} could be sites, and are read as species. {_WAY_OUT}"
            )
        return
    raise MlspError(f"{folder}: the folders {some(species)} {cause}. {_WAY_OUT}")


def _any_bird(names: Iterable[str]) -> bool:
    return any(_NAMES_A_BIRD.search(name_key(name).replace("_", " ")) for name in names)


def _are_whole_cards(top_of: Mapping[Path, str]) -> bool:
    """Whether the folders share a schedule, have a recorder each, or hold long recordings."""
    # One second tells a copy from another recording, without reading a season of audio.
    recordings = {(path.name, sound_digest(Clip(path, end=1.0).raw())) for path in top_of}
    if len({path.name for path in top_of}) < len(recordings):
        return True
    recorders = {(top, recorder_prefix(path)) for path, top in top_of.items()}
    if len(recorders) == len(set(top_of.values())) == len({name for _, name in recorders}):
        return True
    seconds = np.median([probe(path).seconds for path in top_of])
    return bool(seconds > _SECONDS_OF_A_WHOLE_RECORDING)
