"""A data set: recordings, which carry no species labels, and the labels beside them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing import cache, limits
from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, counted
from mlsp._plumbing.files import file_digest
from mlsp.audio.clip import Clip
from mlsp.data.events import Events
from mlsp.data.forms import Form
from mlsp.data.label_set import LabelSet
from mlsp.data.names import name_key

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
    position: tuple[float, float] | None = field(default=None, kw_only=True)
    month: int | None = field(default=None, kw_only=True)

    @property
    def audio(self) -> Clip:
        if self.clip is None:
            raise MlspError(f"Recording {self.id} has no audio.")
        return self.clip

    def without_annotations(self) -> "Item":
        """The recording as a model may see it when it predicts."""
        return replace(self, mask=None, bag=self.bag and replace(self.bag, species=None))


class Soundscapes(NamedTuple):
    """What a contest adds when it is judged on windows of long recordings.

    ``labelled`` has the ids of the windows that are like the test's, and ``unlabelled`` whole files
    that are only to learn from. The ``form`` has every row to submit, also those with no audio.
    """

    labelled: frozenset[str]
    unlabelled: list[Item]
    form: Form


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Shown):
    """Recordings, and the labels of those that are not hidden.

    Get one from ``load_dataset``, or from ``Dataset.from_clips``. All tables are indexed by
    recording id.

    Parameters
    ----------
    path : pathlib.Path
        The folder.
    layout : str
        The name of its layout.
    items : list
        Every recording, with its ``id``, ``clip`` and ``site``. ``labelled`` and ``hidden`` give
        those of ``labels``, and those with no labels.
    labels : pandas.DataFrame
        A boolean column for each of the ``species``, and a row for each recording in which all of
        them are known, so that False is always a sure absence. ``all_labels()`` has the other rows
        too, with ``pd.NA`` for what is unknown.
    keys : pandas.DataFrame
        The columns that name a recording in a submission.
    species_names : dict
        The full name for each code, where there is one.
    class_ids : list of int, optional
        The species' numbers, in the 2013 contest's layout.
    folds, groups : pandas.Series, optional
        Each recording's fold, and what it must be held out with.
    read_from : list of pathlib.Path
        The tables that were read.
    unsure : dict
        What is known of each recording that has a doubt.
    events : Events, optional
        The annotations that windows were labelled from.
    sample_weight : pandas.Series, optional
        How many rows each counts as in training. Scores count each once.
    training_only : frozenset of str
        The recordings that are never scored.
    copy_of : dict
        The original of each copy, with which it is always held out.
    scientific_names : dict
        For each code that has one. A pretrained network's classes are matched by them.
    soundscapes : optional
        In a BirdCLEF folder: the ids of its ``labelled`` windows, and its ``unlabelled`` files.
    is_of_verdicts : bool
        Whether its labels are a reviewer's verdicts on detections.

    Examples
    --------
    >>> dataset = mlsp.load_dataset(mlsp.make_demo_data("demo", recordings=16))
    >>> dataset.species[:2], dataset.labelled[0].clip.seconds
    (['SY01', 'SY02'], 10.0)
    """

    path: Path
    layout: str
    items: list[Item]
    labels: pd.DataFrame
    keys: pd.DataFrame
    species_names: dict[str, str] = field(default_factory=dict)
    class_ids: list[int] | None = None
    folds: pd.Series | None = None
    groups: pd.Series | None = None
    read_from: list[Path] = field(default_factory=list)
    unsure: dict[str, LabelSet] = field(default_factory=dict)
    events: Events | None = None
    sample_weight: pd.Series | None = None
    training_only: frozenset[str] = frozenset()
    copy_of: dict[str, str] = field(default_factory=dict)
    scientific_names: dict[str, str] = field(default_factory=dict)
    soundscapes: Soundscapes | None = None
    is_of_verdicts: bool = False

    @classmethod
    def from_clips(
        cls,
        clips: Any,
        labels: Any,
        *,
        sample_rate: int | None = None,
        sites: Any = None,
        groups: Any = None,
        folds: Any = None,
        sample_weight: Any = None,
        training_only: Iterable[str] = (),
        copy_of: Mapping[str, str] | None = None,
    ) -> "Dataset":
        """Make a data set without a folder.

        Parameters
        ----------
        clips : dict or sequence
            Paths, Clips, arrays of samples or pairs (samples, rate). The keys of a dictionary are
            the ids. In a sequence, a file's id is its path, and any other's is its position.
        labels : DataFrame, dict or sequence
            A column of 0, 1 or missing for each species, or for each recording a list of species,
            or text as in ``labels.csv``, except that spaces separate nothing. A recording of which
            nothing is said is hidden.
        sample_rate : int, optional
            The rate of bare arrays, in Hz.
        sites, groups, folds, sample_weight : dict or sequence, optional
            A value for each recording. These and the labels go by id, or by the end of a file's
            path, if they are a dictionary or have such an index. Otherwise they go by position.
        training_only, copy_of : optional
            As in ``Dataset``.

        Returns
        -------
        Dataset

        Examples
        --------
        >>> noise = np.random.default_rng(0).normal(size=(3, 8000))
        >>> dataset = mlsp.Dataset.from_clips(noise, [["Wren"], [], None], sample_rate=8000)
        >>> dataset.labels["Wren"].to_dict(), len(dataset.hidden)
        ({'0': True, '1': False}, 1)
        """
        from mlsp.data.in_memory import dataset_from_clips  # It is built on this class.

        columns = {"sites": sites, "groups": groups, "folds": folds, "sample_weight": sample_weight}
        return dataset_from_clips(clips, labels, sample_rate, columns, training_only, copy_of or {})

    def original_of(self, recording: str) -> str:
        """The recording that one is a copy of, at any remove, or else itself."""
        chain = [recording]
        while (original := self.copy_of.get(chain[-1])) is not None:
            if original in chain:  # Each is said to copy the other, so any one stands for them.
                return min(chain[chain.index(original) :])
            chain.append(original)
        return chain[-1]

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        headline = (
            f"{self.path}: {counted(len(self.items), 'recording')}, of which {len(self.hidden):,} "
            f"are hidden, and {len(self.species):,} species."
        )
        return headline, [self.all_labels().sum().to_frame("recordings")]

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
        spelt = {name_key(name): name for name in wanted}
        table = self.labels.rename(columns=lambda name: spelt.get(name_key(name), name))
        table = table.reindex(columns=wanted, fill_value=False).astype("boolean")
        if not self.unsure:
            return table
        distinct = {labels: row for row, labels in enumerate(set(self.unsure.values()))}
        states = pd.DataFrame([labels.states(wanted) for labels in distinct], columns=wanted)
        rows = [distinct[labels] for labels in self.unsure.values()]
        doubtful = states.astype("boolean").iloc[rows].set_axis(list(self.unsure))
        table = pd.concat([table.drop(doubtful.index, errors="ignore"), doubtful.dropna(how="all")])
        order = [item.id for item in self.items if item.id in table.index]
        return table.loc[order].rename_axis("id")

    @property
    def hidden(self) -> list[Item]:
        known = {*self.labels.index, *self.unsure}
        return [item.without_annotations() for item in self.items if item.id not in known]

    @property
    def table_names(self) -> list[str]:
        return list(self.items[0].tables) if self.items else []

    def holds(self) -> set[str]:
        """Which of audio, bags, tables, site, site-table, position and soundscapes are here."""
        labelled = self.items_of([*self.labels.index, *self.unsure])
        present = {
            "audio": all(item.clip for item in self.items),
            "bags": all(item.bag for item in self.items),
            "tables": bool(self.table_names),
            "site": any(item.site for item in labelled),
            "site-table": any(item.site_table is not None for item in self.items[:1]),
            "position": any(item.position for item in labelled),
            "soundscapes": self.soundscapes is not None,
        }
        return {name for name, found in present.items() if found}

    def files(self) -> list[Path]:
        """Every file that the data set is made of."""
        audio = [item.clip.path for item in self.items if item.clip and item.clip.path]
        unlabelled = self.soundscapes.unlabelled if self.soundscapes else []
        audio += [item.clip.path for item in unlabelled if item.clip and item.clip.path]
        masks = [item.mask.path for item in self.items if item.mask]
        return list(dict.fromkeys([*self.read_from, *audio, *masks]))

    def fingerprint(self) -> str:
        """A digest of the content, the same wherever and in whichever dialect it is stored."""
        columns = [self.folds, self.groups, self.items[0].site_table if self.items else None]
        parts: list[object] = [self.species, list(self.labels.index), self.labels.to_numpy()]
        parts += [None if column is None else column.to_csv(header=False) for column in columns]
        parts += self.unsure.items()
        parts += [*sorted(self.training_only), *self.copy_of.items()]
        if self.sample_weight is not None:
            parts.append(self.sample_weight.to_numpy())
        for item in self.items:
            parts += [item.id, item.site, item.clip and item.clip.identity()]
            parts += [item.bag and item.bag.instances, item.mask and file_digest(item.mask.path)]
            parts += [row.values for row in item.tables.values()]
            parts += [item.position, item.month] if self.soundscapes else []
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
