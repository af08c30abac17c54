"""The names in a folder of ONNX and LiteRT exports. This imports nothing heavy, so a taken one is refused at once."""

import os
from pathlib import Path

from tfzsl import format_versions
from tfzsl.errors import InputError
from tfzsl.files import read_versioned_json

DESCRIPTION = "tfzsl.json"
MODEL_FILES = {"onnx": "model.onnx", "litert": "model.tflite"}


def check_available(folder: Path, form: str, overwrite: bool) -> None:
    if form not in MODEL_FILES:
        raise InputError(f"format: there is no {form!r}. Choose from: savedmodel, {', '.join(MODEL_FILES)}.")
    if (folder / DESCRIPTION).exists():
        read_versioned_json(folder / DESCRIPTION, format_versions.EXPORT)
    if not os.path.lexists(model := folder / MODEL_FILES[form]):
        return
    if not (folder / DESCRIPTION).exists():
        raise InputError(f"{model}: was not written by tfzsl. Choose another folder.")
    if not overwrite:
        raise InputError(f"{model}: already exists. Choose another folder, or pass --overwrite.")
