"""Episodes as a rollout_func's output, and as its reward functions see them."""

from collections.abc import Sequence
from typing import Any

from rollyard._errors import RollyardError, ScoringError
from rollyard._generation import seed_of
from rollyard._http import logger
from rollyard._trainer_episodes import Played, Task, Tokens, several_sequences

# TRL gives reward functions each other key of a rollout_func's output as a column.
COLUMN = "rollyard_episodes"
SHOWN_KEYS = ("response", "tool_calls", "messages", "turns", "limit")

Row = dict[str, Any]


def check_trainer(trainer: Any) -> None:
    if trainer.tools or trainer.environment_factories:
        raise ValueError(
            "with its own tools or environment_factory, TRL would ignore the episodes' env_mask; "
            "give the tools to rollyard.trl.rollout alone"
        )


def tasks_of(prompts: Sequence[Any], trainer: Any, call: int) -> list[Task]:
    """Of every rank's prompts, in which TRL has each group's side by side."""
    size = trainer.num_generations if trainer.model.training else trainer.num_generations_eval
    step = trainer.args.seed, trainer.state.global_step, call
    return [Task({"prompt": each}, seed_of(*step, at // size)) for at, each in enumerate(prompts)]


def _problem(played: Played) -> str | None:
    if not played.error and len(played.sequences()) > 1:
        return f"{several_sequences(played)}, and TRL takes one row for each"
    return played.error


def rows_of(episodes: Sequence[Played], trainer: Any, on_error: str) -> list[Row]:
    problems = list(map(_problem, episodes))
    if found := [problem for problem in problems if problem]:
        message = f"{len(found)} of {len(episodes)} episodes cannot be trained on: {found[0]}"
        if on_error == "raise":
            raise RollyardError(f'{message}; on_error="none" would leave them out')
        logger.warning("%s", message)
    end = getattr(trainer.processing_class, "tokenizer", trainer.processing_class).eos_token_id
    masked = Tokens([end], [end], [0], [0.0])

    def row_of(played: Played, problem: str | None) -> Row:
        tokens = masked if problem else played.sequences()[0]
        shown = {key: played.sample.get(key) for key in SHOWN_KEYS}
        return {
            "prompt_ids": tokens.prompt_ids,
            "completion_ids": tokens.completion_ids,
            "logprobs": tokens.logprobs,
            "env_mask": tokens.mask,
            COLUMN: shown | {"reward": None if problem else played.reward, "error": problem},
        }

    return list(map(row_of, episodes, problems))


def episode_reward(**columns: Any) -> list[float | None]:
    """One of reward_funcs: the reward that the agent returned, or the environment's."""
    if (episodes := columns.get(COLUMN)) is None:
        raise ValueError("episode_reward needs rollyard.trl.rollout with an agent or environment")
    if any(each["reward"] is None and not each["error"] for each in episodes):
        raise ScoringError("an episode's agent returned no reward; see rollyard.trl.reward")
    return [each["reward"] for each in episodes]
