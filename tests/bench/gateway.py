"""Measures what an episode costs Rollyard and other gateways, under one load and on one mock vLLM.

The agent reads source files: each of its tool's results is a piece of Python's standard library.
"""

import argparse
import asyncio
import contextlib
import functools
import json
import random
import sys
import sysconfig
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import aiohttp

from tests.bench import quick_vllm
from tests.bench.gateways import Gateway, Json, OpenEnv, Rllm, RllmOnSqlite, Rollyard, serving
from tests.support.cluster import ROOT, free_ports

T = TypeVar("T")

GATEWAYS: list[type[Gateway]] = [Rollyard, Rllm, RllmOnSqlite, OpenEnv]
WARM_UP_EPISODES = 2
TEXTS = 512
REST_SECONDS = 2  # Before memory is read. Rollyard gives back what it has freed so often.
KIB = 1024

READ = {"name": "read", "description": "Reads a file."}
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": READ | {"parameters": PARAMETERS}}]
HEAD = json.dumps({"model": quick_vllm.MODEL, "tools": TOOLS, "messages": []}).encode()[:-2]


@dataclass(frozen=True)
class Load:
    episodes: int
    at_once: int
    turns: int = 8

    # With the tools and the template, a history starts at 1,000 tokens and grows by 2,000 a turn.
    prompt_tokens: int = 890
    result_tokens: int = 1860


@functools.cache
def library_pieces() -> list[str]:
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    return quick_vllm.pieces_of("".join(file.read_text("utf-8") for file in files))


@functools.cache
def texts(tokens: int) -> list[str]:
    pieces = library_pieces()
    starts = random.Random(tokens).sample(range(len(pieces) - tokens), TEXTS)
    return ["".join(pieces[start : start + tokens]) for start in starts]


@dataclass
class Agent:
    """It sends its whole history every time, as an SDK does."""

    lease: Json
    load: Load
    history: list[bytes] = field(default_factory=list)
    prompt_tokens: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.draw = random.Random(self.lease["prompt"])
        self.add({"role": "user", "content": self.lease["prompt"]})

    def add(self, message: Json) -> None:
        self.history.append(json.dumps(message).encode())

    async def turn(self, client: aiohttp.ClientSession) -> None:
        async with client.post(
            f"{self.lease['base_url']}/chat/completions",
            data=HEAD + b",".join(self.history) + b"]}",
            headers={
                "Authorization": f"Bearer {self.lease['api_key']}",
                "Content-Type": "application/json",
            },
        ) as response:
            assert response.status == 200, await response.text()
            answer = await response.json()
        message = answer["choices"][0]["message"]
        self.prompt_tokens.append(answer["usage"]["prompt_tokens"])
        self.add(message)
        for call in message.get("tool_calls") or ():
            text = self.draw.choice(texts(self.load.result_tokens))
            text += quick_vllm.LAST * (len(self.prompt_tokens) == self.load.turns - 1)
            self.add({"role": "tool", "tool_call_id": call["id"], "content": text})


async def each(items: Iterable[T], at_once: int, work: Callable[[T], Awaitable[None]]) -> None:
    left = iter(items)

    async def take_turns() -> None:
        for item in left:
            await work(item)

    await asyncio.gather(*(take_turns() for _ in range(at_once)))


@dataclass
class Trial:
    gateway: Gateway
    client: aiohttp.ClientSession
    load: Load
    agents: list[Agent] = field(default_factory=list)

    async def play(self, episodes: int) -> None:
        """They stay open."""

        async def play_one(_: int) -> None:
            agent = Agent(await self.gateway.open(self.client), self.load)
            self.agents.append(agent)
            for _ in range(self.load.turns):
                await agent.turn(self.client)

        await each(range(episodes), self.load.at_once, play_one)
        await self.settle()

    async def settle(self) -> None:
        """rLLM stores a turn after it has answered."""
        before = -1.0
        while (now := self.gateway.cpu_seconds()) - before > 0.005:
            before = now
            await asyncio.sleep(0.25)

    async def finish(self) -> None:
        episodes = [agent.lease["id"] for agent in self.agents]
        await each(episodes, self.load.at_once, functools.partial(self.gateway.finish, self.client))
        self.gateway.await_results()

    def check(self) -> None:
        self.gateway.check([agent.lease["id"] for agent in self.agents], self.load.turns)


@contextlib.asynccontextmanager
async def start(kind: type[Gateway], engine: str, load: Load) -> AsyncIterator[Trial]:
    """A new process, warmed up. Its data is under build/, since /tmp may be in memory."""
    count = WARM_UP_EPISODES + load.episodes
    prompts = [f"Task {n}:\n{texts(load.prompt_tokens)[n % TEXTS]}" for n in range(count)]
    with tempfile.TemporaryDirectory(dir=ROOT / "build") as scratch:
        gateway = kind(engine, Path(scratch))
        with serving(gateway.command(), gateway.port, Path(scratch, "log")) as gateway.pid:
            gateway.prepare(prompts)
            # uvicorn closes a connection that has been idle for 5 s.
            connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=2)
            async with aiohttp.ClientSession(connector=connector) as client:
                trial = Trial(gateway, client, load)
                await trial.play(WARM_UP_EPISODES)
                yield trial
                trial.check()


@dataclass(frozen=True)
class Cost:
    history_tokens: float
    cpu_seconds: float  # For a request, until every turn is answered and stored.
    whole_cpu_seconds: float  # The same, with whatever follows the episodes' ends.
    episode_bytes: float
    peak_bytes: int


async def cost(kind: type[Gateway], engine: str, load: Load) -> Cost:
    async with start(kind, engine, load) as trial:
        gateway = trial.gateway
        await asyncio.sleep(REST_SECONDS)
        cpu, memory = gateway.cpu_seconds(), gateway.resident_bytes()
        await trial.play(load.episodes)
        turns_cpu = gateway.cpu_seconds() - cpu
        await asyncio.sleep(REST_SECONDS)
        memory = gateway.resident_bytes() - memory
        peak = gateway.resident_bytes("VmHWM")
        await trial.finish()
        cpu = gateway.cpu_seconds() - cpu
    tokens = [count for agent in trial.agents for count in agent.prompt_tokens]
    requests = load.episodes * load.turns
    history = sum(tokens) / len(tokens)
    return Cost(history, turns_cpu / requests, cpu / requests, memory / load.episodes, peak)


async def compare(engine: str, kinds: Sequence[type[Gateway]], load: Load) -> None:
    print(f"\n{load.episodes} episodes of {load.turns} turns, {load.at_once} at once")
    cpu = "CPU a request   Ratio   With the ends   Ratio"
    print(f"{'':16}  History   {cpu}   An open episode   Ratio   Peak memory")
    ours = None
    for kind in kinds:
        its = await cost(kind, engine, load)
        ours = ours or its
        print(
            f"{kind.name:16}{its.history_tokens:9,.0f}"
            f"{its.cpu_seconds * 1000:13.3f} ms{its.cpu_seconds / ours.cpu_seconds:8.1f}"
            f"{its.whole_cpu_seconds * 1000:13.3f} ms"
            f"{its.whole_cpu_seconds / ours.whole_cpu_seconds:8.1f}"
            f"{its.episode_bytes / KIB:14,.0f} KiB{its.episode_bytes / ours.episode_bytes:8.1f}"
            f"{its.peak_bytes / KIB**2:10,.0f} MiB",
            flush=True,
        )


async def storage(engine: str, _: Sequence[type[Gateway]]) -> None:
    print("\nKiB on disk for an episode")
    print("Turns   Tokens   Rollyard, open   and finished   rLLM, in SQLite")
    for turns in (8, 32, 128):
        load = Load(2048 // turns, 8, turns, prompt_tokens=16, result_tokens=116)
        async with start(Rollyard, engine, load) as trial:
            await trial.play(load.episodes)
            while_open = trial.gateway.stored_bytes() / len(trial.agents)
            await trial.finish()
            finished = trial.gateway.stored_bytes() / len(trial.agents)
        async with start(RllmOnSqlite, engine, Load(0, 1, turns, 16, 116)) as peer:
            theirs = peer.gateway.stored_bytes() / len(peer.agents)
        tokens = trial.agents[0].prompt_tokens[-1] + quick_vllm.REPLY_TOKENS
        sizes = f"{while_open / KIB:17,.0f}{finished / KIB:15,.0f}{theirs / KIB:18,.0f}"
        print(f"{turns:5}{tokens:9,}{sizes}", flush=True)


async def many(engine: str, _: Sequence[type[Gateway]]) -> None:
    """Every episode is open from before the first one's last turn."""
    load = Load(10_000, 200, turns=2)
    async with start(Rollyard, engine, load) as trial:
        gateway, client = trial.gateway, trial.client

        async def begin(_: int) -> None:
            trial.agents.append(agent := Agent(await gateway.open(client), load))
            await agent.turn(client)

        began, cpu, memory = time.monotonic(), gateway.cpu_seconds(), gateway.resident_bytes()
        await each(range(load.episodes), load.at_once, begin)
        await each(trial.agents[WARM_UP_EPISODES:], load.at_once, lambda agent: agent.turn(client))
        resident = gateway.resident_bytes()
        await trial.finish()
        seconds, cpu = time.monotonic() - began, gateway.cpu_seconds() - cpu
    print(
        f"\n{load.episodes:,} episodes of {load.turns} turns, all open at once and all exact: "
        f"{seconds:.0f} s, {cpu:.1f} s of CPU, {resident / KIB**2:.0f} MiB resident, "
        f"{(resident - memory) / load.episodes / KIB:.0f} KiB an episode"
    )


PARTS: dict[str, Callable[[str, Sequence[type[Gateway]]], Awaitable[None]]] = {
    "few": functools.partial(compare, load=Load(100, 8)),
    "hundreds": functools.partial(compare, load=Load(200, 200)),
    "storage": storage,
    "many": many,
}


async def measure(engine: str, parts: Iterable[str], kinds: Sequence[type[Gateway]]) -> None:
    for part in parts:
        await PARTS[part](engine, kinds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", choices=["", *PARTS])
    parser.add_argument("--alone", action="store_true", help="compare with no peer")
    arguments = parser.parse_args()
    port = free_ports()
    with (
        tempfile.TemporaryDirectory() as scratch,
        serving([sys.executable, "-m", quick_vllm.__name__, port], port, Path(scratch, "log")),
    ):
        parts = [arguments.only] if arguments.only else PARTS
        kinds = GATEWAYS[:1] if arguments.alone else GATEWAYS
        asyncio.run(measure(f"http://127.0.0.1:{port}", parts, kinds))


if __name__ == "__main__":
    main()
