"""One agent, written for each client as its own manual would have it. None knows of Rollyard.

Each asks its questions one after another, and runs the model's calls. SmolLM2 was not trained to
call tools, so a conversation begins with examples.
"""

import asyncio
import json
import sys

import agents
import anthropic
import openai

agents.set_tracing_disabled(True)

EXAMPLES = {"Ada": "12", "Bob": "57", "Kim": "30", "Joe": "94"}
ROOMS = {"Eve": "83", "Tom": "46"}
SYSTEM = "You find people's rooms."
DESCRIPTION = "Gives a person's room."
SCHEMA = {"type": "object", "properties": {"person": {"type": "string"}}, "required": ["person"]}
FUNCTION = {"name": "room", "description": DESCRIPTION, "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": FUNCTION}]


def question(person):
    return {"role": "user", "content": f"Where is {person}?"}


def examples(call_and_result):
    history = []
    for person, room in EXAMPLES.items():
        history += [question(person), *call_and_result(f"call_{person}", {"person": person}, room)]
        history.append({"role": "assistant", "content": f"The answer is {room}."})
    return history


def openai_call(id, arguments):
    function = {"name": "room", "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def openai_history():
    def call_and_result(id, arguments, result):
        yield {"role": "assistant", "tool_calls": [openai_call(id, arguments)]}
        yield {"role": "tool", "tool_call_id": id, "content": result}

    return [{"role": "system", "content": SYSTEM}, *examples(call_and_result)]


def with_openai(access, rooms, is_streamed):
    with openai.OpenAI(**access) as client:
        request = {"model": "any", "messages": openai_history(), "tools": TOOLS}

        def reply():
            if not is_streamed:
                return client.chat.completions.create(**request).choices[0].message
            with client.chat.completions.stream(**request) as stream:
                return stream.get_final_completion().choices[0].message

        for person in rooms:
            request["messages"].append(question(person))
            while True:
                request["messages"].append(message := reply())
                for call in message.tool_calls or ():
                    room = rooms[json.loads(call.function.arguments)["person"]]
                    result = {"role": "tool", "tool_call_id": call.id, "content": room}
                    request["messages"].append(result)
                if not message.tool_calls:
                    break
        return message.content


def with_anthropic(access, rooms, is_streamed):
    def result_of(id, text):
        return {"type": "tool_result", "tool_use_id": id, "content": text}

    def call_and_result(id, arguments, result):
        call = {"type": "tool_use", "id": id, "name": "room", "input": arguments}
        yield {"role": "assistant", "content": [call]}
        yield {"role": "user", "content": [result_of(id, result)]}

    with anthropic.Anthropic(**access) as client:
        messages = examples(call_and_result)
        tool = {"name": "room", "description": DESCRIPTION, "input_schema": SCHEMA}
        request = {"model": "any", "max_tokens": 1024, "system": SYSTEM, "tools": [tool]}

        def reply():
            if not is_streamed:
                return client.messages.create(messages=messages, **request)
            with client.messages.stream(messages=messages, **request) as stream:
                return stream.get_final_message()

        for person in rooms:
            messages.append(question(person))
            while True:
                message = reply()
                messages.append({"role": "assistant", "content": message.content})
                if message.stop_reason != "tool_use":
                    break
                calls = [block for block in message.content if block.type == "tool_use"]
                results = [result_of(call.id, rooms[call.input["person"]]) for call in calls]
                messages.append({"role": "user", "content": results})
        return message.content[0].text


def with_openai_agents(access, rooms, is_streamed):
    @agents.function_tool(description_override=DESCRIPTION)
    def room(person: str) -> str:
        return rooms[person]

    def call_and_result(id, arguments, result):
        call = {"type": "function_call", "name": "room", "arguments": json.dumps(arguments)}
        yield call | {"call_id": id}
        yield {"type": "function_call_output", "call_id": id, "output": result}

    async def run(agent, items):
        if not is_streamed:
            return await agents.Runner.run(agent, items)
        result = agents.Runner.run_streamed(agent, items)
        async for _ in result.stream_events():
            pass
        return result

    async def converse():
        async with openai.AsyncOpenAI(**access) as client:
            model = agents.OpenAIChatCompletionsModel("any", client)
            agent = agents.Agent("finder", instructions=SYSTEM, tools=[room], model=model)
            items = examples(call_and_result)
            for person in rooms:
                result = await run(agent, [*items, question(person)])
                items = result.to_input_list()
            return result.final_output

    return asyncio.run(converse())


PROGRAMS = {"openai": with_openai, "anthropic": with_anthropic, "agents": with_openai_agents}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]({}, ROOMS, is_streamed=False)  # The client reads its own variables.
