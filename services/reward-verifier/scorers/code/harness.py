"""The two entry points of sandbox.h. A program's argument starts with a letter for its kind, and
a report with one that test_run.c explains."""

from __future__ import annotations

import json
import numbers
import sys
from decimal import Decimal
from typing import Any

from harness_assembly import assemble, preamble_of
from harness_clock import Stopwatch
from harness_examiner import examine
from harness_handles import OPERATIONS
from harness_link import Broken, Link, write_all
from harness_packages import missing_package_report
from harness_script import new_module, run_as_main, run_script
from harness_solution import (
    Solution,
    add_usual_names,
    compile_solution,
    prepare_process,
    run_prompt,
)

DEEPEST_SYNTAX = 10_000


def report_of(error: BaseException) -> str:
    if isinstance(error, SystemExit):
        return "X"
    return "M" if isinstance(error, MemoryError) else f"E{type(error).__name__}"


def as_json(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        return value.tolist()
    if isinstance(value, (numbers.Real, Decimal)):
        return float(value)
    raise TypeError


def read_arguments() -> list[Any]:
    arguments: list[Any] = json.loads(
        sys.stdin.buffer.read().decode(errors="replace"), strict=False
    )

    # JSON has only text for keys. APPS's harness turns those of a first argument back.
    first = arguments[0] if arguments else None
    if isinstance(first, dict) and all(key.removeprefix("-").isdecimal() for key in first):
        arguments[0] = {int(key): value for key, value in first.items()}
    return arguments


def call_function(task: dict[str, Any], stopwatch: Stopwatch) -> str:
    try:
        solution = Solution(task)
    except SyntaxError:
        return "S"
    try:
        arguments = read_arguments()
        with stopwatch:
            solution.load({})
            value = solution.find(task["name"], True)(*arguments)
    except BaseException as error:
        return report_of(error)
    sys.setrecursionlimit(1000)
    try:
        return "V" + json.dumps(value, default=as_json)
    except Exception as error:
        return "M" if isinstance(error, MemoryError) else "W"


def load_for_examiner(task: dict[str, Any], link: Link, stopwatch: Stopwatch) -> str | None:
    """The report, if it fails."""
    classes = link.receive(expected="classes")[1]
    try:
        solution = Solution(task)
    except SyntaxError:
        return "S"
    copies = {}
    if classes:
        copies = solution.copy_classes(classes["source"], classes["names"])
        link.objects.names = {*classes["names"], *classes["of_prompt"]}
        link.objects.find_class = solution.names.get
    try:
        with stopwatch:
            solution.load(copies)
    except BaseException as error:
        return report_of(error)
    link.operations = OPERATIONS | {"name": solution.find}
    return None


def serve_examiner(task: dict[str, Any], descriptor: int, stopwatch: Stopwatch) -> None:
    link = Link(descriptor, OPERATIONS, stopwatch)
    try:
        if failure := load_for_examiner(task, link, stopwatch):
            return link.send(["failed", failure, None])
        link.send(["ready", None, None])
        link.serve()
    except (Broken, SystemExit, KeyboardInterrupt):
        pass


def run_on_streams(task: dict[str, Any], stopwatch: Stopwatch) -> tuple[int, str]:
    """The exit code and the report."""
    try:
        code, preamble = compile_solution(task)
    except SyntaxError:
        return 1, "S"
    module = new_module("__main__")
    run_prompt(preamble, vars(module))
    if task["has_usual_names"]:
        add_usual_names(module, code)
    with stopwatch:
        exit_code, failure = run_as_main(code, module)
    return exit_code, report_of(failure) if failure else ""


def report_assembly(task: dict[str, Any]) -> str:
    sys.setrecursionlimit(DEEPEST_SYNTAX)
    missing = missing_package_report([task["prompt"], task["setup"], *task["tests"]], task["name"])
    return missing or f"V{preamble_of(task).replace(chr(0), '')}\0{assemble(task)}"


def run_program(argument: bytes, report: int, link: int | None) -> int:
    kind, rest = argument[:1], argument[1:]
    if kind == b"S":
        return run_script(rest)
    prepare_process()
    task = json.loads(rest)
    if kind == b"A":
        write_all(report, report_assembly(task).encode(errors="replace"))
        return 0
    stopwatch = Stopwatch(task["seconds"])
    if link is not None:
        serve_examiner(task, link, stopwatch)
        return 0
    if kind == b"F":
        exit_code, text = 0, call_function(task, stopwatch)
    else:
        exit_code, text = run_on_streams(task, stopwatch)
    write_all(report, b"T" if stopwatch.has_run_out() else text.encode(errors="replace"))
    return exit_code


def run_examiner(argument: bytes, report: int, link: int) -> int:
    prepare_process()
    write_all(report, examine(json.loads(argument), link).encode(errors="replace"))
    return 0
