"""Agent frameworks, unmodified: their requests are taken, and their histories only grow."""

import asyncio
import json
import os

import openai
import pytest

from tests.external.chat.support import CALLS, THINKING, check_echo, scale, serving

os.environ |= {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def run_openai_agents(api, is_streamed):
    import agents

    model = agents.OpenAIChatCompletionsModel("any", openai.AsyncOpenAI())
    tools = [agents.function_tool(scale)]
    agent = agents.Agent(name="a", instructions="Be brief.", model=model, tools=tools)

    async def run():
        if not is_streamed:
            return await agents.Runner.run(agent, "Go.")
        result = agents.Runner.run_streamed(agent, "Go.")
        async for _ in result.stream_events():
            pass
        return result

    return asyncio.run(run()).final_output


def run_langchain(api, is_streamed):
    from langchain_anthropic import ChatAnthropic
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    kind = ChatOpenAI if api == "openai" else ChatAnthropic
    model = kind(model="any", streaming=is_streamed).bind_tools([tool(scale)])
    messages = [("system", "Be brief."), ("user", "Go.")]
    reply = model.invoke(messages)
    return model.invoke([*messages, reply, *map(tool(scale).invoke, reply.tool_calls)]).text


def run_pydantic_ai(api, is_streamed):
    from pydantic_ai import Agent

    async def drain(context, events):
        async for _ in events:
            pass

    model = "openai-chat:any" if api == "openai" else "anthropic:any"
    agent = Agent(model, instructions="Be brief.", tools=[scale])
    return asyncio.run(agent.run("Go.", event_stream_handler=drain if is_streamed else None)).output


def run_litellm(api, is_streamed):
    import litellm

    def ask():
        reply = litellm.completion(f"{api}/any", messages, tools=tools, stream=is_streamed)
        whole = litellm.stream_chunk_builder(list(reply)) if is_streamed else reply
        return whole.choices[0].message

    schema = {"type": "object", "properties": {}}
    tools = [{"type": "function", "function": {"name": "scale", "parameters": schema}}]
    messages = [{"role": "user", "content": "Go."}]
    messages.append(reply := ask())
    for call in reply.tool_calls:
        result = scale(**json.loads(call.function.arguments))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return ask().content


def point_at(gateway, monkeypatch):
    for maker in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{maker}_API_KEY", "k")
        monkeypatch.setenv(f"{maker}_BASE_URL", gateway.url)


@pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("text", [CALLS, f"{THINKING}Well.\n{CALLS}"], ids=["calls", "all"])
@pytest.mark.parametrize(
    ("run", "api"),
    [(run_openai_agents, "openai")]
    + [
        (run, api)
        for run in (run_langchain, run_pydantic_ai, run_litellm)
        for api in ("openai", "anthropic")
    ],
)
def test_a_round_of_tools(run, api, text, is_streamed, monkeypatch):
    with serving(text, "Done.") as gateway:
        point_at(gateway, monkeypatch)
        assert run(api, is_streamed) == "Done."
    check_echo(gateway)


def test_smolagents_writes_its_own_history(monkeypatch):
    import smolagents

    last = '<tool_call>{"name": "final_answer", "arguments": {"answer": "Done."}}</tool_call>'
    with serving(CALLS, last) as gateway:
        point_at(gateway, monkeypatch)
        model = smolagents.OpenAIServerModel("any", api_base=gateway.url)
        assert smolagents.ToolCallingAgent([smolagents.tool(scale)], model).run("Go.") == "Done."
    first, second = gateway.turns
    assert second[len(first) - 1]["hash"] != first[-1]["hash"]
