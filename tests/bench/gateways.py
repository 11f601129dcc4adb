"""The gateways that tests.bench.gateway measures, each as one process on loopback."""

import abc
import contextlib
import itertools
import json
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import aiohttp

from tests.bench import quick_vllm
from tests.support.cluster import ENVIRONMENT, ROLLYARD, Endpoint, eventually, free_ports

Json = dict[str, Any]

NO_TELEMETRY = {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}


@contextlib.contextmanager
def serving(command: Sequence[object], port: int, log: Path) -> Iterator[int]:
    """Gives the process's id, once it listens."""

    def listens() -> bool:
        assert process.poll() is None, log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    words = [str(word) for word in command]
    variables = ENVIRONMENT | NO_TELEMETRY | {"no_proxy": "127.0.0.1", "ROLLYARD_TEMPORARY": ""}
    with (
        log.open("wb") as output,
        subprocess.Popen(words, stdout=output, stderr=output, env=variables) as process,
    ):
        try:
            eventually(listens, 300)
            yield process.pid
        finally:
            process.kill()


def check_turns(turns: Sequence[tuple[list[int], list[int], float]], count: int) -> None:
    """Each is a prompt's ids, the sampled ids and the first logprob."""
    assert len(turns) == count
    for prompt, sampled, logprob in turns:
        assert len(sampled) == quick_vllm.REPLY_TOKENS
        assert abs(logprob - quick_vllm.checksum(quick_vllm.compact(prompt)[1:-1])) < 1e-7


def check_sequence(ids: list[int], mask: list[int], logprobs: list[float], count: int) -> None:
    """It has all of an episode's turns, each after the very ids that the engine was given."""
    assert len(ids) == len(mask) == len(logprobs)
    turns, start = [], 0
    for is_trained, run in itertools.groupby(mask):
        end = start + len(list(run))
        if is_trained:
            turns.append((ids[:start], ids[start:end], logprobs[start]))
        start = end
    check_turns(turns, count)


class Gateway(abc.ABC):
    name: str

    def __init__(self, engine: str, directory: Path) -> None:
        self.engine, self.data = engine, directory / "data"
        self.port = free_ports()
        self.url = f"http://127.0.0.1:{self.port}"
        self.endpoint = Endpoint(self.url)
        self.pid = 0
        self.data.mkdir()

    def cpu_seconds(self) -> float:
        """User and system, of all its threads. This is clock_getcpuclockid's number for it."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def resident_bytes(self, figure: str = "VmRSS") -> int:
        words = Path(f"/proc/{self.pid}/status").read_text().split()
        return int(words[words.index(f"{figure}:") + 1]) * 1024

    def stored_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file())

    def get(self, path: str) -> Any:
        reply = self.endpoint.request("GET", path)
        assert reply.status == 200, reply.body
        return reply.json

    async def post(self, client: aiohttp.ClientSession, path: str, body: Json | None) -> Any:
        async with client.post(self.url + path, json=body) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    @abc.abstractmethod
    def command(self) -> Sequence[object]: ...

    def prepare(self, prompts: Sequence[str]) -> None:
        self.prompts = iter(prompts)

    @abc.abstractmethod
    async def open(self, client: aiohttp.ClientSession) -> Json:
        """An episode's id, base_url, api_key and prompt."""

    async def finish(self, client: aiohttp.ClientSession, episode: str) -> None:  # noqa: B027
        """The peers neither score an episode nor close it."""

    def await_results(self) -> None:  # noqa: B027
        pass

    @abc.abstractmethod
    def check(self, episodes: Sequence[str], turns: int) -> None: ...


class Rollyard(Gateway):
    """All four services, so the process's figures include the scorer's and the scheduler's."""

    name = "Rollyard"

    def command(self) -> Sequence[object]:
        return [ROLLYARD, "serve", f"--http=127.0.0.1:{self.port}", f"--data={self.data}"]

    def prepare(self, prompts: Sequence[str]) -> None:
        eventually(lambda: self.endpoint.request("GET", "/ready").status == 200)
        rows = [{"prompt": prompt, "ground_truth": quick_vllm.ANSWER} for prompt in prompts]
        body = {"prompts": rows, "engines": [self.engine], "n": 1, "agent": True, "max_turns": 128}
        reply = self.endpoint.request("POST", "/v1/rollouts", body)
        assert reply.status == 200, reply.body
        self.job = f"/v1/rollouts/{reply.json['id']}"

    async def open(self, client: aiohttp.ClientSession) -> Json:
        return dict(await self.post(client, f"{self.job}/episodes?wait=10", None))

    async def finish(self, client: aiohttp.ClientSession, episode: str) -> None:
        await self.post(client, f"/v1/episodes/{episode}/finish", {})

    def await_results(self) -> None:
        eventually(lambda: self.get(f"{self.job}?wait=10")["state"] != "running", 300)
        assert self.get(self.job)["state"] == "done"

    def check(self, episodes: Sequence[str], turns: int) -> None:
        count = 0
        with contextlib.closing(self.endpoint.connect()) as connection:
            connection.request("GET", f"{self.job}/samples")
            for sample in map(json.loads, connection.getresponse()):
                (only,) = sample["sequences"]
                check_sequence(only["token_ids"], only["loss_mask"], only["logprobs"], turns)
                assert (sample["reward"], sample["turns"]) == (1, turns)
                count += 1
        assert count == len(episodes)


class Rllm(Gateway):
    name = "rLLM, in memory"
    store = "memory"

    def command(self) -> Sequence[object]:
        return [
            *(sys.executable, "-m", "rllm_model_gateway", "--host=127.0.0.1"),
            *(f"--port={self.port}", f"--worker={self.engine}/v1", "--log-level=WARNING"),
            *(f"--store={self.store}", f"--db-path={self.data}/traces.db"),
        ]

    async def open(self, client: aiohttp.ClientSession) -> Json:
        session = await self.post(client, "/sessions", {})
        return {
            "id": session["session_id"],
            "base_url": self.url + session["url"],
            "api_key": "unused",
            "prompt": next(self.prompts),
        }

    def check(self, episodes: Sequence[str], turns: int) -> None:
        """Only the last, as reading one is slow. It leaves the merging to a trainer."""
        traces = self.get(f"/sessions/{episodes[-1]}/traces")
        check_turns(
            [(t["prompt_token_ids"], t["completion_token_ids"], t["logprobs"][0]) for t in traces],
            turns,
        )


class RllmOnSqlite(Rllm):
    name = "rLLM, in SQLite"
    store = "sqlite"


class OpenEnv(Gateway):
    name = "OpenEnv capture"

    def command(self) -> Sequence[object]:
        return [
            *(sys.executable, "-m", "openenv.core.harness.capture.server", "--host=127.0.0.1"),
            *(f"--port={self.port}", f"--llm-url={self.engine}", f"--model={quick_vllm.MODEL}"),
            "--capture-level=tokens",
        ]

    async def open(self, client: aiohttp.ClientSession) -> Json:
        key = (await self.post(client, "/sessions", {}))["session_id"]
        prompt = next(self.prompts)
        return {"id": key, "base_url": f"{self.url}/v1", "api_key": key, "prompt": prompt}

    def check(self, episodes: Sequence[str], turns: int) -> None:
        (only,) = self.get(f"/sessions/{episodes[-1]}/rollout")["sequences"]
        check_sequence(only["input_ids"], only["loss_mask"], only["logprobs"], turns)
