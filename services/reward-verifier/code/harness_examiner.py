"""Runs one assert-style test, in a process that the program cannot reach. It trusts the test and
the prompt, and nothing that comes over the link."""

from __future__ import annotations

import builtins
import importlib
import re
import sys
from types import CodeType, ModuleType
from typing import Any

from harness_definitions import CannotRun, refuse_idle_asserts, run_definitions
from harness_handles import OPERATIONS, Handle, Operation
from harness_link import Broken, Link
from harness_solution import USUAL_NAMES, compile_first, names_in, run_prompt, usual_value

TEST_FILE = "test"
FIRST_NAME = re.compile(r"\w*")
ASSERTED_CALL = re.compile(r"assert[\s(]+(?:not\s+)?(\w+)\s*\(")
DEFINITION = re.compile(r"^(?:def|class) +(\w+)", re.MULTILINE)
MODULE_ALIASES = {"np": "numpy", "pd": "pandas"}


def guarded(operation: Operation) -> Operation:
    """Other attributes lead to frames and globals, and so to the expected answers."""

    def run(target: Any, name: str, *rest: Any) -> Any:
        kind = target if isinstance(target, type) else type(target)
        if type(name) is not str or name[:1] == "_" or kind.__module__ != "__main__":
            raise AttributeError(name)
        return operation(target, name, *rest)

    return run


ALLOWED = OPERATIONS | {name: guarded(OPERATIONS[name]) for name in ("getattr", "setattr")}


class Names(dict):  # type: ignore[type-arg]
    """A test's builtins, so it is asked for each name that the test has not defined."""

    def __init__(self, task: dict[str, Any], under_test: str, link: Link) -> None:
        super().__init__(__import__=builtins.__import__)
        self.task = task
        self.under_test = under_test
        self.link = link
        self.prompt_names: dict[str, Any] | None = None
        self.has_used_program = False
        self.mere_lookups = (
            0  # Of functions and classes, which shows nothing until they are called.
        )

    def __missing__(self, name: str) -> Any:
        value = self[name] = self.find(name)
        return value

    def find(self, name: str) -> Any:
        if name != self.under_test:
            if hasattr(builtins, name):
                return getattr(builtins, name)
            if name in self.of_prompt():
                return self.of_prompt()[name]
            if module := self.module_called(name):
                return module
        try:
            return self.of_program(name)
        except NameError:
            if name != self.under_test and name in USUAL_NAMES:
                return usual_value(name)
            raise

    def of_program(self, name: str) -> Any:
        self.has_used_program = True
        value = self.link.ask("name", name, name == self.under_test)
        self.mere_lookups += type(value) is Handle
        return value

    def of_prompt(self) -> dict[str, Any]:
        if self.prompt_names is None:
            self.prompt_names = {"__name__": "__main__", "__builtins__": self}
            run_prompt(self.task["prompt"], self.prompt_names)
            for unfinished in (self.under_test, *DEFINITION.findall(self.task["prompt"])[-1:]):
                self.prompt_names.pop(unfinished, None)
        return self.prompt_names

    def module_called(self, name: str) -> ModuleType | None:
        """Some tests count on the program to import math, which it could then replace."""
        if not any(f"{name}." in text for text in (self.task["setup"], self.task["test"])):
            return None
        try:
            return importlib.import_module(MODULE_ALIASES.get(name, name))
        except ImportError:
            return None

    def as_module(self) -> ModuleType:
        """For `from solution import name`."""

        def attribute(name: str) -> Any:
            if name[:2] == "__":
                raise AttributeError(name)
            return self.of_program(name)

        module = ModuleType("solution")
        vars(module).update(__getattr__=attribute, __all__=[])
        return module


def name_under_test(task: dict[str, Any], test: CodeType) -> str:
    """Without an entry point, a test that uses only builtins must mean one of them."""
    if (
        not task["name"]
        and not task["setup"]
        and all(map(vars(builtins).__contains__, names_in(test)))
    ):
        call = ASSERTED_CALL.search(task["test"])
        return call[1] if call else ""
    first = FIRST_NAME.match(task["name"])
    return first[0] if first else ""


def line_of(error: BaseException) -> str:
    line, frames = "", error.__traceback__
    while frames:
        if frames.tb_frame.f_code.co_filename == TEST_FILE:
            line = f"at line {frames.tb_lineno}"
        frames = frames.tb_next
    return line


def report_failure(error: BaseException, names: Names) -> str:
    if isinstance(error, MemoryError):
        return "M"
    if isinstance(error, CannotRun):
        return f"Bcannot be run: {error}"
    if not names.has_used_program:
        return f"Bfails before it uses the program: {type(error).__name__}: {error}"
    if error is names.link.last_raised:
        return f"E{type(error).__name__}"
    return f"W{line_of(error)}"


def run_test(task: dict[str, Any], setup: CodeType, test: CodeType, link: Link) -> str:
    names = Names(task, name_under_test(task, test), link)
    module = sys.modules["__main__"] = ModuleType("__main__")
    sys.modules["solution"] = names.as_module()
    sys.argv = [TEST_FILE]
    vars(module)["__builtins__"] = names
    try:
        exec(setup, vars(module))
        exec(test, vars(module))
        run_definitions(task["test"], test, task["name"], module)
    except SystemExit as request:  # The test's own, as in unittest.main().
        if request.code:
            return report_failure(request, names)
    except BaseException as error:
        return report_failure(error, names)
    return "P" if link.requests > names.mere_lookups else "Bnever uses the program"


def examine(task: dict[str, Any], descriptor: int) -> str:
    """The report, as trial.c reads it."""
    try:
        setup = compile_first([task["setup"]], "setup")
        test = compile_first([task["test"]], TEST_FILE)
        compile_first([task["name"]], "entry_point")
        for number, other in enumerate(task["later_tests"], 2):
            refuse_idle_asserts(other, compile_first([other], f"test {number}"), task["name"])
        refuse_idle_asserts(task["test"], test, task["name"])
    except CannotRun as error:
        return f"Bcannot be run: {error}"
    except SyntaxError as error:
        return f"Bdoes not compile: {error}"
    link = Link(descriptor, ALLOWED)
    try:
        kind, failure, _ = link.receive()
    except Broken:
        return "X"
    if kind != "ready":
        return failure if type(failure) is str and failure[:1] in ("S", "E", "M") else "X"
    report = run_test(task, setup, test, link)
    return "X" if link.is_broken else report
