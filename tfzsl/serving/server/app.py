"""The routes of `tfzsl serve`: those of TF Serving, and a page to drop photos on. TensorFlow is imported late."""

import socket
import tempfile
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from importlib import resources
from typing import TYPE_CHECKING, Any

import anyio
import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tfzsl import limits
from tfzsl.errors import InputError
from tfzsl.formats.images import FORMAT_NAMES, IMAGE_SUFFIXES, UNNAMED, preview
from tfzsl.progress import log
from tfzsl.serving.server import local
from tfzsl.serving.server.why import data_uri, why

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier
    from tfzsl.serving.server.servable import Servable

_MODEL = "/v1/models/tfzsl"
# More would not be quicker, and each may hold a large decoded image.
_PREDICTIONS_AT_ONCE = 2
_PREVIEW_SIDE = 320


def serve(load: Callable[[], "Classifier"], ranking: dict[str, Any], listener: socket.socket) -> None:
    """Answers until it is stopped. The page shows at once, and other requests wait until `load` has returned.

    `ranking` has the keywords with which the classifier is exported.
    """
    loaded: list[_Served] = []
    address = local.address_of(listener)

    def prepare() -> None:
        log.info("Loading the classifier for %s/", address)
        from tfzsl.serving.server.servable import Servable

        classifier = load()
        with tempfile.TemporaryDirectory() as scratch:
            loaded.append(_Served(classifier, ranking, Servable(classifier.export(scratch, **ranking))))

    greeting = f"Serving {address}/ and {address}{_MODEL}. Ctrl-C stops it."
    local.run_until_stopped(_server(loaded, listener), listener, greeting, prepare)


def _server(loaded: "list[_Served]", listener: socket.socket) -> uvicorn.Server:
    turns = anyio.CapacityLimiter(_PREDICTIONS_AT_ONCE)

    def route(answer: Callable[[_Served, bytes], Any], takes_turns: bool) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            while not loaded:
                if server.should_exit:
                    raise HTTPException(503, "The server stopped before it had loaded the classifier. See its output.")
                await anyio.sleep(0.1)
            body, limiter = await local.body_of(request), turns if takes_turns else None
            return local.json_response(await anyio.to_thread.run_sync(answer, loaded[0], body, limiter=limiter))

        return respond

    answers: dict[str, Callable[[_Served, bytes], Any]] = {
        "GET /about": lambda served, _: served.about(),
        "POST /classify": _Served.classified,
        # Whoever reaches another address has no right to the photos on this disk.
        "POST /why": lambda served, photo: why(
            served.classifier, photo, with_similar=local.is_local(listener), unseen_only=served.ranking["unseen_only"]
        ),
    }
    for model in (_MODEL, f"{_MODEL}/versions/1"):
        answers[f"POST {model}:predict"] = lambda served, body: served.servable.predict(body)
        answers[f"GET {model}/metadata"] = lambda served, _: served.servable.metadata()
        answers[f"GET {model}"] = lambda served, _: served.servable.status()
    routes = {name: route(answer, name.startswith("POST")) for name, answer in answers.items()}
    routes |= local.page_routes(resources.files(__package__) / "page")
    server = local.server_for(routes, listener, f"POST to {_MODEL}:predict, or GET {_MODEL}.")
    return server


@dataclass(frozen=True)
class _Served:
    """The classifier, which answers the page, and its export, which answers TF Serving's routes."""

    classifier: "Classifier"
    ranking: dict[str, Any]
    servable: "Servable"

    def about(self) -> dict[str, Any]:
        listed = zip(self.classifier.classes.names, self.classifier.seen, strict=True)
        return {
            "classes": [name for name, is_seen in listed if not (is_seen and self.ranking["unseen_only"])],
            "takes_images": self.classifier.takes_images,
            "reject": self.ranking["reject"],
            "suffixes": sorted(IMAGE_SUFFIXES),
            "most_bytes": limits.MAX_REQUEST_BYTES,
        }

    def classified(self, photo: bytes) -> dict[str, Any]:
        try:
            shown = preview(photo, _PREVIEW_SIDE)  # Most browsers cannot show HEIC or TIFF themselves.
        except InputError as error:
            if error.__cause__ is None:
                raise InputError(str(error).replace(f"{UNNAMED}:", "This photo")) from None
            raise InputError(f"This file is damaged, or is not a photo. Choose a {FORMAT_NAMES} file.") from None
        answer = self.classifier.predict(photo, **self.ranking)
        return {
            "preview": data_uri("jpeg", shown),
            "classes": answer.classes[0],
            "scores": answer.scores[0].tolist(),
            "probabilities": None if answer.probabilities is None else answer.probabilities[0].tolist(),
            "unknown": answer.unknown is not None and bool(answer.unknown[0]),
        }
