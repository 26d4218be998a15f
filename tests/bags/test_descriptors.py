import numpy as np
import pytest

from mlsp.bags import descriptors, spectral


def described(image, mask, top=0, rows=10):
    values = descriptors.describe(np.array(image, np.float32), np.array(mask, bool), top, rows)
    return dict(zip(descriptors.NAMES, values, strict=True))


def test_a_hand_worked_segment():
    # Rows 4 and 5 of 10 hold a quarter and three quarters of the sound; the 9s are outside it.
    found = described([[9, 9], [1, 1], [2, 4], [9, 9]], [[0, 0], [1, 1], [1, 1], [0, 0]], top=2)
    expected = {
        "freq-gini": 1 - 1 / 16 - 9 / 16,
        "time-gini": 1 - 9 / 64 - 25 / 64,
        "freq-mean": 0.475,
        "time-mean": 3 / 16 + 5 / 8,
        "freq-variance": 0.25 * 0.075**2 + 0.75 * 0.025**2,
        "freq-skewness": 0.25 * 0.075**3 - 0.75 * 0.025**3,
        "freq-kurtosis": 0.25 * 0.075**4 + 0.75 * 0.025**4,
        "freq-max": 0.5,
        "time-max": 1,
        "mask-mean": 2,
        "mask-stddev": np.sqrt(1.5),
        "min-frequency": 4,
        "max-frequency": 5,
        "bandwidth": 1,
        "duration": 2,
        "area": 4,
        "perimeter": 4,
        "non-compactness": 4,
        "rectangularity": 2,
    }
    assert len(found) == 38
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_one_silent_row_is_finite():
    found = described([[0, 0, 0]], [[1, 1, 1]])
    assert np.isfinite(list(found.values())).all()
    assert found["rectangularity"] == 1


@pytest.mark.parametrize(("axis", "direction"), [(1, 0), (0, 4)])
def test_a_ramp_fills_one_gradient_bin(axis, direction):
    found = described(np.indices((80, 80))[axis], np.ones((80, 80)), rows=80)
    shares = [found[f"gradient-{index}"] for index in range(16)]
    assert sum(shares) == pytest.approx(1)
    assert shares[direction] > 0.8


def test_spectral_descriptors_of_known_spectra():
    steady, jumping = np.zeros((2, 256, 4), np.float32)
    steady[80] = 1
    jumping[[10, 250, 10, 250], range(4)] = 1
    # An all-pole spectrum with one pole at a has the cepstrum a^n / n.
    one_pole = np.abs(1 / (1 - 0.5 * np.exp(-1j * np.pi * np.arange(256) / 256)))[:, None]
    rows = spectral.describe_spectra([steady, jumping, one_pole], 16_000)
    first, second, third = (dict(zip(spectral.NAMES[8:], row, strict=True)) for row in rows)
    assert (first["centroid"], first["roll-off"]) == pytest.approx((2500, 2500))
    assert (first["flux"], first["delta-mfcc-1"], first["sub-band-entropy"]) == pytest.approx(
        (0, 0, 0), abs=1e-4
    )
    assert first["sub-band-energy-2"] == pytest.approx(1)
    assert second["flux"] == pytest.approx(0.75 * np.sqrt(2))
    assert [third[f"lpcc-{n}"] for n in (1, 2, 3)] == pytest.approx([0.5, 0.125, 0.0417], abs=0.005)
