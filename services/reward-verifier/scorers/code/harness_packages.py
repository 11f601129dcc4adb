"""The libraries that a test or a prompt counts on, whether or not it imports them."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import re
import sys
from typing import Any

from harness_solution import USUAL_NAMES, usual_value
from harness_syntax import free_names, last_word, parse_prompt, walk

# A test that writes `np.` needs the package, even on a machine that lacks it.
PACKAGES = {
    "np": "numpy",
    "nx": "networkx",
    "pd": "pandas",
    "plt": "matplotlib.pyplot",
    "tf": "tensorflow",
} | {
    name: name
    for name in ("mpmath", "networkx", "numpy", "pandas", "pytest", "scipy", "sympy", "torch")
}

# Where tests get their other means of comparing, besides USUAL_NAMES.
LIBRARY_NAMES = {
    name: module
    for module, names in {
        "cmath": "phase polar",
        "dataclasses": "asdict astuple dataclass is_dataclass",
        "decimal": "Decimal",
        "fractions": "Fraction",
        "numpy": "allclose array array_equal array_equiv ndarray",
        "numpy.testing": "assert_allclose assert_almost_equal assert_array_almost_equal "
        "assert_array_equal assert_equal",
        "pandas.testing": "assert_frame_equal assert_series_equal",
        "pathlib": "Path",
        "pytest": "approx raises",
        "textwrap": "dedent",
        "unittest": "TestCase",
    }.items()
    for name in names.split()
}

LIBRARY_WORDS = frozenset(PACKAGES) | frozenset(LIBRARY_NAMES)
IMPORTED = re.compile(r"\bfrom +(\w+)[\w.]* +import\b|\bimport\b +([\w., ]+)")
DOTTED = re.compile(r"(?<![\w.])(\w+)\.")
HINTS = (*(f"{name}." for name in PACKAGES), *LIBRARY_NAMES, "__import__", "import_module")


def is_installed(module: str) -> bool:
    package = module.partition(".")[0]
    return package in sys.modules or importlib.util.find_spec(package) is not None


def module_for(name: str, source: str) -> str | None:
    """If the source writes `name.`, and that is a module."""
    if f"{name}." not in source or name not in DOTTED.findall(source):
        return None
    return PACKAGES.get(name) or (name if name != "solution" and is_installed(name) else None)


def is_library_name(name: str, source: str) -> bool:
    return name in USUAL_NAMES or name in LIBRARY_NAMES or bool(module_for(name, source))


def library_value(name: str, source: str) -> Any:
    if module := module_for(name, source):
        return importlib.import_module(module)
    if name in LIBRARY_NAMES:
        return getattr(importlib.import_module(LIBRARY_NAMES[name]), name)
    value = usual_value(name)
    return getattr(value, name, value)  # Without a dot, copy is copy.copy.


def imported_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [node.module] if node.module and not node.level else []
    if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
        function = last_word(node.func)
        if function in ("__import__", "import_module", "importorskip"):
            return [str(node.args[0].value)]
    return []


def may_need_more(source: str) -> bool:
    """Spares most tests a syntax tree."""
    lines = "\n".join(line for line in source.splitlines() if "import" in line)
    imported = " ".join(map(" ".join, IMPORTED.findall(lines))).replace(",", " ").split()
    return not all(map(sys.modules.__contains__, imported)) or any(map(source.__contains__, HINTS))


def is_optional(node: ast.AST) -> bool:
    return isinstance(node, ast.Try) and any(
        handler.type is None
        or re.search("ImportError|ModuleNotFound|'Exception'", ast.dump(handler.type))
        for handler in node.handlers
    )


def missing_package(sources: list[str], subject: str) -> str | None:
    """Read from the texts alone, so that no program can have its own failure taken for this."""
    if not may_need_more("\n".join(sources)):
        return None
    statements = [node for source in sources for node in parse_prompt(source)]
    optional = {part for node in walk(statements) if is_optional(node) for part in walk(node.body)}  # type: ignore[attr-defined]
    needed = [
        name for node in walk(statements) if node not in optional for name in imported_by(node)
    ]
    for name in sorted(free_names(statements) & LIBRARY_WORDS - {subject}):
        needed += filter(None, [LIBRARY_NAMES.get(name) or module_for(name, "\n".join(sources))])
    missing = (name for name in needed if name != "solution" and not is_installed(name))
    return next((name.partition(".")[0] for name in missing), None)


def missing_package_report(sources: list[str], subject: str) -> str | None:
    package = missing_package(sources, subject)
    return (
        package
        and f"Bthe tests or the prompt need the package {package}, which {sys.executable} lacks"
    )
