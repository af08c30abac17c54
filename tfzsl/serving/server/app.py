"""The routes, and the server that listens for them."""

import ipaddress
import json
import socket
from collections.abc import Awaitable, Callable
from importlib import resources
from typing import Any

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from tfzsl import limits
from tfzsl.errors import InputError, TrainingError
from tfzsl.serving.server.servable import NAME, Servable

# More would not be quicker, and each may hold a large decoded image.
_PREDICTIONS_AT_ONCE = 2
_PAGE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src blob: data:; connect-src 'self'"
)


def server_for(servable: Servable, listener: socket.socket) -> uvicorn.Server:
    """Returns a server to `run([listener])`."""
    is_local = ipaddress.ip_address(listener.getsockname()[0]).is_loopback
    return uvicorn.Server(uvicorn.Config(_app(servable, is_local), log_level="warning", lifespan="off"))


def _app(servable: Servable, is_local: bool) -> Starlette:
    page = resources.files(__package__).joinpath("page.html").read_text("utf-8")
    turns = anyio.CapacityLimiter(_PREDICTIONS_AT_ONCE)

    async def predict(request: Request) -> Response:
        return _json(await anyio.to_thread.run_sync(servable.predict, await _body(request), limiter=turns))

    async def metadata(_: Request) -> Response:
        return _json(servable.metadata())

    async def status(_: Request) -> Response:
        return _json(servable.status())

    async def root(_: Request) -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": _PAGE_POLICY})

    def route(path: str, answer: Callable[[Request], Awaitable[Response]], method: str = "GET") -> Route:
        async def checked(request: Request) -> Response:
            # A web page could otherwise point a name of its own at this machine, and read the answers.
            if is_local and not _is_loopback(request.url.hostname or ""):
                raise HTTPException(403, "This server answers only as localhost. Use that name, or pass --host.")
            return await answer(request)

        return Route(path, checked, methods=[method])

    routes = [route("/", root)]
    for model in (f"/v1/models/{NAME}", f"/v1/models/{NAME}/versions/{servable.version}"):
        routes += [
            route(f"{model}:predict", predict, "POST"),
            route(f"{model}/metadata", metadata),
            route(model, status),
        ]
    failures = (HTTPException, InputError, TrainingError, ClientDisconnect, Exception)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(failures, _error))


async def _body(request: Request) -> bytes:
    too_large = HTTPException(
        413, f"The body is over the limit of {limits.MAX_REQUEST_BYTES:,} bytes. Send less at a time."
    )
    if int(request.headers.get("content-length", 0)) > limits.MAX_REQUEST_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.MAX_REQUEST_BYTES:
            raise too_large
    return bytes(body)


def _error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        remedy = f". POST to /v1/models/{NAME}:predict, or GET /v1/models/{NAME}." * (error.status_code in (404, 405))
        return _json({"error": error.detail + remedy}, error.status_code)
    if isinstance(error, InputError | ClientDisconnect):
        return _json({"error": str(error)}, 400)
    return _json(
        {"error": str(error) if isinstance(error, TrainingError) else "The server failed. See its output."}, 500
    )


def _json(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
