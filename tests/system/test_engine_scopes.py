"""A pause and a weight version belong to an engine, and are on disk before they take effect."""

import concurrent.futures
import json
import shutil

import pytest

from tests.support.cluster import ROOT, eventually, free_ports
from tests.support.command import run
from tests.support.rollouts import Job, sums


def order(manager, name, status=200, **body):
    reply = manager.request("POST", f"/v1/engines/{name}", body)
    assert reply.status == status, reply.body
    return reply.json if status == 200 else reply.message


def shown(manager, *keys):
    engines = manager.request("GET", "/v1/engines").json["engines"]
    return [tuple(engine[key] for key in keys) for engine in engines]


def versions(groups):
    return {v for group in groups for row in group["samples"] for v in row["weight_versions"]}


@pytest.mark.parametrize("names_engines", [True, False])
def test_two_trainers_keep_their_own_pause_and_version(engines, cluster, names_engines):
    pool = [engines.start(model=name) for name in "ab"]
    manager = cluster.start("serve", f"--engines={pool[0].url},{pool[1].url}")
    first, second = (
        Job(manager, sums(9), [engine] * names_engines, id=name, model=name, groups=2)
        for engine, name in zip(pool, "ab", strict=True)
    )
    assert versions(first.step(0) + second.step(0)) == {0}
    assert "train on different engines" in order(manager, "pause", 409)
    assert "train on different engines" in order(manager, "resume", 409, weight_version=1)
    assert order(manager, "pause", job="a")["paused"]
    answer = order(manager, "resume", job="b", weight_version=7)
    assert (answer["paused"], answer["weight_version"], len(answer["engines"])) == (False, 7, 1)
    assert shown(manager, "paused", "weight_version") == [(True, 0), (False, 7)]
    assert versions(second.step(1)) == {7}
    assert run("engines", "resume", "--job=a", "--url", manager.url).returncode == 0
    assert versions(first.step(1)) == {0}
    second.request("DELETE")
    assert order(manager, "pause")["paused"]


def test_an_engine_that_joins_a_model_later_is_paused_with_it(engines, cluster):
    manager = cluster.start("serve", f"--engines={engines.start(model='a').url}")
    Job(manager, sums(4), id="a", model="a", groups=1).step(0)
    order(manager, "pause", job="a")
    for name in "ab":
        manager.request("POST", "/v1/engines", {"url": engines.start(model=name).url})
    eventually(lambda: shown(manager, "model", "paused") == [("a", True)] * 2 + [("b", False)])


def test_a_pause_that_a_resume_overtakes_is_refused(engines, cluster):
    engine = engines.start(stalls_after=0)
    manager = cluster.start("serve")
    Job(manager, sums(1), [engine])
    eventually(lambda: engine.seen()["held"])
    with concurrent.futures.ThreadPoolExecutor() as threads:
        pausing = threads.submit(order, manager, "pause", 409, mode="wait")
        eventually(lambda: shown(manager, "paused") == [(True,)])
        order(manager, "resume")
        assert "has resumed" in pausing.result()


def test_a_change_that_cannot_be_saved_has_no_effect(engines, cluster, tmp_path):
    engine = engines.start()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    manager.request("POST", "/v1/engines", {"url": engine.url})
    eventually(lambda: shown(manager, "state") == [("up",)])
    order(manager, "resume", weight_version=2)
    (tmp_path / "data").rename(tmp_path / "away")
    (tmp_path / "data").touch()
    assert "nothing was changed" in order(manager, "pause", 500)
    order(manager, "resume", 500, weight_version=3)
    assert manager.request("POST", "/v1/engines", {"url": "http://127.0.0.1:1"}).status == 500
    assert manager.request("DELETE", f"/v1/engines?url={engine.url}").status == 500
    assert shown(manager, "url", "paused", "weight_version") == [(engine.url, False, 2)]


def test_a_version_outlives_a_removal_and_a_key(engines, cluster, tmp_path):
    keyed = {"url": engines.start(key="sk-1").url, "api_key": "sk-1"}
    manager = cluster.start("serve", "--data", tmp_path / "data")
    manager.request("POST", "/v1/engines", keyed)
    order(manager, "resume", engines=[keyed["url"] + "/v1"], weight_version=4)
    manager.request("DELETE", f"/v1/engines?url={keyed['url']}")
    assert manager.request("POST", "/v1/engines", keyed).json["weight_version"] == 4
    manager.kill()
    assert "sk-1" not in (tmp_path / "data/engines.json").read_text()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert manager.request("POST", "/v1/engines", keyed).json["weight_version"] == 4


def test_a_stored_pool_of_version_2_opens(cluster, tmp_path):
    (data := tmp_path / "data").mkdir()
    shutil.copy(ROOT / "tests/system/stored/engines-v2.json", data / "engines.json")
    manager = cluster.start("serve", "--data", data)
    assert shown(manager, "paused", "weight_version") == [(True, 2), (False, 0)]
    order(manager, "resume", engines=["http://127.0.0.1:1"], weight_version=3)
    targets = json.loads((data / "engines.json").read_text())["targets"]
    assert [version for _, version in targets[1]["rollbacks"]] == [2]


def test_a_model_in_doubt_is_not_guessed(cluster):
    manager = cluster.start("serve", f"--engines=127.0.0.1:{free_ports()}")
    Job(manager, sums(1), id="a", model="a")
    assert "has yet to answer" in order(manager, "pause", 503, job="a")


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ({"job": "none"}, 404, 'there is no job "none"'),
        ({"job": 1}, 400, "`job` must be"),
        ({"job": "a", "engines": ["http://127.0.0.1:1"]}, 400, "not both"),
        ({"engines": []}, 400, "a list of 1 to 1024 URLs"),
        ({"engine": "http://127.0.0.1:1"}, 400, 'takes no key "engine"'),
    ],
)
def test_a_wrong_scope_is_refused(cluster, body, status, message):
    assert message in order(cluster.start("serve"), "pause", status, **body)
