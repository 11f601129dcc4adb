"""What a piece of Python binds and uses, read from its syntax tree. Nothing here runs it."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
DEFINITIONS = (*FUNCTIONS, ast.ClassDef)
IMPORTS = (ast.Import, ast.ImportFrom)
SCOPES = (*DEFINITIONS, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
BUILTINS = frozenset(vars(builtins))


def parse(*sources: str) -> list[ast.stmt] | None:
    """The statements of the first that is Python."""
    for source in sources:
        try:
            return ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return None


def parse_prompt(prompt: str) -> list[ast.stmt]:
    """It may end in a function that has no body yet. Prose has no statements."""
    return (prompt and parse(prompt, prompt.rstrip() + " pass")) or []


def unparse(statements: Iterable[ast.stmt]) -> str:
    ordered = sorted(statements, key=lambda node: getattr(node, "module", "") != "__future__")
    return ast.unparse(ast.Module(ordered, []))


def walk(nodes: Iterable[ast.AST], stop_at: tuple[type, ...] = ()) -> Iterator[ast.AST]:
    """In the order of the source. It gives a node of the kinds in `stop_at`, but not its parts."""
    waiting = [*nodes][::-1]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, stop_at):
            waiting += [*ast.iter_child_nodes(node)][::-1]


def last_word(node: ast.AST) -> str:
    """Of `name` or `owner.name`."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    """In the scope that they stand in. A star import binds "*"."""
    return {name for node in walk(nodes, SCOPES) if (name := bound_by(node))}


def used_names(nodes: Iterable[ast.AST]) -> set[str]:
    """Those looked up in the scope that they stand in, at once or when a function is called."""
    names = set()
    for node in walk(nodes, SCOPES):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names.add(node.target.id)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, SCOPES):
            parts = [*ast.iter_child_nodes(node)]
            names |= used_names(parts) - (bound_names(parts) - declared_global(parts))
    return names


def declared_global(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in walk(nodes) if isinstance(node, ast.Global) for name in node.names}


def free_names(statements: list[ast.stmt]) -> set[str]:
    return used_names(statements) - bound_names(statements) - declared_global(statements)


def is_placeholder(node: ast.stmt) -> bool:
    if isinstance(node, ast.Raise):
        return "NotImplementedError" in used_names([node])
    return isinstance(node, ast.Pass) or (
        isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    )


def is_stub(node: ast.AST) -> bool:
    """A function whose body is still to be written, or a class that ends in one."""
    if isinstance(node, ast.ClassDef):
        return is_stub(node.body[-1])
    return isinstance(node, FUNCTIONS) and all(map(is_placeholder, node.body))
