"""Bad callers get a clear refusal, and the service stays up."""

import contextlib
import gzip
import http.client
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import Endpoint, eventually
from tests.support.command import boxed, local_results, numbered_rows, run, statuses
from tests.support.wire import Peer, message

ONE_ROW = {"items": [boxed("1", "1")]}


def still_scores(service):
    return statuses(service.request("POST", "/v1/score", ONE_ROW).json["results"]) == ["correct"]


def raw_reply(service, text):
    """For a client that sends this much, and then only listens."""
    with socket.create_connection(("127.0.0.1", int(service.url.split(":")[2])), 60) as client:
        client.sendall(text)
        with contextlib.closing(http.client.HTTPResponse(client)) as response:
            response.begin()
            return response.status, response.read()


def test_the_token_guards_every_route_but_the_bare_status(cluster):
    cluster.environment["ROLLYARD_TOKEN"] = "s3cret"
    manager, _ = cluster.start_scoring(1)
    for token, word in [(None, "missing"), ("s3cre", "wrong"), ("s3crets3cret", "wrong")]:
        stranger = Endpoint(manager.url, token)
        for method, path in [
            ("POST", "/v1/score"),
            ("GET", "/metrics"),
            ("PUT", "/v1/quotas/v0"),
            ("GET", "/nope"),
        ]:
            reply = stranger.request(method, path, b"x" * 3_000_000 if method == "POST" else None)
            assert (reply.status, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
            assert word in reply.message
        assert stranger.health() == stranger.request("GET", "/ready").json == {"status": "ok"}
    assert still_scores(manager)
    refused = run("score", "-", "--url", manager.url, stdin=numbered_rows(1))
    assert refused.returncode == 1
    assert b"ROLLYARD_TOKEN" in refused.stderr
    assert (
        b"v0"
        in run("status", "--url", manager.url, environment={"ROLLYARD_TOKEN": "s3cret"}).stdout
    )
    assert not any("s3cre" in service.log.read_text() for service in cluster.services)


def test_a_service_with_the_wrong_token_is_told_and_takes_no_work(cluster):
    cluster.environment["ROLLYARD_TOKEN"] = "right"
    manager, _ = cluster.start_scoring(0)
    intruder = cluster.start("reward-verifier", environment={"ROLLYARD_TOKEN": "wrong"})
    assert "the token is wrong" in intruder.await_failure()
    assert set(manager.members()) == {"s", "m"}
    port = int(manager.events("advertising")[0]["address"].split(":")[2])
    with contextlib.closing(Peer(port)) as peer:
        assert peer.call("ry.Dispatcher/Pull", message("PullRequest", wants_work=True)).code == 16
        assert peer.call("ry.Dispatcher/Pull", message("PullRequest"), b"right").code == 0


def test_malformed_and_oversized_messages(cluster):
    scheduler = cluster.start("scheduler")
    with contextlib.closing(Peer(cluster.port)) as peer:
        for response, code, words in [
            (peer.exchange(b"\xff" * 50), 3, "not a valid ry.Request"),
            (peer.call("ry.Scheduler/Heartbeat", b"\x0a\x7fshort"), 3, "not a valid ry.Report"),
            (
                peer.call("ry.Scheduler/Heartbeat", message("Report", id="x", kind="placement")),
                3,
                "no valid node",
            ),
            (
                peer.call("ry.Scheduler/SetQuota", message("Override", ask={"cpus": float("nan")})),
                3,
                "cpus must be",
            ),
            (peer.call("ry.Dispatcher/Pull", b""), 12, "this port serves ry.Scheduler"),
            (peer.call("ry.Scheduler/Heartbeat", b"\0" * 1_500_000), 11, "limit of 1 MiB"),
        ]:
            assert response.code == code
            assert words in response.message
        with pytest.raises(ConnectionError):
            peer.exchange(b"\0" * 3_000_000)
    with socket.create_connection(("127.0.0.1", cluster.port)) as stranger:
        stranger.sendall(b"GET /health HTTP/1.1\r\n\r\n")
    eventually(lambda: scheduler.health()["status"] == "ok")


def test_an_oversized_body(cluster):
    verifier = cluster.start("reward-verifier", "--scheduler=none", "--max-body=100KiB")
    for body in (b" " * 20_000_000, iter([b" " * 100_000] * 200)):
        reply = verifier.request("POST", "/v1/score", body)
        assert (reply.status, reply.message) == (
            413,
            "the body is larger than the limit of 100 KiB",
        )
    head = b"POST /v1/score HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n"
    assert raw_reply(verifier, head + b"\r\n")[0] == 413
    assert (
        raw_reply(verifier, b"GET /health HTTP/1.1\r\nX: " + b"x" * 40_000 + b"\r\n" * 2)[0] == 431
    )

    rows = numbered_rows(5000)
    assert verifier.stream(rows).body == local_results(rows)
    assert run("score", "-", "--url", verifier.url, stdin=rows).stdout == local_results(rows)


def test_slow_clients_are_cut_off_and_hold_up_nobody(cluster):
    verifier = cluster.start("reward-verifier", "--scheduler=none", "--client-timeout=1s")
    beginnings = [
        b"",
        b"POST /v1/sc",
        b"POST /v1/score HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n{",
    ]
    with ThreadPoolExecutor(30) as pool:
        replies = pool.map(lambda text: raw_reply(verifier, text), beginnings * 10)
        assert still_scores(verifier)
        for status, body in replies:
            assert status == 408
            assert "too slow" in json.loads(body)["error"]["message"]


def test_wrong_routes_methods_encodings_and_origins(cluster):
    verifier = cluster.start("reward-verifier", "--scheduler=none")
    assert verifier.request("GET", "/v1/%ff%0a").json["error"]["code"] == "not_found"
    reply = verifier.request("GET", "/v1/score")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")
    assert verifier.request("POST", "/v1/score", b"x", {"Content-Encoding": "gzip"}).status == 415
    assert verifier.stream(gzip.compress(numbered_rows(9))).status == 415
    assert verifier.request("POST", "/v1/score", ONE_ROW, {"Origin": "http://a.test"}).status == 403
    assert verifier.request("POST", "/v1/score", ONE_ROW, {"Origin": verifier.url}).status == 200
    assert (
        raw_reply(verifier, b"POST /v1/score HTTP/1.1\r\nHost: x\r\nContent-Length: x\r\n\r\n")[0]
        == 400
    )
    assert still_scores(verifier)


def test_a_full_queue_says_when_to_retry_and_recovers(cluster):
    manager, _ = cluster.start_scoring(0, "--max-queue=1MiB")
    large = {"items": [{"response": "x" * 600_000, "gold": 1}]}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(manager.request, "POST", "/v1/score", large)
        eventually(lambda: manager.metric("backlog") == 1)
        for body in (large, iter([json.dumps(large).encode()])):
            reply = manager.request("POST", "/v1/score", body)
            assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
        patient = pool.submit(
            run, "score", "-", "--url", manager.url, stdin=json.dumps(large["items"])
        )
        eventually(lambda: len(manager.events("refused a request")) > 2)
        cluster.start("reward-verifier")
        assert waiting.result().status == 200
        assert patient.result().returncode == 0

    assert "rows that fit" in manager.request("POST", "/v1/score", {"items": [1] * 5000}).message
    assert manager.stream(numbered_rows(50_000)).status == 413
    eventually(lambda: manager.metric("queue_bytes") == 0)  # Its reply comes before it is freed.
    long_rows = (json.dumps(large["items"][0]).encode() + b"\n") * 20
    assert manager.stream(long_rows).body == local_results(long_rows)


def test_the_memory_quota_bounds_the_queue(cluster):
    manager, _ = cluster.start_scoring(0)
    manager.request("PUT", "/v1/quotas/m", {"memory_bytes": "64MiB"})
    eventually(lambda: manager.metric("queue_limit_bytes") == 32 << 20)


def test_a_caller_who_leaves_frees_the_queue(cluster):
    manager, _ = cluster.start_scoring(0, "--max-wait=1h")
    with contextlib.closing(manager.connect()) as connection:
        connection.request("POST", "/v1/score", json.dumps(ONE_ROW))
        eventually(lambda: manager.metric("backlog") == 1)
    eventually(lambda: manager.metric("backlog") == manager.metric("queue_bytes") == 0)
