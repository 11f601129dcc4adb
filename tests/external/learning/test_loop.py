"""Runs examples/selfplay/loop.py as a user would."""

import json
import subprocess
import sys
from pathlib import Path

import rollyard

LOOP = Path(__file__).parents[3] / "examples/selfplay/loop.py"


def run_loop(output, flags):
    subprocess.run([sys.executable, LOOP, "-o", output, *flags.split()], check=True)
    return json.loads((output / "rounds.json").read_text())


def test_connect_four_is_learnt(tmp_path):
    run_loop(tmp_path, "--rounds=6 --check-games=2")
    trained, untrained = tmp_path / "best.onnx", tmp_path / "network-0.onnx"
    match = rollyard.arena("connect4", trained, untrained, games=400, simulations=100, seed=1)
    assert match["wins"] >= 0.85 * match["games"]


def test_a_run_of_crazyhouse_goes_on_from_its_checkpoint(tmp_path):
    small = "--game=crazyhouse --blocks=1 --channels=8 --simulations=4 "
    small += "--games=2 --gate-games=2 --check-games=2"
    [first] = run_loop(tmp_path, f"{small} --rounds=1")
    kept, second = run_loop(tmp_path, f"{small} --rounds=2")
    assert kept == first
    assert second["samples"] > 0
