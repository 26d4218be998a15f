"""What a layout of data folders must do."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd

from mlsp._plumbing.component import Component
from mlsp.audio.decode import find_audio
from mlsp.data.annotation_files import Annotations, read_annotations
from mlsp.data.dataset import Dataset
from mlsp.data.forms import standard_form
from mlsp.data.problems import Problems

WINDOW_SECONDS = 5.0


class WindowRule(NamedTuple):
    """How annotated boxes become windows. None stands for the default."""

    window: float | None = None
    min_overlap: float | None = None
    default_window: float = WINDOW_SECONDS


class DataFolder:
    """What a layout is asked about. What is slow to find out is found once, for them all."""

    def __init__(
        self, path: Path, problems: Problems, rule: WindowRule, *, is_for_predicting: bool = False
    ) -> None:
        self.path, self.problems, self.rule = path, problems, rule
        self.is_for_predicting = is_for_predicting  # A layout may then skip what is labelled.

    @cached_property
    def audio(self) -> list[Path]:
        """Every audio file below the folder."""
        found, passed_over = find_audio(self.path)
        if passed_over:
            self.problems.warnings.append(passed_over)
        return found

    @cached_property
    def annotations(self) -> Annotations:
        """All that its annotation files say."""
        return read_annotations(self.path, self.audio, self.problems)


class Layout(Component):
    """A way to arrange a data folder. A subclass with a ``name`` is tried on every folder.

    It writes ``detect`` and ``read``, which get the folder's ``path``, its ``audio`` files, and
    ``problems`` with lists of ``errors`` and ``warnings`` to add to. It may name the ``metric`` to
    rank by, and write ``submission``. Layouts are tried in rising ``order``, yours first.

    Parameters
    ----------
    **parameters
        Values for the annotated attributes of the subclass.

    Examples
    --------
    >>> class Prefixes(mlsp.Layout):
    ...     # For files such as Wren-001.wav.
    ...     name = "prefixes"
    ...     metric = "macro_auc"
    ...     def detect(self, folder):
    ...         return (folder.path / "PREFIXES").exists()
    ...     def read(self, folder):
    ...         clips = {file.name: file for file in folder.audio}
    ...         labels = {name: name.partition("-")[0] for name in clips}
    ...         return mlsp.Dataset.from_clips(clips, labels)
    """

    family = "layout"
    entry_point = "mlsp.layouts"
    order: ClassVar[int] = 0
    # What it looks for, in the message for a folder that no layout knows.
    sign: ClassVar[str] = ""
    metric: ClassVar[str | None] = None

    def detect(self, folder: DataFolder) -> bool:
        """Whether the folder is in this layout."""
        raise NotImplementedError(f"{type(self).__name__} has no detect method")

    def read(self, folder: DataFolder) -> Dataset:
        """The folder's recordings and labels."""
        raise NotImplementedError(f"{type(self).__name__} has no read method")

    def submission(self, dataset: Dataset, scores: pd.DataFrame) -> pd.DataFrame:
        """The table to hand in, for scores by recording and species."""
        return standard_form(dataset, list(scores.index), wide=True).fill(scores)
