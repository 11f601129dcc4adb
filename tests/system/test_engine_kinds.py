"""An engine that gives token ids is never taken for one that does not."""

import pytest

from tests.support.cluster import eventually
from tests.support.rollouts import Job, check_exactly_once, sums

ROUTER = {"/workers": (200, {"workers": []}), "/tokenize": (404, ""), "/detokenize": (404, "")}


def shown(manager):
    return manager.request("GET", "/v1/engines").json["engines"][0]


@pytest.mark.parametrize("answer", [(500, {}), (429, {}), (200, {"data": []})])
def test_an_engine_that_is_starting_is_waited_for(engines, rollout, answer):
    engine = engines.start(answers={"/v1/models": answer})
    process = rollout.start(sums(2), [engine])
    eventually(lambda: engine.seen().get("/v1/models", 0) > 5 or process.poll() is not None)
    engine.set(answers={})
    rollout.finish(process)
    check_exactly_once(rollout.rows(), sums(2), 1)


def test_an_engine_is_recognised_once_its_proxy_passes_requests_on(engines, cluster):
    engine = engines.start(answers={"/v1/models": (404, {})})
    manager = cluster.start("serve", "--engines", engine.url)
    eventually(lambda: shown(manager)["kind"] == "chat")
    engine.set(answers={})
    eventually(lambda: shown(manager)["kind"] == "vllm")


@pytest.mark.parametrize("route", ["/tokenize", "/v1/completions"])
def test_a_missing_route_stops_the_job(engines, rollout, route):
    engine = engines.start(answers={route: (404, {})})
    assert not rollout.run(sums(2), [engine], status=1)
    assert f"it has no route {route} (404), which the kind vllm needs" in rollout.messages
    engine.set(answers={})
    check_exactly_once(rollout.run(None, [engine]), sums(2), 1)


@pytest.mark.parametrize("listing", [(404, {}), (200, {"data": [{"id": "sim", "owned_by": "x"}]})])
def test_an_engine_keeps_its_kind_through_a_restart(engines, cluster, listing):
    engine = engines.start()
    manager = cluster.start("serve", "--engines", engine.url)
    eventually(lambda: shown(manager)["kind"] == "vllm")
    engine.set(answers={"/v1/models": listing, "/tokenize": (502, {})})
    job = Job(manager, sums(8), retries=100)
    eventually(lambda: engine.seen().get("/v1/models"))
    engine.set(answers={})
    check_exactly_once(job.samples(), sums(8), 1)


def test_sglangs_router_takes_token_ids_and_refuses_text(engines, rollout):
    router = engines.start(kind="sglang", owner="local", answers=ROUTER)
    prompts = [sums(1)[0] | {"prompt": list(b"0+1")}]
    check_exactly_once(rollout.run(prompts, [router]), prompts, 1)
    rollout.output = rollout.output.with_name("text")
    assert not rollout.run(sums(1), [router], status=1)
    assert "If it is a router or a proxy, name the engines behind it" in rollout.messages


@pytest.mark.parametrize(("flags", "warnings"), [([], 1), (["--kind=chat"], 0)])
def test_another_server_is_used_as_chat_with_a_warning(engines, rollout, flags, warnings):
    rollout.run(sums(2), [engines.start(kind="openai")], *flags)
    assert rollout.messages.count("its samples have no token ids") == warnings
