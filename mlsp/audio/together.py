"""Decoding neighbouring windows of a file in one go."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlsp.audio.channels import mix_channels
from mlsp.audio.clip import Clip, Samples

_WIDEST_GAP_SECONDS = 10  # Decoding through a longer one costs more than a seek.


def decoded_together(clips: Sequence[Clip]) -> list[Clip]:
    """The clips, each window uncached and with its samples in memory. It still names its file."""
    return [clip for run in _runs(clips) for clip in _decoded(run)]


def _runs(clips: Sequence[Clip]) -> Iterator[list[Clip]]:
    run: list[Clip] = []
    for clip in clips:
        if run and not _follows(clip, run[-1]):
            yield run
            run = []
        run.append(clip)
    if run:
        yield run


def _follows(clip: Clip, before: Clip) -> bool:
    if clip.decoded or before.decoded or clip.end is None or before.end is None:
        return False
    is_near = before.start <= clip.start <= before.end + _WIDEST_GAP_SECONDS
    return is_near and (clip.path, clip.channels) == (before.path, before.channels)


def _decoded(run: list[Clip]) -> list[Clip]:
    if run[0].decoded or run[0].end is None:
        return run
    spans, rate = [clip.span() for clip in run], run[0].native_rate
    first = spans[0][0]
    channels = run[0].excerpt(first, max(end for _, end in spans)).channel_samples()
    parts = (mix_channels(channels[:, start - first : end - first], rate) for start, end in spans)
    return [
        replace(clip, decoded=Samples(part, rate), cached=False)
        for clip, part in zip(run, parts, strict=True)
    ]
