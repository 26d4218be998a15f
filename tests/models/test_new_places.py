from dataclasses import replace

import numpy as np
import pytest

import mlsp
from helpers import inputs_of
from mlsp.models.kernel_ridge import KernelRidge
from mlsp.models.places import Places


def test_a_soft_kernel_by_hand():
    rows, labels = np.array([[3.0, 0], [0, 3], [0, -3]]), np.array([[True], [False], [False]])
    model = KernelRidge(metric="angle", gamma=0, softness=1, penalty=1, balance=True)
    model.fit(inputs_of(x=rows), labels)
    scores = model.evidence(inputs_of(x=[[3, 0], [1, 0], [0, 0]])).ravel()
    # A row of length n is brought to n √2 / √(n² + 3²), and the coefficient is 1 / (1 + 1).
    np.testing.assert_allclose(scores, [0.5, 0.5 * np.sqrt(2 / 10), 0], atol=1e-4)


@pytest.mark.parametrize("gamma", [0, 1])
def test_a_fainter_sound_scores_less_only_with_softness(gamma):
    random = np.random.default_rng(0)
    labels = np.eye(4, dtype=bool)[np.arange(40) % 4]
    rows = labels @ random.normal(size=(4, 20)) + random.normal(0, 0.3, (40, 20))
    for softness, share in ((0, 1), (1.5, 0)):
        model = KernelRidge(metric="angle", gamma=gamma, softness=softness, balance=True)
        model.fit(inputs_of(x=rows), labels)
        loud, faint = model.evidence(inputs_of(x=[rows[0], rows[0] / 100]))[:, 0, 0]
        assert faint / loud == pytest.approx(share, abs=0.02)


def test_a_place_is_known_as_far_as_held_out_recordings_lie():
    backgrounds = np.arange(10.0)[:, None]
    queries = np.array([[4.5], [10], [10.375], [10.75], [50]])
    found = Places().fit(backgrounds, np.arange(10)).familiarity(queries)
    np.testing.assert_allclose(found, [1, 1, 0.5, 0, 0], atol=1e-4)
    assert Places().fit(backgrounds, np.arange(10) // 5).familiarity(queries)[3] == 1


@pytest.fixture(scope="module")
def world():
    """Each of six species has a place of its own, which tells more than its voice does."""
    random = np.random.default_rng(0)
    labels = np.eye(6, dtype=bool)[np.arange(180) % 6]
    voices, places = random.normal(size=(2, 6, 12))
    sets = {
        "voice": labels @ voices + random.normal(0, 1.3, (180, 12)),
        "floor": labels @ places + random.normal(0, 0.1, (180, 12)),
    }

    def fitted(**settings):
        spec = {"name": "stack", "each_set": {"name": "kernel-ridge", "balance": True}}
        return mlsp.Model.build(spec | settings).fit(inputs_of(**sets), labels)

    return fitted, voices, places


def test_the_background_counts_only_where_it_is_known(world):
    fitted, voices, places = world
    plain, careful = fitted(), fitted(place="floor", local=["floor"], caution=0)
    at_home = inputs_of(voice=voices, floor=places)
    np.testing.assert_allclose(careful.predict(at_home), plain.predict(at_home))
    # Each species at a place that is somewhat like its neighbour's.
    away = inputs_of(voice=voices, floor=2 * np.roll(places, 1, axis=0))
    assert (plain.predict(away).argmax(axis=1) != np.arange(6)).all()
    np.testing.assert_allclose(careful.predict(away), fitted(features=["voice"]).predict(away))


def test_the_fixed_rule_reads_no_local_set_at_a_new_place(world):
    fitted, voices, places = world
    model = fitted(place="floor", local=["voice"], rule_positives=500)
    loud, quiet = (inputs_of(voice=voices * gain, floor=places + 9) for gain in (1, -1))
    np.testing.assert_allclose(model.predict(loud), model.predict(quiet))


def test_a_networks_own_scores_are_taken_where_it_has_any():
    labels = np.eye(2, dtype=bool)[[0, 1, 1, 1]]
    model = mlsp.Model.build("own-score").fit(
        inputs_of(x=[[3, 0], [-2, 0], [0, 0], [1, 0]]), labels
    )
    np.testing.assert_allclose(model.predict(inputs_of(x=[[np.log(3), 0]])), [[0.75, 0.7]], 1e-6)
    with pytest.raises(mlsp.MlspError, match="a column for each of the 2 species"):
        model.fit(inputs_of(x=np.eye(4)), labels)


def test_caution_at_a_new_place(world):
    fitted, voices, places = world
    away = inputs_of(voice=voices, floor=places + 9)
    bold, wary = (fitted(place="floor", local=["floor"], caution=c).predict(away) for c in (0, 4))
    np.testing.assert_allclose(wary, bold / (1 + 4 * bold * (1 - bold)))


def test_local_sets_are_checked_and_follow_the_features(plain):
    spec = mlsp.load_recipe("audio").spec()
    spec["model"]["local"] = ["textrue"]
    with pytest.raises(mlsp.MlspError, match="no feature set is named 'textrue'"):
        mlsp.cross_validate(plain, mlsp.Recipe.from_spec(spec))
    narrowed = mlsp.load_recipe("audio").with_features("encoder,texture").model
    assert (narrowed.place, narrowed.local) == (None, ("texture",))


def ridge_stack(**settings):
    ridge = {"name": "kernel-ridge", "metric": "angle", "gamma": 1, "softness": 1.5}
    return mlsp.Model.build({"name": "stack", "each_set": ridge | {"balance": True}} | settings)


def test_a_stack_of_four_clips_finds_nothing_in_nothing():
    labels = np.eye(2, dtype=bool)[[0, 0, 1, 1]]
    rows = labels @ np.eye(2, 8) + np.random.default_rng(0).normal(0, 0.1, (4, 8))
    queries = inputs_of(x=[np.zeros(8), np.eye(8)[7], np.eye(8)[0]])
    unruled, ruled = (
        ridge_stack(rule_positives=count).fit(inputs_of(x=rows), labels).predict(queries)
        for count in (0, 20)
    )
    assert unruled[0].min() > 0.2
    assert ruled[:2].max() < 0.1 and ruled[2, 1] < 0.1 and ruled[2, 0] > 0.9


def test_species_of_one_group_do_not_teach_that_weak_evidence_means_present():
    # Three species have two groups each, and five have one. The groups of a species differ much.
    random, species = np.random.default_rng(0), np.repeat([0, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7], 6)
    groups, voices = np.arange(len(species)) // 6, random.normal(size=(8, 60))
    rows = voices[species] + random.normal(0, 2, (11, 60))[groups] + random.normal(0, 0.3, (66, 60))
    inputs = replace(inputs_of(x=rows), groups=groups)
    model = ridge_stack().fit(inputs, np.eye(8, dtype=bool)[species])
    assert list(model.predict(inputs_of(x=voices)).argmax(axis=1)) == list(range(8))


def test_caution_without_a_place_is_refused(plain, tmp_path):
    recipe = tmp_path / "careful.toml"
    recipe.write_text('[features.mfcc]\n[model]\nname = "stack"\neach_set = "knn"\ncaution = 9')
    with pytest.raises(mlsp.MlspError, match="caution is for new places"):
        mlsp.cross_validate(plain, recipe)
