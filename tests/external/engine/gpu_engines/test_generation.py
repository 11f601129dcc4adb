"""Samples from real engines, held against transformers and the model's own tokeniser."""

import pytest

from tests.external.engine.reference import TOLERANCE, gap
from tests.external.engine.servers import CONTEXT, MODEL_NAME
from tests.support.cluster import eventually
from tests.support.episodes import lease
from tests.support.rollouts import Job

COUNTING = "1, 2, 3, 4, 5, 6, 7, 8, 9,"
GREETING = "Say hello."


def rows_of(*prompts):
    return [{"prompt": prompt, "ground_truth": "1"} for prompt in prompts]


def chat(text):
    return f"<|im_start|>user\n{text}<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize("streaming", [[], ["--partial"]])
def test_ids_text_and_logprobs_agree(server, rollout, tokenizer, original, streaming):
    prompt = tokenizer.encode(chat("Tell a story.")).ids
    rows = rollout.run(rows_of(prompt), [server], "-n", 4, "--max-tokens", 8, *streaming)
    assert len({row["response"] for row in rows}) > 1
    for row in rows:
        assert (row["prompt_token_ids"], row["model"]) == (prompt, MODEL_NAME)
        assert row["response"] == tokenizer.decode(row["token_ids"])
        assert gap({0: original}, prompt, row) < TOLERANCE


def test_a_seed_gives_the_same_samples(server, rollout, tokenizer):
    def responses(name, seed):
        rollout.output = rollout.output.with_name(name)
        prompts = rows_of(tokenizer.encode("Once").ids)
        rows = rollout.run(prompts, [server], "-n", 2, "--max-tokens", 6, "--seed", seed)
        return [row["response"] for row in rows]

    assert responses("first", 1) == responses("again", 1) != responses("other", 2)


def test_the_kind_of_logprobs_is_true(server, rollout, tokenizer, original):
    prompt = tokenizer.encode(COUNTING).ids
    [row] = rollout.run(rows_of(prompt), [server], "--max-tokens", 4, "--temperature", 0.5)
    is_raw = gap({0: original}, prompt, row) < TOLERANCE
    assert row["logprobs_kind"] == ("raw" if is_raw else "processed")


def test_a_chat_ends_with_the_end_token_in_its_ids_only(engine, rollout, tokenizer):
    [row] = rollout.run(rows_of(GREETING), [engine], "--temperature", 0, "--max-tokens", 64)
    assert tokenizer.decode(row["prompt_token_ids"], False).endswith(chat(GREETING))
    assert row["finish_reason"] == "stop"
    assert tokenizer.decode(row["token_ids"], False) == row["response"] + "<|im_end|>"


def test_other_special_tokens_stay_in_the_response(server, rollout, tokenizer):
    """Some models' thinking marks are such tokens."""
    prompt = tokenizer.encode(chat(GREETING).removesuffix("<|im_start|>assistant\n")).ids
    [row] = rollout.run(rows_of(prompt), [server], "--temperature", 0, "--max-tokens", 2)
    assert row["response"] == "<|im_start|>ass"


def test_a_stop_text(server, rollout, tokenizer):
    flags = ["--temperature", 0, "--max-tokens", 32, "--stop", "12"]
    [row] = rollout.run(rows_of(tokenizer.encode(COUNTING).ids), [server], *flags)
    assert (row["response"], row["finish_reason"]) == (" 10, 11, ", "stop")


def test_a_sample_goes_on_across_a_pause(server, cluster, tokenizer, original):
    manager = cluster.start("serve")
    prompt = tokenizer.encode(COUNTING).ids
    job = Job(manager, rows_of(prompt), [server], temperature=0, max_tokens=64, partial=True)
    eventually(lambda: manager.metric("engine_tokens_total") > 0)
    assert manager.request("POST", "/v1/engines/pause").status == 200
    assert manager.request("POST", "/v1/engines/resume", {"weight_version": 1}).status == 200
    [row] = job.samples()
    assert row["weight_versions"] == [0, 1]
    assert row["response"] == "".join(f" {number}," for number in range(10, 26))
    assert gap({0: original, 1: original}, prompt, row) < TOLERANCE


def test_max_tokens_is_cut_to_what_the_engine_really_has_room_for(server, rollout, tokenizer):
    """The router lists no context, and this SGLang's cache is smaller than the one it lists."""
    prompt = tokenizer.encode(chat(GREETING)).ids
    [row] = rollout.run(rows_of(prompt), [server], "--temperature", 0, "--max-tokens", 2 * CONTEXT)
    assert row["finish_reason"] == "stop"


def test_max_tokens_is_cut_for_chat_too(server, rollout):
    flags = ["--kind", "chat", "--temperature", 0, "--max-tokens", 2 * CONTEXT]
    [row] = rollout.run(rows_of(GREETING), [server], *flags)
    assert row["finish_reason"] == "stop"


def test_a_prompt_beyond_the_context_fails_alone(server, rollout):
    long, short = rollout.run(rows_of([5] * 600, [5]), [server], "--max-tokens", 2, status=1)
    assert "the context overflows" in long["reason"]
    assert short["status"] != "error"


def test_the_router_refuses_text_and_names_the_way_out(router, rollout):
    rollout.run(rows_of(GREETING), [router], "--max-tokens", 2, status=1)
    assert "name the engines behind it" in rollout.messages


def test_the_router_refuses_episodes_likewise(router, cluster):
    job = Job(cluster.start("serve"), rows_of(GREETING), [router], agent=True, max_tokens=2)
    episode = lease(job)
    assert episode.ask(episode.messages).status == 410
    assert "name the engines behind it" in job.await_end("failed")["problem"]


def test_settings_reach_the_chat_template(engine, rollout, tokenizer):
    flags = ["--max-tokens", 1, "--extra", "reasoning_effort=low"]
    flags += ["--extra", 'chat_template_kwargs={"mood": "calm"}']
    [row] = rollout.run(rows_of(GREETING), [engine], *flags)
    assert tokenizer.decode(row["prompt_token_ids"], False).startswith("effort low, mood calm")


def test_a_misspelt_sampling_key_is_not_ignored(engine, rollout):
    rollout.run(rows_of(GREETING), [engine], "--max-tokens", 1, "--sampling", "topk=1", status=1)
    assert "topk" in rollout.messages
