"""Painted examples of segmentation: grey masks, and the contest's red and blue pictures."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mlsp._plumbing.errors import MlspError, some
from mlsp._plumbing.files import visible_files, write_bytes
from mlsp.audio.clip import Clip
from mlsp.audio.decode import AUDIO_SUFFIXES
from mlsp.audio.spectrogram import CONTEST_2013, PAPER_2012, Spectrogram
from mlsp.data.dataset import Item, MaskFile
from mlsp.data.names import name_key

BACKGROUND, BIRD, RAIN = 0, 1, 2
RATE, ROWS = 16_000, 256
DRAWING_SUFFIX = ".segments.png"
_FRAMES_OF_SLACK = 2
_COLOURFUL = 64


@dataclass(frozen=True, eq=False)
class Mask:
    """``BACKGROUND``, ``BIRD`` or ``RAIN`` for each pixel of a 16 kHz spectrogram."""

    classes: np.ndarray
    hop: float

    def on_grid(self, spectrogram: Spectrogram, clip: Clip) -> np.ndarray:
        """The classes at the nearest time and frequency to each pixel of another spectrogram."""
        frames = np.arange(spectrogram.of(clip).shape[1]) * spectrogram.frame_seconds(clip.rate)
        times = frames + (spectrogram.window - PAPER_2012.window) / 2
        columns = np.clip(np.rint(times / self.hop).astype(int), 0, self.classes.shape[1] - 1)
        rows = np.rint(spectrogram.frequencies(clip.rate) * (2 * ROWS / RATE)).astype(int)
        return np.pad(self.classes, ((0, 1), (0, 0)))[np.minimum(rows, ROWS)][:, columns]


def read_mask(file: MaskFile, clip: Clip) -> Mask:
    """Read a mask and check that it fits its audio.

    A grey mask has 0 Hz at the top, and is bird above 127. A painted spectrogram may be either way
    up, which is found by comparing it with the audio.
    """
    stored = np.fromfile(file.path, np.uint8)
    picture = cv2.imdecode(stored, cv2.IMREAD_COLOR) if stored.size else None
    if picture is None:
        raise MlspError(f"{file.path}: cannot be read as a picture.")
    clip = clip.at(RATE)
    grids = {grid.of(clip).shape[1]: grid for grid in (PAPER_2012, CONTEST_2013)}
    frames = min(grids, key=lambda count: abs(count - picture.shape[1]))
    if picture.shape[0] != ROWS or abs(frames - picture.shape[1]) > _FRAMES_OF_SLACK:
        raise MlspError(
            f"{file.path} is {picture.shape[1]} × {picture.shape[0]} pixels, but its "
            f"{clip.seconds:.2f} s of audio make {' or '.join(map(str, grids))} × {ROWS} "
            "(16 kHz, FFT 512, hop 256 or 128)."
        )
    blue, green, red = picture.astype(int).transpose(2, 0, 1)
    bird = red - np.maximum(green, blue) > _COLOURFUL
    rain = blue - np.maximum(green, red) > _COLOURFUL
    if not (file.on_spectrogram or bird.any() or rain.any()):
        return Mask(np.where(green > 127, BIRD, BACKGROUND).astype(np.uint8), grids[frames].hop)
    classes = (bird * BIRD + rain * RAIN).astype(np.uint8)
    if _is_upside_down(green, classes, np.sqrt(grids[frames].of(clip))):
        classes = classes[::-1]
    return Mask(classes, grids[frames].hop)


def write_painted(path: Path, clip: Clip, classes: np.ndarray) -> None:
    """Write a picture in the contest's style: the spectrogram, painted red and blue."""
    image = np.sqrt(CONTEST_2013.of(clip.at(RATE)))[:, : classes.shape[1]]
    picture = np.repeat((image * (255 / (image.max() or 1))).astype(np.uint8)[..., None], 3, axis=2)
    picture[classes == BIRD], picture[classes == RAIN] = (0, 0, 255), (255, 0, 0)
    write_bytes(path, cv2.imencode(".bmp", picture[::-1])[1].tobytes())


def read_mask_folder(folder: Path) -> list[Item]:
    """The audio files in a folder, each with the picture of the same name if there is one."""
    found = visible_files(folder, (".bmp", ".png"))
    pictures = {
        name_key(path.stem): path for path in found if not path.name.endswith(DRAWING_SUFFIX)
    }
    audio = visible_files(folder, AUDIO_SUFFIXES)
    if orphans := sorted(pictures.keys() - {name_key(path.stem) for path in audio}):
        raise MlspError(f"{folder}: no audio for {some(pictures[stem].name for stem in orphans)}.")
    masks = {stem: MaskFile(path) for stem, path in pictures.items()}
    return [
        Item(path.relative_to(folder).as_posix(), Clip(path), mask=masks.get(name_key(path.stem)))
        for path in audio
    ]


def _is_upside_down(grey: np.ndarray, classes: np.ndarray, image: np.ndarray) -> bool:
    """Compare the texture of the unpainted pixels, which survives any scaling of rows."""
    frames = min(grey.shape[1], image.shape[1])
    unpainted = classes[:, :frames] == BACKGROUND
    grey = grey[:, :frames]
    texture = (grey - np.median(grey, axis=1, keepdims=True)) * unpainted
    image = image[:, :frames] / (np.median(image, axis=1, keepdims=True) + 1e-9) - 1
    # With nothing but paint to go by, the paint should lie where the sound is.
    evidence = texture if texture.any() else ~unpainted
    return bool(abs((evidence[::-1] * image).sum()) > abs((evidence * image).sum()))
