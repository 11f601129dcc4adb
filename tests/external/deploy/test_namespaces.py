"""Three network namespaces on a bridge, as three nodes."""

import os
import subprocess
import sys
import time

import pytest

from tests.external.deploy.load import steady_load
from tests.support.certificates import Authority
from tests.support.cluster import ROLLYARD, ROOT, eventually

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
        # It would go with its namespace, but only a moment later, when the next test wants it.
        subprocess.run(["ip", "link", "delete", PREFIX], check=False)
        for name in [HUB, *(PREFIX + node for node in NODES)]:
            subprocess.run(["ip", "netns", "delete", name], check=False)


@pytest.fixture(params=["http", "https"])
def scheme(request, cluster, tmp_path):
    """With HTTPS comes mutual TLS."""
    if request.param == "https":
        hosts = [f"{SUBNET}.{number}" for number in (1, 2, 12)]
        cluster.environment |= Authority(tmp_path / "certificates", *hosts).service
    return request.param


def start(cluster, node, kind, *flags):
    environment = {
        "ROLLYARD_TOKEN": "t",
        "ROLLYARD_HTTP": "0.0.0.0",
        "ROLLYARD_LISTEN": "0.0.0.0",
        "ROLLYARD_SCHEDULER": f"tcp://{SUBNET}.1:7000",
    }
    inside = ["ip", "netns", "exec", PREFIX + node]
    return cluster.launch([*inside, f"{ROLLYARD}-{kind}", f"--node={node}", *flags], environment)


def test_every_node_works_and_one_that_is_cut_off_comes_back(network, cluster, scheme):
    for node in NODES:
        start(cluster, node, "reward-verifier", f"--id=v-{node}")
    manager = start(cluster, "b", "rollout-manager")
    beside_scheduler = start(cluster, "a", "rollout-manager", "--scheduler=tcp://127.0.0.1:7000")
    beside_scheduler.url = f"{scheme}://{SUBNET}.1:8080"
    manager.url = f"{scheme}://{SUBNET}.2:8080"
    start(cluster, "a", "scheduler")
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


def test_a_long_silent_partition_heals_without_waiting_for_tcp(network, cluster, scheme):
    """A dial that gets no answer backs off: after 35 s, its next try is at least 28 s away."""
    manager = start(cluster, "a", "rollout-manager")
    manager.url = f"{scheme}://{SUBNET}.1:8080"
    start(cluster, "a", "scheduler")
    verifier = start(cluster, "b", "reward-verifier")
    eventually(lambda: manager.metric("verifiers"))
    ip(f"-n {PREFIX}a route add blackhole {SUBNET}.2")
    time.sleep(47)
    assert not manager.metric("verifiers")
    joined = len(verifier.events("in touch with the scheduler"))
    ip(f"-n {PREFIX}a route delete blackhole {SUBNET}.2")
    eventually(
        lambda: (
            manager.metric("verifiers")
            and len(verifier.events("in touch with the scheduler")) > joined
        ),
        seconds=18,
    )


def test_a_manager_is_followed_to_a_new_address(network, cluster, scheme):
    start(cluster, "a", "scheduler")
    start(cluster, "c", "reward-verifier")
    manager = start(cluster, "b", "rollout-manager")
    manager.url = f"{scheme}://{SUBNET}.2:8080"
    eventually(lambda: manager.metric("verifiers"))
    ip(f"-n {PREFIX}b address delete {SUBNET}.2/24 dev eth0")
    ip(f"-n {PREFIX}b address add {SUBNET}.12/24 dev eth0")
    manager.url = f"{scheme}://{SUBNET}.12:8080"
    eventually(lambda: manager.events("advertising")[-1]["address"] == f"tcp://{SUBNET}.12:7020")
    with steady_load(manager):
        eventually(lambda: manager.health()["status"] == "ok")


def test_the_python_client_notices_that_a_manager_has_vanished(network, cluster):
    """Its timeout is ten minutes, and the request would wait an hour for a verifier."""
    manager = start(cluster, "a", "rollout-manager", "--max-wait=1h", "--drain-timeout=1s")
    manager.url = f"http://{SUBNET}.1:8080"
    script = f"import rollyard; rollyard.Client({manager.url!r}, token='t', patience=0)"
    with subprocess.Popen(
        [
            "ip",
            "netns",
            "exec",
            f"{PREFIX}b",
            sys.executable,
            "-c",
            f"{script}.score(['1'], ['1'])",
        ],
        env={"PATH": os.environ["PATH"], "PYTHONPATH": ROOT / "clients/python"},
        stderr=subprocess.PIPE,
    ) as caller:
        try:
            eventually(lambda: manager.metric("backlog"))
            time.sleep(1)  # For the request to be acknowledged.
            ip(f"-n {HUB} link set to-a down")
            assert b"ServiceError: no reply" in caller.communicate(timeout=60)[1]
        finally:
            caller.kill()
