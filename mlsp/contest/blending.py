"""Averaging submissions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mlsp._plumbing.choices import Space, check_choice
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import PathLike, file_digest
from mlsp._plumbing.state import FORMAT_VERSION
from mlsp.contest.records import check_free, write_with_record
from mlsp.data.submission import read_submission
from mlsp.models.combining import blend_scores
from mlsp.recipes.files import relative_path


def blend(
    files: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    weights: Sequence[float] | None = None,
    space: Space = "linear",
    force: bool = False,
) -> pd.DataFrame:
    """Average submissions that have the same ids.

    Parameters
    ----------
    files : sequence of paths
        Two or more submissions.
    output : path, optional
        The file to write, with a record beside it. By default, nothing is written.
    weights : sequence of float, optional
        Each file's share of the blend, above 0. By default, equal.
    space : {"linear", "log"}
        Whether to average the scores, or their logarithms.
    force : bool
        Replace an existing submission.

    Returns
    -------
    pandas.DataFrame
        The blend, in the first file's form.

    Examples
    --------
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.2]}).to_csv("a.csv", index=False)
    >>> pd.DataFrame({"id": ["x"], "Wren": [0.8]}).to_csv("b.csv", index=False)
    >>> mlsp.blend(["a.csv", "b.csv"], weights=[2, 1])
      id  Wren
    0  x   0.4
    """
    check_choice("space", space, Space)
    shares = (
        np.ones(len(files)) if weights is None or not len(weights) else np.array(weights, float)
    )
    is_valid = len(shares) == len(files) and (np.isfinite(shares) & (shares > 0)).all()
    if len(files) < 2 or not is_valid:
        raise MlspError("A blend needs two or more files and, if any, a positive weight for each.")
    if output:
        check_free(Path(output), files, force)
    first = read_submission(files[0])
    others = [read_submission(file, species=list(first.scores.columns)) for file in files[1:]]
    stacked = np.array([first.scores, *(other.aligned(first) for other in others)])
    mixed = pd.DataFrame(
        blend_scores(stacked, shares, space), first.scores.index, first.scores.columns
    )
    table = first.form.fill(mixed)
    if output:
        parts = [
            {"file": relative_path(file, Path(output).parent), "weight": share}
            | {"sha256": file_digest(Path(file))}
            for file, share in zip(files, shares, strict=True)
        ]
        record = {"format_version": FORMAT_VERSION, "blend": parts, "space": space}
        write_with_record(table, Path(output), record, force)
    return table
