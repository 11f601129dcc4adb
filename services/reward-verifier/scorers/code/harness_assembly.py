"""Makes one program of a response's blocks: its last solution, and what that needs from the others.

Only the text decides. Nothing is tried against a test, so more candidates are no more chances.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import Any

from harness_blocks import FEEDS_ITSELF, PRINTS, READS, Block, Statement, read_blocks
from harness_program import Program, Response
from harness_prose import sets_task
from harness_solution import continuations, is_indented
from harness_subjects import entry_name
from harness_syntax import (
    DEFINITIONS,
    FUNCTIONS,
    bound_by,
    free_names,
    parse,
    parse_prompt,
    unparse,
    walk,
)


def restates(block: Block, fragment: Block) -> bool:
    """Whether it reads for itself what an earlier step of the explanation read."""
    nodes = [*walk(each.node for each in block.statements)]
    names = {bound_by(node) for node in nodes if isinstance(node, ast.Name)}
    calls = {ast.dump(node) for node in nodes if isinstance(node, ast.Call)}
    return any(
        each.binds & names
        or (isinstance(each.node, ast.Assign) and ast.dump(each.node.value) in calls)
        for each in fragment.statements
        if not each.is_inert
    )


def skips_a_line(block: Block) -> bool:
    """As one that reads a count which the rest has no use for."""
    acts = [each.node for each in block.statements if not each.is_inert]
    return len(acts) == 1 and bool(re.search(r"\b(input|readline)\(", ast.unparse(acts[0])))


def scripts(response: Response) -> Iterator[list[Block]]:
    """Each solution for streams: blocks that read the input, up to one that prints from it."""
    readers: list[Block] = []
    for block in response.blocks:
        effects = response.effects(block)
        if block.is_broken and re.search(r"\binput\(|\bstdin\b", block.text):
            yield [block]
        if FEEDS_ITSELF in effects or block.returns:
            continue
        needed = [each for each in readers if response.depends_on(block, each)]
        if READS in effects:
            readers = [each for each in readers if each in needed or not restates(block, each)]
        if {READS, PRINTS} <= effects and not needed:
            readers = [*filter(skips_a_line, readers)]
        if PRINTS in effects and (READS in effects or needed):
            yield [*readers, block]
            readers = []
        elif READS in effects:
            readers.append(block)


def starts_anew(response: Response, block: Block, solution: list[Block]) -> bool:
    """A later attempt that prints nothing, as it was cut short or never calls its main function.
    A tip on how to read faster is not one."""
    effects = response.effects(block)
    known = {
        name for part in solution for each in part.statements for name in each.binds | each.uses
    }
    if FEEDS_ITSELF in effects:
        return False
    if READS not in effects:
        return any({READS, PRINTS} <= s.effects and not s.binds & known for s in block.statements)
    return any(
        not (READS in each.effects or each.is_import or isinstance(each.node, ast.Expr))
        for each in block.statements
    )


def script_solutions(response: Response) -> list[list[Block]]:
    found = [*scripts(response)]
    later = response.blocks[response.blocks.index(found[-1][-1]) + 1 :] if found else []
    return found + [[block] for block in later if starts_anew(response, block, found[-1])]


def defines(block: Block, names: set[str], kinds: tuple[type, ...]) -> bool:
    if block.is_broken:
        return not names.isdisjoint(re.findall(r"\b(?:def|class) +(\w+)", block.text))
    nodes = [each.node for each in block.statements if each.is_definition]
    nodes += [
        method
        for node in nodes
        if isinstance(node, ast.ClassDef) and node.name == "Solution"
        for method in node.body
    ]
    targets = (getattr(node, "targets", [node])[0] for node in nodes if isinstance(node, kinds))
    return not block.has_only_methods() and not names.isdisjoint(map(bound_by, targets))


def modules(response: Response, wanted: set[str]) -> list[list[Block]]:
    """Each solution for calls or asserts. A demonstration may well define a class of the test's."""
    for kinds in ((*FUNCTIONS, ast.Assign), DEFINITIONS):
        if found := [[block] for block in response.blocks if defines(block, wanted, kinds)]:
            return found
    return []


def constant_of(statement: Statement) -> str | None:
    """The name to which it gives a number or a text."""
    node = statement.node
    is_constant = isinstance(node, ast.Assign) and not statement.uses
    is_scalar = isinstance(getattr(node, "value", None), (ast.Constant, ast.BinOp, ast.UnaryOp))
    return min(statement.binds, default=None) if is_constant and is_scalar else None


def corrects(new: Statement, old: Statement) -> bool:
    if name := constant_of(new):
        return name == constant_of(old)
    if not isinstance(new.node, DEFINITIONS) or bound_by(new.node) != bound_by(old.node):
        return False
    if isinstance(new.node, FUNCTIONS) and isinstance(old.node, FUNCTIONS):
        # A demonstration may have a main() of its own.
        same_input = READS in new.effects or READS not in old.effects
        return same_input and len(new.node.args.args) == len(old.node.args.args)
    return type(new.node) is type(old.node)


def apply_corrections(response: Response, last: Block) -> None:
    """A definition that follows the solution takes the place of its namesake."""
    end = response.blocks.index(last) + 1
    for later in response.blocks[end:]:
        effects = response.effects(later)
        if later.is_aside or FEEDS_ITSELF in effects:
            continue
        for new in later.statements:
            for block in response.blocks[:end]:
                # An example has values of its own, and a variable is no constant.
                if (name := constant_of(new)) and (effects or len(block.binders(name)) > 1):
                    continue
                block.statements = [new if corrects(new, old) else old for old in block.statements]


def continue_prompt(response: Response, prompt: str) -> list[list[Block]]:
    """The last block that is the body of the prompt's function, with the prompt."""
    for at, block in reversed([*enumerate(response.blocks)]):
        if block.returns or is_indented(block.text):
            sources = continuations(prompt, block.text)
            response.blocks[at] = Block(next(filter(parse, sources), block.text))
            return [[response.blocks[at]]]
    return []


def wanted_names(task: dict[str, Any]) -> set[str]:
    if task["name"]:
        return {entry_name(task)}
    tests = [node for text in (task["setup"], *task["tests"]) for node in parse(text) or ()]
    imports = (node for node in walk(tests) if getattr(node, "module", "") == "solution")
    return free_names(tests) | {part.name for part in walk(imports) if isinstance(part, ast.alias)}


def find_solutions(task: dict[str, Any], response: Response, wanted: set[str]) -> list[list[Block]]:
    solutions = script_solutions(response) if task["has_streams"] else modules(response, wanted)
    if not solutions and any(isinstance(n, DEFINITIONS) for n in parse_prompt(task["prompt"])):
        return continue_prompt(response, task["prompt"])
    return [each for each in solutions if not each[-1].is_aside] or solutions


def read_response(task: dict[str, Any], wanted: set[str]) -> Response:
    """Up to the first question that the model sets itself after a solution."""
    texts, leads = task["blocks"], task["leads"]
    for at, question in enumerate(task["questions"]):
        if sets_task(question):
            blocks = read_blocks(texts[:at], leads)
            if find_solutions(task, Response([*blocks]), wanted):
                return Response(blocks)
    return Response(read_blocks(texts, leads))


def assemble(task: dict[str, Any]) -> str:
    if len(task["blocks"]) == 1:
        return str(task["blocks"][0])
    wanted = wanted_names(task)
    response = read_response(task, wanted)
    if not response.blocks:
        return str(task["blocks"][-1])
    solutions = find_solutions(task, response, wanted)
    if not solutions:
        printers = [block for block in response.blocks if PRINTS in response.effects(block)]
        solutions = [[(printers if printers and task["has_streams"] else response.blocks)[-1]]]
    last = solutions[-1][-1]
    if last.is_broken:
        return last.text
    apply_corrections(response, last)
    program = Program(response, solutions[-1])
    for name in sorted(wanted):
        for statement, block in program.makers(name, last):
            if not statement.is_import or name in statement.binds:
                program.keep(statement, block)
    start = response.blocks.index(solutions[-2][-1]) + 1 if len(solutions) > 1 else 0
    for block in response.blocks[start : response.blocks.index(last)]:
        program.keep_set_up(block)
    return program.source()


def preamble_of(task: dict[str, Any]) -> str:
    """A prompt's own driver would take a script's input, or print before it."""
    if not task["has_streams"]:
        return str(task["prompt"])
    block = Block(unparse(parse_prompt(task["prompt"])))
    response = Response([block])
    return unparse(each.node for each in block.statements if not response.effects(block, [each]))
