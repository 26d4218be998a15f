"""Several data sets as one, such as labels and the verdicts on a scan."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import path_text
from mlsp.data.dataset import Dataset, Item, label_fields
from mlsp.data.events import Events
from mlsp.data.label_set import LabelSet
from mlsp.data.layouts.folders import top_folders
from mlsp.data.load import Data, all_labelled_as, check_limits, folder_without_labels
from mlsp.data.names import name_key
from mlsp.scoring.splits import joined_groups

log = logging.getLogger("mlsp")


def load_together[Source: Data](
    sources: Sequence[Source], load: Callable[[Source], Dataset]
) -> list[Dataset]:
    """A search's folder of examples counts too, if another source has the species of its name."""
    datasets, unlabelled = {}, {}
    for number, source in enumerate(sources):
        try:
            datasets[number] = load(source)
        except MlspError as error:
            if (folder := folder_without_labels(source)) is None:
                raise
            unlabelled[number] = folder, error
    known = {
        name_key(name)
        for dataset in datasets.values()
        for name in (*dataset.species, *dataset.species_names.values())
    }
    for number, (folder, refusal) in unlabelled.items():
        is_flat = any(file.parent == folder.path for file in folder.audio)
        names = [folder.path.resolve().name] if is_flat else top_folders(folder.path, folder.audio)
        if len(names) > 1 or name_key(names[0]) not in known:
            raise refusal
        datasets[number] = all_labelled_as(folder, names)
    return [datasets[number] for number in sorted(datasets)]


def joined(datasets: Sequence[Dataset]) -> Dataset:
    """All their labelled rows. Where two have the same audio, the later one corrects the earlier.

    Species go by code, name or scientific name. Folds are dropped, as each numbers its own.
    """
    if len(datasets) == 1:
        return datasets[0]
    datasets = sorted(
        datasets, key=lambda dataset: (dataset.is_of_verdicts, not dataset.soundscapes)
    )
    if contest := next((later for later in datasets[1:] if later.soundscapes), None):
        raise MlspError(f"{contest.path} is a second BirdCLEF folder. Train on one at a time.")
    first, rows = datasets[0], _Rows()
    for number, dataset in enumerate(datasets, start=1):
        rows.add(dataset, number)
    ids = list(rows.items)
    labels, unsure = label_fields(ids, [rows.labels[key] for key in ids], rows.species)
    marked = [dataset.events for dataset in datasets if dataset.events is not None]
    events = (
        event._replace(label=rows.code_of.get(name_key(event.label), event.label))
        for own in marked
        for event in own.rows()
    )
    checked = (span for own in marked for span in own.checked)
    result = Dataset(
        first.path,
        first.layout,
        list(rows.items.values()),
        labels,
        pd.Index(ids, name="id").to_frame(),
        {code: name for d in datasets[::-1] for code, name in d.species_names.items()},
        groups=rows.groups(),
        read_from=[path for dataset in datasets for path in dataset.read_from],
        unsure=unsure,
        events=Events.of(events, checked) if marked else None,
        sample_weight=pd.Series(rows.sample_weight).reindex(ids, fill_value=1.0)
        if rows.sample_weight
        else None,
        training_only=frozenset(rows.training_only),
        copy_of=rows.copy_of,
        scientific_names={c: n for d in datasets[::-1] for c, n in d.scientific_names.items()},
        soundscapes=first.soundscapes,
        is_of_verdicts=all(dataset.is_of_verdicts for dataset in datasets),
    )
    check_limits(result)
    return result


class _Rows:
    """The rows so far. Those of the first data set keep their ids."""

    def __init__(self) -> None:
        self.items: dict[str, Item] = {}
        self.labels: dict[str, LabelSet] = {}
        self.species: list[str] = []
        self.code_of: dict[str, str] = {}
        self.sample_weight: dict[str, float] = {}
        self.training_only: set[str] = set()
        self.copy_of: dict[str, str] = {}
        self._group_of: dict[str, str] = {}
        self._row_of_audio: dict[str, str] = {}

    def add(self, dataset: Dataset, number: int) -> None:
        codes, earlier = self._codes(dataset), dict(self._row_of_audio)
        truth = dataset.all_labels()
        is_present, is_absent = (truth.eq(v).fillna(False).to_numpy(bool) for v in (True, False))
        prefix = "" if number == 1 else f"{number}/"
        for row, item in enumerate(dataset.items_of(truth.index)):
            present = tuple(compress(codes, is_present[row]))
            said = LabelSet(present, absent=tuple(compress(codes, is_absent[row])), is_partial=True)
            if (same := earlier.get(item.audio.identity())) is not None:
                self.labels[same] = _corrected(self.labels[same], said)
                continue
            key = prefix + item.id
            is_whole = item.id not in dataset.unsure
            self.items[key] = replace(item, id=key, tables={})
            self.labels[key] = LabelSet(present) if is_whole else said
            self._row_of_audio[item.audio.identity()] = key
            group = item.id if dataset.groups is None else dataset.groups[item.id]
            self._group_of[key] = f"{prefix}{group}"
            if dataset.sample_weight is not None:
                self.sample_weight[key] = dataset.sample_weight[item.id]
        self.training_only |= {prefix + key for key in dataset.training_only} & set(self.items)
        self.copy_of |= {prefix + copy: prefix + of for copy, of in dataset.copy_of.items()}

    def groups(self) -> pd.Series:
        """Each one's own groups, joined wherever they share a file."""
        files = [
            path_text(item.audio.path.resolve()) if item.audio.path else key
            for key, item in self.items.items()
        ]
        numbers = joined_groups(list(self._group_of.values()), files)
        return pd.Series(numbers.astype(str), list(self.items))

    def _codes(self, dataset: Dataset) -> list[str]:
        """The code here for each of its species. A name that several of them share means none."""
        names_of = {
            code: {
                name_key(name)
                for name in (dataset.species_names.get(code), dataset.scientific_names.get(code))
                if name
            }
            for code in dataset.species
        }
        uses = Counter(name for names in names_of.values() for name in names)
        earlier, codes, before = dict(self.code_of), [], len(self.species)
        for code, names in names_of.items():
            keys = [name_key(code), *sorted(name for name in names if uses[name] == 1)]
            known = next((earlier[key] for key in keys if key in earlier), None)
            if known is None:
                self.species.append(code)
            codes.append(known or code)
            self.code_of = dict.fromkeys(keys, codes[-1]) | self.code_of
        if before and (added := self.species[before:]):
            log.warning(
                "%s has species that no earlier input names, so they are new: %s. If one is only "
                "spelt otherwise, give it that name too in the first input's species.csv.",
                dataset.path,
                some(added, 20),
            )
        return codes


def _corrected(earlier: LabelSet, later: LabelSet) -> LabelSet:
    kept = tuple(name for name in earlier.present if name not in later.absent)
    return replace(earlier, present=kept) | later
