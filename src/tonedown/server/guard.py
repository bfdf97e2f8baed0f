"""What every request passes first: where it comes from, its key and its size. A client that leaves cancels it."""

import asyncio
import hmac
import re
from collections.abc import Callable
from ipaddress import ip_address
from time import perf_counter

from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tonedown.server.lanes import log_failure
from tonedown.server.refusals import Refusal

LARGEST_BODY = 2 * 2**20
MOST_REQUESTS = 512  # in progress at once
_BODY_SECONDS = 30
_WORK = "/v1"
_KEYED = (_WORK, "/metrics")
_PERSPECTIVE = "/v1alpha1/"
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d{1,5})?")
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-store"),
]


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, key: str | None, observe: Callable[[Scope, int, float], None]) -> None:
        self.app, self.key, self.observe, self.open = app, key, observe, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = perf_counter(), 499

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        self.open += 1
        try:
            self._admit(scope, Headers(scope=scope))
            if scope["path"].startswith(_WORK):
                await self._run(scope, await _body(receive), receive, sending)
            else:  # no other route reads a body, so none is held for a client with no key
                await self.app(scope, receive, sending)
        except Exception as error:
            if not isinstance(error, Refusal):
                log_failure(error)
            if status == 499:
                refusal = error if isinstance(error, Refusal) else Refusal(500, "the server failed on this request")
                await refusal.response()(scope, receive, sending)
        finally:
            self.open -= 1
            self.observe(scope, status, perf_counter() - start)

    def _admit(self, scope: Scope, headers: Headers) -> None:
        host, path = headers.get("host", "").lower(), scope["path"]
        named = _HOST.fullmatch(host)
        # With no key, a name that an outsider points at 127.0.0.1 would make their page our own origin.
        if not named or not (self.key or is_loopback(named[1] or named[2])):
            raise Refusal(403, "this server answers only to localhost; set an API key to serve it under another name")
        if (origin := headers.get("origin")) and origin.lower().partition("://")[2] != host:
            raise Refusal(403, "pages from other origins may not use this server")
        if self.key and path.startswith(_KEYED):
            self._check_key(self.key, scope, headers)
        if self.open > MOST_REQUESTS and path.startswith(_WORK):
            raise Refusal(429, "too many requests are in progress; try again shortly")
        if int(headers.get("content-length", 0)) > LARGEST_BODY:
            raise _too_large()

    def _check_key(self, key: str, scope: Scope, headers: Headers) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        given = token if scheme.lower() == "bearer" else None
        if perspective := scope["path"].startswith(_PERSPECTIVE):
            given = QueryParams(scope["query_string"]).get("key") or headers.get("x-goog-api-key") or given
        if not given:
            raise Refusal(403 if perspective else 401, "An API key is required.")
        if not hmac.compare_digest(given.encode(errors="replace"), key.encode()):
            raise Refusal(400 if perspective else 401, "API key not valid. Please pass a valid API key.")

    async def _run(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        unread, finished = [{"type": "http.request", "body": body}], False

        async def replay() -> Message:
            return unread.pop() if unread else await asyncio.Future()

        async def sending(message: Message) -> None:
            nonlocal finished
            finished = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        work, gone = asyncio.ensure_future(self.app(scope, replay, sending)), asyncio.ensure_future(receive())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if work.done() or finished:
                await work
        finally:
            work.cancel()
            gone.cancel()


async def _body(receive: Receive) -> bytes:
    body, more = bytearray(), True
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while more:
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise Refusal(499, "the client left")
                body += message.get("body", b"")
                if len(body) > LARGEST_BODY:
                    raise _too_large()
                more = message.get("more_body", False)
    except TimeoutError as error:
        raise Refusal(408, f"the body did not arrive within {_BODY_SECONDS} seconds") from error
    return bytes(body)


def _too_large() -> Refusal:
    return Refusal(413, f"the body is larger than the limit of {LARGEST_BODY:,} bytes")
