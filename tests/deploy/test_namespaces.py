"""Three network namespaces on a bridge, as three nodes."""

import os
import subprocess

import pytest

from tests.cluster import ROLLYARD, eventually
from tests.deploy.load import steady_load

NODES = ["a", "b", "c"]
PREFIX = f"ry{os.getpid()}"
HUB = f"{PREFIX}hub"
SUBNET = "198.18.77"  # Set aside for benchmarks, so no real network uses it.


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True)


@pytest.fixture
def network():
    """The bridge has a namespace too, as Docker's firewall drops what crosses one on the host."""
    if subprocess.run(["ip", "netns", "add", HUB], capture_output=True).returncode:
        pytest.skip("making network namespaces needs root")
    try:
        ip(f"-n {HUB} link add name switch up type bridge")
        ip(f"link add {PREFIX} up type veth peer name to-host netns {HUB}")
        ip(f"address add {SUBNET}.254/24 dev {PREFIX}")
        ip(f"-n {HUB} link set to-host master switch up")
        for number, node in enumerate(NODES, 1):
            name = PREFIX + node
            ip(f"netns add {name}")
            ip(f"-n {name} link add eth0 up type veth peer name to-{node} netns {HUB}")
            ip(f"-n {name} address add {SUBNET}.{number}/24 dev eth0")
            ip(f"-n {name} link set lo up")
            ip(f"-n {HUB} link set to-{node} master switch up")
        yield
    finally:
        for name in [HUB, *(PREFIX + node for node in NODES)]:
            subprocess.run(["ip", "netns", "delete", name], check=False)


def test_every_node_works_and_one_that_is_cut_off_comes_back(network, cluster):
    cluster.environment |= {
        "ROLLYARD_TOKEN": "t",
        "ROLLYARD_HTTP": "0.0.0.0",
        "ROLLYARD_LISTEN": "0.0.0.0",
        "ROLLYARD_SCHEDULER": f"tcp://{SUBNET}.1:7000",
    }

    def start(node, kind, *flags):
        return cluster.launch(
            ["ip", "netns", "exec", PREFIX + node, f"{ROLLYARD}-{kind}", f"--node={node}", *flags]
        )

    for node in NODES:
        start(node, "reward-verifier", f"--id=v-{node}")
    manager = start("b", "rollout-manager")
    beside_scheduler = start("a", "rollout-manager", "--scheduler=tcp://127.0.0.1:7000")
    beside_scheduler.url = f"http://{SUBNET}.1:8080"
    manager.url = f"http://{SUBNET}.2:8080"
    start("a", "scheduler")
    eventually(lambda: manager.metric("verifiers") == beside_scheduler.metric("verifiers") == 3)

    def done(node):
        return manager.members().get(f"v-{node}", {}).get("items_done", 0)

    with steady_load(manager):
        eventually(lambda: all(map(done, NODES)))
        assert [node["name"] for node in manager.health()["nodes"]] == NODES
        ip(f"-n {HUB} link set to-c down")
        eventually(
            lambda: manager.members()["v-c"]["state"] == "lost" and manager.metric("verifiers") == 2
        )
        before = done("c")
        ip(f"-n {HUB} link set to-c up")
        eventually(lambda: done("c") > before + 50_000)
