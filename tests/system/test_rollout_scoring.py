"""A job's scores come back in any order, and a large gold goes to a verifier once."""

import os
import pty
import time

import pytest

from tests.support.cluster import eventually
from tests.support.command import json_lines, read_json_lines, run, statuses
from tests.support.rollouts import Job, sums

# `held` waits while the file that its gold names exists. `suite` checks a gold of one letter.
FUNCTIONS = """
import os, time

def held(solution_str, ground_truth):
    while os.path.exists(ground_truth):
        open(ground_truth + ".begun", "w").close()
        time.sleep(0.01)
    return 1

def suite(solution_str, ground_truth):
    return {"score": 1, "letters": "".join(set(ground_truth)), "size": len(ground_truth)}
"""
SUITE_SIZE = 1_000_000


@pytest.fixture
def rewards(tmp_path):
    path = tmp_path / "functions.py"
    path.write_text(FUNCTIONS)
    return f"--rewards={path}:held,{path}:suite"


@pytest.fixture
def hold(tmp_path):
    path = tmp_path / "hold"
    path.touch()
    yield path
    path.unlink(missing_ok=True)


def with_one_held(count, hold):
    """The held row comes after enough fast ones for its lane to look cheap."""
    prompts = [prompt | {"scorer": "held"} for prompt in sums(count)]
    prompts[count // 2]["ground_truth"] = str(hold)
    return prompts


def suites(letters):
    return [
        prompt | {"scorer": "suite", "ground_truth": letter * SUITE_SIZE}
        for prompt, letter in zip(sums(len(letters)), letters, strict=True)
    ]


def check_suites(rows, letters, n):
    wanted = [{"letters": letter, "size": SUITE_SIZE} for letter in letters for _ in range(n)]
    assert [row["extras"] for row in rows] == wanted


def fetched_suites(manager):
    return manager.metric("fetched_gold_bytes_total") // SUITE_SIZE


def test_a_slow_row_holds_back_no_other_on_a_manager(cluster, engines, rewards, hold):
    manager, _ = cluster.start_scoring(0)
    cluster.start("reward-verifier", rewards, "--reward-workers=2")
    eventually(lambda: manager.metric("verifiers"))
    job = Job(manager, with_one_held(200, hold), [engines.start()], patience=1)
    eventually(lambda: job.status()["samples"]["done"] == 199)
    time.sleep(2)
    assert job.status()["state"] == "running"
    hold.unlink()
    assert statuses(job.samples()) == ["correct"] * 200


def test_a_slow_row_holds_back_no_other_in_the_command(rollout, engines, rewards, hold):
    ours, theirs = pty.openpty()
    flags = rewards, "--reward-workers=2", "--patience=1s"
    process = rollout.start(with_one_held(200, hold), [engines.start()], *flags, stderr=theirs)
    os.close(theirs)
    shown = b""
    while b"199/200 groups" not in shown:
        assert len(shown) < 50_000
        shown += os.read(ours, 4096)
    time.sleep(2)
    hold.unlink()
    assert process.wait(60) == 0
    os.close(ours)
    assert statuses(rollout.rows()) == ["correct"] * 200


def test_rows_that_wait_behind_a_slow_one_are_attended(cluster, engines, rewards, hold):
    manager, _ = cluster.start_scoring(0)
    cluster.start("reward-verifier", rewards, "--reward-workers=1")
    eventually(lambda: manager.metric("verifiers"))
    engine = engines.start()
    slow = Job(manager, with_one_held(1, hold), [engine], id="slow")
    eventually(hold.with_suffix(".begun").exists)
    behind = Job(manager, suites("a"), [engine], id="behind", patience=1)
    time.sleep(2.5)
    assert (behind.status()["state"], behind.status()["samples"]["done"]) == ("running", 0)
    hold.unlink()
    assert statuses(slow.samples() + behind.samples()) == ["correct"] * 2


def test_a_job_without_a_verifier_fails_after_its_patience(cluster, engines):
    manager, _ = cluster.start_scoring(0)
    job = Job(manager, sums(1), [engines.start()], patience=1)
    assert "no reward-verifier" in job.await_end("failed")["problem"]


def test_a_large_gold_goes_to_a_verifier_once(cluster, engines, rewards):
    manager, _ = cluster.start_scoring(0)
    cluster.start("reward-verifier", rewards, "--reward-workers=4")
    eventually(lambda: manager.metric("verifiers"))
    check_suites(Job(manager, suites("abcd"), [engines.start()], n=8).samples(), "abcd", 8)
    assert fetched_suites(manager) == 4


def test_a_new_verifier_fetches_the_gold_again(cluster, engines, rewards, hold):
    manager, _ = cluster.start_scoring(0)
    doomed = cluster.start("reward-verifier", rewards, "--reward-workers=1")
    eventually(lambda: manager.metric("verifiers"))
    prompt = with_one_held(1, hold)[0] | {"extra_info": {"padding": "x" * SUITE_SIZE}}
    job = Job(manager, [prompt], [engines.start()], n=4)
    eventually(hold.with_suffix(".begun").exists)
    doomed.kill()
    hold.unlink()
    cluster.start("reward-verifier", rewards)
    assert statuses(job.samples()) == ["correct"] * 4
    assert fetched_suites(manager) == 2


def test_the_command_gives_each_sample_its_own_large_gold(rollout, engines, rewards):
    check_suites(rollout.run(suites("abc"), [engines.start()], "-n", 4, rewards), "abc", 4)


@pytest.mark.parametrize("is_remote", [False, True])
def test_a_samples_result_is_the_one_that_score_gives(
    cluster, rollout, engines, rewards, is_remote
):
    prompts = sums(6)
    prompts[1] |= {"scorer": "suite", "ground_truth": "z"}
    prompts[2] |= {"scorer": "weighted", "options": {"parts": "math:1,suite:2"}}
    prompts[3] |= {"scorer": "code", "ground_truth": {"inputs": [""], "outputs": ["1"]}}
    flags = ["--url", cluster.start("serve", rewards).url] if is_remote else [rewards]
    rows = rollout.run(prompts, [engines.start()], *flags, status=1)
    items = [p | {"response": row["response"]} for p, row in zip(prompts, rows, strict=True)]
    scored = run("score", "-", rewards, stdin=json_lines(items).encode()).stdout.decode()
    wanted = read_json_lines(scored.replace("line 4: ", ""))
    keys = ("reward", "status", "extracted", "reason", "parts", "extras")
    assert [[row.get(key) for key in keys] for row in rows] == [
        [row.get(key) for key in keys] for row in wanted
    ]
    assert rows[2]["parts"]
    assert rows[3]["status"] == "error"
