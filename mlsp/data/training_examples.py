"""Where a few of each model's training clips are, for the review page to show.

They are noted in the cache and not in the model, which may be shared without its owner's paths.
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


def note_examples(model_digest: str, examples: dict[str, list[Example]]) -> None:
    """A cache that cannot be written costs only the examples."""
    with contextlib.suppress(MlspError):
        write_text(_path(model_digest), json.dumps(examples))


def noted_examples(model_digest: str) -> dict[str, list[Example]]:
    """Empty for a model that was trained elsewhere."""
    try:
        noted = _path(model_digest).read_bytes()
        return TypeAdapter(dict[str, list[Example]]).validate_json(noted)
    except (OSError, ValidationError):
        return {}


def _path(model_digest: str) -> Path:
    return cache.root() / "examples" / f"{cache.digest(model_digest)}.json"
