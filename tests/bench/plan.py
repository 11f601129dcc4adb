"""Times plans for clusters of growing size. The method is in docs/benchmarks.md."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from tests.bench.timing import median_seconds
from tests.support.cluster import ROLLYARD

SIZES = (128, 1024, 8192)


def planner_seconds(aids: Path, request: dict[str, object]) -> float:
    return float(subprocess.check_output([aids / "plan_time"], input=json.dumps(request).encode()))


def bridged(nodes: int) -> str:
    """GPU n has NVLink only to GPU n + 4, so each node's groups have to be searched for."""
    rows = [
        " ".join("X" if a == b else "NV4" if a % 4 == b % 4 else "SYS" for b in range(8))
        for a in range(8)
    ]
    return json.dumps([{"count": nodes, "gpus": 8, "links": rows}])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--aids", type=Path, required=True)
    aids = parser.parse_args().aids
    columns = ["Planner", "With links, `--split gpus`", "A refusal", "Command", "With `--json`"]
    print(f"| Nodes × 8 GPUs | {' | '.join(columns)} |\n{'|---' * 6}|")
    previous: list[float] = []
    for nodes in SIZES:
        batch: dict[str, object] = {"batch_size": nodes * 5, "repeat_times": 8}
        described = batch | {"nodes": nodes, "gpus_per_node": 8}
        times = [
            planner_seconds(aids, described),
            planner_seconds(aids, batch | {"inventory": bridged(nodes), "tp": 2, "split": "gpus"}),
            planner_seconds(aids, described | {"batch_size": 1, "repeat_times": 1}),
        ]
        command = [str(ROLLYARD), "plan"]
        command += [f"--{key.replace('_', '-')}={value}" for key, value in described.items()]
        subprocess.run(command, check=True, capture_output=True)
        with tempfile.TemporaryDirectory() as scratch:
            times += median_seconds([command, [*command, "--json"]], Path(scratch))
        growth = [f" ({now / before:.1f}×)" for now, before in zip(times, previous, strict=False)]
        cells = [f"{now * 1000:.1f} ms" + "".join(growth[i : i + 1]) for i, now in enumerate(times)]
        print(f"| {nodes:,} | {' | '.join(cells)} |")
        previous = times


if __name__ == "__main__":
    main()
