"""HTTP for the client: kept connections, retries, and requests that another thread can abort."""

import contextlib
import http.client
import json
import logging
import os
import random
import socket
import ssl
import threading
import time
import urllib.parse
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from rollyard._environment import read_text, variable
from rollyard._errors import RollyardError, ServiceError
from rollyard._tls import SecureConnection, Tls

T = TypeVar("T")

# Says why a service will not come back, if that is known.
LastingCause = Callable[[], str | None]

logger = logging.getLogger("rollyard")

PASSING_STATUSES = (429, 502, 503, 504)
CONNECTION_FAULTS = (OSError, http.client.HTTPException)
LONGEST_CONNECT = 10.0
FIRST_DELAY = 0.05
LONGEST_DELAY = 5.0
MOST_IDLE_CONNECTIONS = 64
PIECE_SIZE = 256 * 1024

# A host that vanishes closes nothing, and a request may wait long. So it is probed, and given 30 s.
KEEPALIVE = (
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    (socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, 5),
    (socket.IPPROTO_TCP, socket.TCP_KEEPCNT, 5),
)


class Abort:
    """Ends, from another thread, the requests that are made while it is `current_abort`."""

    def __init__(self) -> None:
        self._happened = threading.Event()
        self._lock = threading.Lock()
        self._socket: socket.socket | None = None

    def set(self) -> None:
        with self._lock:
            self._happened.set()
            if self._socket:
                with contextlib.suppress(OSError):
                    # SSLSocket's own first turns TLS off, under a thread that may be sending.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def sleep(self, seconds: float) -> None:
        if self._happened.wait(seconds):
            raise RollyardError("the request was cancelled")

    @contextlib.contextmanager
    def watching(self, connected: socket.socket) -> Iterator[None]:
        with self._lock:
            self.sleep(0)
            self._socket = connected
        try:
            yield
        finally:
            with self._lock:
                self._socket = None
        self.sleep(0)


current_abort: ContextVar[Abort | None] = ContextVar("rollyard_abort", default=None)


class Setback(Exception):
    """A failure that may pass. Its status is None if there was no reply."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class Retries:
    """The back-off for one request. Patience counts from its first failure."""

    def __init__(self, patience: float, lasting_cause: LastingCause | None = None) -> None:
        self._patience = patience
        self._lasting_cause = lasting_cause
        self._deadline: float | None = None
        self._delay = FIRST_DELAY

    def wait_out(self, setback: Setback) -> None:
        abort = current_abort.get() or Abort()
        abort.sleep(0)
        if self._lasting_cause and (cause := self._lasting_cause()):
            raise ServiceError(cause, status=None) from None
        is_first = self._deadline is None
        if self._deadline is None:
            self._deadline = time.monotonic() + self._patience
        left = self._deadline - time.monotonic()
        if left <= 0:
            tried = f" (tried for {self._patience:g} s)" if self._patience else ""
            raise ServiceError(f"{setback}{tried}", status=setback.status) from setback.__cause__
        if is_first:
            logger.warning("%s; trying again for up to %g s", setback, self._patience)
        # The jitter keeps a trainer's workers from coming back together.
        abort.sleep(min(left, setback.retry_after + self._delay * random.uniform(0.5, 1)))
        self._delay = min(self._delay * 2, LONGEST_DELAY)


def _token_of_environment() -> str:
    token, path = variable("TOKEN"), variable("TOKEN_FILE")
    if token or not path:
        return token or ""
    try:
        return read_text(Path(path))
    except (OSError, UnicodeError) as fault:
        raise ValueError(f"cannot read ROLLYARD_TOKEN_FILE ({path}): {fault}") from fault


class Transport:
    """It holds no lock, so a fork cannot catch one held. A copy starts without connections."""

    def __init__(self, url: str, token: str | None, timeout: float, patience: float) -> None:
        self._tls = Tls.of_environment()
        url = url if "://" in url else f"{self._tls.default_scheme()}://{url}"
        parts = urllib.parse.urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
            raise ValueError("the URL must be like http://HOST:PORT, without a query")
        if not timeout > 0 or not patience >= 0:
            raise ValueError("timeout must be above 0, and patience at least 0")
        token = token or urllib.parse.unquote(parts.password or "")
        self.token = (token or _token_of_environment()).strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token must be printable ASCII")
        self._is_secure = parts.scheme == "https"
        self._address = parts.hostname, parts.port or (443 if self._is_secure else 80)
        self._prefix = parts.path.rstrip("/").removesuffix("/v1")
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{self._prefix}"
        self.timeout = timeout
        self.patience = patience
        self.lasting_cause: LastingCause | None = None
        self._idle: deque[tuple[int, http.client.HTTPConnection]] = deque()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_idle": deque(), "lasting_cause": None}

    def __del__(self) -> None:
        # At the interpreter's exit the module's globals may be gone, so this uses none.
        for _, connection in getattr(self, "_idle", ()):
            connection.close()

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def _take_idle(self) -> http.client.HTTPConnection | None:
        with contextlib.suppress(IndexError):
            while True:
                owner, connection = self._idle.pop()
                if owner == os.getpid():
                    return connection
                connection.close()  # Only this process's copy; the parent's stays open.
        return None

    def _connect(self) -> http.client.HTTPConnection:
        timeout = min(self.timeout, LONGEST_CONNECT)
        connection = (
            SecureConnection(*self._address, timeout, self._tls)
            if self._is_secure
            else http.client.HTTPConnection(*self._address, timeout)
        )
        try:
            connection.connect()
        except OSError:
            connection.close()
            raise
        connection.sock.settimeout(self.timeout)
        for option in KEEPALIVE:
            connection.sock.setsockopt(*option)
        return connection

    def _send(
        self, connection: http.client.HTTPConnection, method: str, path: str, body: bytes | None
    ) -> http.client.HTTPResponse:
        headers = {"Content-Type": "application/json"} if body else {}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        # A service that refuses a large body may answer and hang up before it is all sent.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
            connection.request(method, self._prefix + path, body, headers)
        return connection.getresponse()

    @contextlib.contextmanager
    def _exchange(
        self, method: str, path: str, body: bytes | None
    ) -> Iterator[http.client.HTTPResponse]:
        """The connection is kept if the caller reads the whole reply."""
        abort = current_abort.get() or Abort()
        while True:
            kept = self._take_idle()
            connection = kept or self._connect()
            with contextlib.ExitStack() as unless_kept:
                unless_kept.callback(connection.close)
                with abort.watching(connection.sock):
                    try:
                        response = self._send(connection, method, path, body)
                    except (ConnectionError, ssl.SSLEOFError):
                        if kept:  # The service closed it while it was idle.
                            continue
                        raise
                    with response:
                        yield response
                        is_reusable = response.isclosed() and not response.will_close
                if is_reusable and len(self._idle) < MOST_IDLE_CONNECTIONS:
                    unless_kept.pop_all()
                    self._idle.append((os.getpid(), connection))
                return

    def _refusal(self, response: http.client.HTTPResponse) -> Exception:
        text = response.read(PIECE_SIZE)
        try:
            reason = str(json.loads(text)["error"]["message"])
        except (ValueError, LookupError, TypeError):
            reason = response.reason
        else:
            if response.status == 400:
                return ValueError(reason)
        message = f"{self.url} answered {response.status}: {reason}"
        if response.status == 401:
            message += "; give token= or set ROLLYARD_TOKEN"
        if response.status not in PASSING_STATUSES:
            return ServiceError(message, status=response.status)
        seconds = response.getheader("Retry-After", "")
        return Setback(message, response.status, float(seconds) if seconds.isdecimal() else 0)

    def _pieces(self, method: str, path: str, body: bytes | None) -> Generator[bytes, None, None]:
        try:
            with self._exchange(method, path, body) as response:
                if response.status not in (200, 204):
                    raise self._refusal(response)
                # Unlike readline, read1 notices a chunked reply that was cut off.
                while piece := response.read1(PIECE_SIZE):
                    yield piece
                if response.length:
                    raise http.client.IncompleteRead(b"", response.length)
                response.read()
        except ssl.SSLCertVerificationError as fault:
            advice = "see ROLLYARD_TLS_CA and ROLLYARD_TLS_NAME"
            raise ServiceError(f"{self.url}: {fault}; {advice}", status=None) from fault
        except CONNECTION_FAULTS as fault:
            raise Setback(f"no reply from {self.url}: {fault}") from fault

    def _parse(self, text: bytes | bytearray) -> dict[str, Any]:
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(text), dict):
                return value
        raise ServiceError(f"{self.url} is not Rollyard: it sent {bytes(text[:60])!r}", status=200)

    def call_once(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        return self._parse(b"".join(self._pieces(method, path, body)))

    def post_for_optional(self, path: str) -> dict[str, Any] | None:
        """None for a reply without content."""
        text = self.retry(lambda: b"".join(self._pieces("POST", path, b"{}")))
        return self._parse(text) if text else None

    def call(self, method: str, path: str, body: bytes | None = None) -> dict[str, Any]:
        """The request must be safe to repeat."""
        return self.retry(lambda: self.call_once(method, path, body))

    def retries(self) -> Retries:
        return Retries(self.patience, self.lasting_cause)

    def retry(self, attempt: Callable[[], T]) -> T:
        retries = self.retries()
        while True:
            try:
                return attempt()
            except Setback as setback:
                retries.wait_out(setback)

    def lines_once(self, path: str) -> Generator[dict[str, Any], None, None]:
        """The lines of a reply as they come. Only the caller knows how to go on after a Setback."""
        unfinished = bytearray()
        with contextlib.closing(self._pieces("GET", path, None)) as pieces:
            for piece in pieces:
                unfinished += piece
                if b"\n" in piece:
                    *lines, unfinished = unfinished.split(b"\n")
                    yield from map(self._parse, lines)
        if unfinished:
            raise Setback(f"the reply from {self.url} ends within a line")
