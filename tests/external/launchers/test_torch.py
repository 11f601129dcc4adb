"""Real torch.distributed jobs on the CPU, started from nothing but what a plan says."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.plans import emit, plan, workers

WORKER = Path(__file__).with_name("gloo_worker.py")
BARE = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "GLOO_SOCKET_IFNAME": "lo"}
TWO_NODES = "--hosts 127.0.0.1,127.0.0.1"
PLANS = [
    f"{TWO_NODES} --visible-devices 7,2,5 --split gpus --engines 2",
    f"{TWO_NODES} --gpus-per-node 4 --mode train --gpus-per-worker 2",
    "--gpus-per-node 2 --gpus-per-worker 0.5",
]


def check_job(commands, trainers):
    processes = [
        subprocess.Popen(command, env=BARE | variables, stdout=subprocess.PIPE)
        for command, variables in commands
    ]
    try:
        lines = [
            line
            for process in processes
            for line in process.communicate(timeout=300)[0].splitlines()
        ]
    finally:
        for process in processes:
            process.terminate()
    assert [process.returncode for process in processes] == [0] * len(processes)
    planned = [
        [str(worker["node_rank"]), str(worker["local_rank"]), worker["env"]["CUDA_VISIBLE_DEVICES"]]
        for worker in trainers
    ]
    assert sorted(map(json.loads, lines)) == [[rank, planned] for rank in range(len(trainers))]


@pytest.mark.parametrize("flags", PLANS)
def test_from_the_workers_environments(flags):
    trainers = workers(plan(flags), "trainer")
    assert len(trainers) > 1
    check_job([([sys.executable, WORKER], worker["env"]) for worker in trainers], trainers)


@pytest.mark.parametrize("flags", PLANS)
def test_from_each_nodes_torchrun_script(flags):
    trainers = workers(plan(flags), "trainer")
    nodes = {worker["node"] for worker in trainers}
    scripts = [emit("torchrun", flags, f"--only-node={node}") for node in nodes]
    check_job([(["sh", "-c", script, "sh", WORKER], {}) for script in scripts], trainers)
