"""The Keras terms against the learner's NumPy, and what must not move when a classifier changes."""

import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps
from toys import toy_arrays, toy_dataset

import tfzsl
from tfzsl.classifier.teaching import described
from tfzsl.data.rows import Rows
from tfzsl.learning.strengths import Trial, kinds_of

FEATURES, LABELS, _ = toy_arrays(noise=1.0)
FRESH = toy_arrays(per_class=8, noise=1.0)[0]


@pytest.fixture(scope="module")
def taught():
    trained = tfzsl.train("prototypes", toy_dataset(noise=1.0), folds=1, deviation=False, penalty=0.2)
    return trained.without(["class 0"]).with_examples({"new": FEATURES[:3], "class 1": FEATURES[15:17]})


@pytest.fixture(scope="module")
def adapted(taught):
    return taught.with_unlabelled(toy_arrays(per_class=12, noise=1.0)[0] + 0.01)


def test_the_terms_give_the_learners_logits(adapted):
    learnt, penalties = adapted.taught.learnt, 0.2 * adapted.seen
    samples = described(adapted.description, adapted.scaling, Rows(FRESH), penalties)
    kinds = kinds_of(adapted.seen, adapted.classes.is_described)
    before = Trial.of(samples, learnt.photos, kinds).logits(learnt.strengths)
    after = learnt.heap_weights.logits(learnt.heap.space(samples.points), before)
    found = adapted.scorer.scores(Rows(FRESH)) - penalties - samples.baseline
    np.testing.assert_allclose(found / learnt.strengths.temperature, after, atol=2e-3)
    assert (before.argmax(axis=1) != after.argmax(axis=1)).any()


def test_a_heap_changes_nothing_about_what_is_unknown(taught, adapted):
    for rate in (0.2, 0.4, 0.6):
        first, second = (each.predict(FRESH, reject=rate).unknown for each in (taught, adapted))
        assert first.tolist() == second.tolist() and 0 < first.sum() < len(FRESH)


def test_another_penalty_leaves_the_unknowns_among_seen_classes(taught):
    seen = taught.only(np.array(taught.classes.names)[taught.seen].tolist())
    first, second = (each.predict(FRESH, reject=0.3).unknown for each in (seen, seen.with_penalty(5.0)))
    assert first.tolist() == second.tolist() and 0 < first.sum() < len(FRESH)


def test_copies_of_an_example_measure_nothing(trained, tmp_path):
    (folder := tmp_path / "examples" / "new").mkdir(parents=True)
    photo = Image.effect_mandelbrot((64, 64), (-2, -1.5, 1, 0.5), 30)
    photo.save(folder / "photo.png")
    ImageOps.mirror(photo).save(folder / "mirrored.png")
    shutil.copy(folder / "photo.png", folder / "again.png")
    held_out = trained("images").with_examples(folder.parent).held_out
    assert held_out.is_fair.tolist() == [False, False]


def test_without_training_the_baseline_is_the_mean_of_the_names_that_are_listed_now(tiny_preset):
    names = tfzsl.train("names", classes=["red", "a quick brown fox", "blue", "green"], backbone=tiny_preset)
    rows = np.random.default_rng(0).normal(size=(5, names.feature_width)).astype(np.float32)
    scores, baseline, _ = next(names.without(["a quick brown fox"]).subtotals(Rows(rows)))
    np.testing.assert_allclose(baseline[:, 0], scores.mean(axis=1), atol=1e-6)
