"""Every reader gives the same result for a file however it was saved."""

import csv
import io
import re

import numpy as np
import openpyxl
import pytest

import mlsp
from helpers import song, write
from mlsp.data.problems import Problems
from mlsp.data.submission import read_submission
from mlsp.data.table import read_table


def as_text(rows, delimiter=",", end="\n"):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter, lineterminator=end).writerows(rows)
    return buffer.getvalue()


def with_commas(rows):
    return [[re.sub(r"^(\d+)\.(\d+)$", r"\1,\2", cell) for cell in row] for row in rows]


def as_workbook(rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([float(c) if re.fullmatch(r"\d+\.\d+", c) else c for c in row])
    book.save(buffer)
    return buffer.getvalue()


WAYS = {
    "byte-order mark": lambda rows: as_text(rows).encode("utf-8-sig"),
    "crlf": lambda rows: as_text(rows, end="\r\n").encode(),
    "old mac": lambda rows: as_text(rows, end="\r").encode(),
    "semicolons": lambda rows: as_text(with_commas(rows), ";").encode(),
    "tabs": lambda rows: as_text(with_commas(rows), "\t").encode(),
    "quoted decimal commas": lambda rows: as_text(with_commas(rows)).encode(),
    "header case": lambda rows: as_text([[f" {c.upper()} " for c in rows[0]], *rows[1:]]).encode(),
    "blank rows": lambda rows: as_text([r for row in rows for r in ([], row, ["", ""])]).encode(),
    "title": lambda rows: as_text(
        [["Spring survey, 2024"], ["Site", "Andrews"], [], *rows]
    ).encode(),
    "sep line": lambda rows: f"sep=;\n{as_text(rows, ';')}".encode(),
    "extra column": lambda rows: as_text(
        [[*rows[0], "Notes"], *([*r, "a, b"] for r in rows[1:])]
    ).encode(),
    "backslashes": lambda rows: as_text(rows).replace("audio/", "audio\\").encode(),
    "unicode text": lambda rows: as_text(rows, "\t").encode("utf-16"),
    "xlsx": as_workbook,
}
TABLES = {
    "labels": [
        ["file", "start", "end", "labels", "site"],
        ["audio/a.wav", "0.25", "0.75", "mésange wren", "Forêt"],
        ["audio/b.wav", "0.5", "1.25", "NA", "007"],
        ["audio/b.wav", "0.0", "0.5", "?", "None"],
    ],
    "species": [["code", "name"], ["wren", "Wren"], ["mésange", "Mésange bleue"], ["NA", "None"]],
    "sites": [["site", "stream"], ["Forêt", "1.5"], ["007", "20.25"], ["None", "3.0"]],
    "tables/own": [
        ["file", "start", "end", "loud"],
        ["audio/b.wav", "0.0", "0.5", "0.125"],
        ["audio/a.wav", "0.25", "0.75", "2.5"],
        ["audio/b.wav", "0.5", "1.25", "7.0"],
    ],
}


def save(folder, stem, rows, way):
    path = folder / f"{stem}.{'xlsx' if way == 'xlsx' else 'csv'}"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(WAYS[way](rows))
    return path


@pytest.mark.parametrize("way", WAYS)
def test_a_data_folder(tmp_path, way):
    for name in "ab":
        write(tmp_path / f"audio/{name}.wav", song([]))
    for stem, rows in TABLES.items():
        save(tmp_path, stem, rows, way)
    dataset = mlsp.load_dataset(tmp_path)
    assert dataset.labels.to_dict("index") == {
        "audio/a.wav@0.25-0.75": {"wren": True, "mésange": True, "NA": False},
        "audio/b.wav@0.5-1.25": {"wren": False, "mésange": False, "NA": True},
    }
    assert [item.site for item in dataset.items] == ["Forêt", "007", "None"]
    assert [list(item.tables["own"].values) for item in dataset.items] == [[2.5], [7], [0.125]]
    assert dataset.items[0].site_table.to_numpy().tolist() == [[1.5], [20.25], [3]]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "rows",
    [
        [
            ["file", "wren", "mésange"],
            ["audio/a.wav", "0.25", "1.0"],
            ["audio/b.wav", "0.5", "0.125"],
        ],
        [["Id", "Probability"], ["100", "0.25"], ["101", "1.0"], ["200", "0.5"], ["201", "0.125"]],
    ],
)
def test_a_submission(tmp_path, way, rows):
    clean = read_submission(save(tmp_path, "clean", rows, "crlf"))
    found = read_submission(save(tmp_path, "other", rows, way)).aligned(clean)
    np.testing.assert_array_equal(found, [[0.25, 1], [0.5, 0.125]])


@pytest.mark.parametrize("way", WAYS)
def test_a_raven_table(tmp_path, way):
    write(tmp_path / "a.wav", song([], seconds=3))
    rows = [
        ["Selection", "Begin Time (s)", "End Time (s)", "Species"],
        ["1", "1.25", "1.5", "Mésange bleue"],
    ]
    save(tmp_path, "a.Table.1.selections", rows, way)
    assert mlsp.load_dataset(tmp_path, window=1).labels.to_dict("list") == {
        "Mésange bleue": [False, True, False]
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_chinese(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("file,labels\n录音一.wav,大山雀 白头鹎\n", encoding)
    assert read_table(tmp_path / "t.csv", ["file"], Problems()).rows == [
        ["录音一.wav", "大山雀 白头鹎"]
    ]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("鷦鷯", "gb18030"), ("Mésange", "cp1252"), ("Sýkora koňadra", "cp1250"), ("スズメ", "cp932")],
)
def test_a_name_is_never_garbled(tmp_path, name, encoding):
    (tmp_path / "t.csv").write_text(f"file,labels\na.wav,{name}\n", encoding)
    with pytest.raises(mlsp.MlspError, match=r"t\.csv, line 2: .*Save it as CSV UTF-8"):
        read_table(tmp_path / "t.csv", ["file"], Problems())


@pytest.mark.parametrize("delimiter", ",;\t")
def test_ditto_marks_and_stray_quotes(tmp_path, delimiter):
    lines = ["file|labels|notes", 'a|Wren|5" away', 'b|"|"', '"A" dawn|Jay|"', 'd|"two\nlines"|〃']
    (tmp_path / "t.csv").write_text("\n".join(lines).replace("|", delimiter), "utf-8")
    assert read_table(tmp_path / "t.csv", ["file"], Problems()).rows == [
        ["a", "Wren", '5" away'],
        ["b", "Wren", '5" away'],
        ['"A" dawn', "Jay", '5" away'],
        ["d", "two\nlines", '5" away'],
    ]


@pytest.mark.parametrize("seed", range(40))
def test_whatever_a_csv_writer_quotes_comes_back(tmp_path, seed):
    random = np.random.default_rng(seed)
    cells = ["x" + "".join(random.choice(list('ab,"; \n'), 5)) + "x" for _ in range(12)]
    rows = [cells[at : at + 3] for at in range(0, 12, 3)]
    (tmp_path / "t.csv").write_text(as_text([["file", "a", "b"], *rows], ",;\t"[seed % 3]))
    assert read_table(tmp_path / "t.csv", ["file"], Problems()).rows == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id\tx\na\t1,234\n", r"line 2: the comma in '1,234' could mark decimals or thousands"),
        ("id;x;y\na;0,5;1.000\n", r"line 2: the point in '1.000' could mark decimals"),
        ("id,x\n\na,0.5\nb,high\n", r"line 4: x of 'b' is 'high', not a number"),
        ("id,x\na,0,5\n", r"line 2: 3 cells under a header of 2"),
        ('id,x\n"a,0.5\nb,0.5\n', r"line 2: a quote is opened and never closed"),
        ("name\na\n", r"no header with a column named id"),
        ("", r"it is empty"),
    ],
)
def test_doubtful_files_name_the_line_and_cause(tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(mlsp.MlspError, match=rf"bad\.csv.*{message}"):
        read_submission(tmp_path / "bad.csv")


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_random_bytes_get_a_clear_error(tmp_path, suffix):
    for seed in range(25):
        (tmp_path / f"junk{suffix}").write_bytes(np.random.default_rng(seed).bytes(20 * seed))
        with pytest.raises(mlsp.MlspError, match="junk"):
            read_submission(tmp_path / f"junk{suffix}")
