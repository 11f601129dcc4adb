"""Trinity-RFT's own configuration class and registry find our reward."""

import pickle

import pytest
import rollyard
import yaml
from trinity.common.config import TasksetConfig
from trinity.common.rewards import REWARD_FUNCTIONS, RewardFn

from tests.external.trainers.recipes import recipes


def reward_of(**changes):
    (recipe,) = recipes("Trinity-RFT")
    taskset = TasksetConfig(**yaml.safe_load(recipe)["buffer"]["explorer_input"]["taskset"])
    kind = REWARD_FUNCTIONS.get(taskset.default_reward_fn_type)
    assert issubclass(kind, RewardFn)
    return pickle.loads(pickle.dumps(kind(**taskset.reward_fn_args | changes)))


def test_the_recipe():
    reward = reward_of()
    assert reward(response="\\boxed{0.5}", truth="1/2") == {"rollyard_math": 1}
    assert reward(response="\\boxed{5}", truth="1/2", with_think=False) == {"rollyard_math": 0}
    with pytest.raises(rollyard.ScoringError):
        reward(response="\\boxed{5}", truth=None)


def test_the_values_add_up_to_a_weighted_reward():
    reward = reward_of(scorer="weighted", options={"parts": {"math": 0.75, "format": 0.25}})
    assert sum(reward(response="\\boxed{7}", truth="7").values()) == 0.75


def test_the_scorer_sees_a_prompt_that_the_workflow_gives():
    got = reward_of()(response="\\boxed{7}", truth="7", prompt="3+4?\n<think>\n")
    assert got == {"rollyard_math": 0}
