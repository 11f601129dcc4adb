"""The two entry points of sandbox.h. A program's argument starts with a letter for its kind, and
a report with one that trial.c explains."""

from __future__ import annotations

import json
import numbers
import sys
from decimal import Decimal
from functools import partial
from types import CodeType
from typing import Any

from harness_examiner import examine
from harness_handles import OPERATIONS
from harness_link import Broken, Link, write_all
from harness_script import new_module, run_as_main, run_script
from harness_solution import (
    add_usual_names,
    compile_solution,
    find_name,
    load_module,
    prepare_process,
)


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


def call_function(task: dict[str, Any], code: CodeType, has_prompt: bool) -> str:
    try:
        arguments = read_arguments()
        value = find_name(load_module(task, code, has_prompt), task["name"], True)(*arguments)
    except BaseException as error:
        return report_of(error)
    sys.setrecursionlimit(1000)
    try:
        return "V" + json.dumps(value, default=as_json)
    except Exception as error:
        return "M" if isinstance(error, MemoryError) else "W"


def serve_examiner(task: dict[str, Any], descriptor: int) -> None:
    link = Link(descriptor, OPERATIONS)
    try:
        try:
            code, has_prompt = compile_solution(task["code"], task["prompt"])
        except SyntaxError:
            return link.send(["failed", "S", None])
        try:
            module = load_module(task, code, has_prompt)
        except BaseException as error:
            return link.send(["failed", report_of(error), None])
        link.operations = OPERATIONS | {"name": partial(find_name, module)}
        link.send(["ready", None, None])
        link.serve()
    except (Broken, SystemExit, KeyboardInterrupt):
        pass


def run_case(kind: bytes, task: dict[str, Any]) -> tuple[int, str]:
    """The exit code and the report."""
    try:
        code, has_prompt = compile_solution(task["code"], task["prompt"])
    except SyntaxError:
        return 1, "S"
    if kind == b"F":
        return 0, call_function(task, code, has_prompt)
    module = new_module("__main__")
    if task["has_usual_names"]:
        add_usual_names(module, code)
    exit_code, failure = run_as_main(code, module)
    return exit_code, report_of(failure) if failure else ""


def run_program(argument: bytes, report: int, link: int | None) -> int:
    kind, rest = argument[:1], argument[1:]
    if kind == b"S":
        return run_script(rest)
    prepare_process()
    task = json.loads(rest)
    if link is not None:
        serve_examiner(task, link)
        return 0
    exit_code, text = run_case(kind, task)
    write_all(report, text.encode(errors="replace"))
    return exit_code


def run_examiner(argument: bytes, report: int, link: int) -> int:
    prepare_process()
    write_all(report, examine(json.loads(argument), link).encode(errors="replace"))
    return 0
