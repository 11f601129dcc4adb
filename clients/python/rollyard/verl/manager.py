"""A manager for verl's reward loop."""

import functools
from typing import Any

from verl.experimental.reward_loop.reward_manager.base import RewardManagerBase
from verl.experimental.reward_loop.reward_manager.dapo import DAPORewardManager
from verl.experimental.reward_loop.reward_manager.naive import NaiveRewardManager

import rollyard.verl
from rollyard._reward import SETTINGS

DAPO_KEYS = ("overlong_buffer_cfg", "max_resp_len")


def _reward_function(reward: Any, loaded: Any) -> Any:
    """`loaded` is the custom function if there is one, and else verl's default."""
    given = reward.get("reward_kwargs") or {}
    ours = {key: given[key] for key in SETTINGS if key in given}
    if (reward.get("custom_reward_function") or {}).get("path"):
        if ours:
            raise ValueError(
                f"reward.reward_kwargs.{next(iter(ours))} does not reach a custom reward function; "
                "put it in reward.custom_reward_function.reward_kwargs"
            )
        return loaded
    for key in given:
        if key not in SETTINGS + DAPO_KEYS:
            known = ", ".join(SETTINGS + DAPO_KEYS)
            raise ValueError(f"reward.reward_kwargs.{key} is unknown; there are {known}")
    return functools.partial(rollyard.verl.compute_score, **ours)


class RewardManager(RewardManagerBase):  # type: ignore[misc]
    """Decoding and the overlong penalty are left to verl's own managers, so they cannot differ."""

    def __init__(self, config: Any, tokenizer: Any, compute_score: Any = None, **rest: Any) -> None:
        function = _reward_function(config.reward, compute_score)
        super().__init__(config, tokenizer, function)
        overlong = (config.reward.get("reward_kwargs") or {}).get("overlong_buffer_cfg")
        kind = DAPORewardManager if overlong and overlong.get("enable") else NaiveRewardManager
        self.inner = kind(config, tokenizer, function, **rest)

    async def run_single(self, data: Any) -> Any:
        return await self.inner.run_single(data)
