"""The routes of the review page. They give out only the heap's photos, and take orders only from that page."""

import json
import os
import socket
from collections.abc import Callable
from importlib import resources
from typing import Any

import anyio
import uvicorn
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from tfzsl.errors import InputError
from tfzsl.formats.images import preview
from tfzsl.review.views import Views
from tfzsl.serving.server import local

_SIDES = {"small": 320, "large": 1024}


def server_for(views: Views, listener: socket.socket) -> uvicorn.Server:
    heap, decoding = views.review.heap, anyio.CapacityLimiter(os.cpu_count() or 1)

    async def photo(request: Request) -> Response:
        place, side = heap.places.get(request.path_params["key"]), _SIDES.get(request.path_params["size"])
        if place is None or side is None:
            raise HTTPException(404, "The heap has no such photo")
        content = await anyio.to_thread.run_sync(preview, heap.paths[place], side, limiter=decoding)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    routes = {**local.page_routes(resources.files(__package__) / "page"), "GET /photos/{size}/{key}": photo}
    for view in (views.state, views.answer, views.undo, views.classes, views.grid, views.suspects):
        routes[f"POST /api/{view.__name__}"] = _from_the_page(view)
    return local.server_for(routes, listener, "Open the address that tfzsl review printed.")


def _from_the_page(view: Callable[[dict[str, Any]], Any]) -> Any:
    async def answer(request: Request) -> Response:
        # Another site can post a form here, but a browser lets it send JSON only if this server agrees.
        own = f"http://{request.headers['host']}"
        if request.headers.get("origin", own) != own or request.headers.get("content-type") != "application/json":
            raise HTTPException(403, "Only the review page may ask this, and it sends JSON.")
        try:
            asked = dict(json.loads(await local.body_of(request)))
        except (ValueError, TypeError, RecursionError):
            raise InputError("The request is not a JSON object. Load the page again.") from None
        try:
            return local.json_response(await anyio.to_thread.run_sync(view, asked))
        except OSError as error:
            raise InputError(f"That was not saved ({error.strerror}). Mend this, and answer again.") from error

    return answer
