"""What a solution needs from the other blocks of its response, and in which order."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from harness_blocks import Block, Statement
from harness_syntax import BUILTINS, FUNCTIONS, last_word, unparse, used_names


class Response:
    """Its blocks, and where a name that one of them uses comes from."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks

    def supplier(self, name: str, user: Block) -> Block | None:
        if user.has_own(name):
            return user
        if name in BUILTINS:
            return None
        at = self.blocks.index(user)
        nearest_first = self.blocks[:at][::-1] + self.blocks[at + 1 :]
        for wanted in (name, "*"):
            for block in [*nearest_first, user]:
                if block.binders(wanted) and not block.returns:
                    return block
        return None

    def sources(self, name: str, user: Block) -> list[tuple[Statement, Block]]:
        block = self.supplier(name, user)
        if not block:
            return []
        return [(each, block) for each in block.binders(name) or block.binders("*")]

    def reached(self, start: Statement, block: Block, only_inert: bool = True) -> list[Statement]:
        """It, and the definitions that it may call; or else all that it depends on."""
        found = {start: block}
        waiting = [start]
        for statement in waiting:
            for name in statement.uses:
                for each, home in self.sources(name, found[statement]):
                    if each not in found and (each.is_inert or not only_inert):
                        found[each] = home
                        waiting.append(each)
        return waiting

    def effects(self, block: Block, statements: Iterable[Statement] | None = None) -> set[str]:
        """Of running them, or the whole block."""
        acts = [each for each in statements or block.statements if not each.is_inert]
        return {e for act in acts for each in self.reached(act, block) for e in each.effects}

    def depends_on(self, block: Block, other: Block) -> bool:
        return any(
            each in other.statements and not each.is_inert
            for statement in block.statements
            for each in self.reached(statement, block, only_inert=False)
        )


class Program:
    """The statements of a solution, to which those that it needs are added."""

    def __init__(self, response: Response, solution: list[Block]) -> None:
        self.response = response
        self.solution = solution
        self.kept: dict[Statement, Block] = {}
        for block in solution:
            for statement in block.statements:
                self.keep(statement, block)

    def keep(self, statement: Statement, block: Block) -> None:
        waiting = [(statement, block)]
        for each, home in waiting:
            if each not in self.kept:
                self.kept[each] = home
                for name in each.uses:
                    waiting += self.makers(name, home)

    def makers(self, name: str, user: Block) -> list[tuple[Statement, Block]]:
        """What binds a name, and what then changes a variable, as in filling a table."""
        last = self.solution[-1]
        if user is not last and any(each.is_definition for each in last.binders(name)):
            return []
        sources = self.response.sources(name, user)
        if all(
            name not in each.updates and (each.is_definition or each.is_import)
            for each, _ in sources
        ):
            return sources
        blocks = self.response.blocks
        start = blocks.index(sources[0][1])
        return sources + [
            (each, block)
            for block in blocks[start : max(start + 1, blocks.index(user))]
            for each in block.statements
            if self.may_change(each, block, name)
        ]

    def may_change(self, statement: Statement, block: Block, name: str) -> bool:
        """Not one that only computes from it, nor an illustration whose names nothing binds."""
        if statement.is_definition or block.returns or self.response.effects(block, [statement]):
            return False
        if isinstance(statement.node, ast.Assign) and statement.binds:
            return False
        reached = self.response.reached(statement, block)
        return any(name in each.uses | each.updates for each in reached) and all(
            self.response.supplier(each, block) for each in statement.uses - BUILTINS
        )

    def keep_set_up(self, block: Block) -> None:
        """What matters though no name is missing: a setting, or an entry in a registry."""
        imported = {name for each in block.statements if each.is_import for name in each.binds}
        for each in block.statements:
            if (
                is_setting(each, imported)
                or self.is_registered(each, block)
                or getattr(each.node, "module", "") == "__future__"
            ):
                self.keep(each, block)

    def is_registered(self, statement: Statement, block: Block) -> bool:
        """A decorator of the response's own may store the function where the solution finds it."""
        decorators = used_names(getattr(statement.node, "decorator_list", []))
        names = decorators | statement.binds
        is_replaced = any(part.binders(name) for part in self.solution for name in names)
        if is_replaced or statement.binds & BUILTINS:
            return False
        sources = (each for name in decorators for each, _ in self.response.sources(name, block))
        return any(not each.is_import for each in sources)

    def needs_at_once(self, statement: Statement, block: Block) -> set[str]:
        if not statement.is_inert:
            return {name for each in self.response.reached(statement, block) for name in each.uses}
        return used_names(heads(statement.node))

    def source(self) -> str:
        """In the response's order, but what does not wait for the solution goes before it."""
        blocks, first = self.response.blocks, self.solution[0]
        if [*self.kept.values()] == [first] * len(first.statements) and first.is_as_written():
            return first.text
        before: list[ast.stmt] = []
        rest: list[ast.stmt] = []
        late_names: set[str] = set()
        for block in blocks:
            for each in block.statements:
                if self.kept.get(each) is not block:
                    continue
                if block in self.solution or self.needs_at_once(each, block) & late_names:
                    rest.append(each.node)
                    late_names |= each.binds
                else:
                    before.append(each.node)
        return unparse(before + rest)


def is_setting(statement: Statement, imported: set[str]) -> bool:
    """Of a library, as in `sys.setrecursionlimit(9999)` and `getcontext().prec = 40`."""
    node = statement.node
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        sets = last_word(node.value.func).startswith(("set", "stack_size"))
    else:
        sets = isinstance(node, ast.Assign) and not (statement.binds or statement.effects)
    names = statement.uses - BUILTINS
    if "*" in imported:
        # It may supply a function that is called, but hardly an illustration's variable.
        calls = (each.func for each in ast.walk(node) if isinstance(each, ast.Call))
        imported = imported | used_names(calls) | set(filter(str.isupper, names))
    return sets and bool(names) and names <= imported


def heads(node: ast.stmt) -> list[ast.AST]:
    """The parts of it that run as it is defined."""
    if isinstance(node, FUNCTIONS):
        return [*node.decorator_list, node.args, *filter(None, [node.returns])]
    if isinstance(node, ast.ClassDef):
        return [*node.decorator_list, *node.bases, *(p for each in node.body for p in heads(each))]
    return [node]
