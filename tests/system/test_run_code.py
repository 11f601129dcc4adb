"""SandboxFusion's route, called as verl calls it; and extras on their way to trainers."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import Cluster, Endpoint, eventually
from tests.support.command import run

FUNCTIONS = """
def first(data_source, solution_str, ground_truth, extra_info=None):
    return {"score": 0.5, "size": len(solution_str), "fits": True, "by": "first"}

def second(data_source, solution_str, ground_truth, extra_info=None):
    return {"score": 1, "by": "second", "list": [1, 2]}
"""


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("logs")
    file = directory / "rewards.py"
    file.write_text(FUNCTIONS)
    cluster = Cluster(directory)
    cluster.environment["ROLLYARD_TOKEN"] = "t"
    manager, _ = cluster.start_scoring(0)
    verifier = cluster.start(
        "reward-verifier",
        "--allow-code",
        "--code-max-memory=256MiB",
        f"--rewards=first={file}:first,second={file}:second",
    )
    eventually(lambda: manager.metric("verifiers"))
    yield {"manager": manager, "verifier": verifier}
    cluster.close()


@pytest.fixture
def manager(servers):
    return servers["manager"]


def run_code(server, code, query="", **changes):
    body = {"compile_timeout": 10, "run_timeout": 10, "code": code, "stdin": None}
    body |= {"memory_limit_MB": 1024, "language": "python", "files": {}, "fetch_files": []}
    return server.request("POST", f"/run_code{query}", body | changes)


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.mark.parametrize("kind", ["manager", "verifier"])
def test_the_reply_is_sandbox_fusions(servers, kind):
    anonymous = Endpoint(servers[kind].url)
    assert run_code(anonymous, "").status == 401
    reply = run_code(anonymous, "print(input() * 2)", "?token=t", stdin="é\n").json
    assert reply["run_result"].pop("execution_time") >= 0
    assert reply == {
        "status": "Success",
        "message": "",
        "compile_result": None,
        "run_result": {"status": "Finished", "return_code": 0, "stdout": "éé\n", "stderr": ""},
        "executor_pod_name": None,
        "files": {},
    }


@pytest.mark.parametrize(
    ("code", "changes", "status", "return_code", "told"),
    [
        ("1 / 0", {}, "Finished", 1, "ZeroDivisionError"),
        ("def", {}, "Finished", 1, "SyntaxError"),
        ("input()", {}, "Finished", 1, "EOFError"),
        ("raise SystemExit(3)", {}, "Finished", 3, ""),
        ("while True: pass", {"run_timeout": 0.1}, "TimeLimitExceeded", None, "0.1 s of CPU"),
        ("bytearray(150 << 20)", {"memory_limit_MB": 100}, "Finished", 1, "MemoryError"),
        ("bytearray(400 << 20)", {"memory_limit_MB": -1}, "Finished", 1, "MemoryError"),
        ("while True: print('x' * 99999)", {}, "Finished", -9, "output limit"),
    ],
)
def test_a_program_that_fails_is_told_why(manager, code, changes, status, return_code, told):
    reply = run_code(manager, code, **changes).json
    result = reply["run_result"]
    assert (reply["status"], result["status"]) == ("Failed", status)
    assert result["return_code"] == return_code
    assert told in result["stderr"] + reply["message"]


def test_files_go_in_and_come_back(manager):
    contents = {f"in/{size}": bytes(range(256 - size, 256)) for size in (0, 1, 2, 3, 256)}
    files = {name: encoded(content) for name, content in contents.items()}
    code = "open('out', 'wb').write(open('in/256', 'rb').read()[::-1])"
    fetched = [*files, "./out", "absent"]
    reply = run_code(manager, code, files=files | {"none": None}, fetch_files=fetched).json
    assert reply["files"] == files | {"./out": encoded(contents["in/256"][::-1])}


def test_nulls_are_as_if_absent(manager):
    keys = ["language", "run_timeout", "memory_limit_MB", "files", "fetch_files"]
    body = json.dumps({"code": "print(1)"} | dict.fromkeys(keys), indent=1).encode()
    assert manager.request("POST", "/run_code", body).json["run_result"]["stdout"] == "1\n"


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({"code": None}, 'no "code"'),
        ({"args": [1]}, 'unknown key "args"'),
        ({"language": "cpp"}, '"cpp" is not supported'),
        ({"stdin": 3}, "stdin must be a string"),
        ({"run_timeout": 0}, "run_timeout must be"),
        ({"memory_limit_MB": -2}, "memory_limit_MB must be"),
        ({"files": {"a": "?"}}, "not base64"),
        ({"files": {"a/../../b": ""}}, "must be relative"),
        ({"files": {"a": "", "./a/b": ""}}, "cannot both exist"),
        ({"fetch_files": ["/a"]}, "must be relative"),
    ],
)
def test_a_bad_request_is_refused(manager, changes, told):
    reply = run_code(manager, **{"code": ""} | changes)
    assert reply.status == 400
    assert told in reply.message


def test_a_body_must_be_utf_8_and_may_end_in_any_space(manager):
    reply = manager.request("POST", "/run_code", b'{"code": "print(1) # \xff"}')
    assert (reply.status, "not UTF-8" in reply.message) == (400, True)
    reply = manager.request("POST", "/run_code", b'{"code": "print(1)"}\f')
    assert reply.json["run_result"]["stdout"] == "1\n"


def test_without_allow_code_it_is_forbidden(cluster):
    manager, (verifier,) = cluster.start_scoring(1)
    for server in manager, verifier:
        reply = run_code(server, "")
        assert reply.status == 403
        assert "--allow-code" in reply.message


def test_it_outwaits_max_wait_and_asks_for_retries_only_with_504(cluster):
    manager, _ = cluster.start_scoring(0, "--max-wait=10ms", "--max-queue=64KiB")
    reply = run_code(manager, "", "?timeout=0.05")
    assert (reply.status, "no reward-verifier" in reply.message) == (504, True)
    large = {"code": "print(len(input()))", "stdin": "x" * 40_000}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run_code, manager, **large)
        eventually(lambda: manager.metric("queue_bytes") > 40_000)
        turned_away = pool.submit(run_code, manager, "", stdin="x" * 40_000)
        cluster.start("reward-verifier", "--allow-code")
        assert waiting.result().json["run_result"]["stdout"] == "40000\n"
        reply = turned_away.result()
    assert (reply.status, "queue is full" in reply.message) == (504, True)


def test_a_shutdown_is_504(cluster):
    manager, _ = cluster.start_scoring(0, "--drain-timeout=0.1")
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(run_code, manager, "")
        eventually(lambda: manager.metric("queue_bytes"))
        manager.process.terminate()
        assert waiting.result().status == 504


def test_its_scorer_is_not_offered(manager):
    assert "run_code" not in manager.stream(b'{"response": "", "gold": 1}', "?scorer=x").message
    assert b"run_code" not in run("score", "--help").stdout


def test_extras_reach_the_reward_urls(manager):
    sample = {"response": "abc", "label": "1"}
    assert manager.request("POST", "/v1/slime/first", sample).json == 0.5
    reply = manager.request("POST", "/v1/slime/first?reward_key=by", sample).json
    assert reply == {"by": 0.5, "size": 3, "fits": True}
    queries = {"query": ["Qa", "Qbc"], "prompts": ["Q", "Q"], "labels": [1, 1]}
    path = "/v1/openrlhf/first?extra=size&extra=fits&extra=by"
    logs = manager.request("POST", path, queries).json["extra_logs"]
    assert (logs["size"], logs["fits"], logs["by"]) == ([1, 2], [1, 1], [0, 0])


def test_weighted_joins_extras_and_the_command_gets_them(manager, tmp_path):
    (tmp_path / "rows.jsonl").write_text('{"response": "abc", "gold": 1}\n')
    flags = ["--scorer=weighted", "--option=parts=first:1,exact:1,second:1"]
    done = run(
        "score",
        tmp_path / "rows.jsonl",
        "--url",
        manager.url,
        *flags,
        environment={"ROLLYARD_TOKEN": "t"},
    )
    extras = {"size": 3, "fits": True, "by": "first", "list": [1, 2]}
    assert json.loads(done.stdout)["extras"] == extras


def test_extras_reach_rollout_records(manager, engines):
    job = {"id": "j", "prompts": [{"prompt": "Q", "ground_truth": "1"}], "scorer": "second"}
    manager.request("POST", "/v1/engines", {"url": engines.start().url})
    submitted = manager.request("POST", "/v1/rollouts", job | {"n": 1, "max_tokens": 64})
    assert submitted.status == 200, submitted.message
    eventually(lambda: manager.request("GET", "/v1/rollouts/j").json["state"] == "done")
    sample = manager.request("GET", "/v1/rollouts/j/samples").json
    assert sample["extras"] == {"by": "second", "list": [1, 2]}
