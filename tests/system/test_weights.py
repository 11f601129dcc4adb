"""Weight sync. A simulated engine's logprobs show its weights, so every label is checked."""

import concurrent.futures
import contextlib
import http.client
import random

import pytest

from tests.support.cluster import Endpoint, eventually, free_ports
from tests.support.command import run
from tests.support.rollouts import Job, check_sample, sums
from tests.system.test_engine_scopes import order, shown

BOTH = pytest.mark.parametrize("kind", ["vllm", "sglang"])


def labels(job, step):
    rows = [row for group in job.step(step) for row in group["samples"]]
    for row in rows:
        check_sample(row)
    return {version for row in rows for version in row["weight_versions"]}


def begin(manager, pool, **settings):
    """Every prompt is the same, so a prefix from old weights would show."""
    prompts = [sums(1)[0] | {"id": "p" + "0" * count} for count in range(1, 200)]
    job = Job(manager, prompts, pool, **{"id": "run", "n": 2, "groups": 4} | settings)
    assert labels(job, 0) == {0}
    return job


def load(manager, version, status=200, key="path", **body):
    body = {"job": "run", key: f"/w/{version}", "weight_version": version} | body
    return order(manager, "weights", status, **body)


def await_states(manager, *states):
    eventually(lambda: shown(manager, "weights") == [(state,) for state in states])


def ask_for(job, step, hindrance):
    job.request("POST", "/steps", {"steps": step + 1})
    eventually(lambda: hindrance in (job.status()["held_back"] or ""))


@BOTH
def test_one_call_updates_every_engine(engines, cluster, kind):
    pool = engines.start_several(2, kind=kind, caches_prefixes=True, busy_flushes=2)
    manager = cluster.start("serve")
    job = begin(manager, pool, model="sim")
    for version in (1, 2, 2):
        answer = load(manager, version)
        assert (answer["weight_version"], answer["failed"], answer["paused"]) == (
            version,
            [],
            False,
        )
        assert labels(job, version) == {version}
    first = ["pause", "mark", "load", "flush", "flush", "flush", "continue"]
    assert pool[0].seen()["steps"] == [*first, "pause", "mark", "load", "flush", "continue"]
    assert shown(manager, "model", "weights") == [("sim", "ready")] * 2
    assert manager.metric("engine_weight_version") == 4


@BOTH
def test_a_sample_is_continued_under_the_new_weights(engines, cluster, kind):
    engine = engines.start(kind=kind, stalls_after=16)
    manager = cluster.start("serve")
    job = Job(manager, sums(1, "[length=60]"), [engine], id="run", partial=True)
    eventually(lambda: manager.metric("engine_tokens_total") == 16)
    load(manager, 1)
    engine.set(stalls_after=None)
    (row,) = job.samples()
    check_sample(row)
    assert (row["weight_versions"], row["version_starts"]) == ([0, 1], [0, 16])


@BOTH
@pytest.mark.parametrize("key", ["path", "lora"])
def test_an_engine_that_restarts_is_given_its_weights_again(engines, cluster, kind, key):
    engine = engines.start(kind=kind)
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    load(manager, 3, key=key)
    for step in (1, 2):
        engine.set(restart=True)
        assert labels(job, step) == {3}
    engine.set(restart=True)
    eventually(lambda: engine.seen()["mark"].startswith("3-"))  # Also while it is idle.


@BOTH
@pytest.mark.parametrize("step", ["mark", "load", "continue"])
def test_a_restart_in_mid_update_is_noticed(engines, cluster, kind, step):
    engine = engines.start(kind=kind, restarts_after=step)
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    assert "does not report the version" in load(manager, 1, 503)
    assert labels(job, 1) == {1}


@BOTH
def test_an_engine_that_fails_is_named_and_left_out(engines, cluster, kind):
    good, bad = engines.start(kind=kind), engines.start(kind=kind, directories={"/w/1": None})
    manager = cluster.start("serve")
    job = begin(manager, [good, bad])
    (failure,) = load(manager, 1)["failed"]
    assert failure["url"] == bad.url
    assert "Cannot find any model weights" in failure["problem"]
    asked = len(bad.seen()["requests"])
    assert labels(job, 1) == {1}
    assert len(bad.seen()["requests"]) == asked
    assert manager.metric("engine_has_weights") == 1
    assert b"Cannot find any model weights" in run("engines", "--url", manager.url).stdout
    bad.set(directories={})
    await_states(manager, "ready", "ready")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"has_weight_routes": False}, "VLLM_SERVER_DEV_MODE=1"),
        ({"kind": "sglang", "admin_key": ""}, "--admin-api-key"),
        ({"busy_flushes": 99}, "flushing its prefix cache failed"),
        ({"kind": "llama.cpp"}, "only vllm and sglang"),
        (
            {"kind": "sglang", "owner": "local", "answers": {"/workers": (200, {"workers": []})}},
            "name its workers",
        ),
    ],
)
def test_where_no_engine_can_load_the_trainer_still_may(engines, cluster, settings, message):
    engine = engines.start(**settings)
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    assert message in load(manager, 1, 422)
    assert not engine.set(version=1, directories={"/w/1": None})["is_paused"]
    order(manager, "resume", job="run", weight_version=1)
    assert labels(job, 1) == {1}


def test_the_engines_key_opens_sglangs_routes(engines, cluster):
    engine = engines.start(kind="sglang", admin_key="sk-1")
    manager = cluster.start("serve")
    manager.request("POST", "/v1/engines", {"url": engine.url, "api_key": "sk-1"})
    job = begin(manager, [engine])
    load(manager, 1)
    assert labels(job, 1) == {1}


@BOTH
@pytest.mark.parametrize("joins", ["pool", "list"])
def test_a_late_engine_is_given_the_weights(engines, cluster, kind, joins):
    first, late = engines.start(kind=kind), engines.start(kind=kind)
    manager = cluster.start("serve", f"--engines={first.url}")
    job = begin(manager, [first] * (joins == "list"))
    load(manager, 4)
    if joins == "list":
        manager.request("POST", "/v1/rollouts", job.body | {"engines": [late.url]})
    else:
        manager.request("POST", "/v1/engines", {"url": late.url})
    manager.request("DELETE", f"/v1/engines?url={first.url}")
    assert labels(job, 1) == {4}


def test_weights_are_not_loaded_into_another_model(engines, cluster):
    first, other = engines.start(), engines.start(model="other")
    manager = cluster.start("serve", f"--engines={first.url}")
    begin(manager, [])
    load(manager, 1)
    manager.request("POST", "/v1/engines", {"url": other.url})
    await_states(manager, "ready", "missing")
    assert '"other"' in load(manager, 2, 422)
    assert not other.seen()["steps"]


def test_a_directory_that_is_reused_is_loaded_only_when_asked(engines, cluster):
    engine = engines.start(directories={"/w": 1})
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    load(manager, 1, path="/w")
    engine.set(directories={"/w": 2})
    load(manager, 2, path="/w")
    assert labels(job, 1) == {2}
    engine.set(directories={"/w": 3}, restart=True)
    ask_for(job, 2, "use a new one for each version")
    load(manager, 3, path="/w")
    assert labels(job, 2) == {3}


@BOTH
@pytest.mark.parametrize("step", ["pause", "mark", "load", "continue"])
def test_a_manager_that_is_killed_finishes_the_update(engines, cluster, tmp_path, kind, step):
    engine = engines.start(kind=kind)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    job = begin(manager, [engine], model="sim")
    engine.set(held_step=step)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        threads.submit(load, manager, 1)
        eventually(lambda: step in engine.seen()["steps"])
        manager.kill()
    engine.set(held_step=None)
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    assert labels(job, 1) == {1}
    load(job.manager, 1)
    steps = engine.seen()["steps"]
    job.manager.kill()
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    assert labels(job, 2) == {1}
    assert engine.seen()["steps"] == [*steps, "continue"]


def test_sglangs_name_outlives_a_kill_in_its_first_load(engines, cluster, tmp_path):
    engine = engines.start(kind="sglang", held_step="load")
    manager = cluster.start("serve", "--data", tmp_path / "data")
    engine.freeze()
    manager.request("POST", "/v1/engines", {"url": engine.url})
    with concurrent.futures.ThreadPoolExecutor() as threads:
        threads.submit(order, manager, "weights", path="/w/1", weight_version=1)
        eventually(lambda: manager.metric("weight_version") == 1)
        engine.thaw()
        eventually(lambda: "load" in engine.seen()["steps"])
        manager.kill()
    engine.set(held_step=None)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    await_states(manager, "ready")
    assert shown(manager, "model") == [("sim",)]


def test_an_earlier_directory_is_not_taken_for_sglangs_model(engines, cluster):
    engine = engines.start(kind="sglang")
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    load(manager, 1)
    order(manager, "pause", job="run")
    engine.set(mark="default")  # As after a restart between the mark and the load.
    load(manager, 2)
    assert shown(manager, "model") == [("sim",)]
    assert labels(job, 1) == {2}


@BOTH
def test_a_resume_does_not_cover_an_engine_that_has_yet_to_start(engines, cluster, kind):
    manager, port = cluster.start("serve"), free_ports()
    manager.request("POST", "/v1/engines", {"url": f"http://127.0.0.1:{port}"})
    order(manager, "resume", weight_version=2)
    engines.start(kind=kind, port=port)
    await_states(manager, "missing")
    order(manager, "resume", weight_version=2)
    await_states(manager, "ready")


def test_an_update_that_another_overtakes_is_refused(engines, cluster):
    engine = engines.start()
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    engine.set(held_step="load")
    with concurrent.futures.ThreadPoolExecutor() as threads:
        first = threads.submit(load, manager, 1, 409)
        eventually(lambda: "load" in engine.seen()["steps"])
        ask_for(job, 1, "the engines are loading weights")
        second = threads.submit(load, manager, 2)
        assert "other weights" in first.result()
        engine.set(held_step=None)
        second.result()
    assert labels(job, 1) == {2}


@BOTH
def test_each_version_has_its_own_adapter(engines, cluster, kind):
    engine = engines.start(kind=kind, has_weight_routes=kind == "sglang")
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    for version in (1, 2):
        name = load(manager, version, key="lora")["engines"][0]["lora"]
        assert engine.seen()["adapters"] == {name: version}
        assert labels(job, version) == {version}
    engine.set(restart=True)
    assert labels(job, 3) == {2}
    assert {row["model"] for group in job.step(3) for row in group["samples"]} == {"sim+lora"}


def test_an_adapter_keeps_the_weights_beneath_it(engines, cluster):
    engine = engines.start(directories={"/w/5": 1})
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    load(manager, 4)
    load(manager, 5, key="lora")
    assert engine.set(restart=True)["steps"].count("load") == 1
    assert labels(job, 1) == {5}


@pytest.mark.parametrize(
    "settings",
    [{}, {"kind": "sglang"}, {"has_weight_routes": False}, {"kind": "sglang", "admin_key": ""}],
)
def test_after_a_trainers_own_transfer_only_it_can_mend_an_engine(engines, cluster, settings):
    engine = engines.start(caches_prefixes=True, **settings)
    manager = cluster.start("serve")
    job = begin(manager, [engine])
    order(manager, "pause", job="run")
    engine.set(version=1)
    assert not order(manager, "resume", job="run", weight_version=1)["failed"]
    assert labels(job, 1) == {1}
    engine.kill()
    await_states(manager, "missing")
    engine = engines.start(port=engine.port, **settings)
    ask_for(job, 2, "only the trainer has version 1")
    assert not engine.set(version=1)["requests"]
    order(manager, "resume", job="run", weight_version=1)
    assert labels(job, 2) == {1}


def test_a_late_engine_waits_for_the_trainers_next_resume(engines, cluster):
    first, late = engines.start_several(2)
    manager = cluster.start("serve", f"--engines={first.url}")
    job = begin(manager, [])
    first.set(version=1)
    order(manager, "resume", weight_version=1)
    manager.request("POST", "/v1/engines", {"url": late.url})
    await_states(manager, "ready", "missing")
    assert labels(job, 1) == {1}
    assert not late.set(version=1)["requests"]
    order(manager, "resume", weight_version=1)
    await_states(manager, "ready", "ready")


def test_a_version_may_be_stated_before_the_engines_are_up(engines, cluster):
    port = free_ports()
    manager = cluster.start("serve", f"--engines={engines.start().url}")
    order(manager, "resume", weight_version=6)
    job = Job(manager, sums(4), [Endpoint(f"http://127.0.0.1:{port}")], groups=2)
    engines.start(port=port, version=6)
    assert labels(job, 0) == {6}


@BOTH
def test_a_trainer_may_set_the_engines_version_itself(engines, cluster, tmp_path, kind):
    engine = engines.start(kind=kind)
    manager = cluster.start("serve", "--data", tmp_path / "data")
    job = begin(manager, [engine])
    engine.set(mark="1")
    assert labels(job, 1) == {0}  # The manager has never been told a version.
    engine.set(version=1, mark="2")
    order(manager, "resume", job="run", weight_version=1)
    manager.kill()
    job.manager = cluster.start("serve", "--data", tmp_path / "data")
    assert labels(job, 2) == {1}
    assert engine.set(restart=True)["steps"] == ["flush"]
    await_states(job.manager, "missing")


@BOTH
def test_the_engines_own_spans_label_an_update_without_a_pause(engines, cluster, kind):
    engine = engines.start(kind=kind, stalls_after=20)
    manager = cluster.start("serve")
    order(manager, "resume", weight_version=0)
    job = Job(manager, sums(1, "[length=60]"), [engine], id="run")
    eventually(lambda: engine.seen()["stalled"])
    engine.set(version=1)
    order(manager, "resume", job="run", weight_version=1)
    engine.set(stalls_after=None)
    (row,) = job.samples()
    check_sample(row)
    assert (row["weight_versions"], row["version_starts"]) == ([0, 1], [0, 20])
    assert len(engine.seen()["requests"]) == 1


@BOTH
def test_a_woken_engine_has_its_weights(engines, cluster, kind):
    engine = engines.start(kind=kind)
    manager = cluster.start("serve")
    job = begin(manager, [engine], model="sim")
    for step, version in [(1, 0), (3, 2)]:
        assert order(manager, "sleep", job="run")["engines"][0]["weights"] == "asleep"
        assert engine.seen()["is_asleep"]
        ask_for(job, step, "the engines are asleep")
        assert "is asleep" in order(manager, "resume", 422, job="run", weight_version=9)
        order(manager, "wake", job="run")
        assert labels(job, step) == {version}
        order(manager, "sleep", job="run")
        load(manager, step + 1)
        assert labels(job, step + 1) == {step + 1}
    assert engine.seen()["steps"][-6:] == ["wake", "mark", "load", "wake", "flush", "continue"]


def test_sglang_wakes_without_the_weights_that_only_a_trainer_has(engines, cluster, tmp_path):
    engine = engines.start(kind="sglang")
    manager = cluster.start("serve", "--data", tmp_path / "data")
    job = begin(manager, [engine])
    engine.set(version=1)
    order(manager, "resume", job="run", weight_version=1)
    order(manager, "sleep", job="run")
    manager.kill()
    job.manager = manager = cluster.start("serve", "--data", tmp_path / "data")
    assert order(manager, "wake", job="run")["engines"][0]["weights"] == "missing"
    ask_for(job, 1, "has dropped its weights")
    assert not engine.set(version=2)["is_asleep"]
    order(manager, "resume", job="run", weight_version=2)
    assert labels(job, 1) == {2}


def test_the_command_updates_and_sleeps(engines, cluster):
    engine = engines.start()
    manager = cluster.start("serve", f"--engines={engine.url}")
    for words in ["sleep"], ["wake"], ["weights", "--weight-version=3", "--path=/w/3"]:
        assert run("engines", *words, "--url", manager.url).returncode == 0
    assert engine.seen()["weights"] == 3


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({"path": "/w"}, "need their `weight_version`"),
        ({"weight_version": 1}, "either `path` or `lora`"),
        ({"weight_version": 1, "path": "/w", "lora": "/w"}, "either `path` or `lora`"),
        ({"weight_version": 1, "lora": 7}, "`lora` must be a directory"),
        ({"weight_version": 1, "path": "w" * 1025}, "1 to 1024 bytes"),
    ],
)
def test_a_wrong_update_is_refused(cluster, body, message):
    assert message in order(cluster.start("serve"), "weights", 400, **body)


@BOTH
@pytest.mark.parametrize("seed", range(2))
def test_every_label_is_true_under_random_faults(engines, cluster, tmp_path, kind, seed):
    draw = random.Random(seed)
    pool = engines.start_several(3, kind=kind, token_seconds=0.001, caches_prefixes=True)
    flags = ["serve", "--data", tmp_path / "data"]
    manager = cluster.start(*flags)
    settings = {"n": 4, "groups": 3, "over_sample": 6, "partial": True, "retries": 100}
    job = Job(manager, sums(400), pool, id="run", **settings)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        for version in range(1, 13):
            job.request("POST", "/steps", {"steps": 2 * version})
            engine, step = draw.choice(pool), draw.choice(["mark", "load", "flush"])
            engine.set(**draw.choice([{"restart": True}, {"restarts_after": step}]))
            if version % 4 == 0:
                job.manager.request("DELETE", f"/v1/engines?url={engine.url}")
            update = threads.submit(load, job.manager, version)
            if version % 3 == 0:
                job.manager.kill()
                job.manager = cluster.start(*flags)
            with contextlib.suppress(OSError, http.client.HTTPException, AssertionError):
                update.result()
            job.manager.request("POST", "/v1/engines", {"url": engine.url})
            draw.choice(pool).set(restart=True)
            assert max(labels(job, 2 * version - 2) | labels(job, 2 * version - 1)) <= version
    load(job.manager, 13)
    assert 13 in labels(job, 24) | labels(job, 25) | labels(job, 26)
