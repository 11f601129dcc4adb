"""A manager as a child process, for a trainer that has no other."""

import contextlib
import json
import os
import secrets
import time
from collections.abc import Mapping
from pathlib import Path

from rollyard._child import Child
from rollyard._client import Client
from rollyard._command import COMPLAINT
from rollyard._errors import RollyardError

LOG_FILE = "manager.log"
POLL_SECONDS = 0.02
SHOWN_LINES = 3

# The manager of a script that was just killed may still be saving its work.
BUSY_COMPLAINT = "is using"
LONGEST_BUSY = 30.0
LONGEST_UNREADY = 30.0


class PrivateManager(contextlib.ExitStack):
    """It keeps its state in `directory`, listens on loopback, and never outlives this process.

    Agents learn its address, so one that serves them has a `token` that is in no variable of this
    process. With that they could read the golds, and give themselves rewards.
    """

    def __init__(
        self,
        directory: Path,
        *,
        has_agents: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self.token = secrets.token_hex(32) if has_agents else None
        self._variables = dict(variables or {})
        if self.token:
            self._variables |= {"ROLLYARD_TOKEN": self.token, "ROLLYARD_TOKEN_FILE": ""}
        self._log = directory.absolute() / LOG_FILE
        directory.mkdir(parents=True, exist_ok=True)
        deadline = time.monotonic() + LONGEST_BUSY
        while True:
            try:
                self.url = self._start(directory.absolute())
                break
            except RollyardError as error:
                if BUSY_COMPLAINT not in str(error) or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
        if has_agents:
            self._wait_for_verifier()

    def watch_for(self, client: Client, *, keeps_log: bool = True) -> None:
        """Once this manager has ended, the client's calls say so, and do not wait for it."""
        parent = os.getpid()

        def cause() -> str | None:
            if os.getpid() != parent or (status := self._process.poll()) is None:
                return None
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            if keeps_log or not self._log.exists():
                return f"the private manager {how}; its log is {self._log}"
            last = _lines_from(self._log, 0)[-SHOWN_LINES:]
            return "\n".join([f"the private manager {how}; its log ends with:", *last])

        client._transport.lasting_cause = cause

    def _wait_for_verifier(self) -> None:
        """Until it has registered, a job with a tool that it cannot run would be accepted."""
        deadline = time.monotonic() + LONGEST_UNREADY
        with Client(self.url, token=self.token) as client:
            while not client.ready() and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)

    def _start(self, directory: Path) -> str:
        flags = ["--http=127.0.0.1:0", "--drain-timeout=1s", "--log-format=json"]
        with contextlib.ExitStack() as starting, (directory / LOG_FILE).open("ab") as log:
            child = starting.enter_context(Child())
            start = log.tell()
            arguments = ["serve", f"--data={directory}", "--log-level=info", *flags]
            process = self._process = child.start(arguments, log, self._variables)
            while True:
                has_ended = process.poll() is not None
                lines = _lines_from(directory / LOG_FILE, start)
                if has_ended:
                    said = [line for line in lines if line.startswith(COMPLAINT)]
                    cause = said[-1].removeprefix(COMPLAINT) if said else f"see {log.name}"
                    raise RollyardError(f"the manager did not start: {cause}")
                for event in (json.loads(line) for line in lines if line.startswith("{")):
                    if event["message"] == "listening":
                        self.push(starting.pop_all())
                        return str(event["url"])
                time.sleep(POLL_SECONDS)


def _lines_from(path: Path, start: int) -> list[str]:
    """Only those that are whole."""
    with path.open("rb") as file:
        file.seek(start)
        return file.read().decode(errors="replace").split("\n")[:-1]
