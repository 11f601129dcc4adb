"""Runs one assert-style test, in a process that the program cannot reach. It trusts the test and
the prompt, and nothing that comes over the link."""

from __future__ import annotations

import sys
from types import CodeType, ModuleType
from typing import Any

from harness_classes import CLASS_MAKERS, find_classes
from harness_definitions import (
    CannotRun,
    refuse_idle_asserts,
    refuse_tests_that_cannot_fail,
    run_definitions,
    watch_for_caught_failures,
)
from harness_handles import OPERATIONS, Operation
from harness_link import Broken, Link
from harness_names import Names
from harness_objects import is_method
from harness_oracles import find_oracle
from harness_packages import is_library_name, missing_package_report
from harness_solution import compile_first
from harness_subjects import entry_name

TEST_FILE = "test"
BAD_TEST = "Ba test of the gold"


def guarded(operation: Operation) -> Operation:
    """Other attributes lead to frames and globals, and so to the expected answers."""

    def run(target: Any, name: str, *rest: Any) -> Any:
        kind = target if isinstance(target, type) else type(target)
        if type(name) is not str or name[:1] == "_" or kind.__module__ != "__main__":
            raise AttributeError(name)
        if rest and is_method(kind, name):
            raise AttributeError(name)
        return operation(target, name, *rest)

    return run


ALLOWED = OPERATIONS | {name: guarded(OPERATIONS[name]) for name in ("getattr", "setattr")}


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
        return f"{BAD_TEST} cannot be run: {error}"
    if not names.has_used_program:
        return f"{BAD_TEST} fails before it uses the program: {type(error).__name__}: {error}"
    if error is names.link.last_raised:
        return f"E{type(error).__name__}"
    return f"W{line_of(error)}"


def share_classes(names: Names, module: ModuleType) -> None:
    """The program waits for this before it runs."""
    text = names.source + names.task["prompt"]
    if not any(word in text for word in ("class ", *CLASS_MAKERS)):
        return names.link.send(["classes", None, None])
    classes = find_classes(names.task, names.subjects)
    objects = names.link.objects
    objects.names = {*classes["names"], *classes["of_prompt"]}
    objects.portable = set(classes["portable"])
    objects.find_class = lambda name: (
        vars(module).get(name) or names.classes.get(name) or names.of_prompt().get(name)
    )
    names.link.send(["classes", classes, None])


def run_test(names: Names, setup: CodeType, test: CodeType, module: ModuleType) -> str:
    task = names.task
    sys.modules.update(__main__=module, solution=names.as_module())
    sys.argv = [TEST_FILE]
    vars(module)["__builtins__"] = names
    has_failed = watch_for_caught_failures(names.source)
    try:
        exec(setup, vars(module))
        exec(test, vars(module))
        run_definitions(task["tests"][0], test, task["name"], module)
    except SystemExit as request:  # The test's own, as in unittest.main().
        if request.code:
            return report_failure(request, names)
    except BaseException as error:
        return report_failure(error, names)
    if has_failed():
        return report_failure(AssertionError(), names)
    return "P" if names.link.requests > names.mere_lookups else f"{BAD_TEST} never uses the program"


def oracle_of(names: Names, source: str) -> str | None:
    return find_oracle(
        names.task, lambda name: names.is_standard(name) or is_library_name(name, source)
    )


def examine(task: dict[str, Any], descriptor: int) -> str:
    """The report on the first of the task's tests, as test_run.c reads it."""
    sources = [task["prompt"], task["setup"], *task["tests"]]
    try:
        setup = compile_first([task["setup"]], "setup")
        test = compile_first([task["tests"][0]], TEST_FILE)
        compile_first([task["name"]], "entry_point")
        for number, other in enumerate(task["tests"][1:], 2):
            refuse_idle_asserts(other, compile_first([other], f"test {number}"), task["name"])
        refuse_idle_asserts(task["tests"][0], test, task["name"])
        if report := missing_package_report(sources, entry_name(task)):
            return report
        if task["is_first"]:
            refuse_tests_that_cannot_fail(task["prompt"] + task["setup"], task["tests"])
    except CannotRun as error:
        return f"{BAD_TEST} cannot be run: {error}"
    except SyntaxError as error:
        return f"{BAD_TEST} does not compile: {error}"
    link = Link(descriptor, ALLOWED)
    names = Names(task, link)
    module = ModuleType("__main__")
    try:
        if task["is_first"] and (name := oracle_of(names, "\n".join(sources))):
            return f"{BAD_TEST} compares with {name}; import that from its package or from solution"
        share_classes(names, module)
        link.receive(expected="ready")
        report = run_test(names, setup, test, module)

        # In `gcd(f(), 6) == 2`, gcd may be the library's or the problem's, so both must pass.
        if report == "P" and names.take_namesakes():
            report = run_test(names, setup, test, module)
    except Broken:
        report = "X"
    return link.ending or report
