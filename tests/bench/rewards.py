"""Times costly rewards through the cluster. The method is in docs/benchmarks.md."""

import argparse
import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench.ray_peer import seconds_on_ray
from tests.support.cluster import ROOT, Cluster, Service, eventually

Flags = Sequence[str]
Row = dict[str, Any]

# `warm` keeps its worker busy, so that each of the others gets a row too.
WARMER = """
import os, time
from with_math_verify import compute_score

def warm(solution_str, ground_truth):
    time.sleep(0.05)
    return {"score": compute_score(solution_str, ground_truth), "worker": os.getpid()}
"""

NAP = 0.05
SLEEPER = """
import os, time

def compute_score(solution_str):
    time.sleep(float(os.environ["NAP"]))
    return {"score": 1, "worker": os.getpid()}
"""
SLEEPERS_EACH = 2

BURNER = "```python\nprint(sum(n % 7 for n in range(int(input()))))\n```"
BURNER_STEPS = 7 * 300_000
PAUSE_BETWEEN_REQUESTS = 0.002


@dataclass(frozen=True)
class Plan:
    rows: list[Row]
    scratch: Path
    scale: float
    rounds: int

    def sample(self, count: int) -> list[Row]:
        return random.Random(0).sample(self.rows, min(round(count * self.scale), len(self.rows)))

    @contextlib.contextmanager
    def cluster(
        self, flags: Flags, environments: Sequence[dict[str, str]]
    ) -> Iterator[tuple[Service, list[Service]]]:
        """A manager, and a verifier with these flags for each environment."""
        with contextlib.closing(Cluster(Path(tempfile.mkdtemp(dir=self.scratch)))) as cluster:
            cluster.start("scheduler")
            manager = cluster.start("rollout-manager")
            verifiers = [
                cluster.start(
                    "reward-verifier", f"--python={sys.executable}", *flags, environment=each
                )
                for each in environments
            ]
            eventually(lambda: manager.metric("verifiers") == len(verifiers))
            yield manager, verifiers


def score(service: Service, scorer: str, rows: Iterable[Row]) -> tuple[float, list[Row]]:
    text = "".join(json.dumps(row) + "\n" for row in rows).encode()
    start = time.perf_counter()
    reply = service.stream(text, f"?scorer={scorer}")
    seconds = time.perf_counter() - start
    assert reply.status == 200, reply.body
    results = [json.loads(line) for line in reply.body.splitlines()]
    assert len(results) == text.count(b"\n")
    failed = [result for result in results if result["status"] in ("error", "undecided")]
    assert not failed, failed[0]
    return seconds, results


def warm(verifiers: list[Service], scorer: str, workers_each: int) -> None:
    """Returns once every worker has scored the row that warms each of Ray's."""
    row = {"ground_truth": "\\frac{1}{2}", "response": "$\\boxed{0.5}$"}
    for verifier in verifiers:
        seen: set[int] = set()
        deadline = time.monotonic() + 60
        while len(seen) < workers_each:
            assert time.monotonic() < deadline, f"only {len(seen)} workers have scored"
            _, results = score(verifier, scorer, [row] * workers_each)
            seen |= {result["extras"]["worker"] for result in results}


def math_verify_seconds(
    plan: Plan, rows: list[Row], verifiers: int, workers_each: int, *flags: str
) -> float:
    """On new processes, so that no round finds another's rows in SymPy's caches."""
    file = plan.scratch / "timed.py"
    file.write_text(WARMER)
    flags += (f"--rewards=reward={file},{file}:warm", f"--reward-workers={workers_each}")
    environment = {"PYTHONPATH": str(ROOT / "examples/rewards")}
    with plan.cluster(flags, [environment] * verifiers) as (manager, pool):
        warm(pool, "warm", workers_each)
        return score(manager, "reward", rows)[0]


def spread(ratios: Iterable[float]) -> str:
    ordered = sorted(ratios)
    return f"{statistics.median(ordered):.2f}x ({ordered[0]:.2f} to {ordered[-1]:.2f})"


def report_ray(plan: Plan) -> None:
    cores = len(os.sched_getaffinity(0))
    rows = plan.sample(1600)
    pairs = [(row["ground_truth"], row["response"]) for row in rows]
    print(f"Math-Verify on {len(rows):,} rows and {cores} cores")
    ratios = []
    for _ in range(plan.rounds):
        ray = seconds_on_ray(pairs, cores, plan.scratch)
        ours = math_verify_seconds(plan, rows, 1, cores)
        ratios.append(ray / ours)
        print(f"  on Ray {ray:6.2f} s   through the cluster {ours:6.2f} s")
    print(f"  the cluster's speed over Ray's: {spread(ratios)}")


def report_doubling(plan: Plan) -> None:
    rows = plan.sample(1000)
    print(f"Math-Verify on {len(rows):,} rows, with each verifier capped at 0.8 CPU")
    ratios = []
    for _ in range(plan.rounds):
        one, two = (math_verify_seconds(plan, rows, n, 1, "--num-cpus=0.8") for n in (1, 2))
        ratios.append(one / two)
        print(f"  one verifier {one:6.2f} s   two {two:6.2f} s")
    print(f"  the speed of two over one: {spread(ratios)}")


def time_over_ideal(plan: Plan, naps: list[float]) -> float:
    """With a verifier for each length of nap. Ideally every worker sleeps without a pause."""
    file = plan.scratch / "sleeper.py"
    file.write_text(SLEEPER)
    flags = [f"--rewards=sleep={file}", f"--reward-workers={SLEEPERS_EACH}"]
    rate = sum(SLEEPERS_EACH / nap for nap in naps)
    count = round(rate * 5 * plan.scale)
    with plan.cluster(flags, [{"NAP": str(nap)} for nap in naps]) as (manager, pool):
        warm(pool, "sleep", SLEEPERS_EACH)
        rows = ({"response": str(n), "ground_truth": ""} for n in range(count))
        return score(manager, "sleep", rows)[0] / (count / rate)


def report_scaling(plan: Plan) -> None:
    print(f"A reward that sleeps {NAP * 1000:.0f} ms, with {SLEEPERS_EACH} workers to a verifier")
    for count in (1, 2, 4, 8, 16):
        print(f"  {count:2} verifiers: {1 / time_over_ideal(plan, [NAP] * count):6.1%} of ideal")


def report_straggler(plan: Plan) -> None:
    print("A reward that sleeps, with one verifier ten times slower")
    for count in (4, 16):
        cost = time_over_ideal(plan, [NAP] * (count - 1) + [10 * NAP]) - 1
        print(f"  {count:2} verifiers: {cost:6.1%} over the ideal time")


def math_latencies(plan: Plan, manager: Service) -> list[float]:
    """Of one-row requests on one connection, with a short pause after each."""
    bodies = [json.dumps({"items": [row]}).encode() for row in plan.sample(1000)]
    latencies = []
    with contextlib.closing(manager.connect()) as connection:
        for body in bodies:
            start = time.perf_counter()
            connection.request("POST", "/v1/score", body, {"Content-Type": "application/json"})
            response = connection.getresponse()
            reply = response.read()
            latencies.append(time.perf_counter() - start)
            assert response.status == 200, reply
            time.sleep(PAUSE_BETWEEN_REQUESTS)
    return latencies


@contextlib.contextmanager
def code_saturated(manager: Service) -> Iterator[list[str]]:
    """Twice as many callers as cores keep programs waiting. Yields their statuses so far."""
    gold = {"inputs": [str(BURNER_STEPS)], "outputs": [str(3 * BURNER_STEPS)]}
    row = {"response": BURNER, "ground_truth": gold, "scorer": "code"}
    statuses: list[str] = []
    is_enough = threading.Event()

    def call() -> None:
        while not is_enough.is_set():
            reply = manager.request("POST", "/v1/score", {"items": [row, row]})
            statuses.extend(result["status"] for result in reply.json["results"])

    callers = [threading.Thread(target=call) for _ in range(2 * len(os.sched_getaffinity(0)))]
    for caller in callers:
        caller.start()
    try:
        eventually(lambda: statuses)
        yield statuses
    finally:
        is_enough.set()
        for caller in callers:
            caller.join()
    assert set(statuses) == {"correct"}, set(statuses)


def report_latency(plan: Plan) -> None:
    print("Math through the manager, idle and while programs fill the code pool")
    for quota in ("auto", "1"):
        idle: list[float] = []
        busy: list[float] = []
        programs, seconds = 0, 0.0
        with plan.cluster(["--allow-code", f"--num-cpus={quota}"], [{}]) as (manager, _):
            math_latencies(plan, manager)
            for _round in range(plan.rounds):
                idle += math_latencies(plan, manager)
                with code_saturated(manager) as statuses:
                    before, start = len(statuses), time.perf_counter()
                    busy += math_latencies(plan, manager)
                    programs += len(statuses) - before
                    seconds += time.perf_counter() - start
                time.sleep(plan.scale)  # A capped verifier pays off what it overdrew.
        calm, loaded = (
            [1000 * cut for cut in statistics.quantiles(times, n=100)] for times in (idle, busy)
        )
        print(
            f"  --num-cpus {quota:4}  p50 {calm[49]:.2f} and {loaded[49]:.2f} ms"
            f"   p99 {calm[98]:.2f} and {loaded[98]:.2f} ms: {loaded[98] / calm[98]:.2f}x"
            f"   {programs / seconds:.1f} programs a second"
        )


REPORTS = {
    "ray": report_ray,
    "doubling": report_doubling,
    "scaling": report_scaling,
    "straggler": report_straggler,
    "latency": report_latency,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True, help="where plain_rows was built")
    parser.add_argument("--only", default="", choices=["", *REPORTS])
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count of rows")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("rows", type=Path, help="any file that `rollyard score` reads")
    arguments = parser.parse_args()
    if not arguments.rows.is_file():
        raise SystemExit(
            f"There is no {arguments.rows}. Name a file of rows: make bench-rewards ROWS=FILE"
        )
    lines = subprocess.check_output([arguments.aids / "plain_rows", arguments.rows]).splitlines()
    with tempfile.TemporaryDirectory() as scratch:
        plan = Plan(list(map(json.loads, lines)), Path(scratch), arguments.scale, arguments.rounds)
        for name, report in REPORTS.items():
            if arguments.only in ("", name):
                report(plan)
                print(flush=True)


if __name__ == "__main__":
    main()
