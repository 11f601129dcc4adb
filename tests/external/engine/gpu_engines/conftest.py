"""Engines made for GPUs, here on the CPU. Each takes a minute to start, so tests share it."""

import contextlib
import os
from pathlib import Path

import pytest
from tokenizers import Tokenizer

from tests.external.engine import servers
from tests.external.engine.reference import Reference

TEMPLATE = Path(__file__).with_name("template.jinja")
FLAGS = ("--enable-lora", "--max-lora-rank=8", f"--chat-template={TEMPLATE}")

# SGLang still lists a context of 512.
SGLANG_CACHE = 448


@pytest.fixture(scope="session")
def sglang(tmp_path_factory):
    flags = [*FLAGS, "--lora-backend=torch_native", "--lora-target-modules=down_proj"]
    flags.append(f"--max-total-tokens={SGLANG_CACHE}")
    directory = tmp_path_factory.mktemp("sglang")
    with contextlib.closing(servers.start_sglang(directory, *flags)) as server:
        yield server


@pytest.fixture(scope="session")
def router(sglang, tmp_path_factory):
    directory = tmp_path_factory.mktemp("router")
    with contextlib.closing(servers.start_router(directory, sglang)) as server:
        yield server


@pytest.fixture(scope="session")
def vllm(tmp_path_factory):
    if not (program := os.environ.get("VLLM")):
        pytest.skip("vLLM's makers have no CPU build on PyPI: set VLLM to the command of your own")
    directory = tmp_path_factory.mktemp("vllm")
    with contextlib.closing(servers.start_vllm(directory, program, *FLAGS)) as server:
        yield server


@pytest.fixture(params=["sglang", "router", "vllm"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sglang", "vllm"])
def engine(request):
    """Not the router, which can neither tokenise a chat nor load weights."""
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer.from_file(str(servers.MODEL / "tokenizer.json"))


@pytest.fixture(scope="session")
def original():
    return Reference(servers.MODEL)
