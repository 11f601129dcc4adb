"""The routes for slime and OpenRLHF, called as they call them, and a service's --routes."""

import base64
import json
from urllib.parse import quote

import pytest

from tests.support.cluster import Cluster, Endpoint, eventually
from tests.support.command import run_service
from tests.support.rollouts import Job, sums

TOKEN = "s3cr3t+a:b/c=="
ROUTES = "ours/*=verl-dapo"
PROMPT = (
    "<|im_start|>user\nHalve 1. Write it as in \\boxed{0.5}.<|im_end|>\n<|im_start|>assistant\n"
)
RIGHT = "So it is \\boxed{1/2}."
SAMPLE = {"prompt": PROMPT, "response": RIGHT, "label": "0.5"}
JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("logs"))
    cluster.environment |= {"ROLLYARD_TOKEN": TOKEN, "ROLLYARD_LOG_LEVEL": "debug"}
    manager, _ = cluster.start_scoring(1, f"--routes={ROUTES}")
    verifier = cluster.start(
        "reward-verifier", "--scheduler=none", environment={"ROLLYARD_ROUTES": ROUTES}
    )
    yield {"manager": manager, "verifier": verifier}
    cluster.close()


@pytest.fixture(params=["manager", "verifier"])
def server(request, servers):
    return servers[request.param]


def basic(credentials):
    return {"Authorization": "Basic " + base64.b64encode(credentials.encode()).decode()}


def post(server, path, body):
    return Endpoint(server.url).request("POST", path, body, JSON | basic(f":{TOKEN}"))


def slime(server, rest, **changes):
    return post(server, f"/v1/slime/{rest}", SAMPLE | changes)


def queries(responses, labels):
    texts = [f"{PROMPT}{response}<|im_end|>" for response in responses]
    return {"query": texts, "prompts": [PROMPT] * len(texts), "labels": labels}


def openrlhf(server, rest, responses, labels):
    return post(server, f"/v1/openrlhf/{rest}", queries(responses, labels))


def test_slime_gets_a_bare_number(server):
    reply = slime(server, "math")
    assert (reply.body, reply.headers.get_content_type()) == (b"1.0\n", "application/json")
    assert slime(server, "math", label="3").json == 0
    assert slime(server, "math", label=0.5).json == 1
    assert slime(server, "math", label=["3", "0.5"]).json == 1
    assert slime(server, "math", prompt=[{"role": "user", "content": "é😀"}]).json == 1
    assert slime(server, "math", response="\n" * 200_000 + RIGHT).json == 1


def test_a_key_that_slime_does_not_send_is_refused(server):
    reply = slime(server, "math", options={"rel_tol": 0.01})
    assert reply.status == 400
    assert rb"unknown key \"options\"" in reply.body


def test_slimes_reward_key(server):
    assert slime(server, "math?reward_key=score").json == {"score": 1}
    assert slime(server, "math?reward_key=a%22b", label="3").json == {'a"b': 0}


@pytest.mark.parametrize("scorer", ["verl-dapo@0.8", "verl-dapo%400.8"])
def test_a_scorers_name_may_hold_a_version(server, scorer):
    assert slime(server, scorer, response="Answer: 4", label="4").json == 1
    assert slime(server, scorer, response="\\boxed{4}", label="4").json == -1


def test_options_and_the_data_source_reach_the_scorer(server):
    assert slime(server, "math", response="The answer is 0.5").json == 1
    assert slime(server, "math?option=require_box=true", response="The answer is 0.5").json == 0
    gsm8k = "verl?data_source=openai/gsm8k&timeout=60"
    assert slime(server, gsm8k, response="#### 18", label="18").json == 1
    assert slime(server, gsm8k, response="\\boxed{18}", label="18").json == 0
    assert "nowhere" in slime(server, "verl?data_source=nowhere").message


def test_one_query_gets_numbers(server):
    assert openrlhf(server, "math", [RIGHT], ["0.5"]).json == {
        "rewards": 1,
        "scores": 1,
        "extra_logs": {"correct": 1, "no_answer": 0, "undecided": 0, "error": 0},
    }


def test_an_answer_in_the_prompt_earns_nothing(server):
    reply = openrlhf(server, "math", ["Who knows?"], ["0.5"]).json
    assert (reply["rewards"], reply["extra_logs"]["no_answer"]) == (0, 1)


@pytest.mark.parametrize("count", [0, 2, 3000])
def test_other_counts_get_lists_in_order_with_scores_from_0_to_1(server, count):
    responses = [f"Answer: {number}" for number in range(count)]
    labels = [str(number - number % 3) for number in range(count)]
    right = [int(number % 3 == 0) for number in range(count)]
    reply = openrlhf(server, "verl-dapo", responses, labels).json
    assert reply["rewards"] == [2 * value - 1 for value in right]
    assert reply["scores"] == reply["extra_logs"]["correct"] == right
    assert reply["extra_logs"]["error"] == [0] * count


def test_a_partial_reward_is_its_own_score(server):
    weighted = "weighted?option=parts=math:0.75%2Cformat:0.25"
    reply = openrlhf(server, weighted, [RIGHT], ["0.5"]).json
    assert reply["rewards"] == reply["scores"] == 0.75


def test_an_error_is_refused_with_its_reason(server):
    reply = slime(server, "math", label=None)
    assert reply.status == 422
    assert reply.message.startswith("the sample has no reward: the gold answer is null")
    reply = openrlhf(server, "math?on_error=raise", [RIGHT, RIGHT], ["1", None])
    assert reply.status == 422
    assert reply.message.startswith("query 2 has no reward: the gold answer is null")
    reply = post(server, "/v1/openrlhf/math", queries([RIGHT], ["0.5"]) | {"prompts": ["Another"]})
    assert reply.status == 422
    assert "prompt" in reply.message


@pytest.mark.parametrize(("policy", "reward", "score"), [("none", None, None), ("lowest", -1, 0)])
def test_an_error_may_be_null_or_the_lowest_reward(server, policy, reward, score):
    url = f"verl-dapo?on_error={policy}"
    assert slime(server, url, label=None).json == reward
    assert slime(server, f"{url}&reward_key=r", label=None).json == {"r": reward}
    reply = openrlhf(server, url, ["Answer: 1"] * 2, [None, "1"]).json
    assert (reply["rewards"], reply["scores"]) == ([reward, 1], [score, 1])
    assert reply["extra_logs"]["error"] == [1, 0]


def test_an_outage_is_never_a_reward(cluster):
    manager = cluster.start("rollout-manager", "--scheduler=none")
    for policy in ("raise", "none", "lowest"):
        reply = slime(manager, f"math?on_error={policy}&timeout=0.01")
        assert reply.status == 503
        assert "no reward-verifier is connected" in reply.message


def test_the_limits_of_scoring_hold(cluster):
    verifier = cluster.start("reward-verifier", "--scheduler=none", "--max-queue=4KiB")
    assert slime(verifier, "math", response="a" * 5000).status == 413
    many = {key: [""] * 17 for key in ("query", "prompts", "labels")}
    reply = post(verifier, "/v1/openrlhf/math", many)
    assert reply.status == 413
    assert "more than the 16 queries" in reply.message
    eventually(lambda: verifier.metric("queue_bytes") == 0)


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("slime/nope", SAMPLE, 'scorer "nope"'),
        ("slime/nope?on_error=lowest", SAMPLE, 'scorer "nope"'),
        ("openrlhf/nope?on_error=none", queries([RIGHT], ["1"]), 'scorer "nope"'),
        ("slime/math?option=nope=1", SAMPLE, "nope"),
        ("slime/math?on_error=zero", SAMPLE, 'raise, none or lowest, not "zero"'),
        ("slime/math?scorer=exact", SAMPLE, 'unknown parameter "scorer"'),
        ("slime/math?reward_key=", SAMPLE, "reward_key must be a name"),
        ("slime/verl?data_source=" + "a" * 257, SAMPLE, "data_source must be a name"),
        ("openrlhf/math?reward_key=a", queries([RIGHT], ["1"]), 'unknown parameter "reward_key"'),
        ("slime/math", b"", "must be a JSON object"),
        ("slime/math", b'{"response" 1}', "invalid JSON at byte 13"),
        ("slime/math", json.dumps(SAMPLE).encode() * 2, "text after the object"),
        ("slime/math", {"response": RIGHT}, 'no "label"'),
        ("slime/math", queries([RIGHT], ["1"]), 'unknown key "query"'),
        ("slime/math", {"label": "1"}, 'no "response"'),
        ("openrlhf/math", SAMPLE, 'unknown key "prompt"'),
        ("openrlhf/math", {"labels": []}, 'no "query"'),
        ("openrlhf/math", {"query": ["a"], "labels": ["1"]}, '"prompts" must be a list'),
        ("openrlhf/math", queries([RIGHT], "1"), '"labels" must be a list'),
        ("openrlhf/math", queries([RIGHT] * 2, ["1"]), '"labels" has 1 and "prompts" more'),
        ("openrlhf/math", queries([], ["1"]), '"prompts" has 0 and "labels" more'),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_a_bad_request_says_what_is_wrong(server, path, body, words):
    reply = post(server, f"/v1/{path}", body)
    assert reply.status == 400
    assert words in reply.message


@pytest.mark.parametrize(
    ("path", "body"), [("/v1/slime/math", SAMPLE), ("/v1/openrlhf/math", queries([RIGHT], ["1"]))]
)
def test_the_token_may_be_in_the_url(server, path, body):
    def send(query="", headers=None):
        return Endpoint(server.url).request("POST", path + query, body, headers)

    assert server.request("POST", path, body).status == 200
    for user in ("", "a", "ab"):  # Each length of Base64's padding.
        assert send(headers=basic(f"{user}:{TOKEN}")).status == 200
    assert send(f"?token={TOKEN}").status == 200
    assert send(f"?on_error=none&token={quote(TOKEN, safe='')}").status == 200
    for reply, fault in [
        (send(), "missing"),
        (send("?token"), "missing"),
        (send(headers={"Authorization": "Basic !"}), "missing"),
        (send(f"?token={TOKEN}x"), "wrong"),
        (send(headers=basic(f":{TOKEN[:-1]}")), "wrong"),
    ]:
        assert reply.status == 401
        for words in (f"is {fault}", "http://:TOKEN@HOST", "?token=TOKEN", "Bearer TOKEN"):
            assert words in reply.message


def test_other_routes_take_only_the_header(server):
    for method, path in [("POST", "/v1/score"), ("GET", "/metrics")]:
        reply = Endpoint(server.url).request(
            method, f"{path}?token={TOKEN}", headers=basic(f":{TOKEN}")
        )
        assert reply.status == 401
        assert "?token" not in reply.message


def test_the_token_reaches_no_log_or_metric(server):
    paths = [f"{rest}token={TOKEN}" for rest in ("math?", "nope?", "math?a=b&", "math/x?", "math&")]
    replies = [Endpoint(server.url).request("POST", f"/v1/slime/{path}", SAMPLE) for path in paths]
    assert [reply.status for reply in replies] == [200, 400, 400, 404, 401]
    last = slime(server, "nope").headers["X-Request-Id"]
    eventually(lambda: last in [event["request_id"] for event in server.events("served a request")])
    shown = server.log.read_text() + server.request("GET", "/metrics").body.decode()
    assert TOKEN[:6] not in shown
    assert basic(f":{TOKEN}")["Authorization"].split()[1] not in shown


def test_a_services_routes_come_before_a_requests_own(server):
    row = {"response": RIGHT, "ground_truth": "0.5", "data_source": "ours/a"}

    def reward(**options):
        body = {"items": [row], "scorer": "verl", "options": options}
        return server.request("POST", "/v1/score", body).json["results"][0]["reward"]

    assert [reward(), reward(routes="theirs=math"), reward(routes="ours/*=math")] == [-1, -1, 1]
    assert slime(server, "verl?data_source=ours/a").json == -1
    assert slime(server, "verl?data_source=ours/a&option=routes=ours/a=math").json == 1


def test_a_managers_routes_hold_for_its_jobs(servers, engines):
    prompts = [prompt | {"data_source": "ours/a"} for prompt in sums(2, "[wrong]")]
    engine = engines.start()
    for options, reward in [({}, -1), ({"routes": "ours/a=math"}, 0)]:
        job = Job(servers["manager"], prompts, [engine], scorer="verl", options=options)
        assert [row["reward"] for row in job.samples()] == [reward] * 2


def test_routes_may_come_from_the_file(cluster, tmp_path):
    (tmp_path / "a.yaml").write_text("routes: a=math, b*=verl-dapo@0.8\n")
    verifier = cluster.start("reward-verifier", "--scheduler=none", f"--config={tmp_path}/a.yaml")
    assert [slime(verifier, f"verl?data_source={name}").json for name in ("a", "bc")] == [1, -1]


@pytest.mark.parametrize(
    ("routes", "culprit"),
    [("math", "math"), ("a=math,=x", "=x"), ("a=", "a="), ("a=b c", "b c"), ("a=b(c", "b(c")],
)
def test_bad_routes_stop_the_start(routes, culprit):
    process = run_service("rollout-manager", f"--routes={routes}")
    assert process.returncode == 2
    assert "--routes is wrong" in process.stderr.decode()
    assert f'"{culprit}"' in process.stderr.decode()


def test_a_plus_in_a_pattern_is_not_taken_for_a_space(server):
    sample = SAMPLE | {"label": "2"}
    assert "%2B" in post(server, "/v1/slime/regex?option=pattern=(%5Cd+)", sample).message
    assert post(server, "/v1/slime/regex?option=pattern=(%5Cd%2B)", sample).json == 1


def test_a_url_without_a_scorer_does_not_blame_the_token(server):
    assert post(server, "/v1/slime", SAMPLE).status == 404
    assert Endpoint(server.url).request("GET", f"/v1/slime/math?token={TOKEN}").status == 405
    assert Endpoint(server.url).request("POST", "/v1/slime?token=wrong", SAMPLE).status == 401


@pytest.mark.parametrize(("prompt", "reward"), [("3+4?\n", 1), ("3+4?\n<think>\n", 0)])
def test_the_scorer_sees_the_prompt(server, prompt, reward):
    assert slime(server, "math", prompt=prompt, response="\\boxed{7}", label="7").json == reward
    body = {"query": [f"{prompt}\\boxed{{7}}"], "prompts": [prompt], "labels": ["7"]}
    assert post(server, "/v1/openrlhf/math", body).json["rewards"] == reward
