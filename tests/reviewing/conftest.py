import pytest

import mlsp
from helpers import tape, write
from reviewed_tables import write_found


@pytest.fixture
def table(tmp_path):
    """Fourteen wrens, from the best down, in 75 s of audio."""
    write(tmp_path / "a.wav", tape([["low"], []] * 25))
    rows = [("a.wav", 5 * n, "Wren", round(0.9 - n / 20, 2)) for n in range(14)]
    return write_found(tmp_path / "found.csv", rows, site="North")


@pytest.fixture
def serve():
    started = []

    def start(table, *verdicts, **options):
        options = {"reviewer": "ana", "port": 0, "browser": False} | options
        started.append(mlsp.review(table, verdicts, **options))
        return started[-1]

    yield start
    for server in started:
        server.stop()
