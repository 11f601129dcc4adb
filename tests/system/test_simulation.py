"""The simulation's replays. `make test` runs its seeds by itself."""

import os
import subprocess

from tests.support.cluster import ROOT

SIMULATION = ROOT / os.environ.get("SIMULATION", "build/release/tests/simulation/simulate")


def trace(seed: int) -> list[bytes]:
    return subprocess.check_output([SIMULATION, "--replay", str(seed)]).splitlines()


def test_a_seed_gives_the_same_trace_in_every_process() -> None:
    first = trace(1)
    assert len(first) > 1000
    assert first[-1].startswith(b"Seed 1 kept every invariant")
    assert trace(1) == first
    assert trace(2)[:-1] != first[:-1]
