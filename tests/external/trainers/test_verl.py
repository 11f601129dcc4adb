"""verl's own configuration, loader and managers call us, and its own rewards are the reference."""

import asyncio

import numpy as np
import pytest
import rollyard
import torch
from hydra import compose, initialize_config_module
from verl import DataProto
from verl.trainer.ppo.metric_utils import process_validation_metrics
from verl.trainer.ppo.reward import load_reward_manager

from tests.external.trainers.recipes import added_words, recipes
from tests.external.trainers.tiny import ascii_tokenizer

FUNCTION, MANAGER = map(added_words, recipes("verl"))
TOKENIZER = ascii_tokenizer()
WIDTH = 120
OVERLONG = [
    "+reward.reward_kwargs.max_resp_len=40",
    "+reward.reward_kwargs.overlong_buffer_cfg={enable:true,len:30,penalty_factor:0.5,log:true}",
]
TARGETS = {"target": np.array(["Paris", "The City of Light"], dtype=object)}
ROWS = [
    ("openai/gsm8k", "So #### 1,018", "1018"),
    ("openai/gsm8k", "So #### 18.", "18"),
    ("openai/gsm8k", "\\boxed{18}", "18"),
    ("lighteval/MATH", "It is \\boxed{0.5}", "\\frac{1}{2}"),
    ("lighteval/MATH", "It is \\boxed{\\frac{2}{4}}", "\\frac{1}{2}"),
    ("math_dapo", "Let us see what we have here.\nAnswer: 7", "7"),
    ("math_dapo", "Answer: 8", "7"),
    ("aime2024", "Hence \\boxed{7}", "7"),
    ("math_dapo", "No idea", "7"),
    ("searchR1_nq", "<answer> city of light </answer>", TARGETS),
    ("searchR1_nq", "<answer>Rome</answer>", TARGETS),
    ("searchR1_nq", "<answer>Paris</answer>" * 11, TARGETS),
]


def batch_of(source, response, gold, question="Why?"):
    prompt = TOKENIZER.encode(question)
    ids = [*TOKENIZER.encode(response), TOKENIZER.eos_token_id]
    tensors = {
        "prompts": torch.tensor([[ord("9")] * 3 + prompt]),
        "responses": torch.tensor([ids + [ord("9")] * WIDTH]),
        "attention_mask": torch.tensor([[0] * 3 + [1] * len(prompt + ids) + [0] * WIDTH]),
    }
    columns = {
        "data_source": source,
        "reward_model": {"style": "rule", "ground_truth": gold},
        "extra_info": {"index": np.int64(3)},
    }
    arrays = {name: np.array([value], dtype=object) for name, value in columns.items()}
    return DataProto.from_dict(tensors, arrays)


def outputs(overrides, rows=ROWS):
    with initialize_config_module("verl.trainer.config", version_base=None):
        config = compose("ppo_trainer", overrides)

    async def run():
        manager = load_reward_manager(
            config, TOKENIZER, reward_router_address=None, reward_model_tokenizer=None
        )
        return await asyncio.gather(*(manager.run_single(batch_of(*row)) for row in rows))

    return asyncio.run(run())


def rewards(*arguments):
    return [output["reward_score"] for output in outputs(*arguments)]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (FUNCTION, []),
        (MANAGER, []),
        (MANAGER + OVERLONG, ["reward.reward_manager.name=dapo", *OVERLONG]),
    ],
)
def test_rewards_and_logs_are_verls_own(ours, theirs):
    got, expected = outputs(ours), outputs(theirs)
    assert len({float(output["reward_score"]) for output in expected}) >= 4
    for row, one, other in zip(ROWS, got, expected, strict=True):
        assert one["reward_score"] == other["reward_score"], row
        logs = one["reward_extra_info"]
        assert {key: logs[key] for key in other["reward_extra_info"]} == other["reward_extra_info"]
        assert list(logs) == list(got[0]["reward_extra_info"])
        assert "status" in logs


def test_a_service_gives_the_same(cluster, monkeypatch):
    service = cluster.start("serve", environment={"ROLLYARD_TOKEN": "a-long-secret-token"})
    monkeypatch.setenv("ROLLYARD_URL", service.url)
    with pytest.raises(rollyard.ServiceError):
        rewards(FUNCTION)
    monkeypatch.setenv("ROLLYARD_TOKEN", service.token)
    assert rewards(FUNCTION) == rewards([])


@pytest.mark.parametrize(
    ("recipe", "place"),
    [
        (FUNCTION, "+reward.custom_reward_function.reward_kwargs"),
        (MANAGER, "+reward.reward_kwargs"),
    ],
)
def test_arguments_choose_the_scorer(recipe, place):
    rows = [("mine", "\\boxed{\\frac{2}{4}}", "0.5")]
    assert rewards([*recipe, f"{place}.scorer=math"], rows) == [1]
    assert rewards([*recipe, f"{place}.options.routes.mine=math"], rows) == [1]
    with pytest.raises((TypeError, ValueError), match="scorrer"):
        rewards([*recipe, f"{place}.scorrer=math"], rows)


def test_an_unknown_source_raises():
    with pytest.raises(rollyard.ScoringError, match="mine"):
        rewards(FUNCTION, [("mine", "7", "7")])


def test_validation_takes_parts_and_errors():
    weighted = ["scorer=weighted", "on_error=lowest", "options.parts={math:0.75,format:0.25}"]
    rows = [("mine", "\\boxed{7}", "7"), ("mine", "\\boxed{7}", None)]
    got = outputs(MANAGER + [f"+reward.reward_kwargs.{word}" for word in weighted], rows)
    logs = [output["reward_extra_info"] for output in got]
    columns = {key: np.array([log[key] for log in logs]).tolist() for key in logs[0]}
    assert columns["status"][1] == "error"
    metrics = process_validation_metrics(["mine"] * 2, ["prompt"] * 2, columns)["mine"]
    assert metrics["score"]["mean@2"] == 0.375
    assert metrics["part_math"]["mean@1"] == 1


def test_the_manager_keeps_a_custom_function(tmp_path):
    (tmp_path / "mine.py").write_text(
        "def compute_score(solution_str, **_):\n    return len(solution_str)\n"
    )
    custom = [f"reward.custom_reward_function.path={tmp_path}/mine.py"]
    assert rewards(MANAGER + custom) == [len(row[1]) for row in ROWS]
    with pytest.raises(ValueError, match="on_error does not reach a custom reward function"):
        rewards([*MANAGER, *custom, "+reward.reward_kwargs.on_error=lowest"])


@pytest.mark.parametrize(
    "recipe",
    [
        [*MANAGER, "+reward.reward_kwargs.scorer=math"],
        [*MANAGER, *FUNCTION, "+reward.custom_reward_function.reward_kwargs.scorer=math"],
    ],
)
def test_the_manager_gives_the_scorer_the_prompt(recipe):
    rows = [("mine", "\\boxed{7}", "7", question) for question in ("3+4?", "3+4?\n<think>\n")]
    assert rewards(recipe, rows) == [1, 0]
