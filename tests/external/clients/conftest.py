"""Real engines that serve SmolLM2 under Qwen2.5's template, which has the same turn markers."""

import contextlib
import importlib.metadata

import pytest
from tokenizers import Tokenizer

from tests.external.clients.recorder import recording
from tests.external.engine import servers
from tests.external.engine.conftest import SERVER, Llama

TEMPLATES = importlib.metadata.distribution("trl").locate_file("trl/chat_templates")
TEMPLATE = TEMPLATES / "qwen2_5.jinja"
CONTEXT = 1024


@contextlib.contextmanager
def llama_cpp(*flags):
    if not SERVER.exists():
        pytest.skip("there is no llama-server: install micromamba, or set LLAMA_SERVER")
    server = Llama("--threads", "1", "--parallel", "1", "--ctx-size", str(CONTEXT), *flags)
    try:
        yield server
    finally:
        server.kill()


@pytest.fixture(scope="session", params=["llama.cpp", "sglang"])
def server(request, tmp_path_factory):
    if request.param == "llama.cpp":
        started = llama_cpp("--chat-template-file", TEMPLATE)
    else:
        flags = f"--chat-template={TEMPLATE}", f"--context-length={CONTEXT}"
        started = contextlib.closing(
            servers.start_sglang(tmp_path_factory.mktemp("sglang"), *flags)
        )
    with started as running:
        yield running


@pytest.fixture
def engine(server):
    with recording(server) as recorder:
        yield recorder


@pytest.fixture(scope="session")
def tokenizer():
    return Tokenizer.from_file(str(servers.MODEL / "tokenizer.json"))
