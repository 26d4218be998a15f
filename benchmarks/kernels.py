"""The hot loops beside their peers: the same arrays, one thread each."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist
from skimage.feature import match_template
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import mlsp
from harness import header, python, real, row, scratch, timed
from mlsp._numeric.scaling import Scaler
from mlsp._numeric.trees import Trees, tree_arrays
from mlsp._plumbing.parallel import workers
from mlsp.bags.supervised import ContestPixelForest, PixelForest
from mlsp.contest.leaderboard import rank_entries
from mlsp.data.masks import BIRD, read_mask, read_mask_folder
from mlsp.plugin.inputs import FeatureSet, Inputs
from mlsp.plugin.recording import Recording
from mlsp.scoring.intervals import bootstrap_draws, interval


def rounded(value: float, digits: int) -> str:
    """To so many significant digits, with no exponent."""
    return f"{float(f'{value:.{digits}g}'):,g}"


def compare(work: str, ours: float, peer: str, theirs: float, unit: str, gap: float | None) -> None:
    """Print one comparison."""
    row(
        work,
        f"{rounded(ours, 3)} {unit}",
        peer,
        f"{rounded(theirs, 4)} {unit}",
        f"{theirs / ours:.1f}",
        "" if gap is None else f"{gap:.0e}",
    )


def matching(name: str, plugin: mlsp.Plugin) -> None:
    """Real templates against real clips. Preparing the templates counts against mlsp."""
    dataset = mlsp.load_dataset(real("nips4b"))
    recordings = [Recording(**vars(item)) for item in dataset.labelled]
    plugin.fit(recordings[:200], dataset.labels[:200])
    patches = [plugin.column_picture(column) for column in range(len(plugin.tops_))]
    images = [plugin.image(r.audio) for r in recordings[200:] if r.audio.seconds > 5][:96]
    tops, shift = plugin.tops_.tolist(), plugin.shift

    def ours() -> np.ndarray:
        return mlsp.TemplateBank(patches, tops, image_rows=len(images[0]), shift=shift).match(
            images
        )

    seconds, scores = timed(ours, 2)
    pairs = np.random.default_rng(0).integers(scores.shape, size=(3000, 2))
    cuts = [
        (images[i][max(tops[t] - shift, 0) : tops[t] + len(patches[t]) + shift], patches[t])
        for i, t in pairs
    ]
    peers = {
        "cv2.matchTemplate": lambda: [
            cv2.matchTemplate(*c, cv2.TM_CCOEFF_NORMED).max() for c in cuts
        ],
        # In float32, scikit-image's running sums lose digits.
        "scikit-image": lambda: [match_template(b.astype(float), p).max() for b, p in cuts[:500]],
    }
    for peer, function in peers.items():
        theirs, expected = timed(function, 2)
        gap = np.abs(scores[tuple(pairs[: len(expected)].T)] - expected).max()
        compare(name, 1e6 * seconds / scores.size, peer, 1e6 * theirs / len(expected), "µs", gap)

    def alone(band: np.ndarray, patch: np.ndarray) -> np.ndarray:
        return mlsp.TemplateBank([patch], [0], image_rows=len(band), shift=len(band)).match([band])

    each = timed(lambda: [alone(*cut) for cut in cuts[:200]], 2)[0] / 200
    theirs = timed(peers["cv2.matchTemplate"])[0] / len(cuts)
    compare("One of those alone", 1e6 * each, "cv2.matchTemplate", 1e6 * theirs, "µs", None)


def growing() -> None:
    """A forest for one species of nips4b."""
    dataset = mlsp.load_dataset(real("nips4b"))
    rows = mlsp.feature_matrix(dataset, features="ssd").loc[dataset.labels.index].to_numpy()
    labels = dataset.labels[[dataset.labels.sum().idxmax()]].to_numpy()
    inputs = Inputs(
        {"ssd": FeatureSet(rows, None)}, [Recording(key) for key in dataset.labels.index], 0
    )
    ours = timed(lambda: mlsp.Model.build("random-forest").fit(inputs, labels), 3)[0]
    theirs = timed(lambda: RandomForestClassifier(200).fit(rows, labels[:, 0]), 3)[0]
    compare("Growing 200 trees", ours, "scikit-learn", theirs, "s", None)


def pixels(segmenter: PixelForest) -> None:
    """The peer is given its matrix of patches ready made."""
    taught, tested = read_mask_folder(real("hja-masks"))[1:3]
    classes = (
        read_mask(taught.mask, taught.clip).on_grid(segmenter.spectrogram, taught.clip).ravel()
    )
    drawn = segmenter.sample(classes, 0)
    forest = RandomForestClassifier(segmenter.trees, max_depth=10, random_state=0)
    forest.fit(segmenter.features(taught.clip).matrix(drawn), classes[drawn] == BIRD)
    trees = Trees().join(
        [(*tree_arrays(t)[:3], t.tree_.value[:, :, 1]) for t in forest.estimators_]
    )
    ours, found = timed(lambda: segmenter.features(tested.clip).predict(trees), 3)
    matrix = segmenter.features(tested.clip).matrix(np.arange(found.size))
    theirs, expected = timed(lambda: forest.predict_proba(matrix)[:, 1], 2)
    gap = np.abs(found.ravel() - expected).max()
    compare(f"Pixels of 15 s, {segmenter.name}", ours, "scikit-learn", theirs, "s", gap)


def distances() -> None:
    """All average Hausdorff distances of hja-bags."""
    bags = [item.bag.instances for item in mlsp.load_dataset(real("hja-bags")).items]
    bags = list(map(Scaler(kind="range").fit(np.vstack(bags)).transform, bags))
    sizes, instances = np.array([len(bag) for bag in bags]), np.vstack(bags).astype(float)
    starts = np.cumsum(sizes) - sizes

    def peer() -> np.ndarray:
        sums = np.array(
            [np.minimum.reduceat(cdist(b, instances), starts, axis=1).sum(axis=0) for b in bags]
        )
        return (sums + sums.T) / np.add.outer(sizes, sizes)

    (ours, found), (theirs, expected) = timed(lambda: mlsp.hausdorff(bags), 3), timed(peer, 2)
    compare(
        "Bag distances of hja-bags",
        ours,
        "scipy cdist",
        theirs,
        "s",
        np.abs(found - expected).max(),
    )


def leaderboard() -> None:
    """100 entries with ties, and 1,000 resamples of each part. The peer's loop is run for 2."""
    random = np.random.default_rng(0)
    truth, public = random.random((323, 19)) < 0.06, np.arange(323) % 3 == 0
    entries = [((truth + 3 * random.random(truth.shape)) / 4).round(3) for _ in range(100)]
    metric = mlsp.Metric.build("micro_auc")
    ours, table = timed(lambda: rank_entries(metric, truth, entries, public, False, 1000, 0), 2)

    def peer(scores: np.ndarray) -> list[float]:
        bounds = []
        for part in (public, ~public):
            draws = bootstrap_draws(part.sum(), None, 1000, 0)
            rows = [np.repeat(np.flatnonzero(part), counts) for counts in draws]
            bounds += interval(
                np.array([roc_auc_score(truth[r].ravel(), scores[r].ravel()) for r in rows])
            )
        return bounds

    theirs, expected = timed(lambda: [peer(scores) for scores in entries[:2]])
    gap = np.abs(table.filter(regex="low|high").to_numpy()[:2] - expected).max()
    compare("Leaderboard of 100 entries", ours, "roc_auc_score", theirs * 50, "s", gap)


if __name__ == "__main__":
    mlsp.Plugin.registered()
    header("Work", "mlsp", "Peer", "Its time", "Ratio", "Largest gap")
    with scratch(), workers(1):
        matching("A match, default templates", mlsp.Plugin.build("templates"))
        full = {"name": "segment-templates", "shrink": 1, "shift": 4, "budget": 600}
        matching("A match, full-resolution segments", mlsp.Plugin.build(full))
        growing()
        pixels(PixelForest())
        pixels(ContestPixelForest())
        distances()
        leaderboard()
    large = python(
        "-c", "import mlsp, numpy; mlsp.hausdorff(list(numpy.random.rand(5000, 20, 38)))"
    )
    print(f"\n100,000 instances in 5,000 bags: {large.seconds:.1f} s, {large.peak_mb} MB.")
