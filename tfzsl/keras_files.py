"""Copies Keras models and reads them from files."""

from pathlib import Path
from typing import TypeVar

import keras

from tfzsl.errors import InputError, import_extra

Layer = TypeVar("Layer", bound=keras.layers.Layer)


def copy_of(layer: Layer) -> Layer:
    """Returns an uncompiled copy whose variables belong to the current distribution scope."""
    copy = type(layer).from_config(layer.get_config())
    copy.set_weights(layer.get_weights())
    return copy


def read_keras_file(path: Path, expected: type[Layer], needs_hub: bool = False) -> Layer:
    """Loads a `.keras` file in safe mode, which refuses embedded code."""
    if needs_hub:
        import_extra("keras_hub", "hub", f"{path}: its KerasHub backbone")
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras passes on whatever its zip, JSON and HDF5 readers raise.
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path}: missing or damaged ({cause}). Restore it from a copy, or make it again.") from error
    if not isinstance(model, expected):
        raise InputError(f"{path}: holds a {type(model).__name__}, not a {expected.__name__}. Restore the original.")
    return model
