"""`make soak`: the mixed load without faults. The method is in docs/simulation.md."""

import itertools
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.external.chaos.mixed_load import MixedLoad
from tests.external.chaos.rig import SERVICES, VERIFIERS
from tests.external.deploy.stack import output

MINUTES = float(os.environ.get("MINUTES", 20))
VISIT_SECONDS = 8

# A run is cut into quarters, and the first is the warm-up. Work in progress only adds to a figure,
# so a quarter's level is its lower decile. From the second to the last it may rise by this much.
QUARTERS = 4
ALLOWED_RISE = {"memory, KiB": 512, "descriptors": 2, "threads": 1}


def measure(pid):
    """Memory leaves out mapped files, which the kernel takes and gives back as it likes."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return {
        "memory, KiB": sum(int(status[key].split()[0]) for key in ("RssAnon", "VmSwap")),
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "threads": int(status["Threads"]),
    }


def service_pid(description):
    """The container's first process only reaps. The service is its oldest child."""
    first = description["State"]["Pid"]
    return Path(f"/proc/{first}/task/{first}/children").read_text().split()[0]


def levels(samples):
    size = len(samples) // QUARTERS
    quarters = (samples[n * size : (n + 1) * size] for n in range(QUARTERS))
    return [statistics.quantiles(part, n=10, method="inclusive")[0] for part in quarters]


def is_flat(figure, samples):
    _, second, *_, last = levels(samples)
    return last - second <= ALLOWED_RISE[figure]


def host_visitors(rig, lasting, deadline):
    """One new verifier after another, each with a new id. In turn they drain, and are killed."""
    for count, ending in enumerate(itertools.cycle(["stop", "kill"])):
        if time.monotonic() > deadline:
            return count
        rig.scale(VERIFIERS + 1)
        [visitor] = set(rig.compose("ps", "-q", "reward-verifier").split()) - lasting
        time.sleep(VISIT_SECONDS)
        output("docker", ending, visitor)
        output("docker", "rm", visitor)
        time.sleep(VISIT_SECONDS)


def test_the_rule_passes_bursts_and_fails_a_slow_leak():
    seconds = range(20 * 60)
    bursts = [20_000 + min(second, 200) * 10 + 5000 * (second % 3) for second in seconds]
    assert is_flat("memory, KiB", bursts)
    assert not is_flat("memory, KiB", [kib + second for second, kib in enumerate(bursts)])
    assert not is_flat("descriptors", [30 + second // 180 for second in seconds])
    assert not is_flat("threads", [20 + second // 240 for second in seconds])


@pytest.mark.skipif(os.geteuid() != 0, reason="counting a container's descriptors needs root")
def test_memory_descriptors_and_threads_stay_flat(rig):
    watched = [description for name in SERVICES for description in rig.inspect(name)]
    pids = [service_pid(description) for description in watched]
    history = []
    with MixedLoad(rig).running(), ThreadPoolExecutor(1) as pool:
        deadline = time.monotonic() + 60 * MINUTES
        visits = pool.submit(host_visitors, rig, {each["Id"] for each in watched}, deadline)
        while time.monotonic() < deadline:
            history.append([measure(pid) for pid in pids])
            time.sleep(0.5)
        rig.say(f"{visits.result()} verifiers came and went in {MINUTES:g} minutes")
    print(f"\n{'The level in each quarter':34}{'Warm-up':>8}{2:8}{3:8}{4:8}{'Peak':>8}")
    for description, samples in zip(watched, zip(*history, strict=True), strict=True):
        name = description["Config"]["Labels"]["com.docker.compose.service"]
        for figure in ALLOWED_RISE:
            series = [sample[figure] for sample in samples]
            cells = "".join(f"{value:8,.0f}" for value in [*levels(series), max(series)])
            print(f"{name:18}{figure:16}{cells}")
            if not is_flat(figure, series):
                rig.record_violation(f"{name}: {figure} rose by over {ALLOWED_RISE[figure]}")
    rig.check_no_violations()
