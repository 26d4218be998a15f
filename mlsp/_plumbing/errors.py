"""The one exception that mlsp raises for bad input, and helpers that word its messages."""

from __future__ import annotations

import difflib
import functools
import importlib
import logging
from collections.abc import Iterable
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class MlspError(Exception):
    """A fault in the input or the surroundings. Its message stands alone.

    Parameters
    ----------
    *args : str
        The message, which names the file, the line and the cause where there are any.

    Examples
    --------
    >>> try:
    ...     mlsp.load_dataset("nowhere")
    ... except mlsp.MlspError as error:
    ...     print(error)
    nowhere does not exist.
    """

    __module__ = "mlsp"  # As tracebacks name it.


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid names nearest to a wrong one."""
    by_folded = {option.casefold(): option for option in valid}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_folded[option]) for option in nearest)}?"
    return f"Choose from: {some(by_folded.values(), 30)}." if by_folded else "There are none."


def some(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and a count of the rest."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    """A number and its noun, as in "1 file" and "1,200 files"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_fault(error: ValidationError) -> str:
    """Where pydantic's first complaint is, and what it is."""
    fault = error.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MlspError(
            f"This needs mlsp's {extra} extra, for {module.partition('.')[0]}. "
            f'Run: pip install "mlsp[{extra}]"'
        ) from error


@functools.lru_cache(maxsize=1024)
def warn_once(message: str) -> None:
    """Log a warning, unless this process has done so already."""
    logging.getLogger("mlsp").warning("%s", message)
