"""Measures training loops on simulated engines. The method is in docs/benchmarks.md."""

import argparse
import json
import statistics
import time
from pathlib import Path

from tests.bench.rollouts import Bench, bench, peak_mib, read_lengths, sums

TOKENS_AN_EVENT = 16
MIB = 1024 * 1024


def update_weights(run: Bench, version: int) -> None:
    run.post(
        "/v1/engines/weights", {"job": "job", "weight_version": version, "path": f"/v{version}"}
    )


def train(lengths: list[int], steps: int, bound: int, seconds: float) -> tuple[float, float, float]:
    """Seconds a step, how many of those it waited for groups, and the share of tokens wasted."""
    with bench(lengths=lengths, token_seconds=0.001) as run:
        started, waited, delivered = time.monotonic(), 0.0, 0
        run.submit(64 * steps, n=8, groups=64, steps=steps, max_tokens=4096, max_staleness=bound)
        for step in range(steps):
            asked = time.monotonic()
            lines, read = run.read_groups(f"?step={step}")
            waited += read - asked
            samples = [sample for line in lines for sample in json.loads(line)["samples"]]
            assert len(samples) == 64 * 8
            assert min(min(sample["weight_versions"]) for sample in samples) >= step - bound
            delivered += sum(sample["tokens"] for sample in samples)
            time.sleep(max(0, read + seconds - time.monotonic()))
            update_weights(run, step + 1)
        elapsed = time.monotonic() - started
        # A cancelled request is charged a whole event, for the tokens that it had not sent.
        seen = [engine.seen() for engine in run.engines]
        made = sum(s["tokens"] + TOKENS_AN_EVENT * s.get("cancelled", 0) for s in seen)
    return elapsed / steps, waited / steps, 1 - delivered / made


def measure_overlap(lengths: list[int], steps: int) -> None:
    generation = train(lengths, 5, 0, 0)[1]
    print(f"Generating a step takes {generation:.2f} s.\n")
    print("| Training | `max_staleness` | A step | Waiting | Speed-up | Thrown away |")
    print("|---|---|---|---|---|---|")
    # With the shorter training, updates interrupt samples that are being generated.
    for seconds in (generation, generation / 4):
        runs = [train(lengths, steps, bound, seconds) for bound in (0, 1)]
        for bound, (step, waited, waste) in enumerate(runs):
            times = f"{seconds:.2f} s | {bound} | {step:.2f} s | {waited:.2f} s"
            print(f"| {times} | {runs[0][0] / step:.2f}× | {waste:.2%} |", flush=True)
    print()


def disk_mib(run: Bench) -> float:
    sizes = 0
    for path in (run.scratch / "data").rglob("*"):
        try:
            sizes += path.stat().st_size
        except FileNotFoundError:
            continue
    return sizes / MIB


def measure_long_run(lengths: list[int], steps: int) -> None:
    print("| Steps | A step | Disk | Peak memory |\n|---|---|---|---|")
    with bench(lengths=lengths) as run:
        run.submit(4096, n=8, groups=16, epochs=100, shuffle=True, keep_steps=8)
        times, sizes = [], []
        for step in range(steps):
            started = time.monotonic()
            run.post("/v1/rollouts/job/steps", {"steps": step + 1})
            assert len(run.read_groups(f"?step={step}")[0]) == 16
            update_weights(run, step + 1)
            times.append(time.monotonic() - started)
            sizes.append(disk_mib(run))
            if len(times) == steps // 5:
                span = f"{step + 1 - len(times):,} to {step:,}"
                took, disk = statistics.median(times) * 1000, statistics.median(sizes)
                print(
                    f"| {span} | {took:.0f} ms | {disk:.1f} MiB | {peak_mib(run.manager):.0f} MiB |"
                )
                times, sizes = [], []
    print()


def measure_appending(count: int) -> None:
    piece = 50_000
    print("| Prompts | The last million took | Disk | Peak memory |\n|---|---|---|---|")
    with bench(lengths=[64]) as run:
        run.submit(piece, n=8, groups=64, steps=0, shuffle=True)
        seconds = 0.0
        for offset in range(piece, count, piece):
            body = json.dumps({"prompts": sums(piece, offset), "offset": offset}).encode()
            started = time.monotonic()
            run.post("/v1/rollouts/job/prompts", body)
            seconds += time.monotonic() - started
            if (offset + piece) % 1_000_000 == 0:
                room = f"{disk_mib(run):,.0f} MiB | {peak_mib(run.manager):.0f} MiB"
                print(f"| {offset + piece:,} | {seconds:.1f} s | {room} |", flush=True)
                seconds = 0
        started = time.monotonic()
        run.post("/v1/rollouts/job/steps", {"steps": 1})
        lines, ended = run.read_groups("?step=0")
    numbers = [int(json.loads(line)["prompt_id"][1:]) for line in lines]
    print(f"\nStep 0 took {ended - started:.2f} s: prompts {min(numbers):,} to {max(numbers):,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("--only", default="", choices=["", "overlap", "long", "append"])
    given = parser.parse_args()
    lengths = read_lengths(given.rows)
    if given.only in ("", "overlap"):
        measure_overlap(lengths, 30)
    if given.only in ("", "long"):
        measure_long_run(lengths, 2000)
    if given.only in ("", "append"):
        measure_appending(10_000_000)


if __name__ == "__main__":
    main()
