"""POST /v1/score and `rollyard score --url` give what local scoring gives."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cases import read_sections
from tests.support.cluster import Cluster, eventually
from tests.support.command import boxed, json_lines, local_results, numbered_rows, run, statuses

CASES = [row for section in read_sections() for row in section.rows]
AWKWARD = (
    b'\xef\xbb\xbf{"id": [1, "\\ud83d"], "response": "\\\\boxed{\\u0000\xff}", "gold": 1},\r\n'
    b"\n"
    b'{"id": "cut", "response": "x\n'
    b"[1]\n"
    b'{"response": "\\\\boxed{2}", "gold": NaN}\n'
    b'{"response": "\\\\boxed{2}", "gold": 2, "scorer": "nope"}\n'
    b'{"response": "So 2.", "gold": 2, "scorer": "math-lenient", "group": "g"}\n'
    b'{"response": "\\\\boxed{2}", "gold": 2, "deep": ' + b"[" * 127 + b"]" * 127 + b"}\n"
    b'{"response": "' + b"long " * 300_000 + b'\\\\boxed{2}", "gold": 2}\n'
)
FILE = AWKWARD + json_lines(CASES).encode() * 3 + AWKWARD.rstrip()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("logs"))
    manager, _ = cluster.start_scoring(2)
    yield {
        "manager": manager,
        "verifier": cluster.start("reward-verifier", "--scheduler=none"),
        "serve": cluster.start("serve"),
    }
    cluster.close()


@pytest.fixture(params=["manager", "verifier", "serve"])
def server(request, servers):
    return servers[request.param]


def test_a_stream_gives_the_bytes_of_a_local_run(server):
    expected = local_results(FILE)
    assert server.stream(FILE).body == expected
    pieces = (FILE[start : start + 777] for start in range(0, len(FILE), 777))
    reply = server.stream(pieces)
    assert reply.headers["Content-Type"] == "application/x-ndjson"
    assert reply.body == expected


@pytest.mark.parametrize("count", [0, 1, 4, 5, len(CASES)])
def test_a_list_of_items_gives_the_bytes_of_a_local_run(server, count):
    rows = [{"response": "no gold"}, 7, *CASES][:count]
    lines = local_results(json_lines(rows), "--format=jsonl").splitlines()
    reply = server.request("POST", "/v1/score", {"items": rows})
    assert reply.body == b'{"results": [' + b",".join(lines) + b"]}\n"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (FILE, []),
        (json.dumps(CASES, indent=2), ["--scorer=math-lenient", "--option=rel_tol=0.1"]),
        (
            'notes\r\nid;response;gold\r\na;"x\n\\boxed{6/14}";3/7\r\nb;;\r\n',
            ["--option=require_simplified"],
        ),
        (
            json_lines([{"t": "\\boxed{1}", "m": {"a": 1}, "n": 4}]),
            ["--response-column=t", "--gold-column=m.a", "--id-column=n"],
        ),
    ],
    ids=["lines", "array", "csv", "columns"],
)
def test_the_command_gives_the_same_with_a_url(server, text, flags):
    local = run("score", "-", *flags, stdin=text)
    remote = run("score", "-", "--url", server.url, *flags, stdin=text)
    assert (remote.returncode, remote.stdout) == (local.returncode, local.stdout)
    assert remote.stderr.splitlines()[1:] == local.stderr.splitlines()[1:]


def test_the_scorer_and_options_come_from_the_body_or_the_query(server):
    items = [{"response": "About 3.14", "ground_truth": "\\pi", "rounded": "3.14"}]

    def status(query="", **settings):
        return statuses(
            server.request("POST", f"/v1/score{query}", {"items": items} | settings).json["results"]
        )

    assert status(scorer=None, options=None) == ["no_answer"]
    assert status("?column=ground_truth=nope") == ["error"]
    assert status("?column=ground_truth=rounded&scorer=math-lenient") == ["correct"]
    assert status(scorer="math-lenient") == ["incorrect"]
    assert status(scorer="math-lenient", options={"rel_tol": 0.01, "require_box": False}) == [
        "correct"
    ]
    assert status("?scorer=math-lenient&option=rel_tol%3D0.01") == ["correct"]
    assert (
        b'"correct"'
        in server.stream(
            json_lines(items).encode(), "?scorer=math-lenient&option=rel_tol=0.01"
        ).body
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "must be a JSON object"),
        (b"[]", "must be a JSON object"),
        (b"{}", 'no "items"'),
        (b'{"items": [{"a": 1}, {"a" 1}]}', "invalid JSON at byte 27: expected ':'"),
        (b'{"items": [', "invalid JSON at byte 12"),
        (b'{"items": []} x', "text after the object"),
        (b'{"items": {}}', "items must be a list"),
        (b'{"items": [], "items": []}', "twice"),
        (b'{"items": [' + b"[" * 100_000, "invalid JSON"),
        (b'{"response": "x"}\n{"response": "y"}\n', "application/x-ndjson"),
        (b'{"items": [{}], "scorer": "nope"}', "math-lenient"),
        (b'{"items": [{}], "scorer": "math\\u0000"}', "NUL"),
        (b'{"items": [{}], "options": {"rel_tol": 7}}', "rel_tol must be a number"),
        (b'{"items": [{}], "options": {"reltol": 0}}', "reltol"),
        (b'{"items": [{}], "options": {"rel_tol": []}}', "must not be a list"),
        (b'{"items": [{}], "columns": {"gold": "a"}}', "ground_truth"),
        (b'{"items": [{}], "timeout": -1}', "timeout must be"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(server, body, message):
    reply = server.request("POST", "/v1/score", body)
    assert (reply.status, reply.json["error"]["code"]) == (400, "invalid_argument")
    assert message in reply.message


def test_a_bad_scorer_ends_a_long_stream_and_the_command(server):
    assert server.stream(json_lines(CASES).encode() * 50, "?scorer=nope").status == 400
    assert "unknown parameter" in server.stream(b"{}", "?scoer=math").message
    process = run(
        "score", "-", "--url", f"{server.url}/v1/score", "--scorer=nope", stdin=json_lines(CASES)
    )
    assert (process.returncode, process.stdout) == (2, b"")
    assert b"math-lenient" in process.stderr


def test_concurrent_callers_each_get_their_own_results(server):
    def call(number):
        rows = [
            boxed(number, str(number)) | {"id": f"{number}-{row}"}
            for row in range(number % 9 * 11 + 1)
        ]
        results = server.request("POST", "/v1/score", {"items": rows}).json["results"]
        return [(result["id"], result["extracted"]) for result in results] == [
            (row["id"], str(number)) for row in rows
        ]

    with ThreadPoolExecutor(24) as pool:
        assert all(pool.map(call, range(300)))
    eventually(lambda: server.metric("queue_bytes") == 0)


def test_a_stream_is_scored_while_it_is_still_being_sent(servers):
    manager = servers["manager"]
    before = manager.metric("results_total")
    rows = numbered_rows(20_000)
    was_scored_early = threading.Event()

    def pieces():
        yield rows
        eventually(lambda: manager.metric("results_total") > before)
        was_scored_early.set()
        yield rows

    assert manager.stream(pieces()).body == local_results(rows * 2)
    assert was_scored_early.is_set()


def test_a_request_id_is_echoed_or_made(server):
    assert (
        server.request("GET", "/nope", headers={"X-Request-Id": "step-7"}).headers["X-Request-Id"]
        == "step-7"
    )
    assert any(event["request_id"] == "step-7" for event in server.events("refused a request"))
    assert (
        len(
            server.request("GET", "/ready", headers={"X-Request-Id": 'a "b'}).headers[
                "X-Request-Id"
            ]
        )
        == 16
    )
