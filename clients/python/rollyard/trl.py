"""reward_funcs and rollout_func for TRL's GRPOTrainer. They do not need TRL."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rollyard._generation import generate, seed_of
from rollyard._reward import Grader
from rollyard._rows import Rewards

__all__ = ["reward", "rollout"]

GOLD_COLUMNS = ("solution", "ground_truth", "answer", "reward_model")
TRAINER_KEYWORDS = ("completion_ids", "trainer_state", "log_extra", "log_metric", "environments")

# Those of generation_kwargs that a job has a setting for. The others go to the engine as they are.
JOB_SETTINGS = (
    *("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop"),
    *("repetition_penalty", "frequency_penalty", "presence_penalty"),
)


def _text_of(completion: Any) -> str:
    """Of a conversation, what the model said last. A tool's output must earn nothing."""
    if isinstance(completion, str):
        return completion
    said = [turn for turn in completion if turn.get("role", "assistant") == "assistant"]
    content = (said[-1].get("content") if said else None) or ""
    if isinstance(content, str):
        return content
    return "".join(block["text"] for block in content if block.get("type") == "text")


class RewardFunction:
    def __init__(self, grader: Grader, gold_column: str | None, name: str) -> None:
        self.grader = grader
        self.gold_column = gold_column
        self.__name__ = name  # TRL logs it as rewards/NAME/mean.

    def _golds(self, columns: Mapping[str, Any], count: int) -> list[Any]:
        wanted = (self.gold_column,) if self.gold_column else GOLD_COLUMNS
        found = [name for name in wanted if name in columns]
        if self.grader.scorer == "format" and not self.gold_column:
            return ["unused"] * count
        if not found:
            present = ", ".join(name for name in columns if name not in TRAINER_KEYWORDS)
            raise ValueError(
                f"the data set has no column {' or '.join(wanted)}; "
                f"set gold_column to one of its own: {present or 'it has none'}"
            )
        if len(found) > 1:
            raise ValueError(f"the gold may be in {' or '.join(found)}; set gold_column to one")
        return [
            gold.get("ground_truth", gold) if isinstance(gold, Mapping) else gold
            for gold in columns[found[0]]
        ]

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **columns: Any
    ) -> list[float | None]:
        results = self.grader.score(
            [_text_of(completion) for completion in completions],
            self._golds(columns, len(completions)),
            data_sources=columns.get("data_source"),
            prompts=prompts if self.grader.reads_prompts else None,
            extra_infos=columns.get("extra_info"),
        )
        if self.grader.extras and (log_extra := columns.get("log_extra")):
            chosen = [self.grader.chosen_extras(result) for result in results]
            for key in self.grader.extras:
                log_extra(f"{self.__name__}/{key}", [extras[key] for extras in chosen])
        return [result.reward for result in results]


def reward(
    scorer: str | None = None,
    gold_column: str | None = None,
    *,
    options: Mapping[str, Any] | None = None,
    on_error: str | None = None,
    url: str | None = None,
    allow_code: bool | None = None,
    rewards: Rewards = None,
    extras: Sequence[str] | str | None = None,
    name: str | None = None,
) -> RewardFunction:
    """One of reward_funcs. The scorer is by default ROLLYARD_SCORER, or else math."""
    grader = Grader.configured(scorer, options, on_error, url, allow_code, rewards, extras)
    return RewardFunction(grader, gold_column, name or f"rollyard_{grader.scorer}")


def _synced_server(args: Any) -> str | None:
    """The one engine that TRL itself sends new weights to."""
    if not args.use_vllm or args.vllm_mode != "server":
        return None
    url = args.vllm_server_base_url or f"http://{args.vllm_server_host}:{args.vllm_server_port}"
    return str(url).rstrip("/")


def _sampling_settings(trainer: Any) -> dict[str, Any]:
    args = trainer.args
    if getattr(args, "vllm_structured_outputs_regex", None):
        raise ValueError("rollyard.trl.rollout does not support vllm_structured_outputs_regex")
    given = {
        "max_tokens": args.max_completion_length,
        "temperature": args.temperature,
        "top_p": args.top_p,
        "top_k": args.top_k,
        "min_p": args.min_p,
        "repetition_penalty": args.repetition_penalty,
        "stop_token_ids": getattr(trainer, "eos_token_ids", None),
    } | dict(args.generation_kwargs or {})
    if given["max_tokens"] is None:
        raise ValueError("rollyard.trl.rollout needs max_completion_length")
    given["top_k"] = max(given["top_k"] or 0, 0)
    given = {key: value for key, value in given.items() if value is not None}
    settings = {key: given.pop(key) for key in JOB_SETTINGS if key in given}
    return settings | {"sampling": given}


class RolloutFunction:
    def __init__(
        self,
        engines: Sequence[str],
        sync_weights: Callable[[Any], object] | None,
        url: str | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.engines = [engine.rstrip("/") for engine in engines]
        self.sync_weights = sync_weights
        self.url = url
        self.settings = dict(settings)
        self.synced_step: int | None = None
        self.calls = 0

    def _current_engines(self, trainer: Any) -> list[str]:
        """They hold the weights of this step."""
        server = _synced_server(trainer.args)
        engines = self.engines or ([server] if server else [])
        if not engines:
            raise ValueError("rollyard.trl.rollout needs engines, or TRL's vLLM server mode")
        stale = [engine for engine in engines if engine != server]
        if stale and not self.sync_weights:
            raise ValueError(
                f"nothing sends new weights to {stale[0]}, so training would be off-policy. Use "
                'the server of use_vllm=True, vllm_mode="server", or pass sync_weights'
            )
        if self.sync_weights and self.synced_step != trainer.state.global_step:
            self.sync_weights(trainer)
            self.synced_step = trainer.state.global_step
        trainer.accelerator.wait_for_everyone()  # One rank may still be sending them.
        return engines

    def __call__(self, prompts: Sequence[Any], trainer: Any) -> dict[str, list[Any]]:
        """One completion for each entry: TRL has already repeated the prompts."""
        engines = self._current_engines(trainer)
        # The trainer's own method, so that templates and tools come out as they would without us.
        prompt_ids, images, _ = trainer._tokenize_prompts(prompts)
        if images:
            raise ValueError("rollyard.trl.rollout does not support images")
        self.calls += 1
        rank = trainer.accelerator.process_index
        seed = seed_of(trainer.args.seed, trainer.state.global_step, self.calls, rank)
        settings = _sampling_settings(trainer) | self.settings
        samples = generate(prompt_ids, engines, self.url, seed=seed, **settings)
        return {
            "prompt_ids": prompt_ids,
            "completion_ids": [sample["token_ids"] for sample in samples],
            "logprobs": [sample["logprobs"] for sample in samples],
        }


def rollout(
    engines: Sequence[str] | str = (),
    *,
    sync_weights: Callable[[Any], object] | None = None,
    url: str | None = None,
    **settings: Any,
) -> RolloutFunction:
    """A rollout_func. Every rank calls sync_weights(trainer) before it samples from new weights.

    The other keywords are a job's settings, such as retries. Sampling is set in GRPOConfig.
    """
    for key in settings:
        if key in (*JOB_SETTINGS, "sampling", "seed", "n", "scorer"):
            raise ValueError(f"{key} is the trainer's to set, not rollyard.trl.rollout's")
    listed = [engines] if isinstance(engines, str) else engines
    return RolloutFunction(listed, sync_weights, url, settings)
