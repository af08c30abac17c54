import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import chisquare
from toys import toy_dataset

import tfzsl
from tfzsl import limits
from tfzsl.data.folds import Samples, split_by_class, training_samples
from tfzsl.data.rows import Rows
from tfzsl.pipelines.batches import Shard, training_batches
from tfzsl.pipelines.images import Resize
from tfzsl.pipelines.mixing import ClassMixer
from tfzsl.pipelines.sampler import Sampler
from tfzsl.pipelines.training_images import TrainingImages, augment
from tfzsl.recipes.overrides import resolve

# Unbalanced, and without classes 1 and 4, which stand for unseen ones.
LABELS = np.repeat([0, 2, 3, 5, 6, 7], [50, 5, 10, 20, 10, 5])


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
@pytest.mark.parametrize("deep", [False, True])
def test_both_recipes_pair_32_samples_one_to_three(recipe, deep):
    settings = resolve("iciness", recipe, {"deep": deep})
    chunk = Sampler(LABELS, settings.batch_size, settings.negatives, 0).chunk(0)
    assert chunk.candidates.shape[1:] == (32, 4)
    np.testing.assert_array_equal(chunk.candidates[..., 0], LABELS[chunk.indices])
    assert all(len(set(row)) == 4 for row in chunk.candidates.reshape(-1, 4))


def test_negatives_are_uniform_over_the_other_seen_classes():
    sampler = Sampler(LABELS, 32, 3, 0)
    pairs = np.concatenate([sampler.chunk(number).candidates.reshape(-1, 4) for number in range(30)])
    for own, place in itertools.product(np.unique(LABELS), (1, 2, 3)):
        drawn, counts = np.unique(pairs[pairs[:, 0] == own, place], return_counts=True)
        assert set(drawn) == set(LABELS) - {own}
        assert chisquare(counts).pvalue > 1e-3


def test_near_negatives_come_from_the_30_nearest_classes():
    pairs = (
        Sampler(np.arange(100), 32, 3, 0, near=2, vectors=np.arange(100.0)[:, None]).chunk(0).candidates.reshape(-1, 4)
    )
    inner = pairs[(pairs[:, 0] >= 15) & (pairs[:, 0] < 85)]
    assert set((inner[:, 1:3] - inner[:, :1]).ravel()) == set(range(-15, 16)) - {0}
    assert np.abs(inner[:, 3] - inner[:, 0]).mean() > 20 and all(len(set(row)) == 4 for row in pairs)


def test_a_mixed_sample_still_belongs_to_its_mixed_class():
    random = np.random.default_rng(0)
    vectors, to_features = random.normal(size=(8, 3)).astype("f"), random.normal(size=(3, 5)).astype("f")
    rows = Rows(vectors[LABELS] @ to_features)
    mixer = ClassMixer(rows, LABELS, vectors, mixing=0.5, noise=0, seed=0)
    inputs, labels = next(iter(training_batches(rows, Sampler(LABELS, 32, 3, 0), 0, Shard(), mixer)))
    assert np.abs(inputs["shift"]).mean() > 0.1
    np.testing.assert_allclose(inputs["samples"], (vectors[labels] + inputs["shift"]) @ to_features, atol=1e-5)


def test_a_crop_magnifies_the_corner_that_it_is_placed_in():
    across = np.broadcast_to(20 * np.arange(8, dtype=np.uint8)[None, :, None], (8, 8, 3))
    left, right = (augment(across, False, 0, 0.5, (place, 0))[4, :, 0] for place in (-1, 1))
    np.testing.assert_allclose(left, np.linspace(0, 70, 8), atol=1)
    np.testing.assert_allclose(right, np.linspace(70, 140, 8), atol=1)


def test_kept_images_are_not_read_again_and_the_limit_changes_no_pixel(tmp_path, monkeypatch):
    random, paths = np.random.default_rng(0), [tmp_path / f"{number}.png" for number in range(3)]
    for path in paths:
        Image.fromarray(random.integers(0, 256, (20, 30, 3), np.uint8)).save(path)
    monkeypatch.setattr(limits, "KEPT_IMAGE_BYTES", 2 * 8 * 8 * 3)
    images, chance = TrainingImages(paths, Resize(8), True, 45, 0.5), random.random(5)
    first = [images.varied(index, chance) for index in range(3)]
    paths[0].unlink(), paths[1].unlink()
    np.testing.assert_array_equal([images.varied(index, chance) for index in range(3)], first)
    paths[2].unlink()
    with pytest.raises(tfzsl.InputError):
        images.varied(2, chance)


def test_copies_of_an_image_stay_on_one_side_of_a_fold():
    labels = np.repeat(np.arange(6), 20)
    samples = Samples(None, None, labels, {}, np.ones(6, bool), groups=np.repeat(np.arange(60), 2))
    for fold in split_by_class(samples, 3, 0.25, 0):
        assert not set(fold.fitting.groups) & set(fold.held_out.groups)


def test_more_negatives_than_classes_repeat_but_never_name_the_own_class():
    pairs = Sampler(np.array([0, 1, 2]), 4, 5, 0).chunk(0).candidates
    assert (pairs[..., 1:] != pairs[..., :1]).all()


def test_each_pass_holds_every_sample_once_in_a_new_order():
    passes = Sampler(LABELS, 32, 3, 0).chunk(0).indices.ravel()[:1000].reshape(10, 100)
    assert (np.sort(passes) == np.arange(100)).all()
    assert len({tuple(order) for order in passes}) == 10


def test_a_pipeline_started_late_or_sharded_gives_the_same_batches():
    def batches(first, count, shard):
        dataset = training_batches(Rows(np.arange(100.0)[:, None]), Sampler(LABELS, 32, 3, 7), first, shard)
        return np.array([np.hstack([x["samples"], x["candidates"]]) for x, _ in dataset.take(count)])

    whole = batches(0, 40, Shard())
    np.testing.assert_array_equal(whole[..., 1], LABELS[whole[..., 0].astype(int)])
    np.testing.assert_array_equal(batches(35, 5, Shard()), whole[35:])
    np.testing.assert_array_equal(batches(3, 4, Shard(1, 2, 2)).reshape(2, 16, 5), whole[3:5, 16:])


def test_augmentation_mirrors_and_turns():
    image = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)
    for mirrored, degrees, expected in ((False, 0, image), (True, 0, image[:, ::-1]), (False, 90, np.rot90(image))):
        np.testing.assert_allclose(augment(image, mirrored, degrees, 1, (0, 0)).astype(int), expected, atol=1)
    assert augment(np.full((9, 9, 3), 200, np.uint8), False, 45, 0.9, (1, -1)).min() >= 199  # No black corners.


@given(st.lists(st.integers(1, 12), min_size=3, max_size=15), st.integers(0, 100))
def test_folds_partition_the_samples_and_hold_out_whole_classes(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    samples = Samples(Rows(np.arange(len(labels))[:, None]), None, labels, {}, np.ones(len(sizes), bool))
    for fold in split_by_class(samples, 2, 0.25, seed):
        identities = np.concatenate([part.rows.read(slice(None)) for part in (fold.fitting, fold.held_out)])
        assert sorted(identities.ravel()) == list(range(len(labels)))
        assert set(fold.fitting.labels) == set(np.flatnonzero(fold.fitting.seen))
        assert 2 <= fold.fitting.seen.sum() < len(sizes)


def test_a_fold_keeps_a_fifth_aside_and_two_classes_are_too_few():
    fold = split_by_class(training_samples(toy_dataset(unseen=0, per_class=20)), 1, 0.25, 0)[0]
    np.testing.assert_array_equal(np.bincount(fold.held_out.labels), np.where(fold.fitting.seen, 4, 20))
    with pytest.raises(tfzsl.InputError, match="--no-validate"):
        split_by_class(training_samples(toy_dataset(unseen=0, classes=2)), 1, 0.25, 0)
