"""Mistakes in flags, rows and requests that are seldom made. Each error names its cause."""

import json

import pytest

from tests.support.cluster import Cluster
from tests.support.command import json_lines, run, run_service, score

ENGINE = "--engine=127.0.0.1:1"
PLAN = "plan --gpus-per-node 8 --batch-size 96 --repeat-times 8 --nodes 2"
JOB = {"prompts": [{"prompt": "2+3?", "ground_truth": "5"}]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"rollout {ENGINE} -o job", "needs PROMPTS"),
        (f"rollout - {ENGINE}", "needs -o DIR"),
        ("rollout - -o job", "needs --engine URL"),
        (f"rollout - {ENGINE} -o job --extra seed", "--extra takes KEY=VALUE"),
        (f"rollout - {ENGINE} -o job --raw --system hi", "needs a chat template"),
        (f"rollout - {ENGINE} -o job --raw=maybe", "must be true or false"),
        (f"rollout - {ENGINE} -o job --max-tokens 8 --overlong-buffer 9", "must be at most"),
        (f"rollout - {ENGINE} -o job --logprobs-kind cooked", "must be raw or processed"),
        (f"rollout - --engine http://h/{'é' * 9} -o job", "visible ASCII"),
        ("engines restart", "expected add URL"),
        ("status --ready 1s --healthy 1s", "not both"),
        ("status --healthy soon", "must be a time such as 30s"),
        (f"{PLAN} --dry-run", "--dry-run goes with --reserve"),
        (f"{PLAN} --engine-type a/b", "must be a name such as vllm"),
        ("score - --url 127.0.0.1:1 --code-max-time 1s", "give --code-max-time to the verifiers"),
        (f"score - --scorer regex --option pattern={'a' * 100_000}", "longer than the limit"),
        ("score - --code-max-memory 1", "must be a size from 1KiB"),
        ("score - --allow-code --code-workers some", "must be auto or a whole number"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_commands_flags(tmp_path, arguments, message):
    process = run(*arguments.split(), stdin=json_lines(JOB["prompts"]), cwd=tmp_path)
    assert process.returncode == 2
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--log-level=loud", "must be debug, info, warning or error"),
        ("--log-format=xml", "must be json or text"),
        ("--tls-only=http", "must be nng or rest"),
    ],
)
def test_a_services_flags(flag, message):
    process = run_service("scheduler", flag)
    assert process.returncode == 2
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nodes:\n- {name: a, gpus: [{id: 0, colour: red}]}", "but no colour"),
        ("nodes:\n- {name: a, gpus: 8, cpus: many}", "cpus must be a number"),
        ("nodes:\n- {name: a, gpus: 8, address: a b}", "line 2: address must be a host name"),
        ("machines: []", "machines is not a key here"),
        ("nodes:\n\t- name: a", "line 2: invalid YAML: indent with spaces, not a tab"),
        ("nodes: 2", "nodes must be a list"),
        ('nodes:\n- {name: "a\\0", gpus: 8}', "holds a NUL character"),
    ],
)
def test_an_inventory(tmp_path, text, message):
    (tmp_path / "nodes.yaml").write_text(text)
    flags = "--batch-size=96", "--repeat-times=8"
    process = run("plan", "--inventory", tmp_path / "nodes.yaml", *flags)
    assert process.returncode != 0
    assert message in process.stderr.decode()


@pytest.mark.parametrize(
    ("scorer", "gold", "extra_info", "message"),
    [
        ("slime-gpqa", "A", {"correct_letter": "AB"}, "is not one letter"),
        ("slime-gpqa", ["A", "B"], {}, "this scorer needs one option"),
        ("slime-gpqa", "A", {"valid_letters": ["AB"]}, "single letters"),
        ("slime-gpqa", "y", {"choices": ["x", "y"], "valid_letters": ["A"]}, "has no letter"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_gold(scorer, gold, extra_info, message):
    row = {"response": "Answer: A", "ground_truth": gold, "extra_info": extra_info}
    (result,) = score([row | {"scorer": scorer}])
    assert (result["status"], result["reward"]) == ("error", None)
    assert message in result["reason"]


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster.start("serve")
    cluster.close()


def with_prompt(**members):
    return {"prompts": [JOB["prompts"][0] | members], "engines": ["127.0.0.1:1"]}


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/v1/score", {"items": [], "options": ["round=2"]}, "options must be an object"),
        ("/v1/score", {"items": [], "options": {f"o{n}": 1 for n in range(200)}}, "options"),
        ("/v1/score", {"items": [], "scorer": "m" * 100_000}, "longer than the limit"),
        ("/v1/score", '{"items": [], "scorer": "\\math"}', "invalid escape"),
        ("/v1/rollouts", with_prompt(prompt="[{'role': 'user', 'content': '2+3?'}]"), "as text"),
        ("/v1/rollouts", with_prompt(prompt='[{"content": "2+3?", "role": "user"}]'), "as text"),
        ("/v1/rollouts", with_prompt(prompt=[]), "the prompt is an empty list"),
        ("/v1/rollouts", json.dumps(with_prompt(prompt="Qsqrt")).replace("Q", "\\"), "escape"),
        ("/v1/rollouts", json.dumps(with_prompt(ground_truth="Qpi")).replace("Q", "\\"), "escape"),
        ("/v1/engines", {"url": 5}, "an engine must be a URL"),
        ("/v1/rollouts", JOB | {"model": 5}, "`model` must be a text"),
        ("/v1/rollouts", JOB | {"raw": 5}, "`raw` must be true or false"),
        ("/v1/rollouts", json.dumps(JOB | {"temperature": float("nan")}), "not strict JSON"),
        ("/v1/selfplay", [], "expected a JSON object"),
        ("/run_code", [], "must be a JSON object"),
        ("/run_code", '{"code": ""} 1', "text after the object"),
        ("/run_code", '{"code": "\\q"}', "invalid escape"),
        ("/run_code", {"code": "", "files": []}, "files must be an object"),
        ("/run_code", {"code": "", "fetch_files": {}}, "must be a list of paths"),
        ("/run_code", {"code": "", "fetch_files": ["a"] * 999}, "there are more than"),
        ("/run_code?limit=1", {"code": ""}, "unknown parameter"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_request(manager, path, body, message):
    text = body if isinstance(body, str) else json.dumps(body)
    reply = manager.request("POST", path, text.encode())
    assert reply.status == 400
    assert message in reply.body.decode()
