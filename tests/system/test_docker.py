"""The scheduler against a simulated Docker engine. tests/external/deploy has the real one."""

import re
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.fakes.docker import Docker, description
from tests.support.cluster import ENVIRONMENT, ROLLYARD, eventually

HOST = re.sub("[^A-Za-z0-9.]", "-", socket.gethostname())
MIB = 2**20


@pytest.fixture
def docker():
    with tempfile.TemporaryDirectory() as folder:  # A socket's path must be short.
        engine = Docker(Path(folder) / "docker.sock")
        engine.add(description("scheduler"))
        yield engine
        engine.stop()


def start_scheduler(cluster, docker, *flags):
    own = "--docker-container=ours-scheduler-1"
    return cluster.start("scheduler", "--id=s", f"--docker-socket={docker.path}", own, *flags)


def await_reason(scheduler, words):
    eventually(lambda: any(words in reason for reason in scheduler.health()["reasons"]))
    eventually(lambda: any(words in e["reason"] for e in scheduler.events("trouble with Docker")))


def test_an_absent_frozen_or_replaced_engine_is_told_and_holds_up_no_heartbeat(cluster, docker):
    scheduler = start_scheduler(cluster, docker)
    await_reason(scheduler, "mount Docker's socket")
    docker.is_awake.clear()
    docker.start()
    cluster.start("reward-verifier", "--id=v")
    eventually(lambda: "v" in scheduler.members())
    assert scheduler.request("PUT", "/v1/quotas/v", {"cpus": 0.25}).status == 200
    assert (scheduler.metric("docker_up"), docker.lists) == (0, 0)
    docker.is_awake.set()
    eventually(lambda: scheduler.metric("docker_up"))

    docker.stop()
    await_reason(scheduler, "Docker does not listen")
    docker.versions = (50, 53)
    docker.start()
    eventually(lambda: scheduler.health()["status"] == "ok")
    docker.versions = (12, 24)
    await_reason(scheduler, "Docker's API is 1.24: upgrade")


def test_a_scheduler_outside_the_stack_touches_nothing(cluster, docker):
    namesake = docker.add(description("scheduler", 2))
    namesake["Name"] = f"/{HOST}"
    docker.start()
    scheduler = cluster.start("scheduler", f"--docker-socket={docker.path}")
    await_reason(scheduler, "is not a compose container with the label")
    assert (docker.lists, docker.changes) == (0, [])


def test_only_its_own_container_is_capped_and_never_below_its_use(cluster, docker):
    ours = docker.add(description("reward-verifier", host=HOST))
    docker.add(description("reward-verifier", project="theirs", host=HOST))
    docker.add(description("placement", host=HOST))
    unlabelled = docker.add(description("reward-verifier", 2, host=HOST))
    del unlabelled["Config"]["Labels"]["rollyard.kind"]
    one_off = docker.add(description("reward-verifier", 3, host=HOST))
    one_off["Config"]["Labels"]["com.docker.compose.oneoff"] = "True"
    docker.memory_use = 300 * MIB
    docker.start()
    scheduler = start_scheduler(cluster, docker)
    cluster.start("reward-verifier", "--id=v", "--num-cpus=0.5", "--memory=256MiB")
    await_reason(scheduler, "ours-reward-verifier-1 is not yet capped at 256 MiB")
    assert "Memory" not in ours["HostConfig"]
    docker.refusals["update"] = "no such cgroup"
    docker.memory_use = 50 * MIB
    await_reason(scheduler, "cannot be changed: Docker answered 500: no such cgroup")
    assert scheduler.metric("docker_failures_total") > 0
    docker.refusals.clear()
    eventually(lambda: scheduler.metric("docker_actions_total") == 2)
    assert ours["HostConfig"]["Memory"] // MIB == 256
    assert [change[:2] for change in docker.changes] == [("update", "ours-reward-verifier-1")] * 2

    cluster.start("reward-verifier", "--id=namesake", "--num-cpus=0.1")
    await_reason(scheduler, "several services have the host name of ours-reward-verifier-1")
    assert len(docker.changes) == 2

    ours["State"]["Status"] = "restarting"
    eventually(lambda: scheduler.events("lifted a cap"))
    assert ours["HostConfig"]["Memory"] > 2**50


def start_short_of_verifiers(cluster, docker):
    docker.add(description("rollout-manager", host=HOST))
    docker.add(description("reward-verifier"))["HostConfig"] |= {
        "CpuPeriod": 100003,
        "CpuQuota": 50000,
        "Memory": 2**30,
    }
    docker.start()
    scheduler = start_scheduler(cluster, docker, "--min-verifiers=2")
    cluster.start("rollout-manager")
    return scheduler


def test_a_replica_that_cannot_start_is_removed_and_told_of(cluster, docker):
    docker.refusals["start"] = "port is already allocated"
    scheduler = start_short_of_verifiers(cluster, docker)
    await_reason(scheduler, "new verifiers do not come up")
    await_reason(scheduler, "port is already allocated")
    assert [verb for verb, *_ in docker.changes[:3]] == ["create", "connect", "remove"]
    _, name, body = docker.changes[0]
    assert name == "ours-reward-verifier-2"
    assert body["HostConfig"] == {"NetworkMode": "front", "ReadonlyRootfs": True, "Memory": 2**30}
    assert body["NetworkingConfig"] == {
        "EndpointsConfig": {"front": {"Aliases": ["reward-verifier"]}}
    }


def test_a_replica_copies_its_model_as_it_is_now(cluster, docker):
    docker.add(description("rollout-manager", host=HOST))
    model = docker.add(description("reward-verifier"))
    model["State"]["Status"] = "created"
    networks = model["NetworkSettings"]["Networks"]
    late = networks.pop("back")
    docker.start()
    scheduler = start_scheduler(cluster, docker, "--min-verifiers=2")
    cluster.start("rollout-manager")
    eventually(lambda: docker.lists > 1)
    networks["back"] = late
    model["State"]["Status"] = "running"
    eventually(lambda: scheduler.events("added a verifier"))
    assert [verb for verb, *_ in docker.changes[:3]] == ["create", "connect", "start"]


def test_a_replica_that_compose_down_missed_is_removed(cluster, docker):
    scheduler = start_short_of_verifiers(cluster, docker)
    listed = list(docker.containers.values())
    eventually(lambda: scheduler.events("added a verifier"))
    for container in listed[1:]:
        container["State"]["Status"] = "exited"
    scheduler.stop()
    assert list(docker.containers.values()) == listed


@pytest.mark.parametrize(
    ("flag", "words"),
    [("--min-verifiers=5", "above --max-verifiers, 4"), ("--max-verifiers=0", "from 1 to 256")],
)
def test_a_bad_range_is_refused(flag, words):
    command = [f"{ROLLYARD}-scheduler", flag]
    ended = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)
    assert ended.returncode == 2
    assert words in ended.stderr
