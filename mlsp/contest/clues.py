"""Taking out of a handout what would give its answers away."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import soxr

from mlsp._plumbing.errors import some
from mlsp.audio.clip import Clip
from mlsp.contest import telling
from mlsp.data.dataset import Dataset, Item, TableRow
from mlsp.data.names import name_key

log = logging.getLogger("mlsp")

_FLAC_HOLDS = ("PCM_U8", "PCM_S8", "PCM_16", "PCM_24")
_SHARED_BAND = 0.9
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
        infos = [item.clip.info() for item in items if item.clip]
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


def without_telling_columns(items: Sequence[Item], labels: pd.DataFrame) -> list[Item]:
    """Drop columns that are the answers in disguise, or that number the rows in their order."""
    kept: dict[str, list[int]] = {}
    for name, (columns, _) in items[0].tables.items():
        values = np.array([item.tables[name].values for item in items])
        tells = [telling.is_a_code(x, labels) or telling.numbers_rows(x, labels) for x in values.T]
        _say_left_out(f"the table {name}", np.array(columns)[tells])
        if not all(tells):
            kept[name] = np.flatnonzero(~np.array(tells)).tolist()
    names = {name: tuple(items[0].tables[name].columns[at] for at in kept[name]) for name in kept}
    sites = _without_telling_covariates(items, labels)
    return [
        replace(
            item,
            tables={n: TableRow(names[n], item.tables[n].values[kept[n]]) for n in kept},
            site_table=sites,
        )
        for item in items
    ]


def _without_telling_covariates(items: Sequence[Item], labels: pd.DataFrame) -> pd.DataFrame | None:
    """A column with a value for each site says no more than the site does, and stays."""
    if (table := items[0].site_table) is None:
        return None
    by_row = table.reindex([name_key(item.site or "") for item in items]).fillna(np.inf)
    coded = [
        name
        for name, values in by_row.items()
        if 2 * values.nunique() <= by_row.index.nunique()
        and telling.is_a_code(values.to_numpy(), labels)
    ]
    _say_left_out("the site table", coded)
    return table.drop(columns=coded) if len(coded) < table.shape[1] else None


def _say_left_out(table: str, columns: Collection[object]) -> None:
    if len(columns):
        log.warning(
            "These columns of %s would give the answers away, and are left out: %s.",
            table,
            some(columns),
        )


def with_discreet_sites(items: list[Item], labels: pd.DataFrame, dataset: Dataset) -> list[Item]:
    """If the sites' names could tell their species, give them all numbers, in the items' order."""
    sites = list(dict.fromkeys(item.site for item in items if item.site))
    names = [name_key(name) for name in (*dataset.species, *dataset.species_names.values()) if name]
    words = {word for name in names for word in re.findall(r"[^\W\d_]+", name)}
    hints = {word for word in (*names, *words) if len(word) >= _SHORTEST_TELLING_NAME}
    is_named = any(
        name_key(site) in names or any(h in name_key(site) for h in hints) for site in sites
    )
    # With one species to a site, sites that are alike in name tend to be alike in species.
    if not (is_named or (sites and telling.settles([item.site for item in items], labels))):
        return items
    log.warning("The sites' names could give the answers away, so they are replaced by numbers.")
    numbers = {name_key(site): f"site{number}" for number, site in enumerate(sites, start=1)}
    table = items[0].site_table
    if table is not None:
        table = table.loc[[site for site in numbers if site in table.index]].rename(index=numbers)
    return [
        replace(item, site=item.site and numbers[name_key(item.site)], site_table=table)
        for item in items
    ]


def warn_of_other_clues(items: list[Item], labels: pd.DataFrame, is_training: np.ndarray) -> None:
    """Name what cannot be taken out, but would let a contestant work out the hidden labels."""
    sites = np.array([item.site or "" for item in items])
    if np.isin(sites[~is_training], sites[is_training]).any() and telling.settles(sites, labels):
        log.warning("A recording's site gives its labels away. Split with --group-by site.")
    clips = [item.clip for item in items if item.clip]
    if len(clips) == len(items):
        if telling.follows(np.array([clip.seconds for clip in clips]), labels):
            log.warning("A clip's length gives its labels away. Cut the clips alike.")
        infos = [clip.info() for clip in clips]
        if telling.settles([f"{info.subtype} {info.channels}" for info in infos], labels):
            log.warning(
                "The labels follow each clip's first format, whose traces stay in its sound."
            )
    bags = [item.bag.instances for item in items if item.bag]
    if len(bags) == len(items) and all(len(bag) for bag in bags):
        firsts = np.array([bag[0] for bag in bags]).T
        if coded := [at + 1 for at, x in enumerate(firsts) if telling.is_a_code(x, labels)]:
            log.warning("These features of the bags give the labels away: %s.", some(coded))
