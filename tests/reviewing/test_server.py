import base64
import http.client
import io
import json
import os
import shutil
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
import soundfile

import mlsp
from helpers import RATE, tape, tone, write
from reviewed_tables import outcomes, write_found


def ask(server, path, body=None, **headers):
    """The status and the answer."""
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=60)
    if path.startswith("/table/"):
        headers.setdefault("Table", ask(server, "/overview")[1]["identity"])
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Content-Type"] = "application/json"
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, json.loads(response.read())


def say(server, row, verdict, **more):
    body = {"choice": {"queue": "all"}, "said": [{"row": row, "verdict": verdict, **more}]}
    return ask(server, "/table/step", body)


def test_only_its_own_page_is_answered(serve, table):
    server = serve(table)
    assert server._server.socket.getsockname()[0] == "127.0.0.1"
    body = {"choice": {"queue": "all"}, "said": [{"row": 0, "verdict": "right"}]}
    assert ask(server, "/overview", Host="birds.example")[0] == 400
    assert ask(server, "/table/step", body, Origin="http://127.0.0.1:1")[0] == 403
    assert ask(server, "/table/clip/0", Sec_Fetch_Site="cross-site")[0] == 403
    assert ask(server, "/table/step", body, Table="another table")[0] == 409
    assert ask(server, "/table/clip/14")[0] == say(server, -1, "right")[0] == 422
    assert ask(server, "/page/../../app.py")[0] == ask(server, "/table/clip/a.wav")[0] == 404
    assert not server.verdicts.exists()


def test_a_clip_is_the_detection_and_its_context(serve, tmp_path):
    samples = np.concatenate([np.zeros(10 * RATE), tone(3000, 5), np.zeros(10 * RATE)])
    write(tmp_path / "a.wav", samples)
    clip = ask(serve(write_found(tmp_path / "f.csv", [("a.wav", 10, "Wren", 1)])), "/table/clip/0")[
        1
    ]
    sound, rate = soundfile.read(io.BytesIO(base64.b64decode(clip["sound"])))
    loud = np.flatnonzero(abs(sound) > 0.1) / rate + clip["start"]
    assert [clip["start"], loud[0], loud[-1], clip["end"]] == pytest.approx(
        [8, 10, 15, 17], abs=0.01
    )


def test_two_servers_share_one_file_which_only_grows(serve, table):
    ana, bo = serve(table), serve(table, reviewer="=bo")
    say(ana, 0, "right")
    before = ana.verdicts.read_bytes()
    assert say(bo, 1, "wrong", instead="@Owl")[1]["rows"][0]["row"] == 2
    assert say(ana, 2, "unsure")[1]["left"] == 11
    assert ana.verdicts.read_bytes().startswith(before)
    log = pd.read_csv(ana.verdicts)
    assert list(log.loc[1, ["file", "reviewer", "instead"]]) == ["a.wav", "'=bo", "'@Owl"]
    assert abs(pd.Timestamp(log["time"][0]) - pd.Timestamp.now("UTC")) < pd.Timedelta(minutes=5)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_a_spreadsheet_saved_is_added_to_in_its_own_form(serve, table, encoding):
    server = serve(table)
    say(server, 0, "right")
    log = pd.read_csv(server.verdicts).assign(notes="faint").iloc[:, ::-1]
    server.verdicts.write_text(log.to_csv(sep=";", decimal=",", index=False).strip(), encoding)
    say(server, 1, "wrong")
    assert outcomes(table, server.verdicts)[:3] == "RW."


def test_a_sorted_file_says_the_same_and_a_default_overrules_nobody(serve, table):
    ana, bo = serve(table), serve(table, reviewer="bo")
    for verdict in ("right", "undone", "wrong"):
        say(ana, 0, verdict)
    assert say(bo, 0, "right", only_if="")[1]["overtaken"] == [0]
    pd.read_csv(ana.verdicts)[::-1].to_csv(ana.verdicts, index=False)
    assert outcomes(table, ana.verdicts)[:2] == "W."


def test_a_verdict_that_cannot_be_written_is_not_taken(serve, table, monkeypatch):
    server = serve(table)
    say(server, 0, "right")
    before = server.verdicts.read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space left" in say(server, 1, "right")[1]["error"]
    assert server.verdicts.read_bytes() == before
    assert say(server, 5, "wrong")[1]["rows"][0]["row"] == 1


def test_what_cannot_be_reviewed_is_refused_at_the_start(cli, serve, table, tmp_path):
    assert "no column named verdict" in cli("review", table, "--verdicts", table).err
    (tmp_path / "new").mkdir()
    shutil.move(tmp_path / "a.wav", tmp_path / "new")
    assert "name its folder with --audio" in cli("review", table).err
    assert ask(serve(table, audio=tmp_path / "new"), "/table/clip/0")[0] == 200
    assert "no detections" in cli("review", write_found(table, [])).err


def test_examples_are_training_clips_of_that_species(serve, model, plain_with_truth, tmp_path):
    audio = write(tmp_path / "a.wav", tape([["mid"]]))
    mlsp.scan(model, audio, tmp_path / "found.csv")
    example = ask(serve(tmp_path / "found.csv"), "/table/example/0/0")[1]
    labels = plain_with_truth[1].loc[f"audio/{example['file']}"]
    assert list(labels.index[labels]) == ["mid"]


def test_a_verdict_has_the_common_name_unless_classes_share_it(serve, table):
    names = {"T. merula": "Blackbird", "song": "Robin", "call": "Robin"}
    rows = [("a.wav", 0, code, 0.5) for code in names]
    server = serve(write_found(table, rows, common_name=list(names.values())))
    assert [say(server, row, "right")[0] for row in (0, 1)] == [200, 200]
    assert list(pd.read_csv(server.verdicts)["common_name"].fillna("")) == ["Blackbird", ""]
