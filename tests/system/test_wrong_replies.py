"""A reply of the wrong shape is named as that, and never becomes a sample or a reward."""

import json

import pytest

from tests.fakes.canned import canned_server
from tests.support.command import boxed, json_lines, run

RESULT = {"reward": 1.0, "status": "correct", "reason": "it is"}


def choice(**changes):
    return {"choices": [{"text": "5", "token_ids": [7], "finish_reason": "stop"} | changes]}


def sglang(logprobs):
    return {"text": "5", "output_ids": [7], "meta_info": {"output_token_logprobs": logprobs}}


@pytest.mark.parametrize(
    ("kind", "reply", "problem"),
    [
        ("vllm", choice(text=5), "its text is not a string"),
        ("vllm", choice(token_ids=[1.5]), "a token id is not a whole number"),
        ("vllm", choice(token_ids=[-1]), "a token id is not a whole number"),
        (
            "vllm",
            choice(token_ids=[7] * 5, logprobs={"token_logprobs": [-1] * 5}),
            "more tokens than",
        ),
        ("vllm", choice(token_ids=None), "it has no token ids"),
        ("vllm", choice(logprobs={"token_logprobs": ["low"]}), "a logprob is not a number"),
        ("vllm", choice(finish_reason="ran out"), "its finish reason is not a word"),
        ("sglang", sglang([-0.5]), "is not [logprob, id, text]"),
        ("sglang", sglang([[-0.5, "7"]]), "a token id is not a whole number"),
    ],
)
def test_an_engines_reply(tmp_path, kind, reply, problem):
    flags = f"--kind={kind}", "--raw", "--max-tokens=4", "--retries=0", "--patience=1s"
    prompts = json_lines([{"prompt": "2+3?", "ground_truth": "5"}])
    with canned_server(reply) as url:
        process = run("rollout", "-", "--engine", url, *flags, "-o", tmp_path, stdin=prompts)
    assert process.returncode == 1
    assert problem in process.stderr.decode()
    samples = tmp_path / "samples.jsonl"
    assert not samples.exists() or json.loads(samples.read_text())["reward"] is None


def score_on(reply):
    with canned_server(reply) as url:
        return run("score", "-", "--url", url, stdin=json_lines([boxed("1", "1")]))


@pytest.mark.parametrize(
    "reply",
    [
        "<html>",
        [RESULT],
        {"result": [RESULT]},
        {"results": RESULT},
        {"results": []},
        {"results": [1]},
        {"results": [RESULT, RESULT]},
        {"results": [RESULT | {"status": "fine"}]},
        {"results": [RESULT | {"reward": "high"}]},
        {"results": [RESULT | {"reason": None}]},
        json.dumps({"results": [RESULT]})[:-2],
        json.dumps({"results": [RESULT]})[:-3],
    ],
)
def test_a_clusters_results(reply):
    process = score_on(reply)
    assert (process.returncode, process.stdout) == (1, b"")
    assert b"did not answer with one result for each row" in process.stderr


def test_a_later_release_may_add_members():
    process = score_on({"took": {"results": 1}, "results": [{"new": [1]} | RESULT], "more": 2})
    assert json.loads(process.stdout) == {"id": 0, "extracted": None} | RESULT


def test_another_kind_of_server():
    with canned_server("<html>") as url:
        process = run("engines", "pause", "--url", url)
    assert process.returncode == 1
    assert b"is the URL that of a Rollyard service?" in process.stderr
