"""POST for asyncio, where thousands of requests wait at once and none may take a thread.

Each request has a connection of its own. The reply is all that comes before the server closes it,
and http.client parses that.
"""

import asyncio
import contextlib
import functools
import http.client
import io
import itertools
import json
import random
import ssl
from typing import Any, NamedTuple, cast
from urllib.parse import urlsplit

from rollyard._errors import ServiceError
from rollyard._http import FIRST_DELAY, KEEPALIVE, LONGEST_CONNECT, PIECE_SIZE, Setback
from rollyard._rows import to_json
from rollyard._tls import Tls

LARGEST_REPLY = 256 * 1024 * 1024
LONGEST_DELAY = 2.0

# Not 502: from the gateway, that says that the engine has failed for good.
PASSING_STATUSES = (429, 503, 504)


class Reply(NamedTuple):
    status: int
    body: dict[str, Any]

    def _error(self, key: str) -> str:
        error = self.body.get("error")
        return str(error.get(key) or "") if isinstance(error, dict) else ""

    @property
    def code(self) -> str:
        return self._error("code")

    @property
    def message(self) -> str:
        return self._error("message") or f"status {self.status}"


class _Received(io.BytesIO):
    def makefile(self, mode: str) -> "_Received":
        return self


def _reply(received: bytes) -> Reply:
    response = http.client.HTTPResponse(cast(Any, _Received(received)))
    response.begin()
    text = response.read()
    with contextlib.suppress(ValueError):
        if isinstance(body := json.loads(text), dict):
            return Reply(response.status, body)
    if response.status == 200:
        raise ServiceError(f"the reply is not Rollyard's: {text[:60]!r}", status=200)
    return Reply(response.status, {})


# Making one takes tens of milliseconds.
_context_of = functools.lru_cache(maxsize=8)(Tls.context)


class Endpoint:
    def __init__(self, url: str, key: str) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self._key = key

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port = self._parts.hostname, self._parts.port
        if self._parts.scheme != "https":
            return await asyncio.open_connection(host, port or 80)
        tls = Tls.of_environment()
        return await asyncio.open_connection(
            host, port or 443, ssl=_context_of(tls), server_hostname=tls.name or host
        )

    async def _exchange(self, request: bytes) -> bytes:
        reader, writer = await asyncio.wait_for(self._connect(), LONGEST_CONNECT)
        try:
            for option in KEEPALIVE:
                writer.get_extra_info("socket").setsockopt(*option)
            writer.write(request)
            received = bytearray()
            try:
                while piece := await reader.read(PIECE_SIZE):
                    received += piece
                    if len(received) > LARGEST_REPLY:
                        raise ServiceError(f"{self.url} sent over {LARGEST_REPLY} bytes", 200)
            except ConnectionError:
                if not received:  # A server that refuses a large body may hang up on the rest.
                    raise
            return bytes(received)
        finally:
            writer.transport.abort()

    async def post_once(self, path: str, body: Any, *, repeats: int = 0) -> Reply:
        """Raises Setback for a failure that may pass."""
        content = to_json(body).encode()
        lines = [
            f"POST {self._parts.path}{path} HTTP/1.1",
            f"Host: {self._parts.netloc}",
            "Connection: close",
            "Content-Type: application/json",
            f"Content-Length: {len(content)}",
            f"X-Stainless-Retry-Count: {repeats}",  # By this, a repeat does not become a new turn.
            *([f"Authorization: Bearer {self._key}"] if self._key else []),
        ]
        try:
            reply = _reply(await self._exchange("\r\n".join([*lines, "", ""]).encode() + content))
        except ssl.SSLCertVerificationError as fault:
            raise ServiceError(f"{self.url}: {fault}", status=None) from fault
        except (OSError, asyncio.TimeoutError, http.client.HTTPException) as fault:
            raise Setback(f"no reply from {self.url}: {fault}") from fault
        is_proxys = reply.status == 502 and not reply.body
        if reply.status in PASSING_STATUSES or is_proxys:
            raise Setback(f"{self.url} answered {reply.status}: {reply.message}", reply.status)
        return reply

    async def post(self, path: str, body: Any) -> Reply:
        """Waits for the manager until it is cancelled: how long to wait is its caller's choice."""
        delay = FIRST_DELAY
        for repeats in itertools.count():
            with contextlib.suppress(Setback):
                return await self.post_once(path, body, repeats=repeats)
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(delay * 2, LONGEST_DELAY)
        raise AssertionError
