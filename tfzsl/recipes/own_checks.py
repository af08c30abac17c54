"""Tries each step of a user's model on a few rows, so that a mistake in it is named before training starts."""

import inspect
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from keras import ops

from tfzsl.errors import InputError
from tfzsl.keras_files import saved_and_reloaded
from tfzsl.models import ZeroShotModel
from tfzsl.recipes.preparing import Prepared

_OPS = "Write it with keras.ops, not NumPy."
_CONTRACT = {
    "__init__": "It takes (self, class_vectors, ..., **kwargs), and calls super().__init__(class_vectors, **kwargs).",
    "create_weights": "It takes (self, feature_width, vector_width), and makes weights with self.add_weight or layers.",
    "embed_samples": f"It takes [samples, feature_width], and returns [samples, embedding]. {_OPS}",
    "embed_classes": f"It takes any [classes, vector_width], and returns [classes, embedding]. {_OPS}",
    "score": "It takes the two embeddings, and returns [samples, classes]. By default it needs them equally wide.",
    "fit": "The loss must depend on the weights. Write the three steps and any `compute_loss` with keras.ops alone.",
}


def checked_model(kind: type[ZeroShotModel], keywords: dict[str, Any], prepared: Prepared) -> ZeroShotModel:
    """Returns the model, built and untrained."""
    for step in ("create_weights", "embed_samples", "embed_classes"):
        if getattr(kind, step) is getattr(ZeroShotModel, step):
            raise _refusal(kind, step, "is missing")
    picked = np.arange(3) % len(prepared.samples)
    features, labels = prepared.samples.rows.read(picked), prepared.samples.labels[picked]
    # Neither as many as the samples nor as the model's own table has, so that a mix-up with either shows.
    vectors = np.resize(prepared.vectors, (5 if len(prepared.vectors) == 4 else 4, prepared.vectors.shape[1]))
    with _trying(kind, "__init__"):
        model = kind(prepared.vectors, **keywords)
    with _trying(kind, "create_weights"):
        model.build(features.shape)
    scores = _scores(model, features, vectors)
    place = f"model: {kind.__name__}"
    reloaded = saved_and_reloaded(model, place)
    if lost := [name for name in keywords if name not in reloaded.get_config()]:
        raise InputError(f"{place} would be saved without `{lost[0]}`. Keep it as `self.{lost[0]}`.")
    if not np.allclose(_scores(reloaded, features, vectors), scores, rtol=1e-3, atol=1e-5):
        raise _refusal(kind, "create_weights", "makes values that are not saved, so the loaded model scores otherwise")
    with _trying(kind, "fit"):
        reloaded.compile(optimizer="sgd", jit_compile=False)
        reloaded.train_on_batch(features, labels)
    return model


def _scores(model: ZeroShotModel, features: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    def result(step: str, inputs: list[Any], *expected: int | None) -> Any:
        with _trying(type(model), step):
            output = getattr(model, step)(*map(ops.convert_to_tensor, inputs))
        shape = tuple(getattr(output, "shape", ()))
        if len(shape) != 2 or any(size not in (None, got) for size, got in zip(expected, shape, strict=True)):
            given = " and ".join(str(list(each.shape)) for each in inputs)
            returned = list(shape) if shape else type(output).__name__
            raise _refusal(type(model), step, f"was given {given}, and returned {returned}")
        return output

    samples = result("embed_samples", [features], len(features), None)
    classes = result("embed_classes", [vectors], len(vectors), None)
    scores = np.asarray(result("score", [samples, classes], len(features), len(vectors)))
    if not np.isfinite(scores).all():
        raise InputError(
            f"model: {type(model).__name__}'s scores are not finite before training. Check its starting weights, and "
            "any division, root or logarithm."
        )
    return scores


@contextmanager
def _trying(kind: type, step: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A user's code may raise anything.
        code = {inspect.unwrap(each).__code__.co_filename for each in vars(kind).values() if inspect.isfunction(each)}
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in code]
        where = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
        # Keras puts a line of its own, and a blank one, before the cause.
        cause = next((line for line in str(error).splitlines() if line and "Exception encountered" not in line), "")
        cause = cause.replace("\x1b[1m", "").replace("\x1b[0m", "")[:300]
        raise _refusal(kind, step, f"failed{where} ({type(error).__name__}: {cause})") from error


def _refusal(kind: type, step: str, problem: str) -> InputError:
    return InputError(f"model: {kind.__name__}.{step} {problem}. {_CONTRACT[step]}")
