"""Figures, pictures and sound as data URIs."""

import base64
import io
import warnings
from typing import Any

import matplotlib
import matplotlib.image
import numpy as np
from matplotlib.figure import Figure

from mlsp.audio.clip import Clip
from mlsp.audio.decode import encode

# Text stays text in the SVG, so the browser finds a font for any script, and $ is not maths.
STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 9,
    "svg.hashsalt": "mlsp",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_PLAYABLE_RATES = (8_000, 48_000)


def figure_uri(figure: Figure) -> str:
    """A figure as SVG."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})
    return _uri("image/svg+xml", buffer.getvalue())


def picture_uri(image: np.ndarray) -> str:
    """An image (frequency, time) as PNG, a pixel for each value."""
    buffer = io.BytesIO()
    matplotlib.image.imsave(buffer, image, cmap="magma", origin="lower", format="png")
    return _uri("image/png", buffer.getvalue())


def audio_uri(clip: Clip) -> str:
    """A clip as FLAC, made loud enough to hear."""
    clip = clip.at(int(np.clip(clip.native_rate, *_PLAYABLE_RATES)))
    samples = clip.samples()
    loud = samples * (0.9 / (np.abs(samples).max() or 1))
    return _uri("audio/flac", encode(loud, clip.rate, "FLAC", "PCM_16"))


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
