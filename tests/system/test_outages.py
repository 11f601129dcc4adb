"""No row gets a reward from a failure: of a reward function's backend, or of verifiers."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.cluster import eventually
from tests.support.command import json_lines, read_json_lines, score
from tests.support.rollouts import Job, sums

FUNCTION = """
import http.client

def compute_score(solution_str):
    connection = http.client.HTTPConnection("127.0.0.1", {port})
    connection.request("POST", "/", solution_str.encode())
    return float(connection.getresponse().read())
"""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        response = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.asked.append(response)
        fault = self.server.fault(response)
        if fault == "stalls":
            self.server.is_closed.wait()
        elif fault != "drops":
            self.send_response(503 if fault == "busy" else 200)
            self.end_headers()
            self.wfile.write(b"busy" if fault == "busy" else b"1")

    def log_message(self, *_):
        pass


class Backend(ThreadingHTTPServer):
    """It pays every response 1, unless `fault` says that it is busy, drops or stalls."""

    request_queue_size = 128

    def __init__(self, file):
        super().__init__(("127.0.0.1", 0), Handler)
        self.fault = lambda response: None
        self.asked = []
        self.is_closed = threading.Event()
        self.flag = f"--rewards=f={file}"
        file.write_text(FUNCTION.format(port=self.server_port))
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def close(self):
        self.is_closed.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def backend(tmp_path):
    server = Backend(tmp_path / "reward.py")
    yield server
    server.close()


def numbered(numbers):
    return [{"response": str(n), "ground_truth": "a", "scorer": "f"} for n in numbers]


def verdicts(results):
    return [(result["status"], result["reward"]) for result in results]


def ask(service, numbers):
    return verdicts(read_json_lines(service.stream(json_lines(numbered(numbers)).encode()).body))


PAID, FAILED = ("correct", 1), ("error", None)


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda n: "drops" if n >= 20 else None, id="goes down"),
        pytest.param(lambda n: "drops" if n % 3 else None, id="flaky"),
        pytest.param(
            lambda n: "stalls" if n % 50 == 25 else "busy" if n % 5 else None, id="overloaded"
        ),
    ],
)
def test_a_failing_backend_gives_errors_on_exactly_the_rows_that_failed(backend, fault):
    backend.fault = lambda response: fault(int(response))
    results = score(numbered(range(200)), backend.flag, "--reward-workers=4", "--reward-timeout=3s")
    assert verdicts(results) == [FAILED if fault(n) else PAID for n in range(200)]
    assert sorted(map(int, backend.asked)) == list(range(200))


def test_a_backend_that_refuses_connections_gives_errors(backend, cluster):
    server = cluster.start("serve", backend.flag)
    assert ask(server, range(20)) == [PAID] * 20
    backend.close()
    assert ask(server, range(20)) == [FAILED] * 20
    eventually(lambda: "ConnectionRefusedError" in json.dumps(server.health()["reasons"]))


def test_health_shows_the_failure_rate_and_the_last_reason(backend, cluster):
    manager, _ = cluster.start_scoring(0)
    verifier = cluster.start("reward-verifier", "--id=v", backend.flag, "--reward-workers=1")
    backend.fault = lambda response: "busy" if int(response) % 5 else None
    ask(manager, range(50))
    reason = "the function f failed: ValueError: could not convert string to float: b'busy'"
    eventually(
        lambda: manager.health()["reasons"] == [f"v: {reason} (40 of its last 50 calls failed)"]
    )
    assert manager.health()["status"] == verifier.health()["status"] == "degraded"
    pool = {"workers": 1, "failures": 40, "failure_rate": 0.8, "last_failure": reason}
    assert manager.members()["v"]["pools"] == {"python": pool}
    assert verifier.metric("scorer_failure_ratio") == 0.8
    assert ask(manager, range(0, 250, 5)) == [PAID] * 50
    eventually(lambda: manager.health()["status"] == "ok")
    assert verifier.metric("scorer_failure_ratio") == 0


@pytest.mark.parametrize("query", ["", "?option=on_error=lowest&option=lowest=0"])
def test_a_row_whose_verifiers_are_killed_six_times_gets_no_reward(backend, cluster, query):
    manager, _ = cluster.start_scoring(0)
    backend.fault = lambda response: "stalls"
    with ThreadPoolExecutor() as background:
        request = background.submit(manager.stream, json_lines(numbered(range(4))).encode(), query)
        for _ in range(6):
            backend.asked.clear()
            verifier = cluster.start("reward-verifier", backend.flag, "--reward-workers=4")
            eventually(lambda: len(backend.asked) == 4 or request.done())
            verifier.kill()
        assert verdicts(read_json_lines(request.result().body)) == [FAILED] * 4
    assert manager.metric("abandoned_rows_total") == 4


@pytest.fixture
def failing_prompts(backend):
    """The function fails on wrong answers to the first; the second's scorer has no such route."""
    backend.fault = lambda response: None if "\\boxed{1}" in response else "busy"
    first, second = sums(2)
    return [first | {"scorer": "f"}, second | {"scorer": "verl", "data_source": "unknown"}]


def test_a_job_gives_a_failed_sample_no_reward(backend, failing_prompts, engines, rollout):
    rows = rollout.run(failing_prompts[:1], [engines.start()], backend.flag, "-n", 16, status=1)
    assert {(row["status"], row["reward"], row["advantage"]) for row in rows} == {
        (*PAID, 0),
        (*FAILED, None),
    }


def test_a_job_gives_the_lowest_reward_only_for_a_failed_call(
    backend, failing_prompts, engines, cluster, tmp_path
):
    flags = [backend.flag, "--data", tmp_path / "data"]
    manager = cluster.start("serve", *flags)
    options = {"on_error": "lowest", "lowest": -1}
    job = Job(
        manager, failing_prompts, [engines.start()], n=16, options=options, advantage="dr_grpo"
    )
    rows = job.samples()
    mean = sum(row["reward"] for row in rows[:16]) / 16
    assert set(verdicts(rows[:16])) == {PAID, ("error", -1)}
    assert [row["advantage"] for row in rows[:16]] == [row["reward"] - mean for row in rows[:16]]
    assert {(row["status"], row["reward"], row["advantage"]) for row in rows[16:]} == {
        (*FAILED, None)
    }
    assert job.status()["mean_reward"] == job.request("GET", "/summary").json["mean_reward"] == mean
    manager.stop()
    job.manager = cluster.start("serve", *flags)
    assert (job.samples(), job.status()["mean_reward"]) == (rows, mean)


def test_a_step_is_not_filled_without_a_source_whose_scorer_is_down(backend, engines, cluster):
    backend.fault = lambda response: "drops"
    prompts = [row | {"data_source": "math"} for row in sums(90)]
    prompts += [row | {"data_source": "code", "scorer": "f"} for row in sums(10, first=90)]
    manager = cluster.start("serve", backend.flag)
    job = Job(manager, prompts, [engines.start()], n=8, groups=50, mix={"math": 9, "code": 1})
    assert "the function f failed" in job.await_end("failed")["problem"]
    backend.fault = lambda response: None
    job.request("POST", "/resume")
    assert len(job.step(0)) == 50
    # The other source has nearly filled that step, so they come in the next.
    assert {"p90", "p91", "p92", "p93"} <= {each["prompt_id"] for each in job.step(0) + job.step(1)}
    assert job.status()["groups"]["failed"] == 0


def test_samples_with_the_lowest_reward_for_a_failure_can_be_retried(
    backend, failing_prompts, engines, rollout
):
    flags = [backend.flag, "-n", 8, "--option=on_error=lowest", "--option=lowest=-1"]
    engine = engines.start()
    assert ("error", -1) in verdicts(rollout.run(failing_prompts[:1], [engine], *flags, status=1))
    backend.fault = lambda response: None
    assert verdicts(rollout.run(None, [engine], *flags, "--retry-errors")) == [PAID] * 8
