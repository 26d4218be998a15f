"""A data set: recordings, which carry no species labels, and the labels beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mlsp import cache, limits
from mlsp.audio.clip import Clip
from mlsp.files import file_digest

UNLABELLED_INSTANCE = -1
_SHARE_BELOW_ANALYSIS_RATE = 0.1


@dataclass(frozen=True, eq=False)
class Bag:
    """The segments of one recording.

    ``instances`` is (segments, features). ``boxes`` is (segments, 4): first and last frame, lowest
    and highest row. ``species`` holds each segment's position in the species list, where someone
    labelled it, and ``identified`` says only whether they did.
    """

    instances: np.ndarray
    boxes: np.ndarray | None = None
    species: np.ndarray | None = None
    identified: np.ndarray | None = None


class TableRow(NamedTuple):
    """One recording's precomputed features."""

    columns: tuple[str, ...]
    values: np.ndarray


class MaskFile(NamedTuple):
    """A painted example of segmentation. ``on_spectrogram`` marks the contest's pictures."""

    path: Path
    on_spectrogram: bool = False


@dataclass(frozen=True, eq=False)
class Item:
    """Everything about one recording except which species are in it."""

    id: str
    clip: Clip | None = None
    site: str | None = None
    bag: Bag | None = None
    mask: MaskFile | None = None
    tables: Mapping[str, TableRow] = field(default_factory=dict)
    site_table: pd.DataFrame | None = None

    def without_annotations(self) -> "Item":
        """The recording as a model may see it when it predicts."""
        return replace(self, mask=None, bag=self.bag and replace(self.bag, species=None))


@dataclass(frozen=True, eq=False)
class Dataset:
    """Recordings, and the labels of those that are not hidden.

    ``labels`` has a row for each labelled recording and a column for each species. ``keys`` holds
    the columns that name a recording in a submission. ``folds`` and ``groups`` are None where the
    data gives none. All four are indexed by recording id.
    """

    path: Path
    layout: Literal["contest", "plain", "bags", "folders", "annotations"]
    items: list[Item]
    labels: pd.DataFrame
    keys: pd.DataFrame
    species_names: dict[str, str] = field(default_factory=dict)
    class_ids: list[int] | None = None
    folds: pd.Series | None = None
    groups: pd.Series | None = None
    sources: list[Path] = field(default_factory=list)

    @property
    def species(self) -> list[str]:
        return list(self.labels.columns)

    @property
    def labelled(self) -> list[Item]:
        """The recordings with labels, in the order of ``labels``."""
        by_id = {item.id: item for item in self.items}
        return [by_id[recording] for recording in self.labels.index]

    @property
    def hidden(self) -> list[Item]:
        known = set(self.labels.index)
        return [item.without_annotations() for item in self.items if item.id not in known]

    @property
    def table_names(self) -> list[str]:
        return list(self.items[0].tables)

    def holds(self) -> set[str]:
        """Which of audio, bags, tables, site and site-table are here."""
        present = {
            "audio": all(item.clip for item in self.items),
            "bags": all(item.bag for item in self.items),
            "tables": bool(self.table_names),
            "site": any(item.site for item in self.labelled),
            "site-table": self.items[0].site_table is not None,
        }
        return {name for name, found in present.items() if found}

    def files(self) -> list[Path]:
        """Every file that the data set is made of."""
        audio = [item.clip.path for item in self.items if item.clip and item.clip.path]
        masks = [item.mask.path for item in self.items if item.mask]
        return list(dict.fromkeys([*self.sources, *audio, *masks]))

    def fingerprint(self) -> str:
        """A digest of the content, the same wherever and in whichever dialect it is stored."""
        columns = [self.folds, self.groups, self.items[0].site_table]
        parts: list[object] = [self.species, list(self.labels.index), self.labels.to_numpy()]
        parts += [None if column is None else column.to_csv(header=False) for column in columns]
        for item in self.items:
            parts += [item.id, item.site, item.clip and item.clip.identity()]
            parts += [item.bag and item.bag.instances, item.mask and file_digest(item.mask.path)]
            parts += [row.values for row in item.tables.values()]
        return cache.digest(*parts)


def label_frame(
    ids: Sequence[str], label_sets: Sequence[Sequence[str] | None], species: Sequence[str]
) -> pd.DataFrame:
    """Labels as booleans. Recordings whose set is None are hidden, and get no row."""
    known = {key: names for key, names in zip(ids, label_sets, strict=True) if names is not None}
    position = {code: index for index, code in enumerate(species)}
    present = np.zeros((len(known), len(species)), bool)
    for row, names in enumerate(known.values()):
        present[row, [position[name] for name in names]] = True
    return pd.DataFrame(present, index=pd.Index(list(known), name="id"), columns=list(species))


def analysis_rate(items: Sequence[Item]) -> int | None:
    """The highest sample rate that nine in ten of the recordings reach, up to a limit."""
    rates = sorted(item.clip.native_rate for item in items if item.clip)
    if not rates:
        return None
    usual = rates[int(_SHARE_BELOW_ANALYSIS_RATE * len(rates))]
    return max(min(usual, limits.ANALYSIS_RATE), limits.LOWEST_RATE)
