"""Second copies of a recording, which must not count as more effort."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mlsp._plumbing import cache
from mlsp.data.names import name_key
from mlsp.inference.store import WindowStore
from mlsp.survey.files import SurveyFile

COPY = "second copies of another recording"
_CODEC_PADDING_SECONDS = 0.2


def mark_copies(files: list[SurveyFile], store: WindowStore) -> list[SurveyFile]:
    """The files, with all but one copy of each recording marked as not effort."""
    counted = [file for file in files if not file.not_effort]
    # The one to keep has a clock, the most detail, and the plainest name.
    counted.sort(key=lambda s: (s.clock is None, -s.stamp[0], len(s.name)))
    copies = {*_conversions(counted, store), *_same_samples(counted, store)}
    return [replace(s, not_effort=COPY) if s.path in copies else s for s in files]


def _conversions(files: list[SurveyFile], store: WindowStore) -> Iterator[Path]:
    """The same name, site and time: in another format, even a lossy one, or only partly copied."""
    originals: dict[tuple[object, ...], SurveyFile] = {}
    for file in files:
        place = file.clock.replace(tzinfo=None) if file.clock else file.path.parent
        original = originals.setdefault((name_key(file.typed.stem), file.site, place), file)
        if original is file:
            continue
        is_as_long = abs(original.info.seconds - file.info.seconds) < _CODEC_PADDING_SECONDS
        is_converted = is_as_long and name_key(original.typed.suffix) != name_key(file.typed.suffix)
        if is_converted or _begin_alike(original, file, store):
            yield file.path


def _begin_alike(first: SurveyFile, second: SurveyFile, store: WindowStore) -> bool:
    one, other = (store.read(next(file.pieces())) for file in (first, second))
    if one is None or other is None:
        return False
    own, theirs = one.windows[0], other.windows[0]
    return bool(own["checksum"] == theirs["checksum"] and own["effort"])


def _same_samples(files: list[SurveyFile], store: WindowStore) -> Iterator[Path]:
    """Under any name and tags, unless the two clocks say that they were made at different times."""
    by_length = defaultdict(list)
    for file in files:
        by_length[file.info.frames, file.info.sample_rate].append(file)
    for alike in (group for group in by_length.values() if len(group) > 1):
        clocks_of: dict[str, set[object]] = defaultdict(set)
        for file in alike:
            if digest := _digest(file, store):
                clock = file.clock and file.clock.replace(tzinfo=None)
                if clocks_of[digest] and (clock is None or clock in clocks_of[digest]):
                    yield file.path
                clocks_of[digest].add(clock)


def _digest(file: SurveyFile, store: WindowStore) -> str:
    """Empty for a file that was not all read, or that is silent."""
    checksums, has_sound = [], False
    for piece in file.pieces():
        if (stored := store.read(piece)) is None:
            return ""
        checksums.append(stored.windows["checksum"].copy())
        has_sound = has_sound or bool(stored.windows["effort"].any())
    return cache.digest(*checksums) if has_sound else ""
