"""Engines outlive runs and managers. What an earlier one left must not pass for a new one's."""

from tests.support.cluster import Endpoint
from tests.support.rollouts import Job, sums
from tests.system.test_engine_scopes import order
from tests.system.test_weights import BOTH, ask_for, await_states, begin, labels, load


def waiting_job(manager, engine, job="run"):
    return Job(manager, sums(40), [engine], id=job, n=2, groups=2, steps=0)


def leave_behind(cluster, engine, key="path", is_asleep=False):
    """Returns the next manager."""
    manager = cluster.start("serve")
    begin(manager, [engine])
    load(manager, 5, key=key)
    if is_asleep:
        order(manager, "sleep")
    manager.kill()
    return cluster.start("serve")


@BOTH
def test_an_engine_that_was_left_asleep_is_woken(engines, cluster, kind):
    engine = engines.start(kind=kind)
    manager = leave_behind(cluster, engine, is_asleep=True)
    job = waiting_job(manager, engine)
    load(manager, 1)
    assert labels(job, 0) == {1}
    assert not engine.seen()["is_asleep"]


@BOTH
def test_wake_reaches_it_before_any_version_is_stated(engines, cluster, kind):
    engine = engines.start(kind=kind)
    manager = leave_behind(cluster, engine, is_asleep=True)
    waiting_job(manager, engine)
    order(manager, "pause", job="run")
    order(manager, "wake", job="run")
    assert not engine.seen()["is_asleep"]


@BOTH
def test_a_manager_that_comes_back_sees_what_another_has_done(engines, cluster, tmp_path, kind):
    engine, data = engines.start(kind=kind), f"--data={tmp_path / 'first'}"
    manager = cluster.start("serve", data)
    job = begin(manager, [engine])
    load(manager, 1, key="lora")
    manager.stop()
    leave_behind(cluster, engine, is_asleep=True)
    job.manager = manager = cluster.start("serve", data)
    for version in (1, 2):
        assert "an earlier run" in load(manager, version, 422, key="lora")
    load(manager, 2)
    assert labels(job, 1) == {2}


def test_a_trainers_own_version_string_does_not_pass_for_version_0(engines, cluster):
    engine, manager = engines.start(), cluster.start("serve")
    mark = {"new_version": "2"}
    assert Endpoint(engine.url).request("POST", "/update_weight_version", mark).status == 200
    waiting_job(manager, engine)
    [failed] = order(manager, "resume", job="run", weight_version=0)["failed"]
    assert "by another manager or trainer" in failed["problem"]


@BOTH
def test_trained_weights_do_not_pass_for_version_0(engines, cluster, kind):
    engine = engines.start(kind=kind)
    manager = leave_behind(cluster, engine)
    job = waiting_job(manager, engine)
    for _ in range(2):
        [failed] = order(manager, "resume", job="run", weight_version=0)["failed"]
        assert "by another manager" in failed["problem"]
    assert "an earlier run" in load(manager, 0, 422, key="lora")
    order(manager, "pause", job="run")
    engine.set(version=1)
    assert not order(manager, "resume", job="run", weight_version=1)["failed"]
    assert labels(job, 0) == {1}


@BOTH
def test_an_engine_that_had_only_adapters_serves_the_next_run(engines, cluster, kind):
    engine = engines.start(kind=kind)
    manager = leave_behind(cluster, engine, key="lora", is_asleep=True)
    job = waiting_job(manager, engine)
    assert not order(manager, "resume", job="run", weight_version=0)["failed"]
    assert labels(job, 0) == {0}
    load(manager, 1, key="lora")
    assert labels(job, 1) == {1}


def test_sglang_that_was_named_after_a_checkpoint_catches_up_after_a_restart(engines, cluster):
    engine = engines.start(kind="sglang")
    manager = leave_behind(cluster, engine)
    job = waiting_job(manager, engine)
    load(manager, 1)
    engine.set(restart=True)
    assert labels(job, 0) == {1}


@BOTH
def test_an_adapter_is_not_put_on_another_jobs_model(engines, cluster, kind):
    engine, manager = engines.start(kind=kind), cluster.start("serve")
    begin(manager, [engine])
    load(manager, 2)
    job = waiting_job(manager, engine, "next")
    for _ in range(2):
        assert "an earlier run" in load(manager, 3, 422, key="lora", job="next")
    load(manager, 3, job="next", path="/w/0")
    load(manager, 3, key="lora", job="next")
    assert labels(job, 0) == {3}


def test_an_adapter_is_not_put_on_a_newer_model(engines, cluster):
    engine, manager = engines.start(), cluster.start("serve")
    job = begin(manager, [engine])
    load(manager, 2)
    load(manager, 3, key="lora")
    assert "an earlier run" in load(manager, 1, 422, key="lora")
    load(manager, 1, path="/w/0")
    load(manager, 1, key="lora")
    assert labels(job, 1) == {1}


@BOTH
def test_version_0_that_the_trainer_sent_is_lost_in_a_restart(engines, cluster, kind):
    engine, manager = engines.start(kind=kind), cluster.start("serve")
    job = waiting_job(manager, engine)
    order(manager, "pause", job="run")
    engine.set(version=100)
    order(manager, "resume", job="run", weight_version=0)
    engine.set(restart=True)
    await_states(manager, "missing")
    ask_for(job, 0, "only the trainer has version 0")


def test_an_adapter_needs_the_model_that_the_trainer_sent(engines, cluster):
    engine, manager = engines.start(kind="sglang"), cluster.start("serve")
    job = waiting_job(manager, engine)
    order(manager, "pause", job="run")
    engine.set(version=1)
    order(manager, "resume", job="run", weight_version=1)
    for version in (2, 3):
        load(manager, version, key="lora", lora=f"/w/{version - 1}")
        assert labels(job, version - 2) == {version}
    order(manager, "sleep", job="run")
    assert "lost the model that the adapter is for" in load(manager, 4, 422, key="lora")


def test_a_directory_voids_what_the_engines_own_weights_made(engines, cluster):
    engine, manager = engines.start(), cluster.start("serve")
    job = waiting_job(manager, engine)
    order(manager, "resume", job="run", weight_version=0)
    before = job.step(0)[0]["samples"][0]["logprobs"][0]
    load(manager, 0, path="/w/100")
    assert job.step(0)[0]["samples"][0]["logprobs"][0] == before - 100
