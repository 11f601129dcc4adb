"""Plans over REST, and runs that share a cluster through reservations."""

import json
import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, ROOT, eventually, free_ports
from tests.support.command import run, run_service
from tests.support.plans import MODELS, attempt, emit, plan, refusal, stand_in
from tests.support.wire import Peer, decode, message

BATCH = {"batch_size": 96, "repeat_times": 8}


def reserve(service, name, gpus, lease=None, **more):
    body = {"name": name, "lease": lease, "plan": BATCH | {"gpus_per_node": gpus} | more}
    return service.request("POST", "/v1/reservations", body)


def held(service):
    reservations = service.request("GET", "/v1/reservations").json["reservations"]
    return {
        item["name"]: [f"{node['node']}:{id}" for node in item["devices"] for id in node["gpus"]]
        for item in reservations
    }


@pytest.fixture
def start_alone(cluster, tmp_path):
    """Placement by itself, on a file of two nodes."""
    inventory = tmp_path / "cluster.yaml"
    inventory.write_text("[{name: a, gpus: 8}, {name: b, gpus: 8}]")
    flags = ["--scheduler=none", f"--inventory={inventory}", f"--data={tmp_path}/data"]
    return lambda *more: cluster.start("placement", *flags, *more)


def test_rest_takes_objects_and_lists_and_names_keys(cluster):
    manager = cluster.start("serve")
    body = BATCH | {
        "inventory": {"nodes": [{"name": "a", "gpus": 8, "gpu_memory": "80GiB"}]},
        "visible_devices": [7, 6, 5, "4"],
        "model": MODELS["Meta-Llama-3-70B"]["config"],
        "emit": "vllm",
        "ratio": None,
    }
    made = manager.request("POST", "/v1/plan", body).json
    assert "CUDA_VISIBLE_DEVICES=5,4 vllm serve" in made["launch"]
    for change, status, words in [
        ({"tp": 0}, 400, "`tp` must be from 1"),
        ({"tp": True}, 400, "`tp` must be a finite number"),
        ({"tensor_parallel": 2}, 400, '"tensor_parallel" is not a key'),
        ({"hosts": {}}, 400, "`hosts` must be a list"),
        ({"inventory": "/etc/hostname"}, 400, "expected YAML or JSON"),
        ({"tp": 1}, 422, "would work: `tp` 2"),
    ]:
        reply = manager.request("POST", "/v1/plan", body | change)
        assert (reply.status, words in reply.message) == (status, True), reply.message
    for text in (b"", b"[]", b'{"ratio": NaN}', b'{"ratio": 1e999}', b"[" * 100_000):
        assert manager.request("POST", "/v1/plan", text).status == 400


def test_large_plans_come_through_until_the_limit(cluster):
    manager = cluster.start("serve")
    body = {"gpus_per_node": 8, "batch_size": 1 << 20, "repeat_times": 1, "mode": "train"}
    assert len(manager.request("POST", "/v1/plan", body | {"nodes": 4096}).json["workers"]) == 32768
    reply = manager.request("POST", "/v1/plan", body | {"nodes": 8192})
    assert (reply.status, "16 MiB" in reply.message) == (413, True)


def test_the_rpcs_check_what_json_cannot_say(start_alone):
    port = free_ports()
    start_alone(f"--listen=tcp://127.0.0.1:{port}")
    peer = Peer(port)
    made = peer.call("ry.Placement/MakePlan", message("PlanRequest", tp=2, **BATCH))
    assert decode("Plan", made.payload).workers[8].env["CUDA_VISIBLE_DEVICES"] == "0,1"
    refused = peer.call(
        "ry.Placement/MakePlan", message("PlanRequest", ratio=float("nan"), **BATCH)
    )
    assert (refused.code, refused.message) == (3, "`ratio` must be from 0 to 1000000, not nan")
    peer.close()


def test_the_manager_follows_placement(cluster):
    cluster.start("scheduler")
    manager = cluster.start("rollout-manager")
    body = BATCH | {"gpus_per_node": 8}
    assert "no placement service is up" in manager.request("POST", "/v1/plan", body).message
    for _ in range(2):
        placement = cluster.start("placement")
        eventually(lambda: manager.request("POST", "/v1/plan", body).status == 200)
        assert emit("verl", "--gpus-per-node 8 --url", manager.url) == emit(
            "verl", "--gpus-per-node 8"
        )
        placement.stop()
        placement.must_end_cleanly = False
    refusal = manager.request("POST", "/v1/plan", body)
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")


def test_two_runs_share_a_node_without_a_gpu_or_a_port_in_common(start_alone):
    placement = start_alone()
    first, second = (reserve(placement, name, 4).json["plan"] for name in ("one", "two"))
    assert held(placement) == {
        "one": ["a:0", "a:1", "a:2", "a:3"],
        "two": ["a:4", "a:5", "a:6", "a:7"],
    }
    assert second["workers"][0]["master_port"] > first["workers"][-1]["server"]["nccl_port"]
    assert [node["name"] for node in plan(f"--url {placement.url}")["nodes"]] == ["b"]
    assert len(placement.request("GET", "/v1/inventory").json["reserved"]) == 8
    assert placement.metric("reservations") == 2


def test_a_reservation_is_all_or_nothing(start_alone):
    placement = start_alone()
    reserve(placement, "one", 4)
    reply = reserve(placement, "big", 8, nodes=2)
    assert reply.status == 422
    assert "hold 4 of the 16 GPUs, and `nodes` is 2, but only 1 has 8" in reply.message
    assert reserve(placement, "odd", 4, emit="verl", gpus_per_worker=2).status == 422
    assert reserve(placement, "bad", 4, lease="0s").status == 400
    assert reserve(placement, "own", 4, inventory=[{"gpus": 4}]).status == 400
    for name in ("", "../x", ".", "a b", "x" * 129):
        assert reserve(placement, name, 4).status == 400
    assert list(held(placement)) == ["one"]


def test_a_repeat_gets_the_same_plan_and_another_request_is_refused(start_alone):
    placement = start_alone()
    first = reserve(placement, "one", 4, lease="1m").json
    again = reserve(placement, "one", 4, emit="torchrun").json
    assert "torchrun" in again["plan"].pop("launch")
    assert again | {"expires_at": 0} == first | {"expires_at": 0}
    assert again["expires_at"] > first["expires_at"]
    reply = reserve(placement, "one", 2)
    assert (reply.status, "with another `gpus_per_node`" in reply.message) == (409, True)
    for was_held in (True, False):
        assert placement.request("DELETE", "/v1/reservations/one").json == {"was_held": was_held}
    assert reserve(placement, "one", 2).status == 200


def test_racing_runs_never_get_one_gpu(start_alone):
    placement = start_alone()
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda n: reserve(placement, f"run{n % 12}", 2), range(48)))
    assert {reply.status for reply in replies} == {200, 422}
    gpus = [gpu for gpus in held(placement).values() for gpu in gpus]
    assert len(gpus) == len(set(gpus)) == 16


def test_a_lease_runs_out_unless_it_is_renewed(start_alone, tmp_path):
    placement = start_alone()
    reserve(placement, "kept", 8, lease="10m")
    renewed = placement.request("PUT", "/v1/reservations/kept", {"lease": "2d"}).json
    assert renewed["lease_seconds"] == 172800
    reserve(placement, "brief", 8, lease=1)
    eventually(lambda: reserve(placement, "next", 8).status == 200)
    assert placement.request("PUT", "/v1/reservations/brief").status == 404
    assert {path.name for path in tmp_path.glob("data/reservation-*")} == {
        "reservation-kept.json",
        "reservation-next.json",
    }
    placement.kill()
    assert (
        start_alone().request("GET", "/v1/reservations/kept").json["expires_at"]
        == renewed["expires_at"]
    )


def test_whatever_was_acknowledged_survives_kill_9(start_alone):
    acknowledged = {}

    def churn(placement, steps, enough):
        for step in range(10_000):
            name = f"run{step * 5 % 7}"
            was_held = acknowledged.pop(name, None)  # Unknown, until the answer comes.
            if was_held:
                assert placement.request("DELETE", f"/v1/reservations/{name}").status == 200
                acknowledged[name] = None
            else:
                acknowledged[name] = reserve(placement, name, 2).json["plan"]
            if step == steps:
                enough.set()

    for steps in range(3, 27, 3):
        placement = start_alone()
        for name, made in acknowledged.items():
            assert placement.request("GET", f"/v1/reservations/{name}").json.get("plan") == made
        gpus = [gpu for gpus in held(placement).values() for gpu in gpus]
        assert len(gpus) == len(set(gpus))
        enough = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(churn, placement, steps, enough)
            enough.wait(60)
            placement.kill()
        assert enough.is_set()
        assert not isinstance(work.exception(), AssertionError | KeyError)


def test_what_cannot_be_saved_is_not_reserved(start_alone, tmp_path):
    placement = start_alone()
    (tmp_path / "data/reservation-one.json").mkdir()
    reply = reserve(placement, "one", 8)
    assert (reply.status, "cannot write" in reply.message) == (500, True)
    assert held(placement) == {}


def test_version_1_of_a_reservation_still_opens(start_alone, tmp_path):
    (tmp_path / "data").mkdir()
    stored = ROOT / "tests/system/stored/reservation-v1.json"
    shutil.copy(stored, tmp_path / "data")
    placement = start_alone()
    expected = json.loads(stored.read_text())["reservation"]
    shown = placement.request("GET", "/v1/reservations/v1").json
    assert shown == expected | {"plan": shown["plan"] | expected["plan"]}  # Plans may gain keys.
    assert reserve(placement, "v1", 3).json["plan"] == shown["plan"]
    assert reserve(placement, "next", 2).json["devices"] == [{"node": "a", "gpus": ["3", "4"]}]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "from a newer Rollyard"),
        ('"node": 0', '"node": 7', "damaged"),
        ('"name": "v1"', '"name": "v2"', "another name"),
        ("}}", "", "invalid JSON"),
    ],
)
def test_a_damaged_reservation_stops_the_start(tmp_path, old, new, words):
    text = (ROOT / "tests/system/stored/reservation-v1.json").read_text()
    (tmp_path / "reservation-v1.json").write_text(text.replace(old, new))
    process = run_service("placement", f"--data={tmp_path}", "--http=:0", "--listen=:0")
    assert process.returncode == 1
    assert "reservation-v1.json: " in process.stderr.decode()
    assert words in process.stderr.decode()


def test_quotas_and_reservations_come_from_one_ledger(cluster, tmp_path):
    cluster.environment |= stand_in(
        "abcd", ROLLYARD_NODE="n", ROLLYARD_DATA=str(tmp_path / "data"), ROLLYARD_TEMPORARY=""
    )
    scheduler = cluster.start("scheduler")
    placement = cluster.start("placement")
    cluster.start("reward-verifier", "--id=v", "--num-gpus=0.5")
    eventually(lambda: placement.request("GET", "/v1/inventory").json["grants"])
    assert reserve(placement, "all", 4).status == 422
    reserve(placement, "run", 2)
    assert held(placement) == {"run": ["n:GPU-c", "n:GPU-d"]}  # They share a PCIe switch.

    reply = scheduler.request("PUT", "/v1/quotas/v", {"gpus": 3})
    assert (reply.status, "reservations hold 2" in reply.message) == (422, True)
    assert scheduler.request("PUT", "/v1/quotas/v", {"gpus": 2}).status == 200
    assert scheduler.members()["v"]["quota"]["gpu_ids"] == ["GPU-a", "GPU-b"]

    placement.kill()
    placement = cluster.start("placement")
    assert reserve(placement, "late", 1, mode="train").status in (422, 503)
    assert list(held(placement)) == ["run"]


def test_a_uuid_and_its_ports_stay_held_when_the_node_is_renamed(cluster, tmp_path):
    cluster.environment |= stand_in(
        "abcd", ROLLYARD_DATA=str(tmp_path / "data"), ROLLYARD_TEMPORARY=""
    )
    before = cluster.start("serve", "--node=old")
    first = reserve(before, "one", 2).json["plan"]
    before.kill()
    after = cluster.start("serve", "--node=new")
    second = reserve(after, "two", 2).json["plan"]
    assert held(after) == {"one": ["old:GPU-a", "old:GPU-b"], "two": ["new:GPU-c", "new:GPU-d"]}
    assert second["workers"][0]["master_port"] > first["workers"][1]["server"]["nccl_port"]
    assert second["warnings"] == ["one holds GPUs on node old, which is not in the inventory now"]


def test_a_dry_run_shows_what_would_be_held(start_alone):
    placement = start_alone()
    flags = f"--hosts b --gpus-per-node 4 --url {placement.url}"
    assert b"the cluster that the flags describe" in attempt(flags).stderr
    shown = plan(flags, "--reserve=run", "--dry-run")
    assert held(placement) == {}
    assert plan(flags, "--reserve=run") == shown
    assert run("reservations", "--url", placement.url).stdout.endswith(b"\n  b: 0,1,2,3\n")


def test_indices_in_a_file_are_not_mistaken_for_other_gpus_than_uuids(cluster, tmp_path):
    (tmp_path / "cluster.yaml").write_text("[{name: n, gpus: 4}]")
    flags = ("--node=n", f"--inventory={tmp_path}/cluster.yaml")
    manager = cluster.start("serve", *flags, environment=stand_in("abcd"))
    assert reserve(manager, "run", 2).status == 200
    assert manager.request("PUT", "/v1/quotas/reward-verifier", {"gpus": 1}).status == 422


def test_the_commands(cluster):
    manager = cluster.start("serve", "--node-gpus=8", "--node=n")
    there = {"environment": {"ROLLYARD_URL": manager.url}}
    process = attempt("--gpus-per-node 6 --reserve run1 --emit torchrun", **there)
    assert b"run1 holds 6 GPUs on 1 node until" in process.stderr
    assert b"runs with --temporary" in process.stderr
    assert run("reservations", "show", "run1", "--emit=torchrun", **there).stdout == process.stdout
    assert b"T0" in run("reservations", "show", "run1", **there).stdout
    assert run("reservations", **there).stdout.startswith(b"run1 holds 6 GPUs")
    assert "no node has --gpus-per-node 4 free" in refusal(
        "--gpus-per-node 4 --reserve run2", **there
    )
    assert "--lease must be" in refusal("--reserve run2 --lease soon", status=2, **there)
    assert run("reservations", "renew", "run1", "--lease=5h", **there).returncode == 0
    assert (
        json.loads(run("reservations", "--json", **there).stdout)["reservations"][0][
            "lease_seconds"
        ]
        == 18000
    )
    assert run("reservations", "release", "run1", **there).stderr == b"Released run1.\n"
    assert run("reservations", "renew", "run1", **there).returncode == 1
    for words in (["drop", "a"], ["show"], ["show", "a/b"], ["release", "a", "--lease=1h"]):
        assert run("reservations", *words, **there).returncode == 2


def test_hold_renews_until_it_is_ended(start_alone):
    placement = start_alone()
    reserve(placement, "run", 8)
    command = [
        "nohup",
        ROLLYARD,
        "reservations",
        "hold",
        "run",
        "--lease=6s",
        f"--url={placement.url}",
    ]
    with subprocess.Popen(
        command,
        env=ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as holder:
        try:
            assert holder.stderr.readline().startswith(b"run holds 8 GPUs")
            holder.send_signal(signal.SIGHUP)
            first = placement.request("GET", "/v1/reservations/run").json["expires_at"]
            eventually(
                lambda: placement.request("GET", "/v1/reservations/run").json["expires_at"] > first
            )
        finally:
            holder.terminate()
        assert holder.wait(60) == 0
    assert held(placement) == {}
