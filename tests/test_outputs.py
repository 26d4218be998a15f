"""A user's files are never lost, and a file is what its name says."""

import shutil

import pandas as pd
import pytest

import mlsp
from helpers import raven_table, song, write

COMMANDS = {
    "out.csv": [
        "scan m a.wav -o out.csv",
        "scan m a.wav -o x.csv --occupancy out.csv",
        "cv data --oof out.csv --features texture --folds 2",
    ],
    "out.html": ["scan m a.wav -o x.csv --report out.html"],
    "out.toml": ["ablate data --features texture --repeats 1 --folds 2 --write-recipe out.toml"],
    "out": [
        "train data -o out --features texture --folds 2",
        "segment a.wav --segmenter canny -o out",
    ],
}


@pytest.fixture
def run(own_plain, model, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(model, "m")
    write(tmp_path / "a.wav", song(["low"], 7))
    return lambda command: cli(*command.split())


@pytest.mark.parametrize(("name", "command"), [(n, c) for n in COMMANDS for c in COMMANDS[n]])
def test_only_an_untouched_output_is_replaced_unasked(run, tmp_path, name, command):
    assert [run(command).status, run(command).status] == [0, 0]
    edited = (tmp_path / name).read_bytes() + b"# mine"
    (tmp_path / name).write_bytes(edited)
    assert "replace it with --force" in run(command).err
    assert (tmp_path / name).read_bytes() == edited
    assert run(f"{command} --force").status == 0
    assert (tmp_path / name).read_bytes() != edited


def test_another_commands_output_is_not_its_own(run):
    assert run("cv data --oof out.csv").status == 0
    assert "--force" in run("scan m a.wav -o out.csv").err


@pytest.mark.parametrize(
    "name",
    [
        "b.wav",
        "no suffix",
        "data/labels.csv",
        "mine.csv",
        "wide.csv",
        "b.txt",
        "answers.csv",
        "y.csv",
    ],
)
def test_audio_and_labels_are_never_replaced(run, cli, tmp_path, name):
    shutil.copy("a.wav", "b.wav")
    shutil.copy("a.wav", "no suffix")
    raven_table(tmp_path / "b.txt", (0, 1, "Wren"))
    (tmp_path / "mine.csv").write_bytes("File;Labels\na.wav;Mésange\n".encode("cp1252"))
    (tmp_path / "wide.csv").write_text("file,Wren,Jay\na.wav,1,0\n")
    (tmp_path / "answers.csv").write_text("Id,Probability\n100,1\n101,0\n")
    (tmp_path / "y.csv").write_text("file,start,end,species,score,Verified\na.wav,0,1,Jay,0.5,Y\n")
    before = (tmp_path / name).read_bytes()
    assert "never replaced" in cli("scan", "m", "a.wav", "-o", name, "--force").err
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("suffix", [".tsv", ".csv.gz", ".tsv.gz", ".zip"])
def test_a_suffix_is_honoured(run, suffix):
    for command in ("scan m a.wav", "submit data --no-cv"):
        names = f"{command[:4]}-plain.csv", command[:4] + suffix
        assert [run(f"{command} -o {name}").status for name in names] == [0, 0]
        found = pd.read_csv(names[1], sep="\t" if "tsv" in suffix else ",")
        assert found.equals(pd.read_csv(names[0]))


@pytest.mark.parametrize(
    "command",
    [
        "scan m a.wav -o out.xlsx",
        "scan m a.wav -o new.wav",
        "scan m a.wav -o x.csv --occupancy out.parquet",
        "scan m a.wav -o x.csv --report out.pdf",
        "scan m a.wav -o out.csv --format raven",
        "submit data -o out.json",
        "train data -o out.onnx",
        "split data -o out --answers key.xlsx",
    ],
)
def test_any_other_is_refused_before_the_work(run, tmp_path, command):
    before = set(tmp_path.iterdir())
    assert "Error: Cannot write" in run(command).err
    assert set(tmp_path.iterdir()) == before


def test_a_file_saved_during_the_work_is_kept(model, tmp_path, monkeypatch):
    audio, predict = (
        write(tmp_path / "a.wav", song(["low"])),
        mlsp.load_model(model).pipeline.predict,
    )

    def save_meanwhile(items):
        (tmp_path / "out.csv").write_text("mine")
        return predict(items)

    trained = mlsp.load_model(model)
    monkeypatch.setattr(trained.pipeline, "predict", save_meanwhile)
    with pytest.raises(mlsp.MlspError, match="--force"):
        mlsp.scan(trained, audio, tmp_path / "out.csv", store=tmp_path / "store")
    assert (tmp_path / "out.csv").read_text() == "mine"
    monkeypatch.setattr(trained.pipeline, "predict", None)  # The work is not done twice.
    assert mlsp.scan(trained, audio, store=tmp_path / "store").rows == 1


@pytest.mark.parametrize("options", ["-o x --occupancy x", "-o x --report x"])
def test_two_outputs_cannot_share_a_path(run, tmp_path, options):
    outcome = run(f"scan m a.wav {options}")
    assert (outcome.status, "Two outputs have the same path" in outcome.err) == (1, True)
    assert not (tmp_path / "x").exists()
