import cv2
import numpy as np
import pytest

import mlsp
from helpers import clip_of, song, tone, write
from mlsp._numeric.trees import Trees, grow_tree, tree_arrays
from mlsp.bags.pixel_features import PixelFeatures
from mlsp.bags.supervised import ContestPixelForest, PixelForest
from mlsp.bags.unsupervised import CannyPerimeter, GradientOutline
from mlsp.data.dataset import MaskFile
from mlsp.data.masks import BIRD, RAIN, read_mask, write_painted


def whistle(seed=0, rate=16_000):
    """3 kHz from 0.8 to 1.2 s of two seconds."""
    samples = song([], seed, 2, rate)
    samples[int(0.8 * rate) :][: int(0.4 * rate)] += 0.1 * tone(3000, 0.4, rate)
    return samples


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("name", ["median-clipping", "gradient", "sub-band", "canny", "saved"])
def test_each_finds_a_whistle_and_nothing_in_silence(tmp_path, name, rate):
    segments = mlsp.segment(
        write(tmp_path / "a.wav", whistle(rate=rate), rate), segmenter=name
    ).segments
    around = segments.query("low_hz <= 3000 <= high_hz and start < 1 < end")
    assert around[["start", "end"]].to_numpy().tolist() == [pytest.approx([0.8, 1.2], abs=0.2)]
    assert mlsp.segment(
        write(tmp_path / "b.wav", np.zeros(rate), rate), segmenter=name
    ).segments.empty


def test_without_masks_the_shipped_forest_takes_a_changed_threshold():
    assert ContestPixelForest().fit([]).threshold == 0.2
    assert ContestPixelForest(threshold=0.7).fit([]).threshold == 0.7


def test_gradient_outlines_are_filled():
    ring = np.zeros((9, 9))
    ring[2:7, 2:7] = 1
    filled = ring > 0
    ring[3:6, 3:6] = 0
    np.testing.assert_array_equal(GradientOutline().select(ring), filled)


def test_canny_drops_short_perimeters():
    scores = np.zeros((30, 30))
    scores[2:5, 2:5] = scores[10:20, 10:20] = 9
    assert CannyPerimeter().select(scores).sum() == 100


def test_pixel_features_by_hand():
    image = np.arange(20, dtype=np.float32).reshape(4, 5)
    patch = [1, 2, 3, 6, 7, 8, 11, 12, 13]
    assert PixelFeatures(image, (3, 3), "mean", True).matrix(np.array([7])).tolist() == [
        [*patch, 7, 1, 2, 7, 12, 17]
    ]
    corner = PixelFeatures(image, (3, 1), "variance", False).matrix(np.array([0]))[0]
    assert corner == pytest.approx([0, 0, 5, np.var([0, 0, 5]), 0])


@pytest.mark.parametrize(
    ("form", "count"), [(PixelForest, 25 * 13 + 2), (ContestPixelForest, 17 * 17 + 2 + 256)]
)
def test_walking_the_image_equals_scikit_learn(form, count):
    features = form().features(clip_of(whistle(), 16_000))
    matrix = features.matrix(np.arange(features.rows * features.frames))
    assert matrix.shape[1] == count
    targets = np.random.default_rng(0).integers(2, size=len(matrix[::40])).astype(float)
    trees = [
        grow_tree(matrix[::40].copy(), targets, seed, max_depth=depth)
        for seed, depth in enumerate([3, 10, None])
    ]
    found = features.predict(Trees().join([tree_arrays(tree) for tree in trees]))
    np.testing.assert_allclose(
        found.ravel(), np.mean([t.predict(matrix) for t in trees], axis=0), atol=1e-6
    )


def test_the_two_papers_sample_differently():
    classes = np.repeat([0, BIRD, RAIN], [10_000, 100, 200])
    assert np.bincount(classes[ContestPixelForest().sample(classes, 0)]).tolist() == [400, 30, 60]
    drawn = classes[PixelForest(max_examples=500).sample(classes, 0)]
    assert (len(drawn), (drawn == BIRD).sum()) == (500, 50)


@pytest.mark.parametrize("flip", [1, -1])
def test_a_painted_picture_may_be_either_way_up(tmp_path, flip):
    clip, classes = clip_of(whistle(), 16_000), np.zeros((256, 246), int)
    classes[92:100, 100:150] = BIRD
    write_painted(tmp_path / "a.bmp", clip, classes)
    cv2.imwrite(tmp_path / "a.bmp", cv2.imread(tmp_path / "a.bmp")[::flip])
    np.testing.assert_array_equal(read_mask(MaskFile(tmp_path / "a.bmp"), clip).classes, classes)


def test_a_mask_must_fit_its_audio(tmp_path):
    cv2.imwrite(tmp_path / "a.bmp", np.zeros((256, 120), np.uint8))
    with pytest.raises(mlsp.MlspError, match=r"a\.bmp is 120 × 256 pixels, but .* make 124 or 247"):
        read_mask(MaskFile(tmp_path / "a.bmp"), clip_of(whistle(), 16_000))


@pytest.mark.parametrize("form", ["forest-2012", "forest-2013"])
def test_train_score_save_and_draw(tmp_path, cli, form):
    mask = np.zeros((256, 123), np.uint8)
    mask[93:100, 49:75] = 255
    for seed in range(3):
        write(tmp_path / f"masks/{seed}.wav", whistle(seed), 16_000)
        cv2.imwrite(tmp_path / f"masks/{seed}.bmp", mask)
    recipe, saved = tmp_path / "r.toml", tmp_path / "own.segmenter"
    recipe.write_text(f'model = "miml-knn"\nsegmenter = {{ name = "{form}", trees = 5 }}')
    trained = cli("segment", tmp_path / "masks", "--recipe", recipe, "-o", saved, "--json").json()
    assert trained["pixel_auc"] > 0.99
    again = cli(
        "segment", tmp_path / "masks/0.wav", "--segmenter", saved, "--draw", tmp_path, "--json"
    ).json()
    assert (again["segments"], again["segmenter"]["trees"]) == (1, 5)
    assert cv2.imread(tmp_path / "0.wav.segments.png").shape == (700, 1100, 3)
