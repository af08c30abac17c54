"""A loaded export that answers requests within the server's limits."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf import saved_model_pb2

from tfzsl import devices, limits
from tfzsl.errors import InputError
from tfzsl.formats.images import pixel_count
from tfzsl.serving.server import rest_format

NAME = "tfzsl"


class Servable:
    def __init__(self, folder: Path) -> None:
        self.version = folder.name
        self._model = tf.saved_model.load(str(folder))
        self._inputs = {name: each.structured_input_signature[1] for name, each in self._model.signatures.items()}
        graph = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs[0]
        self._signatures = {
            name: MessageToDict(each, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
            for name, each in graph.signature_def.items()
        }

    def status(self) -> dict[str, Any]:
        status = {"error_code": "OK", "error_message": ""}
        return {"model_version_status": [{"version": self.version, "state": "AVAILABLE", "status": status}]}

    def metadata(self) -> dict[str, Any]:
        return {
            "model_spec": {"name": NAME, "signature_name": "", "version": self.version},
            "metadata": {"signature_def": {"signature_def": self._signatures}},
        }

    def predict(self, body: bytes) -> dict[str, Any]:
        request = rest_format.parse(body, self._inputs)
        _check_limits(request.inputs)
        specs = self._inputs[request.signature]
        tensors = {name: tf.constant(value, specs[name].dtype) for name, value in request.inputs.items()}
        try:
            with devices.advising_on_memory():
                return rest_format.reply(self._model.signatures[request.signature](**tensors), request.is_in_rows)
        except tf.errors.InvalidArgumentError as error:
            # The rest of the message is a traceback of the code that built the graph.
            stated = re.search(r"assertion failed: \[(.*)\]", error.message)
            raise InputError(
                stated[1] if stated else "An image is damaged, or cannot be decoded. Replace it."
            ) from None


def _check_limits(inputs: dict[str, np.ndarray]) -> None:
    images = inputs.get("image_bytes", ())
    samples, added = len(inputs.get("features", images)), len(inputs.get("class_names", ()))
    if len(images) > limits.MAX_REQUEST_IMAGES or samples * added > limits.MAX_REQUEST_PAIRS:
        raise InputError(
            f"A request may hold {limits.MAX_REQUEST_IMAGES} images, and {limits.MAX_REQUEST_PAIRS:,} pairs of a "
            "sample and a class of its own. Split this one."
        )
    pixels = sum(pixel_count(image, f"image_bytes[{index}]") for index, image in enumerate(images))
    if pixels > limits.MAX_REQUEST_PIXELS:
        raise InputError(
            f"image_bytes: has {pixels:,} pixels, and the limit for a request is {limits.MAX_REQUEST_PIXELS:,}. "
            "Shrink the images, or send fewer at a time."
        )
