"""A real server on loopback, in a thread of the test process."""

import socket
import time
from contextlib import contextmanager
from threading import Thread

import httpx2
import uvicorn

from tonedown.server.app import create_app


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def serving(loaders, key=None, *, ready=True):
    app = create_app(loaders, key)
    server = uvicorn.Server(
        uvicorn.Config(app, access_log=False, log_config=None, ws="none", timeout_graceful_shutdown=5)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            with httpx2.Client(base_url=url, trust_env=False, timeout=120) as client:
                client.url, client.lanes = url, app.state.lanes
                until(lambda: client.get("/readyz" if ready else "/healthz").is_success)
                yield client
        finally:
            server.should_exit = True
            thread.join()
