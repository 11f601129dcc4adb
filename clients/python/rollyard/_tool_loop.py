"""The agent for those who have only tools: it answers the model's calls until there are none."""

import asyncio
import functools
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from rollyard._async_http import Endpoint
from rollyard._episode import LIMIT_CODES, Ending, Episode, Json, describe, well_formed
from rollyard._errors import ServiceError, ToolOutage
from rollyard._rows import to_readable_json
from rollyard._threads import Raised, call_on
from rollyard._tool_schema import FunctionTool

MOST_CALLS = 16  # Of one reply, as in the built-in loop.


@dataclass(frozen=True)
class ToolLimits:
    seconds: float
    output_bytes: int

    def clipped(self, text: str) -> str:
        """Its start and its end, since the end is where an error stands."""
        data = well_formed(text).encode()
        if len(data) <= self.output_bytes:
            return data.decode()
        note = "\n[{} bytes left out]\n"
        half = (self.output_bytes - len(note.format(len(data)))) // 2
        start, end = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
        return start + note.format(len(data) - len((start + end).encode())) + end


def _name_of(tool: Json) -> str:
    return str(tool.get("function", tool).get("name"))


class Conversation:
    """A history that only grows, so that the episode is one sequence."""

    def __init__(self, episode: Episode, tools: Sequence[Json], limits: ToolLimits) -> None:
        self.messages = list(episode.messages)
        self._gateway = Endpoint(episode.base_url, episode.api_key)
        self._request = {"model": episode.model or "policy"} | ({"tools": tools} if tools else {})
        self._names = list(map(_name_of, tools))
        self._limits = limits
        self._answered = 0  # Of the last reply's calls.

    async def reply(self) -> Json | None:
        """The model's next message, or None if the episode has run into a limit."""
        body = self._request | {"messages": self.messages}
        reply = await self._gateway.post("/chat/completions", body)
        if reply.code in LIMIT_CODES:
            return None
        if reply.status != 200:
            message = f"the gateway answered {reply.status}: {reply.message}"
            raise ServiceError(message, status=reply.status)
        self._answered = 0
        self.messages.append(reply.body["choices"][0]["message"])
        return self.messages[-1]

    async def calls(self) -> list[Json]:
        """Those of the model's next message."""
        return list((await self.reply() or {}).get("tool_calls") or ())

    async def answer(self, call: Json, run: Callable[[str, Json], Awaitable[str]]) -> None:
        """Adds the result of run(name, arguments), or tells the model what is wrong."""
        name = call["function"]["name"]
        try:
            arguments = json.loads(call["function"]["arguments"])
        except (ValueError, RecursionError):
            arguments = None
        self._answered += 1
        if self._answered > MOST_CALLS:
            result = f"Error: only the first {MOST_CALLS} calls of a reply are run"
        elif name not in self._names:
            result = f"Error: there is no tool {name}; there are {', '.join(self._names)}"
        elif not isinstance(arguments, dict):
            result = "Error: the arguments must be a JSON object"
        else:
            result = await run(name, arguments)
        content = self._limits.clipped(result)
        self.messages.append({"role": "tool", "tool_call_id": call["id"], "content": content})


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else to_readable_json(value)


class ToolLoop:
    """The calls of one reply run in their order, as a later one may depend on an earlier one."""

    def __init__(self, functions: Sequence[Callable[..., Any]], limits: ToolLimits) -> None:
        self._tools: dict[str, FunctionTool] = {}
        for tool in map(FunctionTool, functions):
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"two tools are named {tool.name}")
        self._limits = limits

    async def __call__(self, episode: Episode) -> Ending | None:
        schemas = episode.tools or [tool.schema for tool in self._tools.values()]
        for name in map(_name_of, schemas):
            if name not in self._tools:
                return Ending(error=f"the row has the tool {name}, but no function has that name")
        conversation = Conversation(episode, schemas, self._limits)
        try:
            while calls := await conversation.calls():
                for call in calls:
                    await conversation.answer(call, functools.partial(self._run, episode))
        except ToolOutage as outage:
            return Ending(error=str(outage))
        return None

    async def _run(self, episode: Episode, name: str, arguments: Json) -> str:
        tool = self._tools[name]
        try:
            call = functools.partial(tool.function, **tool.keywords(arguments, episode))
        except ValueError as error:
            return f"Error: {error}"
        running = call_on(asyncio.get_running_loop(), tool.function, call)
        try:
            result = await asyncio.wait_for(running, self._limits.seconds)
        except asyncio.TimeoutError:
            return f"Error: {name} did not finish within {self._limits.seconds:g} s"
        if not isinstance(result, Raised):
            return as_text(result)
        if isinstance(result.error, ToolOutage):
            raise ToolOutage(f"the tool {name} is out of service: {result.error}")
        return f"Error: {describe(result.error)}"
