import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from tiny_siglip import WIDTH
from toys import COLOURS, QUICK, UNSEEN_COLOURS, saved_contents, skip_without_download, toy_arrays, write_image_data

import tfzsl
from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.image_text import DEFAULT_PRESET, siglip
from tfzsl.backbones.text_tower import describe_tower, with_text
from tfzsl.class_vectors.class_tables import read_class_table
from tfzsl.pipelines.images import image_batches


def unit(rows):
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def texts(preset, *sentences):
    return unit(np.concatenate(list(siglip.embed_texts(preset, sentences))))


def image_features(backbone, paths):
    return np.asarray(backbone(next(image_batches(paths, backbone.resize, len(paths)))))


@pytest.fixture(scope="module")
def colours(tmp_path_factory):
    return write_image_data(tmp_path_factory.mktemp("colours"))


@pytest.fixture(scope="module")
def by_name(tiny_preset):
    return tfzsl.train("names", classes=["001.Red_Fox", "dog", "=cat"], backbone=tiny_preset, prompt="the {}")


def test_siglip_matches_pytorch(real_data):
    skip_without_download(DEFAULT_PRESET)
    backbone = build_backbone(DEFAULT_PRESET, "pretrained", 224)
    reference = np.load(real_data / "parity" / "siglip_base.npz")
    paths = [real_data / "parity" / f"image_{number}.jpg" for number in ("06734", "06749", "06764", "05092")]
    assert np.sum(unit(image_features(backbone, paths)) * unit(reference["images"]), axis=1).min() >= 0.99
    np.testing.assert_array_equal(siglip.token_ids(DEFAULT_PRESET, reference["texts"]), reference["token_ids"])
    assert np.sum(texts(DEFAULT_PRESET, *reference["texts"]) * unit(reference["text_vectors"]), axis=1).min() >= 0.9999


def test_names_alone_score_by_the_cosine_with_each_prompt(by_name, tiny_preset, colours):
    photo = colours / "images" / "red" / "1.png"
    feature = unit(image_features(by_name.input_format.backbone, [photo]))[0]
    cosines = texts(tiny_preset, "the red fox", "the dog", "the cat", "the owl", "a brown bird") @ feature
    expected = {"001.Red_Fox": cosines[0], "dog": cosines[1], "=cat": cosines[2]}
    expected |= {"owl": 0.75 * cosines[3] + 0.25 * cosines[4]}
    answer = by_name.with_classes({"owl": "a brown bird", "Red Fox": None}).predict(photo)
    assert dict(zip(answer.classes[0], answer.scores[0], strict=True)) == pytest.approx(expected, abs=1e-5)
    np.testing.assert_allclose(answer.probabilities, tf.nn.softmax(50 * answer.scores), atol=1e-5)
    mine = by_name.with_examples({name: sorted((colours / "images" / name).iterdir())[:4] for name in ("red", "blue")})
    others = [colours / "images" / name / "7.png" for name in ("red", "blue")]
    assert mine.predict(others, 1).classes == [["red"], ["blue"]]


def test_evaluate_scores_a_run_of_names_on_a_folder_with_the_classes_that_it_has(tiny_preset, colours, cli, tmp_path):
    every = tfzsl.train("names", classes=list(COLOURS), backbone=tiny_preset)
    (fewer := every.without(["red"])).save(tmp_path)
    photos = [path for path in sorted((colours / "images").glob("*/*")) if path.parent.name != "red"]
    is_right = [names[0] == path.parent.name for names, path in zip(fewer.predict(photos).classes, photos, strict=True)]
    figures = json.loads(cli("evaluate", tmp_path, "--data", colours / "images", "--json")[1])
    assert figures["scored"] == 48 and "'red'" in " ".join(figures["remarks"])
    assert (
        figures["accuracy"] == fewer.evaluate(colours / "images")["accuracy"] == pytest.approx(100 * np.mean(is_right))
    )


def test_two_commands_give_an_answer_and_only_new_text_needs_the_tower(tiny_preset, colours, cli, write, tmp_path):
    preset, run, photo = (
        shutil.copytree(tiny_preset, tmp_path / "preset"),
        tmp_path / "run",
        colours / "images/red/1.png",
    )
    assert (
        cli("train", "names", "--classes", write("names.txt", "red\nblue\n"), "--backbone", preset, "--out", run)[0]
        == 0
    )
    preset.rename(tmp_path / "moved")
    status, out, _ = cli("predict", run, photo, "--json", "--classes", write("known.txt", "blue\n"))
    assert status == 0 and sorted(json.loads(out)["classes"]) == ["blue", "red"]
    more = ["--classes", write("more.txt", "green\n")]
    status, _, err = cli("predict", run, photo, *more)
    assert status == 2 and "is gone. Give its new place with --text-encoder" in err
    sent = json.loads(cli("vectors", run, *more, "--text-encoder", tmp_path / "moved")[1])
    classifier = tfzsl.load(run)
    served = tf.saved_model.load(classifier.export(tmp_path / "export")).signatures["images_with_classes"]
    outputs = served(image_bytes=[photo.read_bytes()], **{name: tf.constant(value) for name, value in sent.items()})
    expected = classifier.with_classes(["green"], text_encoder=tmp_path / "moved").predict(photo)
    assert [name.decode() for name in outputs["classes"].numpy()[0]] == expected.classes[0]
    np.testing.assert_allclose(outputs["probabilities"], expected.probabilities, atol=1e-4)


def test_class_folders_need_no_table_and_a_run_evaluates_as_it_trained(tiny_preset, colours, cli, tmp_path):
    arguments = ["--data", colours / "images", "--unseen", *UNSEEN_COLOURS, "--backbone", tiny_preset]
    assert cli("train", "prototypes", *arguments, "--folds", 1, "--out", tmp_path)[0] == 0
    assert set(tfzsl.load(tmp_path).classes.names) == set(COLOURS)
    assert "What each source gave" in (tmp_path / "report.html").read_text()
    status, out, err = cli("evaluate", tmp_path, "--json")
    assert json.loads(out)["ausuc"] == pytest.approx(tfzsl.load(tmp_path).metrics["ausuc"]) and "changed" not in err


def aligned_data(preset, names_tell):
    """Features that follow from the names' vectors or else from the attributes, and not from the other."""
    random = np.random.default_rng(0)
    features, labels, attributes = toy_arrays(classes=40, per_class=10, width=WIDTH)
    names = ["".join(random.choice(list("abcdefghijklmnopqrstuvwxyz"), 6)) for _ in attributes]
    if names_tell:
        vectors = texts(preset, *(f"a photo of a {name}" for name in names))
        features = unit(vectors - vectors.mean(axis=0))[labels] + random.normal(0, 0.05, features.shape)
    data = tfzsl.from_arrays(features, labels, attributes, names, attributes=list("vwxyz"), unseen=names[:8])
    return replace(data, backbone=build_backbone(preset, "pretrained", 16).record)


def test_validation_finds_the_source_that_tells(tiny_preset):
    metrics = tfzsl.train("ssae", aligned_data(tiny_preset, True), **QUICK["ssae"]).metrics
    assert metrics["t1"] > 80 and metrics["sources"]["in_model"]["attributes"]["weight"] == 0
    assert metrics["sources"]["text_score"]["name"]["weight"] > 0


def test_with_a_text_tower_the_test_samples_change_nothing_that_is_saved(tiny_preset, tmp_path):
    data = aligned_data(tiny_preset, True)
    noise = data.features.copy()
    noise[data.split.tested] = np.random.default_rng(1).normal(size=(len(data.split.tested), WIDTH))
    first, second = (tfzsl.train("prototypes", each, folds=1) for each in (data, replace(data, features=noise)))
    np.testing.assert_equal(saved_contents(first, tmp_path / "a"), saved_contents(second, tmp_path / "b"))
    assert "text" in first.scorer.terms and first.metrics["t1"] > 2 * second.metrics["t1"]


def test_opaque_names_do_no_harm_and_a_new_row_may_lack_sources(tiny_preset, write):
    data = aligned_data(tiny_preset, False)
    coded, plain = (
        tfzsl.train("prototypes", each, standardise=False, folds=2) for each in (data, replace(data, backbone=None))
    )
    assert coded.metrics["sources"]["in_model"]["name"]["weight"] == 0
    assert coded.metrics["h"] >= plain.metrics["h"] - 1.5 > 70
    known = data.classes.names[0]
    table = write("new.csv", f"name,z,y,x,w,v,description\nfull,5,4,3,2,1,brown\nbare,,,,,,\n{known},,,,,,lazy\n")
    sources = coded.with_classes(table).classes.sources
    np.testing.assert_array_equal(sources["attributes"].vectors[[-2, 0]], [[1, 2, 3, 4, 5], coded.classes.vectors[0]])
    assert [source.present[-1] for source in sources.values()] == [False, True, False]
    np.testing.assert_allclose(sources["description"].vectors[[0, -2]], texts(tiny_preset, "lazy", "brown"), atol=1e-5)


def test_several_descriptions_are_averaged(tiny_preset, write):
    expected = unit(texts(tiny_preset, "quick", "lazy").mean(axis=0))
    for table in (
        write("a.csv", "name,description 1,description 2\nfox,quick,lazy\ndog,,\n"),
        write("a.json", '[{"name": "fox", "description": ["quick", "lazy"]}, {"name": "dog"}]'),
    ):
        classes = with_text(read_class_table(table, for_tower=True), describe_tower(tiny_preset, "{}", WIDTH))
        np.testing.assert_allclose(classes.sources["description"].vectors, [expected, np.zeros(WIDTH)], atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("names", "needs classes"),
        ("names --classes NAMES --backbone small", "needs a backbone with a text tower"),
        ("names --classes NAMES --backbone PRESET --prompt flower", "has no place for the name"),
        ("prototypes --classes NAMES --backbone PRESET", "has classes and no samples"),
        ("prototypes --data DATA --classes NAMES --unseen red --backbone small", "have only names"),
        ("prototypes --data DATA --backbone small --prompt {}", "--prompt needs a backbone"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message, tiny_preset, colours, cli, write, tmp_path):
    places = {"NAMES": write("names.txt", "\n".join(COLOURS)), "PRESET": tiny_preset, "DATA": colours}
    status, _, err = cli("train", *(places.get(word, word) for word in arguments.split()), "--out", tmp_path / "run")
    assert status == 2 and message in err
