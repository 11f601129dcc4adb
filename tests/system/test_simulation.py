"""The simulation's replays. `make test` runs its seeds by itself."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.cluster import ROOT

SIMULATION = ROOT / os.environ.get("SIMULATION", "build/release/tests/simulation/simulate")


def trace(seed: int, program: Path = SIMULATION) -> list[bytes]:
    return subprocess.check_output([program, "--replay", str(seed)]).splitlines()


def test_a_seed_gives_the_same_trace_in_every_process() -> None:
    first = trace(1)
    assert len(first) > 1000
    assert first[-1].startswith(b"Seed 1 kept every invariant")
    assert trace(1) == first
    assert trace(2)[:-1] != first[:-1]


@pytest.mark.skipif("tsan" in SIMULATION.parts, reason="ThreadSanitizer cannot follow coroutines")
def test_so_does_a_training_run() -> None:
    program = SIMULATION.parent / "training/simulate"
    first = trace(1, program)
    assert first[-1].startswith(b"Seed 1 kept every invariant")
    assert trace(1, program) == first
    assert trace(2, program)[:-1] != first[:-1]
