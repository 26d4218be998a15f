"""Which detections to listen to next, for each job that a review may have."""

from __future__ import annotations

import datetime
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlsp._plumbing import choices
from mlsp._plumbing.errors import MlspError, suggestion
from mlsp.data.names import name_key
from mlsp.results.detections import Detections
from mlsp.results.reviewed import UNREVIEWED, Reviewed
from mlsp.scoring.positions import score_positions

_STRATA = 8
_CANDIDATES_PER_VERDICT = 10
_PART_SAMPLE = "sample of a part"


@dataclass(frozen=True)
class Choice:
    """A queue, and what it is narrowed to. ``size`` is the number of verdicts that it aims at."""

    queue: choices.Queue
    species: str | None = None
    site: str | None = None
    first_day: datetime.date | None = None
    last_day: datetime.date | None = None
    min_score: float | None = None
    max_score: float | None = None
    size: int | None = None


class Offer(NamedTuple):
    """The next few rows, and how much of the job is done and left."""

    rows: list[int]
    done: int
    left: int


class Queue:
    """Every detection that has no verdict, species by species, from the best down."""

    def __init__(self, reviewed: Reviewed, choice: Choice) -> None:
        self.reviewed, self.found, self.choice = reviewed, reviewed.detections, choice
        self.is_chosen = _chosen(self.found, choice)
        self.order = self._ordered(self.found.best_first[self.is_chosen[self.found.best_first]])

    @property
    def name(self) -> str:
        """What its verdicts are logged under."""
        return self.choice.queue

    def offer(self, count: int, skipped: Collection[int] = ()) -> Offer:
        is_open = self._is_open()
        waiting, done, left = self._waiting(is_open)
        if skipped:  # They are neither done nor left.
            is_open[list(skipped)] = False
            waiting, _, left = self._waiting(is_open)
        return Offer(waiting[:count].tolist(), done, left)

    def _is_open(self) -> np.ndarray:
        return np.asarray(self.reviewed.outcome == UNREVIEWED)

    def _ordered(self, best_first: np.ndarray) -> np.ndarray:
        return np.concatenate(self.found.by_species(best_first))

    def _waiting(self, is_open: np.ndarray) -> tuple[np.ndarray, int, int]:
        waiting = self.order[is_open[self.order]]
        return waiting, int(self.is_chosen[list(self.reviewed.by_row)].sum()), len(waiting)

    def _own_verdicts(self) -> np.ndarray:
        rows = self.reviewed.chosen_by(self.name)
        return rows[self.is_chosen[rows]]


class _Reviewed(Queue):
    """Those that have a verdict, to look at again. The page skips those that it has shown."""

    def offer(self, count: int, skipped: Collection[int] = ()) -> Offer:
        return super().offer(count, skipped)._replace(done=len(skipped))

    def _is_open(self) -> np.ndarray:
        return ~super()._is_open()


class _Best(Queue):
    """Each species' best at each site. Then the next best, wherever none has been confirmed."""

    def _ordered(self, best_first: np.ndarray) -> np.ndarray:
        found, record = self.found, self.found.record
        if record and record.keeps_every_row() and self.choice.min_score is None:
            # Most rows are then no detections, and an absent species would never be finished.
            self.is_chosen &= found.score >= found.scan_thresholds()[found.kind]
            best_first = best_first[self.is_chosen[best_first]]
        self.pair = found.kind * len(found.sites) + found.place
        self.pairs = len(found.species) * len(found.sites)
        pairs = self.pair[best_first]
        self.is_sought = np.bincount(pairs, minlength=self.pairs) > 0
        order = best_first[np.argsort(_turns(pairs) * self.pairs + pairs)]
        self.pair_in_order = self.pair[order]
        return order

    def _waiting(self, is_open: np.ndarray) -> tuple[np.ndarray, int, int]:
        found, is_confirmed = self.found, np.zeros(self.pairs, bool)
        for file, verdict in self.reviewed.confirmed():
            kind, place = found.kind_of.get(name_key(verdict.species)), found.place_of_file[file]
            if kind is not None and place >= 0:
                is_confirmed[kind * len(found.sites) + place] = True
        is_waiting = is_open[self.order] & ~is_confirmed[self.pair_in_order]
        left = np.count_nonzero(np.bincount(self.pair_in_order[is_waiting]))
        return self.order[is_waiting], int(self.is_sought.sum() - left), int(left)


class _Sample(Queue):
    """For each species, random detections from each band of scores in turn."""

    @property
    def name(self) -> str:
        """One site's or one month's sample says nothing sure of the whole table."""
        return choices.SAMPLE_QUEUE if self._is_whole else _PART_SAMPLE

    def _is_open(self) -> np.ndarray:
        """Being named in place of another species happens only to right ones, and would skew it."""
        return ~self.reviewed.is_direct

    def _ordered(self, best_first: np.ndarray) -> np.ndarray:
        unplaced = replace(self.choice, site=None, first_day=None, last_day=None)
        self._is_whole = _chosen(self.found, unplaced).sum() == len(best_first)
        calibration = self.found.usual_calibration()
        needed = calibration.sample_sizes if calibration else {}
        sizes = (needed.get(name, choices.SAMPLE_OF_EACH) for name in self.found.species)
        self.sizes = np.array([self.choice.size or size for size in sizes], int)
        self.samples = []
        for kind, rows in enumerate(self.found.by_species(best_first)):
            random = np.random.default_rng(kind)
            strata = np.minimum(score_positions(self.found.score[rows]) * _STRATA, _STRATA - 1)
            shuffled = random.permutation(len(rows))
            turns = _turns(strata[shuffled].astype(np.int8)) + random.random(len(rows))
            self.samples.append(rows[shuffled[np.argsort(turns)]])
        return best_first

    def _waiting(self, is_open: np.ndarray) -> tuple[np.ndarray, int, int]:
        done = np.bincount(self.found.kind[self._own_verdicts()], minlength=len(self.samples))
        lacking = np.maximum(self.sizes - done, 0)
        parts = [
            rows[is_open[rows]][:most] for rows, most in zip(self.samples, lacking, strict=True)
        ]
        return np.concatenate(parts), int(done.sum()), sum(map(len, parts))


class _Teach(Queue):
    """The species take turns, each with the windows that the model is least sure of."""

    def _ordered(self, best_first: np.ndarray) -> np.ndarray:
        found = self.found
        # Earlier lessons must not use up a species' turns, and this one must survive a reload.
        is_candidate = self.is_chosen & (self.reviewed.outcome == UNREVIEWED)
        is_candidate[self._own_verdicts()] = True
        # Where the model hears a little of many species, it is seldom any of them.
        windows = pd.factorize(np.rint(found.start * 100).astype(np.int64) * 2**24 + found.file)[0]
        totals = np.bincount(windows, found.score)[windows]
        worth = found.score * (1 - found.score) / np.sqrt(totals + 1e-9)
        most = _CANDIDATES_PER_VERDICT * self._size()
        parts = found.by_species(np.flatnonzero(is_candidate))
        rows = np.concatenate([own[np.argsort(-worth[own])[:most]] for own in parts])
        # Each further window of one file teaches less, and so does each further one of a species.
        worth, kinds = worth[rows], found.kind[rows]
        worth /= np.sqrt(_ranks(worth, pd.factorize(kinds * 2**24 + found.file[rows])[0]))
        worth /= np.square(_ranks(worth, kinds))
        return rows[np.argsort(-worth)]

    def _size(self) -> int:
        return self.choice.size or choices.TEACHING_VERDICTS

    def _waiting(self, is_open: np.ndarray) -> tuple[np.ndarray, int, int]:
        done = len(self._own_verdicts())
        waiting = self.order[is_open[self.order]][: max(self._size() - done, 0)]
        # The ear does better with one species at a time.
        return np.concatenate(self.found.by_species(waiting)), done, len(waiting)


_QUEUES = {"best": _Best, "sample": _Sample, "teach": _Teach, "all": Queue, "reviewed": _Reviewed}


def make_queue(reviewed: Reviewed, choice: Choice) -> Queue:
    """Its order is worked out once, and each offer follows the verdicts as they then stand."""
    choices.check_choice("queue", choice.queue, choices.Queue)
    if choice.size is not None and choice.size < 1:
        raise MlspError(f"size must be 1 or more, not {choice.size}.")
    return _QUEUES[choice.queue](reviewed, choice)


def _turns(lines: np.ndarray) -> np.ndarray:
    """How many equal values stand before each."""
    # A stable sort of the indices, several times as fast as numpy's own.
    order = np.sort(lines.astype(np.int64) * 2**32 + np.arange(len(lines))) % 2**32
    counts, turns = np.bincount(lines), np.empty(len(lines), np.int64)
    turns[order] = np.arange(len(lines)) - np.repeat(counts.cumsum() - counts, counts)
    return turns


def _ranks(values: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Each value's place in its own line, from 1 for the highest."""
    order, ranks = np.argsort(-values), np.empty(len(values))
    ranks[order] = 1 + _turns(lines[order])
    return ranks


def _chosen(found: Detections, choice: Choice) -> np.ndarray:
    is_chosen = ~found.is_in_a_copy()
    if choice.species is not None:
        is_chosen &= found.kind == found.number_of_species(choice.species)
    if choice.site is not None:
        places = [name_key(site) for site in found.sites]
        if name_key(choice.site) not in places:
            hint = suggestion(choice.site, filter(None, found.sites))
            raise MlspError(f"{found.path} has no site {choice.site!r}. {hint}")
        is_chosen &= found.place == places.index(name_key(choice.site))
    if choice.first_day or choice.last_day:
        first = str(choice.first_day or datetime.date.min)
        last = str(choice.last_day or datetime.date.max)
        dates = found.rows["date"].cat
        is_chosen &= np.array([first <= day <= last for day in dates.categories])[dates.codes]
    if choice.min_score is not None:
        is_chosen &= found.score >= choice.min_score
    if choice.max_score is not None:
        is_chosen &= found.score <= choice.max_score
    return is_chosen
