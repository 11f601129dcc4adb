"""One caller, job or prompt must not hold up the others, or exhaust the manager."""

import contextlib
import http.client
import json
import os
import resource
import shutil
import socket
import threading
from pathlib import Path

import pytest

from tests.support.cluster import ROLLYARD, eventually
from tests.support.rollouts import Job, check_exactly_once, sums

SUITE = """
def suite(solution_str, ground_truth):
    return {"score": 1, "letters": ground_truth[0] + ground_truth[-1], "size": len(ground_truth)}
"""
MIB = 2**20


def ask(manager, path, buffer_size=None):
    """A connection that has sent a GET, and read nothing."""
    caller = socket.socket()
    if buffer_size:
        caller.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, buffer_size)
    caller.settimeout(60)
    caller.connect(("127.0.0.1", int(manager.url.rsplit(":", 1)[1])))
    caller.sendall(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode())
    return caller


def figure(service, file, name):
    lines = Path(f"/proc/{service.process.pid}/{file}").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def open_files(service):
    names = []
    for descriptor in Path(f"/proc/{service.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.append(str(descriptor.readlink()))
    return names


def test_waiting_callers_hold_no_thread_and_do_not_delay_a_pause(engines, cluster):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < 2500:
        pytest.skip("2,000 callers need a higher limit on open files")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    manager = cluster.start("serve")
    engine = engines.start(stalls_after=0)
    job = Job(manager, sums(2), [engine], id="job")
    eventually(lambda: engine.seen()["held"] == 2)
    threads = figure(manager, "status", "Threads")
    with contextlib.ExitStack() as stack:
        callers = [
            stack.enter_context(ask(manager, "/v1/rollouts/job?wait=10")) for _ in range(2000)
        ]
        eventually(lambda: len(open_files(manager)) > 2000)
        assert figure(manager, "status", "Threads") < threads + 10
        assert manager.request("POST", "/v1/engines/pause").json["paused"]
        assert job.request("POST", "/cancel").json["state"] == "cancelled"
        # So the last of them was still waiting when both had been answered.
        reply = http.client.HTTPResponse(callers[-1])
        reply.begin()
        assert json.load(reply)["state"] == "cancelled"


def test_a_reader_that_has_stopped_is_dropped_by_a_delete(engines, cluster, tmp_path):
    manager = cluster.start("serve", "--data", tmp_path / "data")
    prompts = [prompt | {"extra_info": {"padding": "x" * MIB}} for prompt in sums(4)]
    engine = engines.start()
    job = Job(manager, prompts, [engine], id="job", n=8)
    job.await_end()
    with ask(manager, "/v1/rollouts/job/samples", buffer_size=4096) as reader:
        assert reader.recv(15) == b"HTTP/1.1 200 OK"
        assert job.request("DELETE").json == {"existed": True}
        assert not any((tmp_path / "data/rollouts").iterdir())
        eventually(lambda: not any("/rollouts/" in name for name in open_files(manager)))
        check_exactly_once(Job(manager, sums(3), [engine], id="job").samples(), sums(3), 1)
        rest = b""
        with contextlib.suppress(ConnectionResetError):
            rest = reader.makefile("rb").read()
        assert not rest.endswith(b"\r\n0\r\n\r\n")


def test_resuming_a_failed_job_reads_none_of_its_delivered_steps(engines, cluster, tmp_path):
    engine = engines.start(lengths=[4000])
    manager = cluster.start("serve", "--data", tmp_path / "data")
    settings = {"n": 4, "groups": 2, "steps": 30, "max_tokens": 4000, "patience": 0.2}
    job = Job(manager, sums(70), [engine], id="job", **settings)
    job.await_end()
    manager.request("DELETE", f"/v1/engines?url={engine.url}")
    job.request("POST", "/steps", {"steps": 31})
    job.await_end("failed")
    stored = sum(path.stat().st_size for path in tmp_path.glob("data/rollouts/job/shards/*"))
    before = figure(manager, "io", "rchar")
    assert job.request("POST", "/resume").json["state"] == "running"
    job.await_end("failed")
    assert figure(manager, "io", "rchar") - before < stored / 100


def test_a_job_that_is_stuck_on_its_disk_holds_up_nothing_else(engines, cluster, tmp_path):
    engine = engines.start()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    stuck = Job(manager, sums(2), [engine], id="stuck")
    rows = stuck.samples()
    shard = tmp_path / "data/rollouts/stuck/shards/000001.jsonl"
    shard.unlink()
    assert "is missing" in stuck.lines("/groups")[-1]["error"]["message"]
    os.mkfifo(shard)  # The repair cannot open it until someone writes.
    resuming = threading.Thread(target=stuck.request, args=("POST", "/resume"))
    resuming.start()
    try:
        check_exactly_once(Job(manager, sums(9), [engine]).samples(), sums(9), 1)
        assert manager.request("POST", "/v1/engines/pause").status == 200
        assert manager.request("POST", "/v1/engines/resume").status == 200
        assert manager.stream(b'{"response": "1", "ground_truth": "1"}\n').status == 200
        assert len(manager.request("GET", "/v1/rollouts").json["rollouts"]) == 2
        assert resuming.is_alive()
    finally:
        shard.open("wb").close()
        resuming.join()
    shard.unlink()
    stuck.request("POST", "/resume")
    assert stuck.samples() == rows


def test_large_suites_are_stored_once_and_stay_within_the_memory_quota(engines, cluster, tmp_path):
    (tmp_path / "functions.py").write_text(SUITE)
    data = tmp_path / "data"
    manager, _ = cluster.start_scoring(0, "--memory=512MiB", "--data", data)
    cluster.start("reward-verifier", f"--rewards={tmp_path}/functions.py:suite")
    eventually(lambda: manager.metric("verifiers"))
    letters, size = "abcdefghijklmnop", 10_000_000
    prompts = [
        prompt | {"ground_truth": letter * size}
        for prompt, letter in zip(sums(16), letters, strict=True)
    ]
    job = Job(manager, prompts, [engines.start()], n=16, scorer="suite")
    job.await_end()
    for group in job.lines("/groups"):
        letter = letters[group["group"]]
        assert group["ground_truth"] == letter * size
        assert [row["extras"] for row in group["samples"]] == [
            {"letters": 2 * letter, "size": size}
        ] * 16
    assert manager.metric("fetched_gold_bytes_total") // size == 16
    assert sum(path.stat().st_size for path in data.rglob("*")) < 1.1 * 16 * size
    if "san" not in ROLLYARD.parent.parent.name:  # A sanitizer keeps what is freed.
        assert figure(manager, "status", "VmHWM") * 1024 < 512 * MIB


def test_health_does_not_wait_for_ten_thousand_finished_jobs(engines, cluster, rollout, tmp_path):
    rows = rollout.run(sums(1), [engines.start()])
    (rollout.output / "samples.jsonl").unlink()
    (rollout.output / "summary.json").unlink()
    for number in range(10_000):
        directory = tmp_path / f"data/rollouts/j{number}"
        directory.mkdir(parents=True)
        (directory / "shards").symlink_to(rollout.output / "shards")
        shutil.copy(rollout.output / "job.sqlite", directory)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert manager.request("GET", "/health").json["services"]
    assert manager.request("GET", "/v1/rollouts/j9999").json["state"] == "done"
    assert manager.request("GET", "/v1/rollouts/j5000/samples").json == rows[0]
    assert manager.request("GET", "/v1/overview").json["rollouts"]["count"] < 10_000
    assert "delete some" in manager.request("POST", "/v1/rollouts", {"prompts": sums(1)}).message
    manager.stop()
    shutil.rmtree(tmp_path / "data")
