"""The species behind the class numbers of a file in the form ``Id,Probability``."""

import contextlib
import json
from pathlib import Path

from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import record_path
from mlsp.data.problems import Problems
from mlsp.data.table import read_numbered
from mlsp.data.text import read_text

_LISTS = (
    "species_list.txt",
    "essential_data/species_list.txt",
    "*/essential_data/species_list.txt",
)


def class_codes(file: Path) -> dict[str, str]:
    """Each number's code, from the file's record, or from species lists nearby that agree."""
    with contextlib.suppress(MlspError, ValueError, LookupError, TypeError):
        return dict(json.loads(read_text(record_path(file)))["class_codes"])
    found = []
    for path in (path for pattern in _LISTS for path in file.parent.glob(pattern)):
        with contextlib.suppress(MlspError):
            table = read_numbered(path, ("class_id", "code", "species"), Problems())
            found.append(dict(zip(table.text(0), table.text(1), strict=True)))
        if path.parent == file.parent:  # One that was put beside the file settles it.
            break
    return found[0] if found and all(codes == found[0] for codes in found) else {}
