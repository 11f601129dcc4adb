"""Measures rollouts on simulated engines. The method is in docs/benchmarks.md."""

import argparse
import contextlib
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.fakes.engines import Engines, SimulatedEngine
from tests.support.cluster import Cluster, Service

ENGINES, SLOTS, IN_FLIGHT = 8, 64, 96
BYTES_A_TOKEN = 3.5
MAX_TOKENS = 16384
TOKEN_SECONDS = 0.004


@dataclass
class Bench:
    manager: Service
    engines: list[SimulatedEngine]
    scratch: Path

    def post(self, path: str, body: dict[str, Any] | bytes | None = None) -> None:
        reply = self.manager.request("POST", path, body)
        assert reply.status == 200, reply.body

    def submit(self, prompts: int, **settings: Any) -> None:
        self.post(
            "/v1/rollouts",
            {"id": "job", "prompts": sums(prompts), "max_tokens": MAX_TOKENS} | settings,
        )

    def read_groups(self, query: str = "") -> tuple[list[bytes], float]:
        """The lines, and when the last had come."""
        with contextlib.closing(self.manager.connect()) as connection:
            connection.request("GET", f"/v1/rollouts/job/groups{query}")
            reply = connection.getresponse()
            pieces = list(iter(lambda: reply.read1(1 << 20), b""))
            ended = time.monotonic()
        return b"".join(pieces).splitlines(), ended

    def await_merge(self) -> None:
        while (
            state := self.manager.request("GET", "/v1/rollouts/job?wait=10").json["state"]
        ) != "done":
            assert state == "running"


@contextlib.contextmanager
def bench(**engine_settings: Any) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Engines()) as engines,
        contextlib.closing(Cluster(Path(scratch))) as cluster,
    ):
        pool = engines.start_several(ENGINES, slots=SLOTS, keeps_bodies=False, **engine_settings)
        started = Bench(
            cluster.start_scoring(1, "--data", f"{scratch}/data")[0], pool, Path(scratch)
        )
        for engine in pool:
            started.post("/v1/engines", {"url": engine.url, "max_in_flight": IN_FLIGHT})
        yield started


def sums(count: int, first: int = 0) -> list[dict[str, str]]:
    return [
        {"id": f"p{n}", "prompt": f"Task {n}: what is {n % 4}+1?", "ground_truth": str(n % 4 + 1)}
        for n in range(first, first + count)
    ]


def cpu_seconds(service: Service) -> float:
    fields = Path(f"/proc/{service.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(service: Service) -> float:
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def measure_occupancy(lengths: list[int]) -> None:
    with bench(lengths=lengths, token_seconds=0.002) as run:
        started = time.monotonic()
        run.submit(256, n=64)
        groups, ended = run.read_groups()
        spans = [span for engine in run.engines for span in engine.seen()["spans"]]
    assert (len(groups), len(spans)) == (256, 256 * 64)
    emptied, last_token = (max(times) for times in zip(*spans, strict=True))
    busy = sum(min(end, emptied) - start for start, end in spans)
    queued, step, lag = emptied - started, ended - started, ended - last_token
    share = busy / (ENGINES * SLOTS * queued)
    print(f"Slots busy until the queue empties, at {queued:.1f} s: {share:.1%}")
    print(f"Last token to last group: {lag * 1000:.0f} ms, {lag / step:.2%} of {step:.1f} s\n")


def run_steps(lengths: list[int], steps: int, settings: dict[str, Any]) -> tuple[float, list[int]]:
    """The seconds a step, and the lengths of the samples that were delivered."""
    with bench(lengths=lengths, token_seconds=TOKEN_SECONDS) as run:
        lines = []
        started = time.monotonic()
        run.submit(96 * steps + 96, n=8, groups=64, **settings)
        for step in range(steps):
            run.post("/v1/rollouts/job/steps", {"steps": step + 1})
            lines += run.read_groups(f"?step={step}")[0]
            run.post("/v1/engines/pause")
            run.post("/v1/engines/resume", {"weight_version": step + 1})
        seconds = (time.monotonic() - started) / steps
    kept = [sample["tokens"] for line in lines for sample in json.loads(line)["samples"]]
    assert len(kept) == steps * 64 * 8
    return seconds, kept


def measure_steps(lengths: list[int], steps: int) -> None:
    """They run side by side, as two of them mostly wait. Partial steps get time to settle."""
    ways: dict[str, tuple[int, dict[str, Any]]] = {
        "Waiting for the whole batch": (steps, {}),
        "Over-sampling 1.5×, not partial": (4 * steps, {"over_sample": 96, "partial": False}),
        "Over-sampling 1.5×": (5 * steps, {"over_sample": 96}),
    }
    with ProcessPoolExecutor(len(ways)) as pool:
        runs = {name: pool.submit(run_steps, lengths, *way) for name, way in ways.items()}
    print("| | Step | Speed-up | Mean length | Over 4,096 tokens |\n|---|---|---|---|---|")
    baseline = next(iter(runs.values())).result()[0]
    for name, run in runs.items():
        seconds, kept = run.result()
        long = sum(length > 4096 for length in kept) / len(kept)
        speed = f"{seconds:.1f} s | {baseline / seconds:.1f}×"
        print(f"| {name} | {speed} | {statistics.mean(kept):.0f} | {long:.2%} |")
    print()


def cost_pair(run: Bench, kind: str) -> tuple[float, float]:
    """CPU seconds of the manager and of the peer."""
    urls = [engine.url for engine in run.engines]
    words = [kind, run.scratch / "prompts", run.scratch / "out", 64, MAX_TOKENS, IN_FLIGHT, *urls]
    command = [sys.executable, "-m", "tests.bench.asyncio_peer", *map(str, words)]
    peer = float(subprocess.check_output(command))
    run.manager.request("DELETE", "/v1/rollouts/job")
    before = cpu_seconds(run.manager)
    run.submit(256, n=64)
    run.await_merge()
    return cpu_seconds(run.manager) - before, peer


def measure_cost(lengths: list[int]) -> None:
    print("| CPU a sample | Manager | asyncio client | Ratio |\n|---|---|---|---|")
    for kind in ("vllm", "sglang"):
        with bench(lengths=lengths, kind=kind) as run:
            (run.scratch / "prompts").write_text("\n".join(map(json.dumps, sums(256))))
            cost_pair(run, kind)  # This fills the engines' cache of replies.
            pairs = [cost_pair(run, kind) for _ in range(3)]
        ours, peer = (
            statistics.median(each) * 1e6 / (256 * 64) for each in zip(*pairs, strict=True)
        )
        print(f"| {kind} | {ours:.0f} µs | {peer:.0f} µs | {peer / ours:.1f}× |", flush=True)
    print()


def measure_memory(lengths: list[int]) -> None:
    for prompts in (256, 2560):
        with bench(lengths=lengths) as run:
            run.submit(prompts, n=64)
            run.await_merge()
            print(f"Peak memory for {prompts:,} × 64: {peak_mib(run.manager):.0f} MiB")


def read_lengths(path: Path) -> list[int]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as rows:
        sizes = [len(json.loads(row)["response"].encode()) for row in rows]
    return [min(MAX_TOKENS, round(size / BYTES_A_TOKEN)) for size in sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--steps", type=int, default=8)
    given = parser.parse_args()
    lengths = read_lengths(given.rows)
    long = sum(length > 4096 for length in lengths) / len(lengths)
    print(
        f"Simulated engines. Lengths: mean {statistics.mean(lengths):.0f}, {long:.2%} over 4,096\n"
    )
    if given.only in ("", "occupancy"):
        measure_occupancy(lengths)
    if given.only in ("", "steps"):
        measure_steps(lengths, given.steps)
    if given.only in ("", "cost"):
        measure_cost(lengths)
    if given.only in ("", "memory"):
        measure_memory(lengths)


if __name__ == "__main__":
    main()
