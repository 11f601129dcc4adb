"""The real `openai` and `anthropic` clients read our answers, and we read their echoes."""

import json

import anthropic
import openai
import pytest

from tests.external.chat.support import ARGUMENTS, CALLS, THINKING, check_echo, scale, serving

SCHEMA = {
    "type": "object",
    "properties": {"text": {"type": "string"}, "factor": {"type": "number"}},
}
QUESTION = {"role": "user", "content": "Go."}

either_way = pytest.mark.parametrize("is_streamed", [False, True], ids=["whole", "streamed"])


def ask_openai(gateway, is_streamed, messages):
    chat = openai.OpenAI(base_url=gateway.url, api_key="k", max_retries=0).chat.completions
    tools = [{"type": "function", "function": {"name": "scale", "parameters": SCHEMA}}]
    request = {"model": "any", "messages": messages, "tools": tools}
    if not is_streamed:
        completion = chat.create(**request)
        openai.types.chat.ChatCompletion.model_validate(completion.to_dict())
        return completion
    with chat.stream(**request, stream_options={"include_usage": True}) as stream:
        for event in stream:
            if event.type == "chunk":
                openai.types.chat.ChatCompletionChunk.model_validate(event.chunk.to_dict())
        return stream.current_completion_snapshot


def ask_anthropic(gateway, is_streamed, messages):
    client = anthropic.Anthropic(base_url=gateway.url, api_key="k", max_retries=0)
    tools = [{"name": "scale", "input_schema": SCHEMA}]
    request = {"model": "any", "messages": messages, "tools": tools, "max_tokens": 9}
    if not is_streamed:
        return anthropic.types.Message.model_validate(client.messages.create(**request).to_dict())
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


@either_way
@pytest.mark.parametrize("echo", [lambda it: it, lambda it: it.model_dump()], ids=["as-is", "dump"])
def test_openai_calls_tools(is_streamed, echo):
    with serving(f"{THINKING}Well.\n{CALLS}", "Done.") as gateway:
        completion = ask_openai(gateway, is_streamed, [QUESTION])
        message = completion.choices[0].message
        results = [
            {
                "role": "tool",
                "tool_call_id": call.id,
                "content": scale(**json.loads(call.function.arguments)),
            }
            for call in message.tool_calls
        ]
        last = ask_openai(gateway, is_streamed, [QUESTION, echo(message), *results]).choices[0]

    assert (message.content, message.reasoning_content) == ("Well.", "Two calls.")
    assert json.loads(message.tool_calls[0].function.arguments) == ARGUMENTS
    assert (completion.model, completion.choices[0].finish_reason) == ("any", "tool_calls")
    assert (completion.usage.prompt_tokens, completion.usage.total_tokens) == (30, 37)
    assert (last.message.content, last.finish_reason) == ("Done.", "stop")
    check_echo(gateway)


@either_way
@pytest.mark.parametrize("echo", [lambda it: it, lambda it: it.model_dump()], ids=["as-is", "dump"])
def test_anthropic_calls_tools(is_streamed, echo):
    with serving(f"{THINKING}Well.\n{CALLS}", "Done.") as gateway:
        message = ask_anthropic(gateway, is_streamed, [QUESTION])
        thought, text, *uses = message.content
        results = [
            {"type": "tool_result", "tool_use_id": use.id, "content": scale(**use.input)}
            for use in uses
        ]
        history = [
            QUESTION,
            {"role": "assistant", "content": list(map(echo, message.content))},
            {"role": "user", "content": results},
        ]
        last = ask_anthropic(gateway, is_streamed, history)

    assert (thought.thinking, text.text, uses[0].input) == ("Two calls.", "Well.", ARGUMENTS)
    assert thought.signature
    assert (message.model, message.stop_reason) == ("any", "tool_use")
    assert (message.usage.input_tokens, message.usage.output_tokens) == (30, 7)
    assert (last.content[0].text, last.stop_reason) == ("Done.", "end_turn")
    check_echo(gateway)


@either_way
def test_an_empty_reply_and_a_cut_one(is_streamed):
    with serving("", "", "And so...", "And so...") as gateway:
        assert ask_openai(gateway, is_streamed, [QUESTION]).choices[0].message.content == ""
        assert ask_anthropic(gateway, is_streamed, [QUESTION]).content[0].text == ""
        assert ask_openai(gateway, is_streamed, [QUESTION]).choices[0].finish_reason == "length"
        assert ask_anthropic(gateway, is_streamed, [QUESTION]).stop_reason == "max_tokens"


def test_a_refusal_is_raised():
    with serving(400, 401) as gateway:
        with pytest.raises(openai.BadRequestError, match="the cause") as raised:
            ask_openai(gateway, False, [QUESTION])
        with pytest.raises(anthropic.AuthenticationError, match="the cause"):
            ask_anthropic(gateway, False, [QUESTION])
    assert raised.value.code == "the_code"


def test_a_refusal_in_a_stream_is_raised():
    with serving(502, 502) as gateway:
        with pytest.raises(openai.APIError, match="the cause"):
            ask_openai(gateway, True, [QUESTION])
        with pytest.raises(anthropic.APIStatusError, match="the cause"):
            ask_anthropic(gateway, True, [QUESTION])


@pytest.mark.parametrize("client", [openai.OpenAI, anthropic.Anthropic])
def test_the_list_of_models(client):
    with serving() as gateway:
        [model] = client(base_url=gateway.url, api_key="k").models.list()
    assert type(model).model_validate(model.to_dict()).id == "the-model"
