import numpy as np
import pytest

from encoder_training import batches
from encoder_training.drawing import draw
from encoder_training.notes import TRAITS, by_name
from encoder_training.scenes import RATE, Stage
from mlsp._numeric.convolution import UNIT
from mlsp.audio.clip import Clip
from mlsp.audio.encoder import Encoder


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(batches, "SPECIES", 3)
    monkeypatch.setattr("encoder_training.scenes._HISS_SECONDS", 4)


@pytest.fixture
def training(small, monkeypatch):
    pytest.importorskip("torch")
    from encoder_training import training

    monkeypatch.setattr(training, "_STEPS_BETWEEN_SAVES", 2)
    return training


def test_a_drawn_whistle_is_what_the_front_end_makes_of_its_samples(small):
    stage, notes = Stage(np.random.default_rng(0)), np.zeros((1, len(TRAITS)))
    traits = {"pitch": np.log(4000), "seconds": np.log(0.2), "sweep": np.log(0.2), "slope": 1}
    for name, value in (traits | {"roughness": -20, "overtone_decibels": -90}).items():
        by_name(notes)[name] = value
    along = (np.arange(RATE // 5) + 0.5) / (RATE // 5)
    hz = 4000 * np.exp(0.8 * np.tanh(0.2 * np.cos(np.pi * along) / 0.8))
    samples = np.pad(np.sin(np.pi * along) * np.sin(2 * np.pi * np.cumsum(hz) / RATE), RATE // 10)
    measured = stage.front_end.measure(Clip.from_samples(samples, RATE))
    start = np.array([0.1 - measured.seconds[0]])
    frames, seconds = len(measured.seconds), stage.frame_seconds
    drawn = draw(by_name(notes), start, frames, seconds, stage.row_hz, stage.row_of_hz)[0]
    assert np.corrcoef(drawn.T.ravel(), measured.values.ravel())[0, 1] > 0.98


def test_batches_follow_their_seed(small):
    first, again, other = (batches.new_batch(Stage(np.random.default_rng(s))) for s in (0, 0, 1))
    assert np.array_equal(first.levels, again.levels) and np.isfinite(first.levels).all()
    assert not np.array_equal(first.levels, other.levels)
    np.testing.assert_allclose(first.songs.sum(axis=1), 1, atol=1e-5)
    is_empty = first.species[:, -1] == 1
    assert is_empty[-batches.EMPTY_SCENES :].all() and not first.is_animal[is_empty].any()


def test_the_loss_by_hand(training):
    import torch

    points = torch.tensor([[1.0, 0], [2, 0], [0, 1], [0, 3]])
    loss = training.contrastive_loss(points, (points > 0).float(), torch.eye(4, dtype=bool))
    assert float(loss) == pytest.approx(np.log1p(2 * np.exp(-10)), rel=0.01)


def test_a_stopped_run_resumes_to_the_same_weights(training, tmp_path, monkeypatch):
    whole = training.train(tmp_path / "whole", 4, seed=0).state_dict()
    made = []

    def stop_once(stage):
        made.append(None)
        if len(made) == 4:
            raise KeyboardInterrupt
        return batches.new_batch(stage)

    monkeypatch.setattr(training, "new_batch", stop_once)
    with pytest.raises(KeyboardInterrupt):
        training.train(tmp_path / "stopped", 4, seed=0)
    resumed = training.train(tmp_path / "stopped", 4, seed=0).state_dict()
    assert len(made) == 6 and all(value.equal(resumed[key]) for key, value in whole.items())
    with pytest.raises(SystemExit, match="4 steps with the seed 0"):
        training.train(tmp_path / "stopped", 4, seed=1)


def test_exported_weights_give_what_pytorch_does(training, tmp_path):
    import torch

    from encoder_training.export import export

    network = training.train(tmp_path / "checkpoint", 4, seed=0)
    for layer in network.layers:  # So that the export has nothing to round.
        unit = layer.matrix.data.abs().amax(dim=1, keepdim=True) / 127
        layer.matrix.data = (layer.matrix.data / unit).round() * unit
    export(network, tmp_path / "weights.npz", 0, 4, batches=2)
    level = batches.new_batch(Stage(np.random.default_rng(5))).levels[0, :201]
    with torch.no_grad():
        expected = network.frames(torch.from_numpy(level[None]))[0].numpy()
    with np.load(tmp_path / "weights.npz") as stored:
        found = Encoder(stored).features_of(level.T + np.log(2, dtype=np.float32))
    assert np.abs(found - expected).max() < 4 * UNIT < expected.max() / 10


def test_muon_steps_as_pytorchs_own(training):
    import torch

    torch.manual_seed(0)
    ours, theirs = (torch.ones(24, 8, requires_grad=True) for _ in range(2))
    optimisers = (
        training.Muon([ours], torch.float32),
        torch.optim.Muon([theirs], weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = theirs.grad = torch.randn(24, 8)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = 1.0
            optimiser.step()
    assert torch.dist(ours, theirs) < 0.05 * torch.dist(theirs, torch.ones(24, 8))
