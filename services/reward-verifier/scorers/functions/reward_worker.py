"""A worker process for users' reward functions. protocol.h describes the messages."""

# ruff: noqa: E402
from __future__ import annotations

import sys

# The working directory must not hide the standard library.
sys.path[:] = [folder for folder in sys.path if folder]

import gc
import importlib.machinery
import importlib.util
import inspect
import json
import math
import os
import signal
import socket
import traceback
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

SOCKET = 3
ARGUMENTS = ("data_source", "solution_str", "ground_truth", "extra_info")
# Only for parameters of these names: **kwargs are often passed on to one of verl's functions.
OPTIONAL_ARGUMENTS = ("prompt", "tool_calls")
LONGEST_FAILURE = 400
LARGEST_REPLY = 1 << 20
DEEPEST_EXTRA = 32
MOST_TRACEBACKS = 20


class Misuse(Exception):
    """The function's signature or result is not what a reward function has."""


def import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise Misuse(f"there is no file {path}")
    found = importlib.machinery.PathFinder.find_spec(path.stem)
    is_taken = path.stem in sys.builtin_module_names or "." in path.stem
    if found and found.origin == str(path) and not is_taken:
        return importlib.import_module(path.stem)
    name = "reward_" + path.name.replace(".", "_")
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec = importlib.util.spec_from_loader(name, loader)
        assert spec
        sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(sys.modules[name])
    return sys.modules[name]


def arguments_taken(function: Callable[..., object]) -> tuple[str, ...]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # Compiled functions may have none.
        return ARGUMENTS
    takes_all = any(each.kind == each.VAR_KEYWORD for each in signature.parameters.values())
    taken = tuple(name for name in ARGUMENTS if takes_all or name in signature.parameters)
    unbound = signature.parameters.keys() - getattr(function, "keywords", ())  # As by partial.
    taken += tuple(name for name in OPTIONAL_ARGUMENTS if name in unbound)
    try:
        signature.bind(**dict.fromkeys(taken))
    except TypeError as error:
        offered = ", ".join(ARGUMENTS + OPTIONAL_ARGUMENTS)
        raise Misuse(f"{error}; it is given {offered}, by keyword") from None
    if "solution_str" not in taken and "tool_calls" not in taken:
        raise Misuse("it has no parameter solution_str, so it would not see the response")
    return taken


def plain(value: Any, depth: int = 0) -> object:
    """The nearest thing that JSON can hold."""
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if depth == DEEPEST_EXTRA:
        raise Misuse(f"its extras are nested more than {DEEPEST_EXTRA} deep")
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [plain(item, depth + 1) for item in value]
    if hasattr(value, "tolist") and type(listed := value.tolist()) is not type(value):
        return plain(listed, depth + 1)
    return str(value)


def number(score: Any) -> float:
    value = score.tolist() if hasattr(score, "tolist") else score
    while value is not score and isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not hasattr(value, "__float__") or isinstance(value, complex):
        what = "None" if score is None else f"a {type(score).__name__}"
        raise Misuse(f"its score is {what}, not a number")
    if not math.isfinite(value):
        raise Misuse(f"its score is {float(value)}, not a finite number")
    return float(value)


def reply_to(result: object) -> dict[str, object]:
    if not isinstance(result, Mapping):
        return {"score": number(result)}
    extras = dict(result)
    key = "score" if "score" in extras else "reward"
    if key not in extras:
        raise Misuse(f'it returned a dict without "score": its keys are {list(extras)}')
    score = number(extras.pop(key))
    return {"score": score, "extras": plain(extras)} if extras else {"score": score}


class Worker:
    def __init__(self) -> None:
        self.directory = Path.cwd()
        self.functions: dict[int, tuple[Callable[..., object], tuple[str, ...]]] = {}
        self.loop: Any = None
        self.shown: set[object] = set()

    def load(self, index: int, file: str, name: str) -> dict[str, object]:
        if not file.startswith("pkg://"):
            path = self.directory / Path(file.removeprefix("file://")).expanduser()

            # Last, since reward files have names such as math.py and math_verify.py.
            folders = [str(path.parent), str(self.directory)]
            sys.path.extend(folder for folder in folders if folder not in sys.path)
            module = import_file(path)
        else:
            sys.path.append(str(self.directory))
            module = importlib.import_module(file.removeprefix("pkg://").replace("/", "."))
        function = getattr(module, name, None)
        if not callable(function):
            raise Misuse(f"{file} has no function {name}")
        self.functions[index] = function, arguments_taken(function)
        gc.freeze()  # What the imports made will stay, so collections need not look at it.
        return {"score": 0}

    def call(self, index: int, *values: object) -> dict[str, object]:
        function, taken = self.functions[index]
        given = dict(zip(ARGUMENTS + OPTIONAL_ARGUMENTS, values))
        if "tool_calls" in taken and isinstance(calls := given["tool_calls"], str):
            given["tool_calls"] = json.loads(calls or "[]")  # As a CSV cell holds them.
        try:
            result = function(**{name: given[name] for name in taken})
            if inspect.isawaitable(result):
                result = self.wait_for(result)
        finally:
            signal.alarm(0)  # One that was left set would ring in another row.
        return reply_to(result)

    def wait_for(self, result: Awaitable[object]) -> object:
        """One loop serves every call, as clients that a function keeps are bound to it."""
        if not self.loop:
            import asyncio

            self.loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self.loop)
        return self.loop.run_until_complete(result)

    def show_once(self, error: BaseException) -> None:
        place = type(error), *(line for _, line in traceback.walk_tb(error.__traceback__))
        if place not in self.shown and len(self.shown) < MOST_TRACEBACKS:
            self.shown.add(place)
            print(traceback.format_exc(), end="", file=sys.stderr)

    def answer(self, request: bytes) -> bytes:
        try:
            verb, *arguments = json.loads(request)
            reply = json.dumps((self.load if verb == "load" else self.call)(*arguments))
            if len(reply) > LARGEST_REPLY:
                raise Misuse("its extras are larger than the limit of 1 MiB")
            return reply.encode()
        except Misuse as error:
            failure = str(error)
        except BaseException as error:
            self.show_once(error)
            failure = last_line(error)
        return json.dumps({"failure": " ".join(failure[:LONGEST_FAILURE].split())}).encode()


def last_line(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error}"
    return traceback.format_exception_only(type(error), error)[0]


def main() -> None:
    # Were a function's own children to hold the socket, a crash would look like a hang.
    service = socket.socket(fileno=SOCKET)
    service.set_inheritable(False)
    os.register_at_fork(after_in_child=service.close)
    worker = Worker()

    def receive(size: int) -> bytes:
        data = b""
        while len(data) < size:
            data += service.recv(size - len(data), socket.MSG_WAITALL) or sys.exit()
        return data

    while True:
        reply = worker.answer(receive(int.from_bytes(receive(4), "little")))
        if service.fileno() < 0:
            os._exit(0)
        service.sendall(len(reply).to_bytes(4, "little") + reply)


if __name__ == "__main__":
    main()
