"""Put the server together, and run it."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles

import tonedown
from tonedown.errors import InputError
from tonedown.server import perspective, routes
from tonedown.server.guard import Guard, is_loopback
from tonedown.server.metrics import Metrics
from tonedown.server.refusals import Refusal, answer, first_problem
from tonedown.server.work import Loaders, lanes_for

_PAGE = Path(__file__).parent / "page"
_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
_SHORTEST_KEY, _DRAIN_SECONDS = 16, 120


def create_app(
    loaders: Loaders, key: str | None = None, failed: Callable[[Exception], None] = lambda _: None
) -> FastAPI:
    """Models load one by one after the start, and a request waits for its own. `failed` hears of one that cannot."""
    lanes = lanes_for(list(loaders))

    async def load() -> None:
        for name, lane in lanes.items():
            loader = ThreadPoolExecutor(1)  # its own, so that the thread and its OpenMP team end with the loading
            try:
                lane.open(await asyncio.wrap_future(loader.submit(loaders[name])))
            except Exception as error:
                lane.open(None)
                failed(error)
            finally:
                loader.shutdown(wait=False)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        loading = asyncio.create_task(load())
        yield
        loading.cancel()
        for lane in lanes.values():
            await asyncio.to_thread(lane.close)

    app = FastAPIOffline(title="tonedown", version=tonedown.__version__, lifespan=lifespan, redoc_url=None)
    app.state.lanes, metrics = lanes, Metrics(lanes.values())
    app.include_router(routes.router)
    app.include_router(perspective.router)
    app.mount("/page", StaticFiles(directory=_PAGE))
    for kind in (Refusal, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, key=key, observe=metrics.observe)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGE / "index.html", headers={"Content-Security-Policy": _POLICY})

    @app.get("/healthz")
    async def health() -> Response:
        """The process is up."""
        return answer({"status": "ok"})

    @app.get("/readyz")
    async def readiness() -> Response:
        """Every model is loaded."""
        if waiting := [name for name, lane in lanes.items() if lane.model is None]:
            raise Refusal(503, f"still loading: {', '.join(waiting)}")
        return answer({"status": "ready", "verbs": list(lanes)})

    @app.get("/metrics", response_class=Response)
    async def prometheus() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


async def _refuse(_: Request, error: Any) -> Response:
    if isinstance(error, RequestValidationError):
        return Refusal(422, first_problem(error.errors())).response()
    if isinstance(error, HTTPException):
        response = Refusal(error.status_code, error.detail).response()
        response.headers.update(error.headers or {})
        return response
    return error.response()


def serve(loaders: Loaders, host: str, port: int, key: str | None, announce: Callable[[str], None]) -> None:
    """Until SIGTERM or Ctrl-C, after which requests in progress are finished."""
    if not key and not is_loopback(host):
        raise InputError(f"serving on {host or 'every address'} needs an API key; set TONEDOWN_API_KEY")
    if key and not (len(key) >= _SHORTEST_KEY and key.isascii() and key.isprintable() and key == key.strip()):
        raise InputError(f"the API key must be at least {_SHORTEST_KEY} printable ASCII characters")
    errors: list[Exception] = []

    def failed(error: Exception) -> None:
        errors.append(error)
        server.should_exit = True

    app = create_app(loaders, key, failed)
    # No access log: Perspective's clients put the key in the URL.
    config = uvicorn.Config(
        app, access_log=False, log_level="error", ws="none", timeout_graceful_shutdown=_DRAIN_SECONDS
    )
    server = uvicorn.Server(config)
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))  # Uvicorn raises it again at the end
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, port), family=family, backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        announce(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run([listener])
    if errors:
        raise errors[0]
