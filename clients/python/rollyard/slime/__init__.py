"""slime's custom reward and rollout functions."""

from rollyard.slime._episodes import normalize_rewards
from rollyard.slime._reward import reward
from rollyard.slime._rollout import generate_rollout

__all__ = ["generate_rollout", "normalize_rewards", "reward"]
