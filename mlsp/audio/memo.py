"""What has been computed from a clip.

Results for a ``cached`` clip go to the shared cache. Those for any other, such as the windows of a
scan, live only as long as its audio does.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mlsp._plumbing import cache

if TYPE_CHECKING:
    from mlsp.audio.clip import Clip

_recent = threading.local()
_uncached: weakref.WeakKeyDictionary[object, dict[str, np.ndarray]] = weakref.WeakKeyDictionary()


def briefly[Result](clip: Clip, what: str, compute: Callable[[], Result]) -> Result:
    """Keep a large result only until this thread turns to another clip."""
    # Weakly, as a window's samples would keep alive all the audio that was decoded with them.
    owner = clip.identity() if clip.cached else weakref.ref(_owner(clip))
    if getattr(_recent, "owner", None) != owner:
        _recent.owner, _recent.results = owner, {}
    results: dict[tuple[int, str], Any] = _recent.results
    key = clip.rate, what
    if key not in results:
        results[key] = compute()
        if isinstance(results[key], np.ndarray):
            results[key].flags.writeable = False
    found: Result = results[key]
    return found


def remember(
    clip: Clip, what: str, compute: Callable[[], np.ndarray], *, disk: bool = True
) -> np.ndarray:
    """A result that depends only on this audio and on what ``what`` describes."""
    value = recall(clip, what, disk=disk)
    if value is None:
        value = compute()
        keep(clip, what, value, disk=disk)
    return value


def recall(clip: Clip, what: str, *, disk: bool = True) -> np.ndarray | None:
    """A result kept earlier, or None."""
    if clip.cached:
        return cache.get(_key(clip, what), disk=disk)
    return _uncached.get(_owner(clip), {}).get(f"{clip.rate} {what}")


def has(clip: Clip, what: str) -> bool:
    """Whether a result was kept, without the cost of reading it."""
    return cache.has(_key(clip, what)) if clip.cached else recall(clip, what) is not None


def keep(clip: Clip, what: str, value: np.ndarray, *, disk: bool = True) -> None:
    """Keep a result for ``recall``."""
    if clip.cached:
        cache.put(_key(clip, what), value, disk=disk)
    else:
        _uncached.setdefault(_owner(clip), {})[f"{clip.rate} {what}"] = value


def _key(clip: Clip, what: str) -> str:
    return cache.digest(clip.identity(), clip.rate, what)


def _owner(clip: Clip) -> object:
    """Clips of one array at several rates of analysis share their results."""
    return clip.decoded or clip
