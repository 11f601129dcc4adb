"""A real GRPOTrainer trains a tiny model on episodes from a simulated engine."""

import itertools

import pytest
import rollyard.trl
from datasets import Dataset
from trl import GRPOTrainer

from tests.external.trainers import agents
from tests.external.trainers.recipes import episode_recipes
from tests.external.trainers.test_trl import BATCH, STEPS, config_of, logged, saved_model
from tests.fakes.chat_model import call_then_answer, tool_results


@pytest.fixture
def engine(engines):
    """Every other final reply has no answer, although the tool's output before it has."""
    turns = itertools.count()

    def policy(prompt):
        is_silent = tool_results(prompt) and next(turns) % 2
        return "See above." if is_silent else call_then_answer(prompt)

    return engines.start_chat(policy=policy)


@pytest.fixture
def batches(monkeypatch):
    made, generate = [], GRPOTrainer._generate_and_score_completions

    def record(trainer, inputs):
        made.append(generate(trainer, inputs))
        return made[-1]

    monkeypatch.setattr(GRPOTrainer, "_generate_and_score_completions", record)
    return made


@pytest.fixture
def names(tmp_path, engine):
    return {
        "model": saved_model(tmp_path, agents.tokenizer_like(engine)),
        "config": config_of(tmp_path, max_completion_length=200),
        "dataset": dataset_of("1+5", "2+5"),
        "urls": [engine.url],
        "search": agents.add,
    }


def dataset_of(*prompts):
    return Dataset.from_list(
        [
            {"prompt": [{"role": "user", "content": each}], "solution": str(int(each[0]) + 5)}
            for each in prompts
        ]
    )


def train(names, reward, trainers=None, **keywords):
    rollout = rollyard.trl.rollout(names["urls"], **keywords)
    trainer = GRPOTrainer(
        names["model"],
        reward,
        args=names["config"],
        train_dataset=names["dataset"],
        rollout_func=rollout,
        **trainers or {},
    )
    trainer.train()
    return trainer


def test_it_trains_on_the_models_own_tokens(names, engine, batches):
    exec(*episode_recipes("TRL"), names)
    assert logged(names["trainer"], "rewards/rollyard_math/mean") == [0.5] * STEPS
    assert engine.seen()["steps"].count("load") == len(batches) == STEPS
    assert any(logged(names["trainer"], "grad_norm"))
    for batch, row in itertools.product(batches, range(BATCH)):
        is_real = batch["completion_mask"][row].bool()
        prompt = batch["prompt_ids"][row][batch["prompt_mask"][row].bool()].tolist()
        keys = "completion_ids", "tool_mask", "sampling_per_token_logps"
        assert (
            agents.check_row(engine, prompt, *(batch[k][row][is_real].tolist() for k in keys)) == 2
        )


def test_an_agents_reward_and_the_trainers_groups(names):
    seen = []

    def spy(rollyard_episodes, **_):
        seen.extend(each["reward"] for each in rollyard_episodes)
        return [0] * len(rollyard_episodes)

    trainer = train(names, [rollyard.trl.episode_reward, spy], agent=agents.rewarding)
    assert [len(list(run)) for _, run in itertools.groupby(seen)] == [4] * 2 * STEPS
    means = logged(trainer, "rewards/episode_reward/mean")
    assert sum(means) * BATCH == pytest.approx(sum(seen))


@pytest.mark.parametrize(
    ("mark", "keywords", "message"),
    [
        ("[outage]", {"tools": [agents.add]}, "the adder is down"),
        ("[twice]", {"agent": agents.delegating}, "has 2 sequences"),
    ],
)
def test_an_episode_that_is_no_row_raises_or_is_masked(names, batches, mark, keywords, message):
    names["dataset"] = dataset_of("1+5", f"2+5 {mark}")
    with pytest.raises(rollyard.RollyardError, match=f"4 of 8 episodes .*{message}"):
        train(names, rollyard.trl.reward(), **keywords)
    train(names, rollyard.trl.reward(), on_error="none", **keywords)
    assert len(batches) == STEPS
    for batch in batches:
        is_masked = (batch["tool_mask"] * batch["completion_mask"]).sum(dim=1) == 0
        assert is_masked.sum() == 4
        assert not batch["advantages"][is_masked].any()
