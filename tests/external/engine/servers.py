"""Real SGLang, its router and vLLM, on the CPU."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support.cluster import ENVIRONMENT, ROOT, Endpoint, eventually, free_ports

MODEL = ROOT / os.environ.get("SMALL_MODEL", "missing")
SGLANG_PYTHON = os.environ.get("SGLANG_PYTHON", sys.executable)
MODEL_NAME = "smol"
CONTEXT = 512
ADMIN_KEY = "key-of-the-test-engine"

OFFLINE = {
    "DO_NOT_TRACK": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_OFFLINE": "1",
}


class Server(Endpoint):
    """It may be started again after a kill, at the same address."""

    def __init__(self, command: Sequence[object], variables: Mapping[str, str], log: Path) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SystemExit(
                "Engines are started only in a network namespace; use the make target."
            )
        port = free_ports()
        super().__init__(f"http://127.0.0.1:{port}", ADMIN_KEY)
        # It has a process group of its own, so nothing else would end it if the tests are killed.
        self.command = ["setpriv", "--pdeathsig=KILL", *map(str, command)]
        self.command += ["--host=127.0.0.1", f"--port={port}"]
        self.variables = ENVIRONMENT | OFFLINE | dict(variables)
        self.log = log
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.variables, process_group=0
            )
        try:
            eventually(self.lists_a_model, 900)
        except BaseException:
            self.kill()
            raise

    def lists_a_model(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()[-4000:]
        try:
            reply = self.request("GET", "/v1/models")
        except OSError:
            return False
        return reply.status == 200 and bool(reply.json["data"])

    def kill(self) -> None:
        """With the processes that it started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    close = kill


def start_sglang(directory: Path, *flags: str, model: Path = MODEL) -> Server:
    """In float32, so that its logprobs can be told from those of slightly different weights."""
    command = [
        *(SGLANG_PYTHON, "-m", "sglang.launch_server", f"--model-path={model}"),
        *(f"--served-model-name={MODEL_NAME}", f"--context-length={CONTEXT}"),
        *("--device=cpu", "--dtype=float32", "--attention-backend=torch_native"),
        *("--sampling-backend=pytorch", "--grammar-backend=none", "--disable-overlap-schedule"),
        *("--max-total-tokens=4096", "--skip-server-warmup", "--sleep-on-idle"),
        f"--admin-api-key={ADMIN_KEY}",
        *flags,
    ]
    variables = {
        "OMP_NUM_THREADS": "1",
        "PYTHONPATH": str(Path(__file__).with_name("cpu_kernels")),
        "SGLANG_HOST_IP": "127.0.0.1",
        "SGLANG_USE_CPU_ENGINE": "1",
        "TORCHDYNAMO_DISABLE": "1",
    }
    return Server(command, variables, directory / "sglang.log")


def start_router(directory: Path, worker: Server) -> Server:
    command = [
        *(sys.executable, "-m", "sglang_router.launch_router", "--worker-urls", worker.url),
        *("--prometheus-host=127.0.0.1", f"--prometheus-port={free_ports()}"),
    ]
    return Server(command, {}, directory / "router.log")


def start_vllm(directory: Path, program: str, *flags: str) -> Server:
    command = [
        *(program, "serve", MODEL, f"--served-model-name={MODEL_NAME}"),
        *(f"--max-model-len={CONTEXT}", "--dtype=float32", "--enforce-eager"),
        *flags,
    ]
    variables = {
        "OMP_NUM_THREADS": "1",
        "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
        "VLLM_CPU_KVCACHE_SPACE": "1",
        "VLLM_CPU_OMP_THREADS_BIND": "nobind",
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_SERVER_DEV_MODE": "1",
    }
    return Server(command, variables, directory / "vllm.log")
