"""Ranking submissions on public and private parts, and saying how sure the ranks are."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.display import Shown
from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import PathLike, visible_files
from mlsp._plumbing.parallel import parallel_map, workers
from mlsp._plumbing.plugin_files import load_plugin_files
from mlsp.contest import mlsp2013
from mlsp.data.names import natural_order
from mlsp.data.submission import PUBLIC, Submission, on_all_species, read_answers, read_entry
from mlsp.data.table import TABLE_SUFFIXES
from mlsp.data.text import PACKED_SUFFIXES
from mlsp.scoring.intervals import RESAMPLES, bootstrap_draws
from mlsp.scoring.metrics.base import Metric, chosen_metric

PUBLIC_SHARE = 1 / 3
_CELLS_COMPARED, _COPY_CORRELATION = 20_000, 0.999


@dataclass(frozen=True, eq=False, repr=False)
class Leaderboard(Shown):
    """``table`` ranks the valid files, and ``invalid`` gives each other file's reason.

    ``truth`` and ``predictions`` cover the part that decides the ranking.
    """

    table: pd.DataFrame
    invalid: pd.DataFrame
    truth: pd.DataFrame
    predictions: dict[str, pd.DataFrame]
    notes: list[str]
    files: list[Path]
    metric: Metric

    def inputs(self) -> list[Path]:
        """The files that were read, which no output may replace."""
        return self.files

    def _shown(self) -> tuple[str, list[pd.DataFrame]]:
        return " ".join(self.notes), [self.table, self.invalid]


def submission_files(folder: PathLike) -> list[Path]:
    """Every file but the records, so that no entry is passed over without a line."""
    if not Path(folder).is_dir():
        raise MlspError(f"{folder} is not a folder.")
    files = visible_files(Path(folder), [""])
    return [path for path in files if not path.name.lower().endswith(".record.json")]


def leaderboard(
    folder: PathLike,
    answers: PathLike,
    *,
    public: bool = False,
    metric: str | Metric | None = None,
    plugins: Iterable[PathLike] = (),
    resamples: int = RESAMPLES,
    seed: int = 0,
    jobs: int | None = None,
) -> Leaderboard:
    """Rank a folder of submissions on the public and the private recordings.

    Parameters
    ----------
    folder : path
        The submissions.
    answers : path
        A perfect submission. Its ``Usage`` column says what is public, or else a seeded third is.
    public : bool
        Compute nothing from the private recordings.
    metric : str or Metric, optional
        What to rank by. By default, micro-AUC.
    plugins : paths
        Python files that define other metrics.
    resamples : int
        How many bootstrap resamples make an interval.
    seed : int
        For the resamples, and for any public third.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Leaderboard
        ``table`` has each entry's scores, 95% intervals, ranks, ``move``, and share of ``wins`` in
        random re-splits. ``invalid`` gives each other file's reason, and ``notes`` is text.

    Examples
    --------
    >>> data = mlsp.make_demo_data("demo", recordings=16)
    >>> entry = mlsp.submit(data, "entries/plain.csv", "frequency-order")
    >>> mlsp.leaderboard("entries", "demo/answers.csv").table[["submission", "private_rank"]]
      submission  private_rank
    0  plain.csv             1
    """
    load_plugin_files(plugins)
    ranked_by = chosen_metric(metric)
    if seed < 0:
        raise MlspError(f"The seed must be 0 or more, not {seed}.")
    key = read_answers(answers)
    # In a fixed order, so that the order of the answers' rows changes nothing.
    order = sorted(key.scores.index, key=natural_order)
    is_public = _public_part(key, order, seed)
    if public and key.is_open:  # That a species is named at all may be a private label.
        key = replace(key, scores=key.scores.loc[:, key.scores.loc[order][is_public].any()])
    entries, invalid = {}, []
    for path in submission_files(folder):
        name = path.relative_to(folder).as_posix()
        try:
            if not _is_a_table(path):
                raise MlspError("It is not named as a table: .csv, .tsv, .xlsx, .zip or .gz.")
            if not (os.path.exists(path) and path.samefile(answers)):
                entries[name] = read_entry(path, key)
        except MlspError as error:
            reason = str(error).splitlines()[0].removeprefix(str(path)).lstrip(",: ")
            invalid.append((name, reason))
    if not entries and not invalid:
        raise MlspError(f"{folder} holds no submissions (.csv, .tsv, .xlsx, .zip or .gz).")
    if not ranked_by.needs_decisions:  # Only then do species that the answers never name count.
        entries = {name: frame[key.scores.columns] for name, frame in entries.items()}
    truth, *frames = on_all_species([key.scores.loc[order], *entries.values()])
    truth = truth.astype(bool)
    entries = {name: frame.loc[order] for name, frame in zip(entries, frames, strict=True)}
    notes = [f"{is_public.sum()} recordings are public, and {(~is_public).sum()} private."]
    notes.append(f"Ranked by {ranked_by}.")
    if not entries:
        notes.append(f"No entry fits {Path(answers).name}. Are those the right answers?")
    elif not public:
        notes.append(
            "Move is places gained from public to private. Wins is the share of random re-splits "
            "in which an entry is first on the private part."
        )
    notes += [f"Nearly the same scores, scale aside: {some(names)}." for names in _alike(entries)]
    with workers(jobs):
        scores = [frame.to_numpy() for frame in entries.values()]
        table = rank_entries(
            ranked_by, truth.to_numpy(), scores, is_public, public, resamples, seed
        )
    table.insert(0, "submission", list(entries))
    if not public and mlsp2013.is_mlsp2013(key):
        table["place_2013"] = [
            mlsp2013.place(truth[~is_public], entry[~is_public]) for entry in entries.values()
        ]
        notes.append(f"place_2013 is among the contest's 81 entries. {mlsp2013.CAVEAT}")
    deciding = is_public if public else ~is_public
    table = table.sort_values("public_rank" if public else "private_rank", kind="stable")
    return Leaderboard(
        table.reset_index(drop=True),
        pd.DataFrame(invalid, columns=["submission", "reason"]),
        truth[deciding],
        {name: entries[name][deciding] for name in table["submission"]},
        notes,
        [Path(answers), *(path for path in submission_files(folder) if _is_a_table(path))],
        ranked_by,
    )


def _alike(entries: dict[str, pd.DataFrame]) -> list[list[str]]:
    """Groups of entries of which one may be a copy of another, perhaps scaled or rounded."""
    if len(entries) < 2:
        return []
    taken = np.random.default_rng(0).permutation(next(iter(entries.values())).size)
    cells = [frame.to_numpy().flat[taken[:_CELLS_COMPARED]] for frame in entries.values()]
    with np.errstate(invalid="ignore", divide="ignore"):  # Equal scores correlate with nothing.
        is_alike = np.corrcoef(cells) > _COPY_CORRELATION
    names = np.array(list(entries), object)
    groups = dict.fromkeys(tuple(names[row]) for row in is_alike if row.sum() > 1)
    return list(map(list, groups))


def _is_a_table(path: Path) -> bool:
    return path.suffix.lower() in (*TABLE_SUFFIXES, *PACKED_SUFFIXES)


def rank_entries(
    metric: Metric,
    truth: np.ndarray,
    entries: list[np.ndarray],
    is_public: np.ndarray,
    public_only: bool,
    resamples: int,
    seed: int,
) -> pd.DataFrame:
    """Each entry's score, rank and interval on each part, its move, and its share of wins."""
    table = pd.DataFrame(index=range(len(entries)))
    parts = {"public": is_public} if public_only else {"public": is_public, "private": ~is_public}
    for part, rows in parts.items():
        if truth[rows].all() or not truth[rows].any():
            raise MlspError(f"The {part} part needs both present and absent species to be scored.")
        count = int(rows.sum())
        draws = np.vstack([np.ones(count), bootstrap_draws(count, None, resamples, seed)])
        values = _resampled(metric, truth[rows], [scores[rows] for scores in entries], draws)
        table[part] = values[:, 0]
        table[[f"{part}_low", f"{part}_high"]] = np.reshape(
            [metric.interval(a[0], a[1:]) for a in values], (-1, 2)
        )
        table[f"{part}_rank"] = (
            pd.Series(metric.merit(values[:, 0])).rank(method="min", ascending=False).astype(int)
        )
    if not public_only:
        table["move"] = table["public_rank"] - table["private_rank"]
        splits = np.random.default_rng(seed).permuted(np.tile(~is_public, (resamples, 1)), axis=1)
        values = metric.merit(_resampled(metric, truth, entries, splits))
        best = values == values.max(axis=0, initial=-np.inf)
        table["wins"] = (best / np.maximum(best.sum(axis=0), 1)).mean(axis=1)
    return table


def _resampled(
    metric: Metric, truth: np.ndarray, entries: list[np.ndarray], draws: np.ndarray
) -> np.ndarray:
    columns = np.asfortranarray(draws, float)
    found = parallel_map(
        lambda scores: metric.resampled(truth, scores, columns), entries, "Scoring"
    )
    return np.reshape(found, (len(entries), len(draws)))


def _public_part(key: Submission, order: list[str], seed: int) -> np.ndarray:
    if key.usage is not None:
        return (key.usage[order] == PUBLIC).to_numpy()
    return np.random.default_rng(seed).permutation(len(order)) < round(PUBLIC_SHARE * len(order))
