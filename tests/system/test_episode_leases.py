"""An episode from its lease to its sample: attempts, limits, rewards, and what its key opens."""

import re

import pytest

from tests.fakes.chat_model import call
from tests.support.cluster import Endpoint, eventually
from tests.support.episodes import ADD, lease, result, try_lease, user
from tests.support.gateway import EACH_KIND
from tests.support.rollouts import Job, sums
from tests.system.test_openapi import OPERATIONS

DIED = {"error": "exit status 1", "retry": True}


def test_a_lease_has_the_row_without_its_gold(start_gateway):
    row = {"id": "a", "prompt": "Hi.", "ground_truth": "secret", "extra_info": {"level": 2}}
    gateway = start_gateway(prompts=[row | {"data_source": "talk", "tools": [ADD]}], system="Be.")
    episode = gateway.lease()
    assert episode.lease == {
        "id": episode.id,
        "base_url": f"{gateway.job.manager.url}/v1/episodes/{episode.id}",
        "api_key": episode.key,
        "prompt_id": "a",
        "sample": 0,
        "group": 0,
        "attempt": episode.lease["attempt"],
        "prompt": "Hi.",
        "messages": [{"role": "system", "content": "Be."}, user("Hi.")],
        "extra_info": {"level": 2},
        "data_source": "talk",
        "tools": [ADD],
        "model": "policy",
    }
    assert try_lease(gateway.job) is None


def test_each_way_to_finish(start_gateway):
    bodies = [{}, {"response": "\\boxed{7}"}, {"reward": 0.25}, {"error": "the shop is shut"}]
    gateway = start_gateway(n=4)
    for episode in [gateway.lease() for _ in bodies]:
        episode.play()
        for wrong in ({"reward": "high"}, {"score": 1}, {"reward": 1, "error": "both"}):
            assert episode.try_finish(**wrong).status in (400, 422)
        episode.finish(**bodies[episode.lease["sample"]])
        assert episode.try_finish(reward=9).status == 410
        assert episode.ask(episode.messages[:1]).status == 410
    rows = gateway.job.samples()
    gateway.checked(rows[:3])
    assert [row["reward"] for row in rows] == [1, 0, 0.25, None]
    assert rows[1]["response"] == "\\boxed{7}"
    assert (rows[3]["status"], rows[3]["advantage"]) == ("error", None)
    assert "the shop is shut" in rows[3]["reason"]
    assert try_lease(gateway.job, "wait=10") is None


def test_a_row_without_a_gold_is_scored_only_by_a_reward(start_gateway):
    gateway = start_gateway(prompts=[{"prompt": "Play."}], n=2)
    for episode in (gateway.lease(), gateway.lease()):
        episode.turn()
        episode.finish(**[{"reward": -2}, {}][episode.lease["sample"]])
    assert [row["reward"] for row in gateway.job.samples()] == [-2, None]


@pytest.mark.parametrize("loss", ["died", "hung", "not renewed", "engine failed"])
def test_a_lost_agent_costs_one_attempt_and_no_reward(start_gateway, loss):
    gateway = start_gateway(retries=1, **{"agent_timeout": 2} if loss == "hung" else {})
    lost = gateway.lease("wait=1&ttl=1" if loss == "not renewed" else "wait=1")
    lost.ask([user("Lost: 5+5")])
    if loss == "engine failed":
        gateway.engine.set(fault="500", fault_prompt="Fail.")
        assert lost.ask([user("Fail.")]).status == 502
    if loss in ("died", "engine failed"):
        lost.finish(**DIED if loss == "died" else {"reward": 0})

    again = gateway.lease()
    again.play()
    assert again.lease["attempt"] == lost.lease["attempt"] + 1
    assert (again.id != lost.id, again.key != lost.key) == (True, True)
    assert (lost.ask([user("Back.")]).status, lost.try_finish(reward=0).status) == (410, 410)
    renewed = gateway.job.request("POST", "/renew", {"episodes": [lost.id, again.id]})
    assert renewed.json == {"ended": [lost.id]}
    sample = gateway.finish(again)
    assert (sample["reward"], sample["turns"], sample["attempt"]) == (1, 2, again.lease["attempt"])


def test_an_agent_that_never_asked_the_model_earns_nothing(start_gateway):
    gateway = start_gateway()
    gateway.lease().finish(reward=1)
    (row,) = gateway.job.samples()
    assert (row["status"], row["reward"], "base URL" in row["reason"]) == ("error", None, True)


def test_a_sample_whose_attempts_are_all_lost_is_an_error(start_gateway):
    gateway = start_gateway(retries=2)
    for _ in range(3):
        episode = gateway.lease()
        episode.turn()
        episode.finish(**DIED)
        gateway.kill_manager()
    (row,) = gateway.job.samples()
    assert (row["status"], row["reward"], row["advantage"]) == ("error", None, None)
    assert DIED["error"] in row["reason"]


def test_an_agent_that_waits_for_the_engine_is_not_silent(start_gateway):
    gateway = start_gateway(n=2, agent_timeout=2, engine={"stalls_after": 0})
    waiting = gateway.lease()
    sent = waiting.send(waiting.messages)
    silent = gateway.lease()
    assert gateway.lease().lease["sample"] == silent.lease["sample"]
    gateway.engine.set(stalls_after=None)
    assert waiting.receive(sent)["content"] == "The sum is \\boxed{1}."


def test_an_engines_passing_fault_is_not_the_agents_concern(start_gateway):
    gateway = start_gateway()
    episode = gateway.lease()
    for fault in ("503", "cut", "abort", "garbage"):
        gateway.engine.set(fault=fault, fault_count=1)
        assert episode.turn(user("Again."))["content"] == "The sum is \\boxed{1}."
    sample = gateway.finish(episode)
    assert (sample["turns"], len(sample["sequences"])) == (4, 1)


@EACH_KIND
@pytest.mark.parametrize(
    ("limit", "code", "settings"),
    [
        ("max_turns", "max_turns_exceeded", {"max_turns": 3}),
        ("max_episode_tokens", "max_tokens_exceeded", {"max_episode_tokens": 700}),
        ("context", "context_length_exceeded", {"engine": {"context": 700}}),
    ],
)
def test_running_out_is_scored_and_says_so(start_gateway, kind, limit, code, settings):
    gateway = start_gateway(lambda _: "x" * 60 + call("add", a=0, b=1), kind=kind, **settings)
    episode = gateway.lease()
    while (reply := episode.ask(episode.messages, tools=[ADD])).status == 200:
        message = reply.json["choices"][0]["message"]
        results = [result(each, "1") for each in message.get("tool_calls") or ()]
        episode.messages += [message, *(results or [user("Go on.")])]
    assert (reply.status, reply.json["error"]["code"]) == (400, code)
    gateway.kill_manager()
    sample = gateway.finish(episode, **DIED)  # As an agent does that expects no such answer.
    assert (sample["limit"], sample["finish_reason"], sample["reward"]) == (limit, "length", 0)
    (sequence,) = sample["sequences"]
    if limit == "max_turns":
        assert sample["turns"] == 3
    else:
        assert 600 < (len(sequence["token_ids"]) if limit == "context" else sample["tokens"]) <= 700


def test_a_result_that_overflows_the_context_leaves_no_mask_longer_than_the_ids(start_gateway):
    gateway = start_gateway(engine={"context": 600})
    episode = gateway.lease()
    (made,) = episode.turn(tools=[ADD])["tool_calls"]
    assert episode.ask([*episode.messages, result(made, "x" * 600)], tools=[ADD]).status == 400
    (sequence,) = gateway.finish(episode)["sequences"]
    (entry,) = gateway.engine.model.log
    assert sequence["token_ids"] == entry.prompt + entry.sampled
    assert sequence["loss_mask"] == [0] * len(entry.prompt) + [1] * len(entry.sampled)


def test_turns_at_once_do_not_pass_the_limit(start_gateway):
    gateway = start_gateway(max_turns=3)
    episode = gateway.lease()
    sent = [episode.send([user(f"Part {number}.")]) for number in range(6)]
    assert sorted(connection.getresponse().status for connection in sent) == [200] * 3 + [400] * 3
    assert gateway.finish(episode)["turns"] == 3


def test_turns_at_once_do_not_pass_the_episodes_tokens(start_gateway):
    gateway = start_gateway(lambda _: "x" * 80, max_episode_tokens=100, engine={"stalls_after": 0})
    episode = gateway.lease()
    sent = [episode.send([user(f"Part {number}.")]) for number in range(4)]
    eventually(lambda: gateway.engine.seen()["held"])
    gateway.engine.set(stalls_after=None)
    assert sorted(connection.getresponse().status for connection in sent) == [200, 200, 400, 400]
    assert gateway.finish(episode)["tokens"] == 100


def test_a_first_prompt_that_is_too_long_is_not_the_policys_doing(start_gateway):
    gateway = start_gateway(engine={"context": 100}, retries=0)
    episode = gateway.lease()
    assert episode.ask([user("x" * 200)]).json["error"]["code"] == "context_length_exceeded"
    episode.finish()
    assert [(row["status"], row["reward"]) for row in gateway.job.samples()] == [("error", None)]


def test_cancelling_a_job_answers_its_agents_and_frees_the_engine(start_gateway):
    gateway = start_gateway(engine={"stalls_after": 0})
    episode = gateway.lease()
    sent = episode.send(episode.messages)
    eventually(lambda: gateway.engine.seen()["held"])
    gateway.job.request("POST", "/cancel")
    assert sent.getresponse().status in (410, 503)
    eventually(lambda: not gateway.engine.seen()["held"])
    assert episode.ask(episode.messages).status == 410
    gateway.engine.set(stalls_after=None)
    gateway.job.request("POST", "/resume")
    again = gateway.lease()
    again.play()
    assert gateway.finish(again)["reward"] == 1


def test_an_engine_without_token_ids_is_refused(start_gateway, engines):
    manager = start_gateway().job.manager
    job = Job(manager, sums(1), [engines.start(kind="chat")], agent=True)
    reply = lease(job).ask([user("Hi.")])
    assert (reply.status, "takes token ids" in reply.message) == (400, True)


def test_a_key_opens_nothing_but_its_episode(start_gateway, cluster):
    cluster.environment["ROLLYARD_TOKEN"] = "operator"
    gateway = start_gateway(n=2)
    mine, other = gateway.lease(), gateway.lease()
    url = gateway.job.manager.url
    body = {"model": "m", "max_tokens": 9, "messages": mine.messages}

    def opened(episode, headers):
        paths = {
            (method, re.sub(r"\{\w+}", episode.id if "/episodes/" in path else "run", path))
            for method, path, _ in OPERATIONS
        }
        return {
            path.removeprefix(f"/v1/episodes/{episode.id}")
            for method, path in paths
            for sent in [body if method == "POST" else None]
            if Endpoint(url).request(method, path, sent, headers).status not in (401, 404)
        }

    public = opened(mine, {})
    for headers in ({"Authorization": f"Bearer {mine.key}"}, {"x-api-key": mine.key}):
        assert opened(other, headers) == public
        own = opened(mine, headers) - public
        assert {"/chat/completions", "/v1/messages", "/models"} <= own
        assert all(re.search(r"/(chat/completions|messages|models)", path) for path in own)
    for key in (mine.key[:-1], mine.key + "0", mine.id, other.key):
        assert opened(mine, {"Authorization": f"Bearer {key}"}) == public
    assert not [path for path in public if path.startswith(("/v1/rollouts", "/chat", "/finish"))]
    logged = gateway.job.manager.log.read_text() + str(gateway.job.status())
    assert mine.key not in logged


def test_a_key_does_not_outlive_its_job(start_gateway):
    gateway = start_gateway()
    old = gateway.lease()
    gateway.job.request("POST", "/cancel")
    assert gateway.job.request("DELETE").status in (200, 204)
    assert gateway.job.manager.request("POST", "/v1/rollouts", gateway.job.body).status == 200
    new = gateway.lease()
    assert old.ask(old.messages).status in (401, 410)
    new.key = old.key
    assert new.ask(new.messages).status == 401
