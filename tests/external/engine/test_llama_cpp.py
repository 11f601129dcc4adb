"""Rollouts on a real llama-server, with a real model."""

import json

import pytest

from tests.external.engine.conftest import GSM8K
from tests.support.cluster import ROOT, eventually
from tests.support.command import read_json_lines, run
from tests.support.rollouts import Job

EASY = read_json_lines((ROOT / "examples/prompts.jsonl").read_text())
COUNTING = {"id": "count", "prompt": "1, 2, 3, 4, 5, 6, 7, 8, 9,", "ground_truth": "1"}


def check_tokens(llama, row):
    assert len(row["token_ids"]) == len(row["logprobs"]) == row["tokens"]
    text = llama.request("POST", "/detokenize", {"tokens": row["token_ids"]}).json["content"]
    assert text.removesuffix("<|im_end|>").rstrip("\ufffd") == row["response"].rstrip("\ufffd")


def test_gsm8k(llama, rollout):
    if not GSM8K.exists():
        pytest.skip(f"{GSM8K} is not there")
    prompts = read_json_lines(GSM8K.read_text())[:6]
    rows = rollout.run(
        prompts,
        [llama],
        "-n",
        4,
        "--max-tokens",
        192,
        "--temperature",
        0.7,
        "--scorer",
        "math-lenient",
    )
    print(rollout.messages)
    assert [(row["prompt_id"], row["sample"]) for row in rows] == [
        (p["id"], n) for p in prompts for n in range(4)
    ]
    assert len({row["response"] for row in rows}) > 20
    for row in rows:
        check_tokens(llama, row)
    again = run("score", rollout.output / "samples.jsonl", "--scorer", "math-lenient").stdout
    assert [row["reward"] for row in read_json_lines(again.decode())] == [
        row["reward"] for row in rows
    ]


def test_the_logprobs_are_raw_and_belong_to_their_tokens(llama, rollout):
    [row] = rollout.run(EASY[:1], [llama], "--max-tokens", 12, "--temperature", 1.5, "--top-k", 5)
    for at, (token, logprob) in enumerate(zip(row["token_ids"], row["logprobs"], strict=True)):
        ask = {
            "prompt": row["prompt_token_ids"] + row["token_ids"][:at],
            "n_predict": 1,
            "n_probs": 8,
            "temperature": 0,
        }
        [choices] = llama.request("POST", "/completion", ask).json["completion_probabilities"]
        assert {one["id"]: one["logprob"] for one in choices["top_logprobs"]}[
            token
        ] == pytest.approx(logprob, abs=0.3)


@pytest.mark.parametrize(("route", "flags"), [("chat/completions", []), ("completions", ["--raw"])])
def test_openais_routes_agree_with_its_own(llama, rollout, route, flags):
    flags = [*flags, "--temperature", 0, "--max-tokens", 3]
    [exact] = rollout.run([COUNTING], [llama], *flags)
    rollout.output = rollout.output.with_name("openai")
    [plain] = rollout.run(None, [f"{llama.url}/v1/{route}"], *flags)
    assert (plain["response"], plain["tokens"]) == (exact["response"], exact["tokens"])
    assert plain["logprobs"] == pytest.approx(exact["logprobs"], abs=0.3)


def test_rewards_and_the_sft_file(llama, rollout, tmp_path):
    flags = ["-n", 8, "--max-tokens", 96, "--temperature", 0.6, "--scorer", "math-lenient"]
    rows = rollout.run(EASY, [llama], *flags, "--sft", tmp_path / "sft.jsonl")
    assert {row["reward"] for row in rows} == {0, 1}
    chats = read_json_lines((tmp_path / "sft.jsonl").read_text())
    assert len(chats) == sum(row["reward"] and row["finish_reason"] == "stop" for row in rows) > 0


@pytest.mark.parametrize("streaming", [[], ["--partial"]])
def test_tokens_inside_a_character(llama, rollout, streaming):
    prompt = COUNTING | {"prompt": "😀🦜" * 4}
    [row] = rollout.run(
        [prompt], [llama], "--raw", "--temperature", 0, "--max-tokens", 6, *streaming
    )
    check_tokens(llama, row)
    assert [logprob is None for logprob in row["logprobs"]] == [True, True, False] * 2


def test_an_overflow(llama, rollout):
    rows = rollout.run(
        [COUNTING | {"prompt": "word " * 600}, COUNTING], [llama], "--max-tokens", 4, status=1
    )
    assert "the context overflows" in rows[0]["reason"]
    assert rows[1]["status"] != "error"


def test_a_sample_goes_on_across_a_pause_and_a_killed_server(llama, cluster):
    manager = cluster.start("serve")
    job = Job(manager, [COUNTING], [llama], raw=True, temperature=0, max_tokens=300, partial=True)
    eventually(lambda: manager.metric("engine_tokens_total") > 10)
    manager.request("POST", "/v1/engines/pause")
    eventually(lambda: llama.busy_slots() == 0)
    before = manager.metric("engine_tokens_total")
    manager.request("POST", "/v1/engines/resume", {"weight_version": 1})
    eventually(lambda: manager.metric("engine_tokens_total") > before + 10)
    llama.kill()
    llama.start()
    [row] = job.samples()
    check_tokens(llama, row)
    assert (row["weight_versions"], row["tokens"]) == ([0, 1], 300)
    assert json.loads("[" + row["response"].rsplit(",", 1)[0] + "]")[:30] == list(range(10, 40))


def test_steps_have_exactly_their_groups(llama, rollout):
    flags = ["--groups", 2, "--steps", 2, "--over-sample", 3, "--partial", "--max-tokens", 48]
    rows = rollout.run(EASY * 2, [llama], "-n", 2, *flags)
    assert [row["step"] for row in rows] == [0] * 4 + [1] * 4
    for row in rows:
        check_tokens(llama, row)
    eventually(lambda: llama.busy_slots() == 0)
