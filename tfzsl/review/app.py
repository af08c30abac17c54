"""The routes of the review page. They give out only photos of the review, and take orders only from that page."""

import io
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

from tfzsl.backbones.heat_maps import drawn_over
from tfzsl.errors import InputError
from tfzsl.formats.images import preview
from tfzsl.review.answers.log import key_of
from tfzsl.review.views import Views
from tfzsl.serving.server import local

_SIDES = {"small": 320, "large": 1024, "map": 1024}


def server_for(views: Views, listener: socket.socket) -> uvicorn.Server:
    decoding = anyio.CapacityLimiter(os.cpu_count() or 1)

    async def photo(request: Request) -> Response:
        kind, key = request.path_params["kind"], request.path_params["key"]
        content = await anyio.to_thread.run_sync(_picture, views, kind, key, limiter=decoding)
        keeping = "no-store" if kind == "map" else "private, max-age=3600"
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": keeping})

    routes = {**local.page_routes(resources.files(__package__) / "page"), "GET /photos/{kind}/{key}": photo}
    for name in ("state", "answer", "rename", "undo", "classes", "grid", "search", "suspects", "why"):
        routes[f"POST /api/{name}"] = _from_the_page(getattr(views, name))
    return local.server_for(routes, listener, "Open the address that tfzsl review printed.")


def _picture(views: Views, kind: str, key: str) -> bytes:
    """A file that has become another photo is not shown, or the answer would go to the wrong one."""
    path = views.path(key)
    if kind not in _SIDES or path is None or not path.is_file() or key_of(photo := path.read_bytes()) != key:
        raise HTTPException(404, "The heap has no such photo")
    if kind != "map":
        return preview(photo, _SIDES[kind])
    drawn_over(photo, views.heat_map(photo), _SIDES[kind]).save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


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
