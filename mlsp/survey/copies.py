"""Second copies of a recording, which must not count as more effort."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mlsp import cache
from mlsp.data.names import fold
from mlsp.survey.checkpoints import Checkpoints
from mlsp.survey.plan import Source

COPY = "second copies of another recording"
_CODEC_PADDING_SECONDS = 0.2


def mark_copies(sources: list[Source], saved: Checkpoints) -> list[Source]:
    """The sources, with all but one copy of each recording marked as not effort."""
    counted = [source for source in sources if not source.not_effort]
    # The one to keep has a clock, the most detail, and the plainest name.
    counted.sort(key=lambda s: (s.clock is None, -s.stamp[0], len(s.name)))
    copies = {*_conversions(counted, saved), *_same_samples(counted, saved)}
    return [replace(s, not_effort=COPY) if s.path in copies else s for s in sources]


def _conversions(sources: list[Source], saved: Checkpoints) -> Iterator[Path]:
    """The same name, site and time: in another format, even a lossy one, or only partly copied."""
    originals: dict[tuple[object, ...], Source] = {}
    for source in sources:
        place = source.clock.replace(tzinfo=None) if source.clock else source.path.parent
        original = originals.setdefault((fold(source.typed.stem), source.site, place), source)
        if original is source:
            continue
        is_as_long = abs(original.info.seconds - source.info.seconds) < _CODEC_PADDING_SECONDS
        is_converted = is_as_long and fold(original.typed.suffix) != fold(source.typed.suffix)
        if is_converted or _begin_alike(original, source, saved):
            yield source.path


def _begin_alike(first: Source, second: Source, saved: Checkpoints) -> bool:
    one, other = (saved.read(next(source.pieces())) for source in (first, second))
    if one is None or other is None:
        return False
    return bool(one["checksum"][0] == other["checksum"][0] and one["scores"][0].any())


def _same_samples(sources: list[Source], saved: Checkpoints) -> Iterator[Path]:
    """Under any name and tags, unless the two clocks say that they were made at different times."""
    by_length = defaultdict(list)
    for source in sources:
        by_length[source.info.frames, source.info.sample_rate].append(source)
    for alike in (group for group in by_length.values() if len(group) > 1):
        clocks_of: dict[str, set[object]] = defaultdict(set)
        for source in alike:
            if digest := _digest(source, saved):
                clock = source.clock and source.clock.replace(tzinfo=None)
                if clocks_of[digest] and (clock is None or clock in clocks_of[digest]):
                    yield source.path
                clocks_of[digest].add(clock)


def _digest(source: Source, saved: Checkpoints) -> str:
    """Empty for a file that was not all read, or that is silent."""
    checksums, has_sound = [], False
    for piece in source.pieces():
        if (records := saved.read(piece)) is None:
            return ""
        checksums.append(records["checksum"].copy())
        has_sound = has_sound or bool(records["scores"].any())
    return cache.digest(*checksums) if has_sound else ""
