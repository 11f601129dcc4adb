"""Jobs across kills, torn files, full disks and changed inputs."""

import random
import resource
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, eventually
from tests.support.command import read_json_lines
from tests.support.rollouts import Job, check_exactly_once, sums


def requested(engine):
    return Counter(request["seed"] for request in engine.seen()["requests"])


def shard(rollout):
    return max((rollout.output / "shards").iterdir())


def test_the_manager_is_killed_at_fifty_random_moments(engines, cluster, tmp_path):
    draw = random.Random(5)
    engine = engines.start(token_seconds=0.002, slots=8)
    flags = ["serve", "--data", tmp_path / "data"]
    job = Job(cluster.start(*flags), sums(600), [engine], n=4, id="long")
    known = {}
    for _ in range(50):
        time.sleep(draw.uniform(0, 0.25))
        for row in job.lines("/samples"):
            assert known.setdefault(row["id"], (row, time.monotonic()))[0] == row
        time.sleep(draw.uniform(0, 0.05))
        job.manager.kill()
        job.manager = cluster.start(*flags)
    assert 0 < len(known) < 2400
    engine.set(token_seconds=0)
    rows = job.samples()
    check_exactly_once(rows, sums(600), 4)
    last_asked = {request["seed"]: request["at"] for request in engine.seen()["requests"]}
    for row, when in known.values():
        assert rows[4 * row["group"] + row["sample"]] == row
        assert last_asked[row["seed"]] < when
    assert read_json_lines((tmp_path / "data/rollouts/long/samples.jsonl").read_text()) == rows


@pytest.mark.parametrize(
    "steps", [[], ["--groups=10", "--steps=8", "--over-sample=15", "--partial"]]
)
def test_the_command_is_killed_from_its_very_start(engines, rollout, steps):
    draw = random.Random(7)
    engine = engines.start(token_seconds=0.001, slots=8)
    for attempt in range(15):
        with rollout.start(sums(80), [engine], "-n", 4, *steps) as process:
            time.sleep(draw.uniform(0, 0.02 * attempt))
            process.kill()
    rows = rollout.run(None, [engine], "-n", 4, *steps)
    check_exactly_once(sorted(rows, key=lambda row: row["group"]), sums(80), 4)


def test_an_interrupt_keeps_even_unfinished_samples(engines, rollout):
    engine = engines.start(stalls_after=32)
    prompts = sums(3, "[length=9]") + sums(1, "[length=80]", 3)
    process = rollout.start(prompts, [engine], "--partial")
    eventually(lambda: engine.seen().get("tokens") == 59)
    eventually(
        lambda: (
            list(rollout.output.glob("shards/*")) and shard(rollout).read_text().count("\n") == 3
        )
    )
    process.send_signal(signal.SIGINT)
    rollout.finish(process, status=1)
    assert (
        "interrupted\nWhat was finished is kept, and the same command goes on" in rollout.messages
    )
    engine.set(stalls_after=None)
    check_exactly_once(rollout.run(None, [engine], "--partial"), prompts, 1)
    assert engine.seen()["tokens"] == 3 * 9 + 80


def test_a_finished_job_is_not_generated_again(engines, rollout):
    engine = engines.start()
    rows = rollout.run(sums(5), [engine], "-n", 3)
    assert rollout.run(None, [engine], "-n", 3) == rows
    (rollout.output / "samples.jsonl").unlink()
    assert rollout.run(None, [engine], "-n", 3) == rows
    assert set(requested(engine).values()) == {1}


@pytest.mark.parametrize(
    ("damage", "lost"),
    [
        (lambda data: data + b'{"id": "p9/0", "rew', 0),
        (lambda data: data[:-20], 1),
        (lambda data: data[:-20] + bytes(20), 1),
        (lambda data: b"".join(data.splitlines(True)[:4]) + b'{"id', 11),
        (lambda data: None, 15),
    ],
    ids=["more", "less", "zeros", "much less", "removed"],
)
def test_a_torn_shard_is_repaired(engines, rollout, damage, lost):
    engine = engines.start()
    rows = rollout.run(sums(5), [engine], "-n", 3)
    path = shard(rollout)
    if (data := damage(path.read_bytes())) is None:
        path.unlink()
    else:
        path.write_bytes(data)
    assert rollout.run(None, [engine], "-n", 3) == rows
    assert requested(engine).total() == 15 + lost
    shards = (rollout.output / "shards").iterdir()
    assert sum(len(read_json_lines(path.read_text())) for path in shards) == 15


def test_damage_inside_a_shard_is_found_and_then_made_good(engines, cluster, tmp_path):
    engine = engines.start()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    rows = Job(manager, sums(5), [engine], n=3, id="job").samples()
    directory = tmp_path / "data/rollouts/job"
    path = directory / "shards/000001.jsonl"
    path.write_bytes(path.read_bytes().replace(b"Well", b"Hell", 1))
    (directory / "samples.jsonl").unlink()
    job = Job(manager, sums(5), [engine], n=3, id="job")
    assert "000001.jsonl is damaged at byte 0" in job.await_end("failed")["problem"]
    assert not (directory / "samples.jsonl").exists()
    job.request("POST", "/resume")
    assert job.samples() == rows
    assert requested(engine).total() == 16


@pytest.mark.parametrize("limit", [4, 100, 400, 700])
def test_a_file_that_cannot_grow_stops_the_job_cleanly(engines, rollout, limit):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit * 1024, limit * 1024))

    engine = engines.start(lengths=[60])
    assert not rollout.run(sums(40), [engine], "-n", 8, status=1, preexec_fn=set_limit)
    assert str(rollout.output) in rollout.messages
    check_exactly_once(rollout.run(None, [engine], "-n", 8), sums(40), 8)


def test_a_full_disk_stops_the_job_cleanly(engines, rollout, tmp_path):
    if subprocess.run(
        ["unshare", "--map-root-user", "--mount", "true"], capture_output=True
    ).returncode:
        pytest.skip("a small file system needs a mount namespace, which is not allowed here")
    engine = engines.start(lengths=[60], token_seconds=0.0005)
    rollout.output.mkdir()
    script = (
        'mount -t tmpfs -o size=600k none "$0"; "$@"; status=$?; cp -r "$0" "$0.copy"; exit $status'
    )
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        rollout.output,
        ROLLYARD,
    ]
    flags = ["-n", 8, "--max-in-flight", 8]
    process = subprocess.run(
        [*command, *rollout.arguments(sums(50), [engine], flags)],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
    )
    assert process.returncode == 1
    assert "No space left" in process.stderr or "disk is full" in process.stderr
    rollout.output = tmp_path / "out.copy"
    check_exactly_once(rollout.run(None, [engine], *flags), sums(50), 8)
    assert requested(engine).total() < 500


@pytest.mark.parametrize(
    ("prompts", "flags", "cause"),
    [
        (sums(4), [], "the prompts differ"),
        (sums(3)[::-1], [], "the prompts differ"),
        ([row | {"ground_truth": "0"} for row in sums(3)], [], "the prompts differ"),
        (sums(3), ["-n", 2], "-n was 1, and is now 2"),
        (sums(3), ["--temperature", 0.7], "--temperature was 1.0, and is now 0.7"),
        (sums(3), ["--model", "sim"], '--model was unset, and is now "sim"'),
    ],
)
def test_changed_inputs_are_refused(engines, rollout, prompts, flags, cause):
    engine = engines.start()
    rows = rollout.run(sums(3), [engine])
    assert rollout.run(prompts, [engine], *flags, status=1) == rows
    assert cause in rollout.messages


def test_another_model_does_not_finish_a_job(engines, rollout):
    engine = engines.start(fault="400", fault_count=1)
    rollout.run(sums(3), [engine], status=1)
    engine.set(model="other")
    rollout.run(None, [engine], "--retry-errors", status=1)
    assert 'serves "other", but the job began with "sim"' in rollout.messages


def test_more_steps_can_be_added(engines, rollout):
    engine = engines.start()
    first = rollout.run(sums(9), [engine], "--groups", 3)
    rows = rollout.run(None, [engine], "--groups", 3, "--steps", 3)
    assert rows[:3] == first
    assert len({row["id"] for row in rows}) == 9


def test_a_directory_serves_one_command_at_a_time(engines, rollout):
    engine = engines.start(stalls_after=0)
    process = rollout.start(sums(1), [engine])
    eventually(lambda: engine.seen()["held"])
    rollout.run(None, [engine], status=1)
    assert "another process is using" in rollout.messages
    engine.set(stalls_after=None)
    rollout.finish(process)


def test_someone_elses_samples_are_not_replaced(engines, rollout):
    rollout.output.mkdir()
    (rollout.output / "samples.jsonl").write_text('{"mine": 1}\n')
    assert rollout.run(sums(1), [engines.start()], status=1) == [{"mine": 1}]
    assert "belongs to no job" in rollout.messages


def test_a_command_that_made_nothing_can_be_corrected(engines, rollout):
    engine = engines.start(fault="400")
    assert len(rollout.run(sums(3), [engine], "--top-k", 5, status=1)) == 3
    engine.set(fault=None)
    check_exactly_once(rollout.run(sums(2), [engine], "-n", 2), sums(2), 2)


def test_damage_that_an_export_met_is_repaired_by_the_next_command(engines, rollout, tmp_path):
    engine = engines.start()
    rows = rollout.run(sums(3, "[right]"), [engine])
    shard(rollout).write_bytes(shard(rollout).read_bytes().replace(b"Well", b"Hell", 1))
    rollout.run(None, [engine], "--sft", tmp_path / "sft.jsonl", status=1)
    assert "is damaged at byte 0" in rollout.messages
    assert rollout.run(None, [engine], "--sft", tmp_path / "sft.jsonl") == rows
    assert len(read_json_lines((tmp_path / "sft.jsonl").read_text())) == 3
