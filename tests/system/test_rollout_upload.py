"""`rollyard rollout --url` with more prompts than one request may hold."""

import json
import subprocess

import pytest

from tests.support.cluster import ENVIRONMENT, ROLLYARD, eventually
from tests.support.command import json_lines
from tests.support.rollouts import check_exactly_once, sums

PADDING = {"extra_info": {"note": "x" * 2000}}
PROMPTS = [row | PADDING for row in sums(60)]
STEPS = ["--groups", 10, "--steps", 3, "--shuffle"]


@pytest.fixture
def manager(cluster, tmp_path):
    return cluster.start("serve", "--max-body=16KiB", "--data", tmp_path / "data")


def job_of(manager):
    jobs = manager.request("GET", "/v1/rollouts").json["rollouts"]
    return jobs[0] if jobs else {"prompts": 0}


def drawn(rows):
    return [(row["prompt_id"], row["sample"]) for row in rows]


def test_every_piece_is_sampled_and_only_the_same_rows_go_on(rollout, engines, manager):
    engine, flags = engines.start(), ["--url", manager.url, "-n", 2]
    rows = rollout.run(PROMPTS, [engine], *flags)
    check_exactly_once(rows, PROMPTS, 2)
    assert rollout.run(None, [engine], *flags) == rows
    for other in PROMPTS[:-1], PROMPTS[:1], PROMPTS + sums(1), PROMPTS[:-1] + sums(1):
        rollout.run(other, [engine], *flags, status=1)
        assert "Give another -o" in rollout.messages
    assert (job_of(manager)["prompts"], job_of(manager)["state"]) == (60, "done")


def test_pieces_give_the_order_of_one_request(rollout, engines, manager):
    engine, flags = engines.start(), ["--groups", 10, "--steps", 9, "--epochs", 2, "--shuffle"]
    local = rollout.run(PROMPTS, [engine], *flags)
    rollout.output = rollout.output.with_name("remote")
    assert drawn(rollout.run(None, [engine], *flags, "--url", manager.url)) == drawn(local)


def test_without_steps_every_piece_gets_every_epoch(rollout, engines, manager):
    rows = rollout.run(PROMPTS, [engines.start()], "--epochs=2", "--shuffle", "--url", manager.url)
    uses = sorted((row["prompt_id"], row["epoch"]) for row in rows)
    assert uses == sorted((prompt["id"], epoch) for prompt in PROMPTS for epoch in range(2))


@pytest.mark.parametrize("flags", [[], STEPS], ids=["plain", "steps"])
def test_the_same_command_goes_on_after_a_kill_between_pieces(rollout, engines, manager, flags):
    """The input stalls after more than the 16 MiB that are read before anything is sent."""
    prompts = [row | {"extra_info": "x" * 14000} for row in sums(1300)]
    engine, flags = engines.start(), [*flags, "--url", manager.url]
    arguments = rollout.arguments(prompts, [engine], flags)
    command = [ROLLYARD, "rollout", "-", *arguments[2:]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=ENVIRONMENT) as process:
        process.stdin.write(json_lines(prompts[:1280]).encode())
        process.stdin.flush()
        eventually(lambda: job_of(manager)["prompts"] > 100)
        process.kill()
    held = job_of(manager)
    assert held["prompts"] < 1300
    assert held["state"] != "running"
    rows = rollout.run(None, [engine], *flags)
    assert job_of(manager)["prompts"] == 1300
    if "--steps" in flags:
        assert (held["tokens"], len(rows)) == (0, 30)
    else:
        check_exactly_once(rows, prompts, 1)


def test_too_many_steps_are_refused_and_fewer_then_do(rollout, engines, manager):
    engine, flags = engines.start(), ["--url", manager.url, "--groups", 10, "--steps"]
    rollout.run(PROMPTS, [engine], *flags, 7, status=1)
    assert "at most 6 steps" in rollout.messages
    assert len(rollout.run(None, [engine], *flags, 2)) == 20
    assert len(rollout.run(None, [engine], *flags, 6)) == 60


def test_a_row_that_no_request_can_hold_is_named(rollout, engines, manager):
    prompts = [*sums(3), sums(1)[0] | {"extra_info": "x" * 20000}]
    rollout.run(prompts, [engines.start()], "--url", manager.url, status=1)
    assert "does not take prompt 3" in rollout.messages
    assert "--max-body" in rollout.messages


def test_a_job_that_was_submitted_whole_is_repeated_whole(rollout, engines, cluster):
    """As every job is whose mark says nothing of pieces."""
    manager, engine = cluster.start("serve"), engines.start()
    prompts = [row | {"extra_info": "x" * 2**20} for row in sums(17)]
    assert manager.request("POST", "/v1/rollouts", {"id": "old", "prompts": prompts}).status == 200
    rollout.output.mkdir()
    mark = {"version": 1, "id": "old", "type": "rollout"}
    (rollout.output / "remote-job.json").write_text(json.dumps(mark))
    check_exactly_once(rollout.run(prompts, [engine], "--url", manager.url), prompts, 1)


def test_steps_that_would_wait_for_a_trainer_are_refused(rollout, engines, manager):
    engine, flags = engines.start(), ["--url", manager.url, "--groups", 2, "--max-staleness", 0]
    rollout.run(sums(4), [engine], *flags, "--steps", 2, status=2)
    assert "--max-staleness makes later steps wait for a trainer" in rollout.messages
    assert len(rollout.run(None, [engine], *flags)) == 2
