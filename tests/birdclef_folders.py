"""Small made-up folders in each year's layout, whose right answers are plain."""

import json

import numpy as np
import pandas as pd

from helpers import song, write

RATE = 22_050
CODES = {"low": "lowbir1", "mid": "22961", "high": "007"}
UNHEARD = "47158son01"
HOMES = {"low": (42.5, -76.5), "mid": (42.0, -76.0), "high": (10.1, -84.5)}
SCRIPT = [["low"], [], ["mid", "high"], [], ["high"], ["mid"]]  # Each soundscape's windows.


def sound(script, seed):
    parts = [song(names, [*seed, at], 5, RATE) for at, names in enumerate(script)]
    return np.concatenate(parts)


def codes_of(names):
    return [CODES[name] for name in names]


def file_stem(year, part, number):
    if year == 2021:
        return f"{number + 100 * (part == 'Test')}_SSW_2017050{number + 1}"
    if year == 2026:
        return f"BC2026_{part}_000{number}_S0{number}_2025022{number}_010002"
    return f"soundscape_{number + 100 * (part == 'Test')}"


def row_stem(year, part, number):
    stem = file_stem(year, part, number)
    return stem.rpartition("_")[0] if year == 2021 else stem


def make_birdclef(folder, year, tests=2):
    """Returns the truth of the test's rows."""
    _focal(folder, year)
    species = sorted([*CODES.values(), UNHEARD])
    (folder / "test_soundscapes").mkdir()
    (folder / "test_soundscapes/readme.txt").write_text("Filled when a notebook is scored.")
    truth = {}
    for number in range(tests):
        path = folder / f"test_soundscapes/{file_stem(year, 'Test', number)}.ogg"
        write(path, sound(SCRIPT, [1, number]), RATE)
        for at, names in enumerate(SCRIPT, 1):
            row = f"{row_stem(year, 'Test', number)}_{5 * at}"
            truth[row] = [code in codes_of(names) for code in species]
    _sample(folder, year, species)
    if year >= 2025:
        taxonomy = {"primary_label": species, "common_name": [f"Name {s}" for s in species]}
        pd.DataFrame(taxonomy).to_csv(folder / "taxonomy.csv", index=False)
    if year not in (2022, 2023):
        _soundscapes(folder, year)
    return pd.DataFrame.from_dict(truth, orient="index", columns=species).rename_axis("row_id")


def _focal(folder, year):
    """The bird is in one window of each recording."""
    rows = []
    for number in range(18):
        name, script = list(CODES)[number % 3], [[] for _ in range(2 + number % 2)]
        behind = ["mid"] if number == 0 else []
        script[number % 2] = [name, *behind]
        file = f"{CODES[name]}/XC{number}.ogg"
        audio = "train_short_audio" if year == 2021 else "train_audio"
        write(folder / audio / file, sound(script, [0, number]), RATE)
        rows.append(
            {
                "primary_label": CODES[name],
                "secondary_labels": str(codes_of(behind)),
                "latitude": HOMES[name][0],
                "longitude": HOMES[name][1],
                "author": f"Recordist {number // 3}",
                "rating": [5, 0, 1][number // 6],
                "filename": file.partition("/")[2] if year == 2021 else file,
            }
            | ({"date": "2012-05-00"} if year == 2021 else {})
        )
    name = "train.csv" if year >= 2025 else "train_metadata.csv"
    pd.DataFrame(rows).to_csv(folder / name, index=False)


def _sample(folder, year, species):
    stem, ends = row_stem(year, "Test", 0), (5, 10, 15)
    sample = pd.DataFrame({"row_id": [f"{stem}_{end}" for end in ends]})
    if year == 2021:
        sample["birds"] = "nocall"
        note = "Sapsucker Woods\nLatitude: 42.47\nLongitude: -76.45\n"
        (folder / "test_soundscapes/SSW_recording_location.txt").write_text(note)
    elif year == 2022:
        (folder / "scored_birds.json").write_text(json.dumps(species))
        ids = [f"{stem}_{species[0]}_{end}" for end in ends]
        sample = pd.DataFrame({"row_id": ids, "target": False})
    else:
        sample[species] = 1 / len(species)
    sample.to_csv(folder / "sample_submission.csv", index=False)


def _soundscapes(folder, year):
    part, rows = "unlabeled_soundscapes" if year == 2024 else "train_soundscapes", []
    for number in range(4):
        file = f"{file_stem(year, 'Train', number)}.ogg"
        write(folder / part / file, sound(SCRIPT, [2, number]), RATE)
        for at, names in enumerate(SCRIPT if number < 3 else []):
            if year == 2021:
                row = f"{row_stem(year, 'Train', number)}_{5 * at + 5}"
                rows.append({"row_id": row, "birds": " ".join(codes_of(names)) or "nocall"})
            elif names:
                times = {"start": f"00:00:{5 * at:02}", "end": f"00:00:{5 * at + 5:02}"}
                rows += 2 * [
                    {"filename": file, **times, "primary_label": ";".join(codes_of(names))}
                ]
    if year in (2021, 2026):
        name = "train_soundscape_labels.csv" if year == 2021 else "train_soundscapes_labels.csv"
        pd.DataFrame(rows).to_csv(folder / name, index=False)
