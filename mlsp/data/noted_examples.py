"""Where a model's training clips or a search's examples are, for the review page to show.

They are noted in the cache and not in the model, which may be shared without its owner's paths.
They go under the model's digest, or the path of the search's table.
"""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from mlsp._plumbing import cache
from mlsp._plumbing.errors import MlspError
from mlsp._plumbing.files import write_text

MOST_OF_EACH = 5


class Example(NamedTuple):
    """A stretch of a file, in seconds."""

    file: str
    start: float
    end: float


def note_examples(owner: str | Path, examples: dict[str, list[Example]]) -> None:
    """A cache that cannot be written costs only the examples."""
    with contextlib.suppress(MlspError):
        write_text(_path(owner), json.dumps(examples))


def noted_examples(owner: str | Path) -> dict[str, list[Example]]:
    """Empty for a model that was trained elsewhere."""
    try:
        noted = _path(owner).read_bytes()
        return TypeAdapter(dict[str, list[Example]]).validate_json(noted)
    except (OSError, ValidationError):
        return {}


def _path(owner: str | Path) -> Path:
    return cache.root() / "examples" / f"{cache.digest(owner)}.json"
