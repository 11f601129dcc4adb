"""Episodes in a training run: kills, weight updates, groups, steps, exports and storage."""

import collections
import json
import random
import statistics

import pytest

from tests.fakes.chat_model import call
from tests.fakes.template import THINKING
from tests.support.cluster import eventually
from tests.support.episodes import ADD, RETRY, result, trained_texts, try_lease, user, versions_of
from tests.support.gateway import EACH_KIND, in_order
from tests.support.rollouts import sums

WITH_WEIGHTS = pytest.mark.parametrize("kind", ["vllm", "sglang"])
CALL = call("add", a=0, b=1)


def play_out(gateway, count):
    episodes = [gateway.lease() for _ in range(count)]
    for episode in episodes:
        episode.play()
        episode.finish()
    return episodes


def describe(samples):
    versions = {version for sample in samples for version in sample["weight_versions"]}
    return sorted({sample["prompt_id"] for sample in samples}), sorted(versions)


@EACH_KIND
def test_an_episode_goes_on_after_each_kill(start_gateway, kind):
    replies = [f"<think>\nHm.\n</think>\n\n{text}" for text in (CALL, CALL, "\\boxed{1}")]
    gateway = start_gateway(in_order(*replies), THINKING, kind)
    episode = gateway.lease()
    for _ in replies:
        gateway.kill_manager()
        message = episode.turn(tools=[ADD])
        gateway.kill_manager()
        assert episode.chat(episode.messages[:-1], RETRY, tools=[ADD]) == message
        episode.messages += [result(each, "1") for each in message.get("tool_calls") or ()]
    assert try_lease(gateway.job) is None
    episode.finish()
    gateway.kill_manager()
    (sample,) = gateway.samples()
    assert trained_texts(sample, gateway.engine) == [[reply + "<|im_end|>" for reply in replies]]
    assert (sample["reward"], sample["attempt"]) == (1, episode.lease["attempt"])
    assert len(sample["messages"]) == len(episode.messages)


def test_a_turn_that_a_kill_interrupts_is_made_again(start_gateway):
    gateway = start_gateway()
    episode = gateway.lease()
    episode.turn()
    gateway.engine.set(stalls_after=0)
    sent = episode.send([*episode.messages, user("Sure?")])
    eventually(lambda: gateway.engine.seen()["held"])
    gateway.kill_manager()
    sent.close()
    gateway.engine.set(stalls_after=None)
    episode.turn(user("Sure?"), headers=RETRY)
    episode.finish(reward=0.5)
    gateway.kill_manager()
    (sample,) = gateway.samples()
    assert (sample["turns"], len(sample["sequences"]), sample["reward"]) == (2, 1, 0.5)


def test_after_a_kill_retries_get_the_latest_sibling(start_gateway):
    gateway = start_gateway(in_order("Heads.", "Tails."))
    episode = gateway.lease()
    episode.chat(episode.messages)
    latest = episode.chat(episode.messages)
    gateway.kill_manager()
    assert [episode.chat(episode.messages, RETRY) for _ in range(2)] == [latest] * 2


def test_a_restart_counts_no_turn_of_a_lost_attempt(start_gateway):
    gateway = start_gateway()
    lost = gateway.lease()
    lost.turn(user("Lost."))
    lost.finish(error="killed", retry=True)
    episode = gateway.lease()
    episode.turn()
    gateway.kill_manager()
    assert lost.ask(lost.messages[:1]).status == 410
    assert gateway.finish(episode)["turns"] == 1


@EACH_KIND
def test_a_request_waits_through_a_pause(start_gateway, kind):
    gateway = start_gateway(kind=kind)
    episode = gateway.lease()
    episode.turn()
    gateway.order("pause")
    sent = episode.send([*episode.messages, user("Sure?")])
    gateway.engine.set(version=1)
    gateway.order("resume", weight_version=1)
    episode.receive(sent)
    (sequence,) = gateway.finish(episode)["sequences"]
    assert sequence["weight_versions"] == [0, 1]


@WITH_WEIGHTS
@pytest.mark.parametrize("partial", [True, False])
def test_an_update_within_a_turn_labels_each_token(start_gateway, kind, partial):
    text = "x" * 30 + "é日本" * 9 + CALL
    stalled = {"stalls_after": 32, "caches_prefixes": True}
    gateway = start_gateway(lambda _: text, kind=kind, engine=stalled, partial=partial)
    episode = gateway.lease()
    sent = episode.send(episode.messages, tools=[ADD])
    eventually(lambda: gateway.engine.seen()["stalled"])
    gateway.load_weights(1)
    gateway.engine.set(stalls_after=None)
    message = episode.receive(sent)
    assert (message["content"], len(message["tool_calls"])) == (text.removesuffix(CALL), 1)
    gateway.kill_manager()
    sample = gateway.finish(episode)
    assert trained_texts(sample, gateway.engine) == [[text + "<|im_end|>"]]
    assert versions_of(sample)[32:] == [1] * (sample["tokens"] - 32)
    assert partial or sample["weight_versions"] == [1]


def test_an_episode_that_has_grown_too_stale_is_made_again(start_gateway):
    gateway = start_gateway(groups=1, max_staleness=1, retries=0)
    stale = gateway.lease()
    stale.turn()
    gateway.load_weights(1)
    stale.turn(user("Still?"))
    gateway.load_weights(2)
    assert stale.ask([*stale.messages, user("And now?")]).status == 410
    play_out(gateway, 1)
    assert describe(gateway.step(0)) == (["p0"], [2])


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_rollback_voids_finished_and_open_episodes(start_gateway, is_killed):
    gateway = start_gateway(prompts=sums(9), groups=1, n=2, steps=0)
    for step in range(2):
        gateway.load_weights(step)
        gateway.job.request("POST", "/steps", {"steps": step + 1})
        play_out(gateway, 2)
        assert describe(gateway.step(step)) == ([f"p{step}"], [step])
    gateway.job.request("POST", "/steps", {"steps": 3})
    void = gateway.lease()
    void.turn()
    if is_killed:
        gateway.kill_manager()
    gateway.load_weights(0)
    for step in (1, 2):
        gateway.job.request("POST", "/steps", {"steps": step + 1})
        assert void.ask([*void.messages, user("On.")]).status == 410
        play_out(gateway, 2)
        assert describe(gateway.step(step)) == ([f"p{step}"], [0])


def test_an_episode_stays_on_its_engine_while_that_is_up(start_gateway):
    gateway = start_gateway(pool=3, prompts=sums(12))
    episodes = [gateway.lease() for _ in range(12)]
    model, draw = gateway.engine.model, random.Random(1)

    def engines_used():
        """In a round of turns, by prompt."""
        first = len(model.log)
        draw.shuffle(episodes)
        for each, sent in [(each, each.send([*each.messages, user("On.")])) for each in episodes]:
            each.messages += [user("On."), each.receive(sent)]
        return {
            model.tokenizer.decode(entry.prompt).split("?")[0]: entry.engine
            for entry in model.log[first:]
        }

    eventually(lambda: gateway.job.manager.metric("engine_up") == 3)
    homes = engines_used()
    assert len(set(homes.values())) > 1
    assert engines_used() == engines_used() == homes
    gone = collections.Counter(homes.values()).most_common(1)[0][0]
    gateway.pool[gone].close()
    moved = engines_used()
    assert all((moved[name] == home) == (home != gone) for name, home in homes.items())
    assert engines_used() == moved
    for episode in episodes:
        episode.finish()
    assert {len(sample["sequences"]) for sample in gateway.samples()} == {1}


def test_a_long_failure_weighs_no_more_than_a_short_one(start_gateway):
    gateway = start_gateway(n=3)
    rewards = [0, 0, 1]
    for episode in [gateway.lease() for _ in rewards]:
        number = episode.lease["sample"]
        for part in range(5 if number == 0 else 1):
            episode.chat([user(f"Part {part}.")])
        episode.finish(reward=rewards[number])
    samples = gateway.samples()
    assert [len(sample["sequences"]) for sample in samples] == [5, 1, 1]
    expected = [(reward - 1 / 3) / (statistics.stdev(rewards) + 1e-6) for reward in rewards]
    assert [sample["advantage"] for sample in samples] == pytest.approx(expected)
    summary = gateway.job.request("GET", "/summary").json
    assert summary["mean_reward"] == pytest.approx(1 / 3)
    assert summary["tokens"]["total"] == sum(sample["tokens"] for sample in samples)


def test_groups_with_equal_rewards_are_replaced(start_gateway):
    gateway = start_gateway(prompts=sums(5), n=2, groups=1, drop_equal=True)
    for rewards in ([1, 1], [0, 0], [0, 1]):
        for episode, reward in zip([gateway.lease(), gateway.lease()], rewards, strict=True):
            episode.turn()
            episode.finish(reward=reward)
    assert describe(gateway.step(0))[0] == ["p2"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_slow_episode_holds_up_no_step_and_goes_on_in_the_next(start_gateway, is_killed):
    gateway = start_gateway(prompts=sums(9), groups=1, over_sample=2)
    slow = gateway.lease()
    slow.turn()
    (quick,) = play_out(gateway, 1)
    assert describe(gateway.step(0)) == ([quick.lease["prompt_id"]], [0])
    gateway.job.await_end()
    if is_killed:
        gateway.kill_manager()
    sent = slow.send([*slow.messages, user("Sure?")])
    gateway.load_weights(1)
    gateway.job.request("POST", "/steps", {"steps": 2})
    slow.receive(sent)
    slow.finish()
    (sample,) = gateway.step(1)
    assert describe([sample]) == ([slow.lease["prompt_id"]], [0, 1])
    assert len(sample["sequences"]) == 1


def test_without_partial_the_surplus_episodes_end_with_their_step(start_gateway):
    gateway = start_gateway(prompts=sums(9), groups=1, over_sample=2, partial=False, steps=2)
    slow = gateway.lease()
    slow.turn()
    play_out(gateway, 1)
    gateway.step(0)
    assert slow.ask([*slow.messages, user("Sure?")]).status == 410
    assert gateway.job.request("POST", "/renew", {"episodes": [slow.id]}).json["ended"] == [slow.id]


def test_the_sft_export_has_the_whole_conversations_that_were_right(start_gateway):
    gateway = start_gateway(prompts=sums(1) + sums(1, "[wrong]", 1), system="Add.")
    episodes = {each.lease["prompt_id"]: each for each in play_out(gateway, 2)}
    right, _ = gateway.samples()
    (example,) = gateway.job.lines("/sft")
    assert example == {"messages": right["messages"], "tools": [ADD]}
    assert gateway.rendering(example["messages"]) == gateway.rendering(episodes["p0"].messages)


def test_hundreds_of_requests_wait_for_the_engine_at_once(start_gateway):
    gateway = start_gateway(n=50, engine={"stalls_after": 0, "keeps_bodies": False})
    episodes = [gateway.lease() for _ in range(50)]
    sent = [(each, each.send([user(f"{part}+1")])) for each in episodes for part in range(8)]
    eventually(lambda: gateway.engine.seen()["held"] >= 64)
    assert gateway.job.manager.health()["status"] == "ok"
    gateway.engine.set(stalls_after=None)
    for number, (episode, connection) in enumerate(sent):
        assert episode.receive(connection)["content"] == f"The sum is \\boxed{{{number % 8 + 1}}}."
    for episode in episodes:
        episode.finish()
    assert [sample["turns"] for sample in gateway.samples()] == [8] * 50


def test_what_is_stored_and_rendered_grows_with_the_length_and_not_its_square(start_gateway):
    gateway = start_gateway(lambda _: CALL, max_turns=37)
    episode = gateway.lease()
    draw, stored, rendered = random.Random(1), [], []
    episode.turn(tools=[ADD])
    for _ in range(3):
        before = gateway.bytes_stored()
        gateway.engine.state.templated.clear()
        for _ in range(12):
            output = draw.randbytes(1000).hex()
            episode.turn(result(episode.messages[-1]["tool_calls"][0], output), tools=[ADD])
        stored.append(gateway.bytes_stored() - before)
        rendered.append(len(json.dumps(gateway.engine.state.templated)))

    # With the square, the last third would take five times as much as the first.
    assert 0 < stored[2] < 2 * stored[0]
    assert 0 < rendered[2] < 2 * rendered[0]
    sample = gateway.finish(episode)
    assert len(json.dumps(sample)) < 20 * len(sample["sequences"][0]["token_ids"])


def test_after_a_kill_only_the_latest_sibling_is_given_again(start_gateway):
    gateway = start_gateway(in_order("One.", "Two.", "Three."))
    episode = gateway.lease()
    for _ in range(2):
        episode.chat(episode.messages)
    gateway.kill_manager()
    assert [episode.chat(episode.messages)["content"] for _ in range(2)] == ["Two.", "Three."]
