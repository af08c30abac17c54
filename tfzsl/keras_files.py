"""Copies Keras models and reads them from files."""

import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import keras

from tfzsl import devices
from tfzsl.errors import InputError, import_extra

Layer = TypeVar("Layer", bound=keras.layers.Layer)


def copy_of(layer: Layer) -> Layer:
    """Returns an uncompiled copy whose variables belong to the current distribution scope."""
    copy = type(layer).from_config(layer.get_config())
    if not copy.built and (built_for := layer.get_build_config()):
        copy.build_from_config(built_for)
    copy.set_weights(layer.get_weights())
    return copy


def layers_of(model: keras.layers.Layer) -> list[keras.layers.Layer]:
    """Returns a layer and all those inside it. Keras has no public way to reach the layers of a plain layer."""
    return list(model._flatten_layers())


@contextmanager
def without_random_weights() -> Iterator[None]:
    """For weights that are about to be loaded. Drawing a backbone's takes as long as reading them does."""

    def start_at_zero(variable: keras.Variable, initializer: Any) -> None:
        variable._initialize(keras.ops.zeros(variable.shape, variable.dtype))

    keras.Variable._initialize_with_initializer = start_at_zero
    try:
        yield
    finally:
        del keras.Variable._initialize_with_initializer


def read_keras_file(path: Path, expected: type[Layer], custom_objects: dict[str, type] | None = None) -> Layer:
    """Loads a `.keras` file in safe mode, which refuses embedded code."""
    devices.set_up()
    with suppress(OSError, KeyError, zipfile.BadZipFile, zlib.error), zipfile.ZipFile(path) as archive:
        if b'"module": "keras_hub' in archive.read("config.json"):
            import_extra("keras_hub", "hub", f"{path}: its KerasHub backbone")
    try:
        model = keras.saving.load_model(path, custom_objects, compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever its zip, JSON and HDF5 readers raise.
        if unknown := re.search(r"Could not locate (?:class|function) '([^']+)'", str(error)):
            raise InputError(
                f"{path}: holds {unknown[1]}, which is not part of tfzsl, and loading never runs code from a file. "
                "In Python, import the module that defines and registers it, then call tfzsl.load."
            ) from error
        raise InputError(
            f"{path}: missing or damaged ({_cause(error)}). Restore it from a copy, or make it again."
        ) from error
    if not isinstance(model, expected):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a {expected.__name__}. Restore the original.")
    return model


def saved_and_reloaded(model: Layer, place: str) -> Layer:
    """Returns the model as a later process would load it, or refuses one that it could not."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.keras"
        try:
            keras.saving.save_model(model, path)
            return keras.saving.load_model(path, compile=False, safe_mode=True)
        except Exception as error:  # A user's `get_config` and constructor may raise anything.
            raise InputError(
                f"{place}: cannot be saved and loaded again ({_cause(error)}). Decorate each class of your own with "
                "@keras.saving.register_keras_serializable(), keep each keyword of its constructor as an attribute "
                "of that name, and use no Lambda layer."
            ) from error


def _cause(error: BaseException) -> str:
    # Keras wraps an inner layer's failure in a dump of each config around it.
    return str(error).rpartition("Exception encountered: ")[2].strip().partition("\n")[0][:200]
