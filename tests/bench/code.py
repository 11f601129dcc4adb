"""Times `rollyard score` and the human-eval package's harness on HumanEval's own solutions.

Both are whole commands on the same cores and interpreter. They take turns, so that a noisy moment
hits them alike.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PEER = """
import sys
from human_eval.evaluation import evaluate_functional_correctness as evaluate
evaluate(sys.argv[1], [1], int(sys.argv[3]), 10.0, sys.argv[2])
"""


def write_rows(path: Path, rows: list[dict[str, Any]]) -> str:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def seconds_once(command: list[str], results: Path, count: int) -> float:
    results.unlink(missing_ok=True)
    start = time.perf_counter()
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"{command[0]} failed:\n{process.stderr[-2000:]}")
    rows = map(json.loads, results.read_text().splitlines())
    passed = sum(row.get("passed") or row.get("status") == "correct" for row in rows)
    if passed != count:
        sys.exit(f"{command[0]} passed only {passed} of {count} correct solutions.")
    return seconds


def measure(
    rollyard: str, problems: list[dict[str, Any]], copies: int, runs: int, scratch: Path
) -> dict[str, float]:
    samples = [
        {
            "task_id": problem["task_id"],
            "prompt": problem["prompt"],
            "completion": problem["canonical_solution"],
            "ground_truth": {key: problem[key] for key in ("test", "entry_point")},
        }
        for problem in problems
    ] * copies
    rows = write_rows(scratch / "rows.jsonl", samples)
    peer = [sys.executable, "-c", PEER, rows, write_rows(scratch / "problems.jsonl", problems)]
    results = Path(f"{rows}_results.jsonl")
    cores = len(os.sched_getaffinity(0))
    commands = {f"human-eval, {n} workers": [*peer, str(n)] for n in (cores, 2 * cores, 4 * cores)}
    commands["Rollyard"] = [rollyard, "score", rows, "--scorer", "code", "--allow-code"]
    commands["Rollyard"] += ["--python", sys.executable, "-o", str(results)]
    print(f"{len(samples):,} rows on {cores} cores; the median of {runs} runs", flush=True)
    rounds = [
        {name: seconds_once(command, results, len(samples)) for name, command in commands.items()}
        for _ in range(runs)
    ]
    return {
        name: len(samples) / statistics.median(times[name] for times in rounds) for name in commands
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="the most problems to use")
    parser.add_argument("--copies", type=int, default=5, help="rows for each problem")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("rollyard")
    parser.add_argument("problems", type=Path, help="HumanEval, as JSON Lines")
    arguments = parser.parse_args()
    if not arguments.problems.is_file():
        sys.exit(f"There is no {arguments.problems}. Name its folder: make bench-code DATA=FOLDER")
    problems = list(map(json.loads, arguments.problems.read_text().splitlines()))[: arguments.limit]
    with tempfile.TemporaryDirectory() as scratch:
        rates = measure(
            arguments.rollyard, problems, arguments.copies, arguments.runs, Path(scratch)
        )
    best_peer = max(rate for name, rate in rates.items() if name != "Rollyard")
    for name, rate in rates.items():
        print(f"{name:26}{rate:8.1f} rows/s {rate / best_peer:6.2f}x")


if __name__ == "__main__":
    main()
