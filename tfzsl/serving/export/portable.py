"""Writes a classifier as one ONNX or LiteRT file, which runs without TensorFlow."""

import json
import tempfile
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.special import bdtrc

from tfzsl import devices, format_versions
from tfzsl.backbones.backbone import Backbone
from tfzsl.backbones.features import BATCH_SIZE
from tfzsl.backbones.onnx_graphs import onnx_runner, require_onnx, write_onnx
from tfzsl.backbones.precisions import probe_pixels, require_likeness
from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.keras_model import answering_model
from tfzsl.classifier.ranking import Ranker
from tfzsl.errors import InputError, TrainingError
from tfzsl.files import atomic, locked, remove_partials, write_json
from tfzsl.pipelines.images import image_batches
from tfzsl.progress import log, progress_bar
from tfzsl.serving.export.litert import litert_runner, require_litert, write_litert
from tfzsl.serving.export.portable_folder import DESCRIPTION, MODEL_FILES, check_available

Runner = Callable[[np.ndarray], dict[str, np.ndarray]]
_FORMATS = {"onnx": (require_onnx, write_onnx, onnx_runner), "litert": (require_litert, write_litert, litert_runner)}
_TOLERANCE, _PROBES = 1e-3, 3
# An 8-bit file is refused if the photos show, at this level, that it changes more than this share of the answers.
_LEVEL, _CHANGED_AT_MOST = 0.01, 0.1
_OWN_PHOTOS_AT_LEAST, _OWN_PHOTOS_AT_MOST = 20, 64


def export(
    classifier: Classifier,
    folder: Path,
    form: str,
    unseen_only: bool,
    reject: float | None,
    int8: bool,
    photos: Any,
    overwrite: bool,
) -> Path:
    """Returns the model's file, which appears only after its own runtime has agreed with the classifier."""
    check_available(folder, form, overwrite)
    require, write, runner = _FORMATS[form]
    require(f"--format {form}")
    if (backbone := classifier.input_format.backbone) is None and (int8 or photos is not None):
        raise InputError("--int8 and --photos: need a backbone, and this classifier has none. Leave them out.")
    ranker = classifier.ranker(1, unseen_only, reject)
    images = _own_photos(classifier) * int8 if photos is None else classifier.input_format.read(photos, "photos")
    model = answering_model(ranker, classifier.input_format)
    description, target = _description(classifier, ranker.listed), folder / MODEL_FILES[form]
    spec = tf.TensorSpec(model.input.shape, name=description["input"])
    with locked(folder), devices.exact_products():
        check_available(folder, form, overwrite)
        _check_neighbour(folder, target, description)
        remove_partials(folder)
        if backbone and int8 and not images:
            _try_backbone_alone(backbone, form, spec)
        with atomic(target) as partial:
            write(model, lambda inputs: model(inputs), spec, partial, backbone.name if backbone and int8 else None)
            run = runner(partial)
            if not int8:
                _verify(run, classifier, description["classes"], {"unseen_only": unseen_only, "reject": reject})
            if images:
                _judge(*_changed_answers(run, classifier, ranker, images), int8, is_own=photos is None)
            # Never for a moment does an earlier model stand beside this one's classes.
            target.unlink(missing_ok=True)
            write_json(folder / DESCRIPTION, description)
    if int8 and not images:
        log.warning("Rounding changes some answers. To count them, add --photos with a folder of your own.")
    return target


def _description(classifier: Classifier, listed: np.ndarray) -> dict[str, Any]:
    backbone = classifier.input_format.backbone
    resize = backbone and {"method": backbone.resize.interpolation, "antialias": True, "keep_aspect_ratio": False}
    return {
        "format_version": format_versions.EXPORT,
        "input": "pixels" if backbone else "features",
        "image_size": backbone and backbone.image_size,
        "resize": resize,
        "feature_names": classifier.feature_names and list(classifier.feature_names),
        "classes": [classifier.classes.names[each] for each in listed],
    }


def _check_neighbour(folder: Path, target: Path, description: dict[str, Any]) -> None:
    """Both formats may share a folder, and its description, if that is true of both."""
    others = [folder / name for name in MODEL_FILES.values() if name != target.name and (folder / name).exists()]
    if others and (folder / DESCRIPTION).exists() and json.loads((folder / DESCRIPTION).read_bytes()) != description:
        raise InputError(
            f"{others[0]}: has other classes or inputs, and needs its {DESCRIPTION}. Choose another folder."
        )


def _verify(run: Runner, classifier: Classifier, names: list[str], ranking: dict[str, Any]) -> None:
    form = classifier.input_format
    if form.backbone is None:
        probes = features = np.random.default_rng(0).uniform(0.2, 0.8, (_PROBES, form.width)) * form.largest
    else:
        features = np.asarray(form.backbone(probes := probe_pixels(form.backbone, _PROBES)))
    expected, found = classifier.predict(features, len(names), **ranking), run(probes.astype(np.float32))
    column = {name: at for at, name in enumerate(names)}
    order = np.array([[column[name] for name in row] for row in expected.classes])
    scores, size = np.take_along_axis(found["scores"], order, axis=1), max(1.0, np.abs(expected.scores).max())
    agrees = np.abs(scores - expected.scores).max() <= _TOLERANCE * size
    if temperature := classifier.temperature:
        chances = np.take_along_axis(found["probabilities"], order, axis=1)
        agrees &= np.abs(chances - expected.probabilities).max() <= _TOLERANCE * max(size / temperature, 1)
    if not agrees or (expected.unknown is not None and not np.array_equal(found["unknown"], expected.unknown)):
        raise TrainingError(
            "The export disagrees with the classifier, so nothing was written. "
            "This is a fault in tfzsl: please report it with the run's settings.json."
        )


def _try_backbone_alone(backbone: Backbone, form: str, spec: tf.TensorSpec) -> None:
    """Scores of made-up pixels say nothing: a classifier magnifies whatever its own photos never vary in."""
    _, write, runner = _FORMATS[form]
    with tempfile.TemporaryDirectory() as scratch:
        write(backbone, lambda pixels: {"features": backbone(pixels)}, spec, path := Path(scratch, form), backbone.name)
        require_likeness(backbone, lambda pixels: runner(path)(pixels)["features"])


def _own_photos(classifier: Classifier) -> list[Path]:
    """Returns some of the labelled photos, if enough are still where they were. Their digests shuffle them."""
    paths = (Path(path) for _, path in sorted(classifier.photo_paths.items()))
    found = list(islice(filter(Path.is_file, paths), _OWN_PHOTOS_AT_MOST))
    return found if len(found) >= _OWN_PHOTOS_AT_LEAST else []


def _changed_answers(run: Runner, classifier: Classifier, ranker: Ranker, images: Any) -> tuple[int, int]:
    """Returns how many photos get another top class from the file, and how many could be read."""
    form, changed = classifier.input_format, 0
    assert form.backbone is not None
    places, rows, _ = form.all_readable(images)
    batches = image_batches([images[at] for at in places], form.backbone.resize, BATCH_SIZE)
    with progress_bar("running the export", len(places), "image") as bar:
        for pixels, features in zip(batches, rows.blocks(BATCH_SIZE), strict=True):
            expected = ranker.top(tf.constant(features), 1)["indices"].numpy()[:, 0]
            changed += int(np.sum(ranker.listed[run(pixels)["scores"].argmax(axis=1)] != expected))
            bar.update(len(pixels))
    return changed, len(places)


def _judge(changed: int, count: int, int8: bool, is_own: bool) -> None:
    if int8 and bdtrc(changed - 1, count, _CHANGED_AT_MOST) < _LEVEL:
        raise InputError(
            f"--int8: gives {changed:,} of {count:,} photos another top class, so nothing was written. Leave it out."
        )
    remark = " The classifier learnt from these, and new ones change more often: give some with --photos." * is_own
    log.warning("Photos that get another top class from the export: %s of %s.%s", f"{changed:,}", f"{count:,}", remark)
