"""Finds a manager's CPU time for a request, a row and a byte, and so where it saturates."""

import contextlib
import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.cluster import Cluster, Service

ROUNDS = 3
SECONDS = 1.5
CALLERS = 4
BATCH_BYTES = 4 * 1024 * 1024
BATCH_ROWS = 8192
ROW_SIZES = (128, 512, 2048, 8192, 32768)
STEP = 'So $\\frac{a}{b} = 2$, and then "c" follows.\n'


def row_of(size: int) -> bytes:
    """With as many escapes as a real response has."""
    steps = STEP * ((size - 50) // len(json.dumps(STEP)))
    return json.dumps({"response": steps + "\\boxed{42}", "ground_truth": "42"}).encode()


def cpu_seconds_a_row(manager: Service, row: bytes, count: int) -> float:
    body = b'{"items":[%b]}' % b",".join([row] * count)
    deadline = time.monotonic() + SECONDS

    def call() -> int:
        rows = 0
        with contextlib.closing(manager.connect()) as connection:
            while time.monotonic() < deadline:
                connection.request("POST", "/v1/score", body)
                assert connection.getresponse().read().count(b'"correct"') == count
                rows += count
        return rows

    before = manager.metric("cpu_seconds_total")
    with ThreadPoolExecutor(CALLERS) as pool:
        rows = sum(done.result() for done in [pool.submit(call) for _ in range(CALLERS)])
    return (manager.metric("cpu_seconds_total") - before) / rows


def main() -> None:
    rows = [row_of(size) for size in ROW_SIZES]
    trials = [(row, min(BATCH_ROWS, BATCH_BYTES // len(row))) for row in rows] + [(rows[2], 1)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(Cluster(Path(scratch))) as cluster,
    ):
        manager, _ = cluster.start_scoring(1)
        rounds = [[cpu_seconds_a_row(manager, *trial) for trial in trials] for _ in range(ROUNDS)]
    costs = [statistics.median(runs) for runs in zip(*rounds, strict=True)]
    print(f"{'Bytes a row':>11}{'Rows a request':>16}{'CPU a row':>13}   For each core")
    for (row, count), cost in zip(trials, costs, strict=True):
        print(
            f"{len(row):11,}{count:16,}{cost * 1e6:10.2f} µs"
            f"{1 / cost:12,.0f} rows/s{len(row) / cost / 1e6:7,.0f} MB/s"
        )
    per_byte = (costs[-2] - costs[0]) / (len(rows[-1]) - len(rows[0]))
    print(
        f"\nAbout {(costs[-1] - costs[2]) * 1e6:.0f} µs a request,"
        f" {(costs[0] - per_byte * len(rows[0])) * 1e6:.2f} µs a row"
        f" and {per_byte * 1e9:.2f} ns a byte"
    )


if __name__ == "__main__":
    main()
