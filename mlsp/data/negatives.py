"""What labels cannot show when they lack recordings of absence."""

from itertools import islice

import pandas as pd

from mlsp._plumbing.errors import MlspError, some
from mlsp.data.dataset import Dataset, Item

_FEWEST_BACKGROUNDS = 3
_ADVICE = "Add clips with none of your species: an empty label, or a folder named background."


def species_without_negatives(labels: pd.DataFrame) -> list[str]:
    """The species that are known to be absent nowhere. ``labels`` may hold ``pd.NA``."""
    return list(labels.columns[labels.all().to_numpy(bool) & labels.any().to_numpy(bool)])


def has_background(dataset: Dataset) -> bool:
    """Whether a few recordings hold sound and surely no species. "Not Wren" may be another bird."""
    empty = dataset.labels.index[~dataset.labels.any(axis=1).to_numpy()]
    items = dataset.items_of(key for key in empty if key not in dataset.unsure)
    sounding = (item for item in items if not _is_silent(item))
    return len(list(islice(sounding, _FEWEST_BACKGROUNDS))) == _FEWEST_BACKGROUNDS


def _is_silent(item: Item) -> bool:
    try:
        return item.clip is not None and item.clip.is_silent()
    except MlspError:  # It is reported where the audio is checked.
        return True


def lack_of_negatives(dataset: Dataset) -> list[str]:
    """A line for each thing that cannot be learnt or promised."""
    labels = dataset.all_labels()
    causes, can_add_clips = [], "audio" in dataset.holds() and not dataset.soundscapes
    if everywhere := species_without_negatives(labels):
        causes.append(
            f"There are no negatives for {some(everywhere)}: every labelled recording holds it, so "
            f"a model cannot learn to tell it from anything else, and will not report it. {_ADVICE}"
        )
    elif len(labels) and can_add_clips and not has_background(dataset):
        causes.append(
            f"There are no background clips, or fewer than {_FEWEST_BACKGROUNDS} with sound in "
            "them. A model may find a species in audio that holds none, and no precision can be "
            f"promised. {_ADVICE}"
        )
    return causes
