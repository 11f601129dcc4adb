"""Times Rollyard and Math-Verify side by side. The method is in docs/benchmarks.md."""

import argparse
import gzip
import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.bench.peer import PeerRun, run_peer
from tests.bench.timing import median_seconds, seconds_once
from tests.support.hard_rows import hard_rows

BATCH_SIZES = (2048, 16384)
LONG_RESPONSE_BYTES = range(20_000, 45_001)
LONG_ROWS = 4096


@dataclass(frozen=True)
class Bench:
    rollyard: Path
    aids: Path
    scratch: Path

    def write(self, name: str, lines: list[bytes]) -> Path:
        path = self.scratch / name
        path.write_bytes(b"".join(line + b"\n" for line in lines))
        return path

    def command(self, rows: Path, threads: int, scorer: str = "math") -> list[str]:
        return [
            str(self.rollyard),
            "score",
            str(rows),
            f"--threads={threads}",
            f"--scorer={scorer}",
        ]

    def peak_megabytes(self, command: list[str]) -> float:
        # A child of Python would report Python's own peak.
        report = self.scratch / "peak.txt"
        seconds_once(
            ["/usr/bin/time", "--quiet", "--format=%M", f"--output={report}", *command],
            self.scratch,
        )
        return int(report.read_text()) * 1024 / 1e6

    def slowest_row_milliseconds(self, rows: Path) -> float:
        outputs = (
            subprocess.check_output([self.aids / "row_times", rows, scorer])
            for scorer in ("math", "math-lenient")
        )
        return max(float(value) for output in outputs for value in output.split()) / 1000


def load(bench: Bench, path: Path) -> tuple[list[bytes], list[tuple[str, str]]]:
    """Rollyard's input lines, and the same rows as pairs. JSON Lines keep every byte."""
    plain = subprocess.check_output([bench.aids / "plain_rows", path]).splitlines()
    content = path.read_bytes()
    lines = (gzip.decompress(content) if content[:2] == b"\x1f\x8b" else content).splitlines()
    is_json_lines = len(lines) == len(plain) and all(line[:1] == b"{" for line in lines)
    pairs = [(row["ground_truth"], row["response"]) for row in map(json.loads, plain)]
    return lines if is_json_lines else plain, pairs


def compare(bench: Bench, rows: Path, pairs: list[tuple[str, str]], threads: int) -> PeerRun:
    commands = [bench.command(rows, threads, scorer) for scorer in ("math", "math-lenient")]
    rounds: list[list[float]] = []
    peer = run_peer(
        pairs, threads, lambda: rounds.append([seconds_once(c, bench.scratch) for c in commands])
    )
    strict, lenient = map(statistics.fmean, zip(*rounds, strict=True))
    print(
        f"{len(pairs):7,} {threads:8} {peer.seconds:10.2f} s"
        f" {strict * 1000:8.1f} ms {peer.seconds / strict:7,.0f}x"
        f" {lenient * 1000:10.1f} ms {peer.seconds / lenient:7,.0f}x",
        flush=True,
    )
    return peer


def report_limits(bench: Bench, lines: list[bytes], peer: PeerRun) -> None:
    once = bench.write("once.jsonl", lines)
    hard = bench.write("hard.jsonl", [json.dumps(row).encode() for row in hard_rows()])
    print(
        f"\nSlowest row: Rollyard {bench.slowest_row_milliseconds(once):.2f} ms,"
        f" Math-Verify {peer.slowest_row_seconds * 1000:,.0f} ms"
    )
    print(f"Slowest of the rows made to be slow: {bench.slowest_row_milliseconds(hard):.1f} ms")
    tenfold = bench.write("tenfold.jsonl", lines * 10)
    commands = [bench.command(once, 1), bench.command(tenfold, 1)]
    # Two processes share nothing, so they show the most that this machine's second core gives.
    left, right = (shlex.join(bench.command(bench.write(name, lines * 5), 1)) for name in "ab")
    halves = ["sh", "-c", f"{left} & {right}; wait"]
    small, large, shared, apart = median_seconds(
        [*commands, bench.command(tenfold, 2), halves], bench.scratch
    )
    before, after = map(bench.peak_megabytes, commands)
    print(
        f"Ten times the rows: {large / small:.1f} times the time;"
        f" peak memory {after:.1f} MB, from {before:.1f} MB"
    )
    print(
        f"A second thread on those: {large / shared:.2f} times the speed;"
        f" two processes on a half each: {large / apart:.2f}"
    )


def report_long_responses(bench: Bench, lines: list[bytes], pairs: list[tuple[str, str]]) -> None:
    sizes = (len(response.encode(errors="replace")) for _, response in pairs)
    long = [line for line, size in zip(lines, sizes, strict=True) if size in LONG_RESPONSE_BYTES]
    if not long:
        print("No response is about 30 KB long, so those are not timed.")
        return
    rows = bench.write("long.jsonl", list(itertools.islice(itertools.cycle(long), LONG_ROWS)))
    reading = ["dd", f"if={rows}", "of=/dev/null", "bs=384K"]
    scored, read = median_seconds([bench.command(rows, 1), reading], bench.scratch)
    size = rows.stat().st_size
    print(
        f"{len(long)} rows of {size / LONG_ROWS / 1000:.0f} KB, repeated to {size / 1e6:.0f} MB:"
        f" {size / scored / 1e9:.2f} GB/s on one thread; reading alone {size / read / 1e9:.2f} GB/s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True, help="where row_times was built")
    parser.add_argument("rollyard", type=Path)
    parser.add_argument("rows", type=Path, help="any file that `rollyard score` reads")
    arguments = parser.parse_args()
    if not arguments.rows.is_file():
        sys.exit(f"There is no {arguments.rows}. Name a file of rows: make bench ROWS=FILE")

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(arguments.rollyard, arguments.aids, Path(scratch))
        lines, pairs = load(bench, arguments.rows)
        if not pairs:
            sys.exit(f"{arguments.rows} has no readable row; see `rollyard score` for why.")
        print("   rows  threads  Math-Verify        math    ratio  math-lenient    ratio")
        for size in sorted({min(size, len(pairs)) for size in BATCH_SIZES}):
            rows = bench.write("batch.jsonl", lines[:size])
            thread_counts = sorted({1, len(os.sched_getaffinity(0))})
            peers = [compare(bench, rows, pairs[:size], threads) for threads in thread_counts]
        report_limits(bench, lines[:size], peers[0])
        report_long_responses(bench, lines, pairs)


if __name__ == "__main__":
    main()
