"""A response's blocks of code as statements, with what each needs from the others and what it does
when it runs. harness_assembly.py decides which of them are the program."""

from __future__ import annotations

import ast
import re
import textwrap

from harness_prose import is_aside
from harness_solution import is_indented
from harness_syntax import (
    BUILTINS,
    DEFINITIONS,
    FUNCTIONS,
    IMPORTS,
    SCOPES,
    bound_by,
    bound_names,
    declared_global,
    is_stub,
    last_word,
    parse,
    used_names,
    walk,
)

READS, PRINTS, CHECKS, FEEDS_ITSELF = "reads", "prints", "checks", "feeds itself"
ELISION = r"(?m)^\s*(#\s*)?\.\.\."
CALLS_ON_STREAMS = {
    ("open", 0): READS,
    ("open", "/dev/stdin"): READS,
    ("read", 0): READS,
    ("FileIO", 0): READS,
    ("open", 1): PRINTS,
    ("write", 1): PRINTS,
    ("patch", "builtins.input"): FEEDS_ITSELF,
    ("patch", "sys.stdin"): FEEDS_ITSELF,
}


def replaces_input(node: ast.AST) -> bool:
    """With something that does not come from a file or from the real input."""
    if not isinstance(node, ast.Assign):
        return False
    targets, words = set(map(last_word, node.targets)), set(map(last_word, walk([node.value])))
    is_made_up = not used_names([node.value]) or words & {"StringIO", "next", "pop", "__next__"}
    is_replaced = "open" not in words if "stdin" in targets else "input" in targets and is_made_up
    return bool(is_replaced) and READS not in own_effects(node.value)


def updated_names(root: ast.stmt) -> set[str]:
    """Those that it binds only from their earlier values, as in `a = sorted(a)` or `s += 1`."""
    seen: set[str] = set()
    updated = declared_global([root]) - bound_names([root])
    for node in walk([root], SCOPES):
        if isinstance(node, (ast.Assign, ast.AugAssign)):
            updated |= (bound_names([node]) - seen) & used_names([node])
        seen.add(bound_by(node) or "")
    return updated


def own_effects(root: ast.AST) -> set[str]:
    """Of the code that it holds, and not of the functions that it calls."""
    words = used_names([root])
    effects = set()
    for node in walk([root]):
        if isinstance(node, ast.Attribute) and node.attr in ("stdin", "stdout"):
            words.add(node.attr)
        elif isinstance(node, ast.alias) and node.asname:
            words.add(node.name)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant):
            effects.add(CALLS_ON_STREAMS.get((last_word(node.func), node.args[0].value), ""))
        elif replaces_input(node):
            effects.add(FEEDS_ITSELF)
    if words & {"input", "stdin", "fileinput"}:
        effects.add(READS)
    if words & {"print", "stdout"}:
        effects.add(PRINTS)
    if "subprocess" in words:
        effects.add(FEEDS_ITSELF)
    if isinstance(root, ast.Assert) or words & {"__name__", "unittest", "doctest"}:
        effects.add(CHECKS)
    return effects - {""}


class Statement:
    def __init__(self, node: ast.stmt) -> None:
        self.node = node
        self.binds = bound_names([node]) | declared_global([node])
        self.uses = used_names([node])
        self.updates = updated_names(node)
        self.effects = own_effects(node)
        is_assignment = isinstance(node, (ast.Assign, ast.AnnAssign)) and bool(self.binds)

        # Running it calls nothing, so its effects are those of whatever uses it.
        self.is_inert = isinstance(node, DEFINITIONS + IMPORTS) or (
            is_assignment and not any(isinstance(n, ast.Call) for n in walk([node], (ast.Lambda,)))
        )
        self.is_import = isinstance(node, IMPORTS)
        self.is_definition = isinstance(node, DEFINITIONS) or (
            isinstance(node, ast.Assign)
            and self.is_inert
            and isinstance(node.value, (ast.Lambda, ast.Name, ast.Attribute))
        )


def code_lines(text: str) -> list[str]:
    lines = ("".join(line.partition("#")[0].split()) for line in text.splitlines())
    return [line for line in lines if line not in ("", "...")]


class Block:
    def __init__(self, text: str, is_aside: bool = False) -> None:
        self.text = text
        self.is_aside = is_aside  # It may supply a name, but does not replace a solution.
        self.lines = code_lines(text)
        nodes = parse(textwrap.dedent(text) if is_indented(text) else text)
        self.is_broken = nodes is None
        self.statements = [Statement(node) for node in nodes or ()]
        self.nodes = nodes
        self.returns = any(isinstance(node, ast.Return) for node in walk(nodes or (), FUNCTIONS))

    def is_as_written(self) -> bool:
        return [each.node for each in self.statements] == self.nodes

    def binders(self, name: str) -> list[Statement]:
        return [each for each in self.statements if name in each.binds]

    def has_own(self, name: str) -> bool:
        """Not if it starts from another block's value."""
        binders = self.binders(name)
        firsts = [each for each in binders if name not in each.updates or not each.is_inert]
        return bool(firsts) and name not in firsts[0].updates

    def needs(self) -> set[str]:
        uses = {name for each in self.statements for name in each.uses}
        return {name for name in uses - BUILTINS if not self.has_own(name)}

    def is_sketch(self) -> bool:
        """It only shows signatures."""
        definitions = [each.node for each in self.statements if each.is_definition]
        return bool(definitions) and all(map(is_stub, definitions))

    def quotes(self, other: Block) -> bool:
        if re.search(ELISION, self.text):
            rest = iter(other.lines)
            return all(line in rest for line in self.lines)
        return "\n".join(["", *self.lines, ""]) in "\n".join(["", *other.lines, ""])

    def repeats_statements_of(self, other: Block) -> bool:
        theirs = {ast.dump(each.node) for each in other.statements}
        return not self.is_broken and all(ast.dump(each.node) in theirs for each in self.statements)

    def joined_with(self, later: Block) -> Block | None:
        """If the later one goes on inside a statement that this one began."""
        last = self.statements[-1].node if self.statements else None
        text = later.text
        is_body = is_indented(text) and not any(each.is_definition for each in later.statements)
        is_member = is_indented(text) and later.has_only_functions()
        if isinstance(last, ast.ClassDef) and (is_member or later.has_only_methods()):
            text = textwrap.indent(textwrap.dedent(text), " " * last.body[0].col_offset)
        elif not (is_body and (self.is_broken or is_unfinished(last))):
            return None
        joined = Block(f"{self.text}\n{text}", self.is_aside)
        return None if joined.is_broken else joined

    def has_only_functions(self) -> bool:
        return bool(self.nodes) and all(isinstance(s.node, FUNCTIONS) for s in self.statements)

    def has_only_methods(self) -> bool:
        return bool(self.statements) and all(
            isinstance(each.node, FUNCTIONS)
            and [argument.arg for argument in each.node.args.args[:1]] == ["self"]
            for each in self.statements
        )


def is_unfinished(node: ast.AST | None) -> bool:
    if isinstance(node, ast.ClassDef):
        return is_unfinished(node.body[-1])
    return isinstance(node, FUNCTIONS) and not isinstance(node.body[-1], ast.Return)


def is_excerpt(block: Block, earlier: list[Block]) -> bool:
    """Whole definitions or a whole script, said again, are a return to them and not an excerpt."""
    sources = [each for each in earlier if block.quotes(each)]
    if not any(map(block.repeats_statements_of, sources)):
        return bool(sources)
    acts = [each for each in block.statements if not each.is_inert]
    is_script = {READS, PRINTS} <= {effect for each in acts for effect in each.effects}
    return not (
        any(each.is_definition for each in block.statements) or (is_script and not block.needs())
    )


def read_blocks(texts: list[str], leads: list[str]) -> list[Block]:
    """Without those that add nothing: comments, signatures and excerpts of earlier ones."""
    blocks: list[Block] = []
    for block in map(Block, texts, map(is_aside, leads, texts)):
        if not block.lines or block.is_sketch() or is_excerpt(block, blocks):
            continue
        if blocks and not block.is_aside and (joined := blocks[-1].joined_with(block)):
            blocks[-1] = joined
        else:
            blocks.append(block)
    return blocks
