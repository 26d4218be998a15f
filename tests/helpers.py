"""Small made-up data whose right answers are plain."""

import numpy as np
import pandas as pd
import soundfile

import mlsp
from mlsp.data.dataset import Bag
from mlsp.inference import worker
from mlsp.plugin.inputs import FeatureSet, Inputs
from mlsp.plugin.recording import Recording

RATE = 22_050
SONGS = {"low": (1900, 2400), "mid": (4400, 3700), "high": (8600, 9400)}


def tone(hz, seconds=1.0, rate=RATE):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


def song(names, seed=0, seconds=1.5, rate=RATE):
    """Noise, with two chirps for each named species."""
    random = np.random.default_rng(seed)
    samples = random.normal(0, 0.01, round(seconds * rate))
    for name in names:
        for _ in range(2):
            hz = np.linspace(*SONGS[name], round(0.18 * rate)) * random.uniform(0.99, 1.01)
            chirp = np.sin(2 * np.pi * np.cumsum(hz) / rate) * np.hanning(len(hz))
            at = random.integers(len(samples) - len(chirp))
            samples[at : at + len(chirp)] += chirp * random.uniform(0.08, 0.16)
    return samples


def write(path, samples, rate=RATE, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype)
    return path


def tape(sequence, seed=500):
    """A song of 1.5 s for each list of names, end to end."""
    return np.concatenate([song(names, [seed, n]) for n, names in enumerate(sequence)])


def write_with_ffmpeg(path, samples, codec, rate=RATE):
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


def raven_table(path, *rows, columns="Species"):
    """Rows of start, end and the cells of ``columns``."""
    lines = [f"Selection\tBegin Time (s)\tEnd Time (s)\t{columns}"]
    lines += ["\t".join(map(str, (number, *row))) for number, row in enumerate(rows, 1)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return path


def states(dataset):
    """Each row's labels as text: + for present, - for absent and ? for unknown."""
    marks = dataset.all_labels().map(lambda x: "?" if pd.isna(x) else "+" if x else "-")
    return {key: "".join(row) for key, row in marks.iterrows()}


def make_plain(folder, count=48, hidden=12, seed=0):
    """A data set in the plain layout, and the labels of all its clips."""
    random = np.random.default_rng(seed)
    files = [f"audio/clip{row:02}.wav" for row in range(count)]
    truth = pd.DataFrame(random.random((count, 3)) < 0.4, files, list(SONGS))
    rows = []
    for row, file in enumerate(files):
        names = list(truth.columns[truth.loc[file]])
        write(folder / file, song(names, [seed, row]))
        rows.append((file, " ".join(names) if row < count - hidden else "?", f"S{row % 3}"))
    pd.DataFrame(rows, columns=["file", "labels", "site"]).to_csv(
        folder / "labels.csv", index=False
    )
    (folder / "tables").mkdir()
    noisy = truth + random.normal(0, 0.3, truth.shape)
    noisy.add_prefix("about-").to_csv(folder / "tables/hints.csv", index_label="file")
    (folder / "sites.csv").write_text("site,stream_m\nS0,10\nS1,200\nS2,35\n")
    return truth


def clip_of(samples, rate=RATE):
    return mlsp.Clip.from_samples(samples, rate)


def recording_of(samples, rate=RATE, **more):
    return Recording("r", clip_of(samples, rate), **more)


def inputs_of(bags=None, groups=None, **sets):
    count = len(bags) if bags is not None else len(next(iter(sets.values())))
    recordings = [
        Recording(str(row), bag=None if bags is None else Bag(np.array(bags[row], float)))
        for row in range(count)
    ]
    features = {name: FeatureSet(np.array(values, np.float32)) for name, values in sets.items()}
    return Inputs(features, recordings, groups=groups)


def shrunk(name):
    """A built-in recipe with small forests and short training."""

    def shrink(node):
        if isinstance(node, list):
            return [shrink(part) for part in node]
        if not isinstance(node, dict):
            return node
        small = {"trees": 12, "epochs": 8, "channels": 4, "intervals": 8, "atoms": 12, "budget": 60}
        return {key: small[key] if key in small else shrink(value) for key, value in node.items()}

    return mlsp.Recipe.from_spec(shrink(mlsp.load_recipe(name).spec()), name)


def write_onnx(path, samples=8000, seed=0):
    """A network whose 16-value embedding is the size of random projections of its input."""
    import onnx
    from onnx import TensorProto, helper, numpy_helper

    matrix = np.random.default_rng(seed).normal(size=(samples, 16)).astype(np.float32)
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["audio", "matrix"], ["logits"]),
            helper.make_node("Abs", ["logits"], ["embedding"]),
        ],
        "projection",
        [helper.make_tensor_value_info("audio", TensorProto.FLOAT, [1, samples])],
        [
            helper.make_tensor_value_info(n, TensorProto.FLOAT, [1, 16])
            for n in ("logits", "embedding")
        ],
        [numpy_helper.from_array(matrix, "matrix")],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path
    )
    return matrix


def count_pieces(monkeypatch):
    """A list that gets the first window of each piece that is scored on threads."""
    scored, score = [], worker.score_pieces

    def counted(scorer, pieces):
        outcomes = score(scorer, pieces)
        scored.extend(
            p.first for p, outcome in zip(pieces, outcomes, strict=True) if outcome.stored
        )
        return outcomes

    monkeypatch.setattr(worker, "score_pieces", counted)
    return scored


PLUGIN = '''
import numpy as np
import mlsp


class Crest(mlsp.Plugin):
    """How far the loudest sample stands above the rest."""

    name = "crest"
    percentile: float = 99.0

    def columns(self):
        return ["crest"]

    def measure(self, clip):
        return [np.percentile(np.abs(clip.samples()), self.percentile)]
'''
