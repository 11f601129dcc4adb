"""What TLS costs, on nng, on REST and on both. The method is in docs/benchmarks.md."""

import argparse
import contextlib
import http.client
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench.speed import Bench, load
from tests.support.certificates import Authority
from tests.support.cluster import ROLLYARD, Cluster

ROUNDS = 15
SMALL_REQUESTS = 200
NEW_CONNECTIONS = 10


def seconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def post(connection: http.client.HTTPConnection, body: bytes, kind: str = "json") -> bytes:
    connection.request("POST", "/v1/score", body, {"Content-Type": f"application/{kind}"})
    response = connection.getresponse()
    answer = response.read()
    assert response.status == 200, answer
    return answer


class Trial:
    """One cluster, and its times."""

    def __init__(self, cluster: Cluster, lines: list[bytes]) -> None:
        self.connection = cluster.start_scoring(2)[0].connect()
        self.text = b"\n".join(lines) + b"\n"
        self.bodies = [b'{"items":[' + line + b"]}" for line in lines[:SMALL_REQUESTS]]
        self.batches: list[float] = []
        self.kept: list[float] = []
        self.fresh: list[float] = []

    def stream(self) -> bytes:
        return post(self.connection, self.text, "x-ndjson")

    def run_round(self) -> None:
        self.batches.append(seconds(self.stream))
        self.kept += [seconds(post, self.connection, body) for body in self.bodies]
        for body in self.bodies[:NEW_CONNECTIONS]:
            self.connection.close()
            self.fresh.append(seconds(post, self.connection, body))


def report(trials: dict[str, Trial], rows: int) -> None:
    plain = trials["plain"]
    print(f"{rows:,} rows of {len(plain.text) / rows:,.0f} bytes; a manager and two verifiers")
    print(f"{'':12}{'rows/s':>9}{'':6}{'one row: p50':>16}{'p99':>10}{'new connection':>17}")
    for name, trial in trials.items():
        batch = statistics.median(trial.batches)
        share = statistics.median(plain.batches) / batch
        percentiles = statistics.quantiles(trial.kept, n=100)
        print(
            f"{name:12}{rows / batch:9,.0f}{share:6.0%}{percentiles[49] * 1000:13.2f} ms"
            f"{percentiles[98] * 1000:7.2f} ms{statistics.median(trial.fresh) * 1000:14.2f} ms"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True, help="where plain_rows was built")
    parser.add_argument("rows", type=Path, help="any file that `rollyard score` reads")
    arguments = parser.parse_args()
    if not arguments.rows.is_file():
        raise SystemExit(f"There is no {arguments.rows}. Name a file: make bench-tls ROWS=FILE")
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench = Bench(ROLLYARD, arguments.aids, scratch)
        lines, _ = load(bench, arguments.rows)
        local = bench.command(bench.write("rows.jsonl", lines), 1)
        expected = subprocess.run(local, capture_output=True, check=False).stdout
        files = Authority(scratch / "certificates").service
        trials = {}
        for name, variables in {
            "plain": {},
            "TLS on nng": files | {"ROLLYARD_TLS_ONLY": "nng"},
            "TLS on REST": files | {"ROLLYARD_TLS_ONLY": "rest"},
            "TLS on both": files,
        }.items():
            (scratch / name).mkdir()
            cluster = stack.enter_context(contextlib.closing(Cluster(scratch / name)))
            cluster.environment |= variables
            trials[name] = Trial(cluster, lines)
            assert trials[name].stream() == expected
        for _ in range(ROUNDS):
            for trial in trials.values():
                trial.run_round()
        report(trials, len(lines))


if __name__ == "__main__":
    main()
