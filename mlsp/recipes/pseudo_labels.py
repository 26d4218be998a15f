"""Learning again, with a first model's guesses about unlabelled audio."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from mlsp._plumbing.component import Component
from mlsp._plumbing.errors import MlspError
from mlsp.data.dataset import Item
from mlsp.plugin.training import Training
from mlsp.plugin.unlabelled import Unlabelled

log = logging.getLogger("mlsp")

_Score = Annotated[float, Field(gt=0, lt=1)]


class PseudoLabels(Component):
    """A model that was fitted on the labels scores up to ``most`` unlabelled windows.

    A species is then present in its ``keep`` best windows that score above ``present``, absent
    below ``absent``, and otherwise unknown. They all join the training rows, each at this
    ``sample_weight``. Those with no species teach what the place sounds like without them.
    """

    family = "pseudo_labels"
    name = "confident"

    present: _Score = 0.1
    absent: _Score = 0.03
    keep: PositiveInt = 20
    most: PositiveInt = 5_000
    sample_weight: PositiveFloat = 0.3

    def validate(self) -> str | None:
        return None if self.absent <= self.present else "absent must not be above present"

    def windows(
        self, unlabelled: Unlabelled, cut: Callable[[Item], list[Item]], seed: int
    ) -> list[Item]:
        """All the windows of a seeded sample of the files."""
        items, found = unlabelled.items, []
        shuffled = (items[row] for row in np.random.default_rng(seed).permutation(len(items)))
        for item in unlabelled.apart_from_held(shuffled):
            try:
                found += cut(item)
            except MlspError as error:
                log.warning("%s It gets no pseudo-labels.", error)
            if len(found) >= self.most:
                break
        return found[: self.most]

    def guessed(self, windows: list[Item], scores: pd.DataFrame, *, can_weigh: bool) -> Training:
        """Rows to learn from. Those of one file are a group."""
        is_best = scores.rank(method="first", ascending=False) <= self.keep
        labels = (scores > self.present) & is_best
        sources = [str((each.clip and each.clip.path) or each.id) for each in windows]
        files = np.unique(sources, return_inverse=True)[1]
        return Training(
            windows,
            labels,
            groups=files,
            known=(labels | (scores < self.absent)).to_numpy(),
            sample_weight=np.full(len(windows), self.sample_weight) if can_weigh else None,
            families=files,
        )
