"""For --rollout-function-path."""

import asyncio
import copy
import functools
import importlib
import importlib.util
import itertools
import json
import urllib.request
from typing import Any

from rollyard._errors import RollyardError
from rollyard._generation import generate, seed_of
from rollyard._http import logger
from rollyard._trainer_episodes import PlayAll, Played, configured, play, play_with_others
from rollyard.slime import _episodes
from rollyard.slime._reward import check_keys

Group = list[Any]

UNSUPPORTED = ("partial_rollout", "custom_generate_function_path", "use_rollout_routing_replay")
SAMPLING_SETTINGS = ("temperature", "top_p", "top_k", "repetition_penalty", "stop")
ROUTER_SECONDS = 60
MOST_IN_FLIGHT = 16384  # An engine may be given no more.
FEWEST_LOST = 8  # So many groups with errors stop a rollout, or a whole batch if that is more.


def _slime(module: str) -> Any:
    """Imported late, so that the reward function works without slime."""
    return importlib.import_module(f"slime.{module}")


def _refusal(what: str) -> ValueError:
    return ValueError(
        f"rollyard.slime.generate_rollout does not support {what}. "
        "Keep slime's own rollout function; rollyard.slime.reward works with it."
    )


def _has_episodes(args: Any) -> bool:
    return getattr(args, "rollyard_episodes", None) is not None


def _check_arguments(args: Any) -> None:
    if _has_episodes(args) and args.apply_chat_template:
        raise ValueError(
            "an episode's prompt is rendered with its tools, so leave out --apply-chat-template"
        )
    for name in UNSUPPORTED:
        if getattr(args, name, None):
            raise _refusal("--" + name.replace("_", "-"))
    replays_top_p = hasattr(_slime("utils.types").Sample, "rollout_top_p_token_ids")
    if replays_top_p and args.rollout_top_p != 1:
        raise _refusal("--rollout-top-p below 1, for which slime needs each token's candidates")


def _check_sample(args: Any, sample: Any) -> None:
    if any((getattr(sample, "multimodal_inputs", None) or {}).values()):
        raise _refusal(f"images or other media (sample {sample.index})")
    if getattr(sample, "generate_function_path", None):
        raise _refusal(f"a custom generate function (sample {sample.index})")
    if sample.response_length:
        raise _refusal(f"continuing a response (sample {sample.index})")
    if not (sample.tokens or isinstance(sample.prompt, str) or _has_episodes(args)):
        raise _refusal(f"messages without --apply-chat-template (sample {sample.index})")


def _engines(args: Any) -> list[str]:
    """Asked anew for each rollout, since slime replaces engines that fail."""
    url = f"http://{args.sglang_router_ip}:{args.sglang_router_port}/workers"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=ROUTER_SECONDS) as reply:
            workers = json.load(reply)["workers"]
    except (OSError, ValueError, KeyError) as error:
        raise RollyardError(f"cannot list slime's engines at {url}: {error}") from error
    if not workers:
        raise RollyardError(f"slime's router lists no engines at {url}")
    if any(worker.get("worker_type") in ("prefill", "decode") for worker in workers):
        raise _refusal("separate prefill and decode engines")
    # A router lists each data-parallel rank as URL@RANK.
    return list(dict.fromkeys(worker["url"].partition("@")[0] for worker in workers))


def _engine_settings(args: Any) -> dict[str, Any]:
    return {
        "max_in_flight": min(args.sglang_server_concurrency, MOST_IN_FLIGHT),
        "api_key": getattr(args, "sglang_api_key", None),
    }


def _settings(args: Any) -> dict[str, Any]:
    sampling = {
        "skip_special_tokens": args.rollout_skip_special_tokens,
        "no_stop_trim": True,
        "spaces_between_special_tokens": False,
    }
    if args.rollout_stop_token_ids:
        sampling["stop_token_ids"] = list(args.rollout_stop_token_ids)
    return {
        "max_tokens": args.rollout_max_response_len,
        "temperature": args.rollout_temperature,
        "top_p": args.rollout_top_p,
        "top_k": max(args.rollout_top_k, 0),
        "sampling": sampling,
        **_engine_settings(args),
        # With any extra field, rows keep what else the engine said, such as its weight version.
        "extra": {"return_routed_experts": False},
    } | ({"stop": list(args.rollout_stop)} if args.rollout_stop else {})


def _fill(args: Any, samples: list[Any], seed: int) -> None:
    for sample in samples:
        _check_sample(args, sample)
    tokenizer = _slime("rollout.sglang_rollout").GenerateState(args).tokenizer
    prompts = [
        sample.tokens or tokenizer.encode(sample.prompt, add_special_tokens=False)
        for sample in samples
    ]
    url = getattr(args, "rollyard_url", None)
    rows = generate(prompts, _engines(args), url, seed=seed, **_settings(args))
    for sample, prompt, row in zip(samples, prompts, rows, strict=True):
        sample.tokens = [*prompt, *row["token_ids"]]
        sample.response = row["response"]
        sample.response_length = len(row["token_ids"])
        sample.loss_mask = [1] * sample.response_length
        sample.rollout_log_probs = row["logprobs"]
        meta_info = row.get("engine_fields", {}) | {"completion_tokens": sample.response_length}
        sample.prefix_cache_info.add(meta_info)
        if getattr(args, "sglang_speculative_algorithm", None):
            sample.spec_info.add(meta_info)
        version = meta_info.get("weight_version")
        sample.weight_versions = [] if version is None else [version]
        is_cut = row["finish_reason"] == "length"
        sample.status = sample.Status.TRUNCATED if is_cut else sample.Status.COMPLETED


def _episode_settings(args: Any, sampling: dict[str, Any]) -> dict[str, Any]:
    """`sampling` is in SGLang's form, as slime has it."""
    rest = {key: value for key, value in sampling.items() if value is not None}
    for key in ("skip_special_tokens", "no_stop_trim", "spaces_between_special_tokens"):
        rest.pop(key, None)  # These shape only the text, which the gateway must be able to parse.
    budget = rest.pop("max_new_tokens")
    settings = {key: rest.pop(key) for key in SAMPLING_SETTINGS if key in rest}
    settings |= {"top_k": max(settings["top_k"], 0), "seed": rest.pop("sampling_seed", None)}
    if options := args.apply_chat_template_kwargs:
        settings["extra"] = {"chat_template_kwargs": options}
    limits = {"max_tokens": budget, "max_episode_tokens": budget, "sampling": rest}
    own = configured(args.rollyard_episodes, "rollyard_episodes")
    return settings | limits | _engine_settings(args) | own


def _player(args: Any, sampling: dict[str, Any]) -> PlayAll:
    url, settings = getattr(args, "rollyard_url", None), _episode_settings(args, sampling)
    return functools.partial(play, engines=_engines(args), manager=url, **settings)


class _Episodes:
    """Those of one rollout. slime has no sample without a reward, so an error costs its group."""

    def __init__(self, args: Any, metrics: Any) -> None:
        self._args = args
        self._metrics = metrics
        self._played: dict[int, Played] = {}
        self._lost = 0

    def fill(self, groups: list[Group], seed: int) -> list[Group]:
        """Gives the groups that have no error."""
        args, samples = self._args, [sample for group in groups for sample in group]
        for sample in samples:
            _check_sample(args, sample)
        sampling = _slime("rollout.sglang_rollout").GenerateState(args).sampling_params
        play_all = _player(args, sampling | {"sampling_seed": seed})
        episodes = play_all([_episodes.task_of(args, sample) for sample in samples])
        for sample, played in zip(samples, episodes, strict=True):
            self._played[sample.index] = played
            if not played.error:
                _episodes.fill(args, sample, played)
        return [group for group in groups if self._is_whole(group)]

    def _is_whole(self, group: Group) -> bool:
        error = next(filter(None, (self._played[sample.index].error for sample in group)), None)
        if error:
            self._lost += 1
            self._metrics.on_dynamic_filter_drop(reason="episode_error")
            if self._lost >= max(FEWEST_LOST, self._args.rollout_batch_size):
                raise RollyardError(f"{self._lost} groups were lost to errors, such as: {error}")
            logger.warning("a group is replaced, since an episode is an error: %s", error)
        return not error

    def rows(self, group: Group) -> Group:
        return [
            row
            for sample in group
            for row in _episodes.rows_of(self._args, sample, self._played[sample.index])
        ]


async def evaluate_episode(args: Any, sample: Any, sampling_params: dict[str, Any]) -> Any:
    """The generate function under slime's own evaluation."""

    async def prepare() -> PlayAll:
        return await asyncio.to_thread(_player, args, sampling_params)

    task = _episodes.task_of(args, sample)
    _episodes.fill(args, sample, await play_with_others(task, repr(sampling_params), prepare))
    return sample


def _evaluate(args: Any, rollout_id: int, data_source: Any) -> Any:
    if _has_episodes(args):
        _check_arguments(args)
        args = copy.copy(args)
        args.custom_generate_function_path = f"{__name__}.{evaluate_episode.__name__}"
    own = _slime("rollout.sglang_rollout").generate_rollout
    return own(args, rollout_id, data_source, evaluation=True)


async def _reward_group(args: Any, group: Group) -> None:
    if importlib.util.find_spec("slime.rollout.sample_hooks"):
        apply_hooks = _slime("rollout.sample_hooks").apply_rollout_sample_hooks
        group[:] = [await apply_hooks(args, sample, evaluation=False) for sample in group]
    hub = _slime("rollout.rm_hub")
    if args.group_rm and any(sample.reward is None for sample in group):
        due, rewards = group, await hub.batched_async_rm(args, group)
    else:
        due = [sample for sample in group if sample.reward is None]
        rewards = await asyncio.gather(*(hub.async_rm(args, sample) for sample in due))
    for sample, reward in zip(due, rewards, strict=True):
        sample.reward = reward


async def _reward_groups(args: Any, groups: list[Group]) -> None:
    await asyncio.gather(*(_reward_group(args, group) for group in groups))


def _draw(args: Any, data_source: Any, count: int) -> list[Group]:
    groups: list[Group] = []
    while len(groups) < count:
        more = data_source.get_samples(args.over_sampling_batch_size)
        if not more:
            raise RollyardError("slime's data source ran out of prompts before the batch was full")
        groups += more
    return groups


def _hook(args: Any, name: str) -> Any:
    path = getattr(args, name, None)
    return _slime("utils.misc").load_function(path) if path else None


def generate_rollout(args: Any, rollout_id: int, data_source: Any, evaluation: bool = False) -> Any:
    """Rollyard generates. Prompts, rewards, filters and evaluation remain slime's."""
    check_keys(args)
    if evaluation:
        return _evaluate(args, rollout_id, data_source)
    _check_arguments(args)
    filters = _slime("rollout.filter_hub.base_types")
    dynamic_filter, metrics = _hook(args, "dynamic_sampling_filter_path"), filters.MetricGatherer()
    target, rounds = args.rollout_batch_size, itertools.count()
    episodes = _Episodes(args, metrics) if _has_episodes(args) else None
    kept: list[Group] = []
    made: list[Group] = []
    while len(kept) < target:
        groups = _draw(args, data_source, target - len(kept))
        seed = seed_of(args.rollout_seed, rollout_id, next(rounds))
        if episodes:
            groups = episodes.fill(groups, seed)
        else:
            _fill(args, [sample for group in groups for sample in group], seed)
        _slime("utils.async_utils").run(_reward_groups(args, groups))
        made += groups
        spare = len(kept) + len(groups) - target
        for group in groups:
            verdict = filters.call_dynamic_filter(dynamic_filter, args, group)
            if verdict.keep or (spare <= 0 and getattr(verdict, "keep_when_insufficient", False)):
                kept.append(group)
            else:
                metrics.on_dynamic_filter_drop(reason=verdict.reason)
                spare -= 1
    batch = sorted(kept[:target], key=lambda group: group[0].index)
    if sample_filter := _hook(args, "rollout_sample_filter_path"):
        sample_filter(args, batch)
    if process := _hook(args, "rollout_all_samples_process_path"):
        process(args, sorted(made, key=lambda group: group[0].index), data_source.get_samples)
    if episodes:
        batch = list(map(episodes.rows, batch))
    output = _slime("rollout.base_types").RolloutFnTrainOutput
    return output(samples=batch, metrics=metrics.collect())
