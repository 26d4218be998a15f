"""What the template plugins share: a budget, a cache of scores, and the fitted templates."""

import functools
import hashlib
from collections.abc import Sequence
from itertools import batched
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import Field

from mlsp._plumbing import cache
from mlsp._plumbing.parallel import parallel_map
from mlsp.audio import memo
from mlsp.audio.clip import Clip
from mlsp.audio.matching import TemplateBank
from mlsp.data.dataset import Item
from mlsp.plugin.base import Plugin
from mlsp.plugin.recording import Recording
from mlsp.plugin.spread import spread
from mlsp.scoring.splits import within_budget

_CLIPS_PER_TASK = 32
_CLIPS_AT_ONCE = 8_192  # So that their known scores are still in memory when more are added.
_MOST_SCORES_KEPT = 40_000
_MOST_BYTES_SPILLED = 2**18  # For one image.
_SCORE = np.dtype([("template", np.uint64), ("score", np.float32)])


class Template(NamedTuple):
    """A patch, and the image row where its first row belongs."""

    top: int
    pixels: np.ndarray


class TemplateMatching(Plugin):
    """Each column is one template's best normalised correlation near its own band.

    At most ``budget`` templates are kept. Species take turns, each offering its recordings' best
    templates first. ``sources`` may be narrowed to recordings with a species, or with just one:
    a species that is never alone then uses the recordings it shares.
    """

    learns_from_absence = False

    budget: Annotated[int, Field(ge=1, le=50_000)] = 2_000
    shift: Annotated[int, Field(ge=0)] = 1
    sources: Literal["all", "any-species", "single-species"] = "all"

    usual_frames_: int | None = None
    _kept_bank: tuple[np.ndarray, TemplateBank] | None = None
    _template_ids: np.ndarray | None = None
    _cut_patches: list[np.ndarray] | None = None

    def image_key(self) -> str:
        """What, besides the audio, ``image`` depends on."""
        raise NotImplementedError

    def image(self, clip: Clip) -> np.ndarray:
        """The picture in which templates are found and matched."""
        raise NotImplementedError

    def row_hz(self, sample_rate: int) -> np.ndarray:
        """The frequency of each of the image's rows."""
        raise NotImplementedError

    def cut(self, clip: Clip) -> list[Template]:
        """A recording's templates, the best first."""
        raise NotImplementedError

    def cut_key(self) -> str:
        """What, besides the audio, ``cut`` depends on."""
        raise NotImplementedError

    def candidates(self, clip: Clip) -> list[Template]:
        """``cut``, through the cache."""
        packed = memo.remember(
            clip, self.cut_key(), lambda: _pack(self.cut(clip)), disk=self.is_built_in()
        )
        return _unpack(packed)

    def prepare(self, recording: Recording, *, training: bool) -> None:
        if not memo.has(recording.audio, self._scores_key()):
            self.cached_image(recording.audio)

    def fit(self, recordings: Sequence[Recording], labels: pd.DataFrame) -> Self:
        usable = np.flatnonzero(_usable(labels.to_numpy(), self.sources))
        clips = [recording.audio for recording in recordings]
        counts = parallel_map(
            self._candidate_count, [clips[row] for row in usable], "Cutting templates"
        )
        rows = np.repeat(usable, counts)
        ranks = np.array([rank for count in counts for rank in range(count)], int)
        kept = within_budget(labels.to_numpy()[rows], ranks, self.budget)
        offered = {row: self.candidates(clips[row]) for row in set(rows[kept])}
        templates = [offered[row][rank] for row, rank in zip(rows[kept], ranks[kept], strict=True)]
        self.tops_ = np.array([top for top, _ in templates], int)
        self.shapes_ = np.array([pixels.shape for _, pixels in templates], int).reshape(-1, 2)
        flat = [pixels.ravel() for _, pixels in templates]
        self.pixels_ = np.concatenate([np.zeros(0, np.float32), *flat])
        self.origins_ = [recordings[row].id for row in rows[kept]]
        self.ranks_ = ranks[kept]
        self._kept_bank = self._template_ids = self._cut_patches = None
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A bank's arrays must be aligned in memory, which a pickled copy's would not be."""
        return vars(self) | {"_kept_bank": None}

    def columns(self) -> list[str]:
        return [f"{origin}#{rank}" for origin, rank in zip(self.origins_, self.ranks_, strict=True)]

    def column_origins(self) -> list[str]:
        return self.origins_

    def column_hz(self, sample_rate: int) -> np.ndarray:
        hz: np.ndarray = self.row_hz(sample_rate)[self.tops_ + self.shapes_[:, 0] // 2]
        return hz

    def column_picture(self, column: int) -> np.ndarray:
        return self._patches()[column]

    def transform(self, recordings: Sequence[Recording]) -> np.ndarray:
        """Scores are cached by template and target, so a new fold matches only what is new."""
        clips = [recording.audio for recording in recordings]
        scores = np.full((len(recordings), len(self.tops_)), np.nan, np.float32)
        for start in range(0, len(clips), _CLIPS_AT_ONCE):
            part = slice(start, start + _CLIPS_AT_ONCE)
            self._fill(scores[part], clips[part])
        return scores

    def cached_image(self, clip: Clip) -> np.ndarray:
        """``image``, kept in memory. Once that is full, the disk saves decoding in every fold."""
        key, may_spill = f"image {self.image_key()}", cache.is_overflowing() and self.is_built_in()
        if (image := memo.recall(clip, key, disk=may_spill)) is None:
            image = self.image(clip)
            memo.keep(clip, key, image, disk=may_spill and image.nbytes <= _MOST_BYTES_SPILLED)
        return image

    def _candidate_count(self, clip: Clip) -> int:
        """Of most recordings in a large data set, a fit needs to know no more than this."""

        def count() -> np.ndarray:
            return np.array(len(self.candidates(clip)))

        return int(memo.remember(clip, f"count of {self.cut_key()}", count, disk=False))

    def _fill(self, scores: np.ndarray, clips: Sequence[Clip]) -> None:
        """Replace the NaN in ``scores``: from the cache, and else by matching."""
        key, ids = self._scores_key(), self._ids()
        order = np.argsort(ids)
        wanted = ids[order]  # Sorted, which makes searching several times faster.
        for row, clip in enumerate(clips):
            if (known := memo.recall(clip, key)) is not None and len(known):
                have = np.ascontiguousarray(known["template"])
                at = np.minimum(np.searchsorted(have, wanted), len(known) - 1)
                scores[row, order] = np.where(have[at] == wanted, known["score"][at], np.nan)
        missing = np.isnan(scores)
        new, lacking = missing.all(axis=1), missing.any(axis=1)
        for rows in (np.flatnonzero(new & lacking), np.flatnonzero(lacking & ~new)):
            if len(rows):
                columns = np.flatnonzero(missing[rows].any(axis=0))
                chosen = [clips[row] for row in rows.tolist()]
                scores[np.ix_(rows, columns)] = self._match(chosen, columns)

    def _match(self, clips: list[Clip], columns: np.ndarray) -> np.ndarray:
        self._bank(columns, clips[0])  # Before threads would each make one.
        batches = list(batched((Item("", clip) for clip in clips), _CLIPS_PER_TASK))
        work = functools.partial(TemplateMatching._match_batch, columns=columns)
        scores = np.vstack(spread(work, self, batches, "Matching templates"))
        if clips[0].cached or len(columns) < len(self.tops_):
            self._kept_bank = None  # Only a scan goes on to match the same with other audio.
        ids, rows = self._ids()[columns], [row for row, clip in enumerate(clips) if clip.cached]
        parallel_map(lambda row: self._keep(clips[row], ids, scores[row]), rows)
        return scores

    def _match_batch(self, items: Sequence[Item], columns: np.ndarray) -> np.ndarray:
        images = [self.cached_image(item.audio) for item in items]
        return self._bank(columns, items[0].audio).match(images)

    def _keep(self, clip: Clip, ids: np.ndarray, scores: np.ndarray) -> None:
        known = memo.recall(clip, self._scores_key())
        # A few new scores are quicker to compute again than the entry is to rewrite.
        worth_writing = known is None or len(ids) > len(known) / 4
        if known is not None and len(known) < _MOST_SCORES_KEPT:
            ids, scores = np.append(known["template"], ids), np.append(known["score"], scores)
        distinct, first = np.unique(ids, return_index=True)
        entries = np.empty(len(distinct), _SCORE)
        entries["template"], entries["score"] = distinct, scores[first]
        memo.keep(clip, self._scores_key(), entries, disk=worth_writing and self.is_built_in())

    def _bank(self, columns: np.ndarray, clip: Clip) -> TemplateBank:
        if (kept := self._kept_bank) and np.array_equal(kept[0], columns):
            return kept[1]
        patches = self._patches()
        bank = TemplateBank(
            [patches[column] for column in columns],
            self.tops_[columns].tolist(),
            image_rows=len(self.row_hz(clip.rate)),
            shift=self.shift,
            usual_frames=self.usual_frames_,
        )
        self._kept_bank = columns, bank
        return bank

    def _patches(self) -> list[np.ndarray]:
        if self._cut_patches is None:
            pieces = np.split(self.pixels_, np.cumsum(self.shapes_.prod(axis=1)))
            self._cut_patches = list(map(np.reshape, pieces, self.shapes_.tolist()))
        return self._cut_patches

    def _ids(self) -> np.ndarray:
        if self._template_ids is None:
            digests = [
                hashlib.sha256(f"{top} {patch.shape}".encode() + patch.tobytes()).digest()[:8]
                for top, patch in zip(self.tops_.tolist(), self._patches(), strict=True)
            ]
            self._template_ids = np.frombuffer(b"".join(digests), np.uint64)
        return self._template_ids

    def _scores_key(self) -> str:
        return f"template scores {self.image_key()} {self.shift} {self.usual_frames_}"


def _pack(templates: list[Template]) -> np.ndarray:
    """Templates as one array, for the cache."""
    parts = [np.append([top, *pixels.shape], pixels) for top, pixels in templates]
    return np.concatenate([np.zeros(0), *parts], dtype=np.float32)


def _unpack(packed: np.ndarray) -> list[Template]:
    """Undo ``_pack``."""
    templates = []
    while len(packed):
        top, height, width = map(int, packed[:3])
        templates.append(Template(top, packed[3 : 3 + height * width].reshape(height, width)))
        packed = packed[3 + height * width :]
    return templates


def _usable(labels: np.ndarray, sources: str) -> np.ndarray:
    counts = labels.sum(axis=1)
    if sources != "single-species":
        return np.asarray((counts > 0) | (sources == "all"))
    never_alone = ~labels[counts == 1].any(axis=0)
    return np.asarray((counts == 1) | labels[:, never_alone].any(axis=1))
