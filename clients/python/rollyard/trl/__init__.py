"""reward_funcs and rollout_func for TRL's GRPOTrainer. Importing them does not need TRL."""

from rollyard.trl._episodes import episode_reward
from rollyard.trl._reward import RewardFunction, reward
from rollyard.trl._rollout import RolloutFunction, rollout

__all__ = ["RewardFunction", "RolloutFunction", "episode_reward", "reward", "rollout"]
