"""What the servers of `serve` and `review` share: listening, guards, errors and stopping."""

import ipaddress
import json
import signal
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tfzsl import limits
from tfzsl.errors import InputError, TrainingError

# By the method and the path, as "GET /".
Routes = Mapping[str, Callable[[Request], Awaitable[Response]]]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_PAGE_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_SECONDS_TO_FINISH = 5


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{host}:{port}: cannot listen there ({cause}). Choose another --port or address.") from error


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_local(listener: socket.socket) -> bool:
    return _is_loopback(listener.getsockname()[0])


def server_for(routes: Routes, listener: socket.socket, where_to_go: str) -> uvicorn.Server:
    """Returns a server to `run([listener])`. `where_to_go` is said to a request for a route that there is not."""

    def guarded(name: str) -> Route:
        async def answer(request: Request) -> Response:
            # A web page could otherwise point a name of its own at this machine, and read the answers.
            if is_local(listener) and not _is_loopback(request.url.hostname or ""):
                raise HTTPException(403, "This server answers only as localhost. Use that name.")
            response = await routes[name](request)
            response.headers.update(_HEADERS)
            return response

        method, path = name.split()
        return Route(path, answer, methods=[method])

    def failed(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            remedy = f". {where_to_go}" * (error.status_code in (404, 405))
            return json_response({"error": error.detail + remedy}, error.status_code)
        if isinstance(error, InputError | ClientDisconnect):
            return json_response({"error": str(error)}, 400)
        said = str(error) if isinstance(error, TrainingError) else "The server failed. See its output."
        return json_response({"error": said}, 500)

    failures = (HTTPException, InputError, TrainingError, ClientDisconnect, Exception)
    app = Starlette(routes=list(map(guarded, routes)), exception_handlers=dict.fromkeys(failures, failed))
    return uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", timeout_graceful_shutdown=_SECONDS_TO_FINISH)
    )


def run_until_stopped(
    server: uvicorn.Server, listener: socket.socket, greeting: str, prepare: Callable[[], None] = lambda: None
) -> None:
    """Returns after Ctrl-C or SIGTERM. The server already runs during `prepare`, and the greeting follows that."""

    def stop(*_: Any) -> None:
        server.should_exit = True

    thread, before = threading.Thread(target=server.run, args=([listener],)), {}
    thread.start()
    try:
        prepare()
        before = {each: signal.signal(each, stop) for each in (signal.SIGINT, signal.SIGTERM)}
        print(greeting, flush=True)
        while thread.is_alive():
            thread.join(0.2)  # On Windows, no signal ends a wait.
    finally:
        stop()
        thread.join()
        for each, handler in before.items():
            signal.signal(each, handler)


def page_routes(folder: Any) -> Routes:
    """Serves the files of a package's folder, with `index.html` at the root."""

    def serving(file: Any) -> Callable[[Request], Awaitable[Response]]:
        async def answer(_: Request) -> Response:
            return Response(file.read_bytes(), media_type=_PAGE_TYPES[file.name.rpartition(".")[2]])

        return answer

    return {f"GET /{file.name.removesuffix('index.html')}": serving(file) for file in folder.iterdir()}


async def body_of(request: Request) -> bytes:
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


def json_response(content: Any, status: int = 200) -> Response:
    return Response(json.dumps(content), status, media_type="application/json")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
