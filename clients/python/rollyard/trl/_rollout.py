"""For rollout_func. It reads only the trainer's public attributes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

from rollyard._agents import has_episodes, split_launch
from rollyard._errors import RollyardError
from rollyard._generation import generate, seed_of
from rollyard._jobs import StrPath
from rollyard._trainer_episodes import play
from rollyard.trl import _episodes
from rollyard.trl._weights import WeightSync, for_every_rank, has_adapter

Sample = dict[str, Any]
Settings = Mapping[str, Any]
ModelName = str | Callable[[Any], str] | None

# Those of generation_kwargs that a job has a setting for. The others go to the engine as they are.
JOB_SETTINGS = (
    *("max_tokens", "temperature", "top_p", "top_k", "min_p", "stop"),
    *("repetition_penalty", "frequency_penalty", "presence_penalty"),
)
NO_FILTERS = {"top_p": 1, "top_k": 0, "min_p": 0, "structured_outputs": None}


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


def _corrects_by_logprobs(args: Any) -> bool:
    """Whether TRL weighs each token by the ratio of its own probability to the engine's."""
    return bool(args.use_vllm and args.vllm_importance_sampling_correction)


def _biased(cause: str, remedy: str) -> ValueError:
    return ValueError(
        f"{cause} would bias TRL's importance sampling correction. {remedy}, or set "
        "vllm_importance_sampling_correction=False"
    )


def _check_unfiltered(settings: Mapping[str, Any]) -> None:
    """TRL needs the candidates of a filtered token, and takes none from a rollout_func."""
    given = {**settings, **settings["sampling"]}
    for key, neutral in NO_FILTERS.items():
        if given.get(key, neutral) != neutral:
            raise _biased(f"With a rollout_func, {key}={given[key]!r}", "Sample without it")


def _check_logprobs(sample: Mapping[str, Any], temperature: float) -> None:
    if temperature != 1 and sample.get("logprobs_kind") != "processed":
        raise _biased(
            f"Logprobs from before the temperature, as {sample['engine']} gives,",
            'Start vLLM with --logprobs-mode processed_logprobs and pass logprobs_kind="processed"',
        )


def _chat_ids(messages: Sequence[Mapping[str, Any]], trainer: Any) -> list[int]:
    processor = trainer.processing_class
    for message in messages:
        content = message.get("content")
        if isinstance(content, list) and any(part["type"] != "text" for part in content):
            raise ValueError("rollyard.trl.rollout does not support images or other media")
    if hasattr(processor, "tokenizer"):  # A processor's template reads content only in parts.
        from trl import prepare_multimodal_messages

        messages = prepare_multimodal_messages(messages)
    encoded = processor.apply_chat_template(
        conversation=[messages],
        tools=trainer.tools or None,
        chat_template=trainer.chat_template,
        add_generation_prompt=True,
        tokenize=True,
        return_dict=True,
        return_tensors=None,
        **trainer.chat_template_kwargs,
    )
    return list(encoded["input_ids"][0])


def _text_ids(text: str, trainer: Any) -> list[int]:
    tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
    has_start = bool(tokenizer.bos_token) and text.startswith(tokenizer.bos_token)
    return list(tokenizer.encode(text, add_special_tokens=not has_start))


def _prompt_ids(prompts: Sequence[Any], trainer: Any) -> list[list[int]]:
    """As the trainer would encode them."""
    if len(trainer.environment_factories or ()) > 1:
        raise ValueError(
            "rollyard.trl.rollout does not support several environments: TRL does not tell a "
            "rollout_func which tools each prompt has"
        )
    return [(_text_ids if isinstance(p, str) else _chat_ids)(p, trainer) for p in prompts]


class RolloutFunction:
    def __init__(
        self,
        engines: Sequence[str],
        sync_weights: Callable[[Any], object] | None,
        url: str | None,
        model: ModelName,
        weights_directory: StrPath | None,
        settings: Mapping[str, Any],
        on_error: str = "raise",
    ) -> None:
        self.on_error = on_error
        self.engines = [engine.rstrip("/") for engine in engines]
        self.sync_weights = sync_weights
        self.url = url
        self.model = model
        self.settings = dict(settings)
        self.own_sync = WeightSync(self.engines, url, weights_directory, settings)
        self.synced_step: int | None = None
        self.calls = 0

    def _syncs_itself(self, trainer: Any) -> bool:
        return bool(
            self.engines
            and not self.sync_weights
            and _synced_server(trainer.args) not in self.engines
        )

    def _current_engines(self, trainer: Any) -> list[str]:
        """They hold the weights of this step."""
        server = _synced_server(trainer.args)
        engines = self.engines or ([server] if server else [])
        if not engines:
            raise ValueError("rollyard.trl.rollout needs engines, or TRL's vLLM server mode")
        stale = [engine for engine in engines if engine != server]
        sync = self.own_sync if self._syncs_itself(trainer) else self.sync_weights
        if stale and not sync:
            raise ValueError(
                f"TRL sends new weights to its own server and not to {stale[0]}, so training would "
                "be off-policy. Name only that server, or only other engines, or pass sync_weights"
            )
        if sync and self.synced_step != trainer.state.global_step:
            sync(trainer)
            self.synced_step = trainer.state.global_step
        trainer.accelerator.wait_for_everyone()  # One rank may still be sending them.
        return engines

    def _current_model(self, trainer: Any, engines: Sequence[str]) -> str | None:
        """Asked for no model, an engine answers with its base model and not with an adapter."""
        named = self.model(trainer) if callable(self.model) else self.model
        server = _synced_server(trainer.args)
        # From TRL 1.21, a server with --enable-lora gets only the adapter, under a new name a step.
        adapter = getattr(trainer.vllm_generation, "lora_name", None) if server in engines else None
        if adapter and named not in (None, adapter):
            raise ValueError(f"TRL's server has the policy as {adapter}, but model is {named}")
        if has_adapter(trainer) and not (adapter or named) and set(engines) != {server}:
            raise ValueError(
                "rollyard.trl.rollout needs model to train an adapter: the name under which "
                "sync_weights loads it, or the engines' own model if sync_weights merges it"
            )
        return adapter or named

    def _check_samples(
        self, trainer: Any, samples: Iterable[Sample], model: str | None, settings: Settings
    ) -> None:
        args = trainer.args
        for sample in samples:
            engine = sample["engine"]
            if not self._syncs_itself(trainer):
                if model and has_adapter(trainer) and sample["model"] != model:
                    raise ValueError(
                        f"{engine} answered with {sample['model']} and not {model}, so "
                        "training would be off-policy"
                    )
            elif set(sample["weight_versions"]) != {self.synced_step}:
                raise RollyardError(
                    f"{engine} answered with the weights {sample['weight_versions']} in "
                    f"step {self.synced_step}; does another trainer use it?"
                )
            # TRL itself asks its own server how it was started.
            if _corrects_by_logprobs(args) and engine != _synced_server(args):
                _check_logprobs(sample, settings["temperature"])

    def _prepare(self, trainer: Any, settings: dict[str, Any]) -> list[str]:
        """Gives the engines this step's weights, and the settings their model and seed."""
        if _corrects_by_logprobs(trainer.args):
            _check_unfiltered(settings)
        engines = self._current_engines(trainer)
        self.calls += 1
        rank = trainer.accelerator.process_index
        settings["seed"] = seed_of(trainer.args.seed, trainer.state.global_step, self.calls, rank)
        if self._syncs_itself(trainer):  # The manager that loaded an adapter knows its name.
            settings["model"] = self.model(trainer) if callable(self.model) else self.model
        else:
            settings["model"] = self._current_model(trainer, engines)
        return engines

    def _generate(self, prompts: Sequence[Any], trainer: Any) -> dict[str, list[Any]]:
        settings = _sampling_settings(trainer) | self.settings
        prompt_ids = _prompt_ids(prompts, trainer)
        engines = self._prepare(trainer, settings)
        if self._syncs_itself(trainer):
            samples = for_every_rank(
                trainer,
                prompt_ids,
                lambda every: generate(every, engines, self.own_sync.url, **settings),
            )
        else:
            samples = generate(prompt_ids, engines, self.url, **settings)
        self._check_samples(trainer, samples, settings["model"], settings)
        return {
            "prompt_ids": prompt_ids,
            "completion_ids": [sample["token_ids"] for sample in samples],
            "logprobs": [sample["logprobs"] for sample in samples],
        }

    def _play(self, prompts: Sequence[Any], trainer: Any) -> dict[str, list[Any]]:
        """The main process plays every rank's episodes, since a group may span ranks."""
        _episodes.check_trainer(trainer)
        settings = _sampling_settings(trainer)
        settings["max_episode_tokens"] = settings["max_tokens"]
        settings |= self.settings
        if options := trainer.chat_template_kwargs:
            settings["extra"] = {"chat_template_kwargs": options} | settings.get("extra", {})
        engines = self._prepare(trainer, settings)

        def play_all(every: list[Any]) -> list[_episodes.Row]:
            tasks = _episodes.tasks_of(every, trainer, self.calls)
            episodes = play(tasks, engines, self.own_sync.client or self.url, **settings)
            samples = (each.sample for each in episodes if not each.error)
            self._check_samples(trainer, samples, settings["model"], settings)
            return _episodes.rows_of(episodes, trainer, self.on_error)

        rows = for_every_rank(trainer, list(prompts), play_all)
        return {key: [row[key] for row in rows] for key in rows[0]}

    def __call__(self, prompts: Sequence[Any], trainer: Any) -> dict[str, list[Any]]:
        """One completion for each entry: TRL has already repeated the prompts."""
        return (self._play if has_episodes(self.settings) else self._generate)(prompts, trainer)


def rollout(
    engines: Sequence[str] | str = (),
    *,
    sync_weights: Callable[[Any], object] | None = None,
    url: str | None = None,
    model: ModelName = None,
    weights_directory: StrPath | None = None,
    on_error: Literal["raise", "none"] = "raise",
    **settings: Any,
) -> RolloutFunction:
    """A rollout_func. It has vLLM and SGLang engines load each step's weights.

    They are saved under `weights_directory`, by default engine-weights in the trainer's output_dir.
    With `sync_weights`, every rank instead calls sync_weights(trainer) before it samples.
    `model` is the engines' name for the policy, or a function of the trainer that gives it.
    The other keywords are a job's settings, such as retries. Sampling is set in GRPOConfig.
    With `agent`, `tools` or `environment` each completion is an episode. One that cannot be trained
    on raises, or with on_error="none" is masked and gets no reward from this package's functions.
    """
    for key in settings:
        if key in (*JOB_SETTINGS, "sampling", "seed", "n", "scorer"):
            raise ValueError(f"{key} is the trainer's to set, not rollyard.trl.rollout's")
    if sync_weights and weights_directory is not None:
        raise ValueError("with sync_weights nothing is saved, so leave out weights_directory")
    if on_error not in (("raise", "none") if has_episodes(settings) else ("raise",)):
        raise ValueError(f'on_error must be "raise", or for episodes "none", not {on_error!r}')
    split_launch(settings)  # So that a tool is refused now, and not once the model is loaded.
    listed = [engines] if isinstance(engines, str) else engines
    return RolloutFunction(listed, sync_weights, url, model, weights_directory, settings, on_error)
