"""What is sent to each kind of engine, and what is made of its answers."""

from collections import Counter

import pytest

from tests.fakes import model
from tests.support.cluster import eventually
from tests.support.command import run
from tests.support.rollouts import Job, check_exactly_once, sums

EXACT = ["vllm", "sglang", "llama.cpp"]


@pytest.mark.parametrize("streaming", [[], ["--partial"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", EXACT)
def test_tokens_and_logprobs_are_the_engines_own(engines, rollout, kind, streaming):
    engine = engines.start(kind=kind)
    rows = rollout.run(sums(6), [engine], "-n", 4, "--max-tokens", 64, *streaming)
    check_exactly_once(rows, sums(6), 4)
    assert {row["finish_reason"] for row in rows} == {"stop", "length"}
    assert {row["logprobs_kind"] for row in rows} == {"processed" if kind == "sglang" else "raw"}
    chat = [{"role": "user", "content": sums(1)[0]["prompt"]}]
    assert rows[0]["prompt_token_ids"] == model.encode_chat(chat)
    assert engine.seen()["tokenized"] == 6


def test_sglang_may_stream_only_what_is_new(engines, rollout):
    engine = engines.start(kind="sglang", is_incremental=True)
    check_exactly_once(rollout.run(sums(4), [engine], "-n", 4, "--partial"), sums(4), 4)


@pytest.mark.parametrize(
    ("settings", "url_end", "route"),
    [
        ({"kind": "chat"}, "", "/v1/chat/completions"),
        ({"kind": "chat", "owner": "local"}, "/v1/", "/v1/chat/completions"),
        ({"kind": "openai"}, "/v1", "/v1/chat/completions"),
        ({"kind": "completions"}, "", "/v1/completions"),
        ({"kind": "openai"}, "/v1/completions", "/v1/completions"),
        ({"kind": "vllm"}, "/v1/chat/completions", "/v1/chat/completions"),
    ],
)
def test_openai_servers_give_text_without_invented_ids(engines, rollout, settings, url_end, route):
    engine = engines.start(**settings)
    rows = rollout.run(sums(3, "[right]"), [engine.url + url_end], "-n", 2)
    assert [row["reward"] for row in rows] == [1] * 6
    assert all("token_ids" not in row and len(row["logprobs"]) == row["tokens"] for row in rows)
    assert rows[0]["logprobs_kind"] == "unknown"
    requests = engine.seen()["requests"]
    assert [request["route"] for request in requests] == [route] * 6
    assert not {"top_k", "min_p", "repetition_penalty"} & set(requests[0]["body"])


@pytest.mark.parametrize("kind", EXACT)
def test_no_sampling_parameter_is_left_to_the_engine(engines, rollout, kind):
    engine = engines.start(kind=kind)
    rollout.run(sums(1), [engine])
    body = engine.seen()["requests"][0]["body"]
    neutral = {
        "temperature": 1,
        "top_p": 1,
        "min_p": 0,
        "frequency_penalty": 0,
        "presence_penalty": 0,
    }
    neutral |= (
        {"top_k": 0, "repeat_penalty": 1}
        if kind == "llama.cpp"
        else {"top_k": -1, "repetition_penalty": 1}
    )
    assert neutral.items() <= body.get("sampling_params", body).items()
    if kind == "llama.cpp":
        assert {"</think>", "[/THINK]", "<|channel|>"} <= set(body["preserved_tokens"])
    else:
        assert body.get("sampling_params", body)["skip_special_tokens"] is False


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_unknown_fields_pass_through_both_ways(engines, rollout, kind):
    engine = engines.start(kind=kind)
    flags = [
        "--sampling",
        "stop_token_ids=[7]",
        "--sampling",
        "tag=a b",
        "--stop",
        "a,b",
        "--top-k=5",
    ]
    rows = rollout.run(sums(1), [engine], *flags, "--extra", "return_routed_experts=true")
    body = engine.seen()["requests"][0]["body"]
    given = {"stop_token_ids": [7], "tag": "a b", "stop": ["a,b"], "top_k": 5}
    assert given.items() <= body.get("sampling_params", body).items()
    assert body["return_routed_experts"] is True
    assert rows[0]["engine_fields"]["routed_experts"] == "AAEC"


@pytest.mark.parametrize("kind", EXACT)
def test_logprobs_can_be_left_out(engines, rollout, kind):
    row = rollout.run(sums(1), [engines.start(kind=kind)], "--logprobs=false")[0]
    assert "logprobs" not in row
    assert row["token_ids"] == model.response_of(row["token_ids"][0], 1)


def test_seeds_are_distinct_and_the_same_on_any_engine(engines, rollout):
    def sample(kind, *flags):
        rollout.output = rollout.output.with_name(rollout.output.name + "+")
        engine = engines.start(kind=kind)
        rows = rollout.run(sums(8), [engine], "-n", 8, *flags)
        assert sorted(row["seed"] for row in rows) == sorted(
            r["seed"] for r in engine.seen()["requests"]
        )
        return {row["seed"]: row["response"] for row in rows}

    first = sample("vllm")
    assert len(first) == 64
    assert sample("sglang") == first
    assert not sample("vllm", "--seed", 1).keys() & first.keys()


def test_prompts_may_be_chats_raw_text_or_token_ids(engines, rollout):
    chat = [{"role": "system", "content": "Mine."}, {"role": "user", "content": "1+1"}]
    forms = ["0+1", chat, list(b"2+1"), chat[1:]]
    prompts = [row | {"prompt": form} for row, form in zip(sums(4), forms, strict=True)]
    engine = engines.start()
    rows = rollout.run(prompts, [engine], "--system", 'Say "hi".')
    system = {"role": "system", "content": 'Say "hi".'}
    assert [row["prompt"] for row in rows] == forms
    assert [row["prompt_token_ids"] for row in rows] == [
        model.encode_chat([system, {"role": "user", "content": "0+1"}]),
        model.encode_chat(chat),
        list(b"2+1"),
        model.encode_chat([system, chat[1]]),
    ]
    rollout.output = rollout.output.with_name("raw")
    assert rollout.run(prompts[:1], [engine], "--raw")[0]["prompt_token_ids"] == list(b"0+1")


@pytest.mark.parametrize("kind", [*EXACT, "chat"])
def test_an_overflow_fails_only_its_own_samples(engines, rollout, kind):
    prompts = sums(1) + sums(1, "x" * 500, 1) + sums(1, "", 2)
    engine = engines.start(kind=kind, context=400)
    rows = rollout.run(prompts, [engine], "-n", 2, "--max-tokens", 100, status=1)
    assert [row["status"] == "error" for row in rows] == [False, False, True, True, False, False]
    assert (rows[2]["reward"], rows[2]["advantage"], rows[2]["finish_reason"]) == (
        None,
        None,
        "error",
    )
    assert "the context overflows" in rows[2]["reason"]
    assert len(engine.seen()["requests"]) == (8 if kind == "chat" else 6)


@pytest.mark.parametrize("flags", [[], ["--partial"]])
def test_a_limit_below_the_listed_one_is_learnt(engines, rollout, flags):
    engine = engines.start(kind="sglang", context=100, listed_context=512)
    rows = rollout.run(sums(3, "[long]"), [engine], "--max-in-flight=1", *flags)
    assert {
        (row["finish_reason"], len(row["prompt_token_ids"]) + row["tokens"]) for row in rows
    } == {("length", 100)}
    assert len(engine.seen()["requests"]) == 4


@pytest.mark.parametrize("kind", ["vllm", "sglang", "openai"])
@pytest.mark.parametrize("most", [90, 1024])
def test_a_chat_gets_what_is_left_of_the_context(engines, rollout, kind, most):
    engine = engines.start(kind=kind, context=100)
    (row,) = rollout.run(sums(1, "[long]"), [engine], "--kind=chat", "--max-tokens", most)
    prompt = model.encode_chat(engine.seen()["requests"][0]["body"]["messages"])
    assert (row["finish_reason"], len(prompt) + row["tokens"]) == ("length", 100)


def test_an_engine_that_ignores_the_temperature_is_refused(engines, rollout):
    engine = engines.start(kind="chat", ignores_temperature=True, lengths=[60])
    rollout.run(sums(40), [engine], "-n", 2, status=1)
    assert "the same sample twice" in rollout.messages
    assert f"{engine.url} ignores the temperature of 1" in rollout.messages


@pytest.mark.parametrize(("ignores", "temperature"), [(True, 0), (False, 1)])
def test_samples_that_may_be_the_same_are_not_refused(engines, rollout, ignores, temperature):
    engine = engines.start(kind="chat", ignores_temperature=ignores, lengths=[60])
    assert len(rollout.run(sums(40), [engine], "-n", 2, "--temperature", temperature)) == 80


@pytest.mark.parametrize(
    ("flags", "key"),
    [
        (["--sampling=min_token=5"], "min_token"),
        (["--extra=priorty=1"], "priorty"),
        (["--sampling=min_tokens=5", "--extra=reasoning_effort=low"], None),
    ],
)
def test_a_key_that_vllm_would_ignore_is_refused(engines, rollout, flags, key):
    api = {"components": {"schemas": {"CompletionRequest": {"properties": {"min_tokens": {}}}}}}
    engine = engines.start(answers={"/openapi.json": (200, api)})
    rollout.run(sums(1), [engine], *flags, status=1 if key else 0)
    assert (f'knows no key "{key}"' in rollout.messages) == bool(key)
    assert len(engine.seen()["requests"]) == (not key)


def test_keys_that_cannot_be_checked_get_a_warning(engines, rollout):
    rollout.run(sums(1), [engines.start()], "--sampling=min_token=5")
    assert "ignores keys that it does not know" in rollout.messages


def test_a_response_gets_what_is_left_of_the_context(engines, rollout):
    row = rollout.run(sums(1, "[long]"), [engines.start(context=100)])[0]
    assert (row["finish_reason"], len(row["prompt_token_ids"]) + row["tokens"]) == ("length", 99)


def test_groups_stay_together_within_each_engines_limit(engines, rollout):
    pool = engines.start_several(4, token_seconds=0.002, lengths=[40])
    rows = rollout.run(sums(16), pool, "-n", 4, "--max-in-flight", 16)
    assert Counter(row["engine"] for row in rows) == {engine.url: 16 for engine in pool}
    assert len({(row["prompt_id"], row["engine"]) for row in rows}) == 16
    assert all(engine.seen()["most_held"] <= 16 for engine in pool)


def test_a_managers_job_waits_for_all_the_engines_that_it_brings(engines, cluster, tmp_path):
    pool = engines.start_several(8, stalls_after=0)
    Job(cluster.start("serve", "--data", tmp_path / "data"), sums(8), pool)
    eventually(lambda: sum(engine.seen()["held"] for engine in pool) == 8)
    assert [engine.seen()["held"] for engine in pool] == [1] * 8


def test_a_large_group_is_spread(engines, rollout):
    pool = engines.start_several(4)
    shares = Counter(row["engine"] for row in rollout.run(sums(1), pool, "-n", 128))
    assert len(shares) == 4
    assert max(shares.values()) <= 48


def test_thousands_of_requests_are_in_flight(engines, cluster):
    pool = engines.start_several(4, stalls_after=0, lengths=[6])
    manager = cluster.start("serve")
    for engine in pool:
        manager.request("POST", "/v1/engines", {"url": engine.url, "max_in_flight": 512})
    job = Job(manager, sums(33), n=64)
    eventually(lambda: all(engine.seen()["held"] == 512 for engine in pool))
    for engine in pool:
        engine.set(stalls_after=None)
    check_exactly_once(job.samples(), sums(33), 64)


def test_engines_come_and_go_while_a_job_runs(engines, cluster):
    first, second = engines.start(stalls_after=0), engines.start(kind="sglang")
    manager = cluster.start("serve")
    job = Job(manager, sums(5), n=4)
    eventually(lambda: "the pool is empty" in (job.status()["held_back"] or ""))
    assert run("engines", "add", first.url, "--url", manager.url).returncode == 0
    eventually(lambda: first.seen()["held"] == 20)
    manager.request("POST", "/v1/engines", {"url": second.url})
    listed = run("engines", "remove", first.url + "/v1", "--url", manager.url).stdout.decode()
    assert first.url not in listed
    check_exactly_once(job.samples(), sums(5), 4)
    eventually(lambda: first.seen().get("cancelled") == 20)
    shown = manager.request("GET", "/v1/engines").json["engines"]
    assert [(one["kind"], one["state"], one["samples"]) for one in shown] == [("sglang", "up", 20)]
    assert manager.metric("engine_samples_total") == 20


def test_a_key_reaches_the_engine_and_nothing_else(engines, cluster, tmp_path):
    key = "sk-not-for-logs"
    engine = engines.start(key=key, fault="500", fault_prompt="1+1")
    manager = cluster.start("serve", "--data", tmp_path / "data", "--log-level=debug")
    replies = [
        manager.request("POST", "/v1/engines", body).body
        for body in (
            f'{{"url": "{engine.url}", "api_key": {key}}}'.encode(),
            {"url": f"http://user:{key}@127.0.0.1:{engine.port}"},
            {"url": f"{engine.url}?key={key}"},
            {"url": engine.url, "api_key": key},
        )
    ]
    rows = Job(manager, sums(2), retries=0).samples()
    assert [row["status"] == "error" for row in rows] == [False, True]
    assert "Bearer ***" in rows[1]["reason"]
    replies += [manager.request("GET", path).body for path in ("/v1/engines", "/metrics")]
    manager.stop()
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(key.encode() in text for text in replies + files)


@pytest.mark.parametrize(
    ("settings", "flags", "cause"),
    [
        ({"key": "right"}, [], "it answered 401"),
        ({}, ["--model", "other"], "`other` does not exist"),
    ],
)
def test_a_wrong_key_or_model_stops_the_job_and_spoils_nothing(
    engines, rollout, settings, flags, cause
):
    engine = engines.start(**settings)
    assert not rollout.run(
        sums(3), [engine], *flags, status=1, environment={"ROLLYARD_ENGINE_KEY": "sk-1"}
    )
    assert cause in rollout.messages
    engine.set(key="sk-1", model=flags[-1] if flags else "sim")
    check_exactly_once(
        rollout.run(None, [engine], *flags, environment={"ROLLYARD_ENGINE_KEY": "sk-1"}),
        sums(3),
        1,
    )


def test_partial_samples_on_a_chat_server_get_one_warning(engines, rollout):
    rows = rollout.run(sums(3, "[right]"), [engines.start(kind="chat")], "--partial")
    assert [row["reward"] for row in rows] == [1] * 3
    assert rollout.messages.count("its partial samples start again") == 1


def test_a_prompt_that_a_chat_server_cannot_take_fails_alone(engines, rollout):
    prompts = [sums(1)[0] | {"prompt": list(b"0+1")}, *sums(3, first=1)]
    rows = rollout.run(prompts, [engines.start(kind="chat")], status=1)
    assert [row["status"] == "error" for row in rows] == [True, False, False, False]
    assert rows[0]["reason"].endswith("it has no route /v1/completions (404)")


def test_a_command_does_not_change_an_engine_that_works_for_others(engines, cluster, rollout):
    engine = engines.start(key="sk-1")
    flags = ["--url", cluster.start("serve").url]
    rollout.run(sums(1), [engine], *flags, status=1)
    assert "ROLLYARD_ENGINE_KEY" in rollout.messages
    for key in ("sk-1", "sk-2"):
        check_exactly_once(
            rollout.run(None, [engine], *flags, environment={"ROLLYARD_ENGINE_KEY": key}),
            sums(1),
            1,
        )
        rollout.output = rollout.output.with_name(key)
    assert "keeps the key and settings" in rollout.messages


@pytest.mark.parametrize("kind", ["vllm", "sglang", "llama.cpp", "chat"])
def test_no_seed_is_sent_or_claimed_if_none_is_wanted(engines, rollout, kind):
    engine = engines.start(kind=kind)
    rows = rollout.run(sums(2), [engine], "--no-seed")
    assert "seed':" not in str([request["body"] for request in engine.seen()["requests"]])
    assert [("seed" in row, row["finish_reason"]) for row in rows] == [(False, "stop")] * 2
