import numpy as np
import soundfile
import soxr

import mlsp
from helpers import RATE, write


def rewrite(folder, rows, change, rate=RATE):
    for row in rows:
        path = folder / f"audio/clip{row:02}.wav"
        write(path, change(soundfile.read(path)[0]), rate, "FLOAT")


def test_gain_barely_changes_a_prediction(plain, own_plain):
    rewrite(own_plain, range(36, 48), lambda samples: samples / 50)
    np.testing.assert_allclose(
        mlsp.submit(own_plain).predictions, mlsp.submit(plain).predictions, atol=1e-3
    )


def test_mixed_rates_give_comparable_features(plain, own_plain):
    rewrite(
        own_plain, range(0, 48, 2), lambda samples: soxr.resample(samples, RATE, 48_000), 48_000
    )
    mixed, same = (
        mlsp.feature_matrix(folder, features="mel-bands") for folder in (own_plain, plain)
    )
    assert list(mixed) == list(same)
    assert np.abs(mixed - same).to_numpy().mean() < 0.05
    np.testing.assert_allclose(
        mlsp.submit(own_plain).predictions, mlsp.submit(plain).predictions, atol=0.08
    )


def test_silent_short_clipped_and_nan_clips_train_and_score(own_plain):
    changes = [np.zeros_like, lambda s: s[:7], np.sign, lambda s: np.where(s > 0.02, np.nan, s)]
    for row, change in enumerate(changes):
        rewrite(own_plain, [row, 36 + row], change)
    predictions = mlsp.submit(own_plain).predictions
    assert np.isfinite(predictions).all(axis=None)
    assert not predictions.loc["audio/clip36.wav"].any()
