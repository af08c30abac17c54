"""The names in a folder of ONNX and LiteRT exports. This imports nothing heavy, so a taken one is refused at once."""

import os
from pathlib import Path

from tfzsl import format_versions
from tfzsl.errors import InputError
from tfzsl.files import OwnedFolder

DESCRIPTION = "tfzsl.json"
MODEL_FILES = {"onnx": "model.onnx", "litert": "model.tflite"}


def check_available(folder: Path, form: str, overwrite: bool) -> None:
    if form not in MODEL_FILES:
        raise InputError(f"format: there is no {form!r}. Choose from: savedmodel, {', '.join(MODEL_FILES)}.")
    kind = OwnedFolder("an export of tfzsl", format_versions.EXPORT, DESCRIPTION, MODEL_FILES[form])
    if kind.check(folder) and os.path.lexists(model := folder / kind.end) and not overwrite:
        raise InputError(f"{model}: already exists. Choose another folder, or pass --overwrite.")
