"""Which classes of a test and its prompt the program gets a copy of. The rest of a test stays out
of its sight, as it holds the expected answers."""

from __future__ import annotations

import ast
from typing import Any

from harness_syntax import (
    BUILTINS,
    FUNCTIONS,
    IMPORTS,
    bound_by,
    bound_names,
    is_stub,
    last_word,
    parse_prompt,
    unparse,
    used_names,
    walk,
)

CLASS_MAKERS = ("namedtuple", "NamedTuple", "Enum", "IntEnum", "make_dataclass")


def class_name(node: ast.stmt) -> str | None:
    if isinstance(node, ast.ClassDef):
        is_case = any(name.startswith("test") for name in bound_names(node.body))
        return None if is_case else node.name
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
        maker = last_word(node.value.func)
        return getattr(node.targets[0], "id", None) if maker in CLASS_MAKERS else None
    return None


def is_data_type(node: ast.stmt, used: set[str]) -> bool:
    """As against a holder of expected values, or of a reference solution."""
    if not isinstance(node, ast.ClassDef) or node.name not in used:
        return True
    bases = [base for base in node.bases if getattr(base, "id", "") != "object"]
    names = bound_names(node.body)
    return bool(bases or node.decorator_list or "__init__" in names or not names)


def needed_from(statements: list[ast.stmt], start: list[ast.stmt]) -> list[ast.stmt]:
    """`start`, and those of the statements that it uses, in their order."""
    found = list(start)
    for node in found:
        uses = used_names([node]) | {"*", "annotations"}
        found += [each for each in statements if each not in found and bound_names([each]) & uses]
    return [each for each in statements if each in found]


def may_go_along(node: ast.stmt) -> bool:
    """A helper or a constant of the set-up, which cannot have come from the program."""
    return isinstance(node, FUNCTIONS) or (
        isinstance(node, ast.Assign) and not any(isinstance(n, ast.Call) for n in walk([node]))
    )


def find_classes(task: dict[str, Any], subjects: set[str]) -> dict[str, Any]:
    """`source` defines the test's classes, `names` are those, and `of_prompt` the prompt's. The
    instances of `portable` classes mean the same in either process."""
    prompt, setup, test = (
        parse_prompt(t) for t in (task["prompt"], task["setup"], task["tests"][0])
    )
    own = [node for node in setup if class_name(node)]
    used = {node.id for node in walk(test) if isinstance(node, ast.Name)}
    test += [
        each
        for node in test
        if isinstance(node, FUNCTIONS)
        for each in node.body
        if isinstance(each, ast.ClassDef)
    ]
    own += [node for node in test if class_name(node) and is_data_type(node, used)]
    own = [node for node in own if class_name(node) not in subjects]
    given = [n for n in prompt if class_name(n) not in (None, *subjects) and not is_stub(n)]
    imports = [
        node
        for node in setup + test
        if isinstance(node, IMPORTS) and getattr(node, "module", "") != "solution"
    ]
    available = [
        node
        for node in setup + test
        if node in own or node in imports or (node in setup and may_go_along(node))
    ]
    known = bound_names([*own, *given, *imports]) | BUILTINS
    variables = set(map(bound_by, walk(setup + test))) - known
    return {
        "source": unparse(needed_from(available, own)),
        "names": [class_name(node) for node in own],
        "of_prompt": [class_name(node) for node in given],
        "portable": [class_name(n) for n in own + given if not used_names([n]) & variables],
    }
