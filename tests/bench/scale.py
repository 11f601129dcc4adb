"""Finds what the scheduler costs as a cluster grows. The method is in docs/simulation.md."""

import argparse
import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from tests.support.cluster import Cluster, Service, eventually

VERIFIERS = (10, 30, 100)
NODES = (10, 30, 100, 300, 1000)
SETTLING_SECONDS = 3
SECONDS = 15


def cell(value: float, first: float, form: str, unit: str = "") -> str:
    return f"{value:{form}}{unit} ({value / first:.2f}×)"


def count_up(scheduler: Service) -> int:
    return sum(member["state"] == "up" for member in scheduler.members().values())


def share_of_a_core(scheduler: Service, services: int) -> float:
    eventually(lambda: count_up(scheduler) == services)
    time.sleep(SETTLING_SECONDS)
    losses = len(scheduler.events("lost"))
    cpu, start = scheduler.metric("cpu_seconds_total"), time.monotonic()
    time.sleep(SECONDS)
    share = (scheduler.metric("cpu_seconds_total") - cpu) / (time.monotonic() - start)
    if len(scheduler.events("lost")) != losses or count_up(scheduler) != services:
        raise SystemExit("A service was lost meanwhile, so this machine is too busy to measure on.")
    return share


def measure_processes() -> None:
    print("Real processes on loopback, beside placement and a manager\n")
    print("| Verifiers | Scheduler's share of a core | CPU a service and second |\n|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Cluster(Path(scratch))) as cluster,
    ):
        scheduler = cluster.start("scheduler")
        cluster.start("placement")
        cluster.start("rollout-manager")
        heads = len(cluster.services)
        costs: list[float] = []
        for verifiers in VERIFIERS:
            while len(cluster.services) < heads + verifiers:
                cluster.start("reward-verifier")
            share = share_of_a_core(scheduler, heads + verifiers)
            costs.append(1e6 * share / (heads + verifiers))
            cost = cell(costs[-1], costs[0], ".0f", " µs")
            print(f"| {verifiers} | {share:.2%} | {cost} |", flush=True)


def print_phase(runs: list[Any], phase: str, is_rate: bool) -> None:
    def each(run: Any, what: str) -> float:
        return float(run[phase][what] / run["services"] / (run[phase]["seconds"] if is_rate else 1))

    last = "Share of a core" if is_rate else "All have their quotas and GPUs after"
    print(f"| Nodes | Services | CPU | Messages | Bytes | {last} |\n{'|---' * 6}|")
    for nodes, run in zip(NODES, runs, strict=True):
        cells = [
            cell(1e6 * each(run, "cpu_seconds"), 1e6 * each(runs[0], "cpu_seconds"), ".1f", " µs"),
            cell(each(run, "messages"), each(runs[0], "messages"), ".1f"),
            cell(each(run, "bytes"), each(runs[0], "bytes"), ",.0f"),
            f"{each(run, 'cpu_seconds') * run['services']:.2%}"
            if is_rate
            else f"{run['all_admitted_at']:.1f} s",
        ]
        print(f"| {nodes:,} | {run['services']:,} | {' | '.join(cells)} |")


def measure_simulated(aids: Path) -> None:
    runs = [json.loads(subprocess.check_output([aids / "scale_time", str(n)])) for n in NODES]
    print("\nSimulated, without sockets: for each service and second, in steady state\n")
    print_phase(runs, "steady", is_rate=True)
    print(f"\nThe same for each service, over the first {runs[0]['start_up']['seconds']} s\n")
    print_phase(runs, "start_up", is_rate=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True)
    aids = parser.parse_args().aids
    measure_processes()
    measure_simulated(aids)


if __name__ == "__main__":
    main()
