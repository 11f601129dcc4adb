"""Runs every shell and Python block of the docs, but those for which NOT_RUN gives a reason.

Run or not, tests/system/test_doc_names.py checks each one's commands, flags and targets.
"""

import ast
import contextlib
import inspect
import json
import os
import pkgutil
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy
import pytest
import rollyard
import yaml
import zarr
from rollyard.games import Game

from tests.fakes.engines import Engines
from tests.fakes.judge import Judge
from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT, Cluster, eventually, free_ports
from tests.support.command import json_lines
from tests.support.manual import BLOCKS, PAGES, prose_of
from tests.support.onnx_models import Linear, require_onnx_runtime
from tests.support.rollouts import sums

# Each pattern is looked for in a block's page, language and text, which are joined by line ends.
NOT_RUN = {
    r"^(sudo )?make\b|=\S* make\b": "it builds, tests or starts containers, as CI itself does",
    r"^pip install": "it downloads and compiles; see `make test-wheel`",
    r"^(\S+=\S+ )*docker ": "it needs Docker; see `make test-deploy`",
    r"^kubectl ": "it needs a cluster; see `make test-kubernetes`",
    r"\b0\.0\.0\.0:": "it listens off loopback; see `make test-deploy`",
    r"\Adocs/(agents-)?trainers.md$|\Adocs/reward-urls.md\nsh\n(--|reward\.)": (
        "it needs the trainer; `make test-trainers` takes it from the page"
    ),
    r"verl\.trainer|^sh trainers.sh|\bray\.util": "it needs a launcher; see `make test-launchers`",
    r"\Adocs/engines.md\nsh\n--": "it is only some flags of a command",
    r"\btorch\.": "it needs PyTorch; `make test-learning` runs such code",
    r"^import openai": "it needs OpenAI's client; `make test-environments` takes it from the page",
    r"^from openai": "it needs OpenAI's client; `make test-clients` runs such agents",
    r" --tool-server ": "it needs an MCP server; test_tool_loop.py runs such commands",
    r"^cc example\.c": "test_c_library.py runs it, after `make install`",
    r"\Adocs/python.md\npython$": "test_rollout.py runs it",
}

# What makes an example fit for a test.
CHANGES = {
    r" --gpu 0": "",
    r"(?<=rollyard arena )": "--games 2 --simulations 4 --max-plies 8 ",
    r"--(games|chunks) \d+": "--games 2 --simulations 4 --max-plies 8",
    r'"chunks": \d+': '"games": 2, "simulations": 4, "max_plies": 8',
    r'"(n|groups|over_sample)": \d+': r'"\1": 4',
    r"\b(n|groups|steps)=\d+,(?=\n)": r"\1=2,",
    r"range\(first, \d+\)": "range(first, 2)",
    r"curl (?!-X POST).*\?wait=.*\n": r"\g<0>" * 6,  # A busy machine may need more than one wait.
}

# A block that calls any other program fails, so none installs or starts something by accident.
TOOLS = "cat chmod curl head mkdir mv openssl python3 sed stat tar gzip"

SHELL = "sh", "console"
PARSERS = {"json": json.loads, "yaml": yaml.safe_load}


def matches(pattern, block):
    return re.search(pattern, f"{block.page}\n{block.language}\n{block.text}", re.MULTILINE)


def runnable(*languages):
    return [
        block
        for block in BLOCKS
        if block.language in languages and not any(matches(key, block) for key in NOT_RUN)
    ]


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    """The address that answers for each of the manual's."""
    cluster, engines, judge = Cluster(tmp_path_factory.mktemp("logs")), Engines(), Judge()
    with contextlib.closing(judge), contextlib.closing(engines), contextlib.closing(cluster):
        first, second = engines.start_several(2)
        served = cluster.start("serve")
        eventually(lambda: served.request("GET", "/ready").status == 200)
        yield {
            r"http://127\.0\.0\.1:8080": served.url,
            r"http://(127\.0\.0\.1|gpu[1357]):8000": first.url,
            r"http://gpu[2468]:8000": second.url,
            r"http://chat:8000": engines.start_chat().url,
            r"http://judge:8000": judge.url,
        }


def adapted(text, addresses):
    for pattern, replacement in (CHANGES | addresses).items():
        text = re.sub(pattern, replacement, text)
    strange = set(re.findall(r"\w+://[\w.:@$-]+", text)) - set(addresses.values())
    assert not strange, "give this address a stand-in, or the block a reason in NOT_RUN"
    return text


@pytest.fixture
def checkout(tmp_path):
    for name in "examples", "scripts":
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / "build").mkdir()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rollyard").symlink_to(ROLLYARD)
    for tool in TOOLS.split():
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool, path=os.defpath) or tool)
    (tmp_path / ".curlrc").write_text("fail\nsilent\nshow-error\n")
    return tmp_path


def chess_network():
    chess = Game("chess")
    return Linear(chess.shape, chess.policy_size)


def run_shell(script, checkout, url):
    """What it prints. A command that fails, also in a pipe, fails the test."""
    address = url.removeprefix("http://")
    variables = {"ROLLYARD_URL": address, "ROLLYARD_HTTP": address}
    variables |= {"ROLLYARD_TEMPORARY": "", "XDG_STATE_HOME": ""}
    variables |= {"HOME": str(checkout), "PATH": str(checkout / "bin")}
    with (checkout / "printed").open("w+") as printed:
        shell = subprocess.Popen(
            [shutil.which("bash"), "-eo", "pipefail", "-c", script],
            cwd=checkout,
            env=ENVIRONMENT | variables,
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        try:
            status = shell.wait(300)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    output = (checkout / "printed").read_text()
    assert status == 0, output
    return output


@pytest.mark.parametrize("block", runnable("sh"), ids=str)
def test_a_shell_block_succeeds(block, stand_ins, checkout):
    manager = next(iter(stand_ins))
    if "rollyard serve" in block.text:
        stand_ins = stand_ins | {manager: f"http://127.0.0.1:{free_ports()}"}
    if names := set(re.findall(r"\w+\.onnx", block.text)):
        require_onnx_runtime()
        model = chess_network().model().SerializeToString()
        for name in names:
            (checkout / name).write_bytes(model)
    run_shell(adapted(block.text, stand_ins), checkout, stand_ins[manager])


@pytest.mark.parametrize("block", runnable("console"), ids=str)
def test_a_console_block_prints_what_it_shows(block, stand_ins, checkout):
    before, *pieces = re.split(r"^\$ (.*)\n", block.text, flags=re.MULTILINE)
    assert not before
    seconds = re.compile(r"in [\d.]+ s")
    for command, shown in zip(pieces[::2], pieces[1::2], strict=True):
        script = f"{adapted(command, stand_ins)} || [ $? = 1 ]"  # A refusal may be shown.
        printed = run_shell(script, checkout, next(iter(stand_ins.values())))
        assert seconds.sub("", printed) == seconds.sub("", shown)


def names_left_to_the_reader(page, url):
    match page:
        case "docs/games.md":
            return {"network": chess_network()}
        case "docs/rest.md":
            return {"url": url, "responses": ["\\boxed{1}"], "golds": ["1"]}
        case "docs/selfplay-data.md":
            rollyard.selfplay("connect4", "run", model="uniform", games=2, simulations=4)
            return {"numpy": numpy, "data": zarr.open_group("run/data.zarr", mode="r")}
        case "docs/run.md":
            for name, count in ("train", 40), ("test", 2):
                Path(f"{name}.jsonl").write_text(json_lines(sums(count)))
            return {"first_step": 0, "train": id, "save_weights": "/weights/{}".format}
        case "docs/training.md":
            rows = [{"prompt": f"What is {n}+1?", "ground_truth": n + 1} for n in range(100)]
            return {"rows": rows, "train": len, "save_weights": "/weights/{}".format}
    return {}


@pytest.mark.parametrize("page", sorted({block.page for block in runnable("python")}))
def test_a_pages_python_blocks_succeed(page, stand_ins, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    names = names_left_to_the_reader(page, next(iter(stand_ins.values())))
    for block in runnable("python"):
        if block.page == page:
            exec(compile(adapted(block.text, stand_ins), str(block), "exec"), names)


@pytest.mark.parametrize("block", [b for b in BLOCKS if b.language == "python"], ids=str)
def test_calls_of_the_package_fit_its_signatures(block):
    for call in ast.walk(ast.parse(block.text)):
        if isinstance(call, ast.Call) and re.fullmatch(r"rollyard[.\w]+", ast.unparse(call.func)):
            function = pkgutil.resolve_name(ast.unparse(call.func))
            inspect.signature(function).bind(*call.args, **{k.arg: k for k in call.keywords})


def test_no_block_escapes():
    for block in BLOCKS:
        assert block.language in (*SHELL, "python", *PARSERS, "c", "text"), str(block)
        if block.language in PARSERS:
            PARSERS[block.language](block.text)
        if block.language == "text":
            assert not re.search(r"^(\$ |bin/|make |import )", block.text, re.M), str(block)
    for page in PAGES:
        assert not re.search(r"^[ >]*(```|~~~)|\n\n {4}\S", prose_of(page), re.M), page


def test_every_reason_is_still_needed():
    assert [key for key in NOT_RUN if not any(matches(key, block) for block in BLOCKS)] == []
