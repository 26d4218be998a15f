"""Making a synthetic contest and entering it."""

import logging
from pathlib import Path

import numpy as np

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, atomic, check_new_folder
from mlsp._plumbing.parallel import workers
from mlsp.contest.hosting import answer_table, write_sample
from mlsp.contest.leaderboard import PUBLIC_SHARE, Leaderboard, leaderboard
from mlsp.contest.submit import submit
from mlsp.data.load import load_dataset
from mlsp.data.submission import PRIVATE, PUBLIC
from mlsp.data.synthetic.contest import NOTICE, notice, write_synthetic_contest
from mlsp.data.writing import write_exact
from mlsp.scoring.splits import stratify

log = logging.getLogger("mlsp")

RECORDINGS = 200
_FEWEST, _MOST = 12, 20_000
_ENTRIES = {
    "frequency-order": ("frequency-order", None),
    "site-only": ("tables", "site,site-prior"),
    "mel-bands": ("audio", "mel-bands"),
    "baseline": ("baseline", None),
    "anil-thomas": ("anil-thomas", None),
    "audio": ("audio", None),
}


def make_demo_data(
    output: PathLike, *, recordings: int = RECORDINGS, seed: int = 0, jobs: int | None = None
) -> Path:
    """Write a synthetic contest, to try things on. It says nothing about real birds.

    Parameters
    ----------
    output : path
        The folder to put ``data/`` and ``answers.csv`` in. One that holds this very contest already
        is left as it is.
    recordings : int
        How many to make, each of 10 seconds. Half are hidden.
    seed : int
        Which contest to make.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    pathlib.Path
        The data folder.

    Examples
    --------
    >>> mlsp.make_demo_data("demo", recordings=16).as_posix()
    'demo/data'
    """
    if not _FEWEST <= recordings <= _MOST or not 0 <= seed < 2**32:
        raise MlspError(
            f"The demo takes {_FEWEST} to {_MOST:,} recordings, and a seed of 0 or more."
        )
    data = Path(output) / "data"
    if (data / NOTICE).exists() and (data / NOTICE).read_text("utf-8") == notice(recordings, seed):
        return data
    answers = data.with_name("answers.csv")
    for taken in (data, answers, data.with_name("submissions")):
        check_new_folder(taken)
    with workers(jobs), atomic(data) as partial:
        index, truth = write_synthetic_contest(partial, recordings, seed)
        private = stratify(truth.to_numpy(), [PUBLIC_SHARE, 1 - PUBLIC_SHARE], seed=seed)
        write_sample(index, partial)
        write_exact(answer_table(index, truth, np.where(private, PRIVATE, PUBLIC)), answers)
    return data


def demo(
    output: PathLike = "mlsp-demo",
    *,
    recordings: int = RECORDINGS,
    seed: int = 0,
    jobs: int | None = None,
) -> Leaderboard:
    """Make a synthetic contest, enter it six times, and rank the entries.

    Parameters
    ----------
    output : path
        The folder to put ``data/``, ``answers.csv`` and ``submissions/`` in.
    recordings : int
        How many to make, each of 10 seconds.
    seed : int
        Which contest to make.
    jobs : int, optional
        How many threads to use. By default, one for each core. The result is the same.

    Returns
    -------
    Leaderboard
        As ``leaderboard`` gives it.

    Examples
    --------
    >>> len(mlsp.demo("demo", recordings=16).table)
    6
    """
    log.info("Making a synthetic contest in %s", output)
    dataset = load_dataset(make_demo_data(output, recordings=recordings, seed=seed, jobs=jobs))
    entries = Path(output) / "submissions"
    for name, (recipe, features) in _ENTRIES.items():
        if not (path := entries / f"{name}.csv").exists():
            log.info("Entering %s", path.name)
            submit(dataset, path, recipe, features=features, seed=seed, jobs=jobs)
    board = leaderboard(entries, Path(output) / "answers.csv", seed=seed, jobs=jobs)
    board.notes.append("The data is synthetic, so these scores say nothing about real birds.")
    return board
