"""Self-play on a manager: /v1/selfplay, /v1/networks, and the commands with --url."""

import contextlib
import json
import re
import shutil

import onnx
import pytest

from tests.support.cluster import ROOT, Cluster, eventually, free_ports
from tests.support.command import boxed, run
from tests.support.onnx_models import CONNECT_FOUR, Linear, require_onnx_runtime
from tests.support.selfplay import SelfPlay, exported_bytes, unpack

QUICK = {"game": "connect4", "model": "uniform", "games": 4, "simulations": 8, "cache": "1MiB"}
SLOW = QUICK | {"model": "simulated:1ms+0us", "games": 10**6}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("manager") / "data"


@pytest.fixture(scope="module")
def shared_manager(data):
    cluster = Cluster(data.parent)
    cluster.environment["ROLLYARD_TOKEN"] = "t"
    yield cluster.start("serve", "--data", data, "--max-body=1MiB")
    cluster.close()


@pytest.fixture
def manager(shared_manager):
    yield shared_manager
    for job in reversed(jobs(shared_manager)):
        shared_manager.request("DELETE", f"/v1/selfplay/{job['id']}")


def jobs(manager):
    return manager.request("GET", "/v1/selfplay").json["jobs"]


def post(manager, route, body=None):
    reply = manager.request("POST", f"/v1/selfplay{route}", body)
    assert reply.status == 200, reply.body
    return reply.json


def await_job(manager, name, **wanted):
    """A value in `wanted` may be a test of the value."""

    def look():
        job = manager.request("GET", f"/v1/selfplay/{name}").json
        assert job["state"] != "failed" or wanted.get("state") == "failed", job
        tests = (
            want(job[key]) if callable(want) else job[key] == want for key, want in wanted.items()
        )
        return all(tests) and job

    return eventually(look)


def package(manager, name):
    files = unpack(manager.request("GET", f"/v1/selfplay/{name}/package").body)
    summary = json.loads(files.pop("summary.json"))
    assert summary == manager.request("GET", f"/v1/selfplay/{name}/summary").json
    return files


def run_remotely(job, manager, *flags, **settings):
    return job.run("--url", manager.url, *flags, environment={"ROLLYARD_TOKEN": "t"}, **settings)


def test_a_job_gives_what_the_command_does_and_may_grow(manager, tmp_path):
    played = manager.metric("selfplay_games_total")
    body = QUICK | {"id": "a", "game": "chess", "max_plies": 30}
    seed = post(manager, "", body)["settings"]["seed"]
    assert manager.request("GET", "/v1/selfplay/a?wait=10").json["state"] in ("running", "done")
    await_job(manager, "a", state="done", games=4, progress=1)
    assert post(manager, "", body)["state"] == post(manager, "/a/resume")["state"] == "done"
    post(manager, "", body | {"games": 6})
    await_job(manager, "a", state="done", games=6)
    local = SelfPlay(tmp_path, "chess").run("--games=6", "--max-plies=30", "--seed", seed)
    assert package(manager, "a") == exported_bytes(local.output)
    assert manager.metric("selfplay_games_total") == played + 6
    for change, words in [({"games": 5}, "not fall"), ({"games": 6, "noise": 0}, "`noise` was")]:
        reply = manager.request("POST", "/v1/selfplay", body | change)
        assert (reply.status, words in reply.message) == (409, True)


def test_jobs_take_turns_and_can_be_cancelled_resumed_and_deleted(manager, data):
    post(manager, "", SLOW | {"id": "long"})
    assert post(manager, "", QUICK | {"id": "short"})["held_back"] == "waiting for its turn"
    await_job(manager, "long", games=bool, positions_per_second=bool, seconds_left=bool)
    assert manager.request("GET", "/v1/selfplay/long/package").status == 422
    scored = manager.request("POST", "/v1/score", {"items": [boxed("1", "1")]}).json
    assert scored["results"][0]["status"] == "correct"
    stopped = post(manager, "/long/cancel")
    assert stopped["state"] == "cancelled"
    await_job(manager, "short", state="done")
    assert post(manager, "", SLOW | {"id": "long"}) == stopped
    post(manager, "/long/resume")
    await_job(manager, "long", games=lambda games: games > stopped["games"])
    assert [job["id"] for job in jobs(manager)] == ["long", "short"]
    for existed in (True, False):
        assert manager.request("DELETE", "/v1/selfplay/long").json == {"existed": existed}
    assert manager.request("GET", "/v1/selfplay/long").status == 404
    assert [path.name for path in (data / "selfplay").iterdir()] == ["short"]


def test_the_queue_is_bounded(manager):
    for _ in range(64):
        last = post(manager, "", SLOW)
    reply = manager.request("POST", "/v1/selfplay", SLOW)
    assert (reply.status, "Retry-After" in reply.headers) == (429, True)
    post(manager, f"/{last['id']}/cancel")
    post(manager, "", SLOW)
    assert manager.request("POST", f"/v1/selfplay/{last['id']}/resume").status == 429


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"id": "../a"}, 400, "a job's id"),
        ({"id": 7}, 400, "a job's id"),
        ({"output": "a"}, 400, '"output" is not a setting'),
        ({"gpu": "0"}, 400, "cannot choose a `gpu`"),
        ({"model": "piped:0:0"}, 400, "piped"),
        ({"rival": ["uniform", "piped:0:0"]}, 400, "piped"),
        ({"model": "../outside.onnx"}, 400, "no file in the manager's data directory"),
        ({"model": "link.onnx"}, 400, "no file in the manager's data directory"),
        ({"model": "absent.onnx"}, 400, "no file in the manager's data directory"),
        ({"model": __file__}, 400, "no file in the manager's data directory"),
        ({"model": "junk.onnx"}, 422, "junk.onnx"),
        ({"model": "simulated:soon"}, 400, "simulated"),
        ({"cache": "1TiB"}, 422, "of memory"),
    ],
)
def test_refusals_leave_no_job(manager, data, change, status, words):
    onnx.save(Linear(*CONNECT_FOUR).model(), data.parent / "outside.onnx")
    (data / "junk.onnx").write_text("junk")
    (data / "link.onnx").unlink(missing_ok=True)
    (data / "link.onnx").symlink_to("../outside.onnx")
    reply = manager.request("POST", "/v1/selfplay", QUICK | change)
    assert (reply.status, words in reply.message) == (status, True), reply.message
    assert jobs(manager) == list(data.glob("selfplay/*")) == []


def test_networks_are_stored_whole_and_only_in_their_folder(manager, data, tmp_path):
    def put(rest, body=b"bytes"):
        return manager.request("PUT", f"/v1/networks/{rest}", body)

    assert put("n?file=n.data").json == {"name": "n", "model": None}
    model = Linear(*CONNECT_FOUR).model().SerializeToString()
    stored = put("n", model).json
    for name, junk in [("n", b"PK\3\4"), ("n", model[:-1]), ("new", b""), ("new", b"junk")]:
        reply = put(name, junk)
        assert (reply.status, "not an ONNX model" in reply.message) == (400, True)
    assert manager.request("GET", "/v1/networks/new").status == 404
    assert sorted(path.name for path in (data / "networks/n").iterdir()) == ["model.onnx", "n.data"]
    assert stored in manager.request("GET", "/v1/networks").json["networks"]
    assert put("n", b"x" * (2**20 + 1)).status == 413
    assert (data / stored["model"]).read_bytes() == model
    (tmp_path / "own").write_text("own")
    (data / "networks/away").symlink_to(tmp_path)
    (data / "networks/n/link").symlink_to(tmp_path / "own")
    for rest in ["..", "n?file=../a", "n?file=a%00b", "n?name=a", "away", "n?file=link"]:
        assert put(rest).status == 400, rest
    for name in ("n", "away"):
        assert manager.request("DELETE", f"/v1/networks/{name}").json == {"existed": True}
    assert manager.request("GET", "/v1/networks/n").status == 404
    assert [path.read_text() for path in tmp_path.iterdir()] == ["own"]


@pytest.mark.parametrize("has_weights_file", [False, True])
def test_the_command_sends_its_model_and_gets_the_same_bytes(manager, tmp_path, has_weights_file):
    require_onnx_runtime()
    path = tmp_path / "net.onnx"
    onnx.save(
        Linear(*CONNECT_FOUR).model(),
        path,
        save_as_external_data=has_weights_file,
        location="net.onnx.data",
        size_threshold=0,
    )
    local = SelfPlay(tmp_path / "local", models=[path]).run("--chunks=2", "--seed=5")
    remote = SelfPlay(tmp_path / "remote", models=[path])
    run_remotely(remote, manager, "--chunks=1", "--seed=5")
    run_remotely(remote, manager, "--chunks=2")
    assert exported_bytes(remote.output) == exported_bytes(local.output)
    names = sorted(path.name for path in remote.output.iterdir())
    assert names == ["data.zarr", "remote-job.json", "summary.json"]
    assert (
        "--seed was 5" in run_remotely(remote, manager, "--chunks=2", "--seed=6", status=1).messages
    )
    assert "was run with --url" in remote.run("--chunks=2", status=1).messages


@pytest.mark.parametrize(
    ("file", "stem"),
    [("gen-7.1.onnx", "gen-7.1"), (".my né&t.onnx", "_my_n_t"), ("x" * 200, "x" * 64)],
    ids=["plain", "odd", "long"],
)
def test_the_manager_knows_a_model_by_its_name_and_logs_a_softmax(manager, tmp_path, file, stem):
    require_onnx_runtime()
    (tmp_path / file).write_bytes(Linear(*CONNECT_FOUR).softmaxed_model().SerializeToString())
    job = run_remotely(SelfPlay(tmp_path / "out", models=[tmp_path / file]), manager, "--games=2")
    [model] = job.summary()["settings"]["model"]
    assert re.fullmatch(rf"networks/{stem}-[0-9a-f]{{16}}/model.onnx", model)
    reasons = [event["reason"] for event in manager.events("self-play may be set up wrongly")]
    assert sum(f"{model}: policy_out is non-negative" in reason for reason in reasons) == 1


@pytest.mark.parametrize("location", ["w é&x.bin", "sub/w.bin", ".w", "model.onnx"])
def test_weights_that_cannot_be_sent_are_told_what_can(manager, tmp_path, location):
    model = Linear(*CONNECT_FOUR).model()
    model.graph.initializer[0].external_data.add(key="location", value=location)
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "sub").mkdir()
    (tmp_path / location).write_text("weights")
    job = SelfPlay(tmp_path / "out", models=[tmp_path / "net.onnx"])
    run_remotely(job, manager, "--games=1", status=1)
    assert f'weights are in "{location}"' in job.messages
    assert "own folder, named with up to 128 ASCII letters, digits or ._:@-" in job.messages


def test_a_refused_command_leaves_no_directory(manager, tmp_path):
    job = SelfPlay(tmp_path / "out")
    assert (
        "lower --cache"
        in run_remotely(job, manager, "--games=1", "--cache=1TiB", status=1).messages
    )
    assert not job.output.exists()


def test_a_manager_that_is_not_there_leaves_no_directory(tmp_path):
    job = SelfPlay(tmp_path / "out").run("--games=1", f"--url=127.0.0.1:{free_ports()}", status=1)
    assert "cannot reach" in job.messages
    assert not job.output.exists()


def test_a_lost_shard_fails_the_job_until_it_is_replayed(manager, data, tmp_path):
    job = run_remotely(SelfPlay(tmp_path / "out"), manager, "--games=4", "--seed=1")
    next(data.glob("selfplay/*/shards/*")).unlink()
    (message,) = run_remotely(job, manager, "--games=5", status=1).messages.splitlines()
    assert ".games is missing; resuming with --replay-lost" in message
    run_remotely(job, manager, "--games=5", "--replay-lost")
    local = SelfPlay(tmp_path / "local").run("--games=5", "--seed=1")
    assert exported_bytes(job.output) == exported_bytes(local.output)


def test_a_match_is_the_same_on_a_manager_and_leaves_no_job(manager):
    command = ["arena", "--game=connect4", "--model=simulated:0ms+0us", "--rival=uniform"]
    command += ["--games=10", "--simulations=4", "--seed=1"]
    remote = run(*command, "--url", manager.url, environment={"ROLLYARD_TOKEN": "t"})
    assert b"Elo" in remote.stdout, remote.stderr
    assert remote.stdout == run(*command).stdout
    assert jobs(manager) == []


def test_selfplays_lists_cancels_resumes_and_deletes(manager):
    def manage(*words):
        process = run(
            "selfplays", *words, "--url", manager.url, environment={"ROLLYARD_TOKEN": "t"}
        )
        return (process.stdout + process.stderr).decode()

    assert manage() == "There are no jobs.\n"
    post(manager, "", SLOW | {"id": "long"})
    post(manager, "", QUICK | {"id": "match", "rival": "uniform"})
    assert manage("list").splitlines()[1] == "match  queued  0 games  waiting for its turn"
    assert "has results only when it is done" in manage("summary", "match")
    assert manage("cancel", "long").startswith("long  cancelled")
    await_job(manager, "match", state="done")
    assert manage("show", "match") == "match  done  4 games\n"
    assert re.match(r"4 games.*\nElo ", manage("summary", "match"), re.DOTALL)
    assert json.loads(manage("resume", "long", "--json"))["state"] in ("queued", "running")
    assert manage("delete", "long") == "Deleted.\n"
    assert [job["id"] for job in jobs(manager)] == ["match"]
    assert 'no self-play job "long"' in manage("cancel", "long")
    assert '"../a" is not a job\'s id\nSee `rollyard selfplays --help`' in manage("show", "../a")
    for words in (["cancel"], ["stop", "match"], ["list", "match"]):
        assert "and then one id" in manage(*words)


def test_networks_keep_within_their_space(cluster, tmp_path):
    flags = ["--scheduler=none", "--data", tmp_path, "--network-space=4MiB"]
    manager = cluster.start("rollout-manager", *flags)

    def put(name, body):
        return manager.request("PUT", f"/v1/networks/{name}?file=weights", body)

    def names():
        return [each["name"] for each in manager.request("GET", "/v1/networks").json["networks"]]

    assert put("a", bytes(2 * 2**20)).status == put("b", b"small").status == 200
    for body in (bytes(2**20 + 1), iter([bytes(2**20), b"without a Content-Length"])):
        reply = put("c", body)
        assert reply.status == 422
        assert "take 3 MiB of the manager's --network-space of 4 MiB" in reply.message
        eventually(lambda: names() == ["a", "b"])
    with contextlib.closing(manager.connect()) as unfinished:
        unfinished.request("PUT", "/v1/networks/c", b"half", {"Content-Length": "8"})
        eventually(lambda: "c" in names())
        assert put("d", b"small").status == 422
    eventually(lambda: names() == ["a", "b"])
    eventually(lambda: put("d", b"small").status == 200)
    assert put("d", b"other").status == 422
    assert (tmp_path / "networks/d/weights").read_bytes() == b"small"
    manager.request("DELETE", "/v1/networks/a")
    assert put("d", bytes(2 * 2**20)).status == 200


def test_jobs_outlive_their_manager(cluster, tmp_path):
    def start():
        return cluster.start("rollout-manager", "--scheduler=none", "--data", tmp_path / "data")

    manager = start()
    post(manager, "", SLOW | {"id": "cancelled"})
    post(manager, "/cancelled/cancel")
    post(
        manager, "", SLOW | {"id": "a", "games": 16, "parallel_games": 2, "seed": 4, "noise": 1 / 3}
    )
    post(manager, "", QUICK | {"id": "b"})
    seen = await_job(manager, "a", games=bool)["games"]
    manager.kill()
    manager = start()
    await_job(manager, "a", games=lambda games: games > seen or games == 16)
    manager.stop()
    manager = start()
    await_job(manager, "b", state="done")
    assert [job["state"] for job in jobs(manager)] == ["cancelled", "done", "done"]
    assert manager.metric("selfplay_games_total") <= 16 + 4 - seen
    local = SelfPlay(tmp_path / "local", models=["simulated:0ms+0us"])
    local.run("--games=16", "--seed=4", "--noise", 1 / 3)
    assert package(manager, "a") == exported_bytes(local.output)


def test_a_stored_job_goes_on_beside_a_damaged_one(cluster, tmp_path):
    for name in ("old", "damaged"):
        (tmp_path / "selfplay" / name).mkdir(parents=True)
    shutil.copy(ROOT / "tests/system/stored/queued-v1.json", tmp_path / "selfplay/old/queued.json")
    (tmp_path / "selfplay/damaged/queued.json").write_text('{"version": 2}')
    manager = cluster.start("rollout-manager", "--scheduler=none", "--data", tmp_path)
    assert await_job(manager, "old", state="done", games=4)["settings"]["seed"] == 7
    assert "newer Rollyard" in manager.events("a job cannot be opened")[0]["reason"]


def test_a_job_keeps_to_the_quota_and_follows_the_granted_gpu(cluster):
    manager = cluster.start("serve", "--node-gpus=2")

    def set_quota(**quota):
        assert manager.request("PUT", "/v1/quotas/rollout-manager", quota).status == 200

    def starts():
        return [(event["gpu"], event["threads"]) for event in manager.events("self-play started")]

    post(manager, "", QUICK | {"id": "a", "games": 10**6, "simulations": 800})
    await_job(manager, "a", state="running", gpu=None)
    eventually(lambda: manager.request("GET", "/v1/inventory").json.get("nodes"))
    set_quota(cpus=0.1, gpus=1)
    gpu = await_job(manager, "a", gpu=bool)["gpu"]
    eventually(lambda: starts()[-1] == (gpu, 1))
    eventually(lambda: manager.metric("throttled_seconds_total") > 0.2)
    [granted] = [m["quota"] for m in manager.members().values() if m["kind"] == "rollout-manager"]
    assert granted["gpu_ids"] == [gpu]
    set_quota(gpus=0)
    eventually(lambda: starts()[-1][0] == "")


def test_generation_goes_on_beside_self_play_under_a_cap(cluster, engines):
    manager = cluster.start("serve", "--engines", engines.start().url)
    assert manager.request("PUT", "/v1/quotas/rollout-manager", {"cpus": 0.3}).status == 200
    post(manager, "", QUICK | {"id": "a", "games": 10**6, "simulations": 800})
    eventually(lambda: manager.metric("throttled_seconds_total"))
    prompts = [{"prompt": f"What is {n}+0?", "ground_truth": str(n)} for n in range(8)]
    manager.request("POST", "/v1/rollouts", {"id": "a", "prompts": prompts, "n": 4})
    eventually(lambda: manager.request("GET", "/v1/rollouts/a").json["state"] == "done")
    await_job(manager, "a", state="running")


def test_no_job_starts_on_the_cpu_while_a_gpu_is_due(cluster):
    manager = cluster.start("rollout-manager", "--num-gpus=1", "--node-gpus=1")
    assert post(manager, "", QUICK | {"id": "a"})["held_back"] == "waiting for the manager's GPU"
    cluster.start("scheduler")
    cluster.start("placement")
    await_job(manager, "a", state="done")
    assert [event["gpu"] for event in manager.events("self-play started")] == ["0"]
