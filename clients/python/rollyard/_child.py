"""The command as a child that calls back, and that never outlives its caller."""

import fcntl
import os
import re
import selectors
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any
from weakref import WeakSet

from rollyard._command import BAD_USAGE, COMPLAINT, FAILED, environment, program
from rollyard._errors import RollyardError
from rollyard._http import logger

_WARNING = COMPLAINT + "warning: "

# A word of its own, so that a path or a quoted value is left alone.
_FLAG = re.compile(r"(?<!\S)(?:--([A-Za-z][\w-]*)|-n)(?![^\s,;:])")

# The child learns of our end when these close, so no fork, such as a data loader, may keep them.
_our_ends: WeakSet[socket.socket] = WeakSet()


def _close_our_ends() -> None:
    for end in list(_our_ends):
        end.close()


os.register_at_fork(after_in_child=_close_our_ends)


class Child(ExitStack):
    """Runs once. Leaving it stops the command, and waits until that has saved its work."""

    def __init__(self, keywords: Mapping[str, str] | None = None) -> None:
        """`keywords` has those that Python does not spell as the flag is."""
        super().__init__()
        self._keywords = keywords or {}
        self._selector = self.enter_context(selectors.PollSelector())
        self._connections: list[socket.socket] = []
        self._inherited: list[socket.socket] = []
        self._output = bytearray()
        self._line = b""
        self._complaints: list[str] = []
        self._ends_with_complaint = False

    def connect(self, function: Callable[[Any], Any]) -> str:
        """Gives the model's name under which the command reaches this function."""
        from rollyard._evaluator import EvaluatorServer

        ours, theirs = self._pair()
        self._selector.register(ours, selectors.EVENT_READ, EvaluatorServer(function, ours).answer)
        self._connections.append(ours)
        self._inherited.append(theirs)
        return f"piped:{theirs.fileno()}:{len(self._connections) - 1}"

    def start(
        self,
        arguments: Sequence[str],
        output: IO[bytes] | int,
        variables: Mapping[str, str] | None = None,
    ) -> "subprocess.Popen[bytes]":
        """Leaves the command running. Its output and messages go to `output`."""
        _, lifeline = self._pair()
        process = subprocess.Popen(
            [program(), *arguments],
            stdin=lifeline.fileno(),
            stdout=output,
            stderr=output,
            pass_fds=[end.fileno() for end in self._inherited],
            env=environment() | dict(variables or {}),
            start_new_session=True,  # So that Ctrl-C stops it only once, from here.
        )
        self.callback(self._stop, process)
        _end_on_hangup(process, lifeline)
        for end in lifeline, *self._inherited:
            end.close()
        return process

    def run(
        self,
        arguments: Sequence[str],
        *,
        results: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> bytes:
        """Gives the command's output. The functions are called on this thread.

        With `results`, rows that are errors do not fail it, so long as it wrote that file.
        """
        process = self.start(arguments, subprocess.PIPE, variables)
        self._listen(process.stdout, self._output.extend)
        self._listen(process.stderr, self._hear)
        while self._selector.get_map():
            for key, _events in self._selector.select():
                if not key.data():
                    self._selector.unregister(key.fileobj)
        status = process.wait()
        has_only_error_rows = status == FAILED and not self._ends_with_complaint
        if status and not (has_only_error_rows and results and results.exists()):
            problem = "\n".join(self._complaints) or f"rollyard ended with status {status}"
            raise (ValueError if status == BAD_USAGE else RollyardError)(problem)
        for complaint in self._complaints:
            logger.warning("%s", complaint)
        return bytes(self._output)

    def _pair(self) -> tuple[socket.socket, socket.socket]:
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        for end in ours, theirs:
            end.setblocking(True)  # Whatever socket.setdefaulttimeout says.
            self.enter_context(end)
        _our_ends.add(ours)
        return ours, theirs

    def _listen(self, pipe: IO[bytes] | None, take: Callable[[bytes], None]) -> None:
        assert pipe
        file = pipe.fileno()

        def read() -> bool:
            take(data := os.read(file, 65536))
            return bool(data)

        self._selector.register(file, selectors.EVENT_READ, read)

    def _hear(self, data: bytes) -> None:
        *lines, self._line = (self._line + data).split(b"\n")
        for line in (line.decode(errors="replace") for line in lines):
            if line.startswith(_WARNING):
                logger.warning("%s", self._with_keywords(line.removeprefix(_WARNING)))
            elif line.startswith(COMPLAINT):
                self._complaints.append(self._with_keywords(line.removeprefix(COMPLAINT)))
                self._ends_with_complaint = True
            elif line:
                logger.info("%s", line)
                self._ends_with_complaint = False

    def _with_keywords(self, message: str) -> str:
        """The command's message, with each flag as the keyword that Python has for it."""

        def keyword(flag: re.Match[str]) -> str:
            name = (flag[1] or "n").replace("-", "_")
            return f"`{self._keywords.get(name, name)}`"

        message = message.replace("unknown flag --", "unknown keyword --")
        message = message.replace(" another -o", " another --output")
        return _FLAG.sub(keyword, message)

    def _stop(self, process: "subprocess.Popen[bytes]") -> None:
        try:
            process.terminate()
            for connection in self._connections:
                connection.shutdown(socket.SHUT_RDWR)
            process.communicate()
        finally:  # After a second Ctrl-C.
            process.kill()
            process.wait()


def _end_on_hangup(process: "subprocess.Popen[bytes]", its_end: socket.socket) -> None:
    """The kernel then sends it SIGTERM when the other end closes, even if Python was killed."""
    fcntl.fcntl(its_end, fcntl.F_SETOWN, process.pid)
    fcntl.fcntl(its_end, fcntl.F_SETSIG, signal.SIGTERM)
    fcntl.fcntl(its_end, fcntl.F_SETFL, os.O_ASYNC)
