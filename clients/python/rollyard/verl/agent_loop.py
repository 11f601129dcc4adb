"""An agent loop for verl: an agent, tools or an environment, on verl's own inference servers."""

import functools
import json
import zlib
from collections.abc import Mapping
from typing import Any

from omegaconf import OmegaConf
from verl.experimental.agent_loop.agent_loop import AgentLoopBase, AgentLoopOutput

from rollyard._rows import to_json
from rollyard._trainer_episodes import (
    PlayAll,
    Played,
    Task,
    configured,
    play,
    play_with_others,
    several_sequences,
)
from rollyard.verl import RESPONSE_KEY

SAMPLING_KEYS = ("temperature", "top_p", "top_k", "repetition_penalty")
MOST_IN_FLIGHT = 16384  # verl sets no limit, and an engine may be given no more.


def _check_config(config: Any) -> None:
    rollout, model = config.actor_rollout_ref.rollout, config.actor_rollout_ref.model
    lora = model.get("lora") or {}
    has_adapter = (model.get("lora_rank") or lora.get("rank")) and not lora.get("merge")
    needs = {
        "trainer.use_v1=true, as the older trainer pads every episode to one length": (
            not config.trainer.get("use_v1")
        ),
        "trainer.v1.trainer_mode=sync, as it is not told when the weights change": (
            OmegaConf.select(config, "trainer.v1.trainer_mode") != "sync"
        ),
        "rollout.name=vllm or sglang": rollout.name not in ("vllm", "sglang"),
        "rollout.skip_tokenizer_init=false, as SGLang must render the chat template": (
            rollout.name == "sglang" and rollout.get("skip_tokenizer_init")
        ),
        "model.lora.merge=true, as it would otherwise sample without the adapter": has_adapter,
        "rollout.enable_rollout_routing_replay=false": rollout.get("enable_rollout_routing_replay"),
        "rollout.disaggregation.enabled=false": OmegaConf.select(rollout, "disaggregation.enabled"),
        "rollout.ignore_eos=false": rollout.get("ignore_eos"),
        "no model.custom_chat_template, as the servers render their own": (
            model.get("custom_chat_template")
        ),
    }
    for need, is_unmet in needs.items():
        if is_unmet:
            raise ValueError(f"rollyard's agent loop needs {need}")


def _plain(node: Any) -> Any:
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


class AgentLoop(AgentLoopBase):  # type: ignore[misc]
    """verl makes one for each episode. `episodes` has the keywords of rollyard.rollout."""

    def __init__(
        self,
        *arguments: Any,
        episodes: Any,
        url: str | None = None,
        name: str = "",
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        _check_config(self.config)
        self._name, self._url = name, url
        self._episodes = configured(_plain(episodes), "episodes")

    def _settings(self, sampling: Mapping[str, Any]) -> dict[str, Any]:
        settings = {key: sampling[key] for key in SAMPLING_KEYS if key in sampling}
        settings["top_k"] = max(settings.get("top_k", 0), 0)
        if options := _plain(self.apply_chat_template_kwargs):
            settings["extra"] = {"chat_template_kwargs": options}
        budget = self.rollout_config.response_length
        limits = {"max_tokens": budget, "max_episode_tokens": budget}
        return limits | settings | {"max_in_flight": MOST_IN_FLIGHT} | self._episodes

    async def _prepare(self, sampling: Mapping[str, Any]) -> PlayAll:
        # verl has no public way to its servers. Its balancer knows each by its address.
        addresses = await self.server_manager._load_balancer.get_all_servers.remote()
        engines = [f"http://{address}" for address in addresses]
        settings = self._settings(sampling)
        return functools.partial(play, engines=engines, manager=self._url, **settings)

    async def run(self, sampling_params: dict[str, Any], **columns: Any) -> list[Any]:
        """An output for each sequence. verl leaves out an episode that raises, and logs it."""
        row = {"prompt": list(columns["raw_prompt"])}
        row |= {key: columns[key] for key in ("data_source", "extra_info") if columns.get(key)}
        task = Task(json.loads(to_json(row)), zlib.crc32(str(columns["uid"]).encode()))
        kind = repr((self._name, sampling_params))
        played = await play_with_others(task, kind, lambda: self._prepare(sampling_params))
        if len(played.sequences()) > 1 and self.config.algorithm.adv_estimator != "grpo":
            raise ValueError(
                f"{several_sequences(played)}, and verl computes advantages by episode only with "
                "algorithm.adv_estimator=grpo"
            )
        # In sync mode, a training step samples from the weights of the step before.
        return self._outputs(played, version=int(columns["global_steps"]) - 1)

    def _outputs(self, played: Played, version: int) -> list[Any]:
        fields: dict[str, Any] = {"min_global_steps": version, "max_global_steps": version}
        fields |= {"turn_scores": [], "tool_rewards": [], RESPONSE_KEY: played.sample["response"]}
        if played.reward is not None:
            fields["reward_extra_info"] = {}
        has_logprobs = self.rollout_config.calculate_log_probs
        return [
            AgentLoopOutput(
                prompt_ids=tokens.prompt_ids,
                response_ids=tokens.completion_ids,
                response_mask=tokens.mask,
                response_logprobs=tokens.logprobs if has_logprobs else None,
                reward_score=played.reward,
                num_turns=2 * played.sample["turns"],  # verl counts both sides' turns.
                metrics={},
                extra_fields=dict(fields),
            )
            for tokens in played.sequences()
        ]
