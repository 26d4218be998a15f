"""What a submission must hold: the audio to predict, and the form to hand in."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike
from mlsp._plumbing.plugin_files import blaming
from mlsp.data.dataset import Dataset, Item
from mlsp.data.form_reading import read_sample
from mlsp.data.forms import Form, species_as_named, standard_form, with_class_ids
from mlsp.data.load import layout_of
from mlsp.data.matching_rows import matching_ids
from mlsp.data.problems import Problems
from mlsp.data.same_ids import same_ids
from mlsp.data.table import find_table

log = logging.getLogger("mlsp")


@dataclass(frozen=True, eq=False)
class Request:
    """With no ``form``, the layout makes its own table. ``names`` are the form's, by item."""

    dataset: Dataset
    items: list[Item]
    form: Form | None
    sample: Path | None = None
    names: dict[str, str] = field(default_factory=dict)

    def by_row(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The scores under the form's names for recordings. A row with no audio scores 0."""
        if self.form is None:
            return scores
        named = scores.loc[list(self.names)].rename(index=self.names) if self.names else scores
        return named.reindex(list(dict.fromkeys(self.form.recordings)), fill_value=0)

    def table(self, scores: pd.DataFrame) -> pd.DataFrame:
        """What to hand in, for the items' scores."""
        if self.form:
            return self.form.fill(with_class_ids(self.dataset, self.by_row(scores), self.form))
        layout = layout_of(self.dataset)
        with blaming(layout):
            table = layout.submission(self.dataset, scores.copy())
        if not isinstance(table, pd.DataFrame):
            raise MlspError(f"The submission of the layout {layout.name!r} must be a DataFrame.")
        # An index is not written, so where only that names the recordings, it becomes a column.
        is_all_scores = all(pd.api.types.is_float_dtype(dtype) for dtype in table.dtypes)
        return table.reset_index() if is_all_scores and table.index.name else table

    def checked(self) -> Request:
        """Fail now, and not after the training."""
        try:
            self.table(pd.DataFrame(0.0, [item.id for item in self.items], self.dataset.species))
        except MlspError as error:
            raise MlspError(f"{self.sample}: {error}" if self.sample else error) from None
        if self.form and self.sample:
            named = species_as_named(self.dataset, self.form)
            unknown = self.form.unknown_species(named)
            if unknown and not self.form.is_of_any_species(named):
                log.warning(
                    "%s has species that the data lacks, which score 0: %s.",
                    self.sample,
                    some(unknown),
                )
        return self


def request_for(
    dataset: Dataset, like: PathLike | None, *, wide: bool, looks_for_sample: bool
) -> Request:
    """As the sample given, or else wide, or else as the folder's own sample or its layout."""
    sample = None if like is None else Path(like)
    form = read_sample(sample, dataset.species) if sample else None
    if wide and form and form.shape != "wide":
        raise MlspError(f"{like} is not wide, so --wide cannot follow it. Give only one of them.")
    if dataset.soundscapes:
        return _of_soundscapes(dataset, dataset.soundscapes.form, sample, form, wide).checked()
    if not (hidden := dataset.hidden):
        raise MlspError(
            f"{dataset.path} has no hidden recordings to predict. Label those with ?, "
            "or make a contest with mlsp split."
        )
    if sample and form:
        return _following(dataset, sample, form)
    if not (wide or layout_of(dataset).is_own_code()):
        return Request(dataset, hidden, None).checked()
    usual = standard_form(dataset, [item.id for item in hidden], wide=wide)
    own = find_table(dataset.path, "sample_submission", Problems())
    if own and looks_for_sample and not wide:
        try:
            if (form := read_sample(own, dataset.species)).columns() != usual.columns():
                log.info("Following %s", own)
                return _following(dataset, own, form)
        except MlspError as error:
            log.warning("%s So it is not followed.", error)
    return Request(dataset, hidden, usual).checked()


def _of_soundscapes(
    dataset: Dataset, own: Form, sample: Path | None, form: Form | None, wide: bool
) -> Request:
    """A sample lists only a few rows, so it gives the form and the audio gives the rows."""
    ids, hidden = list(dict.fromkeys(own.recordings)), dataset.hidden
    if not hidden:
        log.warning(
            "%s has no audio in test_soundscapes, so the submission is a placeholder of zeros.",
            dataset.path,
        )
    if form and ids:
        form = form.for_windows(ids, own.species or dataset.species)
    usual = standard_form(dataset, ids, wide=True) if wide else own
    return Request(dataset, hidden, form or usual, sample)


def _following(dataset: Dataset, sample: Path, form: Form) -> Request:
    hidden, asked = dataset.hidden, list(dict.fromkeys(form.recordings))
    found = dict(zip(asked, _meant(asked, hidden), strict=True))
    names = {key: name for name, key in found.items() if key}
    strangers = [name for name, key in found.items() if names.get(key or "") != name]
    if not strangers:
        if not (len(dataset.labels) or dataset.unsure):  # Nothing else says what the test is.
            hidden = [item for item in hidden if item.id in names]
        if unasked := [item.id for item in hidden if item.id not in names]:
            log.warning("%s leaves out the hidden recordings %s.", sample, some(unasked))
        return Request(dataset, hidden, form, sample, names).checked()
    if windows := _windows(asked, hidden):
        return Request(dataset, windows, form, sample).checked()
    raise MlspError(
        f"{sample}: The sample has recordings that are not predicted: {some(strangers, 3)}. "
        f"The hidden ones are named {some((item.id for item in hidden), 3)}."
    )


def _meant(names: list[str], items: list[Item]) -> list[str | None]:
    """Each name's recording, by its id or else by its file."""
    by_id = same_ids(names, [item.id for item in items])
    if None not in by_id:
        return by_id
    return [one or other for one, other in zip(by_id, matching_ids(names, items), strict=True)]


def _windows(names: list[str], hidden: list[Item]) -> list[Item] | None:
    """For names such as FILE_5 and FILE_10: windows of whole files, by their last second."""
    ends_of: dict[str, dict[str, int]] = defaultdict(dict)
    for name in names:
        file, _, last = name.rpartition("_")
        if not last.isdecimal() or not int(last):
            return None
        ends_of[file][name] = int(last)
    whole = {item.id: item for item in hidden if item.clip and item.clip.end is None}
    files = _meant(list(ends_of), list(whole.values()))
    # An end is a whole number of windows, so this is their length even if some are left out.
    seconds = int(np.gcd.reduce([end for ends in ends_of.values() for end in ends.values()]))
    windows = []
    for key, ends in zip(files, ends_of.values(), strict=True):
        if key is None:
            return None
        for name, end in ends.items():
            if end - seconds < whole[key].audio.seconds:
                clip = replace(whole[key].audio, start=end - seconds, end=end)
                windows.append(replace(whole[key], id=name, clip=clip))
    return windows
