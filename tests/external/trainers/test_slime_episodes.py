"""slime's own data source, evaluation and conversion to training data, on episodes."""

import ast
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import rollyard.slime
import torch
import yaml

from tests.external.trainers import agents
from tests.external.trainers.recipes import episode_recipes
from tests.external.trainers.test_slime import Arguments, RolloutDataSource, Sample
from tests.fakes.router import serving_router
from tests.support.command import json_lines

from slime.utils.eval_config import EvalDatasetConfig  # isort: skip
from slime.utils.misc import SingletonMeta  # isort: skip

AGENTS = agents.__name__


@pytest.fixture
def engine(engines):
    return engines.start_chat(kind="sglang")


@pytest.fixture
def arguments(tmp_path, engine):
    def of(prompts, episodes, **changes):
        SingletonMeta._instances.clear()
        rows = [{"q": [{"role": "user", "content": each}], "a": "7"} for each in prompts]
        (tmp_path / "rows.jsonl").write_text(json_lines(rows))
        given = {"hf_checkpoint": str(tmp_path), "prompt_data": str(tmp_path / "rows.jsonl")}
        given |= {"rollout_global_dataset": True, "input_key": "q", "label_key": "a"}
        given |= {"rollout_batch_size": 2, "over_sampling_batch_size": 1, "n_samples_per_prompt": 2}
        given |= {"rollout_temperature": 1, "rollout_top_p": 1, "rollout_top_k": -1}
        given |= {"rollout_max_response_len": 200, "sglang_server_concurrency": 4}
        given |= {"sglang_router_ip": "127.0.0.1", "sglang_router_port": router.server_port}
        given |= {"rollout_seed": 1, "rollout_num_engines": 1, "rollout_num_gpus": 1}
        given |= {"advantage_estimator": "grpo", "rewards_normalization": True}
        given |= {"grpo_std_normalization": True, "rm_type": "math"}
        return Arguments(**given | changes, rollyard_episodes=episodes)

    agents.tokenizer_like(engine).save_pretrained(tmp_path)
    with serving_router() as router:
        router.workers = [{"url": engine.url}]
        yield of
    SingletonMeta._instances.clear()


def rollout(args):
    return rollyard.slime.generate_rollout(args, 0, RolloutDataSource(args))


def train_data(args, samples, post_process=None):
    """By the methods of slime's RolloutManager, whose module needs SGLang and a GPU."""
    source = Path(os.environ["SLIME"], "slime/ray/rollout.py").read_text()
    wanted = ("_post_process_rewards", "_convert_samples_to_train_data")
    names = {"torch": torch, "Sample": Sample, "get_source": lambda sample: None}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and node.name in wanted:
            exec(ast.unparse(node), names)
    manager = type("Manager", (Arguments,), {name: names[name] for name in wanted})
    hooks = {"custom_reward_post_process_func": post_process}
    return manager(args=args, **hooks)._convert_samples_to_train_data(samples)


def test_episodes_become_training_data_and_an_error_costs_its_group(arguments, engine, monkeypatch):
    monkeypatch.setitem(sys.modules, "my_tools", SimpleNamespace(search=agents.add))
    episodes = yaml.safe_load(*episode_recipes("slime"))["rollyard_episodes"]
    args = arguments(["2+5", "3+4 [outage]", "1+6 [wrong]"], episodes)
    output = rollout(args)
    assert output.metrics == {"rollout/dynamic_filter/drop_episode_error": 1}
    data = train_data(args, sum(output.samples, []))
    assert data["raw_reward"] == [1, 1, 0, 0]
    for at, tokens in enumerate(data["tokens"]):
        start = len(tokens) - data["response_lengths"][at]
        rest = data["loss_masks"][at], data["rollout_log_probs"][at]
        assert agents.check_row(engine, tokens[:start], tokens[start:], *rest) == 2

    with pytest.raises(rollyard.RollyardError, match="8 groups were lost .* the adder is down"):
        rollout(arguments(["1+1 [outage]"] * 9, episodes, over_sampling_batch_size=8))
    with pytest.raises(ValueError, match="leave out --apply-chat-template"):
        rollout(arguments(["1+1"], episodes, apply_chat_template=True))


def test_an_episode_with_two_sequences_counts_once(arguments):
    prompts, episodes = ["2+5 [twice]", "3+4"], {"agent": f"{AGENTS}:delegating"}
    with pytest.raises(ValueError, match="add --custom-reward-post-process-path rollyard.slime.n"):
        rollout(arguments(prompts, episodes))

    args = arguments(prompts, episodes, custom_reward_post_process_path="given")
    samples = sum(rollout(args).samples, [])
    for sample in samples:
        sample.reward = sample.index**2
    data = train_data(args, samples, rollyard.slime.normalize_rewards)
    assert data["rollout_ids"] == [0, 0, 1, 1, 2, 3]
    assert data["tokens"][0] != data["tokens"][1]
    assert data["rollout_mask_sums"][0] == sum(map(sum, data["loss_masks"][:2]))
    own = train_data(args, [samples[at] for at in (1, 3, 4, 5)])["rewards"]
    assert data["rewards"] == pytest.approx([own[at] for at in data["rollout_ids"]], rel=1e-5)


def test_an_agents_own_reward_is_kept(arguments):
    args = arguments(["2+5", "3+4"], {"agent": f"{AGENTS}:rewarding"}, reward_key="score")
    first, second = ({s.reward["score"] for s in group} for group in rollout(args).samples)
    assert len(first) == len(second) == 1
    assert first != second


def test_slimes_evaluation_plays_episodes_too(arguments):
    args = arguments(["2+5", "1+6 [wrong]"], {"tools": [f"{AGENTS}:add"]})
    sampling = {"temperature": 0.5, "top_p": 1, "top_k": -1, "max_response_len": 200}
    keys = {"input_key": "q", "label_key": "a", "n_samples_per_eval_prompt": 2}
    args.eval_datasets = [EvalDatasetConfig("test", args.prompt_data, **sampling, **keys)]
    result = rollyard.slime.generate_rollout(args, 0, None, evaluation=True).data["test"]
    assert result["rewards"] == [1, 1, 0, 0]
    assert all(0 in sample.loss_mask for sample in result["samples"])
    assert args.custom_generate_function_path is None
