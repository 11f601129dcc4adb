"""Times the services against Ray and bare baselines. The method is in docs/benchmarks.md."""

import argparse
import contextlib
import itertools
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench.ray_peer import seconds_on_ray
from tests.bench.speed import Bench, load
from tests.bench.timing import seconds_once
from tests.support.cluster import ROLLYARD, Cluster, Endpoint, Service, eventually, free_ports

RUNS = 15
LOAD_SECONDS = 5
LOAD_ROUNDS = 3

# Each connection goes round the rows, so no cache is flattered.
WRK_SCRIPT = """
local requests, turn = {}, 0
init = function(arguments)
  for row in io.lines(arguments[1]) do
    local headers = {["Content-Type"] = "application/json"}
    table.insert(requests, wrk.format("POST", "/v1/score", headers, '{"items":[' .. row .. ']}'))
  end
end
request = function() turn = turn % #requests + 1; return requests[turn] end
done = function(summary, latency)
  local errors = summary.errors
  io.write(string.format("RESULT %f %f %f %d\\n", summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


@dataclass(frozen=True)
class Setup:
    bench: Bench
    rows: Path
    lines: list[bytes]
    manager: Service
    verifiers: list[Service]

    def stream(self, text: bytes) -> bytes:
        reply = self.manager.stream(text)
        assert reply.status == 200, reply.body
        return reply.body


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def report_batches(setup: Setup, pairs: list[tuple[str, str]]) -> None:
    cores = len(os.sched_getaffinity(0))
    text = setup.rows.read_bytes()
    body = b'{"items":[' + b",".join(setup.lines) + b"]}"
    local = setup.bench.command(setup.rows, cores)
    expected = subprocess.run(local, capture_output=True, check=False).stdout
    assert setup.stream(text) == expected
    assert setup.manager.request("POST", "/v1/score", body).json["results"] == [
        json.loads(line) for line in expected.splitlines()
    ]
    remote = [str(ROLLYARD), "score", str(setup.rows), f"--url={setup.manager.url}"]
    ways: dict[str, Callable[[], object]] = {
        "REST, JSON": lambda: setup.manager.request("POST", "/v1/score", body),
        "REST, NDJSON": lambda: setup.stream(text),
        "rollyard score --url": lambda: seconds_once(remote, setup.bench.scratch),
        "rollyard score, local": lambda: seconds_once(local, setup.bench.scratch),
    }
    peer = seconds_on_ray(pairs, cores, setup.bench.scratch)
    rounds = [[seconds(way) for way in ways.values()] for _ in range(RUNS)]
    print(f"{len(pairs):,} rows, {cores} cores; Math-Verify on Ray takes {peer:.1f} s")
    for name, times in zip(ways, zip(*rounds, strict=True), strict=True):
        median = statistics.median(times)
        print(f"  {name:24}{median * 1000:7.1f} ms {peer / median:6.0f}x")


def hammer(setup: Setup, url: str) -> list[float]:
    script = setup.bench.write("rows.lua", [WRK_SCRIPT.encode()])
    command = ["wrk", "-t1", "-c64", f"-d{LOAD_SECONDS}", f"-s{script}", url, "--", str(setup.rows)]
    found = re.search(r"RESULT (.*) (\d+)", subprocess.check_output(command, text=True))
    assert found
    assert found[2] == "0", f"{found[2]} requests failed"
    return [float(figure) for figure in found[1].split()]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def report_single_rows(setup: Setup) -> None:
    port = free_ports()
    urls = {
        "bare libmicrohttpd": f"http://127.0.0.1:{port}",
        "verifier": setup.verifiers[0].url,
        "manager": setup.manager.url,
    }
    with subprocess.Popen([setup.bench.aids / "bare_http", str(port)]) as bare:
        try:
            eventually(lambda: is_listening(port))
            rounds = [[hammer(setup, url) for url in urls.values()] for _ in range(LOAD_ROUNDS)]
        finally:
            bare.terminate()
    medians = [sorted(runs)[LOAD_ROUNDS // 2] for runs in zip(*rounds, strict=True)]
    print("\nOne-row requests from 64 connections")
    for name, (rate, p50, p99) in zip(urls, medians, strict=True):
        print(
            f"  {name:20}{rate:8,.0f}/s {rate / medians[0][0]:5.0%}"
            f"  p50 {p50:5.2f} ms  p99 {p99:5.2f} ms"
        )


@contextlib.contextmanager
def saturating(setup: Setup) -> Iterator[None]:
    text = setup.rows.read_bytes()
    is_enough = threading.Event()

    def call() -> None:
        while not is_enough.is_set():
            setup.stream(text)

    callers = [threading.Thread(target=call) for _ in range(3)]
    for caller in callers:
        caller.start()
    yield
    is_enough.set()
    for caller in callers:
        caller.join()


def cpus_used(service: Service, window: float) -> float:
    """As the kernel counts it, not as the service reports it."""

    def ticks() -> int:
        fields = Path(f"/proc/{service.process.pid}/stat").read_text().rsplit(")")[-1].split()
        return int(fields[11]) + int(fields[12])

    before = ticks()
    elapsed = seconds(lambda: time.sleep(window))
    return (ticks() - before) / os.sysconf("SC_CLK_TCK") / elapsed


def set_cpus(manager: Endpoint, service: str, cpus: float | str) -> None:
    assert manager.request("PUT", f"/v1/quotas/{service}", {"cpus": cpus}).status == 200


def report_caps(setup: Setup) -> None:
    setup.verifiers[1].stop()
    print("\nOne verifier under load: the CPUs that it uses after its cap is changed")
    with saturating(setup):
        for cap in (0.5, 0.2, 0.8, 0.5):
            set_cpus(setup.manager, "v0", cap)
            first, second, later = (cpus_used(setup.verifiers[0], window) for window in (0.5, 1, 5))
            print(
                f"  cap {cap}: {first:.2f} in the first 0.5 s,"
                f" {second:.2f} in the next 1 s, {later:.2f} in the next 5 s"
            )
    set_cpus(setup.manager, "v0", "auto")


def report_starvation(setup: Setup) -> None:
    print("\nRows a second under load, with two verifiers")
    rates = []
    trials: list[tuple[str, float | str]] = [("m", "auto"), ("m", 0.1), ("reward-verifier", 0.1)]
    with saturating(setup):
        for service, cpus in trials:
            set_cpus(setup.manager, service, cpus)
            time.sleep(2)
            before = setup.manager.metric("results_total")
            elapsed = seconds(lambda: time.sleep(LOAD_SECONDS))
            rates.append((setup.manager.metric("results_total") - before) / elapsed)
            name = (
                "all automatic"
                if cpus == "auto"
                else f"{'manager' if service == 'm' else 'verifiers'} at {cpus} CPU"
            )
            print(f"  {name:22}{rates[-1]:9,.0f} {rates[-1] / rates[0]:5.0%}")
            for reason in itertools.islice(setup.manager.health()["reasons"], 1):
                print(f"    {reason}")
            set_cpus(setup.manager, service, "auto")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True, help="where bare_http was built")
    parser.add_argument("rows", type=Path, help="any file that `rollyard score` reads")
    arguments = parser.parse_args()
    if not arguments.rows.is_file():
        raise SystemExit(
            f"There is no {arguments.rows}. Name a file of rows: make bench-cluster ROWS=FILE"
        )
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Cluster(Path(scratch))) as cluster,
    ):
        bench = Bench(ROLLYARD, arguments.aids, Path(scratch))
        lines, pairs = load(bench, arguments.rows)
        setup = Setup(bench, bench.write("rows.jsonl", lines), lines, *cluster.start_scoring(2))
        report_batches(setup, pairs)
        report_single_rows(setup)
        report_starvation(setup)
        report_caps(setup)


if __name__ == "__main__":
    main()
