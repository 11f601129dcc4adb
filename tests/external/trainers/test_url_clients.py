"""The URLs of docs/reward-urls.md, called by OpenRLHF's own client and by aiohttp as slime does."""

import asyncio
import re
from types import SimpleNamespace
from urllib.parse import quote

import aiohttp
import pytest
import torch
from openrlhf.utils.agent import SingleTurnAgentExecutor

from tests.support.cluster import ROOT, Cluster, eventually

TOKEN = "s3cr3t+/,@="
MANUAL = (ROOT / "docs/reward-urls.md").read_text()
PROMPT = (
    "<|im_start|>user\nHalve 1. Write it as in \\boxed{0.5}.<|im_end|>\n<|im_start|>assistant\n"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("logs"))
    served = cluster.start("serve", environment={"ROLLYARD_TOKEN": TOKEN})
    eventually(lambda: served.request("GET", "/ready").status == 200)
    yield served
    cluster.close()


def documented_urls(server, flag):
    return [
        url.replace("$ROLLYARD_TOKEN", quote(TOKEN, safe="+=")).replace(
            "HOST:8080", server.url.removeprefix("http://")
        )
        for url in re.findall(rf'{flag} "(\S+)"', MANUAL)
    ]


def call_as_slime(url, response, label):
    async def call():
        sample = {
            "prompt": [{"role": "user", "content": "?"}],
            "response": response,
            "label": label,
        }
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            return await (await session.post(url, json=sample)).json()

    return asyncio.run(call())


@pytest.fixture
def executor(server):
    [url] = documented_urls(server, "--reward.remote_url")
    return SingleTurnAgentExecutor(url.split(","))


def test_slimes_call(server):
    bare, keyed = documented_urls(server, "--rm-url")
    assert call_as_slime(bare, "\\boxed{1/2}", "0.5") == 1
    assert call_as_slime(bare, "\\boxed{1/3}", "0.5") == 0
    assert call_as_slime(keyed, "Answer: 7<|im_end|>", "7.0") == {"score": 1}
    assert call_as_slime(keyed, "Answer: 8", "7") == {"score": -1}


def test_only_the_token_in_the_query_shows_in_the_clients_errors(server):
    as_password = documented_urls(server, "--rm-url")[0]
    for url, shows in [(as_password, False), (f"{server.url}/v1/slime/math?token={TOKEN}", True)]:
        with pytest.raises(aiohttp.ClientResponseError) as refusal:
            call_as_slime(url, "\\boxed{1}", None)
        assert refusal.value.status == 422
        assert (TOKEN[:6] in str(refusal.value)) == shows
    assert TOKEN[:6] not in server.log.read_text()


def test_openrlhfs_client_with_several_queries(executor):
    queries = [f"{PROMPT}\\boxed{{{number}}}<|im_end|>" for number in (1, 2)]
    [reply] = asyncio.run(executor._fetch_rewards_via_http(queries, [PROMPT] * 2, ["2", "2"]))
    assert reply["rewards"] == reply["scores"] == reply["extra_logs"]["correct"] == [0, 1]


class CharacterTokenizer:
    def __call__(self, text, **_):
        return {"input_ids": torch.tensor([[*map(ord, text)]])}

    def decode(self, tokens, **_):
        return "".join(map(chr, tokens))


def roll_out(executor, response, label, max_length=1000):
    """One sample from an engine that always gives `response`."""

    async def generate(*_, **__):
        tokens = [*map(ord, f"{response}<|im_end|>")]
        return SimpleNamespace(outputs=[SimpleNamespace(token_ids=tokens, finish_reason="stop")])

    sampling = SimpleNamespace(max_tokens=50, logprobs=None)
    engine = SimpleNamespace(generate=generate)
    return asyncio.run(
        executor.execute(PROMPT, label, sampling, max_length, CharacterTokenizer(), engine)
    )


@pytest.mark.parametrize(
    ("response", "label", "reward", "status"),
    [
        ("\\boxed{1/2}", "0.5", 1, "correct"),
        ("Who knows?", "0.5", 0, "no_answer"),
    ],
)
def test_openrlhfs_rollout_gets_one_number_for_each_value(
    executor, response, label, reward, status
):
    sample = roll_out(executor, response, label)
    assert (sample["reward"], sample["scores"], sample["extra_logs"][status]) == (reward, reward, 1)
    for value in (sample["reward"], sample["scores"], *sample["extra_logs"].values()):
        stored = torch.tensor([value])  # As its trainer stores them.
        assert (stored.shape, stored.dtype) == ((1,), torch.float32)


def test_a_sample_that_cannot_be_scored_gets_a_number_only_when_asked(
    server, executor, monkeypatch
):
    sleep = asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda _: sleep(0))  # OpenRLHF waits between its tries.
    assert roll_out(executor, "\\boxed{1/2}", None)["reward"] is None
    [url] = documented_urls(server, "--reward.remote_url")
    sample = roll_out(SingleTurnAgentExecutor([f"{url}?on_error=lowest"]), "\\boxed{1/2}", None)
    assert (sample["reward"], sample["extra_logs"]["error"]) == (0, 1)


def test_a_prompt_that_openrlhf_cut_is_still_removed(executor):
    max_length = 50 + len(PROMPT[PROMPT.index("as in") :])
    assert roll_out(executor, "Who knows?", "0.5", max_length)["extra_logs"]["no_answer"] == 1
    assert roll_out(executor, "\\boxed{1/2}", "0.5", max_length)["reward"] == 1
