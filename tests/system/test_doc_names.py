"""The commands, flags, make targets, variables and files that the docs and --help name exist."""

import functools
import re

import pytest

from tests.support.cluster import ROLLYARD, ROOT
from tests.support.command import run
from tests.support.manual import PAGES, blocks_of, prose_of

SERVICES = [f"rollyard-{folder.name}" for folder in sorted(ROOT.glob("services/*"))]
COMMANDS = [
    f"rollyard {name}"
    for name in re.findall(r'\{"(\w+)", "', (ROOT / "clients/cli/main.c").read_text())
]
MAKEFILES = [ROOT / "Makefile", *ROOT.glob("mk/*.mk")]
MAKEFILE = "".join(path.read_text() for path in MAKEFILES)
TARGETS = " ".join(re.findall(r"^([a-z -]+):.*## ", MAKEFILE, re.M)).split()

# A command's words end where the shell's next command, or a comment, starts.
WORDS = r"((?: +[^\s|&;#)]+)*)"
START = r"(?:^|[(|&;$] |\(|sudo |=\S* |-- |bin/)"


@functools.cache
def help_of(command):
    program, *words = command.split()
    process = run(*words, "--help", program=ROLLYARD.with_name(program))
    assert process.returncode == 0
    return process.stdout.decode()


def flags_in(text):
    return set(re.findall(r"(?<![^\s\[(])--?[a-z][a-z-]*", text))


@functools.cache
def known_variables():
    flags = flags_in(help_of("rollyard serve"))
    folders = "clients", "common", "services", "deploy", "scripts", "tests"
    sources = [*MAKEFILES, ROOT / "docker-compose.yml"] + [
        path
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".c", ".h", ".py", ".yml") or path.parent.name == "scripts"
        if not path.samefile(__file__)
    ]
    return {f"ROLLYARD_{flag[2:].upper().replace('-', '_')}" for flag in flags} | {
        name for path in sources for name in re.findall(r"ROLLYARD_\w+", path.read_text())
    }


def unknown_names(code):
    code = re.sub(r"\\\n", " ", code)
    lines = re.sub(r"'[^'\n]*'", "QUOTED", code)
    for command, words in re.findall(rf"{START}(rollyard[ -][a-z][a-z-]*){WORDS}", lines, re.M):
        if command in COMMANDS + SERVICES:
            known = flags_in(help_of(command).split("\nExample")[0]) | {"--help"}
            yield from (f"{command} {flag}" for flag in sorted(flags_in(words) - known))
        elif command not in ("rollyard-cluster", "rollyard-tls", "rollyard-sandbox-"):
            yield command
    for words in re.findall(rf"{START}make\b{WORDS}", lines, re.M):
        for word in words.split():
            name, is_variable, _ = word.partition("=")
            if not (re.search(rf"\$[($]{name}\b", MAKEFILE) if is_variable else name in TARGETS):
                yield f"make {word}"
    yield from sorted(set(re.findall(r"ROLLYARD_\w+", code)) - known_variables())
    folders = "clients|common|deploy|docs|examples|proto|scripts|services|tests"
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w./-]*", code)
    yield from (path for path in paths if not (ROOT / path).exists())


@pytest.mark.parametrize("page", PAGES)
def test_a_page_names_only_what_exists(page):
    code = [block.text for block in blocks_of(page) if block.language != "text"]
    code += [span.replace("\n", " ") for span in re.findall(r"`([^`]+)`", prose_of(page))]
    assert [name for text in code for name in unknown_names(text)] == []


@pytest.mark.parametrize("command", ["rollyard", *COMMANDS, *SERVICES])
def test_help_has_examples_that_name_only_what_exists(command):
    usage, examples = re.split(r"\nExamples?:\n", help_of(command))
    assert f"Usage: {command} " in usage
    assert command in examples
    assert list(unknown_names(re.sub(r"(?m)^ +", "", examples))) == []
    if "[ACTION" in usage:
        actions = re.findall(r"^  ([a-z]+) ", usage, re.M)
        assert actions
        assert [action for action in actions if f"{command} {action}" not in examples] == []


def test_help_takes_a_command():
    assert run("help", "score").stdout.decode() == help_of("rollyard score")
    assert run("help", "status").stdout.decode() == help_of("rollyard status")
    assert b'unknown command "scor"' in run("help", "scor").stderr


def test_every_target_is_in_the_docs():
    manual = (ROOT / "docs/development.md").read_text()
    targets = [target for target in TARGETS if target != "all" and not target.startswith("bench-")]
    assert [target for target in targets if f"`make {target}`" not in manual] == []


@pytest.mark.parametrize(
    ("code", "unknown"),
    [
        ("bin/rollyard score x \\\n  --thread 2 | sort --stable", ["rollyard score --thread"]),
        (
            "flags=$(rollyard plan --gpus 8) && rollyard scor",
            ["rollyard plan --gpus", "rollyard scor"],
        ),
        ("A=1 rollyard-scheduler --port 1 &", ["rollyard-scheduler --port"]),
        ("sudo make instal PREFIX=/opt PREFX=/opt", ["make instal", "make PREFX=/opt"]),
        ("ROLLYARD_NUM_CPU=1 cat examples/no.csv", ["ROLLYARD_NUM_CPU", "examples/no.csv"]),
    ],
)
def test_a_wrong_name_is_found(code, unknown):
    assert list(unknown_names(code)) == unknown
