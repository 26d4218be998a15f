"""Folders in each BirdCLEF year's layout, from its real tables and from real audio.

Training recordings are those of `british`. A soundscape is twelve `nips4b` clips, each padded to
5 s, so it is of another place and recorder. Species take the year's codes.
"""

import json
import shutil
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
import soxr

import mlsp
from harness import real

RATE, WINDOW_SECONDS, WINDOWS_IN_A_FILE = 32_000, 5, 12
TEST_FOLDS = ("0", "1")


def write_ogg(path: Path, samples: np.ndarray) -> None:
    """In blocks, as libsndfile's Vorbis encoder overflows its stack on long ones."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1) as file:
        for first in range(0, len(samples), 10 * RATE):
            file.write(samples[first : first + 10 * RATE])


class RealFolders:
    """The audio is encoded once, and linked into each year's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.british, nips4b = (mlsp.load_dataset(real(name)) for name in ("british", "nips4b"))
        names = pd.Series(nips4b.scientific_names)
        by_name = nips4b.labels.T.groupby(names).any().T
        wanted = [self.british.scientific_names[code] for code in self.british.species]
        self.truth = by_name.reindex(columns=wanted, fill_value=False)
        is_test = nips4b.folds[self.truth.index].isin(TEST_FOLDS).to_numpy()
        self.minutes = {
            "test": self._minutes("test", nips4b.items_of(self.truth.index[is_test])),
            "labelled": self._minutes("labelled", nips4b.items_of(self.truth.index[~is_test])),
            "unlabelled": self._minutes("unlabelled", nips4b.hidden),
        }

    def _minutes(self, part: str, items: list) -> dict[Path, list[str]]:
        """Each file, and the ids of the clips in it."""
        minutes, length = {}, WINDOW_SECONDS * RATE
        for number, own in enumerate(batched(items, WINDOWS_IN_A_FILE)):
            clips = [soxr.resample(item.clip.raw(), item.clip.native_rate, RATE) for item in own]
            path = self.folder / f"audio/{part}-{number}.ogg"
            write_ogg(path, np.concatenate([np.pad(clip, (0, length))[:length] for clip in clips]))
            minutes[path] = [item.id for item in own]
        return minutes

    def of_year(self, year: int) -> tuple[Path, Path]:
        """The folder, and the answers to its test."""
        folder = self.folder / str(year)
        (folder / "test_soundscapes").mkdir(parents=True)
        codes = _copy_tables(year, folder, len(self.truth.columns))
        truth = self.truth.set_axis(codes[: len(self.truth.columns)], axis=1)
        self._focal(year, folder, dict(zip(self.british.species, codes, strict=False)))
        answers, labels = [], []
        for part, minutes in self.minutes.items():
            for number, (audio, ids) in enumerate(minutes.items(), 1000 * len(part)):
                if (path := _soundscape_path(year, folder, part, number)) is None:
                    continue
                _link(path, audio)
                stem = path.stem.rpartition("_")[0] if year == 2021 else path.stem
                ends = WINDOW_SECONDS * np.arange(1, len(ids) + 1)
                if part != "unlabelled":
                    rows = truth.loc[ids].set_axis([f"{stem}_{end}" for end in ends])
                    (answers if part == "test" else labels).append(rows)
        if year in (2021, 2026):
            _write_labels(year, folder, pd.concat(labels))
        asked = json.loads((folder / "scored_birds.json").read_text()) if year == 2022 else codes
        key = pd.concat(answers).reindex(columns=asked, fill_value=False).astype(int)
        key.to_csv(self.folder / f"answers-{year}.csv", index_label="row_id")
        return folder, self.folder / f"answers-{year}.csv"

    def _focal(self, year: int, folder: Path, codes: dict[str, str]) -> None:
        """The other cells, such as ratings and positions, are those of unrelated real rows."""
        labels, recordists = self.british.labels, self.british.groups
        table = pd.read_csv(real("birdclef") / "2022/train_metadata.csv")
        table = table.sample(len(labels), replace=True, random_state=0)
        primary = [codes[name] for name in labels.idxmax(axis=1)]
        files = [
            f"{code}/{Path(key).name}" for code, key in zip(primary, labels.index, strict=True)
        ]
        audio = folder / ("train_short_audio" if year == 2021 else "train_audio")
        for file, item in zip(files, self.british.labelled, strict=True):
            _link(audio / file, item.clip.path)
        table = table.drop(columns=["scientific_name", "common_name"]).assign(
            primary_label=primary,
            author=list(recordists[labels.index]),
            filename=[Path(file).name for file in files] if year == 2021 else files,
        )
        table.to_csv(folder / ("train.csv" if year >= 2025 else "train_metadata.csv"), index=False)


def _copy_tables(year: int, folder: Path, species: int) -> list[str]:
    """The nearest year's sample and lists. Returns the codes, the scored ones first."""
    tables = real("birdclef")
    wide = tables / ("2026" if year >= 2025 else "2024") / "sample_submission.csv"
    codes = list(pd.read_csv(wide))[1:]
    if year == 2021:
        sample = "row_id,birds\n20152_SSW_5,nocall\n20152_SSW_10,nocall\n20152_SSW_15,nocall\n"
        (folder / "sample_submission.csv").write_text(sample)
        return codes[:species]
    if year == 2022:
        for name in ("scored_birds.json", "sample_submission.csv", "test.csv"):
            shutil.copyfile(tables / "2022" / name, folder / name)
        return json.loads((folder / "scored_birds.json").read_text()) + codes
    shutil.copyfile(wide, folder / wide.name)
    if year >= 2025:
        shutil.copyfile(tables / "2026/taxonomy.csv", folder / "taxonomy.csv")
    return codes


def _soundscape_path(year: int, folder: Path, part: str, number: int) -> Path | None:
    """None if that year had no such soundscapes."""
    day = f"2020{number % 12 + 1:02}{number % 28 + 1:02}"
    stems = {2021: f"{number}_SSW_{day}", 2026: f"BC2026_{number}_S01_{day}_060000"}
    parts = {
        "test": "test_soundscapes",
        "labelled": "train_soundscapes" if year in (2021, 2026) else None,
        "unlabelled": {2024: "unlabeled_soundscapes"}.get(
            year, year > 2024 and "train_soundscapes"
        ),
    }
    name = parts[part]
    return folder / name / f"{stems.get(year, f'soundscape_{number}')}.ogg" if name else None


def _write_labels(year: int, folder: Path, truth: pd.DataFrame) -> None:
    names = [list(truth.columns[row]) for row in truth.to_numpy()]
    if year == 2021:
        table = pd.DataFrame(
            {"row_id": truth.index, "birds": [" ".join(n) or "nocall" for n in names]}
        )
        table.to_csv(folder / "train_soundscape_labels.csv", index=False)
        return
    rows = [
        (
            f"{stem}.ogg",
            *(_clock(int(end) + shift) for shift in (-WINDOW_SECONDS, 0)),
            ";".join(own),
        )
        for (stem, _, end), own in zip(truth.index.str.rpartition("_"), names, strict=True)
        if own
    ]
    table = pd.DataFrame(2 * rows, columns=["filename", "start", "end", "primary_label"])
    table.to_csv(folder / "train_soundscapes_labels.csv", index=False)


def _clock(seconds: int) -> str:
    return f"00:{seconds // 60:02}:{seconds % 60:02}"


def _link(path: Path, target: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target.resolve())
