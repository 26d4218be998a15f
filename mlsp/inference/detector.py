"""What a scan runs: a trained model, or a pretrained network as it is."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.parallel import workers
from mlsp.data.dataset import Dataset
from mlsp.data.names import name_key
from mlsp.inference.events import EventScorer
from mlsp.inference.predicting import best_scores, items_of
from mlsp.inference.scorers import SpeciesScorer

log = logging.getLogger("mlsp")

HOLDS_MOST_BIRDS = 12_000  # A sample rate.


class Detector(Shown):
    """``species`` has a row for each score, with its ``species``, ``name`` and ``threshold``."""

    species: pd.DataFrame
    window: float
    plugins: tuple[Path, ...]

    @property
    def name(self) -> str:
        """What its detections are credited to."""
        raise NotImplementedError

    @property
    def sample_rate(self) -> int:
        """The lowest rate that holds all it listens to."""
        raise NotImplementedError

    @property
    def sites(self) -> Sequence[str]:
        """Those that it was trained at."""
        return ()

    def scorer(self) -> SpeciesScorer:
        """The model as ``map_windows`` runs it."""
        raise NotImplementedError

    def event_scorer(self) -> EventScorer:
        """The same, with the calls in each window."""
        raise NotImplementedError

    def numbers_of(self, dataset: Dataset) -> dict[str, int]:
        """The data's species that it knows, each with the number of its score."""
        own = {name_key(code): at for at, code in enumerate(self.species["species"])}
        return {code: own[name_key(code)] for code in dataset.species if name_key(code) in own}

    def can_find(self, sample_rate: int) -> np.ndarray:
        """For each species, whether it is looked for in a recording at this rate."""
        return np.ones(len(self.species), bool)

    def can_rule_out(self, sample_rate: int) -> np.ndarray:
        """For each species, whether not finding it at this rate says anything."""
        return self.can_find(sample_rate)

    def networks(self) -> list[Path]:
        """The pretrained networks that it reads."""
        return self.scorer().networks()

    def files(self) -> list[Path]:
        """All that it reads, besides any file of its own."""
        return [*self.plugins, *self.networks()]

    def predict(
        self,
        audio: Any,
        sample_rate: int | None = None,
        *,
        site: str | None = None,
        jobs: int | None = None,
    ) -> pd.DataFrame:
        """Score whole recordings. A long one gets its best score over windows; ``scan`` gives each.

        Parameters
        ----------
        audio : one recording, or many
            Each is a path, a folder of audio files, a Clip, a recording of a data set, an array of
            samples, or a pair (samples, rate) as soundfile and librosa return. The rows of a bare
            2-D array are recordings, unless it has a few columns, which are then channels.
        sample_rate : int, optional
            The rate of bare arrays, in Hz.
        site : str, optional
            Where they were recorded, for a model with site features.
        jobs : int, optional
            How many threads to use. By default, one for each core.

        Returns
        -------
        pandas.DataFrame
            Scores from 0 to 1, with a column for each species. Rows are in the order given, and
            named by file, or else by position.

        Examples
        --------
        >>> model = mlsp.train(mlsp.make_demo_data("demo", recordings=16), features="texture")
        >>> model.predict("demo/data").shape
        (16, 19)
        >>> model.predict(np.zeros(48_000), 48_000).iloc[:, :2]
            SY01  SY02
        id
        0    0.0   0.0
        """
        items = items_of(audio, sample_rate, site)
        if self.scorer().needs_site() and not any(item.site for item in items):
            log.warning(
                "The model has site features, and no site was given, so it takes a new one."
            )
        with workers(jobs):
            return best_scores(self.scorer().fitted, items, self.window)
