"""The status page's routes and headers. tests/external/browser runs its script."""

import contextlib
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import Cluster, Endpoint, eventually
from tests.support.rollouts import Job, sums

RIGHT = {"response": "\\boxed{2}", "ground_truth": "2"}
WRONG = RIGHT | {"ground_truth": "3"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("logs"))
    cluster.environment["ROLLYARD_TOKEN"] = "the-secret"
    manager, _ = cluster.start_scoring(1)
    yield {"scheduler": cluster.services[0], "manager": manager}
    cluster.close()


def overview(service, query=""):
    reply = service.request("GET", f"/v1/overview{query}")
    assert reply.status == 200, reply.body
    return reply.json


@pytest.mark.parametrize("kind", ["scheduler", "manager"])
def test_the_page_is_public_and_may_load_nothing(services, kind):
    reply = Endpoint(services[kind].url).request("GET", "/")
    page, policy = reply.body.decode(), reply.headers["Content-Security-Policy"]
    (nonce,) = set(re.findall(r'<(?:script|style)[^>]* nonce="(\w{32})"', page))
    assert reply.status == 200
    assert reply.headers["Content-Type"] == "text/html; charset=utf-8"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"
    assert reply.headers["Cache-Control"] == "no-store"
    assert dict(rule.split(" ", 1) for rule in policy.split("; ")) == {
        "default-src": "'none'",
        "script-src": f"'nonce-{nonce}'",
        "style-src": f"'nonce-{nonce}'",
        "connect-src": "'self'",
        "img-src": "data:",
        "base-uri": "'none'",
        "form-action": "'none'",
        "frame-ancestors": "'none'",
        "require-trusted-types-for": "'script'",
        "trusted-types": "'none'",
    }
    assert re.findall(r'\b(?:src|href|action)="([^"]*)"', page) == ["data:,"]
    again = services["manager"].request("GET", "/").body.decode()
    assert nonce not in again
    assert re.sub(r'nonce="\w+"', "", again) == re.sub(r'nonce="\w+"', "", page)


def test_its_data_needs_the_token(services):
    for service in services.values():
        assert Endpoint(service.url).request("GET", "/v1/overview").status == 401
        assert Endpoint(service.url).request("GET", "/v1/overview?token=the-secret").status == 401
    assert Endpoint(services["scheduler"].url).request("POST", "/v1/try", {}).status == 401


def test_the_scheduler_tries_a_row_as_the_manager_scores_it(services):
    def both(body):
        tried = services["scheduler"].request("POST", "/v1/try", body)
        scored = services["manager"].request("POST", "/v1/score", body)
        assert (tried.status, tried.json) == (scored.status, scored.json)
        return tried.status

    bodies = [{"items": [RIGHT | {"id": n, "ground_truth": str(n)}]} for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(both, bodies)) == {200}
    assert both({"items": [{"response": "no gold"}]}) == 200
    assert both({"items": [RIGHT], "scorer": "nonesuch"}) == 400
    assert both(b"{") == 400
    for items in ([], [RIGHT, RIGHT]):
        refusal = services["scheduler"].request("POST", "/v1/try", {"items": items})
        assert (refusal.status, "one item" in refusal.message) == (400, True)


def test_rewards_are_counted(cluster):
    manager = cluster.start("serve")
    manager.request("POST", "/v1/score", {"items": [RIGHT] * 3 + [WRONG] * 2 + [{}]})
    negative = {"items": [WRONG | {"response": "Answer: 2"}], "scorer": "verl-dapo"}
    assert manager.request("POST", "/v1/score", negative).json["results"][0]["reward"] == -1
    scoring = overview(manager)["scoring"]
    verdicts = {name: rows for name, rows in scoring["verdicts"].items() if rows}
    assert verdicts == {"correct": 3, "incorrect": 3, "error": 1}
    assert scoring["recent_verdicts"] == scoring["verdicts"]
    assert scoring["history"][0][1:] == [0, 0, 0, 0, 0]
    assert scoring["history"][-1] == [0, 7, 1, 3, 2, 0]
    assert (manager.metric("unrewarded_rows_total"), manager.metric("summed_reward")) == (3, 2)


def test_the_scheduler_asks_the_manager_that_is_named(cluster):
    scheduler = cluster.start("scheduler")
    assert scheduler.request("GET", "/v1/overview").message == "no rollout-manager is up"
    managers = [cluster.start("rollout-manager", f"--id={name}") for name in "ab"]
    eventually(lambda: len(scheduler.members()) == 3)
    assert overview(scheduler)["manager"] == "a"
    assert overview(scheduler, "?manager=b")["manager"] == "b"
    assert scheduler.request("GET", "/v1/overview?manager=c").status == 503
    refusal = scheduler.request("POST", "/v1/try", {"items": [RIGHT]})
    assert (refusal.status, "no reward-verifier" in refusal.message) == (503, True)
    managers[0].freeze()
    assert scheduler.request("GET", "/v1/overview?manager=a").status == 503
    assert overview(scheduler, "?manager=b")["manager"] == "b"


def test_a_manager_that_stops_answers_the_trial_that_waits(cluster):
    manager, (verifier,) = cluster.start_scoring(1)
    verifier.freeze()
    with contextlib.closing(cluster.services[0].connect()) as connection:
        connection.request("POST", "/v1/try", b'{"items": [{}]}')
        eventually(lambda: manager.metric("backlog") + manager.metric("leased_chunks"))
        manager.stop()
        assert connection.getresponse().status == 503


def test_a_jobs_curve_outlasts_a_restart(cluster, engines, tmp_path):
    manager = cluster.start("serve", "--data", tmp_path / "data")
    prompts = sums(40, "[wrong]") + sums(59, "[right]", 40) + [{"prompt": "It has no gold."}]
    Job(manager, prompts, [engines.start()], n=2).await_end()
    wanted = {
        "prompts_per_point": 2,
        "samples": [4] * 49 + [2],
        "mean_rewards": [0] * 20 + [1] * 30,
    }
    assert overview(manager)["rollouts"]["jobs"][0]["reward_curve"] == wanted
    manager.stop()
    manager = cluster.start("serve", "--data", tmp_path / "data")
    assert overview(manager)["rollouts"]["jobs"][0]["reward_curve"] == wanted


def test_of_old_jobs_only_those_that_run_are_listed(cluster, engines):
    manager, engine = cluster.start("serve"), engines.start(stalls_after=100)
    Job(manager, sums(1), [engine], id="ended").await_end()
    Job(manager, sums(1, "[long]"), [engine], id="runs")
    newer = [Job(manager, sums(1), [engine]).id for _ in range(20)]
    rollouts = overview(manager)["rollouts"]
    assert rollouts["count"] == 22
    assert [job["id"] for job in rollouts["jobs"]] == [*reversed(newer), "runs"]
