"""Calls between the examiner and the program, in both directions, as lines of JSON.

A request is ["ask", operation, operands], and its reply ["value" or "raise", changes, value]. The
program may also say ["failed", report, None]. Each goes with the states of harness_objects.py."""

from __future__ import annotations

import builtins
import json
import os
from collections.abc import Mapping
from typing import Any

from harness_clock import Stopwatch
from harness_handles import Handle, Operation
from harness_objects import Objects
from harness_values import Exchange

READ_SIZE = 1 << 16
encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
decode = json.JSONDecoder().raw_decode

BUILT_IN_TYPES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (bool, int, float, complex, str, bytes, list, tuple, set, frozenset, dict)
} | {
    name: kind
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and issubclass(kind, Exception)
}


class Broken(BaseException):
    """The other process has ended, or has sent nonsense."""


def write_all(descriptor: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        view = view[os.write(descriptor, view) :]


class Link:
    def __init__(
        self,
        descriptor: int,
        operations: Mapping[str, Operation],
        stopwatch: Stopwatch | None = None,
    ) -> None:
        """Only the program's end has a stopwatch."""
        self.stopwatch = stopwatch
        self.objects = Objects(self, is_examiner=stopwatch is None)
        self.descriptor = descriptor
        self.operations = operations
        self.unread = b""
        self.requests = 0
        self.lent: dict[int, Any] = {}
        self.borrowed: dict[int, Any] = {}
        self.borrowed_errors: dict[type, int] = {}
        self.ending = (
            ""  # The report, once it is broken. It stays, even if a test catches everything.
        )
        self.last_raised: Exception | None = None

    def broken(self) -> Broken:
        self.ending = self.ending or "X"
        return Broken()

    def send(self, message: list[Any]) -> None:
        message.append(self.objects.write_states() if self.objects.copies else None)
        try:
            write_all(self.descriptor, encode(message).encode("utf-8", "surrogatepass") + b"\n")
        except OSError:
            raise self.broken() from None

    def receive(self, expected: str | None = None) -> list[Any]:
        try:
            pieces = [self.unread]
            while b"\n" not in pieces[-1]:
                pieces.append(os.read(self.descriptor, READ_SIZE))
                if not pieces[-1]:
                    raise EOFError
            line, _, self.unread = b"".join(pieces).partition(b"\n")
            kind, first, second, states = decode(line.decode("utf-8", "surrogatepass"))[0]
            if kind == "failed" and type(first) is str and first[:1] in ("S", "E", "M", "T"):
                self.ending = first
            if self.ending or kind != (expected or kind):
                raise EOFError
            if states:
                self.objects.read_states(states)
        except Exception:
            raise self.broken() from None
        return [kind, first, second]

    def refer_to(self, value: Any) -> list[Any]:
        if type(value) is Handle:
            return ["yours", value._rollyard_number]
        if form := self.objects.refer_to(value):
            return form
        if isinstance(value, Exception):
            texts = [part if type(part) in (str, int) else repr(part) for part in value.args]
            return ["error", self.refer_to(type(value)), *texts]
        if isinstance(value, type):
            if value in BUILT_IN_TYPES.values():
                return ["type", value.__name__]
            if name := self.objects.name_of(value):
                return ["class", name]
            if value in self.borrowed_errors:
                return ["yours", self.borrowed_errors[value]]
        self.lent[id(value)] = value
        if isinstance(value, type) and issubclass(value, Exception):
            base = next(base for base in value.__bases__ if issubclass(base, Exception))
            return ["error type", id(value), value.__name__, self.refer_to(base)]
        bases = filter(None, map(self.objects.name_of, type(value).__mro__))
        return ["mine", id(value), next(bases, None)]

    def error_type(self, form: list[Any]) -> type[Exception]:
        kind = self.resolve(form[0], form[1:])
        if not (isinstance(kind, type) and issubclass(kind, Exception)):
            raise TypeError
        return kind

    def resolve(self, tag: str, parts: list[Any]) -> Any:
        if tag == "yours":
            return self.lent[parts[0]]
        if tag == "type":
            return BUILT_IN_TYPES[parts[0]]
        if tag == "class":
            return self.objects.class_called(parts[0])
        if tag in ("object", "member", "row"):
            return self.objects.resolve(tag, parts)
        if tag == "error":
            kind = self.error_type(parts[0])
            error = kind.__new__(kind)
            error.args = tuple(parts[1:])
            return error
        number = parts[0]
        if number not in self.borrowed and tag == "error type":
            self.borrowed[number] = type(parts[1], (self.error_type(parts[2]),), {})
            self.borrowed_errors[self.borrowed[number]] = number
        elif number not in self.borrowed:
            base = self.objects.class_called(parts[1]) if parts[1] else Handle
            self.borrowed[number] = Handle(self.ask, number, base)
        return self.borrowed[number]

    def time_program(self, runs: bool) -> bool:
        """Returns whether the program's own code was running."""
        if not self.stopwatch:
            return False
        ran = self.stopwatch.switch(runs)
        if self.stopwatch.has_run_out():
            self.send(["failed", "T", None])
            raise self.broken()
        return ran

    def answer(self, name: str, forms: list[Any]) -> None:
        exchange = Exchange(self)
        try:
            operation, operands = self.operations[name], exchange.read_all(forms)
            # A shared class has a name, but the examiner's own is not the program's to work on.
            if self.objects.is_examiner and id(operands[0]) not in self.lent:
                raise LookupError
        except Exception:
            raise self.broken() from None
        before = exchange.snapshot()
        self.time_program(True)
        try:
            kind, value = "value", operation(*operands)
        except Exception as error:
            kind, value = "raise", error.with_traceback(None)
        self.time_program(False)
        self.send([kind, exchange.write_changes(before), exchange.write(value)])

    def serve(self) -> list[Any]:
        """Answers requests, until a message is something else."""
        while (message := self.receive())[0] == "ask":
            self.answer(message[1], message[2])
        return message

    def ask(self, name: str, *operands: Any) -> Any:
        was_running = self.time_program(False)
        exchange = Exchange(self)
        self.requests += 1
        self.send(["ask", name, exchange.write_all(operands)])
        kind, changes, form = self.serve()
        try:
            exchange.read_changes(changes)
            value = exchange.read(form)
        except Exception:
            raise self.broken() from None
        self.time_program(was_running)
        if kind == "value":
            return value
        if not isinstance(value, Exception):
            raise self.broken()

        # It would quietly end a test's loop over map(candidate, ...) before its first check.
        if isinstance(value, StopIteration) and name != "next":
            value = RuntimeError(type(value).__name__)
        self.last_raised = value
        raise value
