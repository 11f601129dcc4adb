"""OpenEnv environments as episodes. Each has a session of its own, which is a WebSocket."""

import asyncio
import contextlib
import dataclasses
import json
import math
import random
import time
import urllib.error
import urllib.request
import zlib
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from importlib import import_module
from typing import Any, Literal
from urllib.parse import urlsplit

from rollyard._episode import Ending, Episode, Json, describe, is_finite
from rollyard._errors import ToolOutage
from rollyard._failures import FailureLog
from rollyard._threads import result_in_thread
from rollyard._tool_loop import Conversation, ToolLimits, as_text
from rollyard._tool_schema import tool_schema
from rollyard._user_loop import user_loop

LARGEST_MESSAGE = 100 * 1024 * 1024
FIRST_SESSIONS = 4
FIRST_DELAY, LONGEST_DELAY = 0.02, 1.0

# An action that gets one of these was the model's mistake, and the session goes on.
MISTAKES = ("VALIDATION_ERROR", "EXECUTION_ERROR")

# By URL, when this process last got a session. A run's evaluation waits for the run's own episodes.
_last_admitted: dict[str, float] = {}


@dataclass(frozen=True)
class OpenEnv:
    """An OpenEnv server, for `environment=`. A URL alone stands for OpenEnv(url)."""

    url: str
    _: KW_ONLY
    action: Callable[[str], Mapping[str, Any]] | None = None
    """Makes an action of a reply's text. Without it, the model acts by calling tools."""
    observation: Callable[[Json], str] | None = None
    """Makes the text that the model sees. By default that is the JSON, without `metadata`."""
    reward: Literal["sum", "last", "scorer"] = "sum"
    """Of the steps' rewards. With "scorer", the job's scorer grades the last reply."""
    unfinished: float = 0.0
    """Added to the reward of an episode that ends before the environment is done."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    patience: float = 120
    """The seconds for which an episode waits for a server that is away, or full of others."""

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.query:
            raise ValueError(f"an environment's URL is like http://HOST:PORT, not {self.url!r}")
        if self.reward not in ("sum", "last", "scorer"):
            raise ValueError(f'reward must be "sum", "last" or "scorer", not {self.reward!r}')
        if not math.isfinite(self.unfinished) or (self.unfinished and self.reward == "scorer"):
            raise ValueError('unfinished must be a finite number, and 0 with reward="scorer"')


class _Unavailable(ToolOutage):
    """It may pass. `capacity` is the server's number of sessions, if they are all taken."""

    def __init__(self, message: str, capacity: int | None = None) -> None:
        super().__init__(message)
        self.capacity = capacity


class _Mistake(Exception):
    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


def _websockets(module: str) -> Any:
    try:
        return import_module(f"websockets.{module}")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("environment= needs `pip install 'rollyard[openenv]'`") from error


def _problem(data: Json) -> str:
    details = [
        f"{'.'.join(map(str, each.get('loc', ())))}: {each.get('msg')}"
        for each in data.get("errors") or ()
    ]
    return "; ".join(details) or str(data.get("message"))


class _Session:
    def __init__(self, socket: Any, seconds: float) -> None:
        self._socket = socket
        self._seconds = seconds
        self._closed = _websockets("exceptions").ConnectionClosed
        self.rewards: list[float] = []
        self.is_done = False

    async def _exchange(self, request: Json) -> Any:
        with contextlib.suppress(self._closed):  # A full server says so, and hangs up at once.
            await self._socket.send(json.dumps(request))
        return await self._socket.recv()

    async def ask(self, kind: str, data: Mapping[str, Any]) -> Json:
        """The reply's data. After a late reply nobody knows the state, so that is an outage."""
        request = {"type": kind, "data": dict(data)}
        try:
            text = await user_loop.get().within(self._seconds, self._exchange(request))
        except self._closed as error:
            raise _Unavailable(f"it closed the session: {error}") from None
        if text is None:
            raise ToolOutage(f"its {kind} took over {self._seconds:g} s")
        try:
            reply = json.loads(text)
            data = dict(reply["data"])
            if reply["type"] != "error":
                return {**data, "observation": dict(data["observation"])}
            problem = _problem(data)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ToolOutage(f"its reply is not OpenEnv's: {text[:100]!r}") from None
        if data.get("code") == "CAPACITY_REACHED":
            raise _Unavailable(problem, data.get("max_sessions"))
        if kind == "step" and data.get("code") in MISTAKES:
            raise _Mistake(problem, data["code"])
        raise ToolOutage(f"its {kind} failed: {problem}")

    async def step(self, action: Mapping[str, Any]) -> Json:
        data = await self.ask("step", action)
        if (reward := data.get("reward")) is not None:
            if not is_finite(reward):
                raise ToolOutage(f"it gave the reward {reward!r:.100}")
            self.rewards.append(float(reward))
        self.is_done = bool(data.get("done"))
        return dict(data["observation"])

    async def close(self) -> None:
        await self._socket.close()


def _without_titles(schema: Json) -> Json:
    """Pydantic repeats each name as a title, which would only cost tokens."""
    return {key: value for key, value in schema.items() if key != "title"}


def _step_tool(action: Json) -> Json:
    parameters = _without_titles(action)
    description = parameters.pop("description", "Takes an action in the environment.")
    parameters["properties"] = {
        name: _without_titles(schema)
        for name, schema in action.get("properties", {}).items()
        if name != "metadata"
    }
    return tool_schema("step", description, parameters)


def _has_own_tools(action: Json) -> bool:
    """Whether it is one of OpenEnv's MCP environments."""
    return bool(action.get("properties", {}).get("type", {}).get("const") == "call_tool")


def _shown(observation: Json) -> str:
    shown = {key: value for key, value in observation.items() if key != "metadata"}
    return as_text(shown) if shown else ""


def _tool_result(observation: Json) -> str:
    if error := observation.get("error"):
        return f"Error: {error['message']}"
    result = observation.get("result")
    if isinstance(result, dict) and isinstance(result.get("content"), list):
        parts = result["content"]
        return "\n".join(part.get("text", f"[{part.get('type')} left out]") for part in parts)
    return as_text(result)


def _with_observation(messages: list[Json], text: str) -> list[Json]:
    """Many chat templates refuse two messages of the user's in a row."""
    last = messages[-1]
    if not text:
        return messages
    if last["role"] != "user":
        return [*messages, {"role": "user", "content": text}]
    content = last["content"]
    if isinstance(content, str):
        return [*messages[:-1], last | {"content": f"{content}\n\n{text}"}]
    return [*messages[:-1], last | {"content": [*content, {"type": "text", "text": text}]}]


class EnvironmentLoop:
    """The agent that plays an environment."""

    def __init__(self, environment: OpenEnv | str, limits: ToolLimits, seed: str) -> None:
        if not isinstance(environment, OpenEnv | str):
            raise TypeError(f"environment must be a URL or an OpenEnv, not {environment!r:.100}")
        self._env = OpenEnv(environment) if isinstance(environment, str) else environment
        self._url = self._env.url.rstrip("/")
        self._limits = limits
        self._seed = seed
        self._connect = _websockets("asyncio.client").connect
        self._action_schema: Json | None = None
        self._sessions = 0
        self._capacity: int | None = None
        self._log = FailureLog()

    @property
    def needs_gold(self) -> bool:
        return self._env.reward == "scorer"

    def room(self) -> int:
        """An episode that waited long for a session would be lost as silent, so few are leased
        beyond those that have one."""
        growing = FIRST_SESSIONS + 2 * self._sessions
        if self._capacity is None or self._sessions > self._capacity:
            return growing
        return min(growing, self._capacity + 1)

    async def __call__(self, episode: Episode) -> Ending | None:
        if episode.tools:
            return Ending(error="the row has tools of its own, which only an agent can run")
        try:
            async with self._session(episode) as (session, first):
                if session.is_done:
                    return Ending(error="the environment was done before any action")
                text = self._limits.clipped(await self._text_of(first, _shown))
                opening = _with_observation(episode.messages, text)
                play = self._play_by_text if self._env.action else self._play_by_calls
                await play(dataclasses.replace(episode, messages=opening), session)
        except ToolOutage as outage:
            problem = f"the environment at {self._url} is out of service: {outage}"
            self._log.show(type(outage), f"episode {episode.id} is an error: {problem}")
            return Ending(error=problem)
        return self._outcome(session)

    def _outcome(self, session: _Session) -> Ending | None:
        if self._env.reward == "scorer":
            return None
        if session.is_done and not session.rewards:
            return Ending(error='the environment was done without any reward; see reward="scorer"')
        counted = session.rewards if self._env.reward == "sum" else session.rewards[-1:]
        return Ending(reward=math.fsum(counted) + (0 if session.is_done else self._env.unfinished))

    def _reset_of(self, episode: Episode) -> Json:
        """A group's episodes are compared with each other, so they get the same problem."""
        seed = zlib.crc32(f"{self._seed}/{episode.group}".encode()) >> 1
        own = episode.extra_info.get("reset") if isinstance(episode.extra_info, dict) else None
        # Parquet gives every row the keys of all, as nulls.
        return {"seed": seed} | {key: each for key, each in (own or {}).items() if each is not None}

    @contextlib.asynccontextmanager
    async def _session(self, episode: Episode) -> AsyncIterator[tuple[_Session, Json]]:
        session, first = await self._wait_for_session(self._reset_of(episode))
        self._sessions += 1
        _last_admitted[self._url] = time.monotonic()
        try:
            yield session, first
        finally:
            self._sessions -= 1
            await session.close()

    async def _wait_for_session(self, reset: Json) -> tuple[_Session, Json]:
        since, delay = time.monotonic(), FIRST_DELAY
        while True:
            try:
                return await self._open(reset)
            except _Unavailable as problem:
                self._capacity = problem.capacity or self._capacity
                if problem.capacity and self._sessions:  # One of our own will make room.
                    since = time.monotonic()
                since = max(since, _last_admitted.get(self._url, since))
                if time.monotonic() - since > self._env.patience:
                    raise
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(2 * delay, LONGEST_DELAY)

    def _read_action_schema(self) -> Json:
        request = urllib.request.Request(f"{self._url}/schema", headers=dict(self._env.headers))
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(request, timeout=self._limits.seconds) as reply:
            return dict(json.loads(reply.read(LARGEST_MESSAGE))["action"])

    async def _open(self, reset: Json) -> tuple[_Session, Json]:
        try:
            if self._action_schema is None and not self._env.action:
                self._action_schema = await result_in_thread(self._read_action_schema)
            socket = await self._connect(
                f"ws{self._url.removeprefix('http')}/ws",
                additional_headers=dict(self._env.headers),
                open_timeout=self._limits.seconds,
                max_size=LARGEST_MESSAGE,
                ping_interval=None,  # Each call has its deadline, and a busy server answers none.
                proxy=None,
            )
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            status = error.code if isinstance(error, urllib.error.HTTPError) else status
            is_refusal = status is not None and status < 500 and status != 429
            raise (ToolOutage if is_refusal else _Unavailable)(describe(error)) from None
        session = _Session(socket, self._limits.seconds)
        try:
            data = await session.ask("reset", reset)
        except BaseException:
            await session.close()
            raise
        session.is_done = bool(data.get("done"))
        return session, data["observation"]

    async def _text_of(self, observation: Json, show: Callable[[Json], str]) -> str:
        own = self._env.observation
        return await result_in_thread(own, observation) if own else show(observation)

    async def _step(self, session: _Session, action: Any, show: Callable[[Json], str]) -> str:
        try:
            return await self._text_of(await session.step(action), show)
        except _Mistake as mistake:
            message = f"the environment refused an action, and the model is told: {mistake!s:.200}"
            self._log.show(mistake.code, message)
            return f"Error: {mistake}"

    async def _play_by_text(self, episode: Episode, session: _Session) -> None:
        assert self._env.action
        conversation = Conversation(episode, (), self._limits)
        while not session.is_done and (reply := await conversation.reply()):
            try:
                action = await result_in_thread(self._env.action, reply.get("content") or "")
            except ValueError as error:
                text = f"Error: {error}"
            else:
                text = await self._step(session, action, _shown)
            conversation.messages.append({"role": "user", "content": self._limits.clipped(text)})

    async def _own_tools(self, session: _Session) -> list[Json]:
        try:
            listed = await session.ask("step", {"type": "list_tools"})
        except _Mistake as error:
            raise ToolOutage(f"it did not list its tools: {error}") from None
        if not (tools := listed["observation"].get("tools")):
            raise ToolOutage("it lists no tools")
        return [tool_schema(t["name"], t["description"], t["input_schema"]) for t in tools]

    async def _play_by_calls(self, episode: Episode, session: _Session) -> None:
        assert self._action_schema is not None
        has_own = _has_own_tools(self._action_schema)
        tools = await self._own_tools(session) if has_own else [_step_tool(self._action_schema)]

        async def run(name: str, arguments: Json) -> str:
            if not has_own:
                return await self._step(session, arguments, _shown)
            action = {"type": "call_tool", "tool_name": name, "arguments": arguments}
            return await self._step(session, action, _tool_result)

        conversation = Conversation(episode, tools, self._limits)
        while not session.is_done and (calls := await conversation.calls()):
            for call in calls:
                if not session.is_done:
                    await conversation.answer(call, run)
