"""Turns the JSON of TF Serving's predict route into tensors, and back."""

import base64
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfzsl.errors import InputError, suggestion

Specs = dict[str, tf.TensorSpec]


@dataclass(frozen=True)
class PredictRequest:
    signature: str
    inputs: dict[str, np.ndarray]
    is_in_rows: bool


def parse(body: bytes, signatures: dict[str, Specs]) -> PredictRequest:
    try:
        content = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f'The body is not JSON ({error}). Send an object like {{"instances": [...]}}.') from None
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise InputError('The body must be a JSON object with either "instances" or "inputs". Send one of them.')
    name = content.get("signature_name") or "serving_default"
    if not isinstance(name, str) or name not in signatures:
        shown = str(name)[:80]
        raise InputError(
            f"signature_name: there is no {shown!r}.{suggestion(shown, signatures)} "
            f"Choose from: {', '.join(sorted(signatures))}."
        )
    specs, is_in_rows = signatures[name], "instances" in content
    columns = _columns(content["instances"], specs) if is_in_rows else _named(content["inputs"], specs, "inputs")
    return PredictRequest(name, {key: _array(columns[key], key, specs[key]) for key in specs}, is_in_rows)


def reply(outputs: dict[str, tf.Tensor], is_in_rows: bool) -> dict[str, Any]:
    columns = {
        name: (np.vectorize(_text, [object])(value.numpy()) if value.dtype == tf.string else value.numpy()).tolist()
        for name, value in outputs.items()
    }
    if not is_in_rows:
        return {"outputs": columns}
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]}


def _columns(instances: Any, specs: Specs) -> dict[str, Any]:
    if not isinstance(instances, list):
        raise InputError("instances: is not a list. Send a list with one entry for each sample.")
    rows = [_named(instance, specs, f"instances[{index}]") for index, instance in enumerate(instances)]
    return {name: [row[name] for row in rows] for name in specs}


def _named(value: Any, specs: Specs, place: str) -> dict[str, Any]:
    """A signature's only input may come without its name."""
    if len(specs) == 1 and (not isinstance(value, dict) or "b64" in value):
        return dict.fromkeys(specs, value)
    # Like TF Serving, this passes over other keys among columns, and refuses them in a row.
    if not isinstance(value, dict) or (
        specs.keys() - value.keys() if place == "inputs" else specs.keys() ^ value.keys()
    ):
        raise InputError(f"{place}: does not have this signature's inputs. Send exactly: {', '.join(sorted(specs))}.")
    return value


def _array(values: Any, name: str, spec: tf.TensorSpec) -> np.ndarray:
    if not isinstance(values, list) or not values:
        remedy = (
            "To add no class, use a signature without it" if name.startswith("class_") else "Send one for each sample"
        )
        raise InputError(f"{name}: is not a list, or has no entries. {remedy}.")
    if spec.dtype == tf.string:
        return np.array([_bytes(value, f"{name}[{index}]") for index, value in enumerate(values)], object)
    width = spec.shape[1]
    for index, row in enumerate(values):
        if not isinstance(row, list) or len(row) != width or not all(type(value) in (int, float) for value in row):
            raise InputError(f"{name}[{index}]: cannot be used. Send a list of {width} numbers.")
    try:
        with np.errstate(over="ignore"):  # The model refuses what is not finite.
            return np.array(values, np.float32).reshape(-1, width)
    except OverflowError:
        raise InputError(f"{name}: holds a number that is too large. Send numbers below 3e38.") from None


def _bytes(value: Any, place: str) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode()
        letters = "".join(value["b64"].split())
        return base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True)
    except (ValueError, TypeError, KeyError, AttributeError):
        raise InputError(f'{place}: cannot be used. Send text, or a file in base64 as {{"b64": "..."}}.') from None


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
