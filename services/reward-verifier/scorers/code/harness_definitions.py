"""What a test defines and leaves to its runner: check(candidate), test_ functions, Test classes and
unittest's cases. An assert that nothing would run must never count as passed."""

from __future__ import annotations

import ast
import io
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, CoroutineType, FunctionType, GeneratorType, ModuleType
from typing import Any

IS_FUNCTION = 1  # CO_OPTIMIZED, which a class's body lacks.
WAYS_TO_FAIL = r"assert|raise|(exit|quit|fail)\w*\("


class CannotRun(Exception):
    """The test is at fault, whatever the program does."""


def definitions(test: CodeType) -> Iterator[CodeType]:
    for code in test.co_consts:
        if isinstance(code, CodeType) and code.co_name.isidentifier() and code.co_name[:2] != "__":
            yield code


def is_for_the_runner(code: CodeType, entry_point: str) -> bool:
    if not code.co_flags & IS_FUNCTION:
        return code.co_name.startswith("Test")
    is_check = code.co_name == "check" and code.co_argcount == 1 and bool(entry_point)
    return is_check or code.co_name.startswith("test")


def refuse_idle_asserts(source: str, test: CodeType, entry_point: str) -> None:
    others = {
        each.co_name for each in definitions(test) if not is_for_the_runner(each, entry_point)
    }
    if not others:
        return

    def is_assert(node: ast.AST) -> bool:
        return isinstance(node, ast.Assert) or getattr(node, "attr", "").startswith("assert")

    tree = ast.parse(source)
    others -= {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    for node in tree.body:
        name = getattr(node, "name", "")
        is_case = any("TestCase" in ast.dump(base) for base in getattr(node, "bases", ()))
        arguments = getattr(getattr(node, "args", None), "args", ())
        if name == "check" and name in others:
            raise CannotRun("nothing calls check; is entry_point missing?")
        # One that takes arguments is a helper, which other tests of the set may need.
        if name in others and not (is_case or arguments) and any(map(is_assert, ast.walk(node))):
            raise CannotRun(f"nothing runs the asserts in {name}")


def refuse_tests_that_cannot_fail(helpers: str, tests: list[str]) -> None:
    """One that only calls the program, to see that it ends, may stand beside real ones."""
    idle = [test for test in tests if not re.search(WAYS_TO_FAIL, f"{helpers}\n{test}")]
    for test in idle:
        if any(isinstance(node, ast.Compare) for node in ast.walk(ast.parse(test))):
            raise CannotRun("it compares, and asserts nothing")
    if len(idle) == len(tests):
        raise CannotRun("it asserts nothing")


def watch_for_caught_failures(source: str) -> Callable[[], bool]:
    """A test's own unittest runner, or its thread, catches a failure and only prints it. The
    result tells whether that has happened."""
    results: list[Any] = []
    raised: list[Any] = []
    if "unittest" in source:
        import unittest

        start = unittest.TestResult.__init__

        def start_watched(result: Any, *arguments: Any, **keywords: Any) -> None:
            results.append(result)
            start(result, *arguments, **keywords)

        unittest.TestResult.__init__ = start_watched  # type: ignore[assignment, method-assign]
    if "threading" in source:
        import threading

        threading.excepthook = raised.append
    return lambda: bool(raised) or not all(result.wasSuccessful() for result in results)


def call(function: Any) -> None:
    result = function()
    if isinstance(result, CoroutineType):
        import asyncio

        asyncio.run(result)
    elif isinstance(result, GeneratorType) and any(each is not None for each in result):
        raise CannotRun("nothing runs what a test function yields")


def needs_arguments(function: Any, given: int = 0) -> bool:
    return (
        isinstance(function, FunctionType)
        and function.__code__.co_argcount - len(function.__defaults__ or ()) > given
    )


def run_class(kind: type) -> None:
    """As pytest does: each method on a new instance."""
    if hasattr(kind, "setup_class"):
        kind.setup_class(*[kind] * needs_arguments(kind.setup_class))
    for name in (name for name in dir(kind) if name.startswith("test")):
        if needs_arguments(getattr(kind, name), given=1):
            raise CannotRun(f"nothing gives {name} its arguments")
        if not callable(getattr(kind, name)):
            continue
        instance = kind()
        method = getattr(instance, name)
        if hasattr(kind, "setup_method"):
            kind.setup_method(instance, *[method] * needs_arguments(kind.setup_method, given=1))
        call(method)


def run_test_cases(module: ModuleType) -> None:
    unittest = sys.modules["unittest"]
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    result = unittest.TextTestRunner(io.StringIO(), failfast=True).run(suite)
    if not result.wasSuccessful():
        raise AssertionError


def run_definitions(source: str, test: CodeType, entry_point: str, module: ModuleType) -> None:
    for code in definitions(test):
        name, value = code.co_name, vars(module).get(code.co_name)
        if value is None or not is_for_the_runner(code, entry_point):
            continue
        if isinstance(value, type):
            if not hasattr(value, "assertEqual"):
                run_class(value)
        elif name == "check":
            if "\ncheck(" not in source:
                call(lambda check=value: check(eval(entry_point, vars(module))))
        elif not needs_arguments(value):
            call(value)
        elif source.count(name) == 1:
            raise CannotRun(f"nothing gives {name} its arguments")
    if "unittest" in sys.modules:
        run_test_cases(module)
