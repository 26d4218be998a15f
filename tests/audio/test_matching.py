import cv2
import numpy as np
import pytest

from mlsp import TemplateBank


@pytest.mark.parametrize(("seed", "usual"), list(enumerate([None, None, 256, 384, 640, 1280])))
def test_agrees_with_opencv(seed, usual):
    random = np.random.default_rng(seed)
    rows, shift = 48, seed
    images = [
        cv2.GaussianBlur(random.random((rows, frames), np.float32) ** 4, (0, 0), 1)
        for frames in random.integers(150, 900, 7)
    ]
    tops = [0, rows - 1, *random.integers(0, rows - 1, 20)]
    patches = [
        images[0][top : top + random.integers(2, 30), : random.integers(3, 150)] for top in tops
    ]
    found = TemplateBank(patches, tops, image_rows=rows, shift=shift, usual_frames=usual).match(
        images
    )
    for image, scores in zip(images, found, strict=True):
        bands = [
            image[max(t - shift, 0) : t + len(p) + shift]
            for p, t in zip(patches, tops, strict=True)
        ]
        expected = [
            cv2.matchTemplate(band, patch, cv2.TM_CCOEFF_NORMED).max()
            for band, patch in zip(bands, patches, strict=True)
        ]
        np.testing.assert_allclose(scores, expected, atol=1e-4)


@pytest.mark.parametrize("frames", [256, 257, 300, 471, 472])  # Around the ends of blocks.
def test_finds_a_template_at_every_position_and_only_within_its_band(frames):
    patch = np.random.default_rng(0).random((4, 32), np.float32)
    images = [np.zeros((20, frames), np.float32) for _ in range(frames - 31)]
    for at, image in enumerate(images):
        image[8:12, at : at + 32] = patch
    scores = TemplateBank([patch, patch], [10, 11], image_rows=20, shift=2).match(images)
    np.testing.assert_allclose(scores[:, 0], 1, atol=1e-5)
    assert scores[:, 1].max() < 0.9


def test_flat_regions_and_flat_templates_score_zero():
    textured = np.random.default_rng(0).random((8, 40), np.float32)
    flat = np.full((8, 40), 0.3, np.float32)
    bank = TemplateBank([textured[:, :9], flat[:, :9]], [0, 0], image_rows=8, shift=0)
    np.testing.assert_allclose(bank.match([flat, textured]), [[0, 0], [1, 0]], atol=1e-6)


def test_a_short_image_is_continued_with_its_row_means():
    random = np.random.default_rng(0)
    patch, image = random.random((5, 30), np.float32), random.random((5, 7), np.float32)
    padded = np.pad(image, ((0, 0), (0, 23)), "mean")
    found = TemplateBank([patch], [0], image_rows=5, shift=1).match([image])
    assert found[0, 0] == pytest.approx(np.corrcoef(patch.ravel(), padded.ravel())[0, 1], abs=1e-5)


def test_an_image_scores_the_same_in_any_company():
    random = np.random.default_rng(0)
    images = [random.random((9, 200), np.float32) * 10**power for power in range(-9, 9)]
    bank = TemplateBank([images[3][2:7, 5:40]], [2], image_rows=9, shift=2)
    np.testing.assert_array_equal(bank.match(images), [bank.match([i])[0] for i in images])


def test_a_template_scores_the_same_in_any_company():
    image = np.random.default_rng(0).random((40, 300), np.float32)
    patches, tops = [image[2:9, 5:20] ** 2, image[30:38, :9]], [2, 30]
    together = TemplateBank(patches, tops, image_rows=40, shift=1).match([image])
    assert together[0, 0] == TemplateBank(patches[:1], tops[:1], image_rows=40, shift=1).match(
        [image]
    )
