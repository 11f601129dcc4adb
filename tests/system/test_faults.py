"""Services die, freeze, come and go in mid-batch. No row is lost, doubled or misgraded."""

import contextlib
import itertools
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import eventually, free_ports
from tests.support.command import (
    boxed,
    json_lines,
    local_results,
    numbered_rows,
    read_json_lines,
    run,
    statuses,
)
from tests.support.hard_rows import hard_rows
from tests.support.wire import Peer, decode, message

ROWS = numbered_rows(6000)


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool


def dial(manager):
    return contextlib.closing(Peer(int(manager.events("advertising")[0]["address"].split(":")[2])))


def pull(peer, *results, wants_work=True):
    response = peer.call(
        "ry.Dispatcher/Pull", message("PullRequest", results=results, wants_work=wants_work)
    )
    return decode("Work", response.payload).chunks


def honest_result(chunk):
    rows = (chunk.text[record.start : record.start + record.size] for record in chunk.records)
    return message("ChunkResult", id=chunk.id, json_lines=local_results(b"\n".join(rows)))


def freeze_with_rows(manager, verifiers, background):
    """Stops the verifiers at a moment when they hold rows, and returns the stalled request."""
    while True:
        for verifier in verifiers:
            verifier.freeze()
        request = background.submit(manager.stream, ROWS)
        eventually(lambda: manager.metric("queue_bytes") >= len(ROWS) and manager.metric("backlog"))
        if manager.metric("leased_chunks"):
            return request
        for verifier in verifiers:
            verifier.thaw()
        request.result()


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 2, 1, 0], [2, 3, 0, 1]])
def test_services_start_in_any_order(cluster, order):
    kinds = ["scheduler", "placement", "rollout-manager", "reward-verifier"]
    started = {kinds[index]: cluster.start(kinds[index]) for index in order}
    manager = started["rollout-manager"]
    assert manager.stream(ROWS).body == local_results(ROWS)
    eventually(lambda: [member["kind"] for member in manager.health()["services"]] == kinds)
    eventually(lambda: all(service.health()["status"] == "ok" for service in started.values()))


def test_killed_verifiers_rows_go_to_a_replica_that_comes_later(cluster, background):
    manager, verifiers = cluster.start_scoring(2)
    request = freeze_with_rows(manager, verifiers, background)
    for verifier in verifiers:
        verifier.kill()
    replica = cluster.start("reward-verifier")
    assert request.result().body == local_results(ROWS)
    assert manager.metric("lost_leases_total") > 0
    assert replica.metric("scored_rows_total") == 6000


def test_a_frozen_verifier_is_worked_round_and_its_late_results_dropped(cluster, background):
    manager, [frozen] = cluster.start_scoring(1, "--lease=1h")
    request = freeze_with_rows(manager, [frozen], background)
    eventually(lambda: manager.members()["v0"]["state"] == "lost")
    assert "v0 is lost" in str(manager.health()["reasons"])
    cluster.start("reward-verifier")
    assert request.result().body == local_results(ROWS)
    assert manager.metric("second_copies_total") > 0
    counted = manager.metric("results_total")

    frozen.thaw()
    eventually(lambda: "v0" in manager.members() and frozen.metric("scored_rows_total"))
    assert manager.metric("results_total") == counted


def test_a_verifier_that_lives_but_never_answers_loses_its_lease(cluster, background):
    manager, _ = cluster.start_scoring(0, "--lease=300ms")
    rows = numbered_rows(3)
    request = background.submit(manager.stream, rows)
    with dial(manager) as peer:
        [first] = eventually(lambda: pull(peer))
        [second] = eventually(lambda: pull(peer))
        pull(peer, message("ChunkResult", id=first.id, json_lines=b"late\n" * 3), wants_work=False)
    assert second.id != first.id
    cluster.start("reward-verifier")
    assert request.result().body == local_results(rows)


def test_work_goes_on_without_the_scheduler_and_a_new_one_learns_the_cluster(cluster, background):
    manager, verifiers = cluster.start_scoring(2)
    request = freeze_with_rows(manager, verifiers, background)
    cluster.services[0].kill()
    for verifier in verifiers:
        verifier.thaw()
    assert request.result().body == manager.stream(ROWS).body == local_results(ROWS)

    health = manager.health()
    assert health["status"] == "degraded"
    assert "scheduler" in health["reasons"][0]
    assert manager.request("GET", "/ready").status == 200
    refusal = manager.request("GET", "/v1/quotas")
    assert (refusal.status, refusal.headers["Retry-After"]) == (503, "1")
    scheduler = cluster.start("scheduler", "--id=s")
    eventually(
        lambda: (
            set(scheduler.members()) == {"s", "m", "v0", "v1"}
            and manager.health()["status"] == "ok"
        )
    )


def test_a_row_that_kills_verifiers_becomes_one_error(cluster, background):
    manager, _ = cluster.start_scoring(0)
    rows = [boxed("1", "1") | {"id": name} for name in ["a", "b", "poison", "c"]]
    request = background.submit(
        manager.request, "POST", "/v1/score", {"items": rows}, {"X-Request-Id": "step-9"}
    )
    for _ in range(5):
        with dial(manager) as peer:
            chunks = []
            while not any(b"poison" in chunk.text for chunk in chunks):
                chunks = pull(peer, *map(honest_result, chunks))
    cluster.start("reward-verifier")
    results = request.result().json["results"]
    assert statuses(results) == ["correct", "correct", "error", "correct"]
    assert (results[2]["id"], results[2]["reward"]) == ("poison", None)
    [event] = manager.events("a row keeps killing or hanging verifiers, and becomes an error")
    assert (event["request_id"], event["line"]) == ("step-9", 3)


def test_with_no_verifier_a_request_waits_and_then_says_so(cluster):
    manager, _ = cluster.start_scoring(0, "--max-wait=300ms")
    assert manager.request("GET", "/ready").status == 503
    assert "no reward-verifier is up" in manager.health()["reasons"]
    for reply in (
        manager.stream(ROWS),
        manager.request("POST", "/v1/score", {"items": [{}], "timeout": 0.1}),
    ):
        assert reply.status == 503
        assert "no reward-verifier is connected" in reply.message
    process = run("score", "-", "--url", manager.url, stdin=ROWS)
    assert (process.returncode, process.stdout) == (1, b"")
    assert run("status", "--url", manager.url, "--ready=0").returncode == 1


def test_a_cluster_without_its_scheduler_is_ready_but_not_healthy(cluster):
    cluster.environment |= {"ROLLYARD_TOKEN": "right"}
    scheduler = cluster.start("scheduler")
    cluster.start("placement")
    cluster.start("reward-verifier")
    url = cluster.start("rollout-manager").url

    def status(flag, token="right"):
        return run("status", "--url", url, flag, environment={"ROLLYARD_TOKEN": token})

    assert status("--healthy=60s").returncode == 0
    refused = status("--healthy=0", token="wrong")
    assert refused.returncode == 1
    assert b"ROLLYARD_TOKEN" in refused.stderr
    scheduler.kill()
    assert status("--ready=60s").returncode == 0
    degraded = status("--healthy=0")
    assert degraded.returncode == 1
    assert b"scheduler" in degraded.stderr


@pytest.mark.parametrize("is_stream", [False, True])
def test_at_the_deadline_finished_rows_are_kept_and_the_rest_are_errors(
    cluster, background, is_stream
):
    manager, _ = cluster.start_scoring(0, "--max-wait=2s")
    rows = numbered_rows(100)
    if is_stream:
        request = background.submit(manager.stream, rows)
    else:
        request = background.submit(
            manager.request, "POST", "/v1/score", {"items": read_json_lines(rows)}
        )
    with dial(manager) as peer:
        [chunk] = eventually(lambda: pull(peer))
        pull(peer, honest_result(chunk), wants_work=False)
    reply = request.result()
    results = read_json_lines(reply.body) if is_stream else reply.json["results"]
    expected = read_json_lines(local_results(rows))
    done = len(chunk.records)
    assert results[:done] == expected[:done]
    assert [result["id"] for result in results] == [result["id"] for result in expected]
    assert {(result["status"], result["reward"]) for result in results[done:]} == {("error", None)}


def test_sigterm_finishes_requests_and_refuses_new_ones(cluster, background):
    manager, _ = cluster.start_scoring(0)
    request = background.submit(manager.stream, ROWS)
    eventually(lambda: manager.metric("backlog"))
    manager.process.terminate()
    eventually(lambda: cluster.services[0].members()["m"]["state"] == "draining")
    refused = manager.stream(b"{}")
    assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
    cluster.start("reward-verifier")
    assert request.result().body == local_results(ROWS)
    assert manager.process.wait(60) == 0
    assert "m" not in cluster.services[0].members()


def test_a_drain_that_times_out_still_answers(cluster, background):
    manager, _ = cluster.start_scoring(0, "--drain-timeout=100ms")
    request = background.submit(manager.request, "POST", "/v1/score", {"items": [{}]})
    eventually(lambda: manager.metric("backlog"))
    manager.stop()
    assert "shut down before" in request.result().message


def test_a_draining_verifier_loses_no_lease(cluster, background):
    manager, verifiers = cluster.start_scoring(2)
    request = freeze_with_rows(manager, verifiers, background)
    verifiers[0].stop()
    verifiers[1].thaw()
    assert request.result().body == local_results(ROWS)
    assert manager.metric("lost_leases_total") == 0


def test_managers_share_the_verifiers_and_a_frozen_one_holds_up_no_other(cluster):
    first, [verifier] = cluster.start_scoring(1)
    second = cluster.start("rollout-manager")
    assert first.stream(ROWS).body == second.stream(ROWS).body == local_results(ROWS)
    assert verifier.metric("managers") == 2
    first.freeze()
    assert second.stream(ROWS).body == local_results(ROWS)


def test_the_command_outlasts_a_managers_restart(cluster, background, tmp_path):
    port = free_ports()
    flags = [f"--http=127.0.0.1:{port}", f"--listen=tcp://127.0.0.1:{port + 1}"]
    manager, _ = cluster.start_scoring(1, *flags)
    manager.request("PUT", "/v1/quotas/v0", {"cpus": 0.02})
    padding = "x" * 5000
    text = "".join(
        json.dumps(boxed(number, "7") | {"pad": padding}) + "\n" for number in range(6000)
    )
    command = background.submit(run, "score", "-", "--url", manager.url, "--threads=1", stdin=text)
    eventually(lambda: manager.members()["m"]["items_done"] and manager.metric("backlog"))
    manager.kill()
    cluster.services[0].request("DELETE", "/v1/quotas/v0")
    cluster.start("rollout-manager", *flags)
    assert command.result().stdout == local_results(text)


def test_a_small_request_overtakes_a_large_one(cluster, background):
    manager, _ = cluster.start_scoring(0)
    large = background.submit(manager.stream, ROWS)
    eventually(lambda: manager.metric("backlog") == 6000)
    small = background.submit(manager.stream, numbered_rows(1))
    eventually(lambda: manager.metric("backlog") == 6001)
    with dial(manager) as peer:
        chunks = list(itertools.chain(pull(peer), pull(peer)))
        pull(peer, *map(honest_result, chunks), wants_work=False)
    assert small.result().body == local_results(numbered_rows(1))
    assert not large.done()
    cluster.start("reward-verifier")
    assert large.result().body == local_results(ROWS)


def test_a_verifier_that_cannot_reach_a_manager_is_named(cluster):
    manager, [verifier] = cluster.start_scoring(1)
    address = f"tcp://127.0.0.1:{free_ports()}"
    astray = cluster.start("rollout-manager", f"--advertise={address}")
    eventually(lambda: "v0 cannot reach a manager" in str(manager.health()["reasons"]))
    assert verifier.events("cannot reach a manager")[0]["manager"] == address
    astray.stop()
    eventually(lambda: manager.health()["status"] == "ok")


def test_health_answers_every_caller_while_the_scheduler_is_frozen(cluster):
    manager, _ = cluster.start_scoring(1)
    cluster.services[0].freeze()
    with ThreadPoolExecutor(100) as pool:
        assert set(pool.map(lambda _: manager.health()["status"], range(100))) == {"degraded"}


def test_a_stream_that_stalls_while_it_is_sent_keeps_its_finished_rows(cluster):
    manager, [verifier] = cluster.start_scoring(1, "--max-wait=2s")

    def pieces():
        yield ROWS * 2
        eventually(lambda: manager.metric("results_total") and not manager.metric("leased_chunks"))
        verifier.kill()
        yield ROWS * 2
        while not manager.events("answering with error rows"):
            time.sleep(0.05)
            yield b"\n"
        yield ROWS * 2

    results = read_json_lines(manager.stream(pieces()).body)
    expected = read_json_lines(local_results(ROWS * 6))
    assert [result["id"] for result in results] == [result["id"] for result in expected]
    pairs = zip(results, expected, strict=True)
    assert {result["status"] for result, right in pairs if result != right} == {"error"}
    assert results[:10] == expected[:10]


def test_rows_that_cost_far_more_than_expected_are_handed_back_not_lost(cluster):
    manager, [verifier] = cluster.start_scoring(1, "--lease=1h")
    manager.stream(ROWS)
    costly = json_lines([row for row in hard_rows() if len(str(row)) < 300] * 10).encode()
    assert manager.stream(costly).body == local_results(costly)
    assert verifier.metric("scored_rows_total") == 6000 + costly.count(b"\n")
