"""The routes of `tfzsl serve`: those of TF Serving, and a page that calls `predict`."""

import base64
import socket
from importlib import resources
from typing import Any

import anyio
import uvicorn
from starlette.requests import Request
from starlette.responses import Response

from tfzsl import limits
from tfzsl.classifier.classifier import Classifier
from tfzsl.errors import InputError
from tfzsl.formats.images import FORMAT_NAMES, IMAGE_SUFFIXES, UNNAMED, preview
from tfzsl.serving.server import local
from tfzsl.serving.server.servable import NAME, Servable

# More would not be quicker, and each may hold a large decoded image.
_PREDICTIONS_AT_ONCE = 2
_PREVIEW_SIDE = 320


def server_for(
    servable: Servable, classifier: Classifier, ranking: dict[str, Any], listener: socket.socket
) -> uvicorn.Server:
    """`ranking` has the keywords with which the classifier was exported as `servable`."""
    turns = anyio.CapacityLimiter(_PREDICTIONS_AT_ONCE)

    async def predict(request: Request) -> Response:
        body = await local.body_of(request)
        return local.json_response(await anyio.to_thread.run_sync(servable.predict, body, limiter=turns))

    async def classify(request: Request) -> Response:
        arguments = (classifier, ranking, await local.body_of(request))
        return local.json_response(await anyio.to_thread.run_sync(_classified, *arguments, limiter=turns))

    async def about(_: Request) -> Response:
        return local.json_response(_about(classifier, ranking.get("unseen_only", False)))

    async def metadata(_: Request) -> Response:
        return local.json_response(servable.metadata())

    async def status(_: Request) -> Response:
        return local.json_response(servable.status())

    routes = {**local.page_routes(resources.files(__package__) / "page"), "GET /about": about}
    routes |= {"POST /classify": classify}
    for model in (f"/v1/models/{NAME}", f"/v1/models/{NAME}/versions/{servable.version}"):
        routes |= {f"POST {model}:predict": predict, f"GET {model}/metadata": metadata, f"GET {model}": status}
    return local.server_for(routes, listener, f"POST to /v1/models/{NAME}:predict, or GET /v1/models/{NAME}.")


def _about(classifier: Classifier, unseen_only: bool) -> dict[str, Any]:
    listed = zip(classifier.classes.names, classifier.seen, strict=True)
    return {
        "classes": [name for name, is_seen in listed if not (is_seen and unseen_only)],
        "takes_images": classifier.takes_images,
        "suffixes": sorted(IMAGE_SUFFIXES),
        "most_bytes": limits.MAX_REQUEST_BYTES,
    }


def _classified(classifier: Classifier, ranking: dict[str, Any], photo: bytes) -> dict[str, Any]:
    try:
        shown = preview(photo, _PREVIEW_SIDE)  # Most browsers cannot show HEIC or TIFF themselves.
    except InputError as error:
        if error.__cause__ is None:
            raise InputError(str(error).replace(f"{UNNAMED}:", "This photo")) from None
        raise InputError(f"This file is damaged, or is not a photo. Choose a {FORMAT_NAMES} file.") from None
    answer = classifier.predict(photo, **ranking)
    return {
        "preview": f"data:image/jpeg;base64,{base64.b64encode(shown).decode()}",
        "classes": answer.classes[0],
        "scores": answer.scores[0].tolist(),
        "probabilities": None if answer.probabilities is None else answer.probabilities[0].tolist(),
        "unknown": answer.unknown is not None and bool(answer.unknown[0]),
    }
