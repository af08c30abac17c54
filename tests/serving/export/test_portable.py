import json
from dataclasses import replace

import keras
import numpy as np
import pytest
from PIL import Image
from toys import COLOURS, coloured_image, toy_arrays

import tfzsl
from tfzsl.serving.export import portable

FORMATS = ["onnx", "litert"]


def run(path, **inputs):
    """Uses the runtimes as the docs do."""
    if path.suffix == ".onnx":
        session = pytest.importorskip("onnxruntime").InferenceSession(path)
        return dict(zip((each.name for each in session.get_outputs()), session.run(None, inputs), strict=True))
    return pytest.importorskip("ai_edge_litert.interpreter").Interpreter(str(path)).get_signature_runner()(**inputs)


def photos_in(folder):
    folder.mkdir()
    random = np.random.default_rng(5)
    for name, colour in COLOURS.items():
        coloured_image(colour, random).save(folder / f"{name}.png")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("kind", ["prototypes", "ssae", "iciness"])
def test_examples_a_pool_and_rejection_are_inside(trained, tmp_path, form, kind):
    rows = toy_arrays(seed=0, noise=0.6)[0][::4]
    heap = rows[:60] + 0.01  # `predict` leaves a heap's own members out of the means that score them.
    classifier = trained(kind).with_examples({"new": rows[:3] + 2}).with_unlabelled(heap)
    path = classifier.export(tmp_path, format=form, reject=0.3)
    names, found = json.loads((tmp_path / "tfzsl.json").read_text())["classes"], run(path, features=rows)
    expected = classifier.predict(rows, 1, reject=0.3)
    assert [[names[each]] for each in found["scores"].argmax(axis=1)] == expected.classes
    np.testing.assert_allclose(found["probabilities"].max(axis=1), expected.probabilities[:, 0], atol=2e-3)
    assert found["unknown"].tolist() == expected.unknown.tolist() and 0 < found["unknown"].sum() < len(rows)


@pytest.mark.parametrize("form", FORMATS)
def test_pixels_resized_as_the_description_says_give_predicts_classes(trained, tmp_path, form):
    photos, classifier = photos_in(tmp_path / "photos"), trained("deep")
    path = classifier.export(tmp_path / "out", format=form, unseen_only=True)
    about = json.loads((path.parent / "tfzsl.json").read_text())
    size, method = (about["image_size"],) * 2, Image.Resampling[about["resize"]["method"].upper()]
    found = run(path, pixels=np.float32([Image.open(photo).resize(size, method) for photo in photos]))
    assert sorted(about["classes"]) == ["cyan", "orange"] and "unknown" not in found
    best = [[about["classes"][each]] for each in found["scores"].argmax(axis=1)]
    assert best == classifier.predict(photos, 1, unseen_only=True).classes


@pytest.mark.parametrize("form", FORMATS)
def test_int8_counts_the_changed_answers(cli, tiny_preset, write, tmp_path, form):
    photos, names = photos_in(tmp_path / "photos"), write("names.txt", "\n".join(COLOURS))
    cli("train", "names", "--classes", names, "--backbone", tiny_preset, "--out", tmp_path / "run")
    flags = ["--format", form, "--int8", "--photos", tmp_path / "photos"]
    status, out, said = cli("export", tmp_path / "run", tmp_path / "out", *flags)
    assert status == 0, said
    classifier, (path,) = tfzsl.load(tmp_path / "run"), (tmp_path / "out").glob("model.*")
    pixels = [classifier.input_format.backbone.resize(np.array(Image.open(photo)))[None].numpy() for photo in photos]
    best = [classifier.classes.names[run(path, pixels=each)["scores"].argmax()] for each in pixels]
    changed = sum([name] != top for name, top in zip(best, classifier.predict(photos, 1).classes, strict=True))
    assert f"another top class from the export: {changed} of 7" in said and str(path) in out


def with_classes_rolled(monkeypatch):
    right = portable.answering_model

    def wrong(*arguments):
        model = right(*arguments)
        return keras.Model(model.input, model.output | {"scores": keras.ops.roll(model.output["scores"], 1, axis=1)})

    monkeypatch.setattr(portable, "answering_model", wrong)


def test_int8_is_judged_by_the_labelled_photos_or_else_by_the_features(trained, tmp_path, monkeypatch):
    with_classes_rolled(monkeypatch)
    with pytest.raises(tfzsl.InputError, match=r"gives (\d+) of \1 photos another top class"):
        trained("images").export(tmp_path, format="onnx", int8=True)
    require, write, runner = portable._FORMATS["onnx"]
    negating = (require, write, lambda path: lambda pixels: {"features": -runner(path)(pixels)["features"]})
    monkeypatch.setitem(portable._FORMATS, "onnx", negating)
    with pytest.raises(tfzsl.InputError, match=r"other features in 8 bits \(a cosine of -1.00\)"):
        replace(trained("images"), photo_paths={}).export(tmp_path, format="onnx", int8=True)
    assert not list(tmp_path.iterdir())


def test_no_file_is_replaced_unasked_or_by_a_wrong_export(trained, tmp_path, monkeypatch):
    classifier = trained("prototypes")
    before = classifier.export(tmp_path, format="onnx").read_bytes()
    with pytest.raises(tfzsl.InputError, match="--overwrite"):
        classifier.export(tmp_path, format="onnx")
    with pytest.raises(tfzsl.InputError, match="other classes"):
        classifier.without(["class 0"]).export(tmp_path, format="litert")
    with pytest.raises(tfzsl.InputError, match="need a backbone"):
        classifier.export(tmp_path / "other", format="onnx", int8=True)
    with_classes_rolled(monkeypatch)
    with pytest.raises(tfzsl.TrainingError, match="disagrees"):
        classifier.export(tmp_path, format="onnx", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "tfzsl.json"]
    assert (tmp_path / "model.onnx").read_bytes() == before
