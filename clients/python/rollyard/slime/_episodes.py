"""Episodes as slime's samples."""

import copy
import statistics
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from rollyard._generation import seed_of
from rollyard._trainer_episodes import Played, Task, Tokens, several_sequences

NORMALIZED = ("grpo", "gspo", "cispo", "reinforce_plus_plus_baseline")
SCALED = ("grpo", "gspo", "cispo")


def task_of(args: Any, sample: Any) -> Task:
    """An evaluation's samples have no group, and each is the same problem at every step."""
    metadata = sample.metadata if isinstance(sample.metadata, dict) else {}
    row = {"prompt": sample.prompt, "extra_info": metadata}
    row |= {key: metadata[key] for key in ("tools", "data_source") if metadata.get(key)}
    place = (sample.index, 0) if sample.group_index is None else (sample.group_index,)
    return Task(row, seed_of(args.rollout_seed, *place))


def _set_tokens(sample: Any, tokens: Tokens) -> None:
    sample.tokens = tokens.prompt_ids + tokens.completion_ids
    sample.response_length = len(tokens.completion_ids)
    sample.loss_mask = tokens.mask
    sample.rollout_log_probs = tokens.logprobs


def fill(args: Any, sample: Any, played: Played) -> None:
    """With the last sequence. A reward sees only the last reply, and no tool's output."""
    _set_tokens(sample, played.sequences()[-1])
    sample.response = played.sample["response"]
    sample.rollout_id = sample.index
    sample.status = sample.Status.TRUNCATED if played.is_cut else sample.Status.COMPLETED
    if isinstance(sample.metadata, dict):
        sample.metadata = sample.metadata | {"messages": played.sample["messages"]}
    if played.reward is not None:
        keys = filter(None, (args.reward_key, args.reward_key and args.eval_reward_key))
        sample.reward = dict.fromkeys(keys, played.reward) or played.reward


def _is_normalized(args: Any) -> bool:
    return args.advantage_estimator in NORMALIZED and bool(args.rewards_normalization)


def rows_of(args: Any, sample: Any, played: Played) -> list[Any]:
    """A sample for each sequence. slime weighs those with one rollout_id as one episode."""
    earlier = played.sequences()[:-1]
    if earlier and _is_normalized(args) and not args.custom_reward_post_process_path:
        raise ValueError(
            f"{several_sequences(played)}, and slime would normalise the rewards by row; add "
            "--custom-reward-post-process-path rollyard.slime.normalize_rewards"
        )
    rows = [copy.copy(sample) for _ in earlier]
    for row, tokens in zip(rows, earlier, strict=True):
        _set_tokens(row, tokens)
    return [*rows, sample]


def normalize_rewards(args: Any, samples: Sequence[Any]) -> tuple[list[float], list[float]]:
    """For --custom-reward-post-process-path. slime's own rule, with each episode counted once."""
    rewards = [sample.get_reward_value(args) for sample in samples]
    if not _is_normalized(args):
        return rewards, rewards
    groups: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for sample, reward in zip(samples, rewards, strict=True):
        groups[sample.group_index][sample.index] = float(reward)
    is_scaled = args.advantage_estimator in SCALED and args.grpo_std_normalization
    advantages: dict[int, float] = {}
    for group in groups.values():
        mean = statistics.fmean(group.values())
        scale = statistics.stdev(group.values()) + 1e-6 if is_scaled and len(group) > 1 else 1
        advantages |= {index: (reward - mean) / scale for index, reward in group.items()}
    return rewards, [advantages[sample.index] for sample in samples]
