"""The pods that the controllers made, run in Docker."""

import os
import uuid
from urllib.parse import urlencode

import pytest

from tests.external.deploy.load import steady_load
from tests.external.deploy.networks import bridge
from tests.external.deploy.stack import output
from tests.external.kubernetes.control_plane import Release
from tests.external.kubernetes.docker_pods import DockerPods
from tests.external.kubernetes.policy import allowed_flows, peers_of
from tests.support.cluster import ROOT, Endpoint, eventually
from tests.support.command import json_lines, read_json_lines
from tests.support.containment import LIMITS, check_containment

TOKEN = uuid.uuid4().hex


@pytest.fixture
def pods(request, plane, image, tmp_path):
    """Its parameter is the components."""
    if os.geteuid() != 0:
        pytest.skip("giving volumes to the pods' group needs root")
    release = Release(plane, getattr(request, "param", []))
    release.kubectl(
        "create", "secret", "generic", "rollyard-token", f"--from-literal=token={TOKEN}"
    )
    release.await_pods()
    with bridge() as network:
        running = DockerPods(release, image, network, tmp_path)
        yield running
        running.close()


def start(pods, kind, node, *device_flags):
    waiting = [pod for pod in pods.release.pods(kind) if "nodeName" not in pod["spec"]]
    pod = pods.start(waiting[0], node, *device_flags)
    eventually(lambda: pod.passes("startup"))
    return pod


def start_all(pods, *manager_devices):
    for kind in ("scheduler", "placement", "reward-verifier"):
        start(pods, kind, "a")
    manager = start(pods, "rollout-manager", "b", *manager_devices)
    eventually(lambda: manager.passes("readiness"))
    return manager


def endpoint(pod):
    return Endpoint(f"http://{pod.address}:8080", TOKEN)


def allowed(pods):
    peers = peers_of(pods.release.get("pods"))
    return allowed_flows(pods.release.get("networkpolicies"), peers, peers)


def test_the_pods_start_in_the_worst_order_and_make_just_the_allowed_connections(pods):
    manager = start(pods, "rollout-manager", "a")
    verifiers = [start(pods, "reward-verifier", node) for node in "ab"]
    start(pods, "placement", "b")
    assert all(pod.passes("liveness") for pod in pods.started)
    assert not manager.passes("readiness")
    scheduler = start(pods, "scheduler", "b")
    eventually(lambda: all(pod.passes("readiness") for pod in pods.started))

    client = endpoint(manager)
    eventually(lambda: client.metric("verifiers") == 2 and len(client.members()) == 5)
    members = client.members()
    for pod in pods.started:
        assert members[pod.name]["node"] == pod.manifest["spec"]["nodeName"]
    assert Endpoint(client.url).stream(b"").status == 401
    with steady_load(client):
        eventually(lambda: all(client.members()[pod.name]["items_done"] for pod in verifiers))
        quota = client.members()[verifiers[0].name]["quota"]  # It shares its node with the manager.
        assert quota["cpu_limit"] <= 1
        assert quota["memory_bytes"] <= 2**30
    output("docker", "exec", manager.container, "rollyard", "status")
    eventually(lambda: client.request("GET", "/v1/reservations").status == 200)
    output("docker", "exec", verifiers[0].container, "mktemp")
    assert endpoint(scheduler).request("GET", "/v1/overview").status == 200
    eventually(lambda: pods.flows() >= allowed(pods))
    assert pods.flows() == allowed(pods)


def test_pods_drain_under_load_and_come_back_elsewhere_with_their_data(pods):
    manager = start_all(pods)
    scheduler, _, verifier, _ = pods.started
    start(pods, "reward-verifier", "b")
    client = endpoint(manager)
    assert client.request("PUT", "/v1/quotas/reward-verifier", {"cpus": 0.5}).status == 200

    def move(pod):
        assert pod.stop() == 0
        pods.release.kubectl("delete", "pod", pod.name, "--force")
        eventually(lambda: any("nodeName" not in p["spec"] for p in pods.release.pods(pod.kind)))
        return start(pods, pod.kind, "c")

    with steady_load(client):
        move(scheduler)
        successor = move(verifier)
        eventually(lambda: client.members().get(successor.name, {}).get("items_done"))
    assert client.members()[successor.name]["quota"]["cpus"] == 0.5

    client = endpoint(move(manager))
    with steady_load(client):
        eventually(lambda: client.metric("verifiers") == 2)


@pytest.mark.parametrize("pods", [["code"]], indirect=True)
def test_programs_are_contained_at_the_restricted_level(pods):
    client = endpoint(start_all(pods))
    [verifier] = [pod for pod in pods.started if pod.kind == "reward-verifier"]
    options = [f"{name}={value}" for name, value in LIMITS.items()]
    query = urlencode({"scorer": "code", "option": options}, doseq=True)

    def score(rows):
        reply = client.stream(json_lines(rows).encode(), f"?{query}")
        assert reply.status == 200, reply.body
        return read_json_lines(reply.body)

    check_containment(score, "docker", "exec", "--interactive", verifier.container, "python3")


@pytest.mark.parametrize("pods", [["gpu"]], indirect=True)
def test_the_manager_is_granted_the_device_that_it_is_given(pods):
    """A stand-in for NVML is mounted, as NVIDIA's runtime mounts the real one."""
    driver = [f"--volume={ROOT}/build/fake-gpu:/driver:ro", "--env=LD_LIBRARY_PATH=/driver"]
    manager = start_all(pods, *driver, "--env=STAND_IN_GPUS=g")
    assert manager.spec["resources"]["limits"]["nvidia.com/gpu"] == "1"
    client = endpoint(manager)
    [device] = eventually(lambda: client.members()[manager.name]["quota"]["gpu_ids"])
    assert device.startswith("GPU-")
    assert pods.flows() <= allowed(pods)


@pytest.mark.parametrize("pods", [["tls"]], indirect=True)
def test_with_tls_the_probes_pass_and_rows_are_scored(pods, tmp_path):
    folder = tmp_path / "certificates"
    output(ROOT / "scripts/test-certificates", folder, f"{pods.subnet}.5")  # The fourth pod's.
    files = {"tls.crt": "service.crt", "tls.key": "service.key", "ca.crt": "ca.crt"}
    sources = [f"--from-file={key}={folder / name}" for key, name in files.items()]
    pods.release.kubectl("create", "secret", "generic", "rollyard-tls", *sources)
    manager = start_all(pods)
    assert all(pod.passes("liveness") and pod.passes("readiness") for pod in pods.started)
    client = Endpoint(
        f"https://{manager.address}:8080", TOKEN, {"ROLLYARD_TLS_CA": str(folder / "ca.crt")}
    )
    with steady_load(client):
        output("docker", "exec", manager.container, "rollyard", "status")
    assert pods.flows() <= allowed(pods)
