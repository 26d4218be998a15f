"""Taking out of a handout what would give its answers away."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import soxr

from mlsp.audio.clip import Clip
from mlsp.audio.decode import probe
from mlsp.data.dataset import Dataset, Item, TableRow
from mlsp.data.names import fold
from mlsp.errors import some

log = logging.getLogger("mlsp")

_FLAC_HOLDS = ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24")
_SHARED_BAND = 0.9
_FEWEST_ROWS_TO_TELL = 5
_ROWS_PER_CODE = 2
_SHARE_THAT_SETTLES, _SHARE_THAT_COVERS, _UNLIKELY = 0.9, 0.8, 0.05
_SHORTEST_TELLING_NAME = 3


class AudioForm(NamedTuple):
    """One format for all clips, so that it says nothing of where a recording came from."""

    suffix: str
    subtype: str
    sample_rate: int
    rates_differed: bool

    @classmethod
    def for_items(cls, items: Sequence[Item]) -> "AudioForm":
        """The least that every recording has. A finer one would show which had more."""
        infos = [probe(item.clip.path) for item in items if item.clip and item.clip.path]
        rates, subtypes = {info.sample_rate for info in infos}, {info.subtype for info in infos}
        if len(rates) > 1:
            log.warning("Sample rates differ, so all the audio is brought to %d Hz.", min(rates))
        rate, kinds = min(rates, default=0), {(info.subtype, info.channels) for info in infos}
        if len(rates) > 1 or len(kinds) > 1:
            return cls(".flac", "PCM_16", rate, len(rates) > 1)
        if subtypes <= {*_FLAC_HOLDS} and all(info.channels == 1 for info in infos):
            return cls(".flac", "PCM_24", rate, False)
        return cls(".wav", "FLOAT", rate, False)

    def samples(self, clip: Clip) -> np.ndarray:
        """A clip's samples in this form."""
        samples = np.nan_to_num(clip.raw(), nan=0, posinf=0, neginf=0)
        if self.rates_differed:
            # Every clip passes the same filter, or the top of the band would show which were not.
            narrow = _SHARED_BAND * self.sample_rate
            samples = soxr.resample(samples, clip.native_rate, narrow)
            samples = soxr.resample(samples, narrow, self.sample_rate)
            length = max(round(clip.seconds * self.sample_rate), 1)
            samples = np.pad(samples, (0, max(length - len(samples), 0)))[:length]
        if self.subtype != "FLOAT":
            samples = samples / max(float(np.abs(samples).max()), 1)
        return samples


def without_telling_columns(items: list[Item], labels: pd.DataFrame) -> list[Item]:
    """Drop table columns that are the answers in disguise, or that number the original rows."""
    kept: dict[str, list[int]] = {}
    for name, (columns, _) in items[0].tables.items():
        values = np.array([item.tables[name].values for item in items])
        telling = [_is_a_code(column, labels) or _counts_rows(column) for column in values.T]
        if any(telling):
            log.warning(
                "These columns of the table %s would give the answers away, and are left out: %s.",
                name,
                some(np.array(columns)[telling]),
            )
        if not all(telling):
            kept[name] = np.flatnonzero(~np.array(telling)).tolist()
    names = {name: tuple(items[0].tables[name].columns[at] for at in kept[name]) for name in kept}
    return [
        replace(item, tables={n: TableRow(names[n], item.tables[n].values[kept[n]]) for n in kept})
        for item in items
    ]


def with_discreet_sites(items: list[Item], dataset: Dataset) -> list[Item]:
    """If any site is named after a species, give them all numbers, in the items' order."""
    sites = list(dict.fromkeys(item.site for item in items if item.site))
    names = [fold(name) for name in (*dataset.species, *dataset.species_names.values()) if name]
    words = {word for name in names for word in re.findall(r"[^\W\d_]+", name)}
    telling = {word for word in (*names, *words) if len(word) >= _SHORTEST_TELLING_NAME}
    named = [site for site in sites if fold(site) in names or any(w in fold(site) for w in telling)]
    if not named:
        return items
    log.warning("Some sites are named after species (%s), so all are renamed.", some(named, 3))
    numbers = {fold(site): f"site{number}" for number, site in enumerate(sites, start=1)}
    table = items[0].site_table
    if table is not None:
        table = table.loc[[site for site in numbers if site in table.index]].rename(index=numbers)
    return [
        replace(item, site=item.site and numbers[fold(item.site)], site_table=table)
        for item in items
    ]


def warn_of_other_clues(items: list[Item], labels: pd.DataFrame, is_training: np.ndarray) -> None:
    """Name what cannot be taken out, but would let a contestant look up the hidden labels."""
    clues = {
        "site": ([item.site or "" for item in items], "Split with --group-by site"),
        "length": ([item.clip and round(item.clip.seconds, 3) for item in items], "Cut them alike"),
    }
    for clue, (values, advice) in clues.items():
        codes = pd.factorize(np.array(values, object), use_na_sentinel=False)[0]
        is_shared = np.isin(codes[~is_training], codes[is_training]).mean() > 0.5
        if is_shared and _settles_the_labels(codes, labels):
            log.warning("A recording's %s gives its labels away. %s.", clue, advice)


def _is_a_code(values: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether a few distinct values settle the labels, or one value marks a species."""
    distinct, codes = np.unique(values, return_inverse=True)
    if len(distinct) * _ROWS_PER_CODE > len(values):
        return False
    if _settles_the_labels(codes, labels):
        return True
    # The class of each row's first species, say, or a species' own column of 0 and 1.
    by_code = labels.groupby(codes)
    sizes, shares = by_code.size().to_numpy(), by_code.mean().to_numpy()
    chance = labels.mean().to_numpy() ** sizes[:, None]
    marks_a_species = ((shares == 1) & (chance < _UNLIKELY)).any(axis=1)
    is_empty = ~shares.any(axis=1)
    marked = sizes[marks_a_species].sum()
    if marked < _FEWEST_ROWS_TO_TELL:
        return False
    is_whole_species = ((shares == 1) & (sizes[:, None] == labels.sum().to_numpy())).any(axis=1)
    covers_all = marked >= _SHARE_THAT_COVERS * sizes[~is_empty].sum()
    return bool(covers_all or (len(distinct) == 2 and is_whole_species.any()))


def _settles_the_labels(codes: np.ndarray, labels: pd.DataFrame) -> bool:
    """Whether rows with one code nearly always have the same labels, beyond what chance gives."""
    sets = labels.groupby(list(labels.columns), sort=False).ngroup().to_numpy()
    commonest = pd.Series(sets).groupby(codes).agg(lambda rows: rows.value_counts().max())
    repeats = len(codes) - len(commonest)  # A code's first row agrees with itself.
    by_chance = np.bincount(sets).max() / len(sets)
    if repeats < _FEWEST_ROWS_TO_TELL or by_chance == 1:
        return False
    agreeing = (commonest.sum() - len(commonest)) / repeats
    return bool((agreeing - by_chance) / (1 - by_chance) >= _SHARE_THAT_SETTLES)


def _counts_rows(values: np.ndarray) -> bool:
    """An index would undo the shuffle, and data is often in order of species."""
    is_whole = (values == np.round(values)).all()
    is_unique = len(np.unique(values)) == len(values) > _FEWEST_ROWS_TO_TELL
    return bool(is_whole and is_unique and np.ptp(values) < 3 * len(values))
