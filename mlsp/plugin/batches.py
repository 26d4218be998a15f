"""Working through recordings a batch at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched

from mlsp._plumbing.component import Component
from mlsp.audio.together import decoded_together
from mlsp.data.dataset import Item
from mlsp.plugin.spread import spread

_RECORDINGS_AT_ONCE, _WINDOWS_AT_ONCE = 1024, 36
# The features of more would push the training rows' out of the cache.
_MOST_WINDOWS_CACHED = 500


def in_batches[Shared: Component, Result](
    work: Callable[[Shared, Sequence[Item]], Result],
    shared: Shared,
    items: Sequence[Item],
    description: str = "",
    *,
    reads_audio: bool = True,
) -> list[Result]:
    """``work(shared, batch)`` for each. Many windows of files go as ``in_decoded_batches``."""
    clips = [item.clip for item in items if reads_audio and item.clip and not item.clip.decoded]
    windows = [clip for clip in clips if clip.end is not None]
    if len(windows) > _MOST_WINDOWS_CACHED or not all(clip.cached for clip in windows):
        return in_decoded_batches(work, shared, items, description)
    return [work(shared, batch) for batch in batched(items, _RECORDINGS_AT_ONCE)]


def in_decoded_batches[Shared: Component, Result](
    work: Callable[[Shared, Sequence[Item]], Result],
    shared: Shared,
    items: Sequence[Item],
    description: str = "",
) -> list[Result]:
    """Each batch is decoded in one go, by one worker, and leaves nothing in the cache."""
    batches = list(batched(items, _WINDOWS_AT_ONCE))
    return spread(functools.partial(_decoded_first, work), shared, batches, description)


def _decoded_first[Shared, Result](
    work: Callable[[Shared, Sequence[Item]], Result], shared: Shared, batch: Sequence[Item]
) -> Result:
    clips = decoded_together([item.audio for item in batch])
    return work(shared, [replace(item, clip=clip) for item, clip in zip(batch, clips, strict=True)])
