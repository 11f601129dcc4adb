"""The agent for those who have only tools: it answers the model's calls until there are none."""

import functools
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from rollyard._async_http import Endpoint
from rollyard._episode import LIMIT_CODES, Ending, Episode, Json, describe, well_formed
from rollyard._errors import ServiceError, ToolOutage
from rollyard._failures import FailureLog, is_outage, is_timeout, kind_of
from rollyard._rows import to_readable_json
from rollyard._threads import Raised, call_on, in_thread
from rollyard._tool_schema import FunctionTool
from rollyard._user_loop import user_loop

MOST_CALLS = 16  # Of one reply, as in the built-in loop.
MOST_LATE_CALLS = 8  # Of one tool with no success between them, as there too.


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


async def _text_of_call(function: Callable[..., Any], keywords: Json) -> str | Raised:
    result = await call_on(user_loop.get().loop, function, functools.partial(function, **keywords))
    if not isinstance(result, str | Raised):
        # Writing a value may fail, or run the user's code, as for a generator.
        result = await in_thread(functools.partial(as_text, result))
    return cast(str | Raised, result)


class _LateCalls:
    """The different calls of a tool that have timed out since its last success."""

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self._calls: set[int] = set()

    def add(self, arguments: Json) -> None:
        if len(self._calls) < MOST_LATE_CALLS:
            self._calls.add(hash(json.dumps(arguments, sort_keys=True)))

    def check(self) -> None:
        if len(self._calls) == MOST_LATE_CALLS:
            cause = f"{MOST_LATE_CALLS} different calls timed out, and none succeeded meanwhile"
            raise ToolOutage(f"the tool {self._tool} is out of service: {cause}")


class ToolLoop:
    """The calls of one reply run in their order, as a later one may depend on an earlier one."""

    def __init__(self, functions: Sequence[Callable[..., Any]], limits: ToolLimits) -> None:
        self._tools: dict[str, FunctionTool] = {}
        for tool in map(FunctionTool, functions):
            if self._tools.setdefault(tool.name, tool) is not tool:
                raise ValueError(f"two tools are named {tool.name}")
        self._limits = limits
        self._late: dict[str, _LateCalls] = {}
        self._log = FailureLog()
        self._outage_log = FailureLog()  # Apart, so that the model's mistakes cannot fill it.

    async def __call__(self, episode: Episode) -> Ending | None:
        schemas = episode.tools or [tool.schema for tool in self._tools.values()]
        for name in map(_name_of, schemas):
            if name not in self._tools:
                return Ending(error=f"the row has the tool {name}, but no function has that name")
        conversation = Conversation(episode, schemas, self._limits)
        own_late: set[_LateCalls] = set()
        run = functools.partial(self._run, episode, own_late)
        try:
            while True:
                calls = await conversation.calls()
                for late in own_late:  # Other episodes' calls may have timed out since.
                    late.check()
                if not calls:
                    return None
                for call in calls:
                    await conversation.answer(call, run)
        except ToolOutage as outage:
            message = f"episode {episode.id} is an error: {outage}"
            self._outage_log.show(kind_of(outage.__cause__ or outage), message, outage.__cause__)
            return Ending(error=str(outage))

    async def _run(
        self, episode: Episode, own_late: set[_LateCalls], name: str, arguments: Json
    ) -> str:
        tool, seconds = self._tools[name], self._limits.seconds
        try:
            keywords = tool.keywords(arguments, episode)
        except ValueError as error:
            return f"Error: {error}"
        result = await user_loop.get().within(seconds, _text_of_call(tool.function, keywords))
        if isinstance(result, str):
            self._late.pop(name, None)
            return result
        raised = result.error if result else None
        if raised is None:
            problem = f"{name} did not finish within {seconds:g} s"
        elif is_outage(raised):
            cause = raised if isinstance(raised, ToolOutage) else describe(raised)
            raise ToolOutage(f"the tool {name} is out of service: {cause}") from raised
        else:
            problem = describe(raised)
        kind = (name, None if raised is None else kind_of(raised))
        self._log.show(
            kind, f"the tool {name} failed, and the model is told: {problem:.200}", raised
        )
        if raised is None or is_timeout(raised):
            own_late.add(late := self._late.setdefault(name, _LateCalls(name)))
            late.add(arguments)
            late.check()
        return f"Error: {problem}"
