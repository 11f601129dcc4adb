"""The names that a test uses and does not define."""

from __future__ import annotations

import builtins
import contextlib
from functools import cached_property
from types import ModuleType
from typing import Any

from harness_handles import Handle
from harness_link import Link
from harness_packages import is_library_name, library_value
from harness_solution import run_prompt
from harness_subjects import COMPARERS, entry_name, find_subjects
from harness_syntax import BUILTINS


class Names(dict):  # type: ignore[type-arg]
    """A test's builtins, so it is asked for each name that the test has not defined."""

    def __init__(self, task: dict[str, Any], link: Link) -> None:
        super().__init__(__import__=builtins.__import__, __build_class__=self.build_class)
        self.task = task
        self.source = f"{task['setup']}\n{task['tests'][0]}"
        self.entry = entry_name(task)
        self.link = link
        self.prompt_names: dict[str, Any] | None = None
        self.classes: dict[str, type] = {}  # The test's latest of each name, even in a function.
        self.has_used_program = False
        self.borrowed: list[str] = []  # Taken from a library that the test does not import.

        # Of functions and classes, which shows nothing until they are called.
        self.mere_lookups = 0

    def __missing__(self, name: str) -> Any:
        value = self[name] = self.find(name)
        return value

    def build_class(self, body: Any, name: str, /, *bases: Any, **keywords: Any) -> Any:
        kind = self.classes[name] = builtins.__build_class__(body, name, *bases, **keywords)
        return kind

    def find(self, name: str) -> Any:
        if name == self.entry:
            return self.of_program(name, is_subject=True)
        if name in BUILTINS and (self.entry or name[:2] == "__"):
            return getattr(builtins, name)
        if not self.is_standard(name):
            return self.of_program(name)
        if name in self.subjects:
            return self.of_program(name, is_subject=True)
        if name in BUILTINS:
            return getattr(builtins, name)
        if name in self.of_prompt():
            return self.of_prompt()[name]
        self.borrowed.append(name)
        return library_value(name, self.source)

    def take_namesakes(self) -> bool:
        """Puts the program's functions in place of the borrowed ones, if it has any."""
        namesakes = {}
        for name in self.borrowed:
            if name.islower() and callable(self[name]) and name not in COMPARERS.split():
                with contextlib.suppress(NameError):
                    namesakes[name] = self.of_program(name, is_subject=True)
        self.update(namesakes)
        return bool(namesakes)

    def is_standard(self, name: str) -> bool:
        return name in BUILTINS or name in self.of_prompt() or is_library_name(name, self.source)

    @cached_property
    def subjects(self) -> set[str]:
        return find_subjects(self.task, self.is_standard)

    def of_program(self, name: str, is_subject: bool = False) -> Any:
        self.has_used_program = True
        value = self.link.ask("name", name, is_subject)
        self.mere_lookups += type(value) is Handle
        return value

    def of_prompt(self) -> dict[str, Any]:
        """Its functions use each other and the builtins. They get no other name from the program
        than the entry point."""
        if self.prompt_names is None:
            self.prompt_names = {"__name__": "__main__"}
            self.prompt_names["__builtins__"] = PromptNames(self)
            run_prompt(self.task["prompt"], self.prompt_names)
            self.prompt_names.pop(self.entry, None)
        return self.prompt_names

    def as_module(self) -> ModuleType:
        """For `from solution import name`."""

        def attribute(name: str) -> Any:
            if name[:2] == "__":
                raise AttributeError(name)
            return self.of_program(name)

        module = ModuleType("solution")
        vars(module).update(__getattr__=attribute, __all__=[])
        return module


class PromptNames(dict):  # type: ignore[type-arg]
    """The builtins of the prompt's code."""

    def __init__(self, names: Names) -> None:
        super().__init__(vars(builtins))
        self.names = names

    def __missing__(self, name: str) -> Any:
        prompt = self.names.task["prompt"]
        if name == self.names.entry:
            return self.names[name]
        if is_library_name(name, prompt):
            return library_value(name, prompt)
        raise KeyError(name)
