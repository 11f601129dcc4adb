"""Which of the names that a test leaves undefined are the program's to define.

A builtin, a name of the prompt's and a well-known name of a library, such as isclose, are the
test's own. But a problem may ask for a function called gcd. So the test's text, and never the
program's, decides which of those names are its subjects."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from harness_syntax import (
    BUILTINS,
    DEFINITIONS,
    bound_names,
    free_names,
    is_stub,
    parse,
    parse_prompt,
    walk,
)

# Tests apply these to a result far more often than problems ask for them.
COMPARERS = (
    "abs all any allclose approx array_equal bool deepcopy dict eq fabs float frozenset int "
    "isclose isinstance len list print range repr round set sorted str tuple type zip"
)

# Beside a class of the program's, as in count(Node(1)), these are the problem's and no library's.
TASK_WORDS = "add compress concat contains count index merge mul search split sub"


def entry_name(task: dict[str, Any]) -> str:
    """Solution, of `Solution().add`."""
    return str(task["name"].partition("(")[0].partition(".")[0])


def calls_in(node: ast.AST) -> Iterator[str]:
    """Of bare names, in the order in which they would be made."""
    for part in ast.iter_child_nodes(node):
        yield from calls_in(part)
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
        yield node.func.id


def called_names(node: ast.AST, among: set[str]) -> list[str]:
    """The likeliest subject first."""
    return sorted(
        (name for name in calls_in(node) if name in among),
        key=lambda name: (name in COMPARERS.split(), name in BUILTINS, name[0].isupper()),
    )


def names_in(node: ast.AST) -> set[str]:
    return {part.id for part in walk([node]) if isinstance(part, ast.Name)}


def literal_names(test: ast.Module) -> set[str]:
    """Variables that are given a literal, and that only asserts use."""
    literals = [n for n in test.body if isinstance(n, ast.Assign) and not names_in(n.value)]
    others = [n for n in test.body if n not in literals and not isinstance(n, ast.Assert)]
    return bound_names(literals).difference(*map(names_in, others))


def find_subjects(task: dict[str, Any], is_standard: Callable[[str], bool]) -> set[str]:
    """`is_standard` says whether the test could have a name without the program."""
    test = ast.Module((parse(task["setup"]) or []) + (parse(task["tests"][0]) or []), [])
    free = free_names(test.body)
    prompt = [node for node in parse_prompt(task["prompt"]) if isinstance(node, DEFINITIONS)]
    subjects = {node.name for node in prompt if is_stub(node)} & free
    called = called_names(test, free)
    constants = {name for name in free if name.isupper() and name not in called}
    subjects |= {name for name in free - constants if not is_standard(name)}
    if task["name"]:
        subjects.add(entry_name(task))
    elif not any(getattr(node, "module", "") == "solution" for node in walk([test])):
        if subjects and all(name[0].isupper() for name in subjects):
            subjects.update(name for name in called if name in TASK_WORDS.split())
        if not subjects:
            unfinished = [node.name for node in prompt[-1:] if node.name in free]
            others = sorted(name for name in free if not is_standard(name))
            subjects.update((unfinished + called + others)[:1])

    # An assert that would involve nothing of the program's is about a further function, unless
    # the test also computes with that function.
    known = (free | literal_names(test)) - subjects
    asserts = [node for node in walk([test]) if isinstance(node, ast.Assert)]
    lone = [node for node in asserts if names_in(node.test) <= known]
    rest = set(walk([test])) - set(walk(lone))
    tools = {node.id for node in rest if isinstance(node, ast.Name)}
    tools = tools - set(TASK_WORDS.split()) | {*COMPARERS.split(), *(each.name for each in prompt)}
    for node in lone:
        subjects |= set(called_names(node.test, free - BUILTINS)[:1]) - tools
    return subjects
