"""A sound to see and hear."""

from collections.abc import Sequence

from mlsp._plumbing.errors import MlspError
from mlsp.audio.clip import Clip
from mlsp.report import plots
from mlsp.report.media import audio_uri, figure_uri
from mlsp.report.page import Card

_LONGEST_EXCERPT_SECONDS = 20


def listening_card(
    title: str, text: str, clip: Clip | None, boxes: Sequence[Sequence[float]] = ()
) -> Card:
    """The clip's spectrogram with any boxes on it, and its audio."""
    if clip is None:
        return Card(title, text)
    try:
        if clip.seconds > _LONGEST_EXCERPT_SECONDS:
            clip = clip.at_most(_LONGEST_EXCERPT_SECONDS)
            text += f" The first {_LONGEST_EXCERPT_SECONDS} s are shown."
        return Card(title, text, figure_uri(plots.spectrogram_figure(clip, boxes)), audio_uri(clip))
    except MlspError:
        return Card(title, f"{text} The file can no longer be read.")
