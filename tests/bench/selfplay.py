"""Measures self-play: shared batches, a ResNet on the CPU, the search alone, and a real GPU.

Rollyard's figures come from the summary.json of the real command. The runs of a table take turns,
so that a noisy moment hits them alike, and each figure is a median.
"""

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tests.bench import selfplay_peers as peers

Figures = dict[str, float]
Key = TypeVar("Key", bound=Hashable)

BOARDS = (1, 8, 64)
BATCH_SIZE = 8
SIMULATIONS = 800
NETWORK = Path(__file__).parents[2] / "examples/selfplay/network.py"


@dataclass
class Bench:
    rollyard: str
    runs: int
    threads: int
    device: str
    scratch: Path

    def play(self, **settings: object) -> Figures:
        settings = {"seed": 1, "threads": self.threads, "batch_size": BATCH_SIZE} | settings
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
        with tempfile.TemporaryDirectory(dir=self.scratch) as output:
            run([self.rollyard, "selfplay", *flags, "-o", output])
            return figures_of(json.loads(Path(output, "summary.json").read_text()))

    def medians(self, trials: Mapping[Key, Callable[[], Figures]]) -> dict[Key, Figures]:
        rounds = [{key: trial() for key, trial in trials.items()} for _ in range(self.runs)]
        return {
            key: {name: statistics.median(each[key][name] for each in rounds) for name in figures}
            for key, figures in rounds[0].items()
        }


def run(command: list[str]) -> None:
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{process.stderr[-2000:]}")


def figures_of(summary: dict[str, Any]) -> Figures:
    return {
        "positions": summary["positions_per_second"],
        "simulations": summary["simulations"] / summary["play_seconds"],
        "fill": summary["batch_fill"],
        "hits": summary["cache_hits"] / (summary["cache_hits"] + summary["positions"]),
    }


def print_scaling(title: str, by_boards: dict[int, Figures]) -> None:
    print(f"  {title}\n    games  positions/s   ratio  batches full  cache hits  simulations/s")
    for boards, row in by_boards.items():
        ratio = row["positions"] / by_boards[1]["positions"]
        print(
            f"    {boards:5} {row['positions']:12,.0f} {ratio:6.1f}x {row['fill']:13.1%}"
            f" {row['hits']:11.1%} {row['simulations']:14,.0f}"
        )


def measure_batching(bench: Bench) -> None:
    model = "simulated:2ms+10us"
    print(f"A simulated GPU ({model}), {SIMULATIONS} simulations a move, one game on each board")
    for title, game, plies in (("chess, 12 plies", "chess", 12), ("connect4", "connect4", 42)):
        play = partial(bench.play, game=game, model=model, simulations=SIMULATIONS, max_plies=plies)
        trials = {boards: partial(play, games=boards, parallel_games=boards) for boards in BOARDS}
        print_scaling(title, bench.medians(trials))


def measure_onnx(bench: Bench) -> None:
    os.environ["ROLLYARD_ONNXRUNTIME"] = str(peers.onnx_runtime_folder())
    print("A ResNet of 3 blocks and 32 channels in ONNX Runtime, in positions/s")
    print("    game      games  batch  Rollyard  alone: one call  side by side  of the better")
    for game, games, plies, counts in (("connect4", 64, 42, BOARDS), ("chess", 8, 40, (8,))):
        model = bench.scratch / f"{game}.onnx"
        run([sys.executable, str(NETWORK), "--game", game, "-o", str(model)])
        play = partial(bench.play, game=game, model=model, games=games, max_plies=plies)
        for boards in counts:
            batch = boards * BATCH_SIZE
            alone = partial(peers.time_onnx_runtime, model, batch)
            trials = {
                "ours": partial(play, parallel_games=boards, simulations=200),
                "one call": partial(alone, callers=1, threads_each=bench.threads),
                "side by side": partial(alone, callers=bench.threads, threads_each=1),
            }
            ours, one, several = (row["positions"] for row in bench.medians(trials).values())
            print(
                f"    {game:9} {boards:5} {batch:6} {ours:9,.0f} {one:16,.0f} {several:13,.0f}"
                f" {ours / max(one, several):14.0%}"
            )


def measure_search(bench: Bench) -> None:
    print(f"Search alone on one core, {SIMULATIONS} simulations a move, in simulations/s")
    print("    game        Rollyard  OpenSpiel   ratio")
    open_spiel = peers.OpenSpiel(bench.scratch, SIMULATIONS)
    play = partial(bench.play, model="uniform", threads=1, simulations=SIMULATIONS)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    for game, its_name, games, its_games, plies in (
        ("connect4", "connect_four", 200, 50, 42),
        ("chess", "chess", 24, 3, 60),
    ):
        trials = {
            "ours": partial(play, game=game, games=games, max_plies=plies),
            "theirs": partial(open_spiel.time, its_name, its_games, plies),
        }
        ours, theirs = (row["simulations"] for row in bench.medians(trials).values())
        print(f"    {game:9} {ours:10,.0f} {theirs:10,.0f} {ours / theirs:6.1f}x")
    os.sched_setaffinity(0, cores)


def measure_gpu(bench: Bench) -> None:
    import torch
    from rollyard import selfplay
    from rollyard.games import Game

    if bench.device.startswith("cuda") and not torch.cuda.is_available():
        print("The PyTorch callback on a GPU: skipped, as PyTorch finds no CUDA device.")
        return
    sys.path.insert(0, str(NETWORK.parent))
    game = Game("chess")
    torch.manual_seed(1)
    network = importlib.import_module(NETWORK.stem).ResNet(game.shape, game.policy_size, 10, 128)
    network.to(bench.device).eval()

    def evaluate(planes: Any) -> tuple[Any, Any]:
        with torch.inference_mode():
            values, logits = network(torch.tensor(planes, device=bench.device))
        return values.cpu().numpy(), logits.cpu().numpy()

    def play(boards: int, plies: int) -> Figures:
        settings: dict[str, Any] = {"games": boards, "parallel_games": boards, "max_plies": plies}
        settings |= {"seed": 1, "threads": bench.threads, "batch_size": BATCH_SIZE}
        with tempfile.TemporaryDirectory(dir=bench.scratch) as output:
            summary = selfplay(
                "chess", output, evaluator=evaluate, simulations=SIMULATIONS, **settings
            )
        return figures_of(summary)

    name = torch.cuda.get_device_name(bench.device) if "cuda" in bench.device else bench.device
    print(f"A ResNet of 10 blocks and 128 channels, through the PyTorch callback on {name}")
    for boards in BOARDS:
        play(boards, 1)  # PyTorch loads its kernels at their first use.
    trials = {boards: partial(play, boards, 12) for boards in BOARDS}
    print_scaling("chess, 12 plies", bench.medians(trials))


PARTS = {
    "batching": measure_batching,
    "onnx": measure_onnx,
    "search": measure_search,
    "gpu": measure_gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help=f"some of {','.join(PARTS)}")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--device", default="cuda", help="PyTorch's, for the part gpu")
    parser.add_argument("rollyard")
    arguments = parser.parse_args()
    parts = arguments.only.replace(",", " ").split() or list(PARTS)
    if unknown := set(parts) - set(PARTS):
        parser.error(f"--only takes {', '.join(PARTS)}; not {', '.join(sorted(unknown))}")
    print(f"{arguments.threads} threads; the median of {arguments.runs} runs")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            arguments.rollyard, arguments.runs, arguments.threads, arguments.device, Path(scratch)
        )
        for part in parts:
            print(flush=True)
            PARTS[part](bench)


if __name__ == "__main__":
    main()
