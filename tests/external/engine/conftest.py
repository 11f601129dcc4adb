import os
import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import ROOT, Endpoint, eventually, free_ports

MODEL = Path(os.environ.get("ENGINE_MODEL", "missing")).absolute()
SERVER = Path(os.environ.get("LLAMA_SERVER", "missing")).absolute()
GSM8K = ROOT / os.environ.get("ROLLYARD_TEST_DATA", "missing") / "gsm8k.jsonl"


class Llama(Endpoint):
    def __init__(self, *flags):
        self.flags = flags
        self.port = free_ports()
        super().__init__(f"http://127.0.0.1:{self.port}")
        self.start()

    def start(self):
        flags = ["--port", str(self.port), "--parallel", "8", "--ctx-size", "4096"]
        command = [SERVER, "--model", MODEL, *flags, *self.flags]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        eventually(self.is_healthy)

    def is_healthy(self):
        try:
            return self.request("GET", "/health").status == 200
        except OSError:
            return False

    def busy_slots(self):
        return sum(slot["is_processing"] for slot in self.request("GET", "/slots").json)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture(scope="module")
def llama():
    if not SERVER.exists():
        pytest.skip("there is no llama-server: install micromamba, or set LLAMA_SERVER")
    server = Llama()
    yield server
    server.kill()
