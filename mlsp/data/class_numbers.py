"""The species behind the class numbers of a file in the form ``Id,Probability``."""

import contextlib
import json
from pathlib import Path

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import record_path
from mlsp.data.problems import Problems
from mlsp.data.species import read_species_list
from mlsp.data.table import read_numbered
from mlsp.data.text import read_text

_LIST = "species_list.txt"


def class_codes(file: Path) -> dict[str, str]:
    """Each number's code: from the file's record, a list beside it, or the data folder there."""
    with contextlib.suppress(MlspError, ValueError, LookupError, TypeError):
        return dict(json.loads(read_text(record_path(file)))["class_codes"])
    beside = file.parent
    handout = beside / file.stem.removesuffix("-answers")  # As split names the two.
    for paths in (
        [beside / _LIST],
        [beside / "essential_data" / _LIST],
        [handout / "essential_data" / _LIST],
        list(beside.glob(f"*/essential_data/{_LIST}")) if not handout.is_dir() else [],
    ):
        if found := [codes for path in paths if (codes := _read_list(path))]:
            return found[0] if all(codes == found[0] for codes in found) else {}
    with contextlib.suppress(MlspError):
        listed = read_species_list(handout, Problems()).names
        return {str(number): code for number, code in enumerate(listed)}
    return {}


def _read_list(path: Path) -> dict[str, str]:
    with contextlib.suppress(MlspError):
        table = read_numbered(path, ("class_id", "code", "species"), Problems())
        return dict(zip(table.text(0), table.text(1), strict=True))
    return {}
