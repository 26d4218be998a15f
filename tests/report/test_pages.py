import base64
import io
import os
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import mlsp
from helpers import song, write

NASTY = "<script>document.title=$\\x$</script>大"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data

    def embedded(self, kind):
        return [
            base64.b64decode(source.split(",")[1])
            for source in self.sources
            if source.startswith(f"data:{kind}")
        ]


@pytest.fixture(scope="module")
def pages(plain, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    data = shutil.copytree(plain, folder / "data")
    (data / "labels.csv").write_text(
        (data / "labels.csv").read_text().replace("low", NASTY), "utf-8"
    )
    contest = mlsp.split(data, folder / "class")
    mlsp.submit(contest.folder, folder / "entries/<img src=x>$.csv")
    (folder / "entries/bad.csv").write_text(f"file,{NASTY}\nclip,2\n", "utf-8")
    audio = write(folder / "audio/SM4_20240501_060000.wav", np.tile(song(["low"], 700), 3))
    results = {
        "cv": mlsp.cross_validate(data),
        "ablate": mlsp.ablate(data, features="texture,site", repeats=1),
        "leaderboard": mlsp.leaderboard(folder / "entries", contest.answers),
        "scan": mlsp.scan(mlsp.train(data), audio),
    }
    for name, result in results.items():
        mlsp.write_report(result, folder / f"{name}.html")
    return folder


@pytest.mark.parametrize(
    ("name", "headings", "sounds"),
    [
        ("cv", ["ROC curve", "Worst mistakes", "Templates that each species relies on"], 12),
        ("ablate", ["What changes the score", "Cost"], 0),
        ("leaderboard", ["Shake-up", "Invalid files", "<img src=x>$.csv"], 0),
        ("scan", ["Species by site", "Species by day", "Species by hour", "Top detections"], 1),
    ],
)
def test_a_page_stands_alone_and_names_stay_text(pages, name, headings, sounds):
    page = Page((pages / f"{name}.html").read_text("utf-8"))
    assert all(heading in page.text for heading in [*headings, NASTY])
    assert "script" not in page.tags
    assert all(source.startswith("data:") for source in page.sources)
    for picture in page.embedded("image/svg"):
        assert not list(ElementTree.fromstring(picture).iter("{http://www.w3.org/2000/svg}script"))
    assert [soundfile.info(io.BytesIO(sound)).duration for sound in page.embedded("audio")] == [
        1.5
    ] * sounds


def test_in_a_browser(pages, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--no-first-run",
    ]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags,
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
        (pages / "cv.html").as_uri(),
    ]
    page = Page(
        subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    )
    assert NASTY in page.text
    assert "audio" in page.tags
    assert "script" not in page.tags
