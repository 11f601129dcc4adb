"""Training steps: exactly B groups, over-sampling, partial samples, versions and advantages."""

import contextlib
import json
import statistics

import pytest

from tests.support.cluster import eventually
from tests.support.command import run
from tests.support.rollouts import Job, check_exactly_once, check_sample, sums


def check_groups(groups):
    for group in groups:
        for sample in group["samples"]:
            check_sample(sample)
    return sorted(group["prompt_id"] for group in groups)


def update_weights(manager, engine, version):
    assert manager.request("POST", "/v1/engines/pause").json["paused"]
    eventually(lambda: engine.seen()["held"] == 0)
    engine.set(version=version)
    assert (
        run("engines", "resume", "--weight-version", version, "--url", manager.url).returncode == 0
    )


@pytest.mark.parametrize("estimator", ["grpo", "dr_grpo", "rloo"])
def test_advantages_leave_errors_out(engines, rollout, estimator):
    engine = engines.start(fault="400", fault_share=0.2)
    rows = rollout.run(sums(10), [engine], "-n", 6, "--advantage", estimator, status=1)
    for row in rows:
        peers = [r for r in rows if r["group"] == row["group"] and r["status"] != "error"]
        if row["status"] == "error":
            assert row["advantage"] is None
            continue
        rewards = [peer["reward"] for peer in peers]
        others = [peer["reward"] for peer in peers if peer is not row]
        centred = row["reward"] - statistics.mean(rewards)
        expected = {
            "grpo": centred / (statistics.stdev(rewards) + 1e-6),
            "dr_grpo": centred,
            "rloo": row["reward"] - statistics.mean(others),
        }
        assert row["advantage"] == pytest.approx(expected[estimator])


def test_the_overlong_penalty(engines, rollout):
    prompts = [
        sums(1, f"[right] [length={length}]", n)[0] for n, length in enumerate([80, 90, 100, 200])
    ]
    flags = ["--max-tokens", 100, "--overlong-buffer", 20, "--overlong-penalty", 0.5]
    rows = rollout.run(prompts, [engines.start()], *flags)
    assert [(row["score"], row["reward"]) for row in rows] == [
        (1, 1),
        (1, 0.75),
        (1, 0.5),
        (0, -0.5),
    ]


def test_equal_groups_are_dropped_and_refilled(engines, rollout):
    prompts = [sums(1, ["[right]", "[wrong]", ""][n % 3], n)[0] for n in range(90)]
    rows = rollout.run(
        prompts, [engines.start()], "-n", 8, "--groups", 5, "--steps", 3, "--drop-equal"
    )
    assert [row["step"] for row in rows] == [0] * 40 + [1] * 40 + [2] * 40
    for first in range(0, 120, 8):
        assert {row["reward"] for row in rows[first : first + 8]} == {0, 1}
    assert rollout.summary()["dropped_groups"]["equal"] >= 30


def test_a_step_that_cannot_be_filled_says_so(engines, rollout):
    prompts = sums(4, "[right]") + sums(1, "", 4)
    rows = rollout.run(
        prompts, [engines.start()], "-n", 16, "--groups", 2, "--drop-equal", status=1
    )
    assert "ran out with 1 of 2 groups in step 0; 4 were dropped as equal" in rollout.messages
    assert len(rows) == 16


def test_a_step_that_errors_left_short_names_their_cause(engines, rollout):
    engine = engines.start(fault="400", fault_prompt="0+1")
    for _ in range(2):
        rollout.run(sums(2), [engine], "--groups", 2, status=1)
        assert "--retry-errors" in rollout.messages
        assert "answered 400" in rollout.messages.partition("The last one: ")[2]


def test_a_group_of_errors_is_replaced(engines, rollout):
    engine = engines.start(fault="400", fault_prompt="0+1")
    check_exactly_once(rollout.run(sums(4), [engine], "-n", 2, "--groups", 3), sums(3, first=1), 2)


def test_the_surplus_is_cancelled_at_the_engine(engines, cluster):
    engine = engines.start(stalls_after=0)
    prompts = sums(2, "[length=200]") + sums(10, "", 2)
    job = Job(
        cluster.start("serve"), prompts, [engine], n=3, groups=4, over_sample=6, partial=False
    )
    eventually(lambda: engine.seen()["held"] == 18)
    engine.set(stalls_after=100)
    assert check_groups(job.lines("/groups")) == ["p2", "p3", "p4", "p5"]
    eventually(lambda: engine.seen().get("cancelled") == 6)
    assert job.await_end()["groups"] == {
        "wanted": 4,
        "kept": 4,
        "equal": 0,
        "failed": 0,
        "surplus": 2,
    }
    assert len(engine.seen()["requests"]) == 18
    assert not {"p0", "p1"} & set(check_groups(job.step(1)))


@pytest.mark.parametrize("kind", ["vllm", "sglang", "llama.cpp"])
def test_partial_samples_go_on_from_their_tokens_under_new_weights(
    engines, cluster, tmp_path, kind
):
    engine = engines.start(kind=kind, stalls_after=48)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    prompts = sums(1, "[length=150]") + sums(1, "[length=50]", 1) + sums(1, "[long]", 2)
    job = Job(
        manager, prompts, [engine], n=2, groups=1, over_sample=2, partial=True, max_tokens=999
    )
    eventually(lambda: engine.seen()["stalled"] == 4)
    engine.set(stalls_after=48 + 2)
    assert check_groups(job.lines("/groups?step=0")) == ["p1"]
    job.await_end()
    update_weights(manager, engine, 7)
    manager.kill()
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    engine.set(stalls_after=150)
    [group] = job.step(1)
    assert check_groups([group]) == ["p0"]
    continued = [r for r in engine.seen()["requests"] if r["earlier"]]
    assert len({request["seed"] for request in engine.seen()["requests"]}) == len(
        engine.seen()["requests"]
    )
    for sample in group["samples"]:
        assert sample["weight_versions"] == [0, 7]
        assert (
            sample["version_starts"][1]
            in {request["earlier"] for request in continued}
            <= {48, 49, 50}
        )


@pytest.mark.parametrize(("bound", "versions"), [(None, [0, 1, 2]), (2, [0, 1, 2]), (1, [2])])
def test_the_staleness_bound(engines, cluster, bound, versions):
    engine = engines.start(stalls_after=16)
    manager = cluster.start("serve")
    job = Job(manager, sums(1, "[length=90]"), [engine], n=2, partial=True, max_staleness=bound)
    for version in (1, 2):
        eventually(lambda tokens=32 * version: manager.metric("engine_tokens_total") == tokens)
        update_weights(manager, engine, version)
        engine.set(stalls_after=32 if version == 1 else None)
    rows = job.samples()
    check_exactly_once(rows, sums(1), 2)
    assert [row["weight_versions"] for row in rows] == [versions] * 2


def test_finished_samples_of_an_open_group_grow_stale_too(engines, cluster):
    engine = engines.start(fault="hang", fault_count=1)
    manager = cluster.start("serve")
    job = Job(manager, sums(1), [engine], n=4, max_staleness=0)
    eventually(lambda: job.status()["samples"]["done"] == 3)
    update_weights(manager, engine, 1)
    assert [row["weight_versions"] for row in job.samples()] == [[1]] * 4
    assert job.status()["samples"] == {"done": 4, "errors": 0, "stale": 3, "in_flight": 0}


def test_a_pause_can_wait_and_outlives_the_manager(engines, cluster, tmp_path):
    engine = engines.start(token_seconds=0.005, lengths=[60])
    flags = ["serve", "--data", tmp_path / "data"]
    manager = cluster.start(*flags)
    manager.request("POST", "/v1/engines", {"url": engine.url, "max_in_flight": 4})
    job = Job(manager, sums(12))
    eventually(lambda: engine.seen()["held"])
    manager.request("POST", "/v1/engines/pause", {"mode": "wait"})
    seen = engine.seen()
    assert (seen["held"], seen.get("cancelled")) == (0, None)
    manager.stop()
    job.manager = cluster.start(*flags)
    assert job.status()["held_back"] == "the engines are paused"
    engine.set(token_seconds=0)
    job.manager.request("POST", "/v1/engines/resume")
    check_exactly_once(job.samples(), sums(12), 1)
    assert engine.seen()["finished"] == 12


def test_groups_stream_out_as_they_finish(engines, cluster):
    engine = engines.start(stalls_after=100)
    manager = cluster.start("serve")
    job = Job(manager, sums(1, "[length=200]") + sums(2, "", 1), [engine], n=2)
    with contextlib.closing(manager.connect()) as connection:
        connection.request("GET", f"/v1/rollouts/{job.id}/groups")
        stream = connection.getresponse()
        assert check_groups([json.loads(stream.readline()) for _ in range(2)]) == ["p1", "p2"]
        job.request("POST", "/cancel")
        assert json.loads(stream.read())["error"]["message"] == "the job was cancelled"
    engine.set(stalls_after=None)
    job.request("POST", "/resume")
    assert [(group["sequence"], group["prompt_id"]) for group in job.lines("/groups?from=2")] == [
        (2, "p0")
    ]


def test_a_group_goes_on_where_only_a_later_sample_had_begun(engines, cluster):
    engine = engines.start(stalls_after=48, fault="hang", fault_prompt="0+1", fault_count=1)
    prompts = sums(1, "[length=150]") + sums(1, "[length=50]", 1)
    manager = cluster.start("serve")
    job = Job(manager, prompts, [engine], n=2, groups=1, over_sample=2, partial=True)
    eventually(lambda: engine.seen()["stalled"] == 3)
    engine.set(stalls_after=50)
    assert check_groups(job.step(0)) == ["p1"]
    job.await_end()
    engine.set(stalls_after=None)
    assert check_groups(job.step(1)) == ["p0"]


def test_steps_use_each_prompt_once(engines, cluster):
    manager = cluster.start("serve")
    job = Job(
        manager,
        sums(24),
        [engines.start(token_seconds=0.0002)],
        n=3,
        groups=4,
        over_sample=7,
        partial=True,
    )
    assert "has not been asked for" in job.request("GET", "/groups?step=1").message
    steps = [check_groups(job.step(number)) for number in range(6)]
    assert [len(step) for step in steps] == [4] * 6
    assert len({name for step in steps for name in step}) == 24
    assert check_groups(job.step(2)) == steps[2]
    assert "at most 6 steps" in job.request("POST", "/steps", {"steps": 7}).message


def test_sglang_is_told_of_each_cancelled_request(engines, cluster):
    engine = engines.start(kind="sglang", stalls_after=0, ignores_disconnects=True)
    manager = cluster.start("serve")
    jobs = [Job(manager, sums(10), [engine], n=4) for _ in range(2)]
    eventually(lambda: engine.seen()["held"] == 80)
    jobs[0].request("POST", "/cancel")
    eventually(lambda: engine.seen()["held"] == 40)
    manager.request("POST", "/v1/engines/pause")
    assert engine.seen()["held"] == 0


def test_samples_of_weights_that_were_rolled_back_are_made_again(engines, cluster):
    engine = engines.start(stalls_after=16)
    manager = cluster.start("serve")
    update_weights(manager, engine, 4)
    job = Job(manager, sums(1, "[length=90]"), [engine], partial=True)
    eventually(lambda: manager.metric("engine_tokens_total") == 16)
    update_weights(manager, engine, 3)
    engine.set(stalls_after=None)
    assert job.samples()[0]["weight_versions"] == [3]


@pytest.mark.parametrize(("partial", "starts"), [(False, [0, 0, 0]), (True, [0, 16, 32])])
def test_a_call_has_every_version_that_it_spans(engines, cluster, partial, starts):
    manager = cluster.start("serve")
    engine = engines.start(stalls_after=16, has_weight_routes=False)
    job = Job(manager, sums(1, "[length=60]"), [engine], partial=partial)
    for version in (1, 2):
        tokens = 16 * version * partial
        eventually(
            lambda due=tokens: (
                engine.seen()["held"] and manager.metric("engine_tokens_total") == due
            )
        )
        pool = manager.request("POST", "/v1/engines/resume", {"weight_version": version}).json
        assert pool["engines"][0]["weight_version"] == version
        engine.set(stalls_after=32 if version == 1 else None)
    (row,) = job.samples()
    assert (row["weight_versions"], row["version_starts"]) == ([0, 1, 2], starts)
    assert len(engine.seen()["requests"]) == 1


def test_retrying_errors_leaves_delivered_steps_as_they_are(engines, cluster):
    engine = engines.start(fault="400", fault_count=1)
    manager = cluster.start("serve")
    job = Job(manager, sums(8), [engine], n=2, groups=2, max_staleness=0)
    delivered = [job.step(0), job.step(1)]
    assert job.await_end()["samples"]["errors"] == 1
    manager.request("POST", "/v1/engines/resume", {"weight_version": 5})
    engine.set(fault="400", fault_count=8)
    job.request("POST", "/steps", {"steps": 3})
    assert job.await_end("failed")["ran_out"]
    job.request("POST", "/resume", {"retry_errors": True})
    steps = [job.step(step) for step in range(4)]
    assert steps[:2] == delivered
    assert sorted(group["group"] for step in steps for group in step) == list(range(8))


def test_a_stream_ends_with_an_error_when_its_groups_are_numbered_anew(engines, cluster):
    engine = engines.start(fault="400", fault_count=1, fault_prompt="0+1", stalls_after=32)
    manager = cluster.start("serve")
    job = Job(manager, sums(1, "[length=9]") + sums(1, "[length=80]", 1), [engine])
    with contextlib.closing(manager.connect()) as connection:
        connection.request("GET", f"/v1/rollouts/{job.id}/groups")
        stream = connection.getresponse()
        assert json.loads(stream.readline())["samples"][0]["status"] == "error"
        job.request("POST", "/resume", {"retry_errors": True})
        assert "numbered anew" in json.loads(stream.read())["error"]["message"]
