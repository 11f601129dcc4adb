"""Sorts the keywords about agents into a job's settings, and what this process is to launch."""

import re
from collections.abc import Mapping
from typing import Any

from rollyard._episode import Agent, Json
from rollyard._launcher import Launch
from rollyard._openenv import EnvironmentLoop
from rollyard._threads import is_async
from rollyard._tool_loop import ToolLimits, ToolLoop

# A job has at most one of these.
KINDS = ("agent", "tools", "environment")
TOOL_SETTINGS = ("tool_timeout", "tool_output")
LAUNCH_KEYWORDS = (*KINDS, *TOOL_SETTINGS, "concurrency")
EPISODE_SETTINGS = (
    *("max_turns", "max_episode_tokens", "keep_thinking", "tool_format", "agent_timeout"),
)

ASYNC_CONCURRENCY = 1024
THREAD_CONCURRENCY = 256
MOST_ASYNC_CONCURRENCY = 65536
MOST_THREAD_CONCURRENCY = 8192

# The defaults and bounds of the built-in loop.
TOOL_SECONDS, LONGEST_TOOL_SECONDS = 30, 86400
TOOL_BYTES, FEWEST_TOOL_BYTES, MOST_TOOL_BYTES = 8192, 64, 16 * 1024 * 1024
UNITS = {"": 1, "ms": 0.001, "s": 1, "m": 60, "h": 3600}


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise ValueError(f"{name} must be a whole number from {least} to {most}, not {value!r}")
    return value


def _take_limits(settings: Json) -> ToolLimits:
    given = settings.pop("tool_timeout", TOOL_SECONDS)
    written = re.fullmatch(r"(\d+\.?\d*)(ms|s|m|h|)", str(given))
    seconds = float(written[1]) * UNITS[written[2]] if written else 0
    if not 0 < seconds <= LONGEST_TOOL_SECONDS:
        raise ValueError(f'tool_timeout must be up to a day, such as 30 or "2m", not {given!r}')
    size = settings.pop("tool_output", TOOL_BYTES)
    return ToolLimits(seconds, _whole("tool_output", size, FEWEST_TOOL_BYTES, MOST_TOOL_BYTES))


def _take_agent(settings: Json, salt: str) -> Agent | None:
    """None if the job has no episodes, or they are for someone else to run."""
    if "environment" in settings:
        seed = f"{salt}{settings.get('seed', 0)}"
        return EnvironmentLoop(settings.pop("environment"), _take_limits(settings), seed)
    if "tools" in settings:
        given = settings["tools"]
        tools = settings["tools"] = (
            [given] if isinstance(given, str) or callable(given) else [*given]
        )
        if tools and all(isinstance(tool, str) for tool in tools):
            return None
        if not tools or not all(map(callable, tools)):
            raise ValueError(
                "tools must be functions, which run in this process, or else names, which the "
                "manager runs; not both, and not none"
            )
        return ToolLoop(settings.pop("tools"), _take_limits(settings))
    if settings.get("agent", True) is True:
        return None
    if not callable(agent := settings.pop("agent")):
        raise TypeError(f"agent must be a function of an Episode, or True, not {agent!r:.100}")
    return agent  # type: ignore[no-any-return]


def has_episodes(settings: Mapping[str, Any]) -> bool:
    return any(settings.get(key) not in (None, False) for key in KINDS)


def split_launch(given: Mapping[str, Any], salt: str = "") -> tuple[Launch | None, Json]:
    """With another `salt`, an environment gets other seeds from the same settings."""
    settings = {key: value for key, value in given.items() if value is not None}
    if settings.get("agent") is False:
        del settings["agent"]
    if len(kinds := [key for key in KINDS if key in settings]) > 1:
        raise ValueError(f"give {' or '.join(kinds)}, but only one of them")
    agent = _take_agent(settings, salt)
    if agent is None:
        if "concurrency" in settings:
            raise ValueError("concurrency is for an agent, tools or an environment run from Python")
        return None, settings
    default, most = (
        (ASYNC_CONCURRENCY, MOST_ASYNC_CONCURRENCY)
        if is_async(agent)
        else (THREAD_CONCURRENCY, MOST_THREAD_CONCURRENCY)
    )
    concurrency = _whole("concurrency", settings.pop("concurrency", default), 1, most)
    room = agent.room if isinstance(agent, EnvironmentLoop) else None
    if isinstance(agent, ToolLoop) or (isinstance(agent, EnvironmentLoop) and agent.needs_gold):
        settings["require_gold"] = True  # Only the scorer can reward its episodes.
    is_ours = isinstance(agent, ToolLoop | EnvironmentLoop)
    return Launch(agent, concurrency, room, is_ours), settings | {"agent": True}
