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
from mlsp.audio.presenting import loud_file, playable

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
    return _uri("audio/flac", loud_file(playable(clip), "FLAC"))


def _uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
