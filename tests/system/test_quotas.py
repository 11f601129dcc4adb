"""The scheduler's quotas, as real services ask for them and keep to them."""

import contextlib
import json
import os
import shutil
import threading

import pytest

from tests.support.cluster import ROOT, eventually
from tests.support.command import local_results, numbered_rows, run, run_service
from tests.support.wire import SUBSCRIBER, Peer, decode

STORED = ROOT / "tests/system/stored/quota-overrides-v1.json"


def quota_of(service, name):
    return service.members().get(name, {}).get("quota", {})


def total(service, resource, node):
    return sum(
        member["quota"][resource] for member in service.members().values() if member["node"] == node
    )


def test_explicit_asks_are_honoured_and_the_rest_is_shared(cluster):
    cluster.environment |= {"ROLLYARD_NODE": "a", "ROLLYARD_NODE_MEMORY": "8GiB"}
    scheduler = cluster.start("scheduler", "--node-cpus=16")
    cluster.start("reward-verifier", "--id=fixed", "--num-cpus=2.5", "--memory=1GiB")
    cluster.start("rollout-manager", "--id=m")
    cluster.start("reward-verifier", "--id=far", "--node=b", "--node-cpus=3")
    eventually(lambda: len(scheduler.members()) == 4)
    assert quota_of(scheduler, "fixed") == {
        "cpus": 2.5,
        "cpu_limit": 2.5,
        "gpus": 0,
        "gpu_ids": [],
        "memory_bytes": 1 << 30,
    }
    assert quota_of(scheduler, "m")["cpus"] > 8
    assert quota_of(scheduler, "far")["cpus"] == 3
    assert 15.99 < total(scheduler, "cpus", "a") <= 16 + 1e-9
    assert total(scheduler, "memory_bytes", "a") <= 8 << 30


def test_what_does_not_fit_is_refused_with_the_arithmetic(cluster):
    cluster.environment |= {
        "ROLLYARD_NODE": "a",
        "ROLLYARD_NODE_CPUS": "2",
        "ROLLYARD_NODE_MEMORY": "4GiB",
    }
    scheduler = cluster.start("scheduler", "--id=s")
    cluster.start("reward-verifier", "--id=v1", "--num-cpus=1.5")
    eventually(lambda: "v1" in scheduler.members())
    refused = {
        "node a has 2 CPUs, but explicit quotas would take 2.5 CPUs: 1.5 (v1) + 1 (v2)": [
            "--id=v2",
            "--num-cpus=1",
        ],
        "has 4 GiB of memory, but explicit quotas would take 5 GiB": ["--memory=5GiB"],
        "has 0 GPUs, but explicit quotas would take 1 GPU": [
            "--num-gpus=1",
            "--node-gpus=0",
            "--node=b",
        ],
        "another service that is alive has the id v1": ["--id=v1"],
    }
    services = {words: cluster.start("reward-verifier", *flags) for words, flags in refused.items()}
    eventually(lambda: " was refused: node " in str(scheduler.health()["reasons"]))
    for words, service in services.items():
        assert words in service.await_failure()

    process = run("quota", "s", "--num-cpus=0.75", "--url", scheduler.url)
    assert process.returncode == 1
    assert b"0.75 (s) + 1.5 (v1)" in process.stderr
    assert scheduler.request("GET", "/v1/quotas").json["overrides"] == {}
    assert set(scheduler.members()) == {"s", "v1"}


def test_more_services_than_cores_all_get_a_fraction_and_work(cluster):
    cluster.environment["ROLLYARD_NODE_CPUS"] = "1"
    manager, verifiers = cluster.start_scoring(5)
    rows = numbered_rows(10_000)
    expected = local_results(rows)
    while not all(verifier.metric("scored_rows_total") for verifier in verifiers):
        assert manager.stream(rows).body == expected
    shares = [member["quota"]["cpus"] for member in manager.members().values()]
    assert min(shares) > 0
    assert sum(shares) <= 1 + 1e-9


def test_a_cap_binds_is_named_as_starvation_and_is_lifted_live(cluster):
    manager, [verifier] = cluster.start_scoring(1)
    assert run("quota", "v0", "--num-cpus=0.05", "--url", manager.url).returncode == 0
    eventually(lambda: verifier.metric("quota_cpu_limit") == 0.05)
    assert verifier.metric("pool_threads") == 1
    is_enough = threading.Event()

    def load():
        while not is_enough.is_set():
            manager.stream(numbered_rows(20_000))

    loader = threading.Thread(target=load)
    loader.start()
    try:
        shown = eventually(
            lambda: b"starved" in (out := run("status", "--url", manager.url).stdout) and out
        )
        assert b"v0 is starved: it is held to 0.05 CPUs" in shown
        assert b"rollyard quota v0 --num-cpus auto" in shown
        assert verifier.metric("throttled_seconds_total") > 0
    finally:
        is_enough.set()
        run("quota", "v0", "--num-cpus=auto", "--url", manager.url)
        loader.join()
    eventually(lambda: manager.health()["status"] == "ok")
    eventually(lambda: verifier.metric("pool_threads") >= min(2, len(os.sched_getaffinity(0))))


def test_a_kinds_quota_holds_for_new_replicas_and_survives_kill_9(cluster, tmp_path):
    data = f"--data={tmp_path}/new/data"
    scheduler = cluster.start("scheduler", data)
    cluster.start("reward-verifier", "--id=old", "--num-cpus=0.5")
    eventually(lambda: "old" in scheduler.members())
    scheduler.request("PUT", "/v1/quotas/old", {"cpus": 0.3, "memory_bytes": "100MiB"})
    process = run("quota", "reward-verifier", "--num-cpus=0.25", "--url", scheduler.url)
    assert (process.returncode, process.stderr) == (0, b"")
    assert "give each its own --data" in run_service("scheduler", data, "--http=:0").stderr.decode()
    scheduler.kill()

    scheduler = cluster.start("scheduler", data)
    cluster.start("reward-verifier", "--id=new")
    eventually(
        lambda: [quota_of(scheduler, name).get("cpus") for name in ("old", "new")] == [0.25] * 2
    )
    assert quota_of(scheduler, "old")["memory_bytes"] == 100 << 20
    run("quota", "reward-verifier", "--reset", "--url", scheduler.url)
    assert quota_of(scheduler, "old")["cpus"] == 0.5
    assert json.loads((tmp_path / "new/data/quota-overrides.json").read_text()) == {
        "version": 1,
        "overrides": {},
    }


def test_overrides_of_format_1_open(cluster, tmp_path):
    shutil.copy(STORED, tmp_path / "quota-overrides.json")
    served = cluster.start("serve", f"--data={tmp_path}")
    eventually(lambda: served.request("GET", "/v1/quotas").status == 200)
    assert (
        served.request("GET", "/v1/quotas").json["overrides"]
        == json.loads(STORED.read_text())["overrides"]
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 2}', "newer Rollyard"),
        ('{"version": 1,\n', "line 2"),
        ('{"version": 1, "overrides": {"a": {"cpus": 0}}}', "a: cpus must be"),
    ],
)
def test_overrides_that_cannot_be_read_are_left_alone(tmp_path, text, words):
    (tmp_path / "quota-overrides.json").write_text(text)
    process = run("serve", "--http=:0", f"--data={tmp_path}")
    assert process.returncode == 1
    assert words in process.stderr.decode()
    assert (tmp_path / "quota-overrides.json").read_text() == text


def test_a_quota_that_cannot_be_saved_is_not_applied(cluster, tmp_path):
    scheduler = cluster.start("scheduler", "--id=s", f"--data={tmp_path}/data")
    eventually(lambda: scheduler.health()["nodes"])
    shutil.rmtree(tmp_path / "data")
    assert "cannot write" in scheduler.request("PUT", "/v1/quotas/s", {"cpus": 0.5}).message
    assert scheduler.members()["s"]["asked"]["cpus"] == "auto"


def test_bad_quota_requests(cluster):
    manager, _ = cluster.start_scoring(0)
    for name, body, status, words in [
        ("nobody", {"cpus": 1}, 404, 'no service has the id "nobody"'),
        ("m", {"cpus": 0}, 400, "from 0.01"),
        ("m", {"cpu": 1}, 400, 'unknown key "cpu"'),
        ("m", {"memory_bytes": None}, 400, "must be a size"),
        ("m", {}, 400, "state cpus"),
        ("m", b"{", 400, "invalid JSON"),
        ("m", b" " * 100_000, 413, "64 KiB"),
    ]:
        reply = manager.request("PUT", f"/v1/quotas/{name}", body)
        assert reply.status == status
        assert words in reply.message
    for flags in (
        ["--num-cpus=1"],
        ["m", "--num-cpus=nan"],
        ["a/b"],
        ["m", "--reset", "--memory=1G"],
    ):
        assert run("quota", *flags, "--url", manager.url).returncode == 2
    assert b"will forget" in run("quota", "m", "--num-cpus=1", "--url", manager.url).stderr


def test_a_change_is_published_without_any_detail(cluster):
    scheduler = cluster.start("scheduler", "--id=s")
    eventually(lambda: scheduler.health()["nodes"])
    with contextlib.closing(Peer(cluster.port + 1, SUBSCRIBER)) as subscriber:
        for cpus in (0.1, 0.2, 0.3):
            scheduler.request("PUT", "/v1/quotas/s", {"cpus": cpus})
        first, second = (decode("Notice", subscriber.receive()) for _ in range(2))
    assert first.epoch == second.epoch != 0
    assert first.version < second.version


def test_gpus_are_granted_by_placement_and_stay_put_across_restarts(cluster):
    cluster.environment |= {"LD_LIBRARY_PATH": str(ROOT / "build/fake-gpu"), "ROLLYARD_NODE": "a"}

    def start_with_gpus(name, letters, gpus):
        return cluster.start(
            "reward-verifier",
            f"--id={name}",
            f"--num-gpus={gpus}",
            environment={"STAND_IN_GPUS": letters},
        )

    scheduler = cluster.start("scheduler")
    second = start_with_gpus("second", "xy", 0.6)
    eventually(lambda: "waits for the placement service" in str(scheduler.health()["reasons"]))
    assert scheduler.request("PUT", "/v1/quotas/second", {"gpus": 1}).status == 503
    placement = cluster.start("placement")
    eventually(lambda: quota_of(second, "second")["gpu_ids"] == ["GPU-x"])
    first = start_with_gpus("first", "xy", 0.6)
    eventually(lambda: quota_of(first, "first")["gpu_ids"] == ["GPU-y"])
    assert "no other has more than 0.4 free" in start_with_gpus("third", "xy", 0.6).await_failure()

    start_with_gpus("narrow", "y", 0.25)
    eventually(lambda: quota_of(scheduler, "narrow").get("gpu_ids") == ["GPU-y"])
    assert scheduler.request("PUT", "/v1/quotas/first", {"gpus": 1}).status == 422
    assert scheduler.request("PUT", "/v1/quotas/second", {"gpus": 1}).status == 200
    inventory = placement.request("GET", "/v1/inventory").json
    assert inventory["nodes"][0]["gpus"][0] == {
        "id": "GPU-x",
        "name": "Stand-in",
        "memory_bytes": 80 << 30,
    }
    held = {(grant["owner"], grant["gpu"]) for grant in inventory["grants"]}
    assert held == {("second", "GPU-x"), ("first", "GPU-y"), ("narrow", "GPU-y")}

    scheduler.kill()
    placement.kill()
    cluster.start("scheduler")
    placement = cluster.start("placement")
    grants = eventually(
        lambda: (
            len(grants := placement.request("GET", "/v1/inventory").json["grants"]) == 3 and grants
        )
    )
    assert {(grant["owner"], grant["gpu"]) for grant in grants} == held


def test_a_service_that_comes_back_and_is_refused_gives_up_its_gpu(cluster):
    cluster.environment |= {"ROLLYARD_NODE_GPUS": "1"}
    scheduler = cluster.start("scheduler")
    cluster.start("placement")
    old = cluster.start("reward-verifier", "--id=old", "--num-gpus=1")
    eventually(lambda: quota_of(old, "old")["gpu_ids"] == ["0"])
    old.freeze()
    eventually(lambda: scheduler.events("lost"))
    new = cluster.start("reward-verifier", "--id=new", "--num-gpus=1")
    eventually(lambda: quota_of(new, "new")["gpu_ids"] == ["0"])
    old.thaw()
    eventually(lambda: quota_of(old, "old")["gpus"] == 0)
    assert quota_of(new, "new")["gpu_ids"] == ["0"]


def test_stated_gpus_hold_for_the_whole_node(cluster):
    cluster.environment |= {
        "LD_LIBRARY_PATH": str(ROOT / "build/fake-gpu"),
        "STAND_IN_GPUS": "xyz",
    }
    scheduler = cluster.start("scheduler", "--node-gpus=2")
    cluster.start("placement")
    cluster.start("reward-verifier", "--id=v", "--num-gpus=2")
    eventually(lambda: quota_of(scheduler, "v").get("gpu_ids") == ["0", "1"])
    assert scheduler.request("PUT", "/v1/quotas/v", {"gpus": 3}).status == 422
