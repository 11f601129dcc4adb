"""Real services on loopback, for tests and benchmarks."""

import contextlib
import http.client
import json
import os
import random
import signal
import socket
import ssl
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).parents[2]
ROLLYARD = ROOT / os.environ.get("ROLLYARD", "bin/rollyard")

# The sanitizers' usual exit status, 1, is also the status for an error row.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("ROLLYARD_", "CUDA_"))
} | {f"{sanitizer}_OPTIONS": "exitcode=66" for sanitizer in ("ASAN", "UBSAN", "TSAN")}

# Nothing is kept in the user's home. A service that is given --data keeps its state there.
ENVIRONMENT["ROLLYARD_TEMPORARY"] = "true"

ENVIRONMENT["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/support/leaks.supp:print_suppressions=0"

# ThreadSanitizer cannot see the atomic reference counts in Debian's build of nng.
ENVIRONMENT["TSAN_OPTIONS"] += ":ignore_noninstrumented_modules=1"

T = TypeVar("T")


def eventually(look: Callable[[], T | None], seconds: float = 60) -> T:
    """The first true value. The limit only ends a test that has failed; it measures nothing."""
    deadline = time.monotonic() + seconds
    while not (value := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_ports() -> int:
    """The first of two. They lie below the ports that the kernel hands out to clients."""
    while True:
        port = random.SystemRandom().randrange(12000, 30000)
        with contextlib.suppress(OSError), socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", port))
            second.bind(("127.0.0.1", port + 1))
            return port


def prepare_for_ray(scratch: Path) -> None:
    """Ray listens on every interface, and runs whatever it is sent."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("Ray is started only in a network namespace; use the make target.")
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "HOME": str(scratch)}  # It writes a token there.


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def message(self) -> str:
        return str(self.json["error"]["message"])


def tls_context(variables: Mapping[str, str]) -> ssl.SSLContext:
    """A client with these ROLLYARD_TLS_* variables."""
    context = ssl.create_default_context(cafile=variables["ROLLYARD_TLS_CA"])
    if "ROLLYARD_TLS_CERT" in variables:
        context.load_cert_chain(variables["ROLLYARD_TLS_CERT"], variables["ROLLYARD_TLS_KEY"])
    return context


class Endpoint:
    def __init__(
        self, url: str, token: str | None = None, tls: Mapping[str, str] | None = None
    ) -> None:
        self.url = url
        self.token = token
        self.tls = tls or {}

    def connect(self) -> http.client.HTTPConnection:
        scheme, _, address = self.url.partition("://")
        if scheme == "https":
            return http.client.HTTPSConnection(address, timeout=120, context=tls_context(self.tls))
        return http.client.HTTPConnection(address, timeout=120)

    def request(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | dict[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Reply:
        credential = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, content, credential | dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())

    def stream(self, lines: bytes | Iterable[bytes], query: str = "") -> Reply:
        return self.request(
            "POST", f"/v1/score{query}", lines, {"Content-Type": "application/x-ndjson"}
        )

    def health(self) -> Any:
        return self.request("GET", "/health").json

    def members(self) -> dict[str, Any]:
        return {member["id"]: member for member in self.health()["services"]}

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        samples = [
            line.split() for line in self.request("GET", "/metrics").body.decode().splitlines()
        ]
        values = [
            float(sample[1]) for sample in samples if sample[0].split("{")[0] == f"rollyard_{name}"
        ]
        assert values, f"there is no metric {name}"
        return sum(values)


class ChildServer(Endpoint):
    """A server whose process we started."""

    process: "subprocess.Popen[Any]"

    def freeze(self) -> None:
        """Returns once every thread has stopped. They run on for a while after the signal."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Service(ChildServer):
    def __init__(self, command: Sequence[str], log: Path, environment: Mapping[str, str]) -> None:
        super().__init__("", environment.get("ROLLYARD_TOKEN"), environment)
        self.log = log
        self.must_end_cleanly = True
        with log.open("wb") as output:
            self.process = subprocess.Popen(command, stderr=output, env=environment)

    def events(self, message: str) -> list[dict[str, Any]]:
        lines = self.log.read_text().split("\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith("{")]
        return [event for event in events if event["message"] == message]

    def await_listening(self) -> None:
        eventually(lambda: self.events("listening") or self.process.poll() is not None)
        assert self.events("listening"), self.log.read_text()
        self.url = self.events("listening")[0]["url"]

    def kill(self) -> None:
        self.must_end_cleanly = False
        super().kill()

    def await_failure(self) -> str:
        self.must_end_cleanly = False
        assert self.process.wait(60) == 1, self.log.read_text()
        return self.log.read_text().splitlines()[-1]

    def stop(self) -> None:
        self.thaw()
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log.read_text()


class Cluster:
    """Every service that it started must end cleanly when it is closed."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.port = free_ports()
        self.environment: dict[str, str] = {}
        self.services: list[Service] = []

    def launch(
        self, command: Sequence[object], environment: Mapping[str, str] | None = None
    ) -> Service:
        log = self.directory / f"service-{len(self.services)}.log"
        variables = ENVIRONMENT | self.environment | dict(environment or {})
        service = Service([str(word) for word in command], log, variables)
        self.services.append(service)
        service.await_listening()
        return service

    def start(
        self, kind: str, *flags: object, environment: Mapping[str, str] | None = None
    ) -> Service:
        scheduler = f"tcp://127.0.0.1:{self.port}"
        listen = scheduler if kind == "scheduler" else "tcp://127.0.0.1:0"
        program = [ROLLYARD, "serve"] if kind == "serve" else [f"{ROLLYARD}-{kind}"]
        addresses = ["--http=127.0.0.1:0", f"--listen={listen}", f"--scheduler={scheduler}"]
        return self.launch([*program, *addresses, *flags], environment)

    def start_scoring(self, verifiers: int, *flags: object) -> tuple[Service, list[Service]]:
        """A scheduler, a manager with these flags, and verifiers v0, v1, ... that pull from it."""
        self.start("scheduler", "--id=s")
        manager = self.start("rollout-manager", "--id=m", *flags)
        pool = [self.start("reward-verifier", f"--id=v{number}") for number in range(verifiers)]
        eventually(
            lambda: (
                manager.metric("verifiers") == verifiers and len(manager.members()) == verifiers + 2
            )
        )
        return manager, pool

    def close(self) -> None:
        running = [service for service in self.services if service.must_end_cleanly]
        try:
            for service in running:
                service.thaw()
                if not service.events("draining"):
                    service.process.terminate()
            for service in running:
                assert service.process.wait(60) == 0, service.log.read_text()
        finally:
            for service in self.services:
                service.kill()
        for service in self.services:
            assert "Sanitizer" not in service.log.read_text(), service.log.read_text()
