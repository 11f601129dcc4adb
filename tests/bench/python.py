"""Times the Python package and Math-Verify on the same rows, on one core."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rollyard

from tests.bench.peer import run_peer

Way = Callable[[list[str], list[str], str], object]


def in_a_batch(responses: list[str], golds: list[str], scorer: str) -> object:
    return rollyard.score(responses, golds, scorer=scorer)


def one_by_one(responses: list[str], golds: list[str], scorer: str) -> object:
    verdicts: list[bool | None] = []
    for response, gold in zip(responses, golds, strict=True):
        try:
            verdicts.append(rollyard.verify(gold, response, scorer=scorer))
        except rollyard.ScoringError:
            verdicts.append(None)
    return verdicts


def seconds_once(way: Way, lines: list[bytes], scorer: str) -> float:
    # New strings, since a str keeps its UTF-8 form once it has been asked for it.
    rows = [json.loads(line) for line in lines]
    responses, golds = ([row[key] for row in rows] for key in ("response", "ground_truth"))
    start = time.perf_counter()
    way(responses, golds, scorer)
    return time.perf_counter() - start


WAYS: list[tuple[str, Way, str]] = [
    (f"{name}(), {scorer}", way, scorer)
    for scorer in ("math", "math-lenient")
    for name, way in (("score", in_a_batch), ("verify", one_by_one))
]


def time_each_way(lines: list[bytes]) -> list[float]:
    times = []
    for _, way, scorer in WAYS:
        # A new thread has new scorers, which remember no gold.
        with ThreadPoolExecutor(1) as thread:
            times.append(thread.submit(seconds_once, way, lines, scorer).result())
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True, help="where plain_rows was built")
    parser.add_argument("--limit", type=int, default=16384, help="the most rows to use")
    parser.add_argument("rows", type=Path, help="any file that `rollyard score` reads")
    arguments = parser.parse_args()
    if not arguments.rows.is_file():
        sys.exit(f"There is no {arguments.rows}. Name a file of rows: make bench-python ROWS=FILE")
    plain = subprocess.check_output([arguments.aids / "plain_rows", arguments.rows])
    lines = plain.splitlines()[: arguments.limit]
    if not lines:
        sys.exit(f"{arguments.rows} has no readable row; see `rollyard score` for why.")

    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    pairs = [(row["ground_truth"], row["response"]) for row in map(json.loads, lines)]
    rounds: list[list[float]] = []
    peer = run_peer(pairs, 1, lambda: rounds.append(time_each_way(lines))).seconds
    print(f"{len(lines):,} rows on one core{'':12}a row    ratio")
    print(f"{'Math-Verify':28}{peer / len(lines) * 1e6:9.1f} us", flush=True)
    for (label, _, _), times in zip(WAYS, zip(*rounds, strict=True), strict=True):
        seconds = statistics.fmean(times)
        print(f"{label:28}{seconds / len(lines) * 1e6:9.1f} us {peer / seconds:7,.0f}x")


if __name__ == "__main__":
    main()
