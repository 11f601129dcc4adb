"""A job that names a model gets no other's samples, though some engines take any name."""

import pytest

from tests.support.cluster import Endpoint, eventually, free_ports
from tests.support.rollouts import Job, sums

TAKING_ANY_NAME = ["sglang", "llama.cpp"]


def sources(rows):
    return {(row["engine"], row["model"]) for row in rows}


def await_hindrance(job, text):
    eventually(lambda: text in (job.status()["held_back"] or ""))


@pytest.mark.parametrize("kind", ["vllm", *TAKING_ANY_NAME])
def test_only_the_engines_that_list_it_are_used(engines, rollout, kind):
    wanted, other = engines.start(model="a"), engines.start(kind=kind, model="b")
    rows = rollout.run(sums(20), [other, wanted], "-n", 2, "--model", "a")
    assert sources(rows) == {(wanted.url, "a")}
    assert "tokenized" not in other.seen()


def test_its_engine_is_waited_for(engines, cluster):
    port, other = free_ports(), engines.start(kind="sglang", model="b")
    manager = cluster.start("serve", f"--engines={other.url},127.0.0.1:{port}")
    job = Job(manager, sums(4), model="a")
    await_hindrance(job, f'127.0.0.1:{port}, which may be the one that serves "a": Could')
    wanted = engines.start(port=port, model="a")
    assert sources(job.samples()) == {(wanted.url, "a")}


def test_and_so_is_one_that_a_restart_left_out(engines, cluster, tmp_path):
    port, other = free_ports(), engines.start(kind="sglang", model="b")
    keyed = {"url": f"http://127.0.0.1:{port}", "api_key": "sk-1"}
    manager = cluster.start("serve", "--data", tmp_path / "data")
    manager.request("POST", "/v1/engines", keyed)
    job = Job(manager, sums(4), [other, Endpoint(keyed["url"])], model="a")
    manager.stop()
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    await_hindrance(job, f'{other.url} serves "b", not "a"')
    wanted = engines.start(port=port, model="a", key="sk-1")
    job.manager.request("POST", "/v1/engines", keyed)
    assert sources(job.samples()) == {(wanted.url, "a")}


def test_no_other_engine_takes_over_from_it(engines, cluster):
    first, other = engines.start(model="a", stalls_after=0), engines.start(kind="sglang", model="b")
    manager = cluster.start("serve", f"--engines={first.url},{other.url}")
    job = Job(manager, sums(4), model="a")
    eventually(lambda: first.seen()["held"] == 4)
    manager.request("DELETE", f"/v1/engines?url={first.url}")
    await_hindrance(job, f'{other.url} serves "b", not "a"')
    second = engines.start(kind="sglang", model="a")
    manager.request("POST", "/v1/engines", {"url": second.url})
    assert sources(job.samples()) == {(second.url, "a")}


def test_nor_when_the_job_is_resumed(engines, rollout):
    wanted = engines.start(model="a", fault="400", fault_prompt="1+1")
    rollout.run(sums(2), [wanted], "--model", "a", status=1)
    other = engines.start(kind="sglang", model="b")
    rollout.run(None, [other], "--model", "a", "--retry-errors", status=1)
    assert f'{other.url} serves "b", not "a"' in rollout.messages
    assert not other.seen()["requests"]


def test_an_unlisted_adapter_is_asked_of_the_engines_that_check_names(engines, rollout):
    wanted, other = engines.start(adapter="tuned"), engines.start(kind="sglang")
    rows = rollout.run(sums(20), [other, wanted], "--model", "tuned")
    assert sources(rows) == {(wanted.url, "tuned")}


@pytest.mark.parametrize("kind", TAKING_ANY_NAME)
def test_any_name_will_do_for_a_single_model_and_rows_have_its_own(engines, rollout, kind):
    pool = engines.start_several(2, kind=kind, model="/weights/b")
    rows = rollout.run(sums(4), pool, "--model", "mine")
    assert [row["model"] for row in rows] == ["/weights/b"] * 4
    assert rollout.messages.count("no engine lists the job's model") == 1


def test_an_unlisted_name_does_not_choose_between_two_models(engines, rollout):
    pool = [engines.start(kind="sglang", model=name) for name in "bc"]
    assert not rollout.run(sums(2), pool, "--model", "a", status=1)
    assert f'{pool[0].url} serves "b", not "a"' in rollout.messages


@pytest.mark.parametrize("kind", ["vllm", *TAKING_ANY_NAME])
@pytest.mark.parametrize("flags", [[], ["--groups=2"]])
def test_a_job_without_a_model_does_not_mix_two(engines, rollout, kind, flags):
    pool = [engines.start(kind=kind, model=name) for name in "ab"]
    rollout.run(sums(8), pool, *flags, status=1)
    assert f'"a" at {pool[0].url} and "b" at {pool[1].url}' in rollout.messages
    assert not any(engine.seen()["requests"] for engine in pool)


def test_nor_one_after_the_other(engines, cluster):
    first = engines.start(model="a", stalls_after=20)
    manager = cluster.start("serve", f"--engines={first.url}")
    job = Job(manager, sums(1, "[length=9]") + sums(1, "[length=90]", 1))
    eventually(lambda: job.status()["samples"]["done"])
    manager.request("DELETE", f"/v1/engines?url={first.url}")
    manager.request("POST", "/v1/engines", {"url": engines.start(model="b").url})
    await_hindrance(job, 'serves "b", but the job began with "a"')


def test_a_directory_that_a_trainer_has_loaded_is_no_other_model(engines, cluster):
    first = engines.start(kind="sglang")
    manager = cluster.start("serve", f"--engines={first.url}")
    job = Job(manager, sums(40), groups=8)
    job.step(0)
    first.request("POST", "/update_weights_from_disk", {"model_path": "/w/0"})
    second = engines.start(kind="sglang", model="/w/0")
    manager.request("POST", "/v1/engines", {"url": second.url})
    eventually(lambda: manager.metric("engine_up") == 2)
    assert len(job.step(1)) == 8
