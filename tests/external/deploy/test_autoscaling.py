"""The scheduler, with the socket of the real Docker engine."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.external.deploy.stack import Stack, output
from tests.support.cluster import eventually
from tests.support.command import json_lines, read_json_lines

SOCKET = Path("/var/run/docker.sock")
MIB = 2**20
REWARD = """
import time

def compute_score(data_source, solution_str, ground_truth, extra_info=None):
    time.sleep(0.05)
    return int(solution_str) / 4
"""

# A second network, and a limit of the operator's, for replicas to copy.
EXTRAS = {
    "services": {
        "reward-verifier": {
            "pids_limit": 512,
            "networks": {"default": {}, "side": {"aliases": ["graders"]}},
        }
    },
    "networks": {"side": {"internal": True}},
}


@pytest.fixture
def scaled(stack, tmp_path):
    if not SOCKET.is_socket():
        pytest.skip(f"Docker's socket is not {SOCKET}")
    tmp_path.chmod(0o755)
    (tmp_path / "reward.py").write_text(REWARD)
    (tmp_path / "extras.yml").write_text(json.dumps(EXTRAS))
    files = ["docker-compose.yml", "deploy/compose.rewards.yml", "deploy/compose.docker.yml"]
    stack.environment |= {
        "COMPOSE_FILE": ":".join([*files, f"{tmp_path}/extras.yml"]),
        "DOCKER_GID": str(SOCKET.stat().st_gid),
        "REWARDS_FOLDER": str(tmp_path),
        "ROLLYARD_REWARDS": "slow=reward.py:compute_score",
        "ROLLYARD_REWARD_WORKERS": "1",
        "ROLLYARD_SCALE_CALM": "4s",
    }
    stack.scale(1)
    eventually(stack.verifiers)
    return stack


def inspect(*containers):
    return json.loads(output("docker", "inspect", *containers))


def labelled(stack, kind="container"):
    """What the engine has of the project, whatever Compose makes of it."""
    label = f"--filter=label=com.docker.compose.project={stack.project}"
    return output("docker", kind, "ls", "-q", label, *["--all"] * (kind == "container")).split()


def footprint(containers):
    return [(c["HostConfig"], c["State"]["StartedAt"]) for c in inspect(*containers)]


def set_quota(stack, **ask):
    def is_set():
        return stack.manager.request("PUT", "/v1/quotas/reward-verifier", ask).status == 200

    eventually(is_set)


def cpu_cap(container):
    host = inspect(container)[0]["HostConfig"]
    return round(host["CpuQuota"] / host["CpuPeriod"], 3) if host["CpuQuota"] > 0 else None


def memory_cap(container):
    limit = inspect(container)[0]["HostConfig"]["Memory"]
    return limit // MIB if 0 < limit < 2**50 else None


@contextlib.contextmanager
def backlog(stack):
    """Rows keep waiting until the block ends, and each must be answered once and rightly."""
    is_wanted = True

    def call(first):
        rows = [{"id": n, "response": str(n), "ground_truth": ""} for n in range(first, first + 60)]
        answered = 0
        while is_wanted:
            reply = stack.manager.stream(json_lines(rows).encode(), "?scorer=slow")
            assert reply.status == 200, reply.body
            results = [(result["id"], result["reward"]) for result in read_json_lines(reply.body)]
            assert results == [(row["id"], row["id"] / 4) for row in rows]
            answered += len(rows)
        return answered

    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(call, first) for first in range(0, 400, 100)]
        try:
            yield
        finally:
            is_wanted = False
        print(f"{sum(call.result() for call in calls)} rows were answered")


@contextlib.contextmanager
def look_alike(stack, image):
    """Has a verifier's host name and Compose's labels, but not ours."""
    [config] = (container["Config"] for container in stack.inspect("reward-verifier"))
    labels = [f"--label={k}={v}" for k, v in config["Labels"].items() if k != "rollyard.kind"]
    flags = ["--detach", "--network=none", "--no-healthcheck", f"--hostname={config['Hostname']}"]
    container = output("docker", "run", *flags, *labels, image, "sleep", "600").strip()
    try:
        yield container
    finally:
        output("docker", "rm", "--force", container)


@contextlib.contextmanager
def second_stack(stack, image):
    other = Stack(stack.command[:-1], image)
    try:
        other.scale(2)
        yield other
    finally:
        other.compose("down", "--volumes")


def test_quotas_become_caps_on_its_own_containers_and_are_lifted(scaled, image):
    [verifier] = scaled.compose("ps", "-q", "reward-verifier").split()
    others = scaled.compose("ps", "-q", "placement", "rollout-manager").split()
    with second_stack(scaled, image) as other, look_alike(scaled, image) as stranger:
        bystanders = [*others, *labelled(other), stranger]
        before = footprint(bystanders)
        set_quota(scaled, cpus=0.5, memory_bytes=512 * MIB)
        eventually(lambda: (cpu_cap(verifier), memory_cap(verifier)) == (0.5, 512))

        # A service that starts under a cap must not take it for all that it can have.
        output("docker", "restart", verifier)
        eventually(scaled.verifiers)
        set_quota(scaled, cpus=0.75, memory_bytes=1024 * MIB)
        eventually(lambda: (cpu_cap(verifier), memory_cap(verifier)) == (0.75, 1024))

        set_quota(scaled, memory_bytes=16 * MIB)
        eventually(lambda: "is not yet capped at 16 MiB" in str(scaled.manager.health()["reasons"]))
        assert memory_cap(verifier) == 1024

        scaled.compose("restart", "scheduler")
        set_quota(scaled, cpus="auto", memory_bytes="auto")
        eventually(lambda: (cpu_cap(verifier), memory_cap(verifier)) == (None, None))
        eventually(lambda: [v for v in scaled.verifiers() if v["quota"]["cpu_limit"] > 0.75])
        assert footprint(bystanders) == before
    assert inspect(verifier)[0]["RestartCount"] == 0
    assert scaled.inspect("scheduler")[0]["Config"]["User"] == "10001:10001"


def assert_is_a_copy(replica, model):
    for part, own in (("Config", {"Hostname", "Image", "Labels"}), ("HostConfig", set())):
        for key in model[part].keys() - own:
            assert replica[part][key] == model[part][key], key
    assert replica["Image"] == model["Image"]
    assert replica["Mounts"] == model["Mounts"]
    networks = replica["NetworkSettings"]["Networks"]
    assert networks.keys() == model["NetworkSettings"]["Networks"].keys()
    aliases = {alias for network in networks.values() for alias in network["Aliases"]}
    assert aliases >= {"reward-verifier", "graders"}
    assert not aliases & {model["Id"][:12], model["Name"][1:]}


def test_a_backlog_scales_verifiers_from_one_to_four_and_back(scaled, image):
    with second_stack(scaled, image) as other:
        bystanders = labelled(other)
        before = footprint(bystanders)
        [model] = scaled.inspect("reward-verifier")
        began = time.monotonic()
        with backlog(scaled):
            eventually(lambda: len(scaled.verifiers()) == 4, 120)
            print(f"1 to 4 verifiers took {time.monotonic() - began:.1f} s")
            eventually(lambda: all(verifier["items_done"] for verifier in scaled.verifiers()))
            replicas = [c for c in scaled.inspect("reward-verifier") if c["Id"] != model["Id"]]
            assert len(replicas) == 3
            for replica in replicas:
                assert_is_a_copy(replica, model)
            scaled.compose("restart", "scheduler")

        # Too few rows for a backlog, so that verifiers are at work while they drain.
        began = time.monotonic()
        rows = json_lines({"id": n, "response": str(n), "ground_truth": ""} for n in range(8))

        def is_back_at_one():
            results = read_json_lines(scaled.manager.stream(rows.encode(), "?scorer=slow").body)
            assert [result["reward"] for result in results] == [n / 4 for n in range(8)]
            return len(labelled(scaled)) == 4

        eventually(is_back_at_one, 120)
        print(f"4 to 1 took {time.monotonic() - began:.1f} s, with a calm of 4 s")
        assert scaled.compose("ps", "-q", "reward-verifier").split() == [model["Id"]]
        assert scaled.manager.metric("lost_leases_total") == 0
        assert scaled.compose("logs", "scheduler").count("it has drained") == 3
        assert labelled(other) == bystanders
        assert footprint(bystanders) == before


def test_compose_takes_replicas_for_its_own(scaled):
    scaled.environment |= {"ROLLYARD_MIN_VERIFIERS": "3"}
    scaled.compose("up", "--detach", "--no-build")
    eventually(lambda: len(scaled.verifiers()) == 3)
    three = set(scaled.compose("ps", "-q", "reward-verifier").split())
    scaled.compose("up", "--detach", "--no-build", "--scale=reward-verifier=4")
    assert set(scaled.compose("ps", "-q", "reward-verifier").split()) > three

    scaled.environment |= {"ROLLYARD_REWARD_WORKERS": "2"}
    scaled.compose("up", "--detach", "--no-build")
    eventually(lambda: len(scaled.verifiers()) == 3 and len(labelled(scaled)) == 6)
    for verifier in scaled.inspect("reward-verifier"):
        assert "ROLLYARD_REWARD_WORKERS=2" in verifier["Config"]["Env"]

    scaled.compose("down")
    assert labelled(scaled) == labelled(scaled, "network") == []


def test_an_upgrade_leaves_replicas_to_the_scheduler(scaled):
    scaled.environment |= {"ROLLYARD_MIN_VERIFIERS": "2"}
    scaled.compose("up", "--detach", "--no-build")
    eventually(lambda: len(scaled.verifiers()) == 2)
    scaled.environment |= {"ROLLYARD_REWARD_WORKERS": "2"}
    upgrade = scaled.run_script("upgrade")
    assert upgrade.returncode == 0, upgrade.stderr
    eventually(lambda: len(scaled.verifiers()) == 2 and len(labelled(scaled)) == 5)
    configs = [verifier["Config"] for verifier in scaled.inspect("reward-verifier")]
    assert all("ROLLYARD_REWARD_WORKERS=2" in config["Env"] for config in configs)
    assert sum("rollyard.replica" in config["Labels"] for config in configs) == 1


def test_the_wrong_group_is_told_with_the_right_one(scaled):
    if SOCKET.stat().st_mode & 0o002:
        pytest.skip("anyone may use Docker's socket here")
    scaled.environment |= {"DOCKER_GID": "10001"}
    scaled.compose("up", "--detach", "--no-build")
    remedy = f"set DOCKER_GID={SOCKET.stat().st_gid}"
    eventually(lambda: scaled.verifiers() and remedy in str(scaled.manager.health()["reasons"]))
