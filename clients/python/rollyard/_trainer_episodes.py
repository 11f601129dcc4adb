"""Episodes for trainers that form their own groups, and compute rewards themselves."""

import asyncio
import contextlib
import dataclasses
import pkgutil
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rollyard._agents import EPISODE_SETTINGS, KINDS, LAUNCH_KEYWORDS, has_episodes
from rollyard._client import Client
from rollyard._episode import Agent, Episode, Json, outcome_of
from rollyard._errors import RollyardError
from rollyard._openenv import OpenEnv
from rollyard._rollout import MANAGER_KEYWORDS, on_manager, read_job, run_job
from rollyard._threads import Raised, call_on, in_thread, spawn

CONFIGURED_KEYS = (
    *LAUNCH_KEYWORDS,
    *EPISODE_SETTINGS,
    *("max_tokens", "system", "retries", "timeout", "patience"),
    *MANAGER_KEYWORDS,
)
GATHERING_SECONDS = 0.1


class Task(NamedTuple):
    row: Json
    group: int
    """The trainer's. It differs from step to step, as an environment's seed follows from it."""


class Tokens(NamedTuple):
    """A sequence as trainers take it: the completion begins at its first trained token."""

    prompt_ids: list[int]
    completion_ids: list[int]
    mask: list[int]
    logprobs: list[float]


@dataclass(frozen=True)
class Played:
    sample: Json
    reward: float | None
    """The agent's or the environment's own."""

    @property
    def error(self) -> str | None:
        return str(self.sample["reason"]) if self.sample["status"] == "error" else None

    @property
    def is_cut(self) -> bool:
        return bool(self.sample["finish_reason"] == "length")

    def sequences(self) -> list[Tokens]:
        def split(sequence: Json) -> Tokens:
            ids, mask, logprobs = (sequence[key] for key in ("token_ids", "loss_mask", "logprobs"))
            start = mask.index(1)
            return Tokens(ids[:start], ids[start:], mask[start:], logprobs[start:])

        return [split(each) for each in self.sample["sequences"] if 1 in each["loss_mask"]]


def several_sequences(played: Played) -> str:
    return (
        f"an episode has {len(played.sequences())} sequences, as its agent or the chat template "
        "rewrote its history (keep_thinking stops a template from dropping earlier thinking)"
    )


def _imported(value: Any) -> Any:
    return pkgutil.resolve_name(value) if isinstance(value, str) and ":" in value else value


def configured(given: Any, place: str) -> Json:
    """Keywords from a trainer's YAML, in which a function is written MODULE:NAME."""
    if not isinstance(given, Mapping) or not has_episodes(given):
        raise ValueError(f"{place} must be a mapping with one of {', '.join(KINDS)}")
    for key in given:
        if key not in CONFIGURED_KEYS:
            raise ValueError(f"{place}.{key} is unknown; there are {', '.join(CONFIGURED_KEYS)}")
    settings = dict(given)
    if "agent" in settings:
        settings["agent"] = _imported(settings["agent"])
    if tools := settings.get("tools"):
        settings["tools"] = [*map(_imported, [tools] if isinstance(tools, str) else tools)]
    if isinstance(environment := settings.get("environment"), Mapping):
        functions = {"action", "observation"} & environment.keys()
        keywords = {**environment, **{key: _imported(environment[key]) for key in functions}}
        settings["environment"] = OpenEnv(**keywords)
    return settings


def _regrouped(agent: Agent, tasks: Sequence[Task], rewards: dict[tuple[int, int], float]) -> Agent:
    """It sees the trainer's groups. Its own rewards are noted, by task and attempt."""

    async def play_one(episode: Episode) -> Any:
        seen = dataclasses.replace(episode, group=tasks[episode.group].group)
        result = await call_on(asyncio.get_running_loop(), agent, lambda: agent(seen))
        if isinstance(result, Raised):
            raise result.error
        with contextlib.suppress(ValueError, KeyError):  # The launcher reports a bad result.
            rewards[episode.group, episode.attempt] = outcome_of(result)["reward"]
        return result

    return play_one


def play(
    tasks: Sequence[Task],
    engines: Sequence[str],
    manager: Client | str | None,
    *,
    api_key: str | None = None,
    seed: int | None = None,
    **settings: Any,
) -> list[Played]:
    """One episode for each task, in order."""
    # A job needs a scorer and a gold. This scorer ignores the gold, and its reward is not used.
    rows = [task.row | {"ground_truth": "unused"} for task in tasks]
    job = read_job(rows, settings | {"engines": list(engines), "scorer": "format", "n": 1})
    # Set only now, so that an environment's seeds depend on nothing but the trainer's groups.
    job.settings.update({"no_seed": True} if seed is None else {"seed": seed})
    rewards: dict[tuple[int, int], float] = {}
    if job.launch:
        agent = _regrouped(job.launch.agent, tasks, rewards)
        job = job._replace(launch=dataclasses.replace(job.launch, agent=agent))
    if isinstance(manager, Client):
        samples = on_manager(manager, job, api_key)
    else:
        samples = run_job(job, manager, api_key)
    samples.sort(key=lambda sample: sample["group"])
    return [Played(each, rewards.get((each["group"], each.get("attempt", 0)))) for each in samples]


PlayAll = Callable[[list[Task]], list[Played]]
_Waiting = list[tuple[Task, "asyncio.Future[Played]"]]

_gathering: "weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, dict[str, _Waiting]]"
_gathering = weakref.WeakKeyDictionary()


async def play_with_others(
    task: Task, kind: str, prepare: Callable[[], Awaitable[PlayAll]]
) -> Played:
    """For a trainer that asks for each episode apart: those that come together become one job.

    Calls with the same `kind` must have the same settings, since only the first one's `prepare` is
    used. An episode that is an error raises.
    """
    loop = asyncio.get_running_loop()
    batches = _gathering.setdefault(loop, {})
    if kind not in batches:
        batches[kind] = []
        spawn(_play_batch(batches, kind, prepare))
    future: asyncio.Future[Played] = loop.create_future()
    batches[kind].append((task, future))
    played = await future
    if played.error:
        raise RollyardError(f"an episode is an error: {played.error}")
    return played


async def _play_batch(
    batches: dict[str, _Waiting], kind: str, prepare: Callable[[], Awaitable[PlayAll]]
) -> None:
    await asyncio.sleep(GATHERING_SECONDS)
    tasks, futures = zip(*batches.pop(kind), strict=True)
    try:
        play_all = await prepare()
        result = await in_thread(lambda: play_all(list(tasks)))
    except Exception as error:
        result = Raised(error)
    for index, future in enumerate(futures):
        if future.cancelled():
            continue
        if isinstance(result, Raised):
            future.set_exception(result.error)
        else:
            future.set_result(result[index])
