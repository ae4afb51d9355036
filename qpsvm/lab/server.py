"""Serve the widget to a browser on this machine, and to nobody else."""

import asyncio
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from qpsvm.errors import InputError
from qpsvm.lab.session import Session
from qpsvm.lab.state import MAX_MESSAGE
from qpsvm.lab.widget import MODULE, STATIC

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def listen(port: int) -> socket.socket:
    """A socket on the loopback interface. Port 0 takes a free one."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"cannot use port {port}; choose another with --port ({error})") from None
    # Without this a reply may wait 40 ms for an acknowledgement. Each connection inherits it.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """Where the page is."""
    return f"http://{LOOPBACK}:{listener.getsockname()[1]}/"


def serve(listener: socket.socket, ready: Callable[[], object]) -> None:
    """Serve the page until the process is interrupted, and call `ready` meanwhile."""
    config = uvicorn.Config(
        application(),
        log_level="error",
        ws_max_size=MAX_MESSAGE,
        ws_per_message_deflate=False,
        lifespan="off",
    )
    Thread(target=ready, daemon=True).start()  # a browser in a terminal does not return
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def application() -> Starlette:
    """The page's four files, and the socket that it talks through."""
    worker = ThreadPoolExecutor(1)  # however many pages are open, one solve runs at a time

    async def talk(page: WebSocket) -> None:
        # Any site may open a socket to this machine, but the browser says which site it is.
        if page.headers.get("origin") != f"http://{page.headers['host']}":
            await page.close()
            return
        await page.accept()
        session, loop = Session(), asyncio.get_running_loop()
        with suppress(WebSocketDisconnect):
            while (message := await page.receive())["type"] == "websocket.receive":
                text = message.get("text") or ""
                await page.send_text(await loop.run_in_executor(worker, session.answer, text))

    routes = [
        _file("/", (STATIC / "index.html").read_text("utf-8"), "text/html"),
        _file("/host.js", (STATIC / "host.js").read_text("utf-8"), "text/javascript"),
        _file("/lab.css", (STATIC / "lab.css").read_text("utf-8"), "text/css"),
        _file("/lab.js", MODULE, "text/javascript"),
        WebSocketRoute("/socket", talk),
    ]
    # A site that points its own name at this machine still sends that name as the Host.
    hosts = Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"])
    return Starlette(routes=routes, middleware=[hosts])


def _file(path: str, content: str, kind: str) -> Route:
    async def respond(_request: Request) -> Response:
        return Response(content, headers=HEADERS, media_type=kind)

    return Route(path, respond)
