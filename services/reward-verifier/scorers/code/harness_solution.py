"""Turns a response's code into a module or a script. All of this runs in the program's process."""

from __future__ import annotations
import __future__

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


def compile_first(sources: list[str], file_name: str = FILE_NAME, flags: int = 0) -> CodeType:
    """The first that compiles; or else the first one's complaint, as a SyntaxError."""
    complaints = []
    for source in sources:
        try:
            code: CodeType = compile(source, file_name, "exec", flags, dont_inherit=True)
            return code
        except SyntaxError as complaint:
            complaints.append(complaint)
        except (ValueError, RecursionError) as complaint:
            complaints.append(SyntaxError(str(complaint)))
    raise complaints[0]


def run_prompt(prompt: str, names: dict[str, Any]) -> None:
    """Its imports and helpers, if it is code. It may end in a function that has no body yet."""
    if not prompt:
        return
    with contextlib.suppress(Exception):
        exec(compile_first([prompt, prompt.rstrip() + " pass"], "prompt"), names)


def is_indented(code: str) -> bool:
    lines = (line for line in code.splitlines() if line.strip()[:1] not in ("", "#"))
    return next(lines, "")[:1] in (" ", "\t")


def continuations(prompt: str, code: str) -> list[str]:
    return [prompt + code, f"{prompt}\n{code}", f"{prompt}    {code}"] if prompt else []


def compile_solution(task: dict[str, Any]) -> tuple[CodeType, str]:
    """Also the preamble that is to run first, which is empty if the code continues the prompt."""
    code, preamble = task["code"], task["preamble"]
    continued = continuations(task["prompt"], code)
    if is_indented(code):
        if continued and not code.lstrip().startswith("class "):
            with contextlib.suppress(SyntaxError):
                return compile_first(continued), ""
        code = textwrap.dedent(code)
    is_lazy = "from __future__ import annotations" in preamble
    try:
        return compile_first([code], flags=is_lazy * __future__.annotations.compiler_flag), preamble
    except SyntaxError:
        if continued:
            with contextlib.suppress(SyntaxError):
                return compile_first(continued), ""
        raise


class Solution:
    """A program as a module. It is not __main__, so a demonstration under the usual guard does not
    run."""

    def __init__(self, task: dict[str, Any]) -> None:
        self.code, preamble = compile_solution(task)
        self.module = new_module("solution")
        self.names = vars(self.module)
        run_prompt(preamble, self.names)
        self.names.pop("Solution", None)
        self.of_prompt = dict(self.names)
        if task["has_usual_names"]:
            add_usual_names(self.module, self.code)

    def load(self, classes: dict[str, Any]) -> None:
        """The test's classes win over the program's namesakes, as they would in one process."""
        self.names.update(classes)
        exec(self.code, self.names)
        self.names.update(classes)

    def copy_classes(self, source: str, wanted: list[str]) -> dict[str, Any]:
        """Each that can be made without the program."""
        module = sys.modules["test_classes"] = ModuleType("test_classes")
        names = vars(module)
        names.update(self.of_prompt, __name__=module.__name__)
        with contextlib.suppress(Exception):
            code = compile_first([source], "classes")
            for name in USUAL_NAMES.keys() & names_in(code):
                names.setdefault(name, usual_value(name))
            exec(code, names)
        return {name: names[name] for name in wanted if name in names}

    def find(self, name: str, is_subject: bool) -> Any:
        """A subject is not what the prompt imports under the same name."""
        if is_subject and hasattr(self.names.get("Solution"), name):
            return getattr(self.names["Solution"](), name)
        is_prompts = name in self.of_prompt and name not in self.code.co_names
        if name not in self.names or (is_subject and is_prompts):
            raise NameError(name)
        return self.names[name]
