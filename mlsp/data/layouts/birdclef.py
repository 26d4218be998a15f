"""BirdCLEF's folders, which are recognised so that no other layout misreads them."""

from __future__ import annotations

from mlsp._plumbing.errors import MlspError
from mlsp.data.dataset import Dataset
from mlsp.data.layouts.base import DataFolder, Layout
from mlsp.data.names import find_path, name_key

_FOLDERS = ("train_audio", "train_short_audio", "train_soundscapes", "test_soundscapes")


class BirdClef(Layout):
    """Its folders would pass for species, and its secondary labels for sure absences."""

    name = "birdclef"
    order = 40

    def detect(self, folder: DataFolder) -> bool:
        is_a_part = name_key(folder.path.resolve().name) in _FOLDERS
        return is_a_part or any(find_path(folder.path, name) for name in _FOLDERS)

    def read(self, folder: DataFolder) -> Dataset:
        raise MlspError(
            f"{folder.path} is laid out for BirdCLEF, which mlsp cannot read yet. To train on its "
            "audio, write a labels.csv with the columns file, labels and secondary_labels."
        )
