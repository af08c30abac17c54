"""What the families' adapters share. Each has a `build` that returns a network and its pixel scaling."""

from typing import Any

import keras

from tfzsl.errors import InputError

Shape = tuple[int, int, int]
Adapted = tuple[keras.Model, dict[str, Any]]


def unavailable(name: str, error: Exception) -> InputError:
    return InputError(
        f"--backbone {name}: its weights could not be fetched ({first_line(error)}). Check the name and the network, "
        "pass a downloaded file with --weights FILE, choose another backbone such as hf://timm/resnet50.a1_in1k, "
        "or start from random weights with --weights none."
    )


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:240]
