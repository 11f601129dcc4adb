"""verl's own worker runs our agent loop. Ray and the transfer queue are left out."""

import asyncio
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
from hydra import compose, initialize_config_module
from omegaconf import OmegaConf
from verl.experimental.agent_loop import agent_loop
from verl.trainer.ppo.reward import load_reward_manager
from verl.trainer.ppo.v1 import agent_loop_tq
from verl.workers.rollout.llm_server import LLMServerClient
from verl.workers.rollout.router import GlobalRequestLoadBalancer

from tests.external.trainers import agents
from tests.external.trainers.recipes import added_words, episode_recipes
from tests.fakes.chat_model import call_then_answer, tool_results

LOOPS, COMMAND = episode_recipes("verl")
REWARD = [
    "reward.custom_reward_function.path=pkg://rollyard.verl",
    "+reward.custom_reward_function.reward_kwargs.scorer=math",
]


def remote(function):
    """A stand-in for the method of an actor's handle."""

    async def call(*arguments):
        result = function(*arguments)
        return await result if asyncio.iscoroutine(result) else result

    return SimpleNamespace(remote=call)


@pytest.fixture
def engine(engines):
    def policy(prompt):
        is_silent = tool_results(prompt) and "[silent]" in prompt
        return "See above." if is_silent else call_then_answer(prompt)

    return engines.start_chat(policy=policy)


@pytest.fixture
def run(engine, monkeypatch):
    """Gives what the worker put in the queue: rows by key, and the last status of each prompt."""
    monkeypatch.setitem(sys.modules, "my_tools", SimpleNamespace(search=agents.add))
    monkeypatch.setattr(agent_loop_tq, "list_of_dict_to_tensordict", list)
    queue = mock.AsyncMock()
    monkeypatch.setattr(agent_loop_tq, "tq", queue)

    async def work(prompts, config):
        tokenizer = agents.tokenizer_like(engine)
        balancer = GlobalRequestLoadBalancer({engine.url.removeprefix("http://"): None})
        handle = SimpleNamespace(get_all_servers=remote(balancer.get_all_servers))
        manager = load_reward_manager(config, tokenizer)
        worker = object.__new__(agent_loop_tq.AgentLoopWorkerTQ.__ray_actor_class__)
        vars(worker).update(
            config=config,
            llm_client=LLMServerClient(config, handle),
            reward_loop_worker_handles=[SimpleNamespace(compute_score=remote(manager.run_single))],
            tokenizer=tokenizer,
            tools=[],
            mm_processor_kwargs={},
            **dict.fromkeys(["processor", "hf_model_type", "dataset_cls", "distillation_enabled"]),
        )
        sampling = {"temperature": 0.7, "top_p": 1, "top_k": -1, "logprobs": True}
        trajectory = {"step": 3, "sample_index": 0, "rollout_n": 0, "validate": False}
        calls = [
            worker._run_prompt(columns_of(config, *each), sampling, trajectory)
            for each in enumerate(prompts)
        ]
        await asyncio.gather(*calls)

    def play(prompts, *overrides, episodes=None):
        own = ["actor_rollout_ref.rollout." + each for each in ("name=vllm", "n=2")]
        own.append("actor_rollout_ref.rollout.calculate_log_probs=true")
        with initialize_config_module("verl.trainer.config", version_base=None):
            config = compose("ppo_trainer", [*added_words(COMMAND), *REWARD, *own, *overrides])
        [loop] = OmegaConf.create(LOOPS)
        loop.episodes = episodes or loop.episodes
        monkeypatch.setitem(agent_loop._agent_loop_registry, loop.name, loop)
        queue.reset_mock()
        asyncio.run(work(prompts, config))
        rows = {
            key: field | {"tag": tag}
            for put in queue.async_kv_batch_put.call_args_list
            for key, field, tag in zip(
                *map(put.kwargs.get, ("keys", "fields", "tags")), strict=True
            )
        }
        puts = (put.kwargs for put in queue.async_kv_put.call_args_list)
        return dict(sorted(rows.items())), {put["key"]: put["tag"]["status"] for put in puts}

    return play


def columns_of(config, number, prompt):
    return {
        "uid": f"p{number}",
        "agent_name": config.actor_rollout_ref.rollout.agent.default_agent_loop,
        "raw_prompt": [{"role": "user", "content": prompt}],
        "data_source": "sums",
        "reward_model": {"ground_truth": "7"},
        "extra_info": {"index": number},
        "global_steps": 3,
    }


def rewards_of(rows):
    return [row["rm_scores"].sum().item() for row in rows.values()]


def test_episodes_reach_the_queue_and_errors_do_not(run, engine):
    rows, statuses = run(["2+5", "3+4 [silent]", "1+6 [outage]"])
    assert statuses == {"p0": "finished", "p1": "finished", "p2": "failure"}
    assert list(rows) == ["p0_0_0", "p0_1_0", "p1_0_0", "p1_1_0"]
    assert rewards_of(rows) == [1, 1, 0, 0]
    for row in rows.values():
        keys = "prompts", "responses", "loss_mask", "rollout_log_probs"
        assert agents.check_row(engine, *(row[key].tolist() for key in keys)) == 2
        assert (row["tag"]["min_global_steps"], row["tag"]["max_global_steps"]) == (2, 2)
    assert {request["body"]["temperature"] for request in engine.seen()["requests"]} == {0.7}


def test_an_episode_has_an_output_for_each_sequence(run, caplog):
    episodes = {"agent": f"{agents.__name__}:delegating"}
    rows, _ = run(["2+5 [twice]"], "algorithm.adv_estimator=grpo", episodes=episodes)
    assert list(rows) == ["p0_0_0", "p0_0_1", "p0_1_0", "p0_1_1"]
    assert rewards_of(rows) == [1] * 4
    assert run(["2+5 [twice]"], "algorithm.adv_estimator=rloo", episodes=episodes)[0] == {}
    assert "by episode only with algorithm.adv_estimator=grpo" in caplog.text


def test_an_agents_own_reward_is_kept(run):
    rows, _ = run(["2+5", "3+4"], episodes={"agent": f"{agents.__name__}:rewarding"})
    first, second, third, fourth = rewards_of(rows)
    assert first == second != third == fourth


@pytest.mark.parametrize(
    ("override", "need"),
    [
        ("trainer.use_v1=false", "trainer.use_v1=true"),
        ("trainer.v1.trainer_mode=colocate_async", "trainer.v1.trainer_mode=sync"),
        ("actor_rollout_ref.rollout.name=sglang", "rollout.skip_tokenizer_init=false"),
        ("actor_rollout_ref.model.lora_rank=8", "model.lora.merge=true"),
    ],
)
def test_what_would_make_a_false_row_is_refused(run, caplog, override, need):
    assert run(["2+5"], override) == ({}, {"p0": "failure"})
    assert f"needs {need}" in caplog.text
