"""A data set: recordings, which carry no species labels, and the labels beside them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mlsp import cache, limits
from mlsp.audio.clip import Clip
from mlsp.data.events import Events
from mlsp.data.label_set import LabelSet
from mlsp.data.names import fold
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

    ``labels`` has a column for each species, and a row for each recording in which all of them are
    known, so that False is always a sure absence. ``all_labels`` has the other rows too, from what
    ``unsure`` holds. ``keys`` holds the columns that name a recording in a submission. ``folds``
    and ``groups`` are None where the data gives none. All are indexed by recording id. ``events``
    are the annotations that windows were labelled from, if any.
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
    unsure: dict[str, LabelSet] = field(default_factory=dict)
    events: Events | None = None

    @property
    def species(self) -> list[str]:
        return list(self.labels.columns)

    @property
    def labelled(self) -> list[Item]:
        """The recordings with labels, in the order of ``labels``."""
        return self.items_of(self.labels.index)

    def items_of(self, ids: Iterable[str]) -> list[Item]:
        by_id = {item.id: item for item in self.items}
        return [by_id[recording] for recording in ids]

    def all_labels(self, species: Sequence[str] | None = None) -> pd.DataFrame:
        """Every row of which anything is known, with ``pd.NA`` for what is not.

        Other ``species`` may be asked for. One that the labels never name is absent wherever
        they are complete.
        """
        wanted = self.species if species is None else list(species)
        spelt = {fold(name): name for name in wanted}
        table = self.labels.rename(columns=lambda name: spelt.get(fold(name), name))
        table = table.reindex(columns=wanted, fill_value=False).astype("boolean")
        if not self.unsure:
            return table
        states = {labels: labels.states(wanted) for labels in set(self.unsure.values())}
        rows = [states[labels] for labels in self.unsure.values()]
        doubtful = pd.DataFrame(rows, list(self.unsure), wanted, dtype="boolean")
        table = pd.concat([table.drop(doubtful.index, errors="ignore"), doubtful.dropna(how="all")])
        order = [item.id for item in self.items if item.id in table.index]
        return table.loc[order].rename_axis("id")

    @property
    def hidden(self) -> list[Item]:
        known = {*self.labels.index, *self.unsure}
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
            "site": any(item.site for item in self.items_of([*self.labels.index, *self.unsure])),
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
        parts += self.unsure.items()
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


def label_fields(
    ids: Sequence[str], label_sets: Sequence[LabelSet | None], species: Sequence[str]
) -> tuple[pd.DataFrame, dict[str, LabelSet]]:
    """A data set's ``labels`` and ``unsure``. Recordings whose set is None are hidden."""
    unsure = {
        key: labels
        for key, labels in zip(ids, label_sets, strict=True)
        if labels is not None and not labels.is_sure
    }
    with_gaps = {labels for labels in set(unsure.values()) if None in labels.states(species)}
    listed = set(species)
    complete = [
        None
        if labels is None or labels in with_gaps
        else [name for name in labels.present if name in listed]
        for labels in label_sets
    ]
    return label_frame(ids, complete, species), unsure


def analysis_rate(items: Sequence[Item]) -> int | None:
    """The highest sample rate that nine in ten of the recordings reach, up to a limit."""
    rates = sorted(item.clip.native_rate for item in items if item.clip)
    if not rates:
        return None
    usual = rates[int(_SHARE_BELOW_ANALYSIS_RATE * len(rates))]
    return max(min(usual, limits.ANALYSIS_RATE), limits.LOWEST_RATE)
