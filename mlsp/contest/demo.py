"""Making a synthetic contest and entering it."""

import logging
from pathlib import Path

import numpy as np

from mlsp.contest.hosting import answer_table, write_sample
from mlsp.contest.leaderboard import PUBLIC_SHARE, Leaderboard, leaderboard
from mlsp.contest.submit import submit
from mlsp.data.load import load_dataset
from mlsp.data.submission import PRIVATE, PUBLIC
from mlsp.data.synthetic.contest import NOTICE, notice, write_synthetic_contest
from mlsp.data.writing import write_exact
from mlsp.errors import MlspError
from mlsp.files import PathLike, atomic, check_new_folder
from mlsp.parallel import workers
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
    """Write ``data/`` and ``answers.csv`` into a folder, and return the path of ``data/``.

    A folder that already holds this very contest is left as it is.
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
    """Make a synthetic contest, write six entries to its ``submissions/``, and rank them."""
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
