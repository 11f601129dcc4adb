"""Engines that fail: every (prompt, sample) still comes exactly once."""

from itertools import pairwise

import pytest

from tests.support.cluster import eventually, free_ports
from tests.support.rollouts import Job, check_exactly_once, sums

FAULTS = ["429", "503", "500", "abort", "garbage", "cut", "stream_error", "short_logprobs"]


@pytest.mark.parametrize("streaming", [[], ["--partial"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_some_requests(engines, rollout, fault, streaming):
    engine = engines.start(fault=fault, fault_share=0.15)
    check_exactly_once(rollout.run(sums(12), [engine], "-n", 8, *streaming), sums(12), 8)
    assert engine.seen()["faults"] > 5


@pytest.mark.parametrize("kind", ["sglang", "llama.cpp"])
@pytest.mark.parametrize("fault", ["abort", "garbage", "cut"])
def test_other_engines_streams_break(engines, rollout, kind, fault):
    engine = engines.start(kind=kind, fault=fault, fault_share=0.15)
    check_exactly_once(rollout.run(sums(12), [engine], "-n", 4, "--partial"), sums(12), 4)
    assert any(request["earlier"] for request in engine.seen()["requests"]) or fault == "cut"


@pytest.mark.parametrize("fault", ["429", "500", "abort", "garbage"])
def test_an_engine_that_always_fails_is_soon_left_alone(engines, rollout, fault):
    bad, good = engines.start(fault=fault), engines.start(token_seconds=0.0002)
    rows = rollout.run(sums(100), [bad, good], "-n", 4, "--max-in-flight", 8)
    check_exactly_once(rows, sums(100), 4)
    assert {row["engine"] for row in rows} == {good.url}
    assert 0 < bad.seen()["faults"] < 100


def test_retry_after_is_obeyed(engines, rollout):
    engine = engines.start(fault="429", fault_count=1, retry_after=1)
    rollout.run(sums(2), [engine], "--max-in-flight", 1)
    first, *later = [request["at"] for request in engine.seen()["requests"]]
    assert min(later) - first >= 1


def test_a_prompt_that_always_fails_backs_off_and_becomes_an_error(engines, rollout):
    engine = engines.start(fault="500", fault_prompt="2+1")
    rows = rollout.run(sums(5), [engine], "--retries", 3, status=1)
    assert [row["prompt_id"] for row in rows if row["status"] == "error"] == ["p2"]
    assert "it answered 500: a fault, as asked" in rollout.messages
    times = [request["at"] for request in engine.seen()["requests"] if request["end"] == "500"]
    assert len(times) == 4
    assert all(b - a >= 0.05 * 2**n for n, (a, b) in enumerate(pairwise(times)))
    engine.set(fault=None)
    assert rollout.run(None, [engine], status=1) == rows
    check_exactly_once(rollout.run(None, [engine], "--retry-errors"), sums(5), 1)
    assert engine.seen()["finished"] == 5


def test_an_engine_that_refuses_everything_does_not_use_up_the_prompts(engines, rollout):
    engine = engines.start(fault="400")
    assert not rollout.run(sums(2000), [engine], "--max-in-flight", 4, status=1)
    assert "it answered 400" in rollout.messages
    assert engine.seen()["faults"] < 50


def test_an_engine_is_killed_and_comes_back(engines, rollout):
    engine = engines.start(port=free_ports(), stalls_after=32)
    process = rollout.start(sums(8, "[length=70]"), [engine], "-n", 4, "--partial")
    eventually(lambda: engine.seen()["stalled"] == 32)
    engine.kill()
    again = engines.start(port=engine.port, kind="sglang")
    rollout.finish(process)
    check_exactly_once(rollout.rows(), sums(8), 4)
    assert {request["earlier"] for request in again.seen()["requests"]} == {32}


def test_a_frozen_engine_loses_its_samples_unless_a_job_can_only_wait(engines, cluster, rollout):
    (frozen, only), good = engines.start_several(2, stalls_after=0), engines.start()
    manager = cluster.start("serve")
    patient = Job(manager, sums(2), [only], timeout=600)
    process = rollout.start(sums(8), [frozen, good], "-n", 4, "--timeout", "10m")
    eventually(lambda: frozen.seen()["held"] and only.seen()["held"] == 2)
    frozen.freeze()
    rollout.finish(process)
    check_exactly_once(rollout.rows(), sums(8), 4)
    assert "it has answered nothing" in rollout.messages

    eventually(lambda: manager.request("GET", "/v1/engines").json["engines"][0]["state"] == "down")
    frozen.thaw()
    only.set(stalls_after=None)
    check_exactly_once(patient.samples(), sums(2), 1)
    assert len(only.seen()["requests"]) == 2


def test_an_engine_at_work_is_not_judged_by_its_health_route(engines, cluster):
    engine = engines.start(kind="sglang", stalls_after=0)
    job = Job(cluster.start("serve"), sums(2), [engine])
    eventually(lambda: engine.seen()["held"] == 2)
    listing = {"data": [{"id": "sim", "owned_by": "sglang"}]}
    engine.set(answers={"/health": (503, {}), "/v1/models": (200, listing)})
    eventually(lambda: engine.seen().get("/v1/models"))
    assert "/health" not in engine.seen()
    engine.set(stalls_after=None)
    check_exactly_once(job.samples(), sums(2), 1)


def test_requests_that_hang_at_a_healthy_engine_time_out(engines, rollout):
    engine = engines.start(fault="hang", fault_count=3)
    check_exactly_once(rollout.run(sums(4), [engine], "-n", 2, "--timeout", "1s"), sums(4), 2)
    eventually(lambda: engine.seen().get("cancelled", 0) >= 3)


def test_without_an_engine_the_job_stops_and_can_go_on(engines, rollout):
    url = f"127.0.0.1:{free_ports()}"
    assert not rollout.run(sums(2), [url], "--patience", "200ms", status=1)
    assert f"no engine takes the samples: http://{url}: Could" in rollout.messages
    check_exactly_once(rollout.run(None, [engines.start()]), sums(2), 1)
