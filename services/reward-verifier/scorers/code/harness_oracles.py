"""Finds a name with which a program would judge itself, such as SortedList in
`assert f(1) == SortedList([1])`. A test gets from the program only what some test examines."""

from __future__ import annotations

import ast
import re
import symtable
from collections.abc import Callable, Iterator
from typing import Any

from harness_subjects import entry_name, names_in
from harness_syntax import BUILTINS, FUNCTIONS, bound_names, last_word, parse, walk

TWO_SIDED = ("assert", "isclose", "allclose", "array_equal")
STAR = r"\bfrom +(?!solution\b)[\w.]+ +import +\*"  # It may define any name.


def sides_of(node: ast.AST) -> Iterator[list[ast.expr]]:
    """Of each comparison that an assertion makes. A bare condition has one."""
    if isinstance(node, ast.BoolOp):
        for value in node.values:
            yield from sides_of(value)
    elif isinstance(node, ast.Compare) and not isinstance(node.ops[0], (ast.In, ast.NotIn)):
        yield [node.left, *node.comparators]
    elif isinstance(node, ast.Call) and last_word(node.func).startswith(TWO_SIDED):
        yield node.args
    elif isinstance(node, ast.expr):
        yield [node]


def comparisons(test: list[ast.stmt]) -> Iterator[list[set[str]]]:
    """The names on each side, with those that its variables were computed from."""
    origins: dict[str, set[str]] = {}
    for node in walk(test):
        if isinstance(node, ast.Assign):
            used = names_in(node.value)
            used = used.union(*(origins.get(name, ()) for name in used))
            origins |= dict.fromkeys(bound_names([node]), used)
        elif isinstance(node, ast.Assert) or (
            isinstance(node, ast.Expr) and "assert" in ast.dump(getattr(node.value, "func", node))
        ):
            for sides in sides_of(node.test if isinstance(node, ast.Assert) else node.value):
                yield [
                    names.union(*(origins.get(name, ()) for name in names))
                    for names in map(names_in, sides)
                ]


def root_of(node: ast.AST) -> str:
    return root_of(node.value) if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def undefined_names(source: str) -> set[str]:
    """Without a syntax tree, which is slow to walk for a long test."""
    tables = [symtable.symtable(source, "test", "exec")]
    for table in tables:
        tables += table.get_children()
    symbols = [each for table in tables for each in table.get_symbols() if each.is_global()]
    defined = {each.get_name() for each in symbols if each.is_assigned() or each.is_imported()}
    return {each.get_name() for each in symbols} - defined


def find_oracle(task: dict[str, Any], is_standard: Callable[[str], bool]) -> str | None:
    entry = {entry_name(task)} - {""}
    of_setup = bound_names(setup := parse(task["setup"]) or [])
    free = {name for text in task["tests"] for name in undefined_names(text)} - of_setup - entry
    unknown = {name for name in free if not is_standard(name)}
    if not unknown or any(re.search(STAR, s) for s in (task["setup"], *task["tests"])):
        return None
    tests = [setup + (parse(text) or []) for text in task["tests"]]
    nodes = [*walk(node for test in tests for node in test)]
    calls = [node.func for node in nodes if isinstance(node, ast.Call)]
    owners = [node.value for node in nodes if isinstance(node, ast.Attribute)]
    bare = {node.id for node in set(nodes) - set(owners) if isinstance(node, ast.Name)}
    classes = {name for name in unknown if name[0].isupper() and not name.isupper()}
    modules = unknown - bare - classes
    functions = {node.id for node in calls if isinstance(node, ast.Name)} - BUILTINS - classes
    for node in nodes:
        if entry and isinstance(node, FUNCTIONS) and node.name == "check":
            entry |= {argument.arg for argument in node.args.args}

    # A class that is never called, as in `== Color.RED`, computes no expected value.
    asked = classes - set(map(root_of, calls))
    compared: set[str] = set()
    for sides in (each for test in tests for each in comparisons(test)):
        compared = compared.union(*sides)
        examined = max(sides, key=lambda s: (bool(s & entry), bool(s & unknown)), default=set())
        asked |= examined - modules if examined & functions else examined
    return min(compared & unknown - asked, default=None)
