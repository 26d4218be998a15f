"""Audio with no labels that a recipe may learn from, and what ties it to held-out rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from mlsp._plumbing.files import file_digest
from mlsp.data.dataset import Dataset, Item


@dataclass(frozen=True, eq=False)
class Unlabelled:
    """A data set's unlabelled soundscapes, or if it has none, its hidden recordings."""

    dataset: Dataset
    is_by_site: bool = False
    held: tuple[Item, ...] = ()

    @property
    def items(self) -> list[Item]:
        soundscapes = self.dataset.soundscapes
        return (soundscapes and soundscapes.unlabelled) or self.dataset.hidden

    def while_holding_out(self, items: Sequence[Item]) -> Unlabelled:
        return replace(self, held=(*self.held, *items))

    def apart_from_held(self, items: Iterable[Item]) -> Iterator[Item]:
        """Those that share no audio, original or group with a held-out row."""
        held = {tie for item in self.held for tie in self._ties(item)}
        return (item for item in items if held.isdisjoint(self._ties(item)))

    def _ties(self, item: Item) -> Iterator[tuple[str, str]]:
        yield "original", self.dataset.original_of(item.id)
        if self.dataset.groups is not None:
            yield "group", self.dataset.groups.get(item.id, item.id)
        if item.clip:
            yield "audio", file_digest(item.clip.path) if item.clip.path else item.clip.identity()
        if self.is_by_site and item.site:
            yield "site", item.site
