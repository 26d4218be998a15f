import pytest

import mlsp
from helpers import song, write
from mlsp._plumbing import limits


@pytest.fixture
def load(tmp_path):
    for seed, name in enumerate("abcd"):
        write(tmp_path / f"{name}.wav", song([], seed))

    def from_text(labels, species=None):
        (tmp_path / "labels.csv").write_text(labels, "utf-8")
        if species:
            (tmp_path / "species.csv").write_text(species, "utf-8")
        return mlsp.load_dataset(tmp_path)

    return from_text


def label_sets(dataset):
    return [sorted(dataset.labels.columns[row]) for row in dataset.labels.to_numpy()]


@pytest.mark.parametrize(
    "text",
    [
        "file,labels\na.wav,wren jay\nb.wav,\nc.wav,?\nd.wav,wren\n",
        'file,labels\na.wav,"wren, jay"\nb.wav\nc.wav, ? \nd.wav,wren\n',
        "file,labels\na.wav,wren,jay\nb.wav,\nc.wav,?\nd.wav,wren\n",
        "file,labels\na.wav,wren;jay;\nb.wav,\nc.wav,?\nd.wav,WREN  \n",
        "file,wren,jay,notes\na.wav,1,1,hi\nb.wav,0,0,\nc.wav,?,?,\nd.wav,TRUE,,\n",
        "Filename,Species\n.\\A.WAV,wren\u00a0jay\nb.wav,\nc.wav,?\nd.wav,Wren wren\n",
    ],
)
def test_ways_of_writing_labels(load, text):
    dataset = load(text)
    assert label_sets(dataset) == [["jay", "wren"], [], ["wren"]]
    assert [item.id for item in dataset.hidden] == ["c.wav"]


def test_a_list_or_another_separator_keeps_a_name_whole(load):
    assert load("file,labels\na.wav,Pacific Wren; Jay\nb.wav,pacific  wren\n").species == [
        "Jay",
        "Pacific Wren",
    ]
    listed = load(
        "file,labels\na.wav,Pacific Wren STJA\n", "code,name\nPAWR,Pacific Wren\nSTJA,Jay\n"
    )
    assert label_sets(listed) == [["PAWR", "STJA"]]


def test_words_that_only_occur_together_are_reported(load, caplog):
    load("file,labels\na.wav,Pacific Wren\nb.wav,Jay Pacific Wren\nc.wav,Jay\n")
    assert "'Pacific Wren': read as likely split names" in caplog.text


def test_names_stay_as_typed(load):
    assert load("file,labels\na.wav,NA None\nb.wav,007 7\n").species == ["7", "007", "NA", "None"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "file,labels\na.wav,wern\n",
            "line 2: 'wern' is not in the species list. Did you mean 'wren'",
        ),
        ("file,labels\na.wav,wren\nz.wav,wren\n", "line 3: there is no file 'z.wav'"),
        (
            "file,labels\na.wav,wren\na.wav,wren\n",
            "line 3: recording a.wav is repeated from line 2",
        ),
        (
            "file,labels,fold\na.wav,wren,1\nb.wav,wren,\n",
            "line 3: this labelled recording has no fold",
        ),
        ("file,labels,start,end\na.wav,wren,1,0.5\n", "line 2: the window from 1 to 0.5"),
        ("file,labels,start,end\na.wav,wren,9,10\n", "line 2: the window starts at 9 s"),
        ("file,wren\na.wav,1\nb.wav,1\nc.wav,2\n", "line 4: wren is '2', not 0, 1"),
        ("file,labels,labels\na.wav,wren,\n", "two columns named 'labels'"),
    ],
)
def test_faults_name_their_line(load, text, message):
    with pytest.raises(mlsp.MlspError, match=message):
        load(text, "code\nwren\n")


def test_windows_of_one_file_are_a_group(load):
    dataset = load("file,start,end,labels\na.wav,0,1,x\na.wav,1,1.5,\nb.wav,0,1,x\n")
    assert list(dataset.groups) == ["a.wav", "a.wav", "b.wav"]
    assert [item.clip.seconds for item in dataset.items] == [1, 0.5, 1]


def test_dates_and_times_are_never_features(load, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/t.csv").write_text("file,Date,hour,fold,x\na.wav,20240501,5,1,0.5\n")
    assert load("file,labels\na.wav,wren\n").items[0].tables["t"].columns == ("x",)


@pytest.mark.parametrize(
    ("limit", "way_out"),
    [
        ("TRAINING_CLIP_SECONDS", "start and end columns"),
        ("SPECIES", "each group of species"),
        ("TRAINING_RECORDINGS", "a sample of them"),
        ("TABLE_BYTES", "Split it"),
    ],
)
def test_limits_give_the_way_out(load, monkeypatch, limit, way_out):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(mlsp.MlspError, match=f"past the limit.*{way_out}"):
        load("file,labels\na.wav,wren\nb.wav,jay\n")


def test_check_names_audio_that_no_row_has(own_plain):
    write(own_plain / "audio/forgotten.wav", song([]))
    messages = mlsp.check(own_plain).problems["message"]
    assert messages.str.contains("In no row.*forgotten.wav").sum() == 1
