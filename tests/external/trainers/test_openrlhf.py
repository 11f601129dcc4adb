"""OpenRLHF's own executor loads our file and calls it."""

import asyncio
from types import SimpleNamespace

import pytest
from openrlhf.utils.agent import SingleTurnAgentExecutor

from tests.external.trainers.recipes import added_flags, recipes
from tests.external.trainers.tiny import ascii_tokenizer

TOKENIZER = ascii_tokenizer()
PROMPT = "user: Answer as in \\boxed{7}. What is 3+4?<|im_end|>\nassistant: "


@pytest.fixture(scope="module")
def path():
    return added_flags(*recipes("OpenRLHF"))["--reward.remote_url"]


def execute(path, response, label="7", max_length=1000):
    async def generate(*_, **__):
        ids = [*TOKENIZER.encode(response), TOKENIZER.eos_token_id]
        return SimpleNamespace(outputs=[SimpleNamespace(token_ids=ids, finish_reason="stop")])

    sampling = SimpleNamespace(max_tokens=50, logprobs=None)
    engine = SimpleNamespace(generate=generate)
    executor = SingleTurnAgentExecutor(path)
    return asyncio.run(executor.execute(PROMPT, label, sampling, max_length, TOKENIZER, engine))


@pytest.mark.parametrize(
    ("response", "reward"), [("\\boxed{\\frac{14}{2}}", 1), ("\\boxed{8}", 0), ("No idea", 0)]
)
def test_only_the_response_is_scored(path, response, reward):
    output = execute(path, response)
    assert (output["reward"], output["scores"], output["extra_logs"]) == (reward, reward, {})


def test_the_end_token_is_not_part_of_the_answer(path, monkeypatch):
    monkeypatch.setenv("ROLLYARD_SCORER", "verl-dapo")
    assert execute(path, "Answer: 7")["reward"] == 1


def test_a_truncated_prompt_is_taken_off_too(path):
    assert execute(path, "No idea", max_length=95)["reward"] == 0
    assert execute(path, "\\boxed{7}", max_length=95)["reward"] == 1


def test_an_error_is_logged_and_gets_no_reward_unless_asked(path, monkeypatch, caplog):
    assert execute(path, "\\boxed{7}", label="")["reward"] is None
    (record,) = [record for record in caplog.records if record.name == "rollyard"]
    assert record.levelname == "ERROR"
    assert "could not score" in record.message
    monkeypatch.setenv("ROLLYARD_ON_ERROR", "lowest")
    assert execute(path, "\\boxed{7}", label="")["reward"] == 0


@pytest.mark.parametrize("name", ["ROLLYARD_ON_ERROR", "ROLLYARD_SCORER"])
def test_a_bad_setting_fails_at_the_start(path, monkeypatch, name):
    monkeypatch.setenv(name, "nonsense")
    with pytest.raises(ValueError, match="nonsense"):
        SingleTurnAgentExecutor(path)
