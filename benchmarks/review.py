"""How soon the review page shows clips of a table of a million detections, in a real browser.

The rows are random, and their files are links to real soundscapes, as MP3 and as 48 kHz WAV.
"""

import datetime
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from playwright.sync_api import Page, sync_playwright

import mlsp
from harness import header, real, row, scratch
from mlsp.data.scan_record import ScannedFile, ScanRecord, Slot
from mlsp.survey.record import write_record

ROWS, FILES, SITES, SPECIES, WINDOWS = 1_000_000, 5_000, 50, 100, 90
STARTS, VERDICTS, SECONDS_TO_JUDGE = 3, 30, 0.4
# From a key to the frame in which another clip has been drawn.
TIME_TO_NEXT = """() => new Promise((resolve) => {
    const where = document.getElementById("where"), old = where.textContent;
    const began = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "n", bubbles: true}));
    const look = () => where.textContent !== old && document.querySelector("#picture p").hidden
        ? resolve(performance.now() - began) : requestAnimationFrame(look);
    requestAnimationFrame(look);
})"""


def make_table(folder: Path, suffix: str) -> Path:
    sources = sorted(real("soundscapes").glob("*.mp3"))
    if suffix == ".wav":
        for source in sources:
            soundfile.write(
                folder / f"{source.stem}.wav", mlsp.Clip(source).at(48_000).samples(), 48_000
            )
        sources = sorted(folder.glob("*.wav"))
    names = np.array([f"season/site{n % SITES}/{n:05}{suffix}" for n in range(FILES)])
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(sources[number % len(sources)])
    random = np.random.default_rng(0)
    cells = np.sort(random.choice(FILES * WINDOWS * SPECIES, ROWS, replace=False))
    files, windows, species = np.unravel_index(cells, (FILES, WINDOWS, SPECIES))
    times = np.datetime64("2024-05-01T00:00:00.000") + 1000 * (600 * files + 5 * windows)
    rows = {
        "file": names[files],
        "start": 5.0 * windows,
        "end": 5.0 * windows + 5,
        "species": np.char.add("species", species.astype(str)),
        "score": random.random(ROWS, np.float32),
        "site": np.char.add("site", (files % SITES).astype(str)),
        "time": np.char.add(times.astype(str), "-07:00"),
    }
    pd.DataFrame(rows).to_csv(folder / "found.csv", index=False)
    write_record(make_record(list(names)), folder / "found.csv", force=False)
    return folder / "found.csv"


def make_record(names: list[str]) -> ScanRecord:
    """As large as that of a scan of hour-long files."""
    species = dict.fromkeys((f"species{n}" for n in range(SPECIES)), 0.001)
    starts, clock = range(0, 3600, 300), datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC)
    return ScanRecord(
        **dict.fromkeys(["model", "detector_digest", "scores_digest", "method", "folder"], ""),
        window=5,
        hop=5,
        channel=None,
        rows=ROWS,
        thresholds=species,
        lowest_kept=species,
        calibrated=[],
        names={},
        always_shown=list(species),
        surveys=[list(species)],
        files=[
            ScannedFile(name, f"{n:016}", "", None, None, 0, False) for n, name in enumerate(names)
        ],
        effort=[Slot(file, at, at + 300, 300, clock) for file in range(FILES) for at in starts],
    )


def measure(page: Page, table: Path, queue: str, verdicts: int) -> tuple[float, np.ndarray]:
    """Seconds from starting the command to the first clip, and milliseconds to each next."""
    command = [sys.executable, "-m", "mlsp", "review", table, "--queue", queue, "--no-browser"]
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as server:
        page.goto(server.stdout.readline().split()[-1])
        page.wait_for_function("() => !one.hidden && document.querySelector('#picture p').hidden")
        first, nexts = time.perf_counter() - started, []
        for _ in range(verdicts):
            time.sleep(SECONDS_TO_JUDGE)
            nexts.append(page.evaluate(TIME_TO_NEXT))
        server.kill()
    return first, np.array(nexts)


if __name__ == "__main__":
    header("Audio", "Queue", "First clip, at each start, s", "Next: median, ms", "Slowest, ms")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for suffix in (".wav", ".mp3"):
            with scratch() as temporary:
                table = make_table(temporary, suffix)
                os.sync()  # Or the first verdicts would wait for all of that to reach the disk.
                for queue in ("best", "sample", "teach"):
                    firsts = []
                    for verdicts in [0] * (STARTS - 1) + [VERDICTS]:
                        page = browser.new_page(viewport={"width": 1280, "height": 720})
                        first, nexts = measure(page, table, queue, verdicts)
                        firsts.append(f"{first:.1f}")
                        page.close()
                    cells = ", ".join(firsts), round(np.median(nexts)), round(nexts.max())
                    row(suffix[1:].upper(), queue, *cells)
