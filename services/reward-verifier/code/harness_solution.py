"""Turns a response's code into a module or a script. All of this runs in the program's process."""

from __future__ import annotations

import builtins
import contextlib
import importlib
import sys
import textwrap
from collections.abc import Iterator
from types import CodeType, ModuleType
from typing import Any

from harness_script import FILE_NAME, new_module

# What APPS's and verl's harnesses import for a program. A later module wins a name.
USUAL_MODULES = (
    "typing string re datetime collections heapq bisect copy math random statistics itertools "
    "functools operator io sys json"
)
USUAL_RECURSION_LIMIT = 600_000


def find_usual_names() -> dict[str, ModuleType]:
    modules = [importlib.import_module(name) for name in USUAL_MODULES.split()]
    return {
        name: module
        for module in modules
        for name in getattr(module, "__all__", None) or vars(module)
        if name[0] != "_" and not hasattr(builtins, name)
    } | {module.__name__: module for module in modules}


USUAL_NAMES = find_usual_names()


def usual_value(name: str) -> Any:
    module = USUAL_NAMES[name]
    return module if module.__name__ == name else getattr(module, name)


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def add_usual_names(module: ModuleType, code: CodeType) -> None:
    """Only those that it mentions, since a fork must copy the page of each object it touches."""
    for name in USUAL_NAMES.keys() & names_in(code):
        vars(module).setdefault(name, usual_value(name))
    sys.setrecursionlimit(USUAL_RECURSION_LIMIT)


def prepare_process() -> None:
    if hasattr(sys, "set_int_max_str_digits"):
        sys.set_int_max_str_digits(0)


def compile_first(sources: list[str], file_name: str = FILE_NAME) -> CodeType:
    """The first that compiles; or else the first one's complaint, as a SyntaxError."""
    complaints = []
    for source in sources:
        try:
            return compile(source, file_name, "exec", dont_inherit=True)
        except SyntaxError as complaint:
            complaints.append(complaint)
        except (ValueError, RecursionError) as complaint:
            complaints.append(SyntaxError(str(complaint)))
    raise complaints[0]


def run_prompt(prompt: str, names: dict[str, Any]) -> None:
    """Its imports and helpers, if it is code. It may end in a function that has no body yet."""
    with contextlib.suppress(Exception):
        exec(compile_first([prompt, prompt.rstrip() + " pass"], "prompt"), names)


def is_indented(code: str) -> bool:
    lines = (line for line in code.splitlines() if line.strip()[:1] not in ("", "#"))
    return next(lines, "")[:1] in (" ", "\t")


def compile_solution(code: str, prompt: str) -> tuple[CodeType, bool]:
    """Also whether it continues the prompt, and so includes it."""
    continuations = [prompt + code, f"{prompt}\n{code}", f"{prompt}    {code}"] if prompt else []
    if is_indented(code):
        if continuations and not code.lstrip().startswith("class "):
            with contextlib.suppress(SyntaxError):
                return compile_first(continuations), True
        code = textwrap.dedent(code)
    try:
        return compile_first([code]), False
    except SyntaxError:
        if continuations:
            with contextlib.suppress(SyntaxError):
                return compile_first(continuations), True
        raise


def load_module(task: dict[str, Any], code: CodeType, has_prompt: bool) -> ModuleType:
    """It is not __main__, so a demonstration under the usual guard does not run."""
    module = new_module("solution")
    if task["prompt"] and not has_prompt:
        run_prompt(task["prompt"], vars(module))
        for unfinished in (task["name"], "Solution"):
            vars(module).pop(unfinished, None)
    if task["has_usual_names"]:
        add_usual_names(module, code)
    exec(code, vars(module))
    return module


def find_name(module: ModuleType, name: str, is_under_test: bool) -> Any:
    names = vars(module)
    if is_under_test and hasattr(names.get("Solution"), name):
        return getattr(names["Solution"](), name)
    if name not in names:
        raise NameError(name)
    return names[name]
